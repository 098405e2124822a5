"""What a density looks like: its modes, its entropy, its densest region, and its slices."""

from dataclasses import replace

import numpy as np

from scheffe.estimators import cells
from scheffe.estimators.arrays import Flags, Floats
from scheffe.estimators.axis import Axis, along
from scheffe.estimators.density import Density
from scheffe.estimators.errors import InputError

_MOST_PEAKS = 300


def modes(density: Density, noise: Floats | None, rows: float) -> Floats:
    """The smooth part's peaks, the highest first, of shape (peaks, columns).

    A peak counts if every way to a higher one dips by two standard errors and by 5%, and if five rows or
    more lie around it above that dip.
    """
    from scipy import ndimage

    if (part := density.without_atoms()) is None:
        return np.empty((0, len(density.axes)))
    heights = part.heights
    dips = 0.05 * heights
    if noise is not None:
        inner = np.ix_(*(axis.wide for axis in density.axes))
        errors = cells.per_volume(
            noise[inner] / density.smooth[inner].sum(), [axis.widths for axis in part.axes]
        )
        dips = np.maximum(dips, 2 * errors)
    tops = np.flatnonzero((heights == ndimage.maximum_filter(heights, 3, mode="nearest")) & (heights > 0))
    tops = tops[np.argsort(-heights.take(tops), kind="stable")][:_MOST_PEAKS]
    found = []
    for rank, top in enumerate(tops):
        islands = ndimage.label(heights >= heights.take(top) - dips.take(top), np.ones((3,) * heights.ndim))[
            0
        ]
        for j in (j for j, axis in enumerate(density.axes) if axis.periodic):
            for first, last in set(
                zip(np.take(islands, [0], j).flat, np.take(islands, [-1], j).flat, strict=True)
            ):
                islands[islands == last] = first if first and last else last
        own = islands == islands.take(top)
        if not rank or (not own.take(tops[:rank]).any() and part.smooth[own].sum() * rows >= 5):
            found.append(top)
    at = np.unravel_index(found, heights.shape)
    return np.column_stack([axis.centres[index] for axis, index in zip(part.axes, at, strict=True)])


def entropy(density: Density) -> float:
    """−∫f log f in nats. An atom counts with its mass, as in a discrete law."""
    held = density.smooth > 0
    logs = np.log(np.where(held, density.smooth, 1))
    for j, axis in enumerate(density.axes):
        logs = logs - along(np.log(np.where(axis.wide, axis.widths, 1)), j, logs.ndim)
    return float(-np.sum(density.smooth * logs))


def densest(density: Density, share: float) -> tuple[Flags, float]:
    """The fewest cells of the greatest density that hold a share of the mass, and the least density in them.

    Atoms have no volume, so they come first, the heaviest before the rest.
    """
    wide = np.all(np.meshgrid(*(axis.wide for axis in density.axes), indexing="ij"), axis=0)
    order = np.lexsort((-np.where(wide, density.heights, density.smooth).ravel(), wide.ravel()))
    order = order[density.smooth.take(order) > 0]
    taken = order[: np.searchsorted(np.cumsum(density.smooth.take(order)), share - 1e-12) + (share > 0)]
    inside = np.zeros(wide.shape, dtype=bool)
    inside.flat[taken] = True
    level = float(density.heights[inside & wide].min(initial=np.inf))
    # A rounded value has no mass of its own, and belongs wherever its neighbours do.
    return inside | (~wide & (density.smooth == 0) & (density.heights >= level)), level


def boxes(inside: Flags, axes: tuple[Axis, ...]) -> Floats:
    """Some cells as boxes, joined along the last axis. Of shape (boxes, 2, columns): each one's two
    corners."""
    steps = np.diff(inside.astype(np.int8), prepend=0, append=0)
    first, (*others, past) = np.nonzero(steps > 0), np.nonzero(steps < 0)
    lower = [axis.lower[index] for axis, index in zip(axes, first, strict=True)]
    upper = [axis.upper[index] for axis, index in zip(axes, [*others, past - 1], strict=True)]
    return np.array([lower, upper]).transpose(2, 0, 1)


def sliced(density: Density, values: dict[int, float]) -> Density:
    """The distribution of the other columns where some have given values."""
    mass = density.smooth
    for j in sorted(values, reverse=True):
        axis, x = density.axes[j], values[j]
        if axis.periodic:
            x = axis.lower[0] + (x - axis.lower[0]) % np.ptp(axis.edges)
        atom = np.flatnonzero(axis.atom & (axis.lower == x))
        if atom.size and mass.take(atom[0], j).any():
            mass = np.asarray(mass.take(atom[0], j))
        elif axis.wide.any() and axis.edges[0] <= x <= axis.edges[-1]:
            (cell,), (share,) = Axis.of(axis.edges).cut(np.array([x]))
            lean = cells.tilt(mass, axis, j) * (share - 0.5) if density.sloped else 0
            mass = np.maximum(mass + lean, 0).take(np.flatnonzero(axis.wide)[cell], j)
        else:
            mass = np.zeros(np.delete(mass.shape, j))
    if not mass.sum() > 1e-100:
        raise InputError("The estimate has no density at that value, so nothing follows from it.")
    axes = tuple(axis for j, axis in enumerate(density.axes) if j not in values)
    return replace(density, axes=axes, smooth=mass / mass.sum(), recorded=None)
