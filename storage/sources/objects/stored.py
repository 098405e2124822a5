"""Arrays on disk: `.npy` files and Zarr stores, read a run of rows at a time."""

import math
from collections.abc import Generator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from scheffe.estimators.errors import InputError
from scheffe.storage.locations import is_local, redact
from scheffe.storage.sources.files import File
from scheffe.storage.sources.objects.arrays import Held, array_fields, arrow_type
from scheffe.storage.sources.objects.variables import SLAB_ROWS, decoding_chunks, xarray_table
from scheffe.storage.sources.table import CHUNK_ROWS, PARTITION_ROWS, Batch, Block, Table

_READ_BYTES = 1 << 24
"""The most bytes of a `.npy` file that are read at once, unless one row is longer."""


def npy_table(file: File) -> Table:
    """The array that a `.npy` file's header describes."""
    with file.open() as stream:
        try:
            old = np.lib.format.read_magic(stream) == (1, 0)
            read_header = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
            shape, by_column, dtype = read_header(stream)
        except ValueError as error:
            raise InputError(f"It is not a .npy file ({error}).") from None
        offset = stream.tell()
    if dtype.hasobject:
        raise InputError("It holds pickled objects, which are not safe to load. Save an array of numbers.")
    if file.listed.size < offset + math.prod(shape) * dtype.itemsize:
        raise InputError(f"It is cut short: its header promises the shape {shape}.")
    fields = array_fields(shape, dtype)

    def split(names: tuple[str, ...]) -> list[Block]:
        read = partial(
            _read_npy, file, offset, shape, by_column, dtype, {name: fields[name] for name in names}
        )
        return [partial(read, start) for start in range(0, shape[0], PARTITION_ROWS)]

    types = {name: arrow_type(dtype[name] if dtype.names else dtype) for name in fields}
    return Table(file.listed.path, types, shape[0], split, array=not dtype.names)


def _read_npy(
    file: File,
    offset: int,
    shape: tuple[int, ...],
    by_column: bool,
    dtype: np.dtype[Any],
    fields: Mapping[str, Any],
    first: int,
) -> Generator[Batch, None, None]:
    width, last = math.prod(shape[1:]), min(first + PARTITION_ROWS, shape[0])
    step = max(1, min(CHUNK_ROWS, _READ_BYTES // (width * dtype.itemsize)))
    with file.open() as stream:

        def items(start: int, count: int) -> Any:
            stream.seek(offset + start * dtype.itemsize)
            return np.frombuffer(stream.read(count * dtype.itemsize), dtype, count)

        for start in range(first, last, step):
            count = min(step, last - start)
            if by_column and len(shape) == 2:
                columns = {name: items(index[1] * shape[0] + start, count) for name, index in fields.items()}
            else:
                rows = items(start * width, count * width).reshape(count, *shape[1:])
                columns = {name: rows[index] for name, index in fields.items()}
            yield from Held(columns)()


def open_zarr(file: File) -> Table:
    """The table in the store whose root metadata is this file."""
    import zarr

    def node(path: str) -> Any:
        if is_local(file.filesystem):
            return zarr.open(Path(path), mode="r")
        mapper = file.filesystem.get_mapper(path)
        return zarr.open(zarr.storage.FsspecStore.from_mapper(mapper, read_only=True), mode="r")

    root = file.path.rpartition("/")[0]
    parent, _, name = root.rpartition("/")
    try:
        found = node(root)
        # A variable's coordinates lie beside it in its group.
        if hasattr(found, "shape") and _has_dimensions(found):
            with suppress(FileNotFoundError):
                found = node(parent)[name]
        return zarr_table(found, file.title)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"It is not a sound Zarr store ({redact(str(error))}).") from None


def zarr_table(node: Any, title: str) -> Table:
    """A Zarr array of shape (n,) or (n, d), or a group of arrays, each a column."""
    if {"format_version", "method", "chosen"} <= set(node.attrs):
        raise InputError(
            "It is a scheffe result, which holds no rows. To add results up, use `scheffe merge`."
        )
    single = hasattr(node, "shape")
    arrays = {node.basename: node} if single else dict(sorted(node.arrays()))
    if not arrays:
        raise InputError("The Zarr group holds no arrays. Name a group or an array within it.")
    if all(map(_has_dimensions, arrays.values())) and (node.path or not single):
        decoded = _decoded(arrays, single)
        return _checking_chunks(xarray_table(decoded, title), arrays, decoded)
    if single:
        fields = {name: (node, index) for name, index in array_fields(node.shape, node.dtype).items()}
    else:
        fields = {name: (each, np.s_[:]) for name, each in arrays.items() if each.ndim == 1}

    def split(names: tuple[str, ...]) -> list[Block]:
        chosen = {name: fields[name] for name in names}
        if len({array.shape[0] for array, _ in chosen.values()}) > 1:
            raise InputError(f"The arrays {', '.join(names)} differ in length.")
        for array, _ in chosen.values():
            _refuse_absent_chunks(array)
        lead = chosen[names[0]][0]
        step = lead.chunks[0] * max(1, SLAB_ROWS // lead.chunks[0])
        starts = range(0, lead.shape[0], step)
        return [partial(_read_zarr, chosen, slice(start, start + step)) for start in starts]

    types = {
        name: arrow_type(each.dtype[name] if each.dtype.names else each.dtype)
        for name, (each, _) in fields.items()
    }
    lengths = {each.shape[0] for each, _ in fields.values()}
    return Table(
        title, types, lengths.pop() if len(lengths) == 1 else None, split, single and not node.dtype.names
    )


def _checking_chunks(table: Table, arrays: Mapping[str, Any], decoded: Any) -> Table:
    """A table of xarray's variables, which checks the chunks of those that are read."""
    variables = decoded.variables if hasattr(decoded, "data_vars") else {decoded.name: decoded}

    def split(names: tuple[str, ...]) -> Sequence[Block]:
        for name in (name for name in names if name in arrays):
            _refuse_absent_chunks(arrays[name], variables[name].encoding.get("_FillValue"))
        return table.split(names)

    return replace(table, split=split)


def _refuse_absent_chunks(array: Any, missing: object = None) -> None:
    """Raise `InputError` if an array lacks chunks, unless its fill value means a missing one.

    Zarr does not write a chunk that holds only the fill value, so a lost one looks the same.
    """
    fill = array.fill_value
    if fill != fill or (missing is not None and fill == missing):
        return
    if (absent := array.nchunks - _stored_chunks(array)) > 0:
        raise InputError(
            f"{absent:,} of the {array.nchunks:,} chunks of {array.basename or 'the array'} are absent. They "
            f"were lost, or never written, or hold only the fill value {fill or 0}. If those are true rows, "
            "write the array with write_empty_chunks, or pass it as an xarray or Dask object."
        )


def _stored_chunks(array: Any) -> int:
    """The number of an array's chunks that were written.

    A shard's index has an offset and a length for each chunk, with all bits set for an absent one.
    """
    from zarr.abc.store import RangeByteRequest, SuffixByteRequest
    from zarr.core.buffer import default_buffer_prototype
    from zarr.core.sync import sync

    if array.shards is None:
        return int(array.nchunks_initialized)
    codec, size = array.metadata.codecs[0], 16 * math.prod(array.shards) // math.prod(array.chunks)
    checksum = 4 * (len(codec.index_codecs) - 1)
    index = (
        SuffixByteRequest(size + checksum)
        if codec.index_location.value == "end"
        else RangeByteRequest(0, size)
    )
    stored = 0
    for shard in np.ndindex(*(-(-n // step) for n, step in zip(array.shape, array.shards, strict=True))):
        path = array.store_path / array.metadata.encode_chunk_key(shard)
        if (content := sync(path.get(default_buffer_prototype(), index))) is not None:
            stored += int(np.sum(np.frombuffer(content.to_bytes()[:size], np.int64)[::2] != -1))
    return stored


def _has_dimensions(array: Any) -> bool:
    """Whether an array is a scalar or names its dimensions, as those that xarray writes do."""
    names = array.attrs.get("_ARRAY_DIMENSIONS") or getattr(array.metadata, "dimension_names", None)
    return bool(names) or not array.ndim


def _decoded(arrays: Mapping[str, Any], single: bool) -> Any:
    """What xarray wrote, with its times, scales and fill values decoded."""
    import xarray

    first = next(iter(arrays.values()))
    dataset = xarray.open_zarr(
        first.store, group=first.path.rpartition("/")[0] or None, chunks=None, consolidated=False
    )
    return dataset[first.basename] if single else dataset


def _read_zarr(fields: Mapping[str, tuple[Any, Any]], rows: slice) -> Generator[Batch, None, None]:
    with decoding_chunks():
        columns = {
            name: array[rows, index[1]] if isinstance(index, tuple) else array[rows][index]
            for name, (array, index) in fields.items()
        }
    yield from Held(columns)()
