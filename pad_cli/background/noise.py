"""Additive noise, as its power N(t, f), and what of it comes through a filter."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pad_cli.background.tracking import Bands, bands_of
from pad_cli.numerics.interpolation import lines
from pad_cli.numerics.spectrogram import expected_periodogram
from pad_cli.numerics.workspace import Spool, Workspace, node_blocks, sample_blocks

# Relative to its mean, a noise is never taken to be fainter than this, so that a power can be divided by it.
_FAINTEST = 1e-12


class Swell(NamedTuple):
    """A power over its mean, at frames that are `step_s` long."""

    start_s: float
    step_s: float
    powers: Spool

    def over(self, start: int, stop: int, step_s: float) -> np.ndarray:
        """At a span of nodes, or of samples, that are `step_s` apart."""
        first, last = ((node * step_s - self.start_s) / self.step_s - 0.5 for node in (start, stop))
        powers = self.powers.read(math.floor(first), math.ceil(last) + 1)
        return lines(powers, first - math.floor(first), step_s / self.step_s, stop - start)

    def range_db(self) -> list[float]:
        blocks = (self.powers.read(*span) for span in node_blocks(len(self.powers)))
        ends = np.array([[block.min(), block.max()] for block in blocks])
        return [10 * math.log10(end) for end in (ends.min(), ends.max())]


class Passed(NamedTuple):
    """The noise that a filter lets through.

    Attributes:
        rms: Over the whole recording.
        swell: None if it is steady, or nothing.
        width_hz: Of flat Gaussian noise whose power wanders as much.
    """

    rms: float
    swell: Swell | None = None
    width_hz: float = math.inf


class Part(NamedTuple):
    """From frame `first` on, it adds spectrum × levels to the noise. Its `levels` fade where two parts overlap.

    `toneless` is the share of each bin that is not a steady tone, and `mean_levels` what it adds to the whole's mean.
    """

    first: int
    spectrum: np.ndarray
    toneless: np.ndarray
    levels: Spool
    mean_levels: np.ndarray


@dataclass(frozen=True)
class Noise:
    """In `frames` frames of `size` samples, end to end from `start`. Steady noise has one, which stands for all.

    Its spectra are at the bins of such a frame, and white noise has its variance over `unit`² in each of them.
    `doubt` says why the recording could not tell it, if so.
    """

    rate: float
    size: int
    frames: int
    unit: float
    parts: Sequence[Part]
    start: int = 0
    doubt: str | None = None

    @staticmethod
    def steady(spectrum: np.ndarray, rate: float) -> Noise:
        """Nothing of it counts as a tone."""
        unit, levels = math.sqrt(spectrum.mean()) or 1.0, np.ones(len(bands_of(len(spectrum)).widths), np.float32)
        part = Part(
            0,
            (spectrum / unit**2).astype(np.float32),
            np.ones(len(spectrum), np.float32),
            Spool.holding(levels[None]),
            levels,
        )
        return Noise(rate, 2 * len(spectrum) - 2, 1, unit, [part])

    @property
    def bands(self) -> Bands:
        return bands_of(self.size // 2 + 1)

    @property
    def hertz(self) -> np.ndarray:
        return np.fft.rfftfreq(self.size, 1 / self.rate)

    @property
    def warnings(self) -> list[str]:
        text = f"the noise cannot be told from the sound: {self.doubt}; give --noise-from, or its RMS"
        return [text] if self.doubt else []

    @cached_property
    def mean_spectrum(self) -> np.ndarray:
        """In the input's units."""
        parts = (part.spectrum * self.bands.at_bins(part.mean_levels) for part in self.parts)
        return sum(parts, np.zeros(self.bands.bins)) * self.unit**2

    def without_tones(self) -> Noise:
        return replace(self, parts=[part._replace(spectrum=part.spectrum * part.toneless) for part in self.parts])

    def leaking(self, taper: np.ndarray) -> Noise:
        """With each peak as wide as it looks under this taper, of its own size."""
        spectra = (
            np.maximum(part.spectrum, expected_periodogram(part.spectrum, taper), dtype=np.float32)
            for part in self.parts
        )
        return replace(self, parts=[part._replace(spectrum=s) for part, s in zip(self.parts, spectra, strict=True)])

    def spectra_at(self, samples: np.ndarray) -> np.ndarray:
        """At rising sample numbers, as (samples, bins), over `unit`²."""
        frames = ((samples - self.start) / self.size - 0.5).clip(0, self.frames - 1).astype(np.float64)
        first, stop = int(frames[0]), int(frames[-1]) + 2
        spectra = self._summed(
            first, stop, self.bands.bins, lambda part, levels: part.spectrum * self.bands.at_bins(levels)
        )
        before, share = (frames - first).astype(int), (frames % 1).astype(np.float32)[:, None]
        return spectra[before] * (1 - share) + spectra[before + 1] * share

    def through(self, responses: Sequence[tuple[np.ndarray, np.ndarray]], work: Workspace) -> list[Passed]:
        """For each filter, which is given by some frequencies and its gain at each."""
        shares = np.array([self._shares(hertz, gain**2) for hertz, gain in responses])
        variances = np.einsum("lf,f->l", shares, self.mean_spectrum)
        units = np.where(variances > 0, variances / self.unit**2, np.inf)
        scaled, spools = (shares / units[:, None]).astype(np.float32), [Spool(work) for _ in responses]

        def powers(part: Part, levels: np.ndarray) -> np.ndarray:
            return np.einsum("tb,lb->tl", levels, np.einsum("lf,bf->lb", scaled * part.spectrum, self.bands.spread))

        for span in sample_blocks(self.frames, len(self.bands.widths) + len(spools)):
            for spool, column in zip(spools, self._summed(*span, len(spools), powers).T, strict=True):
                spool.append(column.clip(_FAINTEST))

        def passed(index: int) -> Passed:
            if not (variance := variances[index]):
                return Passed(0.0)
            squares = self._shares(responses[index][0], responses[index][1] ** 4) @ (self.mean_spectrum / variance) ** 2
            swell = Swell(self.start / self.rate, self.size / self.rate, spools[index]) if self.frames > 1 else None
            return Passed(math.sqrt(variance), swell, self.rate / 2 / squares)

        return list(map(passed, range(len(responses))))

    def unfiltered(self, work: Workspace) -> Passed:
        return self.through([(np.array([0, self.rate / 2]), np.ones(2))], work)[0]

    def _shares(self, hertz: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The integral of `values` over each bin, as a share of the whole range."""
        integral = np.append(0, np.cumsum(np.diff(hertz) * (values[1:] + values[:-1]) / 2))
        bounds_hz = (np.arange(self.bands.bins + 1) - 0.5) * self.rate / self.size
        return np.diff(np.interp(bounds_hz, hertz, integral)) / (self.rate / 2)

    def _summed(self, start: int, stop: int, width: int, read: Callable[[Part, np.ndarray], np.ndarray]) -> np.ndarray:
        """Over the parts, of what `read` makes of each one's levels in a span of frames."""
        total = np.zeros((stop - start, width), np.float32)
        for part in self.parts:
            if (first := max(start, part.first)) < (last := min(stop, part.first + len(part.levels))):
                total[first - start : last - start] += read(
                    part, part.levels.read(first - part.first, last - part.first)
                )
        return total
