"""The slow baseline under a sound: drift, rumble, a settling offset, and the steps of level where it was edited."""

import math
from dataclasses import dataclass

import numpy as np

from pad_cli.background.edits import Edits
from pad_cli.errors import InputError
from pad_cli.model.kernels import Matern
from pad_cli.numerics.interpolation import upsample
from pad_cli.numerics.pooling import Blocks
from pad_cli.numerics.running import closing, running_mean, tent
from pad_cli.numerics.signals import Grid, Signal, overlapping
from pad_cli.numerics.smoother import Smoother
from pad_cli.numerics.workspace import Span, Spool, Workspace, even_spans, spans
from pad_cli.options.settings import Settings
from pad_cli.options.units import NONE
from pad_cli.sound.power import Moments, Power, grid_for

# The baseline is a Matérn-9/2 process under the envelope's smoother, with half gain at 1.5 times the stated
# frequency. It then takes 98% of what is at that frequency, and leaves 95% of what is at twice that.
_ORDER, _HALF_GAIN, _KNEE = 5, 1.5, 5.0
# Its nodes are those of an envelope with this many periods as its time-scale, which at 15 Hz is the default's.
_GRID_PERIODS = 0.75
# It is fitted a few judged blocks at a time, so that where a fit ends does not change the judgement.
_MARGIN_NODES, _CORE_BLOCKS = 256, 8
# A filter would smear a loud sound's slow part into the pause beside it. So a node that is far quieter than one
# nearby counts for more, in inverse proportion to its power, as the model would have it.
_LOUD_START, _LOUD_FALL_PER_NODE, _MOST_WEIGHT = 0.1, 0.7, 1e4
# The lull between a low voice's pulses is no pause, and its samples are no baseline. This bridges it down to 40 Hz.
_PERIOD_REACH_NODES = 3
# A baseline is left in the carrier if it would move the envelope by less than this, as an RMS over any 2,500 nodes,
# which is ten seconds. On recorded speech, 19 moments in 20 then move by about 1 dB or less. The envelope is taken
# here as a mean over a few nodes.
_NEGLIGIBLE_DB, _JUDGED_NODES, _ENVELOPE_NODES = 0.5, 2500, 6

# Nothing that is heard is as slow as this.
_AUDIO_DRIFT_HZ, _LEAST_AUDIO_RATE = 15.0, 6000
# At lower sample rates the signal may be EEG, which is recorded at up to 5 kHz and is all slow. That is usually cut at
# 0.1 Hz. Slower sensors still keep whatever takes fewer than this many samples.
_SENSOR_DRIFT_HZ, _SENSOR_DRIFT_SAMPLES = 0.1, 10_000
_LEAST_DRIFT_SAMPLES = 8


@dataclass(frozen=True)
class Drift:
    """The baseline less the offset: a curve, but in each of the `held` spans a constant.

    `values` starts one node before the first, and ends two after the last, so that it can be interpolated to the ends.
    """

    grid: Grid
    values: Spool
    held: Edits
    offset: float

    def render(self, start: int, stop: int, drift: np.ndarray, with_offset: bool = False) -> None:
        """Fill in a span. With the offset, it is the very level of digital silence, which then comes out as zero."""
        first, skipped = divmod(start, hop := self.grid.hop)
        upsample(self.values.read(first, (stop - 1) // hop + 4) + with_offset * self.offset, hop, skipped, drift)
        for index in overlapping(self.held.spans, start, stop):
            begin, end = self.held.spans[index] - start
            drift[max(begin, 0) : end] = self.held.levels[index] - (0 if with_offset else self.offset)


def drift_hz_of(settings: Settings, rate: float) -> float | None:
    if isinstance(settings.baseline, float):
        if settings.baseline > rate / _LEAST_DRIFT_SAMPLES:
            raise InputError(f"at this sample rate a baseline can be at most {rate / _LEAST_DRIFT_SAMPLES:g} Hz")
        return settings.baseline
    if settings.baseline == NONE or settings.length_scale:  # A stated prior is a paper's model, which has none.
        return None
    usual_hz = _AUDIO_DRIFT_HZ if rate >= _LEAST_AUDIO_RATE else min(rate / _SENSOR_DRIFT_SAMPLES, _SENSOR_DRIFT_HZ)
    return min(usual_hz, settings.band_range[0] / 4) if settings.band_range else usual_hz


def drift_grid(signal: Signal, cutoff_hz: float) -> Grid:
    return grid_for(signal, _GRID_PERIODS / cutoff_hz)


def held_spans(edits: Edits, signal: Signal, cutoff_hz: float) -> Edits:
    """The edits, and with them any sound between two that is too short to tell from a baseline of its own."""
    if not len(edits.spans):
        return edits
    held, shortest = edits.spans.copy(), signal.rate / cutoff_hz
    following = np.append(held[1:, 0], signal.frames)
    held[:, 1] = np.where(following - held[:, 1] < shortest, following, held[:, 1])
    held[0, 0] *= held[0, 0] >= shortest
    return edits._replace(spans=held)


def fit_drift(power: Power, held: Edits, offset: float, cutoff_hz: float, work: Workspace) -> Drift | None:
    """From the pooled moments of all but the `held` spans. None if it is too small to matter to the envelope."""
    grid, period_s = power.grid, 1 / (_HALF_GAIN * cutoff_hz)
    length_scale_s = math.sqrt(2 * _ORDER - 1) * _KNEE * period_s / (2 * math.pi)
    chain = Matern.from_timescale(_ORDER, period_s, 1 / grid.step_s, length_scale_s).chain(grid.step_s)

    def solve(core: Span) -> tuple[np.ndarray, bool]:
        start, stop = max(core[0] - _MARGIN_NODES, -1), min(core[1] + _MARGIN_NODES, grid.nodes + 2)
        coverage, mean, _ = moments = Moments(*power.moments.read(start, stop).T.copy())
        coverage[: max(-start, 0)] = coverage[grid.nodes - start :] = 0
        mean -= offset
        weight, kept = _weights(moments), slice(core[0] - start, core[1] - start)
        smoother = Smoother.of_one(chain, weight, weight * mean)
        (drift,) = smoother.mean
        cut = np.flatnonzero((coverage[1:-1] > 0) & (coverage[1:-1] < 0.999)) + 1
        if cut.size:  # A cut triangle's mean lies to one side.
            mean[cut] -= (drift[cut + 1] - drift[cut - 1]) / 2 * _centroids(coverage, cut)
            (drift,) = smoother.mean_for((weight * mean)[None])
        matters = _matters(moments, drift, kept)
        # Pooling has flattened its bends a little.
        drift[1:-1] -= np.diff(drift, 2) * ((1 - 1 / grid.hop**2) / 12)
        return drift[kept], matters

    judged = [(start - 1, stop - 1) for start, stop in spans(grid.nodes + 3, _JUDGED_NODES)]
    cores = [(judged[a][0], judged[b - 1][1]) for a, b in even_spans(len(judged), _CORE_BLOCKS)]
    matters = ((held.levels - offset) ** 2 > (10 ** (_NEGLIGIBLE_DB / 10) - 1) * held.dither_variance).any()
    values = Spool(work)
    for drift, matters_here in work.map(solve, cores):
        values.append(drift)
        matters |= matters_here
    return Drift(grid, values, held, offset) if matters else None


def _weights(moments: Moments) -> np.ndarray:
    level = closing(moments.variance, _PERIOD_REACH_NODES)
    louder = _LOUD_START * tent(level, _LOUD_FALL_PER_NODE)
    return moments.coverage**2 * np.maximum(louder / np.maximum(level, louder / _MOST_WEIGHT + 1e-300), 1)


def _matters(moments: Moments, drift: np.ndarray, kept: slice) -> bool:
    coverage, mean, variance = moments
    powers = coverage * (variance + np.array([mean, mean - drift]) ** 2)
    with_it, without = running_mean(powers, _ENVELOPE_NODES) + 1e-300
    excess = (coverage * ((10 * np.log10(with_it / without)) ** 2 - _NEGLIGIBLE_DB**2))[kept]
    return bool(Blocks(_JUDGED_NODES, 0).sums(excess).max() > 0)


def _centroids(coverage: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """How far from each node, in nodes, the middle of what is left of its triangle lies."""
    tail = np.minimum(coverage[nodes], 1 - coverage[nodes])
    return np.sign(coverage[nodes + 1] - coverage[nodes - 1]) * tail * (1 - np.sqrt(8 * tail) / 3) / coverage[nodes]
