"""The compiled loops that run on cells."""

import numpy as np
from numba import njit, types
from numpy.typing import NDArray

from scheffe.estimators.arrays import Floats
from scheffe.estimators.compiling import compiled

_VECTOR = types.float64[::1]
_MATRIX = types.float64[:, ::1]
_SINGLES = types.float32[::1]
_MOST_WIDTHS = 1e50
"""A bandwidth is capped at this many widths of the cells beside it, so that flows cannot overflow."""
_LEAST_MASS = 1e-200
"""Keeps far tails out of the subnormal floats, which are a hundred times slower."""
_FEW_COLUMNS = 16
"""Up to this many columns are swept four at a time, in registers. More fill the processor's vectors."""


@njit(inline="always")
def _sweep(mass: Floats, first: int, past: int, forward: Floats, backward: Floats, inverse: Floats) -> None:
    """One implicit step for some columns: eliminate down the cells, and substitute back up."""
    last, columns = len(mass) - 1, range(np.uint64(first), np.uint64(past))
    for i in range(last):
        for k in columns:
            mass[i + 1, k] += forward[i] * mass[i, k]
    for k in columns:
        mass[last, k] *= inverse[last]
    for i in range(last - 1, -1, -1):
        for k in columns:
            mass[i, k] = inverse[i] * mass[i, k] + backward[i] * mass[i + 1, k] + _LEAST_MASS


@njit(inline="always")
def _sweep_four(mass: Floats, k: int, forward: Floats, backward: Floats, inverse: Floats) -> None:
    """The same for four columns from k on, with no wait for memory between one cell and the next."""
    a, b, c, d = mass[0, k], mass[0, k + 1], mass[0, k + 2], mass[0, k + 3]
    for i in range(1, len(mass)):
        row, f = mass[i], forward[i - 1]
        a, b, c, d = row[k] + f * a, row[k + 1] + f * b, row[k + 2] + f * c, row[k + 3] + f * d
        row[k], row[k + 1], row[k + 2], row[k + 3] = a, b, c, d
    a, b, c, d = 0.0, 0.0, 0.0, 0.0
    for i in range(len(mass) - 1, -1, -1):
        row, own, f = mass[i], inverse[i], backward[i]
        a, b = own * row[k] + _LEAST_MASS + f * a, own * row[k + 1] + _LEAST_MASS + f * b
        c, d = own * row[k + 2] + _LEAST_MASS + f * c, own * row[k + 3] + _LEAST_MASS + f * d
        row[k], row[k + 1], row[k + 2], row[k + 3] = a, b, c, d


@compiled(types.void(_MATRIX, _VECTOR, _VECTOR, types.int64))
def diffuse(mass: Floats, widths: Floats, h: Floats, steps: int) -> None:
    """Implicit steps of ∂f/∂t = ∂/∂x(h²/2 · ∂f/∂x) up to t = 1, down each column of `mass`, in place.

    `h` is given at the inner edges, and nothing flows through the ends. Widths can differ by hundreds of
    orders of magnitude, so the tridiagonal system is in masses and its elimination has no subtraction.
    """
    cells, columns = mass.shape
    forward, backward, inverse = np.empty(cells), np.empty(cells), np.empty(cells)
    kept = 1.0
    for i in range(cells - 1):
        reach = min(h[i], _MOST_WIDTHS * min(widths[i], widths[i + 1]))
        flow = reach / (widths[i] + widths[i + 1]) / steps
        right, left = flow * (reach / widths[i]), flow * (reach / widths[i + 1])
        inverse[i] = 1.0 / (kept + right)
        forward[i], backward[i] = right * inverse[i], left * inverse[i]
        kept = 1.0 + backward[i] * kept
    inverse[cells - 1], backward[cells - 1] = 1.0 / kept, 0.0
    for _ in range(steps):
        if columns > _FEW_COLUMNS:
            _sweep(mass, 0, columns, forward, backward, inverse)
            continue
        for first in range(0, columns - 3, 4):
            _sweep_four(mass, first, forward, backward, inverse)
        if columns % 4:
            _sweep(mass, columns - columns % 4, columns, forward, backward, inverse)


@compiled(types.void(_MATRIX, _VECTOR, _VECTOR, _VECTOR, _MATRIX))
def spread(mass: Floats, lower: Floats, upper: Floats, edges: Floats, out: Floats) -> None:
    """Spread row i of `mass` evenly from `lower[i]` to `upper[i]`, and add it to the cells of `out`."""
    last, cell = len(edges) - 2, 0
    for i in range(len(lower)):
        start, end = min(max(lower[i], edges[0]), edges[-1]), max(min(upper[i], edges[-1]), edges[0])
        while cell > 0 and edges[cell] > start:
            cell -= 1
        while cell < last and edges[cell + 1] <= start:
            cell += 1
        at = cell
        while True:
            share = (min(end, edges[at + 1]) - max(start, edges[at])) / (end - start) if end > start else 1.0
            for k in range(mass.shape[1]):
                out[at, k] += share * mass[i, k]
            if at == last or edges[at + 1] >= end:
                break
            at += 1


@compiled(types.UniTuple(types.float64, 2)(_SINGLES, _SINGLES), fastmath=True)
def duel(first: NDArray[np.float32], second: NDArray[np.float32]) -> tuple[float, float]:
    """The minimum-distance scores of two fits f and g against each other, from residuals f − μ and g − μ.

    They are Σ sign(f − g)·(f − μ) and Σ sign(g − f)·(g − μ), where μ is the held-out masses.
    """
    one, other = np.float32(0), np.float32(0)
    for i in range(len(first)):
        sign = np.float32(first[i] > second[i]) - np.float32(first[i] < second[i])
        one += sign * first[i]
        other -= sign * second[i]
    return float(one), float(other)


@compiled()
def duels(own: NDArray[np.float32], rivals: NDArray[np.float32], scores: Floats) -> float:
    """A fit's worst score in a `duel` with each of the first few rivals, whose worst `scores` are updated."""
    worst = 0.0
    for k in range(len(scores)):
        mine, theirs = duel(own, rivals[k])
        worst, scores[k] = max(worst, mine), max(scores[k], theirs)
    return worst


@compiled()
def slide(mass: Floats, old: Floats, new: Floats, shifts: Floats, out: Floats) -> None:
    """Move each line of `mass` by its own shift, from the cells between `old` to those between `new`."""
    for line in range(len(mass)):
        i, k, shift = 0, 0, shifts[line]
        while i < len(old) - 1 and k < len(new) - 1:
            overlap = min(old[i + 1] + shift, new[k + 1]) - max(old[i] + shift, new[k])
            if overlap > 0:
                out[line, k] += mass[line, i] * min(overlap / (old[i + 1] - old[i]), 1.0)
            if old[i + 1] + shift < new[k + 1]:
                i += 1
            else:
                k += 1
