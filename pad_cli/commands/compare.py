"""`pad compare`."""

import contextlib
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from pad_cli.commands.command import Command, Inputs, Job, Request
from pad_cli.errors import SettingsError
from pad_cli.options import units
from pad_cli.options.resolve import CASCADE_KEYS
from pad_cli.options.settings import BANDS, COMPARED_METHODS, MAIN, REPEATS, TABLES, Option

if TYPE_CHECKING:
    from pad_cli.io.presets import Preset
    from pad_cli.io.records import Record
    from pad_cli.numerics.workspace import Workspace


class _Figure(NamedTuple):
    heading: str
    format: str = ".1f"
    factor: float = 1


_FIGURES = {
    "envelope_snr_db": _Figure("envelope SNR, dB"),
    "carrier_snr_db": _Figure("carrier SNR, dB"),
    "coverage": _Figure("95% interval holds, %", ".0f", 100),
    "carrier_level_spread_db": _Figure("carrier's RMS spread, dB", ".2f"),
    "carrier_peak": _Figure("carrier's peak"),
    "carrier_kurtosis": _Figure("carrier's kurtosis"),
    "envelope_bandwidth_hz": _Figure("envelope's bandwidth, Hz"),
    "redemodulated_spread_db": _Figure("carrier demodulated again: spread, dB", ".2f"),
    "snr_under_noise_against_own_db": _Figure("SNR under noise, against own, dB"),
    "agreement_with_map_db": _Figure("agreement with MAP, dB"),
    "cutoff_hz": _Figure("cut-off, Hz", ".2f"),
    "seconds": _Figure("time, ms", factor=1000),
}


def _prepare(preset: Preset, flags: dict[str, Any], has_input: bool) -> Request:
    from pad_cli.api.requests import compare_settings

    truth, methods, repeats = (flags.pop(name, None) for name in ("truth", "methods", "repeats"))
    settings, methods, repeats = compare_settings(preset, methods, repeats, flags, has_input)
    if truth and not has_input:
        raise SettingsError("truth is the true envelope of an input; give that input too")
    if not has_input:
        return Request(settings, {"methods": methods, "repeats": repeats}, stem="synthetic")
    return Request(settings, {"methods": methods}, {"truth": Path(truth)} if truth else {})


def _produce(job: Job, staging: Path, work: Workspace) -> Record:
    from pad_cli.api import comparing
    from pad_cli.io.audio import open_recording
    from pad_cli.io.outputs import write_comparison

    settings, options, paths = job.settings, job.request.options, job.staged_formats(staging)
    record: Record = {}
    if job.source is None:
        found = comparing.compare_on_draws(settings, options["methods"], options["repeats"], work)
        title, start_s = "The first of the draws", 0.0
    else:
        with contextlib.ExitStack() as stack:
            recording = stack.enter_context(open_recording(job.source, settings, work))
            truth = job.open_further("truth", replace(settings, channel=None), work, stack)
            found = comparing.compare_recording(recording, truth, settings, options["methods"])
        record = {"input": recording.described, "warnings": recording.warnings}
        title, start_s = Path(job.name).name, recording.start_s
    return record | write_comparison(found, paths, title, start_s)


def _report(record: Record) -> str:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    def cell(row: dict[str, Any], key: str) -> str:
        values = (row[name] for name in (key, f"{key}_sd") if row.get(name) is not None)
        return " ± ".join(format(_FIGURES[key].factor * value, _FIGURES[key].format) for value in values) or "-"

    rows = record["methods"]
    table = Table("", *(Column(row["name"], justify="right", no_wrap=True) for row in rows), box=box.SIMPLE_HEAD)
    for key, figure in _FIGURES.items():
        if any(row.get(key) is not None for row in rows):
            table.add_row(figure.heading, *(cell(row, key) for row in rows))
    terminal = Console(width=None if sys.stdout and sys.stdout.isatty() else 120)
    with terminal.capture() as captured:
        terminal.print(table)
    return captured.get() + "\n".join(record["notes"])


COMPARE = Command(
    "compare",
    """Put the methods side by side, on your sound or on the 2023 paper's experiment.

\b
pad compare
pad compare talk.wav
pad compare pad_out/synth.wav --truth pad_out/synth.truth.envelope.wav
""",
    preset="phoneme, or nguyen2023 with no input",
    prepare=_prepare,
    produce=_produce,
    inputs=Inputs.ONE_OR_NONE,
    tag=".compare",
    own={
        "truth": Option(units.text, "The input's true envelope.", MAIN, "WAV"),
        "methods": COMPARED_METHODS,
        "repeats": REPEATS,
    },
    without=("method", "gaps", "noise_from", *CASCADE_KEYS, BANDS, TABLES),
    report=_report,
)
