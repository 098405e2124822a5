"""A joint estimate's distance from another or from a known law, by simulation (Devroye 1987, Ex. 9.3)."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from scheffe.estimators.alignment import origin_shifts
from scheffe.estimators.arrays import Floats
from scheffe.estimators.column import Column
from scheffe.estimators.errors import InputError
from scheffe.estimators.multivariate.fit import JointFit
from scheffe.estimators.multivariate.scoring import shared_atom_widths, unit_free
from scheffe.pipeline.multivariate.answers import Simulated

_DRAWS = 2**16
"""The points at which two densities are compared."""
_INTEGRAL_DRAWS = 256
"""The draws for each point, where a density is an integral over other columns."""
_FEWER = 8
"""A density that needs an integral is taken at so many times fewer points."""


class Distances(NamedTuple):
    l1: Simulated
    hellinger: Simulated


def _of_ratios(logs: Floats) -> Distances:
    """The distances between densities f and g, from log(g/f) at draws of f."""
    lacking = 2 * np.maximum(-np.expm1(np.minimum(logs, 0)), 0)
    roots = np.exp(np.minimum(logs, 0) / 2)
    # Where g is the greater, ∫(√g − √f)² comes from the other side's share of the same draws.
    squares = np.where(logs < 0, (1 - roots) ** 2, np.tanh(logs.clip(0) / 4) * np.expm1(logs.clip(0, 50)))
    ahead = np.expm1(logs.clip(0, 50)).sum()
    hellinger = np.sqrt(
        (squares * (logs < 0)).mean() + (squares * (logs > 0)).sum() / max(ahead, 1e-300) * lacking.mean() / 2
    )
    return Distances(
        Simulated(lacking.mean(), lacking.std() / len(logs) ** 0.5),
        Simulated(hellinger, hellinger / len(logs) ** 0.5),
    )


def _moved(points: Floats, columns: Sequence[Column], onto: Sequence[Column]) -> Floats:
    """The same values, on other columns' scales and with their labels."""
    moved = points + origin_shifts(onto, columns)[:, None]
    for j, (own, other) in enumerate(zip(columns, onto, strict=True)):
        if own.labels is not None:
            moved[j] = other.encode(own.labels)[points[j].astype(np.intp)]
    return moved


def between_fits(first: JointFit, second: JointFit, draws: int = _DRAWS) -> Distances:
    """The distances between two estimates that have the same columns, in the same order."""
    for own, other in zip(first.columns, second.columns, strict=True):
        if (own.labels is None) != (other.labels is None):
            raise InputError(f'"{own.name}" is text in one estimate and not in the other.')
    widths = shared_atom_widths([first.margins, second.margins])
    points = first.law.sample(
        draws // (_FEWER if first.law.integrates or second.law.integrates else 1), np.random.default_rng(0)
    )
    mine, theirs = (
        unit_free(fit.law.log_density(at, _INTEGRAL_DRAWS), fit.margins, at, widths)
        for fit, at in ((first, points), (second, _moved(points, first.columns, second.columns)))
    )
    return _of_ratios(theirs - mine)


def from_law(fit: JointFit, law: Any) -> Distances:
    """An estimate's distances from a frozen `scipy.stats` law of several columns, or from a test law."""
    if any(own.labels is not None or own.temporal for own in fit.columns):
        raise InputError("A known law is of numbers, and the estimate has text or times.")
    rng, size = np.random.default_rng(0), _DRAWS // (_FEWER if fit.law.integrates else 1)
    if not hasattr(law, "pdf") or not (hasattr(law, "rvs") or hasattr(law, "sample")):
        raise InputError(
            f"A law has a density and a sampler, as those of `scipy.stats` do. Got {type(law).__name__}."
        )
    points = np.asarray(
        law.rvs(size, random_state=rng) if hasattr(law, "rvs") else law.sample(size, rng)
    ).reshape(size, -1)
    if points.shape[1] != len(fit.columns):
        raise InputError(f"The estimate has {len(fit.columns)} columns, and the law {points.shape[1]}.")
    at = points.T - np.array([[float(own.origin)] for own in fit.columns])
    with np.errstate(divide="ignore"):
        return _of_ratios(fit.law.logpdf(at, _INTEGRAL_DRAWS) - np.log(np.maximum(law.pdf(points), 1e-300)))
