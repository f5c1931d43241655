"""The plot of events over their envelope. A long recording gets an overview, its rate of events, and a close look."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from pad_cli.io.canvas import CARRIER, COLUMNS, LEVELS, SOUND, TRUTH, Outline, page, set_time_axis, time_unit
from pad_cli.numerics.spectrogram import hann, periodograms
from pad_cli.numerics.workspace import node_blocks
from pad_cli.tasks.events.columns import band_envelopes
from pad_cli.tasks.events.detection import ChannelEvents, Detections

_MOST_CHANNELS, _ROW, _RANGE_DB = 4, 1.9, 60
# A row shows this many events clearly, and a channel has at most so many rows.
_EVENTS_IN_A_ROW, _MOST_ROWS = 40, 4
# In a row, the usual event takes at least this share of the width.
_LEAST_WIDTH = 1 / 300
_RATE_BINS = 120
# A spectrogram's frames are so many nodes long, which is twice those that found the notes.
_PICTURE_NODES = 8


def plot_events(path: Path | None, name: str, found: Detections) -> Any:
    channels = found.channels[:_MOST_CHANNELS]
    row_s = min(_row_s(channel, found.duration_s) for channel in channels)
    rows = math.ceil(found.duration_s / row_s - 1e-9)
    is_long = rows > max(_MOST_ROWS // len(channels), 1)
    close = [_ROW, _ROW * 0.7] if found.kind == "notes" else [_ROW]
    sections = ([[_ROW * 0.7, _ROW * 0.5], close] if is_long else [close] * rows) * len(channels)
    counts = " and ".join(str(channel.rhythm.tempo.events) for channel in channels)
    with page(path, f"{name}: {counts} {found.kind.removesuffix('s' * (counts == '1'))}", sections) as sheet:
        for number, channel in enumerate(channels, 1):
            label = f"Channel {number}\n" * (len(found.channels) > 1) + "Envelope (dB)"
            stretches = [(k * found.duration_s / rows, found.duration_s / rows) for k in range(rows)]
            if is_long:
                stretches = [(_busiest_s(channel, found, row_s), row_s)]
                _overview(sheet.row(_ROW * 0.7)[0], sheet.row(_ROW * 0.5)[0], channel, found, stretches[0], label)
                sheet.section()
            for index, (first_s, length_s) in enumerate(stretches):
                if found.kind == "notes":
                    _boxes(top := sheet.row(_ROW)[0], channel, found, first_s, length_s)
                (axes,) = sheet.row(close[-1])
                _close_look(axes, channel, found.start_s, first_s, length_s)
                axes.set_ylabel(label)
                if (number, index) == (1, 0):
                    (top if found.kind == "notes" else axes).legend(
                        *axes.get_legend_handles_labels(),
                        loc="lower right",
                        bbox_to_anchor=(1, 1.02),
                        ncols=3,
                        borderaxespad=0,
                        borderpad=0,
                    )
                sheet.section()
    return sheet.figure


def _row_s(channel: ChannelEvents, duration_s: float) -> float:
    events = channel.columns
    if not len(events.start_s):
        return duration_s
    by_width = float(np.median(events.end_s - events.start_s)) / _LEAST_WIDTH
    return min(duration_s * min(_EVENTS_IN_A_ROW / len(events.start_s), 1), by_width)


def _busiest_s(channel: ChannelEvents, found: Detections, row_s: float) -> float:
    starts_s = channel.columns.start_s - found.start_s
    if not len(starts_s):
        return 0.0
    counts = np.searchsorted(starts_s, starts_s + 0.9 * row_s) - np.arange(len(starts_s))
    return float(np.clip(starts_s[counts.argmax()] - 0.05 * row_s, 0, found.duration_s - row_s))


def _outline(channel: ChannelEvents, first: int, last: int) -> Outline:
    outline = Outline(last - first)
    for start, stop in node_blocks(last - first):
        power = band_envelopes(channel.bands, first + start, first + stop, 2).sum(axis=0)
        outline.add(start, *outline.reduce(start, 10 * np.log10(power)))
    return outline


def _set_range(axes: Any, channel: ChannelEvents, outline: Outline) -> None:
    top = 20 * np.log10(channel.columns.level.max()) if len(channel.columns.level) else outline.high.max()
    axes.set_ylim(top - _RANGE_DB, top + 5)


def _overview(
    axes: Any, rates: Any, channel: ChannelEvents, found: Detections, shown: tuple[float, float], label: str
) -> None:
    grid, unit = channel.bands[0].grid, time_unit(found.duration_s)[0]
    outline = _outline(channel, 0, grid.nodes)
    outline.draw(axes, found.start_s / unit, grid.step_s / unit, SOUND)
    first_s = found.start_s + shown[0]
    axes.axvspan(
        first_s / unit, (first_s + max(shown[1], found.duration_s / COLUMNS)) / unit, color=LEVELS[0], alpha=0.5
    )
    _set_range(axes, channel, outline)
    bins = int(np.clip(found.duration_s / shown[1] * 4, 4, _RATE_BINS))
    counts, edges_s = np.histogram(channel.columns.peak_s, bins, (found.start_s, found.start_s + found.duration_s))
    rates.stairs(counts / np.diff(edges_s), edges_s / unit, fill=True, color=CARRIER, alpha=0.6)
    axes.set_ylabel(label)
    rates.set_ylabel(f"{found.kind.capitalize()}\na second")
    for panel in (axes, rates):
        set_time_axis(panel, found.start_s, found.duration_s, panel is rates)


def _boxes(axes: Any, channel: ChannelEvents, found: Detections, first_s: float, length_s: float) -> None:
    """Each note's, on a spectrogram of the band."""
    signal, events, size = channel.signal, channel.columns, _PICTURE_NODES * channel.bands[0].grid.hop
    starts = ((first_s + (np.arange(COLUMNS) + 0.5) * length_s / COLUMNS) * signal.rate).astype(int) - size // 2
    frames = np.nan_to_num([signal.read(start, start + size) for start in starts.tolist()])
    low, high = (round(hertz * size / signal.rate) for hertz in found.range_hz)
    power = periodograms(frames - frames.mean(axis=1, keepdims=True), hann(size))[:, low : high + 1]
    decibels, bin_khz = 10 * np.log10(power.T.astype(float) + 1e-300), signal.rate / size / 1000
    shown_s = found.start_s + first_s, found.start_s + first_s + length_s
    extent = *shown_s, (low - 0.5) * bin_khz, (high + 0.5) * bin_khz
    faintest = max(np.median(decibels), decibels.max() - _RANGE_DB)
    axes.imshow(
        decibels, "Greys", aspect="auto", vmin=faintest, origin="lower", extent=extent, interpolation_stage="data"
    )
    shown = (events.end_s > shown_s[0]) & (events.start_s < shown_s[1])
    low_khz, high_khz = (channel.own[name][shown] / 1000 for name in ("low_hz", "high_hz"))
    edges = {"fill": False, "edgecolor": LEVELS[0], "linewidth": 0.9}
    axes.bar(events.start_s[shown], high_khz - low_khz, events.duration_s[shown], low_khz, align="edge", **edges)
    axes.set(xlim=shown_s, ylim=np.divide(found.range_hz, 1000), ylabel="Frequency (kHz)")
    axes.tick_params(labelbottom=False)


def _close_look(axes: Any, channel: ChannelEvents, start_s: float, first_s: float, length_s: float) -> None:
    grid, events = channel.bands[0].grid, channel.columns
    first, last = int(first_s / grid.step_s), min(int((first_s + length_s) / grid.step_s) + 2, grid.nodes)
    outline = _outline(channel, first, last)
    outline.draw(axes, start_s + first * grid.step_s, grid.step_s, TRUTH)
    shown = np.flatnonzero((events.end_s > start_s + first_s) & (events.start_s < start_s + first_s + length_s))
    bars = list(zip(events.start_s[shown], (events.end_s - events.start_s)[shown], strict=True))
    shades = [(CARRIER, 0.14 if index % 2 else 0.28) for index in shown]  # So that neighbours which touch stay two.
    axes.broken_barh(bars, (0, 1), transform=axes.get_xaxis_transform(), facecolors=shades, linewidth=0, zorder=0)
    axes.plot(events.peak_s[shown], 20 * np.log10(events.level[shown]), "o", color=LEVELS[0], ms=4, label="peak")
    rises = [
        _outline(channel, node, node + 1).high[0]
        for node in np.round((events.rise_s[shown] - start_s) / grid.step_s).astype(int)
    ]
    axes.plot(events.rise_s[shown], rises, "^", color=LEVELS[2], ms=4, label="steepest rise")
    _set_range(axes, channel, outline)
    axes.set(xlim=(start_s + first_s, start_s + first_s + length_s), xlabel="Time (s)")
