"""Confidence intervals from the counts alone, which hold whatever the law, the smoothing and the resolution.

The rows in a set number at least those of the cells inside it, and at most those of the cells that touch it.
Every interval starts from those two ends.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.counting.tally import Tally
from scheffe.estimators.design_effect import DesignEffect
from scheffe.estimators.distribution import Box, intersection
from scheffe.estimators.evidence.counts import Table, column_table, joint_table

ALPHA = 0.05
"""The chance that an interval misses, unless another is asked for."""
_FEW = 30
"""About so many effective rows in a set show how uneven its own weights are."""
_TINY = 1e-300
_ROUNDING = 1e-12
"""A share of the weights is known to about this."""


class Interval(NamedTuple):
    low: float
    high: float
    """Infinite where the rows set no limit."""
    rows: float
    """The rows on the rarer side, which the answer rests on."""


@dataclass(frozen=True)
class Evidence:
    """One group's counted rows, as evidence on some of their columns under a condition."""

    marginals: Sequence[Table]
    joint: Table | None
    condition: Sequence[Box]
    """Boxes that do not overlap, in all the counted columns."""
    kept: Sequence[int]
    """The columns that questions are about."""
    design_effects: Sequence[DesignEffect]
    """One for each counted column."""

    @classmethod
    def of(cls, group: Tally, condition: Sequence[Box], kept: Sequence[int]) -> "Evidence":
        columns = range(len(group.columns))
        marginals = [column_table(group, j) for j in columns]
        effects = [group.design_effect(0, [j]) for j in columns]
        return cls(marginals, joint_table(group), condition, kept, effects)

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

    def _boxes(self, lower: Floats, upper: Floats) -> Sequence[Box]:
        """The part of the condition where the kept columns are in a box."""
        box = Box.everything(len(self.marginals))
        box.lower[list(self.kept)], box.upper[list(self.kept)] = lower, upper
        return intersection([box], self.condition)

    def _shares(self, boxes: Sequence[Box]) -> Floats:
        """Of shape (2, 3): the least and the most that some boxes' share of each sum can be."""
        own = self._sums(boxes)
        return np.asarray(
            np.minimum(own / np.maximum(self._whole[::-1], np.finfo(float).tiny * (1 + own)), 1)
        )

    def _trials(self, boxes: Sequence[Box], p: float, square: float, side: int) -> float:
        """The number of binomial trials that would be as noisy as the weighted share `p` of some boxes.

        `p` is the least (side 0) or the most (side 1) that their share of the weights can be, and `square` is
        their share of the squared weights.
        """
        trials, table = self._effective, self.marginals[0]
        if _ROUNDING < p < 1 - _ROUNDING:
            trials *= p * (1 - p) / (square * (1 - p) ** 2 + (1 - square) * p**2)
            if table.hazard_variances is not None:
                own, whole = (
                    sum(table.flags(box, bool(side))[0] for box in each) for each in (boxes, self.condition)
                )
                scores = (own - p * whole) * table.sums[1].sum() / self._whole[side, 1]
                trials = 1 / max(table.variance(scores) / (p * (1 - p)), 1 / trials)
            else:
                # A few rows may all be light by chance, so they count for no more than rows do on the whole.
                few = np.exp(
                    -self._effective
                    * min(p * p / max(square, _TINY), (1 - p) ** 2 / max(1 - square, _TINY))
                    / _FEW
                )
                trials = 1 / (1 / trials + few * max(1 / self._effective - 1 / trials, 0))
        bounded = np.flatnonzero(np.isfinite(boxes).any(axis=(0, 1))).tolist() if boxes else ()
        # A set with no row may hold a whole spell that was missed, and so is no rarer than that.
        effects = (self.design_effects[j] for j in bounded)
        effect = max((float(each.at(np.clip(p, *_spell(each, trials)))) for each in effects), default=1.0)
        return max(trials / effect, min(trials, 1))

    def probability(self, lower: Floats, upper: Floats, alpha: float = ALPHA) -> Interval:
        """A confidence interval for P(lower < X ≤ upper), by Clopper and Pearson (1934)."""
        shares = self._shares(boxes := self._boxes(lower, upper))
        low, high = (
            clopper_pearson(p, self._trials(boxes, p, square, side), alpha)[side]
            for side, (_, p, square) in enumerate(shares)
        )
        rows = shares[:, 0].mean()
        return Interval(low, high, self._whole[:, 0].mean() * min(rows, 1 - rows))

    @property
    def share(self) -> float:
        """The share of the weights that meets the condition."""
        return float(self._whole[:, 1].mean() / self.marginals[0].sums[1].sum())

    def _along(self, touching: bool, field: int = 1) -> tuple[Floats, Floats]:
        """For one column: its cells' enclosures, and one of their sums under the condition."""
        (j,) = self.kept
        others = np.delete(np.isfinite(self.condition).any(axis=(0, 1)), j).any()
        table, k = (self.joint, j) if self.joint is not None and others else (self.marginals[j], 0)
        boxes = self.condition if others else [Box(box.lower[[j]], box.upper[[j]]) for box in self.condition]
        sums = np.sum([table.along(k, box, touching, field) for box in boxes], axis=0)
        return table.enclosures[k], np.minimum(
            sums, table.along(k, Box.everything(len(table.enclosures)), True, field)
        )

    @cached_property
    def column(self) -> Table:
        """For one column, its cells that touch the condition."""
        sums = np.array([self._along(True, field)[1] for field in range(3)])
        held = sums[1] > 0
        variances = self.marginals[self.kept[0]].hazard_variances
        return Table(
            [self._along(True)[0][:, held]], sums[:, held], None if variances is None else variances[held]
        )

    @cached_property
    def _steps(self) -> list[tuple[Floats, Floats]]:
        """For one column, the steps of the greatest and of the least cdf that the counts allow: where they
        are, and the share that each reaches."""
        (j,) = self.kept
        enclosures, touching = self._along(touching=True)
        _, inside = self._along(touching=False)
        steps = []
        limits = min(box.lower[j] for box in self.condition), max(box.upper[j] for box in self.condition)
        for x, weights, total in zip(enclosures, (touching, inside), (inside, touching), strict=True):
            order = np.flatnonzero(touching)[np.argsort(x[touching > 0], kind="stable")]
            with np.errstate(divide="ignore", invalid="ignore"):
                steps.append((x[order].clip(*limits), np.cumsum(weights[order]) / total.sum()))
        return steps

    def _reaching(self, side: int, level: float) -> float:
        """Where one of the two cdfs first reaches a level, or its last step."""
        x, shares = self._steps[side]
        if not len(x):
            return np.inf if side else -np.inf
        return float(x[min(int(np.searchsorted(shares, level - _ROUNDING)), len(x) - 1)])

    def counted_quantile(self, p: float) -> tuple[float, float, float]:
        """The rows' own quantile, as far as the cells show it; and the least and the most that it can be."""
        low, high, shares = self._reaching(0, p), self._reaching(1, p), self._steps[0][1]
        at = min(int(np.searchsorted(shares, p - _ROUNDING)), len(shares) - 1)
        before = shares[at - 1] if at else 0.0
        return low + float(np.clip((p - before) / (shares[at] - before), 0, 1)) * (high - low), low, high

    def quantile(self, p: float, alpha: float = ALPHA) -> Interval:
        """A confidence interval for one column's p-quantile, between two order statistics."""
        rows = self._whole[:, 0].mean() * min(p, 1 - p)
        if not self._effective:
            return Interval(-np.inf, np.inf, rows)
        below = self._boxes(np.array([-np.inf]), np.array([min(self._reaching(1, p), np.finfo(float).max)]))
        _, share, square = self._shares(below)[0]
        trials = self._trials(below, share, square, 0)
        low, high = np.add(clopper_pearson(p, trials, alpha), np.array([-0.5, 0.5]) / trials)
        return Interval(
            self._reaching(0, low) if (1 - p) ** trials <= alpha / 2 else -np.inf,
            self._reaching(1, high) if p**trials <= alpha / 2 else np.inf,
            rows,
        )


def _spell(effect: DesignEffect, trials: float) -> tuple[float, float]:
    """The share of the rows that tells as much as one independent row, and that of the rest."""
    share = min(max(effect.broad, effect.ends) / max(trials, 1), 0.5)
    return share, 1 - share


def clopper_pearson(p: float, trials: float, alpha: float) -> tuple[float, float]:
    """The exact interval for a share p of some trials."""
    from scipy.special import betaincinv

    hits, misses = p * trials, (1 - p) * trials
    low = betaincinv(hits, misses + 1, alpha / 2) if hits > 1e-9 else 0.0
    return float(low), float(betaincinv(hits + 1, misses, 1 - alpha / 2) if misses > 1e-9 else 1.0)


def ratio(
    first: float, around_first: Interval, second: float, around_second: Interval
) -> tuple[float, float, float] | None:
    """The ratio second/first and the two ends of its interval, or `None` unless both values are positive.

    The margins of the two logarithms add in squares (Zou and Donner 2008).
    """
    if not (first > 0 and second > 0):
        return None
    with np.errstate(divide="ignore"):
        (down_a, up_a), (down_b, up_b) = (
            np.abs(np.log(np.maximum([min(each.low, value), max(each.high, value)], 0) / value))
            for value, each in ((first, around_first), (second, around_second))
        )
    value = second / first
    return value, float(value / np.exp(np.hypot(down_b, up_a))), float(value * np.exp(np.hypot(up_b, down_a)))
