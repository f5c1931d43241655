"""Expectation propagation (Nguyen et al. 2023): cavity, tilted moments, damped update, on the same smoother as MAP."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from pad_cli.inference.map import Mode
from pad_cli.inference.report import Report
from pad_cli.model.posterior import CarrierPosterior, Posterior, pull_back
from pad_cli.numerics.quadrature import tilt
from pad_cli.numerics.smoother import Chain, Smoother

# All sites move at once. Undamped, the envelope and a Matérn carrier each explain the same misfit and overshoot.
_CARRIER_STEP, _WHITE_STEP = 0.6, 0.9
# The step shrinks when the worst mean swings back by more than this share of its last move.
_SWING, _BRAKING, _LEAST_STEP = 0.5, 0.75, 0.2
# EP has converged when no mean moves by more than this many of its standard deviations.
_TOLERANCE = 2e-3
_MOST_SWEEPS = 200


class Gaussians(NamedTuple):
    mean: np.ndarray
    variance: np.ndarray


# From the cavities and the marginal means to the tilted moments and log normalisers, all as (sites, nodes).
Tilting = Callable[[Gaussians, np.ndarray], tuple[Gaussians, np.ndarray]]


def propagate(
    chains: Sequence[tuple[Chain, np.ndarray]],
    precision: np.ndarray,
    shift: np.ndarray,
    tilting: Tilting,
    core: slice,
    step: float,
) -> tuple[Gaussians, Report]:
    """EP on independent chains, each given with its sites' weights, from the given sites.

    The Bethe free energy, −log Z_EP, is summed over the nodes of `core`.
    """
    energies: list[float] = []
    repaired, converged, previous, change = 0, False, None, np.zeros(shift.size)
    while not converged and len(energies) < _MOST_SWEEPS:
        marginal, log_gaussian, repairs = _smooth(chains, precision, shift)
        cavity_precision = 1 / marginal.variance - precision
        # Where the neighbours' negative sites leave an improper cavity, the site waits for a later sweep.
        proper = cavity_precision > 0
        cavity_precision = np.where(proper, cavity_precision, 1 / marginal.variance)
        offset = (precision * marginal.mean - shift) * proper / cavity_precision
        cavity = Gaussians(marginal.mean + offset, 1 / cavity_precision)
        tilted, log_tilted = tilting(cavity, marginal.mean)
        proper &= np.isfinite(log_tilted) & (tilted.variance > 0)
        if not proper.all():
            tilted, log_tilted = Gaussians(*np.where(proper, tilted, marginal)), np.where(proper, log_tilted, 0)

        log_site = (shift - precision * marginal.mean / 2) * marginal.mean - cavity_precision * offset**2 / 2
        log_site += np.log(cavity_precision * marginal.variance) / 2
        energies.append(-float((log_gaussian + proper * (log_tilted - log_site))[:, core].sum()))
        repaired += repairs + int((~proper[:, core]).sum())

        precision = precision + step * (1 / tilted.variance - 1 / marginal.variance)
        shift = shift + step * (tilted.mean / tilted.variance - marginal.mean / marginal.variance)
        if previous is not None:
            change, last_change = ((marginal.mean - previous) / np.sqrt(marginal.variance)).ravel(), change
            worst = np.abs(change).argmax()
            converged = bool(np.abs(change.reshape(shift.shape)[:, core]).max() < _TOLERANCE)
            if change[worst] * last_change[worst] < -_SWING * last_change[worst] ** 2:
                step = max(_BRAKING * step, _LEAST_STEP)
        previous = marginal.mean
    return marginal, Report(converged, len(energies), tuple(energies), repaired)


def _smooth(
    chains: Sequence[tuple[Chain, np.ndarray]], precision: np.ndarray, shift: np.ndarray
) -> tuple[Gaussians, np.ndarray, int]:
    """Marginals and log normaliser. If negative sites make a chain improper, they are zeroed in place and counted."""
    mean, variance, log_normaliser = np.empty((3, *precision.shape))
    first = repairs = 0
    for chain, weights in chains:
        rows = slice(first, first := first + len(weights))
        smoother = Smoother(chain, weights, precision[rows])
        if not smoother.proper:
            negative = precision[rows] < 0
            precision[rows][negative] = shift[rows][negative] = 0
            repairs += int(negative.sum())
            smoother = Smoother(chain, weights, precision[rows])
        mean[rows], variance[rows] = smoother.mean(shift[rows]), smoother.variance()
        log_normaliser[rows] = smoother.log_normaliser(shift[rows], mean[rows])
    return Gaussians(mean, variance), log_normaliser, repairs


def white_carrier_ep(posterior: Posterior, mode: Mode, core: slice) -> tuple[Gaussians, Report]:
    """The marginals of each factor's functional, starting from Laplace's sites.

    A factor on a sum of softplus levels would need quadrature in several dimensions, so there the links keep their
    slopes at the mode.
    """
    levels = len(mode.z)
    bias = posterior.arguments(mode.z) - mode.expansion.at

    def tilting(cavity: Gaussians, guess: np.ndarray) -> tuple[Gaussians, np.ndarray]:
        mean, variance, log_normaliser = cavity.mean.copy(), cavity.variance.copy(), np.zeros_like(guess)
        for row, ridge in enumerate(posterior.ridge):
            shrink = 1 / (1 + ridge * variance[row])
            log_normaliser[row] = (np.log(shrink) - ridge * shrink * mean[row] ** 2) / 2
            mean[row] *= shrink
            variance[row] *= shrink
        for row, factor in enumerate(posterior.factors):
            if factor.count.any() or factor.energy.any():
                moved, link = (0.0, posterior.link.softplus_offset) if row < levels else (bias[row], None)
                around = (mean[row] + moved, variance[row])
                tilted = tilt(around, guess[row] + moved, *factor[:2], None, factor.exponent, factor.noise, link)
                mean[row], variance[row] = tilted.mean - moved, tilted.variance
                log_normaliser[row] += tilted.log_normaliser
        return Gaussians(mean, variance), log_normaliser

    chains = [(posterior.chain, mode.expansion.weights)]
    return propagate(chains, mode.expansion.precision.copy(), mode.expansion.shift, tilting, core, _WHITE_STEP)


def matern_carrier_ep(
    posterior: CarrierPosterior, sites: tuple[np.ndarray, np.ndarray], core: slice
) -> tuple[Gaussians, Report]:
    """The marginals of the envelope's process and the carrier's, as (2, samples), from these precisions and shifts.

    The exponential node and the product node are one factor. Given x the carrier is c = y e^−x, so its tilted
    distribution is N(x; cavity) e^−x N(y e^−x; cavity), an integral over x alone.
    """
    samples, present = posterior.samples, posterior.present
    noise = np.array([[posterior.envelope_noise], [posterior.carrier_noise]])

    def tilting(cavity: Gaussians, guess: np.ndarray) -> tuple[Gaussians, np.ndarray]:
        spread = cavity.variance + noise  # Of x and c, which are the chains' values plus the two noise terms.
        scaled = samples / spread[1]
        energy, cross = scaled * samples + posterior.floor.energy, scaled * cavity.mean[1]
        tilted = tilt((cavity.mean[0], spread[0]), guess[0], posterior.floor.count, energy, cross)
        mean = np.stack([tilted.mean, np.where(present, samples * tilted.inverse_mean, cavity.mean[1])])
        variance = np.stack([tilted.variance, np.where(present, samples**2 * tilted.inverse_variance, spread[1])])
        log_normaliser = np.stack([tilted.log_normaliser, np.log(2 * math.pi * spread[1])])
        log_normaliser[1] = (log_normaliser[1] + cavity.mean[1] ** 2 / spread[1]) * present / -2
        gain = cavity.variance / spread
        return Gaussians(cavity.mean + gain * (mean - cavity.mean), gain * (noise + gain * variance)), log_normaliser

    unit = np.ones((1, 1, 1))
    chains = [(posterior.envelope, unit), (posterior.carrier, unit)]
    return propagate(chains, *sites, tilting, core, _CARRIER_STEP)


def vague_sites(posterior: CarrierPosterior, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A cold start from a rough log-envelope, with the carrier left loose enough not to settle on its errors."""
    precision = np.stack([2 * posterior.floor.count, posterior.present / (posterior.carrier_noise + 0.1)])
    return precision, precision * np.stack([x, posterior.samples * np.exp(-x)])


def sites_at_mode(posterior: CarrierPosterior, mode: Mode) -> tuple[np.ndarray, np.ndarray]:
    """Sites whose marginals lie at the joint mode."""
    precision = np.stack([2 * posterior.floor.count, mode.expansion.precision[2]])
    return precision, precision * mode.z + pull_back(mode.expansion.weights, mode.expansion.slope)
