"""What is usual around each moment, from events that count by their weights."""

from typing import NamedTuple

import numpy as np

from pad_cli.numerics.running import running_sum

# The triangle's half-width is taken in so many steps.
_STEPS = 8
# The whole recording counts everywhere as this share of one event, which decides only where next to nothing is heard.
_WHOLE_SHARE = 0.03


class Nearby(NamedTuple):
    """A mean at some rising places, and over the whole recording."""

    places: np.ndarray
    means: np.ndarray
    whole: float

    @staticmethod
    def constant(value: float) -> Nearby:
        return Nearby(np.zeros(1), np.array([value]), value)

    @staticmethod
    def of(values: np.ndarray, places: np.ndarray, weights: np.ndarray, reach: float) -> Nearby:
        """Under a triangle of half-width `reach`. A median would jump between loud and soft events."""
        steps, whole = np.rint(places.clip(0) / reach * _STEPS).astype(int), float(np.average(values, weights=weights))
        sums, totals = running_sum(
            np.array([np.bincount(steps, weights * values), np.bincount(steps, weights)]), _STEPS
        )
        prior = _WHOLE_SHARE * np.average(weights, weights=weights)
        return Nearby(np.arange(len(sums)) * reach / _STEPS, (sums + prior * whole) / (totals + prior), whole)

    def at(self, places: np.ndarray) -> np.ndarray:
        return np.interp(places, self.places, self.means)
