"""A source opened for a profile: all its columns, as numbers or as text, with none able to stop the rest."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from scheffe.estimators.chunk import Chunk, Fault, Text
from scheffe.estimators.column import Column
from scheffe.estimators.errors import InputError, suggest
from scheffe.estimators.exact import Exact
from scheffe.estimators.profiles.table import CONSTANT, MOST_COLUMNS, Unreadable
from scheffe.storage.sources.buffers import is_text
from scheffe.storage.sources.lists import is_list
from scheffe.storage.sources.members import Member
from scheffe.storage.sources.partition import Conversion, Partition
from scheffe.storage.sources.request import Request
from scheffe.storage.sources.schema import column_of_types, first_values
from scheffe.storage.sources.source import NoColumn, Source, Tables, listed
from scheffe.storage.sources.spelling import are_codes, has_leading_zeros, spelled_type
from scheffe.storage.sources.table import Batch
from scheffe.storage.sources.texts import holds_strings, to_texts
from scheffe.storage.sources.values import column_of, to_exact

ColumnType = Column | Text | Unreadable


@dataclass(frozen=True)
class WholeTable:
    """The columns of a source, any of which can be read."""

    tables: Tables
    types: dict[str, ColumnType]
    guessed: frozenset[str]
    """The columns whose type no value has shown yet."""

    def source(self, types: Sequence[Column | Text], first_pass: bool = False) -> Source:
        """The source of some columns. Its chunks have a constant, then the numbers, and then the text.

        In a first pass, a column whose values are of an unexpected type gives a `Fault` with that type.
        """
        numbers = tuple(each for each in types if isinstance(each, Column))
        texts = tuple(each.name for each in types if isinstance(each, Text))
        conversion = _Profiled(
            (CONSTANT, *numbers), texts=texts, guessed=self.guessed if first_pass else None
        )
        if not self.tables.members:
            return Source(conversion.columns, (), self.tables.files, 0, by=self.tables.request.by)
        return self.tables.blocks(conversion.names).source(conversion)


def open_whole(source: object, request: Request, exclude: Collection[str] = ()) -> WholeTable:
    """Describe the columns that were named or, with none, all but those of the groups and the weights."""
    tables = Tables.of(listed(source), request)
    names, types, guessed = _chosen(tables, exclude), dict[str, ColumnType](), set()
    for name in names:
        if (found := _declared(name, [member for member in tables.members if name in member.types])) is None:
            guessed.add(name)
        types[name] = found or Column(name)
    # A file that was written before a column was added has no value in it.
    members = [
        replace(member, keys=member.keys | {name: pa.nulls(1) for name in names if name not in member.types})
        for member in tables.members
    ]
    return WholeTable(replace(tables, members=members), types, frozenset(guessed))


def _chosen(tables: Tables, exclude: Collection[str]) -> list[str]:
    """The names of the columns to profile."""
    request = tables.request
    known = {
        name: own
        for member in tables.members
        for name, own in (*member.table.types.items(), *member.types.items())
    }
    for name in (*(request.columns or ()), *exclude):
        # The files of an update may lack a column that the earlier ones had.
        if name not in known and not tables.listing.partial:
            raise NoColumn(
                f'No column "{name}" in {tables.members[0].table.title}. {suggest(name, known)}', name
            )
    apart = {*request.design, *(key.column for key in request.by if not key.bucketed)}
    # A struct's fields are columns of their own.
    parents = {name.rpartition(".")[0] for name in known}
    free = (
        name
        for name, datatype in known.items()
        if name not in apart
        and not name.startswith("__index_level_")
        and not (name in parents and pa.types.is_nested(datatype))
    )
    inside = tuple(f"{name}." for name in exclude if name in known and pa.types.is_nested(known[name]))
    names = [name for name in request.columns or free if name not in exclude and not name.startswith(inside)]
    if len(names) > MOST_COLUMNS:
        raise InputError(
            f"The source has {len(names):,} columns, and a profile takes at most {MOST_COLUMNS:,}. "
            "Choose some with `columns` or `exclude`."
        )
    if tables.members and not names:
        raise InputError("No column is left to profile, apart from those of the groups and the weights.")
    return names


def _declared(name: str, members: Sequence[Member]) -> ColumnType | None:
    """A column's type by the footers and first lines of the tables that have it, if any shows one."""
    types = {member.types[name]: member for member in reversed(members)}
    types.pop(pa.null(), None)
    if not types:
        return None
    if lists := [member for datatype, member in types.items() if is_list(datatype)]:
        return Unreadable(f"In {lists[0].table.title} it holds lists, whose elements `fit` can count.")
    texts = [each for each in members if holds_strings(each.types[name]) or name in each.table.spelled_text]
    stored = [each for each in members if not each.table.textual and each.types[name] != pa.null()]
    if odd := texts and [each for each in stored if not holds_strings(each.types[name])]:
        other = f"{odd[0].types[name]} in {odd[0].table.title}"
        return Unreadable(f"It is text in {texts[0].table.title} but {other}.")
    try:
        return (
            Text(name)
            if texts
            else column_of_types(name, {own: each.table.title for own, each in reversed(types.items())})
        )
    except InputError as error:
        return Unreadable(str(error))


@dataclass(frozen=True)
class _Profiled(Conversion):
    texts: tuple[str, ...] = ()
    guessed: frozenset[str] | None = None
    """It is `None` once the types are settled."""

    @property
    def names(self) -> list[str]:
        return [*(column.name for column in self.columns[1:]), *self.texts]

    def chunk(self, batch: Batch, partition: Partition) -> Chunk:
        rows, faults = len(next(iter(batch.values()))), dict[str, Fault]()
        numbers = [Exact(np.zeros(rows))]
        for column in self.columns[1:]:
            found = self._numbers(batch[column.name], column, partition)
            numbers.append(found if isinstance(found, Exact) else Exact(np.full(rows, np.nan)))
            if isinstance(found, Fault):
                faults[column.name] = found
        texts = []
        for name in self.texts:
            # An array of objects is taken for text until its values are seen.
            if self.guessed is not None and (shown := column_of(name, batch[name].type)) is not None:
                faults[name] = Fault(f"It holds values of type {batch[name].type}.", shown)
            texts.append(to_texts(batch[name]))
        return Chunk(tuple(numbers), texts=tuple(texts), faults=faults)

    def _numbers(self, array: pa.Array, column: Column, partition: Partition) -> Exact | Fault:
        name, strings = column.name, holds_strings(array.type) and array.null_count < len(array)
        if self.guessed is not None and strings:
            if not partition.textual:
                return Fault("It holds text.", Text(name))
            if not column.temporal and has_leading_zeros(array):
                return Fault("It holds digits with leading zeros.", Text(name))
        try:
            return to_exact(array, column, partition.decimal)
        except InputError as error:
            shown = _shown(name, array, partition.decimal) if name in (self.guessed or ()) else None
            return Fault(f"{partition.title}: {error}", shown)


def _shown(name: str, array: pa.Array, decimal: str | None) -> Column | Text | None:
    """The type of the first values that a column has."""
    if not is_text(array.type):
        return column_of(name, array.type)
    texts = first_values([array]).to_pylist()
    return Text(name) if are_codes(texts) else column_of(name, spelled_type(texts, decimal)) or Text(name)


def retyped(types: Mapping[str, ColumnType], faults: Mapping[str, Fault]) -> dict[str, ColumnType]:
    """The types, after a pass in which some columns could not be read."""
    return {**types, **{name: fault.instead or Unreadable(fault.reason) for name, fault in faults.items()}}
