"""Censored and truncated rows, against the product-limit estimate by hand and against the true law."""

import warnings

import numpy as np
import pandas as pd
import pytest
from naive import kaplan_meier
from pytest import approx
from scipy import stats

import scheffe

RNG = np.random.default_rng
LAW = stats.weibull_min(1.3, scale=10)


def lifetimes(seed, rows=3000, end=np.inf):
    rng = RNG(seed)
    life, watched = LAW.rvs(rows, random_state=rng), np.minimum(rng.exponential(25, rows), end)
    return pd.DataFrame({"x": np.minimum(life, watched), "alive": life > watched, "g": np.arange(rows) % 25})


def test_censored_rows_give_the_law_back():
    table = lifetimes(0)
    estimate = scheffe.fit(table, "x", censored="alive")
    assert estimate.rows == 3000 > estimate.effective_rows
    for x in (2, 10, 25):
        low, high = estimate.probability_interval(lower=x)
        assert low < kaplan_meier(table.x, table.alive, x) < high
        assert low < estimate.sf(x) < high
    assert scheffe.distance(estimate, LAW) < 2 * estimate.l1_error < 0.15
    assert (estimate.mean(), estimate.std()) == approx((LAW.mean(), LAW.std()), rel=0.06)


@pytest.mark.slow
def test_intervals_cover_where_few_rows_are_left():
    fits = [scheffe.fit(lifetimes(seed, 300), "x", censored="alive") for seed in range(30)]
    assert (
        np.mean([low <= LAW.sf(20) <= high for low, high in (f.probability_interval(20) for f in fits)])
        >= 0.9
    )


@pytest.mark.parametrize("settings", [{}, {"method": "parametric", "family": "weibull_min"}])
def test_rows_that_outlast_the_study_are_past_its_end(settings):
    estimate = scheffe.fit(lifetimes(0, end=12), "x", censored="alive", **settings)
    assert estimate.rows == 3000
    assert estimate.sf(12) == approx(LAW.sf(12), abs=0.03)
    assert estimate.quantile(0.9) == approx(LAW.ppf(0.9), rel=0.15)
    assert "past the last recorded value" in estimate.notes[0]
    low, high = estimate.quantile_interval(0.9)
    assert low <= LAW.ppf(0.9) < high < 100
    assert "extrapolated" in estimate.probability_interval(lower=20).note


def test_truncated_rows_give_the_law_back():
    rng = RNG(0)
    x, entry = LAW.rvs(8000, random_state=rng), rng.choice([0, 3, 8], 8000)
    x, entry = x[x >= entry], entry[x >= entry]
    estimate = scheffe.fit({"x": x, "entry": entry}, "x", truncated="entry")
    assert estimate.sf(8) == approx(kaplan_meier(x, 0 * x, 8, entry), abs=0.015)
    assert estimate.sf([3, 8, 20]) == approx(LAW.sf([3, 8, 20]), abs=0.025)


def test_groups_merges_updates_and_stores_cross(tmp_path):
    first, second = lifetimes(0, 1500), lifetimes(1, 1500)
    (lake := tmp_path / "lake").mkdir()
    first.to_csv(lake / "1.csv", index=False)
    scheffe.fit(lake, "x", censored="alive").save(tmp_path / "a.zarr")
    second.to_csv(lake / "2.csv", index=False)
    whole = scheffe.fit(pd.concat([first, second]), "x", censored="alive")
    groups = [scheffe.fit(each, "x", censored="alive", by="g") for each in (first, second)]
    for other in (scheffe.update(tmp_path / "a.zarr"), scheffe.merge(groups, by="")):
        assert other.probability_interval(15) == approx(whole.probability_interval(15))
    own = first[first.g == 3]
    assert groups[0][3].sf(10) == approx(kaplan_meier(own.x, own.alive, 10), abs=0.12)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"columns": "x", "censored": "g"}, "true or false"),
        ({"columns": "x", "truncated": "g"}, "below its threshold"),
        ({"columns": ["x", "g"], "censored": "alive"}, "one column"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(scheffe.InputError, match=message):
        scheffe.fit(lifetimes(0, 100), **settings)


def test_one_event_value_leaves_the_rest_past_the_end():
    estimate = scheffe.fit(
        {"x": [3.0] * 10 + [10.0] * 90, "alive": [0] * 10 + [1] * 90}, "x", censored="alive"
    )
    assert estimate.sf([2, 5, 10]) == approx([1, 0.9, 0.9])
    assert estimate.rows == 100


@pytest.mark.parametrize("step", [1, 0.1])
def test_rounded_times_that_outlast_the_study(step):
    x = RNG(0).geometric(0.2, 20_000)
    estimate = scheffe.fit({"x": np.minimum(x, 6) * step, "alive": x > 6}, "x", censored="alive")
    assert estimate.sf(np.array([5, 6]) * step) == approx([np.mean(x > 5), np.mean(x > 6)])
    assert (estimate.sf(8 * step), estimate.mean()) == approx((0.8**8, 5 * step), rel=0.1)


def test_studies_of_different_lengths_are_compared_as_far_as_both_go():
    short, long = (
        scheffe.fit(lifetimes(seed, end=end), "x", censored="alive") for seed, end in ((0, 8), (1, 16))
    )
    with warnings.catch_warnings(action="error"):
        assert not scheffe.compare(short, long).differs
    assert scheffe.compare(short, scheffe.fit(1.5 * LAW.rvs(3000, random_state=0))).differs
