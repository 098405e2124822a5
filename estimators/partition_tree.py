"""A histogram on a sparse binary partition, pruned by the minimum-distance rule (Sainudiin and Teng 2019)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from scheffe.estimators.arrays import Flags, Floats, Ints

_PRIOR_ROWS = 1.0
"""Each cut has so many imagined rows, which are shared by volume."""
_PENALTIES = (1.0, 1.5, 2.2, 3.3, 5.0, 8.0, 14.0, 30.0, 100.0, np.inf)
"""The log-likelihood that a cut must pay, in each of the prunings that compete."""


@dataclass(frozen=True, eq=False)
class Tree:
    """Boxes of a grid's cells. The root is node 0, and a node comes after its parent."""

    columns: Ints
    """The column that each node cuts, or −1 for a leaf."""
    cuts: Ints
    """The first cell of its upper child."""
    children: Ints
    """Its lower child. The upper one is the next node."""

    def leaves_of(self, cells: Ints) -> Ints:
        """The leaf that each row is in, from the rows' cells, of shape (columns, rows)."""
        nodes, rows = np.zeros(cells.shape[1], np.int64), np.arange(cells.shape[1])
        while len(rows := rows[self.columns[nodes[rows]] >= 0]):
            at = nodes[rows]
            nodes[rows] = self.children[at] + (cells[self.columns[at], rows] >= self.cuts[at])
        return nodes

    @cached_property
    def _levels(self) -> list[Ints]:
        """The nodes that are cut, by depth."""
        found, nodes = [], np.zeros(1, np.int64)
        while len(nodes := nodes[self.columns[nodes] >= 0]):
            found.append(nodes)
            nodes = np.append(self.children[nodes], self.children[nodes] + 1)
        return found

    def boxes(self, sizes: Sequence[int]) -> Ints:
        """Of shape (2, nodes, columns): each node's first cells, and those past its last."""
        boxes = np.zeros((2, len(self.columns), len(sizes)), np.int64)
        boxes[1, 0] = sizes
        for nodes in self._levels:
            low, columns = self.children[nodes], self.columns[nodes]
            boxes[:, low] = boxes[:, low + 1] = boxes[:, nodes]
            boxes[1, low, columns] = boxes[0, low + 1, columns] = self.cuts[nodes]
        return boxes

    def totals(self, sums: Floats) -> Floats:
        """Each node's sum, from the leaves'."""
        totals = sums.copy()
        for nodes in reversed(self._levels):
            totals[nodes] = totals[self.children[nodes]] + totals[self.children[nodes] + 1]
        return totals

    def volume_shares(self, edges: Sequence[Floats]) -> Floats:
        """For each node that is cut, its lower child's share of its volume."""
        boxes, shares = self.boxes([len(own) - 1 for own in edges]), np.zeros(len(self.columns))
        for j, own in enumerate(edges):
            at = self.columns == j
            start = own[boxes[0, at, j]]
            shares[at] = (own[self.cuts[at]] - start) / (own[boxes[1, at, j]] - start)
        return shares

    def paying(self, rows: Floats, volumes: Floats, penalty: float) -> Flags:
        """Which cuts to keep, for the greatest log-likelihood less `penalty` for each cut.

        `rows` has the rows in every node, and `volumes` is from `volume_shares`.
        """
        worth, kept = np.zeros(len(rows)), np.zeros(len(rows), dtype=bool)
        for nodes in reversed(self._levels):
            low = self.children[nodes]
            own = _gains(rows[low], rows[low + 1], volumes[nodes]) + worth[low] + worth[low + 1] - penalty
            worth[nodes], kept[nodes] = own.clip(0), own > 0
        for nodes in self._levels:
            kept[self.children[nodes]] &= kept[nodes]
            kept[self.children[nodes] + 1] &= kept[nodes]
        return kept

    def masses(self, rows: Floats, volumes: Floats, kept: Flags) -> Floats:
        """Every node's probability. A cut that is not kept shares its node's by volume."""
        masses = np.ones(len(rows))
        for nodes in self._levels:
            low = self.children[nodes]
            counted = (rows[low] + _PRIOR_ROWS * volumes[nodes]) / (rows[nodes] + _PRIOR_ROWS)
            masses[low] = masses[nodes] * np.where(kept[nodes], counted, volumes[nodes])
            masses[low + 1] = masses[nodes] - masses[low]
        return masses

    def pruned(self, kept: Flags) -> tuple["Tree", Ints]:
        """The tree with only the `kept` cuts, and the number that each of its nodes has in this one."""
        nodes = np.sort(np.concatenate([[0], self.children[kept], self.children[kept] + 1]))
        own = replace(self, columns=np.where(kept, self.columns, -1)[nodes], cuts=self.cuts[nodes])
        return replace(own, children=np.searchsorted(nodes, self.children[nodes])), nodes


def _gains(lower: Floats, upper: Floats, share: Floats) -> Floats:
    """The log-likelihood that a cut adds, from the rows on each side and the lower side's share of volume."""
    total, tiny = lower + upper + 1e-300, 1e-300
    return np.asarray(
        lower * np.log(lower / total / (share + tiny) + tiny)
        + upper * np.log(upper / total / (1 - share + tiny) + tiny)
    )


def chosen_cuts(tree: Tree, training: Floats, held: Floats, volumes: Floats) -> Flags:
    """Which cuts to keep: those of the pruning nearest to the held-out rows on the prunings' Scheffé sets.

    Of prunings that tie, the likeliest wins. `training` and `held` have the rows in every node.
    """
    # It loads compiled loops, which a stored estimate does without.
    from scheffe.estimators.selection.cross_validation import Scoreboard

    board, leaves = Scoreboard(), tree.columns < 0
    tried = [tree.paying(training, volumes, each) for each in _PENALTIES]
    fits = [tree.masses(training, volumes, kept)[leaves] for kept in tried]
    for fit in fits:
        board.add(fit - held[leaves] / max(held[0], 1e-300))
    tied = np.array(board.scores) <= min(board.scores) + 2 / np.sqrt(max(held[0], 1))
    return tried[int(np.where(tied, np.log(np.array(fits) + 1e-300) @ held[leaves], -np.inf).argmax())]


def tree_name(kept: Flags) -> str:
    return f"tree of {kept.sum() + 1:,} boxes" if kept.any() else "tree of one box"
