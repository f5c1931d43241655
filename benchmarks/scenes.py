"""Labelled speech as a clinic or a meeting would record it, to fit the syllables' gates on."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage, signal
from sounds import CARRIERS

RATE = 16000
NO_VOWELS = np.empty((0, 2))


class Talk(NamedTuple):
    """Speech has an RMS of about 1. `vowels_s` has rows of start and end."""

    samples: np.ndarray
    vowels_s: np.ndarray = NO_VOWELS

    def over(self, sound, decibels):
        return Talk(self.samples + 10 ** (decibels / 20) * np.resize(sound, len(self.samples)), self.vowels_s)


def in_turn(talks):
    starts_s = np.cumsum([0, *(len(talk.samples) / RATE for talk in talks[:-1])])
    vowels_s = [talk.vowels_s + start_s for talk, start_s in zip(talks, starts_s, strict=True)]
    return Talk(np.concatenate([talk.samples for talk in talks]), np.concatenate(vowels_s))


def rest(seconds):
    return Talk(np.zeros(round(seconds * RATE)))


def faded(samples, seconds):
    times_s = np.arange(len(samples)) / RATE
    return samples * (np.minimum(times_s, times_s[::-1]) / seconds).clip(max=1)


def resonant(source, rng, widths_hz=(60, 200)):
    """Through three formants."""
    for low_hz, high_hz in ((300, 850), (900, 2200), (2300, 3200)):
        pole = np.exp((2j * np.pi * rng.uniform(low_hz, high_hz) - np.pi * rng.uniform(*widths_hz)) / RATE)
        source = signal.lfilter([1], np.poly([pole, pole.conjugate()]).real, source)
    return source / source.std()


def vowel(rng, seconds, pitch_hz, jitter):
    """A train of pulses whose periods and heights vary by `jitter`, with a slow tremor."""
    times_s = np.arange(round(seconds * RATE)) / RATE
    places = (np.cumsum(np.exp(jitter * rng.standard_normal(round(seconds * 500)))) * RATE / pitch_hz).astype(int)
    pulses = np.bincount(places, np.exp(jitter * rng.standard_normal(len(places))), len(times_s))[: len(times_s)]
    tremor = 1 + rng.uniform(0, 0.06) * np.sin(2 * np.pi * rng.uniform(1, 6) * times_s + rng.uniform(0, 7))
    wave = resonant(pulses - pulses.mean(), rng) * tremor
    return Talk(faded(wave, rng.uniform(0.02, 0.12)), np.array([[0, seconds]]))


def repeated(rng):
    """One vowel, voiced or whispered, that swells and fades several times, as in a drill or a stimulus."""
    sizes = rng.integers(0.12 * RATE, 0.4 * RATE, 8)
    swells = np.concatenate([np.hanning(size) * rng.uniform(0.4, 1) for size in sizes])
    voiced = vowel(rng, len(swells) / RATE, rng.uniform(90, 260), 0.005).samples
    wave = voiced if rng.random() < 0.6 else resonant(rng.standard_normal(len(swells)), rng, (300, 3000))
    return Talk(2 * swells * wave, (np.cumsum(sizes)[:, None] - np.outer(sizes, [0.8, 0.2])) / RATE)


def band_of_noise(rng):
    low_hz = rng.uniform(200, 2500)
    sections = signal.butter(3, [low_hz, low_hz + np.exp(rng.uniform(3.5, 7))], "band", fs=RATE, output="sos")
    samples = signal.sosfilt(sections, rng.standard_normal(6 * RATE))
    return Talk(samples / samples.std())


def whispered(talk, rng):
    """Noise with the talk's smoothed spectrum, less its lowest part."""
    hertz, _, spectra = signal.stft(talk.samples, RATE, nperseg=256)
    shape = (
        np.sqrt(ndimage.uniform_filter(np.abs(spectra) ** 2, (7, 2)).clip(0))
        * (hertz / rng.uniform(500, 1400)).clip(max=1)[:, None] ** 2
    )
    samples = signal.istft(shape * np.exp(2j * np.pi * rng.random(shape.shape)), RATE)[1]
    return Talk(samples / samples.std(), talk.vowels_s)


def creaked(talk, rng):
    """Cut into slow, uneven pulses."""
    periods = RATE / rng.uniform(14, 35) * rng.lognormal(0, 0.35, round(len(talk.samples) / RATE * 60))
    pulses = np.bincount(np.cumsum(periods).astype(int), rng.lognormal(0, 0.3, len(periods)), len(talk.samples))
    decays = signal.lfilter([1], [1, -np.exp(-1 / rng.uniform(0.008, 0.025) / RATE)], pulses[: len(talk.samples)])
    samples = talk.samples * (decays + rng.uniform(0.03, 0.2))
    return Talk(samples / samples.std(), talk.vowels_s)


def taps(rng, seconds):
    """Keys, knocks and footsteps, which may bounce, and ring for a moment."""
    struck = np.zeros(round(seconds * RATE) + RATE)
    for start in rng.integers(0, seconds * RATE, round(seconds * rng.uniform(0.5, 4))):
        bounces = start + rng.integers(0, RATE // 8, rng.integers(1, 5))
        struck[bounces] += rng.lognormal(0, 0.5) * rng.lognormal(0, 0.5, len(bounces))
    decays = signal.lfilter([1], [1, -np.exp(-1 / RATE / np.exp(rng.uniform(-6.5, -3.3)))], struck)
    source = np.diff(rng.standard_normal(len(struck) + 2), rng.integers(3))[: len(struck)]
    return Talk(decays * resonant(source, rng, (60, rng.uniform(150, 1500))))


def breath(rng):
    frames = round(rng.uniform(0.15, 0.6) * RATE)
    return Talk(np.hanning(frames) * resonant(rng.standard_normal(frames), rng, (200, 900)))


def babble(talks, rng, frames):
    voices = (in_turn([talks[k] for k in rng.integers(len(talks), size=4)]) for _ in range(rng.integers(4, 13)))
    samples = sum(np.resize(np.roll(voice.samples, rng.integers(10 * RATE)), frames) for voice in voices)
    return samples / samples.std()


def scenes(talks, rng):
    def noise(talk):
        return CARRIERS[rng.choice(["white", "pink", "speech-shaped"])](rng, len(talk.samples), RATE)

    def in_a_room(talk):
        return talk.over(noise(talk), rng.uniform(-60, -30))

    def at(talk, *decibels):
        return Talk(talk.samples * 10 ** (rng.uniform(*decibels) / 20), talk.vowels_s)

    def stray():
        return [at(breath(rng), -30, -8), at(taps(rng, 2), -20, 5), rest(rng.uniform(0.5, 5))][rng.integers(3)]

    for talk in talks:
        yield talk
        for _ in range(2):
            yield talk.over(noise(talk), rng.uniform(-20, -3))
            yield talk.over(babble(talks, rng, len(talk.samples)), rng.uniform(-25, -10))
            speed = rng.integers(16, 26)
            yield Talk(signal.resample_poly(talk.samples, 20, speed), talk.vowels_s * 20 / speed)
        other = at(talks[rng.integers(len(talks))], -24, 0)
        yield in_a_room(in_turn([stray(), talk, stray(), rest(0.3), stray(), other, stray()]))
        spaced = in_turn([rest(1), talk, rest(rng.uniform(0.4, 3)), talk])
        yield spaced.over(babble(talks, rng, len(spaced.samples)), rng.uniform(-30, -15))
        yield in_a_room(whispered(talk, rng))
        held = (vowel(rng, rng.uniform(0.3, 2), rng.uniform(65, 260), rng.uniform(0, 0.02)) for _ in range(3))
        yield in_a_room(in_turn([part for one in held for part in (rest(rng.uniform(0.15, 0.6)), one)]))
        creaky = (vowel(rng, rng.uniform(0.2, 0.6), rng.uniform(14, 50), rng.uniform(0.05, 0.3)) for _ in range(3))
        yield in_a_room(in_turn([part for one in creaky for part in (rest(rng.uniform(0.1, 0.3)), one)]))
        yield in_a_room(creaked(talk, rng))
        yield in_a_room(in_turn([rest(0.5), repeated(rng), rest(0.5)]))
        yield in_a_room(band_of_noise(rng))
        yield Talk(noise(rest(4)))
        yield Talk(faded(noise(rest(rng.uniform(2.5, 6))), rng.uniform(0.02, 0.6)))
        yield in_a_room(taps(rng, 5))
        yield in_a_room(Talk(sum(taps(rng, 5).samples for _ in range(3))))
