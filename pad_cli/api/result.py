"""A demodulation as arrays."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from pad_cli.api.presenting import Place, Presentable
from pad_cli.errors import InputError
from pad_cli.io import outputs, rendering
from pad_cli.io.plots.decomposition import plot_decomposition
from pad_cli.io.records import Record
from pad_cli.model.envelopes import Curve, Envelopes, product
from pad_cli.numerics.workspace import Span, Workspace, spans
from pad_cli.options.units import format_seconds
from pad_cli.pipeline.fitted import Fit, Fitted

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class _Held(Fit):
    """A fit whose tracks are all in memory, each as (samples, its width)."""

    tracks: dict[str, np.ndarray]

    @staticmethod
    def of(fitted: Fitted, work: Workspace) -> _Held:
        tracks = fitted.empty_tracks(fitted.grid.frames)

        def fill(run: list[Span]) -> None:
            for span in run:
                fitted.render_into(span, {name: track[slice(*span)] for name, track in tracks.items()})

        # Each thread takes one long stretch. Side by side, they would fault in the same fresh pages.
        fitted.prepare()
        blocks = fitted.spans()
        for _ in work.map(fill, [blocks[slice(*run)] for run in spans(len(blocks), -(-len(blocks) // work.threads))]):
            pass
        return _Held(fitted.settings, fitted.table, fitted.bank, fitted.record, fitted.widths, tracks)

    def render(self, span: Span) -> dict[str, np.ndarray]:
        return {name: track[slice(*span)].copy() for name, track in self.tracks.items()}

    def sound(self, channel: int, span: Span) -> np.ndarray:
        own = [track[slice(*span), channel :: len(self.table.channels)] for track in self.tracks.values()]
        count = self.settings.envelopes + 1
        return product(own[:count]).sum(axis=1) + sum(residual[:, 0] for residual in own[count:])


class Result(Presentable):
    """samples = offset + envelope × carrier (+ residual). Arrays are (time, band, channel), absent axes left out.

    Attributes:
        band_hz: The bands' centres, or None.
        channels: For each channel, what a record holds: `offset`, `timescales_s`, `converged` and the rest.
        warnings: What the command would have said on standard error.
    """

    def __init__(self, fitted: Fitted, channel_axis: bool, work: Workspace, name: str = "sound") -> None:
        self.settings, self.sample_rate, self.band_hz, self.name = (
            fitted.settings,
            fitted.grid.rate,
            fitted.band_hz,
            name,
        )
        self.channels: list[dict[str, Any]] = fitted.record["channels"]
        self.warnings: list[str] = fitted.record["warnings"]
        self._table, self._threads, self._channel_shape = (
            fitted.table,
            work.threads,
            [len(fitted.channels)] * channel_axis,
        )
        # Bands at the input's rate are large, and often only their table is wanted.
        self._fit: Fit = fitted if self.settings.bands else _Held.of(fitted, work)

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
    def _held(self) -> _Held:
        if isinstance(self._fit, Fitted):
            self._fit = _Held.of(self._fit, Workspace(self._threads))
        assert isinstance(self._fit, _Held)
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

    def plot(self) -> Figure:
        overview = rendering.render(self._fit, {}, True, Workspace(self._threads))
        assert overview
        return plot_decomposition(None, self.name, overview)

    @property
    def _kind(self) -> str:
        return "cascade" if self.settings.levels else "demodulate"

    def _columns(self) -> Mapping[str, Any]:
        times_s, *columns = self.table().values()
        flat = np.column_stack([times_s, *(column.reshape(len(column), -1) for column in columns)])
        return dict(zip(self._table.headings, flat.T, strict=True))

    def _write(self, place: Place) -> Record:
        kinds, tag = self.settings.write, self._tag
        paths = {kind: place(f"{tag}.{kind}") for kind in kinds if kind in ("csv", "png", "npz", "mat")}
        if "bids" in kinds:
            paths |= {"bids": place(f"{tag}_stim.tsv.gz"), "sidecar": place(f"{tag}_stim.json")}
        wavs = {track: place(f"{tag}.{track}.wav") for track in self.settings.track_names if "wav" in kinds}
        return outputs.write_fit(self._fit, paths, wavs, self.name, Workspace(self._threads))

    def _rendered(self, render: Callable[..., None], curve: Curve) -> list[np.ndarray] | None:
        """A curve of each level, at every sample of every lane. A filter has none."""
        lanes = [lane for band in zip(*self._table.channels, strict=True) for lane in band]
        if not lanes[0].has_interval:
            return None
        levels = np.empty((lanes[0].levels, len(lanes), len(self.carrier)), self.carrier.dtype)
        for index, lane in enumerate(lanes):
            render(lane, 0, len(self.carrier), list(levels[:, index]), curve)
        return [level.T.reshape(self.carrier.shape) for level in levels]
