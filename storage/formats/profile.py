"""What scheffe needs to rebuild a profile exactly, beyond the variables that users read.

Each column is packed as a single fit is. The columns' arrays of one name are then laid end to end, so that
the number of files does not grow with theirs.
"""

from collections.abc import Sequence
from dataclasses import fields
from math import prod

import numpy as np

from scheffe.estimators.chunk import Strings
from scheffe.estimators.counting.tally import Tally
from scheffe.estimators.fit import Fit
from scheffe.estimators.labels import Label
from scheffe.estimators.profiles.categories import CategoryCounts, CategoryTally
from scheffe.estimators.profiles.ranks import RankTables
from scheffe.estimators.profiles.table import ColumnTally, TableTally, Unreadable, presence
from scheffe.storage.formats.format_2 import (
    Arrays,
    Read,
    as_bytes,
    from_bytes,
    pack_fits,
    pack_tally,
    unpack_fits,
    unpack_tally,
)
from scheffe.storage.provenance import Provenance
from scheffe.storage.report import Document
from scheffe.storage.sources.listed import SourceFile

_ENTRY_ARRAYS = [each.name for each in fields(CategoryCounts) if each.name not in ("names", "unit")]
_RANK_ARRAYS = ("tables", "products", "squares")


def pack_table(tally: TableTally, provenance: Provenance) -> Arrays:
    """The arrays of the group `tally`."""
    described = [_describe(name, column) for name, column in tally.columns.items()]
    return {
        **pack_tally(tally.whole, provenance, None),
        "tally/table": as_bytes({"columns": described, "paired": tally.ranks.names}),
        **{f"tally/ranks/{name}": getattr(tally.ranks, name) for name in _RANK_ARRAYS},
        **_end_to_end("tally", [_pack_column(column) for column in tally.columns.values()]),
    }


def unpack_table(read: Read, files: Sequence[SourceFile]) -> tuple[TableTally, Provenance]:
    """The inverse of `pack_table`."""
    index, (whole, provenance, _) = from_bytes(read("tally/table")), unpack_tally(read, files)
    pairs = zip(index["columns"], _apart("tally", read), strict=True)
    columns = {described["name"]: _unpack_column(described, arrays) for described, arrays in pairs}
    ranks = RankTables(tuple(index["paired"]), *(read(f"tally/ranks/{name}") for name in _RANK_ARRAYS))
    return TableTally(whole, columns, ranks), provenance


def pack_table_fits(fits: dict[str, dict[Label, Fit]], tally: TableTally) -> Arrays:
    """The arrays of the group `state`."""
    packed = [
        pack_fits(fits[name], column) if isinstance(column, Tally) and fits.get(name) else {}
        for name, column in tally.columns.items()
    ]
    return _end_to_end("state", packed)


def unpack_table_fits(read: Read, tally: TableTally) -> dict[str, dict[Label, Fit]]:
    """The inverse of `pack_table_fits`."""
    return {
        name: unpack_fits(arrays.__getitem__, column)
        for (name, column), arrays in zip(tally.columns.items(), _apart("state", read), strict=True)
        if isinstance(column, Tally) and arrays
    }


def _describe(name: str, column: ColumnTally) -> Document:
    if isinstance(column, CategoryTally):
        return {"name": name, "identifier": column.identifier}
    return {"name": name} | ({"unreadable": column.reason} if isinstance(column, Unreadable) else {})


def _pack_column(column: ColumnTally) -> Arrays:
    if isinstance(column, Unreadable):
        return {}
    arrays = pack_tally(presence(column), Provenance(), None)
    if isinstance(column, CategoryTally):
        counts = column.counts
        own = {name: getattr(counts, name) for name in _ENTRY_ARRAYS} | counts.names._asdict()
        own |= {} if column.counted_distinct is None else {"distinct": column.counted_distinct}
        arrays |= {f"tally/text_{name}": array for name, array in own.items()}
    return arrays


def _unpack_column(described: Document, arrays: Arrays) -> ColumnTally:
    if "unreadable" in described:
        return Unreadable(described["unreadable"])
    tally = unpack_tally(arrays.__getitem__, ())[0]
    if "identifier" not in described:
        return tally
    names = Strings(*(arrays[f"tally/text_{name}"] for name in Strings._fields))
    entries = {name: arrays[f"tally/text_{name}"] for name in _ENTRY_ARRAYS}
    counts = CategoryCounts(**entries, names=names, unit=tally.weight_unit)
    return CategoryTally(tally, counts, described["identifier"], arrays.get("tally/text_distinct"))


def _end_to_end(group: str, columns: Sequence[Arrays]) -> Arrays:
    """The arrays of some columns, all in one group, as one array a name and an index of their shapes."""
    keys = dict.fromkeys(key for own in columns for key in own)
    shapes = [{key: array.shape for key, array in own.items()} for own in columns]
    return {f"{group}/shapes": as_bytes(shapes)} | {
        _among_columns(key): np.concatenate([own[key].ravel() for own in columns if key in own])
        for key in keys
    }


def _apart(group: str, read: Read) -> list[Arrays]:
    """The inverse of `_end_to_end`: each column's own arrays."""
    columns, taken = list[Arrays](), dict[str, int]()
    for shapes in from_bytes(read(f"{group}/shapes")):
        columns.append(own := {})
        for key, shape in shapes.items():
            first = taken.get(key, 0)
            taken[key] = first + prod(shape)
            own[key] = read(_among_columns(key))[first : taken[key]].reshape(shape)
    return columns


def _among_columns(key: str) -> str:
    return key.replace("/", "/columns/")
