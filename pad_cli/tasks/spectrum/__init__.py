"""`pad spectrum`."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from pad_cli.errors import SettingsError
from pad_cli.options import units
from pad_cli.options.resolve import CASCADE_KEYS, DEFAULT_TIMESCALES_S
from pad_cli.options.settings import MAIN, TABLE_SWITCHES, TABLES, Option, Values, parse_one
from pad_cli.tasks.envelope import FIT_COLUMNS, load_settings
from pad_cli.tasks.job import Job, Outcome
from pad_cli.tasks.keywords import Amounts, Audio, Options, spelled_out
from pad_cli.tasks.task import Corpus, Request, Task, by_format

if TYPE_CHECKING:
    from pad_cli.io.presets import Preset
    from pad_cli.io.records import Record
    from pad_cli.tasks.spectrum.result import Spectrum


# An envelope with a cut-off this many times the top of the range has a gain of 0.99 there.
CUTOFF_RATIO = 3.0
_MOST_OCTAVES, _MOST_BANDS = 12, 8

_OWN = {
    "range": Option(
        units.interval(units.hertz),
        "Modulation frequencies in Hz. Default: the preset's, or 0.25-32.",
        MAIN,
        "LOW-HIGH",
    ),
    "hierarchy": Option(
        units.several(units.hertz, _MOST_BANDS + 1, least=2),
        "Edges of modulation bands, whose phases are written: 0.9,2.5,12,40.",
        MAIN,
        "EDGES",
    ),
    "ratios": Option(
        units.several(units.ratio, _MOST_BANDS - 1),
        "For the synchrony of each pair of those bands. Default: 2:1,3:1.",
        MAIN,
        "N:M",
    ),
}


@spelled_out
def spectrum(
    samples: Audio,
    sample_rate: float | None = None,
    preset: Preset = None,
    range: Amounts = None,
    hierarchy: Amounts = None,
    ratios: Amounts = None,
    **options: Unpack[Options],
) -> Spectrum:
    """The modulation spectrum over `range`, which follows the preset unless it is given.

    With `hierarchy`, the edges of modulation bands, the result's `hierarchy` has their phases and their synchrony.
    """
    return SPECTRUM.call(
        preset, {**options, "range": range, "hierarchy": hierarchy, "ratios": ratios}, samples, sample_rate
    )


def usual_range(preset: Values) -> tuple[float, float]:
    """The preset's own, or seven octaves up to a little past its cut-off. That is 0.25 to 32 Hz for the default."""
    timescale_s = preset["timescale"] if isinstance(preset.get("timescale"), float) else DEFAULT_TIMESCALES_S[1][0]
    return preset.get("spectrum_range") or (round(0.0125 / timescale_s, 9), round(1.6 / timescale_s, 9))


def _prepare(preset: Preset, flags: Values, _has_input: bool) -> Request:
    """The envelope is made fast enough not to colour the range."""
    from pad_cli.io.presets import preset_values

    range_hz, edges_hz, ratios = (parse_one(name, option.parse, flags.pop(name, None)) for name, option in _OWN.items())
    if flags.get("timescale") is not None:
        raise SettingsError("timescale is not an option of spectrum, which sets it from the range")
    low, high = range_hz or usual_range(preset_values(preset))
    top_hz = max(high, *edges_hz or [high])
    if math.log2(top_hz / min(low, *edges_hz or [low])) > _MOST_OCTAVES:
        raise SettingsError(f"the range and the hierarchy may span at most {_MOST_OCTAVES} octaves")
    if edges_hz and list(edges_hz) != sorted(set(edges_hz)):
        raise SettingsError("hierarchy: the edges do not run from low to high")
    pairs = len(edges_hz) - 2 if edges_hz else 0
    if ratios and len(ratios) != pairs:
        raise SettingsError(f"ratios: give one for each pair of neighbouring bands in the hierarchy, which has {pairs}")
    settings = load_settings(preset, flags | {"timescale": 1 / (CUTOFF_RATIO * top_hz)})
    no_table: Values = dict.fromkeys(TABLE_SWITCHES, False)
    options: Values = {"range": (low, high)}
    if edges_hz:
        options |= {"hierarchy": edges_hz, "ratios": ratios or ((2, 1), *[(3, 1)] * pairs)[:pairs]}
    return Request(replace(settings, rate=None, power=None, spectrum_range=None, **no_table), options)


def _outputs(job: Job) -> dict[str, str]:
    has_hierarchy = "hierarchy" in job.request.options and "csv" in job.settings.write
    return by_format(job) | ({"hierarchy": job.output("hierarchy.csv")} if has_hierarchy else {})


def _write_mean(members: Mapping[str, Sequence[Outcome]], paths: Mapping[str, Path]) -> Record:
    from pad_cli.tasks.spectrum.result import write_mean

    return write_mean({group: [o.record for o in some if o.record] for group, some in members.items()}, paths)


def _peak(record: Record) -> str:
    return f"peaks at {record['peak_hz']:.3g} Hz" if record["peak_hz"] else "has no peak that stands clear of the floor"


def _hierarchy_columns() -> dict[str, Callable[[Record], object]]:
    columns: dict[str, Callable[[Record], object]] = {}
    for k in range(_MOST_BANDS):
        columns[f"depth_{k + 1}"] = partial(lambda k, record: record["depths"][k], k)
    for k, (name, key) in itertools.product(range(_MOST_BANDS - 1), {"synchrony": "index", "chance": "chance"}.items()):
        columns[f"{name}_{k + 1}_{k + 2}"] = partial(lambda k, key, record: record["synchrony"][k][key], k, key)
    return columns


SPECTRUM = Task(
    "spectrum",
    """The modulation spectrum of each recording, and the mean of a corpus.

\b
pad spectrum talk.wav
pad spectrum corpus/ --preset rhythm
pad spectrum talk.wav --hierarchy 0.9,2.5,12,40
""",
    preset="phoneme",
    prepare=_prepare,
    engine="pad_cli.tasks.spectrum.result",
    tag=".spectrum",
    outputs=_outputs,
    own=_OWN,
    without=("timescale", *CASCADE_KEYS, TABLES),
    columns=FIT_COLUMNS | {"peak_hz": lambda record: record["peak_hz"]} | _hierarchy_columns(),
    facts=lambda record: [f"modulation {_peak(record)}"],
    corpus=Corpus(
        _write_mean, lambda record: f"the mean of {len(record['inputs'])} {_peak(record)}", for_each_folder=True
    ),
)
