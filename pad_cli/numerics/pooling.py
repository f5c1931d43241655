"""From samples to nodes, and from nodes to blocks of them."""

import functools
from typing import NamedTuple

import numpy as np

from pad_cli.numerics.compiled import compiled
from pad_cli.numerics.interpolation import lines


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
    merged = np.empty((len(moments), 3))
    _merge(moments, merged)
    return merged


@compiled
def _merge(moments: np.ndarray, merged: np.ndarray) -> None:
    for block, nodes in enumerate(moments):
        total = centre = spread = 0.0
        for node in range(len(nodes)):
            coverage, mean, variance = nodes[node, 0], nodes[node, 1], nodes[node, 2]
            # By West's update, under which silence keeps a variance of exactly zero.
            share = coverage / (total + coverage) if total else 1.0
            spread += coverage * variance + total * share * (mean - centre) ** 2
            total, centre = total + coverage, centre + share * (mean - centre) if total else mean
        merged[block, 0], merged[block, 1], merged[block, 2] = total / len(nodes), centre, spread / max(total, 1e-300)


def strided_sums(samples: np.ndarray, taps: np.ndarray, factor: int) -> np.ndarray:
    """The sums under `taps`, at every `factor`-th place where they fit whole."""
    sums = np.empty((len(samples) - len(taps)) // factor + 1, taps.dtype)
    _strided_sums(np.ascontiguousarray(samples, taps.dtype), taps, factor, sums)
    return sums


@compiled
def _strided_sums(samples: np.ndarray, taps: np.ndarray, factor: int, sums: np.ndarray) -> None:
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
        first = (nodes.start + self.skipped + 0.5) / self.size - 0.5
        return lines(values, first, 1 / self.size, nodes.stop - nodes.start)


@compiled
def count_beyond(samples: np.ndarray, limit: float) -> int:
    """How many are that large or larger, or are NaN."""
    count = 0
    for i in range(len(samples)):
        count += not abs(samples[i]) < limit
    return count
