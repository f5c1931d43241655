"""`pad demodulate`."""

from pathlib import Path
from typing import Annotated, Any

from pad_cli.cli import console
from pad_cli.cli.flags import (
    FITTING,
    TABULATING,
    Force,
    Inputs,
    Jobs,
    Json,
    Out,
    Quiet,
    Scheduler,
    preset_flag,
    with_settings,
)
from pad_cli.settings import DEFAULT_OUT


@with_settings(["timescale", *FITTING, *TABULATING])
def demodulate(
    inputs: Inputs,
    preset: Annotated[str | None, preset_flag("phoneme")] = None,
    out: Out = Path(DEFAULT_OUT),
    force: Force = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
    quiet: Quiet = False,
    **flags: Any,
) -> None:
    """Split a sound into one envelope and a carrier.

    \b
    pad demodulate talk.wav
    pad demodulate talk.wav --timescale auto --method ep
    pad demodulate corpus/ --preset syllable --write csv -o envelopes
    """
    console.process(
        inputs, out, "demodulate", preset, as_json, quiet, force=force, jobs=jobs, scheduler=scheduler, **flags
    )
