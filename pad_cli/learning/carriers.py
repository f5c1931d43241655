"""Learning a carrier: an autoregression, with the test of whether it suits the sound, or a Matérn process."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pad_cli.inference.lanes import Lane
from pad_cli.learning import colour
from pad_cli.learning.risk import Risk, Spectra, excerpts_of, risk_of, spectra_of_lane
from pad_cli.model.envelopes import Envelopes
from pad_cli.model.model import MaternCarrier, Model
from pad_cli.numerics.running import TRIANGLE_HALF_GAIN, running_mean
from pad_cli.numerics.signals import spread
from pad_cli.numerics.workspace import Workspace

# Whitening must leave no more than this share of the wander.
_WANDER_SHARE = 0.35
# If both fits measure the same modulation, their mean square difference is the wander. It may be this many times that,
# or the second if the user asked for whitening.
_MOST_DISAGREEMENT, _MOST_IF_ASKED = 2.3, 4.0
# Where the spectrum changes with the level, as over a background, whitening stretches the envelope. Wander does not.
_BIAS_WEIGHT, _GAIN_WEIGHT = 6.0, 0.25
# They are compared no faster than this, for a fast fit wanders so much that anything would agree with it.
_COMPARED_AT_S = 0.08
# A long sound is first tried in an excerpt of so many of those.
_TRIAL_TIMESCALES = 80
_MATERN_BINS = 1025


class Whitening(NamedTuple):
    """The lane to demodulate and its filter; or the lane as it was, and the reason to keep the white carrier."""

    lane: Lane
    taps: np.ndarray | None = None
    declined: str | None = None


def whiten(
    lane: Lane,
    spectra: Spectra | None,
    timescale_s: float,
    fit_mode: Callable[[Lane], Envelopes],
    given: np.ndarray | None,
    is_asked: bool,
    work: Workspace,
) -> Whitening:
    """Learn the filter from a white fit's carrier unless it is `given`, whiten, fit, and learn it once more.

    `spectra` are the lane's own, if they are known already.
    """

    def learn(envelopes: Envelopes) -> np.ndarray:
        return colour.whitening_filter(*colour.carrier_spectrum(lane.signal, envelopes)) if given is None else given

    def risk(own: Lane, known: Spectra | None = None) -> Risk:
        return risk_of(known or spectra_of_lane(own, timescale_s / 2, work), 3)

    # Most sounds are declined, and a loud excerpt shows that as well as the whole would.
    if lane.signal.duration_s > 2 * (trial_s := _TRIAL_TIMESCALES * max(timescale_s, _COMPARED_AT_S)):
        (trial,) = excerpts_of(lane, lane.grid.hop, round(trial_s / lane.grid.step_s), 1).lanes
        if declined := whiten(trial, None, timescale_s, fit_mode, given, is_asked, work).declined:
            return Whitening(lane, declined=declined)
    white = fit_mode(lane)
    if len(taps := learn(white)) == 1:
        return Whitening(lane, declined="its spectrum is flat")
    coloured = fit_mode(whitened := _whitened(lane, white, taps, work))
    before, compared_at_s = risk(lane, spectra), max(timescale_s, _COMPARED_AT_S)
    most = _MOST_IF_ASKED if is_asked else _MOST_DISAGREEMENT
    if _disagreement(white, coloured, compared_at_s) > most * before.of_wander(compared_at_s):
        return Whitening(lane, declined="it is not stationary noise under one envelope, as speech and tones are not")
    if risk(whitened).of_wander(timescale_s) > _WANDER_SHARE * before.of_wander(timescale_s):
        return Whitening(lane, declined="whitening would not make the envelope more certain")
    taps = learn(coloured)
    return Whitening(_whitened(lane, coloured, taps, work), taps)


def _disagreement(white: Envelopes, coloured: Envelopes, timescale_s: float) -> float:
    """Their mean square difference in nepers, in which a bias counts for more and a steady gain for less.

    It is weighted by amplitude, for by power a few loud moments would decide it.
    """
    excerpts = [np.arange(*span) for span in spread(white.grid.nodes, 4096)]
    powers = np.array([np.hstack([fit.values_at(nodes)[0] for nodes in excerpts]) for fit in (white, coloured)]) ** 2
    half_width_s = TRIANGLE_HALF_GAIN * math.sqrt(timescale_s**2 - min(white.timescales_s[0], timescale_s) ** 2)
    one, other = np.sqrt(running_mean(powers, round(half_width_s / white.grid.step_s)))
    differences = np.log(one / other)
    (variance, covariance), (_, spread_of_level) = np.cov(differences, np.log(other), aweights=one, bias=True)
    gain, bias = np.average(differences, weights=one) ** 2, covariance**2 / (spread_of_level + variance + 1e-30)
    return float(variance + _GAIN_WEIGHT * gain + _BIAS_WEIGHT * bias)


def _whitened(lane: Lane, envelopes: Envelopes, taps: np.ndarray, work: Workspace) -> Lane:
    return replace(
        Lane.of(colour.whitened(lane.signal, envelopes, taps), lane.grid, work),
        edits=lane.edits,
        log_gain=math.log(abs(taps[0])),
    )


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
