"""`pad denoise` beside log-MMSE and a decision-directed Wiener filter, on speech in made and in recorded noise.

pip install logmmse pesq
python benchmarks/denoise.py [CLEAN_SPEECH ...] [--noise RECORDING ...]
"""

import argparse
from pathlib import Path

import logmmse
import numpy as np
import soundfile
from pesq import pesq
from scipy import signal
from scripts import wiener
from sounds import CARRIERS

import pad_cli
from pad_cli.tasks.compare.scoring import snr_db

RATE, SNR_DB, LEAD_S = 16000, 5, 0.3
SPEECH = Path(__file__).parents[1] / "sample_audio" / "speech.wav"


def log_mmse(samples, rate):
    found = logmmse.logmmse(samples.astype(np.float32), rate)
    return np.pad(found, (0, len(samples) - len(found)))


METHODS = {
    "the noisy input": lambda samples, rate: samples,
    "Wiener": wiener,
    "log-MMSE": log_mmse,
    "`pad denoise`": pad_cli.denoise,
}
MADE_NOISES = {
    "white": CARRIERS["white"],
    "pink": CARRIERS["pink"],
    "stepping by 12 dB": lambda rng, frames, rate: (
        rng.standard_normal(frames) * np.where(np.arange(frames) < frames / 2, 1, 4)
    ),
}


def high_passed(samples):
    """So that taking rumble out earns nothing."""
    return signal.sosfiltfilt(signal.butter(4, 60, "highpass", fs=RATE, output="sos"), samples)


def read(path):
    samples, rate = soundfile.read(path, always_2d=True)
    return high_passed(signal.resample_poly(samples[:, 0], RATE, rate))


def recorded(samples):
    return lambda rng, frames, rate: np.resize(np.roll(samples, rng.integers(len(samples))), frames)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", nargs="*", default=[SPEECH])
    parser.add_argument("--noise", nargs="*", type=Path, default=[])
    given = parser.parse_args()
    np.seterr(all="ignore")  # logmmse makes every underflow an error.
    noises = MADE_NOISES | {path.stem: recorded(read(path)) for path in given.noise}
    scores = {(method, noise): [] for method in METHODS for noise in noises}
    for seed, path in enumerate(given.speech):
        clean = np.pad(read(path), (round(LEAD_S * RATE), 0))  # log-MMSE takes its noise from the start.
        for name, draw in noises.items():
            noise = high_passed(draw(np.random.default_rng(seed), len(clean), RATE))
            noisy = clean + noise * clean.std() / noise.std() * 10 ** (-SNR_DB / 20)
            for method, run in METHODS.items():
                found = run(noisy, RATE).astype(np.float64)
                at_best_gain = found * (found @ clean) / (found @ found)
                scores[method, name].append([snr_db(clean, at_best_gain), pesq(RATE, clean, found, "wb")])
    print("SNR in dB at the best gain, and PESQ:\n\n| |", " | ".join(noises), "|\n| --- |" + " ---: |" * len(noises))
    for method in METHODS:
        print(
            "|", method, "|", " | ".join("{:.1f}, {:.2f}".format(*np.mean(scores[method, n], 0)) for n in noises), "|"
        )


if __name__ == "__main__":
    main()
