"""Which rows pass a filter, and which blocks can hold such rows."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow as pa

from scheffe.estimators.arrays import Flags
from scheffe.estimators.column import Column
from scheffe.estimators.errors import InputError
from scheffe.storage.sources.buffers import from_texts, is_text, to_numpy, true, valid
from scheffe.storage.sources.filters import OPERATORS, Comparison, Filter
from scheffe.storage.sources.spelling import NUMBER, TIME, present, spelled_type
from scheffe.storage.sources.table import Batch
from scheffe.storage.sources.values import column_of, to_exact

_ARROW_NAMES = {
    "==": "equal",
    "!=": "not_equal",
    "<": "less",
    "<=": "less_equal",
    ">": "greater",
    ">=": "greater_equal",
}


def matches(where: Filter, batch: Batch, decimal: str | None = None) -> Flags:
    """Which rows pass a filter that is not empty."""
    if isinstance(where, Comparison):
        return _compare(where, batch[where.column], decimal)
    join = np.logical_and if where.operator == "and" else np.logical_or
    passed = matches(where.parts[0], batch, decimal)
    for part in where.parts[1:]:
        passed = join(passed, matches(part, batch, decimal))
    return passed


def may_match(where: Filter, judge: Callable[[Comparison], bool]) -> bool:
    """Whether a block can hold a row that passes, given that answer for each comparison."""
    if isinstance(where, Comparison):
        return judge(where)
    return (all if where.operator == "and" else any)(may_match(part, judge) for part in where.parts)


def may_lie_between(comparison: Comparison, ends: pa.Array) -> bool:
    """Whether a value from the first of the two ends to the second can pass."""
    if comparison.operator not in OPERATORS or (is_text(ends.type) and _meaning(comparison, ends)):
        return True
    if comparison.operator == "==":
        return all(may_lie_between(replace(comparison, operator=side), ends) for side in ("<=", ">="))
    if is_text(ends.type) and (_is_flag(comparison) or TIME.match(comparison.value)):
        return True
    return bool(_compare(comparison, ends, None).any())


def _compare(comparison: Comparison, array: pa.Array, decimal: str | None) -> Flags:
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if comparison.operator not in OPERATORS:
        return _missing(array) if comparison.operator == "null" else ~_missing(array)
    if pa.types.is_null(array.type):
        return np.zeros(len(array), dtype=bool)
    column = _meaning(comparison, array) if is_text(array.type) else column_of(comparison.column, array.type)
    if column is None:
        return _compare_text(comparison, array)
    value = comparison.value
    if pa.types.is_boolean(array.type):
        value = {"true": "1", "false": "0"}.get(value.lower(), value)
    exact = to_exact(array, column, decimal)
    passed = exact.compared(OPERATORS[comparison.operator], *column.exact(value).pairs()[0])
    return passed & ~np.isnan(exact.values)


def _meaning(comparison: Comparison, texts: pa.Array) -> Column | None:
    """The column as which to read text: numbers against a bare number, times against a time."""
    if not comparison.quoted and NUMBER["."].match(comparison.value):
        return Column(comparison.column, "integer")
    if not TIME.match(comparison.value):
        return None
    column = column_of(comparison.column, spelled_type(present(texts.drop_null()[:16].to_pylist())))
    if column is not None and column.temporal:
        return replace(column, kind="timestamp")
    return Column(comparison.column, "timestamp", "us")


def _is_flag(comparison: Comparison) -> bool:
    return not comparison.quoted and comparison.value.lower() in ("true", "false")


def _compare_text(comparison: Comparison, array: pa.Array) -> Flags:
    import pyarrow.compute as pc

    if not (is_text(array.type) or pa.types.is_binary(array.type) or pa.types.is_large_binary(array.type)):
        raise InputError(
            f'Column "{comparison.column}" is of type {array.type}, which no filter can compare.'
        )
    value = comparison.value
    if _is_flag(comparison):
        array, value = pc.ascii_lower(array), value.lower()
    return true(pc.call_function(_ARROW_NAMES[comparison.operator], [array, from_texts([value])[0]]))


def _missing(array: pa.Array) -> Flags:
    if pa.types.is_floating(array.type):
        return np.asarray(~valid(array) | np.isnan(to_numpy(array)))
    return ~valid(array)
