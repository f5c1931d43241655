"""Learning a carrier: an autoregression, with the test of whether it suits the sound, or a Matérn process."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pad_cli.inference.lanes import Lane
from pad_cli.inference.single import LevelFit
from pad_cli.learning import colour
from pad_cli.model.envelopes import INTERVAL_SDS, Envelopes
from pad_cli.model.model import MaternCarrier, Model
from pad_cli.numerics.signals import Signal, spread
from pad_cli.numerics.workspace import Workspace

# The power of stationary Gaussian noise wanders as its spectrum says, before and after whitening. Harmonics with the
# same spectrum are far steadier. After whitening, phonemes wander far more, and what is left of a pitch less.
_LEAST_WANDER, _INNOVATION_WANDER = 0.4, (0.65, 2.0)
# Whitening must pay. A tone's own power wanders less than that of any noise.
_LEAST_GAIN = 1.2
# The mean square of the difference between the two fits, in the white fit's standard deviations, is about 1 if
# both measure the same modulation.
_MOST_DISAGREEMENT = 3.0
_MATERN_BINS = 1025


class Whitening(NamedTuple):
    """The lane to demodulate and its filter; or the lane as it was, and the reason to keep the white carrier."""

    lane: Lane
    taps: np.ndarray | None = None
    declined: str | None = None


def whiten(
    lane: Lane, white: LevelFit, fit_mode: Callable[[Lane], LevelFit], given: np.ndarray | None, work: Workspace
) -> Whitening:
    """Learn the filter from the `white` fit's carrier unless it is `given`, whiten, fit, and learn it once more."""
    signal = lane.signal

    def learn(envelopes: Envelopes) -> tuple[np.ndarray, np.ndarray]:
        spectrum, samples = colour.carrier_spectrum(signal, envelopes)
        return spectrum, colour.whitening_filter(spectrum, samples) if given is None else given

    spectrum, taps = learn(white.envelopes)
    if len(taps) == 1:
        return Whitening(lane, declined="its spectrum is flat")
    coloured = fit_mode(_whitened(lane, white.envelopes, taps, work))
    # As multiples of the dispersion of white noise at the sample rate.
    before, after = white.dispersion * signal.rate / lane.independent_rate, coloured.dispersion
    wander = before / _expected_dispersion(spectrum, white, signal)
    innovation = after / _expected_dispersion(colour.filtered(spectrum, taps), coloured, signal)
    noise_like = wander > _LEAST_WANDER and _INNOVATION_WANDER[0] < innovation < _INNOVATION_WANDER[1]
    if white.level.tonal or not noise_like or _disagreement(white.envelopes, coloured.envelopes) > _MOST_DISAGREEMENT:
        return Whitening(lane, declined="it is not stationary noise under one envelope, as speech and tones are not")
    if before < _LEAST_GAIN * after:
        return Whitening(lane, declined="whitening would not make the envelope more certain")
    _, taps = learn(coloured.envelopes)
    return Whitening(_whitened(lane, coloured.envelopes, taps, work), taps)


def _whitened(lane: Lane, envelopes: Envelopes, taps: np.ndarray, work: Workspace) -> Lane:
    return replace(
        Lane.of(colour.whitened(lane.signal, envelopes, taps), lane.grid, work),
        edits=lane.edits,
        log_gain=math.log(abs(taps[0])),
    )


def _expected_dispersion(spectrum: np.ndarray, fit: LevelFit, signal: Signal) -> float:
    """That of Gaussian noise with this spectrum, which is Σ ρ(k)² cos(ωk) at twice the cut-off."""
    correlation = np.fft.irfft(spectrum)
    cycles = np.fft.fftfreq(len(correlation), 1 / len(correlation)) * 2 / (fit.level.timescale_s * signal.rate)
    return max(float(((correlation / correlation[0]) ** 2 * np.cos(2 * np.pi * cycles)).sum()), 1.0)


def _disagreement(white: Envelopes, coloured: Envelopes) -> float:
    scores = []
    for start, stop in spread(white.grid.nodes, 4096, 16):
        (centre,), (lower,) = white.logs(start, stop), white.logs(start, stop, "lower")
        (other,) = coloured.logs_at(np.arange(start, stop) * (white.grid.hop / coloured.grid.hop))
        difference = other + np.log(coloured.scale / white.scale) - centre
        scores.append(INTERVAL_SDS * difference / np.maximum(centre - lower, 1e-9))
    return float(np.mean(np.concatenate(scores) ** 2))


def learn_matern(lane: Lane, white: Envelopes, model: Model) -> MaternCarrier:
    """The model's carrier with what it left open: its variance, and its length-scale unless that is known."""
    assert model.carrier
    rate, known_s = lane.signal.rate, model.carrier.length_scale_s
    spectrum, _ = colour.carrier_spectrum(lane.signal, white)
    samples, variance = colour.fit_matern(spectrum, model.carrier.noise_share, known_s and known_s * rate)
    return replace(model.carrier, length_scale_s=known_s or samples / rate, variance=1.0 if model.literal else variance)


def without_matern_colour(lane: Lane, white: Envelopes, model: Model, work: Workspace) -> Lane:
    """Under a Matérn carrier its wander is no longer noise, so time-scales are learned with its colour taken out."""
    carrier = learn_matern(lane, white, model)
    spectrum = colour.matern_spectrum(
        carrier.prior.length_scale_s * lane.signal.rate, carrier.noise_share, _MATERN_BINS
    )
    return replace(_whitened(lane, white, colour.whitening_filter(spectrum, lane.signal.frames), work), unit=lane.unit)
