"""Fitted envelopes, stored at the nodes and read at any rate."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from pad_cli.numerics.elementary import exponentiate
from pad_cli.numerics.interpolation import interpolate, upsample
from pad_cli.numerics.signals import Grid
from pad_cli.numerics.workspace import Spool

Curve = Literal["centre", "lower", "upper", "sd"]
# A 95% interval reaches this many standard deviations each way.
INTERVAL_SDS = 1.959963984540054


class Curves(NamedTuple):
    """Log-envelopes, the ends of their 95% intervals, and their standard deviations, each as (levels, nodes)."""

    centre: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    sd: np.ndarray

    def moved(self, change: np.ndarray | float) -> Curves:
        return Curves(self.centre + change, self.lower + change, self.upper + change, self.sd)

    def widened(self, sd: np.ndarray | float) -> Curves:
        """With a further, independent error."""
        below, above = (np.hypot(end - self.centre, INTERVAL_SDS * sd) for end in (self.lower, self.upper))
        return Curves(self.centre, self.centre - below, self.centre + above, np.hypot(self.sd, sd))


@dataclass(frozen=True)
class Envelopes:
    """The curves of each level, fastest first, stored as (nodes, levels). Some have only a centre.

    The slowest level is in units of `scale`; the others have none. Hilbert's envelope has no `timescales_s`.
    The fastest level jumps just before each of the samples in `edges`.
    """

    grid: Grid
    curves: Mapping[str, Spool]
    scale: float
    timescales_s: tuple[float, ...] = ()
    edges: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))

    @property
    def levels(self) -> int:
        return len(self.timescales_s) or 1

    @property
    def has_interval(self) -> bool:
        return "lower" in self.curves

    def logs(self, start: int, stop: int, curve: Curve = "centre") -> np.ndarray:
        """A stored curve over a span of nodes, as (levels, nodes)."""
        return self.curves[curve].read(start, stop).T

    def logs_at(self, positions: np.ndarray, curve: Curve = "centre") -> np.ndarray:
        """The same at rising node numbers, whole or fractional."""
        if positions.dtype.kind == "i":
            return self.logs(positions[0], positions[-1] + 1, curve).take(positions - positions[0], axis=1)
        first = int(np.floor(positions[0])) - 1
        logs, edges, heights = self._without_jumps(first, int(positions[-1]) + 4, curve)
        found = interpolate(logs.T, positions - first).T
        if len(edges):
            found[0] += heights[np.searchsorted(edges - 0.5, positions * self.grid.hop)]
        return found

    def _without_jumps(self, start: int, stop: int, curve: Curve) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A curve that can be interpolated; its edges; and what to add before the first of them, and after each."""
        hop = self.grid.hop
        edges = self.edges[self.edges.searchsorted(start * hop + 1) : self.edges.searchsorted((stop - 1) * hop + 1)]
        if not len(edges):
            return self.logs(start, stop, curve), edges, np.zeros(1)
        logs, breaks = self.logs(start - 1, stop + 1, curve), (edges - 1) // hop - (start - 1)
        heights = np.append(0, np.cumsum(steps_at(logs[0], breaks)))
        logs[0] -= np.repeat(heights, np.diff(breaks + 1, prepend=0, append=logs.shape[1]))
        return logs[:, 1:-1], edges, heights

    def values_at(self, positions: np.ndarray, curve: Curve = "centre", power: float = 1.0) -> np.ndarray:
        """The levels in their units, raised to `power`, as (levels, positions)."""
        logs = self.logs_at(positions, curve)
        logs[-1] += math.log(self.scale)
        return np.exp(power * logs)

    def upsampled(self, start: int, stop: int, levels: Sequence[np.ndarray], curve: Curve = "centre") -> None:
        """Fill in a stored curve of each level at every sample of a span."""
        first, skipped = divmod(start, hop := self.grid.hop)
        logs, edges, heights = self._without_jumps(first - 1, (stop - 1) // hop + 3, curve)
        smooth = np.empty(stop - start) if len(edges) else levels[0]  # Many jumps add up to more than float32 can hold.
        for nodes, samples in zip(logs, [smooth, *levels[1:]], strict=True):
            upsample(nodes, hop, skipped, samples)
        if len(edges):
            jumps = np.repeat(heights, np.diff(edges.clip(start, stop), prepend=start, append=stop))
            np.add(smooth, jumps, out=levels[0])

    def render(self, start: int, stop: int, levels: Sequence[np.ndarray], curve: Curve = "centre") -> None:
        """Fill in each level in its units at every sample of a span."""
        self.upsampled(start, stop, levels, curve)
        for number, level in enumerate(levels, 1):
            exponentiate(level, self.scale if number == len(levels) else 1.0)

    def whole(self, start: int, stop: int, dtype: np.dtype) -> np.ndarray:
        """The product of the levels at every sample of a span."""
        levels = list(np.empty((self.levels, stop - start), dtype))
        self.render(start, stop, levels)
        return product(levels)


def steps_at(values: np.ndarray, breaks: np.ndarray) -> np.ndarray:
    """The change after each of these nodes, beyond what the slopes on either side would make."""
    across, wider = values[breaks + 1] - values[breaks], values[breaks + 2] - values[breaks - 1]
    return across - (wider - across) / 2


def product(levels: Sequence[np.ndarray]) -> np.ndarray:
    return math.prod(levels[1:], start=levels[0])
