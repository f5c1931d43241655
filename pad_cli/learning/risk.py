"""The time-scale with the least expected error, which is what `auto` takes.

The envelope's spectrum D(f), in linear amplitude, is modulation M plus the carrier's wander W. A fit passes the share
H(f) = 1 / (1 + (f T)^(2 · order)), so its mean square error is

    E(T) = Σ (1 − H)² M  +  Σ H² W  +  doubt · Σ 4 H (1 − H) D

W is what Gaussian noise of the sound's phase would give, as far as D has room for it. M is what stands clear of that.
A carrier that is not Gaussian may wander less, and then neither is known. The last term is what lies near the cut-off,
and would be wrong either way. T is a mean over the candidates, with weights that fall steeply with E, so that it moves
smoothly with the input. Nothing here tests for a tone, a pitch, or narrow noise.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import fft

from pad_cli.background.wander import RESOLVED_BINS, Wander, wander_of
from pad_cli.inference.dispersion import pooling_gain
from pad_cli.inference.lanes import Lane
from pad_cli.model.levels import Basis, Choice, Timescale
from pad_cli.model.model import Model
from pad_cli.numerics.running import running_mean
from pad_cli.numerics.signals import Grid, Signal
from pad_cli.numerics.smoother import Smoother, inner
from pad_cli.numerics.workspace import Workspace
from pad_cli.sound.power import PARTLY_PRESENT, grid_for

_BANDS_PER_OCTAVE, _CANDIDATES_PER_OCTAVE = 4, 4
# D is measured two octaves at a time, on nodes that give the fastest of them this many to a cycle.
_STAGE_BANDS, _NODES_PER_CYCLE = 8, 4
# In so many excerpts of so many nodes.
_EXCERPTS, _EXCERPT_NODES = 8, 2048
# Nodes that are this many times as far apart as the lane's own are pooled from those.
_COARSE_STEPS = 6
# A trend this many times slower than a stage's slowest band is taken off, so that it cannot leak into the bands.
_TREND_RATIO = 3.0
# The wander is measured in so many frames. They part a low voice's harmonics. In longer ones a glide is noise.
_FRAMES, _FRAME_S, _FRAME_RANGE = 24, 0.128, (64, 6144)
# Modulation stands clear if it is this many times Gaussian wander, which is only measured,
_CLEAR = 1.3
# and so many standard deviations of chance more.
_CLEAR_SDS = 1.8
# A voice's pulses are in step, so where the wander rises to its pitch, D may stand this many times as high.
_PULSED = 4.0
# What is neither clear nor within the wander is taken to be half wander.
_UNCLEAR_SHARE = 0.5
# The doubt, for Gaussian noise and for a carrier whose D falls short of that by _SHORTFALL nepers or more.
_DOUBTS, _SHORTFALL = (0.05, 1.1), 0.15
# The weights are E to the minus this.
_STEEPNESS = 8
# The interval allows for what the residuals show, up to so many cut-offs. From there to the default's cut-off, any
# excess over the wander may be modulation that is too weak to follow, and widens it too.
_RESIDUAL_CUTOFFS, _UNSEEN_HZ = 3.0, 20.0
# An error 100 dB down is as good as none. Its square keeps logarithms and ratios finite.
_LEAST_ERROR = 1e-10


class Excerpts(NamedTuple):
    """All on one grid, with the weights by which they stand for their lane."""

    lanes: Sequence[Lane]
    weights: np.ndarray


class Spectra(NamedTuple):
    """In bands between `edges_hz`, as shares of the sound's power: what Gaussian wander would be, and D.

    `freedom` is each band's degrees of freedom, and `loud_freedom` those of the loud moments, which decide its power.
    Below `resolved_hz` the wander is not measured, but carried on.
    """

    edges_hz: np.ndarray
    gaussian: np.ndarray
    observed: np.ndarray
    freedom: np.ndarray
    loud_freedom: np.ndarray
    resolved_hz: float


class Risk(NamedTuple):
    """At `hertz`: M, W, D with its doubt, and all of D that exceeds Gaussian wander, clear or not."""

    hertz: np.ndarray
    modulation: np.ndarray
    wander: np.ndarray
    observed: np.ndarray
    doubt: float
    excess: np.ndarray
    order: int

    def _passed(self, timescales_s: np.ndarray | float) -> np.ndarray:
        return 1 / (1 + np.multiply.outer(timescales_s, self.hertz) ** (2 * self.order))

    def of_wander(self, timescale_s: float) -> float:
        return float(self._passed(timescale_s) ** 2 @ self.wander)

    def errors(self, timescales_s: np.ndarray) -> np.ndarray:
        passed = self._passed(timescales_s)
        lost, near = (1 - passed) ** 2 * self.modulation, 4 * passed * (1 - passed) * self.doubt * self.observed
        return (lost + passed**2 * self.wander + near).sum(axis=1) + _LEAST_ERROR

    def choice(self, range_s: tuple[float, float], may_be_flat: bool = True) -> Choice:
        count = max(round(_CANDIDATES_PER_OCTAVE * math.log2(range_s[1] / range_s[0])), 1) + 1
        candidates_s = np.geomspace(*range_s, count)
        errors = self.errors(candidates_s)
        weights = (errors.min() / errors) ** _STEEPNESS
        timescale = Timescale.chosen(math.exp(np.average(np.log(candidates_s), weights=weights)), self.order)
        if may_be_flat and self.modulation.sum() + _LEAST_ERROR <= errors.min():  # That is the error of a constant.
            timescale = Timescale(range_s[1], Basis.FLAT)
        unseen = self.excess[(self.hertz > _RESIDUAL_CUTOFFS / timescale.seconds) & (self.hertz < _UNSEEN_HZ)].sum()
        return Choice(
            timescale._replace(unseen_sd=math.sqrt(unseen)), candidates_s, -10 * np.log10(errors), "expected_snr_db"
        )


def risk_of(spectra: Spectra, order: int, doubt: float | None = None) -> Risk:
    """Two fits of one sound can be compared only under one `doubt`."""
    edges_hz, gaussian, observed, freedom, loud_freedom, resolved_hz = spectra
    hertz, widths = np.sqrt(edges_hz[1:] * edges_hz[:-1]), np.diff(edges_hz)
    resolved = hertz > resolved_hz
    if (lowest := resolved & (hertz < 2 * resolved_hz)).any():  # What is carried on can be no more than was there.
        gaussian = np.where(resolved, gaussian, gaussian * min(observed[lowest].sum() / gaussian[lowest].sum(), 1))
    falling = np.minimum(np.minimum.accumulate(np.where(resolved, gaussian / widths, np.inf)) * widths, gaussian)
    clear = _CLEAR * falling * (1 + _CLEAR_SDS * np.sqrt(2 / freedom)) + _PULSED * (gaussian - falling)
    # Nothing up to `clear`, and D less the wander far above it.
    modulation = (observed - clear).clip(0) * (1 + (clear - gaussian) / np.maximum(observed, clear))
    wander = np.minimum(observed, gaussian) + _UNCLEAR_SHARE * (observed - modulation - gaussian).clip(0)

    expected, found, counts = running_mean(np.array([gaussian, observed, loud_freedom]), _BANDS_PER_OCTAVE - 1)
    shortfalls = (np.log(expected / found) - 2 * np.sqrt(2 / (_BANDS_PER_OCTAVE * counts))).clip(0, 2)
    weights = gaussian / widths * resolved + _LEAST_ERROR**2
    share = min(np.average(shortfalls, weights=weights) / _SHORTFALL, 1) ** 2
    return Risk(
        hertz,
        modulation,
        wander,
        observed,
        doubt or _DOUBTS[0] + share * (_DOUBTS[1] - _DOUBTS[0]),
        (observed - gaussian).clip(0),
        order,
    )


def spectra_of_lane(lane: Lane, shortest_s: float, work: Workspace) -> Spectra:
    """From the slowest that its length shows, to an octave past the cut-off of the shortest time-scale."""
    signal = lane.signal
    top_hz = min(2 / shortest_s, signal.rate / _NODES_PER_CYCLE)
    count = max(math.ceil(_BANDS_PER_OCTAVE * math.log2(4 * top_hz * signal.duration_s)), 1)
    edges_hz = top_hz * 2 ** (np.arange(-count, 1) / _BANDS_PER_OCTAVE)

    coarse = _coarse(lane, work)

    def excerpts(top_hz: float) -> Excerpts:
        step_s = min(1 / top_hz, signal.duration_s / 8) / _NODES_PER_CYCLE
        source = coarse if step_s >= _COARSE_STEPS * lane.grid.step_s else lane
        return excerpts_of(source, grid_for(source.signal, step_s, 1).hop, _EXCERPT_NODES, _EXCERPTS)

    observed, freedom, loud_freedom = observed_in(excerpts, edges_hz, work)
    size = int(np.clip(_FRAME_S * signal.rate, *_FRAME_RANGE))
    if not (wander := wander_of(signal, lane.power, size, _FRAMES)):  # Too little is there to tell it from white noise.
        wander = Wander(np.array([0, signal.rate / 2]), np.full(2, 1 / (2 * signal.rate)))
    resolved_hz = (RESOLVED_BINS - 1) * wander.hertz[1]
    return Spectra(edges_hz, wander.between(edges_hz) + _LEAST_ERROR**2, observed, freedom, loud_freedom, resolved_hz)


def _coarse(lane: Lane, work: Workspace) -> Lane:
    """Its RMS at each node as a signal. That has the same slow modulation, and is far quicker to pool."""
    pooled = lane.power

    def fetch(start: int, stop: int) -> np.ndarray:
        coverage, power = pooled.read(start, stop)
        return np.where(coverage >= PARTLY_PRESENT, np.sqrt(power), np.nan)

    signal = Signal(lane.grid.nodes, 1 / lane.grid.step_s, fetch, has_gaps=True)
    return Lane.of(signal, grid_for(signal, _COARSE_STEPS * lane.grid.step_s, 1), work, unit=1.0)


def observed_in(excerpts: Callable[[float], Excerpts], edges_hz: np.ndarray, work: Workspace) -> np.ndarray:
    """As rows: D between these edges, and its two degrees of freedom. `excerpts` show up to a given frequency."""
    stages = [edges_hz[max(last - _STAGE_BANDS, 0) : last + 1] for last in range(len(edges_hz) - 1, 0, -_STAGE_BANDS)]
    return np.hstack(list(work.map(lambda own_hz: _band_variances(excerpts(own_hz[-1]), own_hz), stages[::-1])))


def excerpts_of(lane: Lane, hop: int, nodes: int, count: int) -> Excerpts:
    """On nodes `hop` samples apart."""
    excerpts, weights = lane.power.loud_excerpts(nodes * hop, count)
    grid = Grid(excerpts[0][1] - excerpts[0][0], lane.signal.rate, hop)
    parts = (Lane.of(lane.signal.excerpt(*span), grid, Workspace(), lane.scale) for span in excerpts)
    return Excerpts([replace(part, independent_rate=lane.independent_rate) for part in parts], weights)


def _band_variances(found: Excerpts, edges_hz: np.ndarray) -> np.ndarray:
    """One stage of `observed_in`. A jump at an excerpt's own edges is part of its trend, and does not count."""
    excerpts, weights = found
    grid = excerpts[0].grid
    (level,) = Model(timescales=(Timescale(_TREND_RATIO / edges_hz[0]),)).levels(grid.rate)
    residuals, trends = np.empty((2, len(excerpts), grid.nodes))
    for residual, trend, excerpt in zip(residuals, trends, excerpts, strict=True):
        coverage, power = excerpt.read(0, grid.nodes)
        amplitude = np.sqrt(power / (inner(coverage, power) + _LEAST_ERROR**2))
        mean = inner(coverage, amplitude) / max(coverage.sum(), 1)
        chain = level.chain(grid.step_s, excerpt.breaks(0, grid.nodes))
        precision = coverage * (level.information * grid.step_s)
        trend[:] = mean + Smoother.of_one(chain, precision, precision * (amplitude - mean)).mean[0]
        residual[:] = np.sqrt(coverage) * (amplitude - trend)
    angles = np.pi * np.arange(1, grid.nodes) / grid.nodes
    variances = np.einsum("e,ek->k", weights, fft.dct(residuals, norm="ortho")[:, 1:] ** 2) / pooling_gain(
        angles, grid.hop
    )
    bounds_hz = (np.arange(grid.nodes) + 0.5) / (2 * grid.nodes * grid.step_s)
    observed = np.diff(np.interp(edges_hz, bounds_hz, np.append(0, np.cumsum(variances))))
    shares = (weights[:, None] * trends**2 + _LEAST_ERROR**2).ravel()
    counted_s = grid.duration_s / (weights**2).sum(), grid.step_s * shares.sum() ** 2 / inner(shares, shares)
    return np.vstack([observed + _LEAST_ERROR**2, 2 * np.outer(counted_s, np.diff(edges_hz))])
