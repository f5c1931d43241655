"""One channel from samples to a decomposition. Each step returns what it learned, and changes nothing."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pad_cli.background.noise import Noise, Passed
from pad_cli.background.separation import Sound, noise_of, separate
from pad_cli.errors import InputError
from pad_cli.inference.baselines import Baseline
from pad_cli.inference.cascade import LaneFit, fit_cascade
from pad_cli.inference.lanes import Banded, Broadband, Lane, Split, band_of
from pad_cli.inference.matern_carrier import fit_matern_carrier
from pad_cli.inference.methods import Laplace, Solver
from pad_cli.inference.report import Report
from pad_cli.inference.single import LevelFit, fit_level, grid_of
from pad_cli.learning.carriers import Whitening, learn_matern, whiten, without_matern_colour
from pad_cli.learning.edges import with_edges
from pad_cli.learning.narrow import narrow_dispersion
from pad_cli.learning.sharpness import learn_edges
from pad_cli.learning.timescales import Learning, learn_timescales, without_padding
from pad_cli.model.levels import Basis, Timescale
from pad_cli.model.model import MaternCarrier, Model
from pad_cli.numerics.signals import Grid, Signal
from pad_cli.numerics.workspace import Workspace
from pad_cli.options.settings import Learned
from pad_cli.options.units import AUTO
from pad_cli.sound.power import grid_for
from pad_cli.tasks.envelope.decomposition import Decomposition, FittedLane
from pad_cli.tasks.envelope.plan import Plan, check_cost

# For a first look, when the time-scale has yet to be learned.
_PILOT_TIMESCALE_S, _PILOT_SAMPLES = 0.05, 64
# On fewer nodes than this, most of a fit's time goes to the interpreter, which threads cannot share.
_THREADED_NODES = 4000


def decompose(signal: Signal, noise_source: Signal | None, plan: Plan, channels: int, work: Workspace) -> Decomposition:
    """`channels` is how many such calls the recording needs, for the estimate of HMC's time."""
    lane_count = channels * (plan.bank.count if plan.bank else 1)
    if not plan.search:
        check_cost(plan.model, plan.method, signal, lane_count)
    sound = (
        Sound.as_it_is(signal, work)
        if plan.model.literal and not plan.drift_hz
        else separate(signal, plan.drift_hz, work)
    )
    split = _split(sound, plan, work)
    if isinstance(plan.method, Baseline):
        if plan.method.is_instantaneous and not plan.bank:
            split.keep_waves(analytic=True)
        envelopes = plan.method.fit(split, plan.model.levels(signal.rate)[0].timescale_s, work)
        fitted = [FittedLane(LaneFit(found, Report())) for found in envelopes]
        return Decomposition(sound, plan, split, Learning(plan.model), fitted)

    recalled = _recalled_by_lane(plan.learned, len(split.lanes))
    whitenings, learning = _learn(sound, split.lanes, recalled, plan, _suited_to(split.lanes[0].grid, work))
    check_cost(learning.model, plan.method, signal, lane_count)
    grid = grid_of(learning.model.levels(signal.rate)[0], signal)
    lanes = [whitening.lane.on(grid) for whitening in whitenings]
    # Between learned edges the sound is in pieces, which are too short to show a narrow band's wander.
    if len(lanes) == 1 and learning.model.keeps_to_the_data and not learning.model.edge_timescale_s:
        lanes = [_allowing_for_narrow_noise(lanes[0], learning.model)]
    noise, passed = _noise(sound, noise_source, split, plan, work)
    solver = Solver(plan.method, work, intervals=plan.intervals)

    def fit_lane(index: int) -> FittedLane:
        fit, carrier = _fit(lanes[index].under(passed[index]), learning.model, recalled[index], solver)
        return FittedLane(fit, passed[index], whitenings[index], carrier)

    lanes[0].pool(grid)  # All are pooled at once, before the threads ask.
    in_turn = len(lanes) == 1 or plan.method.serial_nodes or plan.model.carrier
    fitted = list((work.alone() if in_turn else _suited_to(grid, work)).map(fit_lane, range(len(lanes)), "fitting"))
    return Decomposition(sound, plan, split, learning, fitted, noise)


def _suited_to(grid: Grid, work: Workspace) -> Workspace:
    return work if grid.nodes > _THREADED_NODES else work.alone()


def _allowing_for_narrow_noise(lane: Lane, model: Model) -> Lane:
    dispersion = narrow_dispersion(lane, model.levels(lane.signal.rate)[0].timescale_s)
    return replace(
        lane, least_dispersion=max(lane.least_dispersion, dispersion * lane.independent_rate / lane.signal.rate)
    )


def _split(sound: Sound, plan: Plan, work: Workspace) -> Split:
    """The lanes are first pooled where the fit will need them, if that is known."""
    signal = sound.signal
    if plan.search:
        grid = grid_for(signal, _PILOT_TIMESCALE_S)
    else:
        level = plan.model.levels(signal.rate)[0]
        grid = (
            plan.method.grid(signal, level.timescale_s) if isinstance(plan.method, Baseline) else grid_of(level, signal)
        )
    unit = math.sqrt(plan.model.carrier_variance) if plan.model.literal else None
    return Banded(sound, plan.bank, grid, work, unit) if plan.bank else Broadband(sound, grid, work, unit)


def _recalled_by_lane(learned: Learned, count: int) -> Sequence[Learned]:
    if learned.bands and len(learned.bands) != count:
        raise InputError(
            f"the record has the carriers of {len(learned.bands)} bands; give --carrier to learn them again"
        )
    return learned.bands or [learned if count == 1 else Learned()] * count


def _mode(lane: Lane, model: Model, work: Workspace, intervals: bool = True) -> LevelFit:
    """The fastest running envelope under a white carrier, by MAP."""
    return fit_level(lane, model.levels(lane.independent_rate)[0], model, Solver(Laplace(), work, intervals=intervals))


def _learn(
    sound: Sound, lanes: Sequence[Lane], recalled: Sequence[Learned], plan: Plan, work: Workspace
) -> tuple[list[Whitening], Learning]:
    """Each lane's carrier, and the time-scales and edges that all share. With bands, those are their sum's."""

    def learn(lane: Lane) -> Learning:
        return learn_timescales(lane, plan.model, plan.search, work) if plan.search else Learning(plan.model)

    whole = lanes[0]
    if plan.bank and len(lanes) > 1:
        whole = replace(Lane.of(band_of(sound.signal, plan.bank.as_one, 0), whole.grid, work), edits=whole.edits)
    learning, whitenings = learn(whole), [Whitening(lane) for lane in lanes]
    if plan.carrier in ("ar", AUTO):
        # A coloured carrier's wander can hide modulation that shows once it is whitened.
        pilot_s = (
            _pilot_s(whole.signal) if _is_flat(learning) else learning.model.levels(whole.signal.rate)[0].timescale_s
        )
        pilot = replace(learning.model, timescales=(Timescale(pilot_s),))
        whitenings = [
            whiten(
                lane,
                learning.spectra if lane is whole else None,
                pilot_s,
                lambda own: _mode(own, pilot, work, intervals=False).envelopes,
                np.array(known.carrier_ar) if known.carrier_ar else None,
                plan.carrier != AUTO,
                work,
            )
            for lane, known in zip(lanes, recalled, strict=True)
        ]
        if len(lanes) == 1 and not whitenings[0].declined:
            relearned = learn(whitenings[0].lane)
            if plan.carrier == AUTO and _is_flat(relearned):  # The plain mean square is then the better estimate.
                whitenings = [Whitening(whole)]
            else:
                whole, learning = whitenings[0].lane, relearned
    if plan.search and plan.model.carrier:
        learning = learn(without_matern_colour(whole, _mode(whole, learning.model, work).envelopes, plan.model, work))
    if learning.spectra and plan.edges != "smooth" and not _is_flat(learning):
        first, *slower = learning.choices
        longest_s = min([first.candidates_s[-1], *(choice.timescale.seconds / 2 for choice in slower)])
        if sharp := learn_edges(without_padding(whole, work), learning.model, learning.spectra, longest_s, work):
            learning = Learning(sharp[0], (sharp[1], *slower))
    elif learning.spectra and plan.edges != "smooth" and len(whole.edits):  # It is flat between its edits.
        learning = learning._replace(model=replace(learning.model, sharp=True, edge_timescale_s=_pilot_s(whole.signal)))
    return whitenings, learning


def _is_flat(learning: Learning) -> bool:
    return any(timescale.basis is Basis.FLAT for timescale in learning.model.timescales)


def _pilot_s(signal: Signal) -> float:
    return max(_PILOT_TIMESCALE_S, _PILOT_SAMPLES / signal.rate)


def _noise(
    sound: Sound, source: Signal | None, split: Split, plan: Plan, work: Workspace
) -> tuple[Noise | None, Sequence[Passed]]:
    """The noise, unless there is none or a record has it already, and what each lane gets of it."""
    if plan.noise is None:
        return None, [Passed(0.0)] * len(split.lanes)
    if source or plan.noise != AUTO or not plan.learned.noise:
        noise = noise_of(sound, plan.noise, source, work)
        return noise, split.noise_in_lanes(noise)
    if len(plan.learned.noise) != len(split.lanes):
        raise InputError(
            f"the record has the noise of {len(plan.learned.noise)} bands; give --noise auto to learn it again"
        )
    return None, list(map(Passed, plan.learned.noise))


def _fit(lane: Lane, model: Model, recalled: Learned, solver: Solver) -> tuple[LaneFit, MaternCarrier | None]:
    if model.sharp:
        finder = replace(model, timescales=(Timescale(model.edge_timescale_s),)) if model.edge_timescale_s else model
        lane = with_edges(lane, finder.levels(lane.independent_rate)[0], finder, solver.work)
    if not model.carrier:
        return fit_cascade(lane, model, solver), None
    known = replace(model.carrier, length_scale_s=model.carrier.length_scale_s or recalled.carrier_length_scale_s)
    white = _mode(lane, model, solver.work)
    carrier = learn_matern(lane, white.envelopes, replace(model, carrier=known))
    return fit_matern_carrier(lane, white, replace(model, carrier=carrier), solver), carrier
