"""The unnormalised posterior over a stretch of nodes: a Gauss-Markov chain times non-Gaussian factors."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pad_cli.model.links import Link
from pad_cli.numerics.factors import evaluate
from pad_cli.numerics.smoother import Chain, Smoother, inner


class Expansion(NamedTuple):
    """The log-likelihood about a point z, to second order in the functionals f = weights · z.

    The first `levels` functionals are the levels themselves. Shapes are those of `Smoother`.
    """

    value: float
    weights: np.ndarray
    at: np.ndarray
    slope: np.ndarray
    precision: np.ndarray

    @property
    def shift(self) -> np.ndarray:
        return self.slope + self.precision * self.at


def project(weights: np.ndarray, z: np.ndarray) -> np.ndarray:
    """The functionals of the levels z. The first of them are the levels."""
    return z if len(weights) == len(z) else np.concatenate([z, (weights[len(z) :] * z).sum(axis=1)])


def pull_back(weights: np.ndarray, slope: np.ndarray) -> np.ndarray:
    """The transpose of `project`: a gradient in the functionals as a gradient in the levels."""
    levels = weights.shape[1]
    return slope if len(slope) == levels else slope[:levels] + (weights[levels:] * slope[levels:, None]).sum(axis=0)


class Factor(NamedTuple):
    """One factor of `numerics.factors` at every node."""

    count: np.ndarray  # type: ignore[assignment]
    energy: np.ndarray
    exponent: float = 2.0
    noise: float = 0.0

    @staticmethod
    def absent(nodes: int) -> "Factor":
        return Factor(np.zeros(nodes), np.zeros(nodes))


@dataclass(frozen=True)
class Posterior:
    """Envelopes under a white carrier.

    Each level's log-envelope has a factor of its own, and then come factors on the sums `mixing` · log-envelopes.
    `outputs` names the factors whose arguments are the levels to report and then, for a cascade, their sum.
    `ridge` is a further prior precision on each level's z.
    """

    chain: Chain
    link: Link
    factors: tuple[Factor, ...]
    mixing: np.ndarray
    outputs: tuple[int, ...]
    ridge: tuple[float, ...] = ()

    @cached_property
    def _stacked(self) -> list[np.ndarray]:
        return [np.array(part, dtype=np.float64) for part in zip(*self.factors, strict=True)]

    @cached_property
    def _fixed_weights(self) -> np.ndarray:
        return np.concatenate([np.eye(self.mixing.shape[1]), self.mixing])[:, :, None]

    def arguments(self, z: np.ndarray) -> np.ndarray:
        """What each factor acts on, as (factors, nodes)."""
        return project(self._fixed_weights, self.link.log(z)[0])

    def expand(self, z: np.ndarray) -> Expansion:
        levels = len(z)
        logs, gain = self.link.log(z)
        weights = self._fixed_weights
        at = project(weights, logs)
        slope, precision = np.empty(at.shape), np.empty(at.shape)
        value = evaluate(at, *self._stacked, slope, precision)
        if not self.link.is_exp:
            weights = np.repeat(weights, z.shape[1], axis=2)
            weights[levels:] *= gain
            at = project(weights, z)
            slope[:levels] *= gain
            precision[:levels] *= gain**2
        for level, ridge in enumerate(self.ridge):
            value -= ridge * inner(z[level], z[level]) / 2
            slope[level] -= ridge * z[level]
            precision[level] += ridge
        return Expansion(value, weights, at, slope, precision)


@dataclass(frozen=True)
class CarrierPosterior:
    """A log-envelope x and a Gaussian-process carrier z at every sample (Nguyen et al. 2023, equations 18 to 30).

    Given x the carrier is c = samples · e^−x, so a sample's likelihood is e^−x N(c; z, carrier_noise). `floor` holds
    that Jacobian, and energy that stands in for sound in digital silence. `samples` is 0 where its count is.
    """

    envelope: Chain
    carrier: Chain
    samples: np.ndarray
    floor: Factor
    carrier_noise: float
    envelope_noise: float

    @cached_property
    def chain(self) -> Chain:
        return Chain.stack([self.envelope, self.carrier])

    @cached_property
    def present(self) -> np.ndarray:
        return self.floor.count > 0.5

    @cached_property
    def _precision(self) -> np.ndarray:
        """Of c about z. Outside EP the envelope's noise term is folded into the carrier's, to first order."""
        return self.present / (self.carrier_noise + self.envelope_noise * self.carrier.initial[0, 0, 0])

    def with_carrier(self, x: np.ndarray) -> np.ndarray:
        """The log-envelope and the most probable carrier process under it, as (2, nodes)."""
        smoother = Smoother(self.carrier, np.ones((1, 1, 1)), self._precision[None])
        return np.concatenate([x[None], smoother.mean((self._precision * self.samples * np.exp(-x))[None])])

    def expand(self, z: np.ndarray) -> Expansion:
        own = Posterior(self.envelope, Link(), (self.floor,), np.empty((0, 1)), (0,)).expand(z[:1])
        carrier = self.samples * np.exp(-z[0].clip(-100))
        error = carrier - z[1]
        weights = np.zeros((3, 2, z.shape[1]))
        weights[0, 0], weights[1, 1], weights[2, 0], weights[2, 1] = 1, 1, carrier, 1
        nothing = np.zeros_like(error)
        slope = np.stack([own.slope[0], nothing, self._precision * error])
        # Gauss-Newton drops c (c − z) / noise from the curvature in x. Its expectation, 1 a sample, takes its place.
        precision = np.stack([np.maximum(own.precision[0], self.floor.count), nothing, self._precision])
        return Expansion(own.value - inner(slope[2], error) / 2, weights, project(weights, z), slope, precision)
