"""The two estimates that are minimax for block-decreasing densities, and the one that adapts to them
(Birgé 1987; Biau and Devroye 2003). The class is those on [0, 1]^d that are at most B, and S = log(1 + B).
"""

import math
from collections.abc import Sequence

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.axis import Axis, distinct_edges
from scheffe.estimators.compiling import compiled
from scheffe.estimators.fit import Ranking
from scheffe.estimators.masses import below
from scheffe.estimators.selection.cross_validation import CrossValidation
from scheffe.estimators.selection.sample import Candidate, Sample

_BOXES = 64
"""How many nested boxes at the origin are tried in estimating the peak."""
_FIRST_BOX = 0.5
"""The smallest of them spans this over √rows of each column's mass."""
_LEAST_WINDOW = 1e-3
"""A box kernel is at least this share of its cell's width, so that its mass is not lost to rounding."""
_MOST_WINDOW = 1e300
"""A box kernel is at most this wide, so that its ends are finite."""
_HIGHER_POWER_DIVISOR = 16.0
"""Each coefficient after the linear one starts this many times smaller than the one before."""
_LOG2_STEPS = (2, 1, 0.5)
"""The search's step sizes in turn, as powers of 2 that multiply or divide a coefficient."""
_SWEEPS = 4
"""The most passes over the coefficients at one step size."""
_LOG2_SQUARE_STARTS = (-4, -2, 0, 2)
"""A square term is first tried at its starting value times 2 to each of these powers."""
_MOST_LOG = 700
"""Logarithms are clipped to this size, so that their exponentials are finite."""
_TINY = 1e-300
"""Guards against the logarithm of zero."""


def estimated_peak(sample: Sample) -> float:
    """The density in the smallest box at the origin that holds about √n rows."""
    axes, d = [Axis.of(edges) for edges in sample.edges], sample.dimension
    corners = [
        sample.quantile(j, np.geomspace(_FIRST_BOX / np.sqrt(sample.rows), 1, _BOXES)) for j in range(d)
    ]
    shares = below(sample.mass, [], [axis.cut(x) for axis, x in zip(axes, corners, strict=True)])
    at = min(int(np.searchsorted(shares, 1 / np.sqrt(sample.rows))), _BOXES - 1)
    sides = [max(x[at] - edges[0], _TINY) for x, edges in zip(corners, sample.edges, strict=True)]
    return float(np.exp(min(np.log(shares[at]) - np.log(sides).sum(), _MOST_LOG)))


def _steps(constant: float, bound: float, rows: float, d: int) -> tuple[int, float]:
    """The bins an axis, r = ⌈(R²nS²)^(1/(d+2))⌉, and their growth ε = e^(S/r) − 1. R is `constant`."""
    s = np.log1p(bound)
    r = int(np.ceil((constant**2 * rows * s**2) ** (1 / (d + 2))))
    return r, float(np.expm1(s / r))


def birge_edges(origin: Floats, sides: Floats, bound: float, rows: float) -> list[Floats]:
    """The edges of Birgé's histogram along each axis, in the data's units, for the box with these sides.

    On [0, 1] they are x_i = ((1 + ε)^i − 1)/((1 + ε)^r − 1), with r and ε from `_steps` and
    R = (2 + 2^(d−3)(d − 1))/√(2^d − 1).
    """
    d = len(sides)
    r, epsilon = _steps((2 + 2.0 ** (d - 3) * (d - 1)) / np.sqrt(2**d - 1), bound, rows, d)
    unit = np.expm1(np.arange(r + 1) * np.log1p(epsilon))
    return [
        distinct_edges(start + side * (unit / unit[-1])) for start, side in zip(origin, sides, strict=True)
    ]


def variable_bandwidths(sides: Floats, bound: float, rows: float) -> tuple[Floats, int]:
    """Each axis's coefficients of h(u) = ε/(1 + ε/2)·(u + 1/B), in the data's units; and r.

    Here R = (3 + 2^(d−3)(d − 1))/√(6^d).
    """
    d = len(sides)
    r, epsilon = _steps((3 + 2.0 ** (d - 3) * (d - 1)) / np.sqrt(6**d), bound, rows, d)
    return epsilon / (1 + epsilon / 2) * np.column_stack([sides / bound, np.ones(d)]), r


def box_kernel(sample: Sample, coefficients: Sequence[Floats] | Floats, name: str) -> Candidate:
    """f(x) = μ(the box centred at x with sides h_j(x_j))/Π h_j(x_j), each h a polynomial from the origin.

    Along each axis in turn, it is a difference of the interpolated cumulative masses.
    """
    windows = [
        _window(np.array(edges), np.array(own, dtype=float))
        for edges, own in zip(sample.edges, coefficients, strict=True)
    ]

    def fit(stack: Floats, rows: float) -> Floats:
        for j, (edges, h) in enumerate(zip(sample.edges, windows, strict=True)):
            lines = np.ascontiguousarray(stack).reshape(-1, len(h), math.prod(stack.shape[j + 2 :]))
            stack = _box_means(lines, np.array(edges), h).reshape(stack.shape)
        return stack

    return Candidate("variable kernel", name, fit)


@compiled()
def _window(edges: Floats, coefficients: Floats) -> Floats:
    """A polynomial in the distance from the first edge, at each cell's centre."""
    h = np.empty(len(edges) - 1)
    for i in range(len(h)):
        width, total = edges[i + 1] - edges[i], 0.0
        for k in range(len(coefficients) - 1, -1, -1):
            total = coefficients[k] + total * (edges[i] + width / 2 - edges[0])
        h[i] = min(max(total, _LEAST_WINDOW * width), _MOST_WINDOW)
    return h


@compiled()
def _box_means(mass: Floats, edges: Floats, h: Floats) -> Floats:
    """Along the middle of three axes, each cell's mass at the mean density in a window h wide around it."""
    outer, cells, inner = mass.shape
    sides, shares = np.empty((cells, 2), np.uint32), np.empty((cells, 2))
    for i in range(cells):
        for side in range(2):
            x = edges[i] + (edges[i + 1] - edges[i]) / 2 + (side - 0.5) * h[i]
            cell = np.int64(sides[i - 1, side]) if i else np.int64(0)
            while cell > 0 and x < edges[cell]:
                cell -= 1
            while cell < cells - 1 and x >= edges[cell + 1]:
                cell += 1
            lower, upper = edges[cell], edges[cell + 1]
            sides[i, side], shares[i, side] = cell, (min(max(x, lower), upper) - lower) / (upper - lower)
    means, passed, factors = np.empty(mass.shape), np.empty(cells), np.empty(cells)
    for i in range(cells):
        factors[i] = (edges[i + 1] - edges[i]) / h[i]
    for a in range(outer):
        for b in range(inner):
            line, total = mass[a, :, b], 0.0
            for i in range(cells):
                passed[i], total = total, total + line[i]
            for i in range(cells):
                first, last = sides[i, 0], sides[i, 1]
                partly = line[last] * shares[i, 1] - line[first] * shares[i, 0]
                means[a, i, b] = (passed[last] - passed[first] + partly) * factors[i]
    return means


def search_polynomials(sample: Sample, degree: int | None) -> tuple[Candidate, Floats, Ranking]:
    """Choose the polynomial bandwidth of `box_kernel` by the minimum-distance rule, with a local search.

    Returns the best candidate, its coefficients in the data's units with a row a column, and the ranking.

    With x in medians, it starts at a₀ = a₁ = n^(−1/(d+4)). Each coefficient in turn is multiplied and divided
    by 4 until none moves, then by 2 and by √2. If no degree is given, a square term may join after that.
    """
    d, validation = sample.dimension, CrossValidation(sample)
    medians = np.array([sample.quantile(j, [0.5])[0] - sample.edges[j][0] for j in range(d)])
    powers = np.arange((2 if degree is None else degree) + 1)
    start = sample.rows ** (-1 / (d + 4)) * _HIGHER_POWER_DIVISOR ** np.minimum(1 - powers, 0)
    units = np.exp(np.clip(np.outer(np.log(medians), 1 - powers), -_MOST_LOG, _MOST_LOG))
    tried: dict[bytes, tuple[Candidate, Floats]] = {}

    lines = (*np.eye(len(powers)), np.ones(len(powers)))
    moves = [[np.outer(np.arange(d) == j, line) for line in lines] for j in range(d)]

    def best(offered: Sequence[Floats]) -> Floats:
        for steps in offered:
            if steps.tobytes() not in tried:
                own = start * 2.0**steps * units
                tried[steps.tobytes()] = box_kernel(sample, own, f"box kernel, h = {spelled(own)}"), steps
                validation.enter(tried[steps.tobytes()][0])
        winner = validation.best()
        return next(steps for candidate, steps in tried.values() if candidate is winner)

    def descend(steps: Floats, sizes: Sequence[float]) -> Floats:
        for size in sizes:
            for _ in range(_SWEEPS):
                before = steps
                for j in range(d):
                    steps = best([steps + sign * size * move for move in moves[j] for sign in (-1, 1)])
                if steps is before:
                    break
        return steps

    steps = np.where(powers <= (1 if degree is None else degree), 0.0, -np.inf) * np.ones((d, 1))
    steps = descend(best([steps]), _LOG2_STEPS)
    if degree is None:
        squared = [np.where(powers == 2, size, steps) for size in _LOG2_SQUARE_STARTS]
        steps = descend(best(squared), (1,))
    own = start * 2.0**steps * units
    return tried[steps.tobytes()][0], own[:, own.any(axis=0)], validation.leaders()


def spelled(coefficients: Floats) -> str:
    """Each column's polynomial as text, such as "0.1 + 2x", where x is the distance from the origin."""
    endings = ["", "x", "x²", "x³", "x⁴", "x⁵"]
    each = [
        " + ".join(f"{a:.3g}{end}" for a, end in zip(own, endings, strict=False) if a)
        for own in coefficients.tolist()
    ]
    return " and ".join(each)
