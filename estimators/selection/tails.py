"""From a column's outermost rows to its tails, and those joined to the body of its estimate."""

from typing import NamedTuple

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.axis import Axis, distinct_edges, resolution
from scheffe.estimators.counting.cells import Cells
from scheffe.estimators.tail import DEPTHS, RANK_OFFSET, Tail, ranks_of

_LEAST_ROWS = 8
"""No tail is fitted to fewer rows."""
_OUTERMOST = 32
"""So many rows show what one weighs in a tail."""
_TAKEOVER = 1.4
"""The depth from which the body has no part in the estimate."""
_FURTHEST = 1e150
"""No cell goes further, so that squares stay finite."""
_FURTHEST_INTEGER = 2.0**50
"""On a lattice no cell goes more steps than this from zero, so that floats can hold its half steps."""


def upper_tail(ends: Floats, sums: Floats, total: float, limit: float, effect: float) -> Tail | None:
    """The tail of some cells in increasing order, unless they end at their last row.

    `ends` has the interval that each cell's rows came from, and `sums` their number, weight and squared
    weights. `total` is the whole column's weight.
    """
    (lower, upper), (rows, weights, squares) = ends[:, ::-1], sums[:, ::-1]
    outer = slice(int(np.searchsorted(np.cumsum(rows[:_OUTERMOST]), _OUTERMOST)) + 1)
    unit = squares[outer].sum() / weights[outer].sum()
    if not (passed := np.cumsum(weights) / unit)[-1] >= _LEAST_ROWS:
        return None
    # Each row stands in the middle of its share of a cell.
    half, inset = weights / (2 * rows * unit), (upper - lower) / (2 * rows)
    places = np.column_stack([passed - weights / unit + half, passed - half]).ravel()
    values = np.minimum.accumulate(np.column_stack([upper - inset, lower + inset]).ravel())
    marks = np.interp(np.array(ranks := ranks_of(float(passed[-1]), 0)) - 0.5, places, values)
    if not -_FURTHEST < marks[-1] < marks[0] < min(limit, _FURTHEST):
        return None
    tail = Tail(tuple(marks.tolist()), ranks, float(total / unit), limit, effect)
    return None if tail.is_edge else tail


def censored_tail(cells: Cells, beyond: Floats, span: tuple[float, float], effect: float) -> Tail | None:
    """The upper tail of a column whose last rows are censored at the end of `span`, which holds the cells.

    `beyond` has the number, weight and squared weights of those rows.
    """
    unit, middles = beyond[2] / beyond[1], cells.ends.mean(axis=0)[::-1]
    passed = np.cumulative_sum(np.append(beyond[1], cells.weights[::-1])) / unit
    places = np.concatenate([passed[:1], (passed[1:] + passed[:-1]) / 2, passed[-1:]])
    start = span[0] if np.isfinite(span[0]) else 2 * middles[-1] - span[1]
    values = np.minimum.accumulate(np.concatenate([[span[1]], middles, [start]]))
    marks = np.interp(
        np.array(ranks := ranks_of(float(passed[-1]), float(passed[0]))) - RANK_OFFSET, places, values
    )
    marks[0] = span[1]
    if not -_FURTHEST < marks[-1] < marks[0] < _FURTHEST:
        return None
    return Tail(tuple(marks.tolist()), ranks, max(float(passed[-1]), ranks[-1]), design_effect=effect)


class Joined(NamedTuple):
    """A grid that goes on into the tails, and what those put in its cells."""

    axis: Axis
    added: tuple[int, int]
    """The new cells at each end."""
    mass: Floats
    weight: Floats
    """The tails' weight in each cell, beside the body's."""


def joined(axis: Axis, body: tuple[int, int], tails: tuple[Tail | None, Tail | None], stride: int) -> Joined:
    """The axis extended into the tails, with their masses and their weight in each cell.

    `body` has the first and the last cell that hold anything. The new cells end at every `stride`-th of the
    `DEPTHS`. Past its junction, a tail takes over gradually.
    """
    old = np.append(axis.lower, axis.upper[-1])
    inner, outer = old[body[0] : body[1] + 2], (-old[: body[0]][::-1], old[body[1] + 2 :])
    ends = -inner[0], inner[-1]
    left, right = (
        own if tail is None else _edges(tail, end, own, axis.lattice, stride)
        for tail, end, own in zip(tails, ends, outer, strict=True)
    )
    edges = np.concatenate([-left[::-1], inner, right])
    added = len(left) - len(outer[0]), len(right) - len(outer[1])
    mass, weight = np.zeros(len(edges) - 1), np.zeros(len(edges) - 1)
    for tail, sign, end in zip(tails, (-1, 1), ends, strict=True):
        if tail is not None:
            x = sign * edges[::sign]
            beyond = np.exp(-np.interp(x, tail.values, DEPTHS))
            mass[::sign] += tail.share * (beyond[:-1] - beyond[1:]) / max(1 - beyond[-1], 1e-300)
            ramp = np.nextafter(tail.junction, -np.inf), min(np.interp(_TAKEOVER, DEPTHS, tail.values), end)
            weight[::sign] += np.interp(x[:-1], ramp, [0, 1])
    atom = np.concatenate([np.zeros(added[0], bool), axis.atom, np.zeros(added[1], bool)])
    whole = Axis(edges[:-1], edges[1:], atom, axis.integer, step=axis.step)
    return Joined(whole, added, mass, np.minimum(weight, 1) * ~atom)


def _edges(tail: Tail, end: float, old: Floats, step: float, stride: int) -> Floats:
    """The edges past one end of the body, measured outwards: a tail's, and the `old` ones."""
    edges = np.append(tail.junction, tail.values[:0:-stride][::-1])
    if step:
        edges = (np.ceil(edges / step - 0.5) + 0.5) * step
    edges = np.minimum(edges, min(tail.limit, _FURTHEST_INTEGER * step if step else _FURTHEST))
    edges = np.concatenate([[end], edges[edges > end]])
    edges = edges[1:][edges[1:] - edges[:-1] >= resolution(edges[1:])]
    if not len(old):
        return np.asarray(edges)
    return np.sort(np.append(np.setdiff1d(distinct_edges(edges, np.append(old, end)), [end, *old]), old))
