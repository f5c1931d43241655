"""The one place where settings become a model and a method, and where a recording is checked against them."""

import math
from dataclasses import dataclass, replace

from pad_cli.background.drift import drift_hz_of
from pad_cli.errors import InputError
from pad_cli.inference import hmc, matern_carrier
from pad_cli.inference.baselines import Baseline, Hilbert, LowPassedHilbert, RunningRms, SquareAndLowPass
from pad_cli.inference.methods import ExpectationPropagation, HamiltonianMonteCarlo, Laplace, Method
from pad_cli.inference.single import grid_of
from pad_cli.inference.windows import margin_for
from pad_cli.learning.timescales import LEAST_SAMPLES, MOST_JOINT_RATIO, Search
from pad_cli.model.kernels import ORDERS, Matern
from pad_cli.model.levels import Timescale
from pad_cli.model.links import NEUTRAL_OFFSET, Link
from pad_cli.model.model import Coupling, MaternCarrier, Model
from pad_cli.numerics.signals import Grid, Signal
from pad_cli.options.settings import Learned, Settings
from pad_cli.options.units import AUTO, format_seconds
from pad_cli.sound.banks import Filterbank, filterbank
from pad_cli.tasks.envelope.learned import recalled_timescales
from pad_cli.tasks.envelope.table import table_rate

# The white share of a Matérn carrier, as in the 2023 paper's synthetic experiment.
DEFAULT_CARRIER_NOISE = 0.1
_LONGEST_SAMPLING_S = 120.0


@dataclass(frozen=True)
class Plan:
    """What to do with one channel.

    Attributes:
        search: Where to look for the time-scales, if the model has none yet.
        carrier, edges: As in the settings. A carrier is AUTO only where that choice is still to be made.
        drift_hz: What is slower than this is drift, if anything is.
        noise: The RMS of white noise, or AUTO to measure each lane's.
        learned: What a record has learned already.
        intervals: Whether they will be read.
    """

    model: Model
    method: Method | Baseline
    bank: Filterbank | None
    search: Search | None
    carrier: str
    edges: str
    drift_hz: float | None
    noise: float | str | None
    learned: Learned
    intervals: bool


def plan_of(settings: Settings, learned: Learned, rate: float, intervals: bool = True) -> Plan:
    model, search = model_of(settings), None
    if settings.learns_timescales and learned.timescales_s:
        model = replace(model, timescales=recalled_timescales(learned, settings.envelopes))
        if learned.edge_timescale_s:
            model = replace(model, sharp=True, edge_timescale_s=learned.edge_timescale_s)
    elif settings.learns_timescales:
        search = Search(settings.envelopes, settings.timescale_range)
    if not search:
        _check_timescales(model, rate)
    carrier = settings.carrier
    if carrier == AUTO and not search:  # The record has chosen.
        carrier = "ar" if learned.carrier_ar and learned.sample_rate == rate else "white"
    if settings.carrier == AUTO and (settings.noise is not None or (settings.bands or 1) > 1):
        carrier = "white"  # Whitening does not go with noise, and a band of many has little colour to take out.
    if carrier == "ar" and learned.sample_rate not in (None, rate):
        raise InputError(
            f"the record's AR carrier was learned at {learned.sample_rate:g} Hz, not {rate:g} Hz; "
            "give --carrier ar to learn it again"
        )
    method = _method_of(settings, model, rate)
    bank, drift_hz = filterbank(settings, rate), drift_hz_of(settings, rate)
    return Plan(model, method, bank, search, carrier, settings.edges, drift_hz, settings.noise, learned, intervals)


def model_of(settings: Settings) -> Model:
    order, variance, carrier = ORDERS[settings.kernel], settings.carrier_variance or 1.0, None
    offset = NEUTRAL_OFFSET if settings.link_offset is None else settings.link_offset
    stated = zip(settings.length_scale or (), settings.variance or (), strict=True)
    if settings.carrier == "matern":
        share = (settings.carrier_noise or 0) / variance or DEFAULT_CARRIER_NOISE
        carrier = MaternCarrier(share, settings.envelope_noise or 0.0, settings.carrier_length_scale)
    return Model(
        order=order,
        link=Link(offset if settings.link == "softplus" else None),
        timescales=tuple(map(Timescale, settings.given_timescales)),
        stated=tuple(Matern.from_length_scale(order, *prior) for prior in stated),
        effective_rate=settings.effective_rate or math.inf,
        sharp=settings.edges == "sharp",
        smoothness_sd=settings.smoothness_sd,
        coupling=_coupling_of(settings),
        carrier=carrier,
        carrier_variance=variance,
        literal=settings.is_literal,
    )


def _coupling_of(settings: Settings) -> Coupling:
    """Settings in the papers' own terms, the softplus link or stated priors, mean the 2007 paper's joint model."""
    if settings.fit != "joint":
        return Coupling.RECURSIVE
    return Coupling.PRODUCT if settings.link == "softplus" or settings.length_scale else Coupling.TIED


def _method_of(settings: Settings, model: Model, rate: float) -> Method | Baseline:
    match settings.method:
        case "map":
            return Laplace()
        case "ep":
            return ExpectationPropagation()
        case "hmc":
            return HamiltonianMonteCarlo(hmc.Budget(settings.chains, settings.draws, settings.seed))
        case "slp":
            return SquareAndLowPass()
        case "rms":
            return RunningRms()
        case "hilbert-lowpass":
            return LowPassedHilbert()
    return Hilbert(table_rate(settings, model.levels(rate)[0].timescale_s, rate), settings.power or 1.0)


def _check_timescales(model: Model, rate: float) -> None:
    levels = model.levels(rate)
    if model.timescales and levels[0].timescale_s * rate <= 2:
        raise InputError(
            f"the cut-off of {1 / levels[0].timescale_s:g} Hz is not below half the sample rate of {rate:g} Hz; "
            f"give a timescale of at least {LEAST_SAMPLES / rate:g} s"
        )
    if model.coupling is not Coupling.RECURSIVE and levels[-1].timescale_s > MOST_JOINT_RATIO * levels[0].timescale_s:
        raise InputError(f"a joint fit takes time-scales at most {MOST_JOINT_RATIO} times apart; use --fit recursive")


def check_cost(model: Model, method: Method | Baseline, signal: Signal, lanes: int) -> None:
    """Refuse a fit that would take too long or too much memory. `lanes` counts those of every channel."""
    levels = model.levels(signal.rate)
    if isinstance(method, HamiltonianMonteCarlo):
        estimate_s = method.budget.seconds(grid_of(levels[0], signal).nodes * lanes * len(levels))
        if estimate_s > _LONGEST_SAMPLING_S:
            fits_s = 0.9 * signal.duration_s * _LONGEST_SAMPLING_S / estimate_s
            raise InputError(
                f"sampling {format_seconds(signal.duration_s)} by HMC would take about {format_seconds(estimate_s)}; "
                f"take an excerpt with --duration {float(f'{fits_s:.2g}'):g}, or use --method ep"
            )
    if model.carrier:
        margin = margin_for(levels[0], Grid(signal.frames, signal.rate, 1))
        longest_s = matern_carrier.LONGEST_MARGIN / matern_carrier.LEAST_MARGIN_TIMESCALES / signal.rate
        if min(margin, signal.frames) > matern_carrier.LONGEST_MARGIN and levels[0].timescale_s > longest_s:
            raise InputError(
                f"at this sample rate a Matérn carrier takes time-scales up to {format_seconds(longest_s)}; "
                "use --carrier ar or white"
            )
