"""Notes: sounds that stand apart, with the background between them.

A hidden chain is either off or on, and in each state the pooled power has the likelihood of a Gaussian carrier.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from pad_cli.numerics.chains import odds_of_on
from pad_cli.numerics.changepoints import locate
from pad_cli.numerics.peaks import joined, runs
from pad_cli.numerics.running import opening
from pad_cli.numerics.signals import Signal
from pad_cli.numerics.workspace import Span, Workspace, spans
from pad_cli.tasks.events.columns import BLOCK_NODES, Spans, batches
from pad_cli.tasks.events.contrast import GROUP_NODES, Contrast
from pad_cli.tasks.events.echoes import echo_depth_db, parted_at_dips, without_echoes

NODES_PER_RESOLUTION = 4
# In nodes: the length that a note is taken to have before any is found, and how far the chain remembers.
_FIRST_LENGTH, _MEMORY = 64, 4096
# The states part where a whole note would stand so many standard deviations over the background. Under notes that
# are far louder than this many decibels, they part this share of the further way up, clear of leakage and breath.
_FAINTEST_SDS, _LOUD_DB, _SHARE_OF_THE_WAY = 4.0, 10.0, 0.2
# A dip this far below both its sides is a gap, even if it is too short to reach the background.
_DEEP_DIP_DB = 35
# Each state's power is at most this many times from where they part.
_STATE_RATIO = 1.5
# A span is sure to be a note with this many nats of evidence.
_SURE = 25.0
# In nats: a note is the likelier for the many ends and levels that would fit it. Set so that the probabilities hold.
_LEEWAY = 1.0
# In nodes. Pulses that follow faster than this are a pitch, which is 62 Hz at the usual resolution.
_PITCH_PERIOD = 16
# Unless they are given: the shortest note and gap as shares of the usual note, and in nodes the most that either is.
_SHORTEST_SHARE, _SHORTEST_GAP_SHARE, _MOST_SHORTEST = 0.3, 0.05, 20
# In nodes: how far an end may move to the sample where the level changes, and how far that search looks.
_EDGE_REACH, _EDGE_CONTEXT, _EDGE_BLUR = 3, 8, 1e-3
_BLOCK_SAMPLES = 1 << 18


class Notes(NamedTuple):
    """With the limits that were used, given or not."""

    spans: Spans
    shortest_s: float
    shortest_gap_s: float
    echo_depth_db: float | None


def find_notes(
    whitened: Signal, contrast: Contrast, shortest_s: float | None, shortest_gap_s: float | None, work: Workspace
) -> Notes:
    step_s, usual_db, length = contrast.power.grid.step_s, contrast.usual_db(), _FIRST_LENGTH
    for _ in range(2):
        found = _on_states(contrast, usual_db, max(length, _PITCH_PERIOD), work)
        short = np.diff(found)[:, 0] < _PITCH_PERIOD
        found = joined(found, (np.diff(found[:, 0]) < _PITCH_PERIOD) & short[1:] & short[:-1])
        found = parted_at_dips(contrast, found)
        sure = found[_evidence(contrast, found) > _SURE]
        length = _usual_length(sure)
    if (depth_db := echo_depth_db(contrast, sure)) is not None:
        found = without_echoes(contrast, found, depth_db, length)
    if shortest_s is None:
        shortest_s = min(_SHORTEST_SHARE * length, _MOST_SHORTEST) * step_s
    if shortest_gap_s is None:
        shortest_gap_s = float(np.clip(_SHORTEST_GAP_SHARE * length, NODES_PER_RESOLUTION, _MOST_SHORTEST)) * step_s
    evidence = _evidence(contrast, found)
    found = found[_probabilities(evidence, contrast.power.grid.nodes) > 0.01]
    found = joined(found, (found[1:, 0] - found[:-1, 1]) * step_s <= shortest_gap_s)
    probability = _probabilities(_evidence(contrast, found), contrast.power.grid.nodes)
    start_s, end_s = _to_the_sample(whitened, found, contrast.power.grid.hop, work).T / whitened.rate
    kept = (end_s - start_s >= shortest_s) & (end_s > start_s) & (contrast.power.grid.nodes > GROUP_NODES)
    return Notes(Spans(start_s, end_s, probability).chosen(kept), shortest_s, shortest_gap_s, depth_db)


def _on_states(contrast: Contrast, usual_db: float, length: int, work: Workspace) -> np.ndarray:
    """As (spans, 2), in nodes."""
    faintest = 1 + _FAINTEST_SDS * math.sqrt(contrast.variance(length))
    parting = max(faintest, 10 ** (_SHARE_OF_THE_WAY * (usual_db - _LOUD_DB) / 10))
    off = max(parting / _STATE_RATIO, 1)
    on = parting**2 / off

    def solve(core: Span) -> np.ndarray:
        start, stop = max(core[0] - _MEMORY, 0), min(core[1] + _MEMORY, contrast.power.grid.nodes)
        coverage, power = contrast.read(start, stop)
        power /= np.maximum(-opening(-power, _PITCH_PERIOD) * 10 ** (-_DEEP_DIP_DB / 10) / parting, 1)
        # A loud node says no more than one at twice the on state's power, so a click cannot carry its neighbours.
        ratios = contrast.count * (np.minimum(power, 2 * on) * (1 / off - 1 / on) - math.log(on / off))
        ratios = coverage * ratios - (1 - coverage) / length * _FAINTEST_SDS**2  # Only a short gap is bridged.
        return core[0] + runs(odds_of_on(ratios, 1 / length)[core[0] - start : core[1] - start] > 1)

    blocks = work.map(solve, spans(contrast.power.grid.nodes, BLOCK_NODES), "finding notes")
    found = np.concatenate(list(blocks))
    return joined(found, found[1:, 0] == found[:-1, 1])


def _usual_length(notes: np.ndarray) -> int:
    """A median in which long notes count for more than the many clicks, but one long noise cannot decide."""
    lengths = np.sort(np.diff(notes)[:, 0])
    weight = np.cumsum(np.sqrt(lengths))
    return int(lengths[np.searchsorted(weight, weight[-1] / 2)]) if len(notes) else _FIRST_LENGTH


def _evidence(contrast: Contrast, found: np.ndarray) -> np.ndarray:
    """For each span, the log-likelihood ratio of its own power to the background's."""
    evidence = np.empty(len(found))
    for batch in batches(found[:, 0]):
        first, last = (found[batch] - found[batch][0, 0]).T
        coverage, power = contrast.read(found[batch][0, 0], found[batch][-1, 1])
        # Capped, for a difference of sums would lose a faint note after a far louder one.
        nodes, energy = (np.append(0, np.cumsum(part)) for part in (coverage, coverage * np.minimum(power, 1e6)))
        nodes = np.maximum(nodes[last] - nodes[first], 1e-9)
        mean = np.maximum((energy[last] - energy[first]) / nodes, 1)
        evidence[batch] = (mean - 1 - np.log(mean)) / contrast.variance(nodes)
    return evidence


def _probabilities(evidence: np.ndarray, nodes: int) -> np.ndarray:
    """The prior odds are those of a note's starting at any one node, and come from how many others there are."""
    probability = np.zeros_like(evidence)
    for _ in range(5):
        others = probability.sum() - probability
        probability = expit(evidence + _LEEWAY + np.log((others + 0.01) / nodes))
    return probability


def _to_the_sample(whitened: Signal, found: np.ndarray, hop: int, work: Workspace) -> np.ndarray:
    """An end moves to where the level steps, but not up a slope, which would cut some of the note off."""
    guesses, context = (found.ravel() * hop - hop // 2).clip(0, whitened.frames), _EDGE_CONTEXT * hop

    def place(near: np.ndarray) -> np.ndarray:
        start, placed = near[0] - context, np.zeros_like(near)
        samples = whitened.read(start, near[-1] + context)
        whole, energy = (np.append(0, np.cumsum(part)) for part in (np.isnan(samples), np.nan_to_num(samples) ** 2))
        near = near - start
        locate(np.nan_to_num(samples), near, _EDGE_REACH * hop, context, 1e-30, _EDGE_BLUR, placed)

        def power(one: np.ndarray, other: np.ndarray) -> np.ndarray:
            return np.abs(energy[one] - energy[other]) / np.maximum(np.abs(one - other), 1)

        quiet, loud = np.sort([power(near - context, near), power(near, near + context)], axis=0)
        is_step = (power(near, placed) < 2 * quiet + 10 * _EDGE_BLUR * loud) | (np.abs(placed - near) <= hop)
        return start + np.where(is_step & (whole[near + context] == whole[near - context]), placed, near)

    if not len(found):
        return found
    blocks = np.split(guesses, np.flatnonzero(np.diff(guesses // _BLOCK_SAMPLES)) + 1)
    placed = np.concatenate(list(work.map(place, blocks, "placing edges")))
    # An end that is near another could be drawn to that one's change.
    room = np.minimum(np.diff(guesses, prepend=-context), np.diff(guesses, append=whitened.frames + context))
    return np.where(2 * np.abs(placed - guesses) < room, placed, guesses).reshape(-1, 2)
