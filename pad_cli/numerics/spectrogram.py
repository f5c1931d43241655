"""Framed spectra: every short-time transform and periodogram is made here."""

import functools
import math

import numpy as np
from scipy import fft

from pad_cli.numerics.workspace import spans

# So many stay in the processor's cache.
_BATCH_SAMPLES = 1 << 16


def fast_size(least: int) -> int:
    return fft.next_fast_len(least, real=True)


@functools.lru_cache(16)
def hann(length: int) -> np.ndarray:
    """Without its two zeros."""
    taper = np.hanning(length + 2)[1:-1]
    taper.flags.writeable = False
    return taper


@functools.cache
def sine(size: int) -> np.ndarray:
    """Its squares add up to one at half overlap."""
    return np.sin(np.pi * (np.arange(size) + 0.5) / size).astype(np.float32)


def framed(samples: np.ndarray, size: int, hop: int | None = None) -> np.ndarray:
    """A view, as (frames, size). Unless told otherwise, they overlap by half."""
    return np.lib.stride_tricks.sliding_window_view(samples, size)[:: hop or size // 2]


def spectra_of(frames: np.ndarray, taper: np.ndarray, size: int | None = None) -> np.ndarray:
    """As (frames, bins), by FFTs of `size`. Only complex frames get the negative frequencies."""
    return (fft.fft if np.iscomplexobj(frames) else fft.rfft)(frames * taper, size, overwrite_x=True)


def periodograms(frames: np.ndarray, taper: np.ndarray, size: int | None = None, gain: float = 1.0) -> np.ndarray:
    """White noise has its variance, times `gain`, in each bin."""
    scaled = taper * math.sqrt(gain / (taper**2).sum())
    batches = spans(len(frames), max(_BATCH_SAMPLES // len(taper), 8)) or [(0, 0)]
    return np.concatenate([power_of(spectra_of(frames[start:stop], scaled, size)) for start, stop in batches])


def taper_correlation(taper: np.ndarray, size: int) -> np.ndarray:
    """By which a frame's correlation at each lag falls short of the signal's, round a circle of `size`."""
    return fft.irfft(power_of(fft.rfft(taper.astype(np.float64), size)), size)


def analysed(samples: np.ndarray, size: int) -> np.ndarray:
    """In single precision, for `synthesised`. White noise of unit variance has a mean power of `size` / 2 in a bin."""
    return spectra_of(framed(samples.astype(np.float32, copy=False), size), sine(size))


def synthesised(spectra: np.ndarray) -> np.ndarray:
    """The samples again. The first and the last half frame are faded."""
    frames = fft.irfft(spectra)
    frames *= sine(frames.shape[1])
    half = frames.shape[1] // 2
    samples = np.zeros((len(frames) + 1, half), frames.dtype)
    samples[:-1] = frames[:, :half]
    samples[1:] += frames[:, half:]
    return samples.ravel()


def expected_periodogram(spectrum: np.ndarray, taper: np.ndarray) -> np.ndarray:
    """Under a taper of even length, of noise with this spectrum up to half the rate. Each peak leaks around it."""
    last = spectrum.shape[-1] - 1
    ratio = max(math.ceil(2 * last / len(taper)), 2)
    size = ratio * len(taper)
    places = np.linspace(0, last, size // 2 + 1)
    below, share = places.astype(int), places % 1
    fine = spectrum[..., below] * (1 - share) + spectrum[..., np.minimum(below + 1, last)] * share
    correlation = taper_correlation(taper, size)
    return fft.rfft(fft.irfft(fine) * correlation / correlation[0]).real[..., ::ratio].clip(0)


def power_of(spectra: np.ndarray) -> np.ndarray:
    return np.abs(spectra) ** 2
