"""Learning a prior by Whittle's approximation to the evidence: a paper's own, or that of a cascade's slower level.

About a fitted log-envelope x, the likelihood is that of Gaussian observations x + (power · e^−κx − 1) / κ. Their
spectrum is the prior's, over the floor of the carrier's own wander. Fitting that shape gives a new time-scale, a new
x, and so on for a few rounds.
"""

import math
from typing import NamedTuple

import numpy as np

from pad_cli.inference.dispersion import pooling_gain
from pad_cli.inference.lanes import Lane
from pad_cli.inference.map import ROUGHLY, find_mode
from pad_cli.inference.observations import observe
from pad_cli.inference.windows import Window
from pad_cli.model.kernels import Matern
from pad_cli.model.levels import Basis, Choice, Level, Timescale
from pad_cli.model.links import Link
from pad_cli.model.posterior import Posterior
from pad_cli.numerics.signals import spread
from pad_cli.numerics.workspace import Span, Workspace
from pad_cli.sound.power import grid_for

_MEASURE = "log_evidence"
_ROUNDS = 5
_EXCERPTS, _EXCERPT_TIMESCALES, _NODES_PER_TIMESCALE = 8, 128, 18
_BINS_PER_OCTAVE, _CANDIDATES_PER_OCTAVE = 8, 8
# The floor is read no further than this many times the cut-off.
_BAND_CUTOFFS = 4.0
# The search starts fast, to see all of the spectrum, but not so fast that the first fit follows a pitch.
_FIRST_S = 1 / 60
# A pure tone would drive the dispersion to zero.
_LEAST_DISPERSION = 1e-6
# How far the modulation may stand above the floor at 0 Hz: from barely to a clean tone's.
_CONTRASTS = np.geomspace(2, 1e12, 60)
# In nats over no modulation. The best of many candidates gains this much by chance once in a hundred.
_LEAST_EVIDENCE, _LEAST_SLOW_EVIDENCE = 3.0, 2.0
# A sentence is about 20 phonemes long. Other sounds' levels are taken to be as far apart, give or take a factor e.
USUAL_RATIO, _RATIO_SD = 20.0, 1.0
# A node with less coverage is noisier than the others, which would pass for modulation.
_WHOLE = 0.9
_FLOOR_KNEES = np.geomspace(1, 6, 9)


class _Spectrum(NamedTuple):
    hertz: np.ndarray
    density: np.ndarray
    counts: np.ndarray

    def below(self, limit_hz: float) -> _Spectrum:
        kept = max(int(np.searchsorted(self.hertz, limit_hz, side="right")), 4)
        return _Spectrum(*(part[:kept] for part in self))


def learn_level(lane: Lane, order: int, range_s: tuple[float, float], faster_s: float, work: Workspace) -> Choice:
    """The best time-scale in `range_s`. `faster_s` is that of the cascade's level before, or 0 for the first."""
    count = max(round(_CANDIDATES_PER_OCTAVE * math.log2(range_s[1] / range_s[0])), 1) + 1
    candidates_s = np.geomspace(*range_s, count)
    usual_s = float(np.clip(USUAL_RATIO * faster_s, *range_s))
    timescale_s = usual_s if faster_s else float(np.clip(min(3 * range_s[0], _FIRST_S), *range_s))
    # With no evidence, the first level is flat, and a later one takes the usual place.
    fallback = Timescale(usual_s, Basis.CONVENTION) if faster_s else Timescale(range_s[1], Basis.FLAT)
    choice = Choice(fallback, candidates_s, np.zeros(count), _MEASURE)
    for _ in range(_ROUNDS):
        spectrum = _working_spectrum(lane, order, timescale_s, work)
        if len(spectrum.hertz) < 4:
            break
        if faster_s:
            choice = _fit_over_faster_level(spectrum.below(0.5 / faster_s), order, candidates_s, faster_s)
        else:
            usable = spectrum.below(_BAND_CUTOFFS / timescale_s)
            choice = _fit(usable, order, candidates_s, np.ones((1, len(usable.hertz))))
        if choice.scores.max() < (_LEAST_SLOW_EVIDENCE if faster_s else _LEAST_EVIDENCE):
            choice = choice._replace(timescale=fallback)
        previous_s, timescale_s = timescale_s, min(choice.timescale.seconds, 8 * timescale_s)
        if abs(math.log(timescale_s / previous_s)) < 0.12:
            break
    return choice


def _working_spectrum(lane: Lane, order: int, timescale_s: float, work: Workspace) -> _Spectrum:
    """The two-sided spectrum of the working observations over well-spread excerpts, in bins of equal ratio."""
    signal, scale = lane.signal.without(lane.edits), lane.scale
    excerpts = spread(signal.frames, math.ceil(_EXCERPT_TIMESCALES * timescale_s * signal.rate), _EXCERPTS)
    grid = grid_for(signal.excerpt(*excerpts[0]), timescale_s, _NODES_PER_TIMESCALE)
    level = Level(Matern.from_timescale(order, timescale_s, 2 * signal.rate), 2 * signal.rate, timescale_s)

    def periodogram(span: Span) -> tuple[np.ndarray, float]:
        excerpt = Lane.of(signal.excerpt(*span), grid, Workspace(), scale, lane.exponent)
        observations = observe(excerpt, Window.whole(0, grid.nodes), level)
        posterior = Posterior.of_one(level.prior.chain(grid.step_s), Link(), observations.factors)
        mode = find_mode(posterior, observations.rough_log_envelope[None], ROUGHLY)
        working = mode.z[0] + mode.expansion.slope[0] / (level.information * grid.step_s)
        # Differencing flattens the steep spectrum, so that a light taper is enough. Silence and gaps are tapered out.
        sounding = observations.coverage > _WHOLE
        usable = np.convolve(sounding, np.ones(7), "full")[3:-3] == 7
        taper = _taper(usable[1:] & usable[:-1], min(4 * _NODES_PER_TIMESCALE, grid.nodes // 6 + 1))
        return np.abs(np.fft.rfft(np.diff(working) * taper)[1:]) ** 2, float((taper**2).sum())

    if grid.nodes < 16:
        return _Spectrum(*np.empty((3, 0)))
    periodograms, weights = zip(*work.map(periodogram, excerpts), strict=True)
    if not sum(weights):
        return _Spectrum(*np.empty((3, 0)))
    index = np.arange(1, len(periodograms[0]) + 1)
    angle = 2 * np.pi * index / (grid.nodes - 1)
    gain = (2 * np.sin(angle / 2)) ** 2 * pooling_gain(angle, grid.hop)
    density = sum(periodograms) / sum(weights) * grid.step_s / gain + _LEAST_DISPERSION / (2 * signal.rate)
    bins = np.unique(np.floor(_BINS_PER_OCTAVE * np.log2(index)), return_inverse=True)[1]
    sizes = np.bincount(bins)
    hertz = np.bincount(bins, angle) / sizes / (2 * np.pi * grid.step_s)
    return _Spectrum(hertz, np.bincount(bins, density) / sizes, sizes * sum(weights) / (grid.nodes - 1))


def _taper(usable: np.ndarray, ramp: int) -> np.ndarray:
    """Zero where nodes are not usable and beyond the ends, and rising smoothly from there over `ramp` nodes."""
    index = np.arange(len(usable))
    after = index - np.maximum.accumulate(np.where(usable, -1, index))
    before = np.minimum.accumulate(np.where(usable, len(usable), index)[::-1])[::-1] - index
    return np.prod([np.sin(np.pi / 2 * np.minimum(distance / ramp, 1)) ** 2 for distance in (after, before)], axis=0)


def _fit_over_faster_level(spectrum: _Spectrum, order: int, candidates_s: np.ndarray, faster_s: float) -> Choice:
    """Under a cascade's slower level the floor is the faster level, which has a knee of its own to be found."""
    floors = (1 + (_FLOOR_KNEES[:, None] * faster_s * spectrum.hertz) ** 2) ** -order
    # A clip has few cycles of a slow level, so its time-scale leans towards the usual one.
    leaning = (np.log(candidates_s / (USUAL_RATIO * faster_s)) / _RATIO_SD) ** 2 / 2
    return _fit(spectrum, order, candidates_s, floors, leaning=leaning)


def _fit(
    spectrum: _Spectrum,
    order: int,
    candidates_s: np.ndarray,
    floors: np.ndarray,
    leaning: np.ndarray | float = 0.0,
) -> Choice:
    """Whittle's likelihood over time-scales, knees and shapes of the floor. Its best height has a closed form.

    The prior's spectrum is 1 at the cut-off, in units of that height. A knee is the cut-off over λ.
    """
    knees, total = np.sqrt(_CONTRASTS ** (1 / order) - 1), spectrum.counts.sum()

    def log_likelihood(shapes: np.ndarray) -> np.ndarray:
        return -total * np.log((spectrum.density / shapes) @ spectrum.counts / total) - np.log(shapes) @ spectrum.counts

    def shapes_at(timescale_s: float) -> np.ndarray:
        """As (knees, floors, bins)."""
        knee = knees[:, None, None]
        return floors + ((1 + knee**2) / (1 + (knee * timescale_s * spectrum.hertz) ** 2)) ** order

    evidence = np.array([log_likelihood(shapes_at(own_s)) for own_s in candidates_s]) - log_likelihood(floors).max()
    best = np.unravel_index((evidence.T - leaning).T.argmax(), evidence.shape)
    timescale_s = float(candidates_s[best[0]])
    length_scale_s = math.sqrt(2 * order - 1) * float(knees[best[1]]) * timescale_s / (2 * math.pi)
    timescale = Timescale(timescale_s, Basis.LEARNED, length_scale_s)
    return Choice(timescale, candidates_s, evidence.max(axis=(1, 2)), _MEASURE)
