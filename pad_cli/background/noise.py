"""Additive noise: its spectrum, and how it swells.

Noise is what has a smooth spectrum, and stays when all else pauses. So a steady tone is sound, with or without pauses.
"""

import math
from typing import NamedTuple

import numpy as np

from pad_cli.errors import InputError
from pad_cli.numerics.running import opening, running_sum
from pad_cli.numerics.signals import Signal, spread
from pad_cli.numerics.spectrogram import hann, periodograms
from pad_cli.numerics.workspace import Span, Workspace, spans

# Long enough to part the harmonics of a low voice, and short enough to fit between words.
_FRAME_S, _FRAME_RANGE = 0.064, (64, 1 << 14)
_SAMPLE_VALUES, _EXCERPTS = 1 << 19, 16
# Each group of bins has pauses of its own: the quietest tenth of its frames, and all that are about as quiet.
_GROUP_BINS, _QUIET_SHARE, _AS_QUIET, _BURST = 16, 0.1, 1.1, 3.0
# A peak up to this many bins wide, and this many times the floor beneath it, is a tone. Taking the peaks off a
# periodogram of noise leaves this share of it. In the lowest bins no peak can be told from rumble.
_PEAK_REACH, _PEAK_RATIO, _FLOOR_SHARE, _RUMBLE_BINS = 4, 4.0, 0.233, 4
# A frame shows the noise if its quieter groups agree, and if it is as loud as its neighbours. Groups this far below
# the loudest hold only rounding noise, which never swells.
_MOST_GROUP_SPREAD, _MOST_FLICKER_DB, _AUDIBLE = 2.1, 1.2, 1e-4
# Whatever comes and goes within this many such frames each way, or starts with a leap, is sound and not a swell.
_SWELL_FRAMES, _LEAP_DB, _LEAP_DB_PER_FRAME, _PAUSE_DB = 8, 4.0, 1.0, 2.0
_SWELL_ROUNDS, _LEAST_SWELL_DB, _LEAST_SHOWING_SHARE = 3, 2.5, 0.15
# Doubt is raised if hardly any frames are as quiet as the estimate, unless it is too faint to matter.
_LEAST_PAUSE_SHARE, _FAINT, _STANDS_OUT = 0.05, 1e-3, 1.5
# Even at a low sample rate, no more than this share of steady noise's frames fall so far below its mean.
_DIP_SHARE, _DEEPEST_NOISE_DIP = 0.02, 0.4


class Swell(NamedTuple):
    """The noise's power at some times, in dB over its mean."""

    times_s: np.ndarray
    decibels: np.ndarray

    def at(self, times_s: np.ndarray) -> np.ndarray:
        return 10 ** (np.interp(times_s, *self) / 10)


class Noise(NamedTuple):
    """`density` is its mean power in one hertz. `doubt` says why the recording could not tell it, if so."""

    hertz: np.ndarray
    density: np.ndarray
    swell: Swell | None = None
    doubt: str | None = None

    @staticmethod
    def white(rms: float, rate: float) -> Noise:
        return Noise(np.array([0, rate / 2]), np.full(2, 2 * rms**2 / rate))

    @property
    def warning(self) -> str | None:
        return self.doubt and f"the noise cannot be told from the sound: {self.doubt}; give --noise-from, or its RMS"

    def power_through(self, hertz: np.ndarray, gain: np.ndarray | float = 1.0) -> float:
        return float(np.trapezoid(np.interp(hertz, self.hertz, self.density) * gain**2, hertz))


class _Frames:
    """A signal cut into frames, end to end. One with a missing sample is NaN throughout."""

    def __init__(self, signal: Signal, frame_s: float = _FRAME_S) -> None:
        wanted = np.clip(2 ** round(math.log2(frame_s * signal.rate)), *_FRAME_RANGE)
        self.signal, self.size = signal, max(int(min(wanted, signal.frames // 16 * 2)), 2)
        self.count, self.hertz = signal.frames // self.size, np.fft.rfftfreq(self.size, 1 / signal.rate)
        self.excerpts = spread(self.count, _SAMPLE_VALUES // _EXCERPTS // self.size, _EXCERPTS) if self.count else []

    def densities(self, span: Span) -> np.ndarray:
        samples = self.signal.fetch(span[0] * self.size, span[1] * self.size).reshape(-1, self.size)
        return periodograms(samples, hann(self.size), gain=2 / self.signal.rate)

    def sample(self) -> tuple[np.ndarray, np.ndarray]:
        """The whole frames of well-spread excerpts, and their numbers."""
        found = np.concatenate([np.empty((0, len(self.hertz))), *map(self.densities, self.excerpts)])
        numbers = np.concatenate([np.empty(0), *(np.arange(*span) for span in self.excerpts)])
        return found[np.isfinite(found[:, 0])], numbers[np.isfinite(found[:, 0])]

    def times_s(self, numbers: np.ndarray) -> np.ndarray:
        return (numbers + 0.5) * self.size / self.signal.rate


def measure_noise(signal: Signal) -> Noise:
    """From a signal that is nothing but noise, hum and all."""
    frames = _Frames(signal)
    sample = frames.sample()[0]
    if not len(sample):
        raise InputError("noise-from holds only digital silence or gaps; give a stretch that has the noise in it")
    return Noise(frames.hertz, sample.mean(axis=0))


def estimate_noise(signal: Signal, work: Workspace) -> Noise:
    """From the sound itself. Edits must be missing in `signal`."""
    frames = _Frames(signal)
    sample, numbers = frames.sample()
    if len(sample) < 3:
        return Noise(frames.hertz, np.zeros_like(frames.hertz), doubt="there is too little sound, so none was taken")
    density = _steady(sample)
    if swell := _swell(frames, density, work):
        sample = sample / swell.at(frames.times_s(numbers))[:, None]
        density = _steady(sample)
    doubt = _doubt(sample, density)
    return Noise(frames.hertz, density * (_share_in_dips(frames, density) if doubt and not swell else 1), swell, doubt)


def _share_in_dips(frames: _Frames, density: np.ndarray) -> float:
    """A sound with no pauses may still dip, too briefly for a frame, far below what was taken for its noise."""
    brief = _Frames(frames.signal, _FRAME_S / 4)
    sample, usual = brief.sample()[0], np.interp(brief.hertz, frames.hertz, density)
    lowest = np.quantile((sample / (usual + 1e-300)).mean(axis=1), _DIP_SHARE) if len(sample) and usual.all() else 1
    return min(float(lowest) / _DEEPEST_NOISE_DIP, 1.0)


def _grouped(densities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean of each group of bins, and the group of each bin."""
    bins = densities.shape[-1]
    group = np.minimum(np.arange(bins) // _GROUP_BINS, max(bins // _GROUP_BINS - 1, 0))
    return np.add.reduceat(densities, np.arange(group[-1] + 1) * _GROUP_BINS, axis=-1) / np.bincount(group), group


def _steady(sample: np.ndarray) -> np.ndarray:
    """The mean spectrum of the pauses, less its tones. Their neighbours pick them, so chance lows do not bias it."""
    levels, group = _grouped(sample)
    own, neighbours = levels[1:-1], (levels[:-2] + levels[2:]) / 2
    quietest = neighbours <= np.quantile(neighbours, _QUIET_SHARE, axis=0)
    usual = np.array([np.median(column[chosen]) for column, chosen in zip(own.T, quietest.T, strict=True)])
    paused = ((quietest | (neighbours < _AS_QUIET * usual)) & (own <= _BURST * usual))[:, group]
    mean, floor = (
        (d * paused).sum(axis=0) / paused.sum(axis=0) for d in (sample[1:-1], opening(sample[1:-1], _PEAK_REACH))
    )
    is_tone = (mean > _PEAK_RATIO / _FLOOR_SHARE * floor) & (np.arange(len(mean)) >= _RUMBLE_BINS)
    return np.where(is_tone, floor / _FLOOR_SHARE, mean)


def _levels_db(densities: np.ndarray, density: np.ndarray) -> np.ndarray:
    """How far each frame's noise is over `density`; NaN where the sound hides it."""
    usual = _grouped(density)[0]
    audible = usual > _AUDIBLE * usual.max()
    ratios = np.sort(_grouped(densities)[0][:, audible] / usual[audible], axis=1)
    lowest, lower = (ratios[:, round(share * (audible.sum() - 1))] for share in (0.1, 0.4))
    return np.where(lower < _MOST_GROUP_SPREAD * lowest, 10 * np.log10(np.maximum(lower, 1e-300)), np.nan)


def _swell(frames: _Frames, density: np.ndarray, work: Workspace) -> Swell | None:
    """None for noise that is steady, or too seldom seen."""
    if not density.any() or frames.count < 4 * _SWELL_FRAMES:
        return None
    blocks = spans(frames.count, max((1 << 18) // frames.size, 1))
    levels = np.concatenate(
        list(work.map(lambda span: _levels_db(frames.densities(span), density), blocks, "measuring"))
    )
    calm = np.abs(np.diff(levels)) < _MOST_FLICKER_DB
    shown = np.flatnonzero(calm[:-1] & calm[1:]) + 1
    if len(shown) < max(_LEAST_SHOWING_SHARE * frames.count, 2 * _SWELL_FRAMES):
        return None
    floor = opening(levels[shown], _SWELL_FRAMES)
    steps = np.diff(floor, prepend=floor[0])
    leapt = np.cumsum(steps * (np.abs(steps) > np.maximum(_LEAP_DB, _LEAP_DB_PER_FRAME * np.diff(shown, prepend=0))))
    shown = shown[leapt < leapt.min() + _LEAP_DB]
    decibels = opening(levels[shown], _SWELL_FRAMES)
    for _ in range(_SWELL_ROUNDS):  # The opening has cut the crests off too, and each round climbs back up them.
        paused = levels[shown] < decibels + _PAUSE_DB
        decibels = running_sum(np.where(paused, levels[shown], decibels), _SWELL_FRAMES // 2)
        decibels /= running_sum(np.ones(len(shown)), _SWELL_FRAMES // 2)
    if np.ptp(decibels) < _LEAST_SWELL_DB:
        return None
    swell = Swell(frames.times_s(shown), decibels)
    return swell._replace(decibels=decibels - 10 * np.log10(swell.at(frames.times_s(np.arange(frames.count))).mean()))


def _doubt(sample: np.ndarray, density: np.ndarray) -> str | None:
    if density.sum() <= _FAINT * sample.mean(axis=0).sum():
        return None
    groups, usual = _grouped(sample)[0], _grouped(density)[0]
    if np.quantile(groups.sum(axis=1), 0.98) < _STANDS_OUT * usual.sum():
        return "nothing stands out from steady noise, so all of it was taken for noise"
    levels = _levels_db(sample, density)
    paused = np.abs(levels) < _MOST_FLICKER_DB
    if np.mean(paused[:-2] & paused[1:-1] & paused[2:]) < _LEAST_PAUSE_SHARE:
        return "it has no pauses, so its quietest moments were taken for noise"
    return None
