import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import stats

import scheffe
from scheffe.estimators.laws import true_error
from scheffe.estimators.laws.law import from_scipy, mixture
from scheffe.storage.sources import Partition

RNG = np.random.default_rng


@pytest.fixture
def lake(tmp_path, monkeypatch):
    """Writes a day's file, and lists in `lake.read` the files that have been read."""
    monkeypatch.chdir(tmp_path)
    Path("lake").mkdir()
    chunks = Partition.chunks

    def write(day, x, **more):
        pq.write_table(pa.table({"x": x, **more}), f"lake/{day:02}.parquet")
        write.read.clear()

    def watched(self):
        write.read.add(Path(self.title).stem)
        return chunks(self)

    write.read = set()
    monkeypatch.setattr(Partition, "chunks", watched)
    return write


def start(lake, x, **settings):
    lake(0, x)
    scheffe.fit("lake", "x", **settings).save("out.zarr")


def contents():
    return {
        path: (path.read_bytes(), path.stat().st_mtime_ns)
        for path in Path("out.zarr").rglob("*")
        if path.is_file()
    }


def test_only_new_files_are_read_and_twice_changes_nothing(lake, cli):
    start(lake, RNG(0).normal(size=5000))
    lake(1, np.r_[RNG(1).normal(size=4998), -40, 1e6, np.nan])
    assert "added 1 new file" in cli("update out.zarr").out
    estimate = scheffe.open("out.zarr")
    assert (lake.read, estimate.rows, estimate.skipped["missing"]) == ({"01"}, 10_000, 1)
    assert estimate.density.axes[0].lower[0] <= -40 < 1e6 <= estimate.density.axes[0].upper[-1]
    before = contents()
    assert "no new files" in cli("update out.zarr lake/01.parquet ./lake").out
    assert contents() == before


def test_it_works_from_another_folder_and_with_another_source(lake, tmp_path):
    start(lake, RNG(0).normal(size=1000))
    Path("more.csv").write_text("x\n1\n2\n")
    os.chdir("lake")
    assert scheffe.update("../out.zarr", "../more.csv").rows == 1002
    (tmp_path / "more.csv").unlink()
    assert scheffe.update("../out.zarr").rows == 1000


@pytest.mark.parametrize(
    ("day", "rows", "reason"),
    [
        (0, RNG(1).normal(size=900), "00.parquet changed"),
        (1, RNG(1).normal(30, 0.1, 2000), "shifted"),
        (1, np.r_[RNG(1).normal(size=1800), np.full(200, 0.25)], "new atom"),
        (1, RNG(1).normal(size=40_000), "far more rows"),
        (1, np.arange(1000).astype("m8[s]"), None),
    ],
)
def test_a_recount_says_why(lake, day, rows, reason):
    start(lake, RNG(0).normal(size=2000))
    lake(day, rows)
    if reason is None:
        with pytest.raises(scheffe.InputError, match=r"01\.parquet"):
            scheffe.update("out.zarr")
        assert scheffe.open("out.zarr").rows == 2000
        return
    updated = scheffe.update("out.zarr")
    assert reason in updated.summary()["update"]["recount"]
    assert np.array_equal(updated.density.mass, scheffe.fit("lake", "x").density.mass)


def test_a_removed_file_is_no_longer_counted(lake):
    lake(1, RNG(1).normal(size=700))
    start(lake, RNG(0).normal(size=1000))
    Path("lake/01.parquet").unlink()
    updated = scheffe.update("out.zarr")
    assert (updated.rows, "01.parquet was removed" in updated.summary()["update"]["recount"]) == (1000, True)


def test_whole_numbers_stay_exact_as_their_range_grows(lake):
    first, second = RNG(0).poisson(5, 3000), RNG(1).poisson(6, 3000)
    start(lake, first)
    lake(1, np.append(second, 60))
    updated, both = scheffe.update("out.zarr"), np.r_[first, second, 60]
    assert lake.read == {"01"}
    assert updated.cdf([0, 5, 9, 61]) == pytest.approx([np.mean(both <= x) for x in (0, 5, 9, 61)])


def test_new_groups_weights_and_times(lake):
    def day(number, labels):
        times = np.datetime64("2024-01-01", "ms") + RNG(number).integers(0, 86_400_000, 2000).astype("m8[ms]")
        lake(number, times, g=np.repeat(labels, 1000), w=np.full(2000, 1.0 + 2 * number))

    day(0, ["b", "c"])
    scheffe.fit("lake", "x", by="g", weight="w").save("out.zarr")
    day(1, ["a", "b"])
    updated = scheffe.update("out.zarr")
    assert lake.read == {"01"}
    assert {label: each.rows for label, each in updated.items()} == {"a": 1000, "b": 2000, "c": 1000}
    assert updated["a"].cdf("2024-01-01T12:00") == pytest.approx(0.5, abs=0.05)
    assert updated.result.tally.folds[1].sum() == pytest.approx(4000)


def test_thirty_days_with_drift_are_as_good_as_a_fresh_fit(lake):
    laws = [stats.lognorm(0.5, scale=10 if day < 12 else 14 if day < 22 else 40) for day in range(31)]
    start(lake, laws[0].rvs(5000, RNG(0)))
    recounts = 0
    for day in range(1, 31):
        lake(day, laws[day].rvs(5000, RNG(day)))
        updated = scheffe.update("out.zarr")
        recounts += bool(updated.summary()["update"]["recount"])
        assert updated.summary()["update"]["recount"] or lake.read == {f"{day:02}"}
    truth = mixture(*((1, from_scipy(law)) for law in laws))
    assert (updated.rows, recounts <= 3) == (155_000, True)
    assert true_error(updated.pdf, truth, draws=2**14) <= 1.15 * true_error(
        scheffe.fit("lake", "x").pdf, truth, draws=2**14
    )


def test_updates_at_once_lose_nothing(lake, tmp_path):
    start(lake, RNG(0).normal(size=2000))
    for index in range(4):
        np.savetxt(f"more{index}.csv", RNG(index).normal(size=500), header="x", comments="")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda index: scheffe.update("out.zarr", f"more{index}.csv"), range(4)))
    assert scheffe.open("out.zarr").rows == 4000


def test_a_store_from_an_array_cannot_be_updated(tmp_path):
    scheffe.fit([1.0, 2.0]).save(tmp_path / "out.zarr")
    with pytest.raises(scheffe.InputError, match="not fitted from files"):
        scheffe.update(tmp_path / "out.zarr")
