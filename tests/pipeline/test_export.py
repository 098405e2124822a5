"""The tidy table."""

import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import scheffe


def day(seed, shift=0):
    rng = np.random.default_rng(seed)
    columns = {"ms": rng.poisson(50 + shift, 3000), "path": rng.choice(["/a", "/b"], 3000)}
    times = np.datetime64("2024-03-01", "s") + rng.integers(0, 86_400, 3000)
    return pd.DataFrame(columns | {"at": times, "shard": rng.integers(0, 2, 3000)})


def test_its_figures_are_the_results_own(cli):
    usual, today = (scheffe.profile(day(*each), by="shard") for each in ((0,), (1, 10)))
    usual.save("usual.zarr"), today.save("today.zarr")
    cli(
        "export usual.zarr today.zarr --quantile 0.9 --above 60 --above at=2024-03-01T18:00"
        " --baseline usual.zarr -o t.parquet"
    )
    table = (
        pd.read_parquet("t.parquet")
        .query("store == 'today.zarr' and shard == 1")
        .set_index(["column", "statistic"])
    )
    own = today.group(1)
    assert table.loc[("ms", "quantile"), ["probability", "value", "low", "high"]].values.ravel().tolist() == [
        0.9,
        own["ms"].quantile(0.9),
        *own["ms"].quantile_interval(0.9),
    ]
    rows = table.reset_index().query("statistic == 'above'")
    assert dict(zip(rows.column, rows.value, strict=True)) == pytest.approx(
        {"ms": own["ms"].sf(60), "at": own["at"].sf("2024-03-01T18:00")}
    )
    rows = table.reset_index().query("statistic == 'share'")
    assert dict(zip(rows.label, rows.value, strict=True)) == own["path"].shares
    rows = table.reset_index().query("statistic == 'differs'")
    assert dict(zip(rows.column, rows.value, strict=True)) == {"ms": 1, "path": 0, "at": 0}
    assert "not a value of any column" in cli("export today.zarr --above many -o t.csv", status=2).err


def test_to_pandas_takes_any_result():
    joint = scheffe.fit(day(0), ["ms", "shard"])
    table = joint.to_pandas(0.5, {"ms": [50, 60]}).query(
        "statistic in ['quantile', 'above'] and column == 'ms'"
    )
    assert table.value.tolist() == pytest.approx([50, *joint.marginal("ms").sf([50, 60])])


def test_labels_stay_text_in_a_spreadsheet(cli):
    labels = ["=1+1", "+x", "-2+3", "@SUM(A1)", "\t=1", " =1", "007", "1e5", "3/4", "'quoted"]
    plain = ["plain", 'a,"b"\nc', "200"]
    scheffe.profile({"=x": (labels + plain) * 4, "@by": ["=g", "h"] * 26}, by="@by").save("t.zarr")
    cli("export t.zarr -o t.csv"), cli("export t.zarr -o t.parquet")
    with Path("t.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert {row["label"] for row in rows} == {"", *plain, *(f"'{each}" for each in labels)}
    assert {(row["column"], row["group"], row["'@by"]) for row in rows} == {
        ("'=x", "'=g", "'=g"),
        ("'=x", "h", "h"),
    }
    assert set(pd.read_parquet("t.parquet").label.dropna()) == {*labels, *plain}
