import numpy as np
import pytest
from reference import RATE, covariance, coverage, snr
from scipy import integrate, signal, special, stats

import pad_cli
from pad_cli.inference import ep
from pad_cli.inference.lanes import Lane
from pad_cli.inference.map import find_mode
from pad_cli.inference.methods import Laplace, Solver
from pad_cli.inference.single import fit_level
from pad_cli.learning.carriers import learn_matern
from pad_cli.model.factors import Energy
from pad_cli.model.kernels import Matern
from pad_cli.model.links import Link
from pad_cli.model.posterior import CarrierPosterior, Posterior
from pad_cli.numerics.quadrature import Gaussians
from pad_cli.numerics.signals import Grid, Signal
from pad_cli.numerics.workspace import Workspace
from pad_cli.tasks.envelope import load_settings
from pad_cli.tasks.envelope.plan import model_of

ALL = slice(None)


@pytest.mark.parametrize(
    ("variance", "count", "energy", "cross", "noise", "offset"),
    [
        (0.005, 1, 2.5, 0.7, 0, None),
        (0.01, 60, 400, 0, 0, None),
        (1.0, 1, 3, 0, 0, None),
        (1.0, 1, 900, 450, 0, None),
        (0.5, 4, 9, -2, 0, None),
        (0.3, 20, 45, 0, 1.0, None),
        (0.5, 10, 30, 0, 0, 0.5),
    ],
)
def test_tilted_moments_match_adaptive_quadrature(variance, count, energy, cross, noise, offset):
    def density(x):
        power = (np.exp(x) if offset is None else np.logaddexp(0, x + offset)) ** 2 + noise
        return (
            stats.norm.pdf(x, 0.2, variance**0.5)
            * np.exp(-energy / power / 2 + cross / power**0.5)
            / power ** (count / 2)
        )

    def mean_of(function):
        return integrate.quad(lambda x: function(x) * density(x), -6, 9, points=np.arange(-1, 2, 0.2), epsabs=0)[0]

    one = np.ones(1)
    found = Energy(count * one, energy * one, noise=noise).tilt(
        Gaussians(0.2 * one, variance * one), 0.2 * one, offset, cross * one
    )
    mass = mean_of(lambda x: 1)
    mean = mean_of(lambda x: x) / mass
    assert found.log_normaliser[0] == pytest.approx(np.log(mass), abs=1e-3)
    assert found.moments.mean[0] == pytest.approx(mean, abs=1e-3)
    assert found.moments.variance[0] == pytest.approx(mean_of(lambda x: (x - mean) ** 2) / mass, rel=5e-3)
    if not noise and offset is None:
        inverse = mean_of(lambda x: np.exp(-x)) / mass
        assert found.inverse.mean[0] == pytest.approx(inverse, rel=1e-3)
        assert found.inverse.variance[0] == pytest.approx(
            mean_of(lambda x: (np.exp(-x) - inverse) ** 2) / mass, rel=5e-3
        )


def test_the_free_energy_is_exact_in_a_gaussian_case(rng):
    """With no variance in the envelope, the signal is a Gaussian process plus noise."""
    carrier, samples = Matern(3, 50.0, 0.5), rng.standard_normal(30)
    floor = Energy(np.ones(30), np.zeros(30))
    posterior = CarrierPosterior(Matern(3, 1.0, 1e-9).chain(0.01), carrier.chain(0.01), samples, floor, 0.3, 0.0)
    _, report = ep.matern_carrier_ep(posterior, ep.vague_sites(posterior, np.zeros(30)), ALL)
    exact = stats.multivariate_normal(cov=covariance(carrier, 30, 0.01) + 0.3 * np.eye(30)).logpdf(samples)
    assert report.converged
    assert report.free_energy[-1] == pytest.approx(-exact, abs=1e-3)


def _over_the_prior(kernel):
    """Points and weights that integrate over a few log-envelope values."""
    points, weights = np.polynomial.hermite_e.hermegauss(40)
    grid = np.stack(np.meshgrid(*[np.arange(40)] * len(kernel)), axis=-1).reshape(-1, len(kernel))
    return points[grid] @ np.linalg.cholesky(kernel).T, (weights / weights.sum())[grid].prod(axis=1)


@pytest.mark.parametrize("envelope_noise", [0.0, 0.1])
def test_the_papers_model_on_three_samples_matches_quadrature(envelope_noise):
    envelope, carrier, samples = Matern(3, 30.0, 0.3), Matern(3, 220.0, 0.5), np.array([0.9, -0.4, 1.3])
    floor = Energy(np.ones(3), np.zeros(3))
    posterior = CarrierPosterior(envelope.chain(0.01), carrier.chain(0.01), samples, floor, 0.1, envelope_noise)
    marginal, report = ep.matern_carrier_ep(posterior, ep.vague_sites(posterior, np.zeros(3)), ALL)

    kernel = covariance(envelope, 3, 0.01)
    x, weights = _over_the_prior(kernel + envelope_noise * np.eye(3))
    weights *= stats.multivariate_normal(cov=covariance(carrier, 3, 0.01) + 0.1 * np.eye(3)).pdf(samples * np.exp(-x))
    weights *= np.exp(-x.sum(axis=1))
    mean = kernel @ np.linalg.solve(kernel + envelope_noise * np.eye(3), np.average(x, axis=0, weights=weights))
    assert report.free_energy[-1] == pytest.approx(-np.log(weights.sum()), abs=0.06)
    assert marginal.mean[0] == pytest.approx(mean, abs=0.03)


def test_a_white_carrier_on_three_nodes_matches_quadrature():
    prior, count, energy = Matern(3, 60.0, 0.5), np.full(3, 3.0), np.array([9.0, 2, 5])
    posterior = Posterior.of_one(prior.chain(0.01), Link(), {"data": Energy(count, energy)})
    marginal, report = ep.white_carrier_ep(posterior, find_mode(posterior, np.zeros((1, 3))), ALL)
    x, weights = _over_the_prior(covariance(prior, 3, 0.01))
    weights *= np.exp((-count * x - energy * np.exp(-2 * x) / 2).sum(axis=1))
    assert report.free_energy[-1] == pytest.approx(-np.log(weights.sum()), abs=0.01)
    assert marginal.mean[0] == pytest.approx(np.average(x, axis=0, weights=weights), abs=0.005)
    assert marginal.variance[0] == pytest.approx(np.diag(np.cov(x.T, aweights=weights, ddof=0)), rel=0.06)


def test_a_ridge_is_taken_in_exactly():
    prior, count, energy = Matern(3, 60.0, 0.5), np.full(3, 3.0), np.array([19.0, 12, 15])
    posterior = Posterior.of_one(prior.chain(0.01), Link(), {"data": Energy(count, energy)}, ridge=2.0)
    marginal, _ = ep.white_carrier_ep(posterior, find_mode(posterior, np.zeros((1, 3))), ALL)
    x, weights = _over_the_prior(covariance(prior, 3, 0.01))
    weights *= np.exp((-count * x - energy * np.exp(-2 * x) / 2 - x**2).sum(axis=1))
    assert marginal.mean[0] == pytest.approx(np.average(x, axis=0, weights=weights), abs=0.005)


def test_the_papers_experiment():
    rows = {row["name"]: row for row in pad_cli.compare(repeats=60).methods}
    assert rows["ep"]["envelope_snr_db"] > rows["slp"]["envelope_snr_db"] + 2 > rows["hilbert"]["envelope_snr_db"] + 8
    assert 0.92 < rows["ep"]["coverage"] < 0.975


def test_a_comparison_says_when_hmc_had_another_carrier():
    assert "used a white one" in " ".join(pad_cli.compare(methods="hmc", repeats=1, draws=50).notes)


def test_a_literal_preset_keeps_the_carriers_variance_and_gives_both_moments():
    drawn = pad_cli.synth("nguyen2023", duration=60)
    fit = pad_cli.demodulate(drawn.samples, 100, "nguyen2023")
    moments = fit.moments()
    assert fit.offset == 0
    assert fit.carrier.var() == pytest.approx(0.5, abs=0.04)
    assert coverage(fit, drawn.envelope) > 0.9
    assert moments["envelope_mean"] == pytest.approx(fit.envelope, rel=1e-3)
    errors = (drawn.carrier - moments["carrier_mean"]) ** 2
    assert errors.mean() == pytest.approx(moments["carrier_variance"].mean(), rel=0.35)


@pytest.mark.parametrize("options", [{}, {"preset": "pitch"}, {"link": "softplus", "kernel": "matern32"}])
def test_ep_lies_close_to_map_on_speech(speech, options):
    by_ep, by_map = (pad_cli.demodulate(speech[:48000], RATE, method=m, **options) for m in ("ep", "map"))
    assert by_ep.channels[0]["converged"]
    assert snr(by_map.envelope, by_ep.envelope) > 18


def test_a_matern_carrier_works_on_ordinary_audio_at_any_level(speech):
    loud, quiet = (pad_cli.demodulate(speech[:24000] * g, RATE, method="ep", carrier="matern") for g in (1e3, 1e-6))
    assert loud.channels[0]["converged"]
    assert loud.carrier.var() == pytest.approx(1, abs=0.02)
    assert snr(loud.envelope, quiet.envelope * 1e9) > 60


def test_sites_that_make_the_chain_improper_are_repaired():
    chains = [(Matern(3, 1.0, 1.0).chain(0.1), np.ones((1, 1, 1)))]
    precision = np.where(np.arange(20) % 2, -3.0, 1.0)[None]
    found = ep.smooth(chains, ep.Sites(precision, precision))
    expected = ep.smooth(chains, ep.Sites(precision.clip(0), precision.clip(0)))
    assert (found.repaired, expected.repaired) == (10, 0)
    assert np.array_equal(found.marginal, expected.marginal) and np.array_equal(found.sites, expected.sites)


def test_a_site_with_an_improper_cavity_waits():
    marginal, sites = Gaussians(np.ones(2), np.ones(2)), ep.Sites(np.array([0.5, 2]), np.array([0.25, 1]))
    around, proper = ep.cavity(marginal, sites)
    assert np.array_equal(around, [[1.5, 1], [2, 1]]) and proper.tolist() == [True, False]


def test_ep_brakes_when_its_means_swing():
    """Twenty sites on one value each move it most of the way at once, so it overshoots further each time.

    Without braking, extrapolation still gets there in the end, so it is the count of sweeps that tells.
    """
    chains, nothing = [(Matern(1, 1e-3, 1.0).chain(1.0), np.ones((1, 1, 1)))], np.zeros((1, 20))

    def tilting(around, guess):
        return Gaussians(guess + 0.7 * (1 - guess), 1 / (1 / around.variance + 1)), nothing

    marginal, report = ep.propagate(chains, ep.Sites(nothing + 1, nothing), tilting, ALL, 0.9)
    assert report.converged and marginal.mean == pytest.approx(1, abs=0.01)
    assert len(report.free_energy) < 30


def test_braking_settles_an_envelope_and_a_smooth_carrier_that_overshoot():
    """It takes 16 sweeps. Without braking, 200 are not enough."""
    samples = pad_cli.synth("nguyen2023", carrier_length_scale=0.3, seed=0).samples
    (channel,) = pad_cli.demodulate(samples, 100, "nguyen2023", method="ep", carrier_length_scale=0.3).channels
    assert channel["converged"] and len(channel["free_energy"]) < 40


def test_a_matern_carrier_is_learned_with_its_variance():
    drawn = pad_cli.synth(carrier="matern", duration=2)
    model = model_of(load_settings(None, {"carrier": "matern"}))
    lane = Lane.of(Signal.holding(drawn.samples, RATE), Grid(2 * RATE, RATE, 64), Workspace())
    white = fit_level(lane, model.levels(RATE)[0], model, Solver(Laplace(), Workspace())).envelopes
    carrier = learn_matern(lane, white, model)
    assert 0.5 < carrier.prior.variance * (1 + carrier.noise_share) < 1.2


def test_the_papers_carrier_is_the_one_that_is_fitted():
    """With a constant envelope, EP's free energy is the evidence under the preset's own carrier."""
    samples = pad_cli.synth("nguyen2023", duration=0.5, variance=1e-6, length_scale=1).samples
    fit = pad_cli.demodulate(samples, 100, "nguyen2023", variance=1e-6, length_scale=1)
    kernel = covariance(Matern.from_length_scale(3, 0.01, 0.5), 50, 0.01) + 0.001 * np.eye(50)
    assert fit.channels[0]["free_energy"][-1] == pytest.approx(
        -stats.multivariate_normal(cov=kernel).logpdf(samples), abs=0.1
    )


def test_not_converging_is_reported(speech, monkeypatch):
    monkeypatch.setattr(ep, "_TOLERANCE", 0.0)
    fit = pad_cli.demodulate(speech[:8000], RATE, method="ep")
    assert not fit.channels[0]["converged"]
    assert fit.warnings == ["the fit did not converge in 200 sweeps"]


@pytest.mark.parametrize("length_scale", [0.03, 0.1, 0.3])
def test_ep_converges_under_a_smooth_carrier(rng, length_scale):
    drawn = pad_cli.synth("nguyen2023", carrier_length_scale=length_scale)
    samples = drawn.envelope * (drawn.carrier + 0.001**0.5 * rng.standard_normal(len(drawn.carrier)))
    by_ep, by_map = (
        pad_cli.demodulate(samples, 100, "nguyen2023", method=method, carrier_length_scale=length_scale)
        for method in ("ep", "map")
    )
    assert by_ep.channels[0]["converged"]
    assert snr(drawn.envelope, by_ep.envelope) > snr(drawn.envelope, by_map.envelope) - 1


def test_ep_converges_far_below_the_noise(speech, rng):
    noisy = speech + 0.06 * rng.standard_normal(len(speech))
    assert pad_cli.demodulate(noisy[:64000], RATE, "pitch", method="ep", noise=0.06).channels[0]["converged"]


def _free_energy(samples, rate=RATE, **options):
    return pad_cli.demodulate(samples, rate, method="ep", **options).channels[0]["free_energy"][-1]


def test_a_white_carriers_free_energy_is_the_evidence(rng):
    """Against importance sampling of the envelope at every sample, with the prior in units of the RMS."""
    samples = 7 * np.exp(0.3 * np.sin(np.arange(200) / 30)) * rng.standard_normal(200)
    samples -= samples.mean()
    kernel = covariance(Matern.from_length_scale(3, 1.0, 0.1), 200, 0.01)
    envelopes = samples.std() * np.exp(rng.multivariate_normal(np.zeros(200), kernel, 20000))
    exact = special.logsumexp(stats.norm.logpdf(samples, scale=envelopes).sum(axis=1), b=1 / len(envelopes))
    assert _free_energy(samples, 100, length_scale=1, variance=0.1) == pytest.approx(-exact, abs=1.5)


def test_free_energies_compare_time_scales_and_carriers():
    drawn = pad_cli.synth(duration=3, timescale=0.1)
    energies = np.array([_free_energy(drawn.samples, timescale=t) for t in (0.01, 0.025, 0.05, 0.1, 0.2, 0.4)])
    assert np.sign(np.diff(energies)).tolist() == [-1, -1, -1, 1, 1]
    coloured = drawn.envelope * signal.lfilter([1], [1, -0.9], drawn.carrier)
    assert _free_energy(coloured, timescale=0.1, carrier="ar") == pytest.approx(energies[3], abs=20)
    # Taken for white, each sample costs half the log of the carrier's variance more.
    extra = -len(coloured) * np.log(1 - 0.9**2) / 2
    assert _free_energy(coloured, timescale=0.1) - energies[3] == pytest.approx(extra, rel=0.03)


def test_the_mean_stays_near_the_mode_at_a_lone_click():
    click = np.eye(1, RATE, 8000)[0]
    mean, mode = (pad_cli.demodulate(click, RATE, method=method).envelope for method in ("ep", "map"))
    assert mean.max() < 2 * mode.max()
