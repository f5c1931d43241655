"""How far a sound stands over its background, moment by moment, for broad sounds and for tones."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import fft

from pad_cli.background.noise import Noise
from pad_cli.model.envelopes import Envelopes
from pad_cli.numerics.running import running_highest, running_lowest, running_mean
from pad_cli.numerics.signals import Grid, Signal, spread
from pad_cli.numerics.spectrogram import expected_periodogram, fast_size, framed, hann, periodograms, taper_correlation
from pad_cli.numerics.workspace import Span, Spool, Workspace, node_blocks, sample_blocks
from pad_cli.sound.filtering import transform

NODES_PER_FRAME = 4
# The envelope, which is smoothed over a frame each way, has about this time-scale.
FRAMES_PER_TIMESCALE = 2.5
# What is left without the background is taken to be at least this share of it.
_LEAST_EXCESS = 0.05
# A frame lasts this many seconds over the root of the range in hertz: 3 ms for a finch, and 1 ms for a mouse. It
# does not depend on the sound, so that one recorder's files can be compared.
_FRAME_ROOT_S, _LEAST_FRAME = 0.32, 16
# Only bins whose background is over about this many times the typical one's are turned down. Whitening them all would
# raise an empty part of the spectrum, until its clicks and leakage were all that is heard.
_LOUD_BIN = 6.0
# The typical bin has at least this share of the background at this quantile.
_EMPTY, _OCCUPIED_FROM = 0.1, 0.85
# A tone's power is averaged under triangles of so many nodes and bins. Noise's loudest bin then has about this ratio.
_TONE_NODES, _TONE_BINS, _TONE_CHANCE = 4, 2, 2.8
# Sound in digital silence is given a background of this share of its power.
_SILENCE = 1e-9
# Pulses that follow faster than this are heard as a pitch, as mains hum is.
PITCH_S = 0.021
# A trill may have no gap as long as the noise's frames, and is then measured as noise. But a bin of noise, under a
# triangle of so many nodes, spends less than this share of the time so far under its mean. Deeper dips are the noise.
_DIP_NODES, _DIP_SHARE, _DIP_DEPTH = 3, 0.04, 0.015
# A buzz has such dips too, but with all that is as fast as a pitch smoothed away it stays over this.
_BUZZ_DEPTH = 0.4
# A trill leaks into so many bins each way, where its dips are too shallow to tell it by themselves.
_LEAKED_BINS = 2
# The noise in the gaps is about this many times as strong as its own dips.
_OVER_DIPS = 5.0
# Where the noise steps or fades, that is placed only to within so many of its frames, so the louder side is taken.
_UNSURE_FRAMES = 3
# A bin of noise seldom passes this many times its mean.
_CLEAR_RATIO = 10.0
_OVERSAMPLING = 8
_EXCERPT_NODES = 512


class Hearing(NamedTuple):
    """A signal that has been filtered to `range_hz` by the gains `passband`, and the noise that it had before.

    `unit` is about its RMS.
    """

    signal: Signal
    noise: Noise
    range_hz: tuple[float, float]
    passband: Callable[[np.ndarray], np.ndarray]
    unit: float

    @property
    def usual_frame_s(self) -> float:
        return _FRAME_ROOT_S / math.sqrt(max(self.range_hz[1] - self.range_hz[0], 1e-9))


@dataclass(frozen=True)
class Frames:
    """The spectrogram of what is heard, and of its background, in units of the power `unit`².

    `bins` are those inside the range. `gains` scale the noise's spectra to what is heard, and `shares` of
    that, in each bin, are truly noise.
    """

    hearing: Hearing
    size: int
    bins: slice
    gains: np.ndarray
    shares: np.ndarray | float = 1.0

    @staticmethod
    def of(hearing: Hearing, frame_s: float) -> Frames:
        rate, noise = hearing.signal.rate, hearing.noise
        size = NODES_PER_FRAME * fast_size(max(round(frame_s * rate), _LEAST_FRAME) // NODES_PER_FRAME)
        low, high = (round(hertz * size / rate) for hertz in hearing.range_hz)
        bins = slice(min(low, size // 2), high + 1)
        return Frames(hearing, size, bins, hearing.passband(noise.hertz) ** 2 * (noise.unit / hearing.unit) ** 2)

    @property
    def unit(self) -> float:
        return self.hearing.unit

    @property
    def hertz(self) -> np.ndarray:
        return np.fft.rfftfreq(self.size, 1 / self.hearing.signal.rate)[self.bins]

    def power(self, frames: np.ndarray) -> np.ndarray:
        """As (frames, bins)."""
        return periodograms(frames, hann(self.size).astype(np.float32))[:, self.bins]

    def samples(self, start: int, stop: int) -> np.ndarray:
        return (self.hearing.signal.read(start, stop) / self.unit).astype(np.float32, copy=False)

    def around_nodes(self, start: int, stop: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The power at a span of nodes, the background in each of the noise's frames there, and each node's frame."""
        hop, half, noise_size = self.size // NODES_PER_FRAME, self.size // 2, self.hearing.noise.size
        power = self.power(framed(self.samples(start * hop - half, (stop - 1) * hop + half), self.size, hop))
        places = np.arange(start, stop) * hop // noise_size
        first = places[0] - _UNSURE_FRAMES
        background = self.background((np.arange(first, places[-1] + 1 + _UNSURE_FRAMES) + 0.5) * noise_size)
        return power, running_highest(background.T, _UNSURE_FRAMES).T, places - first

    def under_their_dips(self, edits: np.ndarray) -> Frames:
        """With the background of each bin lowered to its dips, as far as they are deeper than noise or a buzz has."""
        signal, hop, excerpts = self.hearing.signal, self.size // NODES_PER_FRAME, []
        unedited = replace(self, hearing=self.hearing._replace(signal=signal.without(edits)))
        for span in spread(max(signal.frames // hop, 1), _EXCERPT_NODES):
            power, background, places = unedited.around_nodes(*span)
            excerpts.append((power / background[places])[power[:, 0] >= 0])
        if not len(ratios := np.concatenate(excerpts).clip(max=_CLEAR_RATIO)):
            return self
        slow_terms = math.ceil(2 * len(ratios) * hop / signal.rate / PITCH_S)
        slow = fft.idct(fft.dct(ratios, axis=0)[:slow_terms], n=len(ratios), axis=0)
        dips, slow_dips = np.quantile([running_mean(ratios, _DIP_NODES, axis=0), slow], _DIP_SHARE, axis=1)
        as_noise = np.maximum(dips / _DIP_DEPTH, slow_dips / _BUZZ_DEPTH) ** 3
        as_noise = running_lowest(as_noise, _LEAKED_BINS)
        return replace(self, shares=np.maximum(as_noise, _OVER_DIPS * dips).clip(max=1))

    def background(self, samples: np.ndarray) -> np.ndarray:
        """At rising sample numbers, as (samples, bins)."""
        return self._seen(self.hearing.noise.spectra_at(samples))

    @cached_property
    def weights(self) -> np.ndarray:
        """From 0 to 1, for each bin. The skirts of a loud bin flicker with it, so they are turned down too."""
        background = self._seen(self.hearing.noise.mean_spectrum / self.hearing.noise.unit**2)
        return 1 / (1 + (running_highest(background, 1) / (_LOUD_BIN * _typical(background))) ** 2)

    @property
    def width_hz(self) -> float:
        """Of flat noise whose rare peaks are as high as the weighted background's, if that is Gaussian.

        Those go by the third cumulant. A faint, narrow rumble adds little to the variance, yet makes the peaks.
        """
        noise, weights, size = self.hearing.noise, np.zeros(self.size // 2 + 1), _OVERSAMPLING * self.size
        weights[self.bins] = self.weights
        # Each frequency counts through all the bins that it leaks into.
        leaked = np.fft.rfft(np.tile(np.fft.irfft(weights), _OVERSAMPLING) * taper_correlation(hann(self.size), size))
        gains = np.interp(noise.hertz, np.fft.rfftfreq(size, 1 / noise.rate), leaked.real.clip(0)) * self.gains
        spectrum = gains * noise.mean_spectrum / noise.unit**2 + _SILENCE * gains / gains.max(initial=_SILENCE)
        return float(noise.hertz[1] * (spectrum.sum() * (spectrum**2).sum() + 1e-300) / ((spectrum**3).sum() + 1e-300))

    def _seen(self, spectra: np.ndarray) -> np.ndarray:
        seen = expected_periodogram(spectra * self.gains, hann(self.size))[..., self.bins]
        return (seen * self.shares + _SILENCE).astype(np.float32)


def _typical(background: np.ndarray) -> np.ndarray:
    """The median bin's, unless most of the spectrum is empty, as after resampling or an MP3's low-pass."""
    ordered, count = np.sort(background, axis=-1), background.shape[-1]
    return np.maximum(ordered[..., count // 2], _EMPTY * ordered[..., int(_OCCUPIED_FROM * count)])[..., None]


class Nodes(NamedTuple):
    """The weighted power and its background, and a tone's power over its own. A gap holds noise.

    `lost` is what the weights took from power that stood clear of the background.
    """

    power: np.ndarray
    noise: np.ndarray
    tone: np.ndarray
    lost: np.ndarray


@dataclass(frozen=True)
class Contrast:
    """A node of noise has `count` degrees of freedom."""

    frames: Frames
    grid: Grid
    nodes: Spool
    count: float

    @staticmethod
    def of(frames: Frames, work: Workspace) -> Contrast:
        signal = frames.hearing.signal
        grid = Grid(signal.frames, signal.rate, frames.size // NODES_PER_FRAME)
        blocks = sample_blocks(grid.nodes, frames.size // 2, least=16 * _TONE_NODES)
        nodes = Spool.of(lambda span: np.column_stack(_pooled(frames, span)), blocks, work, "listening")
        return Contrast(frames, grid, nodes, frames.width_hz * grid.step_s)

    def read(self, start: int, stop: int) -> Nodes:
        return Nodes(*self.nodes.read(start, stop).T)

    def ratios(self, start: int, stop: int) -> np.ndarray:
        """As two rows: for a broad sound, and for a tone."""
        power, noise, tone, _ = self.read(start, stop)
        return np.array([power / noise, tone], float)

    def decibels(self, start: int, stop: int, width: int) -> np.ndarray:
        """The greater of the two ratios, under a triangle of this half-width."""
        ratios = running_mean(self.ratios(start - width, stop + width), width)[:, width:-width]
        return 10 * np.log10(ratios.max(axis=0) + _SILENCE)

    def envelopes(self, work: Workspace) -> Envelopes:
        """The RMS, less the background."""
        width = NODES_PER_FRAME

        def logs_in(span: Span) -> np.ndarray:
            power, noise, _, lost = self.read(span[0] - width, span[1] + width)
            excess = np.maximum(running_mean(power - noise + lost, width), _LEAST_EXCESS * noise)[width:-width]
            return np.log(excess, dtype=np.float64)[:, None] / 2

        logs = Spool.of(logs_in, node_blocks(self.grid.nodes), work)
        timescale_s = FRAMES_PER_TIMESCALE * self.frames.size / self.grid.rate
        return Envelopes(self.grid, {"centre": logs}, self.frames.unit, (timescale_s,))

    def noise_power(self, start: int, stop: int) -> np.ndarray:
        """In the input's units. What the weights took from the sound, they took from its background too."""
        power, noise, _, lost = running_mean(np.array(self.read(start, stop), float), NODES_PER_FRAME)
        return noise * (1 + lost / np.maximum(power, noise)) * self.frames.unit**2

    def weighed(self) -> Signal:
        """The sound with its loud background turned down. The filter is as short as a frame, and has no delay."""
        signal, reach = self.frames.hearing.signal, self.frames.size // 2
        gains = np.ones(reach + 1)
        gains[self.frames.bins] = np.sqrt(self.frames.weights)
        taps = np.roll(np.fft.irfft(gains), reach) * np.hanning(2 * reach + 1)[:-1]

        def fetch(start: int, stop: int) -> np.ndarray:
            spectrum, size, lead = transform(signal, start, stop, 4 * reach)
            samples = fft.irfft(spectrum * fft.rfft(taps.astype(signal.dtype), size), size)
            samples = np.roll(samples, -lead - reach)[: stop - start]
            return np.where(signal.missing(start, stop), np.nan, samples) if signal.has_gaps else samples

        return replace(signal, fetch=fetch)


def _pooled(frames: Frames, core: Span) -> Nodes:
    half = frames.size // 2
    power, background, places = frames.around_nodes(core[0] - _TONE_NODES, core[1] + _TONE_NODES)
    weights = frames.weights
    noise = np.einsum("f,tf->t", weights, background)[places]
    if (missing := np.isnan(power[:, 0])).any():
        power[missing] = background[places[missing]]
    # A loud bin is weighed down here too, for the hum or rumble in it flickers as a tone would.
    ratios = power * (weights / np.maximum(background, _typical(background)))[places]
    ratios = running_mean(running_mean(ratios, _TONE_NODES, axis=0), _TONE_BINS, axis=1)
    # A tone must stand over the rest of its own frame too, so that a click or a scratch does not count as one.
    tone = ratios.max(axis=1) / (_TONE_CHANCE * np.exp(np.log(ratios + _SILENCE).mean(axis=1).clip(0)))
    weighted = np.einsum("f,tf->t", weights, power)
    lost = np.einsum("f,tf->t", 1 - weights, (power - (_CLEAR_RATIO * background)[places]).clip(0))
    kept = slice(_TONE_NODES, -_TONE_NODES)
    return Nodes(weighted[kept] / half, noise[kept] / half, tone[kept], lost[kept] / half)
