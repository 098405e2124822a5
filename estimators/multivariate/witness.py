"""How far rows are from an estimate in many columns: boosted trees learn to tell them from its draws.

The set where the trees vote for the rows is a Scheffé set, so on other rows and draws twice the difference of
its shares is a lower bound on the L1 error, but for their noise (Devroye 1987, Theorem 1.1).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, special

from scheffe.estimators.arrays import Floats
from scheffe.estimators.multivariate import loops

_BINS = 32
"""Each feature is cut into this many bins."""
_BINNING_ROWS = 10_000
"""The most rows whose quantiles set the bins."""
_DEPTH, _ROUNDS, _RATE = 5, 60, 0.3
"""The depth of a tree, the number of trees, and the learning rate."""
_LEAF_PRIOR = 10.0
"""Added to each leaf's curvature, which is a quarter of its rows."""
_LEAST_GAIN = 9.0
"""The χ² that a cut needs, past the first two levels."""
_LEAST_DRAWS = 4000
"""There are as many draws as rows, but at least this many."""
_BLOCK = 4096
"""The number of rows whose spline terms are held at once."""
_MOST_TERMS, _MOST_CONTRASTS = 12, 6
"""The most spline terms for each column in `_contrasts`, and the most features that it adds."""


class Described(NamedTuple):
    """Rows or draws, by what the trees may ask of them."""

    ranks: Floats
    """Of shape (columns, rows)."""
    logs: Floats
    """Any further features, such as log densities."""
    weights: Floats

    @property
    def equal_rows(self) -> float:
        return float(self.weights.sum() ** 2 / (self.weights @ self.weights))


class Witnessed(NamedTuple):
    """What the held-out rows show."""

    distance: float
    """Twice the share of the rows in the set, less the estimate's."""
    variance: float
    """1/n + 1/m, for n rows and m draws. The distance's variance is at most this."""


def witnessed(
    training: Described, held: Described, draw: Callable[[int], Described], quick: bool = False
) -> Witnessed:
    """Learn the set on some rows, and measure it on others that neither it nor the estimate has seen.

    The trees also see each normal score's residual given the others, in which a slanted ridge is plain.
    """
    drawn, fresh = (draw(max(len(each.weights), _LEAST_DRAWS)) for each in (training, held))
    ranks, logs, _ = (np.hstack(each) for each in zip(training, drawn, held, fresh, strict=True))
    scores = special.ndtri(ranks.clip(1e-6, 1 - 1e-6))
    rows = len(training.weights)
    used = rows + len(drawn.weights)
    residuals = np.linalg.solve(
        scores[:, :rows] @ scores[:, :rows].T / rows + 1e-9 * np.eye(len(scores)), scores
    )
    features = (*scores, *residuals, *logs, *_contrasts(scores, rows, used, training.weights))
    levels = special.ndtr(np.linspace(-2.2, 2.2, _BINS - 1))
    bins = np.empty((scores.shape[1], len(features)), np.uint8)
    for j, own in enumerate(features):
        bins[:, j] = np.searchsorted(np.quantile(own[: used : -(-used // _BINNING_ROWS)], levels), own)
    weights = np.concatenate(
        [each.weights * (training.equal_rows / each.weights.sum()) for each in (training, drawn)]
    )
    votes = _boosted(bins, np.arange(used) < rows, weights, _ROUNDS // (3 if quick else 1))
    real, fake = np.split(votes[used:] > 0, [len(held.weights)])
    return Witnessed(
        2 * float(np.average(real, weights=held.weights) - fake.mean()), 1 / held.equal_rows + 1 / len(fake)
    )


def _contrasts(scores: Floats, rows: int, used: int, weights: Floats) -> Floats:
    """Further features: sums of a smooth function of each column (Donnell and others 1994).

    They are those whose variance differs most between the rows and the draws, and beyond chance, such as a
    total that is nearly fixed by its parts. The first `rows` of `scores` are the training rows, and their
    draws follow up to `used`.
    """
    count = int(np.clip(np.sqrt(rows / len(scores)) / 2, 2, _MOST_TERMS))
    knots = np.linspace(-2, 2, count + 1)[1:-1] if count > 2 else np.zeros(1)

    def terms(part: slice) -> Floats:
        own = scores[:, part]
        return np.concatenate([own, *(np.abs(own - knot) for knot in knots)])

    def covariance(first: int, past: int, own: Floats) -> Floats:
        moments, sums = 0.0, 0.0
        for start in range(first, past, _BLOCK):
            block = terms(slice(start, min(start + _BLOCK, past)))
            shares = own[start - first :][:_BLOCK] / own.sum()
            moments, sums = moments + (block * shares) @ block.T, sums + block @ shares
        return np.asarray(moments - np.outer(sums, sums))

    real, fake = covariance(0, rows, weights), covariance(rows, used, np.ones(used - rows))
    ridge = 1e-5 * np.eye(len(real))
    ratios, vectors = linalg.eigh(real + ridge, fake + ridge)
    # Marchenko and Pastur's edges, with room for terms that are not normal.
    chance = 3 * np.sqrt(len(real) * (weights @ weights / weights.sum() ** 2 + 1 / (used - rows)))
    sizes = np.abs(np.log(ratios.clip(1e-12)))
    chosen = np.argsort(-sizes)[: min(np.count_nonzero(sizes > chance), _MOST_CONTRASTS)]
    return np.hstack(
        [
            vectors[:, chosen].T @ terms(slice(start, start + _BLOCK))
            for start in range(0, scores.shape[1], _BLOCK)
        ]
    )


def _boosted(bins: NDArray[np.uint8], real: NDArray[np.bool_], weights: Floats, rounds: int) -> Floats:
    """Every row's log odds of being real, by Newton boosting on the first rows (Friedman and others 2000)."""
    votes, rows, used = np.zeros(len(bins)), np.arange(len(bins)) * bins.shape[1], slice(len(real))
    for _ in range(rounds):
        chance, nodes = special.expit(votes[used]), np.zeros(len(bins), np.int32)
        gradients = np.array([real - chance, chance * (1 - chance)]) * weights
        for depth in range(_DEPTH):
            sums = np.zeros((2**depth, bins.shape[1], _BINS, 2))
            loops.add_gradients(bins[used], nodes, gradients, sums)
            below = sums.cumsum(axis=2)
            above, whole = below[:, :, -1:] - below, below[:, :, -1:]
            gains = (_fit(below) + _fit(above) - _fit(whole)).reshape(len(sums), -1)
            features, cuts = np.divmod(gains.argmax(axis=1), _BINS)
            least = _LEAST_GAIN if depth > 1 else 0.0
            cuts[gains.max(axis=1) < least] = _BINS - 1
            nodes = 2 * nodes + (bins.take(rows + features.take(nodes)) > cuts.take(nodes))
        leaves = np.stack(
            [each[np.arange(len(sums)), features, cuts] for each in (below, above)], axis=1
        ).reshape(-1, 2)
        votes += _RATE * (leaves[:, 0] / (leaves[:, 1] + _LEAF_PRIOR)).take(nodes)
    return votes


def _fit(sums: Floats) -> Floats:
    """G²/(H + prior), for a node's summed gradient G and curvature H: twice what a Newton step gains."""
    return np.asarray(sums[..., 0] ** 2 / (sums[..., 1] + _LEAF_PRIOR))
