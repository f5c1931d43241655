"""The prior of each envelope, from a time-scale or in the papers' own terms."""

import math
from dataclasses import dataclass, replace
from enum import Enum
from typing import NamedTuple

import numpy as np

from pad_cli.model.kernels import Matern
from pad_cli.numerics.smoother import Chain

# In nepers, wide enough for the 160 dB from digital silence.
_JUMP_SD = 10.0
# At an edge the slope changes too, as when a note is struck: by this many times what the data can tell of it.
_SLOPE_JUMP = 10.0


class Basis(Enum):
    """Where a level's prior comes from."""

    GIVEN = "what was asked for"
    LEARNED = "the sound"
    CONVENTION = "the usual time-scale, for want of evidence"
    FLAT = "no modulation"


class Timescale(NamedTuple):
    """Modulation with a period of `seconds` passes at half gain. Only a learned one has a length-scale.

    `unseen_sd` is how much faster modulation there may be, in nepers, for the interval to admit.
    """

    seconds: float
    basis: Basis = Basis.GIVEN
    length_scale_s: float | None = None
    unseen_sd: float = 0.0

    @staticmethod
    def chosen(seconds: float, order: int) -> Timescale:
        """Learned, but with the prior that it would have if it were given."""
        return Timescale(seconds, Basis.LEARNED, Matern.from_timescale(order, seconds, 1.0).length_scale_s)


class Choice(NamedTuple):
    """A learned time-scale, and how each of `candidates_s` scored. `measure` names the scores in a record."""

    timescale: Timescale
    candidates_s: np.ndarray
    scores: np.ndarray
    measure: str


@dataclass(frozen=True)
class Level:
    """One envelope's prior, and the Fisher information per second that the data hold about its logarithm.

    Under a time-scale only their ratio is set, but a `fixed` prior holds whatever the data.
    `ridge` is a further prior precision at each node. Its nodes are fine enough for the time-scale `resolution_s` too.
    """

    prior: Matern
    information: float
    timescale_s: float
    basis: Basis = Basis.GIVEN
    fixed: bool = False
    ridge: float = 0.0
    resolution_s: float = math.inf
    unseen_sd: float = 0.0

    @property
    def is_flat(self) -> bool:
        return self.basis is Basis.FLAT

    @property
    def jump(self) -> np.ndarray:
        """What an edge adds to the covariance of the prior's state."""
        slope_variance = 0.0 if self.is_flat else _SLOPE_JUMP**2 / (self.information * self.timescale_s**3)
        return self.prior.jump(_JUMP_SD**2, slope_variance)

    def chain(self, step_s: float, breaks: np.ndarray) -> Chain:
        """With an edge after each of the nodes in `breaks`."""
        chain = self.prior.chain(step_s)
        return chain.broken(breaks, self.jump) if len(breaks) else chain

    def deflated(self, dispersion: float) -> Level:
        """The same response, with `dispersion` times fewer independent observations."""
        if self.fixed or dispersion == 1:
            return self
        prior = self.prior if self.is_flat else replace(self.prior, variance=self.prior.variance * dispersion)
        return replace(self, prior=prior, information=self.information / dispersion, ridge=self.ridge / dispersion)

    def flattened(self) -> Level:
        return replace(self, prior=Matern.flat(self.prior.order), basis=Basis.FLAT)


class Smoothness(NamedTuple):
    """The posterior of AR(1)'s λ between nodes `step_s` apart, and the length-scale that its mean stands for."""

    mean: float
    sd: float
    step_s: float
    length_scale_s: float


def smoothness_posterior(
    level: Level, step_s: float, relative_sd: float, sum_squares: float, sum_products: float
) -> tuple[Level, Smoothness]:
    """λ given z (Turner and Sahani 2007, equation 11), and the level with λ integrated out.

    The gradient of log p(z) is then that of a chain at λ's posterior mean, less z times λ's posterior variance over
    σ². The level returned is that chain and that ridge.
    """
    prior_mean = math.exp(-level.prior.decay * step_s)
    prior_variance = (relative_sd * (1 - prior_mean)) ** 2
    innovation = level.prior.variance * (1 - prior_mean**2)
    total = innovation + prior_variance * sum_squares
    mean = (prior_variance * sum_products + prior_mean * innovation) / total
    variance = prior_variance * innovation / total
    stable = min(max(mean, 1e-9), 1 - 1e-3 * (1 - prior_mean))
    prior = Matern(1, -math.log(stable) / step_s, innovation / (1 - stable**2))
    integrated = replace(level, prior=prior, ridge=variance / innovation, fixed=True)
    return integrated, Smoothness(mean, math.sqrt(variance), step_s, prior.length_scale_s)
