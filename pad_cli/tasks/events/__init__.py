"""`pad events`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from pad_cli.errors import SettingsError
from pad_cli.options.settings import EVENTS_PANEL, MOST_CHANNELS, Option, Values, formats
from pad_cli.options.units import AUTO, text
from pad_cli.tasks.job import Job, Outcome
from pad_cli.tasks.keywords import Amount, Amounts, Audio, FindOptions, InputOptions, NoiseOptions, spelled_out
from pad_cli.tasks.task import Corpus, Request, Task, by_format

if TYPE_CHECKING:
    from pad_cli.io.presets import Preset
    from pad_cli.io.records import Record
    from pad_cli.tasks.events.result import Events


# Vowels are strongest from 250 to 3000 Hz, where a few bands tell them from nasals and liquids, which lack the upper
# formants. 50 ms keeps the dip between two quick syllables.
_SYLLABLES = {"timescale": 0.05, "bands": 4, "band_range": (250.0, 3000.0)}
_FIGURES = (
    "events",
    "rate_hz",
    "articulation_rate_hz",
    "pauses",
    "pause_s",
    "npvi",
    "sounding_s",
    "bout_s",
    "timescale_s",
)

_OWN = {
    "within": Option(
        text, "Also give the figures for each labelled interval: a file, as for --gaps.", EVENTS_PANEL, "LABELS"
    ),
    "given": Option(text, "Measure these spans, such as a corrected TextGrid, and find none.", EVENTS_PANEL, "LABELS"),
}


class EventOptions(NoiseOptions, FindOptions, total=False):
    timescale: Amount
    band_range: Amounts
    write: Amounts


@spelled_out
def events(
    samples: Audio,
    sample_rate: float | None = None,
    preset: Preset = None,
    *,
    within: Any = None,
    given: Any = None,
    **options: Unpack[EventOptions],
) -> Events:
    """Syllables or, with `find="notes"`, notes and calls. The result maps the table's column names to arrays.

    `within` and `given` take what `gaps` does. With the first, the result has `intervals`.
    """
    return EVENTS.call(preset, {**options, "within": within, "given": given}, samples, sample_rate)


def _prepare(preset: Preset, flags: Values, _has_input: bool) -> Request:
    within, given = (flags.pop(name, None) is not None for name in _OWN)
    for name in ("least_probability", "shortest_gap", "ends_below"):
        if given and flags.get(name) is not None:
            raise SettingsError(f"{name.replace('_', '-')} is for finding events, and given ones are only measured")
    settings = EVENTS.settings_from(preset, flags, _values)
    return Request(replace(settings, write=formats({*settings.write, "csv"})) if within else settings)


def _outputs(job: Job) -> dict[str, str]:
    has_intervals = "within" in job.request.options | job.request.beside and "csv" in job.settings.write
    return by_format(job) | ({"intervals": f"{job.stem}.intervals.csv"} if has_intervals else {})


def _corpus_outputs(job: Job) -> dict[str, str]:
    return {kind: name for kind, name in _outputs(job).items() if kind in ("csv", "raven", "intervals")}


def _write_corpus(members: Mapping[str, Sequence[Outcome]], paths: Mapping[str, Path]) -> Record:
    from pad_cli.tasks.events.corpus import write_corpus

    return write_corpus(members, paths)


def _values(preset: Values, flags: Values) -> Values:
    if "find" in flags and preset.get("find", flags["find"]) != flags["find"]:  # Its values served the other kind.
        preset = {name: value for name, value in preset.items() if name in ("write", *InputOptions.__annotations__)}
    values = {"find": "syllables", "noise": AUTO, "write": EVENTS.usual_formats} | preset | flags
    if flags.get("timescale") == AUTO and values["find"] != "notes":
        raise SettingsError("timescale auto is for notes. Syllables are found at 50ms, unless you give another time")
    if values.get("timescale") == AUTO:  # Notes choose their own unless one is given.
        del values["timescale"]
    if values["find"] == "notes":
        return values
    if "shortest_gap" in values:
        raise SettingsError("shortest-gap joins notes; for the pauses between syllables, give shortest-pause")
    if "ends_below" in values:
        raise SettingsError("ends-below is for notes; give --find notes too")
    return _SYLLABLES | values


def _facts(record: Record) -> list[str]:
    counts, rates = (
        " and ".join(f"{channel[key]:{form}}" for channel in record["channels"])
        for key, form in (("events", "d"), ("rate_hz", ".3g"))
    )
    return [f"{counts} {record['settings']['find'].removesuffix('s' * (counts == '1'))}", f"{rates} a second"]


def _figure(channel: int, name: str, record: Record) -> object:
    figures = record["channels"][channel]
    return figures["timescales_s"][0] if name == "timescale_s" else figures.get(name)


EVENTS: Task = Task(
    "events",
    """Find syllables, or the notes and calls of animals.

\b
pad events talk.wav
pad events songs/ --find notes --write csv,raven
""",
    preset="none",
    prepare=_prepare,
    outputs=_outputs,
    own=_OWN,
    corpus=Corpus(_write_corpus, lambda record: f"{record['events']} events in all", _corpus_outputs),
    engine="pad_cli.tasks.events.result",
    tag=".events",
    formats=("csv", "png", "textgrid", "audacity", "raven"),
    usual_formats=("csv", "png", "textgrid"),
    only=tuple(EventOptions.__annotations__),
    helps={
        "timescale": "Of the envelope that is searched. Default: 50ms for syllables, and for notes from the band.",
        "band_range": "Where to listen, in Hz. Default: 250-3000 for syllables, and everywhere for notes.",
        "noise": "The RMS of the background, if it is white. Default: auto, which measures it.",
    },
    columns={
        name + f"_ch{channel + 1}" * (channel > 0): partial(_figure, channel, name)
        for channel in range(MOST_CHANNELS)
        for name in _FIGURES
    },
    facts=_facts,
)
