"""Commands that are stopped: by Ctrl-C, which reaches all their processes, or by a signal to the first."""

import os
import signal

import httpx
import pytest
from faults.stack import HANG, Gate, contents, gone, until

import scheffe


@pytest.mark.parametrize(
    "line", ["fit lake -o results/out.zarr", pytest.param("run job.toml", marks=pytest.mark.slow)]
)
def test_it_leaves_the_last_result_and_no_process(lake, stack, line):
    scheffe.fit([1.0, 2.0], method="histogram").save("results/out.zarr")
    (stack.folder / "job.toml").write_text('source = "lake"\noutput = "results/out.zarr"\n')
    before, gate = contents("results"), Gate(lake / "3.parquet")
    command = stack.scheffe(line)
    gate.reached()
    family = command.family()
    os.killpg(command.pid, signal.SIGINT)
    command.fails(1, "Aborted")
    gone(family)
    assert contents("results") == before


@pytest.fixture
def own_profile(tmp_path, monkeypatch):
    """A user's Prefect profile, which names no server and does not allow Prefect a temporary one."""
    (tmp_path / "profiles.toml").write_text(
        'active = "own"\n[profiles.own]\nPREFECT_LOGGING_LEVEL = "INFO"\n'
    )
    monkeypatch.setenv("PREFECT_PROFILES_PATH", str(tmp_path / "profiles.toml"))


@pytest.mark.slow
def test_sigterm_to_a_run_leaves_no_server(lake, stack, own_profile):
    (stack.folder / "job.toml").write_text('source = "lake"\noutput = "out.zarr"\n')
    gate, command = Gate(lake / "3.parquet"), stack.scheffe("run job.toml")
    until(lambda: gate.holds() or command.poll() is not None)
    assert command.poll() is None, command.said
    (server,) = command.family()
    (place,) = {each.laddr for each in server.net_connections() if each.status == "LISTEN"}
    refused = httpx.post(f"http://127.0.0.1:{place.port}/api/flows/filter", trust_env=False, timeout=HANG)
    assert (place.ip, refused.status_code) == ("127.0.0.1", 401)
    command.terminate()
    command.fails(-signal.SIGTERM, "termination signal")
    gone([server])


@pytest.mark.slow
def test_a_study_that_is_killed_leaves_no_server_and_no_worker(stack, own_profile):
    (stack.folder / "study.toml").write_text(
        'laws = ["expon(scale=2)"]\nrows = [1000]\nrepeats = 1000\nworkers = 1'
    )
    command = stack.scheffe("study study.toml")
    # The server, multiprocessing's resource tracker and the worker.
    until(lambda: command.poll() is not None or len(command.family()) >= 3)
    assert command.poll() is None, command.said
    family = command.family()
    command.kill()
    gone(family)
