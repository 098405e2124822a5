"""Profiles of different rows merged into one, with no rows read."""

from collections.abc import Sequence

from scheffe.estimators.counting.tally import Tally
from scheffe.estimators.errors import InputError
from scheffe.estimators.profiles.categories import CategoryTally
from scheffe.estimators.profiles.merging import merged_tables, pooled_type
from scheffe.estimators.profiles.table import ColumnTally, TableTally, is_empty
from scheffe.pipeline.execution import progress
from scheffe.pipeline.pooling import Part, Pooling, unlike_kinds
from scheffe.pipeline.profiles.stages import estimate_table
from scheffe.storage.record import ProfileRecord, kind_of

_WAITING_CELLS = 2**23
"""Profiles wait to be added until they have this many cells and categories, so that memory stays flat."""


def merge_profiles(
    parts: Sequence[Part], first: ProfileRecord, pooling: Pooling, lenient: bool
) -> ProfileRecord:
    """Merge profiles, and estimate their columns again. The others must be like `first`, the first part.

    If `lenient`, a column is merged only from the parts that have it in its first type.
    """
    held: list[TableTally] = []
    typed: dict[str, tuple[str, ColumnTally]] = {}
    for number, (name, read) in enumerate(parts):
        record = read() if number else first
        if not isinstance(record, ProfileRecord) or kind_of(record) != kind_of(first):
            raise unlike_kinds(pooling.name, first, name, record)
        if not first.tally.columns.keys() & record.tally.columns.keys():
            raise InputError(f"{pooling.name} and {name} have no column in common, so they cannot be merged.")
        for key in () if first.alone else ("columns", "exclude"):
            if set(first.settings.get(key, ())) != set(record.settings.get(key, ())):
                raise pooling.unlike(name, f"`{key}`")
        kept = [
            column
            for column, own in record.tally.columns.items()
            if _can_pool(column, own, name, typed, lenient)
        ]
        held.append(record.tally.of_columns(kept).relabelled(pooling.take(number, name, record)))
        if sum(map(_cells, held[1:])) > max(_WAITING_CELLS, _cells(held[0])):
            held = [merged_tables(held, pooling.spellings, lenient)]
        progress.listener()("merge", number + 1, len(parts))
    tally = merged_tables(held, pooling.spellings, lenient)
    fits = estimate_table(tally, pooling.settings.get("seed", 0))
    return ProfileRecord(tally, fits, pooling.settings, pooling.provenance(), alone=first.alone)


def _can_pool(
    name: str, column: ColumnTally, title: str, typed: dict[str, tuple[str, ColumnTally]], lenient: bool
) -> bool:
    """Whether a part's column has the type that it first had. Another type is an error, unless `lenient`.

    `typed` has the first part that gave each column a type, and is added to.
    """
    if isinstance(column, Tally | CategoryTally) and not is_empty(column):
        try:
            pooled_type(name, [typed.setdefault(name, (title, column)), (title, column)])
        except InputError:
            if lenient:
                return False
            raise
    return True


def _cells(tally: TableTally) -> int:
    numbers = (len(each.marginals[0]) for each in tally.columns.values() if isinstance(each, Tally))
    texts = (len(each.counts.hashes) for each in tally.columns.values() if isinstance(each, CategoryTally))
    return sum(numbers) + sum(texts) + tally.ranks.tables.size
