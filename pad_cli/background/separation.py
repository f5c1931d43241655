"""What lies under a channel: `separate` takes off its offset and drift, and `noise_of` finds its noise."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pad_cli.background.drift import Drift, drift_grid, fit_drift, held_spans
from pad_cli.background.edits import Edits, find_edits
from pad_cli.background.measuring import measured_noise, tracked_noise, white_noise
from pad_cli.background.noise import Noise
from pad_cli.numerics.signals import Grid, Signal
from pad_cli.numerics.workspace import Workspace
from pad_cli.sound.power import NODES_PER_TIMESCALE, Moments, Power, grid_for, pool_signal

# A block must hold whole cycles of the carrier, or its mean would be the carrier's and not the offset. Nodes are 12 to
# a block, and must hold enough samples to tell silence from sound.
_BLOCK_S, _LEAST_NODE_SAMPLES = 0.05, 8
# The offset has settled when it moves by this share of the quietest block's power.
_OFFSET_ROUNDS, _SETTLED = 12, 1e-8


class Sound(NamedTuple):
    """input = offset + drift + signal. `pool` gives the signal's power on any grid, scaled by its RMS.

    `survey` is a grid that it has been pooled on.
    """

    signal: Signal
    pool: Callable[[Grid], Power]
    offset: float = 0.0
    drift: Drift | None = None
    edits: Edits = Edits()
    survey: Grid | None = None
    drift_hz: float | None = None

    @staticmethod
    def as_it_is(signal: Signal, work: Workspace) -> Sound:
        return Sound(signal, functools.cache(lambda grid: pool_signal(signal, grid, work, "reading").normalised(0.0)))

    @property
    def rms(self) -> float:
        return self.pool(self.survey or grid_for(self.signal, _BLOCK_S)).scale


def separate(signal: Signal, drift_hz: float | None, work: Workspace) -> Sound:
    """What is slower than `drift_hz` is drift. Without that, only a constant offset is taken away."""
    moments = functools.cache(lambda grid: pool_signal(signal, grid, work, "reading"))
    block_s = max(_BLOCK_S, _LEAST_NODE_SAMPLES * NODES_PER_TIMESCALE / signal.rate)
    survey = moments(grid_for(signal, block_s))
    blocks = survey.blocks(block_s)
    # Rounded, so that subtracting it from the samples subtracts just what the record says.
    offset, edits = float(signal.dtype.type(_offset(blocks))), find_edits(signal, survey, blocks.variance)
    drift = None
    if drift_hz and signal.duration_s * drift_hz >= 1:
        grid, held = drift_grid(signal, drift_hz), held_spans(edits, signal, drift_hz)
        free = pool_signal(signal.without(held.spans), grid, work, "reading") if len(held.spans) else moments(grid)
        drift = fit_drift(free, held, offset, drift_hz, work)

    def fetch(start: int, stop: int) -> np.ndarray:
        samples = signal.fetch(start, stop)
        if not drift:
            return samples - offset
        drift.render(start, stop, baseline := np.empty(stop - start, samples.dtype), with_offset=True)
        return np.subtract(samples, baseline, out=baseline)

    centred = replace(signal, fetch=fetch)
    pool = Sound.as_it_is(centred, work).pool if drift else functools.cache(lambda g: moments(g).normalised(offset))
    return Sound(centred, pool, offset, drift, edits, survey.grid, drift_hz)


def noise_of(
    sound: Sound, rms: float | str | None, source: Signal | None, work: Workspace, with_hum: bool = False
) -> Noise:
    """All that is in `source`; or else white, if `rms` is a number; or else as the sound itself shows it.

    There, hum cannot be told from a drone. So steady tones count as sound, unless a detector asks for them `with_hum`.
    """
    if source:
        alone = separate(source, sound.drift_hz, work)
        return measured_noise(alone.signal.without(alone.edits.spans), alone.rms, sound.signal)
    if isinstance(rms, float):
        return white_noise(rms, sound.signal)
    return tracked_noise(sound.signal, sound.edits, sound.rms, with_hum, work)


def _offset(blocks: Moments) -> float:
    """The mean weighted by 1 / local power, which is the model's own estimate: pauses show the offset best.

    Digital silence that was edited into a recording with an offset lies at another level than the pauses do. The
    level that would make the smaller error in the envelope is taken, and the drift has the other.
    """
    coverage, mean, variance = blocks
    sounding = variance > 0
    if not sounding.any():
        return float(np.median(mean)) if len(mean) else 0.0
    silent_levels, silent_share = mean[~sounding], coverage[~sounding].sum()
    coverage, mean, variance = coverage[sounding], mean[sounding], variance[sounding]
    offset = (coverage * mean).sum() / coverage.sum()
    for _ in range(_OFFSET_ROUNDS):
        local = variance + (mean - offset) ** 2
        weight = coverage * (local.min() / local)
        offset, before = (weight * mean).sum() / weight.sum(), offset
        if (offset - before) ** 2 < _SETTLED * local.min():
            break
    if silent_share:
        silence = np.sort(silent_levels)[len(silent_levels) // 2]
        raised = np.sqrt(variance + (mean - silence) ** 2) - np.sqrt(variance + (mean - offset) ** 2)
        if (coverage * raised**2).sum() <= silent_share * (offset - silence) ** 2:
            return float(silence)
    return float(offset)
