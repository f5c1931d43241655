"""Measuring the noise of a whole recording, in overlapping parts, or of a stretch that holds nothing else."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pad_cli.background.edits import Edits, unpadded
from pad_cli.background.noise import Noise, Part
from pad_cli.background.tracking import BURST_FRAMES, bands_of, track
from pad_cli.errors import InputError
from pad_cli.numerics.running import opening
from pad_cli.numerics.signals import Signal, smooth_number, spread
from pad_cli.numerics.spectrogram import fast_size, framed, hann, periodograms
from pad_cli.numerics.workspace import Span, Spool, Workspace, even_spans, sample_blocks

# A frame parts a voice's harmonics, and fits between words.
_FRAME_S = 0.032
# Past audio rates the sounds are briefer, and below them slower, so its size is kept within these.
_FRAME_RANGE = (64, 2048)
# A shorter recording gets shorter frames.
_LEAST_FRAMES = 8
# A part is about a minute, which holds some pauses, and is short enough for the noise to keep its fine spectrum.
_PART_FRAMES = 2048
# Two parts fade into each other over so many frames each way.
_FADE_FRAMES = 32
# A stretch of noise alone is measured in excerpts of so many frames.
_EXCERPT_FRAMES = 64
# Far below any noise, relative to the mean, yet its logarithm is finite.
_LEAST_POWER = 1e-14

# Tones are told in frames this many times as long, which part the partials of a drone.
_FINE = 4
_MOST_FINE_FRAMES = 96
# A peak that is up to so many of their bins wide each way is taken off, which leaves the floor between partials.
_TONE_REACH = 6
# toneless = min(1, _NOISE_OVER_FLOOR · floor / N)^_TONE_STEEPNESS. Plain noise is about 8 times its floor.
_NOISE_OVER_FLOOR = 11.0
# The floor is a geometric mean over the frames, in which a loud sound or a deep dip counts only so far.
_FLOOR_RANGE = (1e-6, 0.5)
# Under a tone, too little noise does no harm, for the tone masks it.
_TONE_STEEPNESS = 2
# In the lowest bins no peak can be told from rumble.
_RUMBLE_BINS = 2

# In a synthetic or gated sound, the silences are the only background. Each of these tests passes smoothly from its
# first value to its second. What lies between the silences has a background of its own
_STANDING_DB = (6.0, 12.0)  # if something stands out
_PAUSED_SHARE = (0.01, 0.05)  # and it has pauses;
_STRETCH_S = (1.0, 2.0)  # or if it lasts
_TONELESS_SHARE = (0.05, 0.25)  # and is no mere tone;
_SILENT_SHARE = (0.16, 0.08)  # or if the silences are mere drop-outs.

# There is no doubt about noise with less than this share of the power, for it does not matter.
_FAINT = 1e-3
# Noise with more than this share is all there is.
_NEARLY_ALL = 0.7


def frame_size(signal: Signal) -> int:
    usual = 4 * fast_size(int(np.clip(_FRAME_S * signal.rate, *_FRAME_RANGE)) // 4)
    return min(usual, 4 * smooth_number(signal.frames / _LEAST_FRAMES / 4))


def white_noise(rms: float, signal: Signal) -> Noise:
    return Noise.steady(np.full(frame_size(signal) // 2 + 1, rms**2), signal.rate)


def measured_noise(source: Signal, unit: float, signal: Signal) -> Noise:
    """The mean spectrum of `source`, hum and all, as the noise of `signal`. `unit` is about the source's RMS."""
    size = frame_size(source)
    excerpts = spread(source.frames // size, _EXCERPT_FRAMES)
    power = np.concatenate([_frame_powers(source, span, size, unit) for span in excerpts])
    if not len(power := power[np.isfinite(power[:, 0])]):
        raise InputError("noise-from holds only digital silence or gaps; give a stretch that has the noise in it")
    hertz = np.fft.rfftfreq(frame_size(signal), 1 / signal.rate)
    spectrum = np.interp(hertz, np.fft.rfftfreq(size, 1 / source.rate), power.mean(axis=0))
    return Noise.steady(spectrum * unit**2 * signal.rate / source.rate, signal.rate)


class _Fit(NamedTuple):
    """A part, and what says how far it can be trusted. `paused` and `heard` count frames."""

    part: Part
    standing_db: float
    paused: int
    heard: int


def tracked_noise(signal: Signal, edits: Edits, unit: float, with_hum: bool, work: Workspace) -> Noise:
    """From the sound itself, whose RMS is about `unit`. Edits and gaps take the level of their two sides."""
    start, stop = unpadded(edits.spans, signal.frames)  # So that padding does not even move the frames.
    size, unedited = frame_size(signal), signal.without(edits.spans).excerpt(start, stop)
    frames, parts_tones = max(unedited.frames // size, 1), not with_hum or bool(len(edits.spans))
    cores = even_spans(frames, _PART_FRAMES)
    fits = list(
        filter(None, work.map(lambda core: _fit(unedited, core, size, unit, parts_tones, work), cores, "measuring"))
    )
    if not fits:
        silence = white_noise(math.sqrt(edits.dither_variance), signal)
        return replace(silence, doubt="there is too little sound, so none was taken")

    noise = Noise(signal.rate, size, frames, unit, [fit.part for fit in fits], start)
    standing_db = max(fit.standing_db for fit in fits)
    paused_share = sum(fit.paused for fit in fits) / sum(fit.heard for fit in fits)
    toneless = noise.without_tones().mean_spectrum.mean()
    own = _has_its_own_background(signal, edits, standing_db, paused_share, toneless / noise.mean_spectrum.mean())
    if not own:
        return white_noise(math.sqrt(edits.dither_variance), signal)
    noise = noise if with_hum else noise.without_tones()
    noise, share = replace(noise, unit=unit * math.sqrt(own)), own * toneless / unit**2
    if share > _NEARLY_ALL and standing_db < _STANDING_DB[1]:
        return replace(noise, doubt="nothing stands out from it, so all of the sound was taken for noise")
    if share > _FAINT and paused_share < _PAUSED_SHARE[1]:
        return replace(noise, doubt="it has no pauses, so its quietest moments were taken for noise")
    return noise


def _samples(signal: Signal, start: int, stop: int, unit: float) -> np.ndarray:
    """Past its ends the signal is mirrored."""
    inside = (signal.fetch(max(start, 0), min(stop, signal.frames)) / unit).astype(np.float32, copy=False)
    beyond = max(-start, 0), max(stop - signal.frames, 0)
    return np.pad(inside, beyond, "reflect") if any(beyond) else inside


def _frame_powers(signal: Signal, frames: Span, size: int, unit: float) -> np.ndarray:
    """Each is the mean of two periodograms, so that every sample counts alike. With a missing sample it is NaN."""
    powers = np.empty((frames[1] - frames[0], size // 2 + 1), np.float32)
    for first, last in sample_blocks(len(powers), size):
        samples = _samples(signal, (frames[0] + first) * size - size // 4, (frames[0] + last) * size + size // 4, unit)
        power = periodograms(framed(samples, size), hann(size).astype(np.float32), gain=0.5)
        np.add(power[::2], power[1::2], out=powers[first:last])
    return powers


def _fit(signal: Signal, core: Span, size: int, unit: float, parts_tones: bool, work: Workspace) -> _Fit | None:
    """None if all its frames are missing. Telling tones takes time, and not everyone needs it."""
    count = max(signal.frames // size, 1)
    margin = _FADE_FRAMES + 2 * BURST_FRAMES  # So that both parts see the whole of a burst at their seam.
    start, stop = max(core[0] - margin, 0), min(core[1] + margin, count)
    power = _frame_powers(signal, (start, stop), size, unit)
    if not len(heard := np.flatnonzero(power[:, 0] >= 0)):
        return None
    power += _LEAST_POWER
    tracked = track(power[heard] if len(heard) < len(power) else power)
    levels = tracked.levels
    if len(heard) < len(power):
        levels = np.exp([np.interp(np.arange(len(power)), heard, band) for band in np.log(levels.T)]).T.astype(
            np.float32
        )
    inside = signal.excerpt(start * size, min(stop * size, signal.frames))
    toneless = _toneless(inside, unit, tracked.spectrum, levels) if parts_tones else np.ones_like(tracked.spectrum)

    frames = np.arange(max(core[0] - _FADE_FRAMES, 0), min(core[1] + _FADE_FRAMES, count))
    rising, falling = (((frames + 0.5 - end) / (2 * _FADE_FRAMES) + 0.5).clip(0, 1) for end in core)
    fade = np.where(core[0] > 0, rising, 1) - np.where(core[1] < count, falling, 0)
    levels = levels[frames - start] * fade.astype(np.float32)[:, None]
    (stored := Spool(work)).append(levels)
    part = Part(int(frames[0]), tracked.spectrum, toneless, stored, levels.sum(axis=0) / count)
    return _Fit(part, tracked.standing_db, int(tracked.paused.sum()), len(heard))


def _toneless(signal: Signal, unit: float, spectrum: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """The share of each bin's noise that is still there between the peaks of a finer spectrum."""
    size, toneless = _FINE * (2 * len(spectrum) - 2), np.ones(len(spectrum), np.float32)
    if signal.frames < size:
        return toneless
    step = max(_FINE // 2, len(levels) // _MOST_FINE_FRAMES)
    starts = range(0, signal.frames - size + 1, step * size // _FINE)
    frames = np.array([_samples(signal, start, start + size, unit) for start in starts])
    power = periodograms(frames, hann(size).astype(np.float32))
    if len(whole := np.flatnonzero(power[:, 0] >= 0)):
        noise = spectrum * bands_of(len(spectrum)).at_bins(levels[step * whole + _FINE // 2])
        nearest = (np.arange(power.shape[1]) + _FINE // 2) // _FINE
        floors = opening(power[whole] / noise[:, nearest], _TONE_REACH)[:, ::_FINE]
        share = (_NOISE_OVER_FLOOR * np.exp(np.log(floors.clip(*_FLOOR_RANGE)).mean(axis=0))).clip(
            max=1
        ) ** _TONE_STEEPNESS
        toneless[_RUMBLE_BINS:] = share[_RUMBLE_BINS:]
    return toneless


def _has_its_own_background(
    signal: Signal, edits: Edits, standing_db: float, paused_share: float, toneless_share: float
) -> float:
    """From 0 to 1."""

    def passes(value: float, ramp: tuple[float, float]) -> float:
        return min(max((value - ramp[0]) / (ramp[1] - ramp[0]), 0), 1)

    lengths = np.diff([0, *edits.spans.ravel(), signal.frames])[::2]
    stretch_s = lengths.sum() / max(np.count_nonzero(lengths), 1) / signal.rate
    return max(
        passes(standing_db, _STANDING_DB) * passes(paused_share, _PAUSED_SHARE),
        passes(stretch_s, _STRETCH_S) * passes(toneless_share, _TONELESS_SHARE),
        passes(1 - lengths.sum() / signal.frames, _SILENT_SHARE),
    )
