"""The compiled loops over ranks. They are serial: Dask supplies the threads."""

import numpy as np
from numpy.typing import NDArray

from scheffe.estimators.arrays import Codes, Floats
from scheffe.estimators.compiling import compiled

NARROW = 1e-8
"""An interval of ranks that is no wider than this counts as a point."""
_SHIFT, _FLOOR, HALF = 47, (1023 - 34) << 5, 33 << 5
"""A rank's distance from the nearer end has 32 buckets in each octave from 2^−34 to 1/2."""
_BOTH = 3
"""A pair's table has, at each knot: the density, its integral along each column, and that along both."""


@compiled(inline="always")
def _bucket(u: float) -> int:
    bits = int(np.float64(min(u, 1 - u)).view(np.int64))
    near = min(max((bits >> _SHIFT) - _FLOOR, 0), HALF - 1)
    return int(near if u < 0.5 else 2 * HALF - 1 - near)


@compiled()
def buckets(ranks: Floats) -> Codes:
    """A number for each rank that never falls as it rises."""
    found = np.empty(len(ranks), np.int32)
    for i in range(len(ranks)):
        found[i] = _bucket(ranks[i])
    return found


@compiled(inline="always")
def _cell(u: float, knots: Floats, firsts: Codes) -> int:
    bucket = np.uint32(_bucket(u))
    cell, last = firsts[bucket], firsts[bucket + np.uint32(1)]
    while last - cell > 1:
        middle = (cell + last) >> 1
        if u >= knots[np.uint32(middle)]:
            cell = middle
        else:
            last = middle - 1
    return int(cell + (u >= knots[np.uint32(last)] and last > cell))


@compiled()
def cells(ranks: Floats, knots: Floats, firsts: Codes) -> Codes:
    """The interval between knots that each rank is in. `firsts` has the first that each bucket meets."""
    found = np.empty(len(ranks), np.int32)
    for i in range(len(ranks)):
        found[i] = _cell(ranks[i], knots, firsts)
    return found


@compiled()
def linear(values: Floats, pieces: Codes, lines: Floats) -> Floats:
    """A piecewise linear function. Each of `lines` is a piece's start, the value there and the slope."""
    found = np.empty(len(values))
    for i in range(len(values)):
        at = np.uint32(pieces[i])
        found[i] = lines[at, 1] + (values[i] - lines[at, 0]) * lines[at, 2]
    return found


@compiled(inline="always")
def _place(u: float, knots: Floats, firsts: Codes) -> tuple[int, float, float]:
    """A rank's cell, how far into it the rank is as a share, and its width."""
    cell = _cell(u, knots, firsts)
    width = knots[np.uint32(cell + 1)] - knots[np.uint32(cell)]
    return cell, (u - knots[np.uint32(cell)]) / width, width


Place = tuple[int, float, float]


@compiled(inline="always")
def _value(table: Floats, at: int, stride: int, place: Place) -> float:
    at += place[0] * stride
    return float(table[np.uint32(at)] + place[1] * (table[np.uint32(at + stride)] - table[np.uint32(at)]))


@compiled(inline="always")
def _integral(table: Floats, at: int, stride: int, ahead: int, place: Place) -> float:
    """Of a line of the table, up to a place. Its integrals up to the knots are `ahead` of its values."""
    cell, share, width = place
    at += cell * stride
    start, end = table[np.uint32(at)], table[np.uint32(at + stride)]
    return float(table[np.uint32(at + ahead)] + width * share * (start + share / 2 * (end - start)))


@compiled()
def _mean(table: Floats, at: int, stride: int, ahead: int, low: Place, high: Place, span: float) -> float:
    """Of a line of the table, over an interval or at a point."""
    if span <= NARROW:
        return float(_value(table, at, stride, low))
    return float(
        (_integral(table, at, stride, ahead, high) - _integral(table, at, stride, ahead, low)) / span
    )


@compiled()
def _given(
    table: Floats, own: int, other: int, ahead: int, place: Place, low: Place, high: Place, span: float
) -> tuple[float, float]:
    """One column's cdf and density at a place, given the other's interval. `own` and `other` are their
    strides, and `ahead` is where the integrals along the other are."""
    cell, share, width = place
    start = _mean(table, cell * own, other, ahead, low, high, span)
    end = _mean(table, cell * own + own, other, ahead, low, high, span)
    below = _mean(table, cell * own + _BOTH - ahead, other, ahead, low, high, span)
    rank = below + width * share * (start + share / 2 * (end - start))
    return min(max(rank, 0.0), 1.0), start + share * (end - start)


@compiled(error_model="numpy")
def conditioned(
    table: Floats, a: Floats, a_firsts: Codes, b: Floats, b_firsts: Codes, first: Floats, second: Floats
) -> tuple[Floats, Floats, Floats]:
    """Each of two columns' ranks given the other's, and the copula's mean density over each row's cell.

    The knots are `a` and `b`. Ranks have shape (2, rows), for the ends of intervals, or (1, rows).
    """
    rows, across, down = first.shape[1], 4 * len(b), 4
    new_first, new_second, density = np.empty_like(first), np.empty_like(second), np.empty(rows)
    if len(first) == len(second) == 1:
        for i in range(rows):
            u, v = _place(first[0, i], a, a_firsts), _place(second[0, i], b, b_firsts)
            near, far = v[0] * down, v[0] * down + down
            x, y = _integral(table, near, across, 1, u), _integral(table, far, across, 1, u)
            new_first[0, i] = min(x + v[1] * (y - x), 1.0)
            start, end = _value(table, near, across, u), _value(table, far, across, u)
            rank = _value(table, near + 2, across, u) + v[2] * v[1] * (start + v[1] / 2 * (end - start))
            new_second[0, i], density[i] = min(rank, 1.0), start + v[1] * (end - start)
        return new_first, new_second, density
    for i in range(rows):
        u, u_span = _place(first[0, i], a, a_firsts), first[-1, i] - first[0, i]
        v, v_span = _place(second[0, i], b, b_firsts), second[-1, i] - second[0, i]
        u_end = _place(first[-1, i], a, a_firsts) if u_span > NARROW else u
        v_end = _place(second[-1, i], b, b_firsts) if v_span > NARROW else v
        rank, height = _given(table, across, down, 2, u, v, v_end, v_span)
        new_first[0, i] = new_first[-1, i] = rank
        if u_span > NARROW:
            new_first[-1, i] = max(_given(table, across, down, 2, u_end, v, v_end, v_span)[0], rank)
            height = (new_first[-1, i] - rank) / u_span
        else:
            new_first[-1, i] = min(rank + u_span * height, 1.0)
        density[i] = height
        rank, height = _given(table, down, across, 1, v, u, u_end, u_span)
        new_second[0, i] = rank
        if v_span > NARROW:
            new_second[-1, i] = max(_given(table, down, across, 1, v_end, u, u_end, u_span)[0], rank)
        else:
            new_second[-1, i] = min(rank + v_span * height, 1.0)
    return new_first, new_second, density


@compiled(error_model="numpy")
def inverted(
    table: Floats, own: Floats, knots: Floats, firsts: Codes, side: int, ranks: Floats, given: Floats
) -> Floats:
    """The ranks of one side of a pair, whose knots are `own`, from its ranks given the other's."""
    stride, other, ahead = (4 * len(knots), 4, 2) if side == 0 else (4, 4 * len(own), 1)
    found = np.empty(len(ranks))
    for i in range(len(ranks)):
        low, span = _place(given[0, i], knots, firsts), given[-1, i] - given[0, i]
        high = _place(given[-1, i], knots, firsts) if span > NARROW else low
        cell, past, below = 0, len(own) - 1, 0.0
        while past - cell > 1:
            middle = (cell + past) >> 1
            reached = _mean(table, middle * stride + _BOTH - ahead, other, ahead, low, high, span)
            if reached <= ranks[i]:
                cell, below = middle, reached
            else:
                past = middle
        start = _mean(table, cell * stride, other, ahead, low, high, span)
        end = _mean(table, past * stride, other, ahead, low, high, span)
        width = own[past] - own[cell]
        rest = (ranks[i] - below) / width
        root = start + np.sqrt(max(start * start + 2 * (end - start) * rest, 0.0))
        found[i] = own[cell] + width * min(2 * rest / max(root, 1e-300), 1.0)
    return found


@compiled()
def add_gradients(bins: NDArray[np.uint8], nodes: Codes, gradients: Floats, sums: Floats) -> None:
    """Add each row's two gradients to `sums`, at its node and its bin of each feature."""
    for i in range(len(bins)):
        own, first, second = sums[nodes[i]], gradients[0, i], gradients[1, i]
        for j in range(bins.shape[1]):
            own[j, bins[i, j], 0] += first
            own[j, bins[i, j], 1] += second
