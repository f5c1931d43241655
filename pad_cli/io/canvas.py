"""What all plots share: the page, the colours, and waveforms of any length.

matplotlib is slow to import, so only this module imports it, on first use.
"""

import contextlib
import functools
import io
import threading
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pad_cli.options.units import printable

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
SOUND, CARRIER, TRUTH = "#b9bec4", "#0072b2", "#000000"
LEVELS = ("#d55e00", "#8e3a80", "#009e73", "#e69f00")
COLUMNS = 1500

# In inches. Margins are fixed, because automatic layout would draw everything twice.
_WIDTH, _LEFT, _RIGHT, _TOP, _BOTTOM, _GAP, _SECTION_GAP = 10.0, 0.9, 0.25, 0.5, 0.55, 0.14, 0.7
_STYLE = {
    "font.size": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-4, 6),
    "legend.frameon": False,
    "text.parse_math": False,  # A file's name may hold dollar signs.
    "text.usetex": False,
}
_DRAWING = threading.Lock()  # matplotlib is not thread-safe, and a Dask worker has threads.


class Sheet:
    """Rows of panels from the top down."""

    def __init__(self, figure: Any, height: float) -> None:
        self.figure, self._height, self._top = figure, height, _TOP

    def row(self, height: float, columns: int = 1, right: float = 0.0, gap: float = 0.9) -> list[Any]:
        width = (_WIDTH - _LEFT - _RIGHT - right - gap * (columns - 1)) / columns
        bottom = 1 - (self._top + height) / self._height
        self._top += height + _GAP
        lefts = [_LEFT + column * (width + gap) for column in range(columns)]
        return [self.figure.add_axes((x / _WIDTH, bottom, width / _WIDTH, height / self._height)) for x in lefts]

    def section(self) -> None:
        """Leave room for the axis labels of the row above."""
        self._top += _SECTION_GAP - _GAP


@functools.cache
def _figure_class() -> Any:
    from matplotlib.figure import Figure

    class Shown(Figure):
        def _repr_png_(self) -> bytes:
            """A notebook shows a figure by itself only once pyplot has been used."""
            self.savefig(picture := io.BytesIO(), format="png", dpi=100)
            return picture.getvalue()

    return Shown


@contextlib.contextmanager
def page(path: Path | None, title: str, sections: Sequence[Sequence[float]]) -> Iterator[Sheet]:
    """A page for rows of these heights, saved on leaving if it has a path."""
    import matplotlib
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    heights = [sum(rows) + _GAP * (len(rows) - 1) for rows in sections if rows]
    height = _TOP + sum(heights) + _SECTION_GAP * (len(heights) - 1) + _BOTTOM
    with _DRAWING, matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = _figure_class()((_WIDTH, height), dpi=160)
        shown = printable(title)
        shown = shown if len(shown) <= 110 else f"{shown[:40]}…{shown[-69:]}"
        figure.text(_LEFT / _WIDTH, 1 - 0.1 / height, shown, va="top", fontsize=10.5)
        yield Sheet(figure, height)
        if path:
            FigureCanvasAgg(figure).print_png(path, pil_kwargs={"compress_level": 2})


def method_label(method: str) -> str:
    """The short names are acronyms."""
    return method.upper() if len(method) <= 3 else method.capitalize()


def time_unit(duration_s: float) -> tuple[float, str]:
    """Seconds in the unit, and the axis label."""
    return (1, "Time (s)") if duration_s <= 600 else (60, "Time (min)") if duration_s <= 14400 else (3600, "Time (h)")


def set_time_axis(axes: Any, start_s: float, duration_s: float, labelled: bool) -> None:
    unit, label = time_unit(duration_s)
    axes.set_xlim(start_s / unit, (start_s + duration_s) / unit)
    axes.tick_params(labelbottom=labelled)
    if labelled:
        axes.set_xlabel(label)


class Outline:
    """The least and greatest sample in each column of a plot, gathered block by block."""

    def __init__(self, frames: int) -> None:
        self.width = max(frames // COLUMNS, 1)
        self.low, self.high = np.full((2, -(-frames // self.width)), [[np.inf], [-np.inf]])

    @staticmethod
    def of(samples: np.ndarray) -> Outline:
        outline = Outline(len(samples))
        outline.add(0, *outline.reduce(0, samples))
        return outline

    def reduce(self, start: int, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        edges = np.arange(-(start % self.width), len(samples), self.width).clip(0)
        return np.minimum.reduceat(samples, edges), np.maximum.reduceat(samples, edges)

    def add(self, start: int, low: np.ndarray, high: np.ndarray) -> None:
        columns = slice(start // self.width, start // self.width + len(low))
        self.low[columns], self.high[columns] = np.minimum(self.low[columns], low), np.maximum(self.high[columns], high)

    def draw(self, axes: Any, start: float, step: float, colour: str, label: str | None = None) -> None:
        """`start` and `step` are the first sample's time and the sampling interval, in the axis' unit."""
        times = start + step * (self.width * np.arange(len(self.low)) + (self.width - 1) / 2)
        if self.width == 1:
            axes.plot(times, self.low, color=colour, linewidth=0.6, label=label, zorder=1)
        else:
            axes.fill_between(times, self.low, self.high, color=colour, linewidth=0.4, label=label)
