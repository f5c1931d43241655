"""Syllables: peaks of loudness that are prominent, and about as voiced as the talker's others.

Loudness is the sum of the bands' envelopes, each compressed as hearing does. Part of its recent mean is taken off, as
in the auditory nerve, which makes a peak of a vowel that is only a shoulder on its neighbour.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from pad_cli.inference.lanes import Lane
from pad_cli.inference.report import Report
from pad_cli.inference.windows import MEMORY_TIMESCALES, Window, fit_windows
from pad_cli.model.envelopes import Envelopes
from pad_cli.numerics.peaks import between_nodes, highest_in, last_above, local_maxima, prominences
from pad_cli.numerics.running import opening, running_lowest, running_mean
from pad_cli.numerics.signals import Signal
from pad_cli.numerics.workspace import Span, Workspace, spans
from pad_cli.sound.power import PARTLY_PRESENT
from pad_cli.tasks.events.columns import BLOCK_NODES, Spans, band_envelopes, batches
from pad_cli.tasks.events.voicing import voicing_at

# Power is averaged under a triangle with this share of the time-scale as its half-width. What is left without the noise
# is at least this share of that noise.
_HALF_WIDTH, _LEAST_EXCESS = 0.25, 0.05
# Stevens' exponent. The half-widths of two triangles: about the shortest vowel, and about half a syllable.
_COMPRESSION, _SMOOTHING_S, _ADAPTING_S, _ADAPTED_SHARE = 0.6, 0.033, 0.11, 0.4
# How far a peak's surroundings reach, and how far a syllable may from its nucleus.
_SURROUNDINGS_S, _LONGEST_HALF_S = 0.4, 1.0
# The log-odds of a vowel, by logistic regression on labelled speech in five languages. They are even at this
# prominence, as a share of the talker's usual loudness; and they grow so with its logarithm, and with voicing.
_EVEN_PROMINENCE, _PER_PROMINENCE, _PER_VOICING = 0.042, 1.7, 3.8
# What lies under this share of that loudness, which is 33 dB down, is the room's murmur and adds no prominence.
_MURMUR = 0.1
# A peak is clear if prominence > _CLEAR_SHARE × loudness.
_CLEAR_SHARE = 0.2
# The talker's usual loudness and voicing are medians over this many clear peaks, which is about ten seconds.
_NEIGHBOURS = 41
# Their weights are min(loudness, this quantile of it)², so that neither breaths nor a slammed door set the standard.
_WEIGHT_QUANTILE = 0.9
# evidence = Σ n (r − 1 − log r) − _EVEN_EVIDENCE over the bands, with r a peak's power over that of steady sound, and
# n its degrees of freedom. Steady noise gets this many nats about once an hour.
_EVEN_EVIDENCE = 5.0
# The power is averaged over about a vowel.
_VOWEL_S = 0.05
# Steady sound's lowest point nearby is this many standard deviations below its level.
_LOWEST_RIPPLE = 2.5
# Near a peak with this much evidence, someone is speaking.
_SURE = 20.0
# A syllable is then this many nats likelier.
_IN_SPEECH = 6.0
# A syllable ends where the sound is this far below its nucleus, or has sunk this far into the noise.
_ENDS_BELOW_DB, _ENDS_IN_NOISE_DB = 30, 8
# A gap shorter than a syllable is bridged.
_BRIDGED_S = 0.1
_VOICING_BLOCK_SAMPLES = 1 << 19


class _Peaks(NamedTuple):
    """`node` is fractional. `evidence` is the log-odds that the sound rises there, and is no ripple."""

    node: np.ndarray
    prominence: np.ndarray
    loudness: np.ndarray
    evidence: np.ndarray


class Speech(NamedTuple):
    """A channel's bands: their envelopes, and their lanes, with their noise.

    A lane's `independent_rate` allows for steady noise in it that is narrower than the band.
    """

    signal: Signal
    bands: Sequence[Envelopes]
    lanes: Sequence[Lane]

    @staticmethod
    def of(signal: Signal, lanes: Sequence[Lane], timescale_s: float, work: Workspace) -> Speech:
        """An envelope is the local power less the noise. A full fit finds no more syllables, in five times the time."""
        grid = lanes[0].grid
        per_timescale = timescale_s / grid.step_s

        def envelopes(lane: Lane) -> Envelopes:
            def solve(window: Window) -> tuple[dict[str, np.ndarray], Report]:
                power = lane.power.bridged(window.start, window.stop, per_timescale).power
                noise = lane.noise_power(window.start, window.stop)
                excess = running_mean(power, round(_HALF_WIDTH * per_timescale)) - noise
                return {
                    "centre": np.log(np.maximum(excess, _LEAST_EXCESS * noise + 1e-16))[None, window.core] / 2
                }, Report()

            curves = fit_windows(grid, round(MEMORY_TIMESCALES * per_timescale), solve, work)[0]
            return Envelopes(grid, curves, lane.scale, (timescale_s,))

        return Speech(signal, list(map(envelopes, lanes)), lanes)

    def nodes_in(self, seconds: float) -> int:
        return max(round(seconds / self.bands[0].grid.step_s), 1)

    def noise_power(self, start: int, stop: int) -> np.ndarray:
        return np.array(
            [np.broadcast_to(lane.noise_power(start, stop) * lane.scale**2, stop - start) for lane in self.lanes]
        )

    def present(self, start: int, stop: int) -> np.ndarray:
        reach = self.nodes_in(_BRIDGED_S / 2)
        return -opening(-self.lanes[0].read(start, stop).coverage, reach) > PARTLY_PRESENT

    def loudness(self, envelopes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As it is, and adapted."""
        plain = running_mean((envelopes**_COMPRESSION).sum(axis=0), self.nodes_in(_SMOOTHING_S))
        return plain, plain - _ADAPTED_SHARE * running_mean(plain, self.nodes_in(_ADAPTING_S))


def find_syllables(speech: Speech, least_probability: float, work: Workspace) -> Spans:
    grid = speech.bands[0].grid
    blocks = work.map(lambda span: _peaks(speech, span), spans(grid.nodes, BLOCK_NODES), "finding syllables")
    peaks = _Peaks(*map(np.concatenate, zip(*blocks, strict=True)))
    sure, reach = peaks.node[peaks.evidence > _SURE], speech.nodes_in(_SURROUNDINGS_S)
    in_speech = np.searchsorted(sure, peaks.node - reach) < np.searchsorted(sure, peaks.node + reach)
    peaks = peaks._replace(evidence=peaks.evidence + _IN_SPEECH * in_speech)
    peaks = _Peaks(*(column[expit(peaks.evidence) > 0.01] for column in peaks))
    times_s = (peaks.node * grid.step_s).clip(0, grid.duration_s)
    parts = np.split(times_s, np.flatnonzero(np.diff(times_s * grid.rate // _VOICING_BLOCK_SAMPLES)) + 1)
    voicing = np.concatenate(list(work.map(lambda t: voicing_at(speech.signal, t) if len(t) else t, parts)))
    probability = expit(peaks.evidence) * expit(_log_odds(peaks, voicing))
    kept = probability >= least_probability
    starts, ends = _bounds(speech, np.round(peaks.node[kept]).astype(int)) * grid.step_s
    return Spans(starts.clip(0), ends.clip(max=grid.duration_s), probability[kept], times_s[kept])


def _peaks(speech: Speech, core: Span) -> _Peaks:
    reach, total = speech.nodes_in(_SURROUNDINGS_S), speech.bands[0].grid.nodes
    start, stop = core[0] - 2 * reach, core[1] + 2 * reach
    envelopes, noise = band_envelopes(speech.bands, start, stop), speech.noise_power(start, stop)
    outside = (np.arange(start, stop) < 0) | (np.arange(start, stop) >= total)
    loudness, adapted = speech.loudness(envelopes * (speech.present(start, stop) & ~outside))  # A vowel may be cut off.
    peaks = local_maxima(adapted)
    peaks = peaks[(peaks + start >= core[0]) & (peaks + start < core[1])]

    # The noise counts in, for the envelope is known only in what it adds to that. Bands vouch independently.
    width = speech.nodes_in(_VOWEL_S)
    power = running_mean(envelopes**2 + noise, width)
    # A triangle averages over 1.5 of its half-widths.
    averaged_s = 1.5 * np.hypot(_VOWEL_S, _HALF_WIDTH * speech.bands[0].timescales_s[0])
    counts = np.array([[lane.independent_rate / 2 * averaged_s] for lane in speech.lanes])
    steady = running_lowest(power, reach)[:, peaks] * np.exp(_LOWEST_RIPPLE / np.sqrt(counts))
    ratios = (power[:, peaks] / np.maximum(steady, noise[:, peaks])).clip(1)
    evidence = (counts * (ratios - 1 - np.log(ratios))).sum(axis=0) - _EVEN_EVIDENCE
    return _Peaks(start + between_nodes(adapted, peaks), prominences(adapted, peaks, reach), loudness[peaks], evidence)


def _log_odds(peaks: _Peaks, voicing: np.ndarray) -> np.ndarray:
    """Voicing is judged against the talker's own, so that whispered and vocoded speech keep their syllables."""
    clear = np.flatnonzero((peaks.evidence > 0) & (peaks.prominence > _CLEAR_SHARE * peaks.loudness))
    if not len(clear):
        clear = np.arange(len(voicing))
    if not len(clear):
        return np.empty(0)
    count = min(_NEIGHBOURS, len(clear))
    groups = np.lib.stride_tricks.sliding_window_view(clear, count)
    loudness = peaks.loudness[groups]
    weight = np.minimum(loudness, np.quantile(loudness, _WEIGHT_QUANTILE, axis=1, keepdims=True)) ** 2
    usual_loudness = _weighted_medians(loudness, weight)
    usual_voicing = _weighted_medians(np.nan_to_num(voicing[groups], nan=0.5), weight)
    group = (np.searchsorted(clear, np.arange(len(voicing))) - count // 2).clip(0, len(groups) - 1)
    share = np.minimum(peaks.prominence / usual_loudness[group], peaks.loudness / usual_loudness[group] - _MURMUR)
    prominence = np.log(share.clip(1e-9) / _EVEN_PROMINENCE)
    return _PER_PROMINENCE * prominence + _PER_VOICING * np.nan_to_num(voicing - usual_voicing[group])


def _weighted_medians(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of each row."""
    order, rows = values.argsort(axis=1), np.arange(len(values))
    summed = np.take_along_axis(weights, order, axis=1).cumsum(axis=1)
    return values[rows, order[rows, (summed < summed[:, -1:] / 2).sum(axis=1)]]


def _bounds(speech: Speech, nuclei: np.ndarray) -> np.ndarray:
    """Starts and ends in nodes, as (2, syllables). Neighbours meet in the valley between them, unless it is silent."""
    reach, found = speech.nodes_in(_LONGEST_HALF_S), [np.empty((2, 0))]
    before, after = np.append(-np.inf, nuclei[:-1]), np.append(nuclei[1:], np.inf)
    for batch in batches(nuclei):
        start, stop = nuclei[batch][0] - 3 * reach, nuclei[batch][-1] + 3 * reach
        envelopes, peaks = band_envelopes(speech.bands, start, stop), nuclei[batch] - start
        depth, power = -speech.loudness(envelopes)[1], (envelopes**2).sum(axis=0)
        levels = power[peaks] * 10 ** (-_ENDS_BELOW_DB / 10)
        audible = power > speech.noise_power(start, stop).sum(axis=0) * 10 ** (-_ENDS_IN_NOISE_DB / 10)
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
