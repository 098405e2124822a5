"""Rows as ranks from 0 to 1, on which a copula is a density.

A value that has a probability of its own, a *step* of the cdf, has the whole interval of ranks that it
covers. A column's ranks are an array of shape (2, rows), with the two ends, or of shape (1, rows) if all are
points.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from scheffe.estimators.arrays import Codes, Flags, Floats, Ints
from scheffe.estimators.multivariate import loops

Ranks = Sequence[Floats]
"""An array of ranks for each column."""

EDGE = 1e-10
"""How near a rank comes to 0 or 1, where a score must be finite."""
SPARE_UNIFORMS = 2
"""A draw takes one uniform number for each column, and this many more."""
HEAVY = 1 / 512
"""A step with this probability, or that is a label or an atom, may have a cell of its own in a grid."""
_MOST_STEP_CELLS = 100
"""Only this many of a column's heaviest steps may."""
_SLIVER = 0.3
"""An edge that is nearer to a step's than this share of its own cell is left out."""


class Copula(Protocol):
    """A density on the unit cube whose marginals are uniform."""

    def log_density(self, ranks: Ranks) -> Floats:
        """The log of the mean density over each row's intervals of ranks."""

    def draw(self, within: Ranks, uniforms: Floats) -> tuple[Floats, Floats]:
        """A point in each of some boxes, of shape (columns, boxes), and its weight.

        The weight's mean is the box's probability, times the density of any ranks that are points. The
        weighted points follow the law within the box.
        """


def take(ranks: Ranks, index: Ints | Flags | slice) -> list[Floats]:
    """Some of the rows."""
    return [np.ascontiguousarray(own[:, index]) for own in ranks]


def middles(ranks: Floats) -> Floats:
    """The middle of each of one column's intervals."""
    return np.asarray(ranks[0] if len(ranks) == 1 else (ranks[0] + ranks[1]) / 2)


def between(ranks: Floats, shares: Floats) -> Floats:
    """The points that are so far through one column's intervals."""
    return np.asarray(ranks[0] if len(ranks) == 1 else ranks[0] + shares * (ranks[1] - ranks[0]))


def everything(columns: int, rows: int) -> list[Floats]:
    """Boxes that leave every column free."""
    return [np.repeat([[0.0], [1.0]], rows, axis=1)] * columns


def spaced(cells: int) -> Floats:
    """Edges from 0 to 1 whose normal scores are about evenly spaced: 8t⁴ from either end."""
    t = np.linspace(0, 1, cells + 1)
    return np.where(t < 0.5, 8 * t**4, 1 - 8 * (1 - t) ** 4)


def distinct_ranks(ranks: Floats) -> Floats:
    """Some ranks in order, with 0 and 1, and without those that differ by rounding alone."""
    inner = np.unique(ranks[(ranks > EDGE) & (ranks < 1 - EDGE)])
    return np.concatenate([[0.0], inner[np.diff(inner, prepend=0) > EDGE], [1.0]])


@dataclass(frozen=True, eq=False)
class Knots:
    """Ranks in increasing order, from 0 to 1, and a quick way to the interval that any other is in."""

    at: Floats

    @cached_property
    def firsts(self) -> Codes:
        """For each of `loops.buckets`, the first interval that it meets."""
        marks = loops.buckets(self.at[1:-1])
        return np.searchsorted(marks, np.arange(2 * loops.HALF + 1)).astype(np.int32)

    def cells(self, ranks: Floats) -> Codes:
        """The number of the interval that each rank is in."""
        return np.asarray(loops.cells(np.ascontiguousarray(ranks), self.at, self.firsts))

    def __len__(self) -> int:
        """The number of intervals."""
        return len(self.at) - 1


@dataclass(frozen=True, eq=False)
class Warp:
    """A continuous, piecewise linear map from ranks to some scale, which never falls."""

    knots: Knots
    values: Floats
    offsets: Floats | float = 0.0
    """What each piece adds to a log density, beyond the log of its slope."""

    @cached_property
    def slopes(self) -> Floats:
        return np.diff(self.values) / np.diff(self.knots.at)

    @cached_property
    def log_slopes(self) -> Floats:
        return np.asarray(np.log(np.maximum(self.slopes, 1e-30)) + self.offsets)

    def __call__(self, ranks: Floats) -> tuple[Floats, Codes]:
        """The values at some ranks, and the pieces that they are in."""
        pieces = self.knots.cells(ranks)
        return loops.linear(np.ascontiguousarray(ranks), pieces, self._lines), pieces

    @cached_property
    def _lines(self) -> Floats:
        return np.column_stack([self.knots.at[:-1], self.values[:-1], self.slopes])

    def inverse(self, values: Floats) -> Floats:
        return np.asarray(np.interp(values, self.values, self.knots.at))


@dataclass(frozen=True, eq=False)
class Steps:
    """The intervals of ranks that one column's tied values cover, in order."""

    lower: Floats
    upper: Floats
    apart: Flags
    """Which are labels or atoms, and so need be nothing like the values beside them."""

    def snapped(self, points: Floats) -> Floats:
        """The ranks of the values that some points stand for."""
        if not len(self.lower):
            return points[None]
        at = np.searchsorted(self.upper, points).clip(max=len(self.upper) - 1)
        inside = (self.lower[at] <= points) & (points <= self.upper[at])
        return np.where(inside, [self.lower[at], self.upper[at]], points)

    def grid(self, cells: int) -> tuple[Knots, Flags]:
        """The knots of about so many cells, and which cells are steps. The heaviest steps each get one."""
        own, edges = np.sort(np.argsort(self.lower - self.upper)[:_MOST_STEP_CELLS]), spaced(cells)
        own = own[(self.apart | (self.upper - self.lower >= HEAVY))[own]]
        if len(own):
            lower, upper, slack = self.lower[own], self.upper[own], _SLIVER * np.gradient(edges)[:, None]
            near = (lower - slack < edges[:, None]) & (edges[:, None] < upper + slack)
            edges = distinct_ranks(np.concatenate([edges[~near.any(axis=1)], lower, upper]))
        return Knots(edges), self.covers(own, edges)

    def covers(self, chosen: Ints | Flags, edges: Floats) -> Flags:
        """Which cells between some edges lie in one of the chosen steps."""
        centres = (edges[1:, None] + edges[:-1, None]) / 2
        return np.asarray(((self.lower[chosen] < centres) & (centres < self.upper[chosen])).any(axis=1))


NO_STEPS = Steps(np.empty(0), np.empty(0), np.empty(0, dtype=bool))


@dataclass(frozen=True, eq=False)
class RankedRows:
    """Some of one group's rows, as ranks. `seed` sets the random points of `jittered`."""

    ranks: Ranks
    weights: Floats
    held: Flags
    """Which are held out, to judge the candidates."""
    seed: int

    def __len__(self) -> int:
        return len(self.weights)

    def take(self, index: Ints | Flags | slice) -> "RankedRows":
        return replace(
            self, ranks=take(self.ranks, index), weights=self.weights[index], held=self.held[index]
        )

    def jittered(self, j: int, ranks: Floats | None = None) -> Floats:
        """Column j's ranks, or others made from them, each at a random point of its interval. Those are
        uniform, whatever the column's law (Rüschendorf 2009)."""
        own = self.ranks[j] if ranks is None else ranks
        return (
            own[0] if len(own) == 1 else between(own, np.random.default_rng([self.seed, j]).random(len(self)))
        )

    @property
    def equal_rows(self) -> float:
        """The rows of equal weight that would tell as much."""
        return float(self.weights.sum() ** 2 / max(self.weights @ self.weights, 1e-300))
