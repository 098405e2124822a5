"""The joint counts of several columns: counted in a second pass, or moved from other grids in a merge."""

from dataclasses import dataclass, replace

import numpy as np

from scheffe.estimators.arrays import Floats, Ints
from scheffe.estimators.axis import along
from scheffe.estimators.counting import pour_loops
from scheffe.estimators.counting.cells import Cells
from scheffe.estimators.counting.counter import Counting, check_counted
from scheffe.estimators.counting.grid import Grid, Joint, fold_generator
from scheffe.estimators.counting.reduction import Accumulator, Together
from scheffe.estimators.counting.rows import Rows
from scheffe.estimators.masses import margin

_PRODUCT_ROWS = 2**14
"""About this many of a group's rows are enough to tell whether its columns are collinear."""
_WAITING_BATCHES = 16
"""A large batch gives only a few of those rows, so this many batches are summed at once."""
_SINGULAR = 1e-6
"""They are if the least singular value is under this share of the greatest."""
_ROWS_PER_COLUMN = 4
"""Fewer rows than this may lie on a line by chance."""


@dataclass(frozen=True)
class _Products:
    """The reduction to the sums of products of the columns and a constant, over every so many rows."""

    centres: Floats
    spreads: Floats
    stride: int

    def start(self) -> Accumulator[Rows, Floats]:
        sums, waiting = np.zeros((len(self.centres) + 1,) * 2), list[Floats]()

        def add(rows: Rows) -> None:
            waiting.append(np.array([x[:: self.stride] for x in rows.values]))
            if len(waiting) == _WAITING_BATCHES:
                finish()

        def finish() -> Floats:
            if waiting:
                values = (np.hstack(waiting).T - self.centres) / self.spreads
                # Scaling each row keeps the rank, and stops one far row from hiding the scatter of the rest.
                scaled = np.column_stack([values, np.ones(len(values))])
                scaled /= np.abs(scaled).max(axis=1, keepdims=True)
                sums[...] += np.einsum("ij,ik->jk", scaled, scaled)
                waiting.clear()
            return sums

        return Accumulator(add, finish)

    def merge(self, first: Floats, second: Floats) -> Floats:
        return first + second


def joint_counting(grid: Grid, marginals: list[Cells], small: bool) -> Together[Rows]:
    """The reduction of one group's rows to what `counted_joint` takes. Its marginals are on its scales."""
    starts = tuple(np.append(least, greatest[-1]) for least, greatest in grid.enclosures)
    centres = np.array([np.quantile(m.least, 0.5, weights=m.rows, method="inverted_cdf") for m in marginals])
    spreads = [
        np.average(np.abs(m.least - c), weights=m.rows) or 1.0
        for m, c in zip(marginals, centres, strict=True)
    ]
    products = _Products(centres, np.array(spreads), max(int(marginals[0].rows.sum()) // _PRODUCT_ROWS, 1))
    return Together([Counting(starts, len(marginals[0].sums) > 1, small), products])


def counted_joint(grid: Grid, rows: float, sums: Floats, products: Floats) -> Joint:
    """A group's joint counts, from the summary of `joint_counting`."""
    check_counted(sums, rows)
    varying = np.flatnonzero(np.diag(products))
    norms = np.sqrt(np.diag(products)[varying])
    squares = np.linalg.eigvalsh(products[np.ix_(varying, varying)] / np.outer(norms, norms))
    enough = (
        len(varying) > 2 and np.count_nonzero(sums[0]) > 1 and rows >= _ROWS_PER_COLUMN * (len(varying) - 1)
    )
    return Joint(replace(grid, collinear=float(enough and squares[0] < _SINGULAR**2 * squares[-1])), sums)


def moved(joint: Joint, marginals: list[Cells], shifts: Floats, grid: Grid, onto: Joint, seed: int) -> Joint:
    """The counts of `onto` plus those of `joint`, which is on another grid.

    `grid` is the grid of `onto` as it was first laid. The `marginals` are those of the rows of `joint`, on
    the scales of `onto`, and adding the `shifts` takes the grid of `joint` to those scales.

    A cell that spans several new ones is split at random, in the shares that its column's own tally shows. So
    the marginals stay right, and only the dependence within that cell is lost.
    """
    sums, rng, enclosures = joint.sums, fold_generator(joint.sums[0].astype(np.int64), seed, purpose=2), []
    for j, (cells, shift) in enumerate(zip(marginals, shifts, strict=True)):
        new = grid.enclosures[j][0]
        sources, targets, shares = _pieces(joint.grid.axes[j].starts[:-1] + shift, new, cells)
        sums = _split(sums, j + 1, sources, targets, shares, len(new), rng)
        held, own = margin(joint.sums[0], j)[sources] > 0, onto.grid.enclosures[j].copy()
        old = joint.grid.enclosures[j] + shift
        old = np.nextafter(old, [[-np.inf], [np.inf]]) if shift else old
        np.minimum.at(own[0], targets[held], np.maximum(old[0, sources[held]], cells.least.min()))
        np.maximum.at(own[1], targets[held], np.minimum(old[1, sources[held]], cells.greatest.max()))
        enclosures.append(own)
    rows = np.array([each.sums[0].sum() for each in (joint, onto)])
    collinear = float(np.average([joint.grid.collinear, onto.grid.collinear], weights=rows))
    return Joint(replace(onto.grid, enclosures=tuple(enclosures), collinear=collinear), onto.sums + sums)


def _pieces(old: Floats, new: Floats, cells: Cells) -> tuple[Ints, Ints, Floats]:
    """How old cells are shared out between new ones, both given by their starts: from, to, and rows."""
    starts = np.union1d(old, new)
    onto = np.array([0, len(starts)])
    rows = pour_loops.pour_rows(cells.starts, cells.ends, cells.sums, onto, starts, np.empty((2, 0)))[0]
    sources, targets = (np.maximum(np.searchsorted(each, starts, "right") - 1, 0) for each in (old, new))
    # The tally's own cells have widths too, so an old cell may seem empty. It then goes where it starts.
    unseen = np.flatnonzero(np.bincount(sources, rows, len(old)) == 0)
    sources = np.append(sources[rows > 0], unseen)
    targets = np.append(targets[rows > 0], np.maximum(np.searchsorted(new, old[unseen], "right") - 1, 0))
    order = np.argsort(sources, kind="stable")
    return sources[order], targets[order], np.append(rows[rows > 0], np.ones(len(unseen)))[order]


def _split(
    sums: Floats, j: int, sources: Ints, targets: Ints, shares: Floats, size: int, rng: np.random.Generator
) -> Floats:
    """Sums moved along axis j. Each source's rows go to its targets by a multinomial draw."""
    sums = np.ascontiguousarray(np.moveaxis(sums, j, 0))
    left, out = sums[:, 0].astype(np.int64), np.zeros((size, *sums.shape[1:]))
    per_row = sums / np.maximum(sums[:, :1], 1)
    ranks = np.arange(len(sources)) - np.searchsorted(sources, sources)
    remaining = np.bincount(sources, shares)
    for rank in range(ranks.max() + 1):
        own = ranks == rank
        chances = np.minimum(shares[own] / remaining[sources[own]], 1)
        drawn = rng.binomial(left[sources[own]], along(chances, 0, left.ndim))
        left[sources[own]] -= drawn
        remaining[sources[own]] -= shares[own]
        np.add.at(out, targets[own], per_row[sources[own]] * drawn[:, None])
    return np.ascontiguousarray(np.moveaxis(out, 0, j))


def blur(mass: Floats, grid: Grid) -> float:
    """What moving counts between grids may have cost an estimate, in L1: how far it moves when the other
    columns' law in each cell is averaged over the cells that its rows may have come from."""
    distances = []
    for j, (axis, (least, greatest)) in enumerate(zip(grid.axes, grid.enclosures, strict=True)):
        own, at = np.moveaxis(mass, j, 0).reshape(len(axis), -1), np.arange(len(axis))
        first = np.minimum(np.searchsorted(axis.centres, least), at)
        past = np.maximum(np.searchsorted(axis.centres, greatest, "right"), at + 1)
        wider = np.flatnonzero(past - first > 1)
        passed = np.cumulative_sum(own, axis=0, include_initial=True)
        window = passed[past[wider]] - passed[first[wider]]
        shares = window / np.maximum(window.sum(axis=1, keepdims=True), np.finfo(float).tiny)
        distances.append(np.abs(own[wider] - shares * own[wider].sum(axis=1, keepdims=True)).sum())
    return float(np.linalg.norm(distances))
