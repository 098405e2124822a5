"""What `serve` and `submit` refuse, and what they register and queue. Served runs are tested elsewhere."""

import json
import socket
from datetime import UTC, datetime, timedelta
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import pytest

JOB = 'source = "rows.csv"\noutput = "out.zarr"\n'
STUDY = 'laws = ["expon(scale=2)"]\nrows = [100]\n'


@pytest.fixture
def at():
    """Use the Prefect server at an address, or none."""
    import_module("scheffe.flows")
    from prefect.settings import PREFECT_API_URL, temporary_settings

    return lambda address: temporary_settings({PREFECT_API_URL: address})


@pytest.mark.parametrize("command", ["serve", "submit"])
def test_no_server_is_configured(cli, at, command):
    Path("job.toml").write_text(JOB)
    with at(None):
        assert "set PREFECT_API_URL" in cli(f"{command} job.toml", status=2).err


@pytest.mark.parametrize("command", ["serve", "submit", "run", "study"])
def test_the_server_is_down(cli, at, command):
    Path("job.toml").write_text(STUDY if command == "study" else JOB)
    with socket.create_server(("127.0.0.1", 0)) as closed:
        place = f"127.0.0.1:{closed.getsockname()[1]}/api"
    with at(f"http://me:hunter2@{place}"):
        told = cli(f"{command} job.toml", status=2).err
    assert told.startswith("Error: Cannot reach a Prefect server")
    assert (place in told, "hunter2" in told) == (True, False)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (JOB + 'cron = "nightly"', '"nightly" is not a cron schedule'),
        (JOB + 'cron = "0 3 30 2 *"', "not a cron schedule that fires"),
        (JOB + 'cron = "0 3 * * *"\ntimezone = "Paris"', 'no time zone "Paris"'),
        (JOB + 'name = "a/b"', "does not allow"),
        (JOB + 'name = " "', "does not allow"),
        (JOB, 'Two jobs are named "job"'),
        (JOB.replace("out.zarr", "{today}.zarr"), "Write {date} or {yesterday}"),
    ],
)
def test_bad_jobs(cli, at, text, message):
    Path("job.toml").write_text(text)
    with at(None):
        assert message in cli("serve job.toml job.toml", status=2).err


@pytest.fixture
def client(prefect_server):
    from prefect import get_client

    with get_client(sync_client=True) as client:
        yield client


@pytest.fixture
def served(cli, client, monkeypatch, request):
    """Start `serve` on a job, stop before it runs anything, and return the job's deployment."""
    from scheffe.flows import deployments, serving

    async def stop_at_once(self):
        pass

    def serve(more="", name=request.node.name, path="job.toml"):
        Path(path).write_text(f"{JOB}name = {json.dumps(name)}\n{more}")
        cli("serve", path)
        return deployments.find(client, name)

    monkeypatch.setattr(serving._Runner, "start", stop_at_once)
    return serve


def schedules(deployment):
    return [(each.schedule.cron, each.schedule.timezone, each.active) for each in deployment.schedules]


def runs_of(client, deployment):
    from prefect.client.schemas.filters import FlowRunFilter

    return client.read_flow_runs(flow_run_filter=FlowRunFilter(deployment_id={"any_": [deployment.id]}))


def test_serving_again_replaces_the_schedule(served):
    assert schedules(served('cron = "0 3 * * *"')) == [("0 3 * * *", "UTC", True)]
    assert schedules(served('cron = "0 4 * * *"\ntimezone = "Asia/Tokyo"')) == [
        ("0 4 * * *", "Asia/Tokyo", True)
    ]
    assert (schedules(last := served()), last.parameters) == ([], {"path": str(Path("job.toml").resolve())})


def test_a_paused_job_stays_paused(served, client):
    client.pause_deployment(served('cron = "* * * * *"').id)
    again = served('cron = "* * * * *"')
    assert (again.paused, runs_of(client, again)) == (True, [])
    client.resume_deployment(again.id)
    assert not served('cron = "* * * * *"').paused


def test_a_paused_schedule_stays_paused_even_if_it_is_changed(served, client):
    first = served('cron = "0 3 * * *"')
    client.update_deployment_schedule(first.id, first.schedules[0].id, active=False)
    again = served('cron = "* * * * *"')
    assert (schedules(again), runs_of(client, again)) == ([("* * * * *", "UTC", False)], [])


def test_a_run_that_falls_due_just_after_a_restart_is_scheduled_at_once(served, client):
    """This server has no scheduler, which on a real one comes by some seconds later."""
    served('cron = "* * * * *"')
    (run,) = runs_of(client, served('cron = "* * * * *"'))
    assert (run.state.name, run.expected_start_time.second) == ("Scheduled", 0)


def test_a_restart_takes_up_the_runs_that_are_late_or_were_cut_short_and_no_others(served, client):
    from prefect import states

    from scheffe.flows.deployments import MAX_STARTS

    due = datetime(2024, 3, 2, 3, tzinfo=UTC)

    def run_after(deployment, *history):
        run = client.create_flow_run_from_deployment(
            deployment.id, state=states.Scheduled(scheduled_time=due)
        )
        for state in history:
            client.set_flow_run_state(run.id, getattr(states, state)(), force=True)
        return run.id

    ours, theirs = served('cron = "0 3 29 2 *"'), served(name="served elsewhere")
    taken = [run_after(ours, *each) for each in ([], ["Pending"], ["Running"], ["Running", "Crashed"])]
    ended = [run_after(ours, "Running", end) for end in ("Completed", "Failed", "Cancelled")]
    ended += [run_after(ours, *["Pending", "Running"] * MAX_STARTS), run_after(theirs, "Running")]
    served('cron = "0 3 29 2 *"', path="moved.toml")
    assert [
        (run.state.name, run.expected_start_time, Path(run.parameters["path"]).name)
        for run in map(client.read_flow_run, taken)
    ] == [("Scheduled", due, "moved.toml")] * 4
    left = [client.read_flow_run(run).state.name for run in ended]
    assert left == ["Completed", "Failed", "Cancelled", "Crashed", "Running"]


def test_any_name_is_its_own_job(served, client, cli):
    names = [
        "latency",
        "latency#1",
        "latency #1",
        "latency?",
        "latency.py",
        "Latency",
        "..",
        "a\tb",
        "{é} +\\",
    ]
    paths = [f"{index}.toml" for index in range(len(names))]
    for name, path in zip(names, paths, strict=True):
        served(name=name, path=path)
    for name, path in zip(names, paths, strict=True):
        run = client.read_flow_run(cli("submit", path).out.strip().rpartition("/")[2])
        found = client.read_deployment(run.deployment_id).name, Path(run.parameters["path"]).name
        assert found == (name, path)


DAILY = "where = \"day == '{date}'\"\n"


@pytest.mark.parametrize(
    ("ends", "status", "error"),
    [
        ([None, "LimitPassed", None], 3, "2024-02-29 drifted."),
        (["LimitPassed", "InputError", None], 2, "2024-02-29 had bad input. 2024-02-28 drifted."),
        (["MemoryError", None, "InputError"], 1, "2024-02-28 failed. 2024-03-01 had bad input."),
    ],
)
def test_a_submitted_range_is_followed_to_its_end(served, client, cli, monkeypatch, ends, status, error):
    from prefect.states import Completed, Failed

    from scheffe.flows import submitting

    def submit_and_end(*arguments, submit=submitting.submit):
        runs = submit(*arguments)
        for run, end in zip(runs, ends, strict=True):
            state = Completed() if end is None else Failed(message=f"{end}: its cause")
            client.set_flow_run_state(run, state, force=True)
        return runs

    served(DAILY)
    monkeypatch.setattr(submitting, "submit", submit_and_end)
    told = cli("submit job.toml --from 2024-02-28 --to 2024-03-01 --wait", status=status)
    days = [client.read_flow_run(link.rpartition("/")[2]).parameters["day"] for link in told.out.split()]
    assert days == ["2024-02-28", "2024-02-29", "2024-03-01"]
    assert (told.err.count("its cause"), told.err.splitlines()[-1]) == (
        3 - ends.count(None),
        f"Error: {error}",
    )


def test_the_due_run_of_the_earliest_day_goes_next(served, client, monkeypatch):
    from prefect import states

    from scheffe.flows import ordering

    def queue(time, day=None, then=None):
        run = client.create_flow_run_from_deployment(
            deployment, parameters={"day": day}, state=states.Scheduled(scheduled_time=time)
        )
        if then is not None:
            client.set_flow_run_state(run.id, getattr(states, then)(), force=True)
        return run.id

    monkeypatch.setattr(ordering, "SETTLE_SECONDS", 0)
    deployment, now = served().id, datetime.now(UTC)
    expected = [
        queue(now, "2024-03-01"),
        queue(datetime(2024, 3, 2, 14, tzinfo=UTC), then="Late"),
        queue(now, "2024-03-02"),
        # In Tokyo this is 3 March.
        queue(datetime(2024, 3, 2, 16, tzinfo=UTC)),
        queue(datetime(2024, 2, 1, tzinfo=UTC), "2024-03-04"),
    ]
    queue(now + timedelta(hours=1), "2024-01-01")
    for state in ("Running", "Paused", "Cancelling", "Crashed"):
        queue(now, "2024-01-01", state)
    order = []
    while run := ordering.next_run(client, deployment, "Asia/Tokyo"):
        order.append(run.id)
        client.set_flow_run_state(run.id, states.Pending())
    assert order == expected


def test_a_job_waits_for_days_submitted_together_but_not_for_ever(served, client, cli, monkeypatch):
    from scheffe.flows import ordering

    def submit_an_earlier_day(seconds):
        cli(f"submit job.toml --date 2024-03-0{days.pop()}")

    deployment, days = served().id, list(range(1, 10))
    monkeypatch.setattr(ordering, "SETTLE_SECONDS", 3600)
    monkeypatch.setattr(ordering, "time", SimpleNamespace(sleep=submit_an_earlier_day))
    submit_an_earlier_day(0)
    assert ordering.next_run(client, deployment, "UTC").parameters["day"] == "2024-03-04"
