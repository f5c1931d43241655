"""Running floors, extremes, means and sums over nodes."""

import math
from typing import NamedTuple

import numpy as np

from pad_cli.numerics.compiled import compiled, inline

# A triangle of half-width w has half gain at this over w.
TRIANGLE_HALF_GAIN = 0.44
_NO_BREAKS = np.empty(0, np.int64)


class Range(NamedTuple):
    lowest: np.ndarray
    highest: np.ndarray


def tent(values: np.ndarray, ratio: float, breaks: np.ndarray | None = None) -> np.ndarray:
    """The least curve above `values` that falls by no more than `ratio` from one node to either neighbour.

    After each of the nodes in `breaks`, which are in order, it may fall by any amount.
    """
    curve = np.array(values, dtype=np.float64)
    _tent(curve, float(ratio), _NO_BREAKS if breaks is None else breaks)
    return curve


@compiled
def _tent(curve: np.ndarray, ratio: float, breaks: np.ndarray) -> None:
    start = 0
    for index in range(len(breaks) + 1):
        stop = breaks[index] + 1 if index < len(breaks) else len(curve)
        piece, start = curve[start:stop], stop
        # From both ends at once, for each step must wait for the one before.
        forward = backward = 0.0
        for i in range(len(piece)):
            j = len(piece) - 1 - i
            forward, backward = max(piece[i], forward * ratio), max(piece[j], backward * ratio)
            piece[i] = forward
            piece[j] = max(piece[j], backward)


def under_slopes(values: np.ndarray, climbs: np.ndarray, fall: float) -> np.ndarray:
    """The highest curves under these, as (nodes, curves), that rise by at most `climbs` and sink by at most `fall`."""
    curves = np.array(values, np.float32, order="C")
    _under_slopes(curves, np.ascontiguousarray(climbs, np.float32), np.float32(fall))
    return curves


@compiled
def _under_slopes(curves: np.ndarray, climbs: np.ndarray, fall: np.float32) -> None:
    for node in range(1, len(curves)):
        for curve in range(curves.shape[1]):
            curves[node, curve] = min(curves[node, curve], curves[node - 1, curve] + climbs[node, curve])
    for node in range(len(curves) - 2, -1, -1):
        for curve in range(curves.shape[1]):
            curves[node, curve] = min(curves[node, curve], curves[node + 1, curve] + fall)


def running_range(values: np.ndarray, reach: int) -> Range:
    """The least and the greatest value within `reach` of each, along the last axis."""
    return Range(running_lowest(values, reach), running_highest(values, reach))


def running_lowest(values: np.ndarray, reach: int) -> np.ndarray:
    return _extremes(values, reach, -1.0)


def running_highest(values: np.ndarray, reach: int) -> np.ndarray:
    return _extremes(values, reach, 1.0)


def opening(values: np.ndarray, reach: int) -> np.ndarray:
    """With every peak narrower than twice `reach` cut off. Slopes and steps stay as they are."""
    return running_highest(running_lowest(values, reach), reach)


def closing(values: np.ndarray, reach: int) -> np.ndarray:
    """The same, with every dip filled."""
    return running_lowest(running_highest(values, reach), reach)


def _extremes(values: np.ndarray, reach: int, sign: float) -> np.ndarray:
    rows = _as_floats(values).reshape(-1, values.shape[-1])
    reach, found = min(reach, rows.shape[1] - 1), np.empty_like(rows)
    _running_highest(rows, reach, sign, np.empty((2, rows.shape[1] + 2 * reach), rows.dtype), found)
    return found.reshape(values.shape)


@compiled
def _running_highest(rows: np.ndarray, reach: int, sign: float, spare: np.ndarray, found: np.ndarray) -> None:
    """Of `sign` times the values. Each pass doubles the span that an entry covers."""
    for row in range(len(rows)):
        highest, following, span = spare[0], spare[1], 1
        highest[:] = -np.inf
        _scaled(rows[row], sign, highest[reach:])
        while span <= 2 * reach:
            step = min(span, 2 * reach + 1 - span)
            later = highest[step : len(highest) - span + 1]
            for i in range(len(later)):
                following[i] = later[i] if later[i] > highest[i] else highest[i]
            highest, following, span = following, highest, span + step
        _scaled(highest[: rows.shape[1]], sign, found[row])


def _as_floats(values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(values, np.float32 if values.dtype == np.float32 else np.float64)


def running_mean(values: np.ndarray, width: int, axis: int = -1, mirrored: bool = True) -> np.ndarray:
    """Under a triangle of half-width `width`. Nothing is subtracted, so it is exact beside far larger values.

    Beyond the ends the values are `mirrored`, or else zero. scipy.ndimage takes several times as long, as it does
    for `running_range`.
    """
    count, values = values.shape[axis], _as_floats(values)
    width = max(min(width, count) if mirrored else width, 1)
    stride = math.prod(values.shape[axis % values.ndim + 1 :])
    rows, means = values.reshape(-1, count * stride), np.empty_like(values)
    spare = np.empty((3, (count + 2 * width - 2) * stride), values.dtype)
    _running_mean(rows, width, stride, mirrored, spare, means.reshape(rows.shape))
    return means


def running_sum(values: np.ndarray, width: int) -> np.ndarray:
    """Under a triangle of height 1, along the last axis, with nothing beyond the ends."""
    return width * running_mean(values, width, mirrored=False)


@compiled
def _running_mean(
    rows: np.ndarray, width: int, stride: int, mirrored: bool, spare: np.ndarray, means: np.ndarray
) -> None:
    """A triangle is two boxes in turn. A box is built by doubling, one binary digit of its width at a time."""
    size, reach, digits = rows.shape[1], (width - 1) * stride, int(math.log2(width))
    for row in range(len(rows)):
        single, summed, following = spare[0], spare[1], spare[2]
        _scaled(rows[row], 1 / width**2, single[reach:])
        for lag in range(1, width):
            inward = lag * stride if mirrored else 0
            gain = 1 / width**2 if mirrored else 0.0
            _scaled(rows[row, inward : inward + stride], gain, single[reach - lag * stride :])
            _scaled(
                rows[row, size - stride - inward : size - inward], gain, single[reach + size + (lag - 1) * stride :]
            )
        for box in (1, 0):
            length, span, source = size + (box + 1) * reach, 1, single
            for digit in range(digits - 1, -1, -1):
                _added(source, source[span * stride : length - (span - 1) * stride], following)
                span, source, summed, following = 2 * span, following, following, summed
                if width >> digit & 1:
                    _added(source, single[span * stride : length], following)
                    span, source, summed, following = span + 1, following, following, summed
            if digits:
                single, summed = summed, single
        _scaled(single[:size], 1.0, means[row])


@inline
def _scaled(values: np.ndarray, gain: float, into: np.ndarray) -> None:
    for i in range(len(values)):
        into[i] = gain * values[i]


@inline
def _added(one: np.ndarray, other: np.ndarray, into: np.ndarray) -> None:
    for i in range(len(other)):
        into[i] = one[i] + other[i]
