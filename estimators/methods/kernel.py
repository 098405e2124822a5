"""The kernel estimate f(x) = Σ K((x − X)/h)/(nh), with a product of kernels for several columns."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.axis import Axis
from scheffe.estimators.counting.counter import check_counted
from scheffe.estimators.counting.grid import MOST_CELLS, Counts
from scheffe.estimators.counting.reduction import FurtherPass, Together
from scheffe.estimators.counting.tally import Tally
from scheffe.estimators.density import Density
from scheffe.estimators.errors import InputError
from scheffe.estimators.fit import Fit, Parameters, Ranking
from scheffe.estimators.kernels.bandwidths import (
    Smoother,
    normal_reference,
    plug_in,
    search,
    spelled,
    with_margins,
)
from scheffe.estimators.kernels.folding import Unfolded, smear, unfold
from scheffe.estimators.kernels.layout import kernel_edges
from scheffe.estimators.kernels.shapes import KERNELS, Kernel
from scheffe.estimators.kernels.sums import PowerSums, ProductSums
from scheffe.estimators.masses import margin
from scheffe.estimators.methods.task import FROM_COUNTS, Draft, Step, Task
from scheffe.estimators.selection.strata import free_sample

_MOST_CELLS = {1: 8192, 2: 700, 3: 110}
"""The most cells an axis that the estimate is stored on, by the number of columns."""
_MOST_NODES = {1: 8192, 2: 1500, 3: 220}
"""The most nodes an axis that `ProductSums` bins the rows on."""
_SEARCH_CELLS = {1: 600, 2: 200, 3: 48}
"""The most cells an axis that the bandwidth is chosen on."""
_MOST_ADDITIONS = 4e9
"""Over all rows, when each adds to every cell that it reaches. More rows get wider cells."""

_FEWEST_CELLS = 32
"""In one column, a group may have this many cells however many groups share the budget."""
_CELLS_PER_BANDWIDTH = 32
"""The cells in one Gaussian bandwidth, where there is room. A polynomial kernel gets twice as many."""
_COARSEST, _FEWEST_NEAR = 2, 3
"""Cells of over two bandwidths stand for the estimate only where a bandwidth holds a few rows or more."""
_NEGLIGIBLE = 1e-15
"""What the sums leave where no row reaches is rounding error, at most this share of the greatest mass."""
_MOST_TURNS = 15
"""A kernel that cannot be cut is folded back at the bounds from this many spans of the grid away."""


def kernel(task: Task) -> Step:
    """The kernel estimate: from a further pass over the rows if they can be read, and else from the tally."""
    shape, rule = KERNELS[task.options.kernel or "gaussian"], task.options.bandwidth or "minimum-distance"
    h, ranking = _bandwidths(task, shape, rule)
    counts, axes = task.counts, _axes(task, shape, np.array(h))
    unfolded = _unfolded(task.group, shape, h, axes)
    if not isinstance(rule, str) and shape.truncated:
        _check_resolved(task, shape, h, axes)
    words = f"{shape.name} kernel, h = {spelled(h)}{f' by the {rule} rule' if isinstance(rule, str) else ''}"
    parameters: Parameters = {"kernel": shape.name, "bandwidth": h[0] if len(h) == 1 else h}

    def drafted(mass: Floats) -> Draft:
        for j, each in enumerate(unfolded):
            mass = each.fold(mass, j)
        mass = np.where(mass > _NEGLIGIBLE * mass.max(), mass, 0)
        return Draft(Density(axes, mass / mass.sum(), sloped=True), words, parameters, ranking)

    if not task.rereads:
        return replace(drafted(_from_tally(counts, shape, h, unfolded)), notes=(FROM_COUNTS,))
    reduction = _reduction(task.group, task.pool.groups, shape, h, unfolded)
    rows, total = counts.sums[0].sum(), counts.weights.sum()

    def summed(both: list[Floats]) -> Draft:
        sums, counted = both
        check_counted(counted, rows)
        heights = (
            unfolded[0].fold(reduction.heights(sums), 0) / total if isinstance(reduction, PowerSums) else None
        )
        return replace(drafted(reduction.masses(sums)), kernel_sums=heights, rows=counted[0])

    return FurtherPass(Together([reduction, task.counting(axes)]), summed)


def sums_at_centres(group: Tally, groups: int, fit: Fit, axis: Axis) -> FurtherPass[Floats]:
    """The pass for one group's exact estimate, by a polynomial kernel, at the centres of any axis's cells."""
    name, h = str(fit.parameters["kernel"]), cast(float, fit.parameters["bandwidth"])
    (unfolded,) = _unfolded(group, KERNELS[name], [h], [axis])
    reduction = PowerSums(name, h, unfolded.edges, _extremes(group)[0], groups > 1)
    total = group.marginals[0].weights.sum()
    return FurtherPass(reduction, lambda sums: unfolded.fold(reduction.heights(sums), 0) / total)


def _bandwidths(task: Task, shape: Kernel, rule: str | list[float]) -> tuple[list[float], Ranking]:
    if not isinstance(rule, str):
        return rule, ()
    counts, constant = task.counts, (task.counts.least == task.counts.greatest).any()
    if rule in ("scott", "silverman"):
        return normal_reference(_spreads(task.group), counts.equal_rows, shape, rule), ()
    if constant:
        # A group of one value has no scale of its own, and takes that of all the groups.
        return normal_reference(task.pool.spreads, task.pool.rows, shape, "scott"), ()
    cells = _SEARCH_CELLS[len(counts.grid.axes)]
    sample = free_sample(counts, task.quick, cells // 4 if task.quick else cells)
    if sample is None or sample.rows < 4:
        return normal_reference(_spreads(task.group), max(counts.equal_rows, 2), shape, "scott"), ()
    sample = with_margins(sample, task.bounds)
    if rule == "plug-in":
        return plug_in(sample, shape, task.bounds), ()
    smoother = Smoother(shape, sample.edges, task.bounds, sample.periodic)
    return search(sample, smoother, rule == "cross-validation", quick=task.quick)


def _spreads(group: Tally) -> Floats:
    """Each column's standard deviation."""
    scaled = (group.scaled(j) for j in range(len(group.columns)))
    return np.array([cells.spread(cells.weights) for cells in scaled])


def _extremes(group: Tally) -> tuple[tuple[float, float], ...]:
    return tuple(zip(*group.extremes[:, 0].tolist(), strict=True))


def _axes(task: Task, shape: Kernel, h: Floats) -> tuple[Axis, ...]:
    """The cells that the estimate is stored on: a fraction of h wide wherever the kernel reaches a row."""
    counts, d = task.counts, len(h)
    # In one column, each cell has several power sums.
    share = int((MOST_CELLS / (8 if d == 1 else 1) / task.pool.groups) ** (1 / d))
    most = min(_MOST_CELLS[d], max(share, _FEWEST_CELLS) if d == 1 else share)
    reach = shape.reaches[d - 1]
    per_h = _CELLS_PER_BANDWIDTH / shape.like_gaussian * (2 if shape.polynomial else 1)
    if d > 1:
        across = np.clip((_MOST_ADDITIONS / task.pool.rows) ** (1 / d), 8, 64)
        per_h = min(per_h, max(across / (2 * reach), 2))
    axes = []
    for j, axis in enumerate(counts.grid.axes):
        held, cells = margin(counts.rows, j) > 0, task.group.scaled(j)
        # A few rows' own values place the cells better than those of the grid.
        if d == 1 and not axis.periodic and len(cells) <= most // 8 and cells.single.all():
            axis, held = Axis(cells.least, cells.least, ~cells.single), cells.single
        edges = kernel_edges(axis, held, h[j] / per_h, reach * h[j], task.bounds[j], most)
        axes.append(replace(Axis.of(edges), periodic=axis.periodic))
    return tuple(axes)


def _check_resolved(task: Task, shape: Kernel, h: Sequence[float], axes: Sequence[Axis]) -> None:
    """Refuse a bandwidth that makes most rows needles of their own, in cells too wide to show them."""
    coarse, near = np.zeros(len(h)), np.zeros(len(h))
    for j, axis in enumerate(axes):
        cells, width = task.group.scaled(j), h[j] * shape.like_gaussian
        at = axis.cut(cells.ends.mean(axis=0))[0]
        spans = axis.widths[at] / width
        shares = np.bincount(at, cells.rows, len(axis))[at] / task.group.rows[0]
        coarse[j], near[j] = (
            np.quantile(each, 0.5, weights=cells.rows, method="inverted_cdf")
            for each in (spans, shares / np.maximum(spans, 1e-300))
        )
    if coarse.max() > _COARSEST and task.group.rows[0] * np.minimum(near, 1).prod() < _FEWEST_NEAR:
        raise InputError(
            f"The bandwidth {spelled(list(h))} makes each row a needle, and there are too many to store. "
            "Give a wider one, or leave it out to have it chosen."
        )


def _unfolded(group: Tally, shape: Kernel, h: Sequence[float], axes: Sequence[Axis]) -> list[Unfolded]:
    found = []
    for axis, own, (least, greatest), (lower, upper) in zip(
        axes, h, _extremes(group), group.bounds_of(0).T, strict=True
    ):
        reach = shape.reaches[len(axes) - 1] * own
        if not shape.truncated:
            reach = np.clip(reach, np.ptp(axis.edges), _MOST_TURNS * np.ptp(axis.edges))
        found.append(unfold(axis.edges, (lower, upper), axis.periodic, (least - reach, greatest + reach)))
    return found


def _reduction(
    group: Tally, groups: int, shape: Kernel, h: Sequence[float], unfolded: Sequence[Unfolded]
) -> PowerSums | ProductSums:
    if len(h) == 1 and shape.polynomial is not None:
        return PowerSums(shape.name, h[0], unfolded[0].edges, _extremes(group)[0], groups > 1)
    most = min(_MOST_NODES[len(h)], int((2 * MOST_CELLS / groups) ** (1 / len(h))))
    return ProductSums(shape.name, tuple(h), tuple(each.edges for each in unfolded), _extremes(group), most)


def _from_tally(counts: Counts, shape: Kernel, h: Sequence[float], unfolded: Sequence[Unfolded]) -> Floats:
    """The estimate with each row spread over its cell of the tally."""
    mass = counts.weights
    for j, axis in enumerate(counts.grid.axes):
        lower, upper = (np.clip(x, counts.least[j], counts.greatest[j]) for x in (axis.lower, axis.upper))
        mass = smear(mass, j, shape, h[j], lower, upper, unfolded[j].edges)
    return mass
