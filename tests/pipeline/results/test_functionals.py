"""Moments, functionals and measures of association, against counting and against formulas."""

from math import gamma

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import scheffe

RNG = np.random.default_rng


def test_functionals_of_a_normal_law():
    estimate = scheffe.fit(RNG(0).normal(5, 2, 50_000))
    assert estimate.functional("square") == approx(1 / (4 * np.sqrt(np.pi)), rel=0.01)
    assert estimate.functional("fisher") == approx(1 / 4, rel=0.05)
    assert estimate.expect(lambda x: (x - 5) ** 4) == approx(48, rel=0.06)
    assert estimate.expect(lambda x: x > 6) == approx(estimate.sf(6), abs=1e-4)
    assert estimate.refit("histogram").functional("fisher") == np.inf
    with pytest.raises(scheffe.InputError, match='"square"'):
        estimate.functional("squared")


def test_moments_are_the_rows_own_with_weights_groups_and_columns():
    rng = RNG(0)
    table = pd.DataFrame(
        {
            "a": rng.pareto(2, 900),
            "b": rng.poisson(9, 900) + 10**9,
            "w": rng.random(900),
            "g": np.arange(900) % 2,
        }
    )
    own = table[table.g == 1]
    found = scheffe.fit(table, ["a", "b"], weight="w", by="g")[1]
    assert found.var() == approx(np.diag(np.cov(own[["a", "b"]].T, aweights=own.w, ddof=0)))
    assert found.marginal("b").std() == approx(found.std()[1])
    assert found.expect(lambda x: x[:, 1] - 10**9) == approx(
        np.average(own.b - 10**9, weights=own.w), abs=0.2
    )


def test_the_spread_of_a_periodic_column_is_about_its_mean_direction():
    assert scheffe.fit(RNG(0).normal(0, 2, 5000), period=24).std() == approx(2, rel=0.05)


def test_log_densities_and_log_masses():
    rng = RNG(0)
    x = rng.exponential(size=4000) * (rng.random(4000) < 0.6)
    one, two = scheffe.fit(x), scheffe.fit({"x": x, "y": rng.normal(size=4000)}, ["x", "y"])
    assert one.logpdf([0, 1, -1]) == approx([np.log(np.mean(x == 0)), np.log(one.pdf(1)), -np.inf])
    assert np.exp(two.logpdf([[0, 0], [1, 0]])) == approx(np.array([0.4, 0.6 / np.e]) * 0.399, rel=0.15)
    assert scheffe.fit({"s": list("aaab")}, "s").logpdf(["b", "c"]) == approx([np.log(0.25), -np.inf])


@pytest.mark.parametrize(
    ("file", "columns"), [("loss_alae", ["loss", "alae"]), ("quakes_fiji", ["depth", "mag", "stations"])]
)
@pytest.mark.slow
def test_correlations_are_those_of_the_rows(shared, file, columns):
    table = pd.read_csv(shared / f"data/{file}.csv")[columns]
    estimate = scheffe.fit(table, columns)
    for kind in ("pearson", "spearman", "kendall"):
        counted = table.corr(kind).to_numpy()
        assert estimate.correlation(kind) == approx(counted if len(columns) > 2 else counted[0, 1], abs=0.01)


def test_mutual_information_sees_what_correlation_misses():
    z, noise = RNG(0).normal(size=(2, 20_000))
    normal, bent, apart = (scheffe.fit(np.c_[z, y]) for y in (0.8 * z + 0.6 * noise, z * z + noise, noise))
    assert normal.mutual_information() == approx(-np.log(0.6), rel=0.05)
    assert apart.mutual_information() < 0.003
    assert bent.mutual_information() > 0.3 > 0.03 > abs(bent.correlation("spearman"))
    with pytest.raises(scheffe.InputError, match="two columns"):
        normal.marginal(0).correlation()


def test_the_unbiased_normal_estimate_is_unbiased():

    x, at = RNG(0).normal(size=8), np.array([-0.5, 0.3, 1.0])
    estimate = scheffe.fit(x, method="parametric", family="unbiased-normal")

    def formula(x):
        sigma, mean = x.std(axis=-1, keepdims=True), x.mean(axis=-1, keepdims=True)
        return (
            gamma(3.5)
            / gamma(3)
            / np.sqrt(7 * np.pi)
            / sigma
            * (1 - (at - mean) ** 2 / (7 * sigma**2)).clip(0) ** 2
        )

    assert estimate.pdf(at) == approx(formula(x), rel=1e-3)
    assert formula(RNG(1).normal(size=(200_000, 8))).mean(axis=0) == approx(stats.norm.pdf(at), rel=0.005)


def test_holder_classes():
    def plan(smoothness, **asked):
        return scheffe.plan("holder", smoothness=smoothness, constant=50, **asked)

    assert plan(1, rows=1e6).upper_bound == approx(scheffe.plan("lipschitz", slope=50, rows=1e6).upper_bound)
    # Epanechnikov's kernel has ∫K² = 3/5 and ∫x²K = 1/5, and the bias is at most C·h²/10 twice over.
    h = np.geomspace(1e-3, 1, 10_000)
    assert plan(2, rows=1e6).upper_bound == approx(
        np.min(2 * 50 * h**2 / 10 + np.sqrt(0.6 / (1e6 * h))), rel=1e-4
    )
    assert plan(3.5, rows=1e8).upper_bound / plan(3.5, rows=1e6).upper_bound == approx(
        100 ** plan(3.5, rows=1).rate
    )
    assert plan(0.5, rows=plan(0.5, error=0.1).rows_sufficient).upper_bound == approx(0.1)


def test_moments_under_a_condition_are_its_rows_own():
    x = RNG(0).pareto(1.5, 2000)
    part = scheffe.fit(x).given("x > 5")
    assert (part.mean(), part.var()) == approx((x[x > 5].mean(), x[x > 5].var()))


def test_a_slice_far_from_the_centre_has_an_interval_that_covers():
    x, noise = RNG(0).normal(size=(2, 2000))
    estimate = scheffe.fit({"x": x, "y": 0.8 * x + 0.6 * noise}, ["x", "y"])
    for at in (-2.5, 0, 2.5):
        low, high = estimate.conditional(x=at).quantile_interval(0.5)
        assert 0.8 * at - 1 < low < 0.8 * at < high < 0.8 * at + 1
