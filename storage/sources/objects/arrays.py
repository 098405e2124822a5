"""Tables whose columns are arrays that can be sliced: NumPy's, Arrow's, Zarr's and Dask's."""

import math
from collections.abc import Generator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from scheffe.estimators.errors import InputError
from scheffe.storage.sources.buffers import from_numpy
from scheffe.storage.sources.table import Batch, Block, Reader, Table, chunk_rows, partition_rows

_MOST_COLUMNS = 10_000
"""An array with more columns is refused, as it is probably transposed."""
FieldIndex = str | slice | tuple[slice, int]
"""What takes one column out of an array: a record's field, all of a vector, or a column of a matrix."""


@dataclass(frozen=True)
class Held:
    """A reader of columns that are in memory."""

    columns: Mapping[str, Any]
    """NumPy arrays, or Arrow's chunked arrays."""

    def __call__(self) -> Generator[Batch, None, None]:
        step = chunk_rows(len(self.columns))
        for start in range(0, len(next(iter(self.columns.values()))), step):
            yield {name: _arrow(each[start : start + step]) for name, each in self.columns.items()}

    def __reduce__(self) -> tuple[type["Held"], tuple[Mapping[str, Any]]]:
        # Pickling a slice of an Arrow array would send the whole array.
        columns = {
            name: pa.chunked_array([pa.concat_arrays(each.chunks)]) if getattr(each, "chunks", None) else each
            for name, each in self.columns.items()
        }
        return Held, (columns,)


def held_blocks(columns: Mapping[str, Any]) -> list[Block]:
    """Blocks of columns that are in memory."""
    rows = len(next(iter(columns.values())))
    step = partition_rows(len(columns)) // 2
    return [
        Held({name: each[start : start + step] for name, each in columns.items()})
        for start in range(0, rows, step)
    ]


def array_fields(shape: tuple[int, ...], dtype: np.dtype[Any]) -> dict[str, FieldIndex]:
    """An array's columns by name, each as the index that takes it out of a run of rows."""
    if dtype.names and len(shape) == 1:
        return {name: name for name in dtype.names}
    if len(shape) not in (1, 2) or dtype.names:
        raise InputError(f"An array must have the shape (rows,) or (rows, columns), not {shape}.")
    if len(shape) == 1:
        return {"x": np.s_[:]}
    if not 0 < shape[1] <= _MOST_COLUMNS:
        raise InputError(
            f"An array of shape {shape} has {shape[1]:,} columns. Rows come first: transpose it?"
        )
    return {f"x{index}": np.s_[:, index] for index in range(shape[1])}


def arrow_type(dtype: np.dtype[Any]) -> pa.DataType:
    """The type of a NumPy column. Objects count as text until their values are seen."""
    if dtype.kind in "cV":
        return pa.binary(dtype.itemsize)
    return from_numpy(np.empty(0, dtype)).type if dtype.kind in "biufMm" else pa.string()


def array_table(array: Any, title: str) -> Table:
    """A NumPy or Dask array of shape (n,) or (n, d), or of records."""
    columns = {name: array[index] for name, index in array_fields(array.shape, array.dtype).items()}
    types = {name: arrow_type(each.dtype) for name, each in columns.items()}

    def split(names: tuple[str, ...]) -> list[Block]:
        return column_blocks({name: columns[name] for name in names})

    rows = None if math.isnan(array.shape[0]) else array.shape[0]
    return Table(title, types, rows, split, array=not array.dtype.names)


def column_blocks(columns: Mapping[str, Any]) -> list[Block]:
    """Blocks of NumPy or Dask arrays. Dask's are its own chunks, not yet computed."""
    lazy = [each for each in columns.values() if not isinstance(each, np.ndarray)]
    if not lazy:
        return held_blocks(columns)
    import dask.array
    from dask.delayed import delayed

    sizes = lazy[0].chunks[0]
    known = not any(map(math.isnan, sizes))
    arrays = [dask.array.asanyarray(each).rechunk((sizes,)) if known else each for each in columns.values()]
    hold = delayed(partial(_hold, tuple(columns)))
    pieces = zip(*(each.to_delayed() for each in arrays), strict=True)
    return [hold(*piece) for piece, size in zip(pieces, sizes, strict=False) if size]


def _hold(names: tuple[str, ...], *arrays: Any) -> Reader:
    return Held(dict(zip(names, arrays, strict=True)))


def _arrow(values: Any) -> pa.Array:
    if isinstance(values, np.ndarray):
        return from_numpy(values)
    return values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
