"""The tally of one column: for each group, its occupied cells. They depend on the rows alone, and add up."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from scheffe.estimators.arrays import Flags, Floats, Ints, weights_of
from scheffe.estimators.column import Column
from scheffe.estimators.exact import Exact

_SHARED_CELLS = 2**21
"""The cells that the groups of a column share, as long as that leaves each `_FEWEST_CELLS`."""
_FEWEST_CELLS = 2**10
_USUAL_CELLS = 2**15
"""The most cells of a group whose values are too many to keep apart."""
_EXACT_CELLS = 2**18
"""The most distinct values of a group that each keep a cell."""


class Limits(NamedTuple):
    """How many cells a group may have. Neither limit rises with the number of groups, so a part of a source
    is never collapsed further than the whole will be."""

    exact: int
    """With at most this many distinct values, each has a cell of its own."""
    most: int
    """With more, their last bits are dropped until at most this many cells are left."""

    @classmethod
    def for_groups(cls, groups: int) -> "Limits":
        share = max(_SHARED_CELLS >> (groups - 1).bit_length(), _FEWEST_CELLS)
        return cls(min(share, _EXACT_CELLS), min(share, _USUAL_CELLS))


@dataclass(frozen=True, eq=False)
class Cells:
    """Closed intervals with the rows in each, group after group. A cell's ends are values that rows have.

    In a finished tally a group's cells are in the order of their ends. After a merge they may overlap.
    """

    starts: Ints
    """Where each group's cells start, and then their number."""
    ends: Floats
    """Of shape (2, cells): the least and the greatest value."""
    sums: Floats
    """Of shape (1 or 3, cells): the rows and, with sampling weights, the weights and their squares."""
    remainders: Floats | None = None
    """What the floats of `ends` leave out of large integers and times."""

    @classmethod
    def of(
        cls, groups: Ints, count: int, ends: Floats, sums: Floats, remainders: Floats | None = None
    ) -> "Cells":
        """From cells in any order, each with the number of its group among `count`."""
        starts = np.cumulative_sum(np.bincount(groups, minlength=count), include_initial=True)
        cells = cls(starts, ends, sums, remainders)
        if not np.any(groups[1:] < groups[:-1]):
            return cells
        return cells.take(np.argsort(groups.astype(np.min_scalar_type(count)), kind="stable"), starts)

    @classmethod
    def pooled(cls, parts: Sequence[tuple["Cells", Ints]], count: int) -> "Cells":
        """The cells of some parts, none joined. With each part comes the new number of each of its groups."""
        remainders = None
        if any(part.remainders is not None for part, _ in parts):
            remainders = np.hstack([part.all_remainders for part, _ in parts])
        return cls.of(
            np.concatenate([np.repeat(numbers, part.sizes) for part, numbers in parts]),
            count,
            np.hstack([part.ends for part, _ in parts]),
            np.hstack([part.sums for part, _ in parts]),
            remainders,
        )

    def __len__(self) -> int:
        return len(self.ends[0])

    @property
    def least(self) -> Floats:
        return np.asarray(self.ends[0])

    @property
    def greatest(self) -> Floats:
        return np.asarray(self.ends[1])

    @property
    def rows(self) -> Floats:
        return np.asarray(self.sums[0])

    @property
    def weights(self) -> Floats:
        """The sampling weights or, with none, the rows."""
        return weights_of(self.sums)

    @property
    def all_remainders(self) -> Floats:
        """The remainders, as zeros if there are none."""
        return np.zeros_like(self.ends) if self.remainders is None else self.remainders

    @property
    def sizes(self) -> Ints:
        """The number of cells in each group."""
        return np.diff(self.starts)

    @property
    def groups(self) -> Ints:
        """Each cell's group."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @property
    def single(self) -> Flags:
        """Which cells hold one value."""
        single = self.least == self.greatest
        return np.asarray(single if self.remainders is None else single & np.equal(*self.remainders))

    @cached_property
    def totals(self) -> Floats:
        """Each group's rows."""
        return self.by_group(np.add, self.rows, 0.0)

    def spread(self, weights: Floats) -> float:
        """The standard deviation of the cells' centres, over all groups."""
        offsets = self.ends.mean(axis=0) - self.least[0]
        return float(
            np.sqrt(np.average((offsets - np.average(offsets, weights=weights)) ** 2, weights=weights))
        )

    def by_group(self, operation: np.ufunc, values: np.ndarray, empty: float) -> np.ndarray:
        """A value for each cell, reduced to one for each group."""
        filled = self.sizes > 0
        reduced = np.full(len(filled), empty)
        reduced[filled] = operation.reduceat(values, self.starts[:-1][filled])
        return reduced

    def take(self, index: Ints | slice, starts: Ints) -> "Cells":
        """Some cells, in groups that start at the given places."""

        def own(array: Floats) -> Floats:
            return np.ascontiguousarray(array[:, index] if isinstance(index, slice) else array.take(index, 1))

        return Cells(
            starts, own(self.ends), own(self.sums), None if self.remainders is None else own(self.remainders)
        )

    def where(self, wanted: Flags) -> "Cells":
        """The wanted cells, in the same groups."""
        passed = np.cumulative_sum(wanted, include_initial=True, dtype=np.int64)
        return self.take(np.flatnonzero(wanted), passed[self.starts])

    def of_groups(self, groups: Sequence[int] | Ints) -> "Cells":
        """Some groups, in the order given."""
        chosen = np.asarray(groups, dtype=np.int64)
        first, sizes = self.starts[chosen], self.starts[chosen + 1] - self.starts[chosen]
        starts = np.cumulative_sum(sizes, include_initial=True)
        return self.take(np.arange(starts[-1]) + np.repeat(first - starts[:-1], sizes), starts)

    def order(self) -> Ints:
        """The permutation that puts each group's cells in the order of their least, then greatest, value."""
        order = np.argsort(self.least)
        if len(self.sizes) > 1:
            groups = self.groups.astype(np.min_scalar_type(len(self.sizes)))
            order = order[np.argsort(groups[order], kind="stable")]
        # Sorting by several keys is ten times slower, so only the cells that tie on the first need it.
        least, groups = self.least[order], self.groups
        same = (least[1:] == least[:-1]) & (groups[1:] == groups[:-1])
        tied = np.flatnonzero(np.append(same, False) | np.append(False, same))[: len(order)]
        own = self.take(order[tied], self.starts)
        keys = own.all_remainders[1], own.greatest, own.all_remainders[0], own.least, groups[tied]
        order[tied] = order[tied][np.lexsort(keys)]
        return order

    def ordered(self) -> "Cells":
        return self.take(self.order(), self.starts)

    def joined(self, index: Ints, starts: Ints) -> "Cells":
        """The cells, with those that share a number in `index` joined. `starts` is for the joined cells."""
        count = int(starts[-1])
        sums = np.array([np.bincount(index, own, count) for own in self.sums], dtype=float)
        ends, remainders = (np.repeat([[np.inf], [-np.inf]], count, axis=1) for _ in range(2))
        for side, outermost in enumerate((np.minimum, np.maximum)):
            outermost.at(ends[side], index, self.ends[side])
            if self.remainders is not None:
                at_end = self.ends[side] == ends[side, index]
                outermost.at(remainders[side], index[at_end], self.remainders[side, at_end])
        return Cells(starts, ends, sums, None if self.remainders is None else remainders)

    def scaled(self, column: Column, origins: Floats) -> "Cells":
        """On a column's scale, from each group's origin."""
        if self.remainders is None and not origins.any():
            return self
        ends = column.scaled(Exact(self.ends, self.remainders), np.repeat(origins, self.sizes))
        return Cells(self.starts, ends, self.sums)

    def reweighted(self, factor: float) -> "Cells":
        """With the sampling weights multiplied by a factor."""
        if len(self.sums) == 1 or factor == 1:
            return self
        return replace(self, sums=self.sums * np.array([[1], [factor], [factor * factor]]))
