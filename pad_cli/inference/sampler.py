"""Hamiltonian Monte Carlo for a density N(q; 0, Σ) exp(−Φ(q)). It knows nothing of the model.

The mass matrix is Σ⁻¹, which is the same as sampling in coordinates whitened by Σ. The Gaussian part then moves as an
exact rotation, and only Φ is integrated in steps (split HMC). Σ is needed only to draw from and to multiply by.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from pad_cli.numerics.smoother import inner

WARM_UP = 80
_TARGET_ACCEPTANCE = 0.9
_DIVERGENT_ENERGY = 1000.0  # As in Stan.
_LEAST_STEP = math.pi / 2 / 64


class Target(Protocol):
    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """A draw from N(0, Σ)."""

    def covariance_times(self, vector: np.ndarray) -> np.ndarray: ...

    def potential(self, position: np.ndarray) -> tuple[float, np.ndarray]:
        """Φ and its gradient."""


class Run(NamedTuple):
    draws: np.ndarray
    accepted: float
    divergences: int


class _State(NamedTuple):
    position: np.ndarray
    potential: float
    gradient: np.ndarray
    force: np.ndarray


def _state(target: Target, position: np.ndarray) -> _State:
    potential, gradient = target.potential(position)
    return _State(position, potential, gradient, target.covariance_times(gradient))


def _trajectory(target: Target, state: _State, rng: np.random.Generator, longest_step: float) -> tuple[_State, float]:
    """A proposal, and the change of energy on the way. A quarter turn makes a Gaussian's next draw independent."""
    angle = math.pi / 2 * rng.uniform(0.85, 1.15)
    steps = math.ceil(angle / longest_step)
    step = angle / steps
    velocity, change = target.draw(rng), -state.potential
    for index in range(steps + 1):
        kick = step / 2 if index in (0, steps) else step
        # The kinetic energy is v · Σ⁻¹v / 2, and the force is Σ gradient, so its change needs no Σ⁻¹.
        change += kick * inner(state.gradient, kick / 2 * state.force - velocity)
        if not abs(change + state.potential) < _DIVERGENT_ENERGY:
            return state, math.inf
        velocity = velocity - kick * state.force
        if index < steps:
            position = math.cos(step) * state.position + math.sin(step) * velocity
            velocity = math.cos(step) * velocity - math.sin(step) * state.position
            state = _state(target, position)
    return state, change + state.potential


def run_chain(target: Target, rng: np.random.Generator, draws: int, keep: Callable[[np.ndarray], np.ndarray]) -> Run:
    """One chain from a draw of the Gaussian. The step size adapts during the warm-up, and is then fixed."""
    state = _state(target, target.draw(rng) / 2)
    log_step, adapted = math.log(0.2), []
    kept = np.empty((draws, *keep(state.position).shape), np.float32)
    accepted, divergences = 0.0, 0
    for iteration in range(-WARM_UP, draws):
        proposal, change = _trajectory(target, state, rng, math.exp(log_step))
        chance = math.exp(min(-change, 0.0))
        if rng.random() < chance:
            state = proposal
        if iteration < 0:
            log_step += (chance - _TARGET_ACCEPTANCE) * 2 / math.sqrt(iteration + WARM_UP + 4)
            adapted.append(log_step := min(max(log_step, math.log(_LEAST_STEP)), 0.0))
            if iteration == -1:
                log_step = float(np.mean(adapted[WARM_UP // 2 :]))
        else:
            kept[iteration] = keep(state.position)
            accepted += chance
            divergences += math.isinf(change)
    return Run(kept, accepted, divergences)


def diagnose(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split R-hat and the effective sample size of the mean, for (chains, draws, quantities), as Stan defines them."""
    half = draws.shape[1] // 2
    split = np.concatenate([draws[:, :half], draws[:, -half:]]).astype(np.float64)
    means = split.mean(axis=1, keepdims=True)
    spectrum = (np.abs(np.fft.rfft(split - means, 2 * half, axis=1)) ** 2).mean(axis=0)
    autocovariance = np.fft.irfft(spectrum, axis=0)[:half] / half
    within = np.maximum(autocovariance[0] * half / (half - 1), 1e-30)
    pooled = np.maximum(autocovariance[0] + means[:, 0].var(axis=0, ddof=1), 1e-30)
    correlation = 1 - (within - autocovariance) / pooled
    correlation[0] = 1
    # Geyer's rule: add pairs of lags while they stay positive, and let none exceed the one before.
    pairs = np.minimum.accumulate(correlation[0 : half - 1 : 2] + correlation[1:half:2]).clip(0)
    total = len(split) * half
    return np.sqrt(pooled / within), total / np.maximum(2 * pairs.sum(axis=0) - 1, 1 / math.log10(total))
