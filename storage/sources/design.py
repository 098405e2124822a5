"""The columns of a batch that say how its rows were sampled: weights, clusters, censoring and truncation."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from scheffe.estimators.arrays import Floats, Ints
from scheffe.estimators.chunk import Chunk
from scheffe.estimators.column import FLAG, Column
from scheffe.estimators.errors import InputError
from scheffe.estimators.exact import Exact
from scheffe.storage.sources.request import Design
from scheffe.storage.sources.table import Batch
from scheffe.storage.sources.texts import holds_strings, to_texts
from scheffe.storage.sources.values import to_exact


def with_design(chunk: Chunk, batch: Batch, design: Design, column: Column, decimal: str | None) -> Chunk:
    """A batch's chunk, with its weights, clusters, censoring flags and thresholds added.

    A row whose flag or threshold is missing is left with no value.
    """
    if (name := design.weight) is not None:
        chunk = replace(chunk, weights=to_exact(batch[name], Column(name), decimal).values)
    if (name := design.cluster) is not None:
        chunk = replace(chunk, clusters=_hashes(batch[name]))
    if (name := design.censored) is not None:
        flags = _flags(batch[name], name, decimal)
        chunk = replace(_without(chunk, flags), censored=flags)
    if (name := design.truncated) is not None:
        kind = replace(column, name=name, limits=None)
        thresholds = to_exact(batch[name], Column(name) if column.kind == "integer" else kind, decimal)
        if (below := np.flatnonzero(chunk.columns[0].values < thresholds.values)).size:
            value, threshold = (column.text(each.values[below[0]]) for each in (chunk.columns[0], thresholds))
            raise InputError(
                f'A row has "{column.name}" at {value}, below its threshold of {threshold} in "{name}", so '
                "it could not have been recorded. If the threshold was taken off the value, add it back."
            )
        chunk = replace(_without(chunk, thresholds.values), thresholds=thresholds)
    return chunk


def _flags(array: pa.Array, name: str, decimal: str | None) -> Floats:
    """1, 0 or NaN for each row."""
    flags = to_exact(array, Column(name, limits=FLAG), decimal).values
    if (odd := flags[(flags != 0) & (flags != 1) & ~np.isnan(flags)]).size:
        raise InputError(f'Column "{name}" holds {odd[0]:g}, and `censored` is true or false, or 1 or 0.')
    return flags


def _without(chunk: Chunk, other: Floats) -> Chunk:
    """The chunk, with its first column missing wherever `other` is."""
    values, remainders = chunk.columns[0]
    return replace(
        chunk, columns=(Exact(np.where(np.isnan(other), np.nan, values), remainders), *chunk.columns[1:])
    )


def _hashes(array: pa.Array) -> Ints:
    """A hash of each row's label, from its text, so that CSV and Parquet agree. Null is a label too."""
    # Opening a store imports this module, and must not wait for numba.
    from scheffe.estimators.profiles.category_counting import hashes_of

    texts = to_texts(array if holds_strings(array.type) else array.cast(pa.large_string()))
    found, present = np.zeros(len(array), dtype=np.int64), texts.codes >= 0
    found[present] = hashes_of(texts._replace(codes=texts.codes[present]))
    return found
