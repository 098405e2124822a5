"""One column's smooth estimate, extended into its tails."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from scheffe.estimators.arrays import Flags, Floats, three_sums
from scheffe.estimators.axis import Axis
from scheffe.estimators.counting.lattices import rounding_edges, step_of
from scheffe.estimators.counting.ties import Ties
from scheffe.estimators.design_effect import DesignEffect
from scheffe.estimators.selection.tails import censored_tail, joined, upper_tail
from scheffe.estimators.tail import Tail

_FEW_VALUES = 32
"""A column of so few values, which all repeat, need not be smooth at all, and keeps its counts."""
_END_ROWS, _END_SHARE = 8, 0.02
"""Such a column has no tail past an end value that has this many rows, or this share of them."""
_TAIL_ROWS = 16
"""A tail depends on about so many rows, and has the design effect of their share."""
_CROWDED = 300
"""A column whose typical value has this many rows keeps its counts too. Smoothing would gain nothing that
matters, and users hold the answers against an exact count."""


class Observed(NamedTuple):
    """One group's rows in one column."""

    ties: Ties
    limits: tuple[float, float] | None
    """What no value can pass, or `None` for a periodic column."""
    effect: DesignEffect
    beyond: Floats
    """The three sums of any rows that are censored past all others. They are not in the ties."""


class Extended(NamedTuple):
    """One column's estimate with its tails. Arrays have an entry for each cell of the longer axis."""

    axis: Axis
    tails: tuple[Tail | None, Tail | None]
    added: tuple[int, int]
    """The number of new cells at each end."""
    weight: Floats
    """The tails' weight in each cell, beside the body's."""
    smooth: Floats
    catchments: Floats | None
    """For a rounded column, the edges of the values that round into each cell."""
    shares: Floats
    """Of shape (2, cells): the rows' shares of the weight, and the sums of their squares."""
    inner: Flags
    """The cells from the first row to the last, without the atoms."""
    keeps_counts: bool
    """Whether probabilities come straight from the counts, and not from the curve."""


def extended(axis: Axis, smooth: Floats, sums: Floats, rows: Observed, stride: int) -> Extended:
    """One column's estimate with its tails, from the smooth masses and the `sums` in an axis's cells.

    The new cells end at every `stride`-th of a tail's depths.
    """
    first, last = np.flatnonzero(smooth + sums[0])[[0, -1]].tolist()
    axis = replace(axis, step=step_of(rows.ties)) if (rounded := axis.rounded) else axis
    tails = _tails((axis.lower[first], axis.upper[last]), axis.lattice, rows)
    _, weights, squares = three_sums(sums)
    total, added, weight = weights.sum() + rows.beyond[1], (0, 0), np.zeros(len(axis))
    smooth, shares = smooth * (weights.sum() / total), np.array([weights / total, squares / total**2])
    if any(tails):
        axis, added, mass, weight = joined(axis, (first, last), tails, stride)
        smooth, shares = padded(smooth, added) * (1 - weight) + mass * weight, padded(shares, added)
    held, inner = np.flatnonzero(shares[0]), ~axis.atom
    inner[: held[0]] = inner[held[-1] + 1 :] = False
    if rows.beyond.any():
        past = axis.wide & (axis.upper > tails[1].junction) if tails[1] else np.zeros(len(axis), dtype=bool)
        past[-1] = True
        spread = (smooth[past] + 1e-300) / (smooth[past] + 1e-300).sum()
        shares[:, past] += np.outer(rows.beyond[1:] / [total, total**2], spread)
        smooth[past] = shares[0, past]
    if free := smooth @ ~axis.atom:
        smooth = np.where(axis.atom, smooth, smooth * (shares[0] @ ~axis.atom / free))
    catchments = rounding_edges(axis, rows.ties) if rounded else None
    crowded = (shares[0] * ~axis.wide * ~axis.atom) @ shares[0] >= _CROWDED * shares[1].sum()
    return Extended(
        axis,
        tails,
        added,
        weight,
        smooth,
        catchments,
        shares,
        inner,
        rounded and (crowded or _is_discrete(rows.ties)),
    )


def padded(array: np.ndarray, added: tuple[int, int]) -> np.ndarray:
    """As `np.pad` along the last axis, in a tenth of its time."""
    found = np.zeros((*array.shape[:-1], array.shape[-1] + sum(added)), array.dtype)
    found[..., added[0] : added[0] + array.shape[-1]] = array
    return found


def _is_discrete(ties: Ties) -> bool:
    return len(ties.cells) <= _FEW_VALUES and bool(ties.point.all() and ties.cells.rows.min() > 1)


def _tails(reach: tuple[float, float], step: float, rows: Observed) -> tuple[Tail | None, Tail | None]:
    """The lower and the upper tail of a column whose body spans `reach`.

    A tail is `None` where the rows end on an atom, or so near a limit that the body reaches it.
    """
    ties, free = rows.ties, ~rows.ties.atom
    if rows.limits is None:
        return None, None
    sums, ends = three_sums(ties.cells.sums), ties.reach.compress(free, 1)
    total = float(sums[1].sum() + rows.beyond[1])
    sums = sums.compress(free, 1)
    lower, upper = rows.limits
    effect = float(rows.effect.at(min(_TAIL_ROWS / ties.cells.totals[0], 0.5)))
    left, right = None, None
    goes_on = free[[0, -1]]
    if _is_discrete(ties):
        goes_on &= ties.cells.rows[[0, -1]] < min(_END_ROWS, _END_SHARE * ties.cells.totals[0])
    if goes_on[0] and reach[0] > lower:
        left = upper_tail(-ends[::-1, ::-1], sums[:, ::-1], total, -lower, effect)
    if rows.beyond.any():
        # Rows that are censored at a recorded value are past all that rounds to it.
        end = (np.ceil(upper / step - 0.501) + 0.5) * step if step else upper
        right = censored_tail(ties.cells, rows.beyond, (lower, max(end, reach[1])), effect)
    elif goes_on[1] and reach[1] < upper:
        right = upper_tail(ends, sums, total, upper, effect)
    return left, right
