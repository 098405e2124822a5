"""Fixtures for every test."""

import os
import shlex
import shutil
import sys
import tempfile
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

from scheffe.cli.main import main

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_configure(config):
    """Prefect reads its home when it is first imported. Each process of a run gets one of its own."""
    home = tempfile.mkdtemp(prefix="scheffe-prefect-")
    config.add_cleanup(lambda: shutil.rmtree(home, ignore_errors=True))
    for name in [name for name in os.environ if name.startswith("PREFECT_")]:
        del os.environ[name]
    os.environ |= {"PREFECT_HOME": home, "MPLBACKEND": "agg"}
    # With no keys at hand, boto would ask the cloud's metadata address for some.
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    # So would gcsfs, for its telemetry. Its gRPC client is off too, since the tests' servers speak HTTP.
    os.environ |= {"NO_GCE_CHECK": "true", "DO_NOT_TRACK": "1", "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """A file's tests share a process, and so do all the files that start the slow Prefect server."""
    if config.pluginmanager.hasplugin("xdist"):
        served = {item.path for item in items if "prefect_server" in item.fixturenames}
        for item in items:
            item.add_marker(pytest.mark.xdist_group("served" if item.path in served else item.path.stem))


@pytest.fixture(autouse=True)
def close_zarrs_sessions():
    """Zarr reaches S3 through an asynchronous file system, whose session neither it nor s3fs closes."""
    yield
    if s3fs := sys.modules.get("s3fs"):
        from zarr.core.sync import sync

        for token, files in list(s3fs.S3FileSystem._cache.items()):
            if files.asynchronous and files._s3 is not None:
                sync(files._s3.close())
                del s3fs.S3FileSystem._cache[token]


@pytest.fixture
def quick_search(monkeypatch):
    """`auto` as it is for many groups, for tests of something other than its estimates."""
    monkeypatch.setattr("scheffe.estimators.methods.auto.FULL_SEARCHES", 0)


@pytest.fixture(scope="session")
def shared() -> Path:
    """The folder of real tables and reference results beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("no ../shared folder beside the checkout")
    return folder


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Run a `scheffe` command line in this process, in an empty folder, and check its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more, status=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([*shlex.split(line, comments=True), *map(str, more)])
        outcome = Outcome(stopped.value.code, *capsys.readouterr())
        assert outcome.status == status, outcome
        return outcome

    return run


@pytest.fixture(scope="session")
def prefect_server():
    """One temporary server for all the flows that this process runs."""
    import_module("scheffe.flows")
    from prefect.testing.utilities import prefect_test_harness

    with prefect_test_harness(server_startup_timeout=120):
        yield
