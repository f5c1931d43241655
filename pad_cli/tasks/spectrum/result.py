"""From a recording to its modulation spectrum, and from many to their mean."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pad_cli.background.edits import unpadded
from pad_cli.background.wander import Wander, wander_in
from pad_cli.inference.lanes import Piece
from pad_cli.io.records import Record
from pad_cli.io.tables import write_blocks, write_columns
from pad_cli.numerics.signals import smooth_number, spread
from pad_cli.numerics.spectrogram import framed, power_of
from pad_cli.numerics.workspace import Span, Spool, Workspace, even_spans, node_blocks
from pad_cli.sound.power import NODES_PER_TIMESCALE
from pad_cli.sound.selection import Recording
from pad_cli.tasks.calls import Call
from pad_cli.tasks.envelope.decomposition import Decomposition
from pad_cli.tasks.envelope.fitted import Fitted
from pad_cli.tasks.job import Job
from pad_cli.tasks.result import TabularResult
from pad_cli.tasks.spectrum.hierarchy import Hierarchy, rate_for
from pad_cli.tasks.spectrum.modulation import (
    PIECE_CYCLES,
    Modulation,
    SpectrumLane,
    mean_spectrum,
    modulation_from,
    powers_of,
    rates_in,
)
from pad_cli.tasks.spectrum.plot import plot_groups, plot_spectrum
from pad_cli.tasks.storing import Paths
from pad_cli.tasks.task import Request

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The wander is measured in segments of this many cycles at the top of the range, which is 2 s for the usual one.
# Whatever keeps its phase for longer counts as a tone.
_SEGMENT_CYCLES, _EXCERPT_SEGMENTS, _EXCERPTS, _LONGEST_EXCERPT = 64, 4, 3, 1 << 19
# A fit keeps 32 bytes for each of its nodes.
_STRETCH_NODES = 12_000_000


def run(call: Call) -> Spectrum:
    return Spectrum(call.job, *measured(call.recording, call.job.request, call.work))


def measured(recording: Recording, request: Request, work: Workspace) -> tuple[Modulation, Hierarchy | None, Record]:
    """Many bands of a long sound would fill a disk, so it is fitted a stretch at a time."""
    settings, range_hz, edges_hz = request.settings, request.options["range"], request.options.get("hierarchy")
    nodes_hz = len(recording.channels) * (settings.bands or 1) * NODES_PER_TIMESCALE / settings.given_timescales[0]
    longest_s = max(_STRETCH_NODES / nodes_hz, 2 * PIECE_CYCLES / range_hz[0])
    stretches = even_spans(recording.frames, round(longest_s * recording.rate))
    powers, records, envelope, origin_s = [], [], Spool(work), 0.0
    for start, stop in stretches:
        with contextlib.closing(work.fresh()) as own:
            part = replace(recording, channels=[channel.excerpt(start, stop) for channel in recording.channels])
            fitted = Fitted.of(part, settings, own, intervals=False)
            firsts_s, lasts_s = np.transpose(list(map(_sounding, fitted.channels))) / recording.rate
            hertz = rates_in(range_hz, max(lasts_s - firsts_s) if len(stretches) == 1 else longest_s)
            lanes = [_lanes(channel, _SEGMENT_CYCLES / hertz[-1]) for channel in fitted.channels]
            powers.append(powers_of(lanes, hertz, settings.spectrum_power or 1.0, own))
            records.append(fitted.record)
            if edges_hz:
                origin_s = origin_s if start else firsts_s.min()
                end_s = lasts_s.max() if stop == recording.frames else part.duration_s
                _extend(envelope, fitted, rate_for(edges_hz), origin_s - start / recording.rate, end_s)
        del fitted, lanes  # Before the next are made.
    hierarchy = edges_hz and Hierarchy(envelope, edges_hz, request.options["ratios"], recording.start_s + origin_s)
    warnings = list(dict.fromkeys(text for record in records for text in record["warnings"]))
    return modulation_from(hertz, powers), hierarchy, records[0] | {"input": recording.described, "warnings": warnings}


def _extend(envelope: Spool, fitted: Fitted, rate: float, origin_s: float, end_s: float) -> None:
    """By the RMS of all lanes, up to `end_s`. Both times count from the start of this fit."""
    lanes = [lane for channel in fitted.channels for lane in channel.envelopes]
    for first, last in node_blocks(max(round((end_s - origin_s) * rate), 1) - len(envelope)):
        times_s = origin_s + (len(envelope) + np.arange(last - first)) / rate
        envelope.append(np.sqrt(sum(lane.values_at(times_s / lane.grid.step_s)[0] ** 2 for lane in lanes)))


def _sounding(channel: Decomposition) -> Span:
    """Silence before and after the sound is left out. Silence within it is part of its rhythm."""
    return unpadded(channel.sound.edits.spans, channel.signal.frames)


def _lanes(channel: Decomposition, segment_s: float) -> list[SpectrumLane]:
    start, stop = _sounding(channel)
    size = min(round(_EXCERPT_SEGMENTS * segment_s * channel.signal.rate), _LONGEST_EXCERPT)
    pieces = [
        channel.split.phases(start + first, start + last) for first, last in spread(stop - start, size, _EXCERPTS)
    ]
    wanders = (_wander(lane, segment_s) for lane in zip(*pieces, strict=True))
    return [
        SpectrumLane(envelopes, (start, stop), wander)
        for envelopes, wander in zip(channel.envelopes, wanders, strict=True)
    ]


def _wander(pieces: Sequence[Piece], segment_s: float) -> Wander | None:
    rate, length = pieces[0].rate, len(pieces[0].analytic)
    size = 2 * smooth_number(min(segment_s * rate, length / 2) / 2)
    if size > length:
        return None
    frames = np.concatenate([framed(piece.analytic, size) for piece in pieces])
    return wander_in(frames, np.nan_to_num(power_of(frames).mean(axis=1)), rate)


class Spectrum(TabularResult):
    """The modulation depth in a half-octave band: an envelope 1 + m sin(2π f t) has an `amplitude` of m at f.

    Steady sound would stay under `floor`. `peak_hz` is None unless a peak stands clear of that.
    """

    def __init__(self, job: Job, found: Modulation, hierarchy: Hierarchy | None, of_fit: Record) -> None:
        super().__init__(job)
        self.frequency_hz, self.amplitude, self.floor = found.frequency_hz, found.amplitude, found.floor
        self.steady, self.steady_sd, self.peak_hz = found.steady, found.steady_sd, found.peak_hz
        self.peaks_hz = found.peaks_hz
        self.hierarchy, self._found, self._of_fit = hierarchy, found, of_fit

    def __repr__(self) -> str:
        peak = f"peak at {self.peak_hz:.3g} Hz" if self.peak_hz else "no clear peak"
        return f"<Spectrum: {self.frequency_hz[0]:.3g}–{self.frequency_hz[-1]:.3g} Hz, {peak}>"

    def write(self, paths: Paths, work: Workspace) -> Record:
        record = self._of_fit | _write(self._found, self._columns(), paths, self._draw)
        if not (hierarchy := self.hierarchy):
            return record
        if "hierarchy" in paths:
            write_blocks(paths["hierarchy"], hierarchy.names, hierarchy.blocks())
        return record | {"depths": hierarchy.depths, "synchrony": [asdict(pair) for pair in hierarchy.synchrony]}

    def _draw(self, path: Path | None) -> Figure:
        return plot_spectrum(path, f"{self.name}: modulation spectrum", self._found)

    def _columns(self) -> Mapping[str, np.ndarray]:
        return {"frequency_hz": self.frequency_hz, "amplitude": self.amplitude, "floor": self.floor}


def write_mean(groups: Mapping[str, Sequence[Record]], paths: Paths) -> Record:
    def stored(record: Record) -> Modulation:
        floor = (
            record.get(name, [0.0] * len(record["amplitude"])) for name in ("steady", "steady_sd")
        )  # Not in format 1.
        return Modulation(*np.array([record["frequency_hz"], record["amplitude"], *floor]))

    found = {name: list(map(stored, records)) for name, records in groups.items()}
    mean, sd, counts = mean_spectrum([one for some in found.values() for one in some])
    columns = {
        "frequency_hz": mean.frequency_hz,
        "amplitude": mean.amplitude,
        "amplitude_sd": sd,
        "files": counts,
        "floor": mean.floor,
    }
    title = f"Modulation spectrum of {counts.max()} files"
    if len(found) > 1:
        means = {name: mean_spectrum(some) for name, some in found.items()}
        return _write(mean, columns, paths, lambda path: plot_groups(path, title, means))
    return _write(mean, columns, paths, lambda path: plot_spectrum(path, title, mean, sd))


def _write(
    found: Modulation, columns: Mapping[str, np.ndarray], paths: Paths, draw: Callable[[Path], Figure]
) -> Record:
    lists = {name: column.tolist() for name, column in columns.items()}
    if "csv" in paths:
        write_columns(paths["csv"], lists)
    if "png" in paths:
        draw(paths["png"])
    return {
        "peak_hz": found.peak_hz,
        "peaks_hz": found.peaks_hz,
        **lists,
        "steady": found.steady.tolist(),
        "steady_sd": found.steady_sd.tolist(),
    }
