"""The tables that a source is made of, without the files that a filter rules out unopened."""

from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import pyarrow as pa

from scheffe.estimators.errors import InputError
from scheffe.storage.sources.entry import Entry
from scheffe.storage.sources.files import File, reading
from scheffe.storage.sources.filters import Comparison, Junction, comparisons
from scheffe.storage.sources.folders import REMOTE_THREADS
from scheffe.storage.sources.listed import SourceFile
from scheffe.storage.sources.listing import Listing
from scheffe.storage.sources.lists import element_type
from scheffe.storage.sources.matching import matches, may_lie_between, may_match
from scheffe.storage.sources.naming import named_format
from scheffe.storage.sources.objects.stored import npy_table, open_zarr
from scheffe.storage.sources.partition import Conversion, Partition
from scheffe.storage.sources.request import Request
from scheffe.storage.sources.table import Batch, Block, Table

if TYPE_CHECKING:
    from dask.delayed import Delayed

_MANY_FILES = 100
"""From this many local files on, their footers are read side by side."""


@dataclass(frozen=True)
class Member:
    """One of a source's tables, with the columns that it does not store."""

    table: Table
    file: File | None = None
    """Its file, if that could change while it is read."""
    keys: Batch = field(default_factory=dict)
    pruned: bool = False
    """Whether no row can pass the filter, so that it only shows the columns' types."""
    unnest: bool = False
    """Whether the elements of its lists are the rows."""

    @cached_property
    def types(self) -> Mapping[str, pa.DataType]:
        types = {name: key.type for name, key in self.keys.items()} | dict(self.table.types)
        return {name: element_type(each) for name, each in types.items()} if self.unnest else types

    def blocks(self, names: Sequence[str]) -> Sequence[Block]:
        """The blocks that read some columns."""
        # If only keys are wanted, some other column must still count the rows.
        stored = tuple(name for name in names if name in self.table.types)
        with reading(self.table.title):
            return self.table.split(stored or (self.table.counter or next(iter(self.table.types)),))

    def partition(self, block: Block, conversion: Conversion, names: Sequence[str]) -> "Partition | Delayed":
        """One of its blocks as a partition, which is delayed if the block is."""
        make = partial(
            Partition,
            conversion=conversion,
            title=self.table.title,
            file=self.file,
            keys={
                name: key for name, key in self.keys.items() if name in names and name not in self.table.types
            },
            decimal=self.table.decimal,
            unnest=self.unnest,
            textual=self.table.textual,
        )
        if not hasattr(block, "dask"):
            return make(block)
        from dask.delayed import delayed

        lazy: Delayed = delayed(make, pure=False)(block)
        return lazy


def open_members(
    listing: Listing, request: Request, where: Junction, names: Sequence[str]
) -> tuple[list[Member], tuple[SourceFile, ...]]:
    """The tables of the files that may hold wanted rows, and all the files, with the others marked."""
    if not (entries := listing.entries):
        return [], ()
    opened: dict[int, Member | None] = {}
    # A file's own column comes before a Hive key of the same name, which then says nothing of its values.
    filtered, shadowed = {each.column for each in comparisons(where)}, set[str]()
    while True:
        kept = {
            at for at, entry in enumerate(entries) if may_match(where, partial(_may_pass, entry, shadowed))
        }
        # Even if no file can pass, one must tell the columns' types.
        new = sorted((kept or {0}) - opened.keys())
        local = "://" not in entries[0].file.listed.path and len(new) < _MANY_FILES
        with ThreadPoolExecutor(1 if local else REMOTE_THREADS) as pool:
            found = pool.map(partial(_member, request, where, names), [entries[at] for at in new])
            opened |= dict(zip(new, found, strict=True))
        own = {
            name
            for at, member in opened.items()
            for name in filtered & entries[at].keys.keys()
            if member and name in member.table.types
        }
        if own <= shadowed:
            break
        shadowed |= own
    members = [replace(member, pruned=at not in kept) for at in sorted(kept or {0}) if (member := opened[at])]
    if not members and not listing.partial:
        raise InputError(f"{entries[0].file.listed.path} is empty: it has no header and no rows.")
    files = listing.files
    return members, tuple(own if at in kept else replace(own, pruned=True) for at, own in enumerate(files))


def _may_pass(entry: Entry, shadowed: Collection[str], comparison: Comparison) -> bool:
    if comparison.column in entry.keys:
        return comparison.column in shadowed or bool(matches(comparison, entry.keys)[0])
    ends = entry.logged.bounds(comparison.column) if entry.logged and entry.logged.bounds else None
    return ends is None or may_lie_between(comparison, ends)


def _member(request: Request, where: Junction, names: Sequence[str], entry: Entry) -> Member | None:
    with reading(entry.file.title):
        table = _table(entry, request, where, [name for name in names if name not in entry.keys])
    if table is None:
        return None
    if entry.logged is None:
        return Member(table, entry.file, entry.keys)
    # A table's files never change, and those written before a column was added do not have it.
    lacking = {
        name: pa.nulls(1, column.type) if column.default is None else column.default
        for name, column in entry.logged.columns.items()
        if name not in table.types
    }
    return Member(table, None, lacking | entry.keys)


def _table(entry: Entry, request: Request, where: Junction, names: Sequence[str]) -> Table | None:
    match entry.format or named_format(entry.file):
        case "Parquet":
            from scheffe.storage.sources.parquet import parquet_table

            return parquet_table(entry, where, request.key_columns)
        case "npy":
            return npy_table(entry.file)
        case "Zarr":
            return open_zarr(entry.file)
    from scheffe.storage.sources.csv.delimited import csv_table

    return csv_table(entry.file, request, where, names)
