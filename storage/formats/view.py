"""Every group's estimate on one grid of bounded size, for xarray."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from scheffe.estimators.alignment import aligned
from scheffe.estimators.arrays import Flags, Floats, Ints
from scheffe.estimators.axis import Axis, along, distinct_edges, thinned
from scheffe.estimators.density import Density
from scheffe.estimators.fit import Fit
from scheffe.estimators.masses import heights, margin, regrid, whole_counts
from scheffe.storage.record import Record

_ROWS_PER_CELL = 4
"""With one column, the groups together have a cell for so many rows, to stay smaller than the source."""
_CELLS = 2**17, 2**21
"""The fewest and the most cells that this gives."""
_CELLS_WITH_POINTS = 2**22
"""Atoms and rounded values may take the number of cells this far."""
_JOINT_CELLS = 2**21
"""With several columns, the cells of all groups together."""
_FEWEST_CELLS = 16
"""The fewest cells along a single column, however many groups there are."""
_FAR_ROWS = 0.05
"""The view ends where this share of a row's probability is left."""


class View(NamedTuple):
    """All groups' estimates on one grid. The arrays have the groups along their first axis."""

    axes: tuple[Axis, ...]
    mass: Floats
    density: Floats
    counts: Ints


def shared_fits(record: Record) -> list[Fit]:
    """Each group's fit, on the scales that most share."""
    columns, tally = record.columns, record.tally
    apart = np.any(tally.origins != [float(column.origin) for column in tally.columns], axis=1)
    return [
        aligned(fit, record.columns_of(label), columns) if apart[tally.places[label]] else fit
        for label, fit in record.fits.items()
    ]


def shared_axes(fits: Sequence[Fit]) -> tuple[Axis, ...]:
    """A grid with every group's edges and points or, if those are too many, with a choice of them."""
    if _on_one_grid(fits):
        return fits[0].density.axes
    d, groups = len(fits[0].density.axes), len(fits)
    if d == 1:
        rows = sum(fit.rows for fit in fits)
        cells = max(int(np.clip(rows // _ROWS_PER_CELL, *_CELLS)) // groups, _FEWEST_CELLS)
        return (_shared_axis(fits, 0, cells, max(_CELLS_WITH_POINTS // groups - cells, 0) // 2),)
    cells = max(int((_JOINT_CELLS / groups) ** (1 / d)), 2)
    return tuple(_shared_axis(fits, j, cells, cells // 3) for j in range(d))


def _on_one_grid(fits: Sequence[Fit]) -> bool:
    first = fits[0].density.axes
    return all(
        axis.same_cells(own) and np.array_equal(axis.atom, own.atom)
        for fit in fits
        for axis, own in zip(first, fit.density.axes, strict=True)
    )


def _shared_axis(fits: Sequence[Fit], j: int, cells: int, most_points: int) -> Axis:
    axes = [fit.density.axes[j] for fit in fits]
    lower, upper, atom = (
        np.concatenate([getattr(axis, name) for axis in axes]) for name in ("lower", "upper", "atom")
    )
    rows = np.concatenate([fit.counts if fit.counts.ndim == 1 else margin(fit.counts, j) for fit in fits])
    points, index = np.unique(lower[lower == upper], return_inverse=True)
    points = points[np.argsort(-np.bincount(index, rows[lower == upper]), kind="stable")[:most_points]]
    edges = np.setdiff1d(np.union1d(lower, upper), points)
    room = cells if len(fits[0].density.axes) == 1 else max(cells - 2 * len(points), 1)
    fixed = np.append(points, [lower.min(), upper.max()])
    edges = distinct_edges(thinned(edges, room) if len(edges) else edges, fixed)
    shared = Axis.of(edges, points, np.intersect1d(points, lower[atom]), all(axis.integer for axis in axes))
    return replace(shared, periodic=axes[0].periodic)


def _folded(fit: Fit) -> Fit:
    """The fit with its far tails' mass moved into the last cells before them, so a plot shows the rows."""
    if not any(tail for pair in fit.tails for tail in pair):
        return fit
    density, counts, axes = fit.density, fit.counts, list(fit.density.axes)
    mass, smooth, least = density.mass, density.smooth, _FAR_ROWS / max(fit.rows, 1)
    for j, axis in enumerate(axes):
        own = (mass + counts).sum(axis=tuple(k for k in range(len(axes)) if k != j))
        first = np.searchsorted(np.cumsum(own), least)
        past = len(own) - np.searchsorted(np.cumsum(own[::-1]), least)
        kept = np.arange(first, past)
        mass = np.add.reduceat(mass, np.append(0, kept[1:]), j)
        smooth, counts = smooth.take(kept, j), counts.take(kept, j)
        axes[j] = replace(axis, lower=axis.lower[kept], upper=axis.upper[kept], atom=axis.atom[kept])
    on_atoms = np.ix_(*(axis.atom for axis in axes))
    atoms = smooth[on_atoms]
    smooth *= (1 - atoms.sum()) / (smooth.sum() - atoms.sum())
    smooth[on_atoms] = atoms
    return replace(
        fit, density=Density(tuple(axes), smooth, mass, density.sloped, not density.rounded), counts=counts
    )


def view_of(record: Record) -> View:
    """A result's estimates on the grid that its groups share."""
    fits = [_folded(fit) if record.method == "auto" else fit for fit in shared_fits(record)]
    axes, densities = shared_axes(fits), [fit.density for fit in fits]
    if _on_one_grid(fits):
        mass = np.array([each.mass for each in densities])
        smooth = np.array([each.smooth for each in densities])
        return View(axes, mass, heights(smooth, axes), np.array([fit.counts for fit in fits]))
    if len(axes) == 1:
        return _poured(record, densities, axes[0])
    mass = np.array([each.on(axes).mass for each in densities])
    smooth = np.array([regrid(_off_atoms(each), each.axes, axes, each.sloped) for each in densities])
    counts = [whole_counts(regrid(fit.counts.astype(float), fit.density.axes, axes)) for fit in fits]
    return View(axes, mass, heights(smooth, axes), np.array(counts))


def _off_atoms(density: Density) -> Floats:
    smooth = density.smooth
    for j, axis in enumerate(density.axes):
        smooth = smooth * along(np.where(axis.atom, 0.0, 1.0), j, smooth.ndim)
    return smooth


def _poured(record: Record, densities: Sequence[Density], axis: Axis) -> View:
    """The view of one column, for any number of groups at once."""
    # Opening a store imports this module, and must not wait for numba.
    from scheffe.estimators.counting.pour_loops import pour_masses, pour_rows

    axes, count = [each.axes[0] for each in densities], len(densities)
    sizes = np.array([len(each) for each in axes])
    groups = np.cumulative_sum(sizes, include_initial=True)
    lower, upper, atom = (
        np.concatenate([getattr(each, name) for each in axes]) for name in ("lower", "upper", "atom")
    )
    onto, starts = np.arange(count + 1) * len(axis), np.tile(axis.starts[:-1], count)
    sloped = np.array([each.sloped for each in densities])

    def poured(own: Floats, slopes: Flags) -> Floats:
        return np.asarray(pour_masses(groups, lower, upper, own, slopes, onto, starts).reshape(count, -1))

    unrounded = [not each.rounded for each in densities]
    mass = poured(np.concatenate([each.mass for each in densities]), sloped & unrounded)
    smooth = poured(np.concatenate([each.smooth for each in densities]) * ~atom, sloped)
    column, tally = record.columns[0], record.tally
    cells = tally.marginals[0].of_groups([tally.places[label] for label in record.fits])
    cells = cells.scaled(column, np.full(count, float(column.origin)))
    rows = pour_rows(cells.starts, cells.ends, cells.sums[:1], onto, starts, np.empty((2, 0)))
    return View((axis,), mass, heights(smooth, (axis,)), rows.reshape(count, -1).astype(np.int64))
