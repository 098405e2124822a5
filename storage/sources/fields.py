"""A schema's fields as columns: those of structs by dotted name, and each as its writer meant it."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import count
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa

from scheffe.estimators.errors import InputError
from scheffe.storage.sources.buffers import from_texts, is_text
from scheffe.storage.sources.lists import is_list, within_lists
from scheffe.storage.sources.values import column_of, plain_layout, value_type

Spell = Callable[[pa.Array], pa.Array]
"""Gives stored values as text."""


@dataclass(frozen=True)
class Leaf:
    """A field that can be asked for by name."""

    fields: tuple[pa.Field, ...]
    """From the table's own column down to it. The elements of a list have no field here."""
    type: pa.DataType
    """Of its values, as they are meant."""
    index: int
    """The number of Parquet columns before it."""
    lists: int = 0
    """How many lists it lies within."""
    spell: Spell | None = None
    cast: bool = False
    """Whether its values may be stored in another type than they are meant in."""

    def meaning(self, datatype: pa.DataType) -> "Leaf":
        """The same field, to be read as another type."""
        return replace(self, type=datatype, cast=not pa.types.is_nested(datatype))

    @cached_property
    def path(self) -> tuple[str, ...]:
        return tuple(field.name for field in self.fields)

    @property
    def column_type(self) -> pa.DataType:
        return pa.large_list(self.type) if self.lists else self.type

    def take(self, column: pa.Array) -> pa.Array:
        """Its values from its table's column. Within lists, each row has one list of them."""
        return self._descend(column, self.path[1:], self.lists)

    def typed(self, values: pa.Array) -> pa.Array:
        """Stored values in the type that is meant."""
        if self.spell is not None:
            return self.spell(values)
        stored, meant = value_type(values.type), value_type(self.type)
        if not self.cast or stored == meant or (is_text(stored) and is_text(meant)):
            return values
        return values.cast(meant, safe=not pa.types.is_temporal(meant))

    def _descend(self, array: pa.Array, path: tuple[str, ...], lists: int) -> pa.Array:
        array = plain_layout(array)
        if lists and is_list(array.type):
            return within_lists(array, lambda values: self._descend(values, path, lists - 1))
        if path:
            return self._descend(array.flatten()[array.type.get_field_index(path[0])], path[1:], lists)
        return self.typed(array)


def leaves(schema: pa.Schema) -> dict[str, Leaf]:
    """A schema's fields by dotted name. A column that is itself called `a.b` hides the field `b` of `a`."""
    numbers, found = count(), dict[str, Leaf]()
    described = {each.get("field_name", each["name"]): each for each in pandas_metadata(schema, "columns")}
    for field in schema:
        for leaf in _below((field,), field, 0, numbers):
            if (name := ".".join(leaf.path)) not in found or len(leaf.path) < len(found[name].path):
                found[name] = _as_in_pandas(leaf, described[name]) if name in described else leaf
    return found


def chosen(named: Mapping[str, Leaf], names: Iterable[str]) -> dict[str, Leaf]:
    """The fields with some names. Raises `InputError` if they cannot be read side by side."""
    wanted = {name: named[name] for name in names if name in named}
    lists = sorted((name for name in wanted if wanted[name].lists), key=lambda name: -wanted[name].lists)
    if lists[1:] and wanted[lists[0]].lists > 1:
        raise InputError(f'"{lists[0]}" is a list within a list, so it cannot be paired with "{lists[1]}".')
    return wanted


def secondary(named: Mapping[str, Leaf]) -> frozenset[str]:
    """The fields that are meant only when named: nested ones, if there is a flat column to mean."""
    nested = {name for name, leaf in named.items() if leaf.lists or leaf.path[1:]}
    flat = any(column_of(name, leaf.type) for name, leaf in named.items() if name not in nested)
    return frozenset(name for name in named if (flat and name in nested) or name.startswith("__index_level_"))


def field_id(field: pa.Field) -> int | None:
    number = int((field.metadata or {}).get(b"PARQUET:field_id", -1))
    return None if number < 0 else number


def pandas_metadata(schema: pa.Schema, part: str) -> list[dict[str, Any]]:
    """The objects in one part of what pandas wrote about a table."""
    written = json.loads((schema.metadata or {}).get(b"pandas", "{}"))
    return [each for each in written.get(part, ()) if isinstance(each, dict)]


def _below(
    fields: tuple[pa.Field, ...], last: pa.Field, lists: int, numbers: Iterator[int]
) -> Iterator[Leaf]:
    """The leaves at and below a field, numbered by `numbers` as Parquet's columns are.

    `fields` is the way down to it, and `last` is the last of those, or the element of a list within it.
    """
    datatype, (extension, settings) = _storage(last.type), _extension(last)
    if is_list(datatype) and extension in ("", "arrow.fixed_shape_tensor"):
        yield from _below(fields, datatype.value_field, lists + 1, numbers)
    elif pa.types.is_struct(datatype) and not extension:
        inner = [leaf for field in datatype for leaf in _below((*fields, field), field, lists, numbers)]
        yield Leaf(fields, datatype, inner[0].index if inner else 0, lists)
        yield from inner
    else:
        index, *_ = [next(numbers) for _ in range(_width(datatype))] or [0]
        yield _as_extension(Leaf(fields, datatype, index, lists), extension, settings)


def _storage(datatype: pa.DataType) -> pa.DataType:
    return datatype.storage_type if isinstance(datatype, pa.BaseExtensionType) else datatype


def _width(datatype: pa.DataType) -> int:
    """The Parquet columns that a type is stored in."""
    datatype = _storage(datatype)
    if not pa.types.is_nested(datatype):
        return 1
    return sum(_width(datatype.field(at).type) for at in range(datatype.num_fields))


def _extension(field: pa.Field) -> tuple[str, bytes]:
    """The name and the settings of a field's extension type, whether or not pyarrow has been told of it."""
    if isinstance(field.type, pa.BaseExtensionType):
        return field.type.extension_name, getattr(field.type, "__arrow_ext_serialize__", bytes)()
    metadata = field.metadata or {}
    return metadata.get(b"ARROW:extension:name", b"").decode(), metadata.get(b"ARROW:extension:metadata", b"")


def _as_extension(leaf: Leaf, name: str, settings: bytes) -> Leaf:
    match name:
        case "" | "arrow.json":
            return leaf
        case "arrow.bool8":
            return leaf.meaning(pa.bool_())
        case "arrow.uuid":
            return _spelled(leaf, _uuids)
        case "pandas.period":
            return _spelled(leaf, partial(_periods, json.loads(settings)["freq"]))
        case "pandas.interval":
            return _spelled(leaf, partial(_intervals, json.loads(settings)["closed"]))
    # What the stored values of any other stand for is not known, so it is no number and no label.
    return replace(leaf, type=pa.struct([(f"extension type {name}", leaf.type)]))


def _as_in_pandas(leaf: Leaf, column: Mapping[str, Any]) -> Leaf:
    """Some writers leave zones, durations and periods to pandas's metadata."""
    kind, _, detail = str(column.get("numpy_type")).removesuffix("]").partition("[")
    if pa.types.is_timestamp(leaf.type) and (zone := (column.get("metadata") or {}).get("timezone")):
        return leaf if leaf.type.tz not in (None, "UTC") else leaf.meaning(pa.timestamp(leaf.type.unit, zone))
    if leaf.type == pa.int64() and kind == "timedelta64":
        return leaf.meaning(pa.duration(detail or "ns"))
    if leaf.type == pa.int64() and kind == "period":
        return _spelled(leaf, partial(_periods, detail))
    return leaf


def _spelled(leaf: Leaf, spell: Spell) -> Leaf:
    return replace(leaf, type=pa.string(), spell=spell)


def _uuids(values: pa.Array) -> pa.Array:
    return _each_distinct(values, lambda distinct: (UUID(bytes=each) for each in distinct))


def _periods(frequency: str, ordinals: pa.Array) -> pa.Array:
    import pandas

    return _each_distinct(ordinals, partial(pandas.PeriodIndex.from_ordinals, freq=frequency))


def _intervals(closed: str, pairs: pa.Array) -> pa.Array:
    import pandas

    ends = (each.to_pandas() for each in pairs.flatten())
    return pandas_texts(pandas.arrays.IntervalArray.from_arrays(*ends, closed=closed))


def pandas_texts(values: Any) -> pa.Array:
    """pandas's periods or intervals as the text that it prints."""
    return pa.array(np.asarray(values, dtype=object).astype(str), mask=np.asarray(values.isna()))


def _each_distinct(values: pa.Array, convert: Callable[[list[Any]], Iterable[object]]) -> pa.Array:
    coded = values.dictionary_encode()
    texts = from_texts([str(each) for each in convert(coded.dictionary.to_pylist())])
    return pa.DictionaryArray.from_arrays(coded.indices, texts)
