"""From a preset and flags to settings that go together."""

import itertools
from dataclasses import replace
from typing import Any

from pad_cli.errors import SettingsError
from pad_cli.options.settings import BASELINES, Settings
from pad_cli.options.units import AUTO, format_seconds

# By the number of envelopes: phonemes, then sentences, then syllables between them, then something faster still.
DEFAULT_TIMESCALES_S = {1: (0.05,), 2: (0.05, 1.0), 3: (0.05, 0.25, 1.25), 4: (0.025, 0.1, 0.4, 1.6)}
# Each level's response falls over about an octave, so closer levels would compete for the same modulation.
LEAST_TIMESCALE_RATIO = 2.0

CASCADE_KEYS = ("levels", "timescales", "fit")
BAND_KEYS = ("bands", "band_range", "band_edges", "spacing", "filters")
EVENT_KEYS = ("find", "shortest", "shortest_gap", "shortest_pause", "least_probability", "least_snr", "ends_below")
# The settings that only one task has.
OWNERS = dict.fromkeys(EVENT_KEYS, "events") | {"vocoder_carrier": "vocode", "reduction": "denoise"}
_MATERN_KEYS = ("envelope_noise", "carrier_noise", "carrier_length_scale")
_PRIOR_KEYS = ("length_scale", "variance")


def resolve(preset: dict[str, Any], flags: dict[str, Any], cascade: bool) -> Settings:
    """Settings for `demodulate` or `cascade`, from parsed values. A flag beats the preset."""
    for name in ("timescale",) if cascade else CASCADE_KEYS:
        if name in flags:
            other = "timescales, one for each envelope" if cascade else "cascade"
            raise SettingsError(f"{name} is not an option of {'cascade' if cascade else 'demodulate'}; use {other}")
    for name in flags.keys() & OWNERS.keys():
        raise SettingsError(f"{name} is an option of {OWNERS[name]} alone")
    values = {name: value for name, value in surviving(preset, flags).items() if name not in OWNERS} | flags
    values = with_band_edges(values)
    values.pop("description", None)
    values = _for_cascade(values, flags) if cascade else _for_one_envelope(values)
    return checked(_chosen_by_evidence(values) | values)


def with_band_edges(values: dict[str, Any]) -> dict[str, Any]:
    """Chosen edges also give the number of bands and their range."""
    if not (edges := values.get("band_edges")):
        return values
    if list(edges) != sorted(set(edges)):
        raise SettingsError("band-edges: the edges do not run from low to high")
    implied = {"bands": len(edges) - 1, "band_range": (edges[0], edges[-1])}
    for name in (name for name, value in implied.items() if values.get(name, value) != value):
        raise SettingsError(f"band-edges sets {name.replace('_', '-')} too, and they disagree; leave one out")
    return values | implied


def checked(values: dict[str, Any]) -> Settings:
    if "noise_from" in values and values.setdefault("noise", AUTO) != AUTO:
        raise SettingsError("noise-from measures the noise, so it cannot be combined with a given noise; leave one out")
    settings = Settings(**values)
    _check_prior(settings)
    _check_combinations(settings)
    return settings


def _chosen_by_evidence(values: dict[str, Any]) -> dict[str, Any]:
    """What a learned time-scale has learned with it, unless that is given or the model is in a paper's own terms."""
    learns = AUTO in (values.get("timescale"), values.get("timescales"))
    plain = values.get("link") != "softplus" and values.get("carrier") != "matern" and "carrier_variance" not in values
    return {"carrier": AUTO, "edges": AUTO} if learns and plain and values.get("method") not in BASELINES else {}


def for_method(settings: Settings, method: str) -> Settings:
    """The same model under another method, for a comparison.

    A baseline has no model, and HMC takes only a white carrier, so they go without what they cannot use.
    """
    changes: dict[str, Any] = {"method": method}
    if method in BASELINES or (method == "hmc" and settings.carrier == "matern"):
        changes |= {"carrier": "white", **dict.fromkeys(_MATERN_KEYS)}
    if method in BASELINES:
        changes |= {"noise": None, "noise_from": None, "learned": None, "edges": "smooth"}
    return replace(settings, **changes)


def surviving(preset: dict[str, Any], flags: dict[str, Any]) -> dict[str, Any]:
    """The preset without the keys that only served a choice which a flag now makes otherwise."""
    dropped: list[str] = []
    forgotten: list[str] = []
    if flags.keys() & {"timescale", "timescales", "length_scale"}:
        dropped += ("timescale", "timescales", "levels", *_PRIOR_KEYS)
    if flags.keys() & {"timescale", "timescales", "levels"}:
        forgotten += ("timescales_s", "length_scales_s", "edge_timescale_s")
        dropped += (name for name in ("carrier", "edges") if preset.get(name) == AUTO)
    if flags.get("timescale") == AUTO:
        dropped += ("carrier_length_scale",)
    if flags.get("method") in BASELINES:
        dropped += ("carrier", "edges", *_MATERN_KEYS)
    if preset.get("method") in BASELINES and flags.keys() & {"noise", "noise_from", "edges", "carrier"}:
        dropped += ("method",)
    if flags.get("carrier", "matern") != "matern":
        dropped += _MATERN_KEYS
    if "edges" in flags:
        forgotten += ("edge_timescale_s",)
    if "band_edges" in flags:
        dropped += ("bands", "band_range")
    elif flags.keys() & {"bands", "band_range", "spacing"}:
        dropped += ("band_edges",)
    if flags.keys() & {"carrier", *BAND_KEYS} or "carrier" in dropped:
        forgotten += ("carrier_ar", "carrier_length_scale_s", "sample_rate", "bands")
    if flags.keys() & {"noise", "noise_from"}:
        dropped += ("noise", "noise_from")
    if flags.keys() & {"noise", "noise_from", *BAND_KEYS}:
        forgotten += ("noise",)
    if flags.get("link") == "exp":
        dropped += ("link_offset",)
    if flags.get("kernel", "matern12") != "matern12":
        dropped += ("smoothness_sd",)
    kept = {name: value for name, value in preset.items() if name not in dropped}
    if "learned" in kept:
        kept["learned"] = tuple(replace(entry, **dict.fromkeys(forgotten)) for entry in kept["learned"])
    return kept


def _for_one_envelope(values: dict[str, Any]) -> dict[str, Any]:
    if "timescales" in values and not values.keys() & {"timescale", "length_scale"}:
        raise SettingsError("this preset describes a cascade; use it with cascade, or give a timescale")
    values = {name: value for name, value in values.items() if name not in CASCADE_KEYS}
    if "length_scale" in values:
        return values | {name: values[name][:1] for name in _PRIOR_KEYS if name in values}
    return {"timescale": DEFAULT_TIMESCALES_S[1][0]} | values


def _for_cascade(values: dict[str, Any], flags: dict[str, Any]) -> dict[str, Any]:
    single = values.pop("timescale", None)
    if single is not None and not values.keys() & {"timescales", "length_scale"}:
        if single != AUTO:
            raise SettingsError("this preset describes one envelope; use it with demodulate, or give timescales")
        values["timescales"] = AUTO
    source = "length_scale" if "length_scale" in values else "timescales"
    listed = values.get(source)
    count = len(listed) if isinstance(listed, tuple) else None
    levels = values.get("levels", 3 if count is None else count + 1)
    if count not in (None, levels - 1):
        if source == "length_scale" or "timescales" in flags or "levels" not in flags:
            raise SettingsError(
                f"{levels} levels are the carrier and {levels - 1} envelope{'s' * (levels > 2)}, so they need "
                f"{levels - 1} time-scale{'s' * (levels > 2)}, but {source} has {count}; change levels or timescales"
            )
        listed = None
    if listed is None:
        values["timescales"] = DEFAULT_TIMESCALES_S[levels - 1]
    return {"fit": "joint"} | values | {"levels": levels}


def _check_prior(settings: Settings) -> None:
    if len(settings.length_scale or ()) != len(settings.variance or ()):
        raise SettingsError("length_scale and variance go together: give one of each for every envelope")
    if settings.length_scale and (settings.timescale or settings.timescales):
        raise SettingsError("a prior is set by timescale or by length_scale and variance, not both; remove one")
    for faster, slower in itertools.pairwise(settings.length_scale or settings.given_timescales):
        pair = f"{format_seconds(faster)} and {format_seconds(slower)}"
        if slower < faster:
            raise SettingsError(f"timescales: {pair} are out of order; give the fastest first")
        if slower < LEAST_TIMESCALE_RATIO * faster:
            raise SettingsError(
                f"timescales: {pair} are too close to tell apart; make each at least "
                f"{LEAST_TIMESCALE_RATIO:g} times the one before"
            )


def _check_combinations(settings: Settings) -> None:
    cascade, noisy = settings.levels is not None, settings.noise is not None
    conflicts: dict[str, dict[str, bool]] = {}
    if settings.method in BASELINES:
        conflicts[f"method {settings.method}, a filter with no model,"] = {
            "cascade": cascade,
            "timescale auto": settings.learns_timescales,
            f"carrier {settings.carrier}": settings.carrier != "white",
            "noise": noisy,
            "edges sharp": settings.edges == "sharp",
        }
    if settings.carrier in ("ar", "matern"):
        conflicts[f"carrier {settings.carrier}"] = {"noise": noisy}
    if settings.carrier == "ar":
        conflicts["carrier ar"]["a fixed carrier_variance"] = settings.carrier_variance is not None
    if settings.carrier == "matern":
        conflicts["carrier matern"] |= {
            "cascade": cascade,
            "edges sharp": settings.edges == "sharp",
            "method hmc": settings.method == "hmc",
            "link softplus": settings.link == "softplus",
            "smoothness_sd": settings.smoothness_sd is not None,
            "effective_rate": settings.effective_rate is not None,
        }
    for subject, others in conflicts.items():
        for other in (name for name, present in others.items() if present):
            raise SettingsError(f"{subject} cannot be combined with {other}; that is not supported, so leave one out")

    needs = [
        ("edges auto", settings.edges == AUTO, "timescale auto", settings.learns_timescales),
        ("carrier auto", settings.carrier == AUTO, "timescale auto", settings.learns_timescales),
        ("sum-bands", settings.sum_bands, "bands", settings.bands is not None),
        ("filters gammatone", settings.filters != "erb", "bands", settings.bands is not None),
        (f"spacing {settings.spacing}", settings.spacing != "erb", "bands", settings.bands is not None),
        ("link_offset", settings.link_offset is not None, "link softplus", settings.link == "softplus"),
        ("smoothness_sd", settings.smoothness_sd is not None, "kernel matern12", settings.kernel == "matern12"),
        *((k, getattr(settings, k) is not None, "carrier matern", settings.carrier == "matern") for k in _MATERN_KEYS),
    ]
    for subject, present, needed, met in needs:
        if present and not met:
            raise SettingsError(f"{subject} needs {needed}; add that, or leave {subject} out")
