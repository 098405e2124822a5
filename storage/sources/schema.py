"""The columns that several tables have in common: which are meant, their type and their origin."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pyarrow as pa

from scheffe.estimators.column import Column, common_column
from scheffe.estimators.errors import InputError
from scheffe.storage.sources.buffers import is_text, valid
from scheffe.storage.sources.lists import element_type
from scheffe.storage.sources.request import Request
from scheffe.storage.sources.spelling import spelled_type, tidy
from scheffe.storage.sources.table import Table
from scheffe.storage.sources.values import column_of, value_type

_SAMPLE = 1000
"""The number of first values from which a column's type is inferred."""
_MOST_LISTED = 20
"""The most columns that an error names."""


class HoldsText(InputError):
    """A column that was to be read as numbers is text."""

    def __init__(self, message: str, column: str = "", alone: bool = False) -> None:
        super().__init__(message)
        self.column = column
        self.alone = alone
        """Whether it is surely the one column meant."""


def default_columns(tables: Sequence[Table], request: Request) -> tuple[str, ...]:
    """The columns that are meant when none is named."""
    free = [
        (name, value_type(element_type(datatype)))
        for table in tables
        for name, datatype in table.types.items()
        if name not in (*request.key_columns, *request.design, *table.secondary)
    ]
    names = tuple(dict.fromkeys(name for name, _ in free))
    if names and (tables[0].array or len(names) == 1):
        return names
    columns = [column for name, each in free if each != pa.bool_() and (column := column_of(name, each))]
    numeric = [each.name for each in columns if not each.temporal] or [each.name for each in columns]
    if len(choices := tuple(dict.fromkeys(numeric))) == 1:
        return choices
    if not choices and all(table.textual and pa.null() in table.types.values() for table in tables):
        raise InputError(
            f"No numbers are in the first rows of {tables[0].title}. If any follow, name their column."
        )
    shown = choices or names
    listed = ", ".join(f'"{name}"' for name in shown[:_MOST_LISTED]) + (
        ", ..." if len(shown) > _MOST_LISTED else ""
    )
    if choices:
        raise InputError(
            f"There are {len(choices)} numeric columns in {tables[0].title}. Name those you want: {listed}."
        )
    raise InputError(f"There is no numeric column in {tables[0].title}. Its columns are: {listed or 'none'}.")


def first_values(arrays: Iterable[pa.Array]) -> pa.Array:
    """The first values that are not missing, from the first array that has any."""
    for array in arrays:
        values = array.dictionary_decode() if pa.types.is_dictionary(array.type) else array
        if is_text(values.type):
            values = tidy(values).drop_null()[:_SAMPLE]
        elif len(known := np.flatnonzero(valid(values))[:_SAMPLE]):
            values = values[known[0] : known[-1] + 1]
        else:
            continue
        if len(values):
            return values
    return pa.nulls(0)


def sampled_type(name: str, sample: pa.Array, title: str) -> pa.DataType:
    """The type of a column of text or objects, from its first values."""
    if not is_text(sample.type):
        return sample.type
    texts = sample.to_pylist()
    if is_text(datatype := spelled_type(texts)):
        example = next(text for text in texts if is_text(spelled_type([text])))
        raise HoldsText(
            f'Column "{name}" of {title} holds text such as "{example[:80]}", not numbers or ISO 8601 times. '
            "Name it alone for the shares of its labels, group by it, or use `auto` on several columns.",
            name,
        )
    return datatype


def column_of_types(name: str, types: Mapping[pa.DataType, str]) -> Column:
    """The column that holds all the types, each given with a table that has it."""
    columns: dict[Column, str] = {}
    for datatype, title in types.items():
        if (column := column_of(name, datatype)) is not None:
            columns[column] = f"{value_type(datatype)} in {title}"
        elif not pa.types.is_null(datatype):
            raise InputError(f'Column "{name}" of {title} is of type {datatype}, not a number or a time.')
    return common_column(name, columns)
