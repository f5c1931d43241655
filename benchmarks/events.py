"""Scores `pad events` on a folder of recordings that have label files of the same name beside them.

python benchmarks/events.py FOLDER [--find notes] [--tolerance 0.01] [--noise pink --snr 10]

The labels are vowels or notes, in any form that `--gaps` reads. With no folder, it shows whether the probabilities
hold, on mixtures whose events are known.
"""

import argparse
import itertools
from pathlib import Path

import numpy as np
import soundfile
from scipy import signal
from sounds import CARRIERS

import pad_cli
from pad_cli.io.labels import read_labels

LABELS = (".tsv", ".txt", ".csv", ".TextGrid")
# A nucleus within this of a vowel is a hit, and so is a start or an end within this of a note's.
TOLERANCES_S = {"syllables": 0.05, "notes": 0.01}
BINS = [0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 1.001]


def matched(times, lows, highs, order=None):
    """Which times get an interval, in the largest one-to-one matching, or taken in `order`."""
    hit, free = np.zeros(len(times), bool), np.ones(len(lows), bool)
    for index in np.argsort(times) if order is None else order:
        around = np.flatnonzero(free & (lows <= times[index]) & (times[index] <= highs))
        if len(around):
            hit[index], free[around[highs[around].argmin()]] = True, False
    return hit


def counts(found, labels, kind, tolerance_s):
    """Hits, found and true."""
    if kind == "syllables":
        pairs = [(found["peak_s"], labels[:, 0], labels[:, 1])]
    else:
        pairs = [(found["start_s"], labels[:, 0], labels[:, 0]), (found["end_s"], labels[:, 1], labels[:, 1])]
    hits = sum(matched(times, lows - tolerance_s, highs + tolerance_s).sum() for times, lows, highs in pairs)
    return np.array([hits, len(pairs) * len(found["peak_s"]), len(pairs) * len(labels)])


def row(name, hits, found, true):
    print(
        f"| {name} | {2 * hits / max(found + true, 1):.3f} | {hits / max(found, 1):.3f} | {hits / max(true, 1):.3f} |"
    )


def calibration(name, probabilities, hits):
    cells = []
    for low, high in itertools.pairwise(BINS):
        inside = (probabilities >= low) & (probabilities < high)
        cells.append(f"{hits[inside].mean():.2f} ({inside.sum()})" if inside.any() else "")
    print(f"| {name} | {' | '.join(cells)} |")


def calibration_heading():
    print("\nThe share that are real, and their number, by stated probability:\n")
    print("| |", " | ".join(f"from {low}" for low in BINS[:-1]), "|\n| --- |" + " ---: |" * (len(BINS) - 1))


def real(found, labels, tolerance_s):
    return matched(
        found["peak_s"], labels[:, 0] - tolerance_s, labels[:, 1] + tolerance_s, np.argsort(-found["probability"])
    )


def de_jong_and_wempe(samples, rate):
    """Their nuclei, by Praat: voiced peaks of intensity within 25 dB of the loudest, with a dip of 2 dB after them."""
    import parselmouth

    sound = parselmouth.Sound(samples, rate)
    intensity, pitch = sound.to_intensity(50), sound.to_pitch_ac(0.02, 30, 4, False, 0.03, 0.25, 0.01, 0.35, 0.25, 450)
    decibels = intensity.values[0]
    peaks = signal.find_peaks(decibels, np.quantile(decibels, 0.99) - 25)[0]
    dips = np.minimum.reduceat(decibels, peaks)
    times_s = intensity.xs()[peaks[decibels[peaks] - dips > 2]]
    return {"peak_s": times_s[np.isfinite([pitch.get_value_at_time(time_s) for time_s in times_s])]}


def score(folder, kind, tolerance_s, noise, snr_db, patterns):
    rng, total, probabilities, hits = np.random.default_rng(0), np.zeros(3, int), [], []
    print("| recording | F | precision | recall |\n| --- | ---: | ---: | ---: |")
    rival, paths = np.zeros(3, int), {path for pattern in patterns for path in folder.rglob(pattern)}
    for path in sorted(path for path in paths if path.suffix.lower() in (".wav", ".flac", ".ogg", ".mp3")):
        for label_path in [path.with_suffix(ending) for ending in LABELS if path.with_suffix(ending).exists()][:1]:
            samples, rate = soundfile.read(path, always_2d=True)
            samples, labels = samples[:, 0], np.reshape(read_labels(label_path), (-1, 2))
            if noise:
                samples = samples + samples.std() * 10 ** (-snr_db / 20) * CARRIERS[noise](rng, len(samples), rate)
            found = counts(pad_cli.events(samples, rate, find=kind), labels, kind, tolerance_s)
            row(path.stem, *found)
            total += found
            if kind == "syllables":
                rival += counts(de_jong_and_wempe(samples, rate), labels, kind, tolerance_s)
            doubtful = pad_cli.events(samples, rate, find=kind, least_probability=BINS[0])
            probabilities.append(doubtful["probability"])
            hits.append(real(doubtful, labels, tolerance_s))
    row("all", *total)
    if rival.any():
        row("de Jong and Wempe", *rival)
    calibration_heading()
    calibration(kind, np.concatenate(probabilities), np.concatenate(hits))


def mixture(rng, kind, rate=16000, seconds=30):
    """Sounds from inaudible to clear in white noise: bursts of noise, or vowels that swell and fade."""
    samples, labels, start = rng.standard_normal(seconds * rate), [], 0.5
    while start < seconds - 1:
        length = rng.uniform(0.05, 0.15) if kind == "notes" else rng.uniform(0.12, 0.3)
        span = slice(round(start * rate), round((start + length) * rate))
        size = span.stop - span.start
        if kind == "notes":
            samples[span] += 10 ** (rng.uniform(-12, 3) / 20) * rng.standard_normal(size)
        else:
            phase = 2 * np.pi * rng.uniform(100, 220) * np.arange(size) / rate
            vowel = sum(np.sin(k * phase + rng.uniform(0, 7)) for k in range(2, 9)) / 1.9
            samples[span] += 10 ** (rng.uniform(-15, 10) / 20) * np.hanning(size) * vowel
        labels.append((start, start + length))
        start += length + rng.uniform(0.1, 0.6)
    return samples, np.array(labels)


def on_mixtures(draws=40):
    calibration_heading()
    for kind in TOLERANCES_S:
        probabilities, hits = [], []
        for seed in range(draws):
            samples, labels = mixture(np.random.default_rng(seed), kind)
            found = pad_cli.events(samples, 16000, find=kind, least_probability=BINS[0])
            probabilities.append(found["probability"])
            hits.append(real(found, labels, 0.01))
        calibration(kind, np.concatenate(probabilities), np.concatenate(hits))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--find", choices=TOLERANCES_S, default="syllables")
    parser.add_argument("--tolerance", type=float, help="in seconds")
    parser.add_argument("--noise", choices=CARRIERS)
    parser.add_argument("--snr", type=float, default=10, help="in dB")
    parser.add_argument("--names", nargs="*", default=["*"], help="patterns for the recordings' names")
    asked = parser.parse_args()
    if asked.folder:
        score(
            asked.folder, asked.find, asked.tolerance or TOLERANCES_S[asked.find], asked.noise, asked.snr, asked.names
        )
    else:
        on_mixtures()
