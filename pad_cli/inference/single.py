"""One envelope under a white carrier, by MAP, EP or HMC."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pad_cli.inference import dispersion
from pad_cli.inference.envelopes import CENTRE, Envelopes
from pad_cli.inference.map import find_mode
from pad_cli.inference.observations import nearness, observe, open_band_under_noise, widen_in_gaps
from pad_cli.inference.power import Power
from pad_cli.inference.report import Report
from pad_cli.inference.windows import MEMORY_TIMESCALES, Context, Window, fit_windows, margin_for, summarise
from pad_cli.model.levels import Level, smoothness_posterior
from pad_cli.model.posterior import Posterior
from pad_cli.numerics.workspace import spans

# In one time-scale: four independent samples' worth. With less, as for a lone click, the envelope's posterior has so
# long a tail that its mean says nothing.
_LEAST_INFORMATION = 8.0
_SMOOTHNESS_ROUNDS = 20
# λ has settled when it moves by less than this many of its posterior standard deviations.
_SMOOTHNESS_TOLERANCE = 0.05


class LevelFit(NamedTuple):
    """`level` has the information that the data were found to hold. `smoothness` is the posterior of AR(1)'s λ."""

    envelopes: Envelopes
    report: Report
    level: Level
    dispersion: float
    smoothness: dict[str, float] | None = None


def fit_level(power: Power, level: Level, context: Context, exponent: float = 2.0) -> LevelFit:
    """The mode first. It does not depend on the dispersion, and its residuals give EP and HMC theirs."""
    if power.grid.duration_s < level.timescale_s and not context.settings.is_literal:
        level = level.flattened()
    level = _bounded(level, power.grid.duration_s)
    fit = _fit_once(power, level, context.using("map"), exponent)
    if context.settings.smoothness_sd and not level.flat:
        fit = _integrate_smoothness(power, fit, context.using("map"), exponent)
    if context.settings.method == "map":
        return fit
    ratio = fit.level.information / level.information
    refined = _fit_once(power, fit.level, replace(context, least_dispersion=context.least_dispersion * ratio), exponent)
    return fit._replace(envelopes=refined.envelopes, report=refined.report)


def _bounded(level: Level, duration_s: float) -> Level:
    return level.deflated(min(level.information * min(level.timescale_s, duration_s) / _LEAST_INFORMATION, 1.0))


def _fit_once(power: Power, level: Level, context: Context, exponent: float) -> LevelFit:
    grid, link = power.grid, context.link
    chain = level.prior.chain(grid.step_s)
    least = max(context.least_dispersion, dispersion.LEAST_DISPERSION)

    def solve(window: Window) -> tuple[np.ndarray, Report]:
        seen = observe(power, window, level, context.noise, exponent)
        factors = (seen.own, seen.noisy) if seen.noisy else (seen.own,)
        ridge = (level.ridge,) if level.ridge else ()
        posterior = Posterior(chain, link, factors, np.ones((len(factors) - 1, 1)), (0,), ridge)
        mode = find_mode(posterior, link.inverse(seen.rough_log_envelope[None]))

        logs, gain = link.log(mode.z)
        score = mode.expansion.slope[-1]
        if context.noise:  # That factor's slope is in the log-envelope, not z, and the noise takes its share.
            score, gain = score * gain[0], gain / (1 + context.noise * np.exp(-2 * logs))
        information = seen.informative * level.information * grid.step_s * gain[0] ** 2
        observed, expected = dispersion.residual_power(score, information, level, grid)
        inflation = dispersion.local_dispersion(observed, expected, level, grid, least)[window.core]
        if (near := nearness(seen.coverage, level.timescale_s / grid.step_s)) is not None:
            inflation **= near[window.core]  # Far into a gap, the carrier has no say.
        curves, report = summarise(posterior, mode, window, context, 1.0 if context.settings.is_literal else inflation)
        if context.noise:
            open_band_under_noise(curves[:, 0], context.noise)
        widen_in_gaps(curves[:, 0], seen.coverage, window.core, level.timescale_s / grid.step_s)
        return curves, report + Report(observed=observed[window.core].sum(), expected=expected[window.core].sum())

    margin = margin_for(level, grid, MEMORY_TIMESCALES + dispersion.REACH_TIMESCALES)
    envelopes, report = fit_windows(grid, margin, solve, power.scale, context)
    found = dispersion.overall_dispersion(report, level, least)
    return LevelFit(envelopes, report, _bounded(level.deflated(found), grid.duration_s), found)


def _integrate_smoothness(power: Power, fit: LevelFit, context: Context, exponent: float) -> LevelFit:
    """The mode of z with λ integrated out: alternate between λ's posterior and the mode under it."""
    stated, step_s, previous = replace(fit.level, stated=True), power.grid.step_s, np.inf
    latest, relative_sd = fit, context.settings.smoothness_sd or 0.0
    for _ in range(_SMOOTHNESS_ROUNDS):
        squares = products = 0.0
        for start, stop in spans(power.grid.nodes - 1, 1 << 16):
            z = context.link.inverse(latest.envelopes.logs.read(start, stop + 1)[:, 0, CENTRE])
            squares, products = squares + (z[:-1] ** 2).sum(), products + (z[:-1] * z[1:]).sum()
        level, mean, sd = smoothness_posterior(stated, step_s, relative_sd, squares, products)
        if settled := abs(mean - previous) < _SMOOTHNESS_TOLERANCE * sd:
            break
        latest, previous = _fit_once(power, level, context, exponent), mean
    smoothness = {"mean": mean, "sd": sd, "step_s": step_s, "length_scale_s": level.prior.length_scale_s}
    return LevelFit(latest.envelopes, latest.report + Report(bool(settled)), level, fit.dispersion, smoothness)
