"""Smoothing that follows a ridge, however it slants or bends.

A normal mixture shares the rows out among its components. Each share is smoothed by a kernel of its
component's own shape, and drawn towards the component's mean just enough to keep its covariance. So the
widest kernel gives the mixture back, and narrower ones add what the mixture misses.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import product
from typing import NamedTuple

import numpy as np

from scheffe.estimators.arrays import Floats, Ints
from scheffe.estimators.density import Density
from scheffe.estimators.masses import margin
from scheffe.estimators.selection.algebra import sparse_product
from scheffe.estimators.selection.sample import Candidate

_BANDWIDTHS = {2: (0.3, 0.55), 3: (0.55,)}
"""In a component's standard deviations, by the number of columns."""
_LEAST_CELLS = 16
"""With fewer occupied cells in any column, `unresolved` finds no error."""
_REACH = 4.5
"""A component's rows are smoothed on a lattice that reaches this many standard deviations from its mean."""
_NODES = {2: 61, 3: 25}
"""The nodes along each side of that lattice, by the number of columns."""


class Components(NamedTuple):
    weights: Floats
    means: Floats
    covariances: Floats


class _Lattice(NamedTuple):
    """The way between one component's lattice and the cells that it reaches."""

    cells: Ints
    shares: Floats
    """The component's share of each cell's rows."""
    rows: Ints
    nodes: Ints
    weights: Floats
    """The entries of the sparse matrix that interpolates from the nodes. A row is one of the `cells`."""
    scale: float
    """A density on the lattice, times this, is one on the cells."""


def _lattice(mean: Floats, covariance: Floats, centres: Sequence[Floats], shares: Floats) -> _Lattice:
    d, whitening = len(mean), np.linalg.inv(np.linalg.cholesky(covariance))
    z = [sum(whitening[j, k] * (centres[k] - mean[k]) for k in range(j + 1)) for j in range(d)]
    cells, side = np.flatnonzero(reduce(np.add, [each * each for each in z]) < _REACH**2), _NODES[d]
    at = np.array([np.broadcast_to(each, shares.shape).ravel()[cells] for each in z])
    first, part = np.divmod((at / _REACH + 1) / 2 * (side - 1), 1)
    corners, strides = np.array(list(product((0, 1), repeat=d))), side ** np.arange(d)[::-1]
    nodes = (strides @ first.astype(int))[:, None] + corners @ strides
    weights = reduce(
        np.multiply, [np.column_stack([1 - own, own])[:, corners[:, j]] for j, own in enumerate(part)]
    )
    rows, scale = np.repeat(np.arange(len(cells)), len(corners)), float(np.linalg.det(whitening))
    return _Lattice(cells, shares.ravel()[cells], rows, nodes.ravel(), weights.ravel(), scale)


def ridge_candidates(
    components: Components,
    centres: Sequence[Floats],
    volumes: Floats,
    heights: Sequence[Floats],
    parameters: int,
) -> Iterator[Candidate]:
    """A candidate for each bandwidth, which smooths the rows along a normal mixture's components.

    `heights` has each component's weighted density in the cells, and `parameters` is how
    many the mixture has.
    """
    d, total = len(centres), reduce(np.add, heights)
    lattices = [
        _lattice(mean, covariance, centres, own / total)
        for mean, covariance, own in zip(components.means, components.covariances, heights, strict=True)
    ]

    def candidate(h: float) -> Candidate:
        z = np.linspace(-_REACH, _REACH, _NODES[d])
        kernel = np.exp(-(((z[:, None] - np.sqrt(1 - h * h) * z) / h) ** 2) / 2)
        kernel /= kernel.sum(axis=0)

        def fit(stack: Floats, rows: float) -> Floats:
            flat = np.ascontiguousarray(stack.reshape(len(stack), -1).T)
            found = np.zeros(flat.shape)
            for cells, shares, places, nodes, weights, scale in lattices:
                own = sparse_product(nodes, places, weights, len(z) ** d, flat[cells] * shares[:, None])
                own = own.reshape(*[len(z)] * d, -1)
                for _ in range(d):
                    own = np.moveaxis(np.tensordot(kernel, own, 1), 0, d - 1)
                own = np.ascontiguousarray(scale * own.reshape(-1, len(stack)))
                found[cells] += sparse_product(places, nodes, weights, len(cells), own)
            return np.asarray(found.T.reshape(stack.shape) * volumes)

        # The mixture saw the held-out rows, and the wider the kernel, the more of it is left.
        name = f"kernel of {h:g} deviations along {len(lattices)} ridges"
        return Candidate("ridges", name, fit, round(parameters * h * h))

    return map(candidate, _BANDWIDTHS[d])


def unresolved(density: Density) -> float:
    """The L1 error that comes of a ridge thinner than the cells.

    It shows as the bends of the copula from cell to cell, along two axes at once. The formula follows the
    true error of normal laws with correlations up to 0.99995.
    """
    mass, d = density.smooth, len(density.axes)
    kept = [axis.wide & (margin(mass, j) > 0) for j, axis in enumerate(density.axes)]
    if min(map(np.count_nonzero, kept)) < _LEAST_CELLS:
        return 0.0
    mass = mass[np.ix_(*kept)]
    independent = np.maximum(reduce(np.multiply.outer, [margin(mass, j) for j in range(d)]), 1e-300)
    inner = (independent.take(range(1, size - 1), j) for j, size in enumerate(mass.shape))
    bends = sorted(
        float(np.sum(np.abs(np.diff(mass / independent, 2, j)) * own)) for j, own in enumerate(inner)
    )[-2]
    return min(0.26 * bends * (1 + (bends / 3.3) ** 6), 2.0)
