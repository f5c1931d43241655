"""`pad denoise` beside a decision-directed Wiener filter and noisereduce, on speech at 0 dB.

pip install noisereduce pystoi
python benchmarks/denoise.py [CLEAN_SPEECH ...]
"""

import sys
from pathlib import Path

import noisereduce
import numpy as np
import soundfile
from pystoi import stoi
from scripts import wiener
from sounds import CARRIERS

import pad_cli
from pad_cli.tasks.compare.scoring import snr_db

SPEECH = Path(__file__).parents[1] / "sample_audio" / "speech.wav"
METHODS = {
    "the noisy input": lambda samples, rate: samples,
    "noisereduce": lambda samples, rate: noisereduce.reduce_noise(samples, rate),
    "noisereduce, stationary": lambda samples, rate: noisereduce.reduce_noise(samples, rate, stationary=True),
    "Wiener": wiener,
    "`pad denoise`": pad_cli.denoise,
}
NOISES = {
    "white": CARRIERS["white"],
    "pink": CARRIERS["pink"],
    "rising by 12 dB": lambda rng, frames, rate: rng.standard_normal(frames) * np.geomspace(1, 4, frames),
    "swinging by 10 dB": lambda rng, frames, rate: (
        CARRIERS["pink"](rng, frames, rate) * 10 ** (np.sin(2 * np.pi * np.arange(frames) / (5 * rate)) / 4)
    ),
}


def main(paths):
    scores = {(method, noise): [] for method in METHODS for noise in NOISES}
    for seed, (samples, rate) in enumerate(map(soundfile.read, paths)):
        clean = samples - samples.mean()
        for name, draw in NOISES.items():
            noise = draw(np.random.default_rng(seed), len(clean), rate)
            for method, run in METHODS.items():
                found = run(clean + noise * clean.std() / noise.std(), rate)
                at_best_gain = found * (found @ clean) / (found @ found)
                scores[method, name].append([snr_db(clean, at_best_gain), stoi(clean, found, rate)])
    print("SNR in dB at the best gain, and STOI:\n\n| |", " | ".join(NOISES), "|\n| --- |" + " ---: |" * len(NOISES))
    for method in METHODS:
        print(
            "|", method, "|", " | ".join("{:.1f}, {:.2f}".format(*np.mean(scores[method, n], 0)) for n in NOISES), "|"
        )
    worst = min((np.array(scores["`pad denoise`", n]) - scores["the noisy input", n])[:, 1].min() for n in NOISES)
    print(f"\nThe least that pad changed any recording's STOI: {worst:+.3f}")


if __name__ == "__main__":
    main(sys.argv[1:] or [SPEECH])
