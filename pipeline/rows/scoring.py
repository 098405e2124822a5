"""A source's rows streamed through an estimate: how likely each is, and its likeliest group and its mode."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, cast

import numpy as np
import pyarrow as pa

from scheffe.estimators.arrays import Codes, Floats
from scheffe.estimators.chunk import Chunk
from scheffe.estimators.climbing import Basins
from scheffe.estimators.column import Column
from scheffe.estimators.counting.reduction import Accumulator
from scheffe.estimators.errors import InputError
from scheffe.estimators.labels import label_names
from scheffe.pipeline.execution import cluster
from scheffe.pipeline.execution.mapping import run_all
from scheffe.pipeline.execution.reducing import reduce
from scheffe.pipeline.results.load import AnyResult, Location, any_record_of
from scheffe.pipeline.rows.laws import key_arrays, laws_of
from scheffe.pipeline.rows.reading import Placing, csv_settings, open_like
from scheffe.pipeline.rows.writing import Output
from scheffe.pipeline.settings import Reading, Scoring, checked
from scheffe.storage.locations import redact
from scheffe.storage.record import AnyRecord
from scheffe.storage.row_files import check_rows_output, columns_at
from scheffe.storage.sources.buffers import from_numpy, from_texts
from scheffe.storage.sources.keeping import KeptAsText, KeptChunk, KeptSource
from scheffe.storage.sources.listing import Listing
from scheffe.storage.sources.partition import Partition
from scheffe.storage.sources.source import NoColumn, listed

_log = logging.getLogger("scheffe")

Names = str | Sequence[str]
_SCORES = ("log_density", "p_value")
_BLOCK = 2**15
"""Rows are scored so many at a time, which the processor's cache holds."""
_MOST_WAITING_PARTS = 64
"""With `lowest`, the chunks' best rows are merged once there are more tables of them than this."""


def score(
    estimate: AnyResult | Location,
    source: object,
    *,
    keep: Names = (),
    output: Location | None = None,
    lowest: int | None = None,
    classify: bool = False,
    modes: bool = False,
    where: Names | None = None,
    delimiter: str | None = None,
    decimal: Literal[".", ","] | None = None,
    skip_rows: int | None = None,
    encoding: str | None = None,
    seed: int = 0,
    scheduler: str | None = None,
) -> pa.Table | int:
    """Give each row of a source its `log_density`, and its `p_value`: the probability of a less likely row.

    A row with missing values is scored on the rest. With groups, each row meets its own group's estimate.
    Both scores are null for a row that has no value, or whose group has no estimate.

    Parameters
    ----------
    estimate
        An estimate of one column or more, or its store.
    source
        As for `fit`. It has the estimate's columns by name or, as a bare array, in their order.
    keep
        Columns of the source to put before the scores, such as an id.
    output
        A Parquet file, if its name ends in .parquet, or else a folder of them.
    lowest
        Return only this many rows, the least p-values first. By default all, in the source's order.
    classify
        Add the likeliest `group` and its `probability`. If the source lacks the groups' keys, the scores are
        under that group.
    modes
        Add the `mode` that the row climbs to, as its place in `modes()`.
    where, delimiter, decimal, skip_rows, encoding, scheduler
        As for `fit`.
    seed
        Breaks the ties between equally likely rows.

    Returns
    -------
    pyarrow.Table or int
        The kept columns and the scores or, with an `output`, the number of rows that were written.

    Examples
    --------
    >>> import numpy as np, scheffe
    >>> usual = scheffe.fit({"ms": np.random.default_rng(0).normal(100, 10, 10_000)})
    >>> today = {"id": [1, 2, 3], "ms": [101.0, 160.0, 85.0]}
    >>> scheffe.score(usual, today, keep="id", lowest=2)["id"].to_pylist()
    [2, 3]
    """
    settings = checked(
        Scoring, {name: value for name, value in locals().items() if name in Scoring.model_fields}
    )
    record = any_record_of(estimate, "score")
    laws = laws_of(record, "score")
    if settings.classify and not record.grouped:
        raise InputError("`classify` chooses among groups, and the estimate has none. Fit it with `by`.")
    added = dict.fromkeys(_SCORES, pa.float64())
    groups = None
    if settings.classify:
        keys = key_arrays(laws)
        groups = (
            keys[0] if len(keys) == 1 else from_texts(list(label_names(each.label for each in laws).values()))
        )
        added |= {"group": groups.type, "probability": pa.float64()}
    if settings.modes:
        added["mode"] = pa.int32()
    if taken := [name for name in settings.keep if name in added]:
        raise InputError(
            f'The output has a column "{taken[0]}" of its own, so that of the source cannot be kept.'
        )
    with cluster.connected(scheduler):
        source, as_text, basins = listed(source), list[str](), None
        while True:
            rows = _opened(source, record, laws[0].columns, settings, as_text)
            if output is not None:
                _check_output(output, source, rows)
            basins = basins or run_all([each.basins for each in laws if settings.modes], "modes")
            schema = pa.schema([*rows.kept.items(), *added.items()])
            placed = bool(rows.by) or not record.grouped
            try:
                return _run(
                    _Scorer(Placing(rows.columns, laws), schema, settings.seed, placed, groups, basins),
                    rows,
                    output,
                    settings.lowest,
                )
            except KeptAsText as found:
                if (name := found.args[0]) in as_text:
                    raise InputError(
                        f'Column "{name}" has no one type in all the files, so it cannot be kept.'
                    ) from None
                _log.info('Reading the rows again, to keep "%s" as text.', name)
                as_text.append(name)


def _run(scorer: "_Scorer", rows: KeptSource, output: Location | None, lowest: int | None) -> pa.Table | int:
    place = Output(
        output, scorer.schema, [name for name in (*_SCORES, "probability") if name in scorer.schema.names]
    )
    if lowest is None:
        return place.of_parts(scorer.tables, rows.partitions, "score", rows.rows)
    return place.of_table(reduce(_Lowest(scorer, lowest), rows, "score").drop_columns(_ORDER[2:]))


def _check_output(output: Location, source: object, rows: KeptSource) -> None:
    """Refuse an output that the source may be reading.

    A frame may read files lazily, and does not say which. So its scores may replace only earlier scores.
    """
    check_rows_output(output, [*(file.path for file in rows.files), *rows.locations])
    if not isinstance(source, Listing) and "p_value" not in (columns_at(output) or ["p_value"]):
        raise InputError(
            f"{redact(os.fspath(output))} holds other rows than scores, which the source may be reading. "
            "Choose another output."
        )


def _opened(
    source: object, record: AnyRecord, columns: Sequence[Column], settings: Scoring, as_text: Sequence[str]
) -> KeptSource:
    """Open the rows with the estimate's keys or, if they lack those and are to be classified, without."""
    keys = record.provenance.by
    given = csv_settings(record) | settings.model_dump(
        include=set(Reading.model_fields), exclude_defaults=True
    )
    keep = list(dict.fromkeys(settings.keep))
    try:
        return open_like(
            source,
            record,
            columns,
            checked(Reading, given | {"by": [key.name for key in keys]}),
            keep,
            as_text,
        )
    except NoColumn as lack:
        if lack.column not in (key.column for key in keys):
            raise
        if not settings.classify:
            raise InputError(f"{lack} Each row needs its group, unless `classify` is to choose it.") from None
    return open_like(source, record, columns, checked(Reading, given), keep, as_text)


@dataclass(frozen=True, eq=False)
class _Scorer:
    """Turns a source's chunks into the rows of `score`'s output."""

    placing: Placing
    schema: pa.Schema
    seed: int
    placed: bool
    """Whether the source says which group each row is in."""
    groups: pa.Array | None
    """Their labels, if the rows are to be classified."""
    basins: Sequence[Basins]

    def tables(self, number: int, partition: Partition) -> Iterator[pa.Table]:
        return map(self.partition(number), partition.chunks())

    def partition(self, number: int) -> Callable[[Chunk], pa.Table]:
        """A function from each of a partition's chunks, in their order, to its rows of the output."""
        numbering, rng = self.placing.numbering(), np.random.default_rng([self.seed, number])
        return lambda chunk: self._table(cast(KeptChunk, chunk), numbering(chunk), rng)

    def _table(self, chunk: KeptChunk, groups: Codes | None, rng: np.random.Generator) -> pa.Table:
        placing, others = self.placing, []
        if self.groups is not None:
            likeliest, probability = self._classified(chunk)
            others += [
                self.groups.take(_with_nulls(likeliest, np.isnan(probability))),
                _with_nulls(probability),
            ]
            groups = groups if self.placed else likeliest
        scores = np.full((2, len(chunk)), np.nan)
        modes = np.full(len(chunk) if self.basins else 0, -1, np.int32)
        for g, rows in placing.by_group(groups, len(chunk), _BLOCK):
            points = placing.points(chunk, g, rows)
            scores[0, rows], scores[1, rows] = placing.laws[g].scorer.scored(points, rng)
            if self.basins:
                modes[rows] = self.basins[g].of(points)
        if self.basins:
            others.append(_with_nulls(modes, modes < 0))
        return pa.Table.from_arrays(
            [*chunk.kept.values(), *map(_with_nulls, scores), *others], schema=self.schema
        )

    def _classified(self, chunk: Chunk) -> tuple[Codes, Floats]:
        """Each row's likeliest group and its probability, by Bayes's rule with their shares as the prior."""
        likeliest = np.zeros(len(chunk), np.int32)
        best = np.full(len(chunk), -np.inf)
        total = np.full(len(chunk), -np.inf)
        with np.errstate(invalid="ignore"):
            for g, law in enumerate(self.placing.laws):
                logs = self.placing.likelihoods(chunk, g) + np.log(law.share)
                likeliest[logs > best] = g
                best, total = np.maximum(best, logs), np.logaddexp(total, logs)
        return likeliest, np.exp(best - total)


def _with_nulls(values: np.ndarray, missing: np.ndarray | None = None) -> pa.Array:
    missing = np.isnan(values) if missing is None else missing
    return from_numpy(np.ma.array(values, mask=missing) if missing.any() else values)


_ORDER = ["p_value", "log_density", "\0partition", "\0row"]
"""The last two settle ties as the source's order does. No column of a user's has such a name."""


@dataclass(frozen=True)
class _Lowest:
    """The reduction to the rows with the least p-values."""

    scorer: _Scorer
    size: int

    def start(self) -> Accumulator[Chunk, pa.Table]:
        schema = pa.schema([*self.scorer.schema, *((name, pa.int64()) for name in _ORDER[2:])])
        parts = [schema.empty_table()]
        functions = dict[int, Callable[[Chunk], pa.Table]]()
        passed = 0

        def add(chunk: Chunk) -> None:
            nonlocal functions, passed
            if chunk.partition not in functions:
                functions, passed = {chunk.partition: self.scorer.partition(chunk.partition)}, 0
            table = functions[chunk.partition](chunk)
            p = table["p_value"].to_numpy()
            bar = parts[0]["p_value"][-1].as_py() if len(parts[0]) == self.size else 1.0
            index = np.flatnonzero(p <= bar)
            places = map(from_numpy, (np.full(len(index), chunk.partition), index + passed))
            parts.append(
                pa.Table.from_arrays([*table.take(from_numpy(index)).columns, *places], schema=schema)
            )
            passed += len(chunk)
            if sum(map(len, parts[1:])) > self.size or len(parts) > _MOST_WAITING_PARTS:
                parts[:] = [self.merge(*parts)]

        return Accumulator(add, lambda: self.merge(*parts))

    def merge(self, *parts: pa.Table) -> pa.Table:
        import pyarrow.compute as pc

        both = pa.concat_tables(parts)
        return both.take(pc.sort_indices(both, [(name, "ascending") for name in _ORDER])[: self.size])
