"""From a recording and settings to its events."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pad_cli.background.drift import drift_hz_of
from pad_cli.background.separation import noise_of, separate
from pad_cli.errors import InputError
from pad_cli.inference.lanes import Banded, band_of
from pad_cli.io.labels.lines import Label
from pad_cli.model.envelopes import Envelopes
from pad_cli.numerics.peaks import joined, runs
from pad_cli.numerics.signals import Signal
from pad_cli.numerics.workspace import Workspace, sample_blocks
from pad_cli.options.settings import Settings
from pad_cli.sound.banks import filterbank
from pad_cli.sound.filtering import decimated
from pad_cli.sound.power import grid_for
from pad_cli.sound.selection import Recording
from pad_cli.sound.slips import beyond_the_sound
from pad_cli.tasks.events.columns import Columns, Rhythm, Spans, Tempo, measured, rhythm_of
from pad_cli.tasks.events.contrast import FRAMES_PER_TIMESCALE, Contrast, Frames, Hearing
from pad_cli.tasks.events.frequencies import frequencies_of, share_inside
from pad_cli.tasks.events.notes import Limits, find_notes
from pad_cli.tasks.events.speech import Speech
from pad_cli.tasks.events.syllables import Syllables, find_syllables
from pad_cli.tasks.events.voicing import voicing_at

# A band is warned of if it holds less than this share of what stands over the background.
_LEAST_SHARE_INSIDE = 0.2
# De Jong and Wempe's shortest pause.
_PAUSE_S = 0.3
_LEAST_PROBABILITY = 0.5
# Fewer than this are no phrase to speak of.
_PHRASE_SYLLABLES = 4


class _Detected(NamedTuple):
    """`own` has the columns that only this kind of event has."""

    spans: Spans
    bands: Sequence[Envelopes]
    noise_power: Callable[[int, int], np.ndarray]
    own: dict[str, np.ndarray]
    facts: dict[str, Any]
    warnings: list[str]


class ChannelEvents(NamedTuple):
    """Times are the file's own. The columns were measured on the RMS of `bands`."""

    signal: Signal
    columns: Columns
    own: dict[str, np.ndarray]
    rhythm: Rhythm
    gaps_s: np.ndarray
    bands: Sequence[Envelopes]
    facts: dict[str, Any]

    @property
    def table(self) -> dict[str, np.ndarray]:
        return self.columns._asdict() | {"bout": self.rhythm.bouts} | self.own


@dataclass(frozen=True)
class Detections:
    kind: str
    channels: Sequence[ChannelEvents]
    start_s: float
    duration_s: float
    range_hz: tuple[float, float]
    warnings: list[str]

    def table(self) -> dict[str, np.ndarray]:
        """Channel by channel."""
        tables = [channel.table for channel in self.channels]
        table = {name: np.concatenate([one[name] for one in tables]) for name in tables[0]}
        numbers = np.repeat(np.arange(len(tables)) + 1, [len(one["peak_s"]) for one in tables])
        return table | ({"channel": numbers} if len(self.channels) > 1 else {})

    @property
    def described(self) -> list[dict[str, Any]]:
        return [channel.rhythm.tempo._asdict() | channel.facts for channel in self.channels]


def find_events(
    recording: Recording, settings: Settings, work: Workspace, given: Sequence[Label] | None = None
) -> Detections:
    """Or only measure those that are `given`, in order."""
    spans, names = (None, {}) if given is None else _inside(given, recording)
    detect = _notes if settings.find == "notes" else _syllables
    channels, warnings = [], []
    for signal, noise_source in recording.channels_with_noise:
        detected = detect(signal, noise_source, settings, spans, work)
        detected = detected._replace(own=detected.own | names)
        channels.append(_described(signal, detected, settings, recording.start_s))
        warnings += [text for text in detected.warnings if text not in warnings]
    slips = beyond_the_sound(
        max(settings.given_timescales, default=0), settings.band_range, recording.duration_s, recording.rate
    )
    extent = recording.start_s, recording.duration_s, _range_hz(settings, recording.rate)
    return Detections(settings.find or "syllables", channels, *extent, recording.warnings + slips + warnings)


def _inside(given: Sequence[Label], recording: Recording) -> tuple[Spans, dict[str, np.ndarray]]:
    """Those that reach into the recording, in its own time, and their column of names."""
    bounds_s = (np.reshape([label[:2] for label in given], (-1, 2)) - recording.start_s).clip(0, recording.duration_s)
    for index in np.flatnonzero(bounds_s[1:, 0] < bounds_s[:-1, 1]).tolist():
        raise InputError(f"the given spans overlap at {given[index + 1].start_s:g} s; give one tier, or one channel's")
    kept = bounds_s[:, 1] > bounds_s[:, 0]
    if len(given) and not kept.any():
        raise InputError("none of the given spans lies in the sound; are they in seconds, and for this recording?")
    names = np.array([label.name for label in given], object)[kept]
    return Spans(bounds_s[kept, 0], bounds_s[kept, 1], np.ones(len(names))), {"label": names}


def _range_hz(settings: Settings, rate: float) -> tuple[float, float]:
    low_hz, high_hz = settings.band_range or (0.0, rate)
    return low_hz, min(high_hz, rate / 2)


def _described(signal: Signal, detected: _Detected, settings: Settings, start_s: float) -> ChannelEvents:
    columns = measured(detected.spans, detected.bands, detected.noise_power)
    least_snr_db = -np.inf if settings.least_snr is None else settings.least_snr
    kept = (columns.duration_s >= (settings.shortest or 0)) & (columns.snr_db >= least_snr_db)
    columns, own = columns.chosen(kept), {name: column[kept] for name, column in detected.own.items()}
    gaps_s = _gaps_s(signal)
    rhythm = _rhythm(columns, (0, signal.duration_s), gaps_s, settings)
    rhythm = rhythm._replace(pauses_s=rhythm.pauses_s + start_s)
    facts = {"timescales_s": list(detected.bands[0].timescales_s), **detected.facts}
    return ChannelEvents(signal, columns.later(start_s), own, rhythm, gaps_s + start_s, detected.bands, facts)


def _rhythm(events: Columns, span_s: tuple[float, float], gaps_s: np.ndarray, settings: Settings) -> Rhythm:
    pause_s = _PAUSE_S if settings.shortest_pause is None else settings.shortest_pause
    return rhythm_of(events, span_s[1] - span_s[0], gaps_s.clip(*span_s), pause_s, are_notes=settings.find == "notes")


def intervals_of(found: Detections, within: Sequence[Label], settings: Settings) -> dict[str, list[Any]]:
    """The figures of each label and channel, as columns. An event belongs where its peak lies."""
    names = ["label", "start_s", "end_s", *Tempo._fields, "channel"][: None if len(found.channels) > 1 else -1]
    rows = []
    for label, (number, channel) in itertools.product(within, enumerate(found.channels, 1)):
        span_s = max(label.start_s, found.start_s), min(label.end_s, found.start_s + found.duration_s)
        if span_s[1] > span_s[0]:
            events = channel.columns.chosen(slice(*channel.columns.peak_s.searchsorted(span_s)))
            rows.append((label.name, *span_s, *_rhythm(events, span_s, channel.gaps_s, settings).tempo, number))
    return {name: [row[place] for row in rows] for place, name in enumerate(names)}


def speech_in(signal: Signal, noise_source: Signal | None, settings: Settings, work: Workspace) -> Speech:
    drift_hz, rate = drift_hz_of(settings, signal.rate), signal.rate
    signal = decimated(signal, _range_hz(settings, rate)[1], work)
    rms = settings.noise * math.sqrt(signal.rate / rate) if isinstance(settings.noise, float) else settings.noise
    bank = filterbank(settings, signal.rate, exponent=0.5)  # So that the bands' powers add up, even for a tone.
    assert bank and isinstance(settings.timescale, float)
    # The bands leave drift out by themselves, unless they reach down to it.
    sound = separate(signal, drift_hz if drift_hz and bank.supports_hz.min() < 2 * drift_hz else None, work)
    split = Banded(sound, bank, grid_for(signal, settings.timescale), work)
    noises = split.noise_in_lanes(noise_of(sound, rms, noise_source, work, with_hum=True))
    lanes = [
        replace(lane.under(noise), independent_rate=min(lane.independent_rate, 2 * noise.width_hz))
        for lane, noise in zip(split.lanes, noises, strict=True)
    ]
    return Speech.of(sound.signal, lanes, settings.timescale, work)


def _syllables(
    signal: Signal, noise_source: Signal | None, settings: Settings, given: Spans | None, work: Workspace
) -> _Detected:
    speech = speech_in(signal, noise_source, settings, work)

    def noise_power(start: int, stop: int) -> np.ndarray:
        return speech.noise_power(start, stop).sum(axis=0)

    if given is None:
        found = find_syllables(speech, settings.least_probability or _LEAST_PROBABILITY, work)
    else:
        peaks_s = measured(given, speech.bands, noise_power).peak_s
        found = Syllables(given, np.nan_to_num(voicing_at(speech.signal, peaks_s, work)), 0)
    distant = f"about {found.distant} syllables were left out as too distant, some 30 dB under the talker"
    return _Detected(
        spans=found.spans,
        bands=speech.bands,
        noise_power=noise_power,
        own={"voicing": found.voicing},
        facts={},
        warnings=[distant] if found.distant >= _PHRASE_SYLLABLES else [],
    )


def _notes(
    signal: Signal, noise_source: Signal | None, settings: Settings, given: Spans | None, work: Workspace
) -> _Detected:
    sound = separate(signal, drift_hz_of(settings, signal.rate), work)
    noise = noise_of(sound, settings.noise, noise_source, work, with_hum=True)
    hearing, warnings = Hearing(sound.signal, noise, (0.0, signal.rate / 2), np.ones_like, sound.rms or 1.0), []
    if bank := filterbank(settings, signal.rate):
        range_hz = _range_hz(settings, signal.rate)
        if share_inside(hearing, range_hz) < _LEAST_SHARE_INSIDE:
            warnings.append(
                f"most of what stands over the background lies outside {range_hz[0]:g}-{range_hz[1]:g} Hz; "
                "if the calls are there, give their --band-range"
            )
        hearing = hearing._replace(
            signal=band_of(sound.signal, bank, 0), range_hz=range_hz, passband=partial(bank.response, 0)
        )
    given_s = settings.timescale / FRAMES_PER_TIMESCALE if isinstance(settings.timescale, float) else None
    frames = Frames.of(hearing, min(given_s or hearing.usual_frame_s, signal.duration_s))
    contrast = Contrast.of(frames.under_their_dips(sound.edits.spans), work)
    least = settings.least_probability or _LEAST_PROBABILITY
    facts = {}
    if given is None:
        limits = Limits(least, settings.shortest, settings.shortest_gap, settings.ends_below)
        given, facts["shortest_gap_s"] = find_notes(contrast, limits, work)
    own = frequencies_of(given, frames)
    return _Detected(given, [contrast.envelopes(work)], contrast.noise_power, own, facts, warnings)


def _gaps_s(signal: Signal) -> np.ndarray:
    """Where samples are missing, as (gaps, 2)."""
    blocks = sample_blocks(signal.frames) if signal.has_gaps else []
    found = np.concatenate([np.empty((0, 2)), *(a + runs(np.isnan(signal.fetch(a, b))) for a, b in blocks)])
    return joined(found, found[1:, 0] == found[:-1, 1]) / signal.rate
