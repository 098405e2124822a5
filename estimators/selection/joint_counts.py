"""Joint probabilities of rounded columns, as a compromise between the smooth estimate and the counts."""

import numpy as np

from scheffe.estimators.arrays import Flags, Floats, Ints
from scheffe.estimators.masses import margin
from scheffe.estimators.selection.copulas import raked

_BLOCK_ROWS = 12
"""Counts are compared with the curve in blocks of about this many rows."""
_CORNERS = np.array([0.02, 0.1, 0.5, 0.9, 0.98])
"""The quantiles that cut each column into the boxes which users most often ask about."""
_STANDARD_ERRORS, _LEAST_ROWS = 0.5, 5
"""The mass of such a box is kept this close to its count, if it has so many rows."""
_TINY = 1e-300


def towards_counts(curve: Floats, counted: Floats, among_rows: Flags, rows: float) -> Floats:
    """The curve, mixed with the counts as far as they differ by more than chance, and held near them in a few
    broad boxes. Cells that are not `among_rows` are in the tails, which stay the curve's."""
    mass = curve + _trust(curve, counted, rows) * (counted - curve) * among_rows
    starts = _starts(counted, _CORNERS)
    due, seen = (_blocks(each, starts) for each in (mass, counted))
    reach = _STANDARD_ERRORS * np.sqrt(seen / rows)
    factors = np.where(
        seen * rows >= _LEAST_ROWS, due.clip(seen - reach, seen + reach) / np.maximum(due, _TINY), 1
    )
    for j, first in enumerate(starts):
        factors = np.repeat(factors, np.diff(first, append=mass.shape[j]), axis=j)
    return np.asarray(mass * factors)


def _starts(counted: Floats, levels: Floats) -> list[Ints]:
    """Along each axis, the first cells of the blocks between some quantiles."""
    margins = (margin(counted, j) for j in range(counted.ndim))
    return [
        np.unique(np.searchsorted(levels, np.cumsum(own) - own / 2), return_index=True)[1] for own in margins
    ]


def _blocks(mass: Floats, starts: list[Ints]) -> Floats:
    for j, first in enumerate(starts):
        mass = np.add.reduceat(mass, first, axis=j)
    return mass


def _trust(curve: Floats, counted: Floats, rows: float) -> float:
    """The counts' weight: 1 − 1/χ², in blocks and with the marginals agreed."""
    d = curve.ndim
    starts = _starts(counted, np.linspace(0, 1, max(round((rows / _BLOCK_ROWS) ** (1 / d)), 2) + 1)[1:-1])
    due, seen = (_blocks(each, starts) for each in (curve, counted))
    due, seen = rows * raked(due, [margin(seen, j) for j in range(d)]), rows * seen
    squares = ((seen - due) ** 2 / np.maximum(np.maximum(due, (seen + due) / 2), _TINY)).sum()
    freedom = np.minimum(due, 1).sum() - sum(due.shape) + d - 1
    return float(1 - min(freedom / max(squares, _TINY), 1)) if freedom > 0.5 else 1.0
