"""A model as a value: y = carrier × Π link(z_m), with a Matérn process z_m for each level."""

import functools
import math
from dataclasses import dataclass, field, replace
from enum import Enum

from pad_cli.model.kernels import Matern
from pad_cli.model.levels import Level, Timescale
from pad_cli.model.links import Link


class Coupling(Enum):
    """How the levels of a cascade hang together. A running envelope is the product of a level and all slower ones."""

    RECURSIVE = "each running envelope is the envelope of the one before"
    TIED = "the running envelopes have the priors, and are estimated together"
    PRODUCT = "the levels have independent priors (Turner and Sahani 2007, section 4)"

    @property
    def exponent(self) -> float:
        """A slower running envelope is the local mean of the faster one raised to this power.

        Tied with a mean square instead, the slow level would follow the few loudest moments, and both levels would
        be half a decibel less accurate on draws from the model.
        """
        return 1.0 if self is Coupling.TIED else 2.0


@dataclass(frozen=True)
class MaternCarrier:
    """A Matérn-5/2 process plus white noise (Nguyen et al. 2023, equations 18 and 19).

    Attributes:
        noise_share: σc², as a share of the process's variance.
        envelope_noise: σx².
        length_scale_s: None until it is learned.
        variance: In the units of the lane's pooled power.
    """

    noise_share: float
    envelope_noise: float = 0.0
    length_scale_s: float | None = None
    variance: float = 1.0

    @property
    def prior(self) -> Matern:
        assert self.length_scale_s
        return Matern.from_length_scale(3, self.length_scale_s, self.variance)


@dataclass(frozen=True)
class Model:
    """Levels run from the fastest to the slowest. They have `timescales`, or `stated` priors, or are yet to be learned.

    Attributes:
        order: Of the Matérn kernel: 1, 2 or 3.
        effective_rate: The most independent samples a second that count against a stated prior.
        sharp: Whether the fastest level may jump.
        edge_timescale_s: The time-scale at which its edges are looked for, if that is faster than its own.
        smoothness_sd: To integrate out AR(1)'s λ, the spread of its prior as a share of 1 − λ.
        carrier: None for a white one.
        literal: Whether the input is taken at its word, with no rescaling, no offset and no dispersion.
    """

    order: int = 3
    link: Link = field(default_factory=Link)
    timescales: tuple[Timescale, ...] = ()
    stated: tuple[Matern, ...] = ()
    effective_rate: float = math.inf
    sharp: bool = False
    edge_timescale_s: float | None = None
    smoothness_sd: float | None = None
    coupling: Coupling = Coupling.RECURSIVE
    carrier: MaternCarrier | None = None
    carrier_variance: float = 1.0
    literal: bool = False

    @property
    def keeps_to_the_data(self) -> bool:
        """Whether a fit's ringing is taken out. A model in the papers' own terms is left as they have it."""
        return self.link.is_exp and not self.stated

    def levels(self, independent_rate: float) -> list[Level]:
        """For data with this many independent samples a second."""
        return list(_levels(self, independent_rate))

    def _from_timescales(self, independent_rate: float) -> list[Level]:
        levels: list[Level] = []
        information, gain = 2 * independent_rate, self.link.slope_at_zero**2
        for timescale in self.timescales:
            prior = Matern.from_timescale(self.order, timescale.seconds, information * gain, timescale.length_scale_s)
            level = Level(prior, information, timescale.seconds, timescale.basis, unseen_sd=timescale.unseen_sd)
            level = level if levels else replace(level, resolution_s=self.edge_timescale_s or math.inf)
            levels.append(level.flattened() if level.is_flat else level)
            information = 4 / timescale.seconds  # An envelope takes about two independent values in a time-scale.
        return levels

    def _from_priors(self, independent_rate: float) -> list[Level]:
        """To each level, the faster ones are noise."""
        levels = []
        information, gain = 2 * min(self.effective_rate, independent_rate), self.link.slope_at_zero**2
        for prior in self.stated:
            levels.append(Level(prior, information, prior.timescale_s(information * gain), fixed=True))
            information = 1 / (1 / information + gain * float(prior.spectrum(0.0)))
        return levels


@functools.lru_cache(256)
def _levels(model: Model, independent_rate: float) -> list[Level]:
    return model._from_priors(independent_rate) if model.stated else model._from_timescales(independent_rate)
