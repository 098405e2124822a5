"""Parquet files, in runs of the row groups that a filter does not rule out."""

from collections import Counter
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from scheffe.estimators.arrays import Ints
from scheffe.estimators.errors import InputError
from scheffe.storage.locations import is_local
from scheffe.storage.sources.buffers import from_numpy, from_texts, is_text, to_numpy, valid
from scheffe.storage.sources.entry import Entry, TableColumn
from scheffe.storage.sources.fields import Leaf, chosen, field_id, leaves, pandas_metadata, secondary
from scheffe.storage.sources.files import File
from scheffe.storage.sources.filters import Comparison, Junction
from scheffe.storage.sources.lists import element_type
from scheffe.storage.sources.matching import may_lie_between, may_match
from scheffe.storage.sources.table import Batch, Block, Table, chunk_rows, partition_rows
from scheffe.storage.sources.values import value_type

_PHYSICAL = {"INT32": "i4", "INT64": "i8", "FLOAT": "f4", "DOUBLE": "f8", "BOOLEAN": "?"}
_JULIAN_EPOCH = -2_440_588 * 86_400 * 10**6
"""INT96 counts days from here, in microseconds since 1970."""
_UNSIGNED_EXCESS = (2**32 * 86_400 * 10**6 + 2**64 // 1000 + 2**63) % 2**64 - 2**63
"""What Arrow adds to a time by reading its negative day and nanoseconds as unsigned."""
_CODED_BYTES = 4
"""Plain text takes this for each value's length alone, so a column that takes less is in a dictionary."""
_ROW_NUMBER = "\0"
"""The name of a column that no file stores. It counts the rows when only keys are wanted."""


@dataclass(frozen=True)
class _Columns:
    """What to read from each run of a file."""

    stored: Mapping[str, Leaf]
    ranges: Mapping[str, tuple[int, int]]
    """The first value and the step of each column that follows from a row's position."""
    coded: list[str]
    """The labels to read as they are stored, in a dictionary."""
    batch_rows: int
    int96: list[str]


def parquet_table(entry: Entry, where: Junction, keys: Sequence[str]) -> Table:
    """The table that a file's footer describes. A file of a Delta or Iceberg table has that one's columns."""
    with entry.file.open() as stream:
        parquet = _open(stream)
        footer, schema = parquet.metadata, parquet.schema_arrow
    stored, ranges = _leaves(schema.serialize().to_pybytes()), {_ROW_NUMBER: (0, 1)}
    if entry.logged is None:
        indexes = [each for each in pandas_metadata(schema, "index_columns") if each.get("name")]
        ranges |= {
            each["name"]: (each["start"], each["step"])
            for each in indexes
            if each["name"] not in stored
            and len(range(each["start"], each["stop"], each["step"])) == footer.num_rows
        }
    else:
        columns = {name: own for name, own in entry.logged.columns.items() if name not in entry.keys}
        stored = _as_in_table(stored, columns)
    deleted = entry.logged.deleted() if entry.logged and entry.logged.deleted else np.empty(0, np.int64)

    def judge(group: pq.RowGroupMetaData, comparison: Comparison) -> bool:
        leaf = stored.get(comparison.column)
        if leaf is None or leaf.spell or leaf.lists or pa.types.is_nested(leaf.type):
            return True
        ends = _ends(group.column(leaf.index).statistics, leaf)
        return ends is None or may_lie_between(comparison, ends)

    groups = [footer.row_group(index) for index in range(footer.num_row_groups)]
    starts = np.cumsum([0, *(group.num_rows for group in groups)]).tolist()
    passing = [
        g for g, group in enumerate(groups) if group.num_rows and may_match(where, partial(judge, group))
    ]

    def repeats(leaf: Leaf) -> bool:
        chunks = (groups[index].column(leaf.index) for index in passing)
        return sum(each.total_uncompressed_size - _CODED_BYTES * each.num_values for each in chunks) < 0

    def split(names: tuple[str, ...]) -> list[Block]:
        wanted, times = chosen(stored, names), Counter(schema.names)
        if twice := [name for name, leaf in wanted.items() if times[leaf.path[0]] > 1]:
            raise InputError(f'Two columns are named "{twice[0]}". Rename one.')
        # Older pyarrow cannot read a nested field as a dictionary across row groups.
        flat = {
            name: leaf for name, leaf in wanted.items() if not (leaf.lists or leaf.path[1:] or leaf.spell)
        }
        texts = {name: leaf for name, leaf in flat.items() if is_text(value_type(leaf.type))}
        coded = [leaf.path[0] for name, leaf in texts.items() if name in keys or repeats(leaf)]
        elements = [
            sum(own.column(leaf.index).num_values for own in groups) for leaf in wanted.values() if leaf.lists
        ]
        batch_rows = max(1, chunk_rows(len(names)) * starts[-1] // max([starts[-1], *elements, 1]))
        int96 = [
            name for name, leaf in wanted.items() if footer.schema.column(leaf.index).physical_type == "INT96"
        ]
        numbered = {name: ranges[name] for name in names if name in ranges}
        plan = _Columns(wanted, numbered, coded, batch_rows, int96)
        return [
            partial(_read, entry.file, run, plan, _among(deleted, starts[min(run)], starts[max(run) + 1]))
            for run in _runs(passing, starts, partition_rows(len(names)))
        ]

    indexed = {name: pa.int64() for name in ranges if name != _ROW_NUMBER}
    types = {name: leaf.column_type for name, leaf in stored.items()} | indexed
    rows, unnamed = starts[-1] - len(deleted), secondary(stored) | set(indexed)
    return Table(entry.file.listed.path, types, rows, split, secondary=unnamed, counter=_ROW_NUMBER)


def _runs(groups: Sequence[int], starts: Sequence[int], most: int) -> list[dict[int, int]]:
    """Some row groups in runs of about `most` rows, each with the first row of each of its groups."""
    runs: list[dict[int, int]] = []
    for index in groups:
        if not runs or starts[index + 1] - starts[next(iter(runs[-1]))] > most:
            runs.append({})
        runs[-1][index] = starts[index]
    return runs


@lru_cache(16)
def _leaves(schema: bytes) -> Mapping[str, Leaf]:
    """Files of one schema share their fields, so that a task's description holds them once."""
    return leaves(pa.ipc.read_schema(pa.py_buffer(schema)))


def _open(stream: Any, **options: Any) -> pq.ParquetFile:
    # As nanoseconds, Spark's INT96 times would wrap around outside the years 1677 to 2262.
    return pq.ParquetFile(stream, coerce_int96_timestamp_unit="us", **options)


def _as_in_table(stored: Mapping[str, Leaf], columns: Mapping[str, TableColumn]) -> dict[str, Leaf]:
    """Those of a table's columns that a file has: by field id if both have ids, and otherwise by name."""
    by_id = {number: leaf for leaf in stored.values() if (number := field_id(leaf.fields[-1])) is not None}
    # Spark takes names in any letter case.
    by_path = {tuple(map(str.lower, leaf.path)): leaf for leaf in stored.values()}
    by_path |= {leaf.path: leaf for leaf in stored.values()}
    found = {}
    for name, column in columns.items():
        paths = [*column.names, *(tuple(map(str.lower, path)) for path in column.names)]
        by_name = next((by_path[path] for path in paths if path in by_path), None)
        if leaf := by_id.get(column.id) if by_id and column.id is not None else by_name:
            found[name] = leaf if leaf.spell else leaf.meaning(element_type(column.type))
    return found


def _among(positions: Ints, first: int, past: int) -> Ints:
    return positions[slice(*np.searchsorted(positions, [first, past]))]


def _read(
    file: File, run: Mapping[int, int], columns: _Columns, deleted: Ints
) -> Generator[Batch, None, None]:
    with file.open() as stream:
        # A small buffer streams the pages. Without one, or with pre-buffering, whole row groups are held.
        parquet = _open(
            stream,
            pre_buffer=False,
            buffer_size=1 << 14 if is_local(file.filesystem) else 1 << 23,
            read_dictionary=columns.coded,
            page_checksum_verification=True,
        )
        prefixes = list(dict.fromkeys(_prefix(leaf) for leaf in columns.stored.values()))
        # A row's position is known only if no row group before it in the read is left out.
        unbroken = max(run) - min(run) < len(run) or not (columns.ranges or len(deleted))
        for groups in [list(run)] if unbroken else [[index] for index in run]:
            past = run[groups[0]]
            for read in parquet.iter_batches(columns.batch_rows, groups, prefixes, use_threads=False):
                first, past = past, past + read.num_rows
                batch = {name: leaf.take(read.column(leaf.path[0])) for name, leaf in columns.stored.items()}
                batch |= {name: _unwrapped(batch[name]) for name in columns.int96}
                for name, (start, step) in columns.ranges.items():
                    batch[name] = from_numpy(start + step * np.arange(first, past))
                if len(own := _among(deleted, first, past)):
                    kept = np.ones(read.num_rows, bool)
                    kept[own - first] = False
                    batch = {name: array.filter(from_numpy(kept)) for name, array in batch.items()}
                yield batch


def _unwrapped(times: pa.Array) -> pa.Array:
    """INT96 times, with those put right that overflowed as Spark wrote them: from about the year 285,600."""
    if not pa.types.is_timestamp(times.type) or times.type.unit != "us":
        return times
    ticks = to_numpy(times).view(np.int64)
    if not (wrapped := ticks < _JULIAN_EPOCH).any():
        return times
    mended = np.where(wrapped, ticks - _UNSIGNED_EXCESS, ticks)
    return from_numpy(np.ma.masked_array(mended, ~valid(times))).view(times.type)


def _prefix(leaf: Leaf) -> str:
    """What pyarrow selects a leaf by. It stops at a list, whose levels writers name differently."""
    structs = next((at for at, field in enumerate(leaf.fields) if not pa.types.is_struct(field.type)), None)
    return ".".join(leaf.path if structs is None else leaf.path[: structs + 1])


def _ends(statistics: pq.Statistics | None, leaf: Leaf) -> pa.Array | None:
    """A row group's least and greatest values, where the footer has them in a form that can be trusted."""
    if statistics is None or not statistics.has_min_max:
        return None
    raw, datatype = [statistics.min_raw, statistics.max_raw], value_type(leaf.fields[-1].type)
    if is_text(datatype):
        try:
            return leaf.typed(from_texts([each.decode() for each in raw]))
        except UnicodeDecodeError:
            return None
    # Old writers ordered a decimal's bytes wrongly, and pyarrow does not show a file's declared order.
    dtype = _PHYSICAL.get(statistics.physical_type)
    if dtype is None or isinstance(datatype, pa.BaseExtensionType) or np.isnan(raw).any():
        return None
    if pa.types.is_decimal(datatype):
        return from_numpy(np.array([each / 10**datatype.scale for each in raw]))
    ends = from_numpy(np.array(raw, dtype))
    if ends.type.bit_width == datatype.bit_width:
        return leaf.typed(ends.view(datatype))
    return ends if pa.types.is_integer(datatype) else None
