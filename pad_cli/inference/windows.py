"""Fitting in overlapping windows. A node's influence dies within some time-scales, so the joins do not show."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pad_cli.inference import ep, hmc
from pad_cli.inference.envelopes import BAND_SDS, CENTRE, LOWER, UPPER, Envelopes
from pad_cli.inference.map import Mode
from pad_cli.inference.report import Report
from pad_cli.model.levels import Level, link_of
from pad_cli.model.links import Link
from pad_cli.model.posterior import Posterior
from pad_cli.numerics.signals import Grid
from pad_cli.numerics.workspace import Spool, Workspace, spans
from pad_cli.settings import Settings

# A Matérn-5/2 fit forgets as exp(−π t / T), so this leaves nothing.
MEMORY_TIMESCALES = 8
# Windows of this size stay in the processor's cache. HMC's are smaller, since its steps shrink as they grow.
_CORE_NODES, _SAMPLED_CORE_NODES = 1 << 14, 1 << 12
# In nepers. Far out, a Gaussian in the log-envelope is no longer a fair picture of the posterior. The band stops at
# 50 dB either way, and the mean at 1.6 times the median.
_WIDEST_SD, _WIDEST_AVERAGED_SD = 3.0, 1.0


class Window(NamedTuple):
    """The nodes that are solved together, and the part of them that is kept."""

    start: int
    stop: int
    core: slice


class Fit(NamedTuple):
    envelopes: Envelopes
    report: Report


@dataclass(frozen=True)
class Context:
    """What stays the same while one channel or band is fitted. `noise` is a variance, in the pooled power's units."""

    settings: Settings
    work: Workspace
    noise: float = 0.0
    least_dispersion: float = 0.0
    stage: str = "fitting"

    @property
    def link(self) -> Link:
        return link_of(self.settings)

    def using(self, method: str) -> "Context":
        return replace(self, settings=replace(self.settings, method=method))


def margin_for(level: Level, grid: Grid, timescales: float = MEMORY_TIMESCALES) -> int:
    """A flat level ties the whole signal together."""
    return grid.nodes if level.flat else math.ceil(timescales * level.timescale_s / grid.step_s)


def fit_windows(
    grid: Grid, margin: int, solve: Callable[[Window], tuple[np.ndarray, Report]], scale: float, context: Context
) -> Fit:
    """`solve` gives the core's logs, as (curves, levels, nodes)."""
    sampled = context.settings.method == "hmc"
    size = max(_SAMPLED_CORE_NODES if sampled else _CORE_NODES, min(4 * margin, 1 << 16), margin // 2)
    windows = []
    for start, stop in spans(grid.nodes, size):
        first = max(start - margin, 0)
        windows.append(Window(first, min(stop + margin, grid.nodes), slice(start - first, stop - first)))
    # Threads go to HMC's chains, and to small windows only, which keeps memory bounded.
    work = Workspace(1, context.work.progress) if sampled or margin > _CORE_NODES else context.work
    logs, total = Spool(context.work), Report()
    for curves, report in work.map(solve, windows, context.stage):
        logs.append(curves.T)
        total += report
    return Fit(Envelopes(grid, logs, scale), total)


def gaussian_curves(marginal: ep.Gaussians, link: Link, averaged: bool) -> np.ndarray:
    """The log-envelope, or with `averaged` the log of its posterior mean, and the ends of the band."""
    centre, slope = link.log(marginal.mean)
    sd = np.sqrt(marginal.variance)
    reach = BAND_SDS * np.minimum(slope * sd, _WIDEST_SD)
    curves = np.stack([centre, centre - reach, centre + reach])
    if averaged:  # By the three-point Gauss-Hermite rule, which serves either link.
        offset = math.sqrt(3) * np.minimum(sd, _WIDEST_AVERAGED_SD)
        sides = sum(np.exp(link.log(marginal.mean + side * offset)[0] - centre) for side in (-1, 1))
        curves[0] += np.log((4 + sides) / 6)
    return curves


def summarise(
    posterior: Posterior, mode: Mode, window: Window, context: Context, inflation: np.ndarray | float = 1.0
) -> tuple[np.ndarray, Report]:
    """The core's curves by the chosen method, with the variances times `inflation`."""
    outputs, core, method = list(posterior.outputs), window.core, context.settings.method
    if method == "hmc":
        points, report = hmc.sample(posterior, mode, core, context.settings, window.start + core.start, context.work)
        mean, lower, median, upper = points
        reach = (np.stack([lower, upper]) - median) * np.sqrt(inflation)
        curves = np.stack([mean, *(median + reach.clip(-BAND_SDS * _WIDEST_SD, BAND_SDS * _WIDEST_SD))])
    else:
        if method == "ep":
            marginal, report = ep.white_carrier_ep(posterior, mode, core)
        else:
            marginal = ep.Gaussians(mode.expansion.at, mode.smoother.variance())
            report = Report(mode.converged, mode.iterations)
        kept = ep.Gaussians(marginal.mean[outputs, core], marginal.variance[outputs, core].clip(0) * inflation)
        curves = gaussian_curves(kept, posterior.link, method == "ep")
        if len(outputs) > 1:  # The sum of the levels' logs has no link of its own.
            summed = posterior.link.log(kept.mean[:-1])[0].sum(axis=0, keepdims=True)
            curves[:, -1:] = gaussian_curves(ep.Gaussians(summed, kept.variance[-1:]), Link(), method == "ep")
    if len(outputs) > 1:
        # The levels' errors cancel, so the product of their means is too large. The fastest makes up the difference.
        curves[CENTRE, 0] = curves[CENTRE, -1] - curves[CENTRE, 1:-1].sum(axis=0)
        curves = curves[:, :-1]
    curves[LOWER], curves[UPPER] = np.minimum(curves[LOWER], curves[CENTRE]), np.maximum(curves[UPPER], curves[CENTRE])
    return curves, report
