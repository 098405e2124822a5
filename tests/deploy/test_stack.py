"""The stack of `deploy/stack.py`, started once as real processes on loopback, serving the worked example."""

import os
import re
import shlex
import shutil
import socket
import ssl
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import httpx
import psutil
import pytest
from distributed import Client, Security
from faults.stack import free_ports

import scheffe

pytestmark = pytest.mark.slow
ROOT = Path(__file__).resolve().parents[2]
PATIENCE = 240
# At any hour, one of these is on another day than UTC.
ZONE = ZoneInfo("Pacific/Kiritimati" if datetime.now(UTC).hour >= 10 else "Etc/GMT+12")


def until(look):
    deadline = time.monotonic() + PATIENCE
    while not (found := look()):
        assert time.monotonic() < deadline
        time.sleep(0.3)
    return found


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@dataclass
class Stack:
    folder: Path
    script: psutil.Popen
    env: dict[str, str]

    def ask(self, path, method="POST", **body):
        password = tuple(self.env["PREFECT_API_AUTH_STRING"].split(":"))
        url = self.env["PREFECT_API_URL"] + path
        answer = httpx.request(method, url, json=body or None, auth=password, timeout=60, trust_env=False)
        return answer.raise_for_status().content and answer.json()

    def start(self, line, **changes):
        return subprocess.Popen(
            [Path(sys.executable).with_name("scheffe"), *line.split()],
            cwd=self.folder,
            env={name: value for name, value in (self.env | changes).items() if value is not None},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def together(self, *lines, **changes):
        """Each command's status, output and errors."""
        with ExitStack() as stack:
            started = [stack.enter_context(self.start(line, **changes)) for line in lines]
            for each in started:
                stack.callback(each.kill)
            said = [each.communicate(timeout=PATIENCE) for each in started]
            return [(each.returncode, *words) for each, words in zip(started, said, strict=True)]

    def dask(self, security):
        return Client(self.env["DASK_SCHEDULER_ADDRESS"], security=security, timeout=10, set_as_default=False)

    @property
    def security(self):
        secrets = self.folder / "stack" / "secrets"
        return Security(tls_ca_file=str(secrets / "ca.pem"), tls_client_cert=str(secrets / "dask.pem"))


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deployed")
    for name in ("lake.py", "latency.toml"):
        shutil.copy(ROOT / "examples" / name, folder)
    subprocess.run([sys.executable, folder / "lake.py", "2024-03-03"], check=True)
    # The example's own schedule must not fire among the runs that are submitted.
    example = folder / "latency.toml"
    example.write_text(example.read_text().replace("0 3 * * *", "0 3 29 2 *"))
    (folder / "rows.csv").write_text("x\n1\n2\n3\n")
    hour = datetime.now(ZONE).hour
    (folder / "clock.toml").write_text(
        f'source = "rows.csv"\noutput = "clock/{{yesterday}}.zarr"\nmethod = "histogram"\n'
        f'cron = "* {hour},{(hour + 1) % 24} * * * */5"\ntimezone = "{ZONE.key}"'
    )
    # Settings of the temporary server that other tests use must not reach this one.
    env = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
    env["PREFECT_HOME"] = str(folder / "home")
    quick = {
        "PREFECT_RUNNER_POLL_FREQUENCY": "1",
        "PREFECT_SERVER_SERVICES_SCHEDULER_RECENT_DEPLOYMENTS_LOOP_SECONDS": "1",
        "PREFECT_SERVER_SERVICES_SCHEDULER_MAX_RUNS": "1",
        "PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "20",
    }
    options = "latency.toml clock.toml --folder stack --prefect-port {} --dask-port {}".format(*free_ports(2))
    command = [sys.executable, ROOT / "deploy" / "stack.py", *options.split()]
    with psutil.Popen(command, cwd=folder, env=env | quick, stdout=subprocess.PIPE, text=True) as script:
        try:
            assert script.stdout.readline().startswith("Ready at http://127.0.0.1:")
            exports = (folder / "stack" / "env").read_text().splitlines()
            yield Stack(folder, script, env | dict(shlex.split(line)[1].split("=", 1) for line in exports))
        finally:
            family = [script]
            with suppress(psutil.NoSuchProcess):
                family += script.children(recursive=True)
                script.terminate()
                psutil.wait_procs([script], 70)
            for each in family:
                with suppress(psutil.NoSuchProcess):
                    each.kill()


@pytest.fixture(scope="module", autouse=True)
def scheduled(stack):
    """The first run that the schedule starts. The schedule is then paused, to spare the other tests."""
    deployment = stack.ask("/deployments/name/scheffe/clock", "GET")["id"]
    begun = {"deployment_id": {"any_": [deployment]}, "state": {"type": {"not_any_": ["SCHEDULED"]}}}
    runs = until(lambda: stack.ask("/flow_runs/filter", flow_runs=begun))
    stack.ask(f"/deployments/{deployment}/pause_deployment")
    return runs[0]["id"]


@pytest.fixture(scope="module")
def nights(stack):
    """What `submit --wait` says of a usual day, of a day with no rows, and then of the slow day."""
    line = "submit latency.toml --wait --date 2024-03-0{}".format
    usual, missing = stack.together(line(3), line(9))
    return usual, missing, *stack.together(line(4))


def run_of(link):
    return link.strip().rpartition("/")[2]


def test_submit_prints_the_link_and_exits_with_the_runs_status(stack, nights):
    assert [status for status, _, _ in nights] == [0, 2, 3], nights
    for (_, link, told), state in zip(nights, ["COMPLETED", "FAILED", "FAILED"], strict=True):
        assert re.fullmatch(rf"{stack.env['PREFECT_UI_URL']}/runs/flow-run/[-\w]{{36}}\n", link)
        assert stack.ask(f"/flow_runs/{run_of(link)}", "GET")["state_type"] == state
        assert "Traceback" not in told and "exception" not in told
    assert "60,000 rows used" in nights[0][2]
    assert re.match("Error: .*day=2024-03-08", nights[1][2].splitlines()[-1])
    assert re.match("Error: .*drifted: /checkout: the 0.999 quantile[^;]*$", nights[2][2].splitlines()[-1])


def test_the_date_names_the_partition_and_the_output(stack, nights):
    stores = sorted((stack.folder / "results" / "latency").glob("[!.]*.zarr"))
    assert [store.stem for store in stores] == ["2024-03-02", "2024-03-03"]
    usual, slow = (scheffe.open(store)["/checkout"] for store in stores)
    assert (usual.rows, slow.rows) == (30_000, 30_000)
    assert usual.quantile(0.999) == pytest.approx(563, rel=0.15)
    assert slow.quantile(0.999) == pytest.approx(3656, rel=0.2)


def test_a_run_has_one_task_a_stage_and_an_artifact(stack, nights):
    run = {"id": {"any_": [run_of(nights[2][1])]}}

    def finished():
        tasks = stack.ask("/task_runs/filter", flow_runs=run, sort="EXPECTED_START_TIME_ASC")
        names = [task["name"].rpartition("-")[0] for task in tasks if task["state_type"] == "COMPLETED"]
        return len(names) == len(tasks) >= 7 and names

    assert until(finished) == ["check", "read", "list", "tally", "auto", "drift", "store"]
    (artifact,) = stack.ask("/artifacts/filter", flow_runs=run, artifacts={"type": {"any_": ["markdown"]}})
    assert artifact["key"] == "nightly-latency"
    assert all(
        words in artifact["data"].replace("\\", "") for words in ("60,000", "FAILED", "0.999 quantile")
    )


def test_the_passes_ran_on_the_workers(stack, nights):
    with stack.dask(stack.security) as client:
        done = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert [address[:16] for address in done] == ["tls://127.0.0.1:"] * 2
    assert sum(done.values()) >= 4


def test_dasks_http_ports_tell_only_of_health(stack):
    with stack.dask(stack.security) as client:
        info = client.scheduler_info()
    for node in (info, *info["workers"].values()):
        with httpx.Client(
            base_url=f"http://127.0.0.1:{node['services']['dashboard']}", trust_env=False
        ) as web:
            pages = ("/health", "/metrics", "/json/identity.json")
            assert [web.get(page, timeout=60).status_code for page in pages] == [200, 404, 404]


def test_a_schedule_fires_in_its_zone(stack, scheduled):
    run = until(lambda: (run := stack.ask(f"/flow_runs/{scheduled}", "GET"))["end_time"] and run)
    assert (run["auto_scheduled"], run["state_type"]) == (True, "COMPLETED")
    due = datetime.fromisoformat(run["expected_start_time"]).astimezone(ZONE)
    assert (due.second % 5, due.microsecond) == (0, 0)
    assert scheffe.open(stack.folder / "clock" / f"{due.date() - timedelta(1)}.zarr").rows == 3


def test_dask_refuses_a_client_without_the_certificate(stack):
    port = int(stack.env["DASK_SCHEDULER_ADDRESS"].rpartition(":")[2])

    def greeting(certificate):
        context = ssl.create_default_context(cafile=stack.security.tls_ca_file)
        context.check_hostname = False
        if certificate:
            context.load_cert_chain(certificate)
        with context.wrap_socket(socket.create_connection(("127.0.0.1", port), PATIENCE)) as connection:
            with suppress(ssl.SSLError, ConnectionError):
                return connection.recv(1)
            return b""

    assert (len(greeting(stack.security.tls_client_cert)), len(greeting(None))) == (1, 0)
    with pytest.raises(OSError):
        Client(f"tcp://127.0.0.1:{port}", timeout=1, set_as_default=False)


def test_prefect_refuses_a_client_without_the_password_and_other_origins(stack):
    with httpx.Client(base_url=stack.env["PREFECT_API_URL"], timeout=60, trust_env=False) as client:
        assert client.post("/flows/filter").status_code == 401
        assert client.post("/flows/filter", auth=("admin", "wrong")).status_code == 401
        for origin, allowed in ((stack.env["PREFECT_UI_URL"], True), ("http://other.invalid", False)):
            headers = client.get("/health", headers={"Origin": origin}).headers
            assert ("access-control-allow-origin" in headers) == allowed
    assert stack.ask("/admin/settings", "GET")["server"]["analytics_enabled"] is False
    ((status, _, told),) = stack.together("submit latency.toml", PREFECT_API_AUTH_STRING=None)
    assert (status, told.count("\n"), "Set PREFECT_API_AUTH_STRING" in told) == (2, 1, True), told


def test_an_unregistered_job(stack):
    (stack.folder / "other.toml").write_text('source = "rows.csv"\noutput = "other.zarr"')
    error = 'Error: The server has no job named "other". Register it with `scheffe serve other.toml`.\n'
    assert stack.together("submit other.toml") == [(2, "", error)]


def test_all_listens_on_loopback_and_no_argument_is_secret(stack):
    hosts, arguments = set(), ""
    for part in stack.script.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            hosts |= {each.laddr.ip for each in part.net_connections() if each.status == psutil.CONN_LISTEN}
            arguments += " ".join(part.cmdline())
    assert hosts == {"127.0.0.1"}
    logs = "".join(path.read_text() for path in (stack.folder / "stack").glob("*.log"))
    assert stack.env["PREFECT_API_AUTH_STRING"].partition(":")[2] not in arguments + logs
    assert (stack.folder / "stack").stat().st_mode & 0o077 == 0


def test_stopping_leaves_nothing(stack):
    """This one comes last."""
    family = stack.script.children(recursive=True)
    stack.script.terminate()
    assert stack.script.wait(PATIENCE) == 0
    until(lambda: not any(map(alive, family)))
    assert len(family) >= 6
    assert not (stack.folder / "stack").exists()
