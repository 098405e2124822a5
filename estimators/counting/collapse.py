"""How cells are joined, so that a tally of any number of rows stays small.

The uniform collapse is that of UDDSketch (Epicoco and others 2020), on the values' own bits.
"""

import numpy as np

from scheffe.estimators.arrays import Flags, Floats, Ints
from scheffe.estimators.counting import loops
from scheffe.estimators.counting.cells import Cells, Limits
from scheffe.estimators.counting.tie_loops import LEAST_ATOM, find_ties
from scheffe.estimators.errors import InputError

MOST_CELLS = 2**24
"""Of one column, over all its groups. They take 400 MB, and several times that while they are added."""
_HEAVY_CELLS = 64
"""A cell is heavy if it holds this many times its even share of a group's rows."""
_NEIGHBOURS = 8
"""The cells on each side that set the level which a cell is compared with."""
_LEVEL_FACTOR, _ROOT_EXCESS = 1.2, 3.0
"""A cell stands out if √rows > √(1.2 × its neighbours' level) + 3. The 3 is six standard errors."""
_SHARED_ATOM = 2**-14
"""A value that is an atom in some groups is kept apart in all, if it has this share of the column's rows."""
_FEWEST_PARTS = 16
"""A cell that needs refining may keep at least this many parts."""
_MOST_LEVELS = 8
"""The most rounds of refining in one compaction."""


def to_keys(values: Floats) -> Ints:
    """Whole numbers in the order of the floats."""
    return _turned((values + 0.0).view(np.int64))


def from_keys(keys: Ints) -> Floats:
    return _turned(keys.copy()).view(np.float64)


def _turned(bits: Ints) -> Ints:
    """In place, with the order of the negative numbers reversed."""
    return np.asarray(np.bitwise_xor(bits, np.iinfo(np.int64).max, out=bits, where=bits < 0))


def _numbered(cells: Cells, exact: int, most: Ints | int) -> tuple[Ints, Ints]:
    """The joined cell that each cell goes to, and where each group's joined cells start. See `Limits`."""
    fine = np.empty((2, 0), dtype=np.int64)
    if cells.remainders is not None:
        # A remainder is within half a unit of the float's last place.
        share = cells.remainders / np.spacing(np.abs(cells.ends)) + 0.5
        fine = (share * 2.0 ** (loops.FINE_BITS - 1)).astype(np.int64)
    each = np.array(np.broadcast_to(most, len(cells.sizes)), dtype=np.int64)
    index, starts = loops.number_cells(cells.starts, to_keys(cells.ends), fine, exact, each)
    return index, starts


def collapsed(cells: Cells, limits: Limits) -> Cells:
    """The cells, joined on the fewest last bits that bring each group within the limits.

    The result depends only on the rows, however they were split and collapsed before.
    """
    joined = cells.joined(*_numbered(cells, *limits))
    if len(joined) > MOST_CELLS:
        raise InputError(
            f"The groups have more than {MOST_CELLS:,} cells in all, which is the limit: so many groups must "
            "be small. Use fewer or coarser `by` keys, or choose some groups with a `where` filter."
        )
    return joined


def needs_refining(cells: Cells, most: int) -> Flags:
    """Which of some ordered cells are wide, and heavy or well above their neighbours. They may hide an atom,
    a heap or a narrow peak."""
    if (single := cells.single).all():
        return ~single
    groups, at = cells.groups, np.arange(len(cells))
    first, past = cells.starts[groups], cells.starts[groups + 1]
    least, greatest = cells.ends
    if cells.remainders is not None:
        least, greatest = cells.ends - least[(first + past) // 2] + cells.remainders
    # A cell owns half the gap on each side, so one price or two in it give the same level.
    middle = greatest[:-1] / 2 + least[1:] / 2
    lower = np.where(at > first, np.minimum(np.append(0, middle), least), least)
    upper = np.where(at + 1 < past, np.maximum(np.append(middle, 0), greatest), greatest)
    passed = np.cumulative_sum(cells.rows, include_initial=True)
    before, after = np.maximum(at - _NEIGHBOURS, first), np.minimum(at + _NEIGHBOURS, past - 1)
    with np.errstate(all="ignore"):
        levels = np.fmax(
            (passed[at] - passed[before]) * ((upper - lower) / (lower - lower[before])),
            (passed[after + 1] - passed[at + 1]) * ((upper - lower) / (upper[after] - upper)),
        )
        stands_out = np.sqrt(cells.rows) > np.sqrt(_LEVEL_FACTOR * levels) + _ROOT_EXCESS
    return np.asarray(~single & (stands_out | (cells.rows * most > _HEAVY_CELLS * cells.totals[groups])))


def holds_shared_atom(cells: Cells) -> Flags:
    """Which of some ordered cells hold a value that is an atom in other groups. It may be too light to show
    in its own, and would then be missing when the groups are pooled."""
    tied = cells.single & (cells.rows >= LEAST_ATOM)
    if len(cells.sizes) < 2 or not tied.any():
        return np.zeros(len(cells), dtype=bool)
    atom = find_ties(cells.starts, cells.ends, cells.rows)[0][tied]
    values, index = np.unique(cells.least[tied], return_inverse=True)
    lead = np.bincount(index, np.where(atom, cells.rows[tied], -cells.rows[tied]))
    atoms = values[lead >= _SHARED_ATOM * cells.totals.sum()]
    return np.asarray(np.searchsorted(atoms, cells.least) < np.searchsorted(atoms, cells.greatest, "right"))


def compacted(cells: Cells, limits: Limits) -> Cells:
    """The collapsed cells in order, but with the finer ones kept where a collapse would swallow a heavy tie
    or make a cell that needs refining."""
    # With room for both ends of every cell, only equal cells join.
    cells = cells.joined(*_numbered(cells, 2 * len(cells), 2 * len(cells))).ordered()
    index, starts = _numbered(cells, *limits)
    if starts[-1] == len(cells):
        return cells
    groups, widths = cells.groups, cells.greatest - cells.least
    tied = cells.single & (cells.rows >= LEAST_ATOM)
    heavy = tied & (cells.rows * limits.most >= 2 * cells.totals[groups])
    heavy |= cells.single & holds_shared_atom(cells)
    for level in range(_MOST_LEVELS):
        apart = heavy | (tied & (2 * cells.rows >= np.bincount(index, cells.rows)[index]))
        # The cells on the two sides of such a tie stay apart too, so that none overlaps it.
        index, joined = _joined_by(cells, index, 2 * np.cumsum(apart) - apart)
        # Cells as wide as the one that they join have nothing finer to show.
        finer = 2 * np.bincount(index, cells.rows * widths) <= joined.rows * (joined.greatest - joined.least)
        wanted = needs_refining(joined, limits.most) & finer & (np.bincount(index) > 1)
        if not wanted.any() or level == _MOST_LEVELS - 1:
            break
        inside = np.flatnonzero(wanted[index])
        inside = inside[np.argsort(index[inside], kind="stable")]
        parts = cells.take(inside, np.cumulative_sum(np.bincount(index)[wanted], include_initial=True))
        shares = (joined.rows / cells.totals[joined.groups])[wanted]
        most = np.clip(2 * shares * limits.most, _FEWEST_PARTS, limits.most).astype(np.int64)
        index[inside] = len(joined) + _numbered(parts, 0, most)[0]
    return joined


def _joined_by(cells: Cells, first: Ints, second: Ints) -> tuple[Ints, Cells]:
    """Join the cells that agree in both `first` and `second`. No two groups share a number in `first`.

    Returns each cell's place among the joined cells, and the joined cells in order.
    """
    keys = first * (int(second[-1]) + 1) + second
    # Neighbours mostly join, so sorting one cell of each run is much less work.
    new = np.append(True, keys[1:] != keys[:-1])
    _, leaders, numbers = np.unique(keys[new], return_index=True, return_inverse=True)
    by_place = np.argsort(leaders)
    index = np.argsort(by_place)[numbers][np.cumsum(new) - 1]
    joined = cells.joined(index, np.searchsorted(np.flatnonzero(new)[leaders[by_place]], cells.starts))
    order = joined.order()
    return np.argsort(order)[index], joined.take(order, joined.starts)
