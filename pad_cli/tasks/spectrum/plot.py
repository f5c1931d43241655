"""The plot of a modulation spectrum, or of the mean of many."""

import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from scipy import special

from pad_cli.io.canvas import CARRIER, LEVELS, SOUND, TRUTH, page
from pad_cli.tasks.spectrum.modulation import Modulation


def plot_spectrum(path: Path | None, title: str, spectrum: Modulation, spread: np.ndarray | None = None) -> Any:
    hertz, amplitude = spectrum.frequency_hz, spectrum.amplitude
    with page(path, title, [[3.8]]) as sheet:
        (axes,) = sheet.row(3.8)
        axes.plot(hertz, amplitude, color=LEVELS[0], label="this sound" if spread is None else "mean")
        if spread is not None:
            ends = amplitude - spread, amplitude + spread
            axes.fill_between(hertz, *ends, color=LEVELS[0], alpha=0.2, linewidth=0, label="± 1 SD over files")
        axes.fill_between(
            hertz, spectrum.floor, color=SOUND, alpha=0.6, linewidth=0, label="steady sound stays under this"
        )
        if peak_hz := spectrum.peak_hz:
            axes.plot(
                peak_hz, np.interp(peak_hz, hertz, amplitude), "o", color=TRUTH, label=f"peak at {peak_hz:.3g} Hz"
            )
        _finish(axes)
    return sheet.figure


def plot_groups(path: Path | None, title: str, means: Mapping[str, tuple[Modulation, np.ndarray, np.ndarray]]) -> Any:
    """Each mean comes with its standard deviation over files, and their count."""
    with page(path, f"{title}: each folder's mean, and its 95% interval", [[3.8]]) as sheet:
        (axes,) = sheet.row(3.8)
        for (name, (mean, sd, counts)), colour in zip(
            means.items(), itertools.cycle((*LEVELS, CARRIER, TRUTH)), strict=False
        ):
            freedom, hertz = np.maximum(counts - 1, 1), mean.frequency_hz
            error = special.stdtrit(freedom, 0.975) * sd / np.sqrt(freedom)
            axes.plot(hertz, mean.amplitude, color=colour, label=f" {name} ({counts.max()})".replace("$", r"\$"))
            axes.fill_between(
                hertz, mean.amplitude - error, mean.amplitude + error, color=colour, alpha=0.2, linewidth=0
            )
        _finish(axes)
    return sheet.figure


def _finish(axes: Any) -> None:
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set(xlabel="Modulation frequency (Hz)", ylabel="Modulation depth in a half-octave band", ylim=(0, None))
    axes.margins(x=0)
    axes.set_ylim(0, 1.2 * axes.get_ylim()[1])  # Room for the legend.
    axes.legend(loc="upper right", ncols=4)
