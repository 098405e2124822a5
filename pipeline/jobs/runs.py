"""One run of a job, from its source to its store."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from scheffe.estimators.errors import InputError
from scheffe.estimators.tabulate import parse_law
from scheffe.pipeline.analysis.evaluation import evaluated
from scheffe.pipeline.jobs import drift, updating
from scheffe.pipeline.jobs.job import Job
from scheffe.pipeline.profiles import stages
from scheffe.pipeline.settings import Gone, ProfileSettings, Settings, checked
from scheffe.pipeline.stages import Step, at_once
from scheffe.storage.backends import backend_at
from scheffe.storage.backends.backend import ANY, Backend, Incomplete, Superseded
from scheffe.storage.outputs import PAGE_SUFFIXES, check_output
from scheffe.storage.record import AnyRecord, is_profile
from scheffe.storage.report import Updated
from scheffe.storage.store import read_record, write_record


def run(job: Job, step: Step = at_once) -> AnyRecord:
    """Run a job and store its result.

    If another run replaces the output meanwhile, this one starts again from that, so that nothing is lost.
    """
    backend = backend_at(job.output)
    step("check", partial(_check, job, backend))
    follows = job.incremental or job.drift is not None or (job.day is not None and not job.dated)
    while True:
        version, previous = step("read", partial(_previous, job, backend)) if follows else (ANY, None)
        done, rows = _result(job, previous, step)
        if done.record is previous:
            step("store", backend.tidy)
            return _unchanged(previous)
        if step("store", partial(_stored, done.record, job.output, version)):
            if job.report is not None and rows is not None and job.owns_report():
                step("report", partial(_write_report, job, job.report, done, rows))
            return done.record


def _write_report(job: Job, path: str, done: drift.Judged, rows: AnyRecord) -> None:
    # It loads Matplotlib, which other jobs do without.
    from scheffe.pipeline.pages.page import write_page

    baseline, latest = done.baseline, replace(rows, report=done.record.report)
    earlier = (
        [(each, partial(read_record, each)) for each in reversed(baseline.days)]
        if baseline and baseline.days[1:]
        else []
    )
    write_page(
        path, [*earlier, (job.output, lambda: latest)], baseline and baseline[:2], done.comparison, job.name
    )


def _unchanged(record: AnyRecord) -> AnyRecord:
    return replace(record, report=replace(record.report, update=Updated(), merged=0))


def _check(job: Job, backend: Backend) -> None:
    """Refuse now what would otherwise fail after the passes."""
    backend.check()
    if job.report is not None:
        check_output(job.report, PAGE_SUFFIXES)
    if job.evaluate is not None and job.evaluate.against is not None:
        parse_law(job.evaluate.against)
    fixed = job.drift is not None and job.drift.days is None and not job.drift.dated
    if fixed and job.drift is not None and backend_at(job.drift.baseline).version() is None:
        raise InputError(f"There is no store at {job.drift.baseline}, the job's baseline.")


def _previous(job: Job, backend: Backend) -> tuple[str | None, AnyRecord | None]:
    """The version and the record of the store at the job's output. Each is `None` if there is none."""
    version = backend.version()
    try:
        previous = None if version is None else read_record(job.output)
    except Incomplete:
        # A damaged store is replaced, unless only it knows which past days the job has counted.
        if job.incremental and job.day is not None:
            raise
        return version, None
    held = previous and previous.report.day
    if held and job.day is not None and held > job.day.isoformat() and not (job.incremental or job.dated):
        raise InputError(
            f"{job.output} holds the run for {held}, which is later than {job.day}. "
            "It is left alone. To keep each day, name the day in `output`."
        )
    return version, previous


def _result(job: Job, previous: AnyRecord | None, step: Step) -> tuple[drift.Judged, AnyRecord | None]:
    """The result to store, and that of the rows which are new in it, if there are any."""
    settings = job.settings
    if job.incremental:
        # A source that names the day adds that day to those before it.
        before: Sequence[str] = (
            previous.provenance.sources if previous is not None and job.day is not None else ()
        )
        done = updating.update(previous, [*before, *job.source], settings, job.gone, step)
        if not done.has_other_rows:
            return drift.Judged(done.record), None
    else:
        done = updating.Update(stages.fit(list(job.source), settings, step))
    record = done.record
    if job.day is not None:
        day = max(job.day.isoformat(), (job.incremental and previous and previous.report.day) or "")
        record = replace(record, report=replace(record.report, day=day))
    if (held := job.evaluate) is not None:
        record = step("evaluate", partial(evaluated, record, list(held.data) or None, held.against))
    if job.drift is None and not job.limit:
        return drift.Judged(record), record

    def judge() -> tuple[drift.Judged, AnyRecord | None]:
        # The total would hide a change in the new rows.
        rows = updating.new_rows_alone(done, settings) if job.incremental and previous is not None else record
        found = drift.verdict_on(job, previous, record, rows)
        return found, found.record if rows is record else rows

    return step("drift", judge)


def _stored(record: AnyRecord, output: str, version: str | None) -> bool:
    """Write a record, unless another run has replaced that version of the store. Says whether it did."""
    try:
        write_record(record, output, version)
    except Superseded:
        return False
    return True


def update_store(path: object, more: Sequence[str], gone: Gone | None) -> AnyRecord:
    """Add to a store the files that it has not counted, from its own source and any other."""
    backend = backend_at(path)
    while True:
        version, old = backend.version(), read_record(path)
        updating.refuse_unless_updatable(old, backend)
        backend.check()
        settings = (
            checked(ProfileSettings, old.settings) if is_profile(old) else checked(Settings, old.settings)
        )
        done = updating.update(old, [*old.provenance.sources, *more], settings, gone)
        if done.record is old:
            backend.tidy()
            return _unchanged(old)
        if _stored(done.record, str(backend), version):
            return done.record
