"""Jobs with days and drift, run without Prefect."""

from datetime import UTC, date, datetime
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import scheffe
from scheffe.pipeline.jobs.job import read_job
from scheffe.pipeline.jobs.runs import run

DRIFT = "[drift]\nfail_above = 0.1\nquantiles = [0.99, 0.999]\nfail_ratio = 1.5\n"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def land(day, slow=0.0, scale=1.0, rows=20_000):
    rng = np.random.default_rng(day)
    latency = rng.lognormal(3, 0.5, 2 * rows) * scale
    latency[: int(slow * rows)] *= 20
    Path(f"lake/day=2024-03-{day:02}").mkdir(parents=True, exist_ok=True)
    table = pa.table({"ms": latency, "endpoint": np.repeat(["/a", "/b"], rows)})
    pq.write_table(table, f"lake/day=2024-03-{day:02}/part-0.parquet")


def verdict(text, day):
    Path("job.toml").write_text('columns = "ms"\nby = "endpoint"\n' + text)
    return run(read_job("job.toml", date(2024, 3, day))).report.drift.document()


@pytest.mark.parametrize("output", ["out/{yesterday}.zarr", "out.zarr"])
def test_a_slow_half_percent_raises_the_alarm_and_a_rerun_keeps_its_baseline(output):
    job = f'source = "lake"\nwhere = "day == \'{{yesterday}}\'"\noutput = "{output}"\n{DRIFT}'
    land(1), land(2), land(5, slow=0.005)
    assert verdict(job, 2) == verdict(job, 2) == {"baseline": None, "failed": False, "reasons": []}
    assert not verdict(job, 3)["failed"]
    alarm = verdict(job, 6)
    assert [reason.partition(" of ")[0] for reason in alarm["reasons"]] == ["/a: the 0.999 quantile"]
    assert verdict(job, 6) == alarm
    assert scheffe.open(output.replace("{yesterday}", "2024-03-05")).rows == 40_000


def test_a_job_with_no_days_knows_a_rerun_by_its_files():
    job = f'source = "lake"\noutput = "out.zarr"\n{DRIFT}'
    land(1)
    assert not verdict(job, 1)["failed"]
    land(1, scale=1.3)
    assert "L1 distance" in verdict(job, 2)["reasons"][0]
    assert verdict(job, 3)["failed"]


@pytest.mark.parametrize("source", ["lake", "lake/day={date}"])
@pytest.mark.parametrize("scale", [1.3, 1000])
@pytest.mark.slow
def test_an_incremental_run_judges_its_new_rows(source, scale):
    job = f'source = "{source}"\noutput = "out.zarr"\nincremental = true\n{DRIFT}'
    for day in (1, 2):
        land(day)
        assert not verdict(job, day)["failed"]
    land(3, scale=scale, rows=2000)
    assert verdict(job, 3)["failed"]
    assert verdict(job, 3)["lower_bound"] > 0.25
    assert scheffe.open("out.zarr").rows == 84_000


def test_a_fixed_baseline():
    job = (
        'source = "lake/day={date}"\noutput = "out.zarr"\n[drift]\nbaseline = "good.zarr"\nfail_ratio = 0.8\n'
    )
    land(1), land(2, scale=0.5)
    with pytest.raises(scheffe.InputError, match="baseline"):
        verdict(job, 2)
    scheffe.fit("lake/day=2024-03-01", "ms", by="endpoint").save("good.zarr")
    assert "at most" in verdict(job, 2)["reasons"][0]


def test_the_day_is_that_of_the_jobs_zone():
    Path("job.toml").write_text(
        'source = "{yesterday}.csv"\noutput = "{date}.zarr"\ntimezone = "Asia/Tokyo"\n'
    )
    job = read_job("job.toml", datetime(2024, 2, 29, 18, tzinfo=UTC))
    assert (Path(job.source[0]).name, Path(job.output).name) == ("2024-02-29.csv", "2024-03-01.zarr")


def test_run_exits_with_3_and_stores_the_result(cli, prefect_server):
    from prefect.artifacts import Artifact

    land(1), land(2, slow=0.005)
    Path("nightly.toml").write_text(
        f'source = "lake/day={{date}}"\ncolumns = "ms"\noutput = "out.zarr"\n{DRIFT}'
    )
    assert "passed, with nothing to compare" in cli("run nightly.toml --date 2024-03-01").out
    assert "0.999 quantile" in cli("run nightly.toml --date 2024-03-02", status=3).err
    assert "FAILED" in Artifact.get("nightly").data
    assert "FAILED against the previous result" in cli("show out.zarr").out
