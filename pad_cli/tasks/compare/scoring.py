"""Methods side by side: against the truth where there is one, and by what can be measured where there is none."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pad_cli.errors import InputError
from pad_cli.io.audio.memory import of_array
from pad_cli.model.synthesis import Recipe, draw
from pad_cli.numerics.signals import spread
from pad_cli.numerics.workspace import Workspace, available_cores, sample_blocks
from pad_cli.options.resolve import for_method
from pad_cli.options.settings import BASELINES, Settings
from pad_cli.options.units import NONE
from pad_cli.tasks.calls import Call
from pad_cli.tasks.envelope import DEMODULATE
from pad_cli.tasks.envelope.result import Result, run
from pad_cli.tasks.job import Job
from pad_cli.tasks.task import INPUT, Request

ADDED_NOISE_DB = 10
_FILTERS = ("hilbert-lowpass", "slp")
# They are tried at these multiples of the preset's time-scale, and the truth picks the best.
_CUTOFF_RATIOS = 2.0 ** np.arange(-3, 3.1, 0.5)
_BANDWIDTH_SHARE = 0.99
_WARM_UP_SAMPLES = 256
_SKETCH_POINTS = 12_000
_SPECTRUM_SAMPLES = 1 << 20


class Sketch(NamedTuple):
    """Enough of an estimate to draw: its curves at every `step`-th sample, and its carrier's least and greatest."""

    step: int
    envelope: np.ndarray
    interval: list[np.ndarray]
    carrier: np.ndarray

    @staticmethod
    def of(estimate: Result) -> Sketch:
        step = max(len(estimate.carrier) // _SKETCH_POINTS, 1)
        starts = np.arange(0, len(estimate.carrier), step)
        extremes = [extreme.reduceat(estimate.carrier, starts) for extreme in (np.minimum, np.maximum)]
        interval = [end[starts] for end in (estimate.lower, estimate.upper) if end is not None]
        return Sketch(
            step, estimate.envelope[starts], interval, np.column_stack(extremes).ravel() if step > 1 else extremes[0]
        )


Scores = dict[str, Any]


@dataclass(frozen=True)
class Scored:
    """`methods` has a row of figures for each method, and `notes` say how they were made.

    `samples`, `truth` and `estimates` are for plotting: the input or, with many draws, the first of them.
    """

    methods: list[Scores]
    notes: list[str]
    samples: np.ndarray
    sample_rate: float
    truth: np.ndarray | None
    estimates: dict[str, Sketch]


def _energy(values: np.ndarray) -> float:
    return sum(float(np.square(values[slice(*span)], dtype=np.float64).sum()) for span in sample_blocks(len(values)))


def snr_db(truth: np.ndarray, estimate: np.ndarray) -> float:
    """10 log10(Σ truth² / Σ (truth − estimate)²), kept within ±300 dB."""
    signal, error = _energy(truth), _energy(truth - estimate)
    return 10 * math.log10(max(signal, 1e-30 * error, 1e-300) / max(error, 1e-30 * signal, 1e-300))


def score(
    samples: np.ndarray,
    rate: float,
    truth: np.ndarray | None,
    settings: Settings,
    methods: Sequence[str],
    warm_up: bool = True,
) -> Scored:
    if truth is not None and truth.shape != samples.shape:
        raise InputError(f"the truth has {len(truth)} samples, but the input has {len(samples)}")
    if truth is not None and (truth.min() < 0 or not truth.any()):
        raise InputError("the truth is negative somewhere, or zero throughout, so it is not an envelope")
    plans = {method: for_method(settings, method) for method in methods}

    def timed(plan: Settings) -> tuple[Result, float]:
        if warm_up:  # Loading code is not the method's time.
            _demodulated(samples[:_WARM_UP_SAMPLES], rate, plan)
        start = time.perf_counter()
        return _demodulated(samples, rate, plan), time.perf_counter() - start

    # The baselines have no prior, so they take the time-scale that MAP has or learns.
    mode, mode_s = timed(for_method(settings, "map"))
    timescale_s = mode.channels[0]["timescales_s"][0]
    rows, estimates, notes = [], {}, []
    for method, plan in plans.items():
        if method in BASELINES:
            baseline = NONE if plan.length_scale else plan.baseline  # As the stated prior has none.
            plan = replace(plan, timescale=timescale_s, length_scale=None, variance=None, baseline=baseline)
            if method in _FILTERS and truth is not None:
                plan = _tuned(samples, rate, truth, plan)
        estimate, seconds = (mode, mode_s) if method == "map" else timed(plan)
        scores = (
            _against(truth, samples, estimate)
            if truth is not None
            else _alone(samples, rate, timescale_s, plan, estimate)
        )
        if truth is None:
            scores["agreement_with_map_db"] = None if method == "map" else snr_db(mode.envelope, estimate.envelope)
        cutoff_hz = next((1 / own_s for own_s in estimate.channels[0]["timescales_s"]), None)
        rows.append({"name": method, **scores, "cutoff_hz": cutoff_hz, "seconds": seconds})
        estimates[method] = Sketch.of(estimate)
        notes += [f"{method}: {warning}" for warning in estimate.channels[0]["warnings"]]

    if truth is None:
        notes.append("There is no true envelope, so no figure here is an accuracy.")
        notes.append(f"SNR under noise is against the same method's clean result, with noise {ADDED_NOISE_DB} dB down.")
    if "hmc" in plans and plans["hmc"].carrier != settings.carrier:
        notes.append("HMC cannot take a Matérn carrier, so it used a white one.")
    if filters := [method for method in methods if method in _FILTERS]:
        how = "is that of the other methods" if truth is None else "was tuned on the truth, which favours it"
        notes.append(f"The cut-off of {' and of '.join(filters)} {how}.")
    return Scored(rows, notes, samples, rate, truth, estimates)


def score_on_draws(recipe: Recipe, settings: Settings, methods: Sequence[str], draws: int, work: Workspace) -> Scored:
    """The mean of each figure over draws from the model, and its standard deviation as `..._sd`."""

    def one(index: int) -> Scored:
        drawn = draw(recipe, np.random.default_rng([settings.seed, index]))
        found = score(drawn.samples, drawn.sample_rate, drawn.envelope, settings, methods, warm_up=index == 0)
        return found if index == 0 else replace(found, samples=np.empty(0), truth=None, estimates={})

    found = list(work.alone().map(one, range(draws), "drawing"))
    rows = []
    for scores in zip(*(comparison.methods for comparison in found), strict=True):
        row: Scores = {"name": scores[0]["name"]}
        for name in list(scores[0])[1:]:
            values = [score[name] for score in scores]
            known = values[0] is not None
            row |= {
                name: float(np.mean(values)) if known else None,
                f"{name}_sd": float(np.std(values)) if known else None,
            }
        rows.append(row)
    notes = dict.fromkeys(note for comparison in found for note in comparison.notes)
    first = f"Mean ± standard deviation over {draws} draws of {len(found[0].samples)} samples from the model."
    return replace(found[0], methods=rows, notes=[first, *notes])


def _demodulated(samples: np.ndarray, rate: float, settings: Settings) -> Result:
    settings = replace(settings, start=None, duration=None, channel=None, track=None)
    job = Job(DEMODULATE, Request(settings), "sound", None, Path(), "sound", from_memory=True)
    return run(Call(job, {INPUT: of_array(samples, rate, settings)}, Workspace(available_cores())))


def _tuned(samples: np.ndarray, rate: float, truth: np.ndarray, plan: Settings) -> Settings:
    timescales_s = [float(t) for t in _CUTOFF_RATIOS * plan.given_timescales[0] if t * rate > 2]
    plans = [replace(plan, timescale=timescale_s) for timescale_s in timescales_s]
    return max(plans, key=lambda candidate: snr_db(truth, _demodulated(samples, rate, candidate).envelope))


def _against(truth: np.ndarray, samples: np.ndarray, estimate: Result) -> Scores:
    sounding, lower, upper = truth > 0, estimate.lower, estimate.upper
    return {
        "envelope_snr_db": snr_db(truth, estimate.envelope),
        "carrier_snr_db": snr_db(samples[sounding] / truth[sounding], estimate.carrier[sounding]),
        "coverage": None if lower is None or upper is None else float(np.mean((lower <= truth) & (truth <= upper))),
    }


def _alone(samples: np.ndarray, rate: float, timescale_s: float, plan: Settings, estimate: Result) -> Scores:
    carrier, envelope = estimate.carrier, estimate.envelope
    width = int(np.clip(timescale_s * rate, 1, len(carrier)))
    squares = np.square(carrier)
    levels = np.sqrt(squares[: len(carrier) // width * width].reshape(-1, width).mean(axis=1, dtype=np.float64))
    kurtosis = _energy(squares) / len(carrier) / max(float(squares.mean(dtype=np.float64)), 1e-100) ** 2
    del squares
    excerpts = np.array([envelope[slice(*span)] for span in spread(len(envelope), _SPECTRUM_SAMPLES, 4)], np.float64)
    power = np.cumsum((np.abs(np.fft.rfft(excerpts - excerpts.mean(axis=1, keepdims=True))) ** 2).sum(axis=0))
    noise = np.random.default_rng(plan.seed).standard_normal(len(samples), np.float32)
    noise *= float(samples.std()) * 10 ** (-ADDED_NOISE_DB / 20)
    steadiness_db = snr_db(envelope, _demodulated(samples + noise, rate, plan).envelope)
    del noise
    return {
        "envelope_snr_db": None,
        "carrier_snr_db": None,
        "carrier_level_spread_db": _spread_db(levels),
        "carrier_peak": float(np.abs(carrier).max()),
        "carrier_kurtosis": kurtosis,
        "envelope_bandwidth_hz": int(np.searchsorted(power, _BANDWIDTH_SHARE * power[-1])) * rate / excerpts.shape[1],
        "redemodulated_spread_db": _spread_db(_demodulated(carrier, rate, plan).envelope),
        "snr_under_noise_against_own_db": steadiness_db,
    }


def _spread_db(levels: np.ndarray) -> float:
    """From the 10th to the 90th percentile, digital silence left out."""
    sounding = levels[levels > 1e-6 * levels.max()]
    return float(20 * np.diff(np.log10(np.percentile(sounding, [10, 90])))[0]) if len(sounding) else 0.0
