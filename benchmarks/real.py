"""One recording's fine structure under another's envelope, so that the truth is known and no formula made it.

python benchmarks/real.py [FOLDER [SEED]]

The folder is `sample_audio` unless another is given. Any WAV or FLAC files of a second or more will do.
"""

import sys
from pathlib import Path

import numpy as np
import soundfile as sf
from accuracy import RATE, best_filter
from scipy import ndimage, signal

import pad_cli
from pad_cli.tasks.compare.scoring import snr_db

DRAWS, SECONDS = 300, 3
# The standard deviations of the Gaussian windows that measure an envelope: from a drum's attack to a phrase.
WIDTHS_S = (0.001, 0.004, 0.016, 0.064)
# A carrier is evened out at this width, which is over a pitch period, and loses what was this far under its loud parts.
EVEN_S, PAUSE_DB = 0.008, 20
RUMBLE_HZ = 60


def excerpt(path, rng):
    """Of up to ten seconds."""
    info = sf.info(path)
    start = rng.integers(max(info.frames - 10 * info.samplerate, 0) + 1)
    samples = sf.read(path, 10 * info.samplerate, start, always_2d=True)[0][:, 0]
    samples = signal.resample_poly(samples, RATE, info.samplerate)
    return signal.sosfiltfilt(signal.butter(2, RUMBLE_HZ, "high", fs=RATE, output="sos"), samples)


def rms(samples, width_s):
    return np.sqrt(ndimage.gaussian_filter1d(samples**2, width_s * RATE) + 1e-8 * np.mean(samples**2))


def fitted(values, rng):
    """To the length of a draw, from anywhere, and running back and forth if it is too short."""
    values = np.pad(values, (0, max(SECONDS * RATE - len(values), 0)), "reflect")
    return values[rng.integers(len(values) - SECONDS * RATE + 1) :][: SECONDS * RATE]


def draw(paths, width_s, rng):
    """The samples and their envelope."""
    fine, loudness = (excerpt(paths[index], rng) for index in rng.choice(len(paths), 2, replace=False))
    level = rms(fine, EVEN_S)
    carrier = fitted((fine / level)[level > np.quantile(level, 0.9) / 10 ** (PAUSE_DB / 20)], rng)
    truth = fitted(rms(loudness, width_s), rng)
    return truth * carrier / rms(carrier, EVEN_S), truth


def scores(samples, truth):
    default, auto = (pad_cli.demodulate(samples, RATE, timescale=timescale) for timescale in (None, "auto"))
    held = np.mean((auto.lower <= truth) & (truth <= auto.upper))
    return best_filter(samples, truth), snr_db(truth, default.envelope), snr_db(truth, auto.envelope), held


def main(folder="sample_audio", seed=0):
    paths = sorted(path for path in Path(folder).rglob("*") if path.suffix.lower() in (".wav", ".flac"))
    rng = np.random.default_rng(int(seed))
    found = {
        f"{1000 * width_s:g} ms": [scores(*draw(paths, width_s, rng)) for _ in range(DRAWS // len(WIDTHS_S))]
        for width_s in WIDTHS_S
    }
    found["all"] = np.concatenate(list(found.values()))
    print("| envelope's width | the best filter | default | `--timescale auto` |\n| --- |" + " ---: |" * 3)
    for name, rows in found.items():
        best, default, auto, held = np.transpose(rows)
        print(f"| {name} | {best.mean():.1f} | {default.mean():.1f} | {auto.mean():.1f} ({held.mean():.0%}) |")
    print(f"\n`auto` is over 1 dB under the default in {np.mean(auto < default - 1):.0%} of the draws.")
    print(f"Its interval holds under 80% of the time in {np.mean(held < 0.8):.0%}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
