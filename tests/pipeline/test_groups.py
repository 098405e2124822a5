"""Several keys, buckets of time, many groups, and the one grid that xarray reads them on."""

from collections import Counter

import naive
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xarray as xr
from pytest import approx
from scipy import stats

import scheffe
from scheffe.estimators.laws import LAWS, true_error

RNG = np.random.default_rng


def sizes(source, by):
    return {
        label: each.rows
        for label, each in scheffe.fit(source, "x", by=by, method="histogram", bins=1).items()
    }


def test_several_keys_with_nulls(tmp_path, cli):
    rng = RNG(0)
    keys = {
        "a": rng.choice(["p", "q,r", None], 900),
        "b": rng.choice([1, 2, None], 900),
        "c": rng.random(900) < 0.5,
    }
    table = pa.table({"x": rng.random(900), **keys})
    groups = scheffe.fit(table, "x", by=list(keys))
    assert {label: each.rows for label, each in groups.items()} == Counter(zip(*keys.values(), strict=True))
    assert groups.by == ("a", "b", "c")
    groups.save("t.zarr")
    assert f"{groups['q,r', None, True].rows} used" in cli("show t.zarr --group", '"q,r",<null>,True').out
    rows = xr.open_zarr("t.zarr")["rows"].load().set_index(group=list(keys))
    assert rows.sel(a="p", b="2", c=False) == groups["p", 2, False].rows
    assert not scheffe.compare(groups, scheffe.fit(table, "x", by=["c", "a", "b"])).new_groups


@pytest.mark.parametrize("zone", [None, "Europe/Paris", "Asia/Kathmandu", "-03:30"])
@pytest.mark.parametrize("length", ["15min", "1h", "1d", "1w", "1mo"])
def test_buckets_follow_the_columns_zone(zone, length):
    # Clocks in Paris went back on the 27th.
    hours = 6 if length in ("15min", "1h") else 400
    ticks = np.datetime64("2024-10-27T00:30", "ns") + RNG(0).integers(
        -hours * 3600, hours * 3600, 500
    ).astype("m8[s]")
    times = pa.array(ticks - np.timedelta64(1, "ns"), pa.timestamp("ns", zone))
    own = pd.DatetimeIndex(times.to_pandas())
    wall = own.tz_localize(None)
    if length in ("15min", "1h"):
        starts = own - (wall - wall.floor(length))
    else:
        starts = wall.to_period({"1d": "D", "1w": "W", "1mo": "M"}[length]).start_time.tz_localize(own.tz)
    assert sizes(pa.table({"x": np.ones(500), "at": times}), f"at:{length}") == Counter(
        each.isoformat() for each in starts
    )


def test_buckets_of_text_dates_and_nulls(tmp_path):
    (tmp_path / "t.csv").write_text(
        "x,at,day\n1,2024-03-01 09:59,2024-03-03\n2,,2024-03-04\n3,2024-03-01 09:00,\n"
    )
    assert sizes(tmp_path / "t.csv", "at:1h") == {"2024-03-01T09:00:00": 2, None: 1}
    assert sizes(tmp_path / "t.csv", "day:1w") == {"2024-02-26": 1, "2024-03-04": 1, None: 1}
    for key, message in (
        ("x:1h", "only times"),
        ("day:1h", "whole days"),
        ("at:1ms", "seconds"),
        ("ta:1h", 'No column "ta"'),
    ):
        with pytest.raises(scheffe.InputError, match=message):
            sizes(tmp_path / "t.csv", key)


def test_a_column_may_be_named_like_a_bucket():
    assert sizes({"x": [1, 2], "a:1h": ["p", "q"]}, "a:1h") == {"p": 1, "q": 1}


@pytest.mark.slow
def test_the_limit_on_groups():
    g = np.arange(36_000) // 3
    groups = scheffe.fit({"x": g + RNG(0).random(len(g)), "g": g}, "x", by="g")
    assert len(groups) == 12_000 and groups[7777].quantile(0.5) == approx(7777.5, abs=0.6)
    with pytest.raises(scheffe.InputError, match="more than 100,000 groups"):
        scheffe.fit({"x": np.ones(100_001), "g": np.arange(100_001)}, "x", by="g")
    with pytest.raises(scheffe.InputError, match="more than 5,000 groups"):
        scheffe.fit({"x": g, "y": g, "g": g}, ["x", "y"], by="g")


@pytest.mark.parametrize(
    "law",
    [stats.lognorm(1), stats.norm(5), stats.expon(), stats.t(2), stats.beta(2, 2), stats.dweibull(3)],
    ids=lambda law: law.dist.name,
)
def test_small_groups_are_accurate_and_state_their_error(law):
    x = law.rvs((30, 1000), RNG(0))
    groups = scheffe.fit({"x": x.ravel(), "g": np.repeat(np.arange(30), 1000)}, "x", by="g")
    errors = np.array([scheffe.distance(each, law) for each in groups.values()])
    grid = law.ppf(naive.q(2000))
    scott = np.mean(
        [2 * np.maximum(1 - stats.gaussian_kde(own)(grid) / law.pdf(grid), 0).mean() for own in x[:5]]
    )
    assert errors.mean() < scott
    assert 0.7 < np.median([each.l1_error for each in groups.values()] / errors) < 1.6


def test_a_small_group_learns_of_atoms_and_rounding_from_the_others():
    rng, g = RNG(0), np.r_[np.zeros(5000, int), np.arange(300) % 30 + 1]
    delays, claims = rng.geometric(0.05, len(g)), rng.lognormal(size=len(g)) * (rng.random(len(g)) < 0.7)
    for label, each in scheffe.fit({"x": delays, "g": g}, "x", by="g").items():
        assert each.cdf(15) == approx(np.mean(delays[g == label] <= 15), abs=1.4 / np.sqrt(each.rows))
        assert each.cdf(15) == each.cdf(15.9)
    for label, each in scheffe.fit({"x": claims, "g": g}, "x", by="g").items():
        assert each.atoms.get(0, 0) == approx(np.mean(claims[g == label] == 0))


@pytest.mark.parametrize("count", [3, 400])
def test_the_shared_grid_is_a_view_of_each_groups_own_estimate(count):
    g = np.arange(60_000) % count
    x = np.where(RNG(1).random(len(g)) < 0.1, 0, RNG(0).lognormal(g / count * 6, 0.5))
    groups = scheffe.fit({"x": x, "g": g}, "x", by="g")
    view = groups.to_xarray()
    assert view["mass"].size < 150_000
    for label in (0, count - 1):
        own, estimate = view.sel(g=label), groups[label]
        assert own["cdf"].values == approx(estimate.cdf(own["x_upper"].values), abs=1e-3)
        assert own["quantiles"].values == approx(estimate.quantile(own["probability"].values))
        assert own["counts"].cumsum().values == approx(
            own["rows"].item() * naive.counted_cdf(x[g == label], own["x_upper"])
        )
        assert float((own["density"] * (own["x_upper"] - own["x_lower"])).sum()) == approx(
            1 - estimate.atoms[0]
        )


def test_kernel_sums_of_groups_are_exact_on_the_shared_grid(tmp_path):
    x, g = RNG(0).normal(size=400), np.arange(400) % 2
    scheffe.fit({"x": x + 3 * g, "g": g}, "x", by="g", method="kernel", kernel="epanechnikov").save(
        tmp_path / "k.zarr"
    )
    groups = scheffe.open(tmp_path / "k.zarr")
    for view in (
        xr.open_zarr(tmp_path / "k.zarr").sel(g=1),
        groups.to_xarray().sel(g=1),
        groups[1].to_xarray(),
    ):
        direct = naive.kernel_sum(
            "epanechnikov", groups[1].parameters["bandwidth"], x[1::2] + 3, view["x"].values
        )
        assert view["kernel_sum"].values == approx(direct, abs=1e-9)


def test_small_groups_keep_a_jump():
    law = LAWS["uniform scale mixture"]
    x = law.sample(25 * 4000, np.random.default_rng(0)).ravel()
    groups = scheffe.fit({"x": x, "g": np.arange(len(x)) % 25}, "x", by="g")
    errors = [true_error(groups[g].pdf, law, draws=2**14) for g in range(5)]
    assert np.mean(errors) < 0.04 and "histogram" in groups[0].chosen
