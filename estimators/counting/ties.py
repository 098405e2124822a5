"""Which of a column's repeated values are atoms, and which come from rounding.

A tied value's *peers* are the nearest values on each side with a quarter of its count. A value with no peer
within 5% of the rows is an atom. So are two that have only each other, a few unevenly spaced values that make
up the column, a value that towers over untied neighbours, and one far out from a rounded column. Atoms are
set aside and the search is repeated. Any other tie was rounded from halfway to its peers.
"""

from dataclasses import dataclass

import numpy as np

from scheffe.estimators.arrays import Flags, Floats
from scheffe.estimators.column import Column
from scheffe.estimators.counting import tie_loops
from scheffe.estimators.counting.cells import Cells
from scheffe.estimators.counting.spellings import joined_spellings

_LARGEST_INTEGER = 2**50
"""Past this, floats cannot hold the half units that cells of whole numbers end at."""


@dataclass(frozen=True)
class Ties:
    """Some groups' cells on the column's scale, in order, and what their ties are."""

    cells: Cells
    """The spellings of one number are one cell here."""
    spellings: Floats
    """Of shape (2, cells): the least and the greatest value as the rows spell them."""
    atom: Flags
    point: Flags
    """The atoms and rounded values that get a cell of their own in a grid."""
    reach: Floats
    """Of shape (2, cells): the interval that a tied value was rounded from, and any other cell's own ends."""
    lattice: Flags
    """For each group, whether its values are evenly spaced and their counts vary smoothly."""
    integer: Flags
    """For each group, whether it holds whole numbers only."""

    @property
    def tied(self) -> Flags:
        """The rounded values."""
        return np.asarray((self.reach[1] > self.reach[0]) & self.cells.single)

    def of_group(self, g: int) -> "Ties":
        own, group = slice(*self.cells.starts[g : g + 2]), slice(g, g + 1)
        cells = self.cells.take(own, self.cells.starts[g : g + 2] - own.start)
        return Ties(
            cells,
            self.spellings[:, own],
            self.atom[own],
            self.point[own],
            self.reach[:, own],
            self.lattice[group],
            self.integer[group],
        )

    def where(self, wanted: Flags) -> "Ties":
        """Only some of the cells."""
        spellings, reach = self.spellings.compress(wanted, 1), self.reach.compress(wanted, 1)
        return Ties(
            self.cells.where(wanted),
            spellings,
            self.atom[wanted],
            self.point[wanted],
            reach,
            self.lattice,
            self.integer,
        )


def find_ties(cells: Cells, column: Column, origins: Floats, most: int, pooled: Ties | None = None) -> Ties:
    """Sort the repeated values of some groups into atoms and rounded values.

    Each group may have `most` points. `pooled` has the points of all the column's groups together. They tell
    a small group that a value which it has once or twice is an atom, or is rounded.
    """
    cells, spellings = joined_spellings(cells.scaled(column, origins), column)
    atom, reach, lattice = tie_loops.find_ties(cells.starts, cells.ends, cells.rows)
    if pooled is not None and len(pooled.cells):
        at = np.minimum(np.searchsorted(pooled.spellings[1], cells.least), len(pooled.cells) - 1)
        known = (
            cells.single & (pooled.spellings[0, at] <= cells.least) & (cells.least <= pooled.spellings[1, at])
        )
        known &= np.repeat(origins == column.origin, cells.sizes) & ~atom
        atom |= known & pooled.atom[at] & (cells.rows < tie_loops.LEAST_ATOM)
        rounded = known & ~pooled.atom[at] & (reach[0] == reach[1])
        reach = np.where(atom, cells.ends, np.where(rounded, pooled.reach[:, at], reach))
    point = tie_loops.choose_points(
        cells.starts, cells.rows, atom, (reach[1] > reach[0]) & cells.single, most
    )
    fractional = np.any(
        (cells.ends != np.floor(cells.ends)) | (np.abs(cells.ends) >= _LARGEST_INTEGER), axis=0
    )
    integer = ~cells.by_group(np.logical_or, fractional, False)
    return Ties(cells, spellings, atom, point, np.ascontiguousarray(reach), lattice, integer)
