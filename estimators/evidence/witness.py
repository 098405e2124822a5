"""A lower confidence bound on the L1 distance between two laws, which assumes nothing of either.

L1 is twice the greatest difference in probability over all sets (Scheffé 1947). Half the folds choose a set,
the other half count it, and then they swap. By Hoeffding's inequality the two counted differences add up to
no more than L1 + √(2v·log(1/α)), with v the greater of their 1/n + 1/m.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.ndimage import uniform_filter

from scheffe.estimators.arrays import Flags, Floats
from scheffe.estimators.axis import Axis
from scheffe.estimators.evidence.shares import counted_bound
from scheffe.estimators.masses import regrid

_PLAIN_SIGMAS = 4
"""A cell whose two masses differ by this many standard errors is judged alone, and is not smoothed."""


@dataclass(frozen=True)
class Side:
    """One of the two laws: the rows of a tally, or an estimate."""

    axes: tuple[Axis, ...]
    enclosures: tuple[Floats, ...]
    """For each axis, the least and the greatest value that a row in each cell can have."""
    folds: Floats
    """Of shape (4, cells...)."""
    rows: float
    """The effective number. It is infinite for a law, whose folds are all its exact masses."""

    def part(self, folds: list[int]) -> tuple[Floats, float]:
        """Some folds' masses, and one over their rows."""
        mass = self.folds[folds].sum(axis=0)
        total = max(mass.sum(), 1e-300)
        return mass / total, float(min(self.folds.sum() / total / self.rows, 1e9))


def lower_bound(first: Side, second: Side, alpha: float = 0.05) -> float:
    """A bound that the true L1 distance is below with probability at most alpha."""
    meetings = [_meeting(*pair) for pair in zip(first.enclosures, second.enclosures, strict=True)]
    gaps, variances = [], []
    for choosing, counting in (([0, 1], [2, 3]), ([2, 3], [0, 1])):
        gaps.append(_gap(first, second, meetings, _witness(first, second, meetings, choosing), counting))
        variances.append(first.part(counting)[1] + second.part(counting)[1])
    return counted_bound(gaps, variances, alpha)


def _meeting(mine: Floats, theirs: Floats) -> sparse.csr_array:
    """A 0–1 matrix, with a row for each cell of `theirs` and a column for each of `mine`: which overlap."""
    start = np.searchsorted(np.maximum.accumulate(mine[1]), theirs[0])
    sizes = (np.searchsorted(np.minimum.accumulate(mine[0, ::-1])[::-1], theirs[1], "right") - start).clip(0)
    rows = np.repeat(np.arange(len(sizes)), sizes)
    columns = np.arange(len(rows)) + np.repeat(start - np.cumsum(sizes) + sizes, sizes)
    meet = (mine[0, columns] <= theirs[1, rows]) & (mine[1, columns] >= theirs[0, rows])
    ones = np.ones(np.count_nonzero(meet), dtype=np.float32)
    return sparse.csr_array((ones, (rows[meet], columns[meet])), (len(sizes), mine.shape[1]))


def _gap(
    first: Side, second: Side, meetings: list[sparse.csr_array], chosen: Flags, folds: list[int]
) -> float:
    """The first's share of a set of its own cells, less the second's share of all its cells that meet it."""
    met = chosen
    for j, meeting in enumerate(meetings):
        lines = np.moveaxis(met, j, 0)
        met = np.moveaxis((meeting @ lines.reshape(len(lines), -1) > 0).reshape(-1, *lines.shape[1:]), 0, j)
    return float(first.part(folds)[0][chosen].sum() - second.part(folds)[0][met].sum())


def _witness(first: Side, second: Side, meetings: list[sparse.csr_array], folds: list[int]) -> Flags:
    """Where the smoothed difference is positive on two folds. Each chooses the smoothing for the other."""

    def positive(own: list[int], widths: list[int]) -> list[Flags]:
        (mine, v), (theirs, w) = first.part(own), second.part(own)
        theirs = regrid(theirs, second.axes, first.axes)
        difference = mine - theirs
        # A cell that differs plainly on its own, as an atom may, must not be smeared over its neighbours.
        plain = difference**2 > _PLAIN_SIGMAS**2 * (v + w) * np.maximum(np.maximum(mine, theirs), v + w)
        rest = np.where(plain, 0, difference)
        smoothed = (
            uniform_filter(uniform_filter(rest, width, mode="constant"), width, mode="constant")
            for width in widths
        )
        return [np.where(plain, difference, each) > 1e-15 for each in smoothed]

    widths = [1, *(2**power + 1 for power in range(1, max(first.folds.shape[1:]).bit_length() - 1))]
    scores = [
        [_gap(first, second, meetings, chosen, [other]) for chosen in positive([own], widths)]
        for own, other in (folds, folds[::-1])
    ]
    return positive(folds, [widths[int(np.argmax(np.sum(scores, axis=0)))]])[0]
