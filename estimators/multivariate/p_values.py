"""From a row's score to the probability of a row that scores lower."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scheffe.estimators.arrays import Floats, read_only
from scheffe.estimators.counting.counter import Lookup
from scheffe.estimators.multivariate import loops
from scheffe.estimators.multivariate.ranks import spaced

_TIE = 1e-9
"""Scores that are this close are equal but for rounding."""
_FAR = 1e300


@dataclass(frozen=True, eq=False)
class ScoreLaw:
    """The cdf of the scores of an estimate's own rows, held at some of those scores.

    It is linear in between, and below the least score it falls as the density does.
    """

    scores: Floats
    below: Floats
    reached: Floats
    """The probability of a lower score, and that of one that is no higher."""

    @classmethod
    def of(cls, scores: Floats, weights: Floats, knots: int = 2048) -> "ScoreLaw":
        """The law of a weighted sample of scores. A score that only one of its rows has is no tie."""
        order = np.argsort(scores)
        scores = scores[order]
        passed = np.cumulative_sum(weights[order], include_initial=True) / weights.sum()
        firsts = np.flatnonzero(np.diff(scores, prepend=-np.inf) > 3 * _TIE)
        pasts = np.append(firsts[1:], len(scores))
        kept = np.unique(np.searchsorted(passed[pasts[:-1]], spaced(knots)))
        below, reached, tied = passed[firsts[kept]], passed[pasts[kept]], (pasts - firsts)[kept] > 1
        middles = (below + reached) / 2
        return cls(scores[firsts[kept]], np.where(tied, below, middles), np.where(tied, reached, middles))

    @cached_property
    def _pieces(self) -> tuple[Lookup, Floats, Floats]:
        """The cdf in pieces: their lookup, their lines as `loops.linear` takes them, and their jumps.

        Piece 0 is below the least score, the odd pieces are the scores, and the others lie between those.
        """
        starts = np.append(-_FAR, np.column_stack([self.scores - _TIE, self.scores + _TIE]))
        lines, spans = np.zeros((len(starts), 3)), np.zeros(len(starts))
        lines[1:, 0], lines[1::2, 1], lines[2::2, 1] = starts[1:], self.below, self.reached
        lines[2:-1:2, 2] = (self.below[1:] - self.reached[:-1]) / np.diff(starts)[2::2]
        spans[1::2] = self.reached - self.below
        return Lookup(np.append(starts, _FAR)), lines, spans

    def p_values(self, scores: Floats, rng: np.random.Generator) -> Floats:
        """The probability of a lower score than each. NaN stays NaN.

        Ties are broken at random, since p-values could not be uniform otherwise.
        """
        lookup, lines, spans = self._pieces
        scores, pieces = read_only(np.ascontiguousarray(scores)), np.zeros(len(scores), np.int32)
        lookup.locate(scores, pieces)
        found: Floats = loops.linear(scores, pieces, lines)
        if len(low := np.flatnonzero(pieces == 0)):
            # A tie at the bottom has random p-values from 0 up, and a row below it must come before them all.
            found[low] = (self.below[0] or _TIE * self.reached[0]) * np.exp(scores[low] - self.scores[0])
        if len(tied := np.flatnonzero(pieces & 1)):
            found[tied] += spans[pieces[tied]] * (1 - rng.random(len(tied)))
        return found
