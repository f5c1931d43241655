"""A sound's power over that of its background, which may change over seconds."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from pad_cli.background.noise import Passed
from pad_cli.numerics.running import running_mean
from pad_cli.numerics.signals import overlapping, spread
from pad_cli.numerics.workspace import spans
from pad_cli.sound.power import Nodes, Power
from pad_cli.tasks.events.columns import BLOCK_NODES

# Levels are smoothed over about this many nodes.
GROUP_NODES = 8
# The background is known as well as so many nodes would tell it.
_TRUSTED_NODES = 128
# And it is known no better than to this share.
_LEAST_ERROR = 0.025
# The background is taken to be at least this share of its mean, so that nothing stands out in a fade.
_LEAST_FLOOR = 1e-3
# Dips are the quietest _DIP_SHARE of the levels, under a triangle of _DIP_NODES, in so many excerpts.
_DIP_SHARE, _DIP_NODES, _EXCERPTS = 0.04, 3, 4
# Those of real noise are at most this much deeper than those of Gaussian noise.
_DIP_DEPTH = 0.4


@dataclass(frozen=True)
class Contrast:
    """Of a whitened sound. A node of its noise has `count` degrees of freedom, and `share` of it is truly noise."""

    power: Power
    count: float
    noise: Passed
    share: float = 1.0

    @staticmethod
    def of(power: Power, noise: Passed, width_hz: float, edits: np.ndarray) -> Contrast:
        """A trill may have no gap as long as the noise's frames. The noise cannot be far louder than those gaps are."""
        found, dips = Contrast(power, min(width_hz, noise.width_hz) * power.grid.step_s, noise), [np.empty(0)]
        for start, stop in spread(power.grid.nodes, BLOCK_NODES // _EXCERPTS, _EXCERPTS):
            coverage, contrast = found.read(start, stop)
            for first, last in (
                edits[overlapping(edits, start * power.grid.hop, stop * power.grid.hop)] // power.grid.hop - start
            ):
                coverage[max(first - GROUP_NODES, 0) : last + GROUP_NODES] = 0
            dips.append(running_mean(contrast, _DIP_NODES)[running_mean(coverage, _DIP_NODES) > 0.99])
        if not len(levels := np.concatenate(dips)):
            return found
        usual = special.gammaincinv(_DIP_NODES * found.count, _DIP_SHARE) / (_DIP_NODES * found.count)
        return replace(
            found, share=float(np.clip(np.quantile(levels, _DIP_SHARE) / (_DIP_DEPTH * usual), _LEAST_FLOOR**2, 1))
        )

    def read(self, start: int, stop: int) -> Nodes:
        coverage, power = self.power.read(start, stop)
        nodes = np.arange(start, stop)
        inside = (nodes >= 0) & (nodes < self.power.grid.nodes)
        swell = self.noise.swell.at(nodes * self.power.grid.step_s) if self.noise.swell else 1
        return Nodes(
            coverage * inside, power / (self.share * max(self.noise.rms**2, 1) * np.maximum(swell, _LEAST_FLOOR))
        )

    def variance(self, nodes: Any) -> Any:
        """Of the background's mean over so many nodes, with the error of the level that it was divided by."""
        return (1 / nodes + 1 / _TRUSTED_NODES) / self.count + _LEAST_ERROR**2

    def decibels(self, start: int, stop: int) -> np.ndarray:
        """Lightly smoothed."""
        return 10 * np.log10(running_mean(self.read(start, stop).power, GROUP_NODES // 2) + 1e-30)

    def usual_db(self) -> float:
        """The upper quartile of the levels that stand clear of the background, or 0."""
        clear = 1 + 6 / math.sqrt(GROUP_NODES * self.count)
        counts = np.zeros(1000)
        for span in spans(self.power.grid.nodes, BLOCK_NODES):
            levels = running_mean(self.read(*span).power, GROUP_NODES)
            counts += np.histogram(10 * np.log10(levels[levels > clear]), len(counts), (0, len(counts) / 4))[0]
        return float(np.searchsorted(np.cumsum(counts), 0.75 * counts.sum()) / 4)
