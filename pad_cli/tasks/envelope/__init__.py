"""`pad demodulate` and `pad cascade`."""

import logging
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Unpack

from pad_cli.options.resolve import CASCADE_KEYS, resolve
from pad_cli.options.settings import TABLE_SWITCHES, Settings, Values
from pad_cli.options.units import format_seconds
from pad_cli.tasks.job import Job
from pad_cli.tasks.keywords import Audio, Options, spelled_out
from pad_cli.tasks.task import Request, Task

if TYPE_CHECKING:
    from pad_cli.io.presets import Preset
    from pad_cli.io.records import Record
    from pad_cli.tasks.envelope.result import Result

TABLE_FORMATS = ("csv", "npz", "mat", "bids")


@spelled_out
def demodulate(
    samples: Audio, sample_rate: float | None = None, preset: Preset = None, **options: Unpack[Options]
) -> Result:
    """Split a sound into an envelope and a carrier. float32 samples give float32 arrays, and others float64."""
    return DEMODULATE.call(preset, options, samples, sample_rate)


@spelled_out
def cascade(
    samples: Audio, sample_rate: float | None = None, preset: Preset = None, **options: Unpack[Options]
) -> Result:
    """Split a sound into `levels − 1` envelopes and a carrier. `Result.envelopes` has them, fastest first."""
    return CASCADE.call(preset, options, samples, sample_rate)


def load_settings(preset: Preset, flags: Values, cascade: bool | None = False) -> Settings:
    """With `cascade` None, the flags and the preset decide whether this is one."""
    from pad_cli.io.presets import flag_values, preset_values

    given, stored = flag_values(flags), preset_values(preset)
    if cascade is None:
        asked = given.keys() & {"levels", "timescales"}
        cascade = bool(asked or (stored.keys() & {"levels", "timescales"} and "timescale" not in stored | given))
    if preset is None:
        stored = preset_values((CASCADE if cascade else DEMODULATE).preset)
    return resolve(stored, given, cascade)


def _prepare(preset: Preset, flags: Values, _has_input: bool, cascade: bool = False) -> Request:
    settings = load_settings(preset, flags, cascade)
    unused = [name.replace("_", "-") for name in ("rate", "power", *TABLE_SWITCHES) if flags.get(name)]
    if unused and not set(settings.write) & set(TABLE_FORMATS):  # Not refused, for it may add WAVs to a table's result.
        logging.getLogger(__name__).warning(f"{', '.join(unused)}: only tables are changed, and none is written")
    return Request(settings)


def _outputs(job: Job) -> dict[str, str]:
    kinds, bids = job.settings.write, f"{job.stem}{job.task.tag}_stim"
    names = {track: job.output(f"{track}.wav") for track in job.settings.track_names if "wav" in kinds}
    names |= {kind: job.output(kind) for kind in kinds if kind not in ("wav", "bids")}
    return names | ({"bids": f"{bids}.tsv.gz", "sidecar": f"{bids}.json"} if "bids" in kinds else {})


def _facts(record: Record) -> list[str]:
    timescales = " and ".join(map(format_seconds, record["channels"][0]["timescales_s"]))
    return [" at ".join(filter(None, [record["settings"]["method"], timescales]))]


FIT_COLUMNS = {
    "timescale_s": lambda record: next(iter(record["channels"][0]["timescales_s"]), None),
    "converged": lambda record: all(channel["converged"] for channel in record["channels"]),
}

DEMODULATE = Task(
    "demodulate",
    """Split a sound into one envelope and a carrier.

\b
pad demodulate talk.wav
pad demodulate talk.wav --timescale auto --method ep
pad demodulate corpus/ --preset syllable --write csv -o envelopes
""",
    preset="phoneme",
    prepare=_prepare,
    engine="pad_cli.tasks.envelope.result",
    outputs=_outputs,
    formats=("wav", "csv", "png", "npz", "mat", "bids"),
    usual_formats=("wav", "csv", "png"),
    without=CASCADE_KEYS,
    columns=FIT_COLUMNS,
    facts=_facts,
)

CASCADE = replace(
    DEMODULATE,
    name="cascade",
    help="""Split a sound into envelopes at several time-scales and a carrier.

\b
pad cascade talk.wav --levels 3
pad cascade song.flac --timescales 20ms,250ms,4s
pad cascade talk.wav --method hmc --duration 5
""",
    preset="speech",
    prepare=partial(_prepare, cascade=True),
    tag=".cascade",
    without=("timescale",),
)
