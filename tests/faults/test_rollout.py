"""A job server that is stopped, and then killed, in the middle of a run, while later days wait."""

import signal
import socket
from datetime import UTC, date, datetime
from pathlib import Path

import pytest
from faults.stack import HANG, gone, until

import scheffe

JOB = 'name = "rollout #1"\nsource = "lake"\noutput = "{date}.zarr"\nmethod = "histogram"\n'
DRIFT = "[drift]\nfail_above = 0.1\n"
OTHER = 'name = "beside"\nsource = "lake"\noutput = "other.zarr"\nmethod = "histogram"\n'


@pytest.mark.slow
def test_no_day_is_lost_and_each_meets_the_day_before(prefect_server, stack, lake, cli):
    from prefect import get_client
    from prefect.states import Scheduled

    from scheffe.flows import connection, deployments
    from scheffe.pipeline.jobs import runs
    from scheffe.pipeline.jobs.job import read_job

    def serve(**more):
        # With no second poll, a day can start only because the one before has ended.
        slow = {"PREFECT_RUNNER_POLL_FREQUENCY": "3600", "DASK_SCHEFFE__CONNECT_TIMEOUT": "10m"}
        return stack.scheffe(
            "serve job.toml other.toml", PREFECT_API_URL=connection.address(), **slow, **more
        )

    def submit(line):
        return cli(f"submit {line}").out.strip().rpartition("/")[2]

    def state(run):
        return client.read_flow_run(run).state

    def in_flight():
        """A job server whose run waits for a Dask scheduler that never answers."""
        silent = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        silent.settimeout(HANG)
        job.write_text(f'{JOB}scheduler = "tcp://127.0.0.1:{silent.getsockname()[1]}"')
        server = serve()
        stack.enter_context(silent.accept()[0])
        return server, server.family()

    client = stack.enter_context(get_client(sync_client=True))
    (job := stack.folder / "job.toml").write_text(JOB + DRIFT)
    (other := stack.folder / "other.toml").write_text(OTHER)
    deployment, _ = (deployments.register(client, read_job(each), str(each)) for each in (job, other))
    runs.run(read_job(job, date(2024, 3, 1)))
    # Three missed days. By scheduled time they would go in the order 4, 2, 3.
    last, first = (
        client.create_flow_run_from_deployment(
            deployment,
            parameters=parameters,
            state=Scheduled(scheduled_time=datetime(2024, 3, day, tzinfo=UTC)),
        ).id
        for day, parameters in ((1, {"day": "2024-03-04"}), (2, {}))
    )
    days = [first, submit("job.toml --date 2024-03-03"), last]
    beside = submit("other.toml")

    server, family = in_flight()
    until(lambda: state(beside).is_final())
    assert [state(run).type.value for run in (beside, *days)] == [
        "COMPLETED",
        "RUNNING",
        "SCHEDULED",
        "SCHEDULED",
    ]
    server.terminate()
    server.fails(0, '"rollout #1" was cut short, and is queued again')
    gone(family)
    assert all(state(run).is_scheduled() for run in days)

    server, family = in_flight()
    server.end()
    gone(family)
    assert [state(run).type.value for run in days] == ["RUNNING", "SCHEDULED", "SCHEDULED"]

    job.write_text(JOB + DRIFT)
    server = serve(PREFECT_RUNNER_PROCESS_LIMIT="1")
    until(lambda: state(days[-1]).is_final())
    server.send_signal(signal.SIGINT)
    server.fails(0, "Serving")
    assert [state(run).name for run in days] == ["Completed"] * 3
    stores = [scheffe.open(f"2024-03-0{day}.zarr") for day in (2, 3, 4)]
    assert [(store.rows, Path(store.summary()["drift"]["baseline"]).stem) for store in stores] == [
        (8000, f"2024-03-0{day}") for day in (1, 2, 3)
    ]
