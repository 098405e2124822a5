"""The form that every file and object takes before its rows are read."""

from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

import pyarrow as pa

if TYPE_CHECKING:
    from dask.delayed import Delayed

CHUNK_ROWS = 1 << 18
"""The most rows that are converted and counted at once."""
PARTITION_ROWS = 1 << 22
"""About the most rows that one task reads."""
_CHUNK_VALUES, _PARTITION_VALUES = 1 << 21, 1 << 24
"""With many columns, these limits over all of them come first."""
_FEWEST_ROWS = 1 << 12
"""In a chunk of fewer rows, each column's calls would take longer than its rows."""


def chunk_rows(columns: int) -> int:
    """The rows in a chunk of so many columns."""
    return min(CHUNK_ROWS, max(_CHUNK_VALUES // max(columns, 1), _FEWEST_ROWS))


def partition_rows(columns: int) -> int:
    """The rows in a partition of so many columns."""
    return min(PARTITION_ROWS, _PARTITION_VALUES // max(columns, 1))


Batch = dict[str, pa.Array]
"""Columns of one length, by name."""

Reader = Callable[[], Generator[Batch, None, None]]
"""Reads a block's rows. It can be pickled, and called any number of times."""


Block: TypeAlias = "Reader | Delayed"
"""A run of a table's rows that one task reads."""


@dataclass(frozen=True)
class Table:
    """One file, or one object in memory."""

    title: str
    """What messages call it."""
    types: Mapping[str, pa.DataType]
    """By column. For a column of text, the type that its first values spell."""
    rows: int | None
    split: Callable[[tuple[str, ...]], Sequence[Block]]
    """The blocks that read the named columns, without those known to be empty."""
    array: bool = False
    """Whether all the columns are meant when none is named."""
    textual: bool = False
    """Whether every value comes as text, whatever `types` says."""
    decimal: str | None = None
    """The decimal mark of numbers that come as text, if it is known."""
    secondary: frozenset[str] = frozenset()
    """Columns that are never meant unless they are named: coordinates, and the levels of an index."""
    counter: str | None = None
    """A column to read for the number of rows alone. By default it is the first."""
    spelled_text: frozenset[str] = frozenset()
    """If it is textual, the columns that a profile reads as text, though they may be mostly numbers."""
