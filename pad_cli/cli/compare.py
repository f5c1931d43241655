"""`pad compare`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from pad_cli.cli import console
from pad_cli.cli.flags import Force, Json, Out, Quiet, preset_flag, with_settings
from pad_cli.settings import DEFAULT_OUT, MAIN

# For each figure: its heading, what it is multiplied by, and its format.
_FIGURES = {
    "envelope_snr_db": ("envelope SNR, dB", 1, ".1f"),
    "carrier_snr_db": ("carrier SNR, dB", 1, ".1f"),
    "coverage": ("95% band holds, %", 100, ".0f"),
    "carrier_level_spread_db": ("carrier's level spread, dB", 1, ".2f"),
    "carrier_peak": ("carrier's peak", 1, ".1f"),
    "carrier_kurtosis": ("carrier's kurtosis", 1, ".1f"),
    "envelope_bandwidth_hz": ("envelope's bandwidth, Hz", 1, ".1f"),
    "redemodulated_spread_db": ("carrier demodulated again: spread, dB", 1, ".2f"),
    "snr_under_noise_against_own_db": ("SNR under noise, against own, dB", 1, ".1f"),
    "agreement_with_map_db": ("agreement with MAP, dB", 1, ".1f"),
    "cutoff_hz": ("cut-off, Hz", 1, ".2f"),
    "seconds": ("time, ms", 1000, ".1f"),
}


@with_settings(["timescale", "carrier", "noise", "seed", "channel", "start", "duration", "write"])
def compare(
    name: Annotated[
        str | None, typer.Argument(metavar="[INPUT]", help="A recording. With none, signals are drawn from the model.")
    ] = None,
    truth: Annotated[
        Path | None, typer.Option(metavar="WAV", help="The input's true envelope.", rich_help_panel=MAIN)
    ] = None,
    methods: Annotated[
        str | None,
        typer.Option(
            metavar="NAMES", help="Any of hilbert, slp, map, ep, hmc. Default: all but hmc.", rich_help_panel=MAIN
        ),
    ] = None,
    repeats: Annotated[
        str | None, typer.Option(metavar="N", help="Draws, with no input. Default: 100.", rich_help_panel=MAIN)
    ] = None,
    preset: Annotated[str | None, preset_flag("phoneme, or nguyen2023 with no input")] = None,
    out: Out = Path(DEFAULT_OUT),
    force: Force = False,
    as_json: Json = False,
    quiet: Quiet = False,
    **flags: Any,
) -> None:
    """Put the methods side by side, on your sound or on the 2023 paper's experiment.

    \b
    pad compare
    pad compare talk.wav
    pad compare pad_out/synth.wav --truth pad_out/synth.truth.envelope.wav
    """
    from pad_cli.jobs.corpus import compare_file

    flags |= {"methods": methods, "repeats": repeats}
    (outcome,) = console.run(
        lambda seen: [compare_file(name, truth, out, preset, force, seen, **flags)], as_json, quiet
    )
    if outcome.record and not as_json:
        console.show(_table(outcome.record["methods"]) + "\n".join(outcome.record["notes"]))


def _table(rows: list[dict[str, Any]]) -> str:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    def cell(row: dict[str, Any], key: str) -> str:
        _, factor, form = _FIGURES[key]
        return " ± ".join(format(factor * row[k], form) for k in (key, f"{key}_sd") if row.get(k) is not None) or "-"

    table = Table("", *(Column(row["name"], justify="right", no_wrap=True) for row in rows), box=box.SIMPLE_HEAD)
    for key, (heading, *_) in _FIGURES.items():
        if any(row.get(key) is not None for row in rows):
            table.add_row(heading, *(cell(row, key) for row in rows))
    terminal = Console(width=None if sys.stdout and sys.stdout.isatty() else 120)
    with terminal.capture() as captured:
        terminal.print(table)
    return captured.get()
