"""Matérn priors as state-space models, and the link between a prior and a time-scale."""

import functools
import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from pad_cli.numerics.smoother import Chain

ORDERS = {"matern12": 1, "matern32": 2, "matern52": 3}

# How far the data outweigh a time-scale's prior at 0 Hz. For Matérn-5/2 this puts λ at a sixth of the cut-off. At a
# quarter, the prior's pull on the first and last nodes would lift a start that is 60 dB down by 9%.
_DATA_TO_PRIOR = 37.0**3
# A prior that is constant over any recording, at a level that the data alone decide.
_FLAT_DECAY_HZ = 1e-12
_FLAT_VARIANCE = 1e4


@dataclass(frozen=True)
class Matern:
    """A Matérn process of smoothness ν = order − 1/2, whose spectrum is S(0) / (1 + ω²/λ²)^order.

    `decay` is λ = √(2ν) / length-scale, per second.
    """

    order: int
    decay: float
    variance: float

    @staticmethod
    def from_length_scale(order: int, length_scale_s: float, variance: float) -> Matern:
        return Matern(order, math.sqrt(2 * order - 1) / length_scale_s, variance)

    @staticmethod
    def from_timescale(
        order: int, timescale_s: float, information: float, length_scale_s: float | None = None
    ) -> Matern:
        """The prior under which modulation of this period passes at half gain: S(2π/T) = 1 / information.

        `information` is the likelihood's Fisher information per second.
        """
        cutoff = 2 * math.pi / timescale_s
        if length_scale_s:
            unit = Matern.from_length_scale(order, length_scale_s, 1.0)
        else:
            unit = Matern(order, cutoff / math.sqrt(_DATA_TO_PRIOR ** (1 / order) - 1), 1.0)
        return Matern(order, unit.decay, 1 / (information * float(unit.spectrum(cutoff))))

    @staticmethod
    def flat(order: int) -> Matern:
        return Matern(order, _FLAT_DECAY_HZ, _FLAT_VARIANCE)

    @property
    def length_scale_s(self) -> float:
        return math.sqrt(2 * self.order - 1) / self.decay

    def spectrum(self, omega: np.ndarray | float) -> np.ndarray:
        """The two-sided spectral density at `omega` radians a second."""
        peak = self.variance * _driving_density(self.order) / self.decay
        return peak / (1 + np.square(omega / self.decay)) ** self.order

    def timescale_s(self, information: float) -> float:
        """The inverse of `from_timescale`. Data too weak to reach half gain get the prior's own time-scale."""
        excess = (float(self.spectrum(0.0)) * information) ** (1 / self.order) - 1
        return 2 * math.pi / (self.decay * math.sqrt(max(excess, 1.0)))

    def chain(self, step_s: float) -> Chain:
        """The exact discretisation (Nguyen et al. 2023, equations 12 to 17).

        State k is (1 + d/dλt)^k of the process, and not its derivative k, for the transition is then triangular.
        """
        transition, innovation, initial = _unit_matrices(self.order, self.decay * step_s)
        return Chain(transition[None], self.variance * innovation[None], self.variance * initial[None])

    def jump(self, value_variance: float, slope_variance: float) -> np.ndarray:
        """The covariance that independent jumps of its value, and of its slope a second, add to the state."""
        slope = np.arange(self.order) / self.decay
        return value_variance + slope_variance * np.outer(slope, slope)


def _driving_density(order: int) -> float:
    """The density of the white noise that gives unit variance at λ = 1: 2, 4 and 16/3."""
    return 2 * math.sqrt(math.pi) * math.gamma(order) / math.gamma(order - 0.5)


@functools.lru_cache(maxsize=256)
def _unit_matrices(order: int, step: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A, Q and P∞ for λ = 1 and unit variance.

    F + I is a shift, so exp(F s) = e^−s Σ (F + I)^k s^k / k!, and Q is a sum of the integrals ∫ s^k e^−2s ds.
    The usual Q = P∞ − A P∞ Aᵀ loses every digit when the step is small.
    """
    terms = [np.eye(order, k=k) / math.factorial(k) for k in range(order)]
    transition = math.exp(-step) * np.sum([term * step**k for k, term in enumerate(terms)], axis=0)
    response = np.stack([term[:, -1] for term in terms], axis=1)
    shapes = np.arange(1, 2 * order)  # Each integral is an incomplete gamma function.

    def covariance(until: float) -> np.ndarray:
        moments = special.gamma(shapes) * special.gammainc(shapes, 2 * until) / 2**shapes
        return _driving_density(order) * response @ moments[np.add.outer(range(order), range(order))] @ response.T

    return transition, covariance(step), covariance(math.inf)
