"""The exact majorant of more rows than fit in memory.

Take the majorant H of the cdf F at some cells' upper edges. Only a cell (a, b] with F(b) ≥ H(a) can hold a
vertex. While those hold too many rows, they are split and counted again; then their rows are collected.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from scheffe.estimators.arrays import Flags, Floats, Ints
from scheffe.estimators.axis import Axis
from scheffe.estimators.compiling import compiled
from scheffe.estimators.counting import lookup_loops
from scheffe.estimators.counting.counter import Lookup
from scheffe.estimators.counting.reduction import Accumulator, FurtherPass, Sums
from scheffe.estimators.counting.rows import Rows
from scheffe.estimators.monotone.hull import majorant

T = TypeVar("T")

MOST_ROWS = 2**20
"""The cells that one round of splitting adds. Collecting three times as many rows costs about the same."""
_MOST_ROUNDS = 6
_WAITING = 2**16, 256
"""Collected rows are made distinct once there are this many of them, or this many runs of them."""


@compiled()
def _descend(
    cells: NDArray[np.int32], shares: Floats, first: NDArray[np.int32], live: Flags, index: Ints
) -> int:
    """From each row's cell and its share of that, to its part and its share of the part. Rows whose cell is
    not live are dropped, and the number left is returned."""
    left = 0
    for i in range(len(cells)):
        cell = np.uint32(cells[i])
        cells[left], shares[left], index[left] = cell, shares[i], index[i]
        left += live[cell]
    for i in range(left):
        start = first[np.uint32(cells[i])]
        parts = first[np.uint32(cells[i] + 1)] - start
        part = min(int(shares[i] * parts), parts - 1)
        cells[i], shares[i] = start + part, shares[i] * parts - part
    return left


@compiled()
def _shares(values: Floats, cells: NDArray[np.int32], lower: Floats, inverse: Floats) -> tuple[Floats, Ints]:
    shares, index = np.empty(len(values)), np.empty(len(values), np.int64)
    for i in range(len(values)):
        shares[i], index[i] = (values[i] - lower[np.uint32(cells[i])]) * inverse[np.uint32(cells[i])], i
    return shares, index


@dataclass(frozen=True)
class _Splits(Sums):
    """A tally's cells, cut into even parts in rounds. A part is found by arithmetic, not by a search."""

    axis: Axis
    small: bool
    """Whether to keep its look-up table small, because many groups each have one."""
    rounds: tuple[tuple[NDArray[np.int32], Flags], ...] = ()
    """For each round: each cell's first part, and then the number of parts; and which cells were kept."""

    @property
    def shape(self) -> tuple[int, ...]:
        return (int(self.rounds[-1][0][-1]) if self.rounds else len(self.axis),)

    def locator(self) -> Callable[[Floats], tuple[Ints, NDArray[np.int32]]]:
        """A function from values to those of them that every round kept, by index, and their parts."""
        lookup, inverse = (
            Lookup(self.axis.starts, self.small),
            1 / np.where(self.axis.wide, self.axis.widths, 1),
        )

        def locate(values: Floats) -> tuple[Ints, NDArray[np.int32]]:
            cells, left = np.zeros(len(values), dtype=np.int32), len(values)
            lookup.locate(values, cells)
            shares, index = _shares(values, cells, self.axis.lower, inverse)
            for first, live in self.rounds:
                left = _descend(cells[:left], shares, first, live, index)
            return index[:left], cells[:left]

        return locate

    def adder(self) -> Callable[[Rows, Floats], None]:
        locate = self.locator()

        def add(rows: Rows, sums: Floats) -> None:
            index, cells = locate(rows.values[0])
            if rows.weights is None:
                lookup_loops.add_rows(cells, sums)
            else:
                lookup_loops.add_values(cells, rows.weights[index], sums)

        return add


@dataclass(frozen=True)
class _Search:
    """One group's cells so far. `lower` and `upper` enclose each cell's rows, with room for rounding."""

    splits: _Splits
    weights: Floats
    lower: Floats
    upper: Floats
    live: Flags | bool = True
    """Which cells are parts of ones that were kept."""

    def kept(self, origin: float) -> Flags:
        passed = np.cumsum(self.weights)
        hull = majorant(
            np.append(origin, np.maximum.accumulate(np.maximum(self.upper, origin))), np.append(0, passed)
        )
        may_touch = (passed >= np.interp(self.lower, *hull) - 1e-13 * passed[-1]) | (self.lower <= origin)
        return np.asarray(may_touch & (self.weights > 0) & self.live)

    def split(self, kept: Flags, most: int) -> "_Search":
        """With the kept cells cut into parts of about equal weight, which are yet to be counted."""
        slack = 4 * np.spacing(np.maximum(np.abs(self.lower), np.abs(self.upper)))
        parts = np.ceil(
            self.weights * (kept & (self.upper - self.lower > 16 * slack)) * (most / self.weights[kept].sum())
        )
        parts = np.maximum(parts, 1).astype(np.int32)
        first = np.cumulative_sum(parts, include_initial=True, dtype=np.int32)
        width = np.repeat((self.upper - self.lower) / parts, parts)
        lower = np.repeat(self.lower, parts) + (np.arange(first[-1]) - np.repeat(first[:-1], parts)) * width
        # The margins cover the rounding here, and the margins of the cells that the parts were cut from.
        slack = np.repeat(slack * (parts > 1) * 3 ** len(self.splits.rounds), parts)
        splits = replace(self.splits, rounds=(*self.splits.rounds, (first, kept)))
        return _Search(
            splits,
            np.repeat(self.weights * ~kept, parts),
            lower - slack,
            lower + width + slack,
            np.repeat(kept, parts),
        )


@dataclass(frozen=True)
class _Collecting:
    """The reduction to the distinct values in the kept cells, and their weights."""

    splits: _Splits
    kept: Flags

    def start(self) -> Accumulator[Rows, Floats]:
        locate, found = self.splits.locator(), [np.empty((2, 0))]

        def add(rows: Rows) -> None:
            (values,), weights = rows.values, rows.weights
            index, cells = locate(values)
            index = index[self.kept.take(cells)]
            found.append(
                np.array([values[index], np.ones(len(index)) if weights is None else weights[index]])
            )
            waiting = sum(each.shape[1] for each in found[1:])
            if waiting > max(found[0].shape[1], _WAITING[0]) or len(found) > _WAITING[1]:
                found[:] = [_distinct(found)]

        return Accumulator(add, lambda: _distinct(found))

    def merge(self, first: Floats, second: Floats) -> Floats:
        return _distinct([first, second])


def _distinct(parts: Sequence[Floats]) -> Floats:
    values, weights = np.concatenate(parts, axis=1)
    values, index = np.unique(values, return_inverse=True)
    return np.array([values, np.bincount(index, weights)])


def exact_majorant(
    axis: Axis, weights: Floats, rows: float, origin: float, groups: int, then: Callable[[Floats, Floats], T]
) -> FurtherPass[T]:
    """The passes that find the vertices for one of so many groups, whose rows have these weights in the
    cells of an axis. `then` gets the vertices. The first is at the origin, with the weight of its rows."""
    most = max(MOST_ROWS // groups, 1)

    def further(search: _Search) -> FurtherPass[T]:
        kept = search.kept(origin)
        # However many rows a point holds, it is one value to collect.
        share = search.weights[kept & (search.upper > search.lower)].sum() / search.weights.sum()
        if share * rows > 3 * most and len(search.splits.rounds) < _MOST_ROUNDS:
            finer = search.split(kept, most)
            return FurtherPass(
                finer.splits, lambda sums: further(replace(finer, weights=finer.weights + sums))
            )

        def vertices(collected: Floats) -> T:
            values, own = collected
            before = np.cumsum(search.weights * ~kept)[search.splits.locator()(values)[1]]
            return then(*majorant(np.append(origin, values), np.append(0, before + np.cumsum(own))))

        return FurtherPass(_Collecting(search.splits, kept), vertices)

    return further(_Search(_Splits(axis, groups > 1), weights, axis.lower, axis.upper))
