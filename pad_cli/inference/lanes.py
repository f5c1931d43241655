"""A channel as lanes, each demodulated by itself: its bands, or the whole of it as one."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

import numpy as np

from pad_cli.background.noise import Noise, Passed, Swell
from pad_cli.background.separation import Sound
from pad_cli.numerics.signals import Grid, Signal
from pad_cli.numerics.spectrogram import fast_size
from pad_cli.numerics.workspace import Spool, Workspace, sample_blocks
from pad_cli.sound.banks import Filterbank
from pad_cli.sound.edges import Edges
from pad_cli.sound.filtering import analytic_frames, band_signals, in_own_unit, quadrature
from pad_cli.sound.power import Nodes, Power, pool_bands, pool_signal

_PHASE_OVERSAMPLING = 3


@dataclass(frozen=True)
class Lane:
    """One band of one channel, or a running envelope whose own envelope is the next level of a cascade.

    Attributes:
        signal: With its offset and its drift taken off.
        grid: The nodes of `power`.
        pool: Its power on any grid, scaled by its own RMS. Each grid is pooled once.
        independent_rate: How many of its samples in a second could at most be independent.
        least_dispersion: 1 where that rate is known to be a bound, whatever the residuals suggest.
        exponent: The square of `signal` is an amplitude raised to this power.
        unit: A fixed scale for its power, in place of its RMS.
        noise: The RMS of additive noise, over all its `swell`.
        edits: Spans of edited silence, as (edits, 2).
        edges: Where its level jumps. They go with the grid.
        log_gain: The log of the first tap of the filter that whitened it, by which that scaled its density.
    """

    signal: Signal
    grid: Grid
    pool: Callable[[Grid], Power]
    independent_rate: float
    least_dispersion: float = 0.0
    exponent: float = 2.0
    unit: float | None = None
    noise: float = 0.0
    swell: Swell | None = None
    edits: np.ndarray = field(default_factory=lambda: np.empty((0, 2), np.int64))
    edges: Edges | None = None
    log_gain: float = 0.0

    @staticmethod
    def of(signal: Signal, grid: Grid, work: Workspace, unit: float | None = None, exponent: float = 2.0) -> Lane:
        """For a signal that has no offset."""

        @functools.cache
        def pool(grid: Grid) -> Power:
            power = pool_signal(signal, grid, work)
            return power if unit else power.normalised(0.0)

        return Lane(signal, grid, pool, signal.rate, exponent=exponent, unit=unit)

    def under(self, noise: Passed) -> Lane:
        return replace(self, noise=noise.rms, swell=noise.swell)

    def on(self, grid: Grid) -> Lane:
        return self if grid == self.grid else replace(self, grid=grid, edges=None)

    @property
    def scale(self) -> float:
        """The unit of `power`. Noise far above the signal would otherwise be out of numerical reach."""
        return self.unit or max(self.pool(self.grid).scale, self.noise)

    @property
    def power(self) -> Power:
        return replace(self.pool(self.grid), scale=self.scale)

    def read(self, start: int, stop: int) -> Nodes:
        found = self.power.read(start, stop)
        return self.edges.parting(found, start, self.scale) if self.edges else found

    def breaks(self, start: int, stop: int) -> np.ndarray:
        """The nodes of a span that an edge parts from the next, counted from `start`."""
        return self.edges.between(start + 1, stop - 1).nodes - start if self.edges else np.empty(0, np.int64)

    @property
    def edge_samples(self) -> np.ndarray:
        return self.edges.samples if self.edges else np.empty(0, np.int64)

    def noise_power(self, start: int, stop: int) -> np.ndarray | float:
        """At a span of nodes, in the unit of `power`."""
        mean = (self.noise / self.scale) ** 2
        return mean * self.swell.over(start, stop, self.grid.step_s) if self.swell else mean


class Piece(NamedTuple):
    """A stretch of a lane's analytic signal, in any unit and shifted to any frequency."""

    analytic: np.ndarray
    rate: float


class Split(Protocol):
    """A channel's lanes. Bands share their transforms, so all lanes are filtered in one call."""

    @property
    def lanes(self) -> list[Lane]: ...

    def noise_in_lanes(self, noise: Noise) -> list[Passed]: ...

    def waves(self, start: int, stop: int, analytic: bool = False) -> np.ndarray:
        """Each lane's samples or analytic signal, as (lanes, samples), with NaN where they are missing."""

    def keep_waves(self, analytic: bool) -> None:
        """Filter once and store that, for `waves` is about to be asked twice, or in spans too short to filter well."""

    def magnitudes(self, grid: Grid, exponent: float) -> list[Power]:
        """The local mean of each lane's Hilbert envelope raised to `exponent`."""

    def phases(self, start: int, stop: int) -> list[Piece]:
        """A span of each lane, to read its phase from."""


class Broadband:
    """The whole channel as one lane."""

    def __init__(self, sound: Sound, grid: Grid, work: Workspace, unit: float | None = None) -> None:
        self._signal, self._work = sound.signal, work
        self._quadrature: Callable[[int, int], np.ndarray] = functools.partial(quadrature, sound.signal)
        self.lanes = [Lane(sound.signal, grid, sound.pool, sound.signal.rate, unit=unit, edits=sound.edits.spans)]

    def noise_in_lanes(self, noise: Noise) -> list[Passed]:
        return [noise.unfiltered(self._work)]

    def waves(self, start: int, stop: int, analytic: bool = False) -> np.ndarray:
        samples = self._signal.fetch(start, stop)
        return (samples + 1j * self._quadrature(start, stop) if analytic else samples)[None]

    def keep_waves(self, analytic: bool) -> None:
        if analytic:
            blocks = sample_blocks(self._signal.frames)
            self._quadrature = Spool.of(lambda span: self._quadrature(*span), blocks, self._work, "filtering").read

    def phases(self, start: int, stop: int) -> list[Piece]:
        return [Piece(analytic_frames(self._signal.fetch(start, stop)[None])[0], self._signal.rate)]

    def magnitudes(self, grid: Grid, exponent: float) -> list[Power]:
        def fetch(start: int, stop: int) -> np.ndarray:
            return (np.abs(self.waves(start, stop, analytic=True)[0]) / math.sqrt(2)) ** (exponent / 2)

        return [pool_signal(replace(self._signal, fetch=fetch), grid, self._work, "filtering")]


class Banded:
    """A lane for each band of a filter bank."""

    def __init__(self, sound: Sound, bank: Filterbank, grid: Grid, work: Workspace, unit: float | None = None) -> None:
        self._signal, self._bank, self._work = sound.signal, bank, work
        self._kept: dict[bool, Spool] = {}

        @functools.cache
        def pooled(grid: Grid) -> list[Power]:  # It does not refer to `self`, so no cycle keeps its storage alive.
            return [power.normalised(0.0) for power in pool_bands(sound.signal, bank, grid, work)]

        def lane(band: int) -> Lane:
            # A band's samples are independent no faster than twice its width.
            signal, rate = band_of(sound.signal, bank, band), 2 * bank.widths_hz[band]
            return Lane(signal, grid, lambda grid: pooled(grid)[band], rate, 1.0, unit=unit, edits=sound.edits.spans)

        self.lanes = [lane(band) for band in range(bank.count)]

    def noise_in_lanes(self, noise: Noise) -> list[Passed]:
        return noise.through(list(map(self._bank.sampled_response, range(self._bank.count))), self._work)

    def waves(self, start: int, stop: int, analytic: bool = False) -> np.ndarray:
        if analytic in self._kept:
            return self._kept[analytic].read(start, stop).T
        return band_signals(self._signal, self._bank, start, stop, analytic)

    def keep_waves(self, analytic: bool) -> None:
        blocks = sample_blocks(self._signal.frames, self._bank.count, 2 * self._bank.margin)
        self._kept[analytic] = Spool.of(lambda span: self.waves(*span, analytic).T, blocks, self._work, "filtering")

    def phases(self, start: int, stop: int) -> list[Piece]:
        """Each band is made at a low rate, which leaves room for its phase to be wider than it is itself."""
        samples = in_own_unit(self._signal.fetch(start, stop))
        spectrum, size, pieces = np.fft.rfft(samples), len(samples), []
        for _, bins in self._bank.spectra(spectrum, size, range(self._bank.count)):
            points = fast_size(_PHASE_OVERSAMPLING * max(len(bins), 8))
            pieces.append(Piece(np.fft.ifft(np.pad(bins, (0, points - len(bins)))), self._signal.rate * points / size))
        return pieces

    def magnitudes(self, grid: Grid, exponent: float) -> list[Power]:
        return pool_bands(self._signal, self._bank, grid, self._work, exponent)


def band_of(signal: Signal, bank: Filterbank, band: int) -> Signal:
    return replace(signal, fetch=lambda start, stop: band_signals(signal, bank, start, stop, bands=[band])[0])
