"""A recording's events as a table, as label files and as a plot."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pad_cli.io.labels.writing import Marks, write_audacity, write_raven, write_textgrid
from pad_cli.io.records import Record
from pad_cli.io.tables import time_cell, write_blocks, write_columns
from pad_cli.numerics.workspace import Workspace
from pad_cli.options.units import format_seconds
from pad_cli.tasks.calls import Call
from pad_cli.tasks.events.detection import Detections, find_events, intervals_of
from pad_cli.tasks.events.plot import plot_events
from pad_cli.tasks.job import Job
from pad_cli.tasks.result import TabularResult
from pad_cli.tasks.storing import Paths

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def run(call: Call) -> Events:
    found = find_events(call.recording, call.settings, call.work, call.job.request.options.get("given"))
    return Events(call.job, found, call.recording.described)


class Events(Mapping[str, np.ndarray], TabularResult):
    """The columns of the events table, by name. `channels` has each channel's count, rates, pauses and nPVI.

    `intervals` has those figures for each label that was given as `within`, as columns.
    """

    def __init__(self, job: Job, found: Detections, of_input: Record) -> None:
        super().__init__(job)
        self.channels, self.warnings = found.described, found.warnings
        within = job.request.options.get("within", [])
        self.intervals = intervals_of(found, within, job.settings)
        if outside := len(within) - len(self.intervals["label"]) // len(found.channels):
            self.warnings = [*self.warnings, f"{outside} of the intervals lie outside the sound, and were left out"]
        self._found, self._table, self._of_input = found, found.table(), of_input

    def __getitem__(self, name: str) -> np.ndarray:
        return self._table[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._table)

    def __len__(self) -> int:
        return len(self._table)

    def __repr__(self) -> str:
        return f"<Events: {len(self['peak_s'])} {self._found.kind} in {format_seconds(self._found.duration_s)}>"

    def write(self, paths: Paths, work: Workspace) -> Record:
        found, several = self._found, len(self.channels) > 1
        marks = [
            Marks(
                kind=found.kind.removesuffix("s"),
                tag=f"_ch{number}" * several,
                start_s=channel.columns.start_s,
                end_s=channel.columns.end_s,
                peak_s=channel.columns.peak_s,
                low_hz=channel.own.get("low_hz", np.full(len(channel.columns.peak_s), found.range_hz[0])),
                high_hz=channel.own.get("high_hz", np.full(len(channel.columns.peak_s), found.range_hz[1])),
                pauses_s=channel.rhythm.pauses_s,
            )
            for number, channel in enumerate(found.channels, 1)
        ]
        writers: dict[str, Callable[[Path], object]] = {
            "csv": self._write_csv,
            "intervals": lambda path: _write_with_text(path, self.intervals),
            "textgrid": lambda path: write_textgrid(path, marks, found.start_s + found.duration_s),
            "audacity": lambda path: write_audacity(path, marks),
            "raven": lambda path: write_raven(path, marks),
            "png": self._draw,  # Last, for the memory of its library is never given back.
        }
        for kind, write in writers.items():
            if kind in paths:
                write(paths[kind])
        return {"input": self._of_input, "channels": self.channels, "warnings": self.warnings}

    def _write_csv(self, path: Path) -> None:
        if "label" in self:
            _write_with_text(path, {name: column.tolist() for name, column in self.items()})
        else:
            write_blocks(path, list(self), [np.column_stack(list(self.values()))])

    def _draw(self, path: Path | None) -> Figure:
        return plot_events(path, self.name, self._found)

    def _columns(self) -> Mapping[str, Any]:
        return self._table


def _write_with_text(path: Path, columns: Mapping[str, list[Any]]) -> None:
    times = {
        name: list(map(time_cell, columns[name]))
        for name in ("start_s", "end_s", "peak_s", "rise_s")
        if name in columns
    }
    write_columns(path, {**columns, **times})
