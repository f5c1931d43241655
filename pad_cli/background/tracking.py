"""The noise N(t, f) under a stretch of a spectrogram P(t, f).

    N(t, f) = S(f) · F(t) · 10^((g(t) + h(t, f)) / 10)

S is a fine, fixed spectrum, hum and all. F is the gain of a fade at either end, without which a short clip would be one
brief rise. g is a level that all bands share, and h is each band's departure from it. Both walk on a grid of whole
decibels, where they may drift or jump. In a band, let r = log mean(P / N). It holds

    noise alone        a(r) = Gamma(e^r; shape k, mean 1) · e^r
    or something else  b(r) = _SOUND · (logistic(1.7 √k · r) + _HOLE)

which is a sound of any strength over the noise or, rarely, a hole under it. Each round finds the posterior mean of g
and then of h under (a + b)^_WORTH. The weights a / (a + b) then renew S, much as in EM.
"""

import functools
import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from pad_cli.numerics.running import closing, opening, running_lowest, running_mean, under_slopes
from pad_cli.numerics.walks import expected_states, summed_rows

# Band j ends at bin _BAND_GROWTH · j², so that bands are the same at any sample rate: 24 up to 8 kHz.
_BAND_GROWTH = 0.446
# So many neighbouring bins of a frame are worth one independent one. It would be 1.2 in Gaussian noise.
_BINS_PER_DEGREE = 1.8
# The density of a sound's r, which spreads over some 30 dB.
_SOUND = 0.15
# A hole's, as a share of that. Without it, one lost packet would pull the level down.
_HOLE = 1e-3
# Neighbouring cells are not independent, nor is a sound's strength in them.
_WORTH = 0.35
# The weight of a level's moving by 1 dB in a frame. It then follows gusts of 15 dB a second.
_DRIFT = 0.3
# The same for h.
_BAND_DRIFT = 0.1
# The weight of its jumping, which takes about a tenth of a second of clear evidence.
_JUMP = 1e-11
# h is judged once in so many frames, and by the bands to either side too, for it has little evidence to go on.
_BAND_FRAMES = 4
# Where a level varied by less than this in the round before, the noise is steady, and its drift is lowered to match.
_CALM_DB = 1.5
# How far h reaches, and how far g reaches beyond the frames' own levels.
_BAND_REACH_DB, _SLACK_DB = 20, 10
# No level is further from S than this, which spans all that a recording holds.
_REACH_DB = 90
# S starts from this share of each band's frames, the quietest.
_QUIET_SHARE = 0.05
# More rounds gained nothing.
_ROUNDS = 2
# A cell teaches S if those around it are noise too: its weight is times their mean's to this power.
_AGREEMENT = 4
# Half-widths of those surroundings.
_AROUND_FRAMES, _AROUND_BANDS = 2, 12
# A rise that does not last for so many frames each way, or a second, is a sound, even one of the noise's colour.
_LASTING_FRAMES = 32
# Unless it climbs by no more than this in a frame, as a gust does.
_GUST_DB = 1.0
# Between true pauses it may last five seconds. They last so many frames each way, which a fade or a drop-out does not.
BURST_FRAMES, _PAUSE_FRAMES = 80, 8
# A fade at an end is followed for so many frames. By then it is as slow as a gust.
_LONGEST_FADE = 16
# A linear or a cosine fade rises in a frame by at most this many times what it does in the next, and so much more.
_FADE_SLOWING, _FADE_LAST_DB = 2.0, 2.0
# Steady noise seems to fade by up to this much. One that is twice as deep counts in full.
_CHANCE_FADE_DB = 2.0
# For three frames of a pause, the median band is this near to the noise.
_PAUSE_DB = 1.5
# A band stands out only if it also has this share of all the noise's power. Less may be leakage, which flickers.
_LEAKAGE = 0.01

_NEPERS = np.float32(math.log(10) / 10)
_TABLE_REACH_DB = 2 * _REACH_DB + _BAND_REACH_DB


@dataclass(frozen=True)
class Bands:
    """Groups of a spectrum's bins, narrow at the bottom and wide at the top."""

    bins: int

    @cached_property
    def edges(self) -> np.ndarray:
        edges = np.round(_BAND_GROWTH * np.arange(round(math.sqrt(self.bins / _BAND_GROWTH))) ** 2).astype(int)
        return np.unique([*edges, self.bins])

    @cached_property
    def widths(self) -> np.ndarray:
        return np.diff(self.edges)

    @cached_property
    def shapes(self) -> np.ndarray:
        """k, of each band's mean power in noise."""
        return (1 + self.widths / _BINS_PER_DEGREE).astype(np.float32)

    @cached_property
    def spread(self) -> np.ndarray:
        """As (bands, bins): straight lines between the bands' middles."""
        middles = self.edges[:-1] + (self.widths - 1) / 2
        return np.array([np.interp(np.arange(self.bins), middles, row) for row in np.eye(len(middles))], np.float32)

    @cached_property
    def log_likelihoods(self) -> np.ndarray:
        """_WORTH · log(a + b), as (bands, decibels), from the highest power over the noise down."""
        decibels = np.arange(_TABLE_REACH_DB, -_TABLE_REACH_DB - 1, -1, dtype=np.float32)[:, None]
        return np.ascontiguousarray(_WORTH * np.log(np.add(*self.likelihoods(decibels))).T, np.float32)

    def likelihoods(self, decibels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """a and b, for power so far over the noise."""
        r, k = (decibels * _NEPERS).clip(-30, 8), self.shapes
        alone = np.exp((k * (r - np.exp(r)) + (k * np.log(k) - special.gammaln(k))).clip(-30))
        return alone, _SOUND * (special.expit(1.7 * np.sqrt(k) * r) + _HOLE)

    def sums(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.edges[:-1], axis=-1)

    def means(self, values: np.ndarray) -> np.ndarray:
        return self.sums(values) / self.widths.astype(np.float32)

    def at_bins(self, values: np.ndarray) -> np.ndarray:
        """From (..., bands) to (..., bins). Not by BLAS, whose own threads would fight the workspace's."""
        return np.einsum("...b,bf->...f", values, self.spread)


bands_of = functools.lru_cache(8)(Bands)


class Tracked(NamedTuple):
    """N = spectrum × the `levels` of the bands, which are (frames, bands).

    Attributes:
        standing_db: The most that anything stands over the noise, where that is given all the rises that it explains.
        paused: Whether each frame lies in a pause.
    """

    spectrum: np.ndarray
    levels: np.ndarray
    standing_db: float
    paused: np.ndarray


def track(power: np.ndarray) -> Tracked:
    """`power` is (frames, bins), in a unit near its mean, and above 0."""
    bands = bands_of(power.shape[1])
    fades = _fades(power, bands)
    power = power / fades
    pooled = bands.means(power)
    loudness = running_mean(running_mean(np.log(pooled), 2, axis=0), 3)
    quiet = loudness <= np.partition(loudness, rank := int(_QUIET_SHARE * len(power)), axis=0)[rank]
    spectrum = _weighted_sums(power, quiet, bands) / np.repeat(quiet.sum(axis=0, dtype=np.float32), bands.widths)

    shared_drift, band_drift = _DRIFT, _BAND_DRIFT
    for _ in range(_ROUNDS):
        observed = np.log(bands.means(power / spectrum)) / _NEPERS
        shared = _shared_level(observed, bands, shared_drift)
        own = _own_levels(observed - shared, bands, band_drift)
        shared_drift = _DRIFT * min(float(_variance(shared)[0]) / _CALM_DB**2, 1)
        band_drift = _BAND_DRIFT * min(float(np.median(_variance(own))) / _CALM_DB**2, 1)
        free = shared + own
        decibels = np.minimum(_without_brief_rises(free), _without_bursts(free))

        alone, other = bands.likelihoods(observed - decibels)
        weights = alone / (alone + other)
        around = running_mean(running_mean(weights.T, _AROUND_BANDS, axis=0).T, _AROUND_FRAMES, axis=0)
        weights *= around.clip(1e-3) ** _AGREEMENT  # Less would make denormal numbers, which are slow.
        # The last spectrum counts as one frame, for a band that is never noise alone.
        levels, counts = np.exp(decibels * _NEPERS), np.repeat(weights.sum(axis=0) + 1, bands.widths)
        fitted = (_weighted_sums(power, weights / levels, bands) + spectrum) / counts
        # The next round starts with h's mean in S.
        spectrum = fitted * np.repeat(
            np.exp((weights * own).sum(axis=0) / (weights.sum(axis=0) + 1) * _NEPERS), bands.widths
        )

    explained = np.exp(free * _NEPERS) * bands.sums(fitted)
    standing = running_mean(
        pooled * bands.widths / (explained + _LEAKAGE * explained.sum(axis=1, keepdims=True)), 2, axis=0
    )
    paused = running_lowest(np.abs(_middles(observed - decibels)) < _PAUSE_DB, 1) > 0
    return Tracked(fitted, levels * fades, 10 * math.log10(standing.max()), paused)


def _middles(decibels: np.ndarray) -> np.ndarray:
    """The median band's, in each frame."""
    return np.sort(decibels, axis=1)[:, decibels.shape[1] // 2]


def _fades(power: np.ndarray, bands: Bands) -> np.ndarray:
    """F, as (frames, 1). A fade rises from the first frame on, and levels off gradually. A sound's onset does not."""

    def at_start(frames: np.ndarray) -> np.ndarray:
        rises = _middles(np.diff(np.log(bands.means(frames[:_LONGEST_FADE])), axis=0)) / _NEPERS
        rises, decibels = np.minimum.accumulate(rises.clip(0)), np.zeros(len(frames), np.float32)
        following = 0.0
        for frame in reversed(range(len(rises))):
            following = min(rises[frame], _FADE_SLOWING * following + _FADE_LAST_DB)
            decibels[frame] = decibels[frame + 1] - following
        return decibels * np.clip(-decibels[0] / _CHANCE_FADE_DB - 1, 0, 1)

    return np.exp((at_start(power) + at_start(power[::-1])[::-1]) * _NEPERS)[:, None]


def _without_brief_rises(decibels: np.ndarray) -> np.ndarray:
    gusts = under_slopes(decibels, np.full_like(decibels, _GUST_DB), _GUST_DB)
    return np.maximum(opening(decibels.T, _LASTING_FRAMES).T, gusts)


def _without_bursts(decibels: np.ndarray) -> np.ndarray:
    """The noise climbs only while the level does, so it never catches up with a sound that began at once."""
    held = closing(decibels.T, _PAUSE_FRAMES)
    # A rise that an end of the recording cuts off may have lasted.
    padded = np.pad(held, [(0, 0), (BURST_FRAMES, BURST_FRAMES)], "edge")
    lasting = opening(padded, BURST_FRAMES)[:, BURST_FRAMES:-BURST_FRAMES].T
    rises = held.T - lasting
    return lasting + under_slopes(rises, np.diff(rises, axis=0, prepend=rises[:1]).clip(0, _GUST_DB), _GUST_DB)


def _variance(values: np.ndarray) -> np.ndarray:
    """Of each column, from its middle two thirds, so that a fade at either end does not count."""
    ordered = np.sort(values, axis=0)
    return ((ordered[-1 - len(values) // 6] - ordered[len(values) // 6]) / 2) ** 2


def _weighted_sums(power: np.ndarray, weights: np.ndarray, bands: Bands) -> np.ndarray:
    """Over the frames, of each bin, under its band's weights."""
    return np.einsum("tf,tf->f", power, np.repeat(weights.astype(np.float32), bands.widths, axis=1))


def _evidence(observed: np.ndarray, bands: Bands, levels_db: range, frames: int, jointly: bool) -> np.ndarray:
    starts = _TABLE_REACH_DB + levels_db.start - np.rint(observed)
    return summed_rows(bands.log_likelihoods, starts, len(levels_db), frames, jointly)


def _shared_level(observed: np.ndarray, bands: Bands, drift: float) -> np.ndarray:
    """g, as (frames, 1)."""
    middles = _middles(observed).clip(-_REACH_DB, _REACH_DB)
    levels_db = range(int(middles.min()) - _SLACK_DB, int(middles.max()) + _SLACK_DB + 1)
    return levels_db.start + expected_states(_evidence(observed, bands, levels_db, 1, jointly=True), drift, _JUMP)


def _own_levels(observed: np.ndarray, bands: Bands, drift: float) -> np.ndarray:
    """h, as (frames, bands)."""
    evidence = _evidence(observed, bands, range(-_BAND_REACH_DB, _BAND_REACH_DB + 1), _BAND_FRAMES, jointly=False)
    evidence = 4 * running_mean(evidence, 2, axis=1)
    states = expected_states(evidence, _BAND_FRAMES * drift, _JUMP)
    return running_mean(np.repeat(states - _BAND_REACH_DB, _BAND_FRAMES, axis=0)[: len(observed)], _BAND_FRAMES, axis=0)
