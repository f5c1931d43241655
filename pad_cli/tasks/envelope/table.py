"""Envelopes as a table at any rate: join the channels, compress, take onsets, add up the bands, and then resample."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pad_cli.errors import InputError
from pad_cli.model.envelopes import INTERVAL_SDS, Curve, Envelopes
from pad_cli.numerics.interpolation import FILTER_REACH, decimate
from pad_cli.numerics.workspace import Span, sample_blocks
from pad_cli.options.settings import BASELINES, Settings

# An envelope has next to nothing above 2.5 times its cut-off.
_ROWS_PER_TIMESCALE = 5
# From few samples, the mode of a log-envelope falls short by about this many times its variance.
_MODE_BIAS = 0.7
# Even a single lane has about so many values worked out for each node.
_LEAST_WIDTH = 8
# The anti-alias filter spans 32 rows, and must fit in memory.
_LONGEST_FILTER_NODES = 1 << 21
# Sensor traces may be brought up to an EEG's rate, but audio has no more to tell than its samples.
_HIGHEST_RATE_HZ = 10_000
# In decibels, a rise counts only from this share of the loudest band's RMS, or silence would decide every onset.
_QUIETEST_RISE = 1e-3
# An excerpt starts with an onset in a band that is this many times as loud as just before. Less may be its wander.
_LEAST_STEP = 2.0


def table_rate(settings: Settings, timescale_s: float, sample_rate: float) -> float:
    """The given rate, or the least round one that holds an envelope of this time-scale, up to the sample rate."""
    if settings.rate:
        return settings.rate
    least = _ROWS_PER_TIMESCALE / timescale_s * (1 - 1e-9)
    exponent = math.floor(math.log10(least))
    rates = (float(f"{digits}e{exponent}") for digits in (1, 2, 2.5, 4, 5, 8, 10))
    return min(next(rate for rate in rates if rate >= least), sample_rate)


def column_names(settings: Settings) -> list[str]:
    ends = [""] if settings.method in BASELINES else ["", "_lower", "_upper"]
    onsets = [f"{level}_onsets".removeprefix("envelope_") for level in settings.level_names]
    return [level + end for level in settings.level_names for end in ends] + onsets * settings.onsets


@dataclass(frozen=True)
class Table:
    """`channels` has each channel's envelopes, by band, and `before` their RMS before the start, if not 0."""

    channels: Sequence[Sequence[Envelopes]]
    settings: Settings
    rate: float
    start_s: float = 0.0
    before: np.ndarray | None = None

    def check(self) -> None:
        for grid in (bands[0].grid for bands in self.channels):
            if self.rate > max(grid.rate, _HIGHEST_RATE_HZ):
                raise InputError(f"rate {self.rate:g} Hz is above the sample rate of {grid.rate:g} Hz; lower it")
            if min(2 * FILTER_REACH / (self.rate * grid.step_s), grid.nodes) > _LONGEST_FILTER_NODES:
                raise InputError(f"rate {self.rate:g} Hz is too low for so fast an envelope; give a slower timescale")

    @cached_property
    def rows(self) -> int:
        grid = self.channels[0][0].grid
        return round(grid.frames * self.rate / grid.rate)

    @cached_property
    def names(self) -> list[str]:
        """The columns after `time_s`."""
        return column_names(self.settings)

    @property
    def headings(self) -> list[str]:
        """Of all the columns, with bands and channels side by side."""
        tags = [[f"_{tag}{k + 1}" for k in range(size)] for tag, size in self.axes.items()]
        return ["time_s", *("".join(parts) for parts in itertools.product(self.names, *tags))]

    @cached_property
    def axes(self) -> dict[str, int]:
        """The sizes of a column's axes after time, by the tag that they get in a CSV."""
        bands = {"b": self.settings.bands} if self.settings.bands and not self.settings.sum_bands else {}
        return bands | ({"ch": len(self._sources)} if len(self._sources) > 1 else {})

    def spans(self) -> list[Span]:
        period, lanes = max(source.period for source in self._sources), len(self.channels) * len(self.channels[0])
        width = math.ceil(max(period, 1) * max(lanes, _LEAST_WIDTH))
        return sample_blocks(self.rows, width, least=8 * FILTER_REACH)  # Or most of the filtering would be of margins.

    def times(self, start: int, stop: int) -> np.ndarray:
        return self.start_s + np.arange(start, stop) / self.rate

    def block(self, span: Span) -> np.ndarray:
        """Rows as (time, column, band, channel), with absent axes left out."""
        by_channel = np.stack([source.rows(span) for source in self._sources], axis=-1)
        return by_channel.transpose(2, 1, 0, 3).reshape(span[1] - span[0], len(self.names), *self.axes.values())

    def columns(self) -> dict[str, np.ndarray]:
        """The whole table, by name."""
        values = np.empty((len(self.names), self.rows, *self.axes.values()))
        for span in self.spans():
            values[:, slice(*span)] = self.block(span).swapaxes(0, 1)
        return {"time_s": self.times(0, self.rows), **dict(zip(self.names, values, strict=True))}

    @cached_property
    def _sources(self) -> list[_Source]:
        count = len(self.channels)
        before = np.zeros((count, len(self.channels[0]))) if self.before is None else self.before
        groups = [slice(0, count)] if self.settings.join_channels else [slice(k, k + 1) for k in range(count)]
        return [
            _Source(self.channels[group], np.sqrt(np.mean(before[group] ** 2, axis=0)), self.settings, self.rate)
            for group in groups
        ]


@dataclass(frozen=True)
class _Source:
    """One channel of the table, from one or more of the sound's. Arrays are (bands, levels or columns, positions)."""

    channels: Sequence[Sequence[Envelopes]]
    before: np.ndarray
    settings: Settings
    rate: float

    @cached_property
    def finest(self) -> Envelopes:
        """Positions count its nodes."""
        return min((bands[0] for bands in self.channels), key=lambda envelopes: envelopes.grid.hop)

    @property
    def period(self) -> float:
        return 1 / (self.rate * self.finest.grid.step_s)

    @property
    def power(self) -> float:
        return self.settings.power or 1.0

    def rows(self, span: Span) -> np.ndarray:
        positions = np.arange(*span) * self.period
        rows = self._resampled(self._curves, positions)
        if self.finest.has_interval:  # The three curves ring differently between the nodes.
            centre, lower, upper = (rows[:, k::3] for k in range(3))
            lower[:], upper[:] = np.minimum(lower, centre), np.maximum(upper, centre)
        if self.settings.decibels:
            rows = 20 / self.power * np.log10(rows)
        return np.concatenate([rows, self._onsets(span, positions)], axis=1) if self.settings.onsets else rows

    def _resampled(self, at: Callable[[np.ndarray], np.ndarray], positions: np.ndarray) -> np.ndarray:
        # At the usual rate an envelope with a time-scale has nothing to alias, and rows are its exact values.
        if self.period <= 1 or self.rate * min(self.finest.timescales_s, default=0) > 0.999 * _ROWS_PER_TIMESCALE:
            return at(positions)
        first = max(math.floor(positions[0] - FILTER_REACH * self.period), 0)
        values = at(
            np.arange(first, min(math.ceil(positions[-1] + FILTER_REACH * self.period) + 1, self.finest.grid.nodes))
        )
        rows = decimate(values.reshape(-1, values.shape[-1]).T, positions - first, self.period)
        return rows.T.reshape(*values.shape[:-1], -1)

    def _values(self, positions: np.ndarray, curve: Curve = "centre") -> np.ndarray:
        """Compressed. Channels are joined by their mean power."""

        def of(bands: Sequence[Envelopes], power: float) -> np.ndarray:
            own = (
                positions if bands[0].grid == self.finest.grid else positions * self.finest.grid.hop / bands[0].grid.hop
            )
            return np.array([band.values_at(own, curve, power) for band in bands])

        if len(self.channels) == 1:
            return of(self.channels[0], self.power)
        return np.mean([of(bands, 2) for bands in self.channels], axis=0) ** (self.power / 2)

    def _curves(self, positions: np.ndarray) -> np.ndarray:
        ends: list[Curve] = ["lower", "upper"] if self.finest.has_interval else []
        centres = self._values(positions)
        curves = [centres, *(self._values(positions, end) for end in ends)]
        if self.settings.sum_bands and len(centres) > 1:
            bias = _MODE_BIAS / self.power * (self.settings.method == "map")
            curves = [
                sums[None]
                for sums in (
                    centres.sum(axis=0),
                    *(_interval_of_sum(centres, curves[1], curves[2], bias) if ends else []),
                )
            ]
        return np.stack(curves, axis=2).reshape(len(curves[0]), -1, len(positions))

    def _onsets(self, span: Span, positions: np.ndarray) -> np.ndarray:
        """Each band is rectified by itself, so that a new note at the same level has an onset."""
        step_s = self.finest.grid.step_s
        if self.finest.timescales_s:
            has_edges = any(len(band.edges) for bands in self.channels for band in bands)

            def slopes(at: np.ndarray) -> np.ndarray:
                if at.dtype.kind == "i":  # At the nodes themselves: the mean of the rises to either side.
                    rises = np.diff(self._scaled(self._values(np.arange(at[0] - 1, at[-1] + 2)))).clip(0)
                    return self._summed(rises[..., 1:] + rises[..., :-1]) / (2 * step_s)
                nodes = self.period if has_edges else 1  # A jump must fall in some row.
                after, before = (self._scaled(self._values(at + side * nodes)) for side in (0.5, -0.5))
                return self._summed((after - before).clip(0)) / (nodes * step_s)

            onsets = self._resampled(slopes, positions)
        else:  # Hilbert's envelope is smooth only once it has been resampled.
            between = (np.arange(span[0], span[1] + 1) - 0.5).clip(0) * self.period
            onsets = self._summed(np.diff(self._scaled(self._resampled(self._values, between))).clip(0)) * self.rate
        shares = self._first_shares[slice(*span)]
        if len(shares):
            onsets[:, 0, : len(shares)] += self._summed(self._first_rise())[:, None] * shares * self.rate
        return onsets

    @cached_property
    def _first_shares(self) -> np.ndarray:
        """The rise at the very start takes the half time-scale that is left of it."""
        length = max(self.rate * min(self.finest.timescales_s, default=0) / 2, 1)
        shares = np.cos(np.pi / 2 * np.arange(math.ceil(length)) / length) ** 2
        return shares / shares.sum()

    def _first_rise(self) -> np.ndarray:
        """Of each band's fastest level."""
        first = self._values(np.arange(1))[:, :, 0]
        share = self.before**self.power / first.prod(axis=1)
        rise = self._scaled(first[:, 0]) - self._scaled(share * first[:, 0])
        return rise * (share < _LEAST_STEP**-self.power)

    def _scaled(self, values: np.ndarray) -> np.ndarray:
        if not self.settings.decibels:
            return values
        loudest = max(band.scale for bands in self.channels for band in bands)
        return 20 / self.power * np.log10(np.maximum(values, (_QUIETEST_RISE * loudest) ** self.power))

    def _summed(self, rises: np.ndarray) -> np.ndarray:
        if not self.settings.sum_bands:
            return rises
        return rises.sum(axis=0, keepdims=True) / (len(rises) if self.settings.decibels else 1)


def _interval_of_sum(centres: np.ndarray, lowers: np.ndarray, uppers: np.ndarray, bias: float) -> list[np.ndarray]:
    """The bands' errors are independent, and add as squares. Each is low by `bias` times its variance."""
    sds = np.minimum(np.log(np.minimum(centres / lowers, uppers / centres)) / INTERVAL_SDS, 1)
    middle = (centres * (1 + bias * sds**2)).sum(axis=0)
    below, above = (np.sqrt(np.sum((end - centres) ** 2, axis=0)) for end in (lowers, uppers))
    return [np.maximum(middle - below, lowers.sum(axis=0)), middle + above]
