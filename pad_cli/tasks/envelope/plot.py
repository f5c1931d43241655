"""The plot of a demodulation or a cascade: each envelope over what it divides, and the carrier at the bottom."""

import itertools
import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pad_cli.io.canvas import (
    CARRIER,
    COLUMNS,
    LEVELS,
    SOUND,
    Outline,
    Sheet,
    method_label,
    page,
    set_time_axis,
    time_unit,
)
from pad_cli.model.envelopes import Curve, Envelopes
from pad_cli.numerics.workspace import Span, spans
from pad_cli.options.units import format_seconds
from pad_cli.sound.power import NODES_PER_TIMESCALE
from pad_cli.sound.scales import ERB
from pad_cli.tasks.envelope.fitted import PLOTTED_CHANNELS, Fit

_PICTURE_RANGE_DB = 60
_MEASURES = {"expected_snr_db": "expected SNR (dB)", "log_evidence": "log evidence (nats)"}
_MAIN, _MINOR, _PICTURE, _DIAGNOSTIC = 2.5, 1.3, 3.2, 1.5


class Overview:
    """For each plotted channel, outlines of the carrier and of its product with each envelope in turn."""

    def __init__(self, fitted: Fit) -> None:
        self.fitted = fitted
        self.needs_tracks = not fitted.settings.bands
        count = fitted.settings.envelopes + 1 if self.needs_tracks else 1
        self.outlines = [
            [Outline(fitted.grid.frames) for _ in range(count)] for _ in fitted.table.channels[:PLOTTED_CHANNELS]
        ]

    def reduce(self, span: Span, tracks: dict[str, np.ndarray]) -> list[tuple[np.ndarray, np.ndarray]]:
        """The work on one block, which any thread may do. With bands, only the sound itself is outlined."""
        reduced = []
        for channel, outlines in enumerate(self.outlines):
            if self.needs_tracks:
                names = ["carrier", *self.fitted.settings.level_names]
                waves = list(itertools.accumulate((tracks[name][:, channel] for name in names), np.multiply))
                if self.fitted.plots_its_sound:  # It is drawn in the noise that it was found in.
                    waves[-1] = self.fitted.sound(channel, span)
            else:
                waves = [self.fitted.sound(channel, span)]
            reduced += [outline.reduce(span[0], wave) for outline, wave in zip(outlines, waves, strict=True)]
        return reduced

    def add(self, span: Span, reduced: list[tuple[np.ndarray, np.ndarray]]) -> None:
        for outline, extremes in zip(itertools.chain(*self.outlines), reduced, strict=True):
            outline.add(span[0], *extremes)


def plot_decomposition(path: Path | None, name: str, overview: Overview) -> Any:
    fitted = overview.fitted
    settings, shown = fitted.settings, len(overview.outlines)
    if settings.bands:
        heights = [_MINOR * 0.7, *[_PICTURE / math.sqrt(settings.envelopes)] * settings.envelopes]
    else:
        heights = [_MAIN, *[_MINOR * 1.15] * (settings.envelopes - 1), _MINOR]
    heights = [height / math.sqrt(shown) for height in heights] * shown
    records = fitted.record["channels"][:shown]
    diagnostics = [draw for key, draw in (("evidence", _evidence), ("free_energy", _free_energy)) if key in records[0]]

    with page(path, _title(name, fitted, shown), [heights, [_DIAGNOSTIC] * bool(diagnostics)]) as sheet:
        panels = [sheet.row(height, right=0.75 if settings.bands else 0)[0] for height in heights]
        for channel, outlines in enumerate(overview.outlines):
            own = panels[channel * len(panels) // shown :][: len(panels) // shown]
            (_pictures if settings.bands else _curves)(sheet, own, fitted, channel, outlines)
            if len(fitted.table.channels) > 1:
                own[0].text(0.005, 0.98, f"channel {channel + 1}", transform=own[0].transAxes, va="top", weight="bold")
        for axes in panels:
            set_time_axis(axes, fitted.table.start_s, fitted.grid.duration_s, axes is panels[-1])
        sheet.figure.align_ylabels(panels)
        if diagnostics:
            sheet.section()
            for axes, draw in zip(sheet.row(_DIAGNOSTIC, len(diagnostics)), diagnostics, strict=True):
                draw(axes, records)
    return sheet.figure


def _title(name: str, fitted: Fit, shown: int) -> str:
    settings = fitted.settings
    parts = [method_label(settings.method)]
    timescales = dict.fromkeys(format_seconds(t) for c in fitted.table.channels[:shown] for t in c[0].timescales_s)
    if timescales and not settings.levels:
        parts.append(f"time-scale {' and '.join(timescales)}")
    if settings.levels:
        parts.append(f"{settings.fit} cascade")
    if fitted.bank:
        parts.append(
            f"{f'{settings.bands} bands in ' * bool(settings.bands)}{fitted.bank.low_hz:g}–{fitted.bank.high_hz:g} Hz"
        )
    if shown < len(fitted.table.channels):
        parts.append(f"{shown} of {len(fitted.table.channels)} channels")
    return f"{name}: {', '.join(parts)}"


class _Profile(NamedTuple):
    """Each level at some times, as (levels, times). Where a column spans many nodes, its RMS and its peak there."""

    seconds: np.ndarray
    centre: np.ndarray
    peaks: np.ndarray | None = None
    interval: list[np.ndarray] | None = None


def _profile(envelopes: Envelopes) -> _Profile:
    grid = envelopes.grid
    width = grid.nodes // COLUMNS
    if width < NODES_PER_TIMESCALE:
        positions = np.linspace(0, (grid.frames - 1) / grid.hop, max(2 * COLUMNS, grid.nodes))
        ends: list[Curve] = ["lower", "upper"] if envelopes.has_interval else []
        interval = [envelopes.values_at(positions, end) for end in ends]
        return _Profile(positions * grid.step_s, envelopes.values_at(positions), interval=interval)
    means, peaks = [], []
    for start, stop in spans(grid.nodes // width * width, width * max((1 << 16) // width, 1)):
        values = envelopes.values_at(np.arange(start, stop)).reshape(-1, (stop - start) // width, width)
        means.append(np.sqrt(np.mean(values**2, axis=2)))
        peaks.append(values.max(axis=2))
    return _Profile((np.arange(grid.nodes // width) + 0.5) * width * grid.step_s, np.hstack(means), np.hstack(peaks))


def _curves(_sheet: Sheet, panels: list[Any], fitted: Fit, channel: int, outlines: list[Outline]) -> None:
    bands, start_s, count = fitted.table.channels[channel], fitted.table.start_s, fitted.settings.envelopes
    unit = time_unit(fitted.grid.duration_s)[0]
    seconds, centres, peaks, interval = _profile(bands[0])
    times, sampling = (start_s + seconds) / unit, (start_s / unit, 1 / fitted.grid.rate / unit)
    for axes, level in zip(panels, range(count - 1, -1, -1), strict=False):
        slower = " ÷ ".join(["sound", *(f"level {m + 2}" for m in range(count - 1, level, -1))])
        outlines[level + 1].draw(axes, *sampling, SOUND, slower)
        label = f"level {level + 2} ({format_seconds(bands[0].timescales_s[level])})" if count > 1 else "envelope"
        colour, centre = LEVELS[level], centres[level]
        if peaks is not None:
            label += f", RMS over {format_seconds(seconds[1] - seconds[0])}"
        axes.plot(times, centre, color=colour, linewidth=1.2 if peaks is None else 0.8, label=label, zorder=3)
        if peaks is not None:
            axes.fill_between(times, centre, peaks[level], color=colour, alpha=0.3, linewidth=0, label="its peaks")
        axes.set_ylim(axes.get_ylim())  # A band in a gap may reach far higher than the sound.
        if interval:
            ends = (end[level] for end in interval)
            axes.fill_between(times, *ends, color=colour, alpha=0.3, linewidth=0, label="95% interval")
        low, high = axes.get_ylim()
        axes.set_ylim(low, high + 0.14 * (high - low))
        axes.set_ylabel("Amplitude (input units)" if level == count - 1 else "Amplitude\n(no unit)")
        if channel == 0:
            axes.legend(loc="upper right", ncols=3, borderaxespad=0, borderpad=0)
    outlines[0].draw(panels[-1], *sampling, CARRIER)
    panels[-1].set_ylabel("Carrier\n(no unit)")


def _pictures(sheet: Sheet, panels: list[Any], fitted: Fit, channel: int, outlines: list[Outline]) -> None:
    bands, start_s, bank = fitted.table.channels[channel], fitted.table.start_s, fitted.bank
    assert bank
    unit, count = time_unit(fitted.grid.duration_s)[0], fitted.settings.envelopes
    outlines[0].draw(panels[0], start_s / unit, 1 / fitted.grid.rate / unit, SOUND)
    panels[0].set_ylabel("Sound")
    decibels = 20 * np.log10([_profile(band).centre for band in bands])
    times = np.array([0, fitted.grid.duration_s]) + start_s
    extent = (*times / unit, 0, bank.count)
    ticks = [m * 10.0**e for e in range(-1, 7) for m in (1, 2, 5) if bank.low_hz <= m * 10.0**e <= bank.high_hz]
    ticks = ticks[-8:] if len(ticks) > 1 else [bank.low_hz, bank.high_hz]
    for axes, level in zip(panels[1:], range(count - 1, -1, -1), strict=True):
        top = decibels[:, level].max()
        look = {"cmap": "magma", "vmin": top - _PICTURE_RANGE_DB, "vmax": top}
        look |= {"interpolation": "nearest", "interpolation_stage": "data"}  # Resampling colours takes far more memory.
        image = axes.imshow(decibels[:, level], origin="lower", aspect="auto", extent=extent, **look)
        axes.set_yticks(
            np.interp(ERB.place(np.array(ticks)), ERB.place(np.array(bank.edges_hz)), np.arange(bank.count + 1)),
            [f"{tick:g}" for tick in ticks],
        )
        axes.set_ylabel("Frequency (Hz)")
        name = f"Level {level + 2}" if count > 1 else "Envelope"
        sheet.figure.colorbar(image, cax=axes.inset_axes((1.015, 0, 0.018, 1)), label=f"{name} (dB re 1)")


def _evidence(axes: Any, records: list[dict[str, Any]]) -> None:
    measures = {}
    for record in records:
        for curve, chosen_s, colour in zip(record["evidence"], record["timescales_s"], LEVELS, strict=False):
            (measure,) = curve.keys() & _MEASURES.keys()
            below = np.array(curve[measure]) - max(curve[measure])
            (measures[measure],) = axes.plot(1000 * np.array(curve["timescales_s"]), below, color=colour)
            axes.axvline(1000 * chosen_s, color=colour, linestyle=":")
    between_edges = " between edges" * any(np.any(record.get("edges")) for record in records)
    axes.set(xscale="log", xlabel=f"Time-scale{between_edges} (ms); dotted, the one chosen", ylabel="Below the best")
    axes.legend(
        measures.values(), [_MEASURES[measure] for measure in measures], loc="lower center", frameon=True, framealpha=1
    )
    axes.set_ylim(max(axes.get_ylim()[0], -40), 2)
    axes.xaxis.get_major_locator().set_params(subs=(1, 3))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.tick_params(which="minor", labelbottom=False)


def _free_energy(axes: Any, records: list[dict[str, Any]]) -> None:
    for record, colour in zip(records, LEVELS, strict=False):
        energy = np.array(record["free_energy"])
        axes.plot(np.arange(len(energy)) + 1, energy - energy[-1], ".-", color=colour)
    axes.set(xlabel="EP sweep", ylabel="Bethe free energy\nless its last (nats)")
    axes.xaxis.get_major_locator().set_params(integer=True)
