"""Notes: sounds that stand apart, with the background or a deep dip between them.

A hidden chain tells sound from background, and `outlines` cuts the sound into notes. Everything is measured against
the usual note nearby, in level and in length. So it is all done a few times, and each round finds that for the next.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from pad_cli.numerics.chains import odds_of_on
from pad_cli.numerics.changepoints import locate
from pad_cli.numerics.outlines import Shape, outlines
from pad_cli.numerics.peaks import highest_in, joined, runs
from pad_cli.numerics.running import closing
from pad_cli.numerics.signals import Signal
from pad_cli.numerics.workspace import Span, Workspace, node_batches, node_blocks, sample_batches
from pad_cli.tasks.events.columns import Spans
from pad_cli.tasks.events.contrast import PITCH_S, Contrast
from pad_cli.tasks.events.nearby import Nearby

# Unless a comment gives another reason, these were fitted to labelled recordings of fifteen species.
_ROUNDS = 3
# The usual note before any is found, in nodes and decibels.
_FIRST_LENGTH, _FIRST_DB = 60, 15.0
# The usual note is a mean under a triangle of this half-width.
_NEARBY_S = 8.0
# The level is smoothed over this share of the usual note, and at least so many nodes.
_SMOOTH_SHARE, _LEAST_WIDTH = 0.03, 2
# A dip or a gap shorter than this share of the usual note is part of one, as between the pulses of a croak.
_GAP_SHARE = 0.1
# A dip is filled by no more than this, so that a silent one still parts two notes.
_MOST_FILLED_DB = 15.0
# For these and for the chain, the usual note's length in nodes is kept within this range.
_LENGTHS = (20, 1000)
# The chain's states part where a whole note would stand so many standard deviations over the background,
_FAINTEST_SDS = 5.0
# or at this share of the usual note's height past so many decibels, if that is higher.
_HEIGHT_SHARE, _HEIGHT_FROM_DB = 0.18, 14.0
# Each state's power is at most this many times from there. Real noise is worth this share of Gaussian noise's evidence.
_STATE_RATIO, _WORTH = 1.5, 0.65
# The chain switches this often in a usual note, and forgets within so many nodes.
_SWITCHES, _MEMORY = 0.55, 4096
# The background is known as well as so many nodes would tell it, and no better than to this share.
_TRUSTED_NODES, _LEAST_ERROR = 160, 0.02
# In nats: a note is the likelier for the many ends and levels that would fit it.
_LEEWAY = 1.0
# How many others a note that stands alone is taken to have. So few keep steady noise from giving any.
_ALONE = 2e-5
# The degrees of freedom in a node of the loudest tone.
_TONE_COUNT = 4.0
# In ultrasound, pulses are a pitch only if they follow within so many nodes.
_PITCH_NODES = 24
_SHAPE = Shape(dip=12.0, core=12.0, rise=90.0, fall=50.0, below=0.0)
# Faint notes have no room for such a dip. It is then this share of their height, and at least so many decibels.
_DIP_SHARE, _LEAST_DIP_DB = 0.6, 5.0
# log-odds = _SURE · (1 − fainter² − shorter²). Odds are even if a sound is _SHORTER times shorter than the usual
# note, or fainter by _FAINTER_DB.
_SURE, _SHORTER, _FAINTER_DB = 3.0, 6.0, 26.0
# In nodes: how far an end may move to the sample where the level changes, and how far that search looks.
_EDGE_REACH, _EDGE_CONTEXT, _EDGE_BLUR = 8, 10, 1e-3


class Limits(NamedTuple):
    """What the user asked for."""

    least_probability: float
    shortest_s: float | None
    shortest_gap_s: float | None
    ends_below_db: float | None


class Notes(NamedTuple):
    """With the gap that was bridged, given or not."""

    spans: Spans
    shortest_gap_s: float


class _Candidates(NamedTuple):
    """In nodes. `clear` is the probability that it is more than noise."""

    first: np.ndarray
    peak: np.ndarray
    stop: np.ndarray
    decibels: np.ndarray
    clear: np.ndarray


class _Usual(NamedTuple):
    """The usual note's level, and the logarithm of its length in nodes."""

    decibels: Nearby = Nearby.constant(_FIRST_DB)
    log_length: Nearby = Nearby.constant(math.log(_FIRST_LENGTH))

    @staticmethod
    def among(found: _Candidates, step_s: float) -> _Usual:
        """By the root of each length, so that many clicks do not outvote the notes, nor does one long noise."""
        lengths = found.stop - found.first
        weights = found.clear * np.sqrt(lengths) * found.decibels**2
        if not weights.sum() > 0:
            return _Usual()
        return _Usual(
            *(Nearby.of(one, found.peak, weights, _NEARBY_S / step_s) for one in (found.decibels, np.log(lengths)))
        )

    def length_at(self, nodes: np.ndarray) -> np.ndarray:
        return np.exp(self.log_length.at(nodes))

    @property
    def length(self) -> float:
        return float(np.clip(math.exp(self.log_length.whole), *_LENGTHS))

    @property
    def width(self) -> int:
        """Of the triangle that smooths the level."""
        return max(round(_SMOOTH_SHARE * self.length), _LEAST_WIDTH)

    @property
    def gap(self) -> int:
        return 2 * int(_GAP_SHARE * self.length / 2)


def find_notes(contrast: Contrast, limits: Limits, work: Workspace) -> Notes:
    grid, usual, gap_s = contrast.grid, _Usual(), limits.shortest_gap_s
    longest_gap = grid.nodes if gap_s is None else int(gap_s / grid.step_s)
    for _ in range(_ROUNDS - 1):
        usual = _Usual.among(_candidates(contrast, usual, min(usual.gap, longest_gap), _SHAPE), grid.step_s)
    gap = min(usual.gap, longest_gap)
    found = _candidates(contrast, usual, gap, _SHAPE)
    probability = found.clear * _likeness(found, usual, by_length=limits.shortest_s is None)
    if limits.ends_below_db:
        found = _candidates(contrast, usual, gap, _SHAPE._replace(below=limits.ends_below_db))
    kept = (probability >= limits.least_probability) & (grid.frames > 2 * contrast.frames.size)
    bounds = (
        (np.column_stack([found.first, found.stop])[kept] * grid.hop - grid.hop // 2).astype(int).clip(0, grid.frames)
    )
    if not limits.ends_below_db:
        bounds = _to_the_sample(contrast.weighed(), bounds, grid.hop, work)
    bounds_s, probability = bounds / grid.rate, probability[kept]
    if gap_s and len(bounds):
        across = bounds_s[1:, 0] - bounds_s[:-1, 1] <= gap_s
        bounds_s = joined(bounds_s, across)
        probability = np.maximum.reduceat(probability, np.flatnonzero(np.append(True, ~across)))
    notes = Spans(bounds_s[:, 0], bounds_s[:, 1], probability)
    return Notes(notes.chosen(notes.end_s > notes.start_s), gap * grid.step_s if gap_s is None else gap_s)


def _likeness(found: _Candidates, usual: _Usual, by_length: bool) -> np.ndarray:
    """The probability that a real sound is one of the notes, and not a scratch or a distant neighbour."""
    fainter = (usual.decibels.at(found.peak) - found.decibels).clip(0) / _FAINTER_DB
    shorter = np.log(usual.length_at(found.peak) / (found.stop - found.first)).clip(0) / math.log(_SHORTER)
    return expit(_SURE * (1 - fainter**2 - by_length * shorter**2))


def _candidates(contrast: Contrast, usual: _Usual, gap: int, shape: Shape) -> _Candidates:
    shape = shape._replace(dip=min(shape.dip, max(_DIP_SHARE * usual.decibels.whole, _LEAST_DIP_DB)))
    over = np.concatenate([_sounding(contrast, usual, span) for span in node_blocks(contrast.grid.nodes)])
    over, parts = joined(over, over[1:, 0] - over[:-1, 1] <= gap), [np.empty((0, 5))]
    for batch in node_batches(over[:, 0]):
        start, stop = over[batch][0, 0], over[batch][-1, 1]
        nodes = np.arange(start, stop)
        decibels = contrast.decibels(start - gap, stop + gap, usual.width)
        decibels = np.minimum(closing(decibels, gap // 2), decibels + _MOST_FILLED_DB)[gap : gap + len(nodes)]
        sounding = over[batch].ravel().searchsorted(nodes, "right") % 2 == 1
        rows = outlines(decibels, sounding, usual.decibels.at(nodes), usual.length_at(nodes), shape)
        rows = _without_pitch(rows, decibels, min(_PITCH_NODES, PITCH_S / contrast.grid.step_s))
        evidence = _evidence(contrast, start, rows)
        parts.append(np.column_stack([start + rows, decibels[rows[:, 1]].clip(0), evidence]))
    first, peak, stop, decibels, evidence = np.concatenate(parts).T
    return _Candidates(first, peak, stop, decibels, _probabilities(evidence, peak, _NEARBY_S / contrast.grid.step_s))


def _without_pitch(rows: np.ndarray, decibels: np.ndarray, period: float) -> np.ndarray:
    """Pulses that follow within a period are one note. Their middles tell, for a flat one's peak may be anywhere."""
    first, stop = joined(rows[:, ::2], np.diff(rows[:, ::2].mean(axis=1)) < period).T
    return np.column_stack([first, highest_in(decibels, first, stop), stop])


def _evidence(contrast: Contrast, origin: int, rows: np.ndarray) -> np.ndarray:
    """For each, the log-likelihood ratio of its own power to the background's, as a broad sound or as a tone."""
    first, _, stop = rows.T
    # Capped, for a difference of sums would lose a faint note after a far louder one.
    sums = np.pad(contrast.ratios(origin, origin + stop[-1]).clip(max=1e4).cumsum(axis=1), ((0, 0), (1, 0)))
    means = ((sums[:, stop] - sums[:, first]) / (stop - first)).clip(1)
    counts = np.array([[contrast.count], [min(contrast.count, _TONE_COUNT)]])
    return ((means - 1 - np.log(means)) / _variance(counts, stop - first)).max(axis=0)


def _variance(count: Any, nodes: Any) -> Any:
    """Of the background's mean ratio over so many nodes, with the error of the level that it was divided by."""
    return (1 / (nodes + 1) + 1 / _TRUSTED_NODES) / count + _LEAST_ERROR**2


def _sounding(contrast: Contrast, usual: _Usual, core: Span) -> np.ndarray:
    """As (spans, 2). A hidden chain is off or on, and in each state the power has a Gaussian carrier's likelihood."""
    start, stop = max(core[0] - _MEMORY, 0), min(core[1] + _MEMORY, contrast.grid.nodes)
    faintest = 1 + _FAINTEST_SDS * math.sqrt(_variance(contrast.count, usual.length))
    usual_db = usual.decibels.at(np.arange(start, stop))
    parting = np.maximum(faintest, 10 ** (_HEIGHT_SHARE * (usual_db - _HEIGHT_FROM_DB) / 10))
    off = np.maximum(parting / _STATE_RATIO, 1)
    on = parting**2 / off
    # A loud node says no more than one at twice the on state's power, so a click cannot carry its neighbours.
    ratios = np.minimum(contrast.ratios(start, stop).max(axis=0), 2 * on) * (1 / off - 1 / on) - np.log(on / off)
    odds = odds_of_on(_WORTH * contrast.count * ratios, _SWITCHES / usual.length)
    return core[0] + runs(odds[core[0] - start : core[1] - start] > 1)


def _probabilities(evidence: np.ndarray, nodes: np.ndarray, reach: float) -> np.ndarray:
    """The prior odds are those of a note's starting at any one node, and come from how many others are within reach."""
    probability, (before, after) = np.zeros_like(evidence), nodes.searchsorted([nodes - reach, nodes + reach])
    for _ in range(5):
        sums = np.append(0, np.cumsum(probability))
        others = (sums[after] - sums[before] - probability).clip(0)
        others *= others / (others + 1)  # Or two chance peaks would vouch for each other, a little more each round.
        probability = expit(evidence + _LEEWAY + np.log((others + _ALONE) / (2 * reach)))
    return probability


def _to_the_sample(signal: Signal, found: np.ndarray, hop: int, work: Workspace) -> np.ndarray:
    """An end moves to where the level steps, but not up a slope, which would cut some of the note off."""
    guesses, context = found.ravel(), _EDGE_CONTEXT * hop

    def place(near: np.ndarray) -> np.ndarray:
        start, placed = near[0] - context, np.zeros_like(near)
        samples = signal.read(start, near[-1] + context)
        whole, energy = (np.append(0, np.cumsum(part)) for part in (np.isnan(samples), np.nan_to_num(samples) ** 2))
        near = near - start
        locate(np.nan_to_num(samples), near, _EDGE_REACH * hop, context, 1e-30, _EDGE_BLUR, placed)

        def power(one: np.ndarray, other: np.ndarray) -> np.ndarray:
            return np.abs(energy[one] - energy[other]) / np.maximum(np.abs(one - other), 1)

        quiet, loud = np.sort([power(near - context, near), power(near, near + context)], axis=0)
        is_step = (power(near, placed) < 2 * quiet + _EDGE_BLUR * loud) | (np.abs(placed - near) <= hop)
        return start + np.where(is_step & (whole[near + context] == whole[near - context]), placed, near)

    if not len(found):
        return found
    blocks = [guesses[batch] for batch in sample_batches(guesses)]
    placed = np.concatenate(list(work.map(place, blocks, "placing edges")))
    # An end that is near another could be drawn to that one's change.
    between = np.diff(guesses, prepend=-context, append=signal.frames + context)
    room = np.where(placed < guesses, between[:-1], between[1:])
    return np.where(2 * np.abs(placed - guesses) < room, placed, guesses).reshape(-1, 2)
