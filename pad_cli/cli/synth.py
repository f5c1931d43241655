"""`pad synth`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from pad_cli.cli import console
from pad_cli.cli.flags import Force, Json, Out, Quiet, preset_flag, with_settings
from pad_cli.settings import DEFAULT_OUT, MAIN


@with_settings(["timescale", "levels", "timescales", "seed"])
def synth(
    preset: Annotated[str | None, preset_flag("phoneme")] = None,
    carrier: Annotated[
        str | None,
        typer.Option(
            metavar="KIND",
            help="white, resonant, tone, harmonic or matern. Default: the preset's.",
            rich_help_panel=MAIN,
        ),
    ] = None,
    duration: Annotated[
        str | None, typer.Option(metavar="S", help="Seconds. Default: 5.", rich_help_panel=MAIN)
    ] = None,
    sample_rate: Annotated[
        str | None, typer.Option(metavar="HZ", help="Default: the preset's, else 16000.", rich_help_panel=MAIN)
    ] = None,
    noise: Annotated[str | None, typer.Option(metavar="RMS", help="Add white noise.", rich_help_panel=MAIN)] = None,
    name: Annotated[str, typer.Option(metavar="STEM", help="What to call the files.", rich_help_panel=MAIN)] = "synth",
    out: Out = Path(DEFAULT_OUT),
    force: Force = False,
    as_json: Json = False,
    quiet: Quiet = False,
    **flags: Any,
) -> None:
    """Draw a signal from a model, with its true envelopes and carrier.

    \b
    pad synth --carrier harmonic --duration 10
    pad synth --preset nguyen2023 --seed 3 --name paper
    pad synth --preset speech --name cascade
    """
    from pad_cli.jobs.corpus import synth_file

    flags |= {"carrier": carrier, "duration": duration, "synth_rate": sample_rate, "noise": noise}
    console.run(lambda reporter: [synth_file(name, out, preset, force, reporter, **flags)], as_json, quiet)
