"""`--timescale auto` against the default, over a seeded matrix of carriers, envelopes, lengths and sample rates.

python benchmarks/auto.py [DRAWS]
"""

import itertools
import sys

import numpy as np
from sounds import CARRIERS, ENVELOPES

import pad_cli
from pad_cli.tasks.compare.scoring import snr_db

LAYOUTS = [(0.5, 16000), (2, 8000), (2, 44100), (10, 16000)]  # Seconds, and the sample rate.
# Past this an envelope is right to 1%, and further decibels would only hide the cells that matter.
CEILING_DB = 40


def cell(carrier, envelope, seconds, rate, draws):
    """The mean gain over the default, and the mean coverage."""
    scores = []
    for seed in range(draws):
        rng = np.random.default_rng([seed, rate, round(10 * seconds), *(carrier + envelope).encode()])
        truth = 0.05 * ENVELOPES[envelope](rng, round(seconds * rate), rate)
        samples = truth * CARRIERS[carrier](rng, len(truth), rate)
        default, learned = (pad_cli.demodulate(samples, rate, timescale=timescale) for timescale in (None, "auto"))
        before, after = (min(snr_db(truth, fit.envelope), CEILING_DB) for fit in (default, learned))
        scores.append([after - before, np.mean((learned.lower <= truth) & (truth <= learned.upper))])
    return np.mean(scores, axis=0)


def main(draws):
    cells = {key: cell(*key[:2], *key[2], draws) for key in itertools.product(CARRIERS, ENVELOPES, LAYOUTS)}
    print("The mean gain in dB over the layouts, and the worst of them:\n")
    print("| carrier |", " | ".join(ENVELOPES), "|\n| --- |" + " ---: |" * len(ENVELOPES))
    for carrier in CARRIERS:
        gains = [[cells[carrier, envelope, layout][0] for layout in LAYOUTS] for envelope in ENVELOPES]
        print("|", carrier, "|", " | ".join(f"{np.mean(row):.1f}, {min(row):.1f}" for row in gains), "|")
    gains, held = np.transpose(list(cells.values()))
    print(f"\n{len(cells)} cells: mean gain {gains.mean():.1f} dB, {np.sum(gains < -0.5)} lose over 0.5 dB.")
    print(f"Coverage: median {np.median(held):.0%}, and under 80% in {np.sum(held < 0.8)} cells.")
    for key in sorted(cells, key=lambda key: cells[key][0])[:12]:
        print(f"{cells[key][0]:.1f} dB, {cells[key][1]:.0%}:", *key)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 8)
