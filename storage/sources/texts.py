"""Arrow arrays as columns of text, with no copy of their bytes."""

import numpy as np
import pyarrow as pa

from scheffe.estimators.chunk import Strings, Texts
from scheffe.storage.sources.buffers import from_texts, is_text, to_numpy, valid
from scheffe.storage.sources.values import value_type

_WITH_OFFSETS = {pa.string(): "i4", pa.binary(): "i4", pa.large_string(): "i8", pa.large_binary(): "i8"}


def holds_strings(datatype: pa.DataType) -> bool:
    """Whether its values are text or bytes. Older writers of Parquet store text as bytes."""
    own = value_type(datatype)
    return is_text(own) or own in (*_WITH_OFFSETS, pa.binary_view()) or pa.types.is_fixed_size_binary(own)


def to_texts(array: pa.Array) -> Texts:
    """The values as text, whatever their type."""
    if pa.types.is_dictionary(array.type):
        strings, codes = to_texts(array.dictionary)
        index = to_numpy(array.indices)
        if array.indices.null_count:
            index = np.where(valid(array.indices), index, np.int64(-1))
        return Texts(strings, np.append(codes, np.int32(-1))[index])
    if array.type not in _WITH_OFFSETS:
        plain = holds_strings(array.type) or pa.types.is_null(array.type)
        array = array.cast(pa.large_binary()) if plain else _printed(array)
    _, offsets, data = array.buffers()
    ends = np.frombuffer(offsets or bytes(8), _WITH_OFFSETS[array.type], array.offset + len(array) + 1)
    codes = np.arange(len(array), dtype=np.int32)
    if array.null_count:
        codes[~valid(array)] = -1
    return Texts(Strings(ends[array.offset :].astype(np.int64), np.frombuffer(data or b"", np.uint8)), codes)


def _printed(array: pa.Array) -> pa.Array:
    return from_texts([None if each is None else str(each) for each in array.to_pylist()])
