"""A job as a Prefect flow."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path

import dask
from prefect import flow, get_run_logger
from prefect.logging.handlers import APILogHandler
from prefect.runtime import flow_run

from scheffe.estimators.errors import InputError, LimitPassed
from scheffe.flows import server
from scheffe.flows.steps import T, leave_artifact, literal, stage, told_once
from scheffe.pipeline.display.report import report
from scheffe.pipeline.display.text import alarms_text
from scheffe.pipeline.display.verdicts import written
from scheffe.pipeline.execution import cluster
from scheffe.pipeline.jobs import runs
from scheffe.pipeline.jobs.job import read_job
from scheffe.storage.record import AnyRecord

_LOCAL_STAGES = {"check", "read", "list", "open", "store"}


@flow(name="scheffe", persist_result=False)
def run_job(path: str, day: date | None = None) -> AnyRecord:
    """Run a job file, for the day that it was scheduled on unless another is given.

    Prefect stores a flow's parameters in clear, so they hold nothing of the file but its path.
    """
    job = read_job(path, day or flow_run.scheduled_start_time)
    scheduler = job.scheduler
    if scheduler is None and cluster.active_client() is None:
        scheduler = dask.config.get("scheduler-address", None)

    def step(name: str, work: Callable[[], T]) -> T:
        return stage(name, work, None if name in _LOCAL_STAGES else scheduler)

    try:
        record = runs.run(job, step)
    except InputError as error:
        # `submit` knows bad input by this class's name, and would not know a subclass's.
        raise InputError(str(error)) from None
    for line in written(record, job.output):
        get_run_logger().info("%s", line)
    leave_artifact(job.name, report(record))
    # Logs are sent in batches, and `submit --wait` stops reading them when the run ends.
    APILogHandler().flush()
    if (verdict := record.report.drift) and (job.drift is not None or job.limit) and verdict.reasons:
        raise LimitPassed(f"{job.output} is stored, and has drifted: {alarms_text(verdict.reasons)}.")
    return record


@contextmanager
def running_here(path: str | os.PathLike[str]) -> Iterator[Callable[[date | None], AnyRecord]]:
    """Give a function that runs a job file for a day in this process. All its calls share one server."""
    named = run_job.with_options(flow_run_name=literal(read_job(path).name))
    with server.available(), told_once():
        yield lambda day: named(str(Path(path).resolve()), day)


def run_here(path: str | os.PathLike[str], day: date | None = None) -> AnyRecord:
    """Run a job file once in this process."""
    with running_here(path) as run:
        return run(day)
