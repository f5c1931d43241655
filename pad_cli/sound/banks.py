"""Filter banks, each given by its gains. They are applied by FFT, so they have no delay and cannot be unstable."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import ClassVar

import numpy as np

from pad_cli.errors import InputError
from pad_cli.options.settings import Settings
from pad_cli.sound.scales import ERB, SCALES, erb_width_hz, even_edges

# A raised-cosine edge Δf wide rings as (Δf t)^−3: after this many cycles of Δf it is 80 dB down.
_RINGING_CYCLES = 12
_LONGEST_MARGIN = 1 << 20
_RESPONSE_POINTS = 800
DEFAULT_BAND_RANGE_HZ = (50.0, 8000.0)
# In a gammatone's bandwidths b. Its skirts are faded out between these distances, from 46 to 57 dB down. It rings
# for so many cycles of b.
_GAMMATONE_ERBS, _GAMMATONE_FADE, _GAMMATONE_CYCLES = 1.019, (3.6, 5.0), 5


@dataclass(frozen=True)
class Filterbank(ABC):
    """A band's centre lies midway between its edges, on the scale that `spacing` names.

    Its gains are those of its kind, raised to `exponent`.
    """

    edges_hz: tuple[float, ...]
    spacing: str
    rate: float
    exponent: float = 1.0
    name: ClassVar[str]

    @property
    def count(self) -> int:
        return len(self.edges_hz) - 1

    @property
    def low_hz(self) -> float:
        return self.edges_hz[0]

    @property
    def high_hz(self) -> float:
        return self.edges_hz[-1]

    @cached_property
    def centres_hz(self) -> np.ndarray:
        places = SCALES[self.spacing].place(np.array(self.edges_hz))
        return SCALES[self.spacing].hertz((places[1:] + places[:-1]) / 2)

    @property
    def as_one(self) -> Filterbank:
        """One flat band over its whole range."""
        return Complementary((self.low_hz, self.high_hz), "erb", self.rate)

    @property
    def described(self) -> dict[str, list[float]]:
        return {"band_hz": self.centres_hz.tolist(), "band_edges_hz": list(self.edges_hz)}

    @cached_property
    def supports_hz(self) -> np.ndarray:
        """The lowest and highest frequency that each band passes at all, as (bands, 2)."""
        return self._reaches_hz().clip(0, self.rate / 2)

    @cached_property
    def margin(self) -> int:
        """How many samples on each side of a span affect it."""
        return min(math.ceil(self._ringing_s() * self.rate), _LONGEST_MARGIN)

    def response(self, band: int, hertz: np.ndarray) -> np.ndarray:
        return self._gain(band, hertz).clip(0) ** self.exponent

    @abstractmethod
    def _gain(self, band: int, hertz: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def _reaches_hz(self) -> np.ndarray: ...

    @abstractmethod
    def _ringing_s(self) -> float: ...

    def sampled_response(self, band: int) -> tuple[np.ndarray, np.ndarray]:
        """Frequencies across a band, and its gain at each."""
        return self._sampled[band]

    @cached_property
    def _sampled(self) -> list[tuple[np.ndarray, np.ndarray]]:
        grids = (np.linspace(low, high, _RESPONSE_POINTS) for low, high in self.supports_hz)
        return [(hertz, self.response(band, hertz)) for band, hertz in enumerate(grids)]

    @cached_property
    def widths_hz(self) -> list[float]:
        """Of flat noise whose power fluctuates as each band's does."""
        sums = ((np.trapezoid(gain**2, hertz), np.trapezoid(gain**4, hertz)) for hertz, gain in self._sampled)
        return [float(second**2 / fourth) for second, fourth in sums]

    def gains(self, band: int, size: int) -> tuple[slice, np.ndarray]:
        """The bins that a band passes of a real FFT of `size`, and its gain at each."""
        low, high = self.supports_hz[band] * size / self.rate
        bins = slice(math.ceil(low), min(math.floor(high), size // 2) + 1)
        return bins, self.response(band, np.arange(bins.start, bins.stop) * (self.rate / size))

    def spectra(self, spectrum: np.ndarray, size: int, bands: Sequence[int]) -> Iterator[tuple[int, np.ndarray]]:
        """For each band, the first bin that it passes, and the bins from there, filtered, along the last axis."""
        for band in bands:
            bins, gain = all_gains(self, size)[band]
            yield bins.start, spectrum[..., bins] * gain.astype(spectrum.real.dtype, copy=False)


@lru_cache(4)
def all_gains(bank: Filterbank, size: int) -> list[tuple[slice, np.ndarray]]:
    """Kept, for nearly every block has the same size."""
    return [bank.gains(band, size) for band in range(bank.count)]


def _rising(places: np.ndarray, start: float, end: float) -> np.ndarray:
    return np.sin(np.pi / 2 * ((places - start) / (end - start)).clip(0, 1)) ** 2


class Complementary(Filterbank):
    """Band k is the difference of two raised-cosine high-passes, so the bands' sum telescopes to one."""

    name = "erb"

    @cached_property
    def _slopes_hz(self) -> np.ndarray:
        """Where each of the count + 1 high-passes starts and ends its rise. The outer two lie outside the range."""
        scale, edges_hz = SCALES[self.spacing], np.array(self.edges_hz)
        places, numbers = scale.place(edges_hz), ERB.place(edges_hz)
        reach = np.minimum(np.diff(places)[1:], np.diff(places)[:-1]) / 2
        below, above = np.minimum(np.diff(numbers)[[0, -1]] / 2, 1)
        lowest = np.array([ERB.hertz(max(numbers[0] - below, numbers[0] / 2)), self.low_hz])
        highest = np.array([self.high_hz, ERB.hertz(numbers[-1] + above)])
        return np.vstack([lowest, scale.hertz(places[1:-1, None] + reach[:, None] * [-1, 1]), highest])

    def _gain(self, band: int, hertz: np.ndarray) -> np.ndarray:
        place = SCALES[self.spacing].place
        places, (rise, fall) = place(hertz), place(self._slopes_hz[band : band + 2])
        return _rising(places, *rise) - _rising(places, *fall)

    def _reaches_hz(self) -> np.ndarray:
        return np.column_stack([self._slopes_hz[:-1, 0], self._slopes_hz[1:, 1]])

    def _ringing_s(self) -> float:
        return _RINGING_CYCLES / np.diff(self._slopes_hz).min()


class Gammatones(Filterbank):
    """The gain of a fourth-order gammatone, (1 + ((f − centre) / b)²)^−2, with b = 1.019 ERB."""

    name = "gammatone"

    @cached_property
    def _bandwidths_hz(self) -> np.ndarray:
        return _GAMMATONE_ERBS * erb_width_hz(self.centres_hz)

    def _gain(self, band: int, hertz: np.ndarray) -> np.ndarray:
        centre_hz, (fades, ends) = self.centres_hz[band], _GAMMATONE_FADE
        distance = np.abs(hertz - centre_hz) / self._bandwidths_hz[band]
        gain = _rising(distance, ends, fades) / (1 + distance**2) ** 2
        # A gain that was cut off at 0 Hz would ring for seconds.
        return gain * _rising(hertz, 0, centre_hz / 3) if self.supports_hz[band, 0] < centre_hz / 3 else gain

    def _reaches_hz(self) -> np.ndarray:
        return self.centres_hz[:, None] + _GAMMATONE_FADE[1] * self._bandwidths_hz[:, None] * [-1, 1]

    def _ringing_s(self) -> float:
        return _GAMMATONE_CYCLES / min(self._bandwidths_hz[0], self.centres_hz[0] / 3)


FILTERS: dict[str, type[Filterbank]] = {kind.name: kind for kind in (Complementary, Gammatones)}


def filterbank(settings: Settings, rate: float, exponent: float = 1.0) -> Filterbank | None:
    if not (settings.bands or settings.band_range):
        return None
    low, high = settings.band_range or DEFAULT_BAND_RANGE_HZ
    if low >= rate / 2:
        raise InputError(
            f"bands from {low:g} Hz do not fit below half the sample rate, {rate / 2:g} Hz; give a lower band-range"
        )
    if settings.band_edges and settings.band_edges[-2] >= rate / 2:
        raise InputError(
            f"its last band lies wholly above half the sample rate, {rate / 2:g} Hz; give lower band-edges"
        )
    high = min(high, rate / 2)
    edges_hz = settings.band_edges or even_edges(settings.spacing, low, high, settings.bands or 1)
    return _bank(settings.filters, (*edges_hz[:-1], high), settings.spacing, rate, exponent)


@lru_cache(8)
def _bank(filters: str, edges_hz: tuple[float, ...], spacing: str, rate: float, exponent: float) -> Filterbank:
    """The files of a corpus share one, and so what it has worked out."""
    return FILTERS[filters](edges_hz, spacing, rate, exponent)
