"""What the counts of a column of text prove: of one sample's shares, and of the change between two."""

from typing import NamedTuple

import numpy as np

from scheffe.estimators.arrays import Floats, Ints, three_sums
from scheffe.estimators.evidence.intervals import ALPHA, clopper_pearson
from scheffe.estimators.evidence.shares import Shares, counted_bound
from scheffe.estimators.profiles.categories import SHOWN, CategoryTally

_SKETCH_ERROR = 0.03
"""Nearly four standard errors of an estimated number of distinct values."""
_FEWEST_REPEATS = 30
"""A change in an identifier's repeats must involve more rows than this."""
_SURELY_UNIQUE = 100
"""Fewer rows cannot show that a column's values are unique."""
_COMMONER = 4
"""An identifier's commonest value is new if its share is this many times the greatest before."""
_DROPPED = 2**-10
"""The most share that dropping labels can have added to a group's undercount."""


def equal_rows(tally: CategoryTally, g: int) -> float:
    """The rows of equal weight that would tell as much."""
    _, weight, square = tally.totals[:, g]
    return float(weight**2 / square)


def effective_rows(tally: CategoryTally, g: int) -> float:
    """The independent rows of equal weight that would tell as much."""
    return max(equal_rows(tally, g) / tally.present.design_effect(g).broad, 1.0)


def l1_error(tally: CategoryTally, g: int) -> float:
    """The expected sum of the errors of one group's commonest shares, and of the rest's."""
    weights = tally.counts.weights[slice(*tally.starts[g : g + 2])][:SHOWN]
    shares = np.append(weights / tally.totals[1, g], tally.other(g))
    lost = tally.counts.undercount[g] / tally.totals[1, g]
    variances = (
        shares * (1 - shares).clip(0) * tally.present.design_effect(g).at(shares) / equal_rows(tally, g)
    )
    noise = np.sqrt(2 / np.pi * variances).sum()
    return float(min(noise + 2 * min(lost * len(weights), shares[-1]), 2))


def share_interval(
    tally: CategoryTally, g: int, entry: int | None, alpha: float = ALPHA
) -> tuple[float, float]:
    """A confidence interval for a category's share of group g. `entry` is `None` if it is not kept."""
    _, total, squares = tally.totals[:, g]
    _, weight, square = np.zeros(3) if entry is None else np.broadcast_to(tally.counts.sums[:, entry], 3)
    least, most = weight / total, min((weight + tally.counts.undercount[g]) / total, 1)
    variance = square * (1 - least) ** 2 + (squares - square) * least**2
    trials = (
        least * (1 - least) * total**2 / variance if 0 < least < 1 and variance > 0 else equal_rows(tally, g)
    ) / float(tally.present.design_effect(g).at(least))
    return clopper_pearson(least, trials, alpha)[0], clopper_pearson(most, trials, alpha)[1]


class Matched(NamedTuple):
    """The categories that either of two groups keeps."""

    tallies: tuple[CategoryTally, CategoryTally]
    """Each of one group."""
    entries: Ints
    """Of shape (2, categories): each one's entry on each side, or −1."""

    @classmethod
    def of(cls, first: CategoryTally, second: CategoryTally) -> "Matched":
        hashes = np.union1d(first.counts.hashes, second.counts.hashes)
        entries = np.full((2, len(hashes)), -1)
        for own, each in zip(entries, (first, second), strict=True):
            own[np.searchsorted(hashes, each.counts.hashes)] = np.arange(len(each.counts.hashes))
        return cls((first, second), entries)

    def name(self, k: int) -> str:
        side = int(self.entries[0, k] < 0)
        return self.tallies[side].counts.name(self.entries[side, k])

    def sums(self, side: int) -> Floats:
        """Of shape (3, categories): one side's rows, weights and squared weights."""
        own = self.tallies[side].counts.sums
        return np.pad(three_sums(own), [(0, 0), (0, 1)])[:, self.entries[side]]

    def shares(self, side: int) -> Shares:
        tally, (_, weights, squares) = self.tallies[side], self.sums(side)
        total, rows = tally.totals[1, 0], equal_rows(tally, 0)
        undercount = tally.counts.undercount[0] / total
        return Shares(
            weights / total, weights / total + undercount, squares / total**2 + undercount / rows, rows
        ).dependent(tally.present.design_effect(0))

    def distance(self) -> float:
        """L1 on the commonest categories of both together, with the rest as one."""
        first, second = (self.shares(side).least for side in range(2))
        gaps = (first - second)[np.argsort(-first - second, kind="stable")[:SHOWN]]
        return float(np.abs(gaps).sum() + abs(gaps.sum()))

    def lower_bound(self, alpha: float) -> float:
        """A lower confidence bound on the true L1 distance.

        As in `witness`, half the rows choose a set of categories and the other half count it.
        """
        rng, halves, gaps, variances = np.random.default_rng(0), [], [], []
        for side, tally in enumerate(self.tallies):
            # The last is the rows of no entry.
            rows, weights = (
                np.append(own, max(total - own.sum(), 0))
                for own, total in zip(self.sums(side)[:2], tally.totals[:2, 0], strict=True)
            )
            half = weights * rng.binomial(np.rint(rows).astype(np.int64), 0.5) / np.maximum(rows, 1)
            halves.append(np.array([half, weights - half]))
        sizes = np.sum(halves, axis=2)
        if not sizes.all():
            return 0.0
        first, second = np.array(halves) / sizes[..., None]
        for choosing, counting in ((0, 1), (1, 0)):
            chosen = np.flatnonzero(first[choosing, :-1] > second[choosing, :-1])
            lacking = min(
                self.tallies[1].counts.undercount[0] * len(chosen) / sizes[1, counting], second[counting, -1]
            )
            gaps.append((first - second)[counting, chosen].sum() - lacking)
            variances.append(
                sum(
                    own.sum() / own[counting] / effective_rows(tally, 0)
                    for own, tally in zip(sizes, self.tallies, strict=True)
                )
            )
        return counted_bound(gaps, variances, alpha)


def is_unique(tally: CategoryTally) -> bool:
    """Whether it is an identifier with many rows, nearly all of which have a value of their own."""
    rows = tally.present.rows.sum()
    return bool(
        tally.identifier and rows >= _SURELY_UNIQUE and tally.all_distinct > (1 - 2 * _SKETCH_ERROR) * rows
    )


def has_new_repeats(first: CategoryTally, second: CategoryTally) -> bool:
    """Whether a group's values were nearly all unique, and now repeat far more than its size explains.

    Among unique values, the share of rows that repeat an earlier one grows at most in step with the rows.
    """
    (n, before), (m, after) = (
        (each.totals[0, 0], 1 - each.distinct[0] / each.totals[0, 0]) for each in (first, second)
    )
    usual = 2 * (before + max(_SKETCH_ERROR / 3, 3 / n)) * max(m / n, 1) + _SKETCH_ERROR
    return bool(is_unique(first) and (after - usual) * m > _FEWEST_REPEATS)


def new_common_value(first: CategoryTally, second: CategoryTally) -> float:
    """The share of an identifier's commonest value, if it is far above any that the first had; and else 0."""
    before, after = (each.counts.undercount[0] / each.totals[1, 0] for each in (first, second))
    clear = (after - _COMMONER * before - _DROPPED) * equal_rows(second, 0) > _FEWEST_REPEATS
    return float(after) if first.identifier and second.identifier and clear else 0.0
