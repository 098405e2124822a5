"""A source whose chunks also have some columns as they are stored, to be written out again."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from scheffe.estimators.chunk import Chunk
from scheffe.estimators.errors import InputError
from scheffe.storage.sources.arrow_values import to_arrow
from scheffe.storage.sources.buffers import from_numpy, is_text, to_numpy
from scheffe.storage.sources.members import Member
from scheffe.storage.sources.partition import Conversion, Partition
from scheffe.storage.sources.request import Request
from scheffe.storage.sources.source import Source, Tables, chosen_columns, listed
from scheffe.storage.sources.spelling import tidy
from scheffe.storage.sources.table import Batch
from scheffe.storage.sources.values import column_of, to_exact, value_type


class KeptAsText(Exception):
    """A kept column has a value that the type of its first ones would change. Its argument is its name."""


@dataclass(frozen=True)
class KeptChunk(Chunk):
    kept: Batch = field(default_factory=dict)


@dataclass(frozen=True)
class KeptSource(Source):
    kept: dict[str, pa.DataType] = field(default_factory=dict)
    """The columns that its chunks keep."""


@dataclass(frozen=True)
class _Keeping(Conversion):
    kept: dict[str, pa.DataType] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        return [*super().names, *self.kept]

    def chunk(self, batch: Batch, partition: Partition) -> KeptChunk:
        kept = {
            name: _typed(name, batch[name], datatype, partition.decimal)
            for name, datatype in self.kept.items()
        }
        return KeptChunk(super().chunk(batch, partition).columns, kept=kept)


def open_keeping(
    source: object, request: Request, keep: Sequence[str], as_text: Collection[str] = ()
) -> KeptSource:
    """As `open_source`. A kept column has one type for all the tables, and is text if it is in `as_text`."""
    named = request.columns and tuple(dict.fromkeys([*request.columns, *keep]))
    tables = replace(Tables.of(listed(source), replace(request, columns=named)), request=request)
    if not tables.members:
        return KeptSource(
            request.expected, (), tables.files, 0, by=request.by, kept=dict.fromkeys(keep, pa.null())
        )
    first = tables.members[0]
    if first.table.array and not set(request.columns or ()) <= first.types.keys():
        # A bare array's columns have no names of their own, and match in their order.
        expected = tuple(
            replace(column, name=name) for column, name in zip(request.expected, first.types, strict=False)
        )
        tables = replace(tables, request=replace(request, columns=None, expected=expected))
    blocks, columns = chosen_columns(tables, keep)
    if keep and blocks.tables.members[0].unnest:
        raise InputError("The rows are the elements of lists, so no other column can be kept beside them.")
    kept = {name: pa.string() if name in as_text else _kept_type(name, tables.members) for name in keep}
    return KeptSource(**vars(blocks.source(_Keeping(columns, kept=kept))), kept=kept)


def _kept_type(name: str, members: Sequence[Member]) -> pa.DataType:
    """The type that holds a column's values in every table.

    In a CSV file, digits with leading zeros are text, and so is a column that starts with no value.
    """
    types = {value_type(each.types[name]) for each in members}
    spelled = any(
        name in each.table.spelled_text or (each.table.textual and each.types[name] == pa.null())
        for each in members
    )
    if spelled or (len(types) > 1 and any(map(is_text, types))):
        return pa.string()
    try:
        schemas = [pa.schema([(name, each)]) for each in types]
        return pa.unify_schemas(schemas, promote_options="permissive").field(name).type
    except pa.ArrowException:
        raise InputError(
            f'Column "{name}" is of types {" and ".join(sorted(map(str, types)))}, so it cannot be kept.'
        ) from None


def _typed(name: str, array: pa.Array, datatype: pa.DataType, decimal: str | None) -> pa.Array:
    """A kept column's values in its type. Raises `KeptAsText` if that would change any of them."""
    array = array.dictionary_decode() if pa.types.is_dictionary(array.type) else array
    try:
        if not is_text(array.type) or (column := column_of(name, datatype)) is None:
            return array if array.type == datatype else array.cast(datatype)
        if column.kind == "integer":
            # A sign, a zero in front or too many digits would be lost.
            tidied = tidy(array)
            integers = tidied.cast(datatype)
            if not integers.cast(tidied.type).equals(tidied):
                raise KeptAsText(name)
            return integers
        values, remainders = to_exact(array, column, decimal)
    except (pa.ArrowException, InputError):
        raise KeptAsText(name) from None
    if column.spelled:
        return from_numpy(np.ma.array(values, mask=np.isnan(values)))
    times = to_arrow(column, np.nan_to_num(values))
    if remainders is not None:
        seconds = np.floor(np.nan_to_num(values))
        rest = np.rint(np.nan_to_num(values - seconds + remainders) / column.tick).astype(np.int64)
        times = from_numpy(to_numpy(to_arrow(column, seconds)).view(np.int64) + rest).view(datatype)
    return times.take(from_numpy(np.ma.array(np.arange(len(values)), mask=np.isnan(values))))
