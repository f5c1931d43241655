"""The Kalman smoother that every inference method runs on.

A chain stacks `levels` independent Gauss-Markov processes, each with `order` states of which the first is its value
z. At each node there are `sites` linear functionals f = weights · z, each with a Gaussian site
exp(shift · f − precision · f² / 2). A filter runs forward, and means and variances then follow by the Bryson-Frazier
recursions, which invert nothing. A precision may be zero or negative.

Each node must wait for the one before, so the loops are ordered to keep that wait short. The step to the next node is
taken before the last site's update and not after it, while the processor is still dividing.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pad_cli.numerics.compiled import Size, compiled, inline, scratch, size

_ORDINARY, _FIRST, _AFTER_BREAK = range(3)


def inner(one: np.ndarray, other: np.ndarray) -> float:
    """Without BLAS, whose threads would spin on the cores that ours need, and whose sums depend on their number."""
    return np.einsum("i,i", one.ravel(), other.ravel())


@dataclass(frozen=True)
class Chain:
    """state[t] = transition · state[t − 1] + N(0, innovation), from N(0, initial). Each is (levels, order, order).

    The transition is upper triangular. After each of the nodes in `breaks`, the innovation is larger by `jump`.
    """

    transition: np.ndarray
    innovation: np.ndarray
    initial: np.ndarray
    jump: np.ndarray | float = 0.0
    breaks: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))

    @staticmethod
    def stack(chains: list[Chain]) -> Chain:
        """Independent chains as one. Those of lower order get unused states."""
        order = max(chain.transition.shape[1] for chain in chains)

        def joined(name: str) -> np.ndarray:
            parts = [getattr(chain, name) for chain in chains]
            return np.concatenate([np.pad(p, [(0, 0), *[(0, order - p.shape[1])] * 2]) for p in parts])

        return Chain(joined("transition"), joined("innovation"), joined("initial"))

    def broken(self, breaks: np.ndarray, covariance: np.ndarray) -> Chain:
        """With jumps of this covariance in the states of its first process."""
        jump = np.zeros_like(self.innovation)
        jump[0, : len(covariance), : len(covariance)] = covariance
        return replace(self, jump=jump, breaks=breaks)

    def noises(self, nodes: int) -> tuple[np.ndarray, np.ndarray]:
        """The three covariances that a node can add to the state, and which of them each node does add."""
        which = np.zeros(nodes, np.int8)
        which[0] = _FIRST
        if len(self.breaks):
            which[self.breaks + 1] = _AFTER_BREAK
        return self._covariances, which

    @cached_property
    def _covariances(self) -> np.ndarray:
        return np.array([self.innovation, self.initial, self.innovation + self.jump])

    @cached_property
    def _roots(self) -> np.ndarray:
        return np.linalg.cholesky(self._covariances)

    def draw(self, rng: np.random.Generator, nodes: int) -> np.ndarray:
        """Values from the prior, as (levels, nodes)."""
        levels, order, _ = self.transition.shape
        values, normals = np.empty((levels, nodes)), rng.standard_normal((levels, nodes, order))
        _simulate(self.transition, self._roots, self.noises(nodes)[1], normals, values, size(order))
        return values


class _System(NamedTuple):
    """What the loops share. With P the state's covariance just before a site is taken in, and h its weights:

    Attributes:
        cross: P h, as (nodes, sites, states). That of a node's last site is stepped on to the next node.
        predicted: hᵀ P h.
        shrink: 1 / (1 + precision · hᵀ P h).
    """

    levels: Size
    order: Size
    sites: Size
    transition: np.ndarray
    weights: np.ndarray
    precision: np.ndarray
    cross: np.ndarray
    predicted: np.ndarray
    shrink: np.ndarray


class Smoother:
    """A chain's posterior under sites of the given precision and shift.

    `weights` is (sites, levels, nodes), or (sites, levels, 1) when it is the same at every node. The other arrays
    are (sites, nodes).

    Attributes:
        mean: The posterior mean of each f.
        pull: shift − precision · mean. Pulled back to the processes, it is their mean over the prior's covariance.
        proper: Whether every filtered state is.
    """

    def __init__(self, chain: Chain, weights: np.ndarray, precision: np.ndarray, shift: np.ndarray) -> None:
        levels, order, _ = chain.transition.shape
        sites, nodes = shape = precision.shape
        gains = np.empty((nodes, sites, levels * order)), np.empty(shape), np.empty(shape)
        self._system = _System(size(levels), size(order), size(sites), chain.transition, weights, precision, *gains)
        self._shift, self.mean, self.pull = shift, np.empty(shape), np.empty(shape)
        self.proper = _filter(self._system, *chain.noises(nodes), shift, self.pull, self.mean) > 0
        _smooth_means(self._system, self.pull, self.mean)

    @staticmethod
    def of_one(chain: Chain, precision: np.ndarray, shift: np.ndarray) -> Smoother:
        """For one process with one site, on its value."""
        return Smoother(chain, np.ones((1, 1, 1)), precision[None], shift[None])

    def mean_for(self, shift: np.ndarray) -> np.ndarray:
        """The mean under other shifts. This is the posterior covariance times `shift`."""
        mean, surprise = np.empty_like(self.mean), np.empty_like(self.mean)
        _filter_means(self._system, shift, surprise, mean)
        _smooth_means(self._system, surprise, mean)
        return mean

    def variance(self) -> np.ndarray:
        variance = np.empty_like(self.mean)
        _smooth_variances(self._system, variance)
        return variance

    def log_normaliser(self) -> np.ndarray:
        """Terms whose sum is the log of the integral of the prior times the sites."""
        return (np.log(self._system.shrink) + self._shift * self.mean) / 2


@inline
def _clear(vector: np.ndarray) -> None:
    for i in range(len(vector)):
        vector[i] = 0.0


@inline
def _step(system: _System, values: np.ndarray, first: int, stride: int) -> None:
    """v ← A v, for v = values[first::stride]. A is triangular, so this can be done in place."""
    order = len(system.order)
    for level in range(len(system.levels)):
        for i in range(order):
            total = 0.0
            for j in range(order):
                if j >= i:
                    total += system.transition[level, i, j] * values[first + (level * order + j) * stride]
            values[first + (level * order + i) * stride] = total


@inline
def _step_back(system: _System, values: np.ndarray, first: int, stride: int) -> None:
    """v ← Aᵀ v."""
    order = len(system.order)
    for level in range(len(system.levels)):
        for i in range(order - 1, -1, -1):
            total = 0.0
            for j in range(order):
                if j <= i:
                    total += system.transition[level, j, i] * values[first + (level * order + j) * stride]
            values[first + (level * order + i) * stride] = total


@inline
def _weight(system: _System, site: int, level: int, node: int) -> float:
    return system.weights[site, level, min(node, system.weights.shape[2] - 1)]


@inline
def _functional(system: _System, site: int, node: int, values: np.ndarray, first: int, stride: int) -> float:
    """hᵀ v, for v = values[first::stride]."""
    total = 0.0
    for level in range(len(system.levels)):
        total += _weight(system, site, level, node) * values[first + level * len(system.order) * stride]
    return total


@compiled
def _filter(
    system: _System, noises: np.ndarray, which: np.ndarray, shift: np.ndarray, surprise: np.ndarray, mean: np.ndarray
) -> float:
    """P ← P − precision · shrink · P h (P h)ᵀ at each site, and P ← A P Aᵀ + Q between nodes; and the means with it.

    Returns the least 1 / shrink, which is positive when every filtered state is proper.
    """
    levels, order, sites = len(system.levels), len(system.order), len(system.sites)
    states = levels * order
    covariance, gain, state = scratch(states * states), scratch(states), scratch(states)
    _clear(covariance)
    _clear(state)
    least = 1.0
    for node in range(shift.shape[1]):
        for level in range(levels):
            for i in range(order):
                for j in range(order):
                    entry = noises[which[node], level, min(i, j), max(i, j)]
                    covariance[(level * order + i) * states + level * order + j] += entry
        for site in range(sites):
            for i in range(states):
                gain[i] = _functional(system, site, node, covariance, i, states)
            variance, precision = _functional(system, site, node, gain, 0, 1), system.precision[site, node]
            pivot = 1.0 + precision * variance
            least, shrink = min(least, pivot), 1.0 / pivot
            if site == sites - 1:
                _step(system, gain, 0, 1)
                for i in range(states):
                    _step(system, covariance, i, states)
                for i in range(states):
                    _step(system, covariance, i * states, 1)
            for i in range(states):
                for j in range(states):
                    if j >= i:
                        covariance[i * states + j] -= precision * gain[i] * gain[j] * shrink
                        covariance[j * states + i] = covariance[i * states + j]
            system.predicted[site, node], system.shrink[site, node] = variance, shrink
            for i in range(states):
                system.cross[node, site, i] = gain[i]
            mean[site, node], surprise[site, node] = _take_in(system, site, node, shift[site, node], state)
    return least


@inline
def _take_in(system: _System, site: int, node: int, shift: float, state: np.ndarray) -> tuple[float, float]:
    """m ← m + P h · surprise, with surprise = shrink · (shift − precision · hᵀ m). Returns the new hᵀ m and that."""
    expected = _functional(system, site, node, state, 0, 1)
    surprise = (shift - system.precision[site, node] * expected) * system.shrink[site, node]
    if site == len(system.sites) - 1:
        _step(system, state, 0, 1)
    for i in range(len(system.levels) * len(system.order)):
        state[i] += system.cross[node, site, i] * surprise
    return expected + system.predicted[site, node] * surprise, surprise


@compiled
def _filter_means(system: _System, shift: np.ndarray, surprise: np.ndarray, mean: np.ndarray) -> None:
    state = scratch(len(system.levels) * len(system.order))
    _clear(state)
    for node in range(shift.shape[1]):
        for site in range(len(system.sites)):
            mean[site, node], surprise[site, node] = _take_in(system, site, node, shift[site, node], state)


@compiled
def _smooth_means(system: _System, surprise: np.ndarray, mean: np.ndarray) -> None:
    """Backward, the adjoint r gathers the later surprises, and adds shrink · (P h)ᵀ r to each filtered mean.

    Each surprise becomes its site's pull.
    """
    levels, order, sites = len(system.levels), len(system.order), len(system.sites)
    adjoint = scratch(levels * order)
    _clear(adjoint)
    for node in range(mean.shape[1] - 1, -1, -1):
        for site in range(sites - 1, -1, -1):
            correction = 0.0
            for i in range(levels * order):
                correction += system.cross[node, site, i] * adjoint[i]
            correction *= system.shrink[site, node]
            if site == sites - 1:
                _step_back(system, adjoint, 0, 1)
            pull = surprise[site, node] - system.precision[site, node] * correction
            for level in range(levels):
                adjoint[level * order] += _weight(system, site, level, node) * pull
            mean[site, node] += correction
            surprise[site, node] = pull


@compiled
def _smooth_variances(system: _System, variance: np.ndarray) -> None:
    """Backward, the adjoint Λ gathers the later precisions, and takes shrink² · (P h)ᵀ Λ P h off each variance."""
    levels, order, sites = len(system.levels), len(system.order), len(system.sites)
    states = levels * order
    adjoint, product = scratch(states * states), scratch(states)
    _clear(adjoint)
    for node in range(variance.shape[1] - 1, -1, -1):
        for site in range(sites - 1, -1, -1):
            explained, shrink = 0.0, system.shrink[site, node]
            for i in range(states):
                total = 0.0
                for j in range(states):
                    total += adjoint[i * states + j] * system.cross[node, site, j]
                product[i] = total
                explained += total * system.cross[node, site, i]
            if site == sites - 1:
                _step_back(system, product, 0, 1)
                for i in range(states):
                    _step_back(system, adjoint, i, states)
                for i in range(states):
                    _step_back(system, adjoint, i * states, 1)
                for i in range(states):
                    for j in range(states):
                        if j > i:
                            adjoint[i * states + j] = adjoint[j * states + i]
            pull = system.precision[site, node] * shrink
            for level in range(levels):
                product[level * order] -= _weight(system, site, level, node) * (pull * explained + 1.0) / 2
            for level in range(levels):
                for i in range(states):
                    change = pull * _weight(system, site, level, node) * product[i]
                    adjoint[level * order * states + i] -= change
                    adjoint[i * states + level * order] -= change
            variance[site, node] = shrink * (system.predicted[site, node] - shrink * explained)


@compiled
def _simulate(
    transition: np.ndarray,
    roots: np.ndarray,
    which: np.ndarray,
    normals: np.ndarray,
    values: np.ndarray,
    order_size: Size,
) -> None:
    order = len(order_size)
    state = scratch(order)
    for level in range(values.shape[0]):
        _clear(state)
        for node in range(values.shape[1]):
            for i in range(order):
                total = 0.0
                for j in range(order):
                    if j >= i:
                        total += transition[level, i, j] * state[j]
                    total += roots[which[node], level, i, j] * normals[level, node, j]
                state[i] = total
            values[level, node] = state[0]
