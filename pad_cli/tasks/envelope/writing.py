"""A fit as files: one pass over its table for every format, and one over its samples for the WAVs and the plot."""

import contextlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from pad_cli.io import records
from pad_cli.io.tables import bids_writer, check_mat_size, csv_writer, write_mat, write_npz
from pad_cli.io.wav import wav_writer
from pad_cli.numerics.workspace import Span, Spool, Workspace, sample_blocks
from pad_cli.tasks.envelope.fitted import Fit
from pad_cli.tasks.envelope.plot import Overview
from pad_cli.tasks.envelope.table import Table
from pad_cli.tasks.storing import Paths


def write_tracks(fitted: Fit, wavs: Mapping[str, Path], plot: bool, work: Workspace) -> Overview | None:
    """`wavs` has a path for each track to write, if the fit has it. For a `plot`, it returns what that needs."""
    wavs = {name: path for name, path in wavs.items() if name in fitted.widths}
    overview = Overview(fitted) if plot else None
    if wavs:
        fitted.prepare()

    renders = bool(wavs or (overview and overview.needs_tracks))
    blocks = fitted.spans() if renders else sample_blocks(fitted.grid.frames)

    def block(span: Span) -> tuple[dict[str, np.ndarray], list[tuple[np.ndarray, np.ndarray]]]:
        tracks = fitted.render(span) if renders else {}
        reduced = overview.reduce(span, tracks) if overview else []
        for name in wavs:
            if (gain := records.wav_gain(name, fitted.settings)) != 1:
                tracks[name] *= gain
            tracks[name] = np.ascontiguousarray(tracks[name], np.float32)
        return tracks, reduced

    with contextlib.ExitStack() as stack:
        layout = fitted.grid.rate, fitted.grid.frames
        writers = {
            name: stack.enter_context(wav_writer(path, *layout, fitted.widths[name])) for name, path in wavs.items()
        }
        for span, (tracks, reduced) in zip(blocks, work.map(block, blocks, "writing"), strict=True):
            for name, write in writers.items():
                write(tracks[name])
            if overview:
                overview.add(span, reduced)
    return overview


def write_table(table: Table, paths: Paths, band_hz: np.ndarray | None, work: Workspace) -> None:
    """NPZ and MAT also get its rate and the bands' centres."""
    if "mat" in paths:  # Again, for a learned time-scale sets the rate.
        check_mat_size(table.rows * (len(table.headings) - 1))
    spools = {name: Spool(work) for name in ("time_s", *table.names)} if paths.keys() & {"npz", "mat"} else {}
    for spool, shape in zip(spools.values(), [(), *[table.axes.values()] * len(table.names)], strict=False):
        spool.append(np.empty((0, *shape)))  # A table with no rows still has its axes.
    with contextlib.ExitStack() as stack:
        write_csv = stack.enter_context(csv_writer(paths["csv"], table.headings)) if "csv" in paths else None
        write_bids = None
        if "bids" in paths:
            layout = table.headings[1:], table.rate, table.start_s
            write_bids = stack.enter_context(bids_writer(paths["bids"], paths["sidecar"], *layout))
        for span, block in zip(table.spans(), work.map(table.block, table.spans(), "tabulating"), strict=True):
            times = table.times(*span)
            if write_csv:
                write_csv(np.c_[times, block.reshape(len(block), -1)])
            if write_bids:
                write_bids(block.reshape(len(block), -1))
            for spool, column in zip(spools.values(), (times, *block.swapaxes(0, 1)), strict=False):
                spool.append(column)
    constants = {"rate": np.array(float(table.rate))} | ({} if band_hz is None else {"band_hz": band_hz})
    if "npz" in paths:
        write_npz(paths["npz"], spools, constants)
    if "mat" in paths:
        write_mat(paths["mat"], spools, constants)
