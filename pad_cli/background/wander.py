"""How much a sound's envelope would wander if it were not modulated at all.

Gaussian noise with the correlation ρ(τ) has an envelope whose covariance is about |ρ(τ)|² / 4. Here ρ is read from the
sound's phase alone, which no envelope can change. So modulation never raises its own floor, and a tone has none. Each
frame is measured by itself and counts by its power, so neither a melody nor the hum in its pauses is taken for noise.
"""

import functools
from typing import NamedTuple

import numpy as np
from scipy import fft, special

from pad_cli.numerics.signals import Signal
from pad_cli.numerics.spectrogram import fast_size, hann, periodograms, power_of
from pad_cli.sound.filtering import analytic_frames
from pad_cli.sound.power import Power

# Within this many bins of 0 Hz even a tone seems to wander, by the taper's leakage. The wander is taken as flat there.
RESOLVED_BINS = 4
_LEAST_FRAME = 4 * RESOLVED_BINS


class Wander(NamedTuple):
    """`density` is the two-sided spectrum of the envelope over its mean, per hertz: 1 / (2 · rate) for white noise."""

    hertz: np.ndarray
    density: np.ndarray

    def at(self, hertz: np.ndarray) -> np.ndarray:
        return np.interp(hertz, self.hertz, self.density)

    def between(self, edges_hz: np.ndarray) -> np.ndarray:
        """The variance between each two."""
        integral = np.append(0, np.cumsum(self.density[1:] + self.density[:-1])) * self.hertz[1]
        return np.diff(np.interp(edges_hz, self.hertz, integral))


def wander_in(frames: np.ndarray, weights: np.ndarray, rate: float, with_ripple: bool = False) -> Wander | None:
    """From frames of an analytic signal, with NaN where it is missing. None if none is whole.

    A real signal's power also ripples at twice its frequency, which an envelope that is fast enough follows.
    """
    magnitudes, size = np.abs(frames), frames.shape[1]
    whole = (magnitudes.sum(axis=1) > 0) & (weights > 0)
    if size < _LEAST_FRAME or not whole.any():
        return None
    phases = frames[whole] / np.maximum(magnitudes[whole], np.finfo(magnitudes.dtype).tiny)
    correlations = fft.rfft(periodograms(phases, hann(size).astype(magnitudes.dtype)))
    squares = power_of(correlations)
    table = _rice_table()
    covariances = table[np.rint(squares / squares[:, :1] * (len(table) - 1)).astype(int)] / squares[:, :1]
    covariances *= 2 * correlations.real**2 if with_ripple else squares
    density = size * fft.irfft(np.average(covariances, axis=0, weights=weights[whole]), size)[: size // 2 + 1] / rate
    density[:RESOLVED_BINS] = density[RESOLVED_BINS]
    return Wander(np.fft.rfftfreq(size, 1 / rate), density.clip(0))


def wander_of(signal: Signal, power: Power, size: int, count: int) -> Wander | None:
    """Of a real signal, from at most `count` frames of about `size` samples. `power` is its own, on any grid."""
    size = fast_size(max(min(size, signal.frames // 2), 1))
    excerpts, weights = power.loud_excerpts(size // 2, count)
    starts = (np.sum(excerpts, axis=1) // 2 - size // 2).clip(0, max(signal.frames - size, 0))
    frames = analytic_frames(np.array([signal.read(start, start + size) for start in starts.tolist()]))
    return wander_in(frames, weights, signal.rate, with_ripple=True)


@functools.cache
def _rice_table() -> np.ndarray:
    """The envelope's covariance over the square of the phase's correlation, at even steps of that square.

    The two are F(−½, −½; 1; ρ²) − 1 and ((π/4) ρ F(½, ½; 2; ρ²))², with F the hypergeometric function (Rice 1944).
    """
    rho = np.sin(np.linspace(0.01, np.pi / 2, 129))
    squares = (np.pi / 4 * rho * special.hyp2f1(0.5, 0.5, 2, rho**2)) ** 2
    ratios = (special.hyp2f1(-0.5, -0.5, 1, rho**2) - 1) / squares
    return np.interp(np.linspace(0, 1, 4096), squares, ratios).astype(np.float32)
