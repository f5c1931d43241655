"""`pad compare`."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

from pad_cli.errors import SettingsError
from pad_cli.options import units
from pad_cli.options.resolve import CASCADE_KEYS
from pad_cli.options.settings import BANDS, MAIN, METHODS, TABLES, Option, Values, parse_one
from pad_cli.tasks.envelope import load_settings
from pad_cli.tasks.keywords import Amounts, Audio, Options, spelled_out
from pad_cli.tasks.task import Inputs, Request, Task

if TYPE_CHECKING:
    from pad_cli.io.presets import Preset
    from pad_cli.io.records import Record
    from pad_cli.tasks.compare.result import Comparison


_USUAL_METHODS, _USUAL_DRAWS = ("hilbert", "hilbert-lowpass", "slp", "map", "ep"), 100


@spelled_out
def compare(
    samples: Audio | None = None,
    sample_rate: float | None = None,
    truth: Audio | None = None,
    preset: Preset = None,
    methods: Amounts = None,
    repeats: int | None = None,
    **options: Unpack[Options],
) -> Comparison:
    """Compare methods on a sound, against its true envelope if given, or with no sound on `repeats` draws."""
    return COMPARE.call(preset, {**options, "methods": methods, "repeats": repeats}, samples, sample_rate, truth=truth)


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


def _prepare(preset: Preset, flags: Values, has_input: bool) -> Request:
    from pad_cli.tasks.synth.result import recipe_of

    truth = flags.pop("truth", None)
    methods, repeats = (
        parse_one(name, COMPARE.own[name].parse, flags.pop(name, None)) for name in ("methods", "repeats")
    )
    settings = load_settings(preset or (None if has_input else "nguyen2023"), flags)
    for name in ("bands", "band_range", "gaps", "noise_from"):
        if getattr(settings, name) is not None:
            raise SettingsError(f"compare works on one whole envelope, so it cannot be combined with {name}")
    chosen = {"methods": tuple(dict.fromkeys(methods or _USUAL_METHODS))}
    if has_input:
        if repeats is not None:
            raise SettingsError("repeats counts draws from the model, so it cannot be combined with an input")
        return Request(settings, chosen, {"truth": Path(truth)} if truth else {})
    for name in (name for name in ("channel", "track", "start") if flags.get(name) is not None):
        raise SettingsError(f"{name} chooses a part of an input; give that input too")
    if truth:
        raise SettingsError("truth is the true envelope of an input; give that input too")
    recipe_of(settings, None)  # Refuses what cannot be drawn.
    return Request(settings, {**chosen, "repeats": repeats or _USUAL_DRAWS}, stem="synthetic")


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


COMPARE = Task(
    "compare",
    """Put the methods side by side, on your sound or on the 2023 paper's experiment.

\b
pad compare
pad compare talk.wav
pad compare pad_out/synth.wav --truth pad_out/synth.truth.envelope.wav
""",
    preset="phoneme, or nguyen2023 with no input",
    prepare=_prepare,
    engine="pad_cli.tasks.compare.result",
    opens={"truth": lambda settings: replace(settings, channel=None, track=None)},
    inputs=Inputs.ONE_OR_NONE,
    tag=".compare",
    own={
        "truth": Option(units.text, "The input's true envelope.", MAIN, "WAV"),
        "methods": Option(
            units.several(units.choice(*METHODS), len(METHODS)),
            f"Any of {', '.join(METHODS)}. Default: all but hmc and rms.",
            MAIN,
            "NAMES",
            METHODS,
        ),
        "repeats": Option(units.whole(1, 100_000), f"Draws, with no input. Default: {_USUAL_DRAWS}.", MAIN, "N"),
    },
    without=("method", "gaps", "noise_from", *CASCADE_KEYS, BANDS, TABLES),
    report=_report,
)
