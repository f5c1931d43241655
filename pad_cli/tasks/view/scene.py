"""All that the page of `pad view` shows: the envelope at every time-scale, and each other view of the sound."""

import contextlib
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from pad_cli.errors import InputError
from pad_cli.learning.timescales import LEAST_SAMPLES
from pad_cli.numerics.peaks import runs
from pad_cli.numerics.workspace import Workspace
from pad_cli.options.resolve import DEFAULT_TIMESCALES_S
from pad_cli.options.settings import KINDS, Settings, Values
from pad_cli.options.units import AUTO, format_seconds
from pad_cli.sound.selection import Recording
from pad_cli.tasks.envelope import CASCADE, DEMODULATE
from pad_cli.tasks.envelope.fitted import Fitted
from pad_cli.tasks.events import EVENTS
from pad_cli.tasks.events.detection import find_events
from pad_cli.tasks.job import Job
from pad_cli.tasks.spectrum import CUTOFF_RATIO, SPECTRUM, usual_range
from pad_cli.tasks.spectrum.result import measured
from pad_cli.tasks.task import Task
from pad_cli.tasks.view import USUAL_S
from pad_cli.tasks.view.commands import Commands
from pad_cli.tasks.view.packing import LOWEST_DB, Packed, curve_of

# At a high sample rate the usual excerpt is shorter, and none may be longer than this.
_USUAL_SAMPLES, _MOST_SAMPLES = 1_000_000, 6_000_000
# The slider's range, which reaches further down for ultrasound. A long excerpt starts slower, to keep the page small.
_FASTEST_S, _SLOWEST_S, _AUDIO_RATE, _MOST_TIMESCALES = 0.002, 2.3, 48000, 10_000
# The steps in which samples, as shares of the peak, and Hilbert's envelope are stored.
_SAMPLE_STEP, _HILBERT_DB = 2.0**-15, 0.5
_SELECTING = ("band_range", "baseline", "gaps", "channel", "track", "start", "duration")
_FOR_EVENTS = ("shortest", "shortest_pause", "least_probability", "least_snr")
_FOR_NOTES = ("shortest_gap", "ends_below")

Part = dict[str, Any]


@dataclass(frozen=True)
class Scene:
    """`content` is as `page/scene.js` describes it, but for its arrays, which are `Packed`.

    `notes` are for the reader, and `warnings` are those of the fit that the page opens with.
    """

    content: Part
    recording: Recording
    notes: list[str]
    warnings: list[str]


def scene_of(opened: Recording, job: Job, name: str | None, work: Workspace) -> Scene:
    """`name` is the input as a command would be given it, or None for an array."""
    settings, options = job.settings, job.request.options
    recording, selection, notes = _selected(opened, settings)
    gaps_file = options.get("gaps_file") or job.request.beside.get("gaps")
    views = _Views(recording, job, Commands(name, recording.rate, selection, gaps_file))
    stops_s = _stops_s(views.first_s, views.fastest_s, max(_SLOWEST_S, 20 * views.fastest_s))
    parts: dict[str, Callable[[], Any]] = {
        "auto": views.auto,
        "marks": views.marks,
        "cascade": views.cascade,
        "spectrum": views.spectrum,
    }
    tasks: list[Callable[[], Any]] = [*parts.values(), *(partial(views.stop, seconds) for seconds in stops_s)]
    found = list(work.map(lambda task: task(), tasks, "fitting"))
    content = {name: part for name, part in zip(parts, found, strict=False) if part is not None}
    stop, edges = stops_s.index(views.first_s), "sharp" if settings.edges == "sharp" else "smooth"
    first = {"stop": stop, "auto": settings.timescale == AUTO, "edges": edges, "marks": settings.find or ""}
    content |= views.sound() | {"stops": found[len(parts) :], "first": first}

    if settings.band_range:
        notes.append("The sound is filtered to {:g}-{:g} Hz.".format(*settings.band_range))
    if left_out := options.get("left_out"):
        notes.append(f"The page leaves out these of the preset's keys: {', '.join(left_out)}.")
    if views.is_silent:
        notes.append("The sound is silent.")
    shown = content["auto"] if first["auto"] else content["stops"][stop][edges]
    return Scene(content, recording, notes, shown["warnings"])


class _Views:
    """Each method gives one part of a scene. One that the sound is too short or too slow for is None."""

    def __init__(self, recording: Recording, job: Job, commands: Commands) -> None:
        self._recording, self._commands, self._rate = recording, commands, recording.rate
        self._settings, self._options = job.settings, job.request.options
        least_s = recording.duration_s / _MOST_TIMESCALES
        self.fastest_s = max(_FASTEST_S * min(_AUDIO_RATE / self._rate, 1), LEAST_SAMPLES / self._rate, least_s)
        usual_s = max(DEFAULT_TIMESCALES_S[1][0], self.fastest_s)
        self.first_s = job.settings.timescale if isinstance(job.settings.timescale, float) else usual_s
        if self.first_s < least_s:
            raise InputError(
                f"at this timescale a page holds {self.first_s * _MOST_TIMESCALES:g} s; give that as --duration"
            )
        self._original = recording.channels[0].fetch(0, recording.frames)
        self._hilbert = self._fit(DEMODULATE, {"method": "hilbert"})
        self._samples = np.nan_to_num(self._hilbert[0].channels[0].split.waves(0, recording.frames)[0])
        self._peak = float(np.abs(self._samples).max()) or float(np.abs(np.nan_to_num(self._original)).max()) or 1.0
        self.is_silent = not self._samples.any()

    def _fit(self, task: Task, flags: Values) -> tuple[Fitted, Part]:
        """And its command and its warnings."""
        fitted = Fitted.of(self._recording, self._commands.request(task, flags).settings, Workspace())
        return fitted, {"command": self._commands.words(task, flags), "warnings": fitted.record["warnings"]}

    def sound(self) -> Part:
        fitted, said = self._hilbert
        hilbert = 20 * np.log10(fitted.channels[0].envelopes_at(0, len(self._samples))[0] / self._peak)
        # What was taken off is mostly smooth, and so packs smaller than the original would.
        removed = np.nan_to_num(self._original) - self._samples
        return {
            "rate": self._rate,
            "start_s": self._recording.start_s,
            "peak": self._peak,
            "lowest_db": LOWEST_DB,
            "band_hz": self._settings.band_range,
            "gaps": runs(np.isnan(self._original)).tolist(),
            "samples": Packed(self._samples / self._peak, _SAMPLE_STEP),
            "removed": Packed(
                removed / self._peak, _SAMPLE_STEP * max(float(np.abs(removed).max()) / self._peak / 32, 1)
            ),
            "hilbert": said | {"decibels": Packed(hilbert.clip(LOWEST_DB), _HILBERT_DB)},
        }

    def stop(self, seconds: float) -> Part:
        found: Part = {"seconds": seconds}
        for name, own in {"smooth": {}, "sharp": {"edges": "sharp"}, "slp": {"method": "slp"}}.items():
            fitted, said = self._fit(DEMODULATE, {"timescale": seconds} | own)
            (envelopes,) = fitted.channels[0].envelopes
            is_smooth = name == "sharp" and not len(envelopes.edges)
            found[name] = said | {"curve": found["smooth"]["curve"] if is_smooth else curve_of(envelopes, self._peak)}
        return found

    def auto(self) -> Part:
        is_given = self._settings.timescale == AUTO and self._settings.edges != AUTO
        fitted, said = self._fit(
            DEMODULATE, {"timescale": AUTO} | ({"edges": self._settings.edges} if is_given else {})
        )
        (record,), (channel,) = fitted.record["channels"], fitted.channels
        return (
            said
            | record["evidence"][0]
            | {
                "seconds": record["timescales_s"][0],
                "flat": channel.learning.model.levels(self._rate)[0].is_flat,
                "sharp": bool(len(channel.envelopes[0].edges)),
                "curve": curve_of(channel.envelopes[0], self._peak),
            }
        )

    def cascade(self) -> Part | None:
        flags = {"timescales": self._settings.timescales or DEFAULT_TIMESCALES_S[2]}
        if not self._settings.timescales and DEFAULT_TIMESCALES_S[2][0] < self.fastest_s:
            return None
        fitted, said = self._fit(CASCADE, flags)
        (envelopes,) = fitted.channels[0].envelopes
        units = [*[1.0] * (len(envelopes.timescales_s) - 1), self._peak]
        levels = [
            {"seconds": envelopes.timescales_s[level], "curve": curve_of(envelopes, unit, level, ends=())}
            for level, unit in enumerate(units)
        ]
        return said | {"levels": levels, "combine": self._commands.combining(flags)}

    def spectrum(self) -> Part | None:
        low_hz, high_hz = self._options.get("spectrum_range") or usual_range({})
        share = min(self._rate / (CUTOFF_RATIO * LEAST_SAMPLES) / high_hz, 1)  # A sensor's trace is too slow for it.
        range_hz = (share * low_hz, share * high_hz)
        flags = {} if range_hz == usual_range({}) else {"range": range_hz}
        if self.is_silent:
            return None
        with contextlib.suppress(InputError):
            found, _, record = measured(self._recording, self._commands.request(SPECTRUM, flags), Workspace())
            said = {"command": self._commands.words(SPECTRUM, flags), "warnings": record["warnings"]}
            curves = {name: getattr(found, name).tolist() for name in ("frequency_hz", "amplitude", "floor")}
            return said | curves | {"peak_hz": found.peak_hz}
        return None

    def marks(self) -> Part:
        marks = {}
        for kind in KINDS:
            flags = {"find": kind} | _given(self._settings, *_FOR_EVENTS, *_FOR_NOTES * (kind == "notes"))
            if kind == self._settings.find and "events_timescale" in self._options:
                flags["timescale"] = self._options["events_timescale"]
            with contextlib.suppress(InputError):  # A sensor's trace has no band for vowels.
                found = find_events(self._recording, self._commands.request(EVENTS, flags).settings, Workspace())
                marks[kind] = {
                    "command": self._commands.words(EVENTS, flags),
                    "warnings": found.warnings,
                    "table": {
                        name: [float(f"{value:.9g}") for value in column] for name, column in found.table().items()
                    },
                    "pauses_s": found.channels[0].rhythm.pauses_s.tolist(),
                    "rate_hz": found.channels[0].rhythm.tempo.rate_hz,
                }
        return marks


def _given(settings: Settings, *names: str) -> Values:
    return {name: value for name in names if (value := getattr(settings, name)) is not None}


def _selected(opened: Recording, settings: Settings) -> tuple[Recording, Values, list[str]]:
    """The excerpt, and of several channels the loudest, held in memory; the flags that select it; and notes on that."""
    if settings.duration and opened.frames > _MOST_SAMPLES:
        raise InputError(
            f"a page holds at most {_MOST_SAMPLES / opened.rate:.3g} s at this rate; give less as --duration"
        )
    usual_s = min(USUAL_S, float(f"{_USUAL_SAMPLES / opened.rate:.1g}"))
    frames = opened.frames if settings.duration else min(opened.frames, max(round(usual_s * opened.rate), 1))
    flags, notes, index = _given(settings, *_SELECTING), [], 0
    if frames < opened.frames:
        flags["duration"] = usual_s
    if flags.keys() & {"start", "duration"}:
        span = f"{opened.start_s:.10g} to {(opened.first + frames) / opened.rate:.10g} s"
        whole = f" of {format_seconds(opened.file_frames / opened.rate)}" * (
            opened.file_frames >= opened.first + frames
        )
        notes.append(f"This is an excerpt, from {span}{whole}. Move it with --start and --duration.")
    if len(opened.channels) > 1:
        index = int(np.argmax([np.nan_to_num(signal.fetch(0, frames)).std() for signal in opened.channels]))
        flags["channel"] = index + 1
        notes.append(f"This is channel {index + 1} of {len(opened.channels)}, the loudest. Choose with --channel.")
    return replace(opened, channels=[opened.channels[index].excerpt(0, frames).in_memory()]), flags, notes


def _stops_s(first_s: float, fastest_s: float, slowest_s: float) -> list[float]:
    """Two to an octave, in round numbers, and the first among them."""
    steps = range(
        min(math.ceil(2 * math.log2(fastest_s / first_s)), 0), max(int(2 * math.log2(slowest_s / first_s)), 0) + 1
    )
    return [float(f"{first_s * 2 ** (step / 2):.2g}") if step else first_s for step in steps]
