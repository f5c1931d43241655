"""Where in the spectrum to listen for notes, and how finely in time: both from the sound and its background."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pad_cli.background.noise import Noise
from pad_cli.numerics.signals import Signal, spread
from pad_cli.numerics.spectrogram import expected_periodogram, fast_size, hann, periodograms
from pad_cli.sound.filtering import transform

# Birds' notes and the gaps between them are told apart at 4 ms. A lower sound needs some cycles to have a level at
# all, and ultrasound is quicker in proportion.
USUAL_RESOLUTION_S, _LEAST_CYCLES, _MOST_CYCLES = 0.004, 4, 48
_LEAST_FRAME = 16
_EXCERPT_SAMPLES, _EXCERPTS = 1 << 17, 16
# Over so many frames, a bin of noise seldom passes this many times its mean, and on average by less than the last.
_STRETCH_FRAMES, _CHANCE_RATIO, _CHANCE_EXCESS = 16, 2.0, 0.01
# However loud a frame is, it counts as this many times the background, so that one crash does not choose the bins.
_LOUDEST = 30.0
# Bins get their whole weight from this share of the best one's excess. No bin is wholly ignored, for the sample may
# have missed a kind of note.
_WHOLE_WEIGHT_SHARE, _LEAST_WEIGHT = 0.7, 0.03
# Sound that stands in digital silence is given a background this far below it.
_SILENCE = 1e-6
# An empty part of the spectrum is not raised by more than this, or its clicks and leakage would be all that is heard.
_EMPTY = 0.01

Passband = Callable[[np.ndarray], np.ndarray]


class Weighting(NamedTuple):
    """At the bins of a frame of `resolution_s`: the background's power, and each bin's weight, from 0 to 1."""

    resolution_s: float
    background: np.ndarray
    weights: np.ndarray
    rate: float

    @property
    def width_hz(self) -> float:
        """Of flat noise whose power wanders as much as the whitened background's would, if that is Gaussian."""
        return float(self.weights.sum() ** 2 / (self.weights**2).sum() * self.rate / 2 / len(self.weights))

    def weighed(self, signal: Signal) -> Signal:
        return _filtered(signal, np.sqrt(self.weights))

    def whitened(self, signal: Signal) -> Signal:
        """Weighed, and with a background of about unit power. This is Eckart's filter, the best for detection."""
        return _filtered(signal, self._whitening)

    def gains_at(self, hertz: np.ndarray) -> list[np.ndarray]:
        """Of `whitened` and of `weighed`."""
        turns = np.exp(-2j * np.pi * np.outer(hertz / self.rate, np.arange(2 * len(self.weights) - 2)))
        return [np.abs(np.einsum("ft,t->f", turns, _taps(gains))) for gains in (self._whitening, np.sqrt(self.weights))]

    @property
    def _whitening(self) -> np.ndarray:
        return np.sqrt(self.weights / self.background / self.weights.mean())


def weighting_for(signal: Signal, noise: Noise, passband: Passband, resolution_s: float | None) -> Weighting:
    found_s = resolution_s or USUAL_RESOLUTION_S
    for _ in range(3):
        size = 2 * fast_size(max(math.ceil(found_s * signal.rate), _LEAST_FRAME) // 2)
        hertz, frames = np.fft.rfftfreq(size, 1 / signal.rate), _frames(signal, size)
        passed = np.maximum(passband(hertz), passband(hertz + hertz[1] / 2)) ** 2
        passed = passed if passed.any() else np.ones_like(hertz)
        least = _SILENCE * max(frames.mean(), 1e-50)
        background = np.maximum(expected_periodogram(noise.mean_spectrum, hann(size)) * passed, least)
        background = np.maximum(background, _EMPTY * np.median(background[passed > 0]))
        weighting = Weighting(size / signal.rate, background, _weights(frames / background, passed), signal.rate)
        strength = _excess(frames / background) * passed
        if resolution_s or not strength.any():
            break
        usual_hz = math.exp(np.average(np.log(np.maximum(hertz, hertz[1] / 4)), weights=strength))
        wanted_s = float(np.clip(USUAL_RESOLUTION_S, _LEAST_CYCLES / usual_hz, _MOST_CYCLES / usual_hz))
        if 1 / 1.4 < wanted_s / found_s < 1.4:
            break
        found_s = wanted_s
    return weighting


def _frames(signal: Signal, size: int) -> np.ndarray:
    """The periodograms of a bounded sample's whole frames, or one of nothing."""
    found = []
    for start, stop in spread(signal.frames, max(_EXCERPT_SAMPLES, size), _EXCERPTS):
        samples = signal.read(start, start + max((stop - start) // size, 1) * size).reshape(-1, size)
        found.append(periodograms(samples[np.isfinite(samples).all(axis=1)], hann(size)))
    return np.concatenate(found) if any(map(len, found)) else np.zeros((1, size // 2 + 1))


def _stretches(frames: np.ndarray) -> np.ndarray:
    size = min(_STRETCH_FRAMES, len(frames))
    return frames[: len(frames) // size * size].reshape(-1, size, frames.shape[1]).mean(axis=1)


def _excess(ratios: np.ndarray, loudest: float = math.inf) -> np.ndarray:
    """How far each bin rises over its background, beyond what chance does."""
    stretches = _stretches(np.minimum(ratios, loudest))[:, 1:-1]  # The end bins are real, and so vary more.
    excess = (stretches - _CHANCE_RATIO).clip(0).mean(axis=0) - _CHANCE_EXCESS - _CHANCE_RATIO / len(stretches)
    return np.pad(excess.clip(0), 1, "edge")


def _weights(ratios: np.ndarray, passed: np.ndarray) -> np.ndarray:
    excess = _excess(ratios, _LOUDEST) * passed
    return passed * ((excess / (_WHOLE_WEIGHT_SHARE * excess.max())).clip(_LEAST_WEIGHT, 1) if excess.any() else 1)


def _taps(gains: np.ndarray) -> np.ndarray:
    reach = len(gains) - 1
    return np.roll(np.fft.irfft(gains), reach) * np.hanning(2 * reach + 1)[:-1]


def _filtered(signal: Signal, gains: np.ndarray) -> Signal:
    """With no delay. The filter is as short as a frame, so it blurs no edge by more."""
    reach, taps = len(gains) - 1, _taps(gains)

    def fetch(start: int, stop: int) -> np.ndarray:
        spectrum, size, lead = transform(signal, start, stop, 4 * reach)
        samples = np.fft.irfft(spectrum * np.fft.rfft(taps, size), size)
        samples = samples.take(np.arange(lead + reach, lead + reach + stop - start), mode="wrap")
        return np.where(np.isnan(signal.fetch(start, stop)), np.nan, samples) if signal.has_gaps else samples

    return replace(signal, fetch=fetch)
