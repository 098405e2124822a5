"""Confidence intervals from the counts alone, which hold whatever the law, the smoothing and the resolution.

The rows in a set number at least those of the cells inside it, and at most those of the cells that touch it.
Every interval starts from those two ends.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.axis import Axis
from scheffe.estimators.counting.spellings import joined_spellings, spell_alike
from scheffe.estimators.counting.tally import Tally
from scheffe.estimators.distribution import Box, intersection
from scheffe.estimators.exact import Exact

ALPHA = 0.05
"""The chance that an interval misses, unless another is asked for."""
_ROUNDING = 1e-12
"""A share of the weights is known to about this."""


class Interval(NamedTuple):
    low: float
    high: float
    """Infinite where the rows set no limit."""
    rows: float
    """The rows on the rarer side, which the answer rests on."""

    def holding(self, answer: float) -> "Interval":
        """Widened, if need be, to hold a smoothed answer."""
        return Interval(min(self.low, answer), max(self.high, answer), self.rows)


class _Table(NamedTuple):
    """Rows, weights and squared weights in cells."""

    enclosures: Sequence[Floats]
    """For each column, of shape (2, cells): the least and greatest value that a row in each cell can have."""
    sums: Floats
    """Of shape (3, cells...)."""

    def flags(self, box: Box, touching: bool) -> list[Floats]:
        """For each column, 1 for the cells that are inside a box or, if asked, that touch it."""
        ends = (each[::-1] if touching else each for each in self.enclosures)
        return [
            ((low > lower) & (high <= upper)) * 1.0
            for (low, high), lower, upper in zip(ends, *box, strict=True)
        ]

    def within(self, box: Box, touching: bool) -> Floats:
        return reduce(np.matmul, reversed(self.flags(box, touching)), self.sums)

    def along(self, j: int, box: Box, touching: bool) -> Floats:
        """The weights of those cells, summed over all columns but one."""
        flags = self.flags(box, touching)
        own = flags.pop(j)
        return np.asarray(own * reduce(np.matmul, reversed(flags), np.moveaxis(self.sums[1], j, 0)))


@dataclass(frozen=True)
class Evidence:
    """One group's counted rows, as evidence on some of their columns under a condition."""

    marginals: Sequence[_Table]
    joint: _Table | None
    condition: Sequence[Box]
    """Boxes that do not overlap, in all the counted columns."""
    kept: Sequence[int]
    """The columns that questions are about."""

    @classmethod
    def of(cls, group: Tally, condition: Sequence[Box], kept: Sequence[int]) -> "Evidence":
        def three(sums: Floats) -> Floats:
            return np.broadcast_to(sums, (3, *sums.shape[1:]))

        marginals, joint = [], group.joints[0] if group.joints else None
        enclosures = list(joint.grid.enclosures) if joint else []
        for j, (column, cells) in enumerate(zip(group.columns_of(0), group.marginals, strict=True)):
            if column.spelled:
                cells = joined_spellings(cells, column)[0]
                if joint:
                    enclosures[j] = _on_points(enclosures[j], joint.grid.axes[j])
            below, above = column.enclosing(Exact(cells.ends, cells.remainders))
            marginals.append(_Table([np.array([below[0], above[1]])], three(cells.sums)))
            if joint and np.any(below < above):
                # The joint cells counted values that the scale had rounded.
                wider = np.nextafter(enclosures[j], [[-np.inf], [np.inf]])
                enclosures[j] = np.where(
                    np.abs(wider - enclosures[j]) > column.tick / 2, wider, enclosures[j]
                )
        return cls(marginals, joint and _Table(enclosures, three(joint.sums)), condition, kept)

    def _sums(self, boxes: Sequence[Box]) -> Floats:
        """Of shape (2, 3): the least and the most that the three sums can be within some boxes."""
        total, found = self.marginals[0].sums.sum(axis=1), np.zeros((2, 3))
        for box in boxes:
            # Each column's own cells are far finer than the joint ones, and bound the box as Fréchet showed.
            bounded = np.flatnonzero(np.isfinite(box).any(axis=0)).tolist() or [0]
            sides = [(self.marginals[j], Box(box.lower[[j]], box.upper[[j]])) for j in bounded]
            inside = [table.within(side, touching=False) for table, side in sides]
            low = np.maximum(inside[0] - sum(total - each for each in inside[1:]), 0)
            high = np.min([table.within(side, touching=True) for table, side in sides], axis=0)
            if self.joint is not None and len(bounded) > 1:
                low = np.maximum(low, self.joint.within(box, touching=False))
                high = np.maximum(np.minimum(high, self.joint.within(box, touching=True)), low)
            found += [low, high]
        return np.asarray(np.minimum(found, total))

    @cached_property
    def _whole(self) -> Floats:
        return self._sums(self.condition)

    @property
    def _effective(self) -> float:
        """The effective rows that surely meet the condition."""
        _, weight, square = self._whole[0]
        return float(max(weight**2 / max(square, np.finfo(float).tiny), 1)) if weight else 0.0

    def _shares(self, lower: Floats, upper: Floats) -> Floats:
        """Of shape (2, 3): the least and the most that a box's share of each sum can be."""
        box = Box.everything(len(self.marginals))
        box.lower[list(self.kept)], box.upper[list(self.kept)] = lower, upper
        own = self._sums(intersection([box], self.condition))
        return np.asarray(
            np.minimum(own / np.maximum(self._whole[::-1], np.finfo(float).tiny * (1 + own)), 1)
        )

    def _trials(self, p: float, square: float) -> float:
        """The effective rows behind a share `p` of the weights that has this share of their squares."""
        variance = square * (1 - p) ** 2 + (1 - square) * p**2
        return self._effective * (p * (1 - p) / variance if _ROUNDING < p < 1 - _ROUNDING else 1.0)

    def probability(self, lower: Floats, upper: Floats, alpha: float = ALPHA) -> Interval:
        """For P(lower < X ≤ upper), by Clopper and Pearson (1934)."""
        shares = self._shares(lower, upper)
        low, high = (
            clopper_pearson(p, self._trials(p, square), alpha)[side]
            for side, (_, p, square) in enumerate(shares)
        )
        rows = shares[:, 0].mean()
        return Interval(low, high, self._whole[:, 0].mean() * min(rows, 1 - rows))

    @cached_property
    def _steps(self) -> list[tuple[Floats, Floats]]:
        """For one column, the steps of the greatest and of the least cdf that the counts allow: where they
        are, and the share that each reaches."""
        (j,), steps = self.kept, []
        others = np.delete(np.isfinite(self.condition).any(axis=(0, 1)), j).any()
        table, k = (self.joint, j) if self.joint is not None and others else (self.marginals[j], 0)
        boxes = self.condition if others else [Box(box.lower[[j]], box.upper[[j]]) for box in self.condition]
        touching, inside = (
            np.sum([table.along(k, box, each) for box in boxes], axis=0) for each in (True, False)
        )
        touching = np.minimum(touching, table.along(k, Box.everything(len(table.enclosures)), True))
        limits = min(box.lower[j] for box in self.condition), max(box.upper[j] for box in self.condition)
        for x, weights, total in zip(
            table.enclosures[k], (touching, inside), (inside, touching), strict=True
        ):
            order = np.flatnonzero(touching)[np.argsort(x[touching > 0], kind="stable")]
            with np.errstate(divide="ignore", invalid="ignore"):
                steps.append((x[order].clip(*limits), np.cumsum(weights[order]) / total.sum()))
        return steps

    def _reaching(self, side: int, level: float) -> float:
        """Where one of the two cdfs first reaches a level, or its last step."""
        x, shares = self._steps[side]
        return (
            float(x[min(int(np.searchsorted(shares, level - _ROUNDING)), len(x) - 1)])
            if len(x)
            else (side - 0.5) * np.inf
        )

    def counted_quantile(self, p: float) -> tuple[float, float, float]:
        """The rows' own quantile, as far as the cells show it; and the least and the most that it can be."""
        low, high, shares = self._reaching(0, p), self._reaching(1, p), self._steps[0][1]
        at = min(int(np.searchsorted(shares, p - _ROUNDING)), len(shares) - 1)
        before = shares[at - 1] if at else 0.0
        return low + float(np.clip((p - before) / (shares[at] - before), 0, 1)) * (high - low), low, high

    def quantile(self, p: float, alpha: float = ALPHA) -> Interval:
        """For one column's quantile: the two rows in order that enclose it with that confidence."""
        rows = self._whole[:, 0].mean() * min(p, 1 - p)
        if not self._effective:
            return Interval(-np.inf, np.inf, rows)
        trials = self._trials(*self._shares(np.array([-np.inf]), np.array([self._reaching(1, p)]))[0, 1:])
        low, high = np.add(clopper_pearson(p, trials, alpha), np.array([-0.5, 0.5]) / trials)
        return Interval(
            self._reaching(0, low) if (1 - p) ** trials <= alpha / 2 else -np.inf,
            self._reaching(1, high) if p**trials <= alpha / 2 else np.inf,
            rows,
        )


def _on_points(enclosures: Floats, axis: Axis) -> Floats:
    """The enclosures, with each end that only spells its cell's point moved onto that."""
    alike = [spell_alike(axis.lower, end) & ~axis.wide for end in enclosures]
    return np.where(alike, axis.lower, enclosures)


def clopper_pearson(p: float, trials: float, alpha: float) -> tuple[float, float]:
    """The exact interval for a share p of some trials."""
    from scipy.special import betaincinv

    hits, misses = p * trials, (1 - p) * trials
    low = betaincinv(hits, misses + 1, alpha / 2) if hits > 1e-9 else 0.0
    return float(low), float(betaincinv(hits + 1, misses, 1 - alpha / 2) if misses > 1e-9 else 1.0)


def ratio(
    first: float, around_first: Interval, second: float, around_second: Interval
) -> tuple[float, float, float] | None:
    """second/first for positive values, and its interval. The logs' margins add in squares (Zou and Donner
    2008)."""
    if not (first > 0 and second > 0):
        return None
    with np.errstate(divide="ignore"):
        (down_a, up_a), (down_b, up_b) = (
            np.abs(np.log(np.maximum([min(each.low, value), max(each.high, value)], 0) / value))
            for value, each in ((first, around_first), (second, around_second))
        )
    value = second / first
    return value, float(value / np.exp(np.hypot(down_b, up_a))), float(value * np.exp(np.hypot(up_b, down_a)))
