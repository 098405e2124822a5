"""A tally's cells as evidence: what the rows in each can be, and what they weigh."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from scheffe.estimators.arrays import Floats, three_sums
from scheffe.estimators.axis import Axis
from scheffe.estimators.counting.lifetimes import product_limit
from scheffe.estimators.counting.spellings import joined_spellings, spell_alike
from scheffe.estimators.counting.tally import Tally
from scheffe.estimators.distribution import Box
from scheffe.estimators.exact import Exact


class Table(NamedTuple):
    """Rows, weights and squared weights in cells."""

    enclosures: Sequence[Floats]
    """For each column, of shape (2, cells): the least and greatest value that a row in each cell can have."""
    sums: Floats
    """Of shape (3, cells...)."""
    hazard_variances: Floats | None = None
    """For rows that are censored or truncated, each cell's term in Greenwood's formula."""

    def flags(self, box: Box, touching: bool) -> list[Floats]:
        """For each column, 1 for the cells that are inside a box or, if asked, that touch it."""
        ends = (each[::-1] if touching else each for each in self.enclosures)
        return [
            ((low > lower) & (high <= upper)) * 1.0
            for (low, high), lower, upper in zip(ends, *box, strict=True)
        ]

    def within(self, box: Box, touching: bool) -> Floats:
        """The rows, weight and squared weights of the cells inside a box or, if asked, that touch it."""
        return reduce(np.matmul, reversed(self.flags(box, touching)), self.sums)

    def along(self, j: int, box: Box, touching: bool, field: int = 1) -> Floats:
        """For each cell of column j, one sum within a box: the rows (0), weights (1) or squares (2)."""
        flags = self.flags(box, touching)
        own = flags.pop(j)
        return np.asarray(own * reduce(np.matmul, reversed(flags), np.moveaxis(self.sums[field], j, 0)))

    def variance(self, scores: Floats) -> float:
        """The variance of the estimated mean of a function of one column, given its `scores` in the cells."""
        shares = self.sums[1] / self.sums[1].sum()
        if self.hazard_variances is None:
            return float(self.sums[2] @ (scores - shares @ scores) ** 2 / self.sums[1].sum() ** 2)
        later, survival = (np.cumsum(each[::-1])[::-1] - each for each in (shares * scores, shares))
        return float(self.hazard_variances @ (later - survival * scores) ** 2)


def column_table(group: Tally, j: int) -> Table:
    """One column's own cells. Censored rows that outlast all others are in a last cell with no upper end."""
    column, cells, beyond = group.columns_of(0)[j], group.marginals[j], np.zeros(3)
    if group.lifetimes is not None and len(cells):
        cells, variances, beyond = product_limit(group.lifetimes, 0)
        cells = replace(cells, sums=np.vstack([cells.sums, variances]))
    if column.spelled:
        cells = joined_spellings(cells, column)[0]
    below, above = column.enclosing(Exact(cells.ends, cells.remainders))
    ends, sums = np.array([below[0], above[1]]), cells.sums
    if beyond.any():
        ends = np.column_stack([ends, [np.nextafter(ends[1, -1], np.inf), np.inf]])
        sums = np.column_stack([sums, [*beyond, 0.0]])
        sums[:3, -2] = np.maximum(sums[:3, -2] - beyond, 0)
    return Table([ends], three_sums(sums[:3]), sums[3] if len(sums) > 3 else None)


def joint_table(group: Tally) -> Table | None:
    """The cells of several columns at once, if there are several."""
    if (joint := group.joints[0] if group.joints else None) is None:
        return None
    enclosures = list(joint.grid.enclosures)
    for j, (column, cells) in enumerate(zip(group.columns_of(0), group.marginals, strict=True)):
        if column.spelled:
            enclosures[j] = _on_points(enclosures[j], joint.grid.axes[j])
        if np.any(np.less(*column.enclosing(Exact(cells.ends, cells.remainders)))):
            # The joint cells counted values that the scale had rounded.
            wider = np.nextafter(enclosures[j], [[-np.inf], [np.inf]])
            enclosures[j] = np.where(np.abs(wider - enclosures[j]) > column.tick / 2, wider, enclosures[j])
    return Table(enclosures, three_sums(joint.sums))


def _on_points(enclosures: Floats, axis: Axis) -> Floats:
    """The enclosures, with each end that only spells its cell's point moved onto that."""
    alike = [spell_alike(axis.lower, end) & ~axis.wide for end in enclosures]
    return np.where(alike, axis.lower, enclosures)
