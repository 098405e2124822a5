"""Rows counted on a grid that is known: each row's cell, found in constant time, and the sums in each."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from scheffe.estimators.arrays import Codes, Floats, Ints
from scheffe.estimators.counting import lookup_loops
from scheffe.estimators.counting.reduction import Sums, changed_source
from scheffe.estimators.counting.rows import Rows

_ENTRIES_PER_CELL = 16
"""The entries for each cell in each half of a look-up table, unless it is `small`."""
_ENTRIES = 2**8, 2**17
"""The fewest and the most entries in each half of a table."""


class Lookup:
    """A table from a value's leading bits, taken relative to the column's centre, to the first cell that
    such a value can be in. Floats are dense near the centre and sparse far from it, as the cells are.

    `starts` has the least value in each cell, and then the least past them all. A `small` table is slower,
    and is for when many are held at once.
    """

    def __init__(self, starts: Floats, small: bool = False) -> None:
        self.ends, count = np.append(starts[1:-1], np.inf), len(starts) - 1
        inner, half = self.ends[:-1], int(np.clip(count if small else _ENTRIES_PER_CELL * count, *_ENTRIES))
        # A grid's edges are often round in binary. Seen from 0, each then starts an entry of its own.
        marks = self._marks(0.0, np.abs(inner[inner != 0]).min(initial=1) / 2, half)
        before = lookup_loops.buckets(np.nextafter(inner, -np.inf), 0.0, self.shift, self.floor, half)
        self.decisive = bool(np.all(before < marks))
        """Whether the table alone gives each value's cell."""
        if not self.decisive:
            centre = float(starts[count // 2])
            # All values nearer than this share one entry, which should have no end of a cell but the centre.
            marks = self._marks(centre, abs(starts[min(count // 2 + 3, count)] - centre) / 8, half)
        self.table = np.searchsorted(marks, np.arange(2 * half + 1) + self.decisive).astype(np.uint32)

    def _marks(self, centre: float, near: float, half: int) -> Ints:
        """Spread the entries from `near` to the furthest end, on each side of a centre. Return the ends'."""
        # The outermost cells may be vast, and any value in them finds the table's last entry all the same.
        far = np.abs(self.ends[:-1] - centre).max(initial=near)
        smallest, largest = (int(bits) for bits in np.array([near, far]).view(np.int64))
        self.centre, self.shift = centre, max(((largest - smallest) // half).bit_length(), 1)
        self.floor = smallest >> self.shift
        return lookup_loops.buckets(self.ends[:-1], centre, self.shift, self.floor, half)

    def locate(self, values: Floats, cells: Codes) -> None:
        """Append each value's cell to its flat index in `cells`. The end cells take all that is past them."""
        lookup_loops.locate(
            values, self.ends, self.table, self.centre, self.shift, self.floor, self.decisive, cells
        )


@dataclass(frozen=True)
class Counting(Sums):
    """The reduction of one group's rows to an array of shape (1 or 3, cells...): the rows in each cell and,
    with sampling weights, the weights and their squares."""

    starts: tuple[Floats, ...]
    """For each column, as `Lookup` takes them."""
    weighted: bool
    small: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        return (3 if self.weighted else 1, *(len(each) - 1 for each in self.starts))

    def adder(self) -> Callable[[Rows, Floats], None]:
        lookups = [Lookup(each, self.small) for each in self.starts]

        def add(rows: Rows, sums: Floats) -> None:
            cells, flat = np.zeros(len(rows), dtype=np.int32), sums.reshape(len(sums), -1)
            for lookup, values in zip(lookups, rows.values, strict=True):
                lookup.locate(values, cells)
            if rows.weights is None or self.weighted:
                lookup_loops.add_rows(cells, flat[0])
            if rows.weights is not None:
                lookup_loops.add_values(cells, rows.weights, flat[1 if self.weighted else 0])
                if self.weighted:
                    lookup_loops.add_values(cells, rows.weights * rows.weights, flat[2])

        return add


def check_counted(sums: Floats, rows: float) -> None:
    """Refuse the counts of a further pass that saw other rows than the tally has."""
    if sums[0].sum() != rows:
        raise changed_source()
