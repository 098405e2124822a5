"""Any number of rows drawn from an estimate."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from scheffe.estimators.errors import InputError
from scheffe.pipeline.execution import cluster
from scheffe.pipeline.results.load import AnyResult, Location, any_record_of
from scheffe.pipeline.rows.laws import GroupLaw, key_arrays, laws_of
from scheffe.pipeline.rows.writing import Output
from scheffe.pipeline.settings import Sampling, checked
from scheffe.storage.row_files import check_rows_output
from scheffe.storage.sources.arrow_values import arrow_type, to_arrow
from scheffe.storage.sources.buffers import from_numpy
from scheffe.storage.sources.keys import GroupKey

_BLOCK = 2**18
"""Each block of so many rows has a random stream of its own, so that no row depends on the workers."""
_PART_BLOCKS = 8
"""The blocks in one part of the output."""
_MOST_IN_MEMORY = 10**9
"""The most values, rows times columns, that are returned as a table. More need an `output`."""


def sample(
    estimate: AnyResult | Location,
    n: int,
    *,
    seed: int = 0,
    output: Location | None = None,
    scheduler: str | None = None,
) -> pa.Table | int:
    """Draw rows from an estimate, in its columns' own names and types. This is no guarantee of privacy.

    Parameters
    ----------
    estimate
        An estimate or its store. With groups, each row also has its keys, in the groups' own shares.
    n
        The number of rows.
    seed
        The same estimate, `n` and seed give the same rows, on any number of workers.
    output
        A Parquet file, if its name ends in .parquet, or else a folder of them.
    scheduler
        As for `fit`.

    Returns
    -------
    pyarrow.Table or int
        The rows or, with an `output`, the number that were written.

    Examples
    --------
    >>> import numpy as np, scheffe
    >>> dice = scheffe.fit({"face": np.repeat(np.arange(1, 7, dtype="int8"), 500)})
    >>> rolls = scheffe.sample(dice, 1000)
    >>> str(rolls.schema), sorted(set(rolls["face"].to_pylist()))
    ('face: int8', [1, 2, 3, 4, 5, 6])
    """
    settings, record = checked(Sampling, {"n": n, "seed": seed}), any_record_of(estimate, "sample")
    laws = laws_of(record, "sample")
    keys = _keys(record.provenance.by, laws)
    schema = pa.schema(
        {column.name: arrow_type(column) for column in laws[0].columns}
        | {name: own.type for name, own in keys.items()}
    )
    if output is not None:
        check_rows_output(output)
    elif settings.n * len(schema) > _MOST_IN_MEMORY:
        raise InputError(f"{settings.n:,} rows are too many to hold in memory. Give an `output`.")
    size = _BLOCK * _PART_BLOCKS
    parts = [range(start, min(start + size, settings.n), _BLOCK) for start in range(0, settings.n, size)]
    with cluster.connected(scheduler):
        return Output(output, schema).of_parts(
            partial(_tables, laws, list(keys.values()), schema, settings.seed), parts, "sample", settings.n
        )


def _keys(by: Sequence[GroupKey], laws: Sequence[GroupLaw]) -> dict[str, pa.Array]:
    """Each key's value in each group. A bucket is its start, unless its column is drawn itself."""
    found = {}
    for key, own in zip(by, key_arrays(laws), strict=False):
        if key.time is not None:
            starts = key.time.encode(own.to_pylist())
            own = to_arrow(key.time, np.nan_to_num(starts)).take(
                from_numpy(np.ma.array(np.arange(len(own)), mask=np.isnan(starts)))
            )
        found[key.column] = own
    return {name: own for name, own in found.items() if name not in (each.name for each in laws[0].columns)}


def _tables(
    laws: Sequence[GroupLaw],
    keys: Sequence[pa.Array],
    schema: pa.Schema,
    seed: int,
    number: int,
    starts: range,
) -> Iterator[pa.Table]:
    for start in starts:
        rng = np.random.default_rng([seed, start // _BLOCK])
        sizes = rng.multinomial(min(_BLOCK, starts.stop - start), [each.share for each in laws])
        drawn = [
            list(map(to_arrow, laws[g].columns, laws[g].sample(sizes[g], rng)))
            for g in np.flatnonzero(sizes).tolist()
        ]
        groups = from_numpy(np.repeat(np.arange(len(laws)), sizes))
        table = pa.Table.from_arrays(
            [*map(pa.concat_arrays, zip(*drawn, strict=True)), *(own.take(groups) for own in keys)],
            schema=schema,
        )
        yield table.take(from_numpy(rng.permutation(len(table)))) if len(drawn) > 1 else table
