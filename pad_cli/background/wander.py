"""How much a steady sound would wander: the floor that modulation must stand clear of.

Gaussian noise with the correlation ρ(τ) has a power whose correlation is |ρ(τ)|². Here ρ is read from the sound's phase
alone, which no envelope can change. So modulation never raises its own floor, and a tone has none.
"""

import functools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import fft, special

from pad_cli.numerics.running import running_mean
from pad_cli.numerics.signals import smooth_number
from pad_cli.numerics.spectrogram import framed, hann, periodograms, power_of, taper_correlation

_LEAST_SEGMENTS = 4
_TAIL_SHARE = 0.02
# The mean square of one segment's spectrum is twice that of the mean spectrum for steady noise, and more for notes.
_MOST_PEAKEDNESS = 2.6
# Pitch is looked for from here up, as a rise of this many times in the wander of single segments.
LOWEST_PITCH_HZ, _HIGHEST_PITCH_HZ, _PITCH_RISE = 60.0, 500.0, 1.7
# Below this share of its value at 0 Hz, that wander is rounding and leakage.
_LEAST_PITCH_SHARE = 1e-3


class Wander(NamedTuple):
    """`density` is the two-sided spectrum of steady Gaussian noise's log-envelope, per hertz.

    That is 1 / (2 · rate) for white noise. A voiced sound's wander is least at `valley_hz`, and rises to its pitch.
    `carrier_hz` is the frequency that the sound is most often at. Speech and melodies are not stationary.
    """

    hertz: np.ndarray
    density: np.ndarray
    carrier_hz: float
    is_stationary: bool
    valley_hz: float | None = None

    def at(self, hertz: np.ndarray) -> np.ndarray:
        return np.interp(hertz, self.hertz, self.density)

    @property
    def width_hz(self) -> float:
        """That of flat noise which wanders as much."""
        return 1 / (4 * self.density[0])


def measure_wander(
    pieces: Iterable[np.ndarray], rate: float, segment_s: float, without_tones: bool = False
) -> Wander | None:
    """From pieces of an analytic signal at `rate`, with NaN where it is missing. None if too little is there.

    A tone looks like noise as narrow as the segments resolve, unless what keeps its phase throughout is left out.
    """
    pieces = list(pieces)
    size = 2 * smooth_number(min(segment_s * rate, sum(map(len, pieces)) / _LEAST_SEGMENTS, *map(len, pieces)) / 2)
    if size < 8:
        return None
    segments = np.concatenate([framed(piece, size) for piece in pieces])
    magnitudes = np.abs(segments)
    whole = (magnitudes > 0).all(axis=1)
    if not whole.any():
        return None
    powers = periodograms(segments[whole] / magnitudes[whole], hann(size).astype(magnitudes.dtype))
    mean = powers.mean(axis=0, dtype=np.float64)
    phase = np.abs(np.fft.ifft(mean))
    hertz = np.fft.rfftfreq(size, 1 / rate)
    covariance = _without_tones(phase / phase[0]) if without_tones else _envelope_covariance(phase / phase[0])
    density = np.fft.rfft(covariance).real / rate
    stationary = bool(np.mean(np.square(powers, dtype=np.float64)) < _MOST_PEAKEDNESS * np.mean(mean**2))
    carrier_hz, valley_hz = mean.argmax() * rate / size, _valley_hz(powers, hertz)
    # Sudden fades give it a tail, too faint to be measured. The width is 1 / (4 · density[0]).
    tail = _TAIL_SHARE * abs(density[0]) / (1 + (4 * density[0] * hertz) ** 4)
    return Wander(hertz, np.maximum(density, tail), carrier_hz, stationary, valley_hz)


def _envelope_covariance(phase: np.ndarray) -> np.ndarray:
    """That of Gaussian noise's envelope over its mean, from the correlation of its phase.

    The two are F(−½, −½; 1; ρ²) − 1 and (π/4) ρ F(½, ½; 2; ρ²), with F the hypergeometric series (Rice 1944).
    """
    return np.interp(phase, *_rice_table())


@functools.cache
def _rice_table() -> tuple[np.ndarray, np.ndarray]:
    rho = np.sin(np.linspace(0, np.pi / 2, 129))
    return np.pi / 4 * rho * special.hyp2f1(0.5, 0.5, 2, rho**2), special.hyp2f1(-0.5, -0.5, 1, rho**2) - 1


def _without_tones(phase: np.ndarray) -> np.ndarray:
    """The covariance less what it still is at long lags, where the taper's own fall is undone."""
    size = len(phase)
    taper, lag = taper_correlation(hann(size), size), np.minimum(np.arange(size), size - np.arange(size))
    covariance = _envelope_covariance(phase * taper[0] / taper)
    lasting = covariance[(lag >= size // 6) & (lag <= size // 4)].mean()
    return (covariance - lasting) * np.cos(np.pi / 2 * np.minimum(lag / (size / 4), 1) ** 4) ** 2


def _valley_hz(powers: np.ndarray, hertz: np.ndarray) -> float | None:
    """Harmonics make a segment's spectrum correlate with itself a pitch away. A trill does not."""
    local = fft.irfft(power_of(fft.rfft(powers)).sum(axis=0, dtype=np.float64))[: len(hertz)]
    local = running_mean(local, 2) + _LEAST_PITCH_SHARE * local[0]
    rises = (
        (local > _PITCH_RISE * np.minimum.accumulate(local)) & (hertz > LOWEST_PITCH_HZ) & (hertz < _HIGHEST_PITCH_HZ)
    )
    return float(hertz[local[: rises.argmax()].argmin()]) if rises.any() else None
