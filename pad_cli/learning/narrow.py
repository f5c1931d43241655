"""The wander of noise that is narrower than the cut-off. The fit follows all of it, so none shows in the residuals."""

import numpy as np

from pad_cli.numerics.signals import Signal, spread
from pad_cli.numerics.spectrogram import fast_size, hann, periodograms

# A sound is narrow if this share of its power lies within so many cut-offs of one frequency, which is itself
# above the cut-off. Where the cut-off is as high as the sound, following its every swing is what was asked for.
_NARROW_SHARE, _NARROW_CUTOFFS, _LEAST_CENTRE_CUTOFFS = 0.95, 2.5, 2.0
# In time-scales: the excerpts for a first, quick look, and those for the measurement.
_GLANCE, _GLANCES, _EXCERPT, _EXCERPTS = 4, 6, 80, 8
_LONGEST_EXCERPT = 1 << 20
# Gaussian noise fades deeply: its power varies by its own mean. Its phase also changes just as fast as its amplitude,
# whereas a modulated tone changes only the one, and a glide or a melody mostly the other. Unlike a struck sound, it
# falls as fast as it rises.
_FADING, _MOST_PHASE_RATIO, _LEAST_ALIKE, _MOST_SKEW = (0.35, 4.0), 3.0, 0.5, 0.6
_PIECE, _POINTS_PER_TIMESCALE = 20, 40


def narrow_dispersion(signal: Signal, timescale_s: float) -> float:
    """The dispersion that its spectrum gives narrow Gaussian noise below the cut-off, or 0 for any other sound."""
    size = min(fast_size(round(_GLANCE * timescale_s * signal.rate)), _LONGEST_EXCERPT, signal.frames // _GLANCES)
    if size < 64:
        return 0.0
    density = periodograms(_excerpts(signal, size, _GLANCES), hann(size)).sum(axis=0)
    reach_hz = _NARROW_CUTOFFS / timescale_s
    centre_hz = density.argmax() * signal.rate / size
    near = np.abs(np.fft.rfftfreq(size, 1 / signal.rate) - centre_hz) <= reach_hz
    if centre_hz * timescale_s < _LEAST_CENTRE_CUTOFFS or not density[near].sum() > _NARROW_SHARE * density.sum():
        return 0.0

    size = min(round(_EXCERPT * timescale_s * signal.rate), _LONGEST_EXCERPT, signal.frames)
    near = np.abs(np.fft.rfftfreq(size, 1 / signal.rate) - centre_hz) <= reach_hz
    ends = np.minimum(np.arange(size), np.arange(size)[::-1]) / (
        timescale_s * signal.rate
    )  # Faded, or they would click.
    taper = np.sin(np.pi / 2 * ends.clip(max=1))
    spectra = np.array([np.fft.rfft(excerpt * taper) for excerpt in _excerpts(signal, size, _EXCERPTS)])
    spectra, total = spectra[:, near], np.sum(np.abs(spectra) ** 2)
    points = round(_POINTS_PER_TIMESCALE * size / signal.rate / timescale_s)
    if np.sum(np.abs(spectra) ** 2) <= _NARROW_SHARE * total or not _fades_as_noise_does(
        np.fft.ifft(spectra / np.abs(spectra).max(), points)
    ):
        return 0.0
    # The power of Gaussian noise wanders with a spectrum that is the autocorrelation of the noise's own.
    share = (np.abs(spectra) ** 2).sum(axis=0) / (np.abs(spectra) ** 2).sum()
    lags = max(round(size / signal.rate / timescale_s), 1)
    pairs = np.convolve(share, np.ones(2 * lags + 1))[lags:-lags] @ share
    return float(pairs / (2 * lags + 1) * size / 2)


def _excerpts(signal: Signal, size: int, count: int) -> np.ndarray:
    """As (excerpts, size), with nothing where samples are missing."""
    chosen = spread(signal.frames, size, min(count, signal.frames // size))
    excerpts = np.concatenate([signal.fetch(*span) for span in chosen], dtype=np.float64).reshape(-1, size)
    return np.nan_to_num(excerpts, copy=False) if signal.has_gaps else excerpts


def _fades_as_noise_does(analytic: np.ndarray) -> bool:
    """In most pieces of it, so that neither a slow swell nor a few loud moments decide."""
    length = min(round(_PIECE * _POINTS_PER_TIMESCALE), analytic.shape[1])
    pieces = analytic[:, : analytic.shape[1] // length * length].reshape(-1, length)
    power, turn = np.abs(pieces) ** 2 + 1e-30, pieces[:, 1:] * pieces[:, :-1].conj()
    phase = np.mean(np.abs(turn) * np.angle(turn * turn.sum().conj()) ** 2, axis=1)
    change = np.diff(np.abs(pieces))
    amplitude = np.mean(change**2, axis=1) + 1e-30
    skew = np.median(np.mean(change**3, axis=1) / amplitude**1.5)
    fading = np.median(power.var(axis=1) / power.mean(axis=1) ** 2)
    alike = np.mean(np.abs(np.log(phase / amplitude + 1e-30)) < np.log(_MOST_PHASE_RATIO))
    return bool(_FADING[0] < fading < _FADING[1] and alike >= _LEAST_ALIKE and abs(skew) < _MOST_SKEW)
