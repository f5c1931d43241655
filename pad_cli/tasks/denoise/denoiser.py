"""Taking noise out of a sound, in every bin of its spectrogram.

Each bin has an envelope of its own, too noisy to be told from that bin alone. So a first pass judges it by its
neighbours in time and in frequency. That result's spectrogram, in longer frames, then sets a Wiener filter.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from pad_cli.background.drift import drift_hz_of
from pad_cli.background.noise import Noise, estimate_noise
from pad_cli.background.separation import given_noise, separate
from pad_cli.numerics.running import Ends, opening, running_mean
from pad_cli.numerics.signals import Signal
from pad_cli.numerics.spectrogram import analysed, expected_power, fast_size, power_of, synthesised
from pad_cli.numerics.workspace import Span, Workspace, spans
from pad_cli.tasks.calls import Call
from pad_cli.tasks.events.contrast import stands_in_silence
from pad_cli.tasks.events.weighting import USUAL_RESOLUTION_S
from pad_cli.tasks.result import NewSound

# A frame parts a voice's harmonics. Past audio rates the sounds are briefer, so it keeps to so many samples.
_FRAME_S, _FRAME_RANGE = 0.032, (64, 2048)
BLOCK_SAMPLES = 1 << 18
# The first gain's log-odds: a constant, and weights for the log power over the noise in a small patch, along the bin,
# and across many bins. They give the least squared error on speech in white and pink noise.
_BIAS, _PATCH, _ALONG, _ACROSS, _LEAST_POWER = -4.9, 1.0, 1.2, 1.9, 0.3
# Half-widths, in frames and in bins.
_PATCH_WIDTH, _ALONG_FRAMES, _ACROSS_BINS = 2, 4, 12
# A little of the noise is left, 24 dB down. It masks the ripples that would otherwise be heard as tones.
_LEAST_GAIN = 0.06
# A ripple that stands alone is dropped: the gain fades as the power around it falls between these ratios to the noise.
_AROUND_FRAMES, _PEOPLED, _EMPTY = 8, 1.8, 1.1
# Noise is taken to be at least this share of the sound's power, for below that a frame's own leakage would be measured.
_FAINTEST = 1e-6

# The noise's level is followed in parts of the spectrum with these shares of the bins, once in so many frames.
_PART_EDGES, _READING_FRAMES = (0, 1 / 8, 5 / 16, 5 / 8, 1), 4
# Sound seldom fills the quietest quarter of a part's bins, where noise has this share of its mean.
_QUIET_SHARE, _QUIET_LEVEL = 0.25, 0.62
# A level is noise if it lasts so many readings each way in one part, or the fewer in all parts at once.
_LASTING, _LASTING_EVERYWHERE = 16, 4
# It is then corrected, over this many frames each way, by the patches that are under so many times that level. Those
# of pure noise keep the given share of its power, and with fewer of them than the last share it stands as it is.
_CORRECTING_FRAMES, _NOISE_LIKE, _KEPT_SHARE, _LEAST_SHARE = 24, 2.2, 0.95, 0.2
_MARGIN_FRAMES = 2 * _CORRECTING_FRAMES


def run(call: Call) -> NewSound:
    recording, settings, work = call.recording, call.settings, call.work
    drift_hz = drift_hz_of(settings, recording.rate)
    denoisers, channels, warnings = [], [], list(recording.warnings)
    for signal, noise_source in recording.channels_with_noise:
        sound = separate(signal, drift_hz, work)
        given = given_noise(noise_source, settings.noise, signal.rate, drift_hz, work)
        if not given and stands_in_silence(sound, USUAL_RESOLUTION_S):
            given = Noise.white(0.0, signal.rate)
        noise = given or estimate_noise(sound.unedited, work)
        denoiser = Denoiser(sound.signal, noise, max(sound.rms, math.sqrt(noise.power_through(noise.hertz))))
        denoisers.append(denoiser if given else denoiser.following(sound.unedited, work))
        channels.append({"offset": sound.offset, "noise": math.sqrt(noise.power_through(noise.hertz))})
        warnings += [noise.warning] if noise.warning else []

    def block(span: Span) -> np.ndarray:
        return np.column_stack([d.read(*span) + c["offset"] for d, c in zip(denoisers, channels, strict=True)])

    record = {"input": recording.described, "channels": channels, "warnings": list(dict.fromkeys(warnings))}
    return NewSound(call, work.map(block, denoisers[0].spans(), "denoising"), record)


@dataclass(frozen=True)
class Denoiser:
    """`scale` is about the sound's RMS. With `levels`, as (readings, parts), the noise changes by those factors."""

    signal: Signal
    noise: Noise
    scale: float
    levels: np.ndarray | None = None

    @cached_property
    def size(self) -> int:
        return 4 * fast_size(int(np.clip(_FRAME_S * self.signal.rate, *_FRAME_RANGE)) // 4)

    def spans(self) -> list[Span]:
        return spans(self.signal.frames, max(BLOCK_SAMPLES // self.size, 1) * self.size)

    def following(self, unedited: Signal, work: Workspace) -> Denoiser:
        """With the noise's level measured all along the sound."""
        length, usual = _READING_FRAMES * self.size, self._noise_powers[self.size]

        def read(span: Span) -> np.ndarray:
            samples = unedited.read(span[0] * length, span[1] * length) / self.scale
            power = power_of(analysed(samples, self.size, self.size)).reshape(-1, _READING_FRAMES, len(usual))
            parts = np.split(power.mean(axis=1) / usual, self._part_bins[1:-1], axis=1)
            return np.column_stack([np.sort(part)[:, int(_QUIET_SHARE * part.shape[1])] for part in parts])

        blocks = spans(max(unedited.frames // length, 1), max(BLOCK_SAMPLES // length, 1))
        levels = np.concatenate(list(work.map(read, blocks, "measuring"))) / _QUIET_LEVEL
        if not (shown := np.flatnonzero(np.isfinite(levels[:, 0]))).size:
            return self
        lasting = opening(levels[shown].T, _LASTING)
        everywhere = opening(levels[shown].min(axis=1), _LASTING_EVERYWHERE)
        followed = [np.interp(np.arange(len(levels)), shown, part) for part in np.maximum(lasting, everywhere)]
        return replace(self, levels=np.column_stack(followed).clip(1e-12))

    def read(self, start: int, stop: int) -> np.ndarray:
        size, hop = self.size, self.size // 2
        first, last = (start // size) * size - _MARGIN_FRAMES * hop, -(-stop // size) * size + _MARGIN_FRAMES * hop
        samples = self.signal.read(first, last)
        missing = np.isnan(samples)
        samples = np.where(missing, 0, samples / self.scale).astype(np.float32)

        spectra = analysed(samples, size)
        ratios = power_of(spectra) / self._noise_powers[size]
        levels = self._levels(ratios, first + hop * (1 + np.arange(len(spectra))))
        ratios /= self._spread(levels, size)
        pilot = synthesised(spectra * _first_gains(ratios))

        # Every other short frame shares its centre with a long one.
        power, noise = (
            power_of(analysed(pilot, 2 * size)),
            self._noise_powers[2 * size] * self._spread(levels[1::2], 2 * size),
        )
        cleaned = synthesised(analysed(samples, 2 * size) * np.maximum(power / (power + noise), _LEAST_GAIN))
        kept = slice(start - first, stop - first)
        return np.where(missing[kept], 0, cleaned[kept].astype(self.signal.dtype) * self.scale)

    @cached_property
    def _noise_powers(self) -> dict[int, np.ndarray]:
        """In each bin, by the size of the frame."""
        powers = {}
        for size in (self.size, 2 * self.size):
            density = np.interp(np.fft.rfftfreq(2 * size, 1 / self.signal.rate), self.noise.hertz, self.noise.density)
            power = expected_power(density * self.signal.rate / (2 * self.scale**2), size)
            powers[size] = np.maximum(power, _FAINTEST * size / 2).astype(np.float32)
        return powers

    @cached_property
    def _part_bins(self) -> np.ndarray:
        return np.round(np.multiply(_PART_EDGES, self.size // 2 + 1)).astype(int)

    def _spread(self, levels: np.ndarray, size: int) -> np.ndarray:
        """From (frames, parts) to (frames, bins)."""
        middles = (self._part_bins[1:] + self._part_bins[:-1]) / 2 * size / self.size
        weights = np.array([np.interp(np.arange(size // 2 + 1), middles, row) for row in np.eye(len(middles))])
        return np.einsum("fp,pb->fb", levels.astype(np.float32), weights.astype(np.float32))

    def _levels(self, ratios: np.ndarray, centres: np.ndarray) -> np.ndarray:
        """As (frames, parts), for frames centred on these samples."""
        if self.levels is None:
            return np.ones((len(ratios), len(_PART_EDGES) - 1))
        readings = centres / (_READING_FRAMES * self.size) - 0.5
        near = np.arange(max(math.floor(readings[0]), 0), min(math.ceil(readings[-1]) + 1, len(self.levels)))
        near = near if len(near) else np.array([len(self.levels) - 1])
        levels = np.column_stack([np.interp(readings, near, part) for part in self.levels[near].T])
        relative = ratios / self._spread(levels, self.size)
        like_noise = (_patches(relative) < _NOISE_LIKE) & (relative > 0)
        total, count = (
            blurred(
                np.add.reduceat(part, self._part_bins[:-1], axis=1) / np.diff(self._part_bins), _CORRECTING_FRAMES, 0
            )
            for part in (relative * like_noise, like_noise.astype(np.float32))
        )
        trust = (count / _LEAST_SHARE).clip(max=1) ** 2
        return levels * (1 - trust + trust * total / (_KEPT_SHARE * count + 1e-9)).clip(0.5, 2)


def _patches(ratios: np.ndarray) -> np.ndarray:
    return blurred(blurred(ratios, _PATCH_WIDTH, 0), _PATCH_WIDTH, 1)


def _first_gains(ratios: np.ndarray) -> np.ndarray:
    log_odds = _PATCH * np.log(_patches(ratios) + _LEAST_POWER) + _BIAS
    log_odds += _ALONG * np.log(blurred(ratios, _ALONG_FRAMES, 0) + _LEAST_POWER)
    log_odds += _ACROSS * blurred(blurred(np.log(ratios + 1), _PATCH_WIDTH, 0), _ACROSS_BINS, 1)
    around = blurred(blurred(ratios, _AROUND_FRAMES, 0), _ACROSS_BINS, 1)
    return ((around - _EMPTY) / (_PEOPLED - _EMPTY)).clip(0, 1) / (1 + np.exp(-log_odds))


blurred = partial(running_mean, ends=Ends.REPEATED)
