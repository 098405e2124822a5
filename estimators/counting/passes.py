"""The reductions that read chunks: the first pass, which makes a tally, and the passes that build on one."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Generic, NamedTuple

import numpy as np

from scheffe.estimators.arrays import Codes, Floats, Ints
from scheffe.estimators.chunk import Chunk
from scheffe.estimators.column import Column
from scheffe.estimators.counting import loops
from scheffe.estimators.counting.cells import Cells, Limits
from scheffe.estimators.counting.collapse import collapsed
from scheffe.estimators.counting.lifetimes import Lifetimes
from scheffe.estimators.counting.reduction import Accumulator, Reduction, Summary, changed_source
from scheffe.estimators.counting.rows import REASONS, RowFilter, Rows
from scheffe.estimators.counting.table import CellTable
from scheffe.estimators.counting.tally import Tally
from scheffe.estimators.design_effect import Part, pooled_dependence
from scheffe.estimators.exact import Exact
from scheffe.estimators.labels import Label, too_many_groups

_WEIGHT_RANGE = 2.0**100
"""The unit of the weights changes only for one this many times as great."""


def unit_for(weight: float) -> float:
    """The power of two at or below a weight. Dividing by it is exact."""
    return float(np.ldexp(0.5, np.frexp(weight)[1]))


class Numbering:
    """The number of each row's group. `number` gives a label's, and is asked once for each label in use."""

    def __init__(self, number: Callable[[Label], int]) -> None:
        self._number = number
        self._labels: Sequence[Label] = ()
        self._table = np.empty(0, dtype=np.int32)

    def __call__(self, chunk: Chunk) -> Codes | None:
        if chunk.codes is None:
            return None
        known = self._table if chunk.labels is self._labels else self._table[:0]
        self._labels = chunk.labels
        self._table = np.append(known, np.full(len(chunk.labels) - len(known), -1, dtype=np.int32))
        if (groups := self._table.take(chunk.codes)).min(initial=0) >= 0:
            return groups
        for code in np.flatnonzero(np.bincount(chunk.codes[groups < 0])).tolist():
            self._table[code] = self._number(chunk.labels[code])
        return self._table.take(chunk.codes)


@dataclass(frozen=True)
class Tallying:
    """The first pass: the reduction to a `Tally` whose cells are in no order, and that has no origins yet."""

    columns: tuple[Column, ...]
    row_filter: RowFilter
    most_groups: int
    width: int = 1
    """The number of columns, counted apart, that share the budget of cells."""

    def start(self) -> Accumulator[Chunk, Tally]:
        running = _RunningTally(self)
        return Accumulator(running.add, running.finish)

    def merge(self, first: Tally, second: Tally) -> Tally:
        both = pooled([first, second], self.most_groups)
        limits = Limits.for_groups(len(both.labels) * self.width)
        return replace(both, marginals=tuple(collapsed(cells, limits) for cells in both.marginals))


def pooled(tallies: Sequence[Tally], most_groups: int) -> Tally:
    """The cells and skipped rows of some tallies side by side, one group a label. No cell is joined."""
    places: dict[Label, int] = {}
    numbers = [
        np.array([places.setdefault(label, len(places)) for label in each.labels], dtype=np.int64)
        for each in tallies
    ]
    if len(places) > most_groups:
        raise too_many_groups(most_groups)
    first, skipped = tallies[0], np.zeros((len(places), len(REASONS)), dtype=np.int64)
    unit = max((each.weight_unit for each in tallies if len(each.marginals[0])), default=1.0)
    for each, own in zip(tallies, numbers, strict=True):
        np.add.at(skipped, own, each.skipped)
    factors = [min(each.weight_unit / unit, 1) for each in tallies]

    def together(cells: Iterable[Cells]) -> Cells:
        return Cells.pooled(
            list(zip(map(Cells.reweighted, cells, factors), numbers, strict=True)), len(places)
        )

    dependence = None
    if any(each.dependence for each in tallies):
        parts = zip(tallies, numbers, factors, strict=True)
        dependence = pooled_dependence(
            [
                Part(each.dependence, own, each.squares, factor if each.row_filter.weighted else 1.0)
                for each, own, factor in parts
            ],
            len(places),
        )
    lifetimes = [each.lifetimes for each in tallies if each.lifetimes]
    return Tally(
        first.columns,
        first.row_filter,
        tuple(places),
        skipped,
        tuple(map(together, zip(*(each.marginals for each in tallies), strict=True))),
        unit,
        np.zeros((len(places), len(first.columns))),
        dependence=dependence,
        lifetimes=Lifetimes(*map(together, zip(*lifetimes, strict=True))) if lifetimes else None,
    )


class _RunningTally:
    """One task's part of the first pass."""

    def __init__(self, tallying: Tallying) -> None:
        self._tallying, self._filter = tallying, tallying.row_filter
        self._places: dict[Label, int] = {}
        self._numbering = Numbering(self._place)
        self._tables = [CellTable(self._filter.weighted, tallying.width) for _ in tallying.columns]
        self._skipped = np.zeros(0)
        self._unit = 0.0

    def _place(self, label: Label) -> int:
        if (place := self._places.setdefault(label, len(self._places))) >= self._tallying.most_groups:
            raise too_many_groups(self._tallying.most_groups)
        return place

    def add(self, chunk: Chunk) -> None:
        if (groups := self._numbering(chunk)) is None:
            self._place(None)
        rows, kept = self._filter.usable(chunk, groups)
        if kept is not None:
            self._count_skipped(chunk, groups, kept)
        weights = (
            self._in_units(rows.weights)
            if self._filter.weighted and rows.weights is not None
            else rows.weights
        )
        for table, column in zip(self._tables, rows.columns, strict=True):
            table.add(column, rows.groups, weights, len(self._places))

    def _in_units(self, weights: Floats) -> Floats:
        if (greatest := weights.max(initial=0)) > self._unit * _WEIGHT_RANGE:
            unit = unit_for(greatest)
            for table in self._tables:
                table.reweight(self._unit / unit, len(self._places))
            self._unit = unit
        return weights / (self._unit or 1.0)

    def _count_skipped(self, chunk: Chunk, groups: Codes | None, kept: Ints) -> None:
        left_out = len(chunk) - len(kept)
        all_missing = np.count_nonzero(np.isnan(chunk.columns[0].values)) == left_out
        if groups is None and all_missing and not self._filter.frequency:
            counts = np.array([left_out])
        else:
            index = np.delete(np.arange(len(chunk)), kept)
            slots = self._filter.reasons(chunk, index) + (
                0 if groups is None else groups[index] * len(REASONS)
            )
            repeats = None
            if self._filter.frequency and chunk.weights is not None:
                repeats = np.nan_to_num(chunk.weights[index], nan=1, posinf=1)
            counts = np.bincount(slots, repeats)
        if len(counts) > len(self._skipped):
            self._skipped = np.pad(self._skipped, (0, len(counts) - len(self._skipped)))
        self._skipped[: len(counts)] += counts

    def finish(self) -> Tally:
        count, columns = len(self._places), self._tallying.columns
        skipped = np.pad(self._skipped, (0, count * len(REASONS) - len(self._skipped))).astype(np.int64)
        return Tally(
            columns,
            self._filter,
            tuple(self._places),
            skipped.reshape(count, len(REASONS)),
            tuple(table.cells(count) for table in self._tables),
            self._unit or 1.0,
            np.zeros((count, len(columns))),
        )


class Reader(NamedTuple):
    """How a further pass turns chunks into rows like those that a tally counted."""

    row_filter: RowFilter
    labels: tuple[Label, ...]
    weight_unit: float = 1.0
    columns: tuple[Column, ...] = ()
    origins: Floats | None = None
    """If given, with the `columns`, values are put on their groups' scales."""
    number: Callable[[Label], int] | None = None
    """For other rows than the tally's: each label's group. A number past the last means none."""

    @classmethod
    def of(cls, tally: Tally, scaled: bool = True) -> "Reader":
        return cls(
            tally.row_filter,
            tally.labels,
            tally.weight_unit,
            tally.columns,
            tally.origins if scaled else None,
        )

    def rows(self) -> Callable[[Chunk], Rows]:
        """A function from a chunk to its usable rows."""
        places = {label: g for g, label in enumerate(self.labels)}

        def known(label: Label) -> int:
            if label not in places:
                raise changed_source()
            return places[label]

        numbering = Numbering(self.number or known)
        origins = None if self.origins is None else np.pad(self.origins, [(0, 1), (0, 0)])

        def read(chunk: Chunk) -> Rows:
            rows = self.row_filter.usable(chunk, numbering(chunk))[0]
            if self.row_filter.weighted and rows.weights is not None:
                rows = replace(rows, weights=rows.weights / self.weight_unit)
            if origins is None:
                return rows
            own = origins[0] if rows.groups is None or not origins.any() else origins[rows.groups].T
            return replace(
                rows, columns=tuple(map(Exact, map(Column.scaled, self.columns, rows.columns, own)))
            )

        return read


@dataclass(frozen=True)
class OverRows(Generic[Summary]):
    """A further pass: a reduction of the usable rows, as one of chunks."""

    reader: Reader
    reduction: Reduction[Rows, Summary]

    def start(self) -> Accumulator[Chunk, Summary]:
        read, started = self.reader.rows(), self.reduction.start()
        return Accumulator(lambda chunk: started.add(read(chunk)), started.finish)

    def merge(self, first: Summary, second: Summary) -> Summary:
        return self.reduction.merge(first, second)


@dataclass(frozen=True)
class Refining:
    """Reduces the rows in some cells of one column to a tally in which each of those cells is a group."""

    column: int
    cells: Cells
    width: int = 1
    """As for `Tallying`."""

    def start(self) -> Accumulator[Rows, Cells]:
        table, count = CellTable(len(self.cells.sums) > 1, self.width), len(self.cells)

        def add(rows: Rows) -> None:
            values = rows.columns[self.column].values
            index, cells = loops.find_cells(values, rows.groups, self.cells.starts, self.cells.ends)
            inside = rows.take(index)
            table.add(inside.columns[self.column], cells, inside.weights, count)

        return Accumulator(add, lambda: table.cells(count))

    def merge(self, first: Cells, second: Cells) -> Cells:
        count = len(self.cells)
        both = Cells.pooled([(first, np.arange(count)), (second, np.arange(count))], count)
        return collapsed(both, Limits.for_groups(count * self.width))
