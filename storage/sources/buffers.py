"""NumPy arrays as Arrow arrays and back, through their buffers, since pyarrow's own ways import pandas."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scheffe.estimators.arrays import Flags
from scheffe.estimators.column import TICKS


def is_text(datatype: pa.DataType) -> bool:
    """Whether it is one of Arrow's types of strings."""
    return datatype in (pa.string(), pa.large_string(), pa.string_view())


def from_numpy(values: NDArray[Any]) -> pa.Array:
    """A one-dimensional array, with no copy where its layout allows. Masked values and NaT are null."""
    missing = np.ma.getmask(values) if type(values) is not np.ndarray else np.False_
    values, letter = np.asarray(values), values.dtype.kind
    if letter not in "biufMm":
        return _from_objects(np.where(missing, None, values.astype(object)))  # type: ignore[call-overload]
    dtype = values.dtype.newbyteorder("=") if values.itemsize <= 8 else np.dtype(np.float64)
    if letter in "Mm":
        missing = missing | np.isnat(values)
        unit = np.datetime_data(dtype.str)[0]
        if letter == "M" and unit in ("Y", "M", "W", "D"):
            return _assemble(pa.date32(), values.astype("M8[D]").astype(np.int32), missing)
        dtype = np.dtype(f"{letter}8[{unit if unit in TICKS else 's'}]")
    values = np.require(values, dtype, ["C", "A"])
    data = np.packbits(values, bitorder="little") if letter == "b" else values.view(np.uint8)
    return _assemble(pa.from_numpy_dtype(dtype), data, missing, len(values))


def from_texts(texts: Sequence[str | None]) -> pa.Array:
    """An array of strings."""
    encoded = [(text or "").encode() for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    present = np.packbits(np.array([text is not None for text in texts], dtype=bool), bitorder="little")
    buffers = [pa.py_buffer(each) for each in (present, offsets, b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(texts), buffers)


def to_numpy(array: pa.Array) -> NDArray[Any]:
    """The values of an array of numbers, flags or times. What stands at a null is arbitrary."""
    datatype = array.type
    if pa.types.is_boolean(datatype):
        return _bits(array, 1)
    letter = "f" if pa.types.is_floating(datatype) else "u" if pa.types.is_unsigned_integer(datatype) else "i"
    dtype = f"{letter}{datatype.byte_width}"
    values = np.frombuffer(array.buffers()[1] or b"", dtype, array.offset + len(array))[array.offset :]
    if pa.types.is_date(datatype):
        return values.astype(np.int64).view("M8[D]" if datatype == pa.date32() else "M8[ms]")
    if pa.types.is_temporal(datatype):
        letter = "M" if pa.types.is_timestamp(datatype) else "m"
        return values.astype(np.int64, copy=False).view(f"{letter}8[{datatype.unit}]")
    return values


def valid(array: pa.Array) -> Flags:
    """Which values are not null."""
    if array.null_count in (0, len(array)):
        return np.full(len(array), array.null_count == 0)
    return _bits(array, 0)


def true(flags: pa.Array) -> Flags:
    """Which flags are set, and not null."""
    return _bits(flags, 1) & valid(flags)


def _bits(array: pa.Array, buffer: int) -> Flags:
    first, skip = divmod(array.offset, 8)
    packed = np.frombuffer(array.buffers()[buffer] or b"", np.uint8)[first:]
    return np.unpackbits(packed, count=skip + len(array), bitorder="little")[skip:].view(bool)


def _assemble(datatype: pa.DataType, data: NDArray[Any], missing: Any, length: int | None = None) -> pa.Array:
    present = pa.py_buffer(np.packbits(~missing, bitorder="little")) if missing.any() else None
    length = len(data) if length is None else length
    return pa.Array.from_buffers(datatype, length, [present, pa.py_buffer(data)])


def _from_objects(values: NDArray[Any]) -> pa.Array:
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        # Values of mixed types are read as their text, so that the one at fault can be named.
        texts = [str(each) for each in values]
        return from_texts([None if text in ("None", "nan", "NaT", "<NA>") else text for text in texts])
