"""Run a Prefect server, a Dask scheduler and workers, and the job server, as processes on loopback.

It runs until Ctrl-C or SIGTERM, or until a part dies. Then it stops every part and removes its folder.
"""

import argparse
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

HERE = Path(__file__).resolve().parent
HOST = "127.0.0.1"
NO_DASHBOARD = ["--no-dashboard", "--dashboard-address", f"{HOST}:0"]
START_SECONDS, STOP_SECONDS = 180, 15


def read_env(path: Path) -> dict[str, str]:
    return dict(line.split("=", 1) for line in path.read_text().splitlines() if line[:1] not in ("", "#"))


def environments(folder: Path, prefect_port: int, dask_port: int) -> tuple[dict[str, str], ...]:
    """The variables that all parts share, and those that the server and its clients add."""
    site, secrets = f"http://{HOST}:{prefect_port}", folder / "secrets"
    shared = {
        name: value.replace("/etc/scheffe", str(secrets)).replace(f"http://{HOST}:4200", site)
        for name, value in read_env(HERE / "settings.env").items()
    }
    server = {
        "PREFECT_SERVER_API_AUTH_STRING": read_env(secrets / "server.env")["PREFECT_SERVER_API_AUTH_STRING"],
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(folder / "ui"),
    }
    client = read_env(secrets / "client.env")
    client |= {"PREFECT_API_URL": f"{site}/api", "DASK_SCHEDULER_ADDRESS": f"tls://{HOST}:{dask_port}"}
    return shared, server, client


def listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def free(port: int) -> bool:
    with socket.socket() as probe, suppress(OSError, OverflowError):
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        probe.bind((HOST, port))
        return True
    return False


def stop(part: psutil.Popen) -> None:
    """Ask a part to stop, then kill what is left of it and of its descendants."""
    family = [part]
    with suppress(psutil.NoSuchProcess):
        family += part.children(recursive=True)
        part.terminate()
        psutil.wait_procs([part], STOP_SECONDS)
    for each in family:
        with suppress(psutil.NoSuchProcess):
            each.kill()
    # If the part died first, its descendants are known only by their group.
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(part.pid, signal.SIGKILL)


def run(jobs: list[str], folder: Path, workers: int, prefect_port: int, dask_port: int) -> None:
    parts, signals = {}, []
    inside = {"PREFECT_HOME": str(folder / "prefect"), "TMPDIR": str(folder / "tmp"), "PYTHONUNBUFFERED": "1"}
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, frame: signals.append(number))

    def start(name: str, command: list[str], own: dict[str, str]) -> None:
        with (folder / f"{name}.log").open("w") as log:
            # In a session of its own, it is out of reach of Ctrl-C, and is stopped in its turn.
            parts[name] = psutil.Popen(
                [Path(sys.executable).with_name(command[0]), *command[1:]],
                env=os.environ | shared | own | inside,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        cleanup.callback(stop, parts[name])

    def log_of(name: str) -> str:
        return (folder / f"{name}.log").read_text(errors="replace")

    def wait(name: str, ready, seconds: float = START_SECONDS) -> None:
        deadline = time.monotonic() + seconds
        while not ready():
            if signals:
                sys.exit(0)
            for each, part in parts.items():
                if part.poll() is not None:
                    sys.exit(f'{log_of(each)[-3000:]}\nError: "{each}" has stopped. Its log ends as above.')
            if time.monotonic() > deadline:
                sys.exit(f'{log_of(name)[-3000:]}\nError: "{name}" did not start within {seconds} s.')
            time.sleep(0.2)

    with ExitStack() as cleanup:
        folder.mkdir(mode=0o700, parents=True)
        cleanup.callback(shutil.rmtree, folder)
        (folder / "tmp").mkdir()
        (folder / ".gitignore").write_text("*\n")
        subprocess.run(["sh", HERE / "make-secrets.sh", folder / "secrets"], check=True)
        shared, server, client = environments(folder, prefect_port, dask_port)
        address = client["DASK_SCHEDULER_ADDRESS"]
        start("prefect", ["prefect", "server", "start", "--host", HOST, "--port", str(prefect_port)], server)
        start("scheduler", ["dask", "scheduler", "--host", address, *NO_DASHBOARD], {})
        sizes = ["--nworkers", str(workers), "--nthreads", "1"]
        start("workers", ["dask", "worker", address, "--host", HOST, *sizes, *NO_DASHBOARD], {})
        wait("prefect", lambda: listening(prefect_port))
        start("jobs", ["scheffe", "serve", *jobs], client)
        wait("workers", lambda: log_of("workers").count("Registered to") >= workers)
        wait("jobs", lambda: "Serving " in log_of("jobs"))
        exports = (f"export {name}={shlex.quote(value)}\n" for name, value in (shared | client).items())
        (folder / "env").write_text("".join(exports))
        print(f"Ready at {shared['PREFECT_UI_URL']}. In another shell: . {folder / 'env'}", flush=True)
        wait("", lambda: False, float("inf"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="+", metavar="JOB.toml")
    parser.add_argument(
        "--folder", type=Path, default="scheffe-stack", help="a new one, for logs and secrets"
    )
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--prefect-port", type=int, default=4200)
    parser.add_argument("--dask-port", type=int, default=8786)
    given = parser.parse_args()
    if given.folder.exists():
        parser.error(f"{given.folder} exists, and is left alone. Name a new one with --folder.")
    if given.workers < 1:
        parser.error("--workers must be at least 1.")
    for option, port in (("--prefect-port", given.prefect_port), ("--dask-port", given.dask_port)):
        if not (port and free(port)):
            parser.error(f"Port {port} is not free. Choose another with {option}.")
    run(given.jobs, given.folder.resolve(), given.workers, given.prefect_port, given.dask_port)


if __name__ == "__main__":
    main()
