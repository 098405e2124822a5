"""Kernel mass on a column's cells, with what passes a declared bound or a period's end folded back."""

from dataclasses import dataclass

import numpy as np

from scheffe.estimators.arrays import Floats, Ints
from scheffe.estimators.errors import InputError
from scheffe.estimators.kernels.shapes import Kernel
from scheffe.estimators.selection.algebra import sparse_product

_MOST_IMAGES = 100
"""A bandwidth that reaches across more copies of the column's range than this is refused."""
_POINT_WIDTH = 1e-4
"""A source narrower than this many bandwidths is a point, since the formula for an interval would cancel."""
_BLOCK = 128
"""The most sources that are smoothed at once, which bounds the memory."""


@dataclass(frozen=True)
class Unfolded:
    """Some cells and their images past the bounds, in order. A plain kernel estimate on these folds back
    into the reflected or wrapped one."""

    edges: Floats
    home: Ints
    """The cell that each is an image of."""
    cells: int

    def fold(self, mass: Floats, j: int) -> Floats:
        """Add the masses of the images along axis j to the cells that they are images of."""
        if np.array_equal(self.home, np.arange(self.cells)):
            return mass
        moved, count = mass.swapaxes(j, 0), len(self.home)
        flat = np.ascontiguousarray(moved.reshape(count, -1))
        folded = sparse_product(self.home, np.arange(count), np.ones(count), self.cells, flat)
        return folded.reshape(self.cells, *moved.shape[1:]).swapaxes(0, j)


def unfold(edges: Floats, bounds: tuple[float, float], periodic: bool, span: tuple[float, float]) -> Unfolded:
    """Extend the cells to cover `span` with copies of them: shifted if periodic, and otherwise mirrored.

    They extend only past an end that equals its declared bound. Cells outside the span are left out.
    """
    start, end, length = edges[0], edges[-1], edges[-1] - edges[0]
    low, high = int(start == bounds[0]), int(end == bounds[1])
    first, last = (np.floor((x - start) / length) for x in span)
    first, last = max(first, -np.inf if low and high else -low), min(last, np.inf if low and high else high)
    if last - first > _MOST_IMAGES:
        raise InputError("`bandwidth` is far wider than the column's bounds or period. Give a smaller one.")
    cells = np.arange(len(edges) - 1)
    lefts, homes = [], []
    for turn in range(min(int(first), 0), max(int(last), 0) + 1):
        mirrored = turn % 2 and not periodic
        image = (start if turn < 0 else end) * 2 - edges[::-1] + (turn + 1 if turn < 0 else turn - 1) * length
        image = image if mirrored else edges + turn * length
        lefts.append(image[:-1])
        homes.append(cells[::-1] if mirrored else cells)
    unfolded = np.maximum.accumulate(np.concatenate([*lefts, image[-1:]]))
    met = np.flatnonzero((unfolded[1:] >= span[0]) & (unfolded[:-1] <= span[1]))
    return Unfolded(unfolded[met[0] : met[-1] + 2], np.concatenate(homes)[met], len(cells))


def transfer(kernel: Kernel, h: float, lower: Floats, upper: Floats, edges: Floats) -> Floats:
    """The share of each source's mass that the kernel puts in each cell, of shape (cells, sources).

    A source is spread evenly from `lower` to `upper`, which may be equal.
    """
    if (narrow := upper - lower < _POINT_WIDTH * h).any():
        shares, centres = np.empty((len(edges) - 1, len(lower))), (lower + (upper - lower) / 2)[narrow]
        shares[:, narrow] = np.diff(kernel.cdf((edges[:, None] - centres) / h), axis=0)
        shares[:, ~narrow] = transfer(kernel, h, lower[~narrow], upper[~narrow], edges)
        return shares
    ends = np.union1d(lower, upper)
    ramps = h * kernel.ramp(np.abs(edges[:, None] - ends) / h)
    inside = np.minimum(np.maximum(edges[:, None], lower), upper) - lower
    start, end = (ramps.take(ends.searchsorted(each), 1) for each in (lower, upper))
    passed = (inside + start - end) / (upper - lower)
    return np.diff(passed, axis=0)


def smear(
    mass: Floats, j: int, kernel: Kernel, h: float, lower: Floats, upper: Floats, edges: Floats
) -> Floats:
    """Smooth masses along axis j with a kernel of bandwidth h, onto the cells between `edges`.

    Each mass starts evenly spread over its interval, from `lower` to `upper`.
    """
    moved = np.moveaxis(mass, j, 0)
    flat = moved.reshape(len(moved), -1)
    held, out = np.flatnonzero(flat.any(axis=1)), np.zeros((len(edges) - 1, flat.shape[1]))
    reach = kernel.reaches[0] * h if kernel.truncated else np.inf
    for block in np.array_split(held, len(held) // _BLOCK + 1) if len(held) else ():
        first = max(np.searchsorted(edges, lower[block].min() - reach) - 1, 0)
        last = min(np.searchsorted(edges, upper[block].max() + reach, "right"), len(edges) - 1)
        out[first:last] += (
            transfer(kernel, h, lower[block], upper[block], edges[first : last + 1]) @ flat[block]
        )
    return np.moveaxis(out.reshape(-1, *moved.shape[1:]), 0, j)
