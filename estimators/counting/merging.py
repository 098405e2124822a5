"""Tallies of different rows, added up with no rows read."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.counting.cells import Limits
from scheffe.estimators.counting.collapse import compacted
from scheffe.estimators.counting.grid import Joint
from scheffe.estimators.counting.gridded import Pool, lay_grid
from scheffe.estimators.counting.joint import moved
from scheffe.estimators.counting.lifetimes import Lifetimes, completed
from scheffe.estimators.counting.origins import with_origins
from scheffe.estimators.counting.passes import pooled
from scheffe.estimators.counting.tally import Tally
from scheffe.estimators.labels import (
    MOST_GROUPS,
    MOST_JOINT_GROUPS,
    Label,
    Spellings,
    in_order,
    text_keys,
    with_text,
)

_WAITING_CELLS = 2**19
"""Tallies wait to be added until they have this many cells. Memory stays flat, and a tie that is rare in
each of them can still show in their sum."""


class _Largest(NamedTuple):
    """The joint grid of a group's largest part. The merged grid builds on it, if it has half the rows."""

    rows: float
    edges: list[Floats]
    origins: Floats


def most_groups(columns: int) -> int:
    """The limit on the number of groups."""
    return MOST_GROUPS if columns == 1 else MOST_JOINT_GROUPS


def merged(parts: Callable[[], Iterable[Tally]], seed: int, spellings: Spellings, width: int = 1) -> Tally:
    """The tally of all the rows of some others with the same columns. Groups with one label are pooled,
    and a key that is text in any of them becomes text in all.

    `parts` gives the tallies one at a time. With several columns it is called twice, since the joint counts
    move to grids that are laid from all the marginals. `width` is as for `Tallying`.
    """
    held: list[Tally] = []
    largest: dict[Label, _Largest] = {}
    for part in parts():
        for label, joint, rows, origins in zip(
            part.labels, part.joints, part.rows, part.origins, strict=False
        ):
            if joint is not None and (label not in largest or rows > largest[label].rows):
                largest[label] = _Largest(rows, [axis.edges for axis in joint.grid.axes], origins)
        held.append(replace(part, joints=()))
        sizes = [len(each.marginals[0]) for each in held]
        if sum(sizes[1:]) > max(_WAITING_CELLS, sizes[0]):
            held = [_added(held, spellings, width)]
    total = with_origins(sorted_by_label(_added(held, spellings, width)))
    return total if len(total.columns) == 1 else _with_joints(total, parts(), largest, seed, spellings)


def sorted_by_label(tally: Tally) -> Tally:
    return tally.of_groups([tally.places[label] for label in in_order(tally.labels)])


def _added(tallies: list[Tally], spellings: Spellings, width: int) -> Tally:
    """The sum of some tallies' marginals, compacted. It has no joint counts and no origins."""
    # The last part has the types and the bounds that hold all so far.
    columns, as_text = tallies[-1].columns, set[int]().union(*(text_keys(each.labels) for each in tallies))
    parts = [
        replace(
            each,
            columns=columns,
            row_filter=tallies[-1].row_filter,
            labels=with_text(each.labels, as_text, spellings),
            marginals=tuple(
                replace(cells, remainders=None) if column.spelled else cells
                for column, cells in zip(columns, each.marginals, strict=True)
            ),
        )
        for each in tallies
    ]
    both = pooled(parts, most_groups(len(columns)))
    limits = Limits.for_groups(len(both.labels) * width)
    if both.lifetimes is not None:
        return with_lifetimes(both, both.lifetimes.each(lambda cells: compacted(cells, limits)))
    return replace(both, marginals=tuple(compacted(cells, limits) for cells in both.marginals))


def with_lifetimes(tally: Tally, lifetimes: Lifetimes) -> Tally:
    """The tally of rows that are censored or truncated."""
    return replace(tally, marginals=(completed(lifetimes),), lifetimes=lifetimes)


def _with_joints(
    total: Tally, parts: Iterable[Tally], largest: dict[Label, _Largest], seed: int, spellings: Spellings
) -> Tally:
    """The merged tally, with a new grid for each group and every part's joint counts moved onto it."""
    pool, fields, as_text = Pool.of(total), len(total.marginals[0].sums), text_keys(total.labels)
    grids = {}
    for label, most in zip(with_text(largest, as_text, spellings), largest.values(), strict=True):
        g = total.places[label]
        earlier = [
            edges + shift for edges, shift in zip(most.edges, most.origins - total.origins[g], strict=True)
        ]
        grids[g] = lay_grid(total.of_groups([g]), pool, earlier if 2 * most.rows >= total.rows[g] else ())
    joints = {g: Joint(grid, np.zeros((fields, *grid.shape))) for g, grid in grids.items()}
    for part in parts:
        labels = with_text(part.labels, as_text, spellings)
        for own, joint in enumerate(part.joints):
            if joint is not None:
                g = total.places[labels[own]]
                group = replace(part.of_groups([own]), origins=total.origins[[g]])
                factors = (part.weight_unit / total.weight_unit) ** np.arange(len(joint.sums))
                joint = Joint(joint.grid, (joint.sums.T * factors).T)
                marginals = [group.scaled(j) for j in range(len(total.columns))]
                joints[g] = moved(
                    joint, marginals, part.origins[own] - total.origins[g], grids[g], joints[g], seed
                )
    return replace(total, joints=tuple(map(joints.get, range(len(total.labels)))))
