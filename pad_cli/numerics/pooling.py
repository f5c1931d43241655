"""From samples to nodes, and from nodes to blocks of them."""

import functools
from typing import NamedTuple

import numpy as np

from pad_cli.numerics.compiled import compiled


def pool(samples: np.ndarray, hop: int, nodes: int, centre: int) -> np.ndarray:
    """Coverage, mean and variance under triangles of half-width `hop`, as (nodes, 3).

    The first triangle is centred on samples[centre]. Samples that are NaN or past the ends are missing; coverage is
    the share of a triangle's weight that is not. Triangles, unlike boxcars, keep a voice's pitch from aliasing into
    the envelope.
    """
    moments = np.empty((nodes, 3))
    _pool(np.ascontiguousarray(samples), _triangle(hop), centre - hop, moments)
    return moments


@functools.lru_cache(64)
def _triangle(hop: int) -> np.ndarray:
    return (1 - np.abs(np.arange(-hop, hop)) / hop) / hop


@compiled
def _pool(samples: np.ndarray, triangle: np.ndarray, start: int, moments: np.ndarray) -> None:
    for node in range(len(moments)):
        at = start + node * (len(triangle) // 2)
        span, weights = samples[max(at, 0) : at + len(triangle)], triangle[max(-at, 0) :]
        # Summing about a sample of the span keeps the variance exact under any offset, and zero in digital silence.
        pivot = 0.0
        for i in range(len(span)):
            if span[i] == span[i] and weights[i] > 0:
                pivot = span[i]
                break
        coverage = first = second = 0.0
        for i in range(len(span)):
            present = span[i] == span[i]
            weight = weights[i] if present else 0.0
            value = span[i] - pivot if present else 0.0
            coverage += weight
            first += weight * value
            second += weight * value * value
        mean = first / max(coverage, 1e-300)
        moments[node, 0] = coverage
        moments[node, 1] = pivot + mean
        moments[node, 2] = max(second / max(coverage, 1e-300) - mean * mean, 0.0)


def merge(moments: np.ndarray) -> np.ndarray:
    """From those of `pool`, as (blocks, nodes, 3), each block's own."""
    coverage, mean, variance = np.moveaxis(moments, 2, 0)
    total = coverage.sum(axis=1, keepdims=True)
    shares = coverage / np.maximum(total, 1e-300)
    # About one node's mean, so that silence keeps a variance of exactly zero.
    fullest = np.take_along_axis(mean, coverage.argmax(axis=1, keepdims=True), axis=1)
    centre = fullest + np.einsum("bn,bn->b", shares, mean - fullest)[:, None]
    spread = np.einsum("bn,bn->b", shares, variance + (mean - centre) ** 2)
    return np.column_stack([total / coverage.shape[1], centre, spread])


def decimate(samples: np.ndarray, taps: np.ndarray, factor: int) -> np.ndarray:
    """The sums under `taps`, at every `factor`-th place where they fit whole."""
    sums = np.empty((len(samples) - len(taps)) // factor + 1, taps.dtype)
    _decimate(np.ascontiguousarray(samples, taps.dtype), taps, factor, sums)
    return sums


@compiled
def _decimate(samples: np.ndarray, taps: np.ndarray, factor: int, sums: np.ndarray) -> None:
    for place in range(len(sums)):
        under, total = samples[place * factor :], np.float32(0)
        for tap in range(len(taps)):
            total += taps[tap] * under[tap]
        sums[place] = total


def power_about(moments: np.ndarray, offset: float, scale: float) -> tuple[np.ndarray, np.ndarray]:
    """From those of `pool`, the coverage, and the mean of ((samples − offset) / scale)², which is 0 with none."""
    coverage, power = np.empty(len(moments)), np.empty(len(moments))
    _power_about(moments, float(offset), 1 / scale**2, coverage, power)
    return coverage, power


@compiled
def _power_about(moments: np.ndarray, offset: float, gain: float, coverage: np.ndarray, power: np.ndarray) -> None:
    for node in range(len(moments)):
        coverage[node] = moments[node, 0]
        power[node] = (moments[node, 2] + (moments[node, 1] - offset) ** 2) * (gain if moments[node, 0] > 0 else 0.0)


class Blocks(NamedTuple):
    """Of `size` nodes each. The first is short of `skipped` of them."""

    size: int
    skipped: int

    def sums(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, np.arange(-self.skipped, len(values), self.size).clip(0))

    def at_nodes(self, values: np.ndarray, nodes: slice) -> np.ndarray:
        """Straight lines between the blocks' centres."""
        centres = np.arange(len(values)) * self.size + ((self.size - 1) / 2 - self.skipped)
        return np.interp(np.arange(nodes.start, nodes.stop, dtype=np.float64), centres, values)


@compiled
def count_beyond(samples: np.ndarray, limit: float) -> int:
    """How many are that large or larger, or are NaN."""
    count = 0
    for i in range(len(samples)):
        count += not abs(samples[i]) < limit
    return count
