"""`pad view`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Unpack

from pad_cli.options.settings import Settings, Values
from pad_cli.options.units import AUTO
from pad_cli.tasks.keywords import Amount, Amounts, Audio, FindOptions, InputOptions, spelled_out
from pad_cli.tasks.spectrum import usual_range
from pad_cli.tasks.task import INPUT, Request, Task

if TYPE_CHECKING:
    from pad_cli.io.presets import Preset
    from pad_cli.tasks.view.result import Page


# Unless a duration is given, a page has this much. It is opened with a little more, to see whether the sound goes on.
USUAL_S = 20.0


class ViewOptions(InputOptions, FindOptions, total=False):
    timescale: Amount
    timescales: Amounts
    edges: Literal["smooth", "sharp", "auto"]
    band_range: Amounts


@spelled_out
def view(
    samples: Audio, sample_rate: float | None = None, preset: Preset = None, **options: Unpack[ViewOptions]
) -> Page:
    """The page of `pad view`. As the last line of a notebook's cell, it is shown there."""
    return VIEW.call(preset, options, samples, sample_rate)


def _values(preset: Values, flags: Values) -> Values:
    values = {"write": ("html",)} | preset | flags
    return ({"edges": AUTO} if values.get("timescale") == AUTO else {}) | values


def _prepare(preset: Preset, flags: Values, _has_input: bool) -> Request:
    """The options say what the settings cannot: what else the preset holds, and the file that the gaps came from."""
    from pad_cli.io.labels import find_labels
    from pad_cli.io.presets import preset_values

    stored, plain, gaps = preset_values(preset), Settings(), str(flags.get("gaps"))
    passed_over = stored.keys() - {*VIEW.only, "description", "write", "spectrum_range"}
    options = {
        "left_out": sorted(name for name in passed_over if stored[name] != getattr(plain, name)),
        "spectrum_range": usual_range(stored) != usual_range({}) and usual_range(stored),
        "events_timescale": "find" in stored and stored.get("timescale") != AUTO and stored.get("timescale"),
        "gaps_file": flags.get("gaps") is not None and find_labels(gaps, Path()) and gaps,
    }
    return Request(VIEW.settings_from(preset, flags, _values), {name: own for name, own in options.items() if own})


VIEW: Task = Task(
    "view",
    """See and hear a demodulation in your browser, and choose the time-scale by eye and ear.

\b
pad view talk.wav
pad view night.wav --start 10min --find notes
""",
    preset="none",
    prepare=_prepare,
    engine="pad_cli.tasks.view.result",
    opens={INPUT: lambda settings: replace(settings, duration=settings.duration or USUAL_S + 1)},
    tag=".view",
    formats=("html",),
    only=tuple(ViewOptions.__annotations__),
    helps={"band_range": "Filter the sound to this range, in Hz."},
    columns={"timescale_s": lambda record: record["auto_timescale_s"]},
    facts=lambda record: ["an excerpt"] * any("excerpt," in note for note in record["notes"]),
    is_page=True,
)
