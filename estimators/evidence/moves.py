"""Where one distribution has more mass than another."""

from itertools import pairwise, product

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.axis import merge_axes
from scheffe.estimators.density import Density

_KUIPER = 1.75
"""In 95% of pairs from one law, no interval's shares differ by more than this times √(1/n + 1/m)."""
_LEAST_SWING = 0.05
"""A swing in the difference of two cdfs is ignored if it is under this share of the difference's range."""
_ATOM_SHARE = 0.9
"""An atom that makes more than this share of a move is reported as the move."""


def moves(first: Density, second: Density, variance: float) -> list[tuple[Floats, Floats]]:
    """Boxes (lower, upper] whose probabilities differ beyond noise.

    They are intervals of single columns. If there are none, the dependence changed, and they are the corners
    between the columns' medians.
    """
    d, least, boxes = len(first.axes), _KUIPER * np.sqrt(variance), []
    for j in range(d):
        for ends in _intervals(first.marginal([j]), second.marginal([j]), least):
            lower, upper = np.full(d, -np.inf), np.full(d, np.inf)
            lower[j], upper[j] = ends
            boxes.append((lower, upper))
    if boxes or d == 1:
        return boxes
    medians = np.concatenate([first.marginal([j]).quantile(np.array([0.5])) for j in range(d)])
    corners = [
        (np.where(up, medians, -np.inf), np.where(up, np.inf, medians))
        for up in product((True, False), repeat=d)
    ]
    return [box for box in corners if abs(first.probability(*box) - second.probability(*box)) > least]


def _intervals(first: Density, second: Density, least: float) -> list[tuple[float, float]]:
    """The stretches over which the difference of the cdfs rises or falls, its small swings ignored."""
    axis = merge_axes([first.axes[0], second.axes[0]])
    points = axis.lower[~axis.wide]
    # Just below a point, so that an atom can be a stretch of its own.
    x = np.union1d(axis.upper, np.nextafter(points, -np.inf))
    x = np.concatenate([[-np.inf], np.unique(np.floor(x)) if axis.integer else x, [np.inf]])
    gap = second.cdf(x[:, None]) - first.cdf(x[:, None])
    least = max(least, _LEAST_SWING * np.ptp(gap))
    turns: list[int] = []
    low, high, rising = 0, 0, None
    for at in range(len(x)):
        low, high = at if gap[at] < gap[low] else low, at if gap[at] > gap[high] else high
        if rising is not True and gap[at] - gap[low] > least:
            turns, high, rising = [*turns, low], at, True
        elif rising is not False and gap[high] - gap[at] > least:
            turns, low, rising = [*turns, high], at, False
    if rising is None:
        return []
    ends = [-np.inf, *x[turns[1:]], np.inf]
    intervals = []
    for lower, upper in pairwise(ends):
        moved = abs(
            np.interp(upper, x[1:-1], gap[1:-1], right=0) - np.interp(lower, x[1:-1], gap[1:-1], left=0)
        )
        jumps = np.where(
            (x[1:] > lower) & (x[1:] <= upper) & np.isin(x[1:], axis.lower[axis.atom]),
            np.abs(np.diff(gap)),
            0,
        )
        at = int(jumps.argmax())
        intervals.append((x[at], x[at + 1]) if jumps[at] > _ATOM_SHARE * moved else (lower, upper))
    return intervals
