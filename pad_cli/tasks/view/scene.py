"""All that the page of `pad view` shows: the envelope at every time-scale, and each other view of the sound."""

import contextlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pad_cli.errors import InputError
from pad_cli.learning.timescales import LEAST_SAMPLES
from pad_cli.model.envelopes import Curve, Envelopes
from pad_cli.numerics.workspace import Workspace
from pad_cli.options.resolve import DEFAULT_TIMESCALES_S, resolve
from pad_cli.options.settings import KINDS, Settings
from pad_cli.options.units import AUTO
from pad_cli.sound.selection import Recording
from pad_cli.tasks.envelope.fitted import Fitted
from pad_cli.tasks.events import EVENTS
from pad_cli.tasks.events.detection import find_events
from pad_cli.tasks.spectrum import CUTOFF_RATIO, range_for
from pad_cli.tasks.spectrum.result import modulation_of
from pad_cli.tasks.view import USUAL_S

# At a high sample rate the usual excerpt is shorter, and none may be longer than this.
_USUAL_SAMPLES, _MOST_SAMPLES = 1_000_000, 6_000_000
# The slider's range, which reaches further down for ultrasound. A long excerpt starts slower, to keep the page small.
_FASTEST_S, _SLOWEST_S, _AUDIO_RATE, _MOST_TIMESCALES = 0.002, 2.3, 48000, 10_000
# Straight lines between so many points keep within 0.2 dB of an envelope of speech.
_POINTS_PER_TIMESCALE = 6
# The steps in which arrays are stored. Those that are only drawn are coarser.
_SAMPLE_STEP, _HEARD_DB, _DRAWN_DB, _HILBERT_DB, _LOWEST_DB = 2.0**-15, 0.05, 0.1, 0.5, -140
_BANDS, _BAND_TIMESCALES, _PICTURE_DB, _MOST_PICTURE_COLUMNS = 32, 10, 60, 4000


class Packed(NamedTuple):
    """An array that the page holds as whole multiples of `step`."""

    values: np.ndarray
    step: float


@dataclass
class Scene:
    """`content` is as `page/scene.js` describes it, but for its arrays, which are `Packed`.

    `flags` are those that select the sound that is shown, and `notes` are for the reader.
    """

    content: dict[str, Any]
    recording: Recording
    flags: dict[str, Any]
    notes: list[str] = field(default_factory=list)


def scene_of(opened: Recording, settings: Settings, work: Workspace) -> Scene:
    scene = _selected(opened, settings)
    views = _Views(scene.recording, settings)
    stops_s = _stops_s(views.first_s, views.fastest_s, max(_SLOWEST_S, 20 * views.fastest_s))
    parts: dict[str, Callable[[], Any]] = {
        "auto": views.auto,
        "marks": views.marks,
        "bands": views.bands,
        "cascade": views.cascade,
        "spectrum": views.spectrum,
    }
    tasks: list[Callable[[], Any]] = [*parts.values(), *(partial(views.stop, seconds) for seconds in stops_s)]
    found = list(work.map(lambda task: task(), tasks, "fitting"))
    first = {
        "stop": stops_s.index(views.first_s),
        "auto": settings.timescale == AUTO,
        "edges": "sharp" if settings.edges == "sharp" else "smooth",
        "marks": settings.find or "",
    }
    content = {name: part for name, part in zip(parts, found, strict=False) if part is not None}
    content |= views.sound() | {"stops": found[len(parts) :], "first": first}
    return replace(
        scene, content=content, notes=scene.notes + [f"Auto: {text}." for text in content["auto"].pop("warnings")]
    )


class _Views:
    """Each method gives one part of a scene. One that the sound is too short or too slow for is None."""

    def __init__(self, recording: Recording, settings: Settings) -> None:
        self._recording, self._settings, self._rate = recording, settings, recording.rate
        self._shared = {
            key: value for key in ("band_range", "baseline") if (value := getattr(settings, key)) is not None
        }
        least_s = recording.duration_s / _MOST_TIMESCALES
        self.fastest_s = max(_FASTEST_S * min(_AUDIO_RATE / self._rate, 1), LEAST_SAMPLES / self._rate, least_s)
        usual_s = max(DEFAULT_TIMESCALES_S[1][0], self.fastest_s)
        self.first_s = settings.timescale if isinstance(settings.timescale, float) else usual_s
        if self.first_s < least_s:
            raise InputError(
                f"at this timescale a page holds {self.first_s * _MOST_TIMESCALES:g} s; give that as --duration"
            )
        self._hilbert = self._fit(method="hilbert", timescale=self.first_s).channels[0]
        self._samples = np.nan_to_num(self._hilbert.split.waves(0, recording.frames)[0])
        self._peak = float(np.abs(self._samples).max()) or 1.0

    def _fit(self, **values: Any) -> Fitted:
        return Fitted.of(self._recording, resolve({}, self._shared | values, "timescales" in values), Workspace())

    def sound(self) -> dict[str, Any]:
        hilbert = 20 * np.log10(self._hilbert.envelopes_at(0, len(self._samples))[0] / self._peak)
        return {
            "rate": self._rate,
            "start_s": self._recording.start_s,
            "peak": self._peak,
            "samples": Packed(self._samples / self._peak, _SAMPLE_STEP),
            "hilbert": Packed(hilbert.clip(_LOWEST_DB), _HILBERT_DB),
        }

    def stop(self, seconds: float) -> dict[str, Any]:
        variants: list[dict[str, Any]] = [{}, {"edges": "sharp"}, {"method": "slp"}]
        smooth, sharp, slp = (self._fit(timescale=seconds, **own).channels[0].envelopes[0] for own in variants)
        curve = _curve(smooth, self._peak)
        sharp_curve = _curve(sharp, self._peak) if len(sharp.edges) else curve
        return {"seconds": seconds, "smooth": curve, "sharp": sharp_curve, "slp": _curve(slp, self._peak)}

    def auto(self) -> dict[str, Any]:
        fitted = self._fit(timescale=AUTO, edges=self._settings.edges if self._settings.timescale == AUTO else AUTO)
        (record,), (channel,) = fitted.record["channels"], fitted.channels
        return record["evidence"][0] | {
            "seconds": record["timescales_s"][0],
            "flat": channel.learning.model.levels(self._rate)[0].is_flat,
            "sharp": bool(len(channel.envelopes[0].edges)),
            "curve": _curve(channel.envelopes[0], self._peak),
            "warnings": record["warnings"],
        }

    def cascade(self) -> list[dict[str, Any]] | None:
        timescales = self._settings.timescales or DEFAULT_TIMESCALES_S[2]
        if not self._settings.timescales and DEFAULT_TIMESCALES_S[2][0] < self.fastest_s:
            return None
        (envelopes,) = self._fit(timescales=timescales).channels[0].envelopes
        units = [*[1.0] * (len(envelopes.timescales_s) - 1), self._peak]
        return [
            {"seconds": envelopes.timescales_s[level], "curve": _curve(envelopes, unit, level, ends=())}
            for level, unit in enumerate(units)
        ]

    def bands(self) -> dict[str, Any] | None:
        timescale_s, whole = _BAND_TIMESCALES * self.fastest_s, (min(50.0, self._rate / 160), self._rate / 2)
        columns_hz = min(4 / timescale_s, _MOST_PICTURE_COLUMNS / self._recording.duration_s)
        fitted = self._fit(
            bands=_BANDS, band_range=self._settings.band_range or whole, timescale=timescale_s, rate=columns_hz
        )
        if not fitted.table.rows or fitted.band_hz is None:
            return None
        envelopes = fitted.table.columns()["envelope"].T
        decibels = 20 * np.log10(envelopes / max(envelopes.max(), 1e-6 * self._peak))
        return {"decibels": Packed(decibels.clip(-_PICTURE_DB).ravel(), 1), "centres_hz": fitted.band_hz.tolist()}

    def spectrum(self) -> dict[str, Any] | None:
        """Over the range that `pad spectrum` would take for a preset of the first time-scale."""
        low_hz, high_hz = range_for(self.first_s)
        top_hz = min(high_hz, self._rate / (CUTOFF_RATIO * LEAST_SAMPLES))
        fitted = self._fit(timescale=1 / (CUTOFF_RATIO * top_hz))
        try:
            found = modulation_of(fitted, (top_hz * low_hz / high_hz, top_hz), Workspace())
        except InputError:
            return None
        return {name: getattr(found, name).tolist() for name in ("frequency_hz", "amplitude", "floor")} | {
            "peak_hz": found.peak_hz
        }

    def marks(self) -> dict[str, Any]:
        found = {}
        for kind in KINDS:
            settings = EVENTS.request(None, self._shared | {"find": kind}).settings
            with contextlib.suppress(InputError):  # A sensor's trace has no band for vowels.
                table = find_events(self._recording, settings, Workspace()).table()
                found[kind] = {name: table[name].round(7).tolist() for name in ("start_s", "end_s", "peak_s")}
        return found


def _selected(opened: Recording, settings: Settings) -> Scene:
    """The excerpt, and of several channels the loudest, held in memory."""
    if settings.duration and opened.frames > _MOST_SAMPLES:
        raise InputError(
            f"a page holds at most {_MOST_SAMPLES / opened.rate:.3g} s at this rate; give less as --duration"
        )
    usual_s = min(USUAL_S, float(f"{_USUAL_SAMPLES / opened.rate:.1g}"))
    frames = opened.frames if settings.duration else min(opened.frames, max(round(usual_s * opened.rate), 1))
    flags = {
        name: getattr(settings, name)
        for name in ("band_range", "baseline", "gaps", "channel", "track", "start", "duration")
    }
    notes, index = [], 0
    if frames < opened.frames or settings.start or settings.duration:
        flags["duration"] = settings.duration or (usual_s if frames < opened.frames else None)
        span = f"{opened.start_s:.10g} to {(opened.first + frames) / opened.rate:.10g} s"
        notes.append(f"This is an excerpt, from {span}. Move it with --start and --duration.")
    if len(opened.channels) > 1:
        index = int(np.argmax([np.nan_to_num(signal.fetch(0, frames)).std() for signal in opened.channels]))
        flags["channel"] = index + 1
        notes.append(f"This is channel {index + 1} of {len(opened.channels)}, the loudest. Choose with --channel.")
    held = opened.channels[index].excerpt(0, frames).in_memory()
    notes += [f"Warning: {warning}." for warning in opened.warnings]
    given = {name: value for name, value in flags.items() if value is not None}
    return Scene({}, Recording([held], opened.first, opened.warnings), given, notes)


def _stops_s(first_s: float, fastest_s: float, slowest_s: float) -> list[float]:
    """Two to an octave, in round numbers, and the first among them."""
    steps = range(
        min(math.ceil(2 * math.log2(fastest_s / first_s)), 0), max(int(2 * math.log2(slowest_s / first_s)), 0) + 1
    )
    return [float(f"{first_s * 2 ** (step / 2):.2g}") if step else first_s for step in steps]


def _curve(
    envelopes: Envelopes, unit: float, level: int = 0, ends: Sequence[Curve] = ("lower", "upper")
) -> dict[str, Packed]:
    """Each edge gets a point on either side of it."""
    grid = envelopes.grid
    step = max(int(min(envelopes.timescales_s[level] * grid.rate / _POINTS_PER_TIMESCALE, grid.frames / 500)), 1)
    at = np.unique(
        np.concatenate([np.arange(0, grid.frames, step), [grid.frames - 1], envelopes.edges - 1, envelopes.edges])
    )

    def decibels(curve: Curve) -> np.ndarray:
        return (20 * np.log10(envelopes.values_at(at / grid.hop, curve)[level] / unit)).clip(_LOWEST_DB)

    if not envelopes.has_interval:
        return {"at": Packed(at, 1), "centre": Packed(decibels("centre"), _DRAWN_DB)}
    return {"at": Packed(at, 1), "centre": Packed(decibels("centre"), _HEARD_DB)} | {
        end: Packed(decibels(end), _DRAWN_DB) for end in ends
    }
