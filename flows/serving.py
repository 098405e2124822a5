"""The job server: it registers jobs on a Prefect server, and runs them until it is stopped."""

import asyncio
import os
import re
import signal
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn
from uuid import UUID

import psutil

from scheffe.estimators.errors import InputError
from scheffe.flows import connection, deployments
from scheffe.flows.runner import OrderedRunner
from scheffe.pipeline.jobs.job import Job, read_job


def serve(paths: Sequence[str], tell: Callable[[str], None]) -> None:
    """Register the jobs, and run them on their schedules or when submitted, each job's earliest day first.

    SIGTERM or Ctrl-C ends the process, and queues the runs in flight again. Those that an earlier job server
    could not queue, because it was killed or had lost Prefect, are queued at the start.
    """
    jobs: dict[str, tuple[Job, str]] = {}
    for path in paths:
        _check(job := read_job(path), path)
        if job.name in jobs:
            raise InputError(f'Two jobs are named "{job.name}". Give each its own `name`.')
        jobs[job.name] = job, str(Path(path).resolve())
    with connection.connected() as client:
        served = {deployments.register(client, job, path): job for job, path in jobs.values()}
    _requeue(served, tell)
    runner = _Runner(served, tell)
    for name, (job, _) in jobs.items():
        tell(f'Serving "{name}" ' + (f'at "{job.cron}" in {job.timezone}.' if job.cron else "on request."))
    asyncio.run(runner.start())


def _check(job: Job, path: str) -> None:
    """Refuse a name or a schedule that Prefect cannot serve."""
    if re.search("[/%&><]", job.name) or not job.name.strip("'\" "):
        raise InputError(
            f'{path}: Prefect does not allow the name "{job.name}". Give a `name` that has none of '
            "/ % & > <, and more than spaces and quotes."
        )
    if job.cron is None:
        return
    # Imported late, because it loads Prefect's server, which only a schedule needs.
    from prefect.server.schemas.schedules import CronSchedule

    try:
        # Prefect accepts a day that never comes, such as 30 February, and fails only when it looks for it.
        asyncio.run(CronSchedule(cron=job.cron, timezone=job.timezone).get_dates(n=1))
    except ValueError:
        raise InputError(
            f'{path}: "{job.cron}" is not a cron schedule that fires in {job.timezone}. '
            'Write one like "0 3 * * *".'
        ) from None


def _requeue(served: Mapping[UUID, Job], tell: Callable[[str], None]) -> None:
    with connection.connected() as client:
        for deployment, job in served.items():
            for run in deployments.requeue(client, deployment):
                tell(f'The run {run.name} of "{job.name}" was cut short, and is queued again.')


class _Runner(OrderedRunner):
    """A runner whose stop queues the runs in flight again, where Prefect's would cancel them."""

    def __init__(self, served: Mapping[UUID, Job], tell: Callable[[str], None]) -> None:
        super().__init__(served)
        self._tell = tell

    async def start(self, *arguments: Any, **options: Any) -> None:
        signal.signal(signal.SIGINT, self.handle_sigterm)
        await super().start(*arguments, **options)

    def handle_sigterm(self, *arguments: Any, **options: Any) -> NoReturn:
        """It never returns to the event loop, which would report the killed runs as crashed."""
        # Asked to stop, a run would report a crash itself. A store is whole however its writer dies.
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        try:
            _requeue(self.jobs, self._tell)
        except (InputError, OSError):
            self._tell("The Prefect server is out of reach. The next `serve` takes up any run in flight.")
        os._exit(0)
