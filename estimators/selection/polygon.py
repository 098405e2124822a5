"""A density that is linear between a few knots, for laws with corners or that fall to zero in a line."""

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.selection.cross_validation import CrossValidation, refit
from scheffe.estimators.selection.partition import partition
from scheffe.estimators.selection.sample import Candidate
from scheffe.estimators.selection.scales import Scale
from scheffe.estimators.words import counted

_MOST_KNOTS = 10
"""The search adds no knots beyond this many."""
_CELLS = 300
"""Cells are merged into about this many for the search and the fits."""
_LEAST_ROWS = 30
"""No polygon is tried on fewer rows."""
_LEAST_CELLS = 16
"""No polygon is tried on fewer cells."""
_MOST_RANGE = 10
"""No polygon is tried if the range is more than this many times that of the middle 80% of the rows."""
_CORNER_COST = 2
"""What a corner adds to χ², in units of log(rows)."""
_JUMP_COST = 3
"""What a jump adds to χ², in units of log(rows)."""
_EXTRA_PARAMETERS = 4
"""The parameters that a polygon is charged for beyond two a knot."""
_FAILURES = 2
"""The search stops after this many knots in a row that do not lower the penalised χ²."""
_MOVED_KNOTS = 3
"""After each new knot, up to this many of the oldest are taken out and placed afresh."""
_OBSERVED_SHARE = 0.25
"""A cell's variance is at least this share of its observed mass, in case the pilot leaves it empty."""
_COLLINEAR = 1e-12
"""A term is skipped if the chosen ones explain all but this share of its sum of squares."""
_TINY = 1e-300
"""Guards against division by zero."""


def _term_masses(edges: Floats, knots: Floats, powers: Floats) -> Floats:
    """The cell integrals of 1, of u, and of (u − knot)₊ or a step at each knot. Of shape (terms, cells)."""
    past = np.maximum(edges - knots[:, None], 0)
    return np.diff(
        np.vstack([edges, edges * edges / 2, np.where(powers[:, None] == 1, past, past * past / 2)])
    )


def _choose(terms: Floats, target: Floats, penalties: Floats) -> list[int]:
    """The indices of the terms that fit the target with the least χ² plus penalties, by forward selection.

    The first two terms, a straight line, are always kept.
    """

    def best_addition(chosen: list[int]) -> tuple[int, float]:
        basis = np.linalg.qr(terms[chosen].T)[0]
        rest, left = terms - terms @ basis @ basis.T, target - target @ basis @ basis.T
        sizes = np.einsum("ij,ij->i", rest, rest)
        gains = (
            np.where(sizes > _COLLINEAR * norms, (rest @ left) ** 2 / (sizes + _TINY), -np.inf) - penalties
        )
        return int(gains.argmax()), float(left @ left - gains.max() + penalties[chosen].sum())

    norms, chosen = np.einsum("ij,ij->i", terms, terms), [0, 1]
    best, failures = (np.inf, chosen), 0
    while len(chosen) < min(_MOST_KNOTS, len(target) // 2) + 2 and failures < _FAILURES:
        chosen = [*chosen, best_addition(chosen)[0]]
        for _ in range(min(len(chosen) - 2, _MOVED_KNOTS)):
            others = [0, 1, *chosen[3:]]
            moved, cost = best_addition(others)
            chosen = [*others, moved]
        best, failures = ((cost, chosen), 0) if cost < best[0] else (best, failures + 1)
    return best[1]


def enter_polygon(validation: CrossValidation, quick: bool = False) -> None:
    """Enter a piecewise linear density, for one column that is not periodic, unless quick.

    It is fitted by weighted least squares. The cells' variances come from the best candidate so far, so some
    other candidate must have been entered.
    """
    sample = validation.sample
    if sample.dimension > 1 or sample.periodic or quick:
        return
    if sample.rows < _LEAST_ROWS or sample.mass.size < _LEAST_CELLS:
        return
    (x,), (low, middle, high) = sample.edges, sample.quantile(0, [0.1, 0.5, 0.9])
    if np.ptp(x) > _MOST_RANGE * (high - low):
        return
    u, jumps = (x - middle) / (high - low), partition(x, sample.mass, sample.rows)[1:-1]
    index = np.union1d(Scale("", u).coarse(_CELLS), jumps)
    knots = np.append(u[index[1:-1]], u[jumps])
    powers = np.repeat([2.0, 1.0], [len(index) - 2, len(jumps)])
    pilot = np.add.reduceat(refit(validation.best(), sample), index[:-1])
    mass = np.add.reduceat(sample.mass, index[:-1])
    weights = np.sqrt(sample.rows / (np.maximum(pilot, mass * _OBSERVED_SHARE) + 1 / sample.rows))
    terms = _term_masses(u[index], knots, powers) * weights
    chosen = _choose(
        terms,
        mass * weights,
        np.log(sample.rows) * np.append([0, 0], np.where(powers == 1, _JUMP_COST, _CORNER_COST)),
    )
    own = np.array(chosen[2:]) - 2
    solve, fine = np.linalg.pinv(terms[chosen]), _term_masses(u, knots[own], powers[own])

    def fit(stack: Floats, rows: float) -> Floats:
        return np.asarray((np.add.reduceat(stack, index[:-1], axis=1) * weights) @ solve @ fine)

    # Corners are a strong claim, so beyond its knots' places and slopes it pays as if for a few more.
    parameters = 2 * len(own) + _EXTRA_PARAMETERS
    name = f"polygon with {counted(len(own), 'knot')}"
    validation.enter(Candidate("polygon", name, fit, parameters, angular=True))
