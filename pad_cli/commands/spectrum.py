"""`pad spectrum`."""

import itertools
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pad_cli.commands.command import Command, Job, Request, by_format
from pad_cli.commands.demodulate import FIT_COLUMNS
from pad_cli.options.resolve import CASCADE_KEYS
from pad_cli.options.settings import HIERARCHY, MOST_MODULATION_BANDS, RATIOS, SPECTRUM_RANGE, TABLES

if TYPE_CHECKING:
    from pad_cli.analysis.spectrum import Spectrum
    from pad_cli.io.presets import Preset
    from pad_cli.io.records import Record
    from pad_cli.numerics.workspace import Workspace


def _prepare(preset: Preset, flags: dict[str, Any], _has_input: bool) -> Request:
    from pad_cli.api.requests import spectrum_settings

    settings, asked = spectrum_settings(preset, flags)
    return Request(settings, {name: value for name, value in asked._asdict().items() if value is not None})


def _outputs(job: Job) -> list[str]:
    return by_format(job) + [job.output("hierarchy.csv")] * (
        "hierarchy" in job.request.options and "csv" in job.settings.write
    )


def _produce(job: Job, staging: Path, work: Workspace) -> Record:
    from pad_cli.io.audio import open_recording
    from pad_cli.io.outputs import write_spectrum
    from pad_cli.pipeline.fitted import Fitted
    from pad_cli.pipeline.rhythm import Rhythm, spectrum_of

    assert job.source
    with open_recording(job.source, job.settings, work) as recording:
        fitted = Fitted.of(recording, job.settings, work, intervals=False)
        spectrum = spectrum_of(fitted, Rhythm(**job.request.options), work)
    paths = job.staged_formats(staging) | {"hierarchy": job.staged(staging, job.output("hierarchy.csv"))}
    return fitted.record | write_spectrum(spectrum, paths, f"{Path(job.name).name}: modulation spectrum")


def _summarise(paths: dict[str, Path], found: Sequence[Record]) -> tuple[Record, str]:
    import numpy as np

    from pad_cli.analysis.spectrum import Spectrum, mean_spectrum
    from pad_cli.io.outputs import write_spectrum

    def stored(record: Record) -> Spectrum:
        floor = (
            record.get(name, [0.0] * len(record["amplitude"])) for name in ("steady", "steady_sd")
        )  # Not in format 1.
        return Spectrum(*np.array([record["frequency_hz"], record["amplitude"], *floor]))

    mean, spread, counts = mean_spectrum(list(map(stored, found)))
    body = write_spectrum(mean, paths, f"Modulation spectrum of {len(found)} files", amplitude_sd=spread, files=counts)
    return body, f"the mean of {len(found)} {_peak(body)}"


def _peak(record: Record) -> str:
    return f"peaks at {record['peak_hz']:.3g} Hz" if record["peak_hz"] else "has no peak that stands clear of the floor"


def _hierarchy_columns() -> dict[str, Callable[[Record], object]]:
    columns: dict[str, Callable[[Record], object]] = {}
    for k in range(MOST_MODULATION_BANDS):
        columns[f"depth_{k + 1}"] = partial(lambda k, record: record["depths"][k], k)
    for k, (name, key) in itertools.product(
        range(MOST_MODULATION_BANDS - 1), {"synchrony": "index", "chance": "chance"}.items()
    ):
        columns[f"{name}_{k + 1}_{k + 2}"] = partial(lambda k, key, record: record["synchrony"][k][key], k, key)
    return columns


SPECTRUM = Command(
    "spectrum",
    """The modulation spectrum of each recording, and the mean of a corpus.

\b
pad spectrum talk.wav
pad spectrum corpus/ --preset rhythm
pad spectrum talk.wav --hierarchy 0.9,2.5,12,40
""",
    preset="phoneme",
    prepare=_prepare,
    produce=_produce,
    tag=".spectrum",
    outputs=_outputs,
    own={"range": SPECTRUM_RANGE, "hierarchy": HIERARCHY, "ratios": RATIOS},
    without=("timescale", *CASCADE_KEYS, TABLES),
    columns=FIT_COLUMNS | {"peak_hz": lambda record: record["peak_hz"]} | _hierarchy_columns(),
    facts=lambda record: [f"modulation {_peak(record)}"],
    summarise=_summarise,
)
