"""Cutting a level in decibels into notes: apart at each deep dip, and ended at the knee where an echo takes over."""

from typing import NamedTuple

import numpy as np

from pad_cli.numerics.compiled import compiled, inline


class Shape(NamedTuple):
    """In decibels.

    Attributes:
        dip: One this far under both its sides parts two notes.
        core: What is within this of the top is always in the note.
        rise, fall: Beyond that, a note lasts while it changes this much in the usual note's length.
        below: If it is not 0, a note instead ends this far under its own peak.
    """

    dip: float
    core: float
    rise: float
    fall: float
    below: float


def outlines(
    decibels: np.ndarray, sounding: np.ndarray, usual_db: np.ndarray, usual_length: np.ndarray, shape: Shape
) -> np.ndarray:
    """As rows of first node, peak, and the node after the last. All the arrays have a value at each node."""
    found = np.zeros((len(decibels) // 2 + 1, 3), np.int64)
    count = _parted(decibels, sounding, float(shape.dip), found)
    _ended(decibels, usual_db, usual_length, shape.core, shape.rise, shape.fall, float(shape.below), found[:count])
    return found[:count].copy()


@compiled
def _parted(decibels: np.ndarray, sounding: np.ndarray, dip_db: float, found: np.ndarray) -> int:
    count, first, peak, dip = 0, -1, 0, 0
    for node in range(len(decibels) + 1):
        over = node < len(decibels) and sounding[node]
        if first >= 0 and (not over or min(decibels[node], decibels[peak]) >= decibels[dip] + dip_db):
            found[count, 0], found[count, 1], found[count, 2] = first, peak, dip if over else node
            count += 1
            first, peak, dip = dip + 1 if over else -1, node, node
        elif over and (first < 0 or decibels[node] > decibels[peak]):
            first, peak, dip = node if first < 0 else first, node, node
        elif over and decibels[node] < decibels[dip]:
            dip = node
    return count


@compiled
def _ended(
    decibels: np.ndarray,
    usual_db: np.ndarray,
    usual_length: np.ndarray,
    core: float,
    rise: float,
    fall: float,
    below: float,
    found: np.ndarray,
) -> None:
    for row in found:
        first, peak, stop = row[0], row[1], row[2]
        least = decibels[peak] - below if below else min(decibels[peak], usual_db[peak]) - core
        slopes = (np.inf, np.inf) if below else (rise / usual_length[peak], fall / usual_length[peak])
        row[0] = _knee(decibels, peak, first, -1, least, slopes[0])
        row[2] = _knee(decibels, peak, stop - 1, 1, least, slopes[1]) + 1


@inline
def _knee(decibels: np.ndarray, peak: int, limit: int, step: int, least_db: float, slope: float) -> int:
    """Past the last node that reaches `least_db`, where a line that falls by `slope` a node touches from below."""
    last = limit
    while last != peak and decibels[last] < least_db:
        last -= step
    knee = last
    for node in range(last + step, limit + step, step):
        if decibels[node] + slope * abs(node - knee) < decibels[knee]:
            knee = node
    return knee
