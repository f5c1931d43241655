"""The 2023 paper's model, in which the carrier is a Gaussian process too. It has a node at every sample."""

import math
from dataclasses import replace

import numpy as np

from pad_cli.inference import dispersion, ep
from pad_cli.inference.cascade import LaneFit
from pad_cli.inference.lanes import Lane
from pad_cli.inference.map import find_mode
from pad_cli.inference.methods import Solver, gaussian_curves
from pad_cli.inference.observations import observe, widened_in_gaps
from pad_cli.inference.report import Report
from pad_cli.inference.single import LevelFit
from pad_cli.inference.windows import Window, margin_for
from pad_cli.model.envelopes import Envelopes
from pad_cli.model.factors import Energy
from pad_cli.model.levels import Level
from pad_cli.model.model import Model
from pad_cli.model.posterior import CarrierPosterior, pull_back
from pad_cli.numerics.quadrature import Gaussians
from pad_cli.numerics.signals import Grid, Signal, spread

# A window takes about a kilobyte a sample, and is two and a half margins long.
LONGEST_MARGIN = 200_000
LEAST_MARGIN_TIMESCALES = 4
# A missing sample counts as at most this share of one.
_GAP_WEIGHT = 0.01
# With a carrier's length-scale up to this, the paper's presets start EP cold, to repeat its figure 2. A smoother
# carrier, or a sound far from the model, would settle on the errors of that start, so they start at the mode.
_ROUGH_SAMPLES = 1.5


def fit_matern_carrier(lane: Lane, white: LevelFit, model: Model, solver: Solver) -> LaneFit:
    """MAP or EP, from the fit under a white carrier."""
    assert model.carrier
    carrier, signal, lane = model.carrier, lane.signal, lane.on(white.envelopes.grid)
    grid, (level,) = Grid(signal.frames, signal.rate, 1), model.levels(signal.rate)
    level = replace(level.flattened() if white.level.is_flat else level, information=2 * signal.rate)
    chains = level.prior.chain(grid.step_s), carrier.prior.chain(grid.step_s)
    noise = carrier.noise_share * carrier.variance

    def solve(window: Window) -> tuple[dict[str, np.ndarray], Report]:
        samples, core = signal.read(window.start, window.stop).astype(np.float64) / lane.scale, window.core
        present = ~np.isnan(samples)
        samples[~present] = 0
        positions = np.arange(window.start, window.stop) / lane.grid.hop
        floor, informative = _floor(lane, level, positions, present)
        posterior = CarrierPosterior(*chains, samples, floor, noise, carrier.envelope_noise)
        (rough,) = white.envelopes.logs_at(positions)
        mode = find_mode(posterior, posterior.with_carrier(rough))
        row, report = posterior.ENVELOPE, Report(mode.converged, mode.iterations)
        x, variance = mode.z[row], mode.smoother.variance()[row]
        if solver.method.averages:
            cold = model.literal and carrier.prior.length_scale_s * signal.rate <= _ROUGH_SAMPLES
            sites = ep.vague_sites(posterior, rough) if cold else ep.sites_at_mode(posterior, mode)
            marginal, report = ep.matern_carrier_ep(posterior, sites, core)
            # EP's sites drop the covariance of the envelope and the carrier. The joint chain's variance has it.
            x, variance = marginal.mean[row], np.maximum(marginal.variance[row], variance)
        kept = Gaussians(x[None, core], variance[None, core].clip(0))
        if not model.literal:
            score = pull_back(mode.expansion.weights, mode.expansion.slope)[row]
            residuals = dispersion.residual_power(score, 2.0 * informative, level, grid)
            local = dispersion.local_dispersion(residuals, level, grid, window, 1.0)
            kept = kept._replace(variance=kept.variance * local.dispersion)
        curves = gaussian_curves(kept, model.link, solver.method.averages)
        curves = widened_in_gaps(curves, present, core, [level.timescale_s * signal.rate])
        jacobian = float(present[core].sum() * math.log(lane.scale))  # Scaling the samples scaled their density too.
        return curves._asdict(), report.with_energy(jacobian)

    curves, report = solver.over_windows(grid, min(margin_for(level, grid), LONGEST_MARGIN), solve)
    envelopes = Envelopes(grid, curves, lane.scale, (level.timescale_s,))
    if not model.literal:  # Only convention splits the scale, and it gives the carrier unit variance.
        envelopes = replace(envelopes, scale=envelopes.scale * _carrier_rms(signal, envelopes))
    return LaneFit(envelopes, report, [white])


def _floor(lane: Lane, level: Level, positions: np.ndarray, present: np.ndarray) -> tuple[Energy, np.ndarray]:
    """What the white model adds to the data in silence and in gaps, at each sample; and where it adds nothing."""
    first, last = int(positions[0]), min(int(positions[-1]) + 2, lane.grid.nodes)
    data = observe(lane, Window.whole(first, last), level).data
    assumed, found = data.energy / data.count, lane.power.read(first, last).power
    lacking, assumed, weight = (
        np.interp(positions, np.arange(first, last), values)
        for values in ((assumed - found).clip(0), assumed, data.count / lane.grid.hop)
    )
    count = np.where(present, 1.0, np.minimum(weight, _GAP_WEIGHT))
    return Energy(count, count * np.where(present, lacking, assumed)), present & (lacking < assumed / 2)


def _carrier_rms(signal: Signal, envelopes: Envelopes) -> float:
    """Over well-spread excerpts, silence and gaps left out."""
    excerpts = spread(signal.frames, 1 << 15, 64)
    carrier = np.concatenate([signal.fetch(*span) / envelopes.whole(*span, signal.dtype) for span in excerpts])
    sounding = carrier[np.abs(carrier) > 0]
    return float(np.sqrt(np.mean(np.square(sounding, dtype=np.float64)))) if len(sounding) else 1.0
