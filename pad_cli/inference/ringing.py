"""What a smooth fit gets wrong beside a sudden change.

A Gaussian prior on the log-envelope rings at a step, by about 6% of the step in dB, so a flat note would grow horns.
"""

import numpy as np

from pad_cli.inference.observations import Observations
from pad_cli.model.envelopes import Curves
from pad_cli.numerics.running import running_mean, running_range

# In time-scales: how far the power is smoothed, and how far each way its extremes are looked for. More of either would
# let a horn hide among the peaks of a noisy carrier. With less, the fit would follow modulation above the cut-off.
_SMOOTHING, _REACH = 1 / 6, 1 / 4
# No horn is more than 6 dB high. Beyond that the fit is on its way up to a louder sound.
_LARGEST_POWER_RATIO = 4.0


def correction(observations: Observations, log_envelope: np.ndarray, per_timescale: float) -> np.ndarray:
    """What to add to a log-envelope so that it has no peak and no dip that the data nearby do not have.

    The data and the fit are smoothed alike before they are compared, so a true peak that smoothing lowers is kept.
    """
    data = observations.data
    clean = np.exp(data.exponent * log_envelope)
    fit = clean + data.noise
    width, reach = round(_SMOOTHING * per_timescale), round(_REACH * per_timescale)
    means = running_mean(np.array([data.count, data.energy, data.count * fit]), width)
    near, found, expected = (running_range(power, reach) for power in (fit, *means[1:] / means[0]))
    highest = near.highest * np.maximum(found.highest / expected.highest, 1 / _LARGEST_POWER_RATIO)
    lowest = near.lowest * np.minimum(found.lowest / expected.lowest, _LARGEST_POWER_RATIO)
    change = np.log(np.minimum(np.maximum(fit, lowest), highest) / fit) * (clean / fit) / data.exponent
    return running_mean(change, width)


def reaching_the_data(
    curves: Curves, power: np.ndarray, suspect: np.ndarray, core: slice, per_timescale: float, exponent: float
) -> Curves:
    """Where the residuals are `suspect`, from 0 to 1, the sound changed faster than the fit could follow.

    The interval then reaches out to the lightly smoothed power.
    """
    if not suspect.any():
        return curves
    width = round(_SMOOTHING * per_timescale)
    logs = np.log(np.maximum(running_mean(power, width), 1e-18)) / exponent
    lowest, highest = (end[core] for end in running_range(logs, width))
    lower = curves.lower + suspect * np.minimum(lowest - curves.lower, 0)
    return curves._replace(lower=lower, upper=curves.upper + suspect * np.maximum(highest - curves.upper, 0))
