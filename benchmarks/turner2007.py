"""Learns every parameter of the 2007 paper's model on speech, as for its figures 3A and 3C, by EM.

The E-step takes the mode or HMC's draws. The M-step fits each level's λ and σ², and the softplus offset. The best
Gaussian prior on λ is a point at that same λ, so optimising the hyperparameters too changes nothing.
"""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from pad_cli.inference.hmc import Whitened
from pad_cli.inference.map import find_mode
from pad_cli.inference.sampler import run_chain
from pad_cli.model.cascades import product_of_levels
from pad_cli.model.factors import Energy
from pad_cli.model.kernels import Matern
from pad_cli.model.links import Link
from pad_cli.numerics.smoother import Chain

SPEECH = Path(__file__).parents[1] / "sample_audio" / "speech.wav"
EFFECTIVE_RATE = 400  # The `turner2007` preset's independent samples a second.
ROUNDS, MOST_ROUNDS, DRAWS = 60, 1000, 40
# With a variance this small in each step, a level is a constant.
COLLAPSED = 1e-9


class Parameters(NamedTuple):
    """Of each level's AR(1) process, and the offset that they share."""

    smoothness: np.ndarray
    innovation: np.ndarray
    offset: float
    step_s: float

    @staticmethod
    def of(length_scales_s: list[float], variances: list[float], step_s: float) -> Parameters:
        smoothness = np.exp(-step_s / np.array(length_scales_s))
        return Parameters(smoothness, variances * (1 - smoothness**2), 0.0, step_s)

    @property
    def priors(self) -> list[Matern]:
        pairs = zip(self.smoothness, self.innovation, strict=True)
        return [Matern(1, -math.log(kept) / self.step_s, added / (1 - kept**2)) for kept, added in pairs]

    def __str__(self) -> str:
        pairs = zip(self.priors, self.innovation, strict=True)
        levels = "; ".join(f"{1 / prior.decay:.3g} s, σ² {added:.2g}" for prior, added in pairs)
        return f"{levels}; offset {self.offset:.2f}"


def best_for(z: np.ndarray, before_it: Parameters) -> Parameters:
    """The M-step, from (draws, levels, nodes)."""
    before, after = z[..., :-1], z[..., 1:]
    smoothness = ((before * after).sum(axis=(0, 2)) / (before**2).sum(axis=(0, 2))).clip(1e-3, 1 - 1e-5)
    added = after - smoothness[:, None] * before
    innovation = (added**2).mean(axis=(0, 2))
    weights = (1 - smoothness) / innovation
    shift = weights @ added.mean(axis=(0, 2)) / (weights @ (1 - smoothness))
    return Parameters(smoothness, innovation, before_it.offset + shift, before_it.step_s)


def learn(power: np.ndarray, found: Parameters, rounds: int, sampling: bool = False) -> Parameters:
    rng, count, levels = (
        np.random.default_rng(0),
        np.full(len(power), EFFECTIVE_RATE * found.step_s),
        len(found.smoothness),
    )
    data, untied = {"data": Energy(count, count * power)}, [0 * count] * (levels - 1)
    for _ in range(rounds):
        link, chain = Link(found.offset), Chain.stack([prior.chain(found.step_s) for prior in found.priors])
        posterior = product_of_levels(chain, link, data, untied, ())
        mode = find_mode(posterior, link.inverse(np.tile(np.log(power) / (2 * levels), (levels, 1))))
        z = mode.z[None]
        if sampling:
            target = Whitened(posterior, mode.expansion).recentred(rng)
            z = target.mean + run_chain(target, rng, DRAWS, np.copy).draws
        found = best_for(z, found)
        if found.innovation.min() < COLLAPSED:
            break
    return found


def main() -> None:
    samples, rate = soundfile.read(SPEECH)
    starts = {"one level": ([1.0], [3.0]), "two levels": ([0.03, 1.0], [1.2, 3.0])}
    print("| model | nodes | the mode | sampling |\n| --- | --- | --- | --- |")
    for name, step_s in [("one level", 0.02), ("one level", 0.01), ("one level", 0.005), ("two levels", 0.01)]:
        hop, start = round(step_s * rate), Parameters.of(*starts[name], step_s)
        squares = (samples[: len(samples) // hop * hop] - samples.mean()) ** 2 / samples.var()
        power = squares.reshape(-1, hop).mean(axis=1)
        found = learn(power, start, MOST_ROUNDS), learn(power, start, ROUNDS, True)
        print(f"| {name} | {1000 * step_s:g} ms | {' | '.join(map(str, found))} |", flush=True)


if __name__ == "__main__":
    main()
