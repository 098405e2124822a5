"""`fit` and what it returns."""

import naive
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from naive import q, z
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from scipy import stats

import scheffe

LAW = stats.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]])


@pytest.fixture(scope="module")
def normal():
    return scheffe.fit(np.random.default_rng(0).normal(size=50_000))


@pytest.fixture(scope="module")
def pair():
    return scheffe.fit(LAW.rvs(20_000, random_state=0))


def test_one_column_matches_its_law(normal):
    x = np.array([[-1.0, 0.0], [2.0, 0.5]])
    assert normal.pdf(x) == approx(stats.norm.pdf(x), abs=0.015)
    assert normal.cdf(x) == approx(stats.norm.cdf(x), abs=0.006)
    assert normal.quantile([0.1, 0.9]) == approx([-1.2816, 1.2816], abs=0.03)
    assert naive.l1(normal, stats.norm, -6, 6) < min(0.03, 2 * normal.l1_error)
    assert normal.l1_error < 0.03
    assert (normal.columns, normal.method, normal.atoms) == (("x",), "auto", {})
    assert "50,000 rows" in repr(normal)


def test_points_that_are_not_finite(normal):
    assert_allclose(normal.cdf([-np.inf, np.nan, np.inf]), [0, np.nan, 1])
    assert_array_equal(normal.pdf([-np.inf, np.nan, np.inf]), [0, np.nan, 0])
    assert normal.pdf([]).shape == normal.sample(0).shape == (0,)


def test_draws_follow_their_seed(normal):
    assert_array_equal(normal.sample(5, seed=1), normal.sample(5, seed=1))
    assert not np.array_equal(normal.sample(5, seed=1), normal.sample(5, seed=2))


def test_two_columns_match_their_law(pair):
    points = np.array([[0, 0], [1, -0.5], [-1, -1]])
    assert pair.columns == ("x0", "x1")
    assert pair.pdf(points) == approx(LAW.pdf(points), abs=0.025)
    assert pair.cdf(points) == approx(LAW.cdf(points), abs=0.012)
    assert pair.sf(points) == approx(LAW.cdf(-points), abs=0.012)
    assert_array_equal(pair.cdf(pd.DataFrame(points[:, ::-1], columns=["x1", "x0"])), pair.cdf(points))
    assert np.corrcoef(pair.sample(20_000, seed=0).T)[0, 1] == approx(0.6, abs=0.04)
    assert pair.probability(lower={"x1": 1}) == approx(pair.marginal("x1").sf(1), abs=1e-3)


def test_a_condition(pair):
    assert pair.given("x0 > 0").marginal("x1").sf(0) == approx(2 * LAW.cdf([0, 0]), abs=0.02)


def test_bounds_are_included_and_rows_outside_are_counted():
    estimate = scheffe.fit(np.r_[-1, 0, q(2000), 1, 2, 3], lower=0, upper=1)
    assert (estimate.rows, estimate.skipped["outside"]) == (2002, 3)
    assert estimate.pdf([-0.001, 0.001, 0.999, 1.001]) == approx([0, 1, 1, 0], rel=0.1)


@pytest.mark.parametrize("lower", [[None, 0], {"b": 0}, ["-inf", "0"]])
def test_a_bound_for_one_of_two_columns(lower):
    estimate = scheffe.fit({"a": z(20), "b": np.roll(z(20), 7)}, ["a", "b"], lower=lower)
    assert (estimate.rows, estimate.skipped["outside"]) == (10, 10)


def test_each_group_has_its_own_error_and_ends():
    rng = np.random.default_rng(0)
    x = np.r_[rng.normal(size=20_000), 10 + rng.random(100)]
    groups = scheffe.fit({"x": x, "g": [1] * 20_000 + [2] * 100}, "x", by="g")
    assert (list(groups), groups.rows, 3 in groups) == ([1, 2], 20_100, False)
    assert groups[1].l1_error < groups[2].l1_error
    assert (groups[1].sf(8), groups[2].cdf(9.5)) == (0, 0)


def test_the_error_follows_the_effective_sample_size():
    rng = np.random.default_rng(0)
    table = {"x": rng.normal(size=20_000), "w": np.where(np.arange(20_000) < 300, 1, 1e-6)}
    weighted, few = scheffe.fit(table, "x", weight="w"), scheffe.fit(table["x"][:300])
    assert few.l1_error / 2.5 < weighted.l1_error < few.l1_error * 2.5


def test_a_column_of_ids_is_refused_as_groups():
    with pytest.raises(scheffe.InputError, match="100,000 groups"):
        scheffe.fit({"x": q(10**6), "id": np.arange(10**6)}, "x", by="id")


@pytest.mark.parametrize(
    "values",
    [
        pa.array(2**62 + np.arange(1000)),
        pa.array(np.datetime64("2024-01-31T09:30", "ns") + np.arange(1000) * 10**9),
        pa.array(np.datetime64("2024-01-31") + np.arange(1000)),
        pa.array(np.arange(1000) * 10**3, pa.duration("ms")),
    ],
    ids=lambda values: str(values.type),
)
def test_answers_come_in_the_columns_own_type(values):
    estimate, own = scheffe.fit(values), values.to_numpy(zero_copy_only=False)
    assert estimate.sample(3).dtype == estimate.quantile([0.5]).dtype == own.dtype
    assert own[480] < estimate.quantile(0.5) < own[520]
    assert own[480] < estimate.mean() < own[520]
    assert estimate.cdf(own[249]) == approx(0.25, abs=0.02)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"wieght": "w"}, 'Did you mean "weight"'),
        ({"weight": "w", "frequency": "w"}, "not both"),
        ({"frequency": "w"}, "whole number"),
        ({"lower": 1, "upper": 0}, "less than"),
        ({"lower": [0, 1]}, "2 values for 1"),
        ({"lower": 100}, "no usable rows.*10 outside"),
        ({"where": "x > 100"}, "no row passes"),
        ({"by": "x"}, "twice"),
        ({"seed": -1}, "seed"),
        ({"method": "magic"}, "method"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(scheffe.InputError, match=message):
        scheffe.fit({"x": z(10), "w": q(10)}, "x", **settings)


@pytest.mark.parametrize(
    "ask",
    [
        lambda one, two: one.quantile(50),
        lambda one, two: one.sample(-1),
        lambda one, two: one.cdf("soon"),
        lambda one, two: one.given("x > 100"),
        lambda one, two: one.given("x > nan"),
        lambda one, two: two.quantile(0.5),
        lambda one, two: two.pdf([1, 2, 3]),
        lambda one, two: two.marginal("y"),
        lambda one, two: two.marginal([0, 0]),
    ],
)
def test_bad_questions(normal, pair, ask):
    with pytest.raises(scheffe.InputError):
        ask(normal, pair)


def test_a_notebook_shows_the_summary_and_the_plot_and_names_stay_text():
    page = scheffe.fit({"<b>$x$": np.arange(100.0) ** 2})._repr_html_()
    assert page.startswith('<img src="data:image/png;base64,iVBOR')
    assert "100 used" in page
    assert "&lt;b&gt;<span>$</span>x" in page


def test_one_value_is_wanted_where_one_is():
    pair = scheffe.fit(np.random.default_rng(0).random((200, 2)))
    for call in (lambda: pair.region([0.5, 0.9]), lambda: pair.conditional(x0=[1, 2])):
        with pytest.raises(scheffe.InputError):
            call()


def test_whole_numbers_have_whole_quantiles_past_the_last():
    rows = np.append(np.random.default_rng(0).poisson(4, 5000), [40, 900])
    far = scheffe.fit(rows).quantile([1 - 1e-6, 1])
    assert far.dtype == np.int64
    assert 900 < far[0] < far[1]
    assert scheffe.fit(rows, upper=900).quantile(1) == 900


def test_a_dates_mode_is_a_day_with_rows():
    days = np.datetime64("2020-03-01") + np.random.default_rng(0).exponential(100, 2000).astype("m8[D]")
    assert scheffe.fit(days).modes()[0] >= days.min()
