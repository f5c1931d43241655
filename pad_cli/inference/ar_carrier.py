"""A learned autoregressive carrier, and the test of whether it suits the sound."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pad_cli.inference.colour import carrier_spectrum, filtered, whitened, whitening_filter
from pad_cli.inference.envelopes import BAND_SDS, CENTRE, LOWER
from pad_cli.inference.single import LevelFit
from pad_cli.numerics.signals import Signal, spread

_ROUNDS = 2
# The power of stationary Gaussian noise wanders as its spectrum says, before and after whitening. Harmonics with the
# same spectrum are far steadier. After whitening, phonemes wander far more, and what is left of a pitch less.
_LEAST_WANDER, _INNOVATION_WANDER = 0.4, (0.65, 2.0)
# Whitening must pay. A tone's own power wanders less than that of any noise.
_LEAST_GAIN = 1.2
# The mean square of the difference between the two fits, in the white fit's standard deviations, is about 1 if
# both measure the same modulation.
_MOST_DISAGREEMENT = 3.0


class Whitening(NamedTuple):
    """The signal to demodulate and its filter, or the reason to keep the white carrier."""

    signal: Signal | None
    taps: np.ndarray
    reason: str = ""


def whiten(
    signal: Signal, offset: float, fit_mode: Callable[[Signal, float], LevelFit], taps: np.ndarray | None
) -> Whitening:
    """Fit, learn the filter from the carrier unless `taps` gives it, whiten, and repeat.

    `fit_mode` fits one envelope to a signal with a given offset.
    """
    white = latest = fit_mode(signal, offset)
    given, spectrum = taps, np.ones(2)
    for _ in range(_ROUNDS):
        spectrum, samples = carrier_spectrum(signal, offset, latest.envelopes)
        taps = whitening_filter(spectrum, samples) if given is None else given
        if len(taps) == 1:
            return Whitening(None, taps, "its spectrum is flat")
        latest = fit_mode(whitened(signal, offset, latest.envelopes, taps), 0.0)
    assert taps is not None
    disagreement = _disagreement(white, latest)
    wander, innovation = _wander(white, spectrum, signal), _wander(latest, filtered(spectrum, taps), signal)
    noise_like = wander > _LEAST_WANDER and _INNOVATION_WANDER[0] < innovation < _INNOVATION_WANDER[1]
    if white.level.tonal or not noise_like or disagreement > _MOST_DISAGREEMENT:
        return Whitening(None, taps, "it is not stationary noise under one envelope, as speech and tones are not")
    if white.dispersion < _LEAST_GAIN * latest.dispersion:
        return Whitening(None, taps, "whitening would not make the envelope more certain")
    return Whitening(whitened(signal, offset, latest.envelopes, taps), taps)


def _wander(fit: LevelFit, spectrum: np.ndarray, signal: Signal) -> float:
    """The dispersion over that of Gaussian noise with this spectrum, which is Σ ρ(k)² cos(ωk) at twice the cut-off."""
    correlation = np.fft.irfft(spectrum)
    cycles = np.fft.fftfreq(len(correlation), 1 / len(correlation)) * 2 / (fit.level.timescale_s * signal.rate)
    return fit.dispersion / max(float(((correlation / correlation[0]) ** 2 * np.cos(2 * np.pi * cycles)).sum()), 1.0)


def _disagreement(white: LevelFit, coloured: LevelFit) -> float:
    ours, theirs = white.envelopes, coloured.envelopes
    scores = []
    for start, stop in spread(ours.grid.nodes, 4096, 16):
        logs = ours.logs.read(start, stop)[:, 0]
        other = theirs.logs_at(np.arange(start, stop) * (ours.grid.hop / theirs.grid.hop))[:, 0, CENTRE]
        difference = other + np.log(theirs.scale / ours.scale) - logs[:, CENTRE]
        scores.append(BAND_SDS * difference / np.maximum(logs[:, CENTRE] - logs[:, LOWER], 1e-9))
    return float(np.mean(np.concatenate(scores) ** 2))
