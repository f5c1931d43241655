"""One channel of sound, read by spans. NaN marks a sample that is missing or beyond the ends."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from pad_cli.numerics.workspace import Span

# What holds for a whole recording is measured in so many places, which keeps the time bounded.
_EXCERPTS = 16


@dataclass(frozen=True)
class Signal:
    """`fetch(start, stop)` gives float32 or float64 samples of a span inside the signal. They must not be changed.

    Only a signal that `has_gaps` can have NaN inside it.
    """

    frames: int
    rate: float
    fetch: Callable[[int, int], np.ndarray]
    has_gaps: bool = False

    @staticmethod
    def holding(samples: np.ndarray, rate: float, has_gaps: bool = False) -> Signal:
        return Signal(len(samples), rate, lambda start, stop: samples[start:stop], has_gaps)

    @property
    def duration_s(self) -> float:
        return self.frames / self.rate

    @cached_property
    def dtype(self) -> np.dtype:
        return self.fetch(0, 1).dtype

    def read(self, start: int, stop: int) -> np.ndarray:
        first, last = min(max(start, 0), self.frames - 1), max(min(stop, self.frames), 1)
        inside = self.fetch(first, last)
        if (first, last) == (start, stop):
            return np.ascontiguousarray(inside)
        samples = np.full(stop - start, np.nan, inside.dtype)
        if start < self.frames and stop > 0:
            samples[first - start : last - start] = inside
        return samples

    def missing(self, start: int, stop: int) -> np.ndarray:
        """Where `read` gives NaN."""
        if self.has_gaps:
            return np.isnan(self.read(start, stop))
        missing = np.ones(stop - start, bool)
        missing[max(-start, 0) : max(self.frames - start, 0)] = False
        return missing

    def in_memory(self) -> Signal:
        return Signal.holding(self.fetch(0, self.frames).copy(), self.rate, self.has_gaps)

    def __reduce__(self) -> tuple[Callable[..., Signal], tuple[np.ndarray, float, bool]]:
        """As its samples, so that a result which holds it can be pickled."""
        return Signal.holding, (self.fetch(0, self.frames), self.rate, self.has_gaps)

    def excerpt(self, start: int, stop: int) -> Signal:
        return replace(self, frames=stop - start, fetch=lambda first, last: self.fetch(start + first, start + last))

    def without(self, gaps: Sequence[Span] | np.ndarray) -> Signal:
        """This signal with the given spans missing."""
        edges = np.array(gaps, dtype=np.int64).reshape(-1, 2)

        def fetch(start: int, stop: int) -> np.ndarray:
            samples = self.fetch(start, stop).copy()
            for first, last in edges[overlapping(edges, start, stop)] - start:
                samples[max(first, 0) : last] = np.nan
            return samples

        return replace(self, fetch=fetch, has_gaps=True) if len(edges) else self


def overlapping(edges: np.ndarray, start: int, stop: int) -> np.ndarray:
    """The numbers of the spans, given as (spans, 2), that reach into this one."""
    return ((edges[:, 0] < stop) & (edges[:, 1] > start)).nonzero()[0]


@dataclass(frozen=True)
class Grid:
    """Nodes every `hop` samples, from the first sample to the last or just past it."""

    frames: int
    rate: float
    hop: int

    @property
    def nodes(self) -> int:
        return -(-(self.frames - 1) // self.hop) + 1

    @property
    def step_s(self) -> float:
        return self.hop / self.rate

    @property
    def duration_s(self) -> float:
        return self.frames / self.rate


def spread(total: int, size: int, count: int = _EXCERPTS) -> list[Span]:
    """At most `count` spans of `size`, evenly spread over `total`; one span for all of it where that is no more."""
    if total <= size * count:
        return [(0, total)]
    return [(start, start + size) for start in (k * (total - size) // max(count - 1, 1) for k in range(count))]


@lru_cache(1024)
def smooth_number(limit: float) -> int:
    """The largest whole number up to `limit` (and at least 1) with no prime factor above 7.

    It is a fast FFT size. scipy's leave out the 7, which 44.1 kHz needs if it is to be cut into round times.
    """
    numbers = [1]
    for prime in (7, 5, 3, 2):
        for number in numbers:  # The list grows as it is read.
            if number * prime <= limit:
                numbers.append(number * prime)
    return max(numbers)
