"""Syllables: the peaks of loudness that pass every gate, and how far each reaches."""

import math
from typing import NamedTuple

import numpy as np

from pad_cli.numerics.peaks import highest_in, last_above
from pad_cli.numerics.workspace import Workspace, node_batches
from pad_cli.tasks.events.columns import Spans, band_envelopes
from pad_cli.tasks.events.gates import fitted_gates
from pad_cli.tasks.events.peaks import peaks_of
from pad_cli.tasks.events.speech import COMPRESSION, Speech

# A syllable ends where the sound is this far below its nucleus, or is so many times the noise, or at the longest.
_ENDS_BELOW_DB, _ENDS_OVER_NOISE, _LONGEST_HALF_S = 26, 1.5, 1.0


class Syllables(NamedTuple):
    """`distant` counts those that only a faint phrase kept out."""

    spans: Spans
    voicing: np.ndarray
    distant: int


def find_syllables(speech: Speech, least_probability: float, work: Workspace) -> Syllables:
    grid, peaks = speech.bands[0].grid, peaks_of(speech, work)
    passed = {name: gate.passes(peaks.features) for name, gate in fitted_gates().items()}
    probability = math.prod(passed.values(), start=np.ones(len(peaks.times_s)))
    kept = probability >= least_probability
    nuclei = np.rint(peaks.times_s[kept] / grid.step_s).astype(int)
    starts_s, ends_s = (_bounds(speech, nuclei) * grid.step_s).clip(0, grid.duration_s)
    distant = (passed["near"] < 0.5) & (probability > passed["near"] / 2) & ~kept
    found = Spans(starts_s, ends_s, probability[kept], peaks.times_s[kept])
    return Syllables(found, np.nan_to_num(peaks.voicing[kept]), int(distant.sum()))


def _bounds(speech: Speech, nuclei: np.ndarray) -> np.ndarray:
    """Starts and ends in nodes, as (2, syllables). Neighbours meet in the valley between them, unless it is silent."""
    reach, found = speech.nodes_in(_LONGEST_HALF_S), [np.empty((2, 0))]
    before, after = np.append(-np.inf, nuclei[:-1]), np.append(nuclei[1:], np.inf)
    for batch in node_batches(nuclei):
        start, stop = nuclei[batch][0] - 3 * reach, nuclei[batch][-1] + 3 * reach
        depth = -speech.loudness(band_envelopes(speech.bands, start, stop, COMPRESSION))[1]
        power, peaks = band_envelopes(speech.bands, start, stop, 2).sum(axis=0), nuclei[batch] - start
        levels = power[peaks] * 10 ** (-_ENDS_BELOW_DB / 10)
        audible = power > speech.noise_power(start, stop).sum(axis=0) * _ENDS_OVER_NOISE
        present = speech.present(start, stop)
        ends = []
        for side, neighbours in ((-1, before[batch] - start), (1, after[batch] - start)):
            near = np.abs(neighbours - peaks) <= 2 * reach
            far = np.where(near, neighbours, peaks + side * reach).astype(int)
            valleys = highest_in(depth, np.minimum(peaks, far) + 1, np.maximum(peaks, far))
            limits = np.where(near, valleys, far)
            last = last_above(power * audible * present, peaks, limits, levels)
            ends.append(np.where(last == peaks, last + side / 2, last))
        found.append(start + np.array(ends))
    return np.hstack(found)
