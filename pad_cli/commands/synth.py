"""`pad synth`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pad_cli.commands.command import Command, Inputs, Job, Request
from pad_cli.errors import SettingsError
from pad_cli.options import units
from pad_cli.options.settings import BANDS, DRAWN_CARRIER, EXCERPT, MAIN, TABLES, Option, options

if TYPE_CHECKING:
    from pad_cli.io.presets import Preset
    from pad_cli.io.records import Record
    from pad_cli.numerics.workspace import Workspace


def _prepare(preset: Preset, flags: dict[str, Any], _has_input: bool) -> Request:
    from pad_cli.api.requests import synth_settings

    stem, rate, carrier = (flags.pop(name, None) for name in ("name", "sample_rate", "carrier"))
    settings, carrier = synth_settings(preset, carrier, flags | {"synth_rate": rate})
    if stem is not None and (not stem or Path(stem).name != stem):
        raise SettingsError(f"name: {units.shown(stem)} is not a plain file name; give the folder with -o")
    return Request(replace(settings, write=("wav",)), {"carrier": carrier}, stem=stem or "synth")


def _outputs(job: Job) -> list[str]:
    truths = dict.fromkeys(["envelope", *job.settings.level_names, "carrier"])
    return [f"{job.stem}.wav", *(job.output(f"{track}.wav") for track in truths)]


def _produce(job: Job, staging: Path, _work: Workspace) -> Record:
    from pad_cli.api.requests import drawn
    from pad_cli.io.outputs import write_draw

    def truth(track: str) -> Path:
        return job.staged(staging, job.output(f"{track}.wav"))

    path = job.staged(staging, f"{job.stem}.wav")
    return write_draw(drawn(job.settings, job.request.options["carrier"]), job.settings, path, truth)


def _reworded(setting: str, help: str, metavar: str) -> Option:
    return Option(options()[setting].parse, help, MAIN, metavar)


SYNTH = Command(
    "synth",
    """Draw a signal from a model, with its true envelopes and carrier.

\b
pad synth --carrier harmonic --duration 10
pad synth --preset nguyen2023 --seed 3 --name paper
pad synth --preset speech --name cascade
""",
    preset="phoneme",
    prepare=_prepare,
    produce=_produce,
    outputs=_outputs,
    inputs=Inputs.NONE,
    tag=".truth",
    formats=("wav",),
    own={
        "carrier": DRAWN_CARRIER,
        "duration": _reworded("duration", "Seconds. Default: 5.", "S"),
        "sample_rate": _reworded("synth_rate", "Default: the preset's, else 16000.", "HZ"),
        "noise": _reworded("noise", "Add white noise.", "RMS"),
        "name": Option(units.text, "What to call the files. Default: synth.", MAIN, "STEM"),
    },
    without=("method", "write", "fit", "gaps", "edges", "baseline", "noise_from", BANDS, TABLES, EXCERPT),
)
