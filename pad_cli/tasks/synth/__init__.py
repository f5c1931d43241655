"""`pad synth`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Unpack

from pad_cli.options import units
from pad_cli.options.settings import BANDS, EXCERPT, MAIN, TABLES, Option, Values, options, parse_one
from pad_cli.tasks.envelope import load_settings
from pad_cli.tasks.job import Job
from pad_cli.tasks.keywords import ModelOptions, spelled_out
from pad_cli.tasks.task import Inputs, Request, Task

if TYPE_CHECKING:
    from pad_cli.io.presets import Preset
    from pad_cli.io.records import Record as Record
    from pad_cli.tasks.synth.result import Synthetic


_CARRIERS = ("white", "resonant", "tone", "harmonic", "matern")


@spelled_out
def synth(preset: Preset = None, carrier: str | None = None, **options: Unpack[ModelOptions]) -> Synthetic:
    """Draw a signal from a preset's model, with a white, resonant, tone, harmonic or matern carrier."""
    return SYNTH.call(preset, {**options, "carrier": carrier})


def _prepare(preset: Preset, flags: Values, _has_input: bool) -> Request:
    from pad_cli.tasks.synth.result import recipe_of

    stem, carrier = (parse_one(name, SYNTH.own[name].parse, flags.pop(name, None)) for name in ("name", "carrier"))
    settings = load_settings(preset, {"synth_rate": flags.pop("sample_rate", None), **flags}, cascade=None)
    recipe_of(settings, carrier)  # Refuses what cannot be drawn.
    return Request(replace(settings, write=("wav",)), {"carrier": carrier}, stem=stem or "synth")


def _outputs(job: Job) -> dict[str, str]:
    truths = ["envelope", *job.settings.level_names, "carrier"]
    return {"samples": f"{job.stem}.wav"} | {track: job.output(f"{track}.wav") for track in truths}


def _reworded(setting: str, help: str, metavar: str) -> Option:
    return Option(options()[setting].parse, help, MAIN, metavar)


SYNTH = Task(
    "synth",
    """Draw a signal from a model, with its true envelopes and carrier.

\b
pad synth --carrier harmonic --duration 10
pad synth --preset nguyen2023 --seed 3 --name paper
pad synth --preset speech --name cascade
""",
    preset="phoneme",
    prepare=_prepare,
    engine="pad_cli.tasks.synth.result",
    outputs=_outputs,
    inputs=Inputs.NONE,
    tag=".truth",
    formats=("wav",),
    own={
        "carrier": Option(
            units.choice(*_CARRIERS), f"{', '.join(_CARRIERS)}. Default: the preset's.", MAIN, "KIND", _CARRIERS
        ),
        "duration": _reworded("duration", "Seconds. Default: 5.", "S"),
        "sample_rate": _reworded("synth_rate", "Default: the preset's, else 16000.", "HZ"),
        "noise": _reworded("noise", "Add white noise.", "RMS"),
        "name": Option(units.file_stem, "What to call the files. Default: synth.", MAIN, "STEM"),
    },
    without=("method", "write", "fit", "gaps", "edges", "baseline", "noise_from", BANDS, TABLES, EXCERPT),
)
