"""Whether the share of the rows in some sets rose or fell between two samples, beyond noise.

If nothing changed, each of a set's rows is in the second sample with a chance that the two sizes give. That
binomial test holds for the rarest set, and is on the safe side of Fisher's exact test. The sets share one
alpha, but for those with too few rows to be significant at all (Tarone 1990). They may be chosen from the two
samples pooled, since that does not show which rows are in which.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scheffe.estimators.arrays import Flags, Floats
from scheffe.estimators.design_effect import DesignEffect

RARE = 0.05
"""A set is rare if it has at most this share in one of the samples."""
JUMP = 2.0
"""A rare set's change is large if its share is multiplied or divided by this."""
_TINY = np.finfo(float).tiny


class Shares(NamedTuple):
    """The shares of some sets in one sample: the least and the most that its counts allow."""

    least: Floats
    most: Floats
    squares: Floats
    """The squared weights in each set, where all the weights add up to 1."""
    rows: float
    """The rows of equal weight that would tell as much as the sample."""

    @classmethod
    def of_rows(cls, counts: Floats, rows: float) -> "Shares":
        """From exact counts with no weights."""
        return cls(counts / rows, counts / rows, counts / rows**2, rows)

    def dependent(self, effect: DesignEffect) -> "Shares":
        """The same shares for dependent rows, which count as fewer and heavier ones."""
        return self._replace(squares=self.squares * effect.at(self.most))


class Changes(NamedTuple):
    """For each set, what the two samples prove."""

    proven: Flags
    rose: Flags
    before: Floats
    after: Floats
    """The two shares that are nearest each other, among those that the counts allow."""
    strength: Floats
    """The test's log likelihood ratio, by which to choose the clearest of some changes."""

    def by_factor(self, factor: float) -> Flags:
        """Which are proven, and at least this many times greater or less."""
        low, high = np.minimum(self.before, self.after), np.maximum(self.before, self.after)
        return np.asarray(self.proven & (high >= factor * low))

    @property
    def rare(self) -> Flags:
        return np.asarray(np.minimum(self.before, self.after) <= RARE)

    @property
    def size(self) -> Floats:
        return np.asarray(np.abs(self.after - self.before))


def changes(first: Shares, second: Shares, alpha: float) -> Changes:
    """Test each set's share for a change between two samples.

    If the two laws are the same, the chance that any change is `proven` is at most alpha.
    """
    from scipy.special import betainc, xlogy

    n, m = first.rows, second.rows
    rose = second.least > first.most
    before = np.where(rose, first.most, first.least)
    after = np.where(rose, second.least, np.minimum(second.most, first.least))
    # With weights, a set's rows are counted in units of their typical weight, where that is greater.
    typical = np.maximum(
        *(each.rows * each.squares / np.maximum(each.most, _TINY) for each in (first, second))
    )
    both, typical = n * first.most + m * second.most, np.maximum(typical, _TINY)
    more, fewer = (
        np.where(rose, a, b) / typical for a, b in ((m * after, n * before), (n * before, m * after))
    )
    chance = np.where(rose, m, n) / (n + m)
    testable = both / typical * np.log(min(n, m) / (n + m)) < np.log(alpha)
    tail = betainc(np.maximum(more, _TINY), fewer + 1, chance)
    proven = testable & (before != after) & (tail < alpha / 2 / max(int(testable.sum()), 1))
    total = np.maximum(more + fewer, _TINY)
    strength = xlogy(more, more / total / chance) + xlogy(fewer, fewer / total / (1 - chance))
    return Changes(proven, rose, before, after, strength)


def counted_bound(gaps: Sequence[float], variances: Sequence[float], alpha: float) -> float:
    """Hoeffding's lower confidence bound on the L1 distance, as `witness` derives it.

    For each half of the rows, `gaps` has the counted difference in probability and `variances` has 1/n + 1/m.
    """
    return float(max(sum(gaps) - np.sqrt(2 * np.log(1 / alpha) * max(variances)), 0.0))
