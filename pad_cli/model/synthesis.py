"""Drawing a signal from a model, with its true envelopes and carrier."""

import math
from dataclasses import dataclass

import numpy as np

from pad_cli.model.kernels import Matern
from pad_cli.model.model import Model

_PEAK = 0.5
# In time-scales. At 16 kHz, a time-scale is then about the best one for the draws that are made from it.
_LENGTH_SCALES = 1.5
_TONE_HZ, _PITCH_HZ, _RESONANCE_HZ, _RESONANCE_WIDTH_HZ = 440.0, (110.0, 140.0), 500.0, 100.0
_HARMONICS = 40
_MATERN_SAMPLES = 2.0


@dataclass(frozen=True)
class Draw:
    """samples = Π envelopes × carrier, plus any noise. The envelopes are fastest first."""

    samples: np.ndarray
    sample_rate: int
    envelopes: list[np.ndarray]
    carrier: np.ndarray

    @property
    def envelope(self) -> np.ndarray:
        return np.prod(self.envelopes, axis=0)


@dataclass(frozen=True)
class Recipe:
    """`carrier` is white, resonant, tone, harmonic or matern. `noise` is the RMS of white noise that is added."""

    model: Model
    carrier: str
    rate: int
    frames: int
    noise: float = 0.0


def draw(recipe: Recipe, rng: np.random.Generator) -> Draw:
    """A time-scale does not say how deep the modulation is, so the log-envelopes share a variance of 1."""
    model, rate, frames = recipe.model, recipe.rate, recipe.frames
    priors = model.stated or [
        Matern.from_length_scale(model.order, _LENGTH_SCALES * timescale.seconds, 1 / len(model.timescales))
        for timescale in model.timescales
    ]
    envelopes = [np.exp(model.link.log(prior.chain(1 / rate).draw(rng, frames)).value[0]) for prior in priors]
    wave = _carrier(recipe, rng) * math.sqrt(model.carrier_variance)
    if not model.literal:
        envelopes[-1] *= _PEAK / np.abs(np.prod(envelopes, axis=0) * wave).max()
    samples = np.prod(envelopes, axis=0) * wave
    if recipe.noise:
        samples += recipe.noise * rng.standard_normal(frames)
    return Draw(samples, rate, envelopes, wave)


def _carrier(recipe: Recipe, rng: np.random.Generator) -> np.ndarray:
    """Of unit variance. Below a sample rate of 4 kHz, frequencies shrink with the rate."""
    kind, rate, frames, own = recipe.carrier, recipe.rate, recipe.frames, recipe.model.carrier
    cycles = np.arange(frames) / max(rate, 4000)
    if kind == "white":
        return rng.standard_normal(frames)
    if kind == "matern":
        prior = Matern.from_length_scale(3, (own and own.length_scale_s) or _MATERN_SAMPLES / rate, 1.0)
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
