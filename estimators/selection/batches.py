"""`auto` for one column of many groups: a batch at a time, in compiled code, with few candidates."""

from itertools import pairwise

import numpy as np

from scheffe.estimators.arrays import Flags, Floats, Ints, weights_of
from scheffe.estimators.axis import Axis
from scheffe.estimators.counting.cells import Cells
from scheffe.estimators.counting.grid import lumps_of
from scheffe.estimators.counting.pour_loops import pour_masses, pour_rows
from scheffe.estimators.counting.ties import Ties
from scheffe.estimators.density import Density
from scheffe.estimators.fit import Fit, Ranking
from scheffe.estimators.selection import batch_loops
from scheffe.estimators.selection.diffusion import kernel_name
from scheffe.estimators.selection.lumps import HEAVY
from scheffe.estimators.selection.strata import END_ROWS, ONLY_ATOMS, counting_error
from scheffe.estimators.selection.verdict import blend_name


def fit_batch(ties: Ties, bounds: Floats, effects: Floats, seed: int) -> tuple[list[Fit], list[Floats]]:
    """The smooth estimate of each of some groups, which all have rows, and the sums in its cells.

    `bounds` has shape (2, groups), and `effects` has the design effect that each is selected by.
    """
    cells, atom = ties.cells, ties.atom & ties.point
    weights = cells.weights
    totals = cells.by_group(np.add, weights, 0.0)
    rows = cells.totals
    if len(cells.sums) > 1:
        rows = np.maximum(
            totals**2 / np.maximum(cells.by_group(np.add, cells.sums[2], 0.0), np.finfo(float).tiny), 1
        )
    starts, (lower, upper, mass, noise), found = _smoothed(
        ties.where(~atom), _limits(ties, bounds), effects, seed
    )
    points = cells.where(ties.point)
    onto, edges, places = batch_loops.cut_at_points(starts, lower, upper, points.starts, points.least)
    grid = Cells(onto, edges, np.empty((0, edges.shape[1])))
    is_atom = np.zeros(len(grid), dtype=bool)
    is_atom[places] = atom[ties.point]
    least = _least_values(grid)
    sums = pour_rows(cells.starts, cells.ends, cells.sums, onto, least, np.empty((2, 0)))
    counted = weights_of(sums) / np.repeat(totals, grid.sizes)
    free = cells.by_group(np.add, weights * ~atom, 0.0) / totals

    def on_grid(values: Floats, sloped: bool) -> Floats:
        poured = pour_masses(starts, lower, upper, values, np.full(len(free), sloped), onto, least)
        return np.asarray(poured * np.repeat(free, grid.sizes))

    smooth, noise = on_grid(mass, sloped=True), on_grid(noise, sloped=False)
    each_rows = np.repeat(rows, grid.sizes)
    smooth[is_atom] = counted[is_atom]
    noise[is_atom] = np.sqrt(counted * (1 - counted).clip(0) / each_rows)[is_atom]
    errors = free * found[:, 0] + counting_error(free, rows) + END_ROWS / rows
    errors += grid.by_group(np.add, counting_error(counted * is_atom, each_rows), 0.0)
    counts, fits = sums[0].astype(np.int64), []
    for g, (first, past) in enumerate(pairwise(onto.tolist())):
        own = slice(first, past)
        axis = Axis(edges[0, own], edges[1, own], is_atom[own], bool(ties.integer[g]))
        density = Density((axis,), smooth[own], sloped=True)
        chosen, ranking = _named(*found[g, 1:].tolist()) if free[g] else (ONLY_ATOMS, ())
        error = min(float(errors[g]), 2.0)
        fits.append(Fit(density, counts[own], chosen, error, ranking, noise=noise[own]))
    return fits, np.split(sums, onto[1:-1], axis=1)


def _least_values(grid: Cells) -> Floats:
    """The least value in each cell of some axes, as in `Axis.starts`."""
    after_point = np.append(False, grid.single[:-1] & (np.diff(grid.groups) == 0)) & ~grid.single
    return np.where(after_point, np.nextafter(grid.least, np.inf), grid.least)


def _limits(ties: Ties, bounds: Floats) -> Floats:
    """Of shape (3, groups): the two limits of each group's smooth part, and the mean gap between its rows.

    The smooth part does not pass a bound, an outermost atom, or zero if no value does.
    """
    cells = ties.cells
    least, greatest = cells.least[cells.starts[:-1]], cells.by_group(np.maximum, cells.greatest, 0.0)
    first, last = ((ties.atom & ties.point)[at] for at in (cells.starts[:-1], cells.starts[1:] - 1))
    lower = np.where(first, least, np.where(least >= 0, np.maximum(bounds[0], 0), bounds[0]))
    upper = np.where(last, greatest, np.where(greatest <= 0, np.minimum(bounds[1], 0), bounds[1]))
    return np.array(
        [np.minimum(lower, least), np.maximum(upper, greatest), (greatest - least) / cells.totals]
    )


def _smoothed(free: Ties, limits: Floats, effects: Floats, seed: int) -> tuple[Ints, Floats, Floats]:
    """The smooth part of each group, from its cells that are not atoms, as `smooth_groups` gives it."""
    cells, integer = free.cells, np.repeat(free.integer, free.cells.sizes)
    reach = np.where(integer & ~free.tied, cells.ends + np.array([[-0.5], [0.5]]), free.reach)
    weights = cells.weights
    lumps = np.maximum(np.round(_lumps(free, weights) / np.repeat(effects, cells.sizes)), 1)
    table = np.vstack([cells.ends, reach, cells.rows, weights, lumps])
    # Each group's draws are fixed by its own cells, so its estimate does not depend on the batch.
    marks = (np.frexp(cells.least)[0] * 2**31).astype(np.int64) ^ cells.rows.astype(np.int64)
    seeds = (cells.by_group(np.add, marks, 0) + seed) % 2**32
    starts, smooth, found = batch_loops.smooth_groups(
        cells.starts, table, free.tied | integer, limits, free.integer, seeds
    )
    return starts, smooth, found


def _lumps(free: Ties, weights: Floats) -> Floats:
    """The independent lumps in each cell, as in `lumps.independent_lumps`."""
    cells = free.cells
    lumps = lumps_of(cells.rows.astype(np.int64), weights, cells.sums[2] if len(cells.sums) > 1 else None)

    def each(values: Floats | Flags) -> np.ndarray:
        return np.repeat(values, cells.sizes)

    singles = cells.rows * (cells.single & ~free.point)
    repeats = cells.by_group(np.add, singles**2, 0.0) / np.maximum(cells.by_group(np.add, singles, 0.0), 1)
    lumps = np.where(cells.single, lumps, np.minimum(lumps, np.ceil(cells.rows / each(repeats).clip(1))))
    light = free.tied & ~each(free.lattice) & (cells.rows < HEAVY * each(cells.totals))
    return np.where(light, 1.0, lumps)


def _named(
    model: float, kernel: float, weight: float, model_score: float, kernel_score: float
) -> tuple[str, Ranking]:
    level, kind = divmod(int(kernel) - len(batch_loops.MODELS), len(batch_loops.KERNELS))
    names = batch_loops.MODELS[int(model)], kernel_name((level - 1,), *batch_loops.KERNELS[kind])
    ranking = sorted(zip(names, (model_score, kernel_score), strict=True), key=lambda pair: pair[1])
    return blend_name(zip((weight, 1 - weight), names, strict=True)), tuple(ranking)
