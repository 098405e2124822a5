"""The adaptive histogram of one to three columns, whose cuts are edges of the grid."""

import numpy as np

from scheffe.estimators.arrays import Floats, totals
from scheffe.estimators.axis import along
from scheffe.estimators.methods.task import Draft, Task
from scheffe.estimators.partition_tree import chosen_cuts, tree_name
from scheffe.estimators.selection.sample import Sample, Verdict
from scheffe.estimators.tree_growth import grown

_CELLS = {1: 2048, 2: 256, 3: 64}
"""The most cells an axis, by the number of columns."""
_LEAVES, _QUICK_LEAVES = 4096, 128
"""The most leaves that a tree is grown to: in a full search, and in a quick one."""


def tree(task: Task) -> Draft:
    return task.on_samples(_verdict, _CELLS, sloped=False)


def _verdict(sample: Sample, quick: bool) -> Verdict:
    """Three folds grow the partition and the fourth prunes it. All four then fill it."""
    cells = np.array(np.nonzero(sample.mass))
    training, held = (
        sample.rows * own[tuple(cells)] for own in (sample.folds[1:].sum(axis=0), sample.folds[0])
    )
    partition = grown(cells, training, sample.edges, _QUICK_LEAVES if quick else _LEAVES)
    leaves, volumes = partition.leaves_of(cells), partition.volume_shares(sample.edges)
    training, held = (partition.totals(totals(leaves, own, len(volumes))) for own in (training, held))
    kept = chosen_cuts(partition, training, held, volumes)
    pruned, nodes = partition.pruned(kept)
    boxes = pruned.boxes(sample.mass.shape)
    leaves = pruned.leaves_of(np.indices(sample.mass.shape).reshape(sample.dimension, -1))
    mass: Floats = partition.masses(training + held, volumes, kept)[nodes][leaves].reshape(sample.mass.shape)
    for j, edges in enumerate(sample.edges):
        sides = edges[boxes[1, leaves, j]] - edges[boxes[0, leaves, j]]
        mass *= along(np.diff(edges), j, mass.ndim) / sides.reshape(mass.shape)
    return Verdict(mass, tree_name(kept), parameters={"leaves": int(kept.sum()) + 1})
