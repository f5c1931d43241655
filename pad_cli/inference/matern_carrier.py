"""The 2023 paper's model, in which the carrier is a Gaussian process too. It has a node at every sample."""

import math
from dataclasses import replace

import numpy as np

from pad_cli.errors import InputError
from pad_cli.inference import dispersion, ep
from pad_cli.inference.colour import carrier_rms
from pad_cli.inference.envelopes import CENTRE, Envelopes
from pad_cli.inference.map import find_mode
from pad_cli.inference.observations import observe, widen_in_gaps
from pad_cli.inference.power import Power
from pad_cli.inference.report import Report
from pad_cli.inference.windows import Context, Fit, Window, fit_windows, gaussian_curves, margin_for
from pad_cli.model.kernels import Matern
from pad_cli.model.levels import Level
from pad_cli.model.links import Link
from pad_cli.model.posterior import CarrierPosterior, Factor, pull_back
from pad_cli.numerics.signals import Grid, Signal
from pad_cli.units import format_seconds

# A window takes about a kilobyte a sample, and is two and a half margins long.
_LONGEST_MARGIN = 200_000
_LEAST_MARGIN_TIMESCALES = 4


def fit_matern_carrier(
    signal: Signal, power: Power, white: Envelopes, level: Level, carrier: Matern, noise: float, context: Context
) -> Fit:
    """MAP or EP, from the fit under a white carrier. `noise` is the variance of the carrier's white part."""
    settings, grid = context.settings, Grid(signal.frames, signal.rate, 1)
    margin = margin_for(level, grid)
    if min(margin, grid.nodes) > _LONGEST_MARGIN:
        longest_s = _LONGEST_MARGIN / _LEAST_MARGIN_TIMESCALES / signal.rate
        if level.timescale_s > longest_s:
            raise InputError(
                f"at this sample rate a Matérn carrier takes time-scales up to {format_seconds(longest_s)}; "
                "use --carrier ar or white"
            )
        margin = _LONGEST_MARGIN
    chains = level.prior.chain(grid.step_s), carrier.chain(grid.step_s)
    level = replace(level, information=2 * signal.rate)

    def solve(window: Window) -> tuple[np.ndarray, Report]:
        samples = (signal.read(window.start, window.stop).astype(np.float64) - power.offset) / power.scale
        present = ~np.isnan(samples)
        samples[~present] = 0
        positions = np.arange(window.start, window.stop) / power.grid.hop
        floor, informative = _floor(power, level, positions, present)
        posterior = CarrierPosterior(*chains, samples, floor, noise, settings.envelope_noise or 0.0)
        rough = white.logs_at(positions)[:, 0, CENTRE]
        mode = find_mode(posterior, posterior.with_carrier(rough))
        x, variance, report = mode.z[0], mode.smoother.variance()[0], Report(mode.converged, mode.iterations)
        if settings.method == "ep":
            # The paper's presets start cold, to repeat its figure 2. On sounds far from the model, such as speech, EP
            # would take hundreds of sweeps from there.
            sites = ep.vague_sites(posterior, rough) if settings.is_literal else ep.sites_at_mode(posterior, mode)
            marginal, report = ep.matern_carrier_ep(posterior, sites, window.core)
            # EP's sites drop the covariance of the envelope and the carrier. The joint chain's variance has it.
            x, variance = marginal.mean[0], np.maximum(marginal.variance[0], variance)
        if not settings.is_literal:
            score = pull_back(mode.expansion.weights, mode.expansion.slope)[0]
            observed, expected = dispersion.residual_power(score, 2.0 * informative, level, grid)
            variance *= dispersion.local_dispersion(observed, expected, level, grid, 1.0)
        kept = ep.Gaussians(x[None, window.core], variance[None, window.core].clip(0))
        curves = gaussian_curves(kept, Link(), settings.method == "ep")
        widen_in_gaps(curves[:, 0], present, window.core, level.timescale_s * signal.rate)
        # Scaling the samples scaled their density too.
        jacobian = present[window.core].sum() * math.log(power.scale)
        return curves, replace(report, free_energy=tuple(energy + float(jacobian) for energy in report.free_energy))

    envelopes, report = fit_windows(grid, margin, solve, power.scale, context)
    if not settings.is_literal:  # Only convention splits the scale, and it gives the carrier unit variance.
        envelopes = replace(envelopes, scale=envelopes.scale * carrier_rms(signal, power.offset, envelopes))
    return Fit(envelopes, report)


def _floor(power: Power, level: Level, positions: np.ndarray, present: np.ndarray) -> tuple[Factor, np.ndarray]:
    """What the white model adds to the data in silence and in gaps, at each sample; and where it adds nothing."""
    first, last = int(positions[0]), min(int(positions[-1]) + 2, power.grid.nodes)
    seen = observe(power, Window(first, last, slice(None)), level)
    assumed, found = seen.own.energy / seen.own.count, power.read(first, last)[1]
    lacking, assumed, weight = (
        np.interp(positions, np.arange(first, last), values)
        for values in ((assumed - found).clip(0), assumed, seen.own.count / (power.grid.rate * power.grid.step_s))
    )
    count = np.where(present, 1.0, np.minimum(weight, 0.01))
    return Factor(count, count * np.where(present, lacking, assumed)), present & (lacking < assumed / 2)
