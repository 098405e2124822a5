"""The distribution that some margins and a copula make, and the answers that it gives."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.distribution import Box
from scheffe.estimators.errors import InputError
from scheffe.estimators.multivariate.blend import uniforms
from scheffe.estimators.multivariate.margins import FAR, Margin
from scheffe.estimators.multivariate.ranks import Copula, middles

DRAWS = 2**16
"""The number of draws that estimate a probability."""
REPEATS = 32
"""The number of draws that integrate a point's density over the columns that it lacks."""
_BATCHES = 16
"""The draws of a probability form this many Latin hypercubes, whose spread gives the standard error."""
_BLOCK = 2**15
"""The number of points or draws that are handled at once."""
_MOST_BOXES = 4096
"""A condition that would take more boxes of ranks is refused."""
_LEAST_YIELD = 1 / 300
"""Under a condition, draws are rejected by their weights. Those are capped so that this share is kept."""
_TINY = 1e-300


class Simulated(NamedTuple):
    """A probability that was found by simulation."""

    value: float
    standard_error: float


@dataclass(frozen=True, eq=False)
class JointLaw:
    """The law of some columns: their margins joined by a copula, perhaps under a condition.

    Points have shape (kept columns, rows). A label is its number, and NaN is a missing value.
    """

    all_margins: tuple[Margin, ...]
    copula: Copula
    kept: tuple[int, ...]
    """The copula's columns that the law is of. The others are integrated out, or are `fixed`."""
    boxes: Floats
    """Of shape (boxes, 2, columns): the ranks that it is conditioned on. They do not overlap."""
    masses: Floats
    """The copula's integral over each box."""
    fixed: tuple[int, ...] = ()
    """The columns that have one given value."""
    precision: float = 0.0
    """The relative standard error of the sum of the masses."""

    @classmethod
    def of(cls, margins: Sequence[Margin], copula: Copula) -> "JointLaw":
        """The law of all the columns, with no condition."""
        d = len(margins)
        return cls(tuple(margins), copula, tuple(range(d)), np.array([[np.zeros(d), np.ones(d)]]), np.ones(1))

    @property
    def margins(self) -> list[Margin]:
        """The margins of the kept columns, before any condition."""
        return [self.all_margins[j] for j in self.kept]

    @cached_property
    def conditioned(self) -> bool:
        return bool(np.any(np.diff(self.boxes, axis=1) < 1))

    @property
    def integrates(self) -> bool:
        """Whether its density needs simulation."""
        return len(self.kept) + len(self.fixed) < len(self.all_margins)

    def logpdf(self, points: Floats, repeats: int) -> Floats:
        """The log density of points that lack no value. Integrating out a column takes `repeats` draws."""
        with np.errstate(divide="ignore"):
            alone = np.sum(
                [own.log_density(x.clip(-FAR, FAR)) for own, x in zip(self.margins, points, strict=True)],
                axis=0,
            )
            return np.asarray(alone + np.log(self.dependence(points, repeats)[0]))

    def log_density(self, points: Floats, repeats: int = REPEATS) -> Floats:
        """The log density as a `Scorer` gives it: floored, and of the values that each point has."""
        return self.with_margins(points, self.dependence(points, repeats)[0])

    def with_margins(self, points: Floats, dependence: Floats) -> Floats:
        """The floored log densities of some points, from the copula's part in them."""
        alone = [
            np.where(np.isnan(x), 0, own.floored(np.nan_to_num(x)))
            for own, x in zip(self.margins, points, strict=True)
        ]
        return np.where(
            np.isnan(points).all(axis=0), np.nan, np.sum(alone, axis=0) + np.log(dependence + 1e-15)
        )

    def dependence(
        self, points: Floats, repeats: int, rng: np.random.Generator | None = None
    ) -> tuple[Floats, Floats]:
        """Each point's density over the product of its margins'. With `rng`, also the points with their
        missing values drawn given the rest."""
        found, filled = np.empty(points.shape[1]), points if rng is None else points.copy()
        simulated = np.isnan(points).any(axis=0) | self.integrates
        for rows in _blocks(np.flatnonzero(~simulated), _BLOCK):
            found[rows] = self._exact(points[:, rows])
        # Every point gets the same draws, so its density depends on no other, and is smooth.
        common = uniforms(len(self.all_margins) + 1, 1, np.random.default_rng(0), repeats)
        for rows in _blocks(np.flatnonzero(simulated), max(_BLOCK // repeats, 1)):
            drawn, weights = self._integrated(points[:, rows], np.tile(common, len(rows)))
            found[rows] = weights.mean(axis=1)
            if rng is not None:
                passed = np.cumsum(weights + _TINY, axis=1)
                chosen = (passed[:, :-1] < rng.random((len(rows), 1)) * passed[:, -1:]).sum(axis=1)
                values = self._values(drawn[:, np.arange(len(rows)) * repeats + chosen])
                filled[:, rows] = np.where(np.isnan(points[:, rows]), values, points[:, rows])
        return found / self.masses.sum(), filled

    def _exact(self, points: Floats) -> Floats:
        """The copula's density at points that need no integral, or 0 outside the condition."""
        ranks = {
            j: self.all_margins[j].ranks(x.clip(-FAR, FAR)) for j, x in zip(self.kept, points, strict=True)
        }
        inside = np.full(points.shape[1], not self.conditioned)
        for lower, upper in self.boxes if self.conditioned else ():
            inside |= np.all(
                [(lower[j] <= middles(own)) & (middles(own) <= upper[j]) for j, own in ranks.items()], axis=0
            )
        spans = np.diff(self.boxes[0], axis=0)[0, list(self.fixed)]
        ranks |= {j: np.repeat(self.boxes[0, :, j, None], points.shape[1], axis=1) for j in self.fixed}
        logs = self.copula.log_density([ranks[j] for j in sorted(ranks)])
        return np.asarray(np.exp(np.minimum(logs, 600)) * inside * spans[spans > 0].prod())

    def _integrated(self, points: Floats, numbers: Floats) -> tuple[Floats, Floats]:
        """Draws that agree with each point's values, and their weights, of shape (points, repeats)."""
        repeats = numbers.shape[1] // points.shape[1]
        within, weights = _chosen_boxes(self.boxes, self.masses, numbers[0])
        for j, x in zip(self.kept, points, strict=True):
            ranks = np.repeat(
                self.all_margins[j].ranks(np.nan_to_num(x).clip(-FAR, FAR))[[0, -1]], repeats, axis=1
            )
            known, span = np.repeat(~np.isnan(x), repeats), ranks[1] - ranks[0]
            inside = (within[j][0] <= middles(ranks)) & (middles(ranks) <= within[j][1])
            weights *= np.where(known, inside / np.where(span > 0, span, 1), 1)
            within[j] = np.where(known, ranks, within[j])
        drawn, own = self.copula.draw(within, numbers[1:])
        return drawn, (weights * own).reshape(-1, repeats)

    def _values(self, ranks: Floats) -> Floats:
        """The kept columns' values, from the ranks of all the columns."""
        return np.array([self.all_margins[j].values(ranks[j]) for j in self.kept])

    def _draws(self, boxes: Floats, chances: Floats, numbers: Floats) -> tuple[Floats, Floats]:
        """Weighted ranks, each from a box that is picked by `chances`. `numbers` is from `uniforms`."""
        within, weights = _chosen_boxes(boxes, chances, numbers[0])
        drawn, own = self.copula.draw(within, numbers[1:])
        return drawn, weights * own

    @cached_property
    def _cap(self) -> tuple[float, float]:
        """The weight at which a draw is always kept, and the share of the law that is above it."""
        weights = self._draws(
            self.boxes, self.masses, uniforms(len(self.all_margins) + 1, DRAWS, np.random.default_rng(0))
        )[1]
        cap = min(weights.max(), weights.mean() / _LEAST_YIELD)
        return float(cap), float(np.maximum(weights - cap, 0).sum() / weights.sum())

    @property
    def sampling_error(self) -> float:
        """The L1 distance between the law and what `sample` draws, which the cap on weights causes."""
        return 2 * self._cap[1] if self.conditioned else 0.0

    def sample(self, size: int, rng: np.random.Generator) -> Floats:
        """Independent draws, of shape (kept columns, size)."""
        parts, d = [np.empty((len(self.kept), 0))], len(self.all_margins)
        while (left := size - sum(part.shape[1] for part in parts)) > 0:
            count = _BLOCK if self.conditioned else min(left, _BLOCK)
            drawn, weights = self._draws(self.boxes, self.masses, uniforms(d + 1, count, rng))
            kept = rng.random(count) * self._cap[0] < weights if self.conditioned else slice(None)
            parts.append(self._values(drawn[:, kept][:, :left]))
        return np.hstack(parts)

    def _ranked(self, boxes: Sequence[Box]) -> Floats:
        """Boxes of values as boxes of ranks, within the law's own."""
        found: list[Floats] = []
        for lower, upper in boxes:
            sides = [np.array([[0.0, 1.0]])] * len(self.all_margins)
            for k, j in enumerate(self.kept):
                sides[j] = _joined(self.all_margins[j].intervals(lower[k], upper[k]))
            if (len(found) + prod(map(len, sides))) * len(self.boxes) > _MOST_BOXES:
                raise InputError("That condition has too many values. Use fewer, or fit with `where`.")
            found += [np.array(each).T for each in product(*sides)]
        own = np.array(found).reshape(-1, 1, 2, len(self.all_margins))
        both = np.stack(
            [np.maximum(own[:, :, 0], self.boxes[:, 0]), np.minimum(own[:, :, 1], self.boxes[:, 1])], axis=2
        )
        both = both.reshape(-1, 2, len(self.all_margins))
        return np.asarray(both[(np.delete(np.diff(both, axis=1)[:, 0], self.fixed, axis=1) > 0).all(axis=1)])

    def _integrals(self, boxes: Floats, draws: int) -> tuple[Floats, float]:
        """The copula's integral over each box of ranks, and the standard error of their sum."""
        repeats = max(draws // (_BATCHES * max(len(boxes), 1)), 1)
        rng, means = np.random.default_rng(0), [np.empty((0, _BATCHES))]
        for own in _blocks(boxes, max(_BLOCK // (_BATCHES * repeats), 1)):
            within = list(np.ascontiguousarray(np.repeat(own, _BATCHES * repeats, axis=0).T))
            weights = self.copula.draw(within, uniforms(len(within), len(own) * _BATCHES, rng, repeats))[1]
            means.append(weights.reshape(len(own), _BATCHES, repeats).mean(axis=2))
        batches = np.vstack(means)
        return batches.mean(axis=1), float(batches.sum(axis=0).std(ddof=1) / _BATCHES**0.5)

    def probability(self, boxes: Sequence[Box], draws: int = DRAWS) -> Simulated:
        """The probability of some boxes of values that do not overlap."""
        masses, error = self._integrals(self._ranked(boxes), draws)
        share = float(masses.sum() / self.masses.sum())
        return Simulated(min(share, 1.0), float(np.hypot(error / self.masses.sum(), share * self.precision)))

    def marginal(self, keep: Sequence[int]) -> "JointLaw":
        """The law of the columns at these places among the kept ones."""
        return replace(self, kept=tuple(self.kept[k] for k in keep))

    def _within(self, boxes: Floats, refusal: str) -> "JointLaw":
        """The law conditioned on some boxes of ranks. `refusal` is the error if they have no probability."""
        masses, error = self._integrals(boxes, 2 * DRAWS)
        if not masses.sum() > _TINY:
            raise InputError(refusal)
        return replace(
            self, boxes=boxes[masses > 0], masses=masses[masses > 0], precision=error / masses.sum()
        )

    def given(self, boxes: Sequence[Box]) -> "JointLaw":
        """The law within some boxes that do not overlap."""
        return self._within(
            self._ranked(boxes), "The estimate gives that condition no probability. Widen it."
        )

    def conditional(self, values: Mapping[int, float]) -> "JointLaw":
        """The law of the other columns, where some have given values."""
        boxes = self.boxes.copy()
        for k, x in values.items():
            margin, j = self.margins[k], self.kept[k]
            at = np.array([x]).clip(-FAR, FAR)
            ranks = margin.ranks(at)[[0, -1], 0]
            inside = (boxes[:, 0, j] <= ranks.mean()) & (ranks.mean() <= boxes[:, 1, j])
            boxes = boxes[inside & np.isfinite(margin.log_density(at))]
            boxes[:, :, j] = ranks
        own = self._within(boxes, "The estimate has no density at that value, so nothing follows from it.")
        kept = tuple(j for k, j in enumerate(self.kept) if k not in values)
        return replace(own, kept=kept, fixed=(*self.fixed, *(self.kept[k] for k in values)))


def _blocks(items: np.ndarray, size: int) -> Iterator[np.ndarray]:
    return (items[start : start + size] for start in range(0, len(items), size))


def _chosen_boxes(boxes: Floats, chances: Floats, numbers: Floats) -> tuple[list[Floats], Floats]:
    """Pick a box for each uniform number. Returns each column's intervals, and 1 over each pick's chance."""
    chosen = np.searchsorted(np.cumsum(chances)[:-1] / chances.sum(), numbers)
    within = [np.ascontiguousarray(own).take(chosen, axis=1) for own in boxes.T]
    return within, (chances.sum() / chances)[chosen]


def _joined(intervals: Floats) -> Floats:
    """Some intervals in order, without the empty ones, and with those that touch made one."""
    own = intervals[intervals[:, 1] > intervals[:, 0]]
    firsts = np.append(True, own[1:, 0] > own[:-1, 1])[: len(own)]
    return np.column_stack([own[firsts, 0], own[np.roll(firsts, -1), 1]])
