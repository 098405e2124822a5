"""Rows that are censored on the right or truncated on the left, and the product-limit estimate of their law.

That is Kaplan and Meier's (1958), with late entry as in Tsai, Jewell and Wang (1987), on a tally's cells.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from scheffe.estimators.arrays import Floats, three_sums
from scheffe.estimators.counting.cells import Cells

_ROUNDING = 1e-12
"""In a cell that has an uncensored row, at least this share of each sum counts as uncensored."""


class Lifetimes(NamedTuple):
    """The counts that the estimate is made from. Each adds up as any column's cells do."""

    recorded: Cells
    """All the rows, at their recorded values."""
    censored: Cells
    thresholds: Cells
    """The truncation thresholds, of the rows that have a finite one."""

    def each(self, change: Callable[[Cells], Cells]) -> "Lifetimes":
        return Lifetimes(*map(change, self))

    def starts(self) -> Floats:
        """For each group, the value below which no row could have been recorded."""
        least = self.thresholds.by_group(np.minimum, self.thresholds.least, np.inf)
        return np.where(self.thresholds.totals >= self.recorded.totals, least, -np.inf)


class ProductLimit(NamedTuple):
    """One group's estimate, as weighted rows."""

    cells: Cells
    """A censored row's weight is shared among the cells to its right (Efron 1967), and the row is counted in
    the next. Any that has none to go to stays in the last cell."""
    hazard_variances: Floats
    """Each cell's term in Greenwood's formula."""
    beyond: Floats
    """The number, weight and squared weights of the censored rows that are past the last recorded value."""


def product_limit(lifetimes: Lifetimes, g: int) -> ProductLimit:
    """The product-limit estimate of group g, which must have rows and have its cells in order."""
    recorded, censored, thresholds = lifetimes.each(lambda cells: cells.of_groups([g]))
    sums, middles = np.array(three_sums(recorded.sums)), recorded.ends.mean(axis=0)
    at = (np.searchsorted(recorded.least, censored.ends.mean(axis=0), "right") - 1).clip(0)
    stopped = np.array([np.bincount(at, each, len(recorded)) for each in three_sums(censored.sums)])
    stopped = np.where(stopped[0] < sums[0], np.minimum(stopped, sums * (1 - _ROUNDING)), sums)
    events, later = sums - stopped, np.cumsum(sums[:, ::-1], axis=1)[:, ::-1]
    # Within a wide cell, a censored row is at risk for half the way.
    left, typical = later[1] - stopped[1] / 2 * ~recorded.single, later[1] / later[0]
    # A risk set of a row or two would end the law at its first values (Lai and Ying 1991).
    fewest = np.minimum(left, events[1] + np.cbrt(later[0, 0]) * typical)
    at_risk = np.maximum(left - _above(thresholds, middles), fewest)
    hazards = np.minimum(events[1] / at_risk, 1)
    survival = later[1, 0] * np.cumprod(np.append(1, 1 - hazards))
    mass, seen, beyond = hazards * survival[:-1], events[0] > 0, np.zeros(3)
    arrived = np.maximum.accumulate((np.cumsum(stopped[0]) - stopped[0]) * seen)
    if rows := stopped[0].sum() - arrived[-1]:
        beyond[:] = rows, survival[-1], survival[-1] ** 2 / rows
    squares = mass**2 * np.divide(events[2], events[1] ** 2, out=np.zeros(len(mass)), where=seen)
    table = np.array([events[0] + np.diff(arrived, prepend=0), mass, squares])
    table[:, -1] += beyond
    variances, kept = events[2] / at_risk / np.maximum(at_risk - events[1], typical), table[0] > 0
    return ProductLimit(replace(recorded, sums=table).where(kept), variances[kept], beyond)


def completed(lifetimes: Lifetimes) -> Cells:
    """The cells of every group's product-limit estimate, as a tally's marginal."""
    recorded = lifetimes.recorded
    filled = np.flatnonzero(recorded.sizes)
    parts = [(product_limit(lifetimes, g).cells, np.array([g])) for g in filled.tolist()]
    if not parts:
        return replace(recorded, sums=np.array(three_sums(recorded.sums)))
    return Cells.pooled(parts, len(recorded.sizes))


def _above(cells: Cells, x: Floats) -> Floats:
    """The weight of the cells whose middles are above each x."""
    order = np.argsort(middles := cells.ends.mean(axis=0))
    passed = np.cumulative_sum(cells.weights[order][::-1], include_initial=True)[::-1]
    return np.asarray(passed[np.searchsorted(middles[order], x, "right")])
