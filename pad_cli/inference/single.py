"""One envelope under a white carrier, by MAP, EP or HMC."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pad_cli.inference import dispersion, ringing
from pad_cli.inference.lanes import Lane
from pad_cli.inference.map import Mode, find_mode
from pad_cli.inference.methods import Solver
from pad_cli.inference.observations import Observations, faded_in_gaps, observe, opened_under_noise, widened_in_gaps
from pad_cli.inference.report import Report
from pad_cli.inference.windows import MEMORY_TIMESCALES, Window, margin_for
from pad_cli.model.envelopes import Envelopes
from pad_cli.model.levels import Level, Smoothness, smoothness_posterior
from pad_cli.model.model import Model
from pad_cli.model.posterior import Posterior, pull_back
from pad_cli.numerics.signals import Grid, Signal
from pad_cli.numerics.workspace import node_blocks
from pad_cli.sound.power import grid_for

# In one time-scale: four independent samples' worth. With less, as for a lone click, the envelope's posterior has so
# long a tail that its mean says nothing.
_LEAST_INFORMATION = 8.0
# A flat level is solved in one piece, so its nodes must not grow in number with the recording.
_MOST_FLAT_TIMESCALES = 1000
_SMOOTHNESS_ROUNDS = 20
# λ has settled when it moves by less than this many of its posterior standard deviations.
_SMOOTHNESS_TOLERANCE = 0.05


class LevelFit(NamedTuple):
    """`level` has the information that the data were found to hold."""

    envelopes: Envelopes
    report: Report
    level: Level
    dispersion: float
    smoothness: Smoothness | None = None


def grid_of(level: Level, signal: Signal) -> Grid:
    timescale_s = dispersion.measured_at_s(level, signal.duration_s)
    return grid_for(signal, max(timescale_s, signal.duration_s / _MOST_FLAT_TIMESCALES * level.is_flat))


def fit_level(lane: Lane, level: Level, model: Model, solver: Solver) -> LevelFit:
    """The mode first. It does not depend on the dispersion, and its residuals give EP and HMC theirs."""
    lane, duration_s = lane.on(grid_of(level, lane.signal)), lane.signal.duration_s
    if duration_s < level.timescale_s and not model.literal:
        level = level.flattened()
    level = _bounded(level, duration_s)
    first = solver.by_mode if solver.method.averages else solver
    fit = _fit_once(lane, level, model, first)
    if model.smoothness_sd and not level.is_flat:
        fit = _integrate_smoothness(lane, fit, model, first)
    if not solver.method.averages:
        return fit
    deflated = replace(lane, least_dispersion=lane.least_dispersion * fit.level.information / level.information)
    refined = _fit_once(deflated, fit.level, model, solver)
    return fit._replace(envelopes=refined.envelopes, report=refined.report)


def _bounded(level: Level, duration_s: float) -> Level:
    return level.deflated(min(level.information * min(level.timescale_s, duration_s) / _LEAST_INFORMATION, 1.0))


def _fit_once(lane: Lane, level: Level, model: Model, solver: Solver) -> LevelFit:
    grid, link = lane.grid, model.link
    per_timescale = level.timescale_s / grid.step_s
    least = max(lane.least_dispersion, dispersion.LEAST_DISPERSION)
    keeps_to_the_data = model.keeps_to_the_data and not level.is_flat

    def solve(window: Window) -> tuple[dict[str, np.ndarray], Report]:
        observations, core = observe(lane, window, level), window.core
        posterior = Posterior.of_one(
            level.chain(grid.step_s, observations.breaks), link, observations.factors, level.ridge
        )
        mode = find_mode(posterior, link.inverse(observations.rough_log_envelope[None]))

        logs, gain = link.log(mode.z)
        score = mode.expansion.slope[posterior.row("data")]
        noise = np.full(len(score), observations.data.noise)
        if lane.noise:  # That slope is then in the log-envelope, not in z, and the noise takes its share.
            score, gain = score * gain[0], gain / (1 + noise * np.exp(-2 * logs))
        information = observations.informative * (level.information * grid.step_s * gain[0] ** 2)
        residuals = dispersion.residual_power(score, information, level, grid)
        observed, expected = (float(part[core].sum()) for part in residuals)
        correction = ringing.correction(observations, logs[0], per_timescale)[core] if keeps_to_the_data else 0.0
        if not (solver.intervals or solver.method.averages):
            report = Report(mode.converged, mode.iterations, observed=observed, expected=expected)
            return {"centre": logs[:, core] + correction}, report

        local = dispersion.local_dispersion(residuals, level, grid, window, least)
        inflation = faded_in_gaps(local.dispersion, observations.coverage, core, per_timescale)
        curves, report = solver.curves(posterior, mode, window, 1.0 if model.literal else inflation)
        if report.free_energy:
            report = report.with_energy(_energy_left_out(lane, level, observations, mode, logs[0], core))
        if keeps_to_the_data:
            curves, clean = curves.moved(correction), np.maximum(observations.power - noise, 0)
            curves = ringing.reaching_the_data(curves, clean, local.misfit, core, per_timescale, lane.exponent)
        curves = opened_under_noise(curves, noise[core]) if lane.noise else curves
        curves = curves.widened(level.unseen_sd) if level.unseen_sd else curves
        curves = widened_in_gaps(curves, observations.coverage, core, [per_timescale])
        return curves._asdict(), report + Report(observed=observed, expected=expected)

    margin = margin_for(level, grid, MEMORY_TIMESCALES + 2 * dispersion.REACH_TIMESCALES)
    curves, report = solver.over_windows(grid, margin, solve)
    found = dispersion.overall_dispersion(report, level, grid, least)
    envelopes = Envelopes(grid, curves, lane.scale, (level.timescale_s,), lane.edge_samples)
    return LevelFit(envelopes, report, _bounded(level.deflated(found), grid.duration_s), found)


def _energy_left_out(
    lane: Lane, level: Level, observations: Observations, mode: Mode, logs: np.ndarray, core: slice
) -> float:
    """What EP's free energy lacks of −log p(samples), under the model in which every sample counts.

    The factors have no constants. And a dispersion divides the whole log joint, which is undone at the mode.
    """
    dispersed = lane.exponent * lane.independent_rate / level.information
    pull = pull_back(mode.expansion.weights, mode.expansion.slope)  # At the mode this is K⁻¹z.
    at_mode = (mode.z * pull)[:, core].sum() / 2 - sum(
        f.over(core).log(logs[core]) for f in observations.factors.values()
    )
    each_sample = math.log(2 * math.pi) / 2 + math.log(lane.scale) - lane.log_gain
    return float((dispersed - 1) * at_mode + dispersed * observations.data.count[core].sum() * each_sample)


def _integrate_smoothness(lane: Lane, fit: LevelFit, model: Model, solver: Solver) -> LevelFit:
    """The mode of z with λ integrated out: alternate between λ's posterior and the mode under it."""
    latest, previous = fit, np.inf
    for _ in range(_SMOOTHNESS_ROUNDS):
        squares = products = 0.0
        for start, stop in node_blocks(lane.grid.nodes - 1):
            (z,) = model.link.inverse(latest.envelopes.logs(start, stop + 1))
            squares, products = squares + (z[:-1] ** 2).sum(), products + (z[:-1] * z[1:]).sum()
        level, found = smoothness_posterior(fit.level, lane.grid.step_s, model.smoothness_sd or 0.0, squares, products)
        if settled := abs(found.mean - previous) < _SMOOTHNESS_TOLERANCE * found.sd:
            break
        latest, previous = _fit_once(lane, level, model, solver), found.mean
    return LevelFit(latest.envelopes, latest.report + Report(bool(settled)), level, fit.dispersion, found)
