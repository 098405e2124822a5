"""The fine, uneven cells that a group is estimated on, laid out from its tally."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from scheffe.estimators.arrays import Flags, Floats
from scheffe.estimators.axis import NARROWEST, Axis, distinct_edges, edges_outside, resolution
from scheffe.estimators.counting.cells import Cells
from scheffe.estimators.counting.grid import MOST_CELLS, Rounding
from scheffe.estimators.counting.ties import Ties
from scheffe.estimators.errors import InputError

_AXIS_CELLS = {1: 20_000, 2: 1200, 3: 150}
"""The most cells on an axis, by the number of columns."""
_FEWEST_CELLS = {1: 1280, 2: 10}
"""Many groups share `MOST_CELLS`, down to this many cells an axis."""
_QUANTILES = {1: (16, 4096), 2: (32, 256), 3: (12, 56)}
"""The fewest and the most edges at quantiles."""
_EVEN_CELLS = {1: 256, 2: 48, 3: 16}
"""No cell is wider than the axis over this."""
_GROWTHS = (1.5, 2.0, 3.0, 8.0, 64.0)
"""The factors by which widths may grow into a wide cell. The first that fits is taken."""
_JUMP = 2.5
"""A cell is graded if it is wider than its neighbour by more than this plus the growth."""
_MOST_PARTS = 4
"""With few distinct values, each cell is cut into up to this many even parts."""
_OUTERMOST = 4
"""The cells at each end that show the gap between rows there."""
_LIGHT = 2**-11
"""Edges keep out of overlapping cells of the tally, unless together they hold over this share of the rows."""


class Budget(NamedTuple):
    """How many cells of each kind an axis gets."""

    quantiles: int
    even: int
    cells: int
    """For the whole axis, points and all."""


def cells_per_axis(columns: int, groups: int) -> int:
    """The most cells that one axis of one group's grid may have."""
    cells = min(int((MOST_CELLS / groups) ** (1 / columns)), _AXIS_CELLS[min(columns, 3)])
    if columns > 1 and cells < _FEWEST_CELLS[2]:
        raise InputError(
            f"{groups:,} groups in {columns} columns do not fit in a tally of {MOST_CELLS:,} cells. "
            "Use fewer columns, or choose some groups with a `where` filter."
        )
    return max(cells, _FEWEST_CELLS[min(columns, 2)])


def most_points(columns: int, groups: int) -> int:
    """The atoms and rounded values that get cells of their own. Each also cuts a cell and adds an edge."""
    return cells_per_axis(columns, groups) // 5


def budget_for(rows: float, columns: int, groups: int) -> Budget:
    """The budget of one axis, for a group of `rows` rows that is one of `groups`."""
    cells, d = cells_per_axis(columns, groups), min(columns, 3)
    quantiles = np.clip({1: rows / 16, 2: rows**0.5, 3: 1.3 * rows ** (1 / columns)}[d], *_QUANTILES[d])
    return Budget(min(int(quantiles), cells // 2), min(_EVEN_CELLS[d], cells // 8), cells)


def lay_axis(
    ties: Ties,
    bounds: tuple[float, float],
    periodic: bool,
    budget: Budget,
    joint: bool,
    earlier: Floats | None = None,
    limits: tuple[float, float] = (-np.inf, np.inf),
) -> tuple[Axis, Rounding, Floats]:
    """One group's cells in one column, their rounding, and the least and greatest value in each.

    The counts on a `joint` grid may later move to another, so its edges are round binary numbers, which the
    grids of like rows mostly share. It keeps the edges of an `earlier` grid if there is room, or each of a
    long run of updates would blur the old rows a little more. It ends within `limits`, those of the
    column's type.
    """
    cells, point, integer = ties.cells, ties.point, bool(ties.integer[0])
    points, atoms, rounded = cells.least[point], cells.least[point & ties.atom], point & ~ties.atom
    start, end = bounds if periodic else np.clip(_ends(ties, bounds, atoms, rounded), *limits).tolist()
    declared = [bound for bound in bounds if np.isfinite(bound)] if start < end else []
    fixed = np.concatenate([[start, end, *declared], points])
    marks = [*ties.reach[:, rounded], np.zeros(1)]
    if rounded.any() and integer:
        # The counts then put no probability past the last value, though the smooth density may.
        marks.append(np.array([cells.least[0] - 0.5, cells.greatest.max() + 0.5]))
    room = budget.cells - 2 * len(fixed) - len(np.unique(np.concatenate(marks)))
    edges = _refine(
        _quantile_edges(cells.where(~ties.atom), start, end, budget.quantiles), budget, max(room, 2)
    )
    edges = _between_values(_rounded(edges) if joint else edges, ties)
    edges = _between_cells(np.concatenate([edges, *marks]), cells)
    if earlier is not None and len(kept := _with_earlier(edges, earlier)) <= budget.cells - 2 * len(fixed):
        edges = kept
    if integer:
        edges = np.where(np.isin(np.round(edges), cells.least[rounded]), edges, np.floor(edges) + 0.5)
    edges = _without_slivers(distinct_edges(edges[(edges > start) & (edges < end)], fixed), fixed)
    axis = replace(Axis.of(edges, points, atoms, integer), periodic=periodic)
    lower, upper, own = axis.lower.copy(), axis.upper.copy(), ~axis.wide & ~axis.atom
    beyond = end - start if periodic else 0.0
    lower[own] = np.maximum(ties.reach[0, rounded], start - beyond)
    upper[own] = np.minimum(ties.reach[1, rounded], end + beyond)
    return (
        axis,
        Rounding(lower, upper, bool(ties.lattice[0])),
        catchments(axis, ties.spellings[:, point], ties),
    )


def _without_slivers(edges: Floats, fixed: Floats) -> Floats:
    """The edges, without any that is not `fixed` and differs from its neighbour only in its last digits.

    Two ways to the middle between two values may differ so. A cell between them would have a density that
    is all rounding error.
    """
    gaps = np.diff(edges)
    sliver = (gaps[1:-1] < 1e-6 * np.minimum(gaps[:-2], gaps[2:])) & (
        gaps[1:-1] < 1e-13 * np.abs(edges[1:-2])
    )
    later = np.flatnonzero(sliver) + 2
    spare = later - np.isin(edges[later], fixed)
    return np.delete(edges, spare[~np.isin(edges[spare], fixed)])


def catchments(axis: Axis, spellings: Floats, ties: Ties | None = None) -> Floats:
    """Of shape (2, cells): the least and greatest value that is counted in each cell.

    `spellings`, of shape (2, points), has the least and greatest float that stands for each point, and the
    point's cell takes all between them. With `ties`, the end cells also reach the outermost rows.
    """
    points = np.flatnonzero(~axis.wide)
    starts = edges_outside(axis.starts, points, spellings[0], np.nextafter(spellings[1], np.inf))
    if ties is not None:
        starts[0] = min(starts[0], ties.spellings.min())
        starts[-1] = max(starts[-1], np.nextafter(ties.spellings.max(), np.inf))
    return np.array([starts[:-1], np.nextafter(starts[1:], -np.inf)])


def repeats(ties: Ties) -> float:
    """The mean number of rows equal to a row, from the single values that are not points."""
    counts = ties.cells.rows[ties.cells.single & ~ties.point]
    return float(counts @ counts / counts.sum()) if len(counts) else np.inf if ties.point.all() else 1.0


def _ends(ties: Ties, bounds: tuple[float, float], atoms: Floats, rounded: Flags) -> tuple[float, float]:
    """Where an axis starts and ends.

    That is about one gap between rows past the extremes, but not past an atom, zero or a declared bound.
    """
    cells, integer, ends = ties.cells, bool(ties.integer[0]), []
    least, greatest = cells.least[0], cells.greatest.max()
    for side, sign, extreme in ((0, -1, least), (1, 1, greatest)):
        bound = 0.0 if sign * extreme <= 0 and least < greatest and sign * bounds[side] > 0 else bounds[side]
        inward, counts = (each[::-sign][:_OUTERMOST] for each in (cells.ends[side], cells.rows))
        gap = abs(inward[-1] - extreme) / max(counts[:-1].sum(), 1)
        gap = max(gap, 0.5 if integer else 0.0, float(resolution(np.array(extreme))))
        end = sign * max(sign * extreme + gap, (sign * ties.reach[side, rounded]).max(initial=-np.inf))
        if extreme in atoms:
            end = extreme
        elif sign * (bound - end) < 2 * gap:
            # Joined spellings, or a coarse scale, may put a row a hair outside its bound.
            end = sign * max(sign * bound, sign * extreme)
        elif integer:
            end = sign * (np.ceil(sign * end - 0.5) + 0.5)
        ends.append(float(end))
    return ends[0], ends[1]


def _quantile_edges(cells: Cells, start: float, end: float, count: int) -> Floats:
    """Edges at the quantiles sin²(πi/2G), since cells of equal mass are too coarse in the tails."""
    inner = np.empty(0)
    if len(cells) > 1:
        order = np.argsort(cells.ends.mean(axis=0), kind="stable")
        (least, greatest), passed = cells.ends[:, order], np.cumsum(cells.rows[order])
        levels = np.sin(np.pi * np.arange(1, count) / (2 * count)) ** 2
        index = np.minimum(np.searchsorted(passed, levels * passed[-1]), len(cells) - 2)
        inner = greatest[index] + (least[index + 1] - greatest[index]) / 2
    inner = np.where(np.abs(inner) < NARROWEST, 0.0, inner)
    return distinct_edges(np.concatenate([[start, end], inner[(inner > start) & (inner < end)]]))


def _refine(edges: Floats, budget: Budget, room: int) -> Floats:
    """Grade the cells' widths, cut the widest evenly, and stay within the room for edges."""
    if len(edges) < 2:
        return edges
    # Few distinct values cannot place as many quantiles as the rows deserve.
    parts = min(budget.quantiles // (2 * len(edges)), _MOST_PARTS)
    for growth in _GROWTHS:
        graded = _grade(edges, growth)
        if len(graded) <= min(room - budget.even, 2 * budget.quantiles + 8 * budget.even):
            break
    pieces = np.maximum(np.ceil(np.diff(graded) / (edges[-1] - edges[0]) * budget.even), max(parts, 1))
    passed = np.cumulative_sum(pieces, include_initial=True)
    cut = np.interp(np.arange(passed[-1] + 1), passed, graded)
    return cut[:: -(-len(cut) // room)]


def _grade(edges: Floats, growth: float) -> Floats:
    """Split each cell far wider than a neighbour, in widths that grow away from it.

    That resolves tails, poles and gaps in any unit.
    """
    widths = np.diff(edges)
    added = [edges]
    for sign, origin, beside in ((1, edges[1:-1], widths[:-1]), (-1, edges[1:-1], widths[1:])):
        own = widths[1:] if sign > 0 else widths[:-1]
        for i in np.flatnonzero(own > (_JUMP + growth) * beside):
            steps = np.arange(1, (np.log(own[i]) - np.log(beside[i])) / np.log(growth) + 1)
            # Two factors, since their product alone can overflow.
            offsets = np.cumsum(beside[i] * growth ** (steps / 2) * growth ** (steps / 2))
            added.append(origin[i] + sign * offsets[offsets < own[i] / 2])
    return distinct_edges(np.concatenate(added))


def _rounded(edges: Floats) -> Floats:
    """Move each inner edge to the roundest binary number within a third of the way to its neighbours."""
    if len(edges := np.unique(edges)) < 3:
        return edges
    low, high = edges[1:-1] - np.diff(edges)[:-1] / 3, edges[1:-1] + np.diff(edges)[1:] / 3
    unit = np.ldexp(1.0, np.frexp(high - low)[1])
    coarse, fine = (np.ceil(low / each) * each for each in (unit, unit / 2))
    return np.asarray(np.where(coarse <= high, coarse, fine) + 0.0)


def _with_earlier(edges: Floats, earlier: Floats) -> Floats:
    """The earlier edges, and the new ones wherever those are more than twice as close."""
    edges = np.setdiff1d(edges, earlier)
    cells = np.searchsorted(earlier, edges)
    return np.append(earlier, edges[np.bincount(cells)[cells] > 2])


def _between_values(edges: Floats, ties: Ties) -> Floats:
    """Move each edge that falls between two tied values to the middle, unless both are points.

    A cell's width then matches the values that it holds, which would otherwise show as a comb.
    """
    values, tied = ties.cells.least, ties.tied
    if len(values) < 2:
        return edges
    right = np.clip(np.searchsorted(values, edges), 1, len(values) - 1)
    left = right - 1
    gap, reach = values[right] - values[left], ties.reach[1, left] - values[left]
    snap = tied[left] & tied[right] & ~(ties.point[left] & ties.point[right]) & (gap <= 4 * reach)
    return np.where(snap & (edges > values[left]) & (edges <= values[right]), values[left] + gap / 2, edges)


def _between_cells(edges: Floats, cells: Cells) -> Floats:
    """Move each edge that falls within a cell of the tally to the gap beside it, so that counts are exact."""
    reached = np.maximum.accumulate(cells.greatest)
    first = np.flatnonzero(np.append(True, cells.least[1:] > reached[:-1]))
    least, greatest = cells.least[first], reached[np.append(first[1:], len(cells)) - 1]
    alone = np.diff(first, append=len(cells)) == 1
    movable = alone | (np.add.reduceat(cells.rows, first) <= _LIGHT * cells.totals[0])
    gaps = np.concatenate([[np.inf], least[1:] - greatest[:-1], [np.inf]])
    at = np.maximum(np.searchsorted(least, edges) - 1, 0)
    low, high, width = least[at], greatest[at], (greatest - least)[at]
    below = low - np.minimum(gaps[at], width) / 2
    above = high + np.minimum(gaps[at + 1], width) / 2
    # Halfway between two neighbouring floats is one of them, and a cell holds its lower edge.
    below = np.where(below > low - gaps[at], below, low)
    moved = np.where(edges - low < high - edges, below, np.maximum(above, np.nextafter(high, np.inf)))
    return np.where(movable[at] & (low < edges) & (edges <= high), moved, edges)
