"""Arithmetic on cell masses: slopes within cells, sums up to a point, and moves to other cells.

Within a cell, at the share t of its width along an axis, the mass per unit of t is m + tilt·(t − ½).
"""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from scheffe.estimators.arrays import Floats, Ints
from scheffe.estimators.axis import Axis, along, merge_axes

Cut = tuple[Ints, Floats]
"""For each of some points, a cell along one axis and a share of it."""


def tilt(mass: Floats, axis: Axis, j: int) -> Floats:
    """Each cell's tilt along axis j: the gentler of the slopes to its neighbours, or 0 if they disagree.

    This is the minmod limiter. It keeps each cell's mass, and makes no new peak or dip, even at a jump.
    """
    tilts = np.zeros_like(mass)
    wide = np.flatnonzero(axis.wide)
    if len(wide) < 3:
        return tilts
    inner, widths = np.moveaxis(mass, j, 0)[wide], along(axis.widths[wide], 0, mass.ndim)

    def slope(other: slice) -> Floats:
        ratio = np.minimum(widths[1:-1], 1e100 * np.minimum(widths[other], 1e200)) / widths[other]
        return np.asarray((inner[other] * ratio - inner[1:-1]) * (2 * ratio / (1 + ratio)))

    before, after = -slope(slice(None, -2)), slope(slice(2, None))
    # The median of the two slopes and 0.
    gentler = np.maximum(np.minimum(before, after), np.minimum(np.maximum(before, after), 0))
    np.moveaxis(tilts, j, 0)[wide[1:-1]] = gentler
    return tilts


def tilts(mass: Floats, axes: Sequence[Axis]) -> list[Floats]:
    """The tilt along each axis, cut back where together they would take a corner below zero."""
    each = [tilt(mass, axis, j) for j, axis in enumerate(axes)]
    total = sum(map(np.abs, each))
    scale = np.divide(2 * mass, total, out=np.ones_like(mass), where=total > 2 * mass)
    return [one * scale for one in each]


def below(mass: Floats, slopes: Sequence[Floats], cuts: Sequence[Cut]) -> Floats:
    """The mass at or below each point, along every axis at once."""
    total = np.zeros(len(cuts[0][0]))
    for tilted, array in [(None, mass), *enumerate(slopes)]:
        corners = []
        for j, (cell, t) in enumerate(cuts):
            if j == tilted:
                corners.append([(cell, t * (t - 1) / 2)])
            else:
                array = np.cumulative_sum(array, axis=j, include_initial=True)
                corners.append([(cell, 1 - t), (cell + 1, t)])
        for corner in product(*corners):
            index, weights = zip(*corner, strict=True)
            total += array[index] * np.prod(weights, axis=0)
    return np.clip(total, 0, 1)


def move(mass: Floats, old: Axis, new: Axis, j: int, sloped: bool = False) -> Floats:
    """The masses on other cells along axis j. What lies outside them is dropped."""
    if old.same_cells(new):
        return mass
    pieces = merge_axes([old, new])
    inside = pieces.starts[:-1]
    source = np.searchsorted(old.starts, inside, side="right") - 1
    target = np.searchsorted(new.starts, inside, side="right") - 1
    keep = (source >= 0) & (target >= 0) & (pieces.upper <= min(old.upper[-1], new.upper[-1]))
    source, target = source[keep], target[keep]
    widths = np.where(old.wide, old.widths, 1.0)[source]
    share = np.where(old.wide[source], pieces.widths[keep] / widths, 1.0)
    parts = np.take(mass, source, axis=j)
    if sloped:
        offset = (pieces.lower[keep] - old.lower[source]) / widths + share / 2 - 0.5
        parts = parts + np.take(tilt(mass, old, j), source, axis=j) * along(offset, j, mass.ndim)
    cells, first = np.unique(target, return_index=True)
    shape = list(mass.shape)
    shape[j] = len(new)
    moved = np.zeros(shape)
    if len(cells):
        summed = np.add.reduceat(parts * along(share, j, mass.ndim), first, axis=j)
        np.moveaxis(moved, j, 0)[cells] = np.moveaxis(summed, j, 0)
    return moved


def regrid(mass: Floats, old: Sequence[Axis], new: Sequence[Axis], sloped: bool = False) -> Floats:
    """The masses on another grid, whose axes are the array's last."""
    for j, (before, after) in enumerate(zip(old, new, strict=True)):
        mass = move(mass, before, after, j - len(old), sloped)
    return mass


def summed_to(mass: np.ndarray, keep: Sequence[int]) -> np.ndarray:
    """The masses summed over every other axis, with the kept axes in the order given."""
    return np.asarray(np.einsum(mass, list(range(mass.ndim)), list(keep)))


def margin(mass: np.ndarray, j: int) -> np.ndarray:
    return summed_to(mass, [j])


def whole_counts(counts: Floats) -> Ints:
    """Counts that were shared out between cells, rounded so that they keep their sum."""
    return np.diff(np.round(np.cumsum(counts)), prepend=0).astype(np.int64).reshape(counts.shape)


def per_volume(mass: Floats, widths: Sequence[Floats]) -> Floats:
    """Masses over their cells' volumes, which may themselves be too small for a float."""
    with np.errstate(over="ignore"):
        for j, width in enumerate(widths):
            mass = mass / along(width, j - len(widths), mass.ndim)
    return np.minimum(mass, np.finfo(float).max)


def heights(mass: Floats, axes: Sequence[Axis]) -> Floats:
    """The mean density in each cell of a grid, whose axes are the array's last.

    A point has no width, and takes the mean of its neighbours' values.
    """
    if not all(axis.wide.any() for axis in axes):
        return np.zeros_like(mass)
    inner: tuple[Any, ...] = (..., *np.ix_(*(axis.wide for axis in axes)))
    found = per_volume(mass[inner], [axis.widths[axis.wide] for axis in axes])
    for j, axis in enumerate(axes, -len(axes)):
        passed = np.cumsum(axis.wide)
        before = np.take(found, passed - 1, axis=j, mode="clip")
        found = before / 2 + np.take(found, passed - axis.wide, axis=j, mode="clip") / 2
    return found
