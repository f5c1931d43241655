"""From a window of pooled power to the likelihood's factors, with silence, gaps and noise allowed for."""

from typing import NamedTuple

import numpy as np

from pad_cli.inference.envelopes import BAND_SDS
from pad_cli.inference.power import Power, floor_under
from pad_cli.inference.windows import Window
from pad_cli.model.levels import Level
from pad_cli.model.posterior import Factor
from pad_cli.numerics.pooling import running_sum, tent
from pad_cli.numerics.signals import Grid

# Left to the prior, an envelope in a long gap swings wildly. So a gap counts as a small share of an observation of
# the level around it: at least enough for this much information in a time-scale.
_GAP_WEIGHTS, _GAP_INFORMATION = (0.004, 0.2), 8.0
# Its band widens to a standard deviation typical of natural log-envelopes.
_GAP_SD = 1.0
# Far below the noise the likelihood is flat. A faint observation of the power in excess of the noise, and of at
# least this share of it, keeps the envelope down there.
_EXCESS_WEIGHT, _LEAST_EXCESS = 0.003, 0.002
_LEAST_POWER_SHARE = 1e-6
_FADE_TIMESCALES = 1.25
# Newton's method is quick from above the solution, so it starts from the peaks, joined by slopes this steep.
_START_SLOPE_DB = 50


class Observations(NamedTuple):
    """`own` acts on the clean log-envelope, and `noisy`, if there is noise, on that with the noise added."""

    own: Factor
    noisy: Factor | None
    coverage: np.ndarray
    informative: np.ndarray
    rough_log_envelope: np.ndarray


def observe(power: Power, window: Window, level: Level, noise: float = 0.0, exponent: float = 2.0) -> Observations:
    coverage, raw = power.read(window.start, window.stop)
    per_timescale = level.timescale_s / power.grid.step_s
    mean = np.maximum(raw, floor_under(raw, per_timescale, exponent))
    informative = coverage * (raw == mean)

    weight, seen = coverage, mean
    if (missing := coverage < 0.5).any():
        least = np.clip(_GAP_INFORMATION / (level.information * level.timescale_s), *_GAP_WEIGHTS)
        weight = np.maximum(coverage, least)
        seen = np.where(coverage > least, mean, _bridge(mean, ~missing, per_timescale))
    if level.tonal:
        weight = weight * _fade(power.grid, window, per_timescale)
    count = weight * (level.information * power.grid.step_s / exponent)
    own, noisy = Factor(count, count * seen, exponent), None
    if noise:
        width = min(max(round(per_timescale), 1), power.grid.nodes)
        local = running_sum(weight * np.minimum(seen / noise, 4), width) / running_sum(weight, width)
        excess = noise * np.maximum(local - 1, _LEAST_EXCESS)
        own, noisy = Factor(_EXCESS_WEIGHT * count, _EXCESS_WEIGHT * count * excess), own._replace(noise=noise)
        seen = np.maximum(seen - noise, excess)
    rough = np.log(tent(seen, 10 ** (-exponent / 20 * _START_SLOPE_DB / per_timescale))) / exponent
    return Observations(own, noisy, coverage, informative, rough)


def _fade(grid: Grid, window: Window, per_timescale: float) -> np.ndarray:
    """A tonal carrier's only error is the part of a cycle cut off at each end. Fading the data removes it."""
    index, last = np.arange(window.start, window.stop), (grid.frames - 1) / grid.hop
    edge = np.minimum(index, last - index) / max(min(_FADE_TIMESCALES * per_timescale, last / 4), 1)
    return np.sin(np.pi / 2 * edge.clip(1e-3, 1)) ** 2


def _bridge(power: np.ndarray, present: np.ndarray, per_timescale: float) -> np.ndarray:
    """The geometric mean power within a time-scale; failing that within eight; failing that the recording's own."""
    total, weight = np.zeros_like(power), np.full_like(power, 1e-6)
    for reach, share in ((1, 1.0), (8, 1e-3)):
        width = min(max(round(reach * per_timescale), 1), len(power))
        total += share / width * running_sum(present * np.log(power), width)
        weight += share / width * running_sum(present, width)
    return np.exp(total / weight)


def nearness(coverage: np.ndarray, per_timescale: float) -> np.ndarray | None:
    """1 at the data, and falling to 0 with the distance into a gap. None where there is no gap."""
    return tent(coverage >= 0.25, np.exp(-1 / per_timescale)) if (coverage < 0.25).any() else None


def widen_in_gaps(curves: np.ndarray, coverage: np.ndarray, core: slice, per_timescale: float) -> None:
    """Widen one level's band, in (3, nodes), by what is unknown at each node's distance from the data."""
    if (near := nearness(coverage, per_timescale)) is not None:
        curves[1:] = curves[0] + [[-1], [1]] * np.hypot(curves[1:] - curves[0], BAND_SDS * _GAP_SD * (1 - near[core]))


def open_band_under_noise(curves: np.ndarray, noise: float) -> None:
    """Where noise dominates, the error is Gaussian in power and not in its logarithm, so the band may reach silence."""
    reach = 2 * (curves[0] - curves[1])
    in_power = curves[0] + np.log(np.maximum(1 - reach, _LEAST_POWER_SHARE)) / 2
    curves[1] = np.where(np.exp(2 * curves[0]) < noise, np.minimum(curves[1], in_power), curves[1])
