import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path

import naive
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import stats

import scheffe
from scheffe.estimators.laws import true_error
from scheffe.estimators.laws.law import from_scipy, mixture
from scheffe.pipeline.execution import progress
from scheffe.pipeline.jobs.job import read_job
from scheffe.pipeline.jobs.runs import run
from scheffe.storage.sources.partition import Partition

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

    def watched(self, ahead):
        write.read.add(Path(self.title).stem)
        return chunks(self, ahead)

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
    assert scheffe.update("../out.zarr", gone="recount").rows == 1000


@pytest.mark.parametrize(
    "rows",
    [
        RNG(1).normal(30, 0.1, 2000),
        np.r_[RNG(1).normal(size=1800), np.full(200, 0.25)],
        RNG(1).normal(size=40_000),
    ],
    ids=["a shift", "a new atom", "far more rows"],
)
def test_no_kind_of_new_rows_needs_a_recount(lake, rows):
    start(lake, RNG(0).normal(size=2000))
    lake(1, rows)
    updated = scheffe.update("out.zarr")
    assert (updated.summary()["update"], lake.read) == ({"new_files": 1, "recount": None}, {"01"})
    assert np.array_equal(updated.density.mass, scheffe.fit("lake", "x").density.mass)


def test_a_rewritten_file_is_counted_again(lake):
    start(lake, RNG(0).normal(size=2000))
    lake(0, RNG(1).normal(size=900))
    updated = scheffe.update("out.zarr")
    assert (updated.rows, "00.parquet changed" in updated.summary()["update"]["recount"]) == (900, True)


def test_a_file_of_another_type_is_named(lake):
    start(lake, RNG(0).normal(size=2000))
    lake(1, np.arange(1000).astype("m8[s]"))
    with pytest.raises(scheffe.InputError, match=r"01\.parquet"):
        scheffe.update("out.zarr")
    assert scheffe.open("out.zarr").rows == 2000


@pytest.fixture
def expired(lake):
    """A store of three files of 1,000 rows, of which two are gone, and a new file of 500."""
    for day in (1, 2):
        lake(day, RNG(day).normal(size=1000))
    start(lake, RNG(0).normal(size=1000))
    for day in (0, 1):
        Path(f"lake/0{day}.parquet").unlink()
    lake(3, RNG(3).normal(size=500))


@pytest.mark.usefixtures("expired")
def test_a_file_that_is_gone_stops_an_update(cli):
    before = contents()
    assert "00.parquet and 1 other are gone" in cli("update out.zarr", status=2).err
    assert "keep" in cli("update out.zarr --gone forget", status=2).err
    assert contents() == before


@pytest.mark.usefixtures("expired")
def test_expired_rows_are_kept_and_not_asked_about_again(lake, cli):
    assert "kept the rows of 2 expired files" in cli("update out.zarr --gone keep").out
    assert (scheffe.open("out.zarr").rows, lake.read) == (3500, {"03"})
    lake(4, RNG(4).normal(size=100))
    assert scheffe.update("out.zarr").rows == 3600
    # A rewritten file calls for a recount, which would drop the rows that were kept.
    lake(4, RNG(4).normal(size=200))
    with pytest.raises(scheffe.InputError, match=r"04\.parquet changed.*gone"):
        scheffe.update("out.zarr", gone="keep")
    assert scheffe.open("out.zarr").rows == 3600
    assert scheffe.update("out.zarr", gone="recount").rows == 1700


@pytest.mark.usefixtures("expired")
def test_a_recount_forgets_the_files_that_are_gone():
    updated = scheffe.update("out.zarr", gone="recount")
    assert (updated.rows, "00.parquet was removed" in updated.summary()["update"]["recount"]) == (1500, True)


@pytest.mark.usefixtures("expired")
@pytest.mark.parametrize(("gone", "rows"), [(None, 3000), ("keep", 3500), ("recount", 1500)])
def test_an_incremental_job_drops_no_row_unasked(gone, rows):
    text = 'source = "lake"\ncolumns = "x"\noutput = "out.zarr"\nincremental = true\n'
    Path("job.toml").write_text(text + (f'gone = "{gone}"' if gone else ""))
    with nullcontext() if gone else pytest.raises(scheffe.InputError, match="gone"):
        run(read_job("job.toml"))
    assert scheffe.open("out.zarr").rows == rows


def test_a_merged_store_is_updated_from_all_its_sources(lake):
    for day in (0, 1):
        Path(f"lake/{day}").mkdir()
        pq.write_table(
            pa.table({"x": uniform(day), "g": ["a", "b"] * 1000, "h": [1] * 2000}), f"lake/{day}/0.parquet"
        )
    scheffe.merge([scheffe.fit(f"lake/{day}", "x", by=["g", "h"]) for day in (0, 1)], by="g").save("out.zarr")
    pq.write_table(pa.table({"x": uniform(2, rows=10), "g": ["c"] * 10}), "lake/1/1.parquet")
    assert {label: each.rows for label, each in scheffe.update("out.zarr").items()} == {
        "a": 2000,
        "b": 2000,
        "c": 10,
    }


def test_whole_numbers_stay_exact_as_their_range_grows(lake):
    first, second = RNG(0).poisson(5, 3000), RNG(1).poisson(6, 3000)
    start(lake, first)
    lake(1, np.append(second, 60))
    updated, both = scheffe.update("out.zarr"), np.r_[first, second, 60]
    assert lake.read == {"01"}
    assert updated.cdf([0, 5, 9, 61]) == pytest.approx(scheffe.fit(both, independent=True).cdf([0, 5, 9, 61]))
    assert updated.given("x <= 5").rows == np.sum(both <= 5)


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
    assert updated["b"].record.tally.marginals[0].sums[
        1
    ].sum() * updated.record.tally.weight_unit == pytest.approx(4000)


@pytest.mark.slow
def test_thirty_days_with_drift_are_as_good_as_a_fresh_fit(lake):
    laws = [stats.lognorm(0.5, scale=10 if day < 12 else 14 if day < 22 else 40) for day in range(31)]
    start(lake, laws[0].rvs(5000, RNG(0)))
    for day in range(1, 31):
        lake(day, laws[day].rvs(5000, RNG(day)))
        updated = scheffe.update("out.zarr")
        assert lake.read == {f"{day:02}"}
    truth = mixture(*((1, from_scipy(law)) for law in laws))
    assert updated.rows == 155_000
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


def uniform(seed, low=0.0, high=1.0, rows=2000):
    return RNG(seed).uniform(low, high, rows)


GROWTH = {
    "a period": (
        uniform(0, 2, 22),
        np.r_[uniform(1, 2, 22), 0, 24, -0.5, 47.9],
        {"period": 24, "method": "kernel"},
    ),
    "bounds": (uniform(0, 1, 9), np.r_[uniform(1, 1, 9), 0, 10, -1, 11], {"lower": 0, "upper": 10}),
    "past an atom": (uniform(0, -1, 2).clip(0, 1), np.r_[uniform(1, -1, 2).clip(0, 1), -3, 1.001], {}),
    "zero": (uniform(0), np.r_[uniform(1), 0.0], {}),
    "past zero": (uniform(0), np.r_[uniform(1), 0.0, -1e-300], {}),
    "past a constant": (np.full(100, 2.5), np.r_[np.full(100, 2.5), 1, 7], {}),
    "rounded": (uniform(0).round(1), np.r_[uniform(1).round(1), 0.55, 1.3, -0.1], {}),
    "an ulp": (uniform(0).clip(0, 0.9), np.r_[uniform(1).clip(0, 0.9), np.nextafter(0.9, 1)], {}),
    "two columns": (uniform(0), np.r_[uniform(1), -5, 9], {"columns": ["x", "y"], "bins": 5}),
    "frequencies": (uniform(0), np.r_[uniform(1), 3], {"frequency": "n"}),
}


@pytest.mark.parametrize("case", GROWTH)
def test_every_new_row_is_counted_where_it_lies(lake, case):
    first, second, settings = GROWTH[case]
    settings = {"columns": "x", "method": "histogram"} | settings

    def day(number, x):
        lake(number, x, y=RNG(number).permutation(x), n=np.full(len(x), 1 + number))

    day(0, first)
    scheffe.fit("lake", **settings).save("out.zarr")
    day(1, second)
    updated = scheffe.update("out.zarr")
    assert lake.read == {"01"}
    fresh = scheffe.fit("lake", **settings)
    assert (updated.rows, updated.skipped) == (fresh.rows, fresh.skipped)
    for name in updated.columns:
        assert np.array_equal(naive.cells_of(updated.marginal(name)), naive.cells_of(fresh.marginal(name)))


@pytest.mark.parametrize(
    "settings",
    [
        {"method": "histogram", "bins": [0, 0.5, 1, 3]},
        {"method": "kernel", "bandwidth": 0.2},
        {"method": "grenander"},
        {"method": "parametric", "family": "expon"},
        {"methods": ["histogram", "birge"], "lower": 0},
    ],
    ids=str,
)
def test_a_named_method_agrees_with_a_fresh_fit(lake, settings):
    start(lake, RNG(0).exponential(size=5000), **settings)
    lake(1, RNG(1).exponential(1.2, size=5000))
    updated = scheffe.update("out.zarr")
    assert lake.read == {"01"}
    fresh = scheffe.fit("lake", "x", **settings)
    assert (updated.rows, set(updated.record.methods)) == (fresh.rows, set(fresh.record.methods))
    assert scheffe.distance(updated, fresh) < (0.08 if "methods" in settings else 0.02)


@pytest.mark.parametrize(("text", "missing"), [("", 0), ("x,g\n", 0), ("x,g\n,a\nNA,c\n", 2)])
@pytest.mark.parametrize("by", [None, "g"])
def test_a_new_file_with_no_usable_rows(lake, text, missing, by):
    Path("lake/0.csv").write_text("x,g\n" + "".join(f"2024-01-{day:02},a\n" for day in range(1, 29)))
    scheffe.fit("lake", "x", by=by, method="histogram").save("out.zarr")
    Path("lake/1.csv").write_text(text)
    summary = scheffe.update("out.zarr").summary()
    assert (summary["rows"], summary["skipped"]["missing"]) == (28, missing)
    assert summary["update"] == {"new_files": 1, "recount": None}


def test_hive_keys_group_and_filter_new_files(lake):
    def part(folder, rows):
        Path("lake", folder).mkdir(parents=True)
        lake(0, uniform(rows, rows=rows))
        Path("lake/00.parquet").rename(f"lake/{folder}/part.parquet")

    def counts():
        return {label: each.rows for label, each in scheffe.update("out.zarr").items()}

    part("keep=1/g=a", 500), part("keep=1/g=07", 400)
    scheffe.fit("lake", "x", by="g", where="keep == 1", method="histogram").save("out.zarr")
    part("keep=0/g=a", 300)
    assert (counts(), lake.read) == ({"07": 400, "a": 500}, set())
    part("keep=1/g=07/late=1", 200)
    assert counts() == {"07": 600, "a": 500}


def test_links_and_moves_count_no_row_twice(lake):
    start(lake, uniform(0), method="histogram")
    Path("alias").symlink_to("lake")
    Path("lake/latest.parquet").symlink_to("00.parquet")
    assert scheffe.update("out.zarr", "alias").rows == 2000
    Path("lake/0.parquet").symlink_to("00.parquet")
    assert scheffe.update("out.zarr").rows == 2000
    Path("lake").rename("moved")
    with pytest.raises(scheffe.InputError, match="is gone"):
        scheffe.update("out.zarr")
    assert scheffe.update("out.zarr", "moved").rows == 2000


def test_a_file_that_lands_during_an_update_is_left_for_the_next(lake):
    start(lake, uniform(0), method="histogram")
    lake(1, uniform(1))
    with progress.listening(lambda stage, *_: stage == "tally" and lake(2, uniform(2))):
        assert scheffe.update("out.zarr").rows == 4000
    assert scheffe.update("out.zarr").rows == 6000


def test_a_source_with_no_new_files_yet_is_remembered(lake):
    lake(0, uniform(0))
    scheffe.fit("lake/00.parquet", method="histogram").save("out.zarr")
    scheffe.update("out.zarr", "lake")
    lake(1, uniform(1))
    assert scheffe.update("out.zarr").rows == 4000


def test_a_store_inside_its_source_is_not_data(lake):
    lake(0, RNG(0).normal(size=500))
    scheffe.fit("lake", "x").save("lake/result")
    lake(1, RNG(1).normal(size=500))
    assert scheffe.update("lake/result").rows == 1000
