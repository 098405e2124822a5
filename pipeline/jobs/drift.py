"""A job's run against its baseline and its limits."""

import logging
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import NamedTuple

from scheffe.estimators.errors import InputError
from scheffe.estimators.evidence.categories import is_unique
from scheffe.estimators.profiles.categories import CategoryTally
from scheffe.pipeline.analysis import limits
from scheffe.pipeline.analysis.comparing import compare_records
from scheffe.pipeline.analysis.comparison import Comparison, ProfileComparison
from scheffe.pipeline.jobs.job import Drift, Job
from scheffe.pipeline.merging import merge
from scheffe.pipeline.profiles.stages import coarsest_cells
from scheffe.storage.backends import backend_at
from scheffe.storage.provenance import Provenance, Scan
from scheffe.storage.record import AnyRecord, JointRecord, ProfileRecord, column_names, is_profile
from scheffe.storage.report import DriftVerdict
from scheffe.storage.sources.files import ZARR_ROOTS
from scheffe.storage.store import read_counts, read_record

_log = logging.getLogger("scheffe")


class Baseline(NamedTuple):
    """The result that a run is compared with, and its name in messages."""

    name: str
    record: AnyRecord
    days: tuple[str, ...] = ()
    """The stores of earlier days that it was made from, the latest first."""


class Judged(NamedTuple):
    """A run's record, with the baseline and the comparison behind its verdict if there were any."""

    record: AnyRecord
    """The run's record, with the verdict in its report."""
    baseline: Baseline | None = None
    comparison: Comparison | ProfileComparison | None = None


def verdict_on(job: Job, previous: AnyRecord | None, record: AnyRecord, rows: AnyRecord | None) -> Judged:
    """Set `rows` against the job's baseline and limits. `previous` is what its output held before.

    `rows` is the record itself or, after an update, the new rows' estimate. A previous result that served as
    the baseline is kept in the record, for a rerun to meet again.
    """
    drift = job.drift
    baseline = None if drift is None or rows is None else _baseline(job, drift, previous, record)
    if drift is None or rows is None or baseline is None:
        passed = () if rows is None else tuple(limits.past_quantile_limits(rows, job.limit))
        return Judged(replace(record, report=replace(record.report, drift=DriftVerdict(None, passed))))
    if rows is record:
        record = rows = _with_identifiers_of(baseline.record, record)
    before, after = _with_chosen_columns(baseline.record, rows)
    comparison = limits.judged(compare_records(before, after, drift.quantiles), drift, job.limit, rows)
    summary = {key: value for key, value in comparison.summary().items() if key not in ("reasons", "alarms")}
    report = replace(record.report, drift=DriftVerdict(baseline.name, tuple(comparison.alarms), summary))
    kept = (
        baseline.record.derived(provenance=_of_choice(baseline.record.provenance))
        if drift.days == 1 and rows is record
        else None
    )
    return Judged(replace(record, report=report, baseline=kept), baseline, comparison)


def _with_identifiers_of(baseline: AnyRecord, record: AnyRecord) -> AnyRecord:
    """The record without the values of any column that was unique in the baseline, even if they repeat."""
    if not (isinstance(baseline, ProfileRecord) and isinstance(record, ProfileRecord)):
        return record
    if isinstance(record, JointRecord):
        return record
    hidden = {
        name: own.anonymous()
        for name, own in record.tally.columns.items()
        if isinstance(own, CategoryTally)
        and isinstance(before := baseline.tally.columns.get(name), CategoryTally)
        and is_unique(before)
    }
    return replace(record, tally=replace(record.tally, columns=record.tally.columns | hidden))


def _of_choice(provenance: Provenance) -> Provenance:
    """A provenance cut down to what a comparison needs: the keys, and one file of each folder."""
    scans = tuple(
        Scan(tuple({file.path.rpartition("/")[0]: file for file in scan.files}.values()))
        for scan in provenance.scans
    )
    return Provenance(provenance.by, scans, parts=provenance.parts)


def _baseline(job: Job, drift: Drift, previous: AnyRecord | None, record: AnyRecord) -> Baseline | None:
    """The job's baseline for this run, or `None` if there is none yet."""
    if drift.days is None:
        if drift.dated and backend_at(drift.baseline).version() is None:
            return None
        fixed = Baseline(drift.baseline, read_record(drift.baseline))
        theirs, mine = sorted(column_names(fixed.record)), sorted(column_names(record))
        if not is_profile(record) and theirs != mine:
            raise InputError(
                f"The baseline {fixed.name} is of {', '.join(theirs)}, and the job of {', '.join(mine)}."
            )
        return fixed
    if isinstance(record, JointRecord) and drift.days > 1:
        raise InputError(
            f'The baseline "{drift.baseline}" is a merge, which this estimate has no counts for. Use '
            '"previous", or a store.'
        )
    if days := list(islice(job.earlier_outputs(), drift.days)):
        found: Baseline | None = _rolling(days)
    elif previous is not None and not job.incremental and _is_rerun(job, previous, record):
        verdict = previous.report.drift
        found = Baseline(str(verdict.baseline), previous.baseline) if previous.baseline and verdict else None
    else:
        found = None if previous is None else Baseline("the previous result", previous)
    # A job that was changed to other columns or groups starts anew.
    return found if found is not None and _outline(found.record) == _outline(record) else None


def _outline(record: AnyRecord) -> tuple[object, ...]:
    """What two results must share to be compared: their kind, their keys and, for a fit, their columns."""
    return (
        isinstance(record, JointRecord),
        sorted(key.name for key in record.provenance.by),
        is_profile(record) or sorted(column_names(record)),
    )


def _rolling(days: list[str]) -> Baseline:
    """The merge of some days, the latest first, without the earlier ones that cannot be pooled with those."""
    while len(days) > 1:
        try:
            record = merge([(path, partial(read_counts, path)) for path in days], lenient=True)
            return Baseline(f"the {len(days)} days up to {days[0]}", record, tuple(days))
        except InputError as error:
            _log.warning("The baseline leaves out %s. %s", days.pop(), error)
    return Baseline(days[0], read_record(days[0]), tuple(days))


def _with_chosen_columns(before: AnyRecord, after: AnyRecord) -> tuple[AnyRecord, AnyRecord]:
    """Two profiles without the columns that either one's settings left out, which are not new or vanished."""
    if not (isinstance(before, ProfileRecord) and isinstance(after, ProfileRecord)):
        return before, after
    if isinstance(after, JointRecord):
        return before, after

    def within(record: ProfileRecord, other: ProfileRecord) -> ProfileRecord:
        named, excluded = other.settings.get("columns"), other.settings.get("exclude", ())
        names = [name for name in record.tally.columns if name not in excluded and name in (named or [name])]
        return record if record.alone else replace(record, tally=record.tally.of_columns(names))

    return within(before, after), within(after, before)


def _is_rerun(job: Job, previous: AnyRecord, record: AnyRecord) -> bool:
    """Whether the output already held this day's result or, for a job with no days, that of these files."""
    if job.day is not None:
        return previous.report.day == job.day.isoformat()
    if previous.provenance.files != record.provenance.files or previous.settings != record.settings:
        return False
    # The listing shows no change in a Zarr store's chunks, nor in a file that has no stamp.
    if all(file.stamp and not file.path.endswith(ZARR_ROOTS) for file in record.provenance.files):
        return True
    return _counts(previous) == _counts(record)


def _counts(record: AnyRecord) -> list[bytes]:
    cells = coarsest_cells(record.tally) if isinstance(record, ProfileRecord) else record.tally.marginals
    return [each.ends.tobytes() + each.rows.tobytes() for each in cells]
