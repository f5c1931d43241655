"""A sound's power over that of its background, which may change over seconds."""

import itertools
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pad_cli.background.separation import Sound
from pad_cli.numerics.running import opening, running_mean
from pad_cli.numerics.signals import overlapping
from pad_cli.numerics.workspace import Span, spans
from pad_cli.sound.power import MOSTLY_PRESENT, Nodes, Power, grid_for
from pad_cli.tasks.events.columns import BLOCK_NODES

# Levels are read in groups of this many nodes. A pause is so many groups long, which holds a whole cycle of mains buzz.
# The background is read once in so many of those, which is about a second.
GROUP_NODES, _PAUSE_GROUPS, _READING_PAUSES = 8, 4, 32
_READING_NODES = GROUP_NODES * _PAUSE_GROUPS * _READING_PAUSES
# A level is background if it lasts for over this many readings each way, or is within so many times of one that does.
_LASTING, _SWELL = 3, 2.0
_QUIET_SHARE = 0.1
# The background is known as well as so many nodes would tell it, and no better than to this share.
_TRUSTED_NODES, _LEAST_ERROR = 128, 0.025
# In dense song even the quietest pauses hold the ends of notes, and only single groups show the background. Such pauses
# wander this many times too much, and the notes stand so many times over those groups, which no noise does.
# A buzz does, but its level varies by less than the last ratio.
_UNEVEN, _BUSY, _STEADY = 3.0, 100.0, 2.0
# Measured on few pauses, the background's wander may come out this many times too large.
_SLACK = 1.3
# A stretch between two silences has a background of its own if it lasts, or if its quietest parts are level, to
# within the first ratio of powers, while its loudest stand out by the second.
_LEVEL_RATIO, _STANDING_RATIO, _MOST_STRETCHES = 1.5, 4.0, 200


@dataclass(frozen=True)
class Contrast:
    """`floors` has the background's power at the nodes in `centres`. A node of it has `count` degrees of freedom."""

    power: Power
    count: float
    centres: np.ndarray
    floors: np.ndarray

    def read(self, start: int, stop: int) -> Nodes:
        coverage, power = self.power.read(start, stop)
        nodes = np.arange(start, stop)
        inside = (nodes >= 0) & (nodes < self.power.grid.nodes)
        return Nodes(coverage * inside, power / np.interp(nodes, self.centres, self.floors))

    def variance(self, nodes: Any) -> Any:
        """Of the background's mean over so many nodes, with the error of the level that it was divided by."""
        return (1 / nodes + 1 / _TRUSTED_NODES) / self.count + _LEAST_ERROR**2

    def decibels(self, start: int, stop: int) -> np.ndarray:
        """Lightly smoothed."""
        return 10 * np.log10(running_mean(self.read(start, stop).power, GROUP_NODES // 2) + 1e-30)

    def usual_db(self) -> float:
        """The upper quartile of the levels that stand clear of the background, or 0."""
        clear = 1 + 6 / math.sqrt(GROUP_NODES * self.count)
        counts = np.zeros(1000)
        for span in spans(self.power.grid.nodes, BLOCK_NODES):
            levels = running_mean(self.read(*span).power, GROUP_NODES)
            counts += np.histogram(10 * np.log10(levels[levels > clear]), len(counts), (0, len(counts) / 4))[0]
        return float(np.searchsorted(np.cumsum(counts), 0.75 * counts.sum()) / 4)


def over_known_background(power: Power, count: float) -> Contrast:
    return Contrast(power, count, np.zeros(1), np.ones(1))


class _Reading(NamedTuple):
    centre: float
    floor: float
    freedom: float


def over_tracked_background(power: Power, count: float, edits: np.ndarray) -> Contrast:
    """The background is the mean of each second's pauses, which also show if it wanders more than `count` says."""
    bounds = np.linspace(0, power.grid.nodes, max(round(power.grid.nodes / _READING_NODES), 1) + 1).astype(int)
    readings = [found for span in itertools.pairwise(bounds.tolist()) if (found := _read(power, span, count, edits))]
    if not readings:  # It is too short to have a pause.
        return Contrast(power, count, np.zeros(1), np.array([power.normalised(0.0).scale ** 2]))
    centres, floors, counts = np.array(readings).T
    lasting = opening(floors, _LASTING)
    shown = floors < _SWELL * lasting
    floors = running_mean(np.where(shown, floors, lasting), 2)
    # What wanders more than it should within a pause does so still more over a whole note.
    share = min(_SLACK * float(np.quantile(counts[shown], 0.75)) / count, 1)
    return Contrast(power, count * share**2, centres, floors)


def _read(power: Power, span: Span, count: float, edits: np.ndarray) -> _Reading | None:
    """Edited silence has no say."""
    (coverage, level), hop, size = power.read(*span), power.grid.hop, GROUP_NODES * _PAUSE_GROUPS
    for first, last in edits[overlapping(edits, span[0] * hop, span[1] * hop)] // hop - span[0]:
        coverage[max(first - GROUP_NODES, 0) : last + GROUP_NODES] = 0
    level = np.where(coverage > MOSTLY_PRESENT, level, np.nan)[: len(level) // size * size]
    groups = level.reshape(-1, _PAUSE_GROUPS, GROUP_NODES).mean(axis=2)
    means = groups.mean(axis=1)
    if np.count_nonzero(means > 0) < max(len(means) / 4, 1):
        return None
    variances, means = (groups[means > 0] / means[means > 0, None]).var(axis=1, ddof=1), means[means > 0]
    quiet = means <= np.sort(means)[int(_QUIET_SHARE * len(means))]
    for _ in range(4):
        measured = 1 / (GROUP_NODES * variances[quiet].mean() + 1e-12)
        # Their wander widens the choice, but if the quietest hold the ends of notes it must not let in whole ones.
        quiet = means <= means[quiet].mean() * (1 + min(2.5 / math.sqrt(size * min(count, measured)), 1))
    lowest, (low, high) = float(np.quantile(groups[groups > 0], _QUIET_SHARE / 3)), np.quantile(means, [0.1, 0.9])
    if measured < count / _UNEVEN and high > max(_BUSY * lowest, _STEADY * low):
        return _Reading(sum(span) / 2, lowest, count)
    return _Reading(sum(span) / 2, means[quiet].mean(), measured)


def stands_in_silence(sound: Sound, resolution_s: float) -> bool:
    """Whether its edited silence is what parts its notes, as in a synthetic or gated sound, and not padding."""
    bounds = np.concatenate([[0], sound.edits.spans.ravel(), [sound.signal.frames]]).reshape(-1, 2)
    if len(bounds) == 1:
        return False
    power = sound.pool(grid_for(sound.signal, resolution_s, 1))
    stretches = bounds[:: -(-len(bounds) // _MOST_STRETCHES)] // power.grid.hop + [2, -1]
    votes = 0
    for start, stop in stretches[stretches[:, 1] > stretches[:, 0]].tolist():
        has_its_own = stop - start > _LASTING * _READING_NODES / 2  # Nodes here are four times as far apart.
        if not has_its_own:
            levels = running_mean(power.read(start, stop).power, GROUP_NODES)
            lowest, low, high = np.quantile(levels, [0.05, 0.15, 0.95])
            has_its_own = (
                stop - start > 8 * GROUP_NODES and low < _LEVEL_RATIO * lowest and high > _STANDING_RATIO * low
            )
        votes += (stop - start) * (1 if has_its_own else -1)
    return votes <= 0
