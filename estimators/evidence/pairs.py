"""The pairs of columns whose tables of ranks differ between two samples, beyond noise.

Each sample has ranks of its own, and their noise can move a whole label from one cell of a table to another.
So the tests use bounds on the variance that hold under any dependence, and not that of independent counts.
"""

from typing import NamedTuple

import numpy as np

from scheffe.estimators.profiles.ranks import PARTS, RankTables

_COPULA_VARIANCE = 1 / 4
"""One row's part in the empirical copula at a point has a range of 1, and so at most this variance."""
_SPEARMAN_VARIANCE = 3
"""n times the variance of Spearman's ρ is taken to be at most this times 1 − ρ². Independence gives 1."""
_ODD_ROWS = 20
"""Near ρ = ±1 a few rows make all the variance, so this many over n is added to 1 − ρ²."""


class Pair(NamedTuple):
    columns: tuple[str, str]
    l1: float
    """The distance between the two tables, less what noise adds to it."""
    first: float
    second: float
    """Spearman's rank correlation in each sample."""


def changed_pairs(first: RankTables, second: RankTables, alpha: float) -> list[Pair]:
    """The pairs of columns whose dependence differs between two samples, the greatest change first.

    Half of alpha goes to the rank correlations, and half to the copulas at the tables' inner corners.
    """
    from scipy.special import ndtri

    names = [name for name in second.names if name in first.names]
    both = first.of_columns(names), second.of_columns(names)
    j, k = np.nonzero(np.triu(both[0].squares * both[1].squares > 0, 1))
    if not len(j):
        return []
    tables = np.array([each.tables[j, :, k] for each in both])
    totals = tables.sum(axis=(2, 3))
    shares, rows = tables / totals[..., None, None], totals**2 / [each.squares[j, k] for each in both]
    gaps, variance = shares[1] - shares[0], (1 / rows).sum(axis=0)
    correlations = (np.array([each.products[j, k] for each in both]) / totals).clip(-1, 1)
    spread = _SPEARMAN_VARIANCE * (1 - (correlations**2).min(axis=0) + _ODD_ROWS * variance) * variance
    corners = np.abs(gaps.cumsum(axis=1).cumsum(axis=2)[:, :-1, :-1]).max(axis=(1, 2))
    # Each test has two sides.
    each = alpha / 4 / len(j)
    changed = np.ptp(correlations, axis=0) > -ndtri(each) * np.sqrt(spread)
    changed |= corners > -ndtri(each / (PARTS - 1) ** 2) * np.sqrt(_COPULA_VARIANCE * variance)
    noise = np.sqrt(2 / np.pi * shares.mean(axis=0) * variance[:, None, None]).sum(axis=(1, 2))
    l1 = np.sqrt((np.abs(gaps).sum(axis=(1, 2)) ** 2 - noise**2).clip(0))
    return [
        Pair((names[j[at]], names[k[at]]), float(l1[at]), *correlations[:, at].tolist())
        for at in sorted(np.flatnonzero(changed), key=lambda at: -l1[at])
    ]
