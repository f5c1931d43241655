"""`pad cascade`."""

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


@with_settings(["levels", "timescales", "fit", *FITTING, *TABULATING])
def cascade(
    inputs: Inputs,
    preset: Annotated[str | None, preset_flag("speech")] = None,
    out: Out = Path(DEFAULT_OUT),
    force: Force = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
    quiet: Quiet = False,
    **flags: Any,
) -> None:
    """Split a sound into envelopes at several time-scales and a carrier.

    \b
    pad cascade talk.wav --levels 3
    pad cascade song.flac --timescales 20ms,250ms,4s
    pad cascade talk.wav --method hmc --duration 5
    """
    console.process(
        inputs, out, "cascade", preset, as_json, quiet, force=force, jobs=jobs, scheduler=scheduler, **flags
    )
