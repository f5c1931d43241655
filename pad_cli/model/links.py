"""The link from a Gaussian process z to a positive envelope."""

import math
from dataclasses import dataclass

import numpy as np

from pad_cli.numerics.factors import apply_softplus

# With this offset, z = 0 gives an envelope of 1 under softplus as it does under exp.
NEUTRAL_OFFSET = math.log(math.e - 1)


@dataclass(frozen=True)
class Link:
    """exp(z), or with an offset a, softplus(z + a) (Turner and Sahani 2007, equation 5)."""

    softplus_offset: float | None = None

    @property
    def is_exp(self) -> bool:
        return self.softplus_offset is None

    @property
    def slope_at_zero(self) -> float:
        return float(self.log(np.zeros((1, 1)))[1][0, 0])

    def log(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log-envelope of (levels, nodes), and its slope in z, which may have only one column."""
        if self.softplus_offset is None:
            return z, np.ones((len(z), 1))
        value, slope = np.empty(z.shape), np.empty(z.shape)
        apply_softplus(np.ascontiguousarray(z), float(self.softplus_offset), value, slope)
        return value, slope

    def inverse(self, log_envelope: np.ndarray) -> np.ndarray:
        if self.softplus_offset is None:
            return log_envelope
        envelope = np.exp(log_envelope)
        return envelope + np.log(-np.expm1(-envelope)) - self.softplus_offset
