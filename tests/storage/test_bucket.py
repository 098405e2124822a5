"""Sources and stores on S3, against moto's server and SeaweedFS."""

import warnings
from datetime import date
from pathlib import Path

import fsspec
import numpy as np
import pytest
import xarray as xr
from faults import writers
from faults.stack import KEY, S3_SERVICES, SECRET, Stack, contents, free_port, land, new_bucket, s3_server
from s3fs import S3FileSystem

import scheffe
from scheffe.pipeline.jobs.job import read_job
from scheffe.pipeline.jobs.runs import run
from scheffe.pipeline.rows import sampling


@pytest.fixture(scope="module", params=S3_SERVICES, autouse=True)
def s3(request, tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("s3"), request.param):
        yield


@pytest.fixture
def bucket():
    return new_bucket()


@pytest.fixture(scope="module")
def estimate():
    return scheffe.fit(np.arange(100) ** 0.5, method="histogram")


def test_fit_on_workers_show_update_and_xarray(bucket, cli, tmp_path, monkeypatch):
    output = f"{bucket}/out.zarr"
    land(f"{bucket}/lake/1.parquet")
    with Stack(tmp_path) as stack:
        worker = stack.worker(scheduler := stack.scheduler())
        said = [cli(f"fit {bucket}/lake --method histogram -o {output} --scheduler {scheduler.address}")]
        said += [worker.said, scheduler.said]
    # As a pattern, this name would match the file that is already counted.
    fsspec.filesystem("s3").cp_file(f"{bucket}/lake/1.parquet", f"{bucket}/lake/[1].parquet")
    said += [cli(f"update {output}"), cli(f"show {output} --json")]
    assert "added 1 new file" in said[-2].out
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        dataset = xr.open_zarr(output, chunks=None).load()
    xr.testing.assert_identical(dataset, scheffe.open(output).to_xarray())
    assert (dataset["rows"], len(dataset.attrs["files"])) == (2000, 2)
    everything = str([said, contents(output)])
    assert KEY not in everything and SECRET not in everything
    writers.before_each_change(monkeypatch.setattr, pytest.fail)
    assert "no new files" in cli(f"update {output}").out


def test_a_job_with_a_dated_output_and_drift(bucket, tmp_path):
    (job := tmp_path / "job.toml").write_text(
        f'source = "{bucket}/lake/day={{date}}"\noutput = "{bucket}/out/{{date}}.zarr"\n'
        f'report = "{bucket}/page.html"\nprofile = true\n[drift]\nfail_above = 0.1\n'
    )
    verdicts = []
    for day, shift in ((1, 0), (3, 5)):
        rows = "\n".join(["x", *map(str, np.random.default_rng(day).normal(shift, size=1000))])
        fsspec.filesystem("s3").pipe_file(f"{bucket}/lake/day=2024-03-0{day}/part.csv", rows.encode())
        drift = run(read_job(job, date(2024, 3, day))).report.drift.document()
        verdicts.append((drift["baseline"], drift["failed"]))
    assert b"The job failed" in fsspec.filesystem("s3").cat_file(f"{bucket}/page.html")
    assert verdicts == [(None, False), (f"{bucket}/out/2024-03-01.zarr", True)]


@pytest.mark.parametrize("output", ["", "/theirs", "/theirs/notes.txt"])
def test_foreign_keys_are_never_touched(bucket, estimate, output):
    fsspec.filesystem("s3").pipe_file(f"{bucket}/theirs/notes.txt", b"mine")
    with pytest.raises(scheffe.InputError, match="left alone"):
        estimate.save(bucket + output)
    assert contents(bucket) == {"theirs/notes.txt": b"mine"}


def test_a_store_can_be_copied_to_a_bucket_and_back(bucket, estimate, tmp_path):
    files, output = fsspec.filesystem("s3"), f"{bucket}/out.zarr"
    files.pipe_file(f"{output}.txt", b"a neighbour")
    estimate.save(tmp_path / "here.zarr")
    files.put(str(tmp_path / "here.zarr"), output, recursive=True)
    assert scheffe.open(output).rows == 100
    scheffe.fit({"y": [1.0, 2.0]}, method="histogram").save(output)
    files.get(output, str(back := tmp_path / "back.zarr"), recursive=True)
    assert (scheffe.open(back).rows, (back / "x").exists()) == (2, False)
    estimate.save(back)
    assert files.cat_file(f"{output}.txt") == b"a neighbour"


def test_what_is_missing_is_named(bucket, cli):
    land("rows.parquet")
    assert "no bucket absent" in cli("fit rows.parquet -o s3://absent/out.zarr", status=2).err
    assert "s3://absent/lake" in cli("fit s3://absent/lake -o out.zarr", status=2).err
    assert "no bucket absent" in cli("show s3://absent/out.zarr", status=2).err
    assert f"no store at {bucket}/out.zarr" in cli(f"show {bucket}/out.zarr", status=2).err
    assert not Path("out.zarr").exists()


def test_credentials_come_from_the_environment_only(bucket, cli, monkeypatch):
    land("rows.parquet")
    error = cli(f"fit rows.parquet -o s3://{KEY}:{SECRET}@bucket/out.zarr", status=2).err
    assert "from the environment" in error and SECRET not in error
    monkeypatch.setattr(S3FileSystem, "cachable", False)
    S3FileSystem.clear_instance_cache()
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    assert "Check the credentials" in cli(f"fit rows.parquet -o {bucket}/out.zarr", status=2).err


def test_a_service_that_is_down_is_a_fault_that_may_pass(estimate, monkeypatch):
    monkeypatch.setattr(S3FileSystem, "cachable", False)
    monkeypatch.setattr(S3FileSystem, "retries", 1)
    S3FileSystem.clear_instance_cache()
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    with pytest.raises(OSError, match="Cannot reach s3://bucket/out"):
        estimate.save("s3://bucket/out.zarr")


@pytest.mark.parametrize("name", ["rows", "rows.parquet"])
def test_rows_are_written_whole_and_replaced(bucket, estimate, name, monkeypatch):
    monkeypatch.setattr(sampling, "_BLOCK", 50)
    for n in (900, 500):
        assert scheffe.sample(estimate, n, output=f"{bucket}/{name}") == n
    assert len(scheffe.score(estimate, f"{bucket}/{name}")) == 500
    assert not [path for path in fsspec.filesystem("s3").find(bucket) if ".tmp" in path]
