"""Expectation propagation (Nguyen et al. 2023): cavity, tilted moments, damped update, on the same smoother as MAP."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from pad_cli.inference.map import Mode
from pad_cli.inference.report import Report
from pad_cli.model.factors import Energy
from pad_cli.model.posterior import CarrierPosterior, Posterior, pull_back
from pad_cli.numerics.anderson import Anderson
from pad_cli.numerics.quadrature import Gaussians
from pad_cli.numerics.smoother import Chain, Smoother

# All sites move at once. Undamped, the envelope and a Matérn carrier each explain the same misfit and overshoot.
_CARRIER_STEP, _WHITE_STEP = 0.6, 0.9
# The step shrinks when the worst mean swings back by more than this share of its last move.
_SWING, _BRAKING, _LEAST_STEP = 0.5, 0.75, 0.2
# EP has converged when no mean moves by more than this many of its standard deviations.
_TOLERANCE = 2e-3
_MOST_SWEEPS = 200
# Most fits are done by then. A smooth carrier and the envelope can trade scale, and creep for thousands of sweeps.
_PLAIN_SWEEPS = 12
# In a cold start, the carrier is this much less certain than its own noise says.
_VAGUE_VARIANCE = 0.1


class Sites(NamedTuple):
    """Gaussian stand-ins exp(shift · f − precision · f² / 2) for the factors, as (sites, nodes)."""

    precision: np.ndarray
    shift: np.ndarray


class Smoothed(NamedTuple):
    """The marginals under `sites`, which differ from those asked for if some had to be `repaired`."""

    sites: Sites
    marginal: Gaussians
    log_normaliser: np.ndarray
    repaired: int


class Tilted(NamedTuple):
    """Of cavity × factor. Where that is not `proper`, the moments are the marginal's, and the site waits."""

    moments: Gaussians
    log_normaliser: np.ndarray
    proper: np.ndarray


class Extrapolation:
    """Anderson's acceleration of the sites' pull on the means of `about`, in units of their standard deviations."""

    def __init__(self, about: Gaussians) -> None:
        self._mean, self._sd, self._anderson = about.mean, np.sqrt(about.variance), Anderson()

    def beyond(self, old: Sites, new: Sites, step: float) -> Sites:
        before, after = ((sites.shift - sites.precision * self._mean) * self._sd for sites in (old, new))
        correction = self._anderson.correction(before, (after - before) / step, step)
        return Sites(new.precision, new.shift + correction / self._sd)


# From the cavities and the marginal means to the tilted moments and log normalisers.
Tilting = Callable[[Gaussians, np.ndarray], tuple[Gaussians, np.ndarray]]
# Independent chains, each with the weights of its sites.
Chains = Sequence[tuple[Chain, np.ndarray]]


def propagate(chains: Chains, sites: Sites, tilting: Tilting, core: slice, step: float) -> tuple[Gaussians, Report]:
    """Sweep until the means over `core` settle."""
    energies: list[float] = []
    repaired, converged, previous, last_move = 0, False, None, np.zeros_like(sites.shift)
    extrapolation: Extrapolation | None = None
    while not converged and len(energies) < _MOST_SWEEPS:
        smoothed = smooth(chains, sites)
        marginal = smoothed.marginal
        around, proper = cavity(marginal, smoothed.sites)
        tilted = _checked(*tilting(around, marginal.mean), proper, marginal)
        energies.append(float(energy(smoothed, around, tilted)[:, core].sum()))
        repaired += smoothed.repaired + int((~tilted.proper[:, core]).sum())
        sites = update(smoothed.sites, marginal, tilted.moments, step)
        if len(energies) >= _PLAIN_SWEEPS:
            extrapolation = extrapolation or Extrapolation(marginal)
            sites = extrapolation.beyond(smoothed.sites, sites, step)
        if previous is not None:
            move = (marginal.mean - previous) / np.sqrt(marginal.variance)
            converged = bool(np.abs(move[:, core]).max() < _TOLERANCE)
            step, last_move = step if extrapolation else _braked(step, move, last_move), move
        previous = marginal.mean
    return marginal, Report(converged, len(energies), tuple(energies), repaired)


def smooth(chains: Chains, sites: Sites) -> Smoothed:
    """If its negative sites make a chain improper, they are set to nothing."""
    parts, first = [], 0
    for chain, weights in chains:
        rows = slice(first, first := first + len(weights))
        precision, shift, repaired = sites.precision[rows], sites.shift[rows], 0
        smoother = Smoother(chain, weights, precision, shift)
        if not smoother.proper:
            kept = precision >= 0
            precision, shift, repaired = precision * kept, shift * kept, int((~kept).sum())
            smoother = Smoother(chain, weights, precision, shift)
        parts.append((precision, shift, smoother.mean, smoother.variance(), smoother.log_normaliser(), [repaired]))
    precision, shift, mean, variance, log_normaliser, repairs = map(np.concatenate, zip(*parts, strict=True))
    return Smoothed(Sites(precision, shift), Gaussians(mean, variance), log_normaliser, int(repairs.sum()))


def cavity(marginal: Gaussians, sites: Sites) -> tuple[Gaussians, np.ndarray]:
    """The marginal divided by its own site, and where that is proper. Elsewhere the marginal stands in."""
    precision = 1 / marginal.variance - sites.precision
    proper = precision > 0
    variance = np.divide(1, precision, out=marginal.variance.copy(), where=proper)
    return Gaussians(
        marginal.mean + (sites.precision * marginal.mean - sites.shift) * proper * variance, variance
    ), proper


def update(sites: Sites, marginal: Gaussians, tilted: Gaussians, step: float) -> Sites:
    """A share `step` of the way to the sites under which the marginals would have the tilted moments."""
    return Sites(
        sites.precision + step * (1 / tilted.variance - 1 / marginal.variance),
        sites.shift + step * (tilted.mean / tilted.variance - marginal.mean / marginal.variance),
    )


def energy(smoothed: Smoothed, around: Gaussians, tilted: Tilted) -> np.ndarray:
    """The terms of the Bethe free energy: −log ∫ prior × sites − Σ log (∫ cavity × factor / ∫ cavity × site)."""
    (precision, shift), (mean, variance) = smoothed.sites, smoothed.marginal
    log_site = (shift - precision * mean / 2) * mean - (around.mean - mean) ** 2 / around.variance / 2
    log_site += np.log(variance / around.variance) / 2
    return -smoothed.log_normaliser - tilted.proper * (tilted.log_normaliser - log_site)


def _checked(moments: Gaussians, log_normaliser: np.ndarray, proper: np.ndarray, marginal: Gaussians) -> Tilted:
    proper = proper & np.isfinite(log_normaliser) & (moments.variance > 0)
    if proper.all():
        return Tilted(moments, log_normaliser, proper)
    return Tilted(Gaussians(*np.where(proper, moments, marginal)), np.where(proper, log_normaliser, 0), proper)


def _braked(step: float, move: np.ndarray, last_move: np.ndarray) -> float:
    worst = np.abs(move).argmax()
    swings = move.flat[worst] * last_move.flat[worst] < -_SWING * last_move.flat[worst] ** 2
    return max(_BRAKING * step, _LEAST_STEP) if swings else step


def white_carrier_ep(posterior: Posterior, mode: Mode, core: slice) -> tuple[Gaussians, Report]:
    """The marginals of each site's functional, starting from Laplace's sites.

    A factor on a sum of softplus levels would need quadrature in several dimensions, so there the links keep their
    slopes at the mode.
    """
    processes = len(mode.z)
    bias = posterior.arguments(mode.z) - mode.expansion.at

    def tilting(around: Gaussians, guess: np.ndarray) -> tuple[Gaussians, np.ndarray]:
        mean, variance, log_normaliser = around.mean.copy(), around.variance.copy(), np.zeros_like(guess)
        for row, ridge in enumerate(posterior.ridge):  # A Gaussian factor, so it is taken in exactly.
            shrink = 1 / (1 + ridge * variance[row])
            log_normaliser[row] = (np.log(shrink) - ridge * shrink * mean[row] ** 2) / 2
            mean[row] *= shrink
            variance[row] *= shrink
        for row, site in enumerate(posterior.sites.values()):
            if site.factor:
                moved, link = (0.0, posterior.link.softplus_offset) if row < processes else (bias[row], None)
                tilted = site.factor.tilt(Gaussians(mean[row] + moved, variance[row]), guess[row] + moved, link)
                mean[row], variance[row] = tilted.moments.mean - moved, tilted.moments.variance
                log_normaliser[row] += tilted.log_normaliser
        # Far below the noise a factor would widen its cavity. Such negative sites never settle, so they stop at zero.
        return Gaussians(mean, np.minimum(variance, around.variance)), log_normaliser

    sites = Sites(mode.expansion.precision, mode.expansion.shift)
    return propagate([(posterior.chain, mode.expansion.weights)], sites, tilting, core, _WHITE_STEP)


def matern_carrier_ep(posterior: CarrierPosterior, sites: Sites, core: slice) -> tuple[Gaussians, Report]:
    """The marginals of the envelope's process and the carrier's, as (2, samples).

    The exponential node and the product node are one factor. Given x the carrier is c = y e^−x, so its tilted
    distribution is N(x; cavity) e^−x N(y e^−x; cavity), an integral over x alone.
    """
    samples, present, floor = posterior.samples, posterior.present, posterior.floor
    noise = np.array([[posterior.envelope_noise], [posterior.carrier_noise]])

    def tilting(around: Gaussians, guess: np.ndarray) -> tuple[Gaussians, np.ndarray]:
        spread = around.variance + noise
        x, c = map(Gaussians, around.mean, spread, strict=True)  # The chains' values plus the two noise terms.
        factor = Energy(floor.count, floor.energy + samples**2 / c.variance)
        tilted = factor.tilt(x, guess[posterior.ENVELOPE], cross=samples * c.mean / c.variance)
        mean = np.stack([tilted.moments.mean, np.where(present, samples * tilted.inverse.mean, c.mean)])
        variance = np.stack(
            [tilted.moments.variance, np.where(present, samples**2 * tilted.inverse.variance, c.variance)]
        )
        log_constant = (np.log(2 * math.pi * c.variance) + c.mean**2 / c.variance) * present / -2
        gain = around.variance / spread
        chains = Gaussians(around.mean + gain * (mean - around.mean), gain * (noise + gain * variance))
        return chains, np.stack([tilted.log_normaliser, log_constant])

    unit = np.ones((1, 1, 1))
    return propagate([(posterior.envelope, unit), (posterior.carrier, unit)], sites, tilting, core, _CARRIER_STEP)


def vague_sites(posterior: CarrierPosterior, x: np.ndarray) -> Sites:
    """A cold start from a rough log-envelope, with the carrier left loose enough not to settle on its errors."""
    precision = np.stack([2 * posterior.floor.count, posterior.present / (posterior.carrier_noise + _VAGUE_VARIANCE)])
    return Sites(precision, precision * np.stack([x, posterior.samples * np.exp(-x)]))


def sites_at_mode(posterior: CarrierPosterior, mode: Mode) -> Sites:
    """Sites whose marginals lie at the joint mode."""
    precision = np.stack([2 * posterior.floor.count, mode.expansion.precision[posterior.MISFIT]])
    return Sites(precision, precision * mode.z + pull_back(mode.expansion.weights, mode.expansion.slope))
