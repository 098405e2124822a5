"""Which of a served job's waiting runs goes next: that of the earliest day."""

import time
from datetime import UTC, date, datetime, timedelta
from uuid import UUID
from zoneinfo import ZoneInfo

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.objects import FlowRun
from pydantic import TypeAdapter, ValidationError

from scheffe.flows import deployments

LEAD = timedelta(seconds=10)
"""A run counts as due this long before its time, so that its process is ready by then, as in Prefect."""
SETTLE_SECONDS = 2.0
"""How long a job waits after a day is submitted. Commands started together reach the server within this."""
_MOST_WAITS = 5
"""A job waits at most this often before a run, so that a stream of submissions cannot hold it up."""
_DATE = TypeAdapter(date)


def next_run(client: SyncPrefectClient, deployment: UUID, timezone: str) -> FlowRun | None:
    """The due run of the earliest day, if any run is due. Of one day's runs, the first that was due.

    If a day has just been submitted, this first waits a moment, since an earlier day may be on its way.
    """
    runs = _due(client, deployment)
    for _ in range(_MOST_WAITS):
        if (seconds := _seconds_to_settle(runs)) <= 0:
            break
        time.sleep(seconds)
        runs = _due(client, deployment)
    zone = ZoneInfo(timezone)
    return min(runs, key=lambda run: (_day(run, zone), _first_due(run)), default=None)


def _due(client: SyncPrefectClient, deployment: UUID) -> list[FlowRun]:
    return deployments.read_runs(client, deployment, "SCHEDULED", due_by=datetime.now(UTC) + LEAD)


def _seconds_to_settle(runs: list[FlowRun]) -> float:
    submitted = [run.created for run in runs if run.created and run.parameters.get("day")]
    if not submitted:
        return 0
    # The age is negative if the server's clock is ahead of ours.
    return SETTLE_SECONDS - max((datetime.now(UTC) - max(submitted)).total_seconds(), 0)


def _day(run: FlowRun, zone: ZoneInfo) -> date:
    """The day that the flow will take for its own."""
    try:
        return _DATE.validate_python(run.parameters.get("day"))
    except ValidationError:
        # None was given. Or Prefect's UI let a bad one through, which the flow refuses when its turn comes.
        return _first_due(run).astimezone(zone).date()


def _first_due(run: FlowRun) -> datetime:
    """The run's first scheduled time, which it keeps when it is queued again."""
    return run.expected_start_time or datetime.now(UTC)
