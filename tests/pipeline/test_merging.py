"""Results of different rows, added up."""

import json
from pathlib import Path

import naive
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal
from pytest import approx

import scheffe
from scheffe.storage.sources.partition import Partition

RNG = np.random.default_rng


def requests(day, rows=3000):
    rng = RNG(day)
    endpoint = rng.choice(["/a", "/b"], rows)
    times = np.datetime64("2024-03-01", "ms") + (86_400_000 * (day - 1 + rng.random(rows))).astype("m8[ms]")
    latency = rng.lognormal(np.where(endpoint == "/a", 3, 5), 0.5)
    return pa.table({"ms": latency, "endpoint": endpoint, "region": rng.integers(0, 3, rows), "ts": times})


@pytest.fixture
def lake(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for day in (1, 2, 3):
        Path(f"lake/day={day}").mkdir(parents=True)
        pq.write_table(requests(day), f"lake/day={day}/part.parquet")


@pytest.mark.usefixtures("lake")
def test_days_by_three_keys_merge_into_a_week_by_one(cli, monkeypatch):
    for day in (1, 2, 3):
        cli(f"fit lake/day={day} -c ms --by endpoint --by region --by ts:1h -o 0{day}.zarr")
    expected, by_day = scheffe.fit("lake", "ms", by="endpoint"), scheffe.fit("lake", "ms", by="ts:1d")
    monkeypatch.setattr(Partition, "chunks", None)
    assert (
        "9,000 rows used in 2 groups" in cli("merge 01.zarr 02.zarr 03.zarr --by endpoint -o week.zarr").out
    )
    answers = json.loads(cli("query week.zarr --quantile 0.999 --json").out)
    assert [each["value"] for each in answers] == [each.quantile(0.999) for each in expected.values()]
    stores = ["01.zarr", "02.zarr", "03.zarr"]
    assert len(scheffe.merge(stores)) == 3 * 2 * 3 * 24
    assert list(scheffe.merge(stores, by=["region", "endpoint"]))[:2] == [(0, "/a"), (0, "/b")]
    assert_array_equal(naive.cells_of(scheffe.merge(stores, by="ts:1d")), naive.cells_of(by_day))
    cli("merge 01.zarr 02.zarr -o all.zarr --by", "")
    assert scheffe.open("all.zarr").rows == 6000
    assert "Did you mean" in cli("merge 01.zarr --by endpoints -o no.zarr", status=2).err
    assert "buckets that fit" in cli("merge 01.zarr --by ts:90min -o no.zarr", status=2).err


def test_large_parts_add_up_to_the_tally_of_the_whole():
    x = RNG(0).normal(size=900_000)
    whole, merged = scheffe.fit(x), scheffe.merge(map(scheffe.fit, np.split(x, [1000, 400_000])))
    assert_array_equal(naive.cells_of(merged), naive.cells_of(whole))
    assert_array_equal(merged.density.mass, whole.density.mass)


def test_coarse_groups_pool_to_nearly_the_fit_of_all_their_rows():
    g = RNG(1).zipf(1.3, 10**6) % 1500
    x = np.where(RNG(2).random(len(g)) < 0.01, 40.0, RNG(0).lognormal(3 + g % 5 / 4, 0.6))
    whole, pooled = scheffe.fit(x), scheffe.merge([scheffe.fit({"x": x, "g": g}, "x", by="g")], by="")
    assert pooled.atoms == approx(whole.atoms) and whole.atoms == {40: approx(np.mean(x == 40))}
    assert scheffe.distance(whole, pooled) < whole.l1_error / 2
    assert pooled.quantile(0.999) == approx(np.quantile(x, 0.999), rel=0.003)


def test_weights_keep_their_own_sizes():
    parts = [
        {"x": RNG(k).normal(10 * k, 1, 500), "w": np.full(500, w)} for k, w in enumerate([1e-3, 3e-3, 0])
    ]
    merged = scheffe.merge([scheffe.fit(part, "x", weight="w") for part in parts[:2]])
    assert (merged.rows, merged.cdf(5)) == (1000, approx(0.25, abs=0.01))


def test_types_of_columns_and_of_labels_are_pooled():
    first = scheffe.fit({"x": np.arange(100), "g": [1, 2] * 50}, "x", by="g")
    second = scheffe.fit({"x": np.arange(100) + 0.5, "g": ["1", "c"] * 50}, "x", by="g")
    merged = scheffe.merge([first, second])
    assert {label: each.rows for label, each in merged.items()} == {"1": 100, "2": 50, "c": 50}
    assert merged["c"].quantile(0.5) % 1


def test_a_shared_method_is_kept_and_works_on_the_tally():
    x = RNG(0).random(600)
    parts = [scheffe.fit(part, method="histogram", bins=[0, 0.3, 1]) for part in np.split(x, 2)]
    assert_array_equal(scheffe.merge(parts).to_xarray()["counts"], np.histogram(x, [0, 0.3, 1])[0])
    assert scheffe.merge([parts[0], parts[1].refit("grenander")]).method == "auto"


@pytest.mark.usefixtures("lake")
@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ({}, {}, "counted the same rows, in .*part.parquet"),
        ({"where": "ms > 10"}, {"where": "ms < 20"}, "counted the same rows"),
        ({"where": "region == 1"}, {"where": "endpoint == '/a'"}, "counted the same rows"),
        ({"where": "region == '01'"}, {"where": "region == '1'"}, "counted the same rows"),
        ({"source": "lake/day=1", "where": "ms > 10"}, {"source": "lake/day=2"}, "different filters"),
        ({}, {"columns": "region"}, "is of ms and b.zarr of region"),
        ({}, {"lower": 0}, "different bounds"),
        ({}, {"weight": "ms"}, "different `weight`"),
        ({"by": "region"}, {"by": "endpoint", "where": "day == 9 or day == 1"}, "same rows|not grouped by"),
        ({"source": "lake/day=1"}, {"source": "lake/day=2", "by": "region"}, "keys that a.zarr lacks"),
    ],
)
def test_what_cannot_be_pooled_is_refused_by_name(first, second, message):
    for name, settings in (("a.zarr", first), ("b.zarr", second)):
        scheffe.fit(**{"source": "lake", "columns": "ms", "method": "histogram"} | settings).save(name)
    with pytest.raises(scheffe.InputError, match=message) as refusal:
        scheffe.merge(["a.zarr", "b.zarr"])
    assert "a.zarr" in str(refusal.value) and "b.zarr" in str(refusal.value)


@pytest.mark.usefixtures("lake")
@pytest.mark.parametrize(
    "filters",
    [
        ["day == 1", "day == 2", "day > 2"],
        ["ts < 2024-03-02", "2024-03-02 <= ts < 2024-03-02T12:00", "ts >= '2024-03-02 12:00'"],
        ["endpoint == '/a' and region in (0, 1)", "endpoint != '/a'", "not (endpoint != '/a' or region < 2)"],
    ],
)
def test_filters_that_share_no_row_merge_on_the_same_files(filters):
    merged = scheffe.merge([scheffe.fit("lake", "ms", where=each, method="histogram") for each in filters])
    assert_array_equal(naive.cells_of(merged), naive.cells_of(scheffe.fit("lake", "ms", method="histogram")))
    assert scheffe.evaluate(merged, "lake").rows == 9000


@pytest.mark.usefixtures("lake")
def test_no_rows_are_counted_twice_through_groups_links_arrays_or_merges():
    groups, x = scheffe.fit("lake", "ms", by="region"), RNG(0).random(100)
    assert scheffe.merge([groups[0], groups[2]]).rows == groups[0].rows + groups[2].rows
    Path("link").symlink_to("lake")
    days = [scheffe.fit(f"lake/day={day}", "ms") for day in (1, 2)]
    for parts in (
        [groups[0], groups[0]],
        [groups[0], days[0]],
        [days[0], scheffe.fit("link/day=1", "ms")],
        [scheffe.merge(days), days[1]],
        [scheffe.fit(x), scheffe.fit(x[::-1])],
    ):
        with pytest.raises(scheffe.InputError, match="result 1 and result 2 counted the same rows"):
            scheffe.merge(parts)
    assert scheffe.merge([scheffe.fit([0.0] * 5), scheffe.fit([0.0] * 5)]).rows == 10
    with pytest.raises(scheffe.InputError, match="condition"):
        scheffe.merge([days[0].given("ms > 5")])


@pytest.mark.slow
def test_joint_results_merge_and_say_what_that_blurred():
    rng = RNG(0)
    x = np.concatenate([rng.normal(k / 2, 1, 20_000) for k in range(4)])
    rows = np.c_[x, np.maximum(x + rng.normal(size=len(x)), 0)]
    whole, merged = scheffe.fit(rows), scheffe.merge([scheffe.fit(part) for part in np.split(rows, 4)])
    assert scheffe.distance(whole, merged) < merged.l1_error < 2 * whole.l1_error
    assert "blurs" in merged.notes[0] and not whole.notes
    assert merged.marginal(1).atoms == approx(whole.marginal(1).atoms)
    assert merged.marginal(0).quantile_interval(0.9) == approx(
        whole.marginal(0).quantile_interval(0.9), abs=0.005
    )
    low, high = merged.probability_interval(lower=[1, 2])
    assert low < np.mean((rows > [1, 2]).all(axis=1)) < high < low + 0.05


@pytest.mark.slow
def test_many_merges_of_joint_results_do_not_pile_up_blur():
    parts = [RNG(k).normal(size=(3000, 2)) for k in range(18)]
    total, *others = (
        scheffe.fit(part, method="histogram", bins=[np.linspace(-9, 9, 3)] * 2) for part in parts
    )
    for other in others:
        total = scheffe.merge([total, other])
    low, high = total.record.evidence.probability(np.array([0.3, 0.3]), np.full(2, np.inf))[:2]
    assert low < np.mean((np.vstack(parts) > 0.3).all(axis=1)) < high < low + 0.06
