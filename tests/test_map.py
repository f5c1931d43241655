import numpy as np
import pytest
from reference import RATE, covariance, coverage, dense_mode, gradient, resonant, snr, times, tone
from scipy import signal

import pad_cli
from pad_cli.background import drift
from pad_cli.inference import windows
from pad_cli.inference.map import find_mode
from pad_cli.io.audio.memory import of_array
from pad_cli.model.factors import Energy, Hinge, Tie
from pad_cli.model.kernels import Matern
from pad_cli.model.links import Link
from pad_cli.model.posterior import CarrierPosterior, Posterior, Site, pull_back
from pad_cli.numerics.smoother import Chain
from pad_cli.numerics.workspace import Workspace
from pad_cli.tasks.envelope import fitted, load_settings


def test_mode_and_laplace_variance_match_dense_algebra(rng):
    prior, count = Matern(3, 20.0, 1.0), np.full(80, 30.0)
    energy = np.exp(2 * np.sin(np.arange(80) / 9)) * rng.chisquare(count)
    posterior = Posterior.of_one(prior.chain(0.01), Link(), {"data": Energy(count, energy)})
    mode = find_mode(posterior, np.zeros((1, 80)))
    x, variance = dense_mode(covariance(prior, 80, 0.01), count, energy)
    assert mode.converged
    assert mode.z[0] == pytest.approx(x, abs=1e-5)
    assert mode.smoother.variance()[0] == pytest.approx(variance, rel=0.01)


def test_the_line_search_holds_a_product_of_softplus_levels(rng):
    """Whole Newton steps swing for ever here."""
    bursts = rng.standard_normal(RATE) * (np.arange(RATE) % 3000 < 700)
    for samples in (bursts, np.eye(1, RATE, RATE // 2)[0]):
        assert pad_cli.cascade(samples, RATE, "turner2007").channels[0]["converged"]


def test_the_pooled_fit_matches_a_dense_one_on_every_sample(rng):
    samples = np.exp(np.sin(2 * np.pi * times(0.6, 1000) * 2)) * rng.standard_normal(600)
    fit = pad_cli.demodulate(samples, 1000, timescale=0.12)
    centred = samples - fit.offset
    scale = np.sqrt(np.mean(centred**2))
    x, _ = dense_mode(covariance(Matern.from_timescale(3, 0.12, 2000), 600, 1e-3), np.ones(600), (centred / scale) ** 2)
    assert snr(scale * np.exp(x), fit.envelope) > 35


@pytest.mark.parametrize("link", [Link(), Link(0.3)])
def test_the_gradient_of_every_kind_of_factor(rng, link):
    some = rng.uniform(1, 3, (8, 5))
    factors = [
        Energy(*some[:2]),
        Energy(*some[2:4], 1.0),
        Tie(some[4]),
        Hinge(0.3, some[5]),
        Energy(*some[6:], noise=0.7),
    ]
    mixings = np.array([[1.0, 0], [0, 1], [1, -1], [2, -2], [1, 1]])
    sites = {name: Site(*pair) for name, *pair in zip("abcde", mixings, factors, strict=True)}
    posterior = Posterior(Chain.stack([Matern(1, 1.0, 1.0).chain(0.1)] * 2), link, sites, ("a", "b"), ridge=(0.2, 0.5))
    z = rng.normal(size=(2, 5))
    found = posterior.expand(z)
    assert pull_back(found.weights, found.slope) == pytest.approx(
        gradient(lambda z: posterior.expand(z).value, z), rel=1e-5
    )
    assert (found.precision > 0).all()


def test_the_gradient_under_a_matern_carrier(rng):
    chain = Matern(3, 1.0, 1.0).chain(0.1)
    posterior = CarrierPosterior(chain, chain, rng.normal(size=6), Energy(np.ones(6), np.full(6, 0.1)), 0.2, 0.0)
    z = rng.normal(size=(2, 6))
    found = posterior.expand(z)
    assert pull_back(found.weights, found.slope) == pytest.approx(
        gradient(lambda z: posterior.expand(z).value, z), rel=1e-5
    )


@pytest.mark.parametrize("kernel", ["matern32", "matern52"])
@pytest.mark.parametrize(("hertz", "low", "high"), [(4, 0.99, 1.01), (20, 0.47, 0.52), (80, -0.01, 0.01)])
def test_a_timescale_is_the_period_of_half_gain(kernel, hertz, low, high):
    wave = np.sin(2 * np.pi * hertz * times(3))
    envelope = pad_cli.demodulate(tone(3) * np.exp(0.1 * wave), RATE, kernel=kernel).envelope
    assert low < 2 * np.mean(np.log(envelope) * wave) / 0.1 < high


def test_the_envelope_depends_on_the_sound_alone(speech, rng):
    plain = pad_cli.demodulate(speech, RATE).envelope
    assert snr(plain, pad_cli.demodulate(speech * 1e-12, RATE).envelope * 1e12) > 120
    assert snr(plain, pad_cli.demodulate(speech + 1000, RATE).envelope) > 120
    assert snr(plain, pad_cli.demodulate(speech[::-1], RATE).envelope[::-1]) > 45
    assert snr(plain, pad_cli.demodulate(signal.resample(speech, 3 * len(speech)), 3 * RATE).envelope[::3]) > 45
    stereo = np.stack([rng.standard_normal(len(speech)), speech], axis=1)
    assert np.array_equal(plain, pad_cli.demodulate(stereo, RATE).envelope[:, 1])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "ep"},
        {"method": "slp"},
        {"bands": 3},
        {"gaps": "2-5", "noise": 0.003},
        {"edges": "sharp"},
        {"levels": 3},
    ],
)
def test_where_chunks_end_changes_nothing(speech, monkeypatch, options):
    run = pad_cli.cascade if "levels" in options else pad_cli.demodulate
    samples = np.tile(speech, 6 if "levels" in options else 2)
    whole = run(samples, RATE, **options)
    monkeypatch.setattr(windows, "CORE_NODES", 100)
    monkeypatch.setattr(drift, "_CORE_BLOCKS", 1)
    monkeypatch.setattr("pad_cli.numerics.workspace.BLOCK_SAMPLES", 12_345)
    pieces = run(samples, RATE, **options)
    assert snr(whole.envelopes[0], pieces.envelopes[0]) > 65
    if whole.uppers:
        assert snr(whole.uppers[0], pieces.uppers[0]) > 60


def test_where_the_drifts_fits_end_changes_nothing(speech, monkeypatch):
    samples = np.tile(speech, 3)
    samples += 0.2 * np.sin(1.3 * np.arange(len(samples)) / RATE)
    whole = pad_cli.demodulate(samples, RATE)
    monkeypatch.setattr(drift, "_CORE_BLOCKS", 1)
    pieces = pad_cli.demodulate(samples, RATE)
    assert whole.residual.std() > 0.1
    assert snr(whole.residual, pieces.residual) > 80


@pytest.mark.parametrize(
    "options", [{}, {"edges": "sharp"}, {"gaps": "2-3", "noise": 0.003}, {"method": "ep"}], ids=str
)
def test_leaving_out_the_intervals_changes_nothing_else(speech, options):
    settings = load_settings(None, options)
    recording = of_array(speech, RATE, settings)
    whole, bare = (fitted.Fitted.of(recording, settings, Workspace(), intervals) for intervals in (True, False))
    assert np.array_equal(whole.render((0, len(speech)))["envelope"], bare.render((0, len(speech)))["envelope"])
    assert whole.record == bare.record
    assert bare.channels[0].envelopes[0].has_interval == ("method" in options)


def test_no_droop_at_the_ends_and_little_overshoot_beside_silence():
    assert pad_cli.demodulate(tone(2, 2003), RATE).envelope == pytest.approx(1, abs=0.01)
    late = pad_cli.demodulate(tone(4, 2003) * np.where(times(4) > 2, 1, 1e-3), RATE)
    assert late.envelope[:RATE] == pytest.approx(1e-3, rel=0.04)
    burst = pad_cli.demodulate(tone(4) * (np.abs(times(4) - 2) < 1), RATE)
    assert 1 < burst.envelope.max() < 1.08
    assert burst.envelope[:8000].max() < 1e-7
    assert burst.offset == 0


def test_a_little_digital_silence_does_not_hide_the_offset(rng):
    sound = 0.05 + 0.001 * rng.standard_normal(5 * RATE)
    assert pad_cli.demodulate(np.concatenate([np.zeros(2000), sound]), RATE).offset == pytest.approx(0.05, abs=1e-4)


def test_the_band_holds_when_the_carrier_changes_midway(rng):
    envelope = np.exp(0.8 * np.sin(2 * np.pi * 1.3 * times(60)))
    carrier = np.concatenate([rng.standard_normal(30 * RATE), resonant(rng, 30 * RATE)])
    fit = pad_cli.demodulate(envelope * carrier, RATE)
    held = ((fit.lower <= envelope) & (envelope <= fit.upper)).reshape(2, -1).mean(axis=1)
    assert held == pytest.approx(0.955, abs=0.025)


def test_the_band_holds_in_narrow_sub_bands(rng):
    envelope = np.exp(0.5 * np.sin(2 * np.pi * 0.7 * times(30)))
    fit = pad_cli.demodulate(envelope * rng.standard_normal(len(envelope)), RATE, bands=8, band_range="100-1000")
    share = np.sqrt(np.mean((fit.envelope * fit.carrier) ** 2, axis=0) / np.mean(envelope**2))
    assert coverage(fit, envelope[:, None] * share) > 0.9


@pytest.mark.parametrize("method", ["slp", "hilbert", "hilbert-lowpass"])
def test_baselines_give_local_rms_and_no_band(method):
    envelope = 1 + 0.5 * np.cos(2 * np.pi * 3 * times(2))
    fit = pad_cli.demodulate(envelope * tone(2, 1000) + 0.3, RATE, method=method)
    assert snr(envelope[400:-400], fit.envelope[400:-400]) > 58
    assert fit.lower is None
    assert list(fit.table()) == ["time_s", "envelope"]


def test_slp_on_pooled_power_matches_sosfiltfilt_on_every_sample(speech):
    ours = pad_cli.demodulate(speech, RATE, method="slp", baseline="none")
    low_pass = signal.butter(4, 20, fs=RATE, output="sos")
    squared = signal.sosfiltfilt(low_pass, (speech - ours.offset) ** 2, padtype="even", padlen=6400)
    assert snr(squared.clip(0), ours.envelope**2) > 55


def test_the_low_passed_hilbert_envelope_is_what_people_write(speech):
    ours = pad_cli.demodulate(speech, RATE, method="hilbert-lowpass", baseline="none")
    magnitude = np.abs(signal.hilbert(speech - ours.offset))
    theirs = signal.sosfiltfilt(signal.butter(3, 20, fs=RATE, output="sos"), magnitude, padtype="even", padlen=6400)
    assert snr(theirs * speech.std() / np.sqrt(np.mean(theirs**2)), ours.envelope) > 40


def test_hilbert_in_blocks_matches_scipy(speech):
    samples = signal.sosfilt(signal.butter(2, 50, "high", fs=RATE, output="sos"), np.tile(speech, 7))
    ours = pad_cli.demodulate(samples, RATE, method="hilbert")
    assert snr(np.abs(signal.hilbert(samples - ours.offset)) / 2**0.5, ours.envelope) > 55
