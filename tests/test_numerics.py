import pickle
import subprocess
import sys

import numpy as np
import pytest
from reference import covariance
from scipy import linalg, ndimage

from pad_cli.model.kernels import Matern
from pad_cli.numerics import workspace
from pad_cli.numerics.elementary import exponentiate
from pad_cli.numerics.interpolation import interpolate, lines, upsample
from pad_cli.numerics.pooling import Blocks, merge, pool
from pad_cli.numerics.running import closing, running_mean, running_range, running_sum, tent, under_slopes
from pad_cli.numerics.signals import Signal
from pad_cli.numerics.smoother import Chain, Smoother
from pad_cli.sound.banks import Complementary
from pad_cli.sound.filtering import band_signals, decimated
from pad_cli.sound.scales import even_edges


@pytest.mark.parametrize("order", [1, 2, 3])
@pytest.mark.parametrize("step", [0.3, 2.0, 50.0])
def test_state_space_matrices_match_expm_and_lyapunov(order, step):
    feedback = np.eye(order, k=1)
    feedback[-1] = -np.poly([-1] * order)[:0:-1]
    stationary = linalg.solve_continuous_lyapunov(feedback, -np.diag(np.eye(order)[-1]))
    stationary *= 2 / stationary[0, 0]
    transition = linalg.expm(feedback * step)
    chain = Matern(order, 1.0, 2.0).chain(step)
    basis = linalg.pascal(order, "lower").astype(float)  # From derivatives to the chain's states.
    innovation = stationary - transition @ stationary @ transition.T
    assert chain.transition[0] @ basis == pytest.approx(basis @ transition, abs=1e-12)
    assert chain.initial[0] == pytest.approx(basis @ stationary @ basis.T, abs=1e-12)
    assert chain.innovation[0] == pytest.approx(basis @ innovation @ basis.T, abs=1e-12)
    jump = np.diag([5.0, 7.0 / 3**2, 0.0][:order])
    assert Matern(order, 3.0, 2.0).jump(5.0, 7.0) == pytest.approx(basis @ jump @ basis.T)


def test_a_tiny_step_keeps_its_innovation():
    assert Matern(3, 1.0, 1.0).chain(1e-6).innovation[0, 0, 0] == pytest.approx(16 / 3 * 1e-30 / 20, rel=1e-4, abs=0)


@pytest.mark.parametrize(("orders", "sites", "varying"), [([1], 1, False), ([3], 1, False), ([3, 2], 3, True)])
def test_smoother_matches_dense_algebra(rng, orders, sites, varying):
    nodes, priors = 40, [Matern(order, 30 / 5**level, 2.0) for level, order in enumerate(orders)]
    weights = rng.normal(size=(sites, len(orders), nodes if varying else 1))
    precision, shift = rng.uniform(-0.01, 5, (sites, nodes)), rng.normal(size=(sites, nodes))
    precision[:, 10:15] = 0
    smoother = Smoother(Chain.stack([prior.chain(0.01) for prior in priors]), weights, precision, shift)

    full = np.broadcast_to(weights, (sites, len(orders), nodes))
    maps = [np.vstack([np.diag(row) for row in full[:, level]]) for level in range(len(orders))]
    kernel = sum(m @ covariance(prior, nodes, 0.01) @ m.T for m, prior in zip(maps, priors, strict=True))
    system = np.eye(sites * nodes) + kernel * precision.ravel()
    posterior = np.linalg.solve(system, kernel)
    assert smoother.proper
    assert smoother.mean.ravel() == pytest.approx(posterior @ shift.ravel(), abs=1e-9)
    assert smoother.pull == pytest.approx(shift - precision * smoother.mean, abs=1e-9)
    assert smoother.mean_for(shift**2).ravel() == pytest.approx(posterior @ shift.ravel() ** 2, abs=1e-9)
    assert smoother.variance().ravel() == pytest.approx(np.diag(posterior), abs=1e-9)
    evidence = (shift.ravel() @ posterior @ shift.ravel() - np.linalg.slogdet(system)[1]) / 2
    assert smoother.log_normaliser().sum() == pytest.approx(evidence)


def test_an_improper_posterior_is_noticed():
    assert not Smoother.of_one(Matern(3, 1.0, 1.0).chain(0.1), np.full(20, -0.5), np.zeros(20)).proper


def test_draws_have_the_kernels_covariance(rng):
    prior = Matern(3, 2.0, 1.5)
    draws = np.concatenate([prior.chain(0.2).draw(rng, 6) for _ in range(4000)])
    assert np.cov(draws.T) == pytest.approx(covariance(prior, 6, 0.2), abs=0.12)


@pytest.mark.parametrize("hop", [1, 2, 7, 64])
def test_pooling_is_a_weighted_mean_and_variance_even_under_a_huge_offset(rng, hop):
    samples = 1e7 + rng.standard_normal(6 * hop)
    samples[3 * hop + 1] = np.nan
    for node, moments in enumerate(pool(samples, hop, 7, 0)):
        weights = (1 - np.abs(np.arange(len(samples)) / hop - node)).clip(0) * np.isfinite(samples)
        assert moments[0] == pytest.approx(weights.sum() / hop)
        if weights.any():
            mean = np.average(np.nan_to_num(samples), weights=weights)
            assert moments[1:] == pytest.approx([mean, np.average(np.nan_to_num(samples - mean) ** 2, weights=weights)])


@pytest.mark.parametrize("width", [1, 4, 30])
def test_running_sum_is_a_centred_triangle(rng, width):
    values = rng.standard_normal(20)
    triangle = (1 - np.abs(np.subtract.outer(np.arange(20), np.arange(20))) / width).clip(0)
    assert running_sum(values, width) == pytest.approx(triangle @ values)


def test_interpolation_is_exact_for_a_cubic():
    cubic, positions = np.poly1d([0.1, -1, 2, 3]), 1 + np.arange(35) / 5
    upsample(cubic(np.arange(10.0)), 5, 2, points := np.empty(31))
    assert points == pytest.approx(cubic(positions[2:33]))
    assert interpolate(cubic(np.arange(10.0))[:, None], positions)[:, 0] == pytest.approx(cubic(positions))


@pytest.mark.parametrize("count", [1, 4, 28])
def test_bands_add_up_within_their_range_with_no_delay(count):
    time = np.arange(48000) / 16000
    inside = sum(np.cos(2 * np.pi * hertz * time) for hertz in (50, 333, 1234, 5000))
    signal = Signal.holding(inside + np.cos(2 * np.pi * 7000 * time) + 0.5, 16000)
    bands = band_signals(signal, Complementary(even_edges("erb", 50, 5000, count), "erb", 16000), 16000, 32000)
    assert bands.sum(axis=0) == pytest.approx(inside[16000:32000], abs=2e-3)


def test_a_spool_reads_any_span_after_it_has_moved_to_disk(rng, monkeypatch):
    monkeypatch.setattr(workspace, "_MEMORY_BYTES", 100)
    rows, spool = rng.standard_normal((50, 2, 3)), workspace.Spool(workspace.Workspace())
    for start, stop in workspace.spans(50, 7):
        spool.append(rows[start:stop])
    for start, stop in [(0, 50), (6, 8), (-3, 4), (45, 55), (-5, -2), (-1, 0), (52, 60), (-2, 53)]:
        assert np.array_equal(spool.read(start, stop), rows[np.arange(start, stop).clip(0, 49)])
    assert np.array_equal(pickle.loads(pickle.dumps(spool)).read(0, 50), rows)


@pytest.mark.parametrize("count", [1, 2, 30, 31])
def test_running_statistics_match_their_definitions(rng, count):
    values, index = rng.uniform(0, 1, (2, count)) ** 8, np.arange(count)
    breaks, distance = index[4:-1:9], np.abs(index[:, None] - index)
    side = np.searchsorted(breaks, index)
    cones = values[0] * 0.7**distance * (side[:, None] == side)
    assert tent(values[0], 0.7, breaks) == pytest.approx(cones.max(axis=1))

    near = np.where(distance <= 3, values[:, None], np.nan)
    assert np.array_equal(running_range(values, 3), [np.nanmin(near, axis=2), np.nanmax(near, axis=2)])
    if count > 3:
        triangle = np.array([1, 2, 3, 2, 1]) / 9
        assert running_mean(values, 3) == pytest.approx(ndimage.convolve1d(values, triangle, mode="mirror"))


@pytest.mark.parametrize(("size", "skipped"), [(1, 0), (6, 0), (6, 5), (40, 3)])
def test_blocks_are_summed_and_joined_at_their_centres(rng, size, skipped):
    values, blocks = rng.standard_normal(29), Blocks(size, skipped)
    sums = np.bincount((np.arange(29) + skipped) // size, values)
    centres = np.arange(len(sums)) * size - skipped + (size - 1) / 2
    assert blocks.sums(values) == pytest.approx(sums)
    assert blocks.at_nodes(sums, slice(1, 29)) == pytest.approx(np.interp(np.arange(1, 29), centres, sums))


def test_lines_are_numpys_and_level_beyond_the_ends(rng):
    values = rng.standard_normal(9).astype(np.float32)
    assert lines(values, -1.3, 0.4, 30) == pytest.approx(np.interp(np.arange(30) * 0.4 - 1.3, np.arange(9), values))


def test_a_closing_is_scipys(rng):
    values = rng.standard_normal((2, 50))
    assert np.array_equal(closing(values, 3), ndimage.grey_closing(values, (1, 7), mode="nearest"))


def test_under_slopes_is_the_lowest_of_the_ramps_from_every_node(rng):
    values, climbs = 5 * rng.standard_normal((30, 2)), rng.uniform(0, 1, (30, 2))
    heights, lags = climbs.cumsum(axis=0), (np.arange(30) - np.arange(30)[:, None])[..., None]
    ramps = values + np.where(lags < 0, heights[:, None] - heights, 0.7 * lags)
    assert under_slopes(values, climbs, 0.7) == pytest.approx(ramps.min(axis=1), abs=1e-5)


def test_the_series_for_exp_is_exact_to_rounding(rng):
    logs = np.append(rng.uniform(-600, 300, 200), rng.uniform(-1, 1, 200))
    exponentiate(powers := logs.copy(), 3.0)
    assert powers == pytest.approx(3 * np.exp(logs), rel=2e-13, abs=0)


@pytest.mark.parametrize(("total", "count"), [(1, 1), (10, 1), (11, 2), (21, 4), (40, 4), (41, 6)])
def test_even_spans_cover_all_and_are_alike(total, count):
    starts, stops = np.transpose(workspace.even_spans(total, 10))
    assert (len(starts), starts[0], stops[-1]) == (count, 0, total)
    assert np.array_equal(starts[1:], stops[:-1])
    assert np.ptp(stops - starts) <= 1


def test_work_that_is_mapped_from_a_pool_does_not_wait_for_that_pool():
    work = workspace.Workspace(2)
    assert list(work.map(lambda n: sum(work.map(abs, range(n))), range(2, 9))) == [1, 3, 6, 10, 15, 21, 28]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks by default")
def test_a_forked_process_does_not_wait_for_its_parents_threads():
    script = """
import multiprocessing
from pad_cli.numerics.workspace import Workspace
def total(count):
    return sum(Workspace(2).map(abs, range(count)))
total(100)
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply_async(total, [10]).get(100))
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "45\n"


def test_merged_nodes_have_the_moments_of_all_their_samples(rng):
    samples = rng.standard_normal((2, 5, 40)) + rng.standard_normal((2, 5, 1))
    moments = np.stack([np.ones((2, 5)), samples.mean(axis=2), samples.var(axis=2)], axis=2)
    assert merge(moments) == pytest.approx(np.column_stack([[1, 1], samples.mean((1, 2)), samples.var((1, 2))]))


@pytest.mark.parametrize(("hertz", "gain"), [(3000, 1), (5000, 0), (21000, 0)])
def test_decimation_keeps_its_band_in_time_and_lets_nothing_alias_into_it(hertz, gain):
    wave = np.sin(2 * np.pi * hertz * np.arange(4800) / 48000)
    found = decimated(Signal.holding(wave, 48000), 3000, workspace.Workspace())
    assert found.rate == 8000 and found.fetch(20, 780) == pytest.approx(gain * wave[::6][20:780], abs=0.003)


def test_blocks_start_at_the_multiple_that_is_asked_for():
    starts, stops = np.transpose(workspace.sample_blocks(1_000_000, width=3, multiple=700))
    assert not (starts % 700).any() and list(starts[1:]) == list(stops[:-1]) and stops[-1] == 1_000_000
