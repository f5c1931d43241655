"""The non-Gaussian factors ψ(s) of a log-envelope s. Each holds a parameter for every node."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from pad_cli.numerics import factors
from pad_cli.numerics.quadrature import Gaussians, Tilted, tilt


class Factor(ABC):
    """A factor owns its expansion, for Newton's method, and its tilted moments, for EP."""

    _KIND: ClassVar[int]

    @abstractmethod
    def _values(self) -> tuple[np.ndarray, *tuple[np.ndarray | float, ...]]:
        """Its parameters, in the order of `numerics.factors`."""

    @cached_property
    def _parameters(self) -> np.ndarray:
        values = self._values()
        parameters = np.zeros((4, len(values[0])))
        for row, value in zip(parameters, values, strict=False):
            row[:] = value
        return parameters

    def expand(self, s: np.ndarray, slope: np.ndarray, curvature: np.ndarray) -> float:
        """Σ log ψ(s). Fills in its slope and a positive curvature at each node."""
        return factors.evaluate(self._KIND, self._parameters, s, slope, curvature)

    def log(self, s: np.ndarray) -> float:
        return self.expand(s, np.empty(len(s)), np.empty(len(s)))

    def tilt(
        self,
        cavity: Gaussians,
        guess: np.ndarray,
        softplus_offset: float | None = None,
        cross: np.ndarray | None = None,
    ) -> Tilted:
        return tilt(self._KIND, self._parameters, cavity, guess, softplus_offset, cross)


@dataclass(frozen=True)
class Energy(Factor):
    """log ψ(s) = −count · t − energy · exp(−κ t) / κ, with t = log(exp(2 s) + noise) / 2 and κ the exponent.

    With κ = 2 this is the likelihood of `count` samples of a white carrier whose squares sum to `energy` (Turner and
    Sahani 2007, equations 3 and 4), under additive noise of variance `noise`. With no count it is a floor under s.
    """

    count: np.ndarray
    energy: np.ndarray
    exponent: float = 2.0
    noise: np.ndarray | float = 0.0
    _KIND = factors.ENERGY

    def _values(self) -> tuple[np.ndarray, np.ndarray, float, np.ndarray | float]:
        return self.count, self.energy, self.exponent, self.noise

    def over(self, nodes: slice) -> Energy:
        noise = np.broadcast_to(self.noise, self.count.shape)
        return Energy(self.count[nodes], self.energy[nodes], self.exponent, noise[nodes])


@dataclass(frozen=True)
class Tie(Factor):
    """log ψ(s) = weight · (s − eˢ), which holds eˢ near 1: steeply against peaks, and gently in pauses."""

    weight: np.ndarray
    _KIND = factors.TIE

    def _values(self) -> tuple[np.ndarray]:
        return (self.weight,)


@dataclass(frozen=True)
class Hinge(Factor):
    """log ψ(s) = −slope · log(1 + exp(2 (s − at))) / 2: nothing below `at`, and a steady pull above it."""

    at: float
    slope: np.ndarray
    _KIND = factors.HINGE

    def _values(self) -> tuple[np.ndarray, float]:
        return self.slope, self.at
