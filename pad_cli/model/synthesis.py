"""Drawing a signal from a model, with its true envelopes and carrier."""

from __future__ import annotations  # Or the annotations would import numpy.random on every run.

import math
from dataclasses import dataclass

import numpy as np

from pad_cli.errors import SettingsError
from pad_cli.model.kernels import ORDERS, Matern
from pad_cli.model.levels import from_priors, link_of
from pad_cli.settings import Settings

CARRIERS = ("white", "resonant", "tone", "harmonic", "matern")
DEFAULT_RATE, DEFAULT_DURATION_S = 16000, 5.0
_MOST_SAMPLES = 1 << 24
_PEAK = 0.5
# In time-scales. At 16 kHz, a time-scale is then about the best one for the draws that are made from it.
_LENGTH_SCALES = 1.5
_TONE_HZ, _PITCH_HZ, _RESONANCE_HZ, _RESONANCE_WIDTH_HZ = 440.0, (110.0, 140.0), 500.0, 100.0
_HARMONICS = 40
_MATERN_SAMPLES = 2.0


@dataclass(frozen=True)
class Synthetic:
    """samples = Π envelopes × carrier, plus any noise. The envelopes are fastest first."""

    samples: np.ndarray
    sample_rate: int
    envelopes: list[np.ndarray]
    carrier: np.ndarray

    @property
    def envelope(self) -> np.ndarray:
        return np.prod(self.envelopes, axis=0)


def check_drawable(settings: Settings, carrier: str | None) -> tuple[int, int]:
    """The sample rate and the number of samples."""
    rate, duration_s = settings.synth_rate or DEFAULT_RATE, settings.duration or DEFAULT_DURATION_S
    frames = max(round(rate * duration_s), 2)
    if frames > _MOST_SAMPLES:
        raise SettingsError(f"a draw has at most {_MOST_SAMPLES} samples, which is {_MOST_SAMPLES // rate} s here")
    if settings.learns_timescales or settings.noise == "auto" or (carrier or settings.carrier) == "ar":
        raise SettingsError("a draw has nothing to learn from, so it cannot be combined with auto or with carrier ar")
    return rate, frames


def draw(settings: Settings, carrier: str | None, rng: np.random.Generator) -> Synthetic:
    """A time-scale does not say how deep the modulation is, so the log-envelopes share a variance of 1."""
    rate, frames = check_drawable(settings, carrier)
    if settings.length_scale:
        priors = [level.prior for level in from_priors(settings, rate)]
    else:
        order, scales_s = ORDERS[settings.kernel], settings.given_timescales
        priors = [Matern.from_length_scale(order, _LENGTH_SCALES * scale_s, 1 / len(scales_s)) for scale_s in scales_s]
    envelopes = [np.exp(link_of(settings).log(prior.chain(1 / rate).draw(rng, frames))[0][0]) for prior in priors]
    wave = _carrier(carrier or settings.carrier, settings, rng, frames, rate) * math.sqrt(
        settings.carrier_variance or 1
    )
    if not settings.is_literal:
        envelopes[-1] *= _PEAK / np.abs(np.prod(envelopes, axis=0) * wave).max()
    samples = np.prod(envelopes, axis=0) * wave
    if isinstance(settings.noise, float):
        samples += settings.noise * rng.standard_normal(frames)
    return Synthetic(samples, rate, envelopes, wave)


def _carrier(kind: str, settings: Settings, rng: np.random.Generator, frames: int, rate: int) -> np.ndarray:
    """Of unit variance. Below a sample rate of 4 kHz, frequencies shrink with the rate."""
    cycles = np.arange(frames) / max(rate, 4000)
    if kind == "white":
        return rng.standard_normal(frames)
    if kind == "matern":
        prior = Matern.from_length_scale(3, settings.carrier_length_scale or _MATERN_SAMPLES / rate, 1.0)
        return prior.chain(1 / rate).draw(rng, frames)[0]
    if kind == "tone":
        return math.sqrt(2) * np.sin(2 * np.pi * (_TONE_HZ * cycles + rng.random()))
    if kind == "harmonic":  # A gliding pitch, with harmonics that fall 6 dB an octave.
        phase = 2 * np.pi * np.cumsum(np.linspace(*_PITCH_HZ, frames)) * cycles[1]
        numbers = range(1, min(_HARMONICS, int(0.5 / cycles[1] / _PITCH_HZ[1])) + 1)
        wave = sum((np.sin(k * phase + 2 * np.pi * rng.random()) / k for k in numbers), np.zeros(frames))
        return wave / math.sqrt(sum(0.5 / k**2 for k in numbers))
    pole = np.exp(np.pi * cycles[1] * (2j * _RESONANCE_HZ - _RESONANCE_WIDTH_HZ))
    delay = np.exp(-2j * np.pi * np.fft.rfftfreq(frames))
    response = 1 / ((1 - pole * delay) * (1 - pole.conjugate() * delay))
    return (
        np.fft.irfft(np.fft.rfft(rng.standard_normal(frames)) * response, frames) / np.mean(abs(response) ** 2) ** 0.5
    )
