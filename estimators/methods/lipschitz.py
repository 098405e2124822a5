"""The minimum-distance estimate of a density with a bounded slope (Devroye 1987, §6.3)."""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from scheffe.estimators.arrays import Floats
from scheffe.estimators.axis import Axis
from scheffe.estimators.fit import Ranking
from scheffe.estimators.masses import regrid
from scheffe.estimators.methods.histogram import even_axis, most_bins
from scheffe.estimators.methods.task import Draft, Task, only_atoms, with_atoms
from scheffe.estimators.selection.cross_validation import CrossValidation
from scheffe.estimators.selection.sample import Candidate, Sample
from scheffe.estimators.selection.strata import free_sample
from scheffe.estimators.words import counted

_MOST_CELLS = 5000
"""The most cells in the estimate. Its linear program has two variables for each."""
_QUICK_CELLS = 1000
"""The most when there are many groups."""
_SEARCH_CELLS = 400
"""The most while the slope is being chosen."""


def lipschitz(task: Task) -> Draft:
    """The density nearest the rows under a bound on its slope, which is given or cross-validated."""
    counts = task.counts
    if (sample := free_sample(counts, task.quick)) is None:
        return only_atoms(counts)
    (bounds,), (edges,) = task.bounds, sample.edges
    start, end = (
        bound if np.isfinite(bound) else own for bound, own in zip(bounds, edges[[0, -1]], strict=True)
    )
    # The slope is that of the whole density, of which the atoms hold none.
    unit = (end - start) ** 2 / counts.weights[~counts.grid.axes[0].atom].sum() * counts.weights.sum()
    ranking: Ranking = ()
    if (slope := task.options.slope) is None:
        slope, ranking = _choose(sample, start, end, unit, task.quick)
    axis = _cover(start, end, slope * unit, sample.rows, _QUICK_CELLS if task.quick else _MOST_CELLS)
    mass = nearest(regrid(sample.mass, [Axis.of(edges)], [axis], sloped=True), slope * unit)
    words = f"Lipschitz density of slope {slope:.4g} on {counted(len(axis), 'cell')}"
    return Draft(
        with_atoms(counts, axis.edges, mass, sloped=False),
        words,
        {"slope": slope, "bins": len(axis)},
        ranking,
    )


def _cover(start: float, end: float, constant: float, rows: float, most: int) -> Axis:
    """About 1.84·(C²n)^(1/3) even cells, for the constant C of the density scaled to [0, 1]."""
    wanted = np.ceil(1.84 * constant ** (2 / 3) * rows ** (1 / 3))
    return even_axis(start, end, int(np.clip(wanted, 1, min(most, most_bins(start, end)))))


def nearest(mass: Floats, constant: float) -> Floats:
    """The masses nearest in L1 to a histogram's on even cells of [0, 1], among those whose neighbouring
    heights differ by at most the constant times the width. It is a linear program in the rises and falls."""
    count = len(mass)
    heights, limit = mass * count, constant / count
    if np.abs(np.diff(heights)).max(initial=0) <= limit:
        return mass
    steps = sparse.diags([-1.0, 1.0], [0, 1], (count - 1, count))
    moves = sparse.hstack([steps, -steps])
    solved = linprog(
        np.ones(2 * count),
        A_ub=sparse.vstack([moves, -moves]),
        b_ub=np.concatenate([limit - np.diff(heights), limit + np.diff(heights)]),
        A_eq=np.repeat([[1.0, -1.0]], count, axis=1),
        b_eq=[0],
        bounds=np.column_stack([np.zeros(2 * count), np.append(np.full(count, np.inf), heights)]),
        options={"primal_feasibility_tolerance": 1e-10},
    )
    return np.asarray(np.maximum(heights + solved.x[:count] - solved.x[count:], 0) / count)


def _choose(sample: Sample, start: float, end: float, unit: float, quick: bool) -> tuple[float, Ranking]:
    cells, validation, tried = [Axis.of(sample.edges[0])], CrossValidation(sample), {}
    typical = ((end - start) / np.ptp(sample.quantile(0, [0.2, 0.8]))) ** 2
    for constant in typical * 2.0 ** np.arange(-4, 6, 2 if quick else 1):
        axis = _cover(start, end, constant, sample.rows, _SEARCH_CELLS // (2 if quick else 1))

        def fit(stack: Floats, rows: float, axis: Axis = axis, constant: float = constant) -> Floats:
            return regrid(
                np.array([nearest(m, constant) for m in regrid(stack, cells, [axis])]), [axis], cells
            )

        slope = float(constant / unit)
        candidate = Candidate("lipschitz", f"slope {slope:.4g}", fit)
        tried[candidate] = slope
        validation.enter(candidate)
    return tried[validation.best()], validation.leaders()
