"""Rows that depend on each other, by their order or by a cluster."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from naive import autoregression
from pytest import approx

import scheffe

RNG = np.random.default_rng
NOISE, TIME = RNG(0).normal(size=20_000), np.arange(20_000)


@pytest.mark.parametrize(
    "x",
    [
        NOISE,
        np.sort(NOISE),
        NOISE + TIME // 7000,
        NOISE + np.sin(TIME * 14 * np.pi / len(TIME)),
        NOISE + TIME / 1e4,
    ],
    ids=["independent", "sorted", "three sources", "seven cycles", "a trend"],
)
def test_an_order_that_is_no_noise_does_not_blunt_an_alarm(x):
    estimate = scheffe.fit(x)
    assert (estimate.effective_rows, estimate.notes) == (len(x), ())
    assert scheffe.compare(estimate, scheffe.fit(x + 0.2)).differs


def test_independent_overrides_the_order():
    x = autoregression(0.95, 20_000, 0)
    measured, told = scheffe.fit(x), scheffe.fit(x, independent=True)
    assert (told.effective_rows, told.notes) == (20_000, ())
    assert 300 < measured.effective_rows < 1200
    assert measured.l1_error > 2 * told.l1_error
    for interval in ("probability_interval", "quantile_interval", "shortfall_interval", "layer_interval"):
        assert np.ptp(getattr(measured, interval)(0.5)) > 3 * np.ptp(getattr(told, interval)(0.5))


@pytest.mark.parametrize("groups", [2, 30])
def test_each_group_has_its_own_dependence_through_a_store_and_a_merge(groups, tmp_path):
    def table(seed):
        series = [autoregression(0.9 * (g % 2), 3000, 100 * seed + g) for g in range(groups)]
        return {"x": np.transpose(series).ravel(), "g": np.tile(np.arange(groups), 3000)}

    scheffe.fit(table(0), "x", by="g").save(tmp_path / "a.zarr")
    first = scheffe.open(tmp_path / "a.zarr")
    both = scheffe.merge([first, scheffe.fit(table(1), "x", by="g")])
    assert (first[0].effective_rows, both[0].effective_rows) == approx((3000, 6000))
    assert first[1].effective_rows < both[1].effective_rows < 1000
    assert both[1].l1_error > 2 * both[0].l1_error
    assert xr.open_zarr(tmp_path / "a.zarr").effective_rows.sel(g=1) == approx(first[1].effective_rows)


def test_a_marginal_has_its_own_columns_dependence():
    both = scheffe.fit({"a": autoregression(0.9, 5000, 0), "b": NOISE[:5000]}, ["a", "b"])
    assert both.marginal("b").effective_rows == 5000
    assert both.marginal("a").effective_rows == both.effective_rows < 600
    assert both.marginal("a").notes == both.notes != both.marginal("b").notes == ()


def clustered(seed, clusters=100, size=40):
    rng = RNG(seed)
    user = rng.permutation(np.repeat(np.arange(clusters), size))
    return pd.DataFrame({"x": rng.normal(size=clusters)[user] + rng.normal(size=len(user)), "user": user})


def test_clusters_widen_intervals_to_cover():
    fits = [scheffe.fit(clustered(seed), "x", cluster="user") for seed in range(30)]
    assert (
        np.mean([low <= 0.5 <= high for low, high in (f.probability_interval(upper=0) for f in fits)]) >= 0.9
    )
    assert 120 < np.median([each.effective_rows for each in fits]) < 350
    assert scheffe.fit(clustered(0), "x").effective_rows == 4000


def test_a_cluster_may_span_files_and_merged_parts(tmp_path, cli):
    table = clustered(0).assign(user=lambda own: "u" + own.user.astype(str))
    table.to_csv(tmp_path / "all.csv", index=False)
    cli(f"fit {tmp_path}/all.csv -c x --cluster user -o {tmp_path}/all.zarr")
    parts = [scheffe.fit(part, "x", cluster="user") for part in (table[:2000], table[2000:])]
    whole = scheffe.open(tmp_path / "all.zarr").effective_rows
    assert whole == approx(scheffe.fit(table, "x", cluster="user").effective_rows)
    assert scheffe.merge(parts).effective_rows == approx(whole, rel=0.1)


def test_text_in_spells():
    spells = scheffe.fit({"s": np.where(autoregression(0.95, 10_000, 0) > 0, "up", "down")}, "s")
    assert spells.effective_rows < 1000
    assert np.ptp(spells.share_interval("up")) > 0.06
    assert "depend on each other" in spells.notes[0]


def test_cluster_and_independent_exclude_each_other():
    with pytest.raises(scheffe.InputError, match="independent"):
        scheffe.fit(clustered(0), "x", cluster="user", independent=True)


@pytest.mark.parametrize("by_order", [True, False], ids=["in bursts", "in clusters"])
def test_extremes_that_come_together_widen_their_own_intervals(by_order):
    rng, user = RNG(0), np.repeat(np.arange(800), 25)
    table = {"x": rng.normal(size=len(user)) + 8 * (rng.random(800) < 0.03)[user], "user": user}
    measured, told = (
        scheffe.fit(table, "x", **settings)
        for settings in ({} if by_order else {"cluster": "user"}, {"independent": True})
    )
    assert np.ptp(measured.probability_interval(4)) > 3 * np.ptp(told.probability_interval(4))
    assert "depend on each other" in measured.notes[0]


def test_one_burst_does_not_blunt_an_alarm():
    found = scheffe.compare(scheffe.fit(NOISE), scheffe.fit(NOISE + 8 * (TIME // 100 == 70)))
    assert [finding.kind for finding in found.findings] == ["tails"]


def test_a_profile_measures_the_clusters_of_numbers_and_of_text():
    rng, users = RNG(0), np.arange(4000) % 100
    plans, levels = rng.choice(["free", "paid"], 100), rng.normal(size=100)
    table = {"user": users, "spend": levels[users] + rng.normal(0, 0.1, 4000), "plan": plans[users]}
    found = scheffe.profile(table | {"noise": rng.normal(size=4000)}, cluster="user")
    assert found["spend"].effective_rows == approx(100, rel=0.5) == found["plan"].effective_rows
    assert found["noise"].effective_rows > 2000
