"""A job's deployment on a Prefect server, kept so that no run is lost when `serve` stops and starts."""

from datetime import UTC, datetime, timedelta
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import DeploymentScheduleCreate
from prefect.client.schemas.filters import DeploymentFilter, FlowFilter, FlowRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.schedules import CronSchedule
from prefect.states import Crashed, Scheduled

from scheffe.flows.fitting import run_job
from scheffe.pipeline.jobs.job import Job

MAX_STARTS = 10
"""A run that has been cut short this often is given up, since it may be what kills the job server."""
_MOMENT = timedelta(minutes=1)
"""Longer than a stop or a round of the server's scheduler takes, and than two machines' clocks differ."""


def find(client: SyncPrefectClient, name: str) -> DeploymentResponse | None:
    """The deployment of the job with this name, if there is one."""
    # `read_deployment_by_name` puts the name in a URL unescaped, and so takes "a#1" or "a?" for "a".
    found = client.read_deployments(
        flow_filter=FlowFilter.model_validate({"name": {"any_": [run_job.name]}}),
        deployment_filter=DeploymentFilter.model_validate({"name": {"any_": [name]}}),
    )
    return found[0] if found else None


def register(client: SyncPrefectClient, job: Job, path: str) -> UUID:
    """Create or update the deployment of the job in a file. If it or its schedule was paused, it stays so."""
    old, now = find(client, job.name), datetime.now(UTC)
    active = old is None or not old.schedules or any(each.active for each in old.schedules)
    crons = [] if job.cron is None else [CronSchedule(cron=job.cron, timezone=job.timezone)]
    deployment = client.create_deployment(
        client.create_flow(run_job),
        job.name,
        schedules=[DeploymentScheduleCreate(schedule=cron, active=active) for cron in crons],
        paused=old is not None and old.paused,
        parameters={"path": path},
        parameter_openapi_schema=run_job.parameters.model_dump_for_openapi(),
        entrypoint=f"{run_job.fn.__module__}.{run_job.fn.__name__}",
    )
    if old is not None and not old.paused:
        # An update deletes the future runs, and the scheduler would skip one that fell due before it came by.
        span = {"start_time": now.isoformat(), "end_time": (now + _MOMENT).isoformat()}
        client.request("POST", "/deployments/{id}/schedule", path_params={"id": deployment}, json=span)
    if old is not None and old.parameters.get("path") != path:
        # A run keeps the path that it was scheduled with, which a rollout may have removed.
        for run in read_runs(client, deployment, "SCHEDULED") + _in_flight(client, deployment):
            client.update_flow_run(run.id, parameters=run.parameters | {"path": path})
    return deployment


def requeue(client: SyncPrefectClient, deployment: UUID) -> list[FlowRun]:
    """Put the runs in flight back in the queue, and return them. Call it when no process is running them.

    A run keeps its first scheduled time, and so its day.
    """
    queued = []
    for run in _in_flight(client, deployment):
        if run.run_count < MAX_STARTS:
            client.set_flow_run_state(run.id, Scheduled(message="Its job server stopped."))
            queued.append(run)
        else:
            client.set_flow_run_state(run.id, Crashed(message=f"It was cut short {run.run_count} times."))
    return queued


def _in_flight(client: SyncPrefectClient, deployment: UUID) -> list[FlowRun]:
    # A signal to the whole process group reaches the runs too, which may have reported a crash by now.
    crashed = read_runs(client, deployment, "CRASHED", ended_after=datetime.now(UTC) - _MOMENT)
    return read_runs(client, deployment, "PENDING", "RUNNING") + crashed


def read_runs(
    client: SyncPrefectClient,
    deployment: UUID,
    *states: str,
    ended_after: datetime | None = None,
    due_by: datetime | None = None,
) -> list[FlowRun]:
    """All of a deployment's runs whose state is of one of these types, in no order."""
    wanted = FlowRunFilter.model_validate(
        {
            "deployment_id": {"any_": [deployment]},
            "state": {"type": {"any_": states}},
            "end_time": {"after_": ended_after},
            "next_scheduled_start_time": {"before_": due_by},
        }
    )
    runs: list[FlowRun] = []
    while page := client.read_flow_runs(flow_run_filter=wanted, offset=len(runs)):
        runs += page
    return runs
