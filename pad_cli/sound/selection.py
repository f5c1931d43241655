"""Which samples of a recording are demodulated: the excerpt, the channels and the gaps. Files and arrays share it."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from pad_cli.errors import InputError
from pad_cli.numerics.pooling import count_beyond
from pad_cli.numerics.signals import Signal
from pad_cli.options.settings import MOST_CHANNELS, Settings
from pad_cli.sound import slips

# Envelopes are written as float32, and their peaks must fit too.
_LARGEST_SAMPLE = 1e32
_HIGHEST_RATE = 1e7
# Long enough for a low band to stop ringing.
_LEAD_S = 0.25
# A length that was read to three digits may be this many times the true one.
_ROUNDED_UP = 1.005


@dataclass(frozen=True)
class Recording:
    """The channels of an excerpt that starts at frame `first` of its file, and where to measure its noise.

    `lead` is a little of what comes before the excerpt, if onsets need that. `file_frames` is the whole file's length,
    which for a compressed one is only what its header says.
    """

    channels: Sequence[Signal]
    first: int = 0
    warnings: list[str] = field(default_factory=list)
    noise: Recording | None = None
    lead: Recording | None = None
    file_frames: int = 0

    @property
    def rate(self) -> float:
        return self.channels[0].rate

    @property
    def frames(self) -> int:
        return self.channels[0].frames

    @property
    def start_s(self) -> float:
        return self.first / self.rate

    @property
    def duration_s(self) -> float:
        return self.frames / self.rate

    @property
    def channels_with_noise(self) -> list[tuple[Signal, Signal | None]]:
        """Each channel, and where to measure its noise. One channel of noise serves them all."""
        return list(zip(self.channels, itertools.cycle(self.noise.channels if self.noise else [None])))

    def in_memory(self) -> Recording:
        """A copy, which outlives its file and any change to its array."""
        noise, lead = (part and part.in_memory() for part in (self.noise, self.lead))
        return replace(self, channels=[signal.in_memory() for signal in self.channels], noise=noise, lead=lead)

    @property
    def described(self) -> dict[str, float]:
        return {"sample_rate": self.rate, "frames": self.frames, "start_s": self.start_s, "duration_s": self.duration_s}


def check_layout(channels: int, rate: float, settings: Settings) -> None:
    if not 0 < rate <= _HIGHEST_RATE:
        raise InputError(f"a sample rate of {rate:g} Hz is outside the range up to {_HIGHEST_RATE:g} Hz")
    if isinstance(settings.channel, int) and settings.channel > channels:
        raise InputError(f"there is no channel {settings.channel}; it has {channels}, counted from 1")
    if channels > MOST_CHANNELS:
        raise InputError(f"{channels} channels are more than the {MOST_CHANNELS} that pad takes; split them up")


def excerpt_span(frames: int, rate: float, settings: Settings) -> tuple[int, int]:
    """With its lead, which `select` parts from it."""
    if not frames:
        raise InputError("it has no samples")
    first = round((settings.start or 0) * rate)
    if first >= frames:
        raise InputError(f"start {settings.start:g} s is past its end, at {frames / rate:g} s")
    last = min(first + max(round(settings.duration * rate), 1), frames) if settings.duration else frames
    return max(first - math.ceil(_LEAD_S * rate) * settings.onsets, 0), last


def noise_settings(settings: Settings) -> Settings:
    """The settings that select what `noise_from` names: a stretch of the same file, or all of another."""
    if isinstance(settings.noise_from, tuple):
        start_s, end_s = settings.noise_from
        return replace(settings, start=start_s, duration=end_s - start_s, noise_from=None)
    return replace(settings, start=None, duration=None, gaps=None, channel=None, track=None, noise_from=None)


def with_noise(recording: Recording, open_noise: Callable[[], Recording], settings: Settings) -> Recording:
    """One channel of noise serves all of the recording's."""
    try:
        noise = open_noise()
    except InputError as error:
        raise InputError(f"noise-from: {error}") from None
    end_s = noise.start_s + noise.duration_s
    if isinstance(settings.noise_from, tuple) and settings.noise_from[1] > _ROUNDED_UP * end_s:
        raise InputError(
            f"noise-from ends at {settings.noise_from[1]:g} s, but the recording ends at {end_s:g} s; "
            "a bare number is seconds, so write milliseconds as in 0-500ms"
        )
    if len(noise.channels) > 1 and isinstance(settings.noise_from, str):
        check_layout(len(noise.channels), noise.rate, settings)
        noise = select(noise, Settings(channel=settings.channel))
    if len(noise.channels) not in (1, len(recording.channels)):
        raise InputError(f"noise-from has {len(noise.channels)} channels, but this has {len(recording.channels)}")
    if noise.rate < recording.rate:
        raise InputError(f"noise-from has a sample rate of {noise.rate:g} Hz, which is below this one's")
    return replace(recording, noise=noise)


def select(recording: Recording, settings: Settings) -> Recording:
    """The chosen channels, with gaps missing. Reading them fails on a sample that is not a usable number."""
    channels, rate, warnings = list(recording.channels), recording.rate, list(recording.warnings)
    if isinstance(settings.channel, int):
        channels = [channels[settings.channel - 1]]
    warnings += slips.clipping(channels)
    if settings.channel == "mix":
        warnings += slips.cancelling(channels)
        channels = [replace(channels[0], fetch=lambda *span: np.mean([c.fetch(*span) for c in recording.channels], 0))]

    gaps = []
    if isinstance(settings.gaps, tuple):
        gaps = [(round(a * rate) - recording.first, round(b * rate) - recording.first) for a, b in settings.gaps]
        end = max(recording.file_frames - recording.first, recording.frames) if settings.duration else recording.frames
        if late := sum(start >= end for start, _ in gaps):
            warnings.append(f"{late} of the gaps start after its end; gaps are in seconds")

    def checked(signal: Signal) -> Signal:
        def fetch(start: int, stop: int) -> np.ndarray:
            samples = signal.fetch(start, stop)
            if count_beyond(samples, _LARGEST_SAMPLE):
                bad = (
                    np.abs(samples) >= _LARGEST_SAMPLE if settings.gaps == "nan" else ~(abs(samples) < _LARGEST_SAMPLE)
                )
                for first, last in gaps:
                    bad[max(first - start, 0) : max(last - start, 0)] = False
                if bad.any():
                    value, time_s = samples[bad.argmax()], (recording.first + start + bad.argmax()) / rate
                    cause, cure = ("NaN", "--gaps nan") if np.isnan(value) else (f"{value:g}", "--gaps around it")
                    raise InputError(f"the sample at {time_s:.6g} s is {cause}; to treat it as missing, give {cure}")
            return samples

        return replace(signal, fetch=fetch, has_gaps=settings.gaps == "nan").without(gaps)

    channels, lead = list(map(checked, channels)), max(round((settings.start or 0) * rate) - recording.first, 0)
    if not lead:
        return replace(recording, channels=channels, warnings=warnings)
    before, after = ([channel.excerpt(*span) for channel in channels] for span in ((0, lead), (lead, recording.frames)))
    return Recording(after, recording.first + lead, warnings, lead=Recording(before, recording.first))
