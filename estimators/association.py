"""How strongly two columns go together, from their joint masses on a grid."""

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.counting.cells import Cells
from scheffe.estimators.errors import InputError, suggest

_KINDS = ("pearson", "spearman", "kendall")


def correlation(mass: Floats, values: tuple[Floats, Floats], kind: str) -> float:
    """Pearson's, Spearman's or Kendall's correlation, from the joint masses of two columns.

    `values` has each column's mean in each of its cells. Rows in one cell are tied, so Kendall's is τ-b. A
    constant column gives NaN.
    """
    if kind not in _KINDS:
        raise InputError(f'There is no correlation "{kind}". {suggest(str(kind), _KINDS)}')
    mass = mass / mass.sum()
    margins = mass.sum(axis=1), mass.sum(axis=0)
    if min(map(np.count_nonzero, margins)) < 2:
        return np.nan
    if kind == "kendall":
        before = np.cumsum(mass, axis=0) - mass
        agreeing = 2 * np.cumsum(before, axis=1) - before - before.sum(axis=1, keepdims=True)
        untied = np.prod([1 - each @ each for each in margins])
        return float(np.clip(2 * np.sum(mass * agreeing) / np.sqrt(untied), -1, 1))
    scores = values if kind == "pearson" else [np.cumsum(each) - each / 2 for each in margins]
    x, y = ((own - each @ own) * (each > 0) for own, each in zip(scores, margins, strict=True))
    x, y = x / np.abs(x).max(), y / np.abs(y).max()
    return float(np.clip(x @ mass @ y / np.sqrt((margins[0] @ x**2) * (margins[1] @ y**2)), -1, 1))


def cell_means(weights: Floats, cells: Cells) -> Floats:
    """The rows' mean in each cell of a grid that has these weights, from the column's own, finer cells."""
    middles = cells.ends.mean(axis=0)
    order, centre = np.argsort(middles), np.median(middles)
    shares = cells.weights[order] / cells.weights.sum()
    passed, sums = (
        np.cumulative_sum(each, include_initial=True) for each in (shares, shares * (middles[order] - centre))
    )
    own = weights / weights.sum()
    found = np.diff(np.interp(np.cumulative_sum(own, include_initial=True), passed, sums))
    return np.asarray(centre + np.divide(found, own, out=np.zeros(len(own)), where=own > 0))


def mutual_information(mass: Floats) -> float:
    """Σ p·log(p/(p₁p₂)) in nats, where p is the joint masses of two columns and p₁, p₂ their margins."""
    x, y = np.nonzero(mass)
    logs = np.log(mass[x, y]) - np.log(mass.sum(axis=1)[x]) - np.log(mass.sum(axis=0)[y])
    return max(float(mass[x, y] @ logs), 0.0)
