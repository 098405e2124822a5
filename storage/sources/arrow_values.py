"""Points of a column's scale as an Arrow array of the column's own type."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from scheffe.estimators.arrays import Floats
from scheffe.estimators.column import Column
from scheffe.storage.sources.buffers import from_numpy, from_texts


def _limits(column: Column) -> tuple[int, int]:
    """An integer column's least and greatest values: those of 64 bits, if its own are not known."""
    return column.limits or ((0, 2**64 - 1) if column.origin >= 2**63 else (-(2**63), 2**63 - 1))


def arrow_type(column: Column) -> pa.DataType:
    """The type that the column was read from. Decimals are doubles, and times of day are durations."""
    if column.labels is not None:
        return pa.string()
    if column.kind == "integer":
        least, greatest = _limits(column)
        bits = (greatest - least).bit_length()
        return pa.bool_() if bits == 1 else pa.type_for_alias(f"{'int' if least else 'uint'}{bits}")
    if column.kind == "timestamp":
        return pa.timestamp(column.unit, column.zone)
    if column.kind == "duration":
        return pa.duration(column.unit)
    return {"date": pa.date32(), "float32": pa.float32(), "float16": pa.float16()}.get(
        column.kind, pa.float64()
    )


def to_arrow(column: Column, x: Floats) -> pa.Array:
    """Finite points of a column's scale as an Arrow array. An integer is the nearest that its type holds."""
    datatype = arrow_type(column)
    if column.labels is not None:
        return from_texts(column.labels).take(from_numpy(x.astype(np.int32)))
    if column.kind == "integer":
        least, greatest = _limits(column)
        # The float nearest to a wide type's last value lies past it.
        ends = (float(end - column.origin) for end in (least, greatest))
        low, high = (np.nextafter(end, 0) if abs(end) > 2**53 else end for end in ends)
        whole = np.rint(x).clip(low, high)
        bits = np.where(whole < 0, -np.abs(whole).astype(np.uint64), np.abs(whole).astype(np.uint64))
        return from_numpy((bits + np.uint64(column.origin % 2**64)).astype(datatype.to_pandas_dtype()))
    if column.temporal:
        return from_numpy(replace(column, zone=None).decode(x)).view(datatype)
    limits = np.finfo(datatype.to_pandas_dtype())
    return from_numpy(x.clip(limits.min, limits.max).astype(limits.dtype, copy=False))
