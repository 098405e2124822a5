"""A group's rows as the passes of a search take them, and the random sample that it starts from.

Every row has a random *priority*, which is the same in each pass. The sample is the rows with the least, and
the lowest quarter of those is held out. A row that can equal another only by being its copy takes its
priority from its values, so that copies never vouch for each other.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from scheffe.estimators.arrays import Flags, Floats, totals
from scheffe.estimators.counting.reduction import Accumulator
from scheffe.estimators.counting.rows import Rows
from scheffe.estimators.multivariate.margins import LabelMargin, Margin
from scheffe.estimators.multivariate.ranks import HEAVY, RankedRows, middles

HELD_OUT = 0.25
"""The share of the sample that is held out."""
_UNLIKELY = 1e-3
"""A row takes its priority from its values only if chance would give it fewer equals than this."""
_MOST_REPEATS = 2**22
"""A table of frequencies is spelled out as about so many rows at most, each of which is jittered apart."""
_BLOCK = 2**15
"""The number of rows that are ranked at once."""
_MIXER = np.uint64(0x9E3779B97F4A7C15)
"""2^64 over the golden ratio: the multiplier of Fibonacci hashing."""
_ORDERING_ROUNDS = 3
"""How often each column's labels are put in order, since that depends on the other columns' orders."""


class Drawn(NamedTuple):
    """Some rows, with their priorities."""

    values: Floats
    """Of shape (columns, rows)."""
    weights: Floats
    priorities: Floats
    own: Flags
    """Whether its priority is from its values."""

    def take(self, index: np.ndarray | slice) -> "Drawn":
        return Drawn(self.values[:, index], self.weights[index], self.priorities[index], self.own[index])


def _hashes(values: Floats, seed: int) -> NDArray[np.uint64]:
    """A hash of each row's values. Adding 0.0 makes −0.0 hash as 0.0 does."""
    found = np.full(values.shape[1], seed + 1, np.uint64)
    for bits in (*(values + 0.0).view(np.uint64), np.uint64(0)):
        found = (found ^ bits) * _MIXER
        found ^= found >> np.uint64(32)
    return found


@dataclass(frozen=True, eq=False)
class Ranker:
    """How one group's rows get their priorities and ranks."""

    margins: tuple[Margin, ...]
    rows: float
    frequency: bool
    seed: int
    bar: float = 1.0
    """The greatest priority in the sample."""

    def drawn(self, rows: Rows) -> tuple[Drawn, int]:
        """The rows with their priorities, and a seed that follows from their values."""
        values, weights = np.array(rows.values), np.ones(len(rows)) if rows.weights is None else rows.weights
        hashes, chance, least = _hashes(values, self.seed), np.full(len(rows), self.rows), np.ones(len(rows))
        continuous = any(not each.grain and not len(each.steps.lower) for each in self.margins)
        own = np.full(len(rows), continuous)
        if not own.all():
            for margin, x in zip(self.margins, values, strict=True):
                mass = np.ptp(margin.ranks(x), axis=0)
                mass[mass == 0] = margin.grain
                chance, least = chance * mass, np.minimum(least, mass)
            own = (chance < _UNLIKELY) & (least <= HEAVY)
        found, seed = Drawn(values, weights, (hashes >> np.uint64(11)) / 2.0**53, own), int(hashes.sum())
        if self.frequency:
            repeats = np.where(own, 1, np.ceil(weights * min(_MOST_REPEATS / self.rows, 1))).astype(np.int64)
            found = found._replace(weights=weights / repeats).take(np.repeat(np.arange(len(rows)), repeats))
        if not own.all():
            found.priorities[~found.own] = np.random.default_rng(seed).random(np.count_nonzero(~found.own))
        return found, seed

    def ranked(self, drawn: Drawn, seed: int) -> RankedRows:
        """The rows as ranks, with those of the lowest priorities held out."""
        ranks = [margin.ranks(x) for margin, x in zip(self.margins, drawn.values, strict=True)]
        return RankedRows(ranks, drawn.weights, drawn.priorities < HELD_OUT * self.bar, seed)


@dataclass(frozen=True, eq=False)
class Sampling:
    """The reduction to the rows with the least priorities, in their order. Copies become one row."""

    ranker: Ranker
    size: int

    def start(self) -> Accumulator[Rows, Drawn]:
        parts = [Drawn(np.empty((len(self.ranker.margins), 0)), np.empty(0), np.empty(0), np.empty(0, bool))]

        def add(rows: Rows) -> None:
            drawn, kept = self.ranker.drawn(rows)[0], parts[0].priorities
            parts.append(drawn.take(drawn.priorities <= (kept[-1] if len(kept) > self.size else 1)))
            if sum(len(each.weights) for each in parts[1:]) > self.size // 2:
                parts[:] = [self.merge(*parts)]

        return Accumulator(add, lambda: self.merge(*parts))

    def merge(self, *parts: Drawn) -> Drawn:
        """The rows with the least priorities among all the parts.

        It keeps one row too many, whose priority shows what share of the rows the others are.
        """
        both = Drawn(*(np.concatenate(each, axis=-1) for each in zip(*parts, strict=True)))
        _, firsts, numbers = np.unique(both.priorities, return_index=True, return_inverse=True)
        return both.take(firsts[: self.size + 1])._replace(
            weights=totals(numbers, both.weights)[: self.size + 1]
        )

    def finished(self, drawn: Drawn) -> tuple[Ranker, Drawn]:
        """The ranker, with its `bar` set and its labels in their order, and the sample."""
        ranker = self.ranker
        if len(drawn.weights) > self.size:
            ranker, drawn = replace(ranker, bar=float(drawn.priorities[-1])), drawn.take(slice(-1))
        else:
            # With all the rows at hand, nothing need depend on their order in the source.
            drawn = drawn.take(np.lexsort((drawn.weights, _hashes(drawn.values, ranker.seed))))
            rng = np.random.default_rng(ranker.seed)
            drawn.priorities[~drawn.own] = rng.random(np.count_nonzero(~drawn.own))
            drawn = drawn.take(np.argsort(drawn.priorities))
        training = drawn.take(slice(len(drawn.weights) // 4, None))
        return replace(ranker, margins=_in_order(ranker.margins, training)), drawn


def _normal_scores(margin: Margin, x: Floats) -> Floats:
    return np.asarray(special.ndtri(middles(margin.ranks(x)).clip(1e-4, 1 - 1e-4)))


def _in_order(margins: Sequence[Margin], rows: Drawn) -> tuple[Margin, ...]:
    """The margins, with each column's labels ordered so that like labels have like ranks.

    The order is that of the first canonical variate against all the other columns. The labels of a scale,
    such as grades, come out in its order.
    """
    margins, weights = list(margins), rows.weights / rows.weights.sum()
    scores = np.array([_normal_scores(own, x) for own, x in zip(margins, rows.values, strict=True)])
    labelled = [(j, own) for j, own in enumerate(margins) if isinstance(own, LabelMargin)]
    for j, margin in labelled * _ORDERING_ROUNDS:
        others, codes = np.delete(scores, j, axis=0), rows.values[j].astype(np.int64)
        others -= (others @ weights)[:, None]
        values, vectors = np.linalg.eigh((others * weights) @ others.T)
        white = (vectors / np.sqrt(values.clip(0) + 1e-6)).T @ others
        shares = totals(codes, weights, len(margin.shares))
        sums = np.array([totals(codes, own * weights, len(shares)) for own in white])
        means = sums / (shares + 1 / len(codes))
        variate = np.linalg.eigh((means * shares) @ means.T)[1][:, -1] @ means
        margins[j] = margin = replace(margin, order=np.argsort(variate, kind="stable"))
        scores[j] = _normal_scores(margin, rows.values[j])
    return tuple(margins)


@dataclass(frozen=True, eq=False)
class Summing:
    """The reduction to the sums of some functions of the ranked rows."""

    ranker: Ranker
    functions: Sequence[Callable[[RankedRows], Floats]]

    def start(self) -> Accumulator[Rows, list[Floats]]:
        sums = [np.zeros(())] * len(self.functions)

        def add(rows: Rows) -> None:
            drawn, seed = self.ranker.drawn(rows)
            for start in range(0, len(drawn.weights), _BLOCK):
                ranked = self.ranker.ranked(drawn.take(slice(start, start + _BLOCK)), seed + start)
                sums[:] = [
                    total + function(ranked) for total, function in zip(sums, self.functions, strict=True)
                ]

        return Accumulator(add, lambda: sums)

    def merge(self, first: list[Floats], second: list[Floats]) -> list[Floats]:
        return [one + other for one, other in zip(first, second, strict=True)]
