"""`pad spectrum`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from pad_cli.cli import console
from pad_cli.cli.flags import (
    FITTING,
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
from pad_cli.settings import DEFAULT_OUT, MAIN


@with_settings([*FITTING])
def spectrum(
    inputs: Inputs,
    preset: Annotated[str | None, preset_flag("phoneme")] = None,
    range: Annotated[
        str | None,
        typer.Option(metavar="LOW-HIGH", help="Modulation frequencies in Hz. Default: 0.25-32.", rich_help_panel=MAIN),
    ] = None,
    out: Out = Path(DEFAULT_OUT),
    force: Force = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
    quiet: Quiet = False,
    **flags: Any,
) -> None:
    """The modulation spectrum of each recording, and the mean of a corpus.

    \b
    pad spectrum talk.wav
    pad spectrum corpus/ --bands 28 --range 0.5-16
    """
    console.process(
        inputs,
        out,
        "spectrum",
        preset,
        as_json,
        quiet,
        force=force,
        jobs=jobs,
        scheduler=scheduler,
        range=range,
        **flags,
    )
