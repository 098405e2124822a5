"""Writers that die, run out of room or meet, on a disk and on S3."""

import errno
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from datetime import date
from itertools import count
from pathlib import Path
from threading import Barrier

import numpy as np
import pytest
import xarray as xr
from faults import writers
from faults.stack import HANG, Gate, contents, land, new_bucket, s3_server, status

import scheffe
from scheffe.pipeline.jobs.job import read_job
from scheffe.pipeline.jobs.runs import run
from scheffe.storage.backends import backend_at
from scheffe.storage.backends.backend import Superseded
from scheffe.storage.formats.layout import FORMAT_VERSION, Variable
from scheffe.storage.zarr_files import decode, encode

BUCKETS = ["moto", pytest.param("seaweedfs", marks=pytest.mark.slow)]


@pytest.fixture(scope="module", params=["disk", *BUCKETS])
def service(request, tmp_path_factory):
    on_disk = request.param == "disk"
    with nullcontext() if on_disk else s3_server(tmp_path_factory.mktemp("s3"), request.param):
        yield request.param


@pytest.fixture
def results(service, tmp_path):
    return str(tmp_path / "results") if service == "disk" else new_bucket()


def small(name, value):
    """A store of so few files that a writer can be killed at every one."""
    arrays = {each: Variable(("x",), np.full(3, value), {}) for each in ("mass", name)}
    return encode(arrays, {"": {"format_version": FORMAT_VERSION}, "state": {}})


OLD, NEW, NEXT = small("old", 1), small("new", 2), small("next", 3)


def held_arrays(output):
    root = decode(output)
    return [(name, root.array(name)) for name in ("mass", "old", "new", "next") if root.has_array(name)]


def whole(arrays):
    """The version that some arrays are of."""
    values = {name: int(array[0]) for name, array in arrays}
    assert values in ({"mass": 1, "old": 1}, {"mass": 2, "new": 2}, {"mass": 3, "next": 3})
    return values["mass"]


def assert_only(results, files):
    held = contents(results)
    archives = [held.pop(key) for key in list(held) if "/.scheffe/" in key]
    assert held == {f"out.zarr/{key}": content for key, content in files.items()}
    assert len(archives) == 1 if "://" in results else os.listdir(results) == ["out.zarr"]  # noqa: PTH208


@pytest.mark.parametrize(
    ("service", "swaps", "moments"),
    [
        ("disk", True, range(0, 99, 3)),
        ("disk", False, range(14, 99)),
        ("moto", True, (0, 1, 5, 12, 20, 99)),
        pytest.param("seaweedfs", True, (0, 1, 5, 12, 20, 99), marks=pytest.mark.slow),
    ],
    indirect=["service"],
    scope="module",
)
def test_a_killed_writer_leaves_a_whole_result_and_the_next_cleans_up(stack, results, swaps, moments):
    output, seen = f"{results}/out.zarr", []
    backend_at(output).replace(OLD)
    for moment in moments:
        ended = status(stack.fork(writers.killed, output, NEW, moment, swaps))
        seen.append(whole(held_arrays(output)))
        # xarray opens whatever has a root.
        if ".zgroup" in (held := contents(output)):
            laid_out = {key: held[key] for key in held if not key.startswith(".scheffe/")}
            assert laid_out in (OLD, NEW)
        backend_at(output).replace(OLD)
        assert_only(results, OLD)
        if ended == 0:
            break
        assert ended == -signal.SIGKILL
    assert (ended, seen[0], seen[-2], seen) == (0, 1, 2, sorted(seen))


def test_a_run_with_nothing_to_write_finishes_a_killed_writers_work(stack, results):
    output = f"{results}/out.zarr"
    backend_at(output).replace(OLD)
    assert status(stack.fork(writers.killed, output, NEW, 9)) == -signal.SIGKILL
    backend_at(output).tidy()
    assert_only(results, NEW if "://" in results else OLD)


def test_a_full_disk(stack, lake):
    scheffe.fit(lake, method="histogram").save("results/out.zarr")
    before = contents("results")
    line = "refit results/out.zarr --method histogram --bins 5 -o results/out.zarr"
    assert status(stack.fork(writers.on_a_full_disk, line)) == 1
    assert "File too large. Any earlier result is kept." in Path("errors").read_text()
    assert contents("results") == before


@pytest.mark.parametrize(("room", "version"), [(0, 1), (10, 2)])
@pytest.mark.parametrize("service", BUCKETS, indirect=True)
def test_a_full_bucket(results, room, version):
    output, changes = f"{results}/out.zarr", count()
    backend_at(output).replace(OLD)

    def fill_up(key):
        if next(changes) >= room:
            raise OSError(errno.ENOSPC, "The quota is used up")

    with pytest.MonkeyPatch.context() as patch:
        writers.before_each_change(patch.setattr, fill_up)
        with pytest.raises(OSError, match=r"out\.zarr.*quota"):
            backend_at(output).replace(NEW)
    assert whole(held_arrays(output)) == version
    backend_at(output).replace(NEXT)
    assert_only(results, NEXT)


def test_readers_see_no_mix_while_two_writers_take_turns(stack, results):
    output, times = f"{results}/out.zarr", 2 if "://" in results else 50
    backend_at(output).replace(OLD)
    both = [stack.fork(writers.replacing, output, [first, NEXT], times) for first in (OLD, NEW)]
    while any(each.is_alive() for each in both):
        try:
            whole(held_arrays(output))
        except scheffe.InputError as error:
            assert "incomplete" in str(error)
    assert list(map(status, both)) == [0, 0]
    assert_only(results, NEXT)


def test_of_writers_that_commit_at_the_same_moment_one_wins(results):
    output, start = f"{results}/out.zarr", Barrier(2)
    backend_at(output).replace(OLD)
    version = backend_at(output).version()

    def wins(files):
        backend = backend_at(output)
        start.wait(HANG)
        with suppress(Superseded):
            backend.replace(files, version)
            return True
        return False

    with ThreadPoolExecutor(2) as pool:
        won = list(pool.map(wins, (NEW, NEXT)))
    assert sorted(won) == [False, True]
    assert_only(results, NEW if won[0] else NEXT)


def test_open_reads_again_if_the_store_is_replaced_under_it(tmp_path, monkeypatch):
    old, new = (scheffe.fit(np.arange(rows) ** 0.5, method="histogram") for rows in (100, 200))
    old.save(output := tmp_path / "out.zarr")
    read, reads = Path.read_bytes, count()

    def overtaken(path):
        if next(reads) == 5:
            new.save(output)
        return read(path)

    monkeypatch.setattr(Path, "read_bytes", overtaken)
    xr.testing.assert_identical(scheffe.open(output).to_xarray(), new.to_xarray())


def test_an_update_that_is_overtaken_loses_nothing(stack, lake, results):
    scheffe.fit(lake, method="histogram").save(output := f"{results}/out.zarr")
    land(slow := stack.folder / "slow.parquet", 300, 10), land("quick.parquet", 20, 11)
    gate = Gate(slow)
    first = stack.fork(writers.updating, output, slow)
    gate.reached()
    assert scheffe.update(output, "quick.parquet").rows == 8020
    gate.open()
    assert (status(first), scheffe.open(output).rows) == (0, 8320)


def test_two_first_runs_on_one_output_lose_nothing(stack, results):
    job = stack.folder / "job.toml"
    job.write_text(
        f'source = "{{date}}.parquet"\noutput = "{results}/out.zarr"\n'
        'method = "histogram"\nincremental = true\n'
    )
    land(slow := stack.folder / "2024-03-01.parquet", 300, 1), land("2024-03-02.parquet", 2000, 2)
    gate = Gate(slow)
    first = stack.fork(writers.running, job, date(2024, 3, 1))
    gate.reached()
    run(read_job(job, date(2024, 3, 2)))
    gate.open()
    assert (status(first), scheffe.open(f"{results}/out.zarr").rows) == (0, 2300)
