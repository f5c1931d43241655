"""Runs of digital or dithered silence. They were edited in, so they say nothing of the sound or its noise."""

import math
from typing import NamedTuple

import numpy as np

from pad_cli.numerics.running import running_range
from pad_cli.numerics.signals import Signal
from pad_cli.numerics.workspace import node_blocks
from pad_cli.sound.power import Power

# In nodes, which are about 4 ms apart. A slow wave that is clipped or coarsely rounded also rests, but not at zero.
_LEAST_NODES_AT_ZERO, _LEAST_NODES_ELSEWHERE = 4, 16
# Dither lies this far below the recording, and this far below the quietest of the rest. A real pause shades into the
# sound, with no such gap between them. Neither depends on the gain.
_DITHER_BELOW_SOUND_DB, _DITHER_BELOW_PAUSES_DB = 45, 25
_PAUSES_SHARE = 0.02
# A node of dither stays below this many times its variance, and a sample within this many standard deviations.
_DITHER_SPREAD, _DITHER_SDS = 4.0, 6.0


class Edits(NamedTuple):
    """`spans` is (edits, 2) in samples, and `levels` has the value about which each lies."""

    spans: np.ndarray = np.empty((0, 2), np.int64)
    levels: np.ndarray = np.empty(0)
    dither_variance: float = 0.0


def find_edits(signal: Signal, power: Power, block_variances: np.ndarray) -> Edits:
    """The blocks are long enough for their variances to tell dither from a pause."""
    dither = _dither_variance(block_variances)
    hop, tolerance = power.grid.hop, _DITHER_SDS * math.sqrt(dither)
    found, levels = [], []
    for first, last in _silent_runs(power, _DITHER_SPREAD * dither):
        level = float(np.median(power.moments.read(first, min(last, first + 1024))[:, 1]))
        if last - first < _LEAST_NODES_ELSEWHERE and abs(level) > tolerance and last - first < power.grid.nodes:
            continue
        # Each end lies within a node of the last triangle that is wholly silent.
        before, after = signal.read((first - 2) * hop, first * hop + 1), signal.read((last - 1) * hop, (last + 1) * hop)
        start = first * hop + 1 - _leading(before[::-1], level, tolerance)
        found.append((start, min((last - 1) * hop + _leading(after, level, tolerance), signal.frames)))
        levels.append(level)
    return Edits(np.array(found, np.int64).reshape(-1, 2), np.array(levels), dither)


def unpadded(edits: np.ndarray, frames: int) -> tuple[int, int]:
    """The span between the silence at the start and that at the end. Of a recording that is all silence, all of it."""
    start = int(edits[0, 1]) if len(edits) and edits[0, 0] == 0 else 0
    stop = int(edits[-1, 0]) if len(edits) and edits[-1, 1] == frames else frames
    return (start, stop) if start < stop else (0, frames)


def _leading(samples: np.ndarray, level: float, tolerance: float) -> int:
    return int(np.append(np.abs(samples - np.float64(level)) <= tolerance, False).argmin())


def _silent_runs(power: Power, most_variance: float) -> np.ndarray:
    """As (runs, 2), in nodes."""
    changes, previous = [], False
    for start, stop in node_blocks(power.grid.nodes):
        coverage, _, variance = power.moments.read(start, stop).T
        silent = np.concatenate([[previous], (variance <= most_variance) & (coverage > 0)])
        changes.append(start + (silent[1:] != silent[:-1]).nonzero()[0])
        previous = silent[-1]
    runs = np.concatenate([*changes, np.full(int(previous), power.grid.nodes)]).reshape(-1, 2)
    return runs[runs[:, 1] - runs[:, 0] >= _LEAST_NODES_AT_ZERO]


def _dither_variance(variance: np.ndarray) -> float:
    """0 if the recording has no dithered silence."""
    if len(variance) < 6:
        return 0.0
    faint = variance < variance.mean() * 10 ** (-_DITHER_BELOW_SOUND_DB / 10)
    if not faint.any():
        return 0.0
    # A block beside a change holds some of each.
    around = running_range(faint, 1)
    quiet, rest = variance[around.lowest == 1], np.sort(variance[around.highest == 0])
    if not (len(quiet) and len(rest)):
        return 0.0
    dither, pauses = float(quiet.max()), rest[round(_PAUSES_SHARE * (len(rest) - 1))]
    return dither if dither * 10 ** (_DITHER_BELOW_PAUSES_DB / 10) <= pauses else 0.0
