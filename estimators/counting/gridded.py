"""From a tally to each group's counts on a grid of its own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.axis import Axis
from scheffe.estimators.counting import pour_loops
from scheffe.estimators.counting.cells import Cells, Limits
from scheffe.estimators.counting.collapse import compacted
from scheffe.estimators.counting.grid import Counts, Grid
from scheffe.estimators.counting.layout import budget_for, lay_axis, most_points, repeats
from scheffe.estimators.counting.tally import Tally
from scheffe.estimators.counting.ties import Ties, find_ties

_LEAST_TIED = 1e-4
"""Groups are pooled to look for atoms and rounding only if this share of the rows repeat a value."""


@dataclass(frozen=True)
class Pool:
    """What a group needs to know of all the groups together, so that it can be estimated apart from them."""

    groups: int
    """How many have rows. They share the budget of cells."""
    points: tuple[Ties | None, ...]
    """Each column's atoms and rounded values over all groups, if there are several."""
    extremes: Floats
    """Of shape (2, columns), on the shared scales."""
    spreads: Floats
    """Each column's standard deviation."""
    rows: float

    @classmethod
    def of(cls, tally: Tally, width: int = 1) -> "Pool":
        """The pool of a tally's groups. `width` columns are estimated apart, and share its budget."""
        groups, points, extremes, spreads = len(tally.filled), list[Ties | None](), [], []
        for column, cells in zip(tally.columns, tally.marginals, strict=True):
            whole, origin = replace(cells, starts=cells.starts[[0, -1]]), np.array([float(column.origin)])
            scaled = whole.scaled(column, origin)
            extremes.append([scaled.ends.min(), scaled.ends.max()])
            spreads.append(scaled.spread(scaled.rows))
            if groups > 1 and _has_ties(whole):
                ties = find_ties(compacted(whole, Limits.for_groups(1)), column, origin, most_points(1, 1))
                points.append(ties.where(ties.point))
            else:
                points.append(None)
        return cls(
            groups * width, tuple(points), np.array(extremes).T, np.array(spreads), float(tally.rows.sum())
        )

    def ties(self, tally: Tally, j: int) -> Ties:
        """The ties in column j of some of the groups."""
        most = most_points(len(tally.columns), self.groups)
        return find_ties(tally.marginals[j], tally.columns[j], tally.origins[:, j], most, self.points[j])


def _has_ties(cells: Cells) -> bool:
    single = cells.single
    values = np.sort(cells.least[single])
    repeated = cells.rows[single].sum() - 1 - np.count_nonzero(np.diff(values))
    return bool(repeated > _LEAST_TIED * cells.rows.sum())


def lay_grid(group: Tally, pool: Pool, earlier: Sequence[Floats] = ()) -> Grid:
    """The grid of a tally of one group. `earlier` may give each column's edges to build on."""
    return _laid(group, pool, earlier)[0]


def _laid(group: Tally, pool: Pool, earlier: Sequence[Floats] = ()) -> tuple[Grid, list[Ties]]:
    d, bounds = len(group.columns), group.bounds_of(0).T.tolist()
    budget, ties = budget_for(group.rows[0], d, pool.groups), [pool.ties(group, j) for j in range(d)]
    laid = (
        lay_axis(
            ties[j],
            (bounds[j][0], bounds[j][1]),
            group.row_filter.bounds[j].periodic,
            budget,
            d > 1,
            earlier[j] if earlier else None,
            group.columns_of(0)[j].ends,
        )
        for j in range(d)
    )
    axes, rounding, enclosures = zip(*laid, strict=True)
    # Equal rows are equal in every column, so no column has fewer of them.
    equal = min(map(repeats, ties))
    return Grid(axes, rounding, enclosures, equal if np.isfinite(equal) else 1.0), ties


def counts_of(group: Tally, pool: Pool, seed: int) -> Counts:
    """The rows of a tally of one group, on its grid."""
    extremes = group.extremes[:, 0]
    if group.joints and (joint := group.joints[0]) is not None:
        grid, sums = joint
        extremes = extremes.clip(
            [axis.lower[0] for axis in grid.axes], [axis.upper[-1] for axis in grid.axes]
        )
    else:
        grid, (ties,) = _laid(group, pool)
        sums = pour(ties.cells, grid.axes[0], grid.enclosures[0])
        extremes = np.array([[ties.cells.least[0]], [ties.cells.greatest.max()]])
    (lower, upper), (least, greatest) = group.bounds_of(0), extremes
    return Counts(grid, sums, lower, upper, least, greatest, seed, group.design_effect(0))


def pour(cells: Cells, axis: Axis, enclosures: Floats | None = None) -> Floats:
    """One group's sums, moved from its tally's cells to those of an axis.

    A cell that spans several is shared out by width, and their `enclosures` are then widened in place.
    """
    widened = np.empty((2, 0)) if enclosures is None else enclosures
    onto = np.array([0, len(axis)])
    return np.asarray(
        pour_loops.pour_rows(cells.starts, cells.ends, cells.sums, onto, axis.starts[:-1], widened)
    )


def pours_exactly(cells: Cells, axis: Axis) -> bool:
    """Whether no cell of a tally spans two of an axis's."""
    return bool(np.equal(*np.searchsorted(axis.starts[1:-1], cells.ends, "right")).all())
