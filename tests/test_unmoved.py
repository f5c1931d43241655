"""Edits that leave a sound itself alone leave every task's result alone."""

import functools
from typing import NamedTuple

import numpy as np
import pytest
import soundfile as sf
from conftest import ROOT
from reference import decibels
from scipy import signal

import pad_cli

# A fade changes this much of each end, which is left out of every comparison.
ENDS_S = 0.35
STEP_S = 0.1


class Edited(NamedTuple):
    samples: np.ndarray
    rate: int
    later_s: float = 0.0


def _faded(samples, rate):
    seconds = np.arange(len(samples)) / rate
    return Edited(samples * (np.minimum(seconds, seconds[::-1]) / 0.2).clip(max=1), rate)


def _padded(samples, rate, hiss=0.0):
    before, after = hiss * samples.std() * np.random.default_rng(0).standard_normal((2, rate + 123))
    return Edited(np.concatenate([before, samples, after]), rate, len(before) / rate)


EDITS = {
    "faded": _faded,
    "padded with zeros": _padded,
    "padded with hiss": functools.partial(_padded, hiss=1e-3),
    "shifted": lambda samples, rate: Edited(samples[37:], rate, -37 / rate),
    "resampled": lambda samples, rate: Edited(signal.resample_poly(samples, 3, 2), rate * 3 // 2),
    "repeated": lambda samples, rate: Edited(np.tile(samples, 3), rate, len(samples) / rate),
}


@functools.cache
def _sound(name):
    samples, rate = sf.read(ROOT / "sample_audio" / ("finch.flac" if name == "finch" else "speech.wav"))
    samples = samples[: 6 * rate]
    return samples + (name == "noisy speech") * 0.01 * np.random.default_rng(1).standard_normal(len(samples)), rate


def _levels_db(track, edited, duration_s):
    """In steps, down to 50 dB under the loudest."""
    starts = np.round((np.arange(ENDS_S, duration_s - ENDS_S, STEP_S) + edited.later_s) * edited.rate).astype(int)
    levels = np.sqrt(np.add.reduceat(track**2, starts)[:-1] / np.diff(starts))
    return decibels(levels + 10**-2.5 * levels.max())


def _denoised(samples, rate):
    """Less its offset, which is not heard."""
    made = pad_cli.denoise(samples, rate)
    return made - np.median(made)


def _envelope(**options):
    return lambda samples, rate: pad_cli.demodulate(samples, rate, **options).envelope


# Each with its sound, and the dB that nine steps in ten stay within.
TRACKS = {
    "demodulate": ("speech", _envelope(), 0.3),
    "demodulate under noise": ("noisy speech", _envelope(noise="auto"), 2),
    "auto on song": ("finch", _envelope(timescale="auto"), 1),
    "cascade": ("speech", lambda *sound: pad_cli.cascade(*sound).envelope, 0.3),
    "vocode": ("speech", lambda *sound: pad_cli.vocode(*sound, carrier="tone", band_range="100-6000"), 2),
    "denoise speech": ("noisy speech", _denoised, 2),
    "denoise song": ("finch", _denoised, 2.5),
}


@pytest.mark.parametrize("task", TRACKS)
def test_a_track_is_left_alone(task):
    name, run, most_db = TRACKS[task]
    samples, rate = _sound(name)
    plain = _levels_db(run(samples, rate), Edited(samples, rate), len(samples) / rate)
    for edit, make in EDITS.items():
        edited = make(samples, rate)
        moved = _levels_db(run(edited.samples, edited.rate), edited, len(samples) / rate) - plain
        assert np.quantile(np.abs(moved), 0.9) < most_db, edit


@pytest.mark.parametrize(("name", "kind"), [("speech", "syllables"), ("noisy speech", "syllables"), ("finch", "notes")])
def test_events_are_left_alone(name, kind):
    samples, rate = _sound(name)

    def middles_s(edited):
        found = pad_cli.events(edited.samples, edited.rate, find=kind)
        times_s = (found["peak_s"] if kind == "syllables" else (found["start_s"] + found["end_s"]) / 2) - edited.later_s
        return times_s[(times_s > ENDS_S) & (times_s < len(samples) / rate - ENDS_S)]

    plain = middles_s(Edited(samples, rate))
    for edit, make in EDITS.items():
        found = middles_s(make(samples, rate))
        shared = np.count_nonzero(np.abs(found - plain[:, None]).min(axis=1) < 0.02)
        assert len(plain) > 15 and len(plain) + len(found) - 2 * shared <= 2, edit


def test_a_modulation_spectrum_is_left_alone():
    samples, rate = _sound("speech")
    plain = pad_cli.spectrum(samples, rate, range="1-32").amplitude
    for edit, make in EDITS.items():
        edited = make(samples, rate)
        assert (
            np.median(np.abs(decibels(pad_cli.spectrum(edited.samples, edited.rate, range="1-32").amplitude / plain)))
            < 1
        ), edit
