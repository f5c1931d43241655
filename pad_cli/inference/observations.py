"""From a window of a lane's pooled power to the likelihood's factors, with silence, gaps and noise allowed for."""

from typing import NamedTuple

import numpy as np

from pad_cli.inference.lanes import Lane
from pad_cli.inference.windows import Window
from pad_cli.model.envelopes import Curves
from pad_cli.model.factors import Energy
from pad_cli.model.levels import Level
from pad_cli.numerics.running import running_mean, running_sum, tent
from pad_cli.sound.power import MOSTLY_PRESENT, PARTLY_PRESENT, floor_under

# Left to the prior, an envelope in a long gap swings wildly. So a gap counts as a small share of an observation of
# the level around it: at least enough for this much information in a time-scale.
_GAP_WEIGHTS, _GAP_INFORMATION = (0.004, 0.2), 8.0
# Its interval widens to a standard deviation typical of natural log-envelopes.
_GAP_SD = 1.0
# Far below the noise the likelihood is flat. The anchor keeps the envelope down there: a faint observation of the
# power in excess of the noise, and of at least this share of it.
_ANCHOR_WEIGHT, _LEAST_EXCESS = 0.003, 0.002
_LEAST_POWER_SHARE = _LEAST_WEIGHT = 1e-6
# Newton's method is quick from just above the solution. So it starts from the power, smoothed over this share of a
# time-scale, with its peaks joined by slopes this steep.
_START_SMOOTHING, _WIDEST_START_NODES, _START_SLOPE_DB = 1 / 3, 8, 50


class Observations(NamedTuple):
    """`data` is the likelihood, and under noise there is an `anchor` too.

    `power` is as it was found, with no floor under it. `informative` is the
    coverage of nodes whose power is the sound's own, and not the floor's.
    """

    data: Energy
    anchor: Energy | None
    coverage: np.ndarray
    power: np.ndarray
    informative: np.ndarray
    rough_log_envelope: np.ndarray
    breaks: np.ndarray

    @property
    def factors(self) -> dict[str, Energy]:
        return ({"anchor": self.anchor} if self.anchor else {}) | {"data": self.data}


def observe(lane: Lane, window: Window, level: Level) -> Observations:
    grid, exponent, noise = lane.grid, lane.exponent, lane.noise_power(window.start, window.stop)
    (coverage, raw), breaks = lane.read(window.start, window.stop), lane.breaks(window.start, window.stop)
    per_timescale = level.timescale_s / grid.step_s
    mean = np.maximum(raw, floor_under(raw, per_timescale, exponent, breaks))
    informative = coverage * (raw == mean)

    weight, bridged = np.maximum(coverage, _LEAST_WEIGHT), mean
    if window.stop == grid.nodes > 1:  # The last node is short of samples even with no gap.
        coverage[-1] = max(coverage[-2:])
    power = raw
    if (missing := coverage < MOSTLY_PRESENT).any():
        least = np.clip(_GAP_INFORMATION / (level.information * level.timescale_s), *_GAP_WEIGHTS)
        around = lane.power.across_gaps(window.start, window.stop, per_timescale, exponent)
        bridged = np.where(weight > least, mean, around)
        weight, power = np.maximum(weight, least), np.where(missing, bridged, raw)
    count = weight * (level.information * grid.step_s / exponent)
    data, anchor = Energy(count, count * bridged, exponent, noise), None
    if lane.noise:
        width = min(max(round(per_timescale), 1), grid.nodes)
        local = running_sum(weight * np.minimum(bridged / noise, 4), width) / running_sum(weight, width)
        excess = noise * np.maximum(local - 1, _LEAST_EXCESS)
        anchor = Energy(_ANCHOR_WEIGHT * count, _ANCHOR_WEIGHT * count * excess)
        bridged = np.maximum(bridged - noise, excess)
    return Observations(
        data, anchor, coverage, power, informative, _rough(bridged, exponent, per_timescale, breaks), breaks
    )


def _rough(power: np.ndarray, exponent: float, per_timescale: float, breaks: np.ndarray) -> np.ndarray:
    """A log-envelope to start from. Nothing is smoothed across an edge."""
    width = min(round(_START_SMOOTHING * per_timescale), _WIDEST_START_NODES)
    smoothed = running_mean(power, width)
    if len(breaks):
        beside = (breaks[:, None] + np.arange(2 - width, width)).clip(0, len(power) - 1)
        smoothed[beside] = power[beside]
    return np.log(tent(smoothed, 10 ** (-exponent / 20 * _START_SLOPE_DB / per_timescale), breaks)) / exponent


def _nearness(coverage: np.ndarray, per_timescale: float) -> np.ndarray:
    """1 at the data, and falling to 0 with the distance into a gap."""
    return tent(coverage >= PARTLY_PRESENT, np.exp(-1 / per_timescale))


def faded_in_gaps(dispersion: np.ndarray, coverage: np.ndarray, core: slice, per_timescale: float) -> np.ndarray:
    """Far into a gap it has no say, and is 1."""
    return dispersion if coverage.min() >= PARTLY_PRESENT else dispersion ** _nearness(coverage, per_timescale)[core]


def widened_in_gaps(curves: Curves, coverage: np.ndarray, core: slice, per_timescale: list[float]) -> Curves:
    """By what is unknown at each node's distance from the data. `per_timescale` has the nodes in each level's."""
    if coverage.min() >= PARTLY_PRESENT:
        return curves
    return curves.widened(_GAP_SD * (1 - np.stack([_nearness(coverage, nodes)[core] for nodes in per_timescale])))


def opened_under_noise(curves: Curves, noise: np.ndarray) -> Curves:
    """Where noise dominates, the error is Gaussian in power and not in its log, so the interval may reach silence."""
    in_power = curves.centre + np.log(np.maximum(1 - 2 * (curves.centre - curves.lower), _LEAST_POWER_SHARE)) / 2
    drowned = np.exp(2 * curves.centre) < noise
    return curves._replace(lower=np.where(drowned, np.minimum(curves.lower, in_power), curves.lower))
