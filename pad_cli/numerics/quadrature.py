"""Expectation propagation's tilted moments, by Gauss-Hermite quadrature centred on the tilted mode."""

import functools
import math
from typing import NamedTuple

import numpy as np

from pad_cli.numerics.compiler import compiled, inline
from pad_cli.numerics.factors import factor, log_softplus

# Under a narrow cavity the tilted distribution is all but Gaussian, and few points integrate it.
_NARROW_VARIANCE = 0.02
_FEW_POINTS, _MANY_POINTS = 7, 31
_MODE_STEPS = 60


class Tilted(NamedTuple):
    """The log integral of N(x; cavity) ψ(x), and the moments of x and of exp(−x) under it."""

    log_normaliser: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    inverse_mean: np.ndarray
    inverse_variance: np.ndarray


def tilt(
    cavity: tuple[np.ndarray, np.ndarray],
    guess: np.ndarray,
    count: np.ndarray,
    energy: np.ndarray,
    cross: np.ndarray | None = None,
    exponent: float = 2.0,
    noise: float = 0.0,
    softplus_offset: float | None = None,
) -> Tilted:
    """Moments under the factor of `numerics.factors`, times exp(cross · e^−x), and a cavity's (mean, variance).

    `guess` is near the tilted mode. With `softplus_offset`, the factor acts on log softplus(x + offset).
    """
    moments = np.empty((5, len(guess)))
    terms = (count, energy, np.zeros_like(count) if cross is None else cross)
    numbers = (float(exponent), float(noise), float(softplus_offset or 0))
    _tilt(*cavity, guess, *terms, *numbers, _rules(), moments, softplus=softplus_offset is not None)
    return Tilted(*moments)


@functools.cache
def _rules() -> np.ndarray:
    """Both rules end to end, as points and the log weights that integrate against dx / √(2π)."""
    points, weights = np.hstack([np.polynomial.hermite_e.hermegauss(size) for size in (_FEW_POINTS, _MANY_POINTS)])
    return np.stack([points, np.log(weights / math.sqrt(2 * math.pi)) + points**2 / 2])


@inline
def _linked(
    x: float, count: float, energy: float, cross: float, exponent: float, noise: float, offset: float, softplus: bool
) -> tuple[float, float, float, float]:
    s, gain = log_softplus(x + offset) if softplus else (x, 1.0)
    value, slope, curvature, inverse = factor(s, count, energy, exponent, noise)
    pull = cross * inverse
    return value + pull, (slope - pull) * gain, max(curvature - pull, curvature / 4) * gain * gain, inverse


@compiled
def _tilt(
    mean: np.ndarray,
    variance: np.ndarray,
    guess: np.ndarray,
    count: np.ndarray,
    energy: np.ndarray,
    cross: np.ndarray,
    exponent: float,
    noise: float,
    offset: float,
    rules: np.ndarray,
    moments: np.ndarray,
    softplus: bool,
) -> None:
    for node in range(len(mean)):
        precision, centre = 1 / variance[node], guess[node]
        peak = total_precision = centre_inverse = 0.0
        for _ in range(_MODE_STEPS):
            value, slope, curvature, centre_inverse = _linked(
                centre, count[node], energy[node], cross[node], exponent, noise, offset, softplus
            )
            peak = value - precision * (centre - mean[node]) ** 2 / 2
            total_precision = precision + curvature
            step = (slope - precision * (centre - mean[node])) / total_precision
            if step * step * total_precision < 0.01:
                break
            centre += max(-1.0, min(step, 1.0))

        width = 1 / math.sqrt(total_precision)
        narrow = variance[node] < _NARROW_VARIANCE
        mass = first = second = inverse_first = inverse_second = 0.0
        for point in range(0 if narrow else _FEW_POINTS, _FEW_POINTS if narrow else _FEW_POINTS + _MANY_POINTS):
            step = width * rules[0, point]
            value, _, _, inverse = _linked(
                centre + step, count[node], energy[node], cross[node], exponent, noise, offset, softplus
            )
            weight = math.exp(value - precision * (centre + step - mean[node]) ** 2 / 2 - peak + rules[1, point])
            inverse -= centre_inverse
            mass += weight
            first += weight * step
            second += weight * step * step
            inverse_first += weight * inverse
            inverse_second += weight * inverse * inverse
        moments[0, node] = peak + math.log(mass * width * math.sqrt(precision))
        moments[1, node] = centre + first / mass
        moments[2, node] = second / mass - (first / mass) ** 2
        moments[3, node] = centre_inverse + inverse_first / mass
        moments[4, node] = inverse_second / mass - (inverse_first / mass) ** 2
