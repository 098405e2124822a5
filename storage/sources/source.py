"""Opening a source: from paths or an object to its columns and partitions."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import pyarrow as pa

from scheffe.estimators.column import FLAG, Column
from scheffe.estimators.errors import InputError, suggest
from scheffe.estimators.labels import MOST_LABELS
from scheffe.estimators.methods.catalogue import METHODS
from scheffe.storage.sources.buffers import is_text
from scheffe.storage.sources.files import reading
from scheffe.storage.sources.filters import Junction, comparisons, parse_filters
from scheffe.storage.sources.keys import GroupKey
from scheffe.storage.sources.listed import SourceFile, TableVersion
from scheffe.storage.sources.listing import Listing, list_source
from scheffe.storage.sources.lists import is_list
from scheffe.storage.sources.matching import matches
from scheffe.storage.sources.members import Member, open_members
from scheffe.storage.sources.objects.recognising import object_table
from scheffe.storage.sources.partition import Conversion, Partition
from scheffe.storage.sources.request import Request
from scheffe.storage.sources.schema import (
    HoldsText,
    column_of_types,
    default_columns,
    first_values,
    sampled_type,
)
from scheffe.storage.sources.spelling import are_codes
from scheffe.storage.sources.table import Block
from scheffe.storage.sources.values import column_of, value_type

if TYPE_CHECKING:
    from dask.delayed import Delayed

_GRID_COLUMNS = METHODS["auto"].most_columns
"""In a fit of up to so many columns, digits with leading zeros are numbers, as they are in a fit of one."""


@dataclass(frozen=True)
class Source:
    """A table that is ready to be read, any number of times."""

    columns: tuple[Column, ...]
    partitions: "tuple[Partition | Delayed, ...]"
    """For a Dask collection, each is a `Delayed` that computes to a `Partition`."""
    files: tuple[SourceFile, ...]
    rows: int | None
    """Before any filter, if that is known without reading them."""
    locations: tuple[str, ...] = ()
    """The paths and patterns that it was opened by: absolute, and with no credentials."""
    by: tuple[GroupKey, ...] = ()
    tables: tuple[TableVersion, ...] = ()


class NoColumn(InputError):
    """A table lacks a column that was asked for."""

    def __init__(self, message: str, column: str = "") -> None:
        super().__init__(message)
        self.column = column


def open_source(source: object, request: Request) -> Source:
    """Describe a source from its listing, footers and headers, and refuse what is seen to be wrong.

    It is a path or a list of them, a `Listing`, or an object that holds rows.
    """
    parse_filters(request.where)
    source = listed(source)
    try:
        return _open(Tables.of(source, request))
    except InputError:
        # A key such as `a:1h` may be a column's own name.
        for key in (key for key in request.by if key.bucketed):
            with suppress(InputError):
                return open_source(source, _literal(request, [key.name]))
        raise


def listed(source: object) -> object:
    """The `Listing` of a path or a list of them, and any other source itself."""
    locations = source if isinstance(source, list | tuple) and source else [source]
    if all(isinstance(each, str | os.PathLike) for each in locations):
        return list_source(locations)  # type: ignore[arg-type]
    return source


def _literal(request: Request, names: Collection[str]) -> Request:
    """The request with some of its keys taken as columns' own names, and not as buckets of time."""
    return replace(
        request, by=tuple(GroupKey(key.name, key.name) if key.name in names else key for key in request.by)
    )


@dataclass(frozen=True)
class Tables:
    """A source's tables, opened for a request, before the columns to read are settled."""

    listing: Listing
    members: Sequence[Member]
    files: tuple[SourceFile, ...]
    request: Request
    where: Junction

    @classmethod
    def of(cls, source: object, request: Request) -> "Tables":
        """Open the tables of a `Listing`, or of an object that holds rows."""
        where = parse_filters(request.where)
        if not isinstance(source, Listing):
            found = cls(Listing((), ()), [Member(object_table(source))], (), request, where)
        else:
            names = _with_others(request.columns or (), request, where)
            found = cls(source, *open_members(source, request, where, names), request, where)
        types = found.members[0].types if found.members else {}
        named = [key.name for key in request.by if key.bucketed and key.name in types]
        return cls.of(source, _literal(request, named)) if named else found

    def blocks(self, columns: Sequence[str]) -> "Blocks":
        """The blocks that read some columns, and those that the groups, weights and filters need."""
        names = _with_others(columns, self.request, self.where)
        _check(self.members, names, self.request, self.where)
        return Blocks(self, names, [member.blocks(names) for member in self.members])


@dataclass(frozen=True)
class Blocks:
    """The blocks that read the columns `names` from a source's tables."""

    tables: Tables
    names: Sequence[str]
    blocks: Sequence[Sequence[Block]]
    """Each table's."""

    def describe(self, name: str) -> Column | None:
        """A column's type over all the tables, if any shows it."""
        return _describe(name, self.tables.members, self.blocks, self.names)

    def has_codes(self, name: str, padded: bool) -> bool:
        """Whether a column's first values are a few labels, though most are numbers: some are words, as in
        `5+`, or, if `padded`, digits with leading zeros."""
        member = self.tables.members[0]
        if not (member.table.textual or is_text(value_type(member.types[name]))):
            return False
        first = first_values(_arrays(name, member, self.blocks[0], self.names))
        texts = first.to_pylist() if is_text(first.type) else []
        return len(set(texts)) <= MOST_LABELS and are_codes(texts, padded)

    def source(self, conversion: Conversion) -> Source:
        """The source that converts its columns as given, with the groups, weights and filters asked for."""
        tables, names = self.tables, self.names
        members, request, listing = tables.members, tables.request, tables.listing
        keys = tuple(_timed(key, self.describe(key.column)) if key.bucketed else key for key in request.by)
        as_text = frozenset(key.name for key in keys if _labels_differ(members, key.column))
        conversion = replace(
            conversion, by=keys, design=request.design, where=tables.where, text_keys=as_text
        )
        partitions = tuple(
            member.partition(block, conversion, names)
            for member, own in zip(members, self.blocks, strict=True)
            for block in own
            if not member.pruned
        )
        rows = [None if member.unnest else member.table.rows for member in members]
        counted = None not in rows and not any(file.pruned for file in tables.files)
        total = sum(filter(None, rows)) if counted else None
        versions = tuple(lake.version(names) for lake in listing.lakes)
        return Source(conversion.columns, partitions, tables.files, total, listing.locations, keys, versions)


def _with_others(columns: Sequence[str], request: Request, where: Junction) -> list[str]:
    """Some columns, and then those that the groups, the design and the filters need."""
    others = (*request.key_columns, *request.design, *(each.column for each in comparisons(where)))
    return list(dict.fromkeys([*columns, *(name for name in others if name is not None)]))


def _open(tables: Tables) -> Source:
    if not tables.members:
        return Source(tables.request.expected, (), tables.files, 0, by=tables.request.by)
    blocks, columns = chosen_columns(tables)
    return blocks.source(Conversion(columns))


def chosen_columns(tables: Tables, others: Sequence[str] = ()) -> tuple[Blocks, tuple[Column, ...]]:
    """The columns that the request means, and the blocks that read them and some others."""
    members, request = tables.members, tables.request
    chosen = request.columns or default_columns([member.table for member in members], request)
    if any(is_list(member.types.get(name)) for member in members for name in chosen):
        tables = replace(tables, members=[replace(member, unnest=True) for member in members])
    blocks, expected = tables.blocks([*chosen, *others]), {column.name: column for column in request.expected}

    def column(name: str) -> Column:
        if name in expected and expected[name].labels is not None:
            return expected[name]
        try:
            if request.labelled and len(chosen) > 1 and blocks.has_codes(name, len(chosen) > _GRID_COLUMNS):
                return Column(name, "integer", labels=())
            return blocks.describe(name) or expected.get(name, Column(name))
        except HoldsText as error:
            if name in expected and expected[name].limits == FLAG:
                return expected[name]
            if request.labelled and len(chosen) > 1:
                return Column(name, "integer", labels=())
            # A CSV file's only column of text may be all its fields, under the wrong delimiter.
            meant = request.columns is not None or not members[0].table.textual
            raise HoldsText(str(error), error.column, meant and len(chosen) == 1) from None

    return blocks, tuple(map(column, chosen))


def _timed(key: GroupKey, column: Column | None) -> GroupKey:
    """A bucketed key with the type of its column, which is `None` if no value shows it."""
    column = column or key.time or Column(key.column, "timestamp", "us")
    if column.kind not in ("timestamp", "date"):
        raise InputError(
            f'`by` can put only times and dates in buckets, and "{key.column}" holds {column.kind} values.'
        )
    if column.kind == "date" and key.seconds % 86_400:
        raise InputError(
            f'"{key.column}" holds dates, so a bucket must be whole days, as in {key.column}:1d.'
        )
    return replace(key, time=column)


def _labels_differ(members: Sequence[Member], name: str) -> bool:
    """Whether a column of labels is text in some tables and not in others."""
    texts = {
        (each.table.textual and name in each.table.types) or is_text(value_type(each.types[name]))
        for each in members
    }
    return len(texts) > 1


def _check(members: Sequence[Member], names: Sequence[str], request: Request, where: Junction) -> None:
    """Refuse a column that some table lacks, or whose type cannot do what is asked of it."""
    for member in members:
        types, title = member.types, member.table.title
        for name in names:
            if name not in types:
                holder = next((each.table.title for each in members if name in each.types), None)
                advice = (
                    f"It is in {holder}: leave out the files that lack it."
                    if holder
                    else suggest(name, types)
                )
                if member.table.textual and len(types) == 1:
                    advice += " If its fields were not told apart, set the delimiter option."
                raise NoColumn(f'No column "{name}" in {title}. {advice}', name)
        design = request.design
        for name in filter(None, (*request.key_columns, design.cluster)):
            if pa.types.is_nested(value_type(types[name])):
                raise InputError(f'Column "{name}" of {title} is of type {types[name]}, not labels.')
        for own, what in ((design.weight, "weights"), (design.censored, "flags")):
            if own is not None:
                datatype = value_type(types[own])
                column = column_of(own, datatype)
                if column.temporal if column else not (is_text(datatype) or pa.types.is_null(datatype)):
                    raise InputError(f'Column "{own}" of {title} is of type {datatype}, not {what}.')
    for each in comparisons(where):
        if not each.quoted and each.value in members[0].types and not each.value[:1].isdigit():
            raise InputError(
                f'A filter compares "{each.column}" with the column "{each.value}", but it needs a value. '
                f"If you mean the text, write '{each.value}'."
            )
        stored = {member.types[each.column] for member in members if not member.table.textual}
        for datatype in stored:
            if not is_text(value_type(datatype)):
                matches(each, {each.column: pa.nulls(1, value_type(datatype))})


def _arrays(name: str, member: Member, blocks: Sequence[Block], names: Sequence[str]) -> Iterator[pa.Array]:
    for block in blocks:
        made = member.partition(block, Conversion(()), names)
        partition = made if isinstance(made, Partition) else made.compute()
        with reading(partition.title), closing(partition.batches()) as batches:
            yield from (batch[name] for batch in batches)


def _describe(
    name: str, members: Sequence[Member], blocks: Sequence[Sequence[Block]], names: Sequence[str]
) -> Column | None:
    """A column's type over all the tables, if any shows it. Values are read only if the types do not tell."""
    types: dict[pa.DataType, str] = {}
    for index, member in enumerate(members):
        datatype, title = value_type(member.types[name]), member.table.title
        if is_text(datatype) or (
            pa.types.is_null(datatype) and not any(map(partial(column_of, name), types))
        ):
            datatype = sampled_type(name, first_values(_arrays(name, member, blocks[index], names)), title)
        types.setdefault(datatype, title)
    return None if all(map(pa.types.is_null, types)) else column_of_types(name, types)
