"""The stages of a profile, and of a fit whose one column turns out to be text."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from scheffe.estimators.chunk import Chunk, Text
from scheffe.estimators.column import Column
from scheffe.estimators.counting.cells import Cells
from scheffe.estimators.counting.gridded import Pool
from scheffe.estimators.counting.merging import sorted_by_label
from scheffe.estimators.counting.passes import OverRows, Reader
from scheffe.estimators.counting.reduction import Reduction, Together, changed_source
from scheffe.estimators.counting.rows import Bounds, RowFilter
from scheffe.estimators.counting.tally import Tally
from scheffe.estimators.dependence.clusters import BINS, ClusterCounting, with_clusters
from scheffe.estimators.errors import InputError
from scheffe.estimators.fit import Fit
from scheffe.estimators.labels import Label
from scheffe.estimators.methods.auto import auto
from scheffe.estimators.profiles import category_counting
from scheffe.estimators.profiles.categories import CategoryTally
from scheffe.estimators.profiles.counting import Profiling, TableCounts, of_column, of_text
from scheffe.estimators.profiles.ranks import MOST_PAIRED, RankTables
from scheffe.estimators.profiles.table import (
    ColumnTally,
    TableTally,
    Unreadable,
    is_constant,
    presence,
    table_width,
    type_of,
)
from scheffe.pipeline import counting, stages
from scheffe.pipeline.execution.mapping import run_all
from scheffe.pipeline.execution.reducing import reduce
from scheffe.pipeline.options import needs_copula
from scheffe.pipeline.settings import AnySettings, ProfileSettings, Settings
from scheffe.pipeline.stages import Step, at_once
from scheffe.storage.provenance import Provenance, Scan, fingerprint
from scheffe.storage.record import AnyRecord, ProfileRecord, not_additive
from scheffe.storage.sources.schema import HoldsText
from scheffe.storage.sources.source import Source, listed
from scheffe.storage.sources.whole import WholeTable, open_whole, retyped

_log = logging.getLogger("scheffe")


class TableCount(NamedTuple):
    """The tally of a whole table, and the source that it was read from."""

    tally: TableTally
    source: Source


def fit(source: object, settings: AnySettings, step: Step = at_once, additive: bool = False) -> AnyRecord:
    """Make the result that some settings ask for: a profile, an estimate, or the shares of a column of text.

    With `additive`, a kind of result that no rows could be added to later is refused before the pass.
    """
    if isinstance(settings, ProfileSettings):
        return profile(source, settings, step)
    try:
        listing, rows = step("list", lambda: ((own := listed(source)), stages.open_rows(own, settings)))
    except HoldsText as error:
        if not error.alone:
            raise
        return _fit_text(source, error.column, settings, step)
    if not needs_copula(rows.columns, settings):
        return stages.fit_rows(rows, settings, step)
    if additive:
        raise not_additive("`incremental`")
    # It loads compiled loops and much of SciPy, which other fits do without.
    from scheffe.pipeline.multivariate import fitting

    return fitting.fit(listing, rows, settings, step)


def _fit_text(source: object, name: str, settings: Settings, step: Step) -> ProfileRecord:
    if numeric := [key for key in settings.recorded() if key not in ProfileSettings.model_fields]:
        raise InputError(f'Column "{name}" holds text, and `{numeric[0]}` is for numbers and times.')
    record = profile(source, reading_of(settings, name), step)
    column = record.tally.columns[name]
    if isinstance(column, Unreadable):
        raise InputError(f'Column "{name}" cannot be read. {column.reason}')
    if not isinstance(column, CategoryTally) or not column.present.filled:
        raise stages.no_rows(
            f'"{name}"', column.present if isinstance(column, CategoryTally) else column, settings
        )
    return replace(record, settings=settings.recorded(), alone=True)


def reading_of(settings: Settings, name: str) -> ProfileSettings:
    """The settings of a fit of one column of text, as those of a profile."""
    return ProfileSettings.model_validate(
        settings.model_dump(include=set(ProfileSettings.model_fields)) | {"columns": name}
    )


def profile(source: object, settings: ProfileSettings, step: Step = at_once) -> ProfileRecord:
    """List a source, count all its columns and estimate them."""
    table = step("list", lambda: open_whole(source, stages.request_of(settings), settings.exclude))
    tally, rows = step("tally", lambda: count_table(table, settings))
    if not tally.whole.filled:
        raise stages.no_rows("any column", tally.whole, settings)
    scan = Scan(
        rows.files,
        settings.where,
        fingerprint="" if rows.files else fingerprint(coarsest_cells(tally), tally.whole.weight_unit),
    )
    provenance = Provenance(rows.by, (scan,), rows.locations, tables=rows.tables)
    return ProfileRecord(
        tally, step("auto", lambda: estimate_table(tally, settings.seed)), settings.recorded(), provenance
    )


def count_table(table: WholeTable, settings: ProfileSettings) -> TableCount:
    """Count all of a table's columns in one pass.

    Only a column that proves to be of another type, or that has a heavy cell, is read again.
    """
    readable = [each for each in table.types.values() if not isinstance(each, Unreadable)]
    paired = frozenset(each.name for each in readable[:MOST_PAIRED])

    def counts_of(types: Sequence[Column | Text], first: bool) -> tuple[TableCounts, Source]:
        source = table.source(types, first)
        profiling = Profiling(
            source.columns[1:],
            tuple(each.name for each in types if isinstance(each, Text)),
            paired if first else frozenset(),
            RowFilter((Bounds(),), settings.weighting, settings.frequency is not None),
            len(table.types),
            settings.seed,
            bool(settings.by),
            settings.ordered,
        )
        return profiling.counts(reduce(profiling.reduction, source, "tally")), source

    counts, source = counts_of(readable, first=True)
    types, found = retyped(table.types, counts.faults), dict(counts.columns)
    if again := [each.instead for each in counts.faults.values() if each.instead is not None]:
        for each in again:
            _log.info('Reading "%s" again, as another type. %s', each.name, counts.faults[each.name].reason)
        second = counts_of(again, first=False)[0]
        if sorted_by_label(second.whole).rows.tolist() != sorted_by_label(counts.whole).rows.tolist():
            raise changed_source()
        types, found = retyped(types, second.faults), found | second.columns
    columns = _finished(
        table, {name: each if isinstance(each, Unreadable) else found[name] for name, each in types.items()}
    )
    whole = sorted_by_label(counts.whole)
    if settings.cluster is not None:
        columns |= _with_clusters(table, columns)
    kept = [
        name not in counts.faults
        and type_of(columns[name]) not in ("unreadable", "empty", "identifier")
        and not is_constant(columns[name])
        for name in counts.sampled
    ]
    ranks = RankTables.none()
    if sum(kept) > 1:
        sample = counts.sample._replace(values=counts.sample.values[kept])
        ranks = RankTables.of(np.array(counts.sampled, dtype=object)[kept].tolist(), sample, whole.rows.sum())
        effects = np.array([_mean_effect(columns[name]) for name in ranks.names])
        ranks = ranks.dependent(effects, len(sample.weights) / whole.rows.sum())
    return TableCount(TableTally(whole, columns, ranks), source)


def _mean_effect(column: ColumnTally) -> float:
    """A column's broad design effect, over all its groups."""
    assert not isinstance(column, Unreadable)
    tally = presence(column)
    return float(
        np.average([tally.design_effect(g).broad for g in range(len(tally.labels))], weights=tally.rows)
    )


def _with_clusters(table: WholeTable, columns: Mapping[str, ColumnTally]) -> dict[str, ColumnTally]:
    """The columns that have rows, with the design effects of their clusters, from one more pass."""
    numbers = {name: each for name, each in columns.items() if isinstance(each, Tally) and each.filled}
    texts = {
        name: each
        for name, each in columns.items()
        if isinstance(each, CategoryTally) and each.present.filled
    }
    reductions = [
        of_column(j, OverRows(Reader.of(each), ClusterCounting.of(each, len(columns))))
        for j, each in enumerate(numbers.values(), 1)
    ] + [
        of_text(
            j, BINS, OverRows(Reader.of(each.present), ClusterCounting.of_text(each.present, len(columns)))
        )
        for j, each in enumerate(texts.values())
    ]
    _log.info("Reading the rows again, to measure their clusters.")
    source = table.source([*(each.columns[0] for each in numbers.values()), *map(Text, texts)])
    sums = iter(reduce(Together[Chunk](reductions), source, "clusters"))
    found: dict[str, ColumnTally] = {name: with_clusters(each, next(sums)) for name, each in numbers.items()}
    return found | {
        name: replace(each, present=with_clusters(each.present, next(sums))) for name, each in texts.items()
    }


def _finished(table: WholeTable, counted: Mapping[str, ColumnTally]) -> dict[str, ColumnTally]:
    """Finish each column's first tally, refining heavy cells. One with too large a value is unreadable."""
    columns, numbers = dict(counted), list[Tally]()
    for name, each in counted.items():
        if isinstance(each, CategoryTally):
            columns[name] = category_counting.finished(each)
        elif isinstance(each, Tally) and (largest := counting.too_large(each)) is not None:
            columns[name] = Unreadable(f"It holds {largest}")
        elif isinstance(each, Tally):
            numbers.append(each)

    def run(reductions: Mapping[int, Reduction[Chunk, Any]]) -> list[Any]:
        source = table.source([numbers[k].columns[0] for k in reductions])
        each = [of_column(j, own) for j, own in enumerate(reductions.values(), 1)]
        return reduce(Together[Chunk](each), source, "refine")

    return columns | {
        each.columns[0].name: each for each in counting.finished(numbers, run, table_width(len(counted)))
    }


def estimate_table(tally: TableTally, seed: int) -> dict[str, dict[Label, Fit]]:
    """`auto` on each column of numbers or times. The columns count as groups do towards its quick form."""
    numbers = {name: each for name, each in tally.columns.items() if isinstance(each, Tally) and each.filled}
    pieces = [partial(_estimate_column, each, len(numbers), seed) for each in numbers.values()]
    return dict(zip(numbers, run_all(pieces, "auto"), strict=True))


def _estimate_column(tally: Tally, width: int, seed: int) -> dict[Label, Fit]:
    filled = tally.of_groups(tally.filled)
    return dict(zip(filled.labels, auto(filled, Pool.of(tally, width), seed), strict=True))


def coarsest_cells(tally: TableTally) -> list[Cells]:
    """Cells for each column that are the same for the same rows, under any `by`."""
    marginals = stages.coarsest(tally.whole)
    for each in tally.columns.values():
        if isinstance(each, Tally):
            marginals += stages.coarsest(each)
        elif isinstance(each, CategoryTally):
            hashes, index = np.unique(
                each.counts.sketch if each.identifier else each.counts.hashes, return_inverse=True
            )
            rows = np.bincount(index, None if each.identifier else each.counts.sums[0]).astype(float)
            marginals.append(
                Cells(np.array([0, len(hashes)]), np.array([hashes, hashes], dtype=float), rows[None])
            )
    return marginals
