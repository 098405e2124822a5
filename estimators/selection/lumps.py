"""How much independent evidence tied and repeated rows hold."""

from collections.abc import Sequence

import numpy as np

from scheffe.estimators.arrays import Flags, Floats, Ints
from scheffe.estimators.axis import Axis
from scheffe.estimators.counting.grid import Grid, Rounding
from scheffe.estimators.masses import margin

HEAVY = 0.01
"""A tied value with this share of the rows or more is not merged into one lump."""
_PEER_SIGMAS = 2
"""Nor is one whose count is within so many standard errors of its evenly spaced peers'."""
_REPEATED = 1.05
"""Rows count as repeated if they have more copies than this on average."""
_SAFETY = 2
"""The measured excess of variance is multiplied by this, to err towards large lumps."""
_LEAST_WIDTH_SHARE = 0.1
"""A cell is compared with its neighbours only if it and they each take over this share of the width."""
_LEAST_CELLS = 8
"""With fewer cells to compare, the dispersion is taken to be infinite."""
_COUNT_RANGE = 20
"""A lattice value is compared only if the greatest count is at most this many times its own."""
_LEAST_COUNT = 5
"""A lattice value is compared only if it has this many rows."""
_LEAST_VALUES = 12
"""With fewer lattice values to compare, their counts are taken to be Poisson."""
_CHI_SQUARE_MEDIAN = 0.455
"""The median of a chi-square with one degree of freedom."""


def independent_lumps(grid: Grid, free: Sequence[int], rows: Ints, lumps: Ints, plain: Floats | None) -> Ints:
    """How many independent lumps each cell's rows make up. A lump is rows that go into one fold together.

    `rows` and `lumps` are counts on the cells of the `free` columns. The result lowers `lumps` for ties and
    repeats. If the first column has heaps on round numbers, `plain` is each cell's share that is in none.

    Equal rows in different folds would vouch for each other, and selection would keep every spike. So
    a tied value is one lump, unless it is heavy or sits on a clean lattice, where its count is no noisier
    than independent rows make it. Elsewhere a lump is as many rows as the counts' excess noise shows.
    """
    on_points = np.ones(rows.shape, dtype=bool)
    for k, j in enumerate(free):
        np.moveaxis(on_points, k, 0)[grid.axes[j].wide] = False
    if grid.repeats > _REPEATED:
        excess = _dispersion(margin(rows, 0), grid.axes[free[0]]) - 1
        # Too small a lump costs far more than too large a one.
        size = np.clip(1 + _SAFETY * excess, 1, grid.repeats)
        lumps = np.where(on_points, lumps, np.minimum(lumps, np.maximum(np.round(rows / size), 1)))
    if len(free) == 1 and (grid.rounding[free[0]].lattice or plain is not None):
        size = max(
            _SAFETY * _lattice_dispersion((rows * (1 if plain is None else plain))[on_points]) - _SAFETY, 1
        )
        lumps = np.where(on_points, np.minimum(lumps, np.maximum(np.round(rows / size), 1)), lumps)
    elif not all(grid.rounding[j].lattice for j in free):
        light = on_points & (rows < HEAVY * rows.sum())
        if len(free) == 1:
            light &= ~_like_their_peers(rows, grid.axes[free[0]], grid.rounding[free[0]])
        lumps = np.where(light, np.minimum(lumps, 1), lumps)
    return lumps.astype(np.int64)


def _like_their_peers(rows: Ints, axis: Axis, rounding: Rounding) -> Flags:
    """The rounded values that are midway between their peers and have about as many rows, as on a lattice."""
    at, found = np.flatnonzero(~axis.wide & ~axis.atom), np.zeros(len(axis), dtype=bool)
    x, down, up = axis.lower[at], (axis.lower - rounding.lower)[at], (rounding.upper - axis.lower)[at]
    peers = np.searchsorted(x, [x - 2.01 * down, x + 1.99 * up]).clip(max=len(at) - 1)
    even = np.all(np.abs(x[peers] - [x - 2 * down, x + 2 * down]) < down / 10, axis=0)
    due = rows[at[peers]].mean(axis=0)
    found[at] = even & (np.abs(rows[at] - due) <= _PEER_SIGMAS * np.sqrt(1.5 * due))
    return found


def _dispersion(rows: Floats, axis: Axis) -> float:
    """The variance of the wide cells' counts about their neighbours' level, over what Poisson counts have."""
    count, width = rows[axis.wide].astype(float), axis.widths[axis.wide]
    own, beside = count[1:-1], count[:-2] + count[2:]
    share = width[1:-1] / (width[:-2] + width[1:-1] + width[2:])
    total = own + beside
    comparable = (share > _LEAST_WIDTH_SHARE) & (share < 1 - _LEAST_WIDTH_SHARE)
    use = (total >= max(np.median(total) if len(total) else 0, 1)) & comparable
    if use.sum() < _LEAST_CELLS:
        return np.inf
    squares = (own - total * share)[use] ** 2 / (total * share * (1 - share))[use]
    return float(np.median(squares) / _CHI_SQUARE_MEDIAN)


def _lattice_dispersion(counts: np.ndarray) -> float:
    """The variance of evenly spaced values' counts, over what Poisson counts have.

    Each log count is compared with the cubic through those of its four neighbours.
    """
    logs, stencil = np.log(counts + 0.5), np.array([1, -4, 6, -4, 1])
    use = counts[2:-2] >= max(counts.max(initial=0) / _COUNT_RANGE, _LEAST_COUNT)
    if use.sum() < _LEAST_VALUES:
        return 1.0
    squares = np.convolve(logs, stencil, "valid") ** 2 / np.convolve(1 / (counts + 0.5), stencil**2, "valid")
    return float(np.median(squares[use]) / _CHI_SQUARE_MEDIAN)
