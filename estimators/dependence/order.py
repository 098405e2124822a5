"""What the first pass keeps of the rows' order, and the design effects that it shows.

A *series* is the table's first rows. For dependence that outlasts them, further series hold every 17th row,
every 289th and so on. They are dropped once they are measured.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from scheffe.estimators.arrays import Codes, Floats, Ints
from scheffe.estimators.chunk import Chunk
from scheffe.estimators.counting.reduction import Accumulator
from scheffe.estimators.counting.rows import Bounds, Rows
from scheffe.estimators.counting.tally import Tally
from scheffe.estimators.dependence.serial import LEAST_ROWS, is_sorted, serial_effects
from scheffe.estimators.design_effect import Dependence
from scheffe.estimators.exact import Exact
from scheffe.estimators.labels import Label

_THINNING = 17
"""Each series has this many times the last one's stride. It is a prime, so that rows which take turns among
sources are seldom all from one."""
_SERIES = 8
"""How many series are kept."""
_VALUES, _UNGROUPED_VALUES = 2**21, 2**19
"""The values that the first series has room for over all its columns, with groups and without."""
_FEWEST_ROWS = 2**12
"""The rows that it has room for however many the columns."""
_THINNED_SHARE = 4
"""Each further series has this many times fewer."""
_GOLDEN = 0.6180339887498949
"""Its multiples spread the partitions' first rows evenly over a stride."""


class Piece(NamedTuple):
    """Some rows of a series that one partition gave."""

    partition: int
    values: Floats
    """Of shape (columns, rows)."""
    codes: Codes | None
    labels: Sequence[Label]


Series = list[Piece]


def numbers_at(chunk: Chunk, index: Ints) -> Floats:
    """Some rows' values in all the columns of numbers."""
    return np.array([column.values[index] for column in chunk.columns])


@dataclass(frozen=True)
class Ordering:
    """The reduction to the series. It does not depend on which task read which partition."""

    columns: int
    grouped: bool
    values: Callable[[Chunk, Ints], Floats] = numbers_at

    def room(self, level: int) -> int:
        """The most rows in a series."""
        rows = max((_VALUES if self.grouped else _UNGROUPED_VALUES) // max(self.columns, 1), _FEWEST_ROWS)
        return rows // (_THINNED_SHARE if level else 1)

    def start(self) -> Accumulator[Chunk, list[Series]]:
        kept: list[Series] = [[] for _ in range(_SERIES)]
        left, partition, passed = [self.room(level) for level in range(_SERIES)], -1, 0

        def add(chunk: Chunk) -> None:
            nonlocal partition, passed
            partition, passed = chunk.partition, passed if chunk.partition == partition else 0
            for level, series in enumerate(kept):
                stride = _THINNING**level
                first = (int((partition + 1) * _GOLDEN % 1 * stride) - passed) % stride
                if left[level] and first < len(chunk):
                    index = np.arange(first, len(chunk), stride)[: left[level]]
                    codes = None if chunk.codes is None else chunk.codes[index]
                    series.append(Piece(partition, self.values(chunk, index), codes, chunk.labels))
                    left[level] -= len(index)
            passed += len(chunk)

        return Accumulator(add, lambda: [list(_joined(series)) for series in kept])

    def merge(self, first: list[Series], second: list[Series]) -> list[Series]:
        return [
            list(_cut(sorted(one + other, key=lambda piece: piece.partition), self.room(level)))
            for level, (one, other) in enumerate(zip(first, second, strict=True))
        ]

    def measured(self, kept: list[Series], number: Callable[[Label], int], groups: int) -> "Order":
        """Split the series by group, and drop each that follows one with room for all its rows.

        `number` gives a label's group, or one past the last for none.
        """
        rows = [sum(piece.values.shape[1] for piece in series) for series in kept]
        wanted = [
            each for level, each in enumerate(kept) if not level or rows[level - 1] == self.room(level - 1)
        ]
        return Order([_by_group(series, number, groups) for series in wanted if series], groups)


def _joined(series: Series) -> Iterator[Piece]:
    """The series in as few pieces as it can be, since each array is slow to send between workers."""
    for _, run in groupby(series, lambda piece: (piece.partition, id(piece.labels))):
        partitions, values, codes, labels = zip(*run, strict=True)
        yield Piece(
            partitions[0], np.hstack(values), None if codes[0] is None else np.hstack(codes), labels[0]
        )


def _cut(series: Series, room: int) -> Iterator[Piece]:
    for partition, values, codes, labels in series:
        if room > 0:
            yield Piece(partition, values[:, :room], None if codes is None else codes[:room], labels)
        room -= values.shape[1]


def _by_group(series: Series, number: Callable[[Label], int], groups: int) -> dict[int, list[Floats]]:
    """Each group's values in each column, if they are enough to measure."""
    numbers = []
    for piece in series:
        codes = np.zeros(piece.values.shape[1], dtype=np.int32) if piece.codes is None else piece.codes
        table, used = np.zeros(codes.max() + 1, dtype=np.int32), np.flatnonzero(np.bincount(codes))
        table[used] = [number(piece.labels[code]) for code in used.tolist()]
        numbers.append(table[codes])
    own = np.concatenate(numbers)
    rows = Rows(
        tuple(map(Exact, np.hstack([piece.values for piece in series]))), None, own if own.any() else None
    )
    if (enough := np.bincount(own) >= LEAST_ROWS).sum() < len(enough):
        rows = rows.take(np.flatnonzero(enough[own]))
    return {g: each.values for g, each in rows.by_group() if g < groups and len(each)}


class Order(NamedTuple):
    """For each series, the values of each group."""

    series: list[dict[int, list[Floats]]]
    groups: int

    def of_groups(self, groups: Sequence[int]) -> "Order":
        """Some groups, in the order given."""
        series = [{new: each[old] for new, old in enumerate(groups) if old in each} for each in self.series]
        return Order(series, len(groups))

    def effects(self, j: int, bounds: Bounds, rows: Floats, text: bool = False) -> Floats:
        """Of shape (groups, 4): the design effects in column j, where the groups have so many `rows`."""
        found, measured = np.ones((self.groups, 4)), np.zeros(self.groups, dtype=bool)
        ordered: set[int] = set()
        for level, series in enumerate(self.series):
            for g, columns in series.items():
                values, missing = bounds.wrapped(Exact(columns[j])), np.isnan(columns[j])
                usable = values.values[bounds.holds(values)]
                if not level and is_sorted(_first_seen(usable) if text else usable):
                    ordered.add(g)
                broad, fine, ends = (1.0, 1.0, 1.0) if g in ordered else serial_effects(usable)
                gaps = serial_effects(missing * 1.0)[0] if missing.any() else 1.0
                # Thinning divides the excess by the stride.
                found[g] = np.maximum(
                    found[g], 1 + (np.array([broad, fine, gaps, ends]) - 1) * _THINNING**level
                )
                measured[g] |= not level
        if len(self.series) > 1 and measured.any():
            # A group whose rows come after the first series is taken to be like those in it.
            later = ~measured & (rows >= LEAST_ROWS)
            found[later] = np.maximum(found[later], np.median(found[measured], axis=0))
        return np.minimum(found, np.maximum(rows, 1)[:, None])


def with_order(tally: Tally, order: Order, columns: Sequence[int], text: bool = False) -> Tally:
    """The tally, with the design effects that some of the series' columns show. They are in its groups."""
    pairs = zip(columns, tally.row_filter.bounds, strict=True)
    effects = np.stack([order.effects(j, bounds, tally.rows, text) for j, bounds in pairs], axis=1)
    return replace(tally, dependence=Dependence(effects)) if np.any(effects > 1) else tally


def _first_seen(values: Floats) -> Floats:
    """For each row, the place of the first with its value. Text that is sorted in any order makes it rise."""
    _, first, index = np.unique(values, return_index=True, return_inverse=True)
    return first[index].astype(float)
