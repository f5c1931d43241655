"""Taking noise out of a recording, with gains that all its channels share, so that each sound stays where it was.

A first pass has the gains of `gains.py`. Its result, in frames twice as long, sets a Wiener filter for the input, which
is better at steady harmonics. The output is a mean of the two.
"""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pad_cli.background.drift import drift_hz_of
from pad_cli.background.noise import Noise
from pad_cli.background.separation import Sound, noise_of, separate
from pad_cli.numerics.spectrogram import analysed, power_of, sine, synthesised
from pad_cli.numerics.workspace import Span, sample_blocks
from pad_cli.tasks.calls import Call
from pad_cli.tasks.denoise.gains import REACH_FRAMES, gains_for
from pad_cli.tasks.result import NewSound

# The second pass's share of the output.
_WIENER_SHARE = 0.4
# Its gain is P / (P + _WIENER_NOISE · N). The first result's power P is a little too low, and this makes up for that.
_WIENER_NOISE = 0.85
# Noise is taken to have at least this share of the sound's power, for below that a frame's own leakage would count.
_FAINTEST = 1e-7


def run(call: Call) -> NewSound:
    recording, settings, work = call.recording, call.settings, call.work
    channels, warnings = [], list(recording.warnings)
    for signal, noise_source in recording.channels_with_noise:
        sound = separate(signal, drift_hz_of(settings, recording.rate), work)
        channels.append(_Channel(sound, noise_of(sound, settings.noise, noise_source, work)))
        warnings += channels[-1].noise.warnings
    described = [{"offset": c.sound.offset, "noise": c.noise.unfiltered(work).rms} for c in channels]
    record = {"input": recording.described, "channels": described, "warnings": list(dict.fromkeys(warnings))}

    size, least_gain = channels[0].noise.size, 10 ** (-(settings.reduction or 0) / 20)
    blocks = sample_blocks(recording.frames, len(channels), least=2 * REACH_FRAMES * size, multiple=size)
    return NewSound(call, work.map(lambda span: _denoised(channels, span, least_gain), blocks, "denoising"), record)


@dataclass(frozen=True)
class _Channel:
    sound: Sound
    noise: Noise

    @cached_property
    def unit(self) -> float:
        """In which both the sound and the noise suit single precision."""
        return max(self.sound.rms, self.noise.unit * bool(self.noise.mean_spectrum.any()))

    @cached_property
    def _leaking(self) -> Noise:
        return self.noise.leaking(sine(self.noise.size))

    def samples(self, start: int, stop: int) -> np.ndarray:
        return np.nan_to_num(self.sound.signal.read(start, stop) / np.float64(self.unit), copy=False).astype(np.float32)

    def noise_powers(self, centres: np.ndarray) -> np.ndarray:
        """As `analysed` has them, in frames around these samples."""
        gain = min(self.noise.unit / self.unit, 1) ** 2
        return np.maximum(self._leaking.spectra_at(centres) * np.float32(gain), _FAINTEST) * (self.noise.size / 2)

    def finished(self, cleaned: np.ndarray, span: Span, least_gain: float) -> np.ndarray:
        """In the input's units. Nothing is smeared into a gap or an edit."""
        signal = self.sound.signal
        cleaned = cleaned.astype(signal.dtype) * self.unit
        if (unedited := signal.without(self.sound.edits.spans)).has_gaps:
            cleaned = np.where(unedited.missing(*span), least_gain * np.nan_to_num(signal.fetch(*span)), cleaned)
        return cleaned + self.sound.offset


def _denoised(channels: Sequence[_Channel], span: Span, least_gain: float) -> np.ndarray:
    """As (samples, channels). A cell that any channel needs is kept in all."""
    size = channels[0].noise.size
    first, last = span[0] - REACH_FRAMES * size, span[1] + -span[1] % size + REACH_FRAMES * size
    samples = [channel.samples(first, last) for channel in channels]
    noises = [channel.noise_powers(np.arange(first + size // 2, last, size // 2)) for channel in channels]

    def shared(gains: Iterable[np.ndarray]) -> np.ndarray:
        return functools.reduce(np.maximum, gains).clip(least_gain)

    spectra = [analysed(own, size) for own in samples]
    gains = shared(gains_for(power_of(own) / noise) for own, noise in zip(spectra, noises, strict=True))
    pilots = [synthesised(own * gains) for own in spectra]
    gains = shared(map(_wiener_gains, pilots, noises, strict=True))
    cleaned = (
        (1 - _WIENER_SHARE) * pilot + _WIENER_SHARE * synthesised(analysed(own, 2 * size) * gains)
        for own, pilot in zip(samples, pilots, strict=True)
    )
    kept = slice(span[0] - first, span[1] - first)
    return np.column_stack([c.finished(own[kept], span, least_gain) for c, own in zip(channels, cleaned, strict=True)])


def _wiener_gains(pilot: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """In frames twice as long as the noise's, which share their centres with every other one of those."""
    power = power_of(analysed(pilot, 4 * (noise.shape[1] - 1)))
    doubled = np.repeat(noise[1::2], 2, axis=1)
    return power / (power + _WIENER_NOISE * (doubled[:, :-1] + doubled[:, 1:]))
