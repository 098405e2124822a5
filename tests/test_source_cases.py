"""Sources that once gave a wrong answer or a traceback, through the public interface."""

import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import dask.array
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xarray
import zarr

import scheffe
from scheffe.pipeline.jobs.job import read_job
from scheffe.pipeline.jobs.runs import run

RNG = np.random.default_rng
DAYS = np.datetime64("2024-01-01") + RNG(0).integers(0, 700, 5000)
NEVER = np.where(np.arange(5000) % 5, DAYS, np.datetime64("9999-12-31"))


def test_int96_times_with_a_day_for_never(tmp_path):
    table = pa.table({"t": NEVER.astype("M8[us]")})
    pq.write_table(table, tmp_path / "a.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    estimate = scheffe.fit(tmp_path / "a.parquet")
    assert estimate.probability(lower="2030-01-01") == pytest.approx(0.2)
    assert estimate.quantile(0.9) == np.datetime64("9999-12-31")


def test_answers_near_the_last_time_that_a_unit_holds(shared):
    estimate = scheffe.fit(shared / "data/parquet-testing/int96_from_spark.parquet")
    quantiles = estimate.quantile(np.linspace(0, 1, 21))
    assert np.all(quantiles[1:] >= quantiles[:-1])


@pytest.mark.parametrize("datatype", [pa.date32(), pa.timestamp("us"), pa.timestamp("us", "Europe/Berlin")])
@pytest.mark.parametrize("days", [NEVER, NEVER[:1], np.append(DAYS, [np.datetime64("0001-01-01")] * 100)])
def test_a_plot_of_dates_at_the_end_of_the_calendar(cli, days, datatype):
    times = pa.array(days) if datatype == pa.date32() else pa.array(days.astype("M8[us]"), datatype)
    pq.write_table(pa.table({"t": times}), "a.parquet")
    cli("fit a.parquet -o a.zarr")
    cli("plot a.zarr -o a.png")
    estimate = scheffe.open("a.zarr")
    assert any(label.get_text() for label in estimate.plot().get_xticklabels())
    assert str(estimate.quantile(1))[:4] == str(days.max())[:4]


def test_a_far_atom_does_not_squeeze_a_plot():
    ax = scheffe.fit(NEVER).plot()
    assert np.ptp(ax.get_xlim()) < 1000
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["20% at 9999-12-31, off the axis"]


@pytest.mark.parametrize("groups", [1, 30])
@pytest.mark.parametrize("dtype", ["i1", "u1", "i4", "i8", "u8"])
@pytest.mark.parametrize("side", ["min", "max"])
def test_answers_lie_inside_an_integer_type(dtype, side, groups):
    limits = np.iinfo(dtype)
    end, inward = (limits.min, 1) if side == "min" else (limits.max, -1)
    x = np.array([end + inward * step for step in (0, 0, 2, 5, 15, 55)] * groups, dtype)
    for estimate in scheffe.fit({"x": x, "g": np.arange(len(x)) // 6}, "x", by="g").values():
        answers = np.append(estimate.quantile([0, 0.001, 0.999, 1]), estimate.sample(500, seed=0))
        assert (
            answers.dtype.kind in "iu"
            and limits.min <= int(answers.min()) <= int(answers.max()) <= limits.max
        )
        assert estimate.probability(lower=limits.max) == estimate.cdf(limits.min - 1) == 0


@pytest.mark.parametrize("groups", [1, 30])
def test_a_types_ends_change_nothing_far_from_the_rows(groups):
    x, g = RNG(0).poisson(40, 3000), np.arange(3000) % groups
    narrow, wide = (scheffe.fit({"x": x.astype(dtype), "g": g}, "x", by="g")[0] for dtype in ("u1", "i8"))
    assert narrow.cdf(np.arange(100)) == pytest.approx(wide.cdf(np.arange(100)), abs=1e-6)
    both = scheffe.merge([scheffe.fit(x.astype("i1")), scheffe.fit(x + 1000)])
    assert both.quantile(0.9) > 1000


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_an_absent_chunk_is_not_rows_of_zero(tmp_path, zarr_format):
    x = RNG(0).normal(100, 1, 1000)
    zarr.create_array(tmp_path / "a", data=x, chunks=(100,), zarr_format=zarr_format)
    dataset = xarray.Dataset({"x": ("row", x), "n": ("row", x.astype(int))}).chunk(100)
    dataset.to_zarr(tmp_path / "b", zarr_format=zarr_format, consolidated=False)
    assert scheffe.fit(tmp_path / "a").rows == scheffe.fit(tmp_path / "b", "n").rows == 1000
    for array in ("a", "b/x", "b/n"):
        (tmp_path / array / ("3" if zarr_format == 2 else "c/3")).unlink()
    for source, column in (("a", "x"), ("b", "n"), ("b/n", "n")):
        with pytest.raises(scheffe.InputError, match="1 of the 10 chunks"):
            scheffe.fit(tmp_path / source, column)
    assert scheffe.fit(tmp_path / "b", "x").skipped["missing"] == 100
    assert scheffe.fit(dask.array.from_zarr(tmp_path / "a")).rows == 1000


@pytest.mark.parametrize("index", ["start", "end"])
def test_a_chunk_that_is_absent_from_its_shard(tmp_path, index):
    shards = {"shape": (50,), "index_location": index}
    array = zarr.create_array(tmp_path / "a", shape=(75,), chunks=(10,), shards=shards, dtype=float)
    array[:60] = 100 + np.arange(60)
    with pytest.raises(scheffe.InputError, match="2 of the 8 chunks"):
        scheffe.fit(tmp_path / "a")
    array[60:] = 100
    assert scheffe.fit(tmp_path / "a").rows == 75


def test_a_job_sees_that_a_zarr_stores_chunks_changed(tmp_path):
    array = zarr.create_array(tmp_path / "a", data=RNG(0).normal(size=2000))
    job = tmp_path / "job.toml"
    job.write_text(f'source = "{tmp_path}/a"\noutput = "{tmp_path}/out.zarr"\n[drift]\nfail_above = 0.1')
    assert not run(read_job(job)).report.drift.reasons
    array[:] = array[:] + 3
    assert run(read_job(job)).report.drift.reasons
    assert run(read_job(job)).report.drift.reasons


@pytest.mark.parametrize(
    ("first", "last", "greatest"),
    [
        ("4", "4.75", 4.75),
        ("", "4.75", 4.75),
        ("2024-01-01 00:00:00", "2024-01-01 00:00:00.000001", np.datetime64("2024-01-01T00:00:00.000001")),
        ("2024-01-01 00:00:00", "2024-01-02", np.datetime64("2024-01-02")),
    ],
)
def test_later_rows_of_another_type_than_the_first(tmp_path, first, last, greatest):
    (path := tmp_path / "a.csv").write_text("x,n\n" + f"{first},1\n" * 3000 + f"{last},1\n" * 3000)
    assert scheffe.fit(path, "x").quantile(0.9) == greatest


@pytest.mark.parametrize(
    ("first", "last"), [("4", "4,750"), ("4", "2024-01-01"), ("2024-01-01 00:00", "2024-01-01 00:00+01:00")]
)
def test_later_rows_that_the_first_cannot_explain(tmp_path, first, last):
    (path := tmp_path / "a.csv").write_text("x,n\n" + f"{first},1\n" * 3000 + f'"{last}",1\n')
    with pytest.raises(scheffe.InputError, match=re.escape(last)):
        scheffe.fit(path, "x")


@pytest.fixture
def export():
    """The URL of a server that sends as many rows as its query string asks for."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            rows = int(self.path.partition("rows=")[2] or 1)
            body = "\n".join(["x", *map(str, range(rows))]).encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/rows.csv"
        server.shutdown()


def test_an_update_asks_for_a_query_string(export, tmp_path):
    scheffe.fit(f"{export}?token=secret&rows=50").save(store := tmp_path / "out.zarr")
    assert "secret" not in str(xarray.open_zarr(store).attrs)
    with pytest.raises(scheffe.InputError, match="Give the whole URL again"):
        scheffe.update(store)
    assert scheffe.update(store, f"{export}?token=new&rows=50").rows == 50
    with pytest.raises(scheffe.InputError, match="nothing was changed"):
        scheffe.update(store, f"{export}?rows=7")
    with pytest.raises(scheffe.InputError, match="several query strings"):
        scheffe.update(store, [f"{export}?rows=7", f"{export}?rows=50"])
    assert scheffe.update(store, f"{export}?rows=7", gone="recount").rows == 7
    assert scheffe.fit([f"{export}?rows=7", f"{export}?rows=50"]).rows == 57
