"""The names of the options, written out so that an editor can complete them. A test holds them to `Settings`."""

import annotationlib
import inspect
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypedDict, get_args

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

# A file, or samples as (time,) or (time, channel).
type Audio = ArrayLike | str | os.PathLike[str]
# A number in seconds or hertz, or the text that the command line takes.
Amount = float | str | None
Amounts = Sequence[Any] | float | str | None


class InputOptions(TypedDict, total=False):
    gaps: Amounts | os.PathLike[str]
    baseline: Amount
    channel: int | str | None
    track: int | None
    start: Amount
    duration: Amount


class NoiseOptions(InputOptions, total=False):
    noise: Amount
    noise_from: Amounts | os.PathLike[str]


class FindOptions(TypedDict, total=False):
    find: Literal["syllables", "notes"]
    shortest: Amount
    shortest_gap: Amount
    shortest_pause: Amount
    least_probability: Amount
    least_snr: Amount
    ends_below: Amount


class BandOptions(NoiseOptions, total=False):
    timescale: Amount
    method: Literal["map", "ep", "hmc", "slp", "hilbert", "hilbert-lowpass", "rms"]
    bands: int | None
    band_range: Amounts
    band_edges: Amounts
    spacing: Literal["erb", "greenwood", "log", "linear"]
    filters: Literal["erb", "gammatone"]
    seed: int


class ModelOptions(BandOptions, total=False):
    levels: int | None
    timescales: Amounts
    fit: Literal["joint", "recursive"]
    edges: Literal["smooth", "sharp", "auto"]
    write: Amounts
    rate: Amount
    power: Amount
    sum_bands: bool
    onsets: bool
    join_channels: bool
    decibels: bool
    kernel: Literal["matern12", "matern32", "matern52"]
    link: Literal["exp", "softplus"]
    link_offset: Amount
    timescale_range: Amounts
    spectrum_power: Amount
    length_scale: Amounts
    variance: Amounts
    effective_rate: Amount
    smoothness_sd: Amount
    envelope_noise: Amount
    carrier_noise: Amount
    carrier_variance: Amount
    carrier_length_scale: Amount
    chains: int
    draws: int
    synth_rate: int | None


class Options(ModelOptions, total=False):
    carrier: Literal["white", "ar", "matern", "auto"]


def spelled_out[Function: Callable[..., Any]](function: Function) -> Function:
    """Put the names behind `**options` into its signature, where a notebook's completion and help look."""
    *named, options = inspect.signature(function, annotation_format=annotationlib.Format.FORWARDREF).parameters.values()
    (kind,) = get_args(options.annotation)
    keywords = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None) for name in kind.__annotations__]
    plain = [parameter.replace(annotation=inspect.Parameter.empty) for parameter in named]
    function.__signature__ = inspect.Signature([*plain, *keywords])  # type: ignore[attr-defined]
    return function
