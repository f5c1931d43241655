"""The prior of each envelope, from a time-scale or in the papers' own terms."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pad_cli.model.kernels import ORDERS, Matern
from pad_cli.model.links import NEUTRAL_OFFSET, Link
from pad_cli.settings import Settings

# The length-scale that stands for no modulation at all, where infinity cannot be stored.
UNENDING_S = 1e9


@dataclass(frozen=True)
class Level:
    """One envelope's prior, and the Fisher information per second that the data hold about its logarithm.

    Under a time-scale only their ratio is fixed. A `stated` prior is fixed by itself. A `tonal` carrier is far
    steadier than noise. `ridge` is a further prior precision at each node.
    """

    prior: Matern
    information: float
    timescale_s: float
    stated: bool = False
    learned: bool = False
    flat: bool = False
    tonal: bool = False
    ridge: float = 0.0

    def deflated(self, dispersion: float) -> "Level":
        """The same response, with `dispersion` times fewer independent observations."""
        if self.stated:
            return self
        prior = self.prior if self.flat else replace(self.prior, variance=self.prior.variance * dispersion)
        return replace(self, prior=prior, information=self.information / dispersion, ridge=self.ridge / dispersion)

    def flattened(self) -> "Level":
        return replace(self, prior=Matern.flat(self.prior.order), flat=True)


def link_of(settings: Settings) -> Link:
    if settings.link == "exp":
        return Link()
    return Link(NEUTRAL_OFFSET if settings.link_offset is None else settings.link_offset)


def from_timescales(
    settings: Settings, effective_rate: float, timescales_s: Sequence[float], length_scales_s: Sequence[float] = ()
) -> list[Level]:
    """Levels with the given responses. A length-scale of 0 is the usual one, and an unending one means flat."""
    order, gain = ORDERS[settings.kernel], link_of(settings).slope_at_zero ** 2
    levels, information = [], 2 * effective_rate
    for index, timescale_s in enumerate(timescales_s):
        length_scale_s = length_scales_s[index] if length_scales_s else 0.0
        prior = Matern.from_timescale(order, timescale_s, information * gain, length_scale_s)
        level = Level(prior, information, timescale_s, learned=length_scale_s > 0)
        levels.append(level.flattened() if length_scale_s >= UNENDING_S else level)
        information = 4 / timescale_s  # An envelope takes about two independent values in a time-scale.
    return levels


def from_priors(settings: Settings, effective_rate: float) -> list[Level]:
    """The levels that a preset states. To each one, the faster levels are noise."""
    gain = link_of(settings).slope_at_zero ** 2
    levels, information = [], 2 * effective_rate
    for length_scale_s, variance in zip(settings.length_scale or (), settings.variance or (), strict=True):
        prior = Matern.from_length_scale(ORDERS[settings.kernel], length_scale_s, variance)
        levels.append(Level(prior, information, prior.timescale_s(information * gain), stated=True))
        information = 1 / (1 / information + gain * float(prior.spectrum(0.0)))
    return levels


def smoothness_posterior(
    level: Level, step_s: float, relative_sd: float, sum_squares: float, sum_products: float
) -> tuple[Level, float, float]:
    """The mean and standard deviation of AR(1)'s λ given z (Turner and Sahani 2007, equation 11).

    With λ integrated out, the gradient of log p(z) is that of a chain at λ's posterior mean, less z times λ's
    posterior variance over σ². The level returned is that chain and that ridge.
    """
    prior_mean = math.exp(-level.prior.decay * step_s)
    prior_variance = (relative_sd * (1 - prior_mean)) ** 2
    innovation = level.prior.variance * (1 - prior_mean**2)
    total = innovation + prior_variance * sum_squares
    mean = (prior_variance * sum_products + prior_mean * innovation) / total
    variance = prior_variance * innovation / total
    stable = min(max(mean, 1e-9), 1 - 1e-3 * (1 - prior_mean))
    prior = Matern(1, -math.log(stable) / step_s, innovation / (1 - stable**2))
    return replace(level, prior=prior, ridge=variance / innovation), mean, math.sqrt(variance)
