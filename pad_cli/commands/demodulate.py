"""`pad demodulate` and `pad cascade`."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pad_cli.commands.command import Command, Job, Request
from pad_cli.errors import OutputError
from pad_cli.options.resolve import CASCADE_KEYS
from pad_cli.options.units import format_seconds

if TYPE_CHECKING:
    from pad_cli.io.presets import Preset
    from pad_cli.io.records import Record
    from pad_cli.numerics.workspace import Workspace


def _prepare(preset: Preset, flags: dict[str, Any], _has_input: bool, cascade: bool = False) -> Request:
    from pad_cli.io.presets import load_settings

    return Request(load_settings(preset, flags, cascade))


def _outputs(job: Job) -> list[str]:
    tracks = job.settings.track_names if "wav" in job.settings.write else []
    others = [job.output(kind) for kind in job.settings.write if kind not in ("wav", "bids")]
    return [job.output(f"{track}.wav") for track in tracks] + others + _bids_names(job) * ("bids" in job.settings.write)


def _bids_names(job: Job) -> list[str]:
    return [f"{job.stem}{job.command.tag}_stim.{ending}" for ending in ("tsv.gz", "json")]


def _produce(job: Job, staging: Path, work: Workspace) -> Record:
    from pad_cli.io import outputs, tables, wav
    from pad_cli.io.audio import open_recording
    from pad_cli.pipeline.fitted import Fitted, least_table_values

    assert job.source
    settings, paths = job.settings, job.staged_formats(staging)
    if "bids" in paths:
        paths["bids"], paths["sidecar"] = (job.staged(staging, name) for name in _bids_names(job))
    wavs = {name: job.staged(staging, job.output(f"{name}.wav")) for name in settings.track_names if "wav" in paths}
    with open_recording(job.source, settings, work) as recording:
        if wavs and len(recording.channels) * (settings.bands or 1) > wav.MOST_WAV_CHANNELS:
            raise OutputError(
                f"its bands times channels are more than a WAV's {wav.MOST_WAV_CHANNELS}; give --write npz"
            )
        if "mat" in paths:
            tables.check_mat_size(least_table_values(recording, settings))
        return outputs.write_fit(Fitted.of(recording, settings, work), paths, wavs, Path(job.name).name, work)


def _facts(record: Record) -> list[str]:
    timescales = " and ".join(map(format_seconds, record["channels"][0]["timescales_s"]))
    return [" at ".join(filter(None, [record["settings"]["method"], timescales]))]


FIT_COLUMNS = {
    "timescale_s": lambda record: next(iter(record["channels"][0]["timescales_s"]), None),
    "converged": lambda record: all(channel["converged"] for channel in record["channels"]),
}

DEMODULATE = Command(
    "demodulate",
    """Split a sound into one envelope and a carrier.

\b
pad demodulate talk.wav
pad demodulate talk.wav --timescale auto --method ep
pad demodulate corpus/ --preset syllable --write csv -o envelopes
""",
    preset="phoneme",
    prepare=_prepare,
    produce=_produce,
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
