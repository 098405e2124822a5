"""The first stages of a joint estimate: the labels of its text, and each column's own estimate."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from scheffe.estimators.chunk import Chunk, Strings, Texts
from scheffe.estimators.column import Column
from scheffe.estimators.counting.cells import Cells
from scheffe.estimators.counting.gridded import Pool
from scheffe.estimators.counting.reduction import Accumulator, changed_source
from scheffe.estimators.counting.rows import Bounds
from scheffe.estimators.counting.tally import Tally
from scheffe.estimators.errors import InputError
from scheffe.estimators.fit import Fit
from scheffe.estimators.labels import MOST_LABELS, Label
from scheffe.estimators.methods.auto import auto, is_batched
from scheffe.estimators.profiles.categories import CategoryCounts, CategoryTally
from scheffe.estimators.profiles.category_counting import hashes_of
from scheffe.estimators.profiles.ranks import RankTables
from scheffe.estimators.profiles.table import CONSTANT, TableTally
from scheffe.pipeline import stages
from scheffe.pipeline.execution.mapping import run_all
from scheffe.pipeline.execution.reducing import reduce
from scheffe.pipeline.settings import Settings
from scheffe.storage.sources.request import Design
from scheffe.storage.sources.source import Source, open_source

Met = dict[str, set[str]]
"""The labels that were met so far, by column."""


@dataclass(frozen=True)
class _Labelling:
    """The reduction to the labels of each column of text. It stops as soon as one has too many."""

    def start(self) -> Accumulator[Chunk, Met]:
        found: Met = {}
        return Accumulator(
            lambda chunk: found.update(
                self.merge(found, {name: set(own) for name, own in chunk.met.items()})
            ),
            lambda: found,
        )

    def merge(self, first: Met, second: Met) -> Met:
        both = {name: first.get(name, set()) | second.get(name, set()) for name in first | second}
        for name, labels in both.items():
            if len(labels) > MOST_LABELS:
                raise InputError(
                    f'Column "{name}" has more than {MOST_LABELS} labels, which is the limit for text '
                    "among joint columns. Leave it out, or choose some labels with a `where` filter."
                )
        return both


def with_labels(listing: object, rows: Source, settings: Settings) -> Source:
    """The source with the labels of its text known, which takes a pass over those columns alone."""
    if not (texts := tuple(each for each in rows.columns if each.labels is not None)):
        return rows
    request = stages.request_of(settings)
    alone = replace(
        request, columns=tuple(each.name for each in texts), expected=texts, by=(), design=Design()
    )
    met = reduce(_Labelling(), open_source(listing, alone), "labels")
    known = tuple(replace(each, labels=tuple(sorted(met.get(each.name, ())))) for each in texts)
    return open_source(
        listing, replace(request, columns=tuple(each.name for each in rows.columns), expected=known)
    )


def table_of(tally: Tally) -> TableTally:
    """Split a tally of joint columns into a table with one tally for each column."""
    own = [tally.of_columns([j]) for j in range(len(tally.columns))]
    columns = {
        each.columns[0].name: each if each.columns[0].labels is None else _categories(each) for each in own
    }
    return TableTally(_constant(own[0], CONSTANT), dict(columns), RankTables.none())


def _constant(tally: Tally, column: Column) -> Tally:
    """A one-column tally with all its values replaced by a constant, so that it only counts rows."""
    (cells,), filled = tally.marginals, np.array(tally.filled, dtype=np.int64)
    sums = np.array([cells.by_group(np.add, own, 0.0)[filled] for own in cells.sums])
    return replace(
        tally,
        columns=(column,),
        row_filter=replace(tally.row_filter, bounds=(Bounds(),)),
        marginals=(Cells.of(filled, len(tally.labels), np.zeros((2, len(filled))), sums),),
        origins=np.zeros_like(tally.origins),
    )


def label_strings(column: Column) -> Texts:
    """A column's labels, as a profile holds them."""
    encoded = [label.encode() for label in column.labels or ()]
    strings = Strings(
        np.cumsum([0, *map(len, encoded)], dtype=np.int64), np.frombuffer(b"".join(encoded), np.uint8)
    )
    return Texts(strings, np.arange(len(encoded), dtype=np.int32))


def _categories(tally: Tally) -> CategoryTally:
    """The tally of a column of text, from the tally of its labels' numbers."""
    (column,), (cells,), texts = tally.columns, tally.marginals, label_strings(tally.columns[0])
    if np.any((codes := cells.least.astype(np.int64)) >= len(texts.codes)):
        raise changed_source()
    hashes, nothing = hashes_of(texts)[codes], np.empty(0, dtype=np.int64)
    counts = CategoryCounts(
        cells.groups,
        hashes,
        codes,
        texts.strings,
        cells.sums,
        cells.weights,
        np.zeros(len(tally.labels)),
        nothing,
        tally.weight_unit,
    )
    ordered = counts.take(np.lexsort((hashes, -cells.weights, cells.groups)))
    return CategoryTally(_constant(tally, replace(CONSTANT, name=column.name)), ordered)


def own_estimates(table: TableTally, seed: int, width: int = 1) -> dict[str, dict[Label, Fit]]:
    """`auto` on each column of numbers or times, as if it were fitted alone. `width` is as for `Pool.of`."""
    numbers: Mapping[str, Tally] = {
        name: each for name, each in table.columns.items() if isinstance(each, Tally)
    }
    pieces = {}
    for name, tally in numbers.items():
        pool = Pool.of(tally, width)
        for groups in [tally.filled] if is_batched(tally, pool) else [[g] for g in tally.filled]:
            pieces[name, tuple(groups)] = partial(auto, tally.of_groups(groups), pool, seed)
    found: dict[str, dict[Label, Fit]] = {name: {} for name in numbers}
    for (name, done), fits in zip(pieces, run_all(list(pieces.values()), "columns"), strict=True):
        found[name] |= {table.labels[g]: fit for g, fit in zip(done, fits, strict=True)}
    return found
