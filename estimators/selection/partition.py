"""A histogram whose edges go where the density changes, for laws that are flat in pieces."""

from itertools import pairwise

import numpy as np

from scheffe.estimators.arrays import Floats, Ints
from scheffe.estimators.compiling import compiled
from scheffe.estimators.selection.cross_validation import CrossValidation
from scheffe.estimators.selection.histograms import flatten
from scheffe.estimators.selection.sample import Candidate

_EDGES = 160
"""How many edges the dynamic programme chooses among. Its time grows as the square of this."""
_QUICK_EDGES = 40
"""How many it chooses among when quick."""
_EDGES_PER_CUT = 4
"""A partition is a candidate only if it keeps at most one in this many of those edges."""
_SWEEPS = 2
"""How many times each chosen edge is moved to its best place."""
_LEAST_PENALTY_ROWS = 8
"""The penalty counts at least this many rows, so that it does not vanish for a tiny sample."""
_TINY = 1e-300
"""Guards against the logarithm of zero."""


@compiled(error_model="numpy")
def _likelihood(passed: Floats, edges: Floats, start: int, end: int) -> float:
    """The log-likelihood of a row that one bin adds. `passed` is the cdf at the edges."""
    mass = passed[end] - passed[start]
    return float(mass * (np.log(max(mass, _TINY)) - np.log(edges[end] - edges[start])))


@compiled()
def _best_starts(passed: Floats, edges: Floats, penalty: float) -> Ints:
    """For each edge, where the last bin starts in the best histogram that ends there."""
    best, starts = np.empty(len(edges)), np.empty(len(edges), np.int64)
    for end in range(len(edges)):
        best[end], starts[end] = -np.inf if end else 0.0, 0
        for start in range(end):
            total = best[start] + (_likelihood(passed, edges, start, end) - penalty)
            if total > best[end]:
                best[end], starts[end] = total, start
    return starts


@compiled()
def _best_cut(passed: Floats, edges: Floats, start: int, end: int, penalty: float) -> int:
    """The best edge to cut a bin at, or 0 if none gains more than the penalty."""
    best, found = _likelihood(passed, edges, start, end) + penalty, 0
    for cut in range(start + 1, end):
        total = _likelihood(passed, edges, start, cut) + _likelihood(passed, edges, cut, end)
        if total > best:
            best, found = total, cut
    return found


def partition(edges: Floats, mass: Floats, rows: float, most: int = _EDGES) -> Ints:
    """The indices in `edges` of the best histogram's bin edges, with both ends.

    The best has the greatest log-likelihood, less a penalty of log(rows) for each bin.

    Dynamic programming (Jackson and others 2005) chooses among about `most` edges. Then each moves to the
    best of all the edges between its neighbours, and is dropped if it no longer gains more than the penalty.
    """
    edges, passed = np.array(edges, dtype=float), np.cumulative_sum(mass, include_initial=True)
    penalty = np.log(max(rows, _LEAST_PENALTY_ROWS)) / rows
    offered = np.unique(np.linspace(0, len(mass), most).round().astype(np.int64))
    previous, path = _best_starts(passed[offered], edges[offered], penalty), [len(offered) - 1]
    while path[-1]:
        path.append(int(previous[path[-1]]))
    cuts = offered[path[::-1]].tolist()

    def split(start: int, end: int) -> list[int]:
        return [cut] if (cut := _best_cut(passed, edges, start, end, penalty)) else []

    cuts = sorted({*cuts, *(cut for start, end in pairwise(cuts) for cut in split(start, end))})
    for _ in range(_SWEEPS):
        settled = [0]
        for end in cuts[2:]:
            settled += split(settled[-1], end)
        cuts = [*settled, len(mass)]
    return np.array(cuts)


def enter_partition(validation: CrossValidation, quick: bool = False) -> None:
    """Enter the histogram that `partition` finds for one column, if it has more than one bin but not many."""
    sample = validation.sample
    if sample.dimension > 1 or sample.periodic:
        return
    most = _QUICK_EDGES if quick else _EDGES
    cuts = partition(sample.edges[0], sample.mass, sample.rows, most)

    def fit(stack: Floats, rows: float) -> Floats:
        each = [partition(sample.edges[0], mass, rows, most)[:-1] for mass in stack]
        return np.concatenate(
            [flatten(m[None], sample.widths, [s]) for m, s in zip(stack, each, strict=True)]
        )

    # With many bins it is a staircase under a smooth curve, which the smooth candidates fit better.
    if 2 < len(cuts) <= most // _EDGES_PER_CUT:
        name = f"histogram on an adaptive partition of {len(cuts) - 1} bins"
        validation.enter(Candidate("histogram", name, fit, len(cuts), angular=True))
