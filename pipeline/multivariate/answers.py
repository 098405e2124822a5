"""The answers of an ungrouped joint estimate that are found by simulation."""

from collections.abc import Callable, Sequence
from typing import Self

import numpy as np

from scheffe.estimators import association
from scheffe.estimators.arrays import Floats
from scheffe.estimators.distribution import Box
from scheffe.estimators.errors import InputError
from scheffe.estimators.multivariate.fit import JointFit
from scheffe.estimators.multivariate.law import DRAWS
from scheffe.pipeline.pairs import pairwise_matrix

_PAIR_DRAWS = 2**18
"""The draws behind a correlation or a mutual information."""
_INFORMATION_CELLS, _CORRELATION_CELLS = 48, 256
"""The cells that each column's draws are counted in, for each of those figures."""
_Z = 1.96
"""The normal quantile for a 95% interval."""
_DIVERGENCE = 1.25
"""The root of the χ² divergence is about this many times the L1 error."""


class Simulated(float):
    """An answer that was found by simulation. The same question always gets the same one."""

    standard_error: float
    """The standard error of the simulation alone. It leaves out the estimate's own error."""

    def __new__(cls, value: float, standard_error: float = 0.0) -> Self:
        found = super().__new__(cls, value)
        found.standard_error = float(standard_error)
        return found


def probability(fit: JointFit, boxes: Sequence[Box], draws: int = DRAWS) -> Simulated:
    """The probability of some boxes."""
    return Simulated(*fit.law.probability(boxes, draws))


def interval(fit: JointFit, share: Simulated) -> tuple[float, float]:
    """A 95% interval for a simulated probability.

    It allows for the simulation, for the rows' noise, and for as much bias as the stated error leaves room
    for, by the Cauchy–Schwarz inequality.
    """
    rows = max(fit.effective_rows, 0.25)
    spread = np.sqrt(share * (1 - share) + _Z**2 / (4 * rows))
    noise = _Z * np.hypot(share.standard_error, spread / rows**0.5)
    bias = fit.error * min(_DIVERGENCE * spread, 0.5)
    half = noise + bias
    return float(max(share - half, 0)), float(min(share + half + _Z**2 / (2 * rows), 1))


def expectation(fit: JointFit, function: Callable[[Floats], Floats], draws: int = DRAWS) -> Simulated:
    """The mean of a function of points of shape (columns, rows)."""
    values = function(fit.law.sample(draws, np.random.default_rng(0)))
    return Simulated(float(values.mean()), values.std() / np.sqrt(len(values)))


def _cells(fit: JointFit, count: int) -> tuple[Floats, list[np.ndarray]]:
    """Some draws, and their cells of about equal mass in each column. Each label has its own."""
    points = fit.law.sample(_PAIR_DRAWS, np.random.default_rng(0))
    cells = []
    for column, x in zip(fit.columns, points, strict=True):
        edges = np.unique(x if column.labels else np.quantile(x, np.arange(1, count) / count, method="lower"))
        cells.append(np.searchsorted(edges, x))
    return points, cells


def _table(first: np.ndarray, second: np.ndarray) -> Floats:
    """The share of the draws in each pair of cells of two columns."""
    size = second.max() + 1
    counts = np.bincount(first * size + second, minlength=(first.max() + 1) * size)
    return counts.reshape(-1, size) / len(first)


def _each(d: int, diagonal: float, figure: Callable[[int, int], float]) -> Simulated | Floats:
    """One number for two columns, and a matrix for more."""
    matrix = pairwise_matrix(d, diagonal, figure)
    return Simulated(matrix[0, 1], _PAIR_DRAWS**-0.5) if d == 2 else matrix


def correlation(fit: JointFit, kind: str) -> Simulated | Floats:
    """The correlation of each pair of columns, from draws. A pair with text gets NaN."""
    if len([each for each in fit.columns if each.labels is None]) < 2:
        raise InputError("`correlation` needs two columns that are not text. Use `mutual_information`.")
    points, cells = _cells(fit, _CORRELATION_CELLS)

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
    """Each pair's mutual information in the draws' cells, less what their noise adds (Miller 1955)."""
    cells = _cells(fit, _INFORMATION_CELLS)[1]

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
