"""The adaptive histogram of the ranks, as a copula."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from scheffe.estimators.arrays import Floats, Ints, totals
from scheffe.estimators.multivariate.ranks import Knots, RankedRows, Ranks, Warp, middles
from scheffe.estimators.multivariate.work import Entrant, Search, Setting, Summed, noise_of
from scheffe.estimators.partition_tree import Tree, chosen_cuts, tree_name
from scheffe.estimators.tree_growth import MOST_LEAVES, grown

_CELLS = 64
"""Each column's ranks are cut into about this many cells, on whose edges the tree's cuts fall."""
_ROWS_PER_LEAF = 32
"""The tree is grown on at most this many rows for each leaf that it may have."""
_RAKING_ROUNDS = 12
_TINY = 1e-300


@dataclass(frozen=True, eq=False)
class TreeCopula:
    """A `Copula`. It is flat in each box on the scales of `warps`, which make its marginals uniform."""

    tree: Tree
    masses: Floats
    """Every node's probability."""
    warps: tuple[Warp, ...]

    @classmethod
    def raked(cls, tree: Tree, masses: Floats, grid: tuple[Knots, ...]) -> "TreeCopula":
        """The copula of a tree's masses, by iterative proportional fitting of each column in turn."""
        leaves, scales = tree.columns < 0, [own.at for own in grid]
        boxes, mass = tree.boxes([len(own) for own in grid])[:, leaves], masses[leaves]
        for _ in range(_RAKING_ROUNDS):
            for j, knots in enumerate(grid):
                (first, past), before = boxes[:, :, j], scales[j]
                heights = mass / (before[past] - before[first])
                within = (first[:, None] <= np.arange(len(knots))) & (np.arange(len(knots)) < past[:, None])
                widths = np.diff(knots.at) / (heights @ within + _TINY)
                widths = np.maximum(widths, 1e-13 * widths.sum())
                scales[j] = np.cumulative_sum(widths / widths.sum(), include_initial=True)
                mass = heights * (scales[j][past] - scales[j][first])
                mass /= mass.sum()
        own = np.zeros(len(masses))
        own[leaves] = mass
        return cls(tree, tree.totals(own), tuple(map(Warp, grid, scales)))

    @cached_property
    def _boxes(self) -> Floats:
        """Each node's lower and upper corner on the scales, of shape (2, nodes, columns)."""
        boxes = self.tree.boxes([len(own.knots) for own in self.warps])
        return np.stack([own.values[boxes[..., j]] for j, own in enumerate(self.warps)], axis=-1)

    def log_density(self, ranks: Ranks) -> Floats:
        cells = _cells(tuple(own.knots for own in self.warps), [middles(own) for own in ranks])
        logs = np.log(self.masses + _TINY) - np.log(self._boxes[1] - self._boxes[0]).sum(axis=1)
        return np.asarray(
            logs[self.tree.leaves_of(cells)]
            + sum(own.log_slopes[at] for own, at in zip(self.warps, cells, strict=True))
        )

    def draw(self, within: Ranks, uniforms: Floats) -> tuple[Floats, Floats]:
        """Walk down from the root, by the children's probabilities where the box meets both."""
        tree = self.tree
        lower, upper = (
            np.array([warp(own[end])[0] for warp, own in zip(self.warps, within, strict=True)])
            for end in (0, -1)
        )
        count = lower.shape[1]
        nodes, rows, weights = np.zeros(count, np.int64), np.arange(count), np.ones(count)
        chances = uniforms[-1].copy()
        while len(rows := rows[tree.columns[nodes[rows]] >= 0]):
            at = nodes[rows]
            low, j = tree.children[at], tree.columns[at]
            cut, share = self._boxes[1, low, j], self.masses[low] / (self.masses[at] + _TINY)
            only_upper, only_lower = lower[j, rows] >= cut, upper[j, rows] <= cut
            side = only_upper | (~only_lower & (chances[rows] >= share))
            chosen, forced = np.where(side, 1 - share, share), only_upper | only_lower
            weights[rows] *= np.where(forced, chosen, 1)
            chances[rows] = np.where(forced, chances[rows], (chances[rows] - side * share) / (chosen + _TINY))
            nodes[rows] = low + side
        return self._in_leaves(within, nodes, (lower, upper), uniforms, weights)

    def _in_leaves(
        self, within: Ranks, nodes: Ints, ends: tuple[Floats, Floats], uniforms: Floats, weights: Floats
    ) -> tuple[Floats, Floats]:
        """A uniform point in the part of each box that is in its leaf, and its final weight."""
        (start, end), (lower, upper) = self._boxes[:, nodes].transpose(0, 2, 1), ends
        points = np.empty(lower.shape)
        for j, (warp, own) in enumerate(zip(self.warps, within, strict=True)):
            least = np.maximum(lower[j], start[j])
            span = (np.minimum(upper[j], end[j]) - least).clip(0)
            slopes = warp.slopes[warp.knots.cells(own[0])]
            weights *= np.where(own[-1] > own[0], span, slopes) / (end[j] - start[j])
            points[j] = warp.inverse(least + span * uniforms[j]).clip(own[0], own[-1])
        return points, weights


def _cells(grid: tuple[Knots, ...], points: list[Floats]) -> Ints:
    return np.array([knots.cells(own) for knots, own in zip(grid, points, strict=True)], dtype=np.int64)


def _cells_of(grid: tuple[Knots, ...], rows: RankedRows) -> Ints:
    return _cells(grid, [rows.jittered(j) for j in range(len(grid))])


def _grown(setting: Setting, grid: tuple[Knots, ...], most: int) -> Tree:
    rows = setting.training(_ROWS_PER_LEAF * most)
    weights = rows.weights * (rows.equal_rows / setting.design_effect / rows.weights.sum())
    return grown(_cells_of(grid, rows), weights, [own.at for own in grid], most)


def _counts(tree: Tree, grid: tuple[Knots, ...], rows: RankedRows) -> Floats:
    """Of shape (2, nodes): each leaf's weight of training rows, and of held-out ones."""
    nodes = tree.leaves_of(_cells_of(grid, rows)) + rows.held * len(tree.columns)
    return totals(nodes, rows.weights, 2 * len(tree.columns)).reshape(2, -1)


def _fitted(tree: Tree, grid: tuple[Knots, ...], counts: Floats, rows: float) -> Entrant:
    """The tree as a candidate: pruned on the held-out counts, and raked to uniform marginals."""
    training, held = map(tree.totals, counts * (rows / counts.sum()))
    volumes = tree.volume_shares([own.at for own in grid])
    kept = chosen_cuts(tree, training, held, volumes)
    pruned, nodes = tree.pruned(kept)
    final, trial = (
        TreeCopula.raked(pruned, tree.masses(own, volumes, kept)[nodes], grid)
        for own in (training + held, training)
    )
    return Entrant(tree_name(kept), final, trial, noise_of(kept.sum(), rows))


def tree(setting: Setting, most: int = MOST_LEAVES) -> Search[Entrant]:
    """The search for a tree of at most `most` leaves. It is grown on the sample, and counts all the rows."""
    grid = tuple(own.grid(_CELLS)[0] for own in setting.steps)
    (partition,) = yield [partial(_grown, setting, grid, most)]
    (counts,) = yield [Summed(partial(_counts, partition, grid))]
    (entrant,) = yield [partial(_fitted, partition, grid, counts, setting.rows)]
    return entrant  # type: ignore[no-any-return]
