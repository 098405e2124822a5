"""The columns of groups as codes into a list of labels."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import partial

import numpy as np
import pyarrow as pa

from scheffe.estimators.arrays import Codes
from scheffe.estimators.labels import Key, Label, keys_of, too_many_groups
from scheffe.storage.sources.buffers import from_numpy, to_numpy, valid
from scheffe.storage.sources.keys import GroupKey
from scheffe.storage.sources.table import Batch
from scheffe.storage.sources.values import column_of, to_exact

_LARGE_DICTIONARY = 1 << 14
"""Of a file's dictionary with more labels, only those in use are learnt."""
_WIDEST_TABLE = 1 << 17
"""Integer labels in a narrower range than this are looked up in a table, and not hashed."""
_CODE_BITS = 21
"""A partition may have 2^21 labels, which is far past the limit on groups."""


class Grouping:
    """The groups of a partition's rows, by one key or several. `labels` only grows.

    The labels of the keys in `as_text` become text, because some file has them as text.
    """

    def __init__(self, keys: Sequence[GroupKey], as_text: frozenset[str]) -> None:
        self._keys = keys
        self._each = [
            _Vocabulary(
                partial(_buckets, key) if key.bucketed else _texts if key.name in as_text else _labels
            )
            for key in keys
        ]
        self._joined = self._each[:1]
        for last in self._each[1:]:
            self._joined.append(_Vocabulary(partial(_pairs, self._joined[-1].labels, last.labels)))
        self.labels = self._joined[-1].labels

    def encode(self, batch: Batch) -> Codes:
        """Each row's index into `labels`."""
        codes, *others = (
            own.encode(_slots(key, batch[key.column]) if key.bucketed else batch[key.column])
            for key, own in zip(self._keys, self._each, strict=True)
        )
        for joined, last in zip(self._joined[1:], others, strict=True):
            codes = joined.encode(from_numpy(codes.astype(np.int64) << _CODE_BITS | last))
        return codes


class _Vocabulary:
    """The labels met so far in one column. `name` gives the labels of its distinct values."""

    def __init__(self, name: Callable[[pa.Array], Sequence[Label]]) -> None:
        self.labels: list[Label] = []
        self._name = name
        self._codes: dict[Label, int] = {}
        self._last: tuple[pa.Array, Codes] | None = None
        # A least value, and the code of each whole number from there; -1 for one not met.
        self._table = 0, np.empty(0, dtype=np.int32)

    def encode(self, array: pa.Array) -> Codes:
        if pa.types.is_integer(array.type) and not array.null_count:
            return self._look_up(array)
        return self._hash(array)

    def _look_up(self, array: pa.Array) -> Codes:
        """Whole numbers in a narrow range index a table, which is much faster than hashing them."""
        values = to_numpy(array)
        low, high = int(values.min()), int(values.max())
        if high - low >= _WIDEST_TABLE or high >= 2**63:
            return self._hash(array)
        first, table = self._table
        if first <= low and high < first + len(table):
            codes: Codes = table.take(np.subtract(values, first, dtype=np.int64, casting="unsafe"))
            if codes.min() >= 0:
                return codes
        codes = self._hash(array)
        table = np.full(high - low + 1, -1, dtype=np.int32)
        table[np.subtract(values, low, dtype=np.int64, casting="unsafe")] = codes
        self._table = low, table
        return codes

    def _hash(self, array: pa.Array) -> Codes:
        if pa.types.is_dictionary(array.type) and len(array.dictionary) > _LARGE_DICTIONARY:
            array = array.dictionary_decode()
        if array.type == pa.float16():
            array = array.cast(pa.float32())
        if not pa.types.is_dictionary(array.type):
            array = array.dictionary_encode()
        if self._last is None or not self._last[0].equals(array.dictionary):
            self._last = array.dictionary, self._learn(self._name(array.dictionary))
        codes, indices = self._last[1], to_numpy(array.indices)
        if array.indices.null_count:
            codes = np.append(codes, self._learn([None]))
            indices = np.where(valid(array.indices), indices, np.intp(len(codes) - 1))
        elif indices.dtype == np.int32 and np.array_equal(codes, np.arange(len(codes))):
            return indices
        return codes.take(indices)

    def _learn(self, labels: Sequence[Label]) -> Codes:
        """The codes of some labels, of which the new ones are added to `labels`."""
        for label in labels:
            if self._codes.setdefault(label, len(self.labels)) == len(self.labels):
                self.labels.append(label)
        if len(self.labels) >> _CODE_BITS:
            raise too_many_groups()
        return np.array([self._codes[label] for label in labels], dtype=np.int32)


def _pairs(firsts: list[Label], lasts: list[Label], codes: pa.Array) -> list[Label]:
    """The labels of two keys together, from codes that have the first's above `_CODE_BITS`."""
    pairs = (divmod(code, 1 << _CODE_BITS) for code in codes.to_pylist())
    return [keys_of(firsts[first]) + keys_of(lasts[last]) for first, last in pairs]


def _slots(key: GroupKey, times: pa.Array) -> pa.Array:
    """The number of each time's slot since 1970."""
    assert key.time is not None
    values, remainders = to_exact(times, replace(key.time, kind="timestamp"))
    seconds, known = np.floor(values), np.isfinite(values)
    if remainders is not None:
        seconds -= (seconds == values) & (remainders < 0)
    slots = np.where(known, seconds, 0).astype(np.int64) // key.slot
    return from_numpy(slots if known.all() else np.ma.masked_array(slots, ~known))


def _buckets(key: GroupKey, slots: pa.Array) -> list[Label]:
    return [key.label(slot * key.slot) for slot in slots.to_pylist()]


def _texts(values: pa.Array) -> list[Key]:
    return [None if label is None else str(label) for label in _labels(values)]


def _labels(values: pa.Array) -> list[Key]:
    """Labels that do not depend on the width, unit or encoding that a file gave them."""
    column = column_of("", values.type)
    if column is not None and column.temporal:
        if column.kind == "timestamp":
            return [_instant(values[row : row + 1]) for row in range(len(values))]
        return [None if math.isnan(each) else column.plain(each) for each in to_exact(values, column).values]
    if values.type == pa.float32():
        values = values.cast(pa.string()).cast(pa.float64())
    labels = values.to_pylist()
    return labels if pa.types.is_integer(values.type) else [_label(each) for each in labels]


def _instant(value: pa.Array) -> Key:
    column = column_of("", value.type)
    if column is None or value.null_count:
        return None
    exact = to_exact(value, column)
    column = replace(column, origin=int(exact.values[0]))
    return column.plain(column.scaled(exact)[0])


def _label(value: object) -> Key:
    if isinstance(value, float | Decimal):
        if not math.isfinite(value):
            return None if math.isnan(value) else str(value)
        return int(value) if value == int(value) else float(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return value if value is None or isinstance(value, str | int) else str(value)
