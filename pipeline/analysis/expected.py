"""Differences between two results that count as no change: chosen by the user, or due to passing time."""

import re
from collections.abc import Mapping
from glob import has_magic

import numpy as np

from scheffe.estimators.counting.cells import Cells
from scheffe.estimators.counting.tally import Tally
from scheffe.estimators.design_effect import DesignEffect
from scheffe.estimators.evidence.rare import Counted
from scheffe.estimators.profiles.categories import CategoryTally
from scheffe.estimators.profiles.table import presence
from scheffe.storage.record import AnyRecord, ProfileRecord, Record, scale_of
from scheffe.storage.sources.filters import comparisons, parse_filters
from scheffe.storage.sources.hive import key_values
from scheffe.storage.sources.naming import is_delimited

_PASSED = 0.01
"""A column has advanced if its median is past all but this share of the baseline."""
_PACE = 4
"""A counter's step from row to row changes by less than this factor."""
_SEAM = 0.05
"""A column carries on from another if the two meet within this share of the first one's range."""
_MANY_VALUES = 1000
"""A column is tested for carrying on from the baseline only if that has this many cells."""
_EPOCH_SECONDS = 1e9
"""Times that are stored as numbers with a fraction are at least this."""
_DAY = re.compile(r"\d{4}([-/]?)[01]\d\1[0-3]\d(?!\d)")
_FEW_VALUES = 20
"""So many labels are checked for being dates, and fewer values may give a CSV column the wrong type."""


def expected_changes(
    first: ProfileRecord, second: ProfileRecord, columns: Mapping[str, tuple[AnyRecord, AnyRecord]]
) -> tuple[set[str], set[str]]:
    """Among the columns of two profiles: those by which the rows were chosen, and those that move up."""
    advancing = {name for name, pair in columns.items() if _has_advanced(*pair)}
    keys = folder_keys(first, second) & columns.keys()
    chosen = chosen_columns(first, second) | {name for name in keys if _are_apart(first, second, name)}
    times = {name for name, (own, _) in columns.items() if scale_of(own) in ("timestamp", "date")}
    # Once the table has moved on, any of its times may be later.
    return chosen, advancing | (times if advancing or chosen else set())


def folder_keys(first: AnyRecord, second: AnyRecord) -> set[str]:
    """The Hive keys that the files of both have."""
    before, after = (key_values(file.path for file in each.provenance.files) for each in (first, second))
    return before.keys() & after.keys()


def chosen_columns(first: AnyRecord, second: AnyRecord) -> set[str]:
    """The columns by which the user told the two results' rows apart, with a filter or by naming a folder."""
    tests = [set(comparisons(parse_filters(each.settings.get("where", ())))) for each in (first, second)]
    before = key_values(file.path for file in first.provenance.files if not file.pruned)
    named = key_values(f"{source}/" for source in second.provenance.sources)
    folders = {
        key
        for key, own in named.items()
        if len(own) == 1 and own != before.get(key, own) and not has_magic(str(*own))
    }
    return {each.column for each in tests[0] ^ tests[1]} | folders


def _are_apart(first: ProfileRecord, second: ProfileRecord, name: str) -> bool:
    """Whether a column has no value in both."""
    a, b = first.tally.columns[name], second.tally.columns[name]
    if isinstance(a, CategoryTally) and isinstance(b, CategoryTally):
        return not np.isin(a.counts.hashes, b.counts.hashes).any()
    return (
        isinstance(a, Tally)
        and isinstance(b, Tally)
        and not np.isin(a.marginals[0].ends, b.marginals[0].ends).any()
    )


def _has_advanced(first: AnyRecord, second: AnyRecord) -> bool:
    """Whether a column of times, or a counter, has moved past its earlier values. Groups count as one."""
    if isinstance(first, ProfileRecord) and isinstance(second, ProfileRecord):
        before, after = _days(first), _days(second)
        return bool(before and after) and after[0] > max(before)
    if not (isinstance(first, Record) and isinstance(second, Record) and first.fits and second.fits):
        return False
    cells = [each.tally.marginals[0] for each in (first, second)]
    one, other = (
        Counted.of(own.ends, np.broadcast_to(own.rows, (3, len(own))), DesignEffect()) for own in cells
    )
    if scale_of(first) != scale_of(second):
        return False
    if other.upper_quantiles(np.array([0.5])) <= one.upper_quantiles(np.array([_PASSED])):
        return False
    if scale_of(first) != "numbers":
        return scale_of(first) != "duration"
    integers = all(np.array_equal(own.ends, np.floor(own.ends)) for own in cells)
    steps = [-np.diff(each.upper_quantiles(np.array([0.25, 0.75])))[0] / each.rows for each in (one, other)]
    if integers and max(map(_repeats, cells)) < _PASSED and 0 < max(steps) < _PACE * min(steps):
        return True
    return (
        (integers or cells[0].least.min() > _EPOCH_SECONDS)
        and len(cells[0]) >= _MANY_VALUES
        and _carries_on(one, other)
    )


def _days(record: ProfileRecord) -> list[str]:
    """A column's commonest labels, if they all start with a date."""
    (column,) = record.tally.columns.values()
    labels = (
        [label for g in column.present.filled[:1] for label in column.shares(g, _FEW_VALUES)]
        if isinstance(column, CategoryTally)
        else []
    )
    return labels if all(map(_DAY.match, labels)) else []


def _repeats(cells: Cells) -> float:
    """The share of some whole numbers' rows that surely repeat another."""
    values = np.ptp(cells.ends, axis=0) + np.ptp(cells.all_remainders, axis=0) + 1
    return float((cells.rows - values).clip(0).sum() / cells.rows.sum())


def _carries_on(first: Counted, second: Counted) -> bool:
    """Whether the second starts where the first ends, with no thin tail on either side of the seam."""
    start, *end = first.upper_quantiles(np.array([1 - _PASSED, _PASSED, _PASSED / 10]))
    seam = np.append(end, second.upper_quantiles(1 - np.array([_PASSED / 10, _PASSED])))
    return bool(np.abs(np.diff(seam)).max() < _SEAM * (end[0] - start))


def is_from_csv(record: AnyRecord) -> bool:
    return any(is_delimited(file.path) for file in record.provenance.files)


def is_spelling(
    first: AnyRecord, a: Tally | CategoryTally, second: AnyRecord, b: Tally | CategoryTally
) -> bool:
    """Whether a column of CSV files has two types only by chance.

    That is so if it has few values, or is digits that were read as text for a leading zero.
    """
    if not (is_from_csv(first) and is_from_csv(second)):
        return False
    sparse = (presence(each) for each in (a, b))
    if any(each.rows.sum() < min(_FEW_VALUES, each.skipped[:, 0].sum()) for each in sparse):
        return True
    texts = [each.counts for each in (a, b) if isinstance(each, CategoryTally)]
    return any(len(each.names.data) and each.names.data.tobytes().isdigit() for each in texts)
