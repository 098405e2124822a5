"""The steps that a column was rounded to, and the round numbers that its rows heap on."""

from collections.abc import Iterator

import numpy as np

from scheffe.estimators.arrays import Floats, Ints
from scheffe.estimators.axis import NARROWEST, Axis, edges_outside
from scheffe.estimators.counting.ties import Ties

_OFF_LATTICE = 0.01
"""A value may be this share of a step from its place, as a float32 is."""
_NEARBY = 8
"""The gaps on each side of a value that show the step it was rounded to."""
_ODD_GAPS = 2
"""That step is the least of those gaps, after up to this many smaller ones are set aside."""
_NO_GAPS = np.full(_NEARBY, np.inf)
_ROUNDER = {
    1000: [500],
    500: [100],
    100: [50, 20],
    60: [30, 20],
    50: [10],
    30: [15, 10],
    15: [5],
    10: [5, 2],
    5: [1],
    2: [1],
}
"""Periods that rows heap at, in steps, and how far away the less round values are that each must exceed."""
_HEAP_SIGMAS = 4
"""The round values of a period must together exceed their neighbours by this many standard errors."""
_LEAST_HEAPS, _MOST_HEAPS = 6, 20_000
"""A period is tried only if the column's range holds from so few to so many of its multiples."""


def step_of(ties: Ties) -> float:
    """The step that all of one group's values are multiples of, or 0 if there is none.

    It is a whole number or one over a whole number, so that its multiples can be written exactly.
    """
    values = ties.cells.ends.T.ravel()
    gaps = np.diff(values)
    gap = gaps[gaps > 0].min(initial=np.inf)
    if not 1e-15 * np.abs(values).max() < gap < np.inf or gap < NARROWEST:
        return 0.0
    step = float(1 / np.round(1 / gap) if gap < 1 else np.round(gap))
    return step if np.abs(values / step - np.round(values / step)).max() < _OFF_LATTICE else 0.0


def rounding_edges(axis: Axis, ties: Ties) -> Floats:
    """The cells' edges once each rounded value has taken the half step on each side of it."""
    at, gaps = np.flatnonzero(~axis.wide & ~axis.atom), np.diff(ties.cells.least)
    places = np.searchsorted(ties.cells.least, axis.lower[at]).clip(max=len(gaps))
    nearby = np.concatenate([_NO_GAPS, gaps, _NO_GAPS])[places[:, None] + np.arange(2 * _NEARBY)]
    steps = np.minimum(np.sort(nearby, axis=1)[:, min(_ODD_GAPS, len(gaps) // 4)], np.ptp(axis.edges))
    down, up = np.minimum(nearby[:, _NEARBY - 1 : _NEARBY + 1].T, steps) / 2
    edges = np.append(axis.lower, axis.upper[-1])
    edges = edges_outside(edges, at, axis.lower[at] - down, axis.lower[at] + up)
    return np.asarray(np.maximum.accumulate(edges))


def heaps(axis: Axis, rows: Floats) -> Iterator[tuple[float, Floats]]:
    """The coarser steps that some of the rows were rounded to, each with those rows' share of every cell.

    `rows` has the count in each cell. The finest step is measured on the axis's rounded values alone. Unlike
    that of `step_of`, it may be any number, and the other rows need not be multiples of it.
    """
    at = np.flatnonzero(~axis.wide & ~axis.atom)
    if len(at) < 2 * _LEAST_HEAPS:
        return
    step, left = np.diff(axis.lower[at]).min(), np.ones(len(axis))
    multiples = np.round(axis.lower[at] / step)
    step = float(np.ptp(axis.lower[at]) / np.ptp(multiples))
    if np.abs(axis.lower[at] / step - multiples).max() > _OFF_LATTICE:
        return
    values = np.where(axis.wide, step / np.maximum(axis.widths, step), 1) * ~axis.atom

    def cells(wanted: Floats) -> Ints:
        places = np.searchsorted(multiples, wanted).clip(max=len(at) - 1)
        return np.where(multiples[places] == wanted, at[places], axis.cut(wanted * step)[0])

    for period, finer in _ROUNDER.items():
        if not _LEAST_HEAPS <= np.ptp(multiples) / period <= _MOST_HEAPS:
            continue
        rounder = np.arange(np.ceil(multiples[0] / period), multiples[-1] // period + 1) * period
        own, counts = cells(rounder), rows * left * values
        beside = (counts[cells(rounder + np.array([[-each], [each]]))] for each in finer)
        below, above = max(beside, key=np.sum)
        due, seen = (below + above) / 2, counts[own]
        # Signs, so that one spike or a sharp peak is not taken for a habit of rounding.
        signs = np.sign(seen - np.maximum(below, above)) + np.sign(seen - np.minimum(below, above))
        if (signs > 0).sum() >= max(_LEAST_HEAPS, 2 * (signs < 0).sum()):
            excess = np.minimum(seen - due, 3 * np.sqrt(seen + due))
            if excess.sum() > _HEAP_SIGMAS * np.sqrt((seen + due / 2).sum()) and seen.sum() > due.sum():
                share = np.zeros(len(axis))
                share[own] = left[own] * ~axis.wide[own] * (1 - due.sum() / seen.sum())
                left -= share
                yield period * step, share
