"""Every option, defined once. The flag, the preset key, the Python argument and the record all derive from here."""

import functools
import os
from dataclasses import dataclass, field, fields
from typing import Any

from pad_cli.errors import SettingsError
from pad_cli.options import units
from pad_cli.options.units import (
    AUTO,
    NONE,
    choice,
    hertz,
    interval,
    looks_numeric,
    number,
    or_word,
    period,
    seconds,
    several,
    switch,
    whole,
)

Values = dict[str, Any]

BASELINES = ("slp", "hilbert", "hilbert-lowpass", "rms")
METHODS = ("map", "ep", "hmc", *BASELINES)
CARRIER_MODELS = ("white", "ar", "matern", AUTO)
EDGES = ("smooth", "sharp", AUTO)
FITS = ("joint", "recursive")
FORMATS = ("wav", "csv", "png", "npz", "mat", "bids", "textgrid", "audacity", "raven", "html")
# A file ends in the name of its format, but for these.
ENDINGS = {"textgrid": "TextGrid", "audacity": "txt", "raven": "selections.txt"}
FILTERS, SPACINGS = ("erb", "gammatone"), ("erb", "greenwood", "log", "linear")
VOCODER_CARRIERS = ("noise", "tone")
TABLE_SWITCHES = ("join_channels", "sum_bands", "onsets", "decibels")
MOST_BANDS = 128
KINDS = ("syllables", "notes")
DEFAULT_OUT = "pad_out"
MOST_LEVELS = 5
MOST_CHANNELS = 256
MOST_GAPS = 100_000

MAIN, MODEL, BANDS, TABLES, EXCERPT = "Main options", "Model", "Bands", "Tables", "Part of the input"

EVENTS_PANEL = "Events"

_TIME = seconds(0, 1e9)
_PER_LEVEL = MOST_LEVELS - 1


@dataclass(frozen=True)
class Option:
    """How a setting is read and described. One with no `panel` is a preset key and a Python argument, not a flag."""

    parse: units.Parser
    help: str
    panel: str = ""
    metavar: str = ""
    words: tuple[str, ...] = ()  # For the shell's completion.


def _option(default: Any, parse: units.Parser, help: str, *shown: Any) -> Any:
    return field(default=default, metadata={"option": Option(parse, help, *shown)})


@dataclass(frozen=True)
class Learned:
    """What one channel's fit learned, so that a record can repeat it on other files."""

    timescales_s: tuple[float, ...] | None = _option(None, several(period, _PER_LEVEL), "")
    length_scales_s: tuple[float, ...] | None = _option(None, several(seconds(0, 1e9), _PER_LEVEL), "")
    edge_timescale_s: float | None = _option(None, period, "")
    noise: tuple[float, ...] | None = _option(None, several(number(0, 1e30), MOST_BANDS), "")
    carrier_length_scale_s: float | None = _option(None, period, "")
    carrier_ar: tuple[float, ...] | None = _option(None, several(number(-1e9, 1e9), 65), "")
    sample_rate: float | None = _option(None, hertz, "")
    bands: tuple[Learned, ...] | None = _option(None, several(lambda band: _learned(band), MOST_BANDS), "")


def _learned(value: Any) -> Learned:
    if isinstance(value, Learned):
        return value
    if not isinstance(value, dict):
        raise ValueError(f"{units.shown(value)} is not a mapping, as a record has")
    # Releases up to 0.2.0 also stored `tonal`, on which no fit depends any more.
    return Learned(**parse_options({key: item for key, item in value.items() if key != "tonal"}, Learned))


def formats(value: Any) -> tuple[str, ...]:
    """Each format once, in a fixed order, so that two ways of asking are the same setting."""
    asked = several(choice(*FORMATS), 2 * len(FORMATS))(value)
    return tuple(kind for kind in FORMATS if kind in asked)


def _noise_source(value: Any) -> tuple[float, float] | str:
    """A stretch, or the whole path of a file, so that a worker elsewhere finds it."""
    if isinstance(value, os.PathLike) or (
        isinstance(value, str) and (os.path.isfile(value) or not looks_numeric(value))
    ):
        return os.path.abspath(value)
    return interval(_TIME)(value)


def _vocoder_carrier(value: Any) -> str:
    """A word, or the whole path of a file."""
    if isinstance(value, os.PathLike) or (
        isinstance(value, str)
        and value.strip().lower() not in VOCODER_CARRIERS
        and (os.path.isfile(value) or "." in value)
    ):
        return os.path.abspath(value)
    return choice(*VOCODER_CARRIERS)(value)


def _gaps(value: Any) -> Any:
    return or_word("nan", several(interval(_TIME), MOST_GAPS, least=0))(value)


@dataclass(frozen=True)
class Settings:
    """One run's resolved options. Times are in seconds and frequencies in hertz."""

    timescale: float | str | None = _option(
        None,
        or_word(AUTO, period),
        "Modulation with this period passes at half gain, and slower passes whole: 50ms, 0.05s, 20Hz, or auto.",
        MAIN,
        "TIME",
    )
    levels: int | None = _option(
        None, whole(2, MOST_LEVELS), "The envelopes, plus one for the carrier. Default: 3.", MAIN, "M"
    )
    timescales: tuple[float, ...] | str | None = _option(
        None,
        or_word(AUTO, several(period, _PER_LEVEL)),
        "One time-scale for each envelope, fastest first: 50ms,1s, or auto.",
        MAIN,
        "TIMES",
    )
    method: str = _option(
        "map",
        choice(*METHODS),
        "map (default), ep, hmc, or a filter: slp, hilbert, hilbert-lowpass, rms.",
        MAIN,
        "NAME",
        METHODS,
    )
    write: tuple[str, ...] = _option(
        ("wav", "csv", "png"),
        formats,
        "What to write beside the record.",
        MAIN,
        "FORMATS",
        FORMATS,
    )

    find: str | None = _option(
        None,
        choice(*KINDS),
        "syllables (default), or notes: calls and other separate sounds.",
        EVENTS_PANEL,
        "KIND",
        KINDS,
    )
    shortest: float | None = _option(
        None, _TIME, "Leave out shorter events. Default: for notes, from their usual length.", EVENTS_PANEL, "TIME"
    )
    shortest_gap: float | None = _option(
        None, _TIME, "Join notes across shorter gaps. Default: from their usual length.", EVENTS_PANEL, "TIME"
    )
    shortest_pause: float | None = _option(
        None, seconds(1e-4, 1e9), "A gap this long counts as a pause. Default: 0.3.", EVENTS_PANEL, "TIME"
    )
    least_probability: float | None = _option(
        None, number(0.001, 1), "Leave out less probable events. Default: 0.5.", EVENTS_PANEL, "P"
    )
    least_snr: float | None = _option(
        None, number(-60, 120), "Leave out what stands fewer dB over the background.", EVENTS_PANEL, "DB"
    )
    ends_below: float | None = _option(
        None, number(1, 120), "End each note this many dB under its own peak.", EVENTS_PANEL, "DB"
    )

    fit: str | None = _option(
        None, choice(*FITS), "Estimate the envelopes together (joint, default) or in turn.", MODEL, "HOW", FITS
    )
    edges: str = _option(
        "smooth",
        choice(*EDGES),
        "smooth, or sharp to let the envelope jump, or auto. Default: smooth, or auto with the time-scale.",
        MODEL,
        "KIND",
        EDGES,
    )
    carrier: str = _option(
        "white",
        choice(*CARRIER_MODELS),
        "The carrier's model: white, ar, matern or auto. Default: white, or auto with the time-scale.",
        MODEL,
        "MODEL",
        CARRIER_MODELS,
    )
    noise: float | str | None = _option(
        None, or_word(AUTO, number(1e-30, 1e30)), "Additive noise to explain away: its RMS, or auto.", MODEL, "RMS"
    )
    noise_from: tuple[float, float] | str | None = _option(
        None,
        _noise_source,
        "Measure the noise in this stretch, such as 0-0.5, or in another recording.",
        MODEL,
        "WHERE",
    )
    reduction: float | None = _option(
        None, number(0, 120), "The most that the noise is taken down, in dB. Default: 24.", MAIN, "DB"
    )
    baseline: float | str | None = _option(
        None,
        or_word(NONE, hertz),
        "What is slower than this is drift: a frequency, or none. Default: 15Hz.",
        MODEL,
        "HZ",
    )
    gaps: tuple[tuple[float, float], ...] | str | None = _option(
        None, _gaps, "Stretches to treat as missing: 1-1.2,3-3.5, a label file, FILE:TIER, or nan.", MODEL, "GAPS"
    )
    seed: int = _option(0, whole(0, 2**32), "The seed for whatever is random. Default: 0.", MODEL, "N")

    bands: int | None = _option(None, whole(1, MOST_BANDS), "Split the sound into this many bands.", BANDS, "N")
    band_range: tuple[float, float] | None = _option(
        None, interval(hertz), "The bands' range in Hz (default 50-8000); alone, a band-pass filter.", BANDS, "LOW-HIGH"
    )
    band_edges: tuple[float, ...] | None = _option(
        None, several(hertz, MOST_BANDS + 1, least=2), "The bands by their edges: 100,600,1500,4000.", BANDS, "EDGES"
    )
    spacing: str = _option(
        "erb",
        choice(*SPACINGS),
        "How the range is divided: erb (default), greenwood, log, linear.",
        BANDS,
        "SCALE",
        SPACINGS,
    )
    filters: str = _option(
        "erb", choice(*FILTERS), "erb (default), which add up to the sound, or gammatone.", BANDS, "KIND", FILTERS
    )

    rate: float | None = _option(None, hertz, "Rows a second. Default: about five times the cut-off.", TABLES, "HZ")
    power: float | None = _option(None, number(0.01, 4), "Compress: raise envelopes to this power.", TABLES, "P")
    sum_bands: bool = _option(False, switch, "Add the bands up, after compressing.", TABLES)
    onsets: bool = _option(False, switch, "Add a column of the rectified slope.", TABLES)
    join_channels: bool = _option(False, switch, "Give one set of columns, from the channels' mean power.", TABLES)
    decibels: bool = _option(False, switch, "In dB relative to full scale.", TABLES)

    channel: int | str | None = _option(
        None,
        or_word("mix", whole(1, MOST_CHANNELS)),
        "One channel (from 1), or mix for their mean. Default: each by itself.",
        EXCERPT,
        "N",
    )
    track: int | None = _option(
        None, whole(1, MOST_CHANNELS), "Which sound track of a video, from 1. Default: the main one.", EXCERPT, "N"
    )
    start: float | None = _option(None, _TIME, "Start here, in seconds.", EXCERPT, "S")
    duration: float | None = _option(None, seconds(1e-7, 1e9), "Take this many seconds.", EXCERPT, "S")

    description: str | None = _option(None, units.text, "A line for `pad presets`.")
    kernel: str = _option("matern52", choice("matern12", "matern32", "matern52"), "The envelope's kernel.")
    link: str = _option("exp", choice("exp", "softplus"), "From the Gaussian process to the envelope.")
    link_offset: float | None = _option(None, number(-20, 20), "The offset a of the softplus link.")
    timescale_range: tuple[float, float] | None = _option(None, interval(period), "Where auto looks.")
    spectrum_range: tuple[float, float] | None = _option(None, interval(hertz), "Where spectrum looks.")
    spectrum_power: float | None = _option(None, number(0.1, 4), "What spectrum raises each envelope to.")
    length_scale: tuple[float, ...] | None = _option(None, several(period, _PER_LEVEL), "A prior's length-scale.")
    variance: tuple[float, ...] | None = _option(None, several(number(1e-6, 1e4), _PER_LEVEL), "A prior's variance.")
    effective_rate: float | None = _option(None, hertz, "Independent carrier samples a second, for such a prior.")
    smoothness_sd: float | None = _option(None, number(1e-6, 10), "The relative spread of the prior on AR(1)'s λ.")
    envelope_noise: float | None = _option(None, number(0, 10), "σx² of the 2023 paper.")
    carrier_noise: float | None = _option(None, number(1e-5, 10), "σc² of the 2023 paper.")
    carrier_variance: float | None = _option(None, number(1e-6, 1e6), "The carrier's variance.")
    carrier_length_scale: float | None = _option(None, period, "The Matérn carrier's length-scale.")
    chains: int = _option(4, whole(2, 16), "HMC's chains.")
    draws: int = _option(500, whole(20, 10_000), "HMC's draws in each chain.")
    synth_rate: int | None = _option(None, whole(1, 768_000), "The sample rate at which synth draws.")
    vocoder_carrier: str | None = _option(None, _vocoder_carrier, "The carrier of vocode.")
    learned: tuple[Learned, ...] | None = _option(None, several(_learned, MOST_CHANNELS), "From a record.")

    @property
    def envelopes(self) -> int:
        return (self.levels or 2) - 1

    @property
    def level_names(self) -> list[str]:
        return [f"level{m}" for m in range(2, self.levels + 1)] if self.levels else ["envelope"]

    @property
    def track_names(self) -> list[str]:
        """The last is written only if there is something in it."""
        return [*self.level_names, "carrier", "residual"]

    @property
    def learns_timescales(self) -> bool:
        return AUTO in (self.timescale, self.timescales)

    @property
    def given_timescales(self) -> tuple[float, ...]:
        """Fastest first. Empty when they are learned, or follow from a stated prior."""
        if isinstance(self.timescale, float):
            return (self.timescale,)
        return self.timescales if isinstance(self.timescales, tuple) else ()

    @property
    def is_literal(self) -> bool:
        """Whether the prior and the carrier's variance are both fixed, so that the input is taken at its word."""
        return self.length_scale is not None and self.carrier_variance is not None


@functools.cache
def options(kind: type = Settings) -> dict[str, Option]:
    return {entry.name: entry.metadata["option"] for entry in fields(kind)}


def parse_options(given: dict[Any, Any], kind: type = Settings) -> dict[str, Any]:
    """Checked values by name. None means not given."""
    known, values = options(kind), {}
    for key, value in given.items():
        name = str(key).strip().lower().replace("-", "_").replace(" ", "_")
        if name not in known:
            raise SettingsError(f"unknown key {units.shown(key)}; {units.nearest(name, known)}")
        if name in values:
            raise SettingsError(f"{name} is given twice; keep one")
        if value is not None:
            values[name] = parse_one(name, known[name].parse, value)
    return values


def parse_one(name: str, parser: units.Parser, value: Any) -> Any:
    """The checked value, or None if it was not given."""
    try:
        return None if value is None else parser(value)
    except (ValueError, OverflowError) as error:
        raise SettingsError(f"{name}: {error}") from None
