"""Updates and merges of stores that were fitted from Delta and Iceberg tables."""

import shutil
from itertools import count

import numpy as np
import pytest
import xarray
from lakes import Delta, Iceberg

import scheffe
from scheffe.storage.sources.partition import Partition

pytestmark = pytest.mark.usefixtures("quick_search")


@pytest.fixture(params=[Delta, Iceberg])
def lake(request, tmp_path, monkeypatch):
    """A table by day, with two files of day 1 counted in out.zarr. `lake.read` has the rows read since."""
    monkeypatch.chdir(tmp_path)
    lake, chunks = request.param(tmp_path / "t", ["day"]), Partition.chunks
    lake.read = []

    def watched(self, ahead):
        for chunk in chunks(self, ahead):
            lake.read += chunk.columns[0].values.tolist()
            yield chunk

    lake.add = lambda start, day=1: lake.append({"x": np.arange(start, start + 10.0), "day": [day] * 10})
    lake.folder = lambda day: lake.path / ("data" if request.param is Iceberg else "") / f"day={day}"
    lake.add(0)
    lake.add(10)
    scheffe.fit(lake.path, "x").save("out.zarr")
    monkeypatch.setattr(Partition, "chunks", watched)
    return lake


def updated(lake, **options):
    """The rows that an update read, once its result is seen to be that of the live rows."""
    lake.read.clear()
    result, live = scheffe.update("out.zarr", **options), lake.rows()["x"].to_numpy()
    assert (result.rows, result.mean()) == (len(live), pytest.approx(live.mean()))
    return sorted(lake.read)


def test_an_append_alone_is_read(lake, cli):
    assert updated(lake) == []
    lake.add(20, day=2)
    assert updated(lake) == list(range(20, 30))
    version = 2 if isinstance(lake, Delta) else lake.table.current_snapshot().snapshot_id
    table = {"path": str(lake.path), "format": type(lake).__name__, "version": version}
    assert (
        xarray.open_zarr("out.zarr").attrs["tables"]
        == scheffe.open("out.zarr").summary()["tables"]
        == [table]
    )
    assert f"version {version}" in " ".join(cli("show out.zarr").out.split())


@pytest.mark.parametrize("gone", [None, "keep", "recount"])
def test_a_compaction_changes_no_count(lake, gone):
    lake.compact()
    assert updated(lake, gone=gone) == []
    lake.add(20)
    lake.compact()
    lake.add(30)
    lake.compact()
    lake.add(40, day=2)
    assert updated(lake, gone=gone) == list(range(20, 50))
    assert updated(lake, gone=gone) == []


def test_new_files_that_were_compacted_and_then_deleted(lake):
    lake.add(20)
    before = list(lake.path.rglob("day=1/*.parquet"))
    lake.compact()
    for path in before:
        path.unlink()
    assert updated(lake) == list(range(30))


def test_a_log_that_no_longer_reaches_back(lake):
    lake.compact()
    lake.add(20)
    if isinstance(lake, Delta):
        lake.table.create_checkpoint()
        for path in sorted(lake.path.glob("_delta_log/*.json"))[:-1]:
            path.unlink()
    else:
        old = [each.snapshot_id for each in lake.table.snapshots()[:-1]]
        lake.table.maintenance.expire_snapshots().by_ids(old).commit()
    with pytest.raises(scheffe.InputError, match="recount"):
        scheffe.update("out.zarr", gone="keep")
    assert updated(lake) == list(range(30))


def test_deleted_rows_go(lake):
    lake.delete("x < 5")
    with pytest.raises(scheffe.InputError, match="deleted or rewritten"):
        scheffe.update("out.zarr", gone="keep")
    assert updated(lake) == list(range(5, 20))
    lake.delete("x >= 10")
    assert updated(lake) == list(range(5, 10))


def test_rows_deleted_by_position_go(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for lake in (Delta(tmp_path / "d", enableDeletionVectors="true"), Iceberg(tmp_path / "i")):
        lake.append({"x": np.arange(10.0)})
        scheffe.fit(lake.path).save("out.zarr")
        lake.mask([8, 9])
        assert scheffe.update("out.zarr").mean() == 3.5


def test_expired_partitions_stay_if_asked(lake):
    lake.add(20, day=2)
    lake.delete("day = 1")
    assert scheffe.update("out.zarr", gone="keep").rows == 30
    lake.add(30, day=2)
    lake.compact()
    assert scheffe.update("out.zarr").rows == 40
    lake.delete("x = 25")
    with pytest.raises(scheffe.InputError, match="nothing was changed"):
        scheffe.update("out.zarr")
    assert updated(lake, gone="recount") == [x for x in range(20, 40) if x != 25]


def test_a_backfill_is_no_expiry(lake):
    lake.delete("day = 1")
    lake.add(0)
    with pytest.raises(scheffe.InputError, match="nothing was changed"):
        scheffe.update("out.zarr", gone="keep")
    assert updated(lake) == list(range(10))


def test_a_kept_partition_that_is_written_again(lake):
    lake.add(20, day=2)
    lake.delete("day = 1")
    lake.delete("x = 25")
    assert scheffe.update("out.zarr", gone="keep").rows == 29
    lake.add(0)
    for gone in (None, "keep"):
        with pytest.raises(scheffe.InputError, match="nothing was changed"):
            scheffe.update("out.zarr", gone=gone)


def test_a_glob_on_the_files_own_names_asks(lake):
    lake.add(20, day=2)
    globs = [f"{lake.path}/**/*{path.name[5:]}" for path in lake.path.rglob("day=*/*.parquet")]
    scheffe.fit(globs, "x").save("out.zarr")
    lake.compact()
    with pytest.raises(scheffe.InputError, match="gone"):
        scheffe.update("out.zarr")


def test_merges_of_one_partitions_files(lake):
    first, second = (scheffe.fit(path, "x") for path in lake.folder(1).iterdir())
    assert scheffe.merge([first, second]).rows == 20
    if isinstance(lake, Iceberg):
        with lake.table.update_spec() as spec:
            spec.remove_field("day")
    lake.compact()
    with pytest.raises(scheffe.InputError, match="same rows"):
        scheffe.merge([first, scheffe.fit(lake.path, "x")])


def test_a_newer_metadata_file_in_place_of_one_that_is_gone(tmp_path):
    (lake := Iceberg(tmp_path / "t")).append({"x": [1.0]})
    scheffe.fit(first := lake.table.metadata_location).save(tmp_path / "out.zarr")
    lake.append({"x": [2.0]})
    lake.table.io.delete(first)
    assert scheffe.update(tmp_path / "out.zarr", lake.table.metadata_location).rows == 2


def test_changes_outside_the_partition_or_the_filter_cost_nothing(lake):
    lake.add(20, day=2)
    scheffe.fit(lake.folder(1), "x").save("folder.zarr")
    scheffe.fit(lake.path, "x", where="day == 1").save("filter.zarr")
    lake.delete("x = 25")
    lake.add(30)
    for store in ("folder.zarr", "filter.zarr"):
        lake.read.clear()
        assert (scheffe.update(store).rows, lake.read) == (30, list(range(30, 40)))


def test_files_that_were_named_are_not_dropped_unasked(lake):
    lake.add(20, day=2)
    scheffe.fit(list(lake.path.rglob("day=*/*.parquet")), "x").save("out.zarr")
    lake.compact()
    with pytest.raises(scheffe.InputError, match="gone"):
        scheffe.update("out.zarr")


def test_a_table_that_was_made_anew_or_is_gone(lake):
    shutil.rmtree(lake.path)
    with pytest.raises(scheffe.InputError, match="gone"):
        scheffe.update("out.zarr")
    if isinstance(lake, Iceberg):
        lake.table = None
    for start in (0, 10, 20):
        lake.add(start)
    assert updated(lake) == list(range(30))


def test_a_column_that_took_anothers_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for lake in (Delta(tmp_path / "d", columnMapping_mode="name"), Iceberg(tmp_path / "i")):
        lake.append({"x": [1.0, 2.0], "y": [10.0, 20.0]})
        scheffe.fit(lake.path, "x").save("out.zarr")
        lake.rename("x", "z")
        lake.rename("y", "x")
        assert scheffe.update("out.zarr").mean() == 15


def test_a_merge_sees_the_same_rows_through_a_compaction(lake):
    first = scheffe.fit(lake.folder(1), "x")
    lake.add(20, day=2)
    lake.compact()
    with pytest.raises(scheffe.InputError, match="same rows"):
        scheffe.merge([first, scheffe.fit(lake.folder(1), "x")])
    scheffe.merge([first, scheffe.fit(lake.folder(2), "x")]).save("out.zarr")
    lake.add(30, day=2)
    assert updated(lake) == list(range(30, 40))


@pytest.mark.parametrize("seed", range(2))
def test_no_row_is_lost_or_counted_twice_in_a_random_history(lake, seed):
    """Every row has a value of its own. The store starts as a merge of days counted at different versions."""
    rng, starts, days, gone = np.random.default_rng(seed), count(20, 10), [], [None, "keep"][seed % 2]

    def change(kinds):
        kind, day = rng.choice(kinds), int(rng.integers(1, 4))
        if kind == "append":
            lake.add(next(starts), day)
        elif kind == "compact":
            lake.compact()
        elif len(live := lake.rows()) > 40:
            lake.delete(f"day = {day}" if kind == "expire" and day > 1 else f"x = {rng.choice(live['x'])}")

    for day in (1, 2, 3):
        lake.add(next(starts), day)
        change(["append", "compact"])
        days.append(scheffe.fit(lake.folder(day), "x"))
    scheffe.merge(days).save("out.zarr")
    for _ in range(4):
        for _ in range(2):
            change(["append", "append", "compact", "compact", "expire", "delete"])
        try:
            (cells,) = scheffe.update("out.zarr", gone=gone).record.tally.marginals
        except scheffe.InputError:
            assert gone == "keep"
            (cells,) = scheffe.update("out.zarr", gone="recount").record.tally.marginals
        counted, live = set(cells.least), set(lake.rows()["x"].to_pylist())
        assert set(cells.rows) == {1}
        assert counted >= live if gone else counted == live
