"""The envelope in modulation bands, such as stress, syllable and phoneme, and how their phases go together."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pad_cli.numerics.spectrogram import fast_size
from pad_cli.numerics.workspace import Span, Spool, spans

# Bands cross at half gain at their edges, and each slope is this many octaves wide, or less between near edges.
_SLOPE_OCTAVES = 0.5
# In cycles of the lowest edge: the pieces that a long recording is cut into, and how much each sees beyond its ends.
_PIECE_CYCLES, _MARGIN_CYCLES = 256, 24
_ROWS_PER_CYCLE = 5
# Unrelated phases give a Rayleigh-distributed index, whose square passes this many times its mean once in twenty.
_CHANCE = math.log(20)


def rate_for(edges_hz: Sequence[float]) -> float:
    return _ROWS_PER_CYCLE * edges_hz[-1]


@dataclass(frozen=True)
class Synchrony:
    """Of two neighbouring bands. `index` is |mean exp(i (n θ_slow − m θ_fast))| for the `ratio` n:m.

    `chance` is what bands with the same rhythms, but unrelated, would stay under 95% of the time.
    """

    ratio: str
    index: float
    chance: float


@dataclass(frozen=True)
class Hierarchy:
    """An envelope, from `start_s` on at `rate_for` these edges, over its mean and split at them, slowest band first."""

    envelope: Spool
    edges_hz: Sequence[float]
    ratios: Sequence[tuple[int, int]]
    start_s: float

    @property
    def rate(self) -> float:
        return rate_for(self.edges_hz)

    @property
    def names(self) -> list[str]:
        return ["time_s", *(f"{name}_{k}" for k in range(1, len(self.edges_hz)) for name in ("amplitude", "phase"))]

    def blocks(self) -> Iterator[np.ndarray]:
        """The table as (rows, `names`). An envelope of 1 + m cos(θ) has the amplitude m and the phase θ, in radians."""
        for piece in self._pieces:
            times_s = self.start_s + np.arange(*piece) / self.rate
            yield np.column_stack(
                [times_s, *(part(band) for band in self._bands(piece) for part in (np.abs, np.angle))]
            )

    def table(self) -> dict[str, np.ndarray]:
        return dict(zip(self.names, np.concatenate(list(self.blocks())).T, strict=True))

    @property
    def depths(self) -> list[float]:
        """Each band's RMS amplitude."""
        return self._summary[0]

    @property
    def synchrony(self) -> list[Synchrony]:
        return self._summary[1]

    @cached_property
    def _summary(self) -> tuple[list[float], list[Synchrony]]:
        power, locked, unrelated = (
            np.zeros(len(self.edges_hz) - 1),
            np.zeros(len(self.ratios), complex),
            np.zeros(len(self.ratios)),
        )
        for piece in self._pieces:
            bands = self._bands(piece)
            power += (np.abs(bands) ** 2).sum(axis=1)
            for pair, ((n, m), phases) in enumerate(zip(self.ratios, itertools.pairwise(np.angle(bands)), strict=True)):
                slow, fast = np.exp(1j * n * phases[0]), np.exp(1j * m * phases[1])
                locked[pair] += (slow * fast.conj()).sum()
                # The mean square of that sum, over all the shifts of one band against the other.
                unrelated[pair] += (np.abs(np.fft.fft(slow) * np.fft.fft(fast)) ** 2).sum() / len(slow) ** 2
        indices, chances = np.abs(locked) / self._rows, np.minimum(np.sqrt(_CHANCE * unrelated) / self._rows, 1)
        found = zip(self.ratios, indices.tolist(), chances.tolist(), strict=True)
        return np.sqrt(power / self._rows).tolist(), [Synchrony(f"{n}:{m}", *values) for (n, m), *values in found]

    @property
    def _rows(self) -> int:
        return len(self.envelope)

    @property
    def _pieces(self) -> list[Span]:
        return spans(self._rows, math.ceil(_PIECE_CYCLES * self.rate / self.edges_hz[0]))

    @cached_property
    def _mean(self) -> float:
        return sum(self.envelope.read(*piece).sum() for piece in self._pieces) / self._rows

    def _bands(self, piece: Span) -> np.ndarray:
        """Their analytic signals, as (bands, rows). The envelope is mirrored at its ends."""
        margin = math.ceil(_MARGIN_CYCLES * self.rate / self.edges_hz[0])
        first, last = max(piece[0] - margin, 0), min(piece[1] + margin, self._rows)
        size, lead = fast_size(piece[1] - piece[0] + 2 * margin), margin - (piece[0] - first)
        spectrum = np.fft.rfft(
            np.pad(self.envelope.read(first, last) / self._mean, (lead, size - lead - last + first), "reflect")
        )
        octaves, edges = np.log2(np.fft.rfftfreq(size, 1 / self.rate) + 1e-300), np.log2(self.edges_hz)
        slope = min(_SLOPE_OCTAVES, np.diff(edges).min())
        above = np.sin(np.pi / 2 * ((octaves - edges[:, None]) / slope + 0.5).clip(0, 1)) ** 2
        return np.fft.ifft(2 * spectrum * (above[:-1] - above[1:]), size)[:, margin : margin + piece[1] - piece[0]]
