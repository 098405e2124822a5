"""A listed file, with what its path or its table's log says of it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import pyarrow as pa

from scheffe.estimators.arrays import Ints
from scheffe.storage.sources.files import File
from scheffe.storage.sources.table import Batch


@dataclass(frozen=True)
class TableColumn:
    """A column of a Delta or Iceberg table, and how to find it in a file."""

    type: pa.DataType
    """For a field that lies within a list, a list of its type."""
    names: tuple[tuple[str, ...], ...]
    """The paths that it may have in a file without field ids."""
    id: int | None = None
    default: pa.Array | None = None
    """Its one value in the files that were written before it was added, if that is not null."""


@dataclass(frozen=True)
class Logged:
    """What a table's log says of one of its files."""

    columns: Mapping[str, TableColumn]
    rows: int | None
    """The number of its rows that are not deleted, if the log has that."""
    deleted: Callable[[], Ints] | None = None
    """Reads the positions of its deleted rows, in order."""
    bounds: Callable[[str], pa.Array | None] | None = None
    """Two values that a column's lie between, if the log has them."""


@dataclass(frozen=True)
class Entry:
    """One file of a `Listing`."""

    file: File
    format: str | None = None
    """Its format, such as "Parquet", if the listing found that out."""
    keys: Batch = field(default_factory=dict)
    """The one value of each of its Hive keys and partition columns."""
    logged: Logged | None = None
