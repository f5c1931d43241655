"""The carrier's spectrum: measuring it, fitting an AR or Matérn model to it, and whitening by it."""

import math

import numpy as np

from pad_cli.model.envelopes import Envelopes
from pad_cli.model.kernels import Matern
from pad_cli.numerics.signals import Signal, spread
from pad_cli.numerics.spectrogram import framed, hann, periodograms
from pad_cli.numerics.workspace import Span

_SEGMENT, _SEGMENTS = 2048, 256
_MOST_ORDER = 32
# Whitening lifts no part of the spectrum from further than 60 dB below its mean, where only rounding noise lives.
_LOADING = 1e-6
_ALIASES = 12


def carrier_spectrum(signal: Signal, envelopes: Envelopes) -> tuple[np.ndarray, int]:
    """From well-spread segments, with a mean equal to the variance; and the number of samples behind it."""
    size = min(_SEGMENT, max(signal.frames // 8, 1) * 2)

    def segments(span: Span) -> np.ndarray:
        carrier = signal.fetch(*span) / envelopes.whole(*span, signal.dtype)
        found = framed(carrier, size)
        return found[np.isfinite(found).all(axis=1) & found.any(axis=1)]

    excerpts = spread(signal.frames, 8 * size, _SEGMENTS // 8) if signal.frames >= 16 else []
    total, count = np.zeros(size // 2 + 1), 0
    for found in map(segments, excerpts):
        total, count = total + periodograms(found, hann(size)).sum(axis=0), count + len(found)
    return (total / count, round(count * size / 2)) if count else (np.ones(2), 1)


def whitening_filter(spectrum: np.ndarray, samples: int) -> np.ndarray:
    """The prediction-error filter of the best order by BIC, scaled so that its output has the input's variance."""
    covariance = np.fft.irfft(spectrum)
    error = variance = covariance[0] * (1 + _LOADING)
    taps = best = np.ones(1)
    least_cost = 0.0
    for order in range(1, min(_MOST_ORDER, len(spectrum) // 4) + 1):  # Levinson and Durbin's recursion.
        reflection = -(taps @ covariance[order:0:-1]) / error
        taps = np.append(taps, 0) + reflection * np.append(0, taps[::-1])
        error *= 1 - reflection**2
        if (cost := samples * math.log(error / variance) + order * math.log(samples)) < least_cost:
            best, least_cost = taps, cost
    return best * math.sqrt(covariance[0] / np.fft.irfft(filtered(spectrum, best))[0])


def filtered(spectrum: np.ndarray, taps: np.ndarray) -> np.ndarray:
    return spectrum * np.abs(np.fft.rfft(taps, 2 * len(spectrum) - 2)) ** 2


def whitened(signal: Signal, envelopes: Envelopes, taps: np.ndarray) -> Signal:
    """The envelope times the carrier's innovations: the same modulation on a white carrier."""
    history = len(taps) - 1

    def fetch(start: int, stop: int) -> np.ndarray:
        first = max(start - history, 0)
        envelope = envelopes.whole(first, stop, signal.dtype)
        padded = np.concatenate([np.full(history - (start - first), np.nan), signal.fetch(first, stop) / envelope])
        return np.convolve(padded, taps, "valid") * envelope[start - first :]

    return Signal(signal.frames, signal.rate, fetch, has_gaps=True)


def matern_spectrum(length_scale: float, noise: float, bins: int) -> np.ndarray:
    """Of a sampled unit Matérn-5/2 process, with its length-scale in samples, plus white noise."""
    angle = np.linspace(0, np.pi, bins) + 2 * np.pi * np.arange(-_ALIASES, _ALIASES + 1)[:, None]
    return Matern.from_length_scale(3, length_scale, 1.0).spectrum(angle).sum(axis=0) + noise


def fit_matern(spectrum: np.ndarray, noise: float, length_scale: float | None) -> tuple[float, float]:
    """The length-scale in samples, unless it is given, and the variance that fit best by Whittle's likelihood."""
    candidates = [length_scale] if length_scale else np.geomspace(0.25, 256, 81).tolist()
    shapes = np.array([matern_spectrum(candidate, noise, len(spectrum)) for candidate in candidates])
    variances = (spectrum / shapes).mean(axis=1)
    best = int((np.log(variances) + np.log(shapes).mean(axis=1)).argmin())
    return candidates[best], float(variances[best])
