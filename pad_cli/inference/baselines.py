"""The two classical envelopes, in the same units as the others: local RMS."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from pad_cli.inference.envelopes import Envelopes
from pad_cli.inference.power import Power, floor_under, grid_for, pool_bands, pool_signal
from pad_cli.inference.report import Report
from pad_cli.inference.windows import MEMORY_TIMESCALES, Context, Window, fit_windows
from pad_cli.numerics.filterbank import Filterbank, transform
from pad_cli.numerics.signals import Signal, fast_size

# So many that pooling before the filter takes only 0.1% off its gain at the cut-off.
SLP_NODES_PER_TIMESCALE = 48
# The Hilbert transform's kernel falls as 1/t. This much context leaves an error of 0.1% at 20 Hz.
_HILBERT_MARGIN_S, _HILBERT_MARGIN_RANGE = 2.0, (1 << 12, 1 << 18)
_HILBERT_NODES_PER_ROW = 8
# Relative to the recording's RMS. It only keeps the carrier finite in digital silence.
HILBERT_FLOOR = 1e-8


def square_and_low_pass(power: Power, timescale_s: float, context: Context) -> Envelopes:
    """A fourth-order Butterworth filter, run both ways over the squared signal, which is mirrored at its ends.

    Its response is applied by FFT. That equals sosfiltfilt, whose import would take longer than most files do.
    """
    grid = power.grid
    warped_cutoff = math.tan(math.pi * min(grid.step_s / timescale_s, 0.4999))
    margin = math.ceil(MEMORY_TIMESCALES * timescale_s / grid.step_s)

    def solve(window: Window) -> tuple[np.ndarray, Report]:
        coverage, squared = power.read(window.start, window.stop)
        if grid.duration_s < timescale_s:
            smooth = np.full_like(squared, np.average(squared, weights=coverage))
        else:
            size = fast_size(len(squared) + 2 * margin)
            padding = [(0, 0), (margin, size - margin - len(squared))]
            spectra = np.fft.rfft(np.pad([coverage * squared, coverage], padding, mode="reflect"))
            gain = 1 / (1 + (np.tan(np.pi * np.fft.rfftfreq(size)) / warped_cutoff) ** 8)
            smooth = np.divide(*np.fft.irfft(gain * spectra, size)[:, margin : margin + len(squared)])
        # Filtered power goes negative beside an onset. It gets the same floor as the other methods' data.
        floor = floor_under(squared, timescale_s / grid.step_s)
        return np.log(np.maximum(smooth, floor)[None, None, window.core]) / 2, Report()

    return fit_windows(grid, margin, solve, power.scale, context).envelopes


def hilbert_envelope(signal: Signal, offset: float) -> Signal:
    """The analytic signal's magnitude over √2, made block by block."""
    margin = int(np.clip(_HILBERT_MARGIN_S * signal.rate, *_HILBERT_MARGIN_RANGE))

    def fetch(start: int, stop: int) -> np.ndarray:
        spectrum, size, lead = transform(signal, start, stop, margin)
        quadrature = np.fft.irfft(-1j * spectrum, size)[lead : lead + stop - start]
        return np.sqrt(((signal.fetch(start, stop) - np.float64(offset)) ** 2 + quadrature**2) / 2)

    return Signal(signal.frames, signal.rate, fetch)


def pooled_hilbert(
    signal: Signal, offset: float, bank: Filterbank | None, scales: Sequence[float], rate: float, context: Context
) -> list[Envelopes]:
    """Each band's Hilbert envelope at nodes fine enough for a table at `rate`, compressed before it is pooled."""
    exponent, grid = context.settings.power or 1.0, grid_for(signal, 1 / rate, _HILBERT_NODES_PER_ROW)
    if bank:
        powers = pool_bands(signal, bank, grid, context.work, exponent)
    else:
        envelope = hilbert_envelope(signal, offset)
        root = replace(envelope, fetch=lambda start, stop: envelope.fetch(start, stop) ** (exponent / 2))
        powers = [pool_signal(root, grid, context.work, "filtering")]

    def logarithm(power: Power, scale: float, window: Window) -> tuple[np.ndarray, Report]:
        logs = np.log(np.maximum(power.read(window.start, window.stop)[1], 1e-300)) / exponent - math.log(scale)
        return np.maximum(logs, math.log(HILBERT_FLOOR))[None, None], Report()

    pairs = zip(powers, scales, strict=True)
    return [fit_windows(grid, 0, partial(logarithm, *pair), pair[1], context).envelopes for pair in pairs]
