"""What a density looks like: its modes, its entropy, its densest region, and its slices."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from scheffe.estimators import masses
from scheffe.estimators.arrays import Flags, Floats, Ints
from scheffe.estimators.axis import Axis, along, resolution
from scheffe.estimators.density import Density
from scheffe.estimators.errors import InputError

_MOST_PEAKS = 300
"""Only this many of the highest local maxima are tested as modes."""
_DIPS = (0.05, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9)
"""The depths below a peak, as shares of its height, at which it is tested. With known noise, the first."""
_DIP_SIGMAS = 2
"""A dip between modes is at least this many standard errors deep."""
_LEAST_ROWS = 5
"""A mode has at least this many rows above its dip."""
_EXCESS_SIGMAS = 3
"""With unknown noise, a mode's box has this many standard errors more rows than each box beside it."""
_DIGITS = 9
"""Heights that agree to this many digits are equal."""
_ROUNDING = 1e-12
"""A set that lacks no more than this of the wanted mass is taken to hold it."""
_LEAST_TRIM = 1e-9
"""A cell is not cut to remove a smaller share of it than this."""
_LEAST_SLICE = 1e-100
"""A slice with no more mass than this is taken to be empty."""


def _rounded(heights: Floats) -> Floats:
    """Heights to nine digits, so that rounding errors leave a flat stretch flat."""
    digits, exponents = np.frexp(heights)
    return np.asarray(np.ldexp(np.minimum(digits, 1 - 10.0**-_DIGITS).round(_DIGITS), exponents))


def modes(density: Density, noise: Floats | None, rows: float) -> Floats:
    """The smooth part's peaks, the highest first, of shape (peaks, columns).

    A peak counts if every way to a higher one dips by two standard errors and by 5%, and if five rows or
    more lie around it above that dip. `noise` is each cell's standard error. Without it, the region
    above some dip must instead hold clearly more rows than the regions beside it.
    """
    from scipy import ndimage

    if (part := density.without_atoms()) is None:
        return np.empty((0, len(density.axes)))
    heights, inner = _rounded(part.heights), np.ix_(*(axis.wide for axis in density.axes))
    held, errors = density.smooth[inner] * rows, np.zeros(heights.shape)
    if noise is not None:
        errors = masses.per_volume(noise[inner] / held.sum() * rows, [axis.widths for axis in part.axes])
    periodic = [j for j, axis in enumerate(density.axes) if axis.periodic]
    flats = _components((heights == ndimage.maximum_filter(heights, 3, mode="nearest")) & (heights > 0), [])
    labels, tops = np.unique(flats, return_index=True)
    tops = tops[labels > 0]
    tops = tops[np.argsort(-heights.take(tops), kind="stable")][:_MOST_PEAKS]

    def stands_out(top: int, higher: Ints) -> bool:
        for dip in _DIPS if noise is None else _DIPS[:1]:
            level = heights.take(top) - max(dip * heights.take(top), _DIP_SIGMAS * errors.take(top))
            regions = _components(heights >= level, periodic)
            own = regions == regions.take(top)
            if own.take(higher).any():
                return False
            if held[own].sum() >= _LEAST_ROWS and (
                noise is not None or _exceeds_neighbours(part, own, held.sum())
            ):
                return True
        return False

    found = [top for rank, top in enumerate(tops) if not rank or stands_out(top, tops[:rank])]
    at = np.unravel_index(found, heights.shape)
    return np.column_stack([axis.centres[index] for axis, index in zip(part.axes, at, strict=True)])


def _exceeds_neighbours(density: Density, region: Flags, rows: float) -> bool:
    """Whether the box around a region has clearly more rows than each box of its size beside it."""
    spans = list(zip(density.axes, np.nonzero(region), strict=True))
    lower, upper = np.array([(axis.lower[at.min()], axis.upper[at.max()]) for axis, at in spans]).T
    own, steps = density.probability(lower, upper), np.diag(upper - lower)
    beside = max(density.probability(lower + step, upper + step) for step in (*steps, *-steps))
    return bool((own - beside) * rows >= _EXCESS_SIGMAS * np.sqrt((own + beside) * rows))


def _components(cells: Flags, periodic: Sequence[int]) -> Ints:
    """A positive label for each connected set of cells. The two ends of a periodic axis touch."""
    from scipy import ndimage

    labels = ndimage.label(cells, np.ones((3,) * cells.ndim))[0]
    for j in periodic:
        first, last = np.moveaxis(labels, j, 0)[:1], np.moveaxis(labels, j, 0)[-1:]
        while (apart := (first != last) & (first > 0) & (last > 0)).any():
            labels[labels == last[apart][0]] = first[apart][0]
    return np.asarray(labels)


def entropy(density: Density) -> float:
    """−∫f log f in nats. An atom counts with its mass, as in a discrete law."""
    held = density.smooth > 0
    logs = np.log(np.where(held, density.smooth, 1))
    for j, axis in enumerate(density.axes):
        logs = logs - along(np.log(np.where(axis.wide, axis.widths, 1)), j, logs.ndim)
    return float(0 - np.sum(density.smooth * logs))


def densest(density: Density, share: float) -> tuple[Density, Flags, float]:
    """The highest-density region: the smallest set that holds a share of the mass.

    Returns the density on a grid that has the set's edges, a mask of the cells in the set, and the least
    density there.

    Atoms have no volume, so they come first, the heaviest before the rest. They and rounded values are taken
    whole, and of any other cell only the part that is needed.
    """
    mass, heights = density.mass, _rounded(density.heights)
    atom = np.any(np.meshgrid(*(axis.atom for axis in density.axes), indexing="ij"), axis=0)
    order = np.lexsort((-np.where(atom, mass, heights).ravel(), ~atom.ravel()))
    order = order[(mass.take(order) > 0) | ((heights > 0) & ~atom).take(order)]
    passed = np.cumsum(mass.take(order))
    taken = order[: np.searchsorted(passed, share - _ROUNDING) + (share > 0)]
    inside = np.zeros(mass.shape, dtype=bool)
    inside.flat[taken] = True
    level = float(density.heights[inside & ~atom].min(initial=np.inf))
    if not taken.size or atom.take(taken[-1]) or density.rounded or density.axes[-1].integer:
        return density, inside, level
    spare = (passed[len(taken) - 1] - share) / mass.take(taken[-1])
    return *_trimmed(density, inside, int(taken[-1]), spare), level


def _trimmed(density: Density, inside: Flags, flat: int, spare: float) -> tuple[Density, Flags]:
    """Split the cell at index `flat` along the last axis, and take the share `spare` of it out of the set.

    The part removed is on the side away from the set. Returns the density and the mask on the new cells.
    """
    (*line, cell), axis = np.unravel_index(flat, inside.shape), density.axes[-1]
    upward = bool(inside[tuple(line)][cell + 1 : cell + 2].any())
    edge = axis.lower[cell] + axis.widths[cell] * (spare if upward else 1 - spare)
    if spare < _LEAST_TRIM or min(edge - axis.lower[cell], axis.upper[cell] - edge) < resolution(edge):
        return density, inside
    lower, upper = np.insert(axis.lower, cell + 1, edge), np.insert(axis.upper, cell, edge)
    finer = replace(axis, lower=lower, upper=upper, atom=np.insert(axis.atom, cell, False))
    inside = np.insert(inside, cell, inside[..., cell], axis=-1)
    inside[(*line, cell + (not upward))] = False
    return density.on((*density.axes[:-1], finer)), inside


def boxes(inside: Flags, axes: tuple[Axis, ...]) -> Floats:
    """The cells of a mask as boxes, with neighbours along the last axis joined.

    The shape is (boxes, 2, columns): each box's lower corner, then its upper one.
    """
    steps = np.diff(inside.astype(np.int8), prepend=0, append=0)
    first, (*others, past) = np.nonzero(steps > 0), np.nonzero(steps < 0)
    lower = [axis.lower[index] for axis, index in zip(axes, first, strict=True)]
    upper = [axis.upper[index] for axis, index in zip(axes, [*others, past - 1], strict=True)]
    return np.array([lower, upper]).transpose(2, 0, 1)


def sliced(density: Density, values: dict[int, float]) -> Density:
    """The conditional distribution of the other columns, given values for some columns by their index."""
    mass = density.smooth
    for j in sorted(values, reverse=True):
        axis, x = density.axes[j], density.axes[j].wrapped(np.array(values[j]))
        atom = np.flatnonzero(axis.atom & (axis.lower == x))
        if atom.size and mass.take(atom[0], j).any():
            mass = np.asarray(mass.take(atom[0], j))
        elif axis.wide.any() and axis.edges[0] <= x <= axis.edges[-1]:
            (cell,), (share,) = Axis.of(axis.edges).cut(np.array([x]))
            lean = masses.tilt(mass, axis, j) * (share - 0.5) if density.sloped else 0
            mass = np.maximum(mass + lean, 0).take(np.flatnonzero(axis.wide)[cell], j)
        else:
            mass = np.zeros(np.delete(mass.shape, j))
    if not mass.sum() > _LEAST_SLICE:
        raise InputError("The estimate has no density at that value, so nothing follows from it.")
    axes = tuple(axis for j, axis in enumerate(density.axes) if j not in values)
    return replace(density, axes=axes, smooth=mass / mass.sum(), recorded=None)
