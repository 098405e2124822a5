"""Merges, updates and evaluations, crossed with the types, labels and filters that real lakes have."""

import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import csv
from pytest import approx

import scheffe

RNG = np.random.default_rng
TENTHS = RNG(0).integers(0, 10, 20_000)


@pytest.fixture
def land(tmp_path, monkeypatch):
    """Writes a Parquet file under the working folder: of the given columns, or of 100 fresh rows."""
    monkeypatch.chdir(tmp_path)
    rng = RNG(0)

    def land(name, **columns):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(columns or {"x": rng.normal(size=100)}), name)
        return name

    return land


def sizes(groups):
    return {label: estimate.rows for label, estimate in groups.items()}


@pytest.mark.parametrize("days", [("mixed", "digits"), ("digits", "mixed")])
def test_a_hive_label_keeps_its_zeros(land, days):
    for folder in ("mixed/shop=07", "mixed/shop=web", "digits/shop=07", "digits/shop=08"):
        land(f"{folder}/part.parquet")
    expected, parts = {"07": 200, "08": 100, "web": 100}, [scheffe.fit(day, "x", by="shop") for day in days]
    assert sizes(scheffe.merge(parts)) == expected
    parts[0].save("out.zarr")
    shutil.rmtree(days[0])
    assert sizes(scheffe.update("out.zarr", days[1], gone="keep")) == expected


@pytest.mark.parametrize("types", [(np.float32, np.float64), (np.float64, np.float32)])
def test_rows_on_a_bound_count_in_either_precision(land, types):
    bounds, counted = {"lower": 0.3, "upper": 0.6}, 2 * np.sum((TENTHS >= 3) & (TENTHS <= 6))
    first = scheffe.fit(land("lake/a.parquet", x=types[0](TENTHS / 10)), **bounds)
    second = scheffe.fit(land("lake/b.parquet", x=types[1](TENTHS / 10)), **bounds)
    first.save("out.zarr")
    for both in (
        scheffe.fit("lake", **bounds),
        scheffe.merge([first, second]),
        scheffe.update("out.zarr", "lake"),
    ):
        assert both.rows == both.refit("histogram").rows == counted


def test_intervals_take_two_spellings_as_one_value(land):
    for kind in (np.float32, np.float64):
        land(f"lake/{kind.__name__}.parquet", x=kind(TENTHS / 10), y=TENTHS[::-1].copy())
    mixed, plain = (
        scheffe.fit(rows, ["x", "y"])
        for rows in ("lake", {"x": np.tile(TENTHS / 10, 2), "y": np.tile(TENTHS[::-1], 2)})
    )
    for upper in ({"x": 0.3}, {"x": 0.3, "y": 4}):
        assert mixed.probability_interval(upper=upper) == approx(plain.probability_interval(upper=upper))
    assert mixed.marginal("x").quantile_interval(0.37) == (0.3, 0.3)


@pytest.mark.parametrize(("condition", "kept"), [("y > 2", "h"), ("h > 12", "y")])
def test_a_condition_beside_a_period_is_evaluated_on_its_own_rows(condition, kept):
    def rows(seed):
        h = RNG(seed).uniform(0, 24, 20_000)
        return {"h": h - 24, "y": h / 6 + RNG(seed + 9).normal(size=len(h))}

    part = scheffe.fit(rows(0), ["h", "y"], period=[24, 0]).given(condition).marginal(kept)
    found = scheffe.evaluate(part, rows(1))
    # Smoothing across the seam leaves an error of 0.05. Judged on all the rows, the bound would be 0.5.
    assert (found.lower_bound, found.rows) == (approx(0, abs=0.05), approx(10_000, rel=0.05))


def test_a_filter_on_the_key_chooses_the_rows_that_a_group_meets():
    table = {"x": RNG(0).normal(size=300), "g": [0, 1, 1] * 100, "day": [1] * 150 + [2] * 150}
    group = scheffe.fit(table, "x", by="g")[0]
    assert [scheffe.evaluate(group, table, where=each).rows for each in ("g == 1", "day == 2")] == [200, 50]


def test_labels_of_a_csv_file_meet_those_of_a_parquet_file(land):
    x, k = RNG(0).normal(size=2000), np.arange(2000) % 2
    csv.write_csv(pa.table({"x": x + 5, "k": k}), "a.csv")
    found = scheffe.compare(
        *(scheffe.fit(each, "x", by="k") for each in (land("a.parquet", x=x, k=k), "a.csv"))
    )
    assert found.differs and (list(found.groups), found.new_groups, found.vanished_groups) == ([0, 1], [], [])


def refused(message, *parts):
    with pytest.raises(scheffe.InputError, match=message):
        scheffe.merge(parts, by="")


def test_rows_in_memory_are_known_under_any_grouping_and_order():
    x, y = RNG(0).normal(size=(2, 300_000))
    table = {"x": x, "y": y, "g": np.arange(len(x)) % 40}
    refused("same rows", scheffe.fit(table, "x"), scheffe.fit(table, "x", by="g"))
    few = {"x": x[:200], "y": y[:200]}
    refused("same rows", scheffe.fit(few, ["x", "y"]), scheffe.fit(few, ["y", "x"]))
    weighed = [scheffe.fit(few | {"w": RNG(seed).random(200)}, "x", weight="w") for seed in (0, 1)]
    assert scheffe.merge(weighed).rows == 400


def test_a_file_is_known_after_it_is_moved_or_rewritten(land):
    first = scheffe.fit(land("here/a.parquet"))
    shutil.move("here", "there")
    refused("same rows", first, moved := scheffe.fit("there"))
    refused("before and after it changed", moved, scheffe.fit(land("there/a.parquet", x=np.arange(9.0))))


def test_times_with_and_without_a_zone_may_overlap(land):
    times = np.datetime64("2024-01-01", "s") + np.arange(1000).astype("m8[m]")
    land("a.parquet", x=RNG(0).normal(size=1000), t=pa.array(times, pa.timestamp("s", "Europe/Paris")))
    before, after, rest = (
        scheffe.fit("a.parquet", "x", where=each)
        for each in ("t < 2024-01-01T12:00Z", "t >= 2024-01-01 12:00", "t >= 2024-01-01T12:00Z")
    )
    refused("same rows", before, after)
    assert scheffe.merge([before, rest]).rows == 1000


def test_a_marginal_keeps_the_bounds_of_its_other_columns():
    first, second = RNG(0).normal(size=(2, 500, 2))
    plain = scheffe.fit({"x0": second[:, 0]})
    refused('bounds on "x1"', scheffe.fit(first, lower={"x1": 0}).marginal("x0"), plain)
    assert scheffe.merge([scheffe.fit(first).marginal("x0"), plain]).rows == 1000
    refused("bounds", *(scheffe.fit(TENTHS + 2**60, lower=2**60 + k) for k in (0, 5)))


def test_a_filter_is_the_same_however_it_is_spaced(land):
    parts = [scheffe.fit(land(f"{k}.parquet"), where=each) for k, each in enumerate(["x>0", "0 < x"])]
    scheffe.merge(parts).save("out.zarr")
    assert scheffe.update("out.zarr", land("2.parquet", x=[-1.0, 1.0])).rows == sum(p.rows for p in parts) + 1


def test_a_file_that_the_filter_ruled_out_may_go(land):
    land("lake/day=1/a.parquet"), land("lake/day=2/a.parquet")
    scheffe.fit("lake", "x", where="day >= 2").save("out.zarr")
    shutil.rmtree("lake/day=1")
    assert scheffe.update("out.zarr").rows == 100


def test_names_and_times_may_hold_spaces():
    table = {"air time": np.arange(100.0), "at": np.datetime64("2024-03-01") + np.arange(100).astype("m8[h]")}
    assert scheffe.fit(table, "air time").given("air time > 49.5").rows == 50
    assert scheffe.fit(table, "air time", where="at < 2024-03-01 12:00 and air time in (1, 2, 50)").rows == 2


@pytest.mark.parametrize("others", [[], ["y"], ["side"]], ids=str)
def test_a_condition_keeps_a_period(others, tmp_path):
    rng = np.random.default_rng(0)
    table = {
        "h": rng.normal(1, 2, 1500) % 24,
        "y": rng.normal(size=1500),
        "side": rng.choice(["l", "r"], 1500),
    }
    estimate, hours = scheffe.fit(table, ["h", *others], period={"h": 24}), table["h"]
    conditions = {
        "h > -1": hours > -1,
        "h < 2 or h > 22": (hours < 2) | (hours > 22),
        "1 < h < 3": abs(hours - 2) < 1,
    }
    for condition, held in conditions.items():
        estimate.given(condition).save(tmp_path / "given.zarr")
        own = scheffe.open(tmp_path / "given.zarr").marginal("h")
        turns = np.exp(2j * np.pi * np.array([own.mean(), *hours[held]]) / 24)
        assert abs(np.angle(turns[0] / turns[1:].mean())) < 0.03
        assert own.pdf(25.5) == pytest.approx(own.pdf(1.5)) and own.pdf(1.5) > 0.1
        assert own.cdf(1.5) == pytest.approx(np.mean(hours[held] <= 1.5), abs=0.04)
