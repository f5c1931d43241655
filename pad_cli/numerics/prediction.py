"""Continuing a signal by linear prediction."""

import numpy as np

from pad_cli.numerics.compiled import compiled

_MOST_ORDER, _FITTED_SAMPLES = 32, 2048
# Below this share of the signal's energy, what is left to predict is rounding.
_EXHAUSTED = 1e-13


def continued(history: np.ndarray, count: int) -> np.ndarray:
    """The next samples: an autoregression, driven by the history's own innovations in reverse.

    A tone has no innovations, and so goes on in phase. Noise keeps its level and its spectrum.
    """
    history = np.ascontiguousarray(history, np.float64)
    taps = np.zeros(min(_MOST_ORDER, len(history) // 3) + 1)
    _burg(history[-_FITTED_SAMPLES:].copy(), history[-_FITTED_SAMPLES:].copy(), taps)
    order = len(taps) - 1
    innovations = np.convolve(history[-count - order :], taps, "valid")
    samples = np.concatenate([history[len(history) - order :], np.pad(innovations, (0, count), "symmetric")[-count:]])
    _recur(taps[:0:-1].copy(), samples)
    return samples[order:]


@compiled
def _burg(forward: np.ndarray, backward: np.ndarray, taps: np.ndarray) -> None:
    """Burg's method, whose prediction-error filter always has a stable inverse."""
    taps[0], first_energy = 1.0, 0.0
    for order in range(1, len(taps)):
        later, earlier, product, energy = forward[order:], backward[: len(backward) - order], 0.0, 0.0
        for i in range(len(later)):
            product += later[i] * earlier[i]
            energy += later[i] ** 2 + earlier[i] ** 2
        first_energy = max(first_energy, energy)
        if energy <= _EXHAUSTED * first_energy:
            return
        reflection = -2 * product / energy
        for i in range(len(later)):
            later[i], earlier[i] = later[i] + reflection * earlier[i], earlier[i] + reflection * later[i]
        for i in range(order // 2 + 1):
            j = order - i
            taps[i], taps[j] = taps[i] + reflection * taps[j], taps[j] + reflection * taps[i]


@compiled
def _recur(weights: np.ndarray, samples: np.ndarray) -> None:
    for index in range(len(weights), len(samples)):
        past, total = samples[index - len(weights) :], 0.0
        for lag in range(len(weights)):
            total += weights[lag] * past[lag]
        samples[index] -= total
