"""What `serve` and `submit` refuse, and what they register. Served runs are in tests/deploy."""

import socket
from importlib import import_module
from pathlib import Path

import pytest

JOB = 'source = "rows.csv"\noutput = "out.zarr"\n'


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


@pytest.mark.parametrize("command", ["serve", "submit", "run"])
def test_the_server_is_down(cli, at, command):
    Path("job.toml").write_text(JOB)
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
        (JOB, 'Two jobs are named "job"'),
        (JOB.replace("out.zarr", "{today}.zarr"), "Write {date} or {yesterday}"),
    ],
)
def test_bad_jobs(cli, at, text, message):
    Path("job.toml").write_text(text)
    with at(None):
        assert message in cli("serve job.toml job.toml", status=2).err


def test_serving_again_replaces_the_schedule(cli, prefect_server, monkeypatch):
    from prefect import get_client
    from prefect.runner import Runner

    async def stop_at_once(self):
        pass

    def served(more):
        Path("edited.toml").write_text(JOB + more)
        cli("serve edited.toml")
        with get_client(sync_client=True) as client:
            found = client.read_deployment_by_name("scheffe/edited")
        assert found.parameters == {"path": str(Path("edited.toml").resolve())}
        return [(each.schedule.cron, each.schedule.timezone, each.active) for each in found.schedules]

    monkeypatch.setattr(Runner, "start", stop_at_once)
    assert served('cron = "0 3 * * *"') == [("0 3 * * *", "UTC", True)]
    assert served('cron = "0 4 * * *"\ntimezone = "Asia/Tokyo"') == [("0 4 * * *", "Asia/Tokyo", True)]
    assert served("") == []
