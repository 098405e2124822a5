"""Answers past the last row."""

import json
import warnings

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import scheffe

RNG = np.random.default_rng


@pytest.mark.parametrize(
    "law", [stats.norm(), stats.lognorm(1), stats.pareto(2)], ids=["normal", "lognormal", "Pareto"]
)
@pytest.mark.slow
def test_a_far_quantile_is_near_and_is_covered(law):
    fits, true = [scheffe.fit(law.rvs(10_000, random_state=RNG(seed))) for seed in range(12)], law.isf(1e-5)
    assert abs(np.median([np.log(each.quantile(1 - 1e-5) / true) for each in fits])) < 0.35
    ends = np.array([each.quantile_interval(1 - 1e-5) for each in fits])
    assert np.sum((ends[:, 0] <= true) & (true <= ends[:, 1])) >= 10
    assert np.median(ends[:, 1]) < 8 * true


def test_answers_say_when_they_are_extrapolated():
    x = RNG(0).normal(size=2000)
    estimate = scheffe.fit(x)
    for ask in (lambda: estimate.sf(4.5), lambda: estimate.cdf([-4.5, 0]), lambda: estimate.quantile(1e-7)):
        with pytest.warns(scheffe.EvidenceWarning, match="extrapolated") as caught:
            assert np.all(ask() != 0)
        assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        assert estimate.quantile_interval(0.99).note is None
        assert estimate.sf(x.max() - 1e-9) > 0


@pytest.mark.parametrize(
    ("x", "settings"),
    [
        (RNG(0).random(5000) + 3, {}),
        (np.minimum(RNG(0).exponential(size=5000), 4), {}),
        (RNG(0).choice([1, 2, 3, 4, 5], 300, p=[0.5, 0.3, 0.1, 0.07, 0.03]), {}),
        (RNG(0).normal(size=5000), {"upper": 3}),
    ],
    ids=["a sharp edge", "a cap", "a rating", "a bound"],
)
def test_a_column_that_ends_has_no_tail(x, settings):
    assert scheffe.fit(x, **settings).sf(settings.get("upper", x.max() + 0.01)) == 0


def test_a_tail_stops_at_zero_a_bound_or_the_end_of_a_type():
    x = RNG(0).lognormal(3.5, 0.5, 1000).clip(max=240)
    assert scheffe.fit(x).cdf(0) == 0
    assert scheffe.fit(x, upper=260).sf(250) > 0 == scheffe.fit(x, upper=260).sf(260)
    assert scheffe.fit(x.astype("u1")).quantile(1) <= 255


def test_every_kind_of_result_keeps_its_tails(tmp_path):
    table = {"x": RNG(0).lognormal(size=6000), "y": RNG(1).normal(size=6000), "g": np.arange(6000) % 30}
    far, joint = 2 * table["x"].max(), scheffe.fit(table, ["x", "y"])
    assert joint.sf([far, -np.inf]) == approx(joint.marginal("x").sf(far))
    found = [joint.marginal("x"), scheffe.fit(table, "x", by="g")[3], scheffe.profile(table)["x"]]
    for estimate in [*found, scheffe.fit(table, "x").given("x > 2")]:
        estimate.save(tmp_path / "x.zarr")
        again = scheffe.open(tmp_path / "x.zarr")
        assert 0 < again.sf(far) == estimate.sf(far) < 1 / estimate.rows
        assert again.quantile_interval(1 - 1e-6) == estimate.quantile_interval(1 - 1e-6)
        assert again.quantile(1 - 1e-6) < again.quantile_interval(1 - 1e-6)[1] < np.inf
        view = again.to_xarray()
        assert (view.mass.sum().item(), view.counts.sum().item()) == approx((1, estimate.rows))
        assert view.x.max() < 20 * far


@pytest.mark.slow
def test_shortfalls_and_layers_are_near_and_are_covered():
    law, covered = stats.lognorm(1), []
    true = law.expect(lb=law.ppf(0.99), conditional=True), law.expect(lambda x: min(x - 5, 15), lb=5)
    for seed in range(15):
        estimate = scheffe.fit(law.rvs(5000, random_state=RNG(seed)))
        assert (estimate.shortfall(0.99), estimate.layer(5, 20)) == approx(true, rel=0.3)
        ends = estimate.shortfall_interval(0.99), estimate.layer_interval(5, 20)
        covered.append([low <= x <= high < 2 * x for x, (low, high) in zip(true, ends, strict=True)])
        assert [each.note for each in ends] == [None, None]
    assert np.sum(covered, axis=0).min() >= 13


def test_shortfalls_and_layers_of_a_die_are_counted(cli, tmp_path):
    die = scheffe.fit(RNG(0).permutation(np.repeat(np.arange(1, 7), 500)))
    assert (die.shortfall(0.5), die.shortfall(0.99), die.layer(2, 4.5)) == approx((5, 6, 8 / 6))
    die.save(tmp_path / "die.zarr")
    asked = json.loads(cli(f"query {tmp_path}/die.zarr --shortfall 0.4 --layer 2 4.5 --json").out)
    assert [each["value"] for each in asked] == approx([5, 8 / 6])
    assert all(each["interval"][0] < each["value"] < each["interval"][1] for each in asked)


def test_a_tail_with_no_mean():
    estimate = scheffe.fit(RNG(0).pareto(0.5, 5000))
    assert estimate.shortfall(0.99) == estimate.layer(10) == np.inf
    assert 0 < estimate.layer(10, 1000) < 990


@pytest.mark.parametrize(
    "ask", [lambda e: e.layer(3, 2), lambda e: e.layer(None, 2), lambda e: e.shortfall(1)]
)
def test_bad_questions(ask):
    with pytest.raises(scheffe.InputError):
        ask(scheffe.fit(RNG(0).normal(size=100)))


def test_one_stray_value_is_no_heavy_tail():
    x = np.append(RNG(0).normal(size=1000), 1000)
    estimate = scheffe.fit(x)
    assert estimate.shortfall(0.5) == approx(x[x > np.median(x)].mean(), rel=0.5)
    assert abs(estimate.expect(lambda x: x)) < 2


def test_a_light_tails_shortfall_has_a_near_upper_end():
    estimate = scheffe.fit(RNG(29).logistic(size=3000))
    assert estimate.shortfall_interval(0.9)[1] < 1.2 * estimate.shortfall(0.9)


def test_a_shortfall_past_the_rows_rests_on_the_tail():
    low, high = scheffe.fit(RNG(0).exponential(size=5000)).shortfall_interval(1 - 1e-5)
    assert 8 < low < 1 + np.log(1e5) < high < 40


def test_a_shortfall_within_the_rows_is_around_the_counted_one():
    x = RNG(0).exponential(size=5000)
    low, high = scheffe.fit(x).shortfall_interval(0.9)
    assert low < x[x > np.quantile(x, 0.9)].mean() < high < low + 0.35
