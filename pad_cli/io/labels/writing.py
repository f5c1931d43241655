"""Marked stretches as files that Praat, Audacity and Raven open."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np


class Marks(NamedTuple):
    """One channel's. `kind` is what one of them is called, and `tag` tells the channel from any others."""

    kind: str
    tag: str
    start_s: np.ndarray
    end_s: np.ndarray
    peak_s: np.ndarray
    low_hz: np.ndarray
    high_hz: np.ndarray
    pauses_s: np.ndarray


def write_textgrid(path: Path, channels: Sequence[Marks], end_s: float) -> None:
    """It starts at 0 s whatever the excerpt, so that it lines up with the sound in Praat."""
    from praatio import textgrid

    grid = textgrid.Textgrid()
    for marks in channels:
        kind, tag = marks.kind, marks.tag
        starts, ends, peaks = (t.round(9).clip(0, end_s).tolist() for t in (marks.start_s, marks.end_s, marks.peak_s))
        labels = [str(count) for count in range(1, len(starts) + 1)]
        grid.addTier(textgrid.IntervalTier(f"{kind}s{tag}", list(zip(starts, ends, labels, strict=True)), 0, end_s))
        grid.addTier(textgrid.PointTier(f"peaks{tag}", list(zip(peaks, labels, strict=True)), 0, end_s))
    for marks in channels:  # Last, for scripts know the other tiers by their numbers.
        pauses = [(start_s, stop_s, "pause") for start_s, stop_s in marks.pauses_s.round(9).tolist()]
        grid.addTier(textgrid.IntervalTier(f"pauses{marks.tag}", pauses, 0, end_s))
    grid.save(str(path), "long_textgrid", includeBlankSpaces=True, minimumIntervalLength=None)


def write_audacity(path: Path, channels: Sequence[Marks]) -> None:
    _write_tabs(path, [[*span, marks.kind + marks.tag] for marks in channels for span in _spans(marks)])


def write_raven(path: Path, channels: Sequence[Marks]) -> None:
    heading = ["Selection", "View", "Channel", "Begin Time (s)", "End Time (s)", "Low Freq (Hz)", "High Freq (Hz)"]
    rows = [
        ["Spectrogram 1", number, *span, *(f"{hertz:.1f}" for hertz in range_hz), marks.kind]
        for number, marks in enumerate(channels, 1)
        for span, *range_hz in zip(_spans(marks), marks.low_hz, marks.high_hz, strict=True)
    ]
    _write_tabs(path, [[*heading, "Annotation"], *([count, *row] for count, row in enumerate(rows, 1))])


def _spans(marks: Marks) -> list[tuple[str, str]]:
    return [(f"{start_s:.6f}", f"{end_s:.6f}") for start_s, end_s in zip(marks.start_s, marks.end_s, strict=True)]


def _write_tabs(path: Path, rows: list[list]) -> None:
    with path.open("w", encoding="ascii", newline="") as file:
        csv.writer(file, delimiter="\t", lineterminator="\n").writerows(rows)
