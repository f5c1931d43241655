"""Envelope SNR and band coverage on signals whose envelopes are known.

python benchmarks/accuracy.py
"""

import numpy as np

import pad_cli
from pad_cli.analysis.comparison import snr_db
from pad_cli.model.kernels import Matern

RATE, DRAWS = 16000, 40


def cell(scores):
    snr, *held = np.mean(scores, axis=0)
    return f"{snr:.1f}" + "".join(f" ({share:.0%})" for share in held)


def holds(lower, truth, upper):
    return np.mean((lower <= truth) & (truth <= upper))


def one_envelope():
    """4 s, with a Matérn-5/2 log-envelope of length-scale 50 ms and variance 1."""
    print("\n| carrier | Hilbert | SLP, tuned on the truth | default | `--timescale auto` | and `--carrier ar` |")
    print("| --- |" + " ---: |" * 5)
    for carrier in ("white", "resonant", "harmonic", "tone"):
        columns = [[] for _ in range(5)]
        for seed in range(DRAWS):
            drawn = pad_cli.synth(carrier=carrier, length_scale="50ms", variance=1, duration=4, seed=seed)
            baselines = pad_cli.compare(drawn.samples, RATE, drawn.envelope, methods="hilbert,slp", timescale="25ms")
            scores = [[row["envelope_snr_db"]] for row in baselines.methods]
            for options in ({}, {"timescale": "auto"}, {"timescale": "auto", "carrier": "ar"}):
                fit = pad_cli.demodulate(drawn.samples, RATE, **options)
                scores.append([snr_db(drawn.envelope, fit.envelope), holds(fit.lower, drawn.envelope, fit.upper)])
            for column, score in zip(columns, scores, strict=True):
                column.append(score)
        print("|", " | ".join([carrier, *map(cell, columns)]), "|", flush=True)


def oracle(drawn, priors):
    """The best split of the true product, by the Wiener filter of the true priors. No method can know this much."""
    step, whole = 16, np.log(drawn.envelope)
    mirrored = np.concatenate([whole[::step], whole[::step][::-1]]) - whole.mean()
    fast, slow = (prior.spectrum(2 * np.pi * np.fft.rfftfreq(len(mirrored), step / RATE)) for prior in priors)
    smooth = np.fft.irfft(np.fft.rfft(mirrored) * slow / (fast + slow))
    level = np.interp(np.arange(len(whole)) / step, np.arange(len(smooth)), smooth)
    return [np.exp(whole - level), np.exp(level)]


def cascade():
    """8 s of white noise under two log-envelopes. Convention splits the scale, so each level gets its best gain."""
    model = {"length_scale": [0.03, 0.5], "variance": [0.5, 1.0]}
    priors = [Matern.from_length_scale(3, *prior) for prior in zip(*model.values(), strict=True)]
    fits = {
        "`--timescales 28ms,750ms --fit recursive`": {"timescales": "28ms,750ms", "fit": "recursive"},
        "`--timescales 28ms,750ms`": {"timescales": "28ms,750ms"},
        "`--timescales auto`": {"timescales": "auto"},
        "an oracle that knows the product and the priors": None,
    }
    print("\n| fit | product | fast level | slow level |\n| --- |" + " ---: |" * 3)
    draws = [pad_cli.synth(levels=3, duration=8, seed=seed, **model) for seed in range(DRAWS)]
    for label, options in fits.items():
        columns = [[], [], []]
        for drawn in draws:
            fit = pad_cli.cascade(drawn.samples, RATE, **options) if options else None
            levels = fit.envelopes if fit else oracle(drawn, priors)
            columns[0] += [[snr_db(drawn.envelope, fit.envelope)]] if fit else []
            for index, (truth, level) in enumerate(zip(drawn.envelopes, levels, strict=True)):
                scaled = truth * np.exp(np.mean(np.log(level / truth)))
                held = [holds(fit.lowers[index], scaled, fit.uppers[index])] if fit else []
                columns[index + 1].append([snr_db(truth, level * (level @ truth) / (level @ level)), *held])
        print("|", " | ".join([label, *(cell(column) if column else "" for column in columns)]), "|", flush=True)


if __name__ == "__main__":
    one_envelope()
    cascade()
