"""Envelopes at several time-scales (Turner and Sahani 2007, section 4), one from another or all together.

A running envelope is the product of one level and all slower ones. The first is the sound's whole envelope.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pad_cli.inference.envelopes import CENTRE, Envelopes
from pad_cli.inference.map import find_mode
from pad_cli.inference.observations import observe, widen_in_gaps
from pad_cli.inference.power import Power, floor_under, grid_for, pool_signal
from pad_cli.inference.report import Report
from pad_cli.inference.single import LevelFit, fit_level
from pad_cli.inference.windows import Context, Fit, Window, fit_windows, margin_for, summarise
from pad_cli.model.levels import Level
from pad_cli.model.posterior import Factor, Posterior
from pad_cli.numerics.signals import Grid, Signal
from pad_cli.numerics.smoother import Chain

# The joint fit makes each faster level average 1 locally. With a mean square of 1 instead (exponent 2), the slow level
# follows the few loudest moments, and both levels are half a decibel less accurate on draws from the model.
JOINT_EXPONENT = 1.0
# A burst between silences would then reach 10. The brake holds it below 6, and is still soft enough for HMC.
_BRAKE_LEVEL, _BRAKE_PULL, _BRAKE_SHARPNESS = 5.2, 60.0, 10.0


def running_signal(fit: LevelFit, power: Power, exponent: float) -> Signal:
    """A running envelope as the signal to demodulate next, so that its square is the envelope to `exponent`."""
    grid = fit.envelopes.grid

    def fetch(start: int, stop: int) -> np.ndarray:
        logs = fit.envelopes.logs.read(start, stop)[:, 0, CENTRE]
        return np.where(power.read(start, stop)[0] >= 0.25, np.exp(exponent / 2 * logs), np.nan)

    return Signal(grid.nodes, 1 / grid.step_s, fetch)


def exponent_for(context: Context) -> float:
    return JOINT_EXPONENT if context.settings.fit == "joint" and not _is_product(context) else 2.0


def _is_product(context: Context) -> bool:
    """Whether the joint model is the paper's own: a product of levels with independent priors."""
    return not context.link.is_exp or context.settings.length_scale is not None


def fit_cascade(power: Power, levels: Sequence[Level], context: Context) -> tuple[Fit, list[LevelFit]]:
    """All levels, and the running envelopes of the recursive fit, which is also where the joint one starts."""
    joint, exponent = context.settings.fit == "joint" and len(levels) > 1, exponent_for(context)
    recursion = context.using("map") if joint else context
    running, pooled = [fit_level(power, levels[0], recursion)], power
    for level in levels[1:]:
        signal = running_signal(running[-1], pooled, exponent)
        pooled = pool_signal(signal, grid_for(signal, level.timescale_s), context.work)
        if power.grid.duration_s < level.timescale_s:
            level = level.flattened()
        running.append(fit_level(pooled, level, replace(recursion, noise=0.0, least_dispersion=0.0), exponent))
    if len(levels) == 1:
        return Fit(running[0].envelopes, running[0].report), running
    if joint:
        return _fit_joint(power, running, context), running

    def divide(window: Window) -> tuple[np.ndarray, Report]:
        logs = _running_logs(running, power.grid, window)
        centre, reach = logs[0], logs[1:] - logs[0]
        reach[:, :-1] = np.copysign(np.hypot(reach[:, :-1], reach[:, 1:]), reach[:, :-1])
        return _ratios(centre) + np.concatenate([np.zeros_like(reach[:1]), reach]), Report()

    envelopes = fit_windows(power.grid, 0, divide, power.scale, replace(context.using("map"), stage="")).envelopes
    return Fit(envelopes, sum((fit.report for fit in running), Report())), running


def _ratios(running_logs: np.ndarray) -> np.ndarray:
    """The levels' logs from the running envelopes'."""
    return -np.diff(running_logs, axis=0, append=0)


def _running_logs(running: Sequence[LevelFit], grid: Grid, window: Window) -> np.ndarray:
    """Every running envelope's curves at the finest nodes, as (3, levels, nodes)."""

    def curves(envelopes: Envelopes) -> np.ndarray:
        return envelopes.logs_at(np.arange(window.start, window.stop) * (grid.step_s / envelopes.grid.step_s))[:, 0].T

    return np.stack([curves(fit.envelopes) for fit in running], axis=1)


def _fit_joint(power: Power, running: Sequence[LevelFit], context: Context) -> Fit:
    grid, count = power.grid, len(running)
    levels = [fit.level for fit in running]
    chain = Chain.stack([_on_grid(fit, grid).prior.chain(grid.step_s) for fit in running])
    ridge = tuple(_on_grid(fit, grid).ridge for fit in running) if context.settings.smoothness_sd else ()

    def solve(window: Window) -> tuple[np.ndarray, Report]:
        seen = observe(power, window, levels[0], context.noise)
        start = _running_logs(running, grid, window)[CENTRE]
        data = [seen.noisy] if seen.noisy else []
        floors, ties, brakes = _ties(start, levels, seen.coverage, grid)
        if _is_product(context):  # The data fix only the product. The ties pin the scale between the levels.
            factors = [*ties, Factor.absent(start.shape[1]), seen.own, *data]
            mixing, outputs, start = np.ones((1 + len(data), count)), [*range(count + 1)], _ratios(start)
        else:
            factors = [seen.own, *floors, *ties, *brakes, *data]
            ratios = -np.diff(np.eye(count), axis=0)
            mixing = np.concatenate([ratios, _BRAKE_SHARPNESS * ratios, np.eye(len(data), count)])
            outputs = [*range(count, 2 * count - 1), count - 1, 0]
        posterior = Posterior(chain, context.link, tuple(factors), mixing, tuple(outputs), ridge)
        curves, report = summarise(posterior, find_mode(posterior, context.link.inverse(start)), window, context)
        for index, level in enumerate(levels):
            widen_in_gaps(curves[:, index], seen.coverage, window.core, level.timescale_s / grid.step_s)
        return curves, report

    return fit_windows(grid, max(margin_for(level, grid) for level in levels), solve, power.scale, context)


def _on_grid(fit: LevelFit, grid: Grid) -> Level:
    """A ridge is a precision for each node, so it shrinks with the step."""
    return replace(fit.level, ridge=fit.level.ridge * grid.step_s / fit.envelopes.grid.step_s)


def _ties(
    running_logs: np.ndarray, levels: Sequence[Level], coverage: np.ndarray, grid: Grid
) -> tuple[list[Factor], ...]:
    """A floor under each slower running envelope; then a tie, and then a brake, on each log-level d between two.

    The tie, exp(w (d − e^d)), is steep against peaks and gentle on pauses, so the slower envelope hugs the sound.
    The brake is a soft hinge: nothing below a level of `_BRAKE_LEVEL`, and a steady, strong pull above it.
    """
    floors, ties, brakes = [], [], []
    for faster, level in zip(np.exp(JOINT_EXPONENT * running_logs), levels[1:], strict=False):
        weight = np.maximum(coverage, 0.05) * (level.information * grid.step_s / JOINT_EXPONENT)
        lacking = floor_under(faster, level.timescale_s / grid.step_s, JOINT_EXPONENT) - faster
        nothing = np.zeros_like(weight)
        floors.append(Factor(nothing, weight * lacking.clip(0), JOINT_EXPONENT))
        ties.append(Factor(-weight, -weight, -JOINT_EXPONENT))
        # A factor's noise term is a hinge. With no energy its exponent only sets the least curvature, here tiny.
        hinge = _BRAKE_LEVEL ** (2 * _BRAKE_SHARPNESS)
        brakes.append(Factor(weight * (_BRAKE_PULL / _BRAKE_SHARPNESS), nothing, 1e-3, hinge))
    return floors, ties, brakes
