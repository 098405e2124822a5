import naive
import numpy as np
import pytest
import xarray
from scipy import stats

import scheffe

POLYNOMIAL = ["box", "triangular", "epanechnikov", "order4"]


def kernel(rows, name="gaussian", bandwidth=None, **settings):
    return scheffe.fit(rows, method="kernel", kernel=name, bandwidth=bandwidth, **settings)


@pytest.mark.parametrize("name", POLYNOMIAL)
@pytest.mark.parametrize("h", [0.01, 0.7, 30])
def test_polynomial_sums_are_exact(name, h):
    rows = np.random.default_rng(1).lognormal(size=500)
    estimate = kernel(rows, name, h)
    data = estimate.to_xarray()
    direct = naive.kernel_sum(name, h, rows, data.x.values)
    assert np.abs(data.kernel_sum.values - direct).max() <= 1e-9 * direct.max()
    masses = naive.kernel_masses(name, h, rows[:, None], estimate.density.axes)
    assert np.abs(data.mass.values - masses).max() <= 1e-9 * masses.max()


def test_sums_stay_exact_when_the_range_is_ten_billion_bandwidths():
    rng = np.random.default_rng(2)
    rows = np.concatenate([rng.normal(0, 3, 300), rng.normal(1e10, 3, 300)])
    estimate = kernel(rows, "epanechnikov", 1.0)
    masses = naive.kernel_masses("epanechnikov", 1.0, rows[:, None], estimate.density.axes)
    assert np.abs(estimate.density.mass - masses).max() <= 1e-9 * masses.max()
    at = 1e10 + np.array([-2.0, 0.0, 2.0])
    assert estimate.pdf(at) == pytest.approx(naive.kernel_sum("epanechnikov", 1.0, rows, at), rel=0.02)


@pytest.mark.parametrize("name", naive.KERNELS)
@pytest.mark.parametrize("columns", [1, 2, pytest.param(3, marks=pytest.mark.slow)])
@pytest.mark.parametrize("size", [1, 60])
def test_masses_match_the_direct_integrals(name, columns, size):
    rows = np.random.default_rng(3).normal(size=(size, columns))
    h = [0.5, 0.8, 0.6][:columns]
    density = kernel(rows, name, h).density
    assert np.abs(density.mass - naive.kernel_masses(name, h, rows, density.axes)).sum() < 1e-3


@pytest.mark.parametrize("columns", [1, 2])
def test_heavy_tails_are_summed_directly(columns):
    rows = np.random.default_rng(4).standard_cauchy((400, columns)) ** 3
    density = kernel(rows, "gaussian", 0.2).density
    assert np.abs(density.mass - naive.kernel_masses("gaussian", 0.2, rows, density.axes)).sum() < 1e-3


@pytest.mark.parametrize("name", ["epanechnikov", "gaussian"])
def test_groups_and_weights(name):
    rng = np.random.default_rng(5)
    table = {"x": rng.normal(size=600), "w": rng.exponential(size=600), "g": np.arange(600) % 3}
    groups = scheffe.fit(table, "x", by="g", weight="w", method="kernel", kernel=name, bandwidth=0.4)
    for label, estimate in groups.items():
        own = table["g"] == label
        direct = naive.kernel_masses(name, 0.4, table["x"][own, None], estimate.density.axes, table["w"][own])
        assert np.abs(estimate.density.mass - direct).sum() < 1e-5
        assert estimate.rows == 200


@pytest.mark.parametrize("rule", ["scott", "silverman"])
def test_agrees_with_scipy(rule):
    rows, at = np.random.default_rng(6).gamma(3, size=2000), np.linspace(-1, 12, 200)
    peer = stats.gaussian_kde(rows, rule)
    estimate = kernel(rows, bandwidth=rule)
    assert estimate.parameters["bandwidth"] == pytest.approx(np.sqrt(peer.covariance[0, 0]), rel=1e-3)
    assert np.abs(estimate.pdf(at) - peer(at)).max() < 5e-4 * peer(at).max()


@pytest.mark.parametrize("name", ["triangular", "gaussian"])
def test_reflects_at_a_declared_bound_and_only_there(name):
    rows, at = naive.q(400), np.array([0.001, 0.5, 0.999])
    assert kernel(rows, name, 0.2, lower=0, upper=1).pdf(at) == pytest.approx([1, 1, 1], abs=1e-3)
    assert kernel(rows, name, 0.1, lower=0).pdf(at) == pytest.approx([1, 1, 0.5], abs=0.015)
    assert kernel(rows, name, 0.1).cdf(0) > 0.01
    assert kernel(rows[:100], name, 2, lower=0, upper=1).pdf(at) == pytest.approx([1, 1, 1], abs=1e-3)


@pytest.mark.parametrize(
    ("rule", "within"), [("plug-in", 0.15), ("cross-validation", 0.6), ("minimum-distance", 0.6)]
)
def test_rules_find_the_best_bandwidth_for_a_normal_law(rule, within):
    rows = np.random.default_rng(7).normal(size=20_000)
    h = kernel(rows, "epanechnikov", rule).parameters["bandwidth"]
    assert abs(np.log(h / (1.822 * 20_000**-0.2))) < within


def test_the_stated_error_holds_the_bias_of_a_given_bandwidth():
    estimate = kernel(np.random.default_rng(8).normal(size=20_000), bandwidth=1)
    assert estimate.l1_error == pytest.approx(scheffe.distance(estimate, stats.norm()), rel=0.1)


def test_refit_needs_no_rows_and_the_store_keeps_the_sums(tmp_path):
    rows = np.random.default_rng(9).normal(size=5000)
    exact = kernel(rows, "epanechnikov", 0.4)
    again = scheffe.fit(rows).refit("kernel", kernel="epanechnikov", bandwidth=0.4)
    assert scheffe.distance(exact, again) < 1e-3
    assert again.rows == 5000
    exact.save(tmp_path / "k.zarr")
    assert xarray.open_zarr(tmp_path / "k.zarr").kernel_sum.equals(
        scheffe.open(tmp_path / "k.zarr").to_xarray().kernel_sum
    )


def test_large_bandwidths():
    rows = [21000, 30000, 48000]
    assert [kernel(rows, bandwidth=h).pdf(30000) for h in (1500, 6000)] == pytest.approx(
        [8.865e-5, 2.960e-5], rel=0.005
    )


def test_no_wrapping_by_default():
    estimate = kernel(np.r_[np.linspace(0, 1, 99), 10], bandwidth=0.5, lower=-5, upper=15)
    assert estimate.pdf(10) == pytest.approx(0.00798, rel=0.01)


def test_periodic():
    estimate = kernel([23, 23.5, 23.75, 0.5], bandwidth=1, period=24)
    assert estimate.pdf([0, 24, 48]) == pytest.approx([0.3332] * 3, rel=0.005)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"bandwidth": -1}, "positive"),
        ({"bandwidth": "silvermann"}, 'Did you mean "silverman"'),
        ({"kernel": "gauss"}, 'Did you mean "gaussian"'),
        ({"bins": 5}, "does not take `bins`"),
        ({"kernel": "order4", "bandwidth": "plug-in"}, "signed"),
        ({"kernel": "flat-top", "bandwidth": 1e-6}, "cannot be cut"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(scheffe.InputError, match=message):
        scheffe.fit(naive.z(200), method="kernel", **settings)
