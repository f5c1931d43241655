"""How periodic a sound is at a voice's pitch."""

import numpy as np
from scipy import fft

from pad_cli.numerics.signals import Signal
from pad_cli.numerics.spectrogram import fast_size, framed, hann, periodograms, taper_correlation
from pad_cli.numerics.workspace import Workspace, sample_batches

# Three periods of a low voice. Above the first formant, harmonics soon drown in noise.
_FRAME_S, _PITCH_HZ, _HIGHEST_HZ = 0.04, (70, 500), 1200
# Neighbouring samples are added up to bring the rate down to about this. A vowel has little above it to alias.
_WORKING_RATE = 4000
_TINY = 1e-36


def voicing_at(signal: Signal, times_s: np.ndarray, work: Workspace) -> np.ndarray:
    """The highest autocorrelation around each of these rising times, from 0 to 1. NaN where samples are missing."""
    parts = [times_s[batch] for batch in sample_batches(times_s * signal.rate)]
    return np.concatenate([np.empty(0), *work.map(lambda part: _voicing(signal, part), parts)])


def _voicing(signal: Signal, times_s: np.ndarray) -> np.ndarray:
    stride = max(int(signal.rate / _WORKING_RATE), 1)
    rate = signal.rate / stride
    length, shortest, longest = round(_FRAME_S * rate), round(rate / _PITCH_HZ[1]), round(rate / _PITCH_HZ[0])
    if shortest < 2:
        return np.full(len(times_s), np.nan)
    starts = np.round(times_s * signal.rate).astype(int) - length * stride // 2
    samples = signal.read(starts[0], starts[-1] + length * stride).copy()
    samples[: max(-starts[0], 0)] = samples[signal.frames - starts[0] :] = 0
    frames = framed(samples, length * stride, 1)[starts - starts[0]]
    frames = np.sum([frames[:, phase::stride] for phase in range(stride)], axis=0)
    frames -= frames.mean(axis=1, keepdims=True)
    frames /= np.maximum(np.abs(frames).max(axis=1, keepdims=True), _TINY)  # Single precision is then enough.
    size, taper = fast_size(2 * length), hann(length).astype(np.float32)
    hertz = np.fft.rfftfreq(size, 1 / rate)
    power = periodograms(frames.astype(np.float32), taper, size) * ((hertz > _PITCH_HZ[0]) & (hertz < _HIGHEST_HZ))
    own = taper_correlation(taper, size)[: longest + 1]
    correlation = fft.irfft(power, size)[:, : longest + 1] / own
    return (correlation[:, shortest:].max(axis=1) / (correlation[:, 0] + _TINY)).clip(0, 1)
