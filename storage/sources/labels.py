"""A column of groups as codes into a tuple of labels."""

import math
from dataclasses import dataclass, field, replace
from decimal import Decimal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scheffe.estimators.chunk import Label
from scheffe.storage.sources.buffers import to_numpy, valid
from scheffe.storage.sources.values import column_of, to_floats

_MOST_KEPT = 1 << 14
"""The most labels carried from chunk to chunk, so that a column of ids takes no more memory than a chunk."""
_WIDEST_TABLE = 1 << 17
_NO_TABLE = (0, np.empty(0, dtype=np.int32))


@dataclass
class Vocabulary:
    """The labels met so far in a partition. `labels` stays one object until a new label comes."""

    as_text: bool
    labels: tuple[Label, ...] = ()
    _codes: dict[Label, int] = field(default_factory=dict)
    _last: tuple[pa.Array, NDArray[np.int32]] | None = None
    _table: tuple[int, NDArray[np.int32]] = _NO_TABLE
    """A least value, and the code of each whole number from there; -1 for one not met."""

    def encode(self, array: pa.Array) -> NDArray[np.int32]:
        """Each row's index into `labels`."""
        if pa.types.is_integer(array.type) and not array.null_count and not self.as_text:
            return self._look_up(array)
        return self._hash(array)

    def _look_up(self, array: pa.Array) -> NDArray[np.int32]:
        """Whole numbers in a narrow range index a table, which is much faster than hashing them."""
        values = to_numpy(array)
        low, high = int(values.min()), int(values.max())
        if high - low >= _WIDEST_TABLE or high >= 2**63:
            return self._hash(array)
        first, table = self._table
        if first <= low and high < first + len(table):
            codes: NDArray[np.int32] = table.take(
                np.subtract(values, first, dtype=np.int64, casting="unsafe")
            )
            if codes.min() >= 0:
                return codes
        codes = self._hash(array)
        table = np.full(high - low + 1, -1, dtype=np.int32)
        table[np.subtract(values, low, dtype=np.int64, casting="unsafe")] = codes
        self._table = low, table
        return codes

    def _hash(self, array: pa.Array) -> NDArray[np.int32]:
        if pa.types.is_dictionary(array.type) and len(array.dictionary) > _MOST_KEPT:
            array = array.dictionary_decode()
        if array.type == pa.float16():
            array = array.cast(pa.float32())
        if not pa.types.is_dictionary(array.type):
            array = array.dictionary_encode()
        if len(self._codes) > _MOST_KEPT:
            self._codes, self.labels, self._last, self._table = {}, (), None, _NO_TABLE
        if self._last is None or not self._last[0].equals(array.dictionary):
            self._last = array.dictionary, self._learn(_labels(array.dictionary))
        codes, indices = self._last[1], to_numpy(array.indices)
        if array.indices.null_count:
            codes = np.append(codes, self._learn([None]))
            indices = np.where(valid(array.indices), indices, np.intp(len(codes) - 1))
        elif indices.dtype == np.int32 and np.array_equal(codes, np.arange(len(codes))):
            return indices
        return codes.take(indices)

    def _learn(self, labels: list[Label]) -> NDArray[np.int32]:
        if self.as_text:
            labels = [None if label is None else str(label) for label in labels]
        codes = [self._codes.setdefault(label, len(self._codes)) for label in labels]
        if len(self._codes) > len(self.labels):
            self.labels = tuple(self._codes)
        return np.array(codes, dtype=np.int32)


def _labels(values: pa.Array) -> list[Label]:
    """Labels that do not depend on the width, unit or encoding that a file gave them."""
    column = column_of("", values.type)
    if column is not None and column.temporal:
        if column.kind == "timestamp":
            return [_instant(values[row : row + 1]) for row in range(len(values))]
        return [None if math.isnan(each) else column.plain(each) for each in to_floats(values, column)]
    if values.type == pa.float32():
        values = values.cast(pa.string()).cast(pa.float64())
    labels = values.to_pylist()
    return labels if pa.types.is_integer(values.type) else [_label(each) for each in labels]


def _instant(value: pa.Array) -> Label:
    column = column_of("", value.type)
    if column is None or value.null_count:
        return None
    column = replace(column, origin=int(to_floats(value, column)[0]))
    return column.plain(to_floats(value, column)[0])


def _label(value: object) -> Label:
    if isinstance(value, float | Decimal):
        if not math.isfinite(value):
            return None if math.isnan(value) else str(value)
        return int(value) if value == int(value) else float(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return value if value is None or isinstance(value, str | int) else str(value)
