"""The peaks of a curve, and what lies around them. scipy.signal would take longer to import than an hour takes here."""

import numpy as np

from pad_cli.numerics.compiled import compiled


def local_maxima(curve: np.ndarray) -> np.ndarray:
    return np.flatnonzero((curve[1:-1] > curve[:-2]) & (curve[1:-1] >= curve[2:])) + 1


def prominences(curve: np.ndarray, peaks: np.ndarray, reach: int) -> np.ndarray:
    """How far the curve falls from each peak, on its shallower side, before it rises higher or `reach` ends."""
    found = np.full(len(peaks), np.inf)
    _prominences(curve, peaks, reach, found)
    return found


@compiled
def _prominences(curve: np.ndarray, peaks: np.ndarray, reach: int, found: np.ndarray) -> None:
    for index, peak in enumerate(peaks):
        for step in (-1, 1):
            node, lowest = peak, curve[peak]
            while 0 <= node < len(curve) and abs(node - peak) <= reach and curve[node] <= curve[peak]:
                lowest = min(lowest, curve[node])
                node += step
            found[index] = min(found[index], curve[peak] - lowest)


def rivals_of(curve: np.ndarray, peaks: np.ndarray, reach: int) -> tuple[np.ndarray, np.ndarray]:
    """For each peak of a positive curve, the higher one that the shallowest valley parts it from, and that valley.

    With none in `reach`, the valley is 0 and the rival is just a node that far off.
    """
    rivals, valleys = np.where(peaks < reach, peaks + reach, peaks - reach), np.zeros(len(peaks))
    _find_rivals(curve, peaks, reach, rivals, valleys)
    return rivals, valleys


@compiled
def _find_rivals(curve: np.ndarray, peaks: np.ndarray, reach: int, rivals: np.ndarray, valleys: np.ndarray) -> None:
    for index, peak in enumerate(peaks):
        for step in (-1, 1):
            other, node, lowest = index + step, peak, curve[peak]
            while 0 <= other < len(peaks) and abs(peaks[other] - peak) <= reach:
                while node != peaks[other]:
                    node += step
                    lowest = min(lowest, curve[node])
                if curve[node] > curve[peak] or (curve[node] == curve[peak] and step < 0):
                    if lowest > valleys[index]:
                        rivals[index], valleys[index] = node, lowest
                    break
                other += step


def highest_in(curve: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Where the curve is highest in each span. An empty span gives its start."""
    found = np.array(starts, np.int64)
    _highest_in(curve, found, stops.astype(np.int64))
    return found


@compiled
def _highest_in(curve: np.ndarray, found: np.ndarray, stops: np.ndarray) -> None:
    for index in range(len(found)):
        for node in range(found[index], stops[index]):
            if curve[node] > curve[found[index]]:
                found[index] = node


def last_above(curve: np.ndarray, origins: np.ndarray, limits: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """From each origin towards its limit, the last node before the curve first falls below its level."""
    found = np.array(origins, np.int64)
    _last_above(curve, found, limits.astype(np.int64), levels)
    return found


@compiled
def _last_above(curve: np.ndarray, found: np.ndarray, limits: np.ndarray, levels: np.ndarray) -> None:
    for index in range(len(found)):
        step = 1 if limits[index] > found[index] else -1
        while found[index] != limits[index] and curve[found[index] + step] >= levels[index]:
            found[index] += step


def between_nodes(curve: np.ndarray, peaks: np.ndarray) -> np.ndarray:
    """The tops of the parabolas through each peak and its neighbours."""
    before, at, after = (curve[(peaks + side).clip(0, len(curve) - 1)] for side in (-1, 0, 1))
    bend = np.maximum(2 * at - before - after, 1e-300)
    return peaks + (after - before).clip(-bend, bend) / (2 * bend)


def runs(mask: np.ndarray) -> np.ndarray:
    """The starts and stops of its stretches of True, as (runs, 2)."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def joined(spans: np.ndarray, across: np.ndarray) -> np.ndarray:
    """Spans, as (spans, 2), with those gaps between them closed that `across` marks."""
    return (
        np.column_stack([spans[np.append(True, ~across), 0], spans[np.append(~across, True), 1]])
        if len(spans)
        else spans
    )
