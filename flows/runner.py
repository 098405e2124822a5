"""Prefect's runner, changed to start each job's runs one at a time and in the order of their days.

Prefect has no setting for this. Its runner starts all that is due by scheduled time, and a deployment's
concurrency limit keeps no order and is held by a killed run until its lease ends. So one private method is
wrapped here: the one to which the runner hands what each poll has found.
"""

import asyncio
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, Self
from uuid import UUID

import anyio
from anyio.abc import TaskGroup
from prefect.client.orchestration import get_client
from prefect.client.schemas.objects import FlowRun
from prefect.deployments.runner import RunnerDeployment
from prefect.logging import get_logger
from prefect.runner import Runner

from scheffe.estimators.errors import InputError
from scheffe.flows import connection, ordering
from scheffe.flows.fitting import run_job
from scheffe.pipeline.jobs.job import Job


class _Registered(RunnerDeployment):
    """A deployment that is on the server already.

    A runner would register it again, which un-pauses it, and would look for it by its unescaped name.
    """

    id: UUID

    async def aapply(self, *arguments: Any, **options: Any) -> UUID:
        return self.id


class OrderedRunner(Runner):
    """Runs registered jobs, given by their deployments' ids: side by side, but each one run at a time.

    A job is busy only while a process of this runner works on it, so no state that a run was left in on the
    server can block it. A run that waits for its turn stays scheduled, and holds no process.
    """

    def __init__(self, jobs: Mapping[UUID, Job]) -> None:
        # Left unpaused, a day that falls due while nothing serves it is run late rather than never.
        super().__init__(pause_on_shutdown=False, prefetch_seconds=ordering.LEAD.total_seconds())
        self.jobs, self._idle = jobs, set(jobs)
        # First come, first served, so that a backfill lets the other jobs in between its days.
        self._processes = asyncio.Semaphore(len(jobs) if self.limit is None else self.limit)
        for deployment, job in jobs.items():
            self.add_deployment(_Registered(id=deployment, name=job.name, flow_name=run_job.name))

    async def __aenter__(self) -> Self:
        await super().__aenter__()
        poller: Any = self._scheduled_run_poller
        self._start_runs = poller._submit_scheduled_flow_runs
        poller._submit_scheduled_flow_runs = self._wake_jobs
        return self

    async def _wake_jobs(self, flow_run_response: list[FlowRun], task_group: TaskGroup) -> None:
        """Set to work each idle job that has a run due. Prefect calls this after a poll, by these names."""
        if not flow_run_response or not self._idle:
            return
        # The poll's answer is one page, which a busy job's backfill may fill.
        async with get_client() as client:
            due = await client.get_scheduled_flow_runs_for_deployments(
                list(self._idle), datetime.now(UTC) + ordering.LEAD
            )
        for deployment in dict.fromkeys(run.deployment_id for run in due):
            if deployment in self._idle:
                self._idle.remove(deployment)
                task_group.start_soon(self._work_through, deployment)

    async def _work_through(self, deployment: UUID) -> None:
        """Run a job's due runs, each as soon as the process of the one before has ended."""
        last = None
        try:
            while True:
                async with self._processes:
                    run = await asyncio.to_thread(self._next_run, deployment)
                    # The same run again means that the server would not start it. The next poll retries.
                    if run is None or run.id == last:
                        return
                    last = run.id
                    async with anyio.create_task_group() as until_it_ends:
                        await self._start_runs([run], until_it_ends)
        finally:
            self._idle.add(deployment)

    def _next_run(self, deployment: UUID) -> FlowRun | None:
        job = self.jobs[deployment]
        try:
            with connection.connected() as client:
                return ordering.next_run(client, deployment, job.timezone)
        except (InputError, OSError) as error:
            # Raised, it would end the other jobs' runs too.
            get_logger("runner").warning('"%s" waits for the next poll. %s', job.name, error)
            return None
