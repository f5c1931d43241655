"""A demodulation as arrays."""

from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pad_cli.errors import InputError
from pad_cli.io.records import UNITLESS_WAV_GAIN, Record
from pad_cli.io.tables import check_mat_size
from pad_cli.io.wav import check_wav_channels
from pad_cli.model.envelopes import Curve, Envelopes, product
from pad_cli.numerics.workspace import Workspace, available_cores
from pad_cli.options.units import format_seconds
from pad_cli.tasks.calls import Call
from pad_cli.tasks.envelope import TABLE_FORMATS
from pad_cli.tasks.envelope.fitted import Fit, Fitted, Held, least_table_values
from pad_cli.tasks.envelope.plot import plot_decomposition
from pad_cli.tasks.envelope.writing import write_table, write_tracks
from pad_cli.tasks.result import TabularResult
from pad_cli.tasks.storing import Paths

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def run(call: Call) -> Result:
    recording, settings = call.recording, call.settings
    if call.streams:  # What could not be written is refused before the fit.
        check_wav_channels(len(recording.channels) * (settings.bands or 1) * ("wav" in settings.write))
        if "mat" in settings.write:
            check_mat_size(least_table_values(recording, settings))
        return Result(call, Fitted.of(recording, settings, call.work))
    if settings.bands:  # At the input's rate they are large, and often only their table is wanted.
        return Result(call, Fitted.of(recording.in_memory(), settings, call.work))
    return Result(call, Held.of(Fitted.of(recording, settings, call.work), call.work))


class Result(TabularResult):
    """samples = offset + envelope × carrier (+ residual). Arrays are (time, band, channel), absent axes left out.

    Attributes:
        band_hz: The bands' centres, or None.
        channels: For each channel, what a record holds: `offset`, `timescales_s`, `converged` and the rest.
        warnings: What the command would have said on standard error.
    """

    def __init__(self, call: Call, fit: Fit) -> None:
        super().__init__(call.job)
        self.sample_rate, self.band_hz = fit.grid.rate, fit.band_hz
        self.channels: list[dict[str, Any]] = fit.record["channels"]
        self.warnings: list[str] = fit.record["warnings"]
        self._fit, self._table = fit, fit.table
        self._channel_shape = [len(self.channels)] * call.has_channel_axis

    def __repr__(self) -> str:
        timescales = " and ".join(map(format_seconds, self.channels[0]["timescales_s"]))
        facts = [f"{format_seconds(self._fit.grid.duration_s)} at {self.sample_rate:g} Hz"]
        facts += [" at ".join(filter(None, [self.settings.method, timescales]))]
        counts = {"bands": self.settings.bands or 1, "channels": len(self.channels)}
        facts += [f"{count} {name}" for name, count in counts.items() if count > 1] + ["see warnings"] * bool(
            self.warnings
        )
        return f"<Result: {', '.join(facts)}>"

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_fit": self._held}

    @property
    def _held(self) -> Held:
        if isinstance(self._fit, Fitted):
            self._fit = Held.of(self._fit, Workspace(available_cores()))
        assert isinstance(self._fit, Held)
        return self._fit

    def _track(self, name: str) -> np.ndarray:
        bands = [self.settings.bands] if self.settings.bands and name != "residual" else []
        return self._held.tracks[name].reshape(-1, *bands, *self._channel_shape)

    @cached_property
    def envelopes(self) -> list[np.ndarray]:
        """The levels, fastest first. Their product is `envelope`, and only the slowest has the input's units."""
        return list(map(self._track, self.settings.level_names))

    @cached_property
    def carrier(self) -> np.ndarray:
        """Of unit variance."""
        return self._track("carrier")

    @cached_property
    def residual(self) -> np.ndarray | None:
        """Noise, drift and what lies outside the bands, with no axis for bands. None if there is none of them."""
        return self._track("residual") if "residual" in self._fit.widths else None

    @cached_property
    def envelope(self) -> np.ndarray:
        """The local RMS, in the input's units."""
        return product(self.envelopes)

    @property
    def offset(self) -> np.ndarray:
        """The DC offset, shaped to broadcast against the samples."""
        return np.array([channel["offset"] for channel in self.channels]).squeeze()

    @cached_property
    def lowers(self) -> list[np.ndarray] | None:
        """The lower end of each level's 95% interval. A filter has none."""
        ends = self._rendered(Envelopes.render, "lower")
        return ends and list(map(np.minimum, ends, self.envelopes, strict=True))

    @cached_property
    def uppers(self) -> list[np.ndarray] | None:
        ends = self._rendered(Envelopes.render, "upper")
        return ends and list(map(np.maximum, ends, self.envelopes, strict=True))

    @property
    def lower(self) -> np.ndarray | None:
        """The lower end of the envelope's 95% interval. For a cascade, see `lowers`."""
        return self.lowers[0] if len(self.envelopes) == 1 and self.lowers else None

    @property
    def upper(self) -> np.ndarray | None:
        return self.uppers[0] if len(self.envelopes) == 1 and self.uppers else None

    def moments(self) -> dict[str, np.ndarray]:
        """The posterior `envelope_mean`, `envelope_variance`, `carrier_mean` and `carrier_variance` of one envelope.

        They are those of a log-normal envelope with the fit's mean and variance, and of the signal divided by it.
        """
        sds = self._rendered(Envelopes.upsampled, "sd")
        if not sds or len(sds) > 1:
            raise InputError("moments need one envelope with an interval: not a filter, and not a cascade")
        variance = sds[0] ** 2
        over_median = np.exp(variance / 2)
        # MAP's envelope is the median, and the other methods' is the mean already.
        to_mean = over_median if self.settings.method == "map" else 1.0
        means = {"envelope": self.envelope * to_mean, "carrier": self.carrier * over_median**2 / to_mean}
        variances = {f"{name}_variance": mean**2 * np.expm1(variance) for name, mean in means.items()}
        return {f"{name}_mean": mean for name, mean in means.items()} | variances

    @property
    def rate(self) -> float:
        """Rows a second in `table()`."""
        return self._table.rate

    def table(self) -> dict[str, np.ndarray]:
        """The columns of the NPZ file, with `rate`, `power`, `sum_bands` and `onsets` applied."""
        return self._table.columns()

    def write(self, paths: Paths, work: Workspace) -> Record:
        fit, table = self._fit, self._table
        if paths.keys() & TABLE_FORMATS:
            write_table(table, paths, self.band_hz, work)
        wavs = {track: paths[track] for track in self.settings.track_names if track in paths}
        if (wavs or "png" in paths) and (overview := write_tracks(fit, wavs, "png" in paths, work)):
            plot_decomposition(paths["png"], self.name, overview)
        shape = {"rate": table.rate, "rows": table.rows, "columns": ["time_s", *table.names]}
        return {"unitless_wav_gain": UNITLESS_WAV_GAIN, "table": shape} | fit.record

    def _draw(self, path: Path | None) -> Figure:
        overview = write_tracks(self._fit, {}, True, Workspace(available_cores()))
        assert overview
        return plot_decomposition(path, self.name, overview)

    def _columns(self) -> Mapping[str, Any]:
        times_s, *columns = self.table().values()
        flat = np.column_stack([times_s, *(column.reshape(len(column), -1) for column in columns)])
        return dict(zip(self._table.headings, flat.T, strict=True))

    def _rendered(self, render: Callable[..., None], curve: Curve) -> list[np.ndarray] | None:
        """A curve of each level, at every sample of every lane. A filter has none."""
        lanes = [lane for band in zip(*self._table.channels, strict=True) for lane in band]
        if not lanes[0].has_interval:
            return None
        levels = np.empty((lanes[0].levels, len(lanes), len(self.carrier)), self.carrier.dtype)
        for index, lane in enumerate(lanes):
            render(lane, 0, len(self.carrier), list(levels[:, index]), curve)
        return [level.T.reshape(self.carrier.shape) for level in levels]
