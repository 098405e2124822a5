"""The passes over the rows, on threads and on a cluster."""

import socket
from collections import Counter
from threading import get_ident

import dask
import dask.array as da
import dask.dataframe as dd
import naive
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal

import scheffe
from scheffe.pipeline import estimating
from scheffe.pipeline.execution import progress
from scheffe.storage.sources.partition import Partition

ROWS = 300_000


@pytest.fixture(scope="module")
def table():
    """More rows than have a cell each."""
    rng = np.random.default_rng(0)
    return pa.table({"x": rng.lognormal(size=ROWS), "w": rng.random(ROWS), "g": rng.integers(0, 2, ROWS)})


@pytest.fixture(scope="module")
def folder(table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rows")
    for index in range(3):
        pq.write_table(table.slice(index * 10**5, 10**5), folder / f"{index}.parquet", row_group_size=30_000)
    return folder


@pytest.fixture(scope="module")
def local(folder):
    return scheffe.fit(folder, "x", by="g")


def assert_same(first, second):
    assert_array_equal(naive.cells_of(first), naive.cells_of(second))
    assert_array_equal(first.to_xarray()["mass"], second.to_xarray()["mass"])


@pytest.fixture
def passes(monkeypatch):
    """Gives the passes that a fit takes, by counting how often each partition is read."""
    reads, chunks = Counter(), Partition.chunks

    def counting(partition, ahead):
        reads[partition] += 1
        yield from chunks(partition, ahead)

    def fit(*arguments, **settings):
        reads.clear()
        scheffe.fit(*arguments, **settings).summary()
        (count,) = set(reads.values())
        return count

    monkeypatch.setattr(Partition, "chunks", counting)
    return fit


def test_one_column_is_read_once(table, folder, passes, tmp_path):
    assert passes(folder, "x") == passes(folder, "x", by="g", weight="w") == 1
    assert passes(np.sort(table["x"])) == 1
    pyarrow.csv.write_csv(table, tmp_path / "rows.csv")
    assert passes(tmp_path / "rows.csv", "x") == 1
    assert passes({"x": table["x"], "g": np.arange(ROWS) % 200}, "x", by="g") == 1


def test_prices_are_not_taken_for_heavy_cells(passes):
    assert passes(np.random.default_rng(0).lognormal(7, 1, 2 * 10**6).round(2)) == 1


def test_a_heavy_cell_takes_one_more_pass(table, passes, cli):
    x = np.r_[table["x"], np.full(3000, 1.5)]
    assert passes(x) == 2
    np.save("x.npy", x)
    assert "1 heavy cell" in cli("fit x.npy -o x.zarr --verbose").err


def test_methods_and_groups_share_their_further_passes(folder, passes):
    assert passes(folder, ["x", "w"], method="block-decreasing") == 2
    assert passes(folder, "x", methods=["histogram", "kernel", "birge"], bandwidth=0.1, lower=0) == 2


def test_groups_are_estimated_on_the_threads(folder, monkeypatch):
    threads, fit = set(), estimating.auto
    monkeypatch.setattr(estimating, "auto", lambda *given: threads.add(get_ident()) or fit(*given))
    scheffe.fit(folder, "x", by="g")
    assert threads and get_ident() not in threads


def test_weights_are_summed_in_the_right_cells_of_two_columns(table):
    part = table.slice(0, 2000)
    tally = scheffe.fit(part, ["x", "g"], weight="w").record.tally
    (joint,) = tally.joints
    expected = naive.counts(joint.grid.axes, np.c_[part["x"], part["g"]], np.array(part["w"]))
    assert_allclose(joint.sums[1] * tally.weight_unit, expected)


def test_the_source_and_the_threads_do_not_matter(table, folder, local):
    assert_same(scheffe.fit(table, "x", by="g"), local)
    with dask.config.set(num_workers=1):
        assert_same(scheffe.fit(folder, "x", by="g"), local)


def test_progress_reaches_its_total(folder):
    last = {}
    with progress.listening(lambda stage, done, total: last.update({stage: (done, total)})):
        scheffe.fit(folder, "x")
    assert last == {"tally": (ROWS, ROWS), "auto": (1, 1)}


def test_a_cluster_gives_the_same_result(table, folder, local, monkeypatch):
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    kernel = {"by": "g", "method": "kernel", "kernel": "box", "bandwidth": 0.5}
    expected = scheffe.fit(folder, "x", **kernel)
    frame = dd.from_pandas(table.to_pandas().assign(name=lambda rows: "n" + rows.g.astype(str)), 3)
    with LocalCluster(**options) as workers:
        # The workers are other processes, so this breaks only an estimate that is made on the client.
        monkeypatch.setattr("scheffe.estimators.methods.auto.stratified", None)
        found = scheffe.fit(folder, "x", scheduler=workers.scheduler_address, **kernel)
        assert_allclose(found.to_xarray()["kernel_sum"], expected.to_xarray()["kernel_sum"], atol=1e-12)
        assert_same(scheffe.fit(folder, "x", by="g", scheduler=workers.scheduler_address), local)
        assert workers.scheduler.n_tasks
        monkeypatch.undo()
        with Client(workers):
            before = workers.scheduler.n_tasks
            assert scheffe.fit(frame, "x", by="g")[1].rows == local[1].rows
            assert scheffe.fit(da.arange(1000, chunks=300)).rows == 1000
            assert workers.scheduler.n_tasks > before
            with pytest.raises(scheffe.InputError, match="whole number"):
                scheffe.fit(folder, "x", frequency="w")
            whole = scheffe.profile(frame)
    alone = scheffe.profile(frame)
    assert whole.summary() == alone.summary() and whole["name"].distinct == len(local)
    assert_allclose(whole.record.tally.ranks.tables, alone.record.tally.ranks.tables)


def test_an_unreachable_scheduler(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as closed:
        port = closed.getsockname()[1]
    monkeypatch.setitem(dask.config.config, "scheffe", {"connect-timeout": 0.2})
    with pytest.raises(scheffe.InputError, match="Cannot reach"):
        scheffe.fit([1, 2, 3], scheduler=f"tcp://127.0.0.1:{port}")
