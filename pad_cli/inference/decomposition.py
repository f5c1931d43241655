"""A fitted channel, from which any span of its envelopes, carrier and residual can be rendered."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pad_cli.inference.baselines import HILBERT_FLOOR, hilbert_envelope
from pad_cli.inference.envelopes import Envelopes
from pad_cli.numerics.filterbank import Filterbank, band_signals
from pad_cli.numerics.signals import Signal
from pad_cli.settings import Settings


class Parts(NamedTuple):
    """samples = offset + Π envelopes × carrier + residual, for one band. The carrier is 0 in gaps."""

    envelopes: list[np.ndarray]
    carrier: np.ndarray
    residual: np.ndarray | None


@dataclass(frozen=True)
class Decomposition:
    """`bands` has the envelopes of each band, or of the whole sound. `noise` is an RMS for each, or empty."""

    signal: Signal
    settings: Settings
    offset: float
    bank: Filterbank | None
    bands: list[Envelopes]
    timescales_s: list[float]
    noise: list[float]
    record: dict[str, Any]

    def render(self, start: int, stop: int) -> list[Parts]:
        samples = self.signal.fetch(start, stop)
        hilbert, variance = self.settings.method == "hilbert", self.settings.carrier_variance or 1.0
        if self.bank:
            waves = band_signals(self.signal, self.bank, start, stop, analytic=hilbert)
        else:
            waves = (samples - self.offset)[None]
        parts = []
        for index, (wave, band) in enumerate(zip(waves, self.bands, strict=True)):
            if not hilbert:
                envelopes = band.render(start, stop, samples.dtype)
            else:
                rms = abs(wave) / 2**0.5 if self.bank else hilbert_envelope(self.signal, self.offset).fetch(start, stop)
                wave = wave.real
                envelopes = [np.maximum(rms / math.sqrt(variance), HILBERT_FLOOR * band.scale).astype(wave.dtype)]
            whole = math.prod(envelopes[1:], start=envelopes[0])
            residual = None
            if self.noise:  # The posterior mean of the noise, given the envelope.
                signal_to_noise = variance * (whole / np.float64(max(self.noise[index], 1e-60))) ** 2
                residual = (wave / (1 + signal_to_noise)).astype(wave.dtype)
                wave = wave - residual
            parts.append(Parts(envelopes, np.divide(wave, whole, out=wave), residual))
        if self.settings.gaps:
            missing = np.isnan(samples)
            for track in (track for part in parts for track in part[1:] if track is not None):
                track[missing] = 0
        return parts
