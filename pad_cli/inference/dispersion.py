"""How much less the data say than they would if the carrier's samples were independent.

A correlated carrier makes its own power wander, and some of that passes for modulation. The wander is about as strong
just above the cut-off, where the fit leaves it in the residuals, as below it. The dispersion is its strength there, as
a multiple of a white carrier's. It scales the posterior variance and leaves the mode alone.
"""

import functools
from typing import NamedTuple

import numpy as np

from pad_cli.inference.report import Report
from pad_cli.inference.windows import Window
from pad_cli.model.levels import Level
from pad_cli.numerics.pooling import Blocks
from pad_cli.numerics.running import running_sum
from pad_cli.numerics.signals import Grid

# Over this many time-scales each way the estimate has some 90 degrees of freedom, yet follows a change of source.
REACH_TIMESCALES = 24
# A pure tone has no wander at all.
LEAST_DISPERSION = 1e-4
# A recording must hold this many periods of the rate at which its wander is measured.
_LEAST_PERIODS = 8
# With next to no data, as in a very short clip, this many time-scales' worth of independence decide.
_PRIOR_TIMESCALES = 0.05
# Over a time-scale each way, wander passes this many times its mean once in 2,000. Residuals that do are misfit.
_MISFIT_RATIO, _MISFIT_ROUNDS = 4.0, 3


class Residuals(NamedTuple):
    """At each node, the power of the score between about one and three times the cut-off, and its expected value."""

    observed: np.ndarray
    expected: np.ndarray


class Local(NamedTuple):
    """At each node of a core, the dispersion, and from 0 to 1 how surely the residuals there are misfit instead."""

    dispersion: np.ndarray
    misfit: np.ndarray


def measured_at_s(level: Level, duration_s: float) -> float:
    """The time-scale just below which the wander is measured.

    At a slow cut-off, a short recording shows none, and edges would take it up.
    """
    return min(level.timescale_s, level.resolution_s, duration_s / _LEAST_PERIODS)


def residual_power(score: np.ndarray, information: np.ndarray, level: Level, grid: Grid) -> Residuals:
    width = max(round(measured_at_s(level, grid.duration_s) / grid.step_s / 4), 1)
    gain = _residual_gain(level, width, grid.hop, grid.step_s)
    return Residuals(running_sum(score * (information > 0), width) ** 2, gain * information)


@functools.lru_cache(256)
def _residual_gain(level: Level, width: int, hop: int, step_s: float) -> float:
    angle = np.linspace(0, min(np.pi, 4 * np.pi / width), 129)[1::2]
    passed = (np.sin(angle * width / 2) / np.sin(angle / 2)) ** 4 / width**2
    left = 1 / (1 + level.information * level.prior.spectrum(angle / step_s)) ** 2  # (1 − H)² of the wander.
    return float(np.mean(passed * left * pooling_gain(angle, hop))) * min(1, 4 / width)


def pooling_gain(angle: np.ndarray, hop: int) -> np.ndarray:
    """The spectrum of white noise after triangular pooling, relative to 0 Hz, at `angle` radians a node."""
    return 1 - (1 - np.cos(angle)) * (1 - 1 / hop**2) / 3


def local_dispersion(residuals: Residuals, level: Level, grid: Grid, window: Window, least: float) -> Local:
    """Beside a sudden change the residuals are misfit and not wander, so those places are left out."""
    size = max(round(measured_at_s(level, grid.duration_s) / grid.step_s / 2), 1)  # Blocks of half of it.
    blocks = Blocks(size, window.start % size)
    _, expected = powers = np.array([blocks.sums(part) for part in residuals])
    prior, width = _prior(level, grid), min(2 * REACH_TIMESCALES, 4 * len(expected))
    nearby = Residuals(*running_sum(powers, 2))
    ratio = np.maximum(nearby.observed / (nearby.expected + prior), LEAST_DISPERSION)
    logs, weights = running_sum(np.array([expected * np.log(ratio), expected]), width)
    usual, kept = np.exp(logs / (weights + prior)), None
    for _ in range(_MISFIT_ROUNDS):
        kept, before = ratio < _MISFIT_RATIO * np.maximum(usual, least), kept
        if before is not None and not np.count_nonzero(kept != before):
            break
        usual = np.divide(*running_sum(powers * kept, width) + prior)
    usual = np.maximum(usual, least)
    misfit = np.minimum(np.maximum(ratio / usual / _MISFIT_RATIO - 1, 0), 1)
    return Local(blocks.at_nodes(usual, window.core), blocks.at_nodes(misfit, window.core))


def overall_dispersion(report: Report, level: Level, grid: Grid, least: float) -> float:
    """Misfit and all: methods that weigh the data by it should trust them less where the model is wrong."""
    return float(max((report.observed + _prior(level, grid)) / (report.expected + _prior(level, grid)), least))


def _prior(level: Level, grid: Grid) -> float:
    return _PRIOR_TIMESCALES * level.information * measured_at_s(level, grid.duration_s)
