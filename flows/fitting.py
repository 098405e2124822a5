"""A job as a Prefect flow. A task is a stage and never a chunk, since each task costs Prefect some 30 ms."""

import logging
import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from prefect import flow, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE

from scheffe.estimators.errors import InputError
from scheffe.estimators.tabulate import parse_law
from scheffe.pipeline import cluster, stages
from scheffe.pipeline.evaluation import evaluated
from scheffe.pipeline.job import Job, read_job
from scheffe.pipeline.report import markdown, report
from scheffe.storage.folder import Folder
from scheffe.storage.result import Result
from scheffe.storage.store import write_result

T = TypeVar("T")
_RETRY_SECONDS = [2.0, 20.0]


def stage(name: str, work: Callable[[], T], scheduler: str | None = None) -> T:
    """Run some work as a task. It takes no arguments, because Prefect would walk and hash them."""

    def run() -> T:
        with cluster.connected(scheduler):
            return work()

    as_task = task(
        name=name,
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=len(_RETRY_SECONDS),
        retry_delay_seconds=_RETRY_SECONDS,
        retry_condition_fn=_may_pass,
    )
    return as_task(run)()


def _may_pass(task: Any, run: Any, state: Any) -> bool:
    return isinstance(state.data, OSError) and not isinstance(state.data, InputError)


@flow(name="scheffe", persist_result=False)
def run_job(path: str) -> Result:
    """Run a job file. Prefect stores a flow's parameters in clear, so the only one is the file's path."""
    job = read_job(path)
    settings = job.settings
    Folder(job.output).check()
    if job.evaluate is not None and job.evaluate.against is not None:
        parse_law(job.evaluate.against)
    source = stage("list", lambda: stages.open_rows(list(job.source), settings))
    found = stage("survey", lambda: stages.survey(source, settings), job.scheduler)
    tally = stage("tally", lambda: stages.tally(source, found, settings), job.scheduler)
    result = stages.estimate(source, tally, settings, partial(stage, scheduler=job.scheduler))
    if (held := job.evaluate) is not None:
        result = stage(
            "evaluate", partial(evaluated, result, list(held.data) or None, held.against), job.scheduler
        )
    stage("store", lambda: write_result(result, job.output))
    _leave_artifact(job, markdown(report(result)))
    return result


def _leave_artifact(job: Job, text: str) -> None:
    # An artifact's key may hold only these characters.
    key = re.sub("[^a-z0-9]+", "-", job.name.lower()).strip("-") or "scheffe"
    create_markdown_artifact(text, key=key)


def run_here(path: str | os.PathLike[str]) -> Result:
    """Run a job file in this process. Bad input fails the flow, and is left to the caller to tell, once."""

    def not_bad_input(record: logging.LogRecord) -> bool:
        raised = record.exc_info and isinstance(record.exc_info[1], InputError)
        return not (raised or f"{InputError.__name__}: " in record.getMessage())

    loggers = [logging.getLogger(f"prefect.{name}") for name in ("flow_runs", "task_runs")]
    for logger in loggers:
        logger.addFilter(not_bad_input)
    try:
        named = run_job.with_options(flow_run_name=read_job(path).name.replace("{", "{{").replace("}", "}}"))
        return named(str(Path(path).resolve()))
    finally:
        for logger in loggers:
            logger.removeFilter(not_bad_input)
