"""The unnormalised posterior over a stretch of nodes: a Gauss-Markov chain times non-Gaussian factors."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pad_cli.model.factors import Energy, Factor
from pad_cli.model.links import Link
from pad_cli.numerics.smoother import Chain, Smoother, inner


class Expansion(NamedTuple):
    """The log-likelihood about a point z, to second order in the functionals f = weights · z, one for each site.

    The first functionals are the processes themselves. Shapes are those of `Smoother`.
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
    """The functionals of the processes z. The first of them are the processes."""
    return z if len(weights) == len(z) else np.concatenate([z, (weights[len(z) :] * z).sum(axis=1)])


def pull_back(weights: np.ndarray, slope: np.ndarray) -> np.ndarray:
    """The transpose of `project`: a gradient in the functionals as a gradient in the processes."""
    count = weights.shape[1]
    return slope if len(slope) == count else slope[:count] + (weights[count:] * slope[count:, None]).sum(axis=0)


class Site(NamedTuple):
    """A factor on the sum `mixing` · (the processes' log-envelopes). One with no factor only names that sum."""

    mixing: np.ndarray
    factor: Factor | None


@dataclass(frozen=True)
class Posterior:
    """Envelopes under a white carrier: p(z | y) ∝ chain(z) · Π ψ(mixing · log link(z)).

    Attributes:
        sites: By name. The first ones are the processes themselves, in order.
        levels: The sites that are the envelopes to report, fastest first.
        total: For a cascade, the site that is their product.
        ridge: A further prior precision on each process, at each node.
    """

    chain: Chain
    link: Link
    sites: Mapping[str, Site]
    levels: tuple[str, ...]
    total: str | None = None
    ridge: tuple[float, ...] = ()

    @staticmethod
    def of_one(chain: Chain, link: Link, factors: Mapping[str, Factor], ridge: float = 0.0) -> Posterior:
        """One envelope, with these factors on it."""
        sites = {name: Site(np.ones(1), factor) for name, factor in factors.items()}
        return Posterior(chain, link, sites, (next(iter(sites)),), ridge=(ridge,) if ridge else ())

    def row(self, name: str) -> int:
        """Where a site is in the arrays of an `Expansion`."""
        return list(self.sites).index(name)

    @cached_property
    def _mixing(self) -> np.ndarray:
        return np.array([site.mixing for site in self.sites.values()])[:, :, None]

    def arguments(self, z: np.ndarray) -> np.ndarray:
        """What each factor acts on, as (sites, nodes)."""
        return project(self._mixing, self.link.log(z).value)

    def expand(self, z: np.ndarray) -> Expansion:
        count, weights = len(z), self._mixing
        logs, gain = (z, None) if self.link.is_exp else self.link.log(z)
        at = project(weights, logs)
        value, slope, precision = 0.0, np.zeros(at.shape), np.zeros(at.shape)
        for row, site in enumerate(self.sites.values()):
            value += site.factor.expand(at[row], slope[row], precision[row]) if site.factor else 0.0
        if gain is not None:  # By the chain rule, a process's own site scales, and a sum's weights do.
            weights = np.repeat(weights, z.shape[1], axis=2)
            weights[count:] *= gain
            at = project(weights, z)
            slope[:count] *= gain
            precision[:count] *= gain**2
        for process, ridge in enumerate(self.ridge):
            value -= ridge * inner(z[process], z[process]) / 2
            slope[process] -= ridge * z[process]
            precision[process] += ridge
        return Expansion(value, weights, at, slope, precision)


@dataclass(frozen=True)
class CarrierPosterior:
    """A log-envelope x and a Gaussian-process carrier z at every sample (Nguyen et al. 2023, equations 18 to 30).

    Given x the carrier is c = samples · e^−x, so a sample's likelihood is e^−x N(c; z, carrier_noise). `floor` holds
    that Jacobian, and energy that stands in for sound in digital silence. `samples` is 0 where it is not `present`.
    """

    ENVELOPE, CARRIER, MISFIT = range(3)  # The rows of its expansion.

    envelope: Chain
    carrier: Chain
    samples: np.ndarray
    floor: Energy
    carrier_noise: float
    envelope_noise: float

    @cached_property
    def chain(self) -> Chain:
        return Chain.stack([self.envelope, self.carrier])

    @cached_property
    def present(self) -> np.ndarray:
        return self.floor.count == 1

    @cached_property
    def _precision(self) -> np.ndarray:
        """Of c about z. Outside EP the envelope's noise term is folded into the carrier's, to first order."""
        return self.present / (self.carrier_noise + self.envelope_noise * self.carrier.initial[0, 0, 0])

    def with_carrier(self, x: np.ndarray) -> np.ndarray:
        """The log-envelope and the most probable carrier process under it, as (2, nodes)."""
        shift = self._precision * self.samples * np.exp(-x)
        return np.vstack([x, Smoother.of_one(self.carrier, self._precision, shift).mean])

    def expand(self, z: np.ndarray) -> Expansion:
        x, smooth = z
        slope, precision = np.zeros((2, 3, len(x)))
        value = self.floor.expand(x, slope[self.ENVELOPE], precision[self.ENVELOPE])
        # Gauss-Newton drops c (c − z) / noise from the curvature in x. Its expectation, 1 a sample, takes its place.
        precision[self.ENVELOPE] = np.maximum(precision[self.ENVELOPE], self.floor.count)
        carrier = self.samples * np.exp(-x.clip(-100))
        slope[self.MISFIT], precision[self.MISFIT] = self._precision * (carrier - smooth), self._precision
        weights = np.zeros((3, 2, len(x)))
        weights[self.ENVELOPE, 0] = weights[self.CARRIER, 1] = weights[self.MISFIT, 1] = 1
        weights[self.MISFIT, 0] = carrier
        value -= inner(slope[self.MISFIT], carrier - smooth) / 2
        return Expansion(value, weights, project(weights, z), slope, precision)
