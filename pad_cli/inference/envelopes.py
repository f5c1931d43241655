"""Fitted envelopes, stored at the nodes and read at any rate."""

import math
from dataclasses import dataclass

import numpy as np

from pad_cli.numerics.interpolation import interpolate, upsample
from pad_cli.numerics.signals import Grid
from pad_cli.numerics.workspace import Spool

CENTRE, LOWER, UPPER = range(3)
BAND_SDS = 1.959963984540054


@dataclass(frozen=True)
class Envelopes:
    """`logs` is (nodes, levels, 3): each level's log-envelope and the ends of its 95% band, fastest level first.

    A baseline has no band, and a last axis of 1. The slowest level is in units of `scale`; the others have none.
    """

    grid: Grid
    logs: Spool
    scale: float

    @property
    def shape(self) -> tuple[int, ...]:
        return self.logs.read(0, 1).shape[1:]

    def render(self, start: int, stop: int, dtype: np.dtype, curve: int = CENTRE) -> list[np.ndarray]:
        """Each level at every sample of a span."""
        hop = self.grid.hop
        first = start // hop
        logs = self.logs.read(first - 1, (stop - 1) // hop + 3)[:, :, curve]
        levels = [upsample(level, hop, dtype)[start - first * hop : stop - first * hop] for level in logs.T]
        for level in levels:
            np.exp(level, out=level)
        levels[-1] *= self.scale
        return levels

    def logs_at(self, positions: np.ndarray) -> np.ndarray:
        """The stored curves at rising node numbers, whole or fractional."""
        if positions.dtype.kind == "i":
            return self.logs.read(positions[0], positions[-1] + 1)[positions - positions[0]]
        first = int(np.floor(positions[0])) - 1
        logs = self.logs.read(first, int(positions[-1]) + 4)
        return interpolate(logs.reshape(len(logs), -1), positions - first).reshape(-1, *logs.shape[1:])

    def values_at(self, positions: np.ndarray, power: float = 1.0) -> np.ndarray:
        """The curves in their units, raised to `power`, as (positions, levels, curves)."""
        logs = self.logs_at(positions)
        logs[:, -1] += math.log(self.scale)
        return np.exp(power * logs)
