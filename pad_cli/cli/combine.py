"""`pad combine`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from pad_cli.cli import console
from pad_cli.cli.building import Force, Json, Quiet
from pad_cli.errors import SettingsError
from pad_cli.options import units
from pad_cli.options.settings import MOST_LEVELS, parse_one


def combine(
    out: Annotated[Path, typer.Option("-o", "--out", metavar="WAV", help="The sound to write.")],
    record: Annotated[Path | None, typer.Argument(metavar="RECORD", help="A result to rebuild.")] = None,
    envelope: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="A record or a WAV. Given again, they multiply.")
    ] = None,
    carrier: Annotated[str | None, typer.Option(metavar="FILE|noise", help="A record, a WAV, or noise.")] = None,
    drop: Annotated[str | None, typer.Option(metavar="LEVELS", help="Cascade levels to hold steady: 2 or 2,3.")] = None,
    normalise: Annotated[bool, typer.Option("--normalise", "--normalize", help="Scale the peak to 0.9.")] = False,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="The seed of the noise carrier.")] = 0,
    force: Force = False,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Multiply envelopes and a carrier back into a sound, without the residual.

    \b
    pad combine pad_out/talk.json -o clean.wav
    pad combine pad_out/talk.cascade.json --drop 3 -o level.wav
    pad combine --envelope pad_out/talk.json --carrier pad_out/music.json -o chimaera.wav
    pad combine --envelope pad_out/talk.json --carrier noise -o vocoded.wav
    """
    from pad_cli.io.records import is_record_name
    from pad_cli.io.wav import clipping_warnings
    from pad_cli.tasks.combine.files import combine_files

    with console.reported_errors():
        rebuilding = record is not None and is_record_name(record)
        if bool(record) == bool(envelope) or not (rebuilding or carrier):
            raise SettingsError("give a record (.json) to rebuild, or --envelope and --carrier")
        levels = parse_one(
            "drop", units.several(units.whole(2, MOST_LEVELS), MOST_LEVELS), drop and drop.replace("level", "")
        )
        made = combine_files([record] if record else envelope or [], carrier, out, levels or (), seed, normalise, force)
    for warning in clipping_warnings(made["peak"]):
        console.say(f"{out}: warning: {warning}; --normalise scales it down")
    if as_json:
        console.show(json.dumps(made))
    elif not quiet:
        console.show(units.printable(f"{out}: {units.format_seconds(made['duration_s'])}, peak {made['peak']:.3g}"))
