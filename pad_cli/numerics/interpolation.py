"""From nodes to other times: cubic interpolation, and resampling without aliasing."""

import functools
import math

import numpy as np

from pad_cli.numerics.compiled import compiled, inline

# The anti-alias filter, in periods of the new rate: flat to 0.38 of that rate, and 60 dB down from 0.5.
FILTER_REACH = 16
_CUTOFF = 0.44
_KAISER_BETA = 5.9
_TABLE_STEPS = 512


@inline
def _cubic(before: float, left: float, right: float, after: float) -> tuple[float, float, float]:
    """The coefficients of u, u² and u³ in the cubic through four points at u = −1, 0, 1 and 2."""
    square = (before + right) / 2 - left
    cube = (after - before) / 6 + (left - right) / 2
    return right - left - square - cube, square, cube


def upsample(values: np.ndarray, hop: int, skipped: int, points: np.ndarray) -> None:
    """Fill `points`, which are `hop` to each interval, and begin `skipped` points after values[1]."""
    _upsample(np.ascontiguousarray(values), _phases(hop), skipped, points)


@functools.lru_cache(64)
def _phases(hop: int) -> np.ndarray:
    return np.arange(hop) / hop


@compiled
def _upsample(values: np.ndarray, phases: np.ndarray, skipped: int, points: np.ndarray) -> None:
    hop = len(phases)
    for node in range((skipped + len(points) + hop - 1) // hop):
        left, first = values[node + 1], node * hop - skipped
        linear, square, cube = _cubic(values[node], left, values[node + 2], values[node + 3])
        own, phase = points[max(first, 0) : first + hop], phases[max(-first, 0) :]
        for i in range(len(own)):
            own[i] = left + phase[i] * (linear + phase[i] * (square + phase[i] * cube))


def lines(values: np.ndarray, first: float, step: float, count: int) -> np.ndarray:
    """Straight lines through the values, level beyond their ends, at `count` evenly spaced fractional node numbers."""
    points = np.empty(count)
    _lines(np.append(values, np.float64(values[-1])), float(first), float(step), points)
    return points


@compiled
def _lines(values: np.ndarray, first: float, step: float, points: np.ndarray) -> None:
    """np.interp, which must search for each point, takes over twice as long."""
    for i in range(len(points)):
        position = min(max(first + i * step, 0.0), len(values) - 2.0)
        node = np.uint32(position)
        points[i] = values[node] + (position - node) * (values[node + 1] - values[node])


def interpolate(values: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """(nodes, columns) at fractional node numbers from 1 up to nodes − 2."""
    index = positions.astype(np.intp)
    phase = (positions - index)[:, None]
    left = values[index]
    linear, square, cube = _cubic(values[index - 1], left, values[index + 1], values[index + 2])  # type: ignore[arg-type]
    return left + phase * (linear + phase * (square + phase * cube))


@functools.cache
def _filter_table() -> np.ndarray:
    time = np.arange(-FILTER_REACH * _TABLE_STEPS, FILTER_REACH * _TABLE_STEPS + 1) / _TABLE_STEPS
    table = np.sinc(2 * _CUTOFF * time) * np.kaiser(len(time), _KAISER_BETA)
    return np.append(table[len(table) // 2 :], [0.0, 0.0])


def decimate(values: np.ndarray, positions: np.ndarray, period: float) -> np.ndarray:
    """(nodes, columns) low-passed for a rate of one row in `period` nodes, at fractional node numbers.

    The values are mirrored at their ends. The filter rings beside a sharp change, so a row is kept at or above the
    least value within one period of it.
    """
    rows, least = np.zeros((len(positions), values.shape[1])), np.full((len(positions), values.shape[1]), np.inf)
    _decimate(np.ascontiguousarray(values), positions, float(period), _filter_table(), rows, least)
    return np.maximum(rows, least)


@compiled
def _decimate(
    values: np.ndarray, positions: np.ndarray, period: float, table: np.ndarray, rows: np.ndarray, least: np.ndarray
) -> None:
    last = len(values) - 1
    for row in range(len(rows)):
        centre, total = positions[row], 0.0
        for step in range(math.ceil(centre - FILTER_REACH * period), int(centre + FILTER_REACH * period) + 1):
            node, distance = step, abs(step - centre) / period
            if not 0 <= step <= last:
                node = abs(last - (step + last) % max(2 * last, 1))
            index = int(distance * _TABLE_STEPS)
            weight = table[index] + (distance * _TABLE_STEPS - index) * (table[index + 1] - table[index])
            total += weight
            for column in range(values.shape[1]):
                rows[row, column] += weight * values[node, column]
            if distance <= 1:
                for column in range(values.shape[1]):
                    least[row, column] = min(least[row, column], values[node, column])
        for column in range(values.shape[1]):
            rows[row, column] /= total
