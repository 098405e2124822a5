"""The counts of an update's new files: added to an earlier result, or as a result of their own."""

from dataclasses import replace
from typing import NamedTuple

from scheffe.estimators.column import pooled_column
from scheffe.estimators.counting.merging import merged
from scheffe.estimators.counting.tally import Tally
from scheffe.estimators.errors import InputError
from scheffe.estimators.labels import respelled
from scheffe.estimators.profiles.merging import merged_tables, pooled_type
from scheffe.estimators.profiles.table import TableTally, Unreadable
from scheffe.pipeline import stages
from scheffe.pipeline.counting import count
from scheffe.pipeline.options import row_filter_of
from scheffe.pipeline.profiles.stages import count_table, estimate_table, reading_of
from scheffe.pipeline.settings import AnySettings, Settings
from scheffe.pipeline.stages import Step, at_once
from scheffe.storage.provenance import Provenance, Scan
from scheffe.storage.record import AnyRecord, ProfileRecord, Record
from scheffe.storage.sources.hive import hive_spellings
from scheffe.storage.sources.listing import Listing
from scheffe.storage.sources.schema import HoldsText
from scheffe.storage.sources.source import Source
from scheffe.storage.sources.whole import open_whole

_COLUMN = "a column's type changed"


class Retyped(Exception):
    """The new rows are of other types than the counted ones, so the two cannot be added."""


class Addition(NamedTuple):
    """The tally of an update's new files, and the source that they were read from."""

    tally: Tally | TableTally
    source: Source


def counted_for(old: AnyRecord, files: Listing, settings: AnySettings, step: Step = at_once) -> Addition:
    """The counts of some files, read for the columns and groups of an earlier result."""
    if isinstance(old, Record):
        assert isinstance(settings, Settings)
        try:
            source = step("open", lambda: stages.open_more(files, settings, old))
        except HoldsText:
            raise Retyped(_COLUMN) from None
        return Addition(
            step("tally", lambda: count(source, row_filter_of(source.columns, settings), settings)), source
        )
    own = reading_of(settings, *old.tally.columns) if isinstance(settings, Settings) else settings
    table = step("open", lambda: open_whole(files, stages.request_of(own, old.provenance.by), own.exclude))
    return Addition(*step("tally", lambda: count_table(table, own)))


def added(
    old: AnyRecord, addition: Addition, settings: AnySettings, provenance: Provenance, step: Step
) -> AnyRecord:
    """The result for an earlier one's rows and some more."""
    new, source = addition
    if not all(mine.means(theirs) for mine, theirs in zip(old.provenance.by, source.by, strict=True)):
        raise Retyped("the type or the zone of a `by` column changed")
    keys = [key.name for key in source.by]
    known, written = hive_spellings(old.provenance.files, keys), hive_spellings(source.files, keys)
    labels, spellings = respelled(new.labels, written, known), written | known
    if isinstance(old, ProfileRecord) and isinstance(new, TableTally):
        _check_types(old, new)
        table = step("merge", lambda: merged_tables([old.tally, new.relabelled(labels)], spellings))
        return _estimated(old, table, provenance, step)
    assert isinstance(old, Record) and isinstance(new, Tally) and isinstance(settings, Settings)
    try:
        columns = tuple(
            pooled_column(a.name, [("", a), ("", b)]) for a, b in zip(old.columns, new.columns, strict=True)
        )
    except InputError:
        raise Retyped(_COLUMN) from None
    row_filter = old.tally.row_filter.widened(new.row_filter)
    parts = [
        replace(each, columns=columns, row_filter=row_filter)
        for each in (old.tally, replace(new, labels=labels))
    ]
    tally = step("merge", lambda: merged(lambda: parts, settings.seed, spellings))
    return stages.estimate(tally, settings, provenance, step=step)


def _check_types(old: ProfileRecord, new: TableTally) -> None:
    for name, column in new.columns.items():
        if old.alone and isinstance(column, Unreadable):
            raise Retyped(_COLUMN)
        try:
            pooled_type(name, [("", old.tally.columns.get(name, column)), ("", column)])
        except InputError:
            raise Retyped(_COLUMN) from None


def alone(total: AnyRecord, addition: Addition, settings: AnySettings) -> AnyRecord | None:
    """The result for an addition's own rows, if it has any. `total` is that for all the rows."""
    new, source = addition
    provenance = replace(total.provenance, scans=(Scan(source.files, settings.where),))
    if isinstance(total, ProfileRecord) and isinstance(new, TableTally):
        return _estimated(total, new, provenance) if new.whole.filled else None
    assert isinstance(new, Tally) and isinstance(settings, Settings)
    return stages.estimate(new, settings, provenance) if new.filled else None


def _estimated(
    like: ProfileRecord, tally: TableTally, provenance: Provenance, step: Step = at_once
) -> ProfileRecord:
    fits = step("auto", lambda: estimate_table(tally, like.settings.get("seed", 0)))
    return like.derived(tally=tally, fits=fits, provenance=provenance)
