"""Starting runs of a served job, and following them."""

import logging
import re
import shlex
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import date
from itertools import count
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import LogFilter, LogFilterFlowRunId
from prefect.client.schemas.objects import Log
from prefect.exceptions import ObjectNotFound
from prefect.settings import get_current_settings

from scheffe.estimators.errors import InputError, LimitPassed
from scheffe.flows import backfills, connection, deployments
from scheffe.pipeline.jobs.job import read_job
from scheffe.storage.locations import redact

_POLL_SECONDS = 0.5
"""The pause between requests for a run's state and log."""
_PAGE = 200
"""The log records asked for in one request."""


class RunFailed(OSError):
    """A run on a server ended badly, for a cause other than its input or a limit."""


def submit(path: str, days: Iterable[date | None], show_link: Callable[[str], None]) -> list[UUID]:
    """Queue a run of a served job for each day, and return their ids. `None` is the day of submission.

    Each run's link goes to `show_link` at once, so that an interrupted range shows how far it came.
    """
    name = read_job(path).name
    with connection.connected() as client:
        if (deployment := deployments.find(client, name)) is None:
            raise InputError(
                f'The server has no job named "{name}". Register it with `scheffe serve {shlex.quote(path)}`.'
            )
        runs = []
        for day in days:
            parameters = {} if day is None else {"day": day.isoformat()}
            runs.append(client.create_flow_run_from_deployment(deployment.id, parameters=parameters).id)
            show_link(_link(runs[-1]))
    return runs


def _link(run: UUID) -> str:
    site = get_current_settings().ui_url or str(connection.address()).rstrip("/").removesuffix("/api")
    return redact(f"{site.rstrip('/')}/runs/flow-run/{run}")


def _logs(client: SyncPrefectClient, run: UUID) -> Iterator[Log]:
    for offset in count(0, _PAGE):
        page = client.read_logs(LogFilter(flow_run_id=LogFilterFlowRunId(any_=[run])), _PAGE, offset)
        yield from page
        if len(page) < _PAGE:
            return


def _is_worth_showing(log: Log) -> bool:
    """False for errors, which `follow` raises once, and for Prefect's nameless note of each task's end."""
    return log.level < logging.ERROR and not log.message.startswith("Finished in state")


def follow(run: UUID, tell: Callable[[str], None]) -> None:
    """Pass a run's log and states to `tell` until it ends.

    If it failed, raise its `InputError` or `LimitPassed`, and `RunFailed` for any other cause.
    """
    with connection.connected() as client:
        _follow(client, run, tell)


def follow_days(runs: Mapping[date, UUID], tell: Callable[[str], None]) -> None:
    """Follow each day's run to its end, the earliest first, and then raise one error for any that failed."""
    with connection.connected() as client:
        # The job server goes on after a run that crashed, so there is more to follow.
        backfills.each_day(
            sorted(runs), lambda day: _follow(client, runs[day], tell), tell, stop_at_fault=False
        )


def _follow(client: SyncPrefectClient, run: UUID, tell: Callable[[str], None]) -> None:
    seen, last = set(), None
    while True:
        try:
            state = client.read_flow_run(run).state
        except ObjectNotFound:
            raise RunFailed("The run was deleted from the server.") from None
        for log in _logs(client, run):
            if log.id not in seen and _is_worth_showing(log):
                seen.add(log.id)
                tell(log.message.partition("\n")[0])
        if state is not None and state.name != last:
            last = state.name
            hint = " It waits for its turn, or `scheffe serve` is not running." if last == "Late" else ""
            tell(f"State: {last}.{hint}")
        if state is not None and state.is_final():
            break
        time.sleep(_POLL_SECONDS)
    if not state.is_completed():
        # The server keeps only the words "<the exception's class>: <its message>".
        if cause := re.search(r"\b(LimitPassed|InputError): (.*)", state.message or "", re.DOTALL):
            raise (LimitPassed if cause[1] == "LimitPassed" else InputError)(cause[2])
        raise RunFailed(f"The run ended as {state.name}: {state.message}")
