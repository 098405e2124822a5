import naive
import numpy as np
import pytest
from scipy import stats

import scheffe
from scheffe.estimators.laws import BERLINET_DEVROYE, BIVARIATE, true_error

RNG = np.random.default_rng


@pytest.mark.parametrize(
    "name", ["normal", "Cauchy", "trimodal uniform", "chi-square (1)", "claw", "caliper"]
)
def test_beats_the_kernel_and_the_histogram(name):
    law = BERLINET_DEVROYE[name]
    estimate = scheffe.fit(law.sample(20_000, RNG(0)))
    error = true_error(estimate.pdf, law, draws=2**14)
    for method in ("kernel", "histogram"):
        assert error < true_error(estimate.refit(method).pdf, law, draws=2**14)
    assert 0.4 < estimate.l1_error / error < 2.5


def test_stops_at_a_jump():
    rows = np.r_[RNG(1).exponential(size=60_000), 1 + RNG(2).exponential(size=40_000)]
    before, after = scheffe.fit(rows).pdf([0.99, 1.01])
    assert (before, after) == pytest.approx((0.6 * np.exp(-0.99), 0.6 * np.exp(-1.01) + 0.396), rel=0.1)


@pytest.mark.parametrize(("name", "limit"), [("correlated normal", 0.03), ("Pareto", 0.07)])
def test_two_columns(name, limit):
    law = BIVARIATE[name]
    assert true_error(scheffe.fit(law.sample(50_000, RNG(3))).pdf, law, draws=2**14) < limit


def test_thin_slanted_humps_are_smoothed_along_their_axes():
    rng = RNG(4)
    x = rng.uniform(0, 10, 40_000)
    estimate = scheffe.fit(
        np.column_stack([x, x + rng.choice([-0.5, 0.5], 40_000) + rng.normal(0, 0.2, 40_000)])
    )
    assert "principal axes" in estimate.chosen or "ridges" in estimate.chosen
    assert np.sort(estimate.conditional(x0=5).modes()) == pytest.approx([4.5, 5.5], abs=0.12)


def test_three_columns():
    law = stats.multivariate_normal([0, 0, 0], [[1, 0.6, 0], [0.6, 1, 0.3], [0, 0.3, 1]])
    estimate = scheffe.fit(law.rvs(30_000, RNG(5)))
    assert scheffe.distance(estimate, law) < 0.08
    assert estimate.sf([0, 0, -np.inf]) == pytest.approx(0.25 + np.arcsin(0.6) / (2 * np.pi), abs=0.01)


def test_a_periodic_column_wraps_round():
    law = stats.vonmises(3)
    estimate = scheffe.fit(law.rvs(5000, RNG(6)), period=2 * np.pi)
    at = np.array([-0.5, -0.01, 0.01, 0.5])
    assert estimate.pdf(at) == pytest.approx(law.pdf(at), rel=0.08)
    assert len(estimate.modes()) == 1
    assert np.cos(estimate.mean()) > 0.99


def test_whole_hours_wrap_round_with_no_seam():
    estimate = scheffe.fit(np.arange(24_000) % 24, period=24)
    assert estimate.pdf([0, 0.2, 12, 23.7]) == pytest.approx([1 / 24] * 4, rel=0.02)
    assert estimate.cdf(0) == pytest.approx(1 / 24)


def test_one_groups_atom_leaves_no_mark_on_another():
    table = {"x": np.r_[np.zeros(30), naive.z(300)], "g": [1] * 30 + [2] * 300}
    left, right = scheffe.fit(table, "x", by="g")[2].pdf([-0.01, 0.01])
    assert left == pytest.approx(right, rel=0.01)


@pytest.mark.parametrize("columns", [2, 3])
def test_a_mixture_of_slanted_normal_laws_is_found(columns):
    laws = [
        stats.multivariate_normal(
            [3 * k] + [0] * (columns - 1), 0.1 * np.eye(columns) + np.outer(slope, slope)
        )
        for k, slope in enumerate(np.array([[1, 1, 1], [1, -1, 0.5]])[:, :columns])
    ]
    x, fresh = (
        np.vstack([law.rvs(1000, random_state=seed + k) for k, law in enumerate(laws)]) for seed in (0, 9)
    )
    estimate = scheffe.fit(np.random.default_rng(0).permutation(x))
    assert "mixture of 2 normal laws" in estimate.chosen
    assert (
        2 * np.maximum(1 - 2 * estimate.pdf(fresh) / sum(law.pdf(fresh) for law in laws), 0).mean()
        < 0.09 * columns
    )


def test_smoothing_follows_the_ridges_of_the_fiji_quakes(shared):
    assert "ridges" in scheffe.fit(shared / "data/quakes_fiji.csv", ["longitude", "latitude"]).chosen


@pytest.mark.parametrize("width", [0.01, 0.05])
def test_a_ridge_thinner_than_the_cells_is_in_the_stated_error(width):
    (x, noise), (a, b) = np.random.default_rng(0).normal(size=(2, 2, 2000))
    estimate = scheffe.fit(np.c_[x, x + width * noise])
    ratios = estimate.pdf(np.c_[a, a + width * b]) * width / (stats.norm.pdf(a) * stats.norm.pdf(b))
    assert estimate.l1_error == pytest.approx(2 * np.maximum(1 - ratios, 0).mean(), rel=0.25)
    assert "ridge" in estimate.notes[0]
