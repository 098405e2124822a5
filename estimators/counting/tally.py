"""The counts that all the statistics run on: every column's cells, for every group."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from scheffe.estimators.arrays import Floats, Ints
from scheffe.estimators.column import Column
from scheffe.estimators.counting.cells import Cells
from scheffe.estimators.counting.grid import Joint
from scheffe.estimators.counting.lifetimes import Lifetimes
from scheffe.estimators.counting.rows import RowFilter
from scheffe.estimators.design_effect import Dependence, DesignEffect
from scheffe.estimators.exact import Exact
from scheffe.estimators.labels import Label


@dataclass(frozen=True, eq=False)
class Tally:
    """What the passes learnt of some rows. Arrays have the groups along their first axis."""

    columns: tuple[Column, ...]
    """With the origins that most groups share."""
    row_filter: RowFilter
    labels: tuple[Label, ...]
    skipped: Ints
    """The rows left out, for each of `REASONS`."""
    marginals: tuple[Cells, ...]
    """Each column's cells."""
    weight_unit: float
    """The sampling weight that counts as 1, so that squares of weights cannot overflow."""
    origins: Floats
    """Of shape (groups, columns): where each group's scales start. A group whose integers or times are far
    from the others' has its own."""
    joints: tuple[Joint | None, ...] = ()
    """With several columns, the joint counts of each group that has rows, on its own scales."""
    dependence: Dependence | None = None
    """It is `None` if the rows are taken to be independent."""
    lifetimes: Lifetimes | None = None
    """For rows that are censored or truncated, their counts. The one marginal is then made from those."""

    @property
    def rows(self) -> Floats:
        """Each group's usable rows."""
        return self.marginals[0].totals

    @property
    def filled(self) -> list[int]:
        """The groups that have a usable row."""
        return np.flatnonzero(self.rows).tolist()

    @cached_property
    def places(self) -> dict[Label, int]:
        """Each label's number."""
        return {label: g for g, label in enumerate(self.labels)}

    @cached_property
    def extremes(self) -> Floats:
        """Of shape (2, groups, columns): each group's least and greatest values, on its own scales."""
        scaled = [self.scaled(j) for j in range(len(self.columns))]
        least = [cells.by_group(np.minimum, cells.least, np.inf) for cells in scaled]
        greatest = [cells.by_group(np.maximum, cells.greatest, -np.inf) for cells in scaled]
        return np.array([least, greatest]).transpose(0, 2, 1)

    @cached_property
    def moments(self) -> Floats:
        """Of shape (3, groups, columns): the rows' means, on their own scales; their variances; and the most
        that a mean can be off by, since a wide cell's rows count as evenly spread."""
        found = np.empty((3, len(self.labels), len(self.columns)))
        for j in range(len(self.columns)):
            cells = self.scaled(j)
            shares = cells.weights / np.repeat(cells.by_group(np.add, cells.weights, 0.0), cells.sizes)
            middles, widths = cells.ends.mean(axis=0), cells.greatest - cells.least
            means = cells.by_group(np.add, middles * shares, 0.0).clip(*self.extremes[..., j])
            # The two rows at a cell's ends, and the rest between them.
            within = widths**2 * (1 / 12 + 1 / (3 * np.maximum(cells.rows, 2)))
            squares = (middles - np.repeat(means, cells.sizes)) ** 2 + within
            variances = cells.by_group(np.add, squares * shares, 0.0)
            mean_errors = cells.by_group(np.add, widths / 2 * shares, 0.0)
            found[..., j] = means, variances, mean_errors
        return found

    @cached_property
    def squares(self) -> Floats:
        """Each group's sum of squared weights."""
        cells = self.marginals[0] if self.lifetimes is None else self.lifetimes.recorded
        return cells.by_group(np.add, cells.sums[-1], 0.0)

    def design_effect(self, g: int, columns: Sequence[int] | None = None) -> DesignEffect:
        """Group g's design effects: the greatest of each kind among the given columns, or among all."""
        if self.dependence is None:
            return DesignEffect()
        own = self.dependence.effects[g]
        return DesignEffect(*own[slice(None) if columns is None else list(columns)].max(axis=0).tolist())

    @cached_property
    def equal_rows(self) -> Floats:
        """For each group, the rows of equal weight that would tell as much: Kish's (Σw)²/Σw²."""
        cells = self.marginals[0]
        weights, squares = (cells.by_group(np.add, each, 0.0) for each in (cells.weights, cells.sums[-1]))
        return np.asarray(weights * (weights / np.maximum(squares, np.finfo(float).tiny)))

    @cached_property
    def effective_rows(self) -> Floats:
        """For each group, the independent rows of equal weight that would tell as much."""
        effects = 1.0 if self.dependence is None else self.dependence.effects[..., 0].max(axis=1)
        return np.asarray(np.maximum(self.equal_rows / effects, self.rows > 0))

    def scaled(self, j: int) -> Cells:
        """Column j's cells, each group's on its own scale."""
        return self.marginals[j].scaled(self.columns[j], self.origins[:, j])

    def columns_of(self, g: int) -> tuple[Column, ...]:
        """The columns with one group's origins."""
        pairs = zip(self.columns, self.origins[g].tolist(), strict=True)
        return tuple(
            each if origin == each.origin else replace(each, origin=int(origin)) for each, origin in pairs
        )

    def bounds_of(self, g: int) -> Floats:
        """Of shape (2, columns): the declared bounds, on one group's scales. Truncation is one too."""
        pairs = list(zip(self.row_filter.bounds, self.columns_of(g), strict=True))
        found = np.array([bounds.on(column) for bounds, column in pairs]).T
        if self.lifetimes is not None:
            start = pairs[0][1].scaled(
                Exact(self.lifetimes.each(lambda cells: cells.of_groups([g])).starts())
            )
            found[0] = np.maximum(found[0], start)
        return found

    def of_groups(self, groups: Sequence[int]) -> "Tally":
        """Some groups, in the order given."""
        return replace(
            self,
            labels=tuple(self.labels[g] for g in groups),
            skipped=self.skipped[list(groups)],
            marginals=tuple(cells.of_groups(groups) for cells in self.marginals),
            origins=self.origins[list(groups)],
            joints=tuple(self.joints[g] for g in groups) if self.joints else (),
            dependence=self.dependence and self.dependence.take(groups, 0),
            lifetimes=self.lifetimes and self.lifetimes.each(lambda cells: cells.of_groups(groups)),
        )

    def of_columns(self, keep: Sequence[int]) -> "Tally":
        """Some columns, in the order given."""
        joints = self.joints if len(keep) > 1 else ()
        return replace(
            self,
            columns=tuple(self.columns[j] for j in keep),
            row_filter=self.row_filter.of_columns(keep),
            marginals=tuple(self.marginals[j] for j in keep),
            origins=self.origins[:, list(keep)],
            joints=tuple(None if each is None else each.of_columns(list(keep)) for each in joints),
            dependence=self.dependence and self.dependence.take(keep, 1),
        )
