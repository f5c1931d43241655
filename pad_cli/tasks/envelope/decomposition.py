"""A fitted channel, from which any span of its envelopes, carrier and residual can be rendered."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pad_cli.background.noise import Noise, Passed
from pad_cli.background.separation import Sound
from pad_cli.inference.baselines import HILBERT_FLOOR, Baseline
from pad_cli.inference.cascade import LaneFit
from pad_cli.inference.lanes import Split
from pad_cli.learning.carriers import Whitening
from pad_cli.learning.timescales import Learning
from pad_cli.model.envelopes import Envelopes, product
from pad_cli.model.model import MaternCarrier
from pad_cli.numerics.signals import Signal
from pad_cli.tasks.envelope.plan import Plan


class FittedLane(NamedTuple):
    """A lane's fit, and what was learned for it on the way."""

    fit: LaneFit
    noise: Passed = Passed(0.0)
    whitening: Whitening | None = None
    carrier: MaternCarrier | None = None


class Parts(NamedTuple):
    """samples = offset + Σ (Π levels × carrier) + residual. Each level, and the carriers, are (lanes, samples).

    The carriers and the residual are 0 in gaps.
    """

    levels: Sequence[np.ndarray]
    carriers: np.ndarray
    residual: np.ndarray | None


@dataclass(frozen=True)
class Decomposition:
    sound: Sound
    plan: Plan
    split: Split
    learning: Learning
    lanes: Sequence[FittedLane]
    noise: Noise | None = None

    @property
    def signal(self) -> Signal:
        return self.sound.signal

    @property
    def has_residual(self) -> bool:
        return bool(self.plan.noise is not None or self.plan.bank or self.sound.drift)

    @cached_property
    def envelopes(self) -> list[Envelopes]:
        """Of each lane, for a carrier of the model's variance."""
        gain = 1 / math.sqrt(self.plan.model.carrier_variance)
        return [replace(lane.fit.envelopes, scale=gain * lane.fit.envelopes.scale) for lane in self.lanes]

    @property
    def timescales_s(self) -> list[float]:
        return [level.timescale_s for level in self.learning.model.levels(self.signal.rate)]

    @property
    def is_instantaneous(self) -> bool:
        return isinstance(self.plan.method, Baseline) and self.plan.method.is_instantaneous

    def envelopes_at(self, start: int, stop: int) -> np.ndarray:
        """Each lane's one envelope, without the work of filtering where it does not need that."""
        if self.is_instantaneous:
            return self._rendered(start, stop).levels[0]
        envelopes = np.empty((len(self.lanes), stop - start), self.signal.dtype)
        for stored, envelope in zip(self.envelopes, envelopes, strict=True):
            stored.render(start, stop, [envelope])
        return envelopes

    def carriers_at(self, start: int, stop: int) -> np.ndarray:
        return self._rendered(start, stop).carriers

    def _rendered(self, start: int, stop: int) -> Parts:
        *levels, carriers = np.empty((self.envelopes[0].levels + 1, len(self.lanes), stop - start), self.signal.dtype)
        self.render(start, stop, parts := Parts(levels, carriers, None))
        return parts

    def render(self, start: int, stop: int, parts: Parts) -> None:
        """Fill in a span. Fresh memory is slow to come by, so the parts are made where they are to stay."""
        waves = self.split.waves(start, stop, analytic=self.is_instantaneous)
        for lane, stored in enumerate(self.envelopes):
            levels = [level[lane] for level in parts.levels]
            if self.is_instantaneous:
                levels[0][:] = self._magnitude(stored, waves[lane], start, stop)
            else:
                stored.render(start, stop, levels)
        waves, wholes = waves.real.astype(self.signal.dtype, copy=False), product(parts.levels)
        clean = waves if self.plan.noise is None else waves - self._noise_in(waves, wholes, start, stop)
        np.divide(clean, wholes, out=parts.carriers)
        if parts.residual is not None:
            self._render_residual(start, stop, clean, parts.residual)
        if self.signal.has_gaps:
            missing = np.isnan(waves[0])
            parts.carriers[:, missing] = 0
            if parts.residual is not None:
                parts.residual[missing] = 0

    def _magnitude(self, stored: Envelopes, wave: np.ndarray, start: int, stop: int) -> np.ndarray:
        magnitude = abs(wave) / math.sqrt(2 * self.plan.model.carrier_variance)
        if self.signal.has_gaps:  # What is stored serves only to bridge them.
            magnitude = np.where(np.isnan(wave), stored.whole(start, stop, self.signal.dtype), magnitude)
        return np.maximum(magnitude, HILBERT_FLOOR * stored.scale)

    def _noise_in(self, waves: np.ndarray, envelopes: np.ndarray, start: int, stop: int) -> np.ndarray:
        """Its posterior mean in each lane, given the envelope."""
        step_s, noises = 1 / self.signal.rate, [lane.noise for lane in self.lanes]
        swell = np.array([n.swell.over(start, stop, step_s) if n.swell else np.ones(stop - start) for n in noises])
        rms = np.array([[max(noise.rms, 1e-60)] for noise in noises])
        return (waves / (1 + self.plan.model.carrier_variance * (envelopes / rms) ** 2 / swell)).astype(waves.dtype)

    def _render_residual(self, start: int, stop: int, clean: np.ndarray, residual: np.ndarray) -> None:
        """The drift, and whatever of the rest is in no lane's clean wave."""
        if self.sound.drift:
            self.sound.drift.render(start, stop, residual)
        else:
            residual[:] = 0
        if self.plan.bank or self.plan.noise is not None:
            residual += self.signal.fetch(start, stop) - clean.sum(axis=0)
