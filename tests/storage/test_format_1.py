"""Stores that release 0.1.0 wrote. The archives are never written again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
import xarray as xr
from pytest import approx
from storage.format_1_tables import FITS, table

import scheffe


@pytest.fixture
def old(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format-1-kinds.zip"), tmp_path)
    return lambda name: tmp_path / f"{name}.zarr"


def estimates(result):
    return dict(result) if isinstance(result, scheffe.Groups) else {None: result}


def test_a_store_of_several_methods_opens_whole(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format-1.zip"), tmp_path)
    groups = scheffe.open(tmp_path)
    assert {label: each.rows for label, each in groups.items()} == {"a": 60, None: 40}
    assert list(groups.methods) == ["auto", "histogram"]
    assert groups["a"].atoms == approx({0: 0.5})
    assert groups.methods["histogram"]["a"].density.mass.size == 3
    assert groups.refit("grenander")[None].rows == 40


def _as_then(summary):
    """Without what a summary has gained since, and without the mean, which is now the rows' own."""
    if isinstance(summary, dict):
        return {
            key: _as_then(value) for key, value in summary.items() if key not in ("effective_rows", "mean")
        }
    return summary


def test_the_mean_is_the_rows_own_as_far_as_the_cells_show_it(old):
    assert scheffe.open(old("plain")).mean() == approx(np.mean(table(0)["x"].to_numpy()), rel=0.02)


@pytest.mark.parametrize("name", [*FITS, "given"])
def test_it_says_what_it_said_and_keeps_that_when_saved_again(old, name, tmp_path):
    expected = json.loads((tmp_path / "summaries.json").read_text())[name]
    before = xr.open_zarr(old(name), chunks=None).load()
    assert _as_then(scheffe.open(old(name)).summary()) == _as_then(expected)
    scheffe.open(old(name)).save(old(name))
    assert _as_then(scheffe.open(old(name)).summary()) == _as_then(expected)
    after = xr.open_zarr(old(name), chunks=None).load()
    assert after.attrs["format_version"] == 2
    for variable in ("mass", "density", "counts", "cdf"):
        np.testing.assert_array_equal(after[variable], before[variable])


def test_its_intervals_hold_the_counted_answers(old):
    x, y = (np.array(table(0)[name]) for name in "xy")
    for at in np.quantile(x, [0.1, 0.5, 0.99]):
        for name, lower, counted in (
            ("plain", at, np.mean(x > at)),
            ("given", at, np.mean(x[x > 1] > at)),
            ("joint", [at, 1], np.mean((x > at) & (y > 1))),
        ):
            low, high = scheffe.open(old(name)).probability_interval(lower=lower)
            assert low <= counted <= high < low + 0.2


@pytest.mark.parametrize("name", FITS)
def test_it_is_refitted_and_compared(old, name):
    stored, fresh = (
        scheffe.open(old(name)),
        scheffe.fit(table(0), **FITS[name] | {"method": "auto", "bins": None}),
    )
    for label, again in estimates(stored.refit()).items():
        assert scheffe.distance(again, estimates(fresh)[label]) < estimates(fresh)[label].l1_error
    other = scheffe.fit(table(1), **FITS[name])
    assert not scheffe.compare(stored, other).differs and not scheffe.compare(other, stored).differs


@pytest.mark.parametrize("name", FITS)
def test_it_is_merged_and_updated(old, name, tmp_path):
    (lake := tmp_path / "lake").mkdir()
    pq.write_table(table(0), first := lake / "0.parquet")
    # The archive names no file, since the paths of this test could not be known.
    index = json.loads((old(name) / ".zmetadata").read_text())
    file = {"path": str(first), "size": first.stat().st_size, "stamp": str(first.stat().st_mtime_ns)}
    index["metadata"][".zattrs"] |= {"sources": [str(lake)], "files": [file]}
    (old(name) / ".zmetadata").write_text(json.dumps(index))
    pq.write_table(table(1), lake / "1.parquet")
    merged = scheffe.merge([old(name), scheffe.fit(lake / "1.parquet", **FITS[name])])
    updated, fresh = scheffe.update(old(name)), scheffe.fit(lake, **FITS[name])
    assert updated.summary()["update"] == {"new_files": 1, "recount": None}
    for label, expected in estimates(fresh).items():
        for found in (estimates(merged)[label], estimates(updated)[label]):
            assert (found.rows, found.skipped) == (expected.rows, expected.skipped)
            assert scheffe.distance(found, expected) < expected.l1_error
            assert name == "joint" or found.atoms == approx(expected.atoms)
