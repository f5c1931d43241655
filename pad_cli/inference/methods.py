"""MAP, EP and HMC as three ways from a posterior and its mode to the envelopes' marginals."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np

from pad_cli.inference import ep, hmc
from pad_cli.inference.map import Mode
from pad_cli.inference.report import Report
from pad_cli.inference.windows import Solve, Window, fit_windows
from pad_cli.model.envelopes import INTERVAL_SDS, Curves
from pad_cli.model.links import Link
from pad_cli.model.posterior import Posterior
from pad_cli.numerics.quadrature import Gaussians
from pad_cli.numerics.signals import Grid
from pad_cli.numerics.workspace import Spool, Workspace

# In nepers. Far out, a Gaussian in the log-envelope is no longer a fair picture of the posterior. The interval stops
# at 50 dB either way, and the mean at 1.6 times the median.
_WIDEST_SD, _WIDEST_AVERAGED_SD = 3.0, 1.0

Inflation = np.ndarray | float


class Marginals(NamedTuple):
    """Over a window's core. For a cascade, `total` is the centre of the product of its levels."""

    levels: Curves
    total: np.ndarray | None
    report: Report


class Method(ABC):
    # Whether the centre is the posterior mean, and not the mode.
    averages: ClassVar[bool] = True
    serial_nodes: ClassVar[int | None] = None

    @abstractmethod
    def marginals(
        self, posterior: Posterior, mode: Mode, window: Window, inflation: Inflation, work: Workspace
    ) -> Marginals:
        """With the variances times `inflation`."""

    def _from_gaussians(
        self, posterior: Posterior, sites: Gaussians, report: Report, core: slice, inflation: Inflation
    ) -> Marginals:
        def of(*names: str) -> Gaussians:
            mean, variance = (part.take([posterior.row(name) for name in names], axis=0)[:, core] for part in sites)
            return Gaussians(mean, np.maximum(variance, 0) * inflation)

        levels, total = of(*posterior.levels), None
        if posterior.total:  # The sum of the levels' logs has no link of its own.
            summed = of(posterior.total)._replace(mean=posterior.link.log(levels.mean).value.sum(axis=0, keepdims=True))
            total = gaussian_curves(summed, Link(), self.averages).centre[0]
        return Marginals(gaussian_curves(levels, posterior.link, self.averages), total, report)


class Laplace(Method):
    """The mode (Turner and Sahani 2007, section 3.2), with the variance that the curvature there gives."""

    averages = False

    def marginals(
        self, posterior: Posterior, mode: Mode, window: Window, inflation: Inflation, work: Workspace
    ) -> Marginals:
        sites = Gaussians(mode.expansion.at, mode.smoother.variance())
        return self._from_gaussians(posterior, sites, Report(mode.converged, mode.iterations), window.core, inflation)


class ExpectationPropagation(Method):
    """Nguyen et al. 2023, section 2.3."""

    def marginals(
        self, posterior: Posterior, mode: Mode, window: Window, inflation: Inflation, work: Workspace
    ) -> Marginals:
        sites, report = ep.white_carrier_ep(posterior, mode, window.core)
        return self._from_gaussians(posterior, sites, report, window.core, inflation)


@dataclass(frozen=True)
class HamiltonianMonteCarlo(Method):
    """Turner and Sahani 2007, section 4."""

    budget: hmc.Budget
    serial_nodes = 1 << 12  # Its steps shrink as a window grows, and its threads go to the chains.

    def marginals(
        self, posterior: Posterior, mode: Mode, window: Window, inflation: Inflation, work: Workspace
    ) -> Marginals:
        names = [*posterior.levels, *filter(None, [posterior.total])]
        drawn, report = hmc.sample(posterior, mode, names, window, self.budget, work)
        count, widest = len(posterior.levels), INTERVAL_SDS * _WIDEST_SD
        lower, upper = (
            drawn.median + ((end - drawn.median) * np.sqrt(inflation)).clip(-widest, widest)
            for end in (drawn.lower, drawn.upper)
        )
        sd = np.minimum(drawn.sd * np.sqrt(inflation), _WIDEST_SD)
        levels = Curves(drawn.log_mean[:count], lower[:count], upper[:count], sd[:count])
        return Marginals(levels, drawn.log_mean[count] if posterior.total else None, report)


def gaussian_curves(marginal: Gaussians, link: Link, averaged: bool) -> Curves:
    """The centre is the log-envelope at the mean or, if `averaged`, the log of the envelope's own mean."""
    median, slope = link.log(marginal.mean)
    spread = np.sqrt(marginal.variance)
    centre, sd = median, np.minimum(slope * spread, _WIDEST_SD)
    if averaged:  # By the three-point Gauss-Hermite rule, which serves either link.
        offset = math.sqrt(3) * np.minimum(spread, _WIDEST_AVERAGED_SD)
        sides = sum(np.exp(link.log(marginal.mean + side * offset).value - median) for side in (-1, 1))
        centre = median + np.log((4 + sides) / 6)
    reach = INTERVAL_SDS * sd
    return Curves(centre, median - reach, median + reach, sd)


@dataclass(frozen=True)
class Solver:
    """A method, the resources that it runs on, and what the progress bar calls its work.

    Without `intervals`, a single envelope's mode is found with no variances, and takes a quarter of the room.
    """

    method: Method
    work: Workspace
    stage: str = "fitting"
    intervals: bool = True

    @property
    def by_mode(self) -> Solver:
        """For a fit that another only starts from."""
        return replace(self, method=Laplace(), intervals=False)

    def over_windows(self, grid: Grid, margin: int, solve: Solve) -> tuple[dict[str, Spool], Report]:
        return fit_windows(grid, margin, solve, self.work, self.stage, self.method.serial_nodes)

    def curves(
        self, posterior: Posterior, mode: Mode, window: Window, inflation: Inflation = 1.0
    ) -> tuple[Curves, Report]:
        (centre, lower, upper, sd), total, report = self.method.marginals(posterior, mode, window, inflation, self.work)
        if total is not None:
            # The levels' errors cancel, so the product of their means is too large. The fastest makes up for that.
            centre = np.concatenate([[total - centre[1:].sum(axis=0)], centre[1:]])
        return Curves(centre, np.minimum(lower, centre), np.maximum(upper, centre), sd), report
