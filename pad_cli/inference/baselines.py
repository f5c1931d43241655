"""The classical envelopes, in the same units as the others: local RMS. They have no model, and so no interval."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from pad_cli.inference.lanes import Lane, Split
from pad_cli.inference.report import Report
from pad_cli.inference.windows import MEMORY_TIMESCALES, Window, fit_windows
from pad_cli.model.envelopes import Envelopes
from pad_cli.numerics.running import TRIANGLE_HALF_GAIN
from pad_cli.numerics.signals import Grid, Signal
from pad_cli.numerics.spectrogram import fast_size
from pad_cli.numerics.workspace import Workspace, node_blocks
from pad_cli.sound.power import Nodes, Power, floor_under, grid_for

# So many that pooling before the filter takes only 0.1% off its gain at the cut-off.
_SLP_NODES_PER_TIMESCALE = 48
_SLP_ORDER, _HILBERT_ORDER = 4, 3  # As they are usually published.
_HILBERT_NODES_PER_ROW = 8
# Hilbert's envelope has no time-scale, so across a gap it leans on this many rows of the table.
_HILBERT_BRIDGE_ROWS = 5
# Relative to the recording's RMS. It only keeps the carrier finite in digital silence.
HILBERT_FLOOR = 1e-8


def filtered_envelopes(
    power: Power,
    timescale_s: float,
    filtered: Callable[[Nodes, Window], np.ndarray],
    work: Workspace,
    exponent: float = 2.0,
) -> Envelopes:
    """`power` is an amplitude raised to `exponent`. `filtered` gets each window of it with its gaps bridged."""
    grid, per_timescale = power.grid, timescale_s / power.grid.step_s

    def solve(window: Window) -> tuple[dict[str, np.ndarray], Report]:
        values = filtered(power.bridged(window.start, window.stop, per_timescale), window)
        return {"centre": np.log(values[None, window.core]) / exponent}, Report()

    curves, _ = fit_windows(grid, math.ceil(MEMORY_TIMESCALES * per_timescale), solve, work, "fitting")
    return Envelopes(grid, curves, power.scale, (timescale_s,))


class Baseline(ABC):
    # Whether its envelope is the analytic signal's magnitude at every sample, and only its table is made at nodes.
    is_instantaneous = False

    @abstractmethod
    def grid(self, signal: Signal, timescale_s: float) -> Grid:
        """The nodes on which it needs the lanes' power."""

    @abstractmethod
    def fit(self, split: Split, timescale_s: float, work: Workspace) -> list[Envelopes]:
        """An envelope for each lane."""


class RunningRms(Baseline):
    """The RMS under triangles that overlap by half. That is the pooled power itself, so nothing is quicker."""

    def grid(self, signal: Signal, timescale_s: float) -> Grid:
        return grid_for(signal, TRIANGLE_HALF_GAIN * timescale_s, 1)

    def fit(self, split: Split, timescale_s: float, work: Workspace) -> list[Envelopes]:
        def floored(nodes: Nodes, _: Window) -> np.ndarray:
            return np.maximum(nodes.power, floor_under(nodes.power, timescale_s / split.lanes[0].grid.step_s))

        return [filtered_envelopes(lane.power, timescale_s, floored, work) for lane in split.lanes]


class SquareAndLowPass(Baseline):
    """A fourth-order Butterworth filter, run both ways over the squared signal, which is mirrored at its ends."""

    def grid(self, signal: Signal, timescale_s: float) -> Grid:
        return grid_for(signal, timescale_s, _SLP_NODES_PER_TIMESCALE)

    def fit(self, split: Split, timescale_s: float, work: Workspace) -> list[Envelopes]:
        return [_low_passed(lane.power, timescale_s, _SLP_ORDER, 2.0, work) for lane in split.lanes]


class LowPassedHilbert(SquareAndLowPass):
    """A third-order Butterworth filter, run both ways over Hilbert's envelope.

    The mean magnitude of noise is 0.89 of its RMS, so one gain gives the envelope the recording's own RMS.
    """

    def fit(self, split: Split, timescale_s: float, work: Workspace) -> list[Envelopes]:
        found = []
        for lane, magnitude in zip(split.lanes, split.magnitudes(split.lanes[0].grid, 1.0), strict=True):
            smooth = _low_passed(
                replace(magnitude, scale=math.sqrt(lane.scale)), timescale_s, _HILBERT_ORDER, 1.0, work
            )
            sound = envelope = 0.0
            for span in node_blocks(lane.grid.nodes):
                coverage, power = lane.power.read(*span)
                sound, envelope = sound + coverage @ power, envelope + coverage @ np.exp(2 * smooth.logs(*span)[0])
            found.append(replace(smooth, scale=lane.scale * (math.sqrt(sound / envelope) or 1.0)))
        return found


def _low_passed(power: Power, timescale_s: float, order: int, exponent: float, work: Workspace) -> Envelopes:
    """The response is applied by FFT. That equals sosfiltfilt, whose import would take longer than most files do."""
    grid, per_timescale = power.grid, timescale_s / power.grid.step_s
    warped_cutoff = math.tan(math.pi * min(1 / per_timescale, 0.4999))
    margin = math.ceil(MEMORY_TIMESCALES * per_timescale)

    def low_passed(nodes: Nodes, _: Window) -> np.ndarray:
        weight, squared = nodes
        if grid.duration_s < timescale_s:
            smooth = np.full_like(squared, np.average(squared, weights=weight))
        else:
            size = fast_size(len(squared) + 2 * margin)
            padding = [(0, 0), (margin, size - margin - len(squared))]
            spectra = np.fft.rfft(np.pad([weight * squared, weight], padding, mode="reflect"))
            gain = 1 / (1 + (np.tan(np.pi * np.fft.rfftfreq(size)) / warped_cutoff) ** (2 * order))
            smooth = np.divide(*np.fft.irfft(gain * spectra, size)[:, margin : margin + len(squared)])
        # Filtered power goes negative beside an onset. It gets the same floor as the other methods' data.
        return np.maximum(smooth, floor_under(squared, per_timescale, exponent))

    return filtered_envelopes(power, timescale_s, low_passed, work, exponent)


@dataclass(frozen=True)
class Hilbert(Baseline):
    """The analytic signal's magnitude over √2. For a table at `rate`, it is raised to `exponent` and then pooled."""

    rate: float
    exponent: float = 1.0
    is_instantaneous = True

    def grid(self, signal: Signal, timescale_s: float) -> Grid:
        return grid_for(signal, timescale_s)

    def fit(self, split: Split, timescale_s: float, work: Workspace) -> list[Envelopes]:
        grid = grid_for(split.lanes[0].signal, 1 / self.rate, _HILBERT_NODES_PER_ROW)

        def floored(nodes: Nodes, _: Window) -> np.ndarray:
            return np.maximum(nodes.power, HILBERT_FLOOR**self.exponent)

        def envelopes(magnitude: Power, lane: Lane) -> Envelopes:
            scaled = replace(magnitude, scale=lane.scale ** (self.exponent / 2))
            found = filtered_envelopes(scaled, _HILBERT_BRIDGE_ROWS / self.rate, floored, work, self.exponent)
            return replace(found, scale=lane.scale, timescales_s=())

        return list(map(envelopes, split.magnitudes(grid, self.exponent), split.lanes, strict=True))
