"""From a recording and settings to its events."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from pad_cli.background.drift import drift_hz_of
from pad_cli.background.separation import noise_of, separate
from pad_cli.inference.lanes import Banded, Lane, band_of
from pad_cli.inference.methods import Laplace, Solver
from pad_cli.inference.single import fit_level
from pad_cli.model.envelopes import Envelopes
from pad_cli.model.levels import Timescale
from pad_cli.model.model import Model
from pad_cli.numerics.peaks import joined, runs
from pad_cli.numerics.signals import Signal
from pad_cli.numerics.workspace import Workspace, spans
from pad_cli.options.settings import Settings
from pad_cli.sound.banks import filterbank
from pad_cli.sound.power import grid_for, pool_signal
from pad_cli.sound.selection import Recording
from pad_cli.sound.slips import beyond_the_sound
from pad_cli.tasks.events.columns import Columns, Spans, Tempo, measured, tempo_of
from pad_cli.tasks.events.contrast import Contrast
from pad_cli.tasks.events.notes import NODES_PER_RESOLUTION, find_notes
from pad_cli.tasks.events.syllables import Speech, find_syllables
from pad_cli.tasks.events.weighting import weighting_for

# The time-scale of the notes' envelope, in resolutions. It is `birdsong`'s 10 ms at the usual one.
_RESOLUTIONS_PER_TIMESCALE = 2.5
# De Jong and Wempe's shortest pause.
_PAUSE_S = 0.3
_LEAST_PROBABILITY = 0.5


class _Detected(NamedTuple):
    spans: Spans
    bands: Sequence[Envelopes]
    facts: dict[str, Any]


class ChannelEvents(NamedTuple):
    """`columns` are in the file's own time. They were measured on the RMS of `bands`."""

    columns: Columns
    tempo: Tempo
    bands: Sequence[Envelopes]
    facts: dict[str, Any]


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
        columns = zip(Columns._fields, zip(*(channel.columns for channel in self.channels), strict=True), strict=True)
        table = {name: np.concatenate(parts) for name, parts in columns}
        numbers = np.repeat(np.arange(len(self.channels)) + 1, [channel.tempo.events for channel in self.channels])
        return table | ({"channel": numbers} if len(self.channels) > 1 else {})

    @property
    def described(self) -> list[dict[str, Any]]:
        return [channel.tempo._asdict() | channel.facts for channel in self.channels]


def find_events(recording: Recording, settings: Settings, work: Workspace) -> Detections:
    least = settings.least_probability or _LEAST_PROBABILITY
    detect = _notes if settings.find == "notes" else _syllables
    detected = [detect(signal, noise_source, settings, work) for signal, noise_source in recording.channels_with_noise]
    channels, pause_s = [], _PAUSE_S if settings.shortest_pause is None else settings.shortest_pause
    for signal, (found, bands, facts) in zip(recording.channels, detected, strict=True):
        kept = (found.probability >= least) & (found.end_s - found.start_s >= (settings.shortest or 0))
        columns = measured(found.chosen(kept), bands)
        tempo = tempo_of(columns, signal.duration_s, _gaps_s(signal), pause_s, across_pauses=settings.find == "notes")
        facts = {"timescales_s": list(bands[0].timescales_s), **facts}
        channels.append(ChannelEvents(columns.later(recording.start_s), tempo, bands, facts))
    low_hz, high_hz = settings.band_range or (0.0, recording.rate)
    extent = recording.start_s, recording.duration_s, (low_hz, min(high_hz, recording.rate / 2))
    slips = beyond_the_sound(
        max(settings.given_timescales, default=0), settings.band_range, recording.duration_s, recording.rate
    )
    return Detections(settings.find or "syllables", channels, *extent, recording.warnings + slips)


def _syllables(signal: Signal, noise_source: Signal | None, settings: Settings, work: Workspace) -> _Detected:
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
    speech = Speech.of(sound.signal, lanes, settings.timescale, work)
    return _Detected(find_syllables(speech, settings.least_probability or _LEAST_PROBABILITY, work), speech.bands, {})


def _notes(signal: Signal, noise_source: Signal | None, settings: Settings, work: Workspace) -> _Detected:
    drift_hz, bank = drift_hz_of(settings, signal.rate), filterbank(settings, signal.rate)
    sound = separate(signal, drift_hz, work)
    noise = noise_of(sound, settings.noise, noise_source, work, with_hum=True)
    given_s = settings.timescale / _RESOLUTIONS_PER_TIMESCALE if isinstance(settings.timescale, float) else None
    heard = band_of(sound.signal, bank, 0) if bank else sound.signal
    passband = (lambda hertz: bank.response(0, hertz)) if bank else np.ones_like
    weighting = weighting_for(heard.without(sound.edits.spans), noise, passband, given_s)

    whitened, grid = weighting.whitened(heard), grid_for(signal, weighting.resolution_s, NODES_PER_RESOLUTION)
    in_whitened, in_weighed = noise.through(
        [(noise.hertz, passband(noise.hertz) * gain) for gain in weighting.gains_at(noise.hertz)], work
    )
    contrast = Contrast.of(
        pool_signal(whitened, grid, work, "filtering"), in_whitened, weighting.width_hz, sound.edits.spans
    )
    notes = find_notes(whitened, contrast, settings.shortest, settings.shortest_gap, work)

    model = Model(timescales=(Timescale(_RESOLUTIONS_PER_TIMESCALE * weighting.resolution_s),))
    lane = Lane.of(weighting.weighed(heard), grid, work).under(in_weighed)
    fit = fit_level(lane, model.levels(signal.rate)[0], model, Solver(Laplace(), work, intervals=False))
    facts = {name: value for name, value in notes._asdict().items() if name != "spans"}
    return _Detected(notes.spans, [fit.envelopes], facts)


def _gaps_s(signal: Signal) -> np.ndarray:
    """Where samples are missing, as (gaps, 2)."""
    blocks = spans(signal.frames, 1 << 20) if signal.has_gaps else []
    found = np.concatenate([np.empty((0, 2)), *(a + runs(np.isnan(signal.fetch(a, b))) for a, b in blocks)])
    return joined(found, found[1:, 0] == found[:-1, 1]) / signal.rate
