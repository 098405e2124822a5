"""Candidates for a pair's copula that have a parameter or two (Joe 2014, chapter 4)."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from scheffe.estimators.arrays import Floats
from scheffe.estimators.multivariate.ranks import EDGE
from scheffe.estimators.selection.copulas import raked
from scheffe.estimators.selection.cross_validation import CrossValidation
from scheffe.estimators.selection.sample import Candidate

_COARSE_CELLS = 16
"""The families are first compared on about so many cells a column."""
_DEGREES = (2.0, 3.0, 4.5, 7.0, 11.0, 18.0)
"""The degrees of freedom of the t copulas that are tried."""
_LOG_RANGE = (-5.0, 3.0)
"""The range of log θ, for the parameter θ of an Archimedean family."""
_FISHER_RANGE = (-3.0, 3.0)
"""The range of artanh ρ, for the correlation ρ of a t copula."""

Edges = tuple[Floats, Floats]


class _Family(NamedTuple):
    name: str
    masses: Callable[[Edges, float], Floats]
    """The cells' probabilities, from their edges as ranks and the parameter."""
    bounds: tuple[float, float]
    parameters: int


def _clayton(u: Floats, v: Floats, theta: float) -> Floats:
    return np.asarray((u**-theta + v**-theta - 1) ** (-1 / theta))


def _gumbel(u: Floats, v: Floats, theta: float) -> Floats:
    return np.asarray(
        np.exp(-(((-np.log(u)) ** (1 + theta) + (-np.log(v)) ** (1 + theta)) ** (1 / (1 + theta))))
    )


def _frank(u: Floats, v: Floats, theta: float) -> Floats:
    return np.asarray(-np.log1p(np.expm1(-theta * u) * np.expm1(-theta * v) / np.expm1(-theta)) / theta)


def _archimedean(
    cdf: Callable[[Floats, Floats, float], Floats], flips: tuple[bool, bool], edges: Edges, log_theta: float
) -> Floats:
    """The cells' probabilities under a copula's cdf. `flips` says which columns' ranks are reversed."""
    u, v = ((1 - own if flip else own).clip(EDGE / 100, 1) for own, flip in zip(edges, flips, strict=True))
    return np.abs(np.diff(np.diff(cdf(u[:, None], v, np.exp(log_theta)), axis=0), axis=1))


def _student(degrees: float, edges: Edges, fisher: float) -> Floats:
    """The cells' probabilities under the t copula with correlation tanh(`fisher`), from their centres."""
    x, y = (special.stdtrit(degrees, (own[1:] + own[:-1]) / 2) for own in edges)
    rho, widths = np.tanh(fisher), [np.diff(own) for own in edges]
    joint = (1 + (x[:, None] ** 2 - 2 * rho * x[:, None] * y + y**2) / (degrees * (1 - rho**2))) ** (
        -degrees / 2 - 1
    )
    alone = (own * (1 + z**2 / degrees) ** (degrees / 2 + 0.5) for own, z in zip(widths, (x, y), strict=True))
    return raked(joint * np.outer(*alone), widths, rounds=2, spare=0)


def _families(rising: bool) -> Iterator[_Family]:
    """Each family, in the rotations that have positive dependence if `rising`, and else negative."""
    for (name, cdf), flip in product((("Clayton", _clayton), ("Gumbel", _gumbel)), (False, True)):
        yield _Family(name, partial(_archimedean, cdf, (flip, flip == rising)), _LOG_RANGE, 2)
    yield _Family("Frank", partial(_archimedean, _frank, (False, not rising)), _LOG_RANGE, 2)
    for degrees in _DEGREES:
        yield _Family("t", partial(_student, degrees), _FISHER_RANGE, 3)


def _fitted(family: _Family, edges: Edges, mass: Floats, rows: float) -> tuple[float, float]:
    """The likeliest parameter, and the log-likelihood there less one for each parameter."""
    found = optimize.minimize_scalar(
        lambda at: -np.vdot(mass, np.log(family.masses(edges, at) + 1e-18)),
        bounds=family.bounds,
        options={"xatol": 0.2 / rows**0.5},
    )
    return float(found.x), float(-found.fun * rows - family.parameters)


def enter_family(validation: CrossValidation, edges: Edges) -> None:
    """Enter the likeliest of the t, Clayton, Gumbel and Frank copulas, in any rotation."""
    mass, rows = validation.sample.mass, validation.sample.rows
    u, v = (np.arange(0, len(own) - 1, max(len(own) // _COARSE_CELLS, 1)) for own in edges)
    coarse = np.add.reduceat(np.add.reduceat(mass, u, 0), v, 1)
    ends = np.append(edges[0][u], 1), np.append(edges[1][v], 1)
    first, second = (own[1:] + own[:-1] - 1 for own in edges)
    rising = bool(first @ mass @ second > 0)
    best = max(_families(rising), key=lambda each: _fitted(each, ends, coarse, rows)[1])

    def fit(stack: Floats, rows: float) -> Floats:
        return np.array([best.masses(edges, _fitted(best, edges, own, rows)[0]) for own in stack])

    validation.enter(Candidate("family", f"{best.name} copula", fit, best.parameters))
