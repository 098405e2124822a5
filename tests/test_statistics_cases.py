"""Real-life cases of small samples, rounding, dependent rows, tails and censoring."""

import numpy as np
import pandas as pd
import pytest
from naive import autoregression, kaplan_meier
from pytest import approx
from scipy import stats

import scheffe
from scheffe.estimators.laws import MARRON_WAND, true_error

RNG = np.random.default_rng


def test_a_rounded_normal_is_about_as_accurate_as_an_unrounded_one():
    edges = stats.norm.ppf(np.arange(1, 60) / 60).round(2) + 0.005

    def binned(estimate):
        return np.abs(np.diff(estimate.cdf(edges) - stats.norm.cdf(edges), prepend=0, append=0)).sum()

    samples = RNG(0).normal(size=(4, 3000))
    plain, rounded = ([scheffe.fit(x) for x in each] for each in (samples, samples.round(2)))
    assert sum(map(binned, rounded)) < 1.25 * sum(map(binned, plain))
    assert all(binned(each) < 1.5 * each.l1_error for each in rounded)
    drawn = rounded[0].sample(5000, seed=0)
    assert np.array_equal(drawn, drawn.round(2))


def test_a_claw_with_heaps_is_about_as_accurate():
    claw = MARRON_WAND["claw"]
    x = claw.sample(10**5, RNG(0)).ravel()
    heaped = np.where(np.arange(len(x)) % 10, x.round(3), x.round(2))
    assert true_error(scheffe.fit(heaped).pdf, claw) < 1.3 * true_error(scheffe.fit(x).pdf, claw)


def test_twenty_normal_rows_have_no_needle():
    assert scheffe.fit(RNG(3).normal(size=20)).pdf(np.linspace(-4, 4, 8001)).max() < 0.55


@pytest.mark.parametrize("rows", [10, 30, 100])
@pytest.mark.parametrize("law", [stats.norm(), stats.expon()], ids=["normal", "exponential"])
def test_small_samples_have_no_needles_and_no_steps(law, rows):
    for seed in range(12):
        x = law.rvs(rows, random_state=RNG(seed))
        heights = scheffe.fit(x).pdf(np.linspace(x.min(), x.max(), 20_001))
        assert heights.max() < 3 * law.pdf(0)
        assert np.abs(np.diff(heights[100:])).max() < 0.06 * heights.max()


def test_the_second_mode_of_the_magnitudes(shared):
    estimate = scheffe.fit(shared / "data/quakes_usgs_week.csv", "mag")
    assert any(4.2 < mode < 4.8 for mode in estimate.modes())
    assert estimate.pdf(4.5) > 1.15 * estimate.pdf(np.linspace(3, 4, 21)).min()


def test_the_jump_at_one_carat(shared):
    estimate = scheffe.fit(shared / "data/diamonds.csv", "carat")
    assert estimate.pdf(1.01) > 10 * estimate.pdf(0.98)
    assert estimate.probability(0.99, 1.0) > 40 * estimate.probability(0.98, 0.99)


@pytest.mark.slow
def test_intervals_and_comparisons_of_an_autoregression():
    fits = [scheffe.fit(autoregression(0.9, 5000, seed)) for seed in range(40)]
    assert (
        np.mean([low <= 0.5 <= high for low, high in (f.probability_interval(upper=0) for f in fits)]) >= 0.9
    )
    assert np.mean([low <= 0 <= high for low, high in (f.quantile_interval(0.5) for f in fits)]) >= 0.9
    assert sum(scheffe.compare(a, b).differs for a, b in zip(fits[::2], fits[1::2], strict=True)) <= 1
    assert 150 < np.median([each.effective_rows for each in fits]) < 500
    assert all("depend on each other" in each.notes[0] for each in fits)


def test_the_rows_reject_an_exponential_law_of_fires(shared, cli, tmp_path):
    estimate = scheffe.fit(shared / "data/danish_fire.csv", "loss", method="parametric", family="expon")
    with pytest.warns(scheffe.EvidenceWarning, match="rows reject the model"):
        interval = estimate.probability_interval(lower=20)
    assert interval == approx((0.0117, 0.0229), abs=1e-4)
    assert "reject" in interval.note
    assert "reject" in estimate.notes[0]
    estimate.save(tmp_path / "fire.zarr")
    assert "reject" in cli(f"query {tmp_path}/fire.zarr --above 20 --json").out


def test_the_largest_fires(shared):
    estimate = scheffe.fit(shared / "data/danish_fire.csv", "loss")
    assert estimate.shortfall(0.9997) > 1.5 * estimate.quantile(0.9997)
    with pytest.warns(scheffe.EvidenceWarning, match="extrapolated"):
        paid = estimate.layer(300, 500)
    low, high = estimate.layer_interval(300, 500)
    assert 0 <= low < paid < high < 1
    assert paid > 0.005


def test_capped_losses(shared):
    table = pd.read_csv(shared / "data/loss_alae.csv")
    estimate = scheffe.fit(shared / "data/loss_alae.csv", "loss", censored="capped")
    assert kaplan_meier(table.loss, table.capped, 500_000) == approx(0.0094, abs=1e-4)
    assert estimate.sf(500_000) == approx(0.0094, abs=0.001)
    assert estimate.mean() > 1.05 * table.loss.mean()


def test_a_slice_beside_a_heap_and_far_out(shared):
    estimate = scheffe.fit(shared / "data/loss_alae.csv", ["loss", "alae"])
    on, beside = (estimate.conditional(loss=x).quantile_interval(0.5) for x in (5000, 5001))
    assert beside == approx(on, rel=0.3)
    assert estimate.l1_error < estimate.conditional(loss=500_000).l1_error < 0.8


@pytest.mark.parametrize(("mean", "settings"), [(0, {}), (9, {"lower": 0})])
def test_birge_says_how_wrong_it_is_on_five_normal_columns(mean, settings):
    x, fresh = RNG(0).normal(size=(2, 20_000, 5))
    estimate = scheffe.fit(x + mean, method="birge", **settings)
    true = 2 * np.maximum(1 - estimate.pdf(fresh + mean) / stats.norm.pdf(fresh).prod(axis=1), 0).mean()
    assert estimate.l1_error == approx(true, rel=0.2)


@pytest.mark.parametrize("method", ["auto", "kernel", "parametric"])
def test_the_mean_of_a_few_heavy_rows_is_their_own(method):
    x = RNG(0).pareto(1.2, 300)
    estimate = scheffe.fit(x, method=method)
    assert (estimate.mean(), estimate.var(), estimate.std()) == approx((x.mean(), x.var(), x.std()))


@pytest.mark.slow
def test_intervals_with_very_uneven_weights():
    def covers(rng):
        x, w = rng.normal(size=500), rng.lognormal(0, 2.5, 500)
        estimate = scheffe.fit({"x": x, "w": w}, "x", weight="w", method="histogram", bins=4)
        return [
            low <= stats.norm.sf(t) <= high
            for t in (-1, 0, 1, 2)
            for low, high in [estimate.probability_interval(t)]
        ]

    assert np.mean([covers(RNG(seed)) for seed in range(60)], axis=0).min() >= 0.93


def test_a_kernel_far_narrower_than_the_gaps():
    x = np.linspace(0, 1, 101)
    assert scheffe.fit(x, method="kernel", bandwidth=1e-6).pdf(x[40]) == approx(3950, rel=0.01)
    with pytest.raises(scheffe.InputError, match="needle"):
        scheffe.fit(RNG(0).random(5000), method="kernel", bandwidth=1e-8)
