"""Envelopes at several time-scales (Turner and Sahani 2007, section 4), one from another or all together.

A running envelope is the product of one level and all slower ones. The first is the sound's whole envelope.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pad_cli.inference import ringing
from pad_cli.inference.lanes import Lane
from pad_cli.inference.map import find_mode
from pad_cli.inference.methods import Solver
from pad_cli.inference.observations import observe, widened_in_gaps
from pad_cli.inference.report import Report
from pad_cli.inference.single import LevelFit, fit_level
from pad_cli.inference.windows import Window, fit_windows, margin_for
from pad_cli.model.cascades import product_of_levels, tied_envelopes
from pad_cli.model.envelopes import Curve, Curves, Envelopes
from pad_cli.model.factors import Energy
from pad_cli.model.model import Coupling, Model
from pad_cli.numerics.signals import Grid, Signal
from pad_cli.numerics.smoother import Chain
from pad_cli.numerics.workspace import Spool, Workspace
from pad_cli.sound.power import PARTLY_PRESENT, floor_under

# In a gap the levels stay tied by this share of the usual weight.
_LEAST_TIE = 0.05


class LaneFit(NamedTuple):
    """All levels of a lane. `running` has the running envelopes of the recursive fit; a baseline has none."""

    envelopes: Envelopes
    report: Report
    running: Sequence[LevelFit] = ()


def running_lane(lane: Lane, fit: LevelFit, exponent: float, work: Workspace) -> Lane:
    """A lane's fitted envelope as the lane to demodulate next."""
    grid = fit.envelopes.grid
    power = lane.on(grid).power

    def fetch(start: int, stop: int) -> np.ndarray:
        present = power.read(start, stop).coverage >= PARTLY_PRESENT
        return np.where(present, np.exp(exponent / 2 * fit.envelopes.logs(start, stop)[0]), np.nan)

    signal = Signal(grid.nodes, 1 / grid.step_s, fetch, has_gaps=True)
    running = Lane.of(signal, Grid(signal.frames, signal.rate, 1), work, unit=1.0, exponent=exponent)
    return replace(running, edits=lane.edits // grid.hop)


def fit_cascade(lane: Lane, model: Model, solver: Solver) -> LaneFit:
    """A joint fit starts from the recursive one."""
    first, *slower = model.levels(lane.independent_rate)
    joint = bool(slower) and model.coupling is not Coupling.RECURSIVE
    recursion = solver.by_mode if joint else solver
    running, latest = [fit_level(lane, first, model, recursion)], lane
    if not slower:
        return LaneFit(running[0].envelopes, running[0].report, running)
    for level in slower:
        latest = running_lane(latest, running[-1], model.coupling.exponent, solver.work)
        level = level.flattened() if lane.signal.duration_s < level.timescale_s else level
        running.append(fit_level(latest, level, model, recursion))
    lane = lane.on(running[0].envelopes.grid)
    curves, report = _fit_jointly(lane, running, model, solver) if joint else _divide(running, solver.work)
    timescales_s = tuple(fit.level.timescale_s for fit in running)
    return LaneFit(Envelopes(lane.grid, curves, lane.scale, timescales_s, lane.edge_samples), report, running)


def _running_logs(running: Sequence[LevelFit], window: Window, curve: Curve = "centre") -> np.ndarray:
    """A curve of every running envelope at the finest nodes, as (levels, nodes)."""
    times_s = np.arange(window.start, window.stop) * running[0].envelopes.grid.step_s
    return np.concatenate([fit.envelopes.logs_at(times_s / fit.envelopes.grid.step_s, curve) for fit in running])


def _ratios(running_logs: np.ndarray) -> np.ndarray:
    """The levels' logs from the running envelopes'."""
    return -np.diff(running_logs, axis=0, append=0)


def _divide(running: Sequence[LevelFit], work: Workspace) -> tuple[dict[str, Spool], Report]:
    """Each level is a running envelope over the next, and has the errors of both."""

    def of_ratios(errors: np.ndarray) -> np.ndarray:
        return np.concatenate([np.hypot(errors[:-1], errors[1:]), np.abs(errors[-1:])])

    def solve(window: Window) -> tuple[dict[str, np.ndarray], Report]:
        logs = _running_logs(running, window)
        below, above = (of_ratios(_running_logs(running, window, end) - logs) for end in ("lower", "upper"))
        centre, sd = _ratios(logs), of_ratios(_running_logs(running, window, "sd"))
        return Curves(centre, centre - below, centre + above, sd)._asdict(), Report()

    return fit_windows(running[0].envelopes.grid, 0, solve, work)[0], sum((fit.report for fit in running), Report())


def _fit_jointly(
    lane: Lane, running: Sequence[LevelFit], model: Model, solver: Solver
) -> tuple[dict[str, Spool], Report]:
    grid, levels = lane.grid, [fit.level for fit in running]
    per_timescale = [level.timescale_s / grid.step_s for level in levels]
    chain = Chain.stack([level.prior.chain(grid.step_s) for level in levels])
    # A ridge is a precision for each node, so it shrinks with the step.
    ridge = tuple(fit.level.ridge * grid.step_s / fit.envelopes.grid.step_s for fit in running if model.smoothness_sd)

    def solve(window: Window) -> tuple[dict[str, np.ndarray], Report]:
        observations, start = observe(lane, window, levels[0]), _running_logs(running, window)
        weights = [
            np.maximum(observations.coverage, _LEAST_TIE) * level.information * grid.step_s for level in levels[1:]
        ]
        broken = chain.broken(observations.breaks, levels[0].jump)
        if model.coupling is Coupling.PRODUCT:
            posterior, start = (
                product_of_levels(broken, model.link, observations.factors, weights, ridge),
                _ratios(start),
            )
        else:
            floors = list(map(_floor, np.exp(start), weights, per_timescale[1:], strict=False))
            posterior = tied_envelopes(broken, observations.factors, floors, weights, ridge)
        mode = find_mode(posterior, model.link.inverse(start))
        curves, report = solver.curves(posterior, mode, window)
        if model.keeps_to_the_data and not levels[0].is_flat:  # The fastest level takes the whole envelope's horns off.
            change = ringing.correction(observations, mode.z[0], per_timescale[0])[window.core]
            curves = curves.moved(np.eye(len(levels), 1) * change)
        return widened_in_gaps(curves, observations.coverage, window.core, per_timescale)._asdict(), report

    return solver.over_windows(grid, max(margin_for(level, grid) for level in levels), solve)


def _floor(faster: np.ndarray, weight: np.ndarray, per_timescale: float) -> Energy:
    """In digital silence, what the faster running envelope lacks to hold the slower one above the floor."""
    lacking = floor_under(faster, per_timescale, exponent=1.0) - faster
    return Energy(np.zeros_like(weight), weight * lacking.clip(0), exponent=1.0)
