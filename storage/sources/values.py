"""Arrow types as columns, and Arrow arrays as their exact values."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from scheffe.estimators.arrays import Floats, Ints
from scheffe.estimators.column import FLAG, Column
from scheffe.estimators.errors import InputError
from scheffe.estimators.exact import Exact
from scheffe.storage.sources.buffers import from_texts, is_text, to_numpy, valid
from scheffe.storage.sources.spelling import parse

_FLAGS = dict.fromkeys(("true", "t", "yes", "y"), "1") | dict.fromkeys(("false", "f", "no", "n"), "0")


def value_type(datatype: pa.DataType) -> pa.DataType:
    """The type of the values, however they are encoded."""
    encoded = pa.types.is_dictionary(datatype) or pa.types.is_run_end_encoded(datatype)
    return datatype.value_type if encoded else datatype


def plain_layout(array: pa.Array) -> pa.Array:
    """The same values in a layout that Arrow's functions take."""
    if pa.types.is_run_end_encoded(array.type):
        import pyarrow.compute as pc

        return pc.run_end_decode(array)
    if isinstance(array, pa.ExtensionArray):
        return plain_layout(array.storage)
    if array.type == pa.string_view():
        return array.cast(pa.large_string())
    if pa.types.is_dictionary(array.type) and array.type.value_type == pa.string_view():
        return pa.DictionaryArray.from_arrays(array.indices, plain_layout(array.dictionary))
    return array


def column_of(name: str, datatype: pa.DataType) -> Column | None:
    """The column, with no origin, that holds this type; or None if the type has no scale."""
    datatype = value_type(datatype)
    if pa.types.is_boolean(datatype):
        return Column(name, "integer", limits=FLAG)
    if pa.types.is_integer(datatype):
        least = -(2 ** (datatype.bit_width - 1)) if pa.types.is_signed_integer(datatype) else 0
        return Column(name, "integer", limits=(least, least + 2**datatype.bit_width - 1))
    if pa.types.is_float64(datatype) or pa.types.is_decimal(datatype):
        return Column(name)
    if pa.types.is_floating(datatype):
        return Column(name, "float32" if datatype == pa.float32() else "float16")
    if pa.types.is_timestamp(datatype):
        return Column(name, "timestamp", datatype.unit, datatype.tz)
    if pa.types.is_date(datatype):
        return Column(name, "date")
    if pa.types.is_duration(datatype) or pa.types.is_time(datatype):
        return Column(name, "duration", datatype.unit)
    return None


def to_exact(array: pa.Array, column: Column, decimal: str | None = None) -> Exact:
    """The values as `Column.exact` gives them, with NaN for null, and no copy of float64 without nulls."""
    if array.null_count == len(array):
        return Exact(np.full(len(array), np.nan))
    if column.labels is not None:
        labels, index = labels_of(array)
        return Exact(column.exact([*labels, None]).values[index])
    if pa.types.is_dictionary(array.type):
        return to_exact(array.dictionary_decode(), column, decimal)
    if column.limits == FLAG and (is_text(array.type) or pa.types.is_binary(array.type)):
        labels, index = labels_of(array)
        words = from_texts([each and _FLAGS.get(each.strip().lower(), each) for each in (*labels, None)])
        return Exact(to_exact(words, Column(column.name), decimal).values[index])
    if is_text(array.type):
        array = parse(array, column, decimal)
    if is_text(array.type):
        coded = array.dictionary_encode(null_encoding="encode")
        (floats, remainders), index = column.exact(coded.dictionary.to_pylist()), to_numpy(coded.indices)
        return Exact(floats.take(index), None if remainders is None else remainders.take(index))
    found = column_of(column.name, array.type)
    if found is None or found.temporal != column.temporal:
        raise InputError(f'Column "{column.name}" holds values of type {array.type}, not {column.kind}.')
    values = _decimals(array) if pa.types.is_decimal(array.type) else to_numpy(array)
    # Arrow keeps times in UTC, whatever their zone.
    exact = (replace(column, zone=None) if column.zone else column).exact(values)
    if column.kind == "date":
        # A time among dates is on its own day, however late in it.
        exact = Exact(np.floor(exact.values))
    return (
        Exact(np.where(valid(array), exact.values, np.nan), exact.remainders) if array.null_count else exact
    )


def labels_of(array: pa.Array) -> tuple[list[str | None], Ints]:
    """The distinct values as text, and each row's place among them, which is −1 for a null."""
    coded = array if pa.types.is_dictionary(array.type) else array.dictionary_encode()
    values = (
        each.decode(errors="backslashreplace") if isinstance(each, bytes) else each
        for each in coded.dictionary.to_pylist()
    )
    index = np.where(valid(coded.indices), to_numpy(coded.indices), np.int64(-1))
    return [None if each is None else str(each) for each in values], index


def _decimals(array: pa.Array) -> Floats:
    """The nearest doubles. Arrow's own cast misses them for one price in seven."""
    width, scale = array.type.byte_width, array.type.scale
    words = np.frombuffer(
        array.buffers()[1], f"i{min(width, 8)}", (array.offset + len(array)) * -(-width // 8)
    )
    words = words.reshape(array.offset + len(array), -1)[array.offset :]
    low = words[:, 0].astype(np.int64)
    small = (words[:, 1:] == (low >> 63)[:, None]).all(axis=1) & (low > -(2**53)) & (low < 2**53)
    if 0 <= scale <= 22 and (small | ~valid(array)).all():
        # Both sides of the division are exact, so it rounds once.
        return low / float(10**scale)
    return to_numpy(array.cast(pa.string()).cast(pa.float64()))
