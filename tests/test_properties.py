"""Seeded random signals, lengths and options: the result is finite and exact, or the call is cleanly refused."""

import contextlib
import os

import numpy as np
import pytest
from reference import rebuilt

import pad_cli
from pad_cli.options.settings import Learned
from pad_cli.tasks.envelope import load_settings
from pad_cli.tasks.envelope.plan import plan_of

CASES = int(os.environ.get("PAD_PROPERTY_CASES", 150))
OPTIONS = {
    "preset": ["pitch", "syllable", "sentence", "turner2007", "turner2007-learned", "nguyen2023", "nguyen2023-bubbles"],
    "method": ["ep", "ep", "hmc", "slp", "hilbert", "hilbert-lowpass", "rms"],
    "timescale": ["auto", "auto", "3ms", "0.4s", "30s"],
    "carrier": ["ar", "matern"],
    "noise": ["auto", 1e-3, 10.0],
    "gaps": ["0-0.01", "0.1-0.15,0.12-0.2", "nan"],
    "bands": [1, 3, 12],
    "band_range": ["1-4", "200-3000", "200-3000"],
    "rate": [0.7, 64, 1000],
    "power": [0.3, 2],
    "onsets": [True],
    "kernel": ["matern12", "matern32"],
    "link": ["softplus"],
    "channel": [1, "mix"],
    "edges": ["sharp"],
    "baseline": ["none", 2],
}


def _signal(rng, speech):
    frames = int(rng.choice([1, 2, 3, 10, 100]) if rng.random() < 0.12 else rng.integers(3000, 12000))
    noise, index = rng.standard_normal(frames), np.arange(frames)
    kinds = [
        noise,
        speech[5000:][:frames],
        np.zeros(frames),
        np.ones(frames),
        1.0 * (index == frames // 2),
        np.sin(index * rng.uniform(0, np.pi)),
        noise * (index % 3000 < 700),
        noise * np.exp(-40 * index / frames),
        np.sign(np.sin(index / 300)),
        np.cumsum(noise),
        np.round(0.3 * noise),
    ]
    columns = [kinds[kind] for kind in rng.integers(len(kinds), size=rng.choice([1, 1, 1, 2]))]
    samples = np.stack(columns, axis=1) * rng.choice([1, 1, 1, 1e-20, 1e15]) + rng.choice([0, 0, 0.1])
    return samples.astype(rng.choice([np.float32, np.float64])), int(
        rng.choice([10, 384000] if rng.random() < 0.1 else [1000, 8000, 16000])
    )


def _case(seed, speech):
    """Options that do not go together are drawn again."""
    rng = np.random.default_rng(seed)
    samples, rate = _signal(rng, speech)
    while True:
        options = {name: values[rng.integers(len(values))] for name, values in OPTIONS.items() if rng.random() < 0.2}
        if cascade := rng.random() < 0.3:
            options["fit"] = rng.choice(["joint", "recursive"])
            options |= {"timescales": "auto"} if options.pop("timescale", 0) else {"levels": rng.choice([2, 3, 3, 4])}
        with contextlib.suppress(pad_cli.SettingsError):
            settings = load_settings(
                options.get("preset"), {k: v for k, v in options.items() if k != "preset"}, cascade
            )
            return pad_cli.cascade if cascade else pad_cli.demodulate, samples, rate, options, settings


def test_most_cases_reach_a_real_fit(speech):
    def fits(seed):
        _, samples, rate, _, settings = _case(seed, speech)
        with contextlib.suppress(pad_cli.InputError):
            levels = plan_of(settings, Learned(), rate).model.levels(rate)
            return len(samples) > 1000 and (not levels or 3 * levels[0].timescale_s * rate < len(samples))
        return False

    assert np.mean([fits(seed) for seed in range(CASES)]) > 0.65


@pytest.mark.parametrize("seed", range(CASES))
def test_finite_and_exact_or_refused(seed, speech):
    run, samples, rate, options, _ = _case(seed, speech)
    original = samples.copy()
    try:
        found = run(samples, rate, draws=20, chains=2, **options)
    except pad_cli.InputError as refusal:
        assert len(str(refusal).splitlines()) == 1
        return

    assert np.array_equal(samples, original)
    for level in [*found.envelopes, *(found.uppers or [])]:
        assert np.isfinite(level).all() and level.min() > 0
    assert np.isfinite(found.carrier).all()
    table = found.table()
    assert all(len(column) == round(len(samples) * found.rate / rate) for column in table.values())
    assert all(np.isfinite(column).all() and (column >= 0).all() for column in table.values())
    if not options.keys() & {"gaps", "channel"}:
        assert np.abs(rebuilt(found) - samples).max() <= 2e-6 * np.abs(samples).max() + 1e-37
