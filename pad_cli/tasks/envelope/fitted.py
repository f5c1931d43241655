"""Every channel of a recording, fitted. This is the one path from samples to a result, for files and arrays."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pad_cli.errors import InputError
from pad_cli.numerics.signals import Grid, Signal
from pad_cli.numerics.workspace import Span, Workspace, sample_blocks, spans
from pad_cli.options.settings import Learned, Settings
from pad_cli.sound.banks import Filterbank
from pad_cli.sound.filtering import band_signals
from pad_cli.sound.selection import Recording
from pad_cli.sound.slips import beyond_the_sound
from pad_cli.tasks.envelope.channel import decompose
from pad_cli.tasks.envelope.decomposition import Decomposition, Parts
from pad_cli.tasks.envelope.describing import describe
from pad_cli.tasks.envelope.plan import Plan, plan_of
from pad_cli.tasks.envelope.table import Table, column_names, table_rate

# With shorter blocks, the time would go to the calls themselves. At a power of two, lanes would share cache lines.
_LEAST_BLOCK = 4000
# Bands get blocks this many times as large, or most of their filtering would be of margins.
_FILTERED_BLOCKS = 4
# With more, a plot's rows would be too low to read.
PLOTTED_CHANNELS = 4


@dataclass(frozen=True)
class Fit(ABC):
    """What is needed to write and to draw a fit.

    Attributes:
        record: Its part of the JSON record.
        widths: How many lanes each of its tracks has. The residual belongs to no band.
    """

    settings: Settings
    table: Table
    bank: Filterbank | None
    record: dict[str, Any]
    widths: dict[str, int]

    @property
    def grid(self) -> Grid:
        """For its frames, its rate and its duration."""
        return self.table.channels[0][0].grid

    @property
    def band_hz(self) -> np.ndarray | None:
        return self.bank.centres_hz if self.bank and self.settings.bands else None

    @property
    def plots_its_sound(self) -> bool:
        """Otherwise the product of its tracks is the sound."""
        return bool(self.settings.bands) or self.settings.noise is not None

    def spans(self) -> list[Span]:
        width = self.widths["carrier"] // (_FILTERED_BLOCKS if self.bank else 1)
        return sample_blocks(self.grid.frames, max(width, 1), _LEAST_BLOCK)

    def prepare(self) -> None:  # noqa: B027
        """Before every span is rendered."""

    @abstractmethod
    def render(self, span: Span) -> dict[str, np.ndarray]:
        """Each track as (samples, its width), the channels of a band side by side."""

    @abstractmethod
    def sound(self, channel: int, span: Span) -> np.ndarray:
        """With its noise, and all its bands together."""


@dataclass(frozen=True)
class Fitted(Fit):
    """It renders any span of the recording, so that writing streams."""

    recording: Recording
    channels: Sequence[Decomposition]

    @staticmethod
    def of(recording: Recording, settings: Settings, work: Workspace, intervals: bool = True) -> Fitted:
        """Without `intervals`, it has no table and no plot, and cannot be a cascade."""
        plans = _plans(recording, settings, intervals)
        channels = [
            decompose(signal, noise_source, plan, len(plans), work)
            for (signal, noise_source), plan in zip(recording.channels_with_noise, plans, strict=True)
        ]
        rate = table_rate(settings, min(channel.timescales_s[0] for channel in channels), recording.rate)
        before = (
            np.array(list(map(_rms_before, recording.lead.channels, channels, strict=True))) if recording.lead else None
        )
        table = Table([channel.envelopes for channel in channels], settings, rate, recording.start_s, before)
        table.check()
        widths = dict.fromkeys([*settings.level_names, "carrier"], len(channels) * (settings.bands or 1))
        widths |= {"residual": len(channels)} if any(channel.has_residual for channel in channels) else {}
        return Fitted(
            settings, table, plans[0].bank, _record(recording, settings, channels), widths, recording, channels
        )

    def prepare(self) -> None:
        if self.bank and self.spans()[0][1] < min(2 * self.bank.margin, self.grid.frames):
            for channel in self.channels:
                channel.split.keep_waves(channel.is_instantaneous)

    def sound(self, channel: int, span: Span) -> np.ndarray:
        own = self.channels[channel]
        samples = own.signal.fetch(*span) if self.settings.bands else own.split.waves(*span)[0]
        return np.nan_to_num(samples) if own.signal.has_gaps else samples

    def render(self, span: Span) -> dict[str, np.ndarray]:
        tracks = self.empty_tracks(span[1] - span[0])
        self.render_into(span, tracks)
        return tracks

    def empty_tracks(self, frames: int) -> dict[str, np.ndarray]:
        """Each lane lies in one piece."""
        dtype = self.recording.channels[0].dtype
        return {name: np.empty((frames, width), dtype, order="F") for name, width in self.widths.items()}

    def render_into(self, span: Span, tracks: Mapping[str, np.ndarray]) -> None:
        for index, channel in enumerate(self.channels):
            own = {name: track.T[index :: len(self.channels)] for name, track in tracks.items()}
            levels = [own[name] for name in self.settings.level_names]
            channel.render(*span, Parts(levels, own["carrier"], own["residual"][0] if "residual" in own else None))


@dataclass(frozen=True)
class Held(Fit):
    """A fit whose tracks are all in memory, each as (samples, its width). It no longer needs its input.

    `sounds` has what `sound` gives for each channel, if its plot needs that.
    """

    tracks: dict[str, np.ndarray]
    sounds: Sequence[np.ndarray]

    @staticmethod
    def of(fitted: Fitted, work: Workspace) -> Held:
        tracks = fitted.empty_tracks(fitted.grid.frames)

        def fill(run: list[Span]) -> None:
            for span in run:
                fitted.render_into(span, {name: track[slice(*span)] for name, track in tracks.items()})

        # Each thread takes one long stretch. Side by side, they would fault in the same fresh pages.
        fitted.prepare()
        blocks = fitted.spans()
        for _ in work.map(fill, [blocks[slice(*run)] for run in spans(len(blocks), -(-len(blocks) // work.threads))]):
            pass
        drawn = range(min(len(fitted.channels), PLOTTED_CHANNELS) if fitted.plots_its_sound else 0)
        sounds = [np.concatenate([fitted.sound(channel, span) for span in blocks]) for channel in drawn]
        return Held(fitted.settings, fitted.table, fitted.bank, fitted.record, fitted.widths, tracks, sounds)

    def render(self, span: Span) -> dict[str, np.ndarray]:
        return {name: track[slice(*span)].copy() for name, track in self.tracks.items()}

    def sound(self, channel: int, span: Span) -> np.ndarray:
        return self.sounds[channel][slice(*span)]


def _record(recording: Recording, settings: Settings, fitted: Sequence[Decomposition]) -> dict[str, Any]:
    channels, bank = [describe(channel, bool(settings.bands)) for channel in fitted], fitted[0].plan.bank
    prefix = "channel {}: " if len(channels) > 1 else ""
    warnings = recording.warnings + [
        prefix.format(number) + text for number, channel in enumerate(channels, 1) for text in channel["warnings"]
    ]
    slowest_s = 0 if settings.learns_timescales else max(fitted[0].envelopes[0].timescales_s, default=0)
    warnings += beyond_the_sound(slowest_s, settings.band_range, recording.duration_s, recording.rate)
    bands = bank.described if bank and settings.bands else {}
    return {"input": recording.described, **bands, "channels": channels, "warnings": warnings}


def _rms_before(lead: Signal, channel: Decomposition) -> np.ndarray:
    """Of each lane, over the last time-scale of what comes before the excerpt. A gap there says nothing."""
    bank, start = channel.plan.bank, max(lead.frames - round(channel.timescales_s[0] * lead.rate), 0)
    waves = band_signals(lead, bank, start, lead.frames) if bank else lead.fetch(start, lead.frames)[None]
    return np.nan_to_num(waves.std(axis=1), nan=np.inf)


def _plans(recording: Recording, settings: Settings, intervals: bool = True) -> list[Plan]:
    count, learned = len(recording.channels), settings.learned or (Learned(),)
    if len(learned) not in (1, count):
        raise InputError(f"the record has what was learned from {len(learned)} channels, but this has {count}")
    return [plan_of(settings, known, recording.rate, intervals) for known in learned] * (count // len(learned))


def least_table_values(recording: Recording, settings: Settings) -> float:
    """How many numbers the table will hold. Where its rate has yet to be learned, there is no telling."""
    levels = _plans(recording, settings)[0].model.levels(recording.rate)
    rate = table_rate(settings, levels[0].timescale_s if levels else recording.duration_s, recording.rate)
    lanes = (1 if settings.join_channels else len(recording.channels)) * (
        1 if settings.sum_bands else settings.bands or 1
    )
    return recording.duration_s * rate * len(column_names(settings)) * lanes
