"""Integrals of a distribution on a grid: expectations, layers, and the functionals of its smooth density."""

from collections.abc import Callable
from itertools import product

import numpy as np

from scheffe.estimators import masses
from scheffe.estimators.arrays import Floats
from scheffe.estimators.axis import along
from scheffe.estimators.density import Density
from scheffe.estimators.distribution import Box
from scheffe.estimators.errors import InputError, suggest

_NODES = 16
"""The most nodes of Gauss–Legendre quadrature along one axis of a cell."""
_MOST_NODES = 2**21
"""A large grid gets fewer nodes a cell, so that it has at most this many in all."""


def expectation(density: Density, function: Callable[[Floats], Floats]) -> float:
    """The mean of a function of points, which have shape (m, columns)."""
    cells, d = np.nonzero(density.mass), len(density.axes)
    count = int(np.clip((_MOST_NODES / len(cells[0])) ** (1 / d), 1, _NODES))
    nodes, weights = (each / 2 for each in np.polynomial.legendre.leggauss(count))
    mass, tilts, total = density.mass[cells], [each[cells] for each in density.tilts], 0.0
    for index in map(list, product(range(count), repeat=d)):
        x = [
            axis.snapped(axis.centres[at] + t * axis.widths[at], at)
            for axis, at, t in zip(density.axes, cells, nodes[index], strict=True)
        ]
        heights = mass + sum(tilt * t for tilt, t in zip(tilts, nodes[index], strict=False))
        total += float(weights[index].prod() * (heights @ function(np.column_stack(x))))
    return total


def variances(density: Density) -> Floats:
    """Each column's variance. A periodic column's is about its mean direction, the shorter way round."""

    def of(j: int, mean: float) -> float:
        (axis,) = (own := density.marginal([j])).axes
        turn = np.ptp(axis.edges)
        if axis.periodic:
            return expectation(own, lambda x: ((x[:, 0] - mean + turn / 2) % turn - turn / 2) ** 2)
        return expectation(own, lambda x: (x[:, 0] - mean) ** 2)

    return np.array([of(j, mean) for j, mean in enumerate(density.mean().tolist())])


def layer(density: Density, lower: float, upper: float) -> float:
    """E min((X − lower)₊, upper − lower), for one column."""
    box = Box(np.array([lower]), np.array([upper]))
    within, above = density.probability(*box), float(density.sf(box.upper[None])[0])
    mean = (
        expectation(density.given([box]), lambda x: (x[:, 0] - lower).clip(0, upper - lower))
        if within
        else 0.0
    )
    return within * mean + (above * (upper - lower) if above else 0.0)


def shortfall(density: Density, p: float) -> float:
    """E[X given X > its p-quantile], or that quantile if nothing is above it."""
    start = density.quantile(np.array([p]))
    above = density.probability(start, np.array([np.inf]))
    return float(start[0]) + (layer(density, float(start[0]), np.inf) / above if above else 0.0)


def _square(density: Density) -> float:
    """∫f², for a density with no atoms."""
    tilts = masses.tilts(density.smooth, density.axes) if density.sloped else []
    widths = [axis.widths for axis in density.axes]
    return float(
        sum(
            (each * masses.per_volume(each, widths)).sum() * part
            for each, part in [(density.smooth, 1), *((t, 1 / 12) for t in tilts)]
        )
    )


def _fisher(density: Density) -> float:
    """The Fisher information ∫|∇f|²/f, as 4∫|∇√f|² between the cells' centres. It is infinite for steps."""
    if not density.sloped:
        return np.inf
    roots, d, total = np.sqrt(density.heights), len(density.axes), 0.0
    for j, axis in enumerate(density.axes):
        squares = np.diff(roots, axis=j) ** 2 / along(np.diff(axis.centres), j, d)
        for k, other in enumerate(density.axes):
            squares = squares * (1 if k == j else along(other.widths, k, d))
        total += 4 * float(squares.sum())
    return total


_FUNCTIONALS = {"square": (_square, 2), "fisher": (_fisher, 1)}
"""Each functional, and its degree: multiplying f by c multiplies the functional by c to that power."""


def functional(density: Density, name: str) -> float:
    """∫f² or ∫|∇f|²/f, where f is the density without the atoms."""
    if name not in _FUNCTIONALS:
        raise InputError(f'There is no functional "{name}". {suggest(str(name), _FUNCTIONALS)}')
    (function, power), part = _FUNCTIONALS[name], density.without_atoms()
    share = float(density.smooth[np.ix_(*(axis.wide for axis in density.axes))].sum())
    return 0.0 if part is None else function(part) * share**power
