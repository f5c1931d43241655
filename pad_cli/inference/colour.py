"""The carrier's spectrum: measuring it, fitting an AR or Matérn model to it, and whitening by it."""

import math

import numpy as np

from pad_cli.inference.envelopes import Envelopes
from pad_cli.model.kernels import Matern
from pad_cli.numerics.signals import Signal, spread

_SEGMENT, _SEGMENTS = 2048, 256
_MOST_ORDER = 32
# Whitening lifts no part of the spectrum from further than 60 dB below its mean, where only rounding noise lives.
_LOADING = 1e-6
_ALIASES = 12


def carrier_of(signal: Signal, offset: float, envelopes: Envelopes, start: int, stop: int) -> tuple[np.ndarray, ...]:
    """The carrier over a span, NaN where it is missing, and the whole envelope that was divided out."""
    samples = signal.fetch(start, stop)
    envelope = np.prod(envelopes.render(start, stop, samples.dtype), axis=0)
    return (samples - offset) / envelope, envelope


def carrier_rms(signal: Signal, offset: float, envelopes: Envelopes) -> float:
    """Over well-spread excerpts, silence and gaps left out."""
    carrier = np.concatenate(
        [carrier_of(signal, offset, envelopes, *span)[0] for span in spread(signal.frames, 1 << 15, 64)]
    )
    sounding = carrier[np.abs(carrier) > 0]
    return float(np.sqrt(np.mean(np.square(sounding, dtype=np.float64)))) if len(sounding) else 1.0


def carrier_spectrum(signal: Signal, offset: float, envelopes: Envelopes) -> tuple[np.ndarray, int]:
    """Welch's estimate from well-spread segments, with a mean equal to the variance, and the samples behind it."""
    size = min(_SEGMENT, max(signal.frames // 8, 1) * 2)
    if signal.frames < 16:
        return np.ones(2), 1
    taper, total, weight = np.hanning(size + 2)[1:-1], np.zeros(size // 2 + 1), 0.0
    for span in spread(signal.frames, 8 * size, _SEGMENTS // 8):
        carrier = carrier_of(signal, offset, envelopes, *span)[0]
        segments = np.lib.stride_tricks.sliding_window_view(carrier, size)[:: size // 2]
        segments = segments[np.isfinite(segments).all(axis=1) & segments.any(axis=1)]
        total += (np.abs(np.fft.rfft(segments * taper)) ** 2).sum(axis=0)
        weight += len(segments)
    return (total / (weight * (taper**2).sum()), round(weight * size / 2)) if weight else (np.ones(2), 1)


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


def whitened(signal: Signal, offset: float, envelopes: Envelopes, taps: np.ndarray) -> Signal:
    """The envelope times the carrier's innovations: the same modulation on a white carrier."""
    history = len(taps) - 1

    def fetch(start: int, stop: int) -> np.ndarray:
        first = max(start - history, 0)
        carrier, envelope = carrier_of(signal, offset, envelopes, first, stop)
        padded = np.concatenate([np.full(history - (start - first), np.nan), carrier])
        return np.convolve(padded, taps, "valid") * envelope[start - first :]

    return Signal(signal.frames, signal.rate, fetch)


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
