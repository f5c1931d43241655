"""What the commands that take many inputs share, which is all but their settings and their help."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any

from pad_cli.cli import console
from pad_cli.cli.flags import Force, Inputs, Jobs, Json, Out, Quiet, Scheduler, preset_flag, with_settings
from pad_cli.settings import DEFAULT_OUT, Option

_FITTING = (
    "method",
    "carrier",
    "noise",
    "gaps",
    "seed",
    "bands",
    "band_range",
    "channel",
    "start",
    "duration",
    "write",
)
TABULATING = ("rate", "power", "sum_bands", "onsets")


def batch_command(
    name: str, default_preset: str, settings: Iterable[str], help: str, **others: Option
) -> Callable[..., None]:
    @with_settings([*settings, *_FITTING], **others)
    def command(
        inputs: Inputs,
        preset: Annotated[str | None, preset_flag(default_preset)] = None,
        out: Out = Path(DEFAULT_OUT),
        force: Force = False,
        jobs: Jobs = None,
        scheduler: Scheduler = None,
        as_json: Json = False,
        quiet: Quiet = False,
        **flags: Any,
    ) -> None:
        from pad_cli.jobs.corpus import process

        flags |= {"force": force, "jobs": jobs, "scheduler": scheduler}
        console.run(lambda reporter: process(inputs, out, name, preset, observer=reporter, **flags), as_json, quiet)

    command.__name__, command.__doc__ = name, help
    return command
