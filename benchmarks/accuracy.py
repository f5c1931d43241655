"""Envelope SNR and band coverage on signals whose envelopes are known.

python benchmarks/accuracy.py
"""

import itertools

import numpy as np
from sounds import ENVELOPES

import pad_cli
from pad_cli.model.kernels import Matern
from pad_cli.tasks.compare.scoring import snr_db

RATE, DRAWS = 16000, 40


def cell(scores):
    snr, *held = np.mean(scores, axis=0)
    return f"{snr:.1f}" + "".join(f" ({share:.0%})" for share in held)


def holds(lower, truth, upper):
    return np.mean((lower <= truth) & (truth <= upper))


def best_filter(samples, truth):
    """The better of SLP and the low-passed Hilbert envelope, each at the cut-off and the gain that the truth picks."""
    scores = []
    for method, timescale in itertools.product(("slp", "hilbert-lowpass"), np.geomspace(0.002, 0.5, 17)):
        envelope = pad_cli.demodulate(samples, RATE, method=method, timescale=timescale).envelope
        scores.append(snr_db(truth, envelope * (envelope @ truth) / (envelope @ envelope)))
    return max(scores)


def abrupt():
    """4 s of white noise, in flat or decaying notes 30 to 40 dB over a floor."""
    print("\n| sound | the best filter | default | `--edges sharp` | `--timescale auto` | edges within 0.5 ms |")
    print("| --- |" + " ---: |" * 5)
    for name in ("gated", "struck"):
        columns, placed = [[] for _ in range(4)], []
        for seed in range(DRAWS):
            rng = np.random.default_rng(seed)
            truth = ENVELOPES[name](rng, 4 * RATE, RATE)
            samples = truth * rng.standard_normal(len(truth))
            fits = [pad_cli.demodulate(samples, RATE, **o) for o in ({}, {"edges": "sharp"}, {"timescale": "auto"})]
            columns[0].append([best_filter(samples, truth)])
            for column, fit in zip(columns[1:], fits, strict=True):
                column.append([snr_db(truth, fit.envelope), holds(fit.lower, truth, fit.upper)])
            true, found = (np.flatnonzero(np.abs(np.diff(np.log(e))) > 0.35) for e in (truth, fits[1].envelope))
            placed += list(np.abs(true[:, None] - found).min(axis=1) <= RATE / 2000)
        print("|", " | ".join([name, *map(cell, columns), f"{np.mean(placed):.1%}"]), "|", flush=True)


def one_envelope():
    """4 s, with a Matérn-5/2 log-envelope of length-scale 50 ms and variance 1."""
    print("\n| carrier | Hilbert | the best filter | default | `--timescale auto` |")
    print("| --- |" + " ---: |" * 4)
    for carrier in ("white", "resonant", "harmonic", "tone"):
        columns = [[] for _ in range(4)]
        for seed in range(DRAWS):
            drawn = pad_cli.synth(carrier=carrier, length_scale="50ms", variance=1, duration=4, seed=seed)
            (hilbert,) = pad_cli.compare(drawn.samples, RATE, drawn.envelope, methods="hilbert").methods
            scores = [[hilbert["envelope_snr_db"]], [best_filter(drawn.samples, drawn.envelope)]]
            for options in ({}, {"timescale": "auto"}):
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
    abrupt()
    cascade()
