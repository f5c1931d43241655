"""Spans of a signal through a filter bank, or as an analytic signal."""

from collections.abc import Sequence

import numpy as np
from scipy import fft

from pad_cli.numerics.pooling import strided_sums
from pad_cli.numerics.signals import Signal
from pad_cli.numerics.spectrogram import fast_size
from pad_cli.numerics.workspace import Span, Spool, Workspace, edge_padded, sample_blocks, spans
from pad_cli.sound.banks import Filterbank
from pad_cli.sound.filling import filled

# The FFT does so many rows in about the time of two.
_BATCH_BANDS = 4
# A decimated signal is flat, and its aliases are 60 dB down, up to this share of its rate. For that its filter
# reaches so many of its samples each way, under Kaiser's window.
_DECIMATED_SHARE, _DECIMATION_REACH, _DECIMATION_BETA = 0.39, 8, 5.7
# The Hilbert transform's kernel falls as 1/t. This much context leaves an error of 0.1% at 20 Hz.
_HILBERT_MARGIN_S, _HILBERT_MARGIN_RANGE = 2.0, (1 << 12, 1 << 18)


def transform(signal: Signal, start: int, stop: int, margin: int) -> tuple[np.ndarray, int, int]:
    """The real FFT of a span and its margins, the FFT's size, and where `start` lies in it.

    Past its ends and in its gaps, the signal is carried on by prediction.
    """
    lead = min(margin, 4 * signal.frames)
    size = fast_size(2 * lead + stop - start)
    return fft.rfft(filled(signal, start - lead, start - lead + size, lead)), size, lead


def band_signals(
    signal: Signal, bank: Filterbank, start: int, stop: int, analytic: bool = False, bands: Sequence[int] | None = None
) -> np.ndarray:
    """Bands of a span at the signal's own rate, as (bands, samples): real, or with `analytic` complex."""
    spectrum, size, lead = transform(signal, start, stop, bank.margin)
    chosen = bands or range(bank.count)
    waves = np.empty((len(chosen), stop - start), np.result_type(signal.dtype, np.complex64 if analytic else 0))
    if analytic:
        spectrum[1 : (size + 1) // 2] *= 2
    for batch in spans(len(chosen), _BATCH_BANDS):
        padded = np.zeros(
            (batch[1] - batch[0], size if analytic else len(spectrum)), np.result_type(waves, np.complex64)
        )
        for row, (first, bins) in zip(padded, bank.spectra(spectrum, size, chosen[slice(*batch)]), strict=True):
            row[first : first + len(bins)] = bins
        waves[slice(*batch)] = (fft.ifft if analytic else fft.irfft)(padded, size)[:, lead : lead + stop - start]
    if signal.has_gaps:
        waves[:, np.isnan(signal.fetch(start, stop))] = np.nan
    return waves


def decimated(signal: Signal, top_hz: float, work: Workspace) -> Signal:
    """In single precision, at the lowest whole fraction of its rate that holds what is under `top_hz`."""
    if (factor := int(_DECIMATED_SHARE * signal.rate / top_hz)) < 2:
        return signal
    reach = _DECIMATION_REACH * factor
    # Without the last tap, which is zero, their number suits the processor's vectors.
    taps = np.sinc(np.arange(-reach, reach) / factor) * np.kaiser(2 * reach + 1, _DECIMATION_BETA)[:-1]
    taps = (taps / taps.sum()).astype(np.float32)

    def filtered(span: Span) -> np.ndarray:
        samples = edge_padded(signal.fetch, signal.frames, span[0] * factor - reach, (span[1] - 1) * factor + reach)
        return strided_sums(samples, taps, factor)

    stored = Spool.of(filtered, sample_blocks(-(-signal.frames // factor), factor), work, "reading")
    return Signal(len(stored), signal.rate / factor, stored.read, signal.has_gaps)


def in_own_unit(samples: np.ndarray) -> np.ndarray:
    """Over their peak, where single precision is enough. What is missing is 0."""
    present = np.nan_to_num(samples)
    return (present / (np.abs(present).max() or 1)).astype(np.float32)


def analytic_frames(frames: np.ndarray) -> np.ndarray:
    """The analytic signal of each row by itself, in a unit of its own. It is rough near the ends."""
    size, scaled = fast_size(frames.shape[1]), in_own_unit(frames)
    analytic = scaled + 1j * fft.irfft(-1j * fft.rfft(scaled, size), size)[:, : frames.shape[1]]
    analytic[np.isnan(frames)] = np.nan
    return analytic


def quadrature(signal: Signal, start: int, stop: int) -> np.ndarray:
    """The Hilbert transform of a span."""
    margin = int(np.clip(_HILBERT_MARGIN_S * signal.rate, *_HILBERT_MARGIN_RANGE))
    spectrum, size, lead = transform(signal, start, stop, margin)
    spectrum *= -1j
    return fft.irfft(spectrum, size)[lead : lead + stop - start].astype(signal.dtype)
