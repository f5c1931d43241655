"""Sampling the envelopes' posterior (Turner and Sahani 2007, section 4), preconditioned by Laplace's approximation."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pad_cli.inference.map import Mode
from pad_cli.inference.report import Report, Sampling
from pad_cli.inference.sampler import WARM_UP, diagnose, run_chain
from pad_cli.inference.windows import Window
from pad_cli.model.posterior import Expansion, Posterior, project, pull_back
from pad_cli.numerics.smoother import Smoother, inner
from pad_cli.numerics.workspace import Workspace, spans

# About one transition's cost for each node and envelope, on speech, on one core.
_SECONDS_PER_NODE = 5e-7
# Neighbouring nodes move together, so diagnostics on every third one miss nothing.
_DIAGNOSED_EVERY = 3
_SUMMARY_NODES = 256
_PILOTS, _PILOT_DRAWS = 2, 60


class Budget(NamedTuple):
    """How many chains are run, and how many draws each one keeps."""

    chains: int
    draws: int
    seed: int

    def seconds(self, nodes: int) -> float:
        """About how long it takes. `nodes` counts those of every level."""
        return nodes * self.chains * (WARM_UP + self.draws) * _SECONDS_PER_NODE


class Drawn(NamedTuple):
    """As (sites, nodes): the log of the envelope's mean, and its log's 2.5%, 50% and 97.5% points and spread."""

    log_mean: np.ndarray
    lower: np.ndarray
    median: np.ndarray
    upper: np.ndarray
    sd: np.ndarray


class Whitened:
    """The posterior as Laplace's Gaussian times what that leaves out, in deviations from the Gaussian's mean."""

    def __init__(self, posterior: Posterior, sites: Expansion) -> None:
        self._posterior, self._sites = posterior, sites
        self._shift, self._root = self._sites.shift, np.sqrt(self._sites.precision)
        self._smoother = Smoother(posterior.chain, self._sites.weights, self._sites.precision, self._shift)
        self.mean = self._smoother.mean[: sites.weights.shape[1]]

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """A prior draw, less its estimate from noisy observations of itself, has the posterior's covariance."""
        prior = self._posterior.chain.draw(rng, self.mean.shape[1])
        observed = self._root * project(self._sites.weights, prior) + rng.standard_normal(self._root.shape)
        return prior - self._smoother.mean_for(self._root * observed)[: len(prior)]

    def covariance_times(self, vector: np.ndarray) -> np.ndarray:
        shift = np.zeros_like(self._shift)
        shift[: len(vector)] = vector
        return self._smoother.mean_for(shift)[: len(vector)]

    def potential(self, position: np.ndarray) -> tuple[float, np.ndarray]:
        z = self.mean + position
        exact, at = self._posterior.expand(z), project(self._sites.weights, z)
        slope = self._shift - self._sites.precision * at
        gaussian = inner(self._shift + slope, at) / 2
        return gaussian - exact.value, pull_back(self._sites.weights, slope) - pull_back(exact.weights, exact.slope)

    def recentred(self, rng: np.random.Generator) -> Whitened:
        """Expanded about a pilot run's mean. A product of softplus levels has its mass some way from its mode.

        The mean gradient of the likelihood balances the prior's at the mean, so sites with that slope centre there.
        """
        draws = self.mean + run_chain(self, rng, _PILOT_DRAWS, np.copy).draws
        sites = self._posterior.expand(draws.mean(axis=0))
        slope = np.zeros_like(sites.slope)
        for expansion in map(self._posterior.expand, draws):
            slope[: len(self.mean)] += pull_back(expansion.weights, expansion.slope) / len(draws)
        return Whitened(self._posterior, sites._replace(slope=slope))


def sample(
    posterior: Posterior, mode: Mode, sites: Sequence[str], window: Window, budget: Budget, work: Workspace
) -> tuple[Drawn, Report]:
    """The named sites over the window's core. Each window has its own stream of random numbers."""
    target, rows = Whitened(posterior, mode.expansion), [posterior.row(name) for name in sites]
    core, stream = window.core, window.start + window.core.start
    if len(mode.z) > 1 and not posterior.link.is_exp:
        for pilot in range(_PILOTS):
            target = target.recentred(np.random.default_rng([budget.seed, stream, budget.chains + pilot]))

    def keep(position: np.ndarray) -> np.ndarray:
        return posterior.arguments((target.mean + position)[:, core])[rows]

    generators = [np.random.default_rng([budget.seed, stream, chain]) for chain in range(budget.chains)]
    runs = list(work.map(lambda rng: run_chain(target, rng, budget.draws, keep), generators))

    summaries, r_hat, ess = [], 0.0, np.inf
    for start, stop in spans(runs[0].draws.shape[2], _SUMMARY_NODES):
        draws = np.stack([run.draws[:, :, start:stop] for run in runs])
        r_hats, sizes = diagnose(draws[..., ::_DIAGNOSED_EVERY].reshape(*draws.shape[:2], -1))
        r_hat, ess = max(r_hat, float(r_hats.max())), min(ess, float(sizes.min()))
        mean = np.log(np.exp(draws, dtype=np.float64).mean(axis=(0, 1)))
        summaries.append([mean, *np.quantile(draws, [0.025, 0.5, 0.975], axis=(0, 1)), draws.std(axis=(0, 1))])
    totals = sum(run.divergences for run in runs), sum(run.accepted for run in runs)
    sampling = Sampling(r_hat, ess, *totals, budget.chains * budget.draws)
    return Drawn(*np.concatenate(summaries, axis=2)), Report(sampling.is_sound, budget.draws, sampling=sampling)
