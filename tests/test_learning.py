import numpy as np
import pytest
from reference import RATE, coverage, resonant, snr, times, tone
from scipy import signal

import pad_cli


def _learned(drawn, **options):
    return pad_cli.demodulate(drawn.samples, RATE, timescale="auto", **options)


@pytest.mark.parametrize(("carrier", "margin"), [("white", 0.6), ("resonant", 0.8), ("harmonic", -3), ("tone", -4.5)])
def test_auto_rivals_a_low_pass_tuned_on_the_truth(carrier, margin):
    gains, held = [], []
    for seed in range(8):
        drawn = pad_cli.synth(carrier=carrier, timescale="33ms", duration=4, seed=seed)
        fit = _learned(drawn)
        tuned = pad_cli.compare(drawn.samples, RATE, drawn.envelope, methods="slp", timescale="30ms").methods[0]
        gains.append(snr(drawn.envelope, fit.envelope) - tuned["envelope_snr_db"])
        held.append(coverage(fit, drawn.envelope))
    assert np.mean(gains) > margin
    assert np.mean(held) > 0.9


@pytest.mark.parametrize("timescale", [0.015, 0.15])
def test_the_chosen_timescale_is_near_the_best(timescale):
    drawn = pad_cli.synth(timescale=timescale, duration=20)
    fit = _learned(drawn)
    channel, reached = fit.channels[0], snr(drawn.envelope, fit.envelope)
    others = (pad_cli.demodulate(drawn.samples, RATE, timescale=k * channel["timescales_s"][0]) for k in (0.6, 1.6))
    assert all(reached > snr(drawn.envelope, other.envelope) - 0.7 for other in others)
    assert channel["dispersion"] == pytest.approx(1, abs=0.3)
    assert max(channel["evidence"][0]["expected_snr_db"]) == pytest.approx(reached, abs=4)


@pytest.mark.parametrize("kind", ["white", "resonant", "silence"])
def test_no_modulation_gives_a_flat_envelope(rng, kind):
    makers = {"white": rng.standard_normal, "resonant": lambda n: resonant(rng, n), "silence": np.zeros}
    fit = pad_cli.demodulate(makers[kind](4 * RATE), RATE, timescale="auto")
    assert fit.envelope == pytest.approx(fit.envelope[0], rel=1e-4, abs=0)
    assert "flat" in fit.warnings[0]


@pytest.mark.parametrize(
    ("preset", "low", "high"), [("phoneme", 0.02, 0.1), ("syllable", 0.08, 0.4), ("sentence", 0.5, 8)]
)
def test_a_preset_gives_the_range(speech, preset, low, high):
    fit = pad_cli.demodulate(speech, RATE, preset, timescale="auto")
    assert low <= fit.channels[0]["timescales_s"][0] <= high
    assert fit.envelope.max() > 5 * fit.envelope.min()


@pytest.mark.parametrize("method", ["map", "ep"])
def test_an_ar_carrier_gains_ten_decibels_on_resonant_noise(method):
    drawn = pad_cli.synth(carrier="resonant", duration=8)
    white, coloured = _learned(drawn, carrier="white"), _learned(drawn, carrier="ar", method=method)
    assert coloured.channels[0]["carrier"] == "ar"
    assert snr(drawn.envelope, coloured.envelope) > snr(drawn.envelope, white.envelope) + 9
    assert 0.9 < coverage(coloured, drawn.envelope) < 0.985


@pytest.mark.parametrize("timescale", ["auto", "50ms"])
@pytest.mark.parametrize("kind", ["tone", "harmonic", "speech"])
@pytest.mark.parametrize("breath", [0, 0.03, 0.1])
def test_an_ar_carrier_steps_aside_where_it_would_be_wrong(speech, rng, breath, kind, timescale):
    samples = speech
    if kind != "speech":
        drawn = pad_cli.synth(carrier=kind, timescale="33ms")
        samples = drawn.envelope * (drawn.carrier + breath * rng.standard_normal(len(drawn.carrier)))
    asked, white = (pad_cli.demodulate(samples, RATE, timescale=timescale, carrier=c) for c in ("ar", "white"))
    assert np.array_equal(asked.envelope, white.envelope)
    assert "white carrier was used" in asked.warnings[0]


@pytest.mark.parametrize("band", [(400, "low"), ((800, 1400), "band")])
def test_an_ar_carriers_band_holds_on_steeply_filtered_noise(band):
    drawn = pad_cli.synth(duration=8)
    carrier = signal.sosfilt(signal.butter(2, *band, fs=RATE, output="sos"), drawn.carrier)
    fit = pad_cli.demodulate(
        drawn.envelope * carrier / carrier.std(), RATE, carrier="ar", timescale="auto", baseline="none"
    )
    assert fit.channels[0]["carrier"] == "ar"
    assert coverage(fit, drawn.envelope) > 0.9


def test_an_ar_carrier_is_not_used_where_it_gains_nothing():
    drawn = pad_cli.synth(duration=8)
    tilted = drawn.envelope * signal.lfilter([1], [1, -0.15], drawn.carrier)
    assert "more certain" in pad_cli.demodulate(tilted, RATE, carrier="ar").warnings[0]


def test_a_matern_carriers_length_scale_is_learned():
    drawn = pad_cli.synth(carrier="matern", duration=4)
    white, coloured = _learned(drawn, carrier="white"), _learned(drawn, carrier="matern", carrier_noise=0.001)
    assert coloured.channels[0]["learned"]["carrier_length_scale_s"] == pytest.approx(2 / RATE, rel=0.15)
    assert snr(drawn.envelope, coloured.envelope) > snr(drawn.envelope, white.envelope) + 1


@pytest.mark.parametrize("options", [{"noise": 0.06}, {"noise": "auto"}, {"noise": "auto", "method": "ep"}])
def test_noise_is_explained_away(speech, rng, options):
    noisy, clean = speech + 0.06 * rng.standard_normal(len(speech)), pad_cli.demodulate(speech, RATE).envelope
    fit = pad_cli.demodulate(noisy, RATE, **options)
    assert fit.channels[0]["noise"] == pytest.approx(0.06, rel=0.04)
    assert snr(clean, fit.envelope) > snr(clean, pad_cli.demodulate(noisy, RATE).envelope) + 12
    assert coverage(fit, clean) > 0.88
    assert snr(noisy, fit.offset + fit.envelope * fit.carrier + fit.residual) > 200


@pytest.mark.parametrize(
    "options", [{}, {"method": "ep"}, {"method": "hmc", "draws": 100}, {"carrier": "matern"}, {"timescale": "auto"}]
)
def test_the_envelope_is_carried_across_a_gap(rng, options):
    envelope, hole = np.exp(0.7 * np.sin(4 * np.pi * times(2))), slice(16000, 16960)
    samples = envelope * rng.standard_normal(len(envelope))
    samples[hole] = 50
    fit = pad_cli.demodulate(samples, RATE, gaps="1-1.06", **options)
    width = np.log(fit.upper / fit.lower)
    assert snr(envelope[hole], fit.envelope[hole]) > 15
    assert width[16480] > 3 * np.median(width)
    assert not fit.carrier[hole].any()
    samples[hole] = np.nan
    assert np.array_equal(fit.envelope, pad_cli.demodulate(samples, RATE, gaps="nan", **options).envelope)


@pytest.mark.parametrize("run", [pad_cli.demodulate, pad_cli.cascade])
def test_a_long_gap_stays_within_the_sounds_range(speech, run):
    fit = run(speech, RATE, gaps=[(3, 8)], method="ep")
    inside = fit.envelope[3 * RATE : 8 * RATE]
    assert inside.min() > 1e-4 and inside.max() < 0.3


def test_a_record_repeats_what_was_learned_on_another_file(pad):
    for name, timescale in (("first", "30ms"), ("second", "300ms")):
        pad.save(f"{name}.wav", pad_cli.synth(carrier="resonant", timescale=timescale).samples)
    pad("demodulate", "first.wav", "--timescale", "auto", "--carrier", "ar", "--write", "wav", "--duration", 5)
    pad("demodulate", "first.wav", "second.wav", "--preset", "pad_out/first.json", "-o", "again")
    learned = pad.json("pad_out/first.json")["channels"][0]["learned"]
    assert pad.json("again/second.json")["channels"][0]["learned"] == learned
    assert snr(pad.wav("pad_out/first.envelope.wav"), pad.wav("again/first.envelope.wav")) > 70
    pad(
        "demodulate",
        "second.wav",
        "--preset",
        "pad_out/first.json",
        "--timescale",
        "auto",
        "-o",
        "anew",
        "--write",
        "csv",
    )
    assert pad.json("anew/second.json")["channels"][0]["timescales_s"][0] > 3 * learned["timescales_s"][0]


def test_a_steady_tone_stays_steady():
    envelope = pad_cli.demodulate(tone(4), RATE, timescale="auto").envelope
    assert envelope == pytest.approx(np.median(envelope), rel=0.002)


def test_a_papers_prior_is_learned_only_where_there_is_evidence_of_modulation(rng):
    steady = rng.standard_normal(10 * RATE)
    flat, swelling = (
        pad_cli.demodulate(steady * np.exp(depth * np.sin(2 * np.pi * times(10) / 3)), RATE, "turner2007-learned")
        for depth in (0, 0.5)
    )
    assert "no modulation" in " ".join(flat.warnings) and "no modulation" not in " ".join(swelling.warnings)
    assert abs(max(flat.channels[0]["evidence"][0]["log_evidence"])) < 3
