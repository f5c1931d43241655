"""Whether a peak of loudness is a syllable, by logistic gates.

They multiply, so that no loudness makes up for not being a vowel.
Their weights are in `gates.json`, which `benchmarks/fit_syllables.py` writes.
"""

import functools
import json
from collections.abc import Mapping
from importlib import resources
from typing import NamedTuple

import numpy as np
from scipy.special import expit


class Gate(NamedTuple):
    """Each term gives a feature's rising `knots`, and the `odds` that it adds at each. It is flat beyond them."""

    intercept: float
    terms: Mapping[str, Mapping[str, list[float]]]

    def passes(self, features: Mapping[str, np.ndarray]) -> np.ndarray:
        odds = (np.interp(features[name], term["knots"], term["odds"]) for name, term in self.terms.items())
        return expit(sum(odds, self.intercept))


@functools.cache
def fitted_gates() -> dict[str, Gate]:
    stored = json.loads((resources.files(__package__) / "gates.json").read_text(encoding="utf-8"))
    return {name: Gate(**gate) for name, gate in stored.items()}
