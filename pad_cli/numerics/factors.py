"""The one non-Gaussian factor of every model here, and the softplus link.

    log ψ(s) = −count · t − energy · exp(−κ t) / κ,      t = log(exp(2 s) + noise) / 2

With κ = 2 this is the likelihood of `count` samples of white noise whose squares sum to `energy`, under the
log-envelope s and additive noise of variance `noise`. Other exponents κ tie a cascade's levels together.
"""

import math

import numpy as np

from pad_cli.numerics.compiler import compiled, inline

# Where the data are far below the envelope the true curvature vanishes and Newton's step would run away.
_LEAST_CURVATURE = 0.3
# Keeps exp() finite at the far end of a line search or a diverging trajectory.
_LARGEST_EXPONENT = 300.0


@inline
def log_softplus(z: float) -> tuple[float, float]:
    """log log(1 + eᶻ) (Turner and Sahani 2007, equation 5) and its slope."""
    if z < -30.0:
        return z, 1.0
    tail = math.exp(-abs(z))
    value = max(z, 0.0) + math.log1p(tail)
    return math.log(value), (1.0 if z > 0 else tail) / ((1.0 + tail) * value)


@inline
def factor(s: float, count: float, energy: float, exponent: float, noise: float) -> tuple[float, float, float, float]:
    """log ψ(s), its slope, a positive curvature for Newton's method, and exp(−κ t / 2)."""
    share = 1.0
    if noise > 0:
        power = math.exp(min(2 * s, _LARGEST_EXPONENT))
        share = power / (power + noise)
        s = math.log(power + noise) / 2
    inverse = math.exp(min(-exponent * s, _LARGEST_EXPONENT) / 2)
    scaled = energy * inverse * inverse
    curvature = share * share * max(exponent * scaled, _LEAST_CURVATURE * exponent * count)
    curvature += max(2 * share * (1 - share) * (count - scaled), 0.0)
    return -count * s - scaled / exponent, share * (scaled - count), curvature, inverse


@compiled
def apply_softplus(z: np.ndarray, offset: float, value: np.ndarray, slope: np.ndarray) -> None:
    for level in range(z.shape[0]):
        for node in range(z.shape[1]):
            value[level, node], slope[level, node] = log_softplus(z[level, node] + offset)


@compiled
def evaluate(
    s: np.ndarray,
    count: np.ndarray,
    energy: np.ndarray,
    exponent: np.ndarray,
    noise: np.ndarray,
    slope: np.ndarray,
    curvature: np.ndarray,
) -> float:
    """The sum of log ψ over (sites, nodes); fills in the slopes and curvatures."""
    total = 0.0
    for site in range(s.shape[0]):
        for node in range(s.shape[1]):
            if count[site, node] == 0 and energy[site, node] == 0:
                slope[site, node] = curvature[site, node] = 0.0
                continue
            value, slope[site, node], curvature[site, node], _ = factor(
                s[site, node], count[site, node], energy[site, node], exponent[site], noise[site]
            )
            total += value
    return total
