"""Cross-validation of candidates by the minimum-distance rule, with the folds' scores pooled."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from scheffe.estimators.arrays import Floats
from scheffe.estimators.fit import Ranking
from scheffe.estimators.selection import loops
from scheffe.estimators.selection.sample import Candidate, Sample, normalised

_TRAINING_SHARE = 0.75
"""The share of the rows that each fit sees: three folds of the four."""
LIKELIHOOD_FLOOR = 0.005
"""This much of the product of the rows' marginals is added to a fit before its likelihood is taken."""
_BODY = 0.49
"""Peaks are counted where the cdf is within this of 1/2, which leaves out 1% in each tail."""
_LEAST_RISE = 1e-9
"""A smaller relative rise between cells is rounding, and makes no peak."""
_LEADERS = 6
"""How many of the best candidates are reported."""
_BLOCK_CELLS = 2**19
"""Residuals are held in blocks of about this size, so that few calls score a fit against them all."""
_TINY = 1e-300
"""Guards against the logarithm of zero."""


class Scoreboard:
    """Each fit's worst score against its rivals (Devroye and Lugosi 2001, chapter 6).

    With held-out masses μ, the score of f against g is Σ sign(f − g)·(f − μ): twice the excess of f over
    μ on the Scheffé set {f > g}. A residual is f − μ, for any number of folds end to end.
    """

    def __init__(self) -> None:
        self._blocks: list[NDArray[np.float32]] = []
        self._scores = np.empty(0)

    @property
    def scores(self) -> list[float]:
        return list(self._scores.tolist())

    def add(self, residual: Floats) -> None:
        """Score one more fit against all the earlier ones, and update their scores."""
        size = _BLOCK_CELLS // max(residual.size, 1) + 1
        if not (place := len(self._scores) % size):
            self._blocks.append(np.empty((size, residual.size), np.float32))
        own = self._blocks[-1][place]
        own.reshape(residual.shape)[...] = residual
        worst = max(
            loops.duels(own, block, self._scores[k * size : (k + 1) * size])
            for k, block in enumerate(self._blocks)
        )
        self._scores = np.append(self._scores, worst)


@dataclass(frozen=True)
class Entry:
    """A candidate and its results on the held-out rows."""

    candidate: Candidate
    score: float
    """By the minimum-distance rule: the less the better."""
    likelihood: float
    """The log-likelihood of the held-out rows."""
    peaks: float
    """How many local maxima its fits have, in one column."""


class CrossValidation:
    """Candidates, each fitted to three folds and scored on the fourth, for each fold in turn."""

    def __init__(self, sample: Sample, marginals: Sequence[Floats] = ()) -> None:
        self.sample = sample
        self.marginals = marginals
        """With several columns, each one's own estimate, for candidates to build on."""
        self._entered: list[Entry] = []
        self._board = Scoreboard()
        self._training = normalised(sample.mass - sample.folds)
        self._shares = sample.folds.sum(axis=tuple(range(1, sample.folds.ndim)), keepdims=True)
        self._body = np.abs(sample.cumulative[0][1:-2] - 0.5) < _BODY
        self._held = np.flatnonzero(sample.folds)
        self._held_rows = sample.rows * sample.folds.take(self._held)
        # A floor under every fit keeps one row in an empty tail from deciding the likelihood.
        independent = reduce(np.multiply.outer, [np.diff(each) for each in sample.cumulative])
        self._floor = LIKELIHOOD_FLOOR * independent.take(self._held % independent.size) + _TINY

    def enter(self, candidate: Candidate) -> None:
        """Fit a candidate with each fold left out in turn, and record how it does on that fold."""
        fits = normalised(candidate.fit(self._training, _TRAINING_SHARE * self.sample.rows))
        fits *= self._shares
        likelihood = float(self._held_rows @ np.log(fits.take(self._held) + self._floor))
        self._entered.append(Entry(candidate, 0.0, likelihood, self._peaks(fits)))
        fits -= self.sample.folds
        self._board.add(fits)

    def _peaks(self, fits: Floats) -> float:
        if self.sample.dimension > 1:
            return 0.0
        heights = fits / self.sample.widths[0]
        rising = heights[:, 1:] > heights[:, :-1] * (1 + _LEAST_RISE)
        return np.count_nonzero(rising[:, :-1] & ~rising[:, 1:] & self._body) / len(fits)

    def ranking(self) -> list[Entry]:
        """Every entry so far, from the least minimum-distance score to the greatest."""
        scored = zip(self._entered, self._board.scores, strict=True)
        entries = (Entry(each.candidate, score, each.likelihood, each.peaks) for each, score in scored)
        return sorted(entries, key=lambda entry: entry.score)

    def best(self) -> Candidate:
        """The first of the ranking."""
        return self._entered[np.argmin(self._board.scores)].candidate

    def leaders(self) -> Ranking:
        """The names and scores of the best few candidates."""
        return tuple((entry.candidate.name, entry.score) for entry in self.ranking()[:_LEADERS])


def refit(candidate: Candidate, sample: Sample) -> Floats:
    """Fit a candidate to all the rows, and return its masses, which sum to 1."""
    return np.asarray(normalised(candidate.fit(sample.mass[None], sample.rows))[0])
