"""Pooling a signal's power on to nodes. With a white carrier, that is all the likelihood needs of it."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import fft

from pad_cli.errors import InputError
from pad_cli.numerics.pooling import merge, pool, power_about
from pad_cli.numerics.running import running_sum, tent
from pad_cli.numerics.signals import Grid, Signal, smooth_number, spread
from pad_cli.numerics.smoother import inner
from pad_cli.numerics.spectrogram import fast_size, framed
from pad_cli.numerics.workspace import BLOCK_NODES, Span, Spool, Workspace, node_blocks, sample_blocks
from pad_cli.sound.banks import Filterbank
from pad_cli.sound.filling import filled

# With 12 nodes to a time-scale, pooling takes 2% off the gain at the cut-off.
NODES_PER_TIMESCALE = 12
_LONGEST_HOP = 1 << 15
# A survey takes all of a recording up to about nine minutes, and that much of a longer one.
_STRETCH_NODES = 8192
# A frame of a filter bank is this many of its margins long, two of which are spent on overlap.
_FRAME_MARGINS, _LEAST_FRAME_NODES = 8, 128

# Digital silence would make the log-envelope ring. So power is held above a floor that starts 20 dB below each node
# and falls 30 dB a time-scale, down to 160 dB below the whole recording's RMS.
_FLOOR_START_DB, _FLOOR_SLOPE_DB, _FLOOR_END_DB = 20, 30, 160
# The scale of all-zero input: small enough to mean silence, large enough for its floor to be a normal float32.
_LEAST_SCALE = 1e-29


# A node's coverage. With less than half, it is in a gap, and its neighbours say more than it does. The first node of a
# recording has only half, and the last may have less, so it takes less than a quarter to count as holding no data.
MOSTLY_PRESENT, PARTLY_PRESENT = 0.5, 0.25


class Moments(NamedTuple):
    coverage: np.ndarray
    mean: np.ndarray
    variance: np.ndarray


class Nodes(NamedTuple):
    """The share of each node's samples that are present, and their power."""

    coverage: np.ndarray
    power: np.ndarray


@dataclass(frozen=True)
class Power:
    """Pooled moments, read as the local mean of ((y − offset) / scale)²."""

    grid: Grid
    moments: Spool
    offset: float = 0.0
    scale: float = 1.0

    def read(self, start: int, stop: int) -> Nodes:
        return Nodes(*power_about(self.moments.read(start, stop), self.offset, self.scale))

    def bridged(self, start: int, stop: int, per_timescale: float) -> Nodes:
        """With the level around each gap in place of what is missing, and full coverage there."""
        coverage, power = self.read(start, stop)
        in_gap = coverage < MOSTLY_PRESENT
        if stop == self.grid.nodes > 1:  # The last node is short of samples even with no gap.
            in_gap[-1] = in_gap[-2]
        if not in_gap.any():
            return Nodes(coverage, power)
        around = self.across_gaps(start, stop, per_timescale)
        return Nodes(np.where(in_gap, 1.0, coverage), np.where(in_gap, around, power))

    def across_gaps(self, start: int, stop: int, per_timescale: float, exponent: float = 2.0) -> np.ndarray:
        """The geometric mean power within a time-scale. Across a gap it runs from that of one side to the other's."""
        width, total = max(round(per_timescale), 1), self.grid.nodes
        sides = self._nearest_present(start, -1), self._nearest_present(stop - 1, 1)
        stretches = [
            (start, stop),
            *((node, node + 1) for node in sides if node is not None and not start <= node < stop),
        ]
        nodes, logs = [], []
        for first, last in sorted(stretches):
            origin = max(first - width, 0)
            coverage, power = self.read(origin, min(last + width, total))
            present = coverage >= MOSTLY_PRESENT
            floored = np.maximum(power, floor_under(power, per_timescale, exponent))
            sums, weights = running_sum(np.array([present * np.log(floored), present]), min(width, len(power)))
            own = first - origin + np.flatnonzero(present[first - origin : last - origin])
            nodes.append(origin + own)
            logs.append(sums[own] / weights[own])
        if not any(map(len, nodes)):  # No node is mostly there, so the recording's own level is all that is known.
            return np.ones(stop - start)
        return np.exp(np.interp(np.arange(start, stop), np.concatenate(nodes), np.concatenate(logs)))

    def _nearest_present(self, node: int, step: int) -> int | None:
        """From this node on, forwards or backwards."""
        size = 1
        while 0 <= node < self.grid.nodes:
            first, last = (node, min(node + size, self.grid.nodes)) if step > 0 else (max(node + 1 - size, 0), node + 1)
            if len(found := np.flatnonzero(self.read(first, last).coverage[::step] >= MOSTLY_PRESENT)):
                return node + step * int(found[0])
            node, size = node + step * size, min(16 * size, BLOCK_NODES)
        return None

    def normalised(self, offset: float) -> Power:
        """About this offset, and scaled by the whole recording's RMS."""
        total = count = 0.0
        for span in node_blocks(self.grid.nodes):
            coverage, power = power_about(self.moments.read(*span), offset, 1.0)
            total, count = total + inner(coverage, power), count + coverage.sum()
        if not count:
            raise InputError("all of it is missing; narrow the gaps")
        return Power(self.grid, self.moments, offset, max(math.sqrt(total / count), _LEAST_SCALE))

    def loud_excerpts(self, size: int, count: int) -> tuple[list[Span], np.ndarray]:
        """At most `count` spans of about `size` samples, all alike, and weights by which they stand for its energy.

        They are drawn evenly along the running sum of the energy, so a rare call is found and a long pause is not.
        """
        pieces = max(round(self.grid.frames / max(size, 1)), 1)
        size, energies = self.grid.frames // pieces, np.zeros(pieces)
        for start, stop in node_blocks(self.grid.nodes):
            coverage, power = self.read(start, stop)
            places = np.minimum(np.arange(start, stop) * (self.grid.hop * pieces) // self.grid.frames, pieces - 1)
            energies[places[0] : places[-1] + 1] += np.bincount(places - places[0], coverage * power + _LEAST_SCALE)
        chosen, weights = np.arange(pieces), energies
        if pieces > count:
            sums = np.cumsum(energies)
            chosen, counts = np.unique(
                sums.searchsorted((np.arange(count) + 0.5) / count * sums[-1]), return_counts=True
            )
            weights = counts.astype(float)
        starts = (chosen * self.grid.frames // pieces).tolist()
        return [(start, start + size) for start in starts], weights / weights.sum()

    def blocks(self, duration_s: float) -> Moments:
        """In blocks of about this duration, over a bounded, well-spread sample."""
        size = min(max(round(duration_s / self.grid.step_s), 1), self.grid.nodes)
        chosen = spread(self.grid.nodes, size * max(_STRETCH_NODES // size, 1))
        rows = np.concatenate([self.moments.read(start, stop - (stop - start) % size) for start, stop in chosen])
        merged = merge(rows.reshape(-1, size, 3))
        return Moments(*merged[merged[:, 0] > 0].T)


def grid_for(signal: Signal, timescale_s: float, nodes_per_timescale: float = NODES_PER_TIMESCALE) -> Grid:
    hop = min(signal.rate * timescale_s / nodes_per_timescale * (1 + 1e-9), _LONGEST_HOP, signal.frames)
    return Grid(signal.frames, signal.rate, smooth_number(hop))


def floor_under(
    power: np.ndarray, nodes_per_timescale: float, exponent: float = 2.0, breaks: np.ndarray | None = None
) -> np.ndarray:
    """The floor under a power, which is an amplitude raised to `exponent`. It does not reach across `breaks`."""
    decibel = 10 ** (-exponent / 20)
    sloping = decibel**_FLOOR_START_DB * tent(power, decibel ** (_FLOOR_SLOPE_DB / nodes_per_timescale), breaks)
    return np.maximum(sloping, decibel**_FLOOR_END_DB)


def pool_signal(signal: Signal, grid: Grid, work: Workspace, stage: str = "") -> Power:
    hop = grid.hop

    def pool_block(span: Span) -> np.ndarray:
        start, stop = max((span[0] - 1) * hop, 0), min(span[1] * hop, signal.frames)
        return pool(signal.fetch(start, stop), hop, span[1] - span[0], span[0] * hop - start)

    return Power(grid, Spool.of(pool_block, sample_blocks(grid.nodes, hop + len(Moments._fields)), work, stage))


def pool_bands(signal: Signal, bank: Filterbank, grid: Grid, work: Workspace, exponent: float = 2.0) -> list[Power]:
    """The local mean of each band's Hilbert envelope raised to `exponent`.

    A band is narrow, so its analytic signal is made at a low rate, by a short inverse FFT of just its bins. Many short
    transforms at once are several times quicker than a long one, so a block is cut into overlapping frames.
    """
    hop, reach = grid.hop, min(bank.margin, 4 * signal.frames)
    # The squared envelope is as wide as the band. At this many points a node, its aliases miss the nodes' passband.
    points = [min(fast_size(math.ceil(width * grid.step_s + 2)), hop) for width in np.diff(bank.supports_hz)[:, 0]]
    lead = -(-reach // hop)
    frames = -(-(grid.nodes + 1) // (max(_FRAME_MARGINS * lead, _LEAST_FRAME_NODES) - 2 * lead))
    frame = fast_size(-(-(grid.nodes + 1) // frames) + 2 * lead)
    core = frame - 2 * lead

    def pool_block(span: Span) -> list[np.ndarray]:
        first, nodes = span[0] - 1, span[1] - span[0] + 1
        samples = filled(signal, (first - lead) * hop, (first + -(-nodes // core) * core + lead) * hop, reach)
        spectra = fft.rfft(framed(samples, frame * hop, core * hop))
        # Single precision is enough for each band by itself, once it is brought near 1.
        unit = frame * hop * float(max(samples.max(), -samples.min(), _LEAST_SCALE))
        spectra *= 1 / unit
        missing = signal.missing(first * hop, span[1] * hop).reshape(nodes, hop)
        spoilt = np.flatnonzero(missing.any(axis=1))
        holes = np.where(missing[spoilt], np.nan, 0)
        pooled = []
        for count, (_, bins) in zip(points, bank.spectra(spectra, frame * hop, range(bank.count)), strict=True):
            analytic: np.ndarray = np.zeros((len(spectra), frame * count), np.complex64)
            analytic[:, : bins.shape[1]] = bins
            analytic = fft.ifft(analytic, overwrite_x=True)[:, lead * count : (lead + core) * count]
            amplitude = np.abs(analytic).reshape(-1, count)[:nodes] ** (exponent / 2)
            if len(spoilt):
                amplitude[spoilt] += holes[:, np.arange(count) * hop // count]
            gain = (math.sqrt(2) * unit * count / hop) ** (exponent / 2)
            pooled.append(pool(amplitude.ravel(), count, nodes - 1, count) * [1, gain, gain**2])
        return pooled

    spools = [Spool(work) for _ in range(bank.count)]
    blocks = sample_blocks(grid.nodes, max(hop // 2, bank.count), multiple=core - 1)
    for pooled in work.map(pool_block, blocks, "filtering"):
        for spool, rows in zip(spools, pooled, strict=True):
            spool.append(rows)
    return [Power(grid, spool) for spool in spools]
