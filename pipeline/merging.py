"""Results of different rows merged into one, with no rows read."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from scheffe.estimators.column import pooled_column
from scheffe.estimators.counting.merging import merged
from scheffe.estimators.counting.rows import LARGEST
from scheffe.estimators.counting.spellings import spell_alike
from scheffe.estimators.counting.tally import Tally
from scheffe.estimators.errors import InputError
from scheffe.pipeline import derived, stages
from scheffe.pipeline.execution import progress
from scheffe.pipeline.pooling import Part, Pooling, unlike_kinds
from scheffe.pipeline.profiles.merging import merge_profiles
from scheffe.pipeline.settings import MethodSettings, Settings, checked
from scheffe.storage.record import AnyRecord, JointRecord, ProfileRecord, Record, not_additive
from scheffe.storage.sources.filters import comparisons, parse_filters

_METHOD = (*MethodSettings.model_fields, "methods")
"""The settings that choose the method. If the parts differ in any, the merge uses the default."""


def merge(parts: Sequence[Part], by: Sequence[str] | None = None, lenient: bool = False) -> AnyRecord:
    """The result for all the parts' rows. They are read one at a time, so memory does not grow with them.

    `by` names the keys to keep, and the others are pooled. With `None`, all are kept. `lenient` is for
    profiles, as in `merge_profiles`.
    """
    if not parts:
        raise InputError("There is nothing to merge. Give one result or more.")
    name, first = parts[0][0], parts[0][1]()
    if isinstance(first, JointRecord):
        raise not_additive("merged")
    pooling = Pooling(name, first, by)
    if isinstance(first, ProfileRecord):
        record: AnyRecord = merge_profiles(parts, first, pooling, lenient)
    else:
        record = _merge_fits(parts, first, pooling)
    return replace(record, report=replace(record.report, merged=len(parts)))


def _merge_fits(parts: Sequence[Part], first: Record, pooling: Pooling) -> Record:
    columns = [replace(column, origin=0) for column in first.columns]
    row_filter = first.tally.row_filter

    def tallies() -> Iterator[Tally]:
        """Each with the types and the bounds that hold all so far, and with the merged labels."""
        nonlocal columns, row_filter
        for number, (name, read) in enumerate(parts):
            record = _like(first, pooling.name, read(), name)
            columns = [
                pooled_column(mine.name, [(pooling.name, mine), (name, theirs)])
                for mine, theirs in zip(columns, record.columns, strict=True)
            ]
            if setting := _differing(first, record):
                raise pooling.unlike(name, setting)
            row_filter = row_filter.widened(record.tally.row_filter)
            labels = pooling.take(number, name, record)
            if any(first.settings.get(key) != record.settings.get(key) for key in _METHOD):
                pooling.settings = {
                    key: value for key, value in pooling.settings.items() if key not in _METHOD
                }
            yield replace(record.tally, columns=tuple(columns), row_filter=row_filter, labels=labels)
            progress.listener()("merge", number + 1, len(parts))

    tally = merged(tallies, pooling.settings.get("seed", 0), pooling.spellings)
    return stages.estimate(tally, checked(Settings, pooling.settings), pooling.provenance())


def _like(first: Record, first_name: str, record: AnyRecord, name: str) -> Record:
    """A part with its columns in the first's order. Raises `InputError` if the two cannot be merged."""
    if isinstance(record, ProfileRecord):
        raise unlike_kinds(first_name, first, name, record)
    if record.condition is not None:
        raise InputError(
            f"{name} was derived by a condition, so it cannot be merged. Fit with `where` instead."
        )
    names, own = ([column.name for column in each.columns] for each in (first, record))
    if sorted(own) != sorted(names):
        raise InputError(
            f"{first_name} is of {', '.join(names)} and {name} of {', '.join(own)}, so they cannot be merged."
        )
    return derived.marginal(record, [own.index(each) for each in names])


def _differing(first: Record, second: Record) -> str | None:
    """The settings that chose or weighed the rows of two results differently, if any."""
    one, other = first.tally.row_filter, second.tally.row_filter
    for column, mine, theirs in zip(first.columns, one.bounds, other.bounds, strict=True):
        if mine.periodic != theirs.periodic:
            return "`period`"
        (a, a_rest), (b, b_rest) = (np.array([each.lower, each.upper]).T for each in (mine, theirs))
        alike = (a == b) & (np.abs(a_rest - b_rest) <= column.tick / 2)
        if not np.all(alike | (column.spelled and spell_alike(a.clip(-LARGEST, LARGEST), b))):
            return "`period`" if mine.periodic else "bounds (`lower`, `upper` or the edges of `bins`)"
    # A marginal has only the rows within the bounds of the columns that it left out.
    conditions = (comparisons(parse_filters(own.provenance.conditions)) for own in (first, second))
    bounded = [{each for each in own if each.operator in (">=", "<=")} for own in conditions]
    return f'bounds on "{min(each.column for each in odd)}"' if (odd := bounded[0] ^ bounded[1]) else None
