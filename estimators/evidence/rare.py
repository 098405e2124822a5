"""Changes in one column that hold too few rows for the L1 distance to show: at one value, or in a tail."""

from typing import Literal, NamedTuple

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.design_effect import DesignEffect
from scheffe.estimators.evidence.shares import JUMP, Changes, Shares, changes

_MOST_VALUES = 3
"""The most single values that are reported as changed."""
_STEP = np.sqrt(2)
"""Each tail that is tried holds this many times the rows of the one before."""
_BODY = np.array([0.5, 0.1])
"""The shares above the two points by which one body is laid over the other."""
_LAST = 0.01
"""A sample's values are taken to end where this share is above them."""
_LEEWAY = 0.25
"""A tail may move by this much more than its body, as a share of that move."""
_OF_DISTANCE = 0.25
"""When the whole law moved, a rounded value is named only if it makes up this much of that."""


class Counted(NamedTuple):
    """One sample's cells, which may overlap."""

    ends: Floats
    """Of shape (2, cells): the least and the greatest value that a row in each can have."""
    sums: Floats
    """Of shape (2, cells): the weights, which add up to 1, and their squares."""
    effect: DesignEffect

    @classmethod
    def of(cls, ends: Floats, sums: Floats, effect: DesignEffect) -> "Counted":
        """From the rows, the weights and the squared weights in each cell."""
        return cls(ends, sums[1:] / sums[1].sum() ** np.array([[1], [2]]), effect)

    @property
    def rows(self) -> float:
        """The rows of equal weight that would tell as much."""
        return float(1 / self.sums[1].sum())

    @property
    def values(self) -> Floats:
        """The values that have a cell to themselves."""
        return np.unique(self.ends[0, self.ends[0] == self.ends[1]])

    def mirrored(self) -> "Counted":
        return self._replace(ends=-self.ends[::-1])

    def past(self, x: Floats, end: int, side: Literal["left", "right"] = "right") -> Floats:
        """For each x, the sums of the cells whose least (`end` 0) or greatest (`end` 1) value is above it.

        With `side="left"`, a value that equals x counts too.
        """
        order = np.argsort(-self.ends[end], kind="stable")
        passed = np.cumulative_sum(self.sums[:, order], axis=1, include_initial=True)
        return np.asarray(
            passed[:, np.searchsorted(-self.ends[end, order], -x, "left" if side == "right" else "right")]
        )

    def above(self, inner: Floats, outer: Floats) -> Shares:
        """The rows above some thresholds, each of which is somewhere from `inner` to `outer`."""
        most, squares = self.past(inner, 1)
        return Shares(self.past(outer, 0)[0], most, squares, self.rows).dependent(self.effect)

    def at(self, values: Floats) -> Shares:
        """The rows at some values, which are in order."""
        index = np.searchsorted(values, self.ends[0]).clip(max=len(values) - 1)
        own = (values[index] == self.ends[0]) & (self.ends[0] == self.ends[1])
        least, squares = (np.bincount(index[own], each[own], len(values)).astype(float) for each in self.sums)
        spans = self.ends[0] < self.ends[1]
        wide = Counted(self.ends[:, spans], self.sums[:, spans], self.effect)
        around = (wide.past(values, 1, "left") - wide.past(values, 0)).clip(0)
        return Shares(least, least + around[0], squares + around[1], self.rows).dependent(self.effect)

    def upper_quantiles(self, shares: Floats) -> Floats:
        """The values that have about these shares above them."""
        order = np.argsort(-self.ends[1], kind="stable")
        places = np.searchsorted(np.cumsum(self.sums[0, order]), shares).clip(max=len(order) - 1)
        return np.asarray(self.ends[1, order[places]])


class Rare(NamedTuple):
    """A set whose share changed."""

    place: Literal["at", "above", "below"]
    value: float
    before: float
    after: float
    large: bool
    """Whether the share jumped, and did not only change beyond noise."""

    def holds(self, x: float) -> bool:
        return bool(x > self.value if self.place == "above" else x < self.value)


def rare_changes(first: Counted, second: Counted, atoms: Floats, distance: float, alpha: float) -> list[Rare]:
    """The single values, three at most, and the tails whose shares changed between two samples.

    `distance` is a lower bound on their L1 distance, and `atoms` are those of both estimates. What a move of
    the whole law explains is left out.
    """
    values = _values(first, second, atoms, distance, alpha / 2)
    mirrored = _tail(first.mirrored(), second.mirrored(), distance > 0, alpha / 4)
    tails = [*_tail(first, second, distance > 0, alpha / 4), *(_from_mirror(each) for each in mirrored)]
    for tail in list(tails):
        inside = [each for each in values if tail.holds(each.value)]
        # One value that makes most of a tail's change is that change.
        if any(
            (each.after - each.before) / (tail.after - tail.before) >= 0.5 and each.large >= tail.large
            for each in inside
        ):
            tails.remove(tail)
        elif tail.large:
            values = [each for each in values if each not in inside]
    return [*values[:_MOST_VALUES], *tails]


def changes_in_advancing(first: Counted, second: Counted, horizon: float, alpha: float) -> list[Rare]:
    """The changes that matter in a column whose values are expected to rise from one sample to the next.

    They are that its lower tail gained rows, that it has rows more than `horizon` past the first sample's, or
    that one value took far more rows than any had.
    """
    mirrored = first.mirrored(), second.mirrored()
    x = _thresholds(*mirrored)
    found = changes(mirrored[0].above(x, x), mirrored[1].above(x, x), alpha / 3)
    earlier = _clearest(found._replace(proven=found.proven & found.rose), *mirrored, x, JUMP)
    x = first.upper_quantiles(np.array([_LAST])) + horizon
    found = changes(first.above(x, x), second.above(x, x), alpha / 3)
    later = _clearest(found._replace(proven=found.proven & found.rose), first, second, x, JUMP)
    tails = [*map(_from_mirror, earlier), *later]
    stuck = _stuck(first, second, alpha / 3)
    return tails + [each for each in stuck if not any(tail.holds(each.value) for tail in tails)]


def _stuck(first: Counted, second: Counted, alpha: float) -> list[Rare]:
    """The second sample's commonest value, if its share is far above that of any value in the first."""
    if not len(values := second.values):
        return []
    # A baseline of several days spreads each day's commonest value over all their rows.
    most = min(first.sums[0].max() * max(first.rows / second.rows, 1), 1.0)
    bound, own = np.full(len(values), most), second.at(values)
    found = changes(Shares(bound, bound, bound / first.rows, first.rows), own, alpha)
    k = int(own.least.argmax())
    if not (found.rose & found.by_factor(JUMP**2))[k]:
        return []
    return [Rare("at", float(values[k]), float(first.at(values[[k]]).least[0]), float(own.least[k]), True)]


def _from_mirror(tail: Rare) -> Rare:
    return tail._replace(place="below", value=-tail.value + 0.0)


def _values(first: Counted, second: Counted, atoms: Floats, distance: float, alpha: float) -> list[Rare]:
    """The rare single values whose shares changed: those that jumped first, and then by size."""
    if not len(values := np.union1d(first.values, second.values)):
        return []
    one, other = first.at(values), second.at(values)
    found = changes(one, other, alpha)
    large = found.by_factor(JUMP)
    telling = large & (np.isin(values, atoms) | (2 * found.size >= _OF_DISTANCE * distance))
    wanted = np.flatnonzero(found.rare & (telling if distance else found.proven))
    return [
        Rare("at", float(values[k]), float(one.least[k]), float(other.least[k]), bool(large[k]))
        for k in wanted[np.lexsort((-found.size[wanted], ~large[wanted]))]
    ]


def _thresholds(first: Counted, second: Counted) -> Floats:
    """Values that have from one to half of the pooled rows above them."""
    rows = first.rows + second.rows
    weights = np.concatenate([first.sums[0] * first.rows, second.sums[0] * second.rows])
    values, index = np.unique(-np.concatenate([first.ends[1], second.ends[1]]), return_inverse=True)
    wanted = _STEP ** np.arange(np.log(max(rows / 2, 1)) / np.log(_STEP) + 1)
    at = np.searchsorted(np.cumsum(np.bincount(index, weights)), wanted)
    # The value that passes a count may be tied, so the tails with and without it are both tried.
    return np.asarray(-values[np.union1d(at, at + 1).clip(max=len(values) - 1)])


def _tail(first: Counted, second: Counted, moved: bool, alpha: float) -> list[Rare]:
    """The upper tail, if it changed otherwise than by a shift and a scaling that carry the body too."""
    x = there = _thresholds(first, second)
    if moved:
        (a, b), (c, d) = first.upper_quantiles(_BODY), second.upper_quantiles(_BODY)
        there = x + (1 + _LEEWAY) * (c + (x - a) * ((d - c) / (b - a) if a < b and c < d else 1.0) - x)
    found = changes(first.above(x, x), second.above(np.minimum(x, there), np.maximum(x, there)), alpha)
    # A body seldom moves by a shift and a scaling alone, so its tail must then change by more.
    tails = _clearest(found, first, second, x, JUMP**2 if moved else JUMP)
    return [each for each in tails if each.large or not moved]


def _clearest(found: Changes, first: Counted, second: Counted, x: Floats, factor: float) -> list[Rare]:
    """Of the rare upper tails at the thresholds x, the one whose change has the most evidence, if any."""
    large = found.rare & found.by_factor(factor)
    if not len(wanted := np.flatnonzero(large if large.any() else found.rare & found.proven)):
        return []
    at = x[[wanted[found.strength[wanted].argmax()]]]
    before, after = (float(each.past(at, 0)[0, 0] + each.past(at, 1)[0, 0]) / 2 for each in (first, second))
    return [Rare("above", float(at[0]), before, after, bool(large.any()))]
