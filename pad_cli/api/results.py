"""The results of the functions other than `demodulate` and `cascade`."""

import html
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pad_cli.analysis import comparison, spectrum
from pad_cli.api.presenting import Place, Presentable
from pad_cli.errors import OutputError
from pad_cli.io import outputs
from pad_cli.io.plots.analysis import plot_comparison, plot_draw, plot_spectrum
from pad_cli.io.plots.events import plot_events
from pad_cli.io.records import Record
from pad_cli.io.staging import whole_file
from pad_cli.model import synthesis
from pad_cli.options.settings import DEFAULT_OUT, ENDINGS, Settings
from pad_cli.options.units import format_seconds, printable
from pad_cli.pipeline.finding import Found

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Events(Mapping[str, np.ndarray], Presentable):
    """The columns of the events table, by name. `channels` has each channel's count, rates, pauses and nPVI."""

    _kind = "events"

    def __init__(self, found: Found, settings: Settings, name: str) -> None:
        self._found, self._table, self.settings, self.name = found, found.table(), settings, name
        self.channels, self.warnings = found.described, found.warnings

    def __getitem__(self, name: str) -> np.ndarray:
        return self._table[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._table)

    def __len__(self) -> int:
        return len(self._table)

    def __repr__(self) -> str:
        return f"<Events: {len(self['peak_s'])} {self._found.kind} in {format_seconds(self._found.duration_s)}>"

    def plot(self) -> Figure:
        return plot_events(None, self.name, self._found)

    def _columns(self) -> Mapping[str, Any]:
        return self._table

    def _write(self, place: Place) -> Record:
        kinds = [kind for kind in self.settings.write if kind in outputs.EVENT_FORMATS] or ["csv"]
        return outputs.write_events(self._found, {k: place(f".events.{ENDINGS.get(k, k)}") for k in kinds}, self.name)


@dataclass(frozen=True, repr=False)
class Spectrum(spectrum.Spectrum, Presentable):
    """The modulation spectrum, with its `floor` and its `peak_hz`."""

    settings: Settings = field(kw_only=True)
    name: str = field(kw_only=True)
    _kind = "spectrum"

    def __repr__(self) -> str:
        peak = f"peak at {self.peak_hz:.3g} Hz" if self.peak_hz else "no clear peak"
        return f"<Spectrum: {self.frequency_hz[0]:.3g}–{self.frequency_hz[-1]:.3g} Hz, {peak}>"

    def plot(self) -> Figure:
        return plot_spectrum(None, f"{self.name}: modulation spectrum", self)

    def _columns(self) -> Mapping[str, Any]:
        return {"frequency_hz": self.frequency_hz, "amplitude": self.amplitude, "floor": self.floor}

    def _write(self, place: Place) -> Record:
        paths = {kind: place(f".spectrum.{ENDINGS.get(kind, kind)}") for kind in ("csv", "png", "hierarchy")}
        return outputs.write_spectrum(self, paths, f"{self.name}: modulation spectrum")


@dataclass(frozen=True, repr=False)
class Comparison(comparison.Comparison, Presentable):
    """`methods` has a row of figures for each method, and `notes` say how they were made."""

    settings: Settings = field(kw_only=True)
    name: str = field(kw_only=True)
    _kind = "compare"

    def __repr__(self) -> str:
        return f"<Comparison of {', '.join(row['name'] for row in self.methods)}>"

    def plot(self) -> Figure:
        return plot_comparison(None, self.name, self, self.settings.start or 0.0)

    def _columns(self) -> Mapping[str, Any]:
        return {key: [row[key] for row in self.methods] for key in self.methods[0]}

    def _write(self, place: Place) -> Record:
        paths = {kind: place(f".compare.{kind}") for kind in ("csv", "png")}
        return outputs.write_comparison(self, paths, self.name, self.settings.start or 0.0)


@dataclass(frozen=True, repr=False)
class Synthetic(synthesis.Synthetic, Presentable):
    """samples = Π envelopes × carrier, plus any noise. The envelopes are fastest first."""

    settings: Settings = field(kw_only=True)
    name: str = field(kw_only=True, default="synth")
    _kind = "synth"

    def __repr__(self) -> str:
        return f"<Synthetic: {format_seconds(len(self.samples) / self.sample_rate)} at {self.sample_rate:g} Hz>"

    def plot(self) -> Figure:
        return plot_draw(self)

    def _columns(self) -> Mapping[str, Any]:
        levels = dict(zip(self.settings.level_names, self.envelopes, strict=True))
        times_s = np.arange(len(self.samples)) / self.sample_rate
        return {"time_s": times_s, "samples": self.samples, **levels, "carrier": self.carrier}

    def _write(self, place: Place) -> Record:
        return outputs.write_draw(self, self.settings, place(".wav"), lambda track: place(f".truth.{track}.wav"))


@dataclass(frozen=True, repr=False)
class Page:
    """The page of `pad view`, which a notebook shows inline."""

    html: str
    name: str

    def __repr__(self) -> str:
        return f"<Page of {printable(self.name)}, {len(self.html) / 1e6:.1f} MB>"

    def _repr_html_(self) -> str:
        frame = 'title="pad view" sandbox="allow-scripts" style="width: 100%; height: 720px; border: 0"'
        return f'<iframe {frame} srcdoc="{html.escape(self.html)}"></iframe>'

    def save(
        self, folder: str | os.PathLike[str] = DEFAULT_OUT, name: str | None = None, force: bool = False
    ) -> list[Path]:
        target = Path(folder) / f"{name or Path(self.name).stem}.view.html"
        if os.path.lexists(target) and not force:
            raise OutputError(f"{target} is there already; give force=True to replace it, or another name")
        try:
            with whole_file(target) as path:
                path.write_text(self.html, encoding="utf-8", newline="\n")
        except OSError as error:
            raise OutputError(f"cannot write {target}: {error.strerror or error}") from None
        return [target]
