"""Candidates for several columns: each column's own estimate, joined by a copula."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.axis import along
from scheffe.estimators.masses import margin
from scheffe.estimators.selection.cross_validation import CrossValidation
from scheffe.estimators.selection.frames import covariance, normal_scores
from scheffe.estimators.selection.sample import Candidate

_RAKING_ROUNDS = 4
"""How many times raking scales every axis."""
_INDEPENDENT_SHARE = 1e-9
"""Raking first adds this much of the marginals' product, so that an empty slice can be scaled."""
_RIDGE = 1e-9
"""Added to the covariance's diagonal, so that collinear columns leave it invertible."""
_LOG_RANGE = (-200, 60)
"""The copula's log-density is clipped to this, so that its exponential is positive and finite."""
_TINY = 1e-300
"""Guards against division by zero."""


def raked(
    mass: Floats, marginals: Sequence[Floats], rounds: int = _RAKING_ROUNDS, spare: float = _INDEPENDENT_SHARE
) -> Floats:
    """The masses, scaled along each axis in turn to have the given marginals (Deming and Stephan 1940)."""
    mass = mass + spare * reduce(np.multiply.outer, marginals)
    for _ in range(rounds):
        for j, wanted in enumerate(marginals):
            mass *= along(wanted / np.maximum(margin(mass, j), _TINY), j, mass.ndim)
    return np.asarray(mass / mass.sum())


def enter_copulas(validation: CrossValidation, quick: bool = False) -> None:
    """Enter the product of the columns' own estimates and, if no column is periodic, a Gaussian copula."""
    if not (marginals := validation.marginals):
        return
    d, product = len(marginals), reduce(np.multiply.outer, marginals)
    edges = [normal_scores(mass, validation.sample.rows) for mass in marginals]
    scores = [(z[1:] + z[:-1]) / 2 for z in edges]

    def joined(mass: Floats) -> Floats:
        matrix = covariance(mass, scores) + _RIDGE * np.eye(d)
        spreads = np.sqrt(np.diag(matrix))
        excess = np.linalg.inv(matrix / np.outer(spreads, spreads)) - np.eye(d)
        logs = -sum(
            excess[j, k] / 2 * along(scores[j], j, d) * along(scores[k], k, d)
            for j in range(d)
            for k in range(d)
        )
        return raked(product * np.exp(np.clip(logs, *_LOG_RANGE)), marginals)

    def independent(stack: Floats, rows: float) -> Floats:
        return np.broadcast_to(product, stack.shape)

    validation.enter(Candidate("copula", "independent columns", independent, 0))
    if not validation.sample.periodic:
        validation.enter(
            Candidate(
                "copula", "Gaussian copula", lambda stack, rows: np.array([joined(m) for m in stack]), d
            )
        )
