"""Profiles against plain counting: from every kind of source, with groups and weights, merged and stored."""

import json
from pathlib import Path
from unittest.mock import patch

import dask.dataframe
import numpy as np
import pandas as pd
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xarray as xr

import scheffe
from scheffe.storage.sources.partition import Partition

RNG = np.random.default_rng


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(seed, rows=3000):
    rng = RNG(seed)
    frame = pd.DataFrame(
        {
            "price": np.round(rng.lognormal(2, 1, rows), 2) * (rng.random(rows) < 0.7),
            "count": pd.array(rng.poisson(3, rows), "Int64"),
            "when": np.datetime64("2024-01-01", "s") + rng.integers(0, 86_400, rows),
            "state": rng.choice(["NY", "CA", "a/b", "07"], rows),
            "id": [f"secret-{seed}-{k}" for k in range(rows)],
            "g": rng.choice(["x", "y", "z"], rows),
            "w": rng.integers(0, 4, rows),
        }
    )
    for k, name in enumerate(["price", "count", "when", "state", "id"]):
        frame.loc[rng.random(rows) < 0.03 * (k + 1), name] = None
    return frame


def assert_counted(found, frame, weight=None, frequency=False):
    frame = frame[frame[weight] > 0] if weight else frame
    weights = frame[weight] if weight else pd.Series(1, frame.index)
    rows = weights if frequency else pd.Series(1, frame.index)
    assert found.rows == rows.sum()
    for name in ("price", "count", "when", "state", "id"):
        assert found[name].rows == rows[frame[name].notna()].sum()
        assert (weight and not frequency) or found[name].skipped["missing"] == rows[frame[name].isna()].sum()
    shares = weights.groupby(frame["state"]).sum()
    assert found["state"].shares == pytest.approx((shares / shares.sum()).to_dict())
    for name, x, within in (("price", 0, 1e-9), ("count", 2, 1 / np.sqrt(len(frame)))):
        own = weights[frame[name].notna()]
        assert found[name].cdf(x) == pytest.approx(
            own[frame[name].dropna() <= x].sum() / own.sum(), abs=within
        )
    low, high = found["when"].probability_interval(upper="2024-01-01T06:00:00")
    assert (
        low
        < np.average(frame["when"].dropna() <= "2024-01-01T06:00", weights=weights[frame["when"].notna()])
        < high
    )


SOURCES = {
    "pandas": lambda frame: frame,
    "categorical": lambda frame: frame.astype({"state": "category"}),
    "polars": polars.from_pandas,
    "dask": lambda frame: dask.dataframe.from_pandas(frame, 3),
    "parquet": lambda frame: frame.to_parquet("t.parquet", row_group_size=700) or "t.parquet",
    "csv": lambda frame: frame.to_csv("t.csv") or "t.csv",
    "hive": lambda frame: frame.to_parquet("t", partition_cols=["g"]) or "t",
}


@pytest.mark.parametrize("kind", SOURCES)
def test_each_column_has_its_own_missing_rows(kind):
    frame = table(0)
    found = scheffe.profile(SOURCES[kind](frame), where="g != 'z'")
    assert_counted(found, frame[frame.g != "z"])
    assert set(found) == set(frame) and found["id"].identifier and found["id"].distinct == found["id"].rows


@pytest.mark.parametrize(
    "weighting",
    [
        pytest.param({}, marks=pytest.mark.slow),
        {"weight": "w"},
        pytest.param({"frequency": "w"}, marks=pytest.mark.slow),
    ],
)
def test_groups_weights_merges_updates_and_stores_cross(weighting):
    days = [table(0), table(1).query("g != 'x'"), table(2, 500)]
    Path("lake").mkdir()
    for k, frame in enumerate(days):
        frame.to_parquet(f"lake/{k}.parquet")
        scheffe.profile(f"lake/{k}.parquet", by="g", **weighting).save(f"{k}.zarr")
    whole, options = (
        pd.concat(days, ignore_index=True),
        ("w" if weighting else None, "frequency" in weighting),
    )
    scheffe.merge(["0.zarr", "1.zarr", "2.zarr"]).save("all.zarr")
    assert_counted(scheffe.merge(["all.zarr"], by=""), whole, *options)
    for found in (scheffe.open("all.zarr"), scheffe.update("2.zarr", "lake")):
        for label, frame in whole.groupby("g"):
            assert_counted(found.group(label), frame, *options)
            assert found["state"][label].shares == found.group(label)["state"].shares
            assert found["count"][label].cdf(2) == found.group(label)["count"].cdf(2)


def test_the_rows_are_read_once():
    table(0, 40_000).assign(x=RNG(0).normal(size=40_000)).to_parquet("t.parquet")
    with patch.object(Partition, "batches", autospec=True, side_effect=Partition.batches) as reads:
        scheffe.profile("t.parquet")
    assert reads.call_count == 1


def test_an_atom_amid_continuous_rows_is_found_in_a_wide_table():
    columns = {f"x{j}": RNG(j).lognormal(size=30_000) for j in range(40)}
    columns["x7"][:900] = 0.99
    assert scheffe.profile(columns)["x7"].atoms == {0.99: pytest.approx(0.03)}


def test_no_value_of_an_identifier_is_kept(cli):
    table(0).to_csv("t.csv", index=False)
    shown = cli("profile t.csv --by g -o t.zarr --json").out + cli("show t.zarr").out
    cli("report t.zarr -o t.html"), cli("export t.zarr -o t.csv", status=2), cli("export t.zarr -o out.csv")
    stored = xr.open_zarr("t.zarr", group="tally/columns")["text_data"].values.tobytes().decode()
    assert "NY" in stored
    assert "secret" not in shown + stored + Path("t.html").read_text() + Path("out.csv").read_text()


def test_an_identifier_may_be_doubled_or_mostly_blank():
    emails = [f"{k}@example.org" for k in range(100)]
    found = scheffe.profile(
        {"twice": emails * 2, "blank": [*emails[:30], *[""] * 170], "rare": [*emails[:30], *["ok"] * 170]}
    )
    assert {name: own.identifier for name, own in found.items()} == {
        "twice": True,
        "blank": True,
        "rare": False,
    }


def test_odd_columns_are_reported_and_do_not_stop_the_rest(cli):
    columns = {
        "fine": [1.5, 2.5, 3.5],
        "empty": pa.nulls(3),
        "infinite": [np.inf] * 3,
        "constant": ["a"] * 3,
        "lists": [[1], [2], []],
        "map": pa.array([[("k", 1)]] * 3, pa.map_(pa.string(), pa.int8())),
        "huge": [1.0, 2.0, 1e300],
        "point": [{"x": 1.0, "tag": "p"}, None, {"x": 3.0, "tag": "q"}],
        "digits": ["1", "2", "2"],
    }
    pq.write_table(pa.table(columns), "t.parquet")
    said = cli("profile t.parquet -o t.zarr").out
    found = scheffe.open("t.zarr")
    assert list(found) == ["fine", "constant", "point.x", "point.tag", "digits"]
    assert list(found.left_out) == ["empty", "infinite", "lists", "map", "huge"]
    assert all(f"Note on {name}: " in said for name in (*found.left_out, "constant"))
    assert (found["point.x"].skipped["missing"], found["digits"].shares) == (1, {"2": 2 / 3, "1": 1 / 3})
    assert "It is empty: 3 infinite." in found._repr_html_()
    assert "1e+300" in cli("query t.zarr -c huge --quantile 0.5", status=2).err
    assert list(scheffe.profile("t.parquet", exclude=["point", "fine"])) == ["constant", "digits"]


def test_a_csv_files_types_hold_wherever_the_telling_value_is():
    rows = 60_000
    frame = pd.DataFrame(
        {name: (1000 + np.arange(rows) % 50).astype(str) for name in ("early", "late", "stray", "plain")}
    )
    frame.loc[3, "early"] = frame.loc[rows - 2, "late"] = "0123"
    frame.loc[rows - 2, "stray"] = "12 kg"
    frame["tickets"] = np.where(np.arange(rows) % 4, frame["plain"], "PC 17")
    for name, value in (("word", "rare"), ("day", "2024-03-01"), ("number", "0.5")):
        frame.loc[rows - 5 :, name] = value
    frame.to_csv("t.csv", index=False)
    found = scheffe.profile("t.csv")
    for name in ("early", "late", "tickets", "word"):
        assert found[name].shares == frame[name].value_counts(normalize=True).to_dict()
    assert (found["plain"].cdf(1024), found["number"].atoms) == (pytest.approx(0.5), {0.5: 1})
    assert str(found["day"].quantile(0.5)) == "2024-03-01"
    assert list(found.left_out) == ["stray"] and '"12 kg"' in found.left_out["stray"]
    assert scheffe.fit("t.csv", "late").rows == rows
    with pytest.raises(scheffe.InputError, match="12 kg"):
        scheffe.fit("t.csv", "stray")


def test_files_whose_columns_differ():
    Path("lake").mkdir()
    pq.write_table(pa.table({"x": [1, 2], "kind": [1, 2], "late": pa.nulls(2)}), "lake/a.parquet")
    scheffe.profile("lake").save("a.zarr")
    pq.write_table(pa.table({"x": [3.5], "more": ["m"], "late": ["t"]}), "lake/b.parquet")
    together = scheffe.profile("lake"), scheffe.merge(["a.zarr", scheffe.profile("lake/b.parquet")])
    for found in (*together, scheffe.update("a.zarr")):
        missing = {name: own.skipped["missing"] for name, own in found.items()}
        assert missing == {"x": 0, "kind": 1, "more": 2, "late": 2}
    pq.write_table(pa.table({"x": [4], "kind": ["one"]}), "lake/c.parquet")
    with pytest.raises(scheffe.InputError, match=r'"kind" is of kind integer in a\.zarr but text'):
        scheffe.merge(["a.zarr", scheffe.profile("lake/c.parquet")])
    found = scheffe.update("a.zarr")
    assert found["x"].rows == 4 and "c.parquet" in found.left_out["kind"]


@pytest.mark.parametrize(
    ("other", "words"),
    [
        (lambda: scheffe.profile(table(0)[::-1]), "same rows"),
        (lambda: scheffe.profile(table(1), exclude="id"), "`exclude`"),
        (lambda: scheffe.profile(table(1), weight="w"), "`weight`"),
        (lambda: scheffe.profile({"other": [1]}), "no column in common"),
        (lambda: scheffe.fit(table(1), "price"), "is a profile"),
    ],
)
def test_merges_that_are_refused(other, words):
    with pytest.raises(scheffe.InputError, match=words):
        scheffe.merge([scheffe.profile(table(0)), other()], by="")


def test_xarray_reads_each_column(cli):
    frame = table(0).rename(columns={"count": "a/b"})
    found = scheffe.profile(frame, by="g")
    for _ in range(2):
        found.save("t.zarr")
    root = xr.open_zarr("t.zarr").load()
    xr.testing.assert_equal(root, found.to_xarray())
    assert root["missing"].sel(column="price") == frame["price"].isna().sum()
    counts = xr.open_zarr("t.zarr", group=root["path"].sel(column="a/b").item())
    assert counts["quantiles"].sel(g="y", probability=0.5) == frame["a/b"][frame.g == "y"].median()
    state = xr.open_zarr("t.zarr", group="columns/state")
    assert state["counts"].sel(g="x", state_="NY") == len(frame.query("g == 'x' and state == 'NY'"))
    assert set(xr.open_datatree("t.zarr", engine="zarr")["columns"].children) == {"a_b", *frame} - {
        "a/b",
        "g",
    }


def test_commands_take_a_profile_and_a_column_of_text(cli):
    (frame := table(0)).to_parquet("t.parquet")
    cli("profile t.parquet -o t.zarr"), cli("fit t.parquet -c state --by g -o state.zarr")
    assert json.loads(cli("show t.zarr --json").out)["columns"]["id"]["type"] == "identifier"
    assert json.loads(cli("query t.zarr -c count --quantile 0.5 --json").out)[0]["value"] == 3
    shares = frame["state"][frame.g == "y"].value_counts(normalize=True)
    answers = json.loads(cli("query state.zarr --group y --share NY --share TX --json").out)
    assert [each["value"] for each in answers] == [shares["NY"], 0] and 0 < answers[1]["interval"][1] < 0.01
    assert "a/b" in cli("show t.zarr -c state").out
    for line in ("t.zarr", "t.zarr -c price", "state.zarr"):
        cli(f"plot {line} -o t.svg")
        assert "<svg" in Path("t.svg").read_text()
    for line, words in {
        "query t.zarr --quantile 0.5": "--column",
        "query t.zarr -c prize --cdf 1": 'Did you mean "price"?',
        "refit t.zarr -o r.zarr": "got a profile",
        "fit t.parquet -c state -c price --method kernel -o r.zarr": "Name it alone",
        "profile t.parquet --exclude stat -o r.zarr": 'Did you mean "state"?',
        "profile t.parquet --where 'w > 9' -o r.zarr": "no row passes",
    }.items():
        assert words in cli(line, status=2).err


def test_the_limits():
    with pytest.raises(scheffe.InputError, match="at most 5,000"):
        scheffe.profile(np.zeros((2, 5001)))
    with pytest.raises(scheffe.InputError, match="more than 10,000 groups"):
        scheffe.profile({"g": np.arange(10_001), "x": np.zeros(10_001), "y": np.zeros(10_001)}, by="g")


@pytest.mark.slow
def test_the_flights(shared):
    flights = pd.read_parquet(shared / "data/nyc_flights_2013.parquet")
    found = scheffe.profile(shared / "data/nyc_flights_2013.parquet")
    assert found["carrier"].shares == pytest.approx(flights["carrier"].value_counts(normalize=True).to_dict())
    for name in ("dep_delay", "air_time", "distance"):
        values = np.sort(flights[name].dropna())
        x = values[:: len(values) // 50]
        assert found[name].cdf(x) == pytest.approx(
            np.searchsorted(values, x, "right") / len(values), abs=0.002
        )
    half = RNG(0).random(len(flights)) < 0.2
    assert not scheffe.compare(scheffe.profile(flights[half]), scheffe.profile(flights[~half])).differs
