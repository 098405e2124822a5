"""The answers of an ungrouped joint estimate that are found by simulation."""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Self

import numpy as np

from scheffe.estimators import association
from scheffe.estimators.arrays import Floats
from scheffe.estimators.distribution import Box
from scheffe.estimators.errors import InputError
from scheffe.estimators.multivariate.fit import JointFit
from scheffe.estimators.multivariate.law import DRAWS

_PAIR_DRAWS, _PAIR_CELLS = 2**18, 48
_Z = 1.96
_DIVERGENCE = 1.25
"""The root of the χ² divergence is about this many times the L1 error."""


class Simulated(float):
    """An answer that was found by simulation. The same question always gets the same one."""

    standard_error: float
    """That of the simulation alone. It leaves out the estimate's own error."""

    def __new__(cls, value: float, standard_error: float = 0.0) -> Self:
        found = super().__new__(cls, value)
        found.standard_error = float(standard_error)
        return found


def probability(fit: JointFit, boxes: Sequence[Box], draws: int = DRAWS) -> Simulated:
    return Simulated(*fit.law.probability(boxes, draws))


def interval(fit: JointFit, share: Simulated) -> tuple[float, float]:
    """For a probability: it allows for the simulation, for the rows' noise, and for as much bias as the
    stated error leaves room for, by the Cauchy–Schwarz inequality."""
    rows = max(fit.effective_rows, 0.25)
    spread = np.sqrt(share * (1 - share) + _Z**2 / (4 * rows))
    half = _Z * np.hypot(share.standard_error, spread / rows**0.5) + fit.error * min(
        _DIVERGENCE * spread, 0.5
    )
    return float(max(share - half, 0)), float(min(share + half + _Z**2 / (2 * rows), 1))


def expectation(fit: JointFit, function: Callable[[Floats], Floats], draws: int = DRAWS) -> Simulated:
    """The mean of a function of points of shape (columns, rows)."""
    values = function(fit.law.sample(draws, np.random.default_rng(0)))
    return Simulated(float(values.mean()), values.std() / np.sqrt(len(values)))


def _cells(fit: JointFit, count: int) -> tuple[Floats, list[np.ndarray]]:
    """Some draws, and their cells of about equal mass in each column. Each label has its own."""
    points, cells = fit.law.sample(_PAIR_DRAWS, np.random.default_rng(0)), []
    for column, x in zip(fit.columns, points, strict=True):
        edges = np.unique(x if column.labels else np.quantile(x, np.arange(1, count) / count, method="lower"))
        cells.append(np.searchsorted(edges, x))
    return points, cells


def _table(first: np.ndarray, second: np.ndarray) -> Floats:
    size = second.max() + 1
    return np.bincount(first * size + second, minlength=(first.max() + 1) * size).reshape(-1, size) / len(
        first
    )


def _each(d: int, diagonal: float, figure: Callable[[int, int], float]) -> Simulated | Floats:
    matrix = np.full((d, d), diagonal)
    for j, k in combinations(range(d), 2):
        matrix[j, k] = matrix[k, j] = figure(j, k)
    return Simulated(matrix[0, 1], _PAIR_DRAWS**-0.5) if d == 2 else matrix


def correlation(fit: JointFit, kind: str) -> Simulated | Floats:
    """Text has none, and gets NaN."""
    if len([each for each in fit.columns if each.labels is None]) < 2:
        raise InputError("`correlation` needs two columns that are not text. Use `mutual_information`.")
    points, cells = _cells(fit, 256)

    def figure(j: int, k: int) -> float:
        found = association.correlation(
            table := _table(cells[j], cells[k]),
            (np.arange(float(table.shape[0])), np.arange(float(table.shape[1]))),
            kind,
        )
        if fit.columns[j].labels or fit.columns[k].labels:
            return np.nan
        return (
            float(np.asarray(np.corrcoef(points[[j, k]]))[0, 1])
            if kind == "pearson" and np.isfinite(found)
            else found
        )

    return _each(len(points), 1.0, figure)


def mutual_information(fit: JointFit) -> Simulated | Floats:
    """That of the draws' cells, less what their noise adds (Miller 1955)."""
    cells = _cells(fit, _PAIR_CELLS)[1]

    def figure(j: int, k: int) -> float:
        table = _table(cells[j], cells[k])
        freedom = (
            np.count_nonzero(table)
            - np.count_nonzero(table.any(axis=0))
            - np.count_nonzero(table.any(axis=1))
            + 1
        )
        return max(association.mutual_information(table) - freedom / (2 * _PAIR_DRAWS), 0.0)

    return _each(len(cells), np.nan, figure)
