"""The minimum-distance rule, on pooled folds."""

import numpy as np
from numpy.typing import NDArray

from scheffe.estimators.arrays import Floats
from scheffe.estimators.candidates import loops
from scheffe.estimators.candidates.sample import Candidate, Sample, normalised


class Scoreboard:
    """Each fit's worst score against its rivals (Devroye and Lugosi 2001, chapter 6).

    With held-out masses μ, the score of f against g is |Σ sign(f − g)·(f − μ)|: twice the gap between f and
    μ on the Scheffé set {f > g}. A residual is f − μ, for any number of folds end to end.
    """

    def __init__(self) -> None:
        self._residuals: list[NDArray[np.float32]] = []
        self.scores: list[float] = []

    def add(self, residual: Floats) -> None:
        own, worst = residual.astype(np.float32, order="C").ravel(), 0.0
        for index, rival in enumerate(self._residuals):
            mine, theirs = loops.duel(own, rival)
            worst = max(worst, abs(mine))
            self.scores[index] = max(self.scores[index], abs(theirs))
        self._residuals.append(own)
        self.scores.append(worst)


class Contest:
    """Candidates, each fitted to three folds and scored on the fourth, for each fold in turn."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self._candidates: list[Candidate] = []
        self._board = Scoreboard()
        self._training = normalised(sample.mass - sample.folds)
        self._shares = sample.folds.sum(axis=tuple(range(1, sample.folds.ndim)), keepdims=True)

    def enter(self, candidate: Candidate) -> None:
        fits = normalised(candidate.fit(self._training, 0.75 * self.sample.rows))
        fits *= self._shares
        fits -= self.sample.folds
        self._candidates.append(candidate)
        self._board.add(fits)

    def ranking(self) -> list[tuple[Candidate, float]]:
        """The candidates and their scores, the best first."""
        return sorted(zip(self._candidates, self._board.scores, strict=True), key=lambda entry: entry[1])


def refit(candidate: Candidate, sample: Sample) -> Floats:
    """The candidate's masses, from all the rows."""
    return np.asarray(normalised(candidate.fit(sample.mass[None], sample.rows))[0])


def half_gaps(candidate: Candidate, sample: Sample) -> Floats:
    """Half the difference between the fits to two halves of the rows, for each way to pair off the folds.

    Each is distributed about as the noise in the fit to all the rows.
    """
    halves = sample.folds[0] + sample.folds[1:]
    fits = normalised(
        candidate.fit(normalised(np.concatenate([halves, sample.mass - halves])), sample.rows / 2)
    )
    return np.asarray(fits[:3] - fits[3:]) / 2
