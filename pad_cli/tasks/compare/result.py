"""A comparison of methods, on a recording or on draws from the model."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pad_cli.errors import InputError
from pad_cli.io.canvas import CARRIER, LEVELS, SOUND, TRUTH, Outline, method_label, page, set_time_axis, time_unit
from pad_cli.io.records import Record
from pad_cli.io.tables import write_columns
from pad_cli.numerics.workspace import Workspace
from pad_cli.tasks.calls import Call
from pad_cli.tasks.compare.scoring import Scored, score, score_on_draws
from pad_cli.tasks.job import Job
from pad_cli.tasks.result import TabularResult
from pad_cli.tasks.storing import Paths
from pad_cli.tasks.synth.result import recipe_of
from pad_cli.tasks.task import INPUT

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_SAMPLES = 1 << 24
_ROW = 1.45


def run(call: Call) -> Comparison:
    settings, options = call.settings, call.job.request.options
    if INPUT not in call.recordings:
        recipe = recipe_of(settings, None)
        return Comparison(call.job, score_on_draws(recipe, settings, options["methods"], options["repeats"], call.work))
    recording, truth = call.recording, call.recordings.get("truth")
    if recording.frames > _MOST_SAMPLES:
        longest_s = _MOST_SAMPLES // recording.rate
        raise InputError(
            f"compare holds every method's result in memory; take an excerpt with --duration {longest_s:g}"
        )
    if truth and truth.rate != recording.rate:
        raise InputError(f"the truth has a sample rate of {truth.rate:g} Hz, but the input has {recording.rate:g} Hz")
    envelope = None
    if truth:
        index = settings.channel - 1 if isinstance(settings.channel, int) and len(truth.channels) > 1 else 0
        envelope = truth.channels[min(index, len(truth.channels) - 1)].fetch(0, truth.frames)
    scored = score(
        recording.channels[0].fetch(0, recording.frames), recording.rate, envelope, settings, options["methods"]
    )
    scored.notes.extend(["This is channel 1; --channel picks another."] * (len(recording.channels) > 1))
    return Comparison(call.job, scored, {"input": recording.described, "warnings": recording.warnings})


class Comparison(TabularResult):
    """`methods` has a row of figures for each method, and `notes` say how they were made."""

    def __init__(self, job: Job, scored: Scored, of_input: Record | None = None) -> None:
        super().__init__(job)
        self.methods, self.notes, self._scored, self._of_input = scored.methods, scored.notes, scored, of_input or {}

    def __repr__(self) -> str:
        return f"<Comparison of {', '.join(row['name'] for row in self.methods)}>"

    def write(self, paths: Paths, work: Workspace) -> Record:
        if "csv" in paths:
            write_columns(paths["csv"], self._columns())
        if "png" in paths:
            self._draw(paths["png"])
        return self._of_input | {"methods": self.methods, "notes": self.notes}

    def _draw(self, path: Path | None) -> Figure:
        if not self._of_input:
            return _plot(path, "The first of the draws", self._scored, 0.0)
        return _plot(path, self.name, self._scored, self._of_input["input"]["start_s"])

    def _columns(self) -> Mapping[str, Any]:
        return {key: [row[key] for row in self.methods] for key in self.methods[0]}


def _plot(path: Path | None, title: str, comparison: Scored, start_s: float) -> Any:
    """A row for each method, with its envelope on the left and its carrier on the right, on shared scales."""
    samples, rate, truth = comparison.samples, comparison.sample_rate, comparison.truth
    duration_s = len(samples) / rate
    unit = time_unit(duration_s)[0]
    sampling = start_s / unit, 1 / rate / unit
    kept = slice(None, None, next(iter(comparison.estimates.values())).step)
    times = (start_s + np.arange(0, len(samples), kept.step) / rate) / unit
    # One method's spikes would flatten the others' carriers. They run off the panel, and its label has the peak.
    peaks = {name: float(np.abs(estimate.carrier).max()) for name, estimate in comparison.estimates.items()}
    carrier_limit = 1.15 * min(max(peaks.values()), 2 * float(np.median(list(peaks.values())))) or 1.0
    sound = Outline.of(samples)
    limit = 1.1 * max(np.abs(samples).max(), 0 if truth is None else truth.max()) or 1.0

    with page(path, f"{title}: envelopes and carriers by method", [[_ROW] * len(peaks)]) as sheet:
        for index, (name, estimate) in enumerate(comparison.estimates.items()):
            left, right = sheet.row(_ROW, 2, gap=0.75)
            sound.draw(left, *sampling, SOUND)
            left.plot(times, estimate.envelope, color=LEVELS[0], linewidth=0.9, label="estimate")
            if estimate.interval:
                left.fill_between(times, *estimate.interval, color=LEVELS[0], alpha=0.3, lw=0)
            if truth is not None:
                left.plot(times, truth[kept], color=TRUTH, linewidth=0.9, linestyle="--", label="truth")
                if index == 0:
                    left.legend(loc="lower right", ncols=2, borderpad=0)
            Outline.of(estimate.carrier).draw(right, start_s / unit, duration_s / unit / len(estimate.carrier), CARRIER)
            left.set(ylim=(-limit, limit), ylabel="Amplitude")
            right.set(ylim=(-carrier_limit, 1.25 * carrier_limit), ylabel="Carrier")
            for axes, label in (
                (left, method_label(name)),
                (right, f"peak {peaks[name]:.1f}"),
            ):
                box = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1}
                axes.text(0.015, 0.97, label, transform=axes.transAxes, va="top", bbox=box)
                set_time_axis(axes, start_s, duration_s, index == len(peaks) - 1)
    return sheet.figure
