"""Jobs as deployments on a Prefect server: registering them, and starting their runs."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import Any
from uuid import UUID

import httpx
import prefect
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.filters import LogFilter, LogFilterFlowRunId
from prefect.exceptions import ObjectNotFound
from prefect.schedules import Cron
from prefect.settings import get_current_settings
from prefect.types.entrypoint import EntrypointType

from scheffe.estimators.errors import InputError, LimitPassed
from scheffe.flows.fitting import run_job
from scheffe.pipeline.job import Job, read_job
from scheffe.storage.locations import redact

_POLL_SECONDS = 1.0


class RunFailed(OSError):
    """A run on a server ended badly, for a cause other than its input or a limit."""


@contextmanager
def _server() -> Iterator[SyncPrefectClient]:
    if not (address := get_current_settings().api.url):
        raise InputError(
            "This needs a Prefect server. Start one with `prefect server start`, and set PREFECT_API_URL."
        )
    try:
        with get_client(sync_client=True) as client:
            client.read_flows(limit=1)
            yield client
    except httpx.HTTPError as error:
        if getattr(getattr(error, "response", None), "status_code", None) in (401, 403):
            raise InputError(
                f"The Prefect server at {redact(address)} refuses access. Set PREFECT_API_AUTH_STRING."
            ) from None
        raise InputError(
            f"Cannot reach a Prefect server at {redact(address)}. Check PREFECT_API_URL."
        ) from None


def _deployment_name(job: Job) -> str:
    if re.search("[/%&><]", job.name):
        raise InputError(f'Prefect does not allow any of / % & > < in a name, as in "{job.name}".')
    return job.name


def serve(paths: Sequence[str]) -> None:
    """Register the jobs, and run them on their schedules or when submitted, until stopped."""
    deployments: dict[str, Any] = {}
    for path in paths:
        job = read_job(path)
        if (name := _deployment_name(job)) in deployments:
            raise InputError(f'Two jobs are named "{name}". Give each its own `name`.')
        try:
            schedule = None if job.cron is None else Cron(job.cron, timezone=job.timezone)
        except ValueError:
            raise InputError(
                f'{path}: "{job.cron}" is not a cron schedule. Write one like "0 3 * * *".'
            ) from None
        deployments[name] = run_job.to_deployment(
            name,
            schedule=schedule,
            parameters={"path": str(Path(path).resolve())},
            # The default entry point, a file's path, would import the flow outside its package.
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
    with _server():
        pass
    prefect.serve(*deployments.values())


def submit(path: str, day: date | None) -> tuple[UUID, str]:
    """Start a run of a job that is being served. Returns its identity and its link."""
    name = _deployment_name(read_job(path))
    with _server() as client:
        try:
            deployment = client.read_deployment_by_name(f"{run_job.name}/{name}")
        except ObjectNotFound:
            raise InputError(
                f'The server has no job named "{name}". Register it with `scheffe serve {path}`.'
            ) from None
        run = client.create_flow_run_from_deployment(
            deployment.id, parameters={} if day is None else {"day": day.isoformat()}
        )
    settings = get_current_settings()
    site = settings.ui_url or str(settings.api.url).rstrip("/").removesuffix("/api")
    return run.id, redact(f"{site.rstrip('/')}/runs/flow-run/{run.id}")


def follow(run: UUID, tell: Callable[[str], None]) -> None:
    """Pass on a run's log until it ends, and raise what it raised."""
    own, seen, last = LogFilter(flow_run_id=LogFilterFlowRunId(any_=[run])), set(), None
    with _server() as client:
        while True:
            state = client.read_flow_run(run).state
            for log in client.read_logs(own):
                if log.id not in seen:
                    seen.add(log.id)
                    tell(log.message.partition("\n")[0])
            if state is not None and state.name != last:
                tell(
                    f"The run is {str(last := state.name).lower()}."
                    + " Is `scheffe serve` running?" * (last == "Late")
                )
            if state is not None and state.is_final():
                break
            time.sleep(_POLL_SECONDS)
    if not state.is_completed():
        # The server keeps only the words "<the exception's class>: <its message>".
        for kind in (LimitPassed, InputError):
            if (cause := (state.message or "").partition(f"{kind.__name__}: "))[1]:
                raise kind(cause[2])
        raise RunFailed(f"The run {str(state.name).lower()}: {state.message}")
