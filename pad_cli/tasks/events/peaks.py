"""Each peak of a talk's loudness, and the features by which `gates` judges whether it is a syllable."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from pad_cli.numerics.peaks import between_nodes, local_maxima, prominences, rivals_of
from pad_cli.numerics.running import running_highest, running_lowest, running_mean
from pad_cli.numerics.workspace import BLOCK_NODES, Span, Workspace, even_spans
from pad_cli.tasks.events.columns import band_envelopes
from pad_cli.tasks.events.nearby import Nearby
from pad_cli.tasks.events.speech import COMPRESSION, Speech
from pad_cli.tasks.events.voicing import voicing_at

# How far a peak's surroundings reach: its neighbours, its phrase, and the longest held vowel or run with no pause.
_NEIGHBOURS_S, _PHRASE_S, _STRETCH_S = 0.4, 0.6, 2.0
# The half-widths of triangles over about a vowel and a syllable. An attack is looked for so far before a peak.
_VOWEL_S, _SYLLABLE_S, _ATTACK_S = 0.05, 0.2, 0.06
# Steady sound's lowest point nearby is this many standard deviations below its level.
_LOWEST_RIPPLE = 2.5
# A peak that rises by less than this share of its loudness, or with less than so many nats, is not even looked at.
_LEAST_PROMINENCE, _LEAST_EVIDENCE = 0.004, 0.3
# The talker is described by the peaks under a triangle of this half-width, which outlasts a lull in a meeting.
_TALKER_S = 60.0
# Each counts by prominence · (voicing + 0.1)² · min(loudness, this quantile of it)².
# So neither breaths nor one shout set the standard.
_WEIGHT_QUANTILE = 0.9
# A band with this share of the power may hold only the others' rounding errors and aliases, which swell with them.
_ROUNDING = 1e-7
_TINY = 1e-30


class Peaks(NamedTuple):
    """`features` has an array for each name that `gates` uses."""

    times_s: np.ndarray
    voicing: np.ndarray
    features: dict[str, np.ndarray]


def peaks_of(speech: Speech, work: Workspace) -> Peaks:
    grid = speech.bands[0].grid
    blocks = list(
        work.map(lambda span: _measured(speech, span), even_spans(grid.nodes, BLOCK_NODES // 2), "finding syllables")
    )
    found = {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
    times_s = (found.pop("node") * grid.step_s).clip(0, grid.duration_s)
    voicing = voicing_at(speech.signal, times_s, work)
    known, level_db, phrase_db = np.nan_to_num(voicing, nan=0.5), found.pop("level_db"), found.pop("phrase_db")
    usual = [level_db, known, found["log_attack"], found["log_evidence"]]
    if len(times_s):
        loudness = 10 ** (COMPRESSION * (level_db - level_db.max()) / 20)
        weights = np.exp(found["log_prominence"]) * (known + 0.1) ** 2 * expit(found["log_evidence"] - 2) + _TINY
        loudest = np.quantile(loudness, _WEIGHT_QUANTILE, weights=weights, method="inverted_cdf")
        weights *= np.minimum(loudness, loudest) ** 2
        usual = [Nearby.of(one, times_s, weights, _TALKER_S).at(times_s) for one in usual]
    talker_db, talkers_voicing, talkers_log_attack, talkers_log_evidence = usual
    found |= {
        "talkers_voicing": talkers_voicing,
        "talkers_log_attack": talkers_log_attack,
        "talkers_log_evidence": talkers_log_evidence,
        "voicing_less_talkers": np.nan_to_num(voicing - talkers_voicing),
        "level_less_phrases_db": level_db - phrase_db,
        "level_less_talkers_db": level_db - talker_db,
        "phrase_less_talkers_db": phrase_db - talker_db,
    }
    return Peaks(times_s, voicing, found)


def _decibels(loudness: np.ndarray) -> np.ndarray:
    return 20 / COMPRESSION * np.log10(loudness + _TINY)


def _measured(speech: Speech, core: Span) -> dict[str, np.ndarray]:
    """What can be told of a block's peaks from their surroundings alone."""
    nodes_in, stretch = speech.nodes_in, speech.nodes_in(_STRETCH_S)
    start, stop = core[0] - 2 * stretch, core[1] + 2 * stretch
    inside = (np.arange(start, stop) >= 0) & (np.arange(start, stop) < speech.bands[0].grid.nodes)
    power, noise = band_envelopes(speech.bands, start, stop, 2), speech.noise_power(start, stop)
    heard = band_envelopes(speech.bands, start, stop, COMPRESSION)
    heard *= speech.present(start, stop) & inside  # A vowel may be cut off.
    raw, (plain, adapted) = heard.sum(axis=0), speech.loudness(heard)
    peaks = local_maxima(adapted)
    peaks = peaks[plain[peaks] > 0]
    prominence = prominences(adapted, peaks, nodes_in(_NEIGHBOURS_S)) / plain[peaks]
    evidence = _evidence(speech, power + noise, noise, peaks)
    kept = (prominence > _LEAST_PROMINENCE) & (evidence > _LEAST_EVIDENCE)
    peaks, prominence, evidence = peaks[kept], prominence[kept], evidence[kept]

    bands = running_mean(heard, nodes_in(_VOWEL_S))
    shares, loudness = bands / (bands.sum(axis=0) + _TINY), plain[peaks]
    background = (noise[:, peaks] ** (COMPRESSION / 2)).sum(axis=0)
    rival, valley = rivals_of(plain, peaks, stretch)
    rises, reach = np.diff(raw, prepend=0) / speech.bands[0].grid.step_s, nodes_in(_ATTACK_S / 2)
    swings = np.abs([raw - plain, plain - running_mean(plain, nodes_in(_SYLLABLE_S))])

    def share_of_loudness(curve: np.ndarray, seconds: float) -> np.ndarray:
        return np.divide(*running_mean(np.array([curve, plain]), nodes_in(seconds))[:, peaks])

    found = {
        "node": start + between_nodes(adapted, peaks),
        "level_db": _decibels(loudness),
        "phrase_db": _decibels(running_highest(plain, nodes_in(_PHRASE_S))[peaks]),
        "log_prominence": np.log(prominence),
        "log_valley": np.log(1.01 - valley / loudness),
        "log_contrast": np.log(np.where(valley > 0, np.abs(shares[:, peaks] - shares[:, rival]).sum(axis=0), 1) + 0.01),
        "log_flutter": np.log(share_of_loudness(swings[0], _SYLLABLE_S) + 0.001),
        "log_modulation": np.log(share_of_loudness(swings[1], _STRETCH_S / 2) + 0.001),
        "log_attack": np.log(running_highest(rises, reach)[peaks - reach // 2].clip(0) / loudness + 1),
        "low_share": shares[0, peaks],
        "high_share": shares[-1, peaks],
        "log_evidence": np.log(evidence),
        "level_over_background_db": _decibels(loudness) - _decibels(background),
    }
    own = (peaks + start >= core[0]) & (peaks + start < core[1])
    return {name: values[own] for name, values in found.items()}


def _evidence(speech: Speech, power: np.ndarray, noise: np.ndarray, peaks: np.ndarray) -> np.ndarray:
    """Σ n (r − 1 − log r) over the bands: r is a peak's power over that of steady sound, n its degrees of freedom."""
    power, counts = running_mean(power, speech.nodes_in(_VOWEL_S)), speech.counts_in(_VOWEL_S)
    steady = running_lowest(power, speech.nodes_in(_NEIGHBOURS_S))[:, peaks] * np.exp(_LOWEST_RIPPLE / np.sqrt(counts))
    steady = np.maximum(steady, _ROUNDING * power[:, peaks].sum(axis=0))
    ratios = (power[:, peaks] / np.maximum(steady, noise[:, peaks])).clip(1)
    return (counts * (ratios - 1 - np.log(ratios))).sum(axis=0)
