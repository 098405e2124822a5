"""How the partition of a tree histogram is grown, before it is pruned."""

import heapq
from collections.abc import Sequence

import numpy as np

from scheffe.estimators.arrays import Floats, Ints
from scheffe.estimators.compiling import compiled
from scheffe.estimators.partition_tree import Tree

MOST_LEAVES = 4096
_LEAST_ROWS = 12
"""A box with fewer rows is not cut."""
_CLEAR_GAIN = 8.0
"""If no cut gains this much log-likelihood, the box is halved in the column that depends most on the others,
so that later cuts can gain."""
_PEEK_ROWS = 4096
"""The most points of a box that are used to find that column."""
_TINY = 1e-300
"""Guards against division by zero and the logarithm of zero."""


def grown(cells: Ints, rows: Floats, edges: Sequence[Floats], most: int = MOST_LEAVES) -> Tree:
    """Grow a tree of at most `most` leaves, by cutting the heaviest box again and again.

    `cells` has shape (columns, points), `rows` is the number of rows that each point stands for, and `edges`
    has the edges of each column's cells.
    """
    size = max(map(len, edges))
    padded = np.array([np.pad(own, (0, size - len(own)), "edge") for own in edges])
    flat, nodes = cells + np.arange(len(edges))[:, None] * size, [[-1, 0, 0]]
    waiting = [(-rows.sum(), 0, np.arange(len(rows)), np.array([[0, len(own) - 1] for own in edges]).T)]
    while waiting and -waiting[0][0] >= _LEAST_ROWS and len(nodes) < 2 * most - 1:
        _, node, index, box = heapq.heappop(waiting)
        own, weights = flat.take(index, 1), rows[index]
        gain, j, cut, halves, ranks = _cuts(own, weights, padded, np.ascontiguousarray(box))
        if not cut:
            continue
        if gain < _CLEAR_GAIN:
            peek = slice(None, None, -(-len(index) // _PEEK_ROWS))
            j = int(np.where(halves, _dependences(ranks.take(own[:, peek]), weights[peek]), -1).argmax())
            cut = int(halves[j])
        nodes[node], upper = [j, cut, len(nodes)], cells[j, index] >= cut
        for side, part in enumerate((index[~upper], index[upper])):
            child = box.copy()
            child[1 - side, j] = cut
            heapq.heappush(waiting, (-rows[part].sum(), len(nodes), part, child))
            nodes.append([-1, 0, 0])
    return Tree(*np.array(nodes).T)


@compiled(error_model="numpy")
def _cuts(flat: Ints, weights: Floats, edges: Floats, box: Ints) -> tuple[float, int, int, Ints, Floats]:
    """The ways to cut a box, whose points' cells are given as places in `edges`, which has a row a column.

    Returns the greatest gain in log-likelihood, with its column and cut; each column's cut that best halves
    the rows; and each cell's mid-rank. A cut of 0 is none.
    """
    columns, size = edges.shape
    counts, ranks, halves = np.zeros(columns * size), np.zeros(columns * size), np.zeros(columns, np.int64)
    total, gain, column, cut = _TINY, -np.inf, 0, 0
    for i in range(len(weights)):
        total += weights[i]
        for j in range(columns):
            counts[flat[j, i]] += weights[i]
    for j in range(columns):
        first, past, below, least = box[0, j], box[1, j], 0.0, np.inf
        for k in range(first, past):
            if k > first:
                share = (edges[j, k] - edges[j, first]) / (edges[j, past] - edges[j, first])
                above = max(total - below, 0.0)
                own = below * np.log(below / total / (share + _TINY) + _TINY)
                own += above * np.log(above / total / (1 - share + _TINY) + _TINY)
                if own > gain:
                    gain, column, cut = own, j, k
                imbalance = abs(below / total - 0.5) + abs(share - 0.5) / 100
                if imbalance < least:
                    least, halves[j] = imbalance, k
            ranks[j * size + k] = (below + counts[j * size + k] / 2) / total
            below += counts[j * size + k]
    return gain, column, cut, halves, ranks


def _dependences(ranks: Floats, weights: Floats) -> Floats:
    """For each column, the greatest squared correlation of its ranks or their squares with another's."""
    scores = np.concatenate([ranks, (ranks - 0.5) ** 2])
    scores = (scores - (scores @ weights / weights.sum())[:, None]) * np.sqrt(weights)
    scores /= np.sqrt((scores**2).sum(axis=1, keepdims=True)) + 1e-9
    squares = ((scores @ scores.T) ** 2).reshape(2, len(ranks), 2, -1).sum(axis=(0, 2))
    return np.asarray((squares * (1 - np.eye(len(ranks)))).max(axis=1))
