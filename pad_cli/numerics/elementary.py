"""exp as a series. Unlike the library's, a compiled loop can take it several numbers at a time."""

import math

import numpy as np

from pad_cli.numerics.compiled import compiled, inline

# Keeps exp() finite at the far end of a line search or a diverging trajectory.
_LARGEST_EXPONENT, _LEAST_EXPONENT = 300.0, -700.0
# Of a float64.
_FRACTION_BITS, _EXPONENT_BIAS = 52, 1023
# From the highest power down, which is the last that rounding does not hide.
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(12, -1, -1))


@inline
def _power_of_two(exponent: np.int64) -> float:
    return np.int64((exponent + _EXPONENT_BIAS) << _FRACTION_BITS).view(np.float64)


@inline
def bounded_exp(x: float) -> float:
    """As 2ⁿ times Taylor's series."""
    x = min(max(x, _LEAST_EXPONENT), _LARGEST_EXPONENT)
    twos = np.floor(x * (1 / math.log(2)) + 0.5)
    rest, series = x - twos * math.log(2), 0.0
    for coefficient in _EXP_SERIES:
        series = coefficient + series * rest
    return series * _power_of_two(np.int64(twos))


@compiled
def exponentiate(logs: np.ndarray, gain: float) -> None:
    """In place, and times `gain`."""
    for index in range(len(logs)):
        logs[index] = gain * bounded_exp(np.float64(logs[index]))
