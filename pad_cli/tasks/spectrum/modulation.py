"""The modulation spectrum: how deeply the envelope swings at each rate, and how deeply a steady sound's would."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from pad_cli.background.wander import Wander
from pad_cli.errors import InputError
from pad_cli.model.envelopes import Envelopes
from pad_cli.numerics.peaks import local_maxima, prominences
from pad_cli.numerics.spectrogram import fast_size
from pad_cli.numerics.workspace import Span, Workspace

_POINTS_PER_OCTAVE = 24
# Bands of constant Q, as hearing has. With bands of constant width, any natural sound peaks at the lowest frequency.
_BAND_OCTAVES = 0.5
# A long recording is cut into equal pieces of at most this many cycles of the slowest rate.
PIECE_CYCLES = 32
_CONFIDENCE = 0.95
# Neighbouring rates share most of their band. Chance has about this many separate tries in an octave.
_TRIES_PER_OCTAVE = 8
# A steady sound's depth varies this much more than a Gaussian envelope's would, for its fades are sudden and
# neighbouring bands share some. Its mean is known to this share, and no depth below the last is told from rounding.
_SPREAD, _FLOOR_ERROR, _LEAST_DEPTH = 1.2, 0.03, 1e-3
# A peak that rises by less than this share of the highest power is its leakage, or a ripple.
_LEAST_PROMINENCE = 0.01
# A second harmonic lies this near to twice the rate. Powers may be so many times off those of a perfect train.
_HARMONIC_OCTAVES, _HARMONIC_SLACK = 0.1, 4.0


class SpectrumLane(NamedTuple):
    """A lane's envelope, the span of its samples that counts, and how a steady sound like it would wander."""

    envelopes: Envelopes
    span: Span
    wander: Wander | None


@dataclass(frozen=True)
class Modulation:
    """`amplitude` is the modulation depth in a half-octave band: an envelope 1 + m sin(2π f t) reads m at f.

    `steady` and `steady_sd` are the mean and the spread of what steady sound of this spectrum and length would read.
    """

    frequency_hz: np.ndarray
    amplitude: np.ndarray
    steady: np.ndarray
    steady_sd: np.ndarray

    @property
    def floor(self) -> np.ndarray:
        """What that steady sound would stay under 95% of the time, at each rate."""
        return self._bound(_CONFIDENCE)

    @property
    def peaks_hz(self) -> list[float]:
        """Those that stand clear of the floor, with the number of rates tried allowed for. An end is never one."""
        peaks, excess = self._peaks, self._excess
        return self.frequency_hz[
            peaks[prominences(excess, peaks, len(excess)) > _LEAST_PROMINENCE * excess.max()]
        ].tolist()

    @property
    def peak_hz(self) -> float | None:
        """The rate of a train of pulses, whose harmonics may stand higher. For any other sound, the highest peak."""
        peaks, excess = self._peaks, self._excess
        for peak in filter(self._is_fundamental, peaks):
            return float(self.frequency_hz[peak])
        if not len(peaks) or 4 * excess[peaks].max() <= excess.max():
            return None
        return float(self.frequency_hz[peaks[excess[peaks].argmax()]])

    @property
    def _excess(self) -> np.ndarray:
        return self.amplitude**2 - self.steady**2

    @property
    def _peaks(self) -> np.ndarray:
        tries = 1 + _TRIES_PER_OCTAVE * math.log2(self.frequency_hz[-1] / self.frequency_hz[0])
        peaks = local_maxima(self._excess)
        return peaks[(self.amplitude > self._bound(_CONFIDENCE ** (1 / tries)))[peaks]]

    def _is_fundamental(self, peak: int) -> bool:
        """Short pulses have like harmonics with nothing between, and a band at k times their rate holds k / 3."""
        hertz, excess = self.frequency_hz, self._excess
        between, second = np.interp(hertz[peak] * np.array([2**0.5, 2]), hertz, excess)
        has_second = np.abs(np.log2(hertz[self._peaks] / hertz[peak]) - 1).min() < _HARMONIC_OCTAVES
        explains_all = (excess <= _HARMONIC_SLACK * excess[peak] * np.maximum(hertz / hertz[peak] / 3, 1)).all()
        return bool(has_second and explains_all and between < min(excess[peak], second) / _HARMONIC_SLACK)

    def _bound(self, confidence: float) -> np.ndarray:
        sd = np.hypot(self.steady_sd, _FLOOR_ERROR * self.steady)
        return np.maximum(self.steady + NormalDist().inv_cdf(confidence) * sd, _LEAST_DEPTH)


class Powers(NamedTuple):
    """In each half-octave band: an envelope's variance, and a steady one's with its own. And its mean, squared."""

    found: np.ndarray
    steady: np.ndarray
    steady_variance: np.ndarray
    level: float


def rates_in(range_hz: tuple[float, float], duration_s: float) -> np.ndarray:
    """Those too slow for one cycle are left out."""
    low, high = range_hz
    hertz = np.geomspace(low, high, max(round(_POINTS_PER_OCTAVE * math.log2(high / low)), 1) + 1)
    if high * duration_s < 1:
        raise InputError(f"it is shorter than one cycle at {high:g} Hz, so it has no modulation spectrum")
    return hertz[hertz * duration_s >= 1]


def powers_of(channels: Sequence[Sequence[SpectrumLane]], hertz: np.ndarray, power: float, work: Workspace) -> Powers:
    """Of one or more channels and bands, each counting by its power.

    Each envelope is raised to `power`, and its swings are divided by that, so that a shallow depth reads the same.
    """
    sums = [_added(list(work.map(lambda lane: _powers(lane, hertz, power), lanes))) for lanes in channels]
    # The bands of a channel wander independently, but the channels may be all but the same sound.
    return _added(sums)._replace(steady_variance=np.sqrt([part.steady_variance for part in sums]).sum(axis=0) ** 2)


def modulation_from(hertz: np.ndarray, stretches: Sequence[Powers]) -> Modulation:
    """Of a sound that was measured in these stretches, which are equally long."""
    total = _added(stretches)
    found, steady, sd = np.array([total.found, total.steady, _SPREAD * np.sqrt(total.steady_variance)]) / (
        total.level / 2
    )
    # The root of a chi-squared variable is close to Gaussian.
    root_sd = np.minimum(sd / (2 * np.sqrt(steady) + 1e-300), np.sqrt(steady))
    return Modulation(hertz, np.sqrt(found), np.sqrt(np.maximum(steady - root_sd**2, 0)), root_sd)


def _added(parts: Sequence[Powers]) -> Powers:
    return Powers._make(map(sum, zip(*parts, strict=True)))


def _powers(lane: SpectrumLane, hertz: np.ndarray, power: float) -> Powers:
    """Each piece is mirrored, which needs no taper, so every second counts alike."""
    grid = lane.envelopes.grid
    first, last = lane.span[0] / grid.hop, (lane.span[1] - 1) / grid.hop
    duration_s = max(last - first, 1) * grid.step_s
    pieces = math.ceil(duration_s * hertz[0] / PIECE_CYCLES)
    length = fast_size(math.ceil((last - first + 1) / pieces))
    variance, mean = np.zeros(length + 1), 0.0
    for piece in range(pieces):
        (envelope,) = lane.envelopes.values_at(
            first + (piece + (np.arange(length) + 0.5) / length) * (last - first) / pieces
        )
        envelope = envelope.astype(np.float64) ** power
        variance += np.abs(np.fft.rfft(np.concatenate([envelope, envelope[::-1]])) / power) ** 2 / (
            2 * length**2 * pieces
        )
        mean += envelope.mean() / pieces
    step_hz = pieces / (2 * duration_s)
    bins_hz = step_hz * np.arange(1, length + 1)
    steady = 2 * step_hz * mean**2 * (lane.wander.at(bins_hz) if lane.wander else np.zeros(length))
    octaves, powers = np.log2(bins_hz), np.empty((3, len(hertz)))
    for index, centre in enumerate(np.log2(hertz)):
        band = slice(*np.searchsorted(octaves, [centre - _BAND_OCTAVES, centre + _BAND_OCTAVES]))
        gain = np.cos(np.pi / 2 * (octaves[band] - centre) / _BAND_OCTAVES) ** 2
        expected = gain * steady[band]  # Each bin of each piece has one degree of freedom.
        powers[:, index] = (gain * variance[1:][band]).sum(), expected.sum(), 2 * (expected**2).sum() / pieces
    return Powers(powers[0], powers[1], powers[2], mean**2)


def mean_spectrum(spectra: Sequence[Modulation]) -> tuple[Modulation, np.ndarray, np.ndarray]:
    """The mean over files at each frequency, its standard deviation, and how many files were long enough to count."""
    hertz = max((spectrum.frequency_hz for spectrum in spectra), key=len)
    amplitude, steady, steady_sd = table = np.full((3, len(spectra), len(hertz)), np.nan)
    for index, one in enumerate(spectra):
        table[:, index, -len(one.amplitude) :] = one.amplitude, one.steady, one.steady_sd
    counts = np.isfinite(amplitude).sum(axis=0)
    sd = np.sqrt(np.nansum(steady_sd**2, axis=0)) / counts
    return (
        Modulation(hertz, np.nanmean(amplitude, axis=0), np.nanmean(steady, axis=0), sd),
        np.nanstd(amplitude, axis=0),
        counts,
    )
