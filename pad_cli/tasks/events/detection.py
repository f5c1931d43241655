"""From a recording and settings to its events."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pad_cli.background.drift import drift_hz_of
from pad_cli.background.separation import noise_of, separate
from pad_cli.inference.lanes import Banded, band_of
from pad_cli.model.envelopes import Envelopes
from pad_cli.numerics.peaks import joined, runs
from pad_cli.numerics.signals import Signal
from pad_cli.numerics.workspace import Workspace, spans
from pad_cli.options.settings import Settings
from pad_cli.sound.banks import filterbank
from pad_cli.sound.power import grid_for
from pad_cli.sound.selection import Recording
from pad_cli.sound.slips import beyond_the_sound
from pad_cli.tasks.events.columns import Columns, Rhythm, Spans, measured, rhythm_of
from pad_cli.tasks.events.contrast import FRAMES_PER_TIMESCALE, Contrast, Frames, Hearing
from pad_cli.tasks.events.frequencies import frequencies_of, share_inside
from pad_cli.tasks.events.notes import Limits, find_notes
from pad_cli.tasks.events.speech import Speech
from pad_cli.tasks.events.syllables import find_syllables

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


def find_events(recording: Recording, settings: Settings, work: Workspace) -> Detections:
    detect = _notes if settings.find == "notes" else _syllables
    channels, warnings = [], []
    for signal, noise_source in recording.channels_with_noise:
        detected = detect(signal, noise_source, settings, work)
        channels.append(_described(signal, detected, settings, recording.start_s))
        warnings += [text for text in detected.warnings if text not in warnings]
    slips = beyond_the_sound(
        max(settings.given_timescales, default=0), settings.band_range, recording.duration_s, recording.rate
    )
    extent = recording.start_s, recording.duration_s, _range_hz(settings, recording.rate)
    return Detections(settings.find or "syllables", channels, *extent, recording.warnings + slips + warnings)


def _range_hz(settings: Settings, rate: float) -> tuple[float, float]:
    low_hz, high_hz = settings.band_range or (0.0, rate)
    return low_hz, min(high_hz, rate / 2)


def _described(signal: Signal, detected: _Detected, settings: Settings, start_s: float) -> ChannelEvents:
    columns = measured(detected.spans, detected.bands, detected.noise_power)
    least_snr_db = -np.inf if settings.least_snr is None else settings.least_snr
    kept = (columns.duration_s >= (settings.shortest or 0)) & (columns.snr_db >= least_snr_db)
    columns, own = columns.chosen(kept), {name: column[kept] for name, column in detected.own.items()}
    pause_s = _PAUSE_S if settings.shortest_pause is None else settings.shortest_pause
    rhythm = rhythm_of(columns, signal.duration_s, _gaps_s(signal), pause_s, are_notes=settings.find == "notes")
    rhythm = rhythm._replace(pauses_s=rhythm.pauses_s + start_s)
    facts = {"timescales_s": list(detected.bands[0].timescales_s), **detected.facts}
    return ChannelEvents(signal, columns.later(start_s), own, rhythm, detected.bands, facts)


def speech_in(signal: Signal, noise_source: Signal | None, settings: Settings, work: Workspace) -> Speech:
    drift_hz, bank = drift_hz_of(settings, signal.rate), filterbank(settings, signal.rate)
    assert bank and isinstance(settings.timescale, float)
    # The bands leave drift out by themselves, unless they reach down to it.
    sound = separate(signal, drift_hz if drift_hz and bank.supports_hz.min() < 2 * drift_hz else None, work)
    split = Banded(sound, bank, grid_for(signal, settings.timescale), work)
    noises = split.noise_in_lanes(noise_of(sound, settings.noise, noise_source, work, with_hum=True))
    lanes = [
        replace(lane.under(noise), independent_rate=min(lane.independent_rate, 2 * noise.width_hz))
        for lane, noise in zip(split.lanes, noises, strict=True)
    ]
    return Speech.of(sound.signal, lanes, settings.timescale, work)


def _syllables(signal: Signal, noise_source: Signal | None, settings: Settings, work: Workspace) -> _Detected:
    speech = speech_in(signal, noise_source, settings, work)
    found = find_syllables(speech, settings.least_probability or _LEAST_PROBABILITY, work)
    distant = f"about {found.distant} syllables were left out as too distant, some 30 dB under the talker"
    return _Detected(
        spans=found.spans,
        bands=speech.bands,
        noise_power=lambda *span: speech.noise_power(*span).sum(axis=0),
        own={"voicing": found.voicing},
        facts={},
        warnings=[distant] if found.distant >= _PHRASE_SYLLABLES else [],
    )


def _notes(signal: Signal, noise_source: Signal | None, settings: Settings, work: Workspace) -> _Detected:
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
    contrast = Contrast.of(frames, sound.edits.spans, work)
    least = settings.least_probability or _LEAST_PROBABILITY
    notes = find_notes(contrast, Limits(least, settings.shortest, settings.shortest_gap, settings.ends_below), work)
    own, facts = frequencies_of(notes.spans, frames), {"shortest_gap_s": notes.shortest_gap_s}
    return _Detected(notes.spans, [contrast.envelopes(work)], contrast.noise_power, own, facts, warnings)


def _gaps_s(signal: Signal) -> np.ndarray:
    """Where samples are missing, as (gaps, 2)."""
    blocks = spans(signal.frames, 1 << 20) if signal.has_gaps else []
    found = np.concatenate([np.empty((0, 2)), *(a + runs(np.isnan(signal.fetch(a, b))) for a, b in blocks)])
    return joined(found, found[1:, 0] == found[:-1, 1]) / signal.rate
