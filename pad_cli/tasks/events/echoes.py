"""Telling notes from their echoes, which fade slowly, where a note itself falls off steeply."""

import numpy as np

from pad_cli.numerics.peaks import joined, runs
from pad_cli.numerics.running import running_highest, running_mean
from pad_cli.tasks.events.columns import batches
from pad_cli.tasks.events.contrast import Contrast

_MOST_NOTES, _LEAST_NOTES = 200, 3
# A fall is timed over this many decibels, from each of these levels over the background.
_FALL_DB, _LEVELS_DB = 8, np.arange(4, 80, 2)
# Notes have an echo if a low fall takes this many nodes, as it does in a room that rings for 0.2 s, and if a higher
# fall is so much quicker. A sound that dies away evenly has none.
_SLOW_NODES, _QUICKER = 24, 2.0
# A note's level is its highest over about this many nodes, and no note ends within so many decibels of that.
_LEVEL_NODES, _LEAST_DEPTH_DB = 32, 10
# In an echo, a gap shorter than this share of a note is a dip within one.
_DIP_SHARE = 0.25
# A dip is a gap if it lies this far below both sides for so many nodes, though an echo keeps it over the background.
_DEEP_DB, _DEEP_NODES = 20, 8


def parted_at_dips(contrast: Contrast, notes: np.ndarray) -> np.ndarray:
    bounds = [np.empty(0, np.int64)]
    for batch in batches(notes[:, 0]):
        origin = notes[batch][0, 0]
        decibels = contrast.decibels(origin, notes[batch][-1, 1])
        for start, stop in (notes[batch] - origin).tolist():
            if stop - start > _DEEP_NODES and (own := decibels[start:stop]).max() > _DEEP_DB:
                sides = np.minimum(np.maximum.accumulate(own), np.maximum.accumulate(own[::-1])[::-1])
                dips = runs(own < sides - _DEEP_DB)
                bounds.append(origin + start + dips[dips[:, 1] - dips[:, 0] >= _DEEP_NODES].ravel())
    return np.sort(np.concatenate([notes.ravel(), *bounds])).reshape(-1, 2)


def echo_depth_db(contrast: Contrast, notes: np.ndarray) -> float | None:
    """How far below their own level these notes give way to an echo, if they do."""
    if len(notes) < _LEAST_NOTES:
        return None
    levels, falls = [], []
    for start, stop in notes[:: -(-len(notes) // _MOST_NOTES)].tolist():
        decibels = contrast.decibels(start, stop)
        still_to_come = np.maximum.accumulate(decibels[::-1])
        before_end = np.searchsorted(still_to_come, [_LEVELS_DB, _LEVELS_DB + _FALL_DB])
        levels.append(running_mean(decibels, _LEVEL_NODES).max())
        falls.append(before_end[1] - before_end[0])
    level = float(np.median(levels))
    fall = np.median(falls, axis=0)[level - _LEAST_DEPTH_DB >= _LEVELS_DB + _FALL_DB / 2]
    if not len(fall) or fall[: fall.argmin() + 1].max() < max(_SLOW_NODES, _QUICKER * fall.min()):
        return None
    return level - float(_LEVELS_DB[fall.argmin()]) - _FALL_DB / 2


def without_echoes(contrast: Contrast, notes: np.ndarray, depth_db: float, usual_nodes: int) -> np.ndarray:
    """What lies within `depth_db` of the level nearby. That also parts notes which an echo had joined."""
    parts = [np.empty((0, 2), np.int64)]
    for start, stop in notes.tolist():
        decibels, own = contrast.decibels(start - usual_nodes, stop + usual_nodes), slice(usual_nodes, -usual_nodes)
        level = running_highest(running_mean(decibels, _LEVEL_NODES), usual_nodes)
        found = runs((decibels > level - depth_db)[own])
        longest = np.diff(found).max(initial=0)
        parts.append(start + joined(found, found[1:, 0] - found[:-1, 1] < _DIP_SHARE * longest))
    return np.concatenate(parts)
