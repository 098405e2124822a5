"""The command line."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from naive import q
from pytest import approx

import scheffe
from scheffe.cli import bars

MARKUP = "[red]a[/] :smile: \x1b[2J"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cli")
    table = {
        "die": [*np.repeat([1, 2, 3, 4, 5, 6], 100), None, None],
        "u": np.random.default_rng(0).permutation(q(602)),
        "g": ["NA", MARKUP] * 301,
        "time": pa.array(1_700_000_000 + np.arange(602) * 60, pa.timestamp("s", "Asia/Tokyo")),
        "wait": pa.array(np.arange(602), pa.duration("s")),
        "id": 2**62 + np.arange(602),
    }
    pq.write_table(pa.table(table), folder / "rows.parquet")
    (folder / "broken.parquet").write_bytes((folder / "rows.parquet").read_bytes()[:-20])
    scheffe.fit(folder / "rows.parquet", "die").save(folder / "die.zarr")
    scheffe.fit(folder / "rows.parquet", "die", by="g").save(folder / "groups.zarr")
    scheffe.fit(folder / "rows.parquet", ["die", "u"]).save(folder / "pair.zarr")
    return folder


@pytest.fixture(autouse=True)
def linked(folder, tmp_path):
    for path in folder.iterdir():
        (tmp_path / path.name).symlink_to(path)


def values(outcome):
    return [each["value"] for each in json.loads(outcome.out)]


def test_fit_and_show(cli):
    written = cli('fit rows.parquet -c die --where "g == NA" --upper 5 -o out.zarr').out
    assert "250 rows used, 1 missing, 50 outside" in written
    assert "250 used, 1 missing, 50 outside" in cli("show out.zarr").out
    shown = json.loads(cli("show out.zarr --json").out)
    assert {"method", "chosen", "l1_error", "skipped", "atoms"} <= set(shown)
    assert (shown["columns"], shown["rows"], shown["quantiles"]["0.5"]) == (["die"], 250, 3)


def test_query(cli):
    lines = cli("query die.zarr --cdf 3 --cdf -1 --above 5 --quantile 0.4 --sample 3").out.splitlines()
    answers = [line.partition("  (95%: ")[0] for line in lines[:4]]
    assert answers == ["P(die ≤ 3) = 0.5", "P(die ≤ -1) = 0", "P(die > 5) = 0.166667", "quantile(0.4) = 3"]
    assert len(lines) == 7
    assert set(lines[4:]) <= set("123456")


def test_several_columns(cli):
    assert values(cli("query pair.zarr --above die=3 --above u=0.5 --json")) == approx([0.25], abs=0.04)
    assert values(cli("query pair.zarr --cdf 3,2 --json")) == approx([0.5])
    assert values(cli('query pair.zarr --given "die >= 3" --column die --cdf 3 --json')) == approx([0.25])
    assert np.shape(values(cli("query pair.zarr --sample 4 --json"))) == (1, 4, 2)


def test_groups(cli):
    assert set(json.loads(cli("show groups.zarr --json").out)["groups"]) == {"NA", MARKUP}
    assert cli("query groups.zarr --group NA --cdf 3").out == "NA\tP(die ≤ 3) = 0.5  (95%: 0.442 to 0.558)\n"
    for line in ("show groups.zarr", "query groups.zarr --cdf 3"):
        assert r"[red]a[/] :smile: \x1b[2J" in cli(line).out


@pytest.mark.parametrize(
    ("column", "x"), [("time", "2023-11-15T12:13"), ("wait", "5min"), ("id", 2**62 + 300)]
)
def test_column_types(cli, column, x):
    cli(f"fit rows.parquet -c {column} -o out.zarr")
    cli("show out.zarr")
    cli("plot out.zarr -o out.png")
    share, quartile = values(cli(f"query out.zarr --cdf {x} --quantile 0.25 --json"))
    assert [share, *values(cli(f"query out.zarr --cdf {quartile} --json"))] == approx([0.5, 0.25], abs=0.02)


@pytest.mark.parametrize(
    ("stores", "name", "start"),
    [
        ("die.zarr groups.zarr", "a.png", b"\x89PNG"),
        ("pair.zarr", "b/a.svg", b"<?xml"),
        ("die.zarr", "a.pdf", b"%PDF"),
    ],
)
def test_plot(cli, stores, name, start):
    cli(f"plot {stores} -o {name}")
    assert Path(name).read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit absent.csv -o die.zarr", "absent.csv"),
        ("fit broken.parquet -c u -o die.zarr", "broken.parquet"),
        ("fit rows.parquet -c dice -o die.zarr", 'Did you mean "die"?'),
        ("fit rows.parquet -c g --lower 0 -o die.zarr", "text"),
        ("fit rows.parquet -o die.zarr", "Name those you want"),
        ("fit rows.parquet -c u --lower 2 -o die.zarr", "no usable rows"),
        ("fit rows.parquet -c u -o rows.parquet", "left alone"),
        ("fit rows.parquet -c u -o rows.parquet/x.zarr", "Cannot write"),
        ("show absent.zarr", "no store"),
        ("show rows.parquet", "not a scheffe store"),
        ("show die.zarr --group a", "no groups"),
        ("query die.zarr", "Ask something"),
        ("query die.zarr --quantile 50", "from 0 to 1"),
        ("query die.zarr --cdf many", '"many"'),
        ("query groups.zarr --group na --cdf 1", 'Did you mean "NA"?'),
        ("query pair.zarr --above 1", "die=1"),
        ("query pair.zarr --quantile 0.5", "--column"),
        ("plot die.zarr -o a.jpg", ".png"),
        ("plot die.zarr pair.zarr -o a.png", "marginal"),
        ("plot die.zarr --view survivl -o a.png", 'Did you mean "survival"?'),
        ("run absent.toml", "absent.toml"),
    ],
)
def test_bad_input_gets_one_message_and_loses_nothing(cli, folder, line, message):
    before = {path: path.stat().st_mtime_ns for path in folder.rglob("*")}
    outcome = cli(line, status=2)
    (only,) = outcome.err.splitlines()
    assert message in only
    assert not outcome.out
    assert {path: path.stat().st_mtime_ns for path in folder.rglob("*")} == before


def test_progress_goes_to_standard_error(cli, monkeypatch):
    monkeypatch.setattr(bars, "_LOG_SECONDS", 0)
    outcome = cli("fit rows.parquet -c u -o out.zarr")
    assert "tally: 100%" in outcome.err
    assert len(outcome.out.splitlines()) == 1


@pytest.mark.parametrize(
    ("line", "unwanted"),
    [
        ("--help", {"numba", "dask", "prefect", "numpy"}),
        ("show die.zarr", {"numba", "dask", "prefect", "matplotlib"}),
        ("fit rows.parquet -c u -o out.zarr", {"prefect", "matplotlib"}),
    ],
)
def test_a_command_loads_only_what_it_needs(tmp_path, line, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "scheffe", *line.split()]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    loaded = {each.rpartition("|")[2].strip() for each in log.splitlines()}
    assert "click" in loaded
    assert not loaded & unwanted
