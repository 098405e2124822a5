"""One task's running count of a column, in a hash table that has a region for each group."""

import numpy as np

from scheffe.estimators.arrays import Codes, Floats, read_only
from scheffe.estimators.counting import loops
from scheffe.estimators.counting.cells import Cells, Limits
from scheffe.estimators.counting.collapse import collapsed, from_keys
from scheffe.estimators.counting.sieve import PLACE_BITS, Sieve
from scheffe.estimators.exact import Exact

_MOST_SLOTS = 2**23
"""The most slots in one hash table."""
_SLOTS_PER_CELL = 8
"""A group's region is moved as it grows, and the slots that it leaves are not used again. Memory is taken
only as slots are used, and a full table is emptied into the cells so far."""
_LEAST_WAITING = 2**18
"""Rows with remainders wait to be collapsed until they outnumber both this and the cells so far."""
_SIEVE_ROWS = 2**19, 2**28
"""A new sieve is made whenever the rows have doubled, but after no fewer and no more rows than these."""
_MOST_PASSED = 0.2
"""A sieve that passes a greater share of the rows costs more than it saves, as with atoms or sorted rows."""


class CellTable:
    """Counts rows into `Cells`. The number of groups may grow as rows come.

    `width` is the number of columns that share the budget of cells.
    """

    def __init__(self, weighted: bool, width: int = 1) -> None:
        self._fields, self._width = 3 if weighted else 1, width
        self._parts = [Cells(np.zeros(1, dtype=np.int64), np.empty((2, 0)), np.empty((self._fields, 0)))]
        """The cells so far, and then rows with remainders, which the table cannot hold."""
        self._regions = np.empty((0, 5), dtype=np.int64)
        self._slots = np.empty((0, 0), dtype=np.int64)
        self._used = 0
        self._sieve: Sieve | None = None
        self._rows, self._next_sieve = 0, _SIEVE_ROWS[0]

    def add(self, column: Exact, groups: Codes | None, weights: Floats | None, count: int) -> None:
        """Add rows, whose groups are numbered below `count`."""
        values, remainders = column
        if remainders is not None:
            self._parts.append(self._as_cells(column, groups, weights, count))
            if sum(map(len, self._parts[1:])) > max(len(self._parts[0]), _LEAST_WAITING):
                self._parts = [self.cells(count)]
            return
        if groups is None and weights is None and self._fields == 1:
            values = self._sifted(values, count)
        self._count(values, groups, weights, count)

    def _sifted(self, values: Floats, count: int) -> Floats:
        """Those of the first group's values that the sieve leaves to the table."""
        if self._rows >= self._next_sieve:
            self._empty_sieve(count)
            self._next_sieve = self._rows + min(self._rows, _SIEVE_ROWS[1])
            region = self._regions[:1]
            if len(self._slots) and region[0, loops.SIZE] and region[0, loops.SHIFT] >= PLACE_BITS:
                keys, _ = loops.gather(self._slots, self._slots.view(np.float64), region)
                self._sieve = Sieve(keys, int(region[0, loops.SHIFT]))
        self._rows += len(values)
        if self._sieve is None:
            return values
        passed = self._sieve.sift(read_only(values))
        if len(passed) > _MOST_PASSED * len(values):
            self._empty_sieve(count)
        return passed

    def _empty_sieve(self, count: int) -> None:
        """Move the sieve's rows to the table, as so many of each cell's least value, and drop the sieve."""
        if self._sieve is not None:
            (values, rows), self._sieve = self._sieve.counted(), None
            self._count(values, None, rows, count)

    def _count(self, values: Floats, groups: Codes | None, weights: Floats | None, count: int) -> None:
        done = 0
        while done < len(values):
            self._prepare(count)
            added, self._used = loops.count_rows(
                read_only(values[done:]),
                None if groups is None else read_only(groups[done:]),
                None if weights is None else read_only(weights[done:]),
                self._slots,
                self._slots.view(np.float64),
                self._regions,
                self._used,
                *self._limits(count),
            )
            done += added
            if self._used < 0:
                self._parts = [self._gathered(count)]

    def reweight(self, factor: float, count: int) -> None:
        """Multiply the weights so far by a factor."""
        self._parts = [self.cells(count).reweighted(factor)]

    def cells(self, count: int) -> Cells:
        """All that was added, in no order. The table is left empty."""
        self._empty_sieve(count)
        return self._gathered(count)

    def _gathered(self, count: int) -> Cells:
        """The cells so far with those of the hash table, which is left empty."""
        parts = self._parts
        if len(self._slots):
            keys, sums = loops.gather(self._slots, self._slots.view(np.float64), self._regions)
            starts = np.cumulative_sum(self._regions[:, loops.SIZE], include_initial=True)
            parts, self._slots = [*parts, Cells(starts, from_keys(keys), sums)], self._slots[:0].copy()
        pooled = Cells.pooled([(part, np.arange(len(part.sizes))) for part in parts], count)
        return collapsed(pooled, self._limits(count))

    def _limits(self, count: int) -> Limits:
        return Limits.for_groups(count * self._width)

    def _prepare(self, count: int) -> None:
        """Make sure that the table exists and has a region for each of `count` groups.

        A new region has two slots and no room, so its first row makes it grow.
        """
        known = len(self._regions)
        if len(self._slots) and count == known:
            return
        if len(self._slots) and self._used + 2 * (count - known) > len(self._slots):
            self._parts = [self._gathered(count)]
        if count > known:
            self._regions = np.pad(self._regions, [(0, count - known), (0, 0)])
        if not len(self._slots):
            wanted = _SLOTS_PER_CELL * self._limits(count).exact * count
            shape = min(wanted, _MOST_SLOTS), loops.ROWS + self._fields
            self._slots, self._used, known = np.zeros(shape, dtype=np.int64), 0, 0
        new = self._regions[known:]
        new[:, loops.BASE], new[:, loops.SPARE_BITS] = self._used + 2 * np.arange(len(new)), 63
        new[:, loops.SIZE] = new[:, loops.ROOM] = 0
        self._used += 2 * len(new)

    def _as_cells(self, column: Exact, groups: Codes | None, weights: Floats | None, count: int) -> Cells:
        """Each row as a cell of its own."""
        ones = np.ones(len(column.values))
        sums = [ones] if weights is None else [weights] if self._fields == 1 else [ones, weights, weights**2]
        return Cells.of(
            np.zeros(len(ones), dtype=np.int64) if groups is None else groups.astype(np.int64),
            count,
            np.array([column.values] * 2) + 0.0,
            np.array(sums),
            np.array([column.remainders] * 2),
        )
