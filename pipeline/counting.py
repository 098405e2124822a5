"""The passes that make a tally.

One counts the cells, further ones refine any heavy cell, and clusters and joint counts take one each.
"""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from scheffe.estimators.arrays import Flags
from scheffe.estimators.chunk import Chunk
from scheffe.estimators.counting.cells import Cells, Limits
from scheffe.estimators.counting.collapse import compacted, holds_shared_atom, needs_refining
from scheffe.estimators.counting.grid import Grid
from scheffe.estimators.counting.gridded import Pool, lay_grid
from scheffe.estimators.counting.incomplete import lifetime_tallyings, lifetimes_of
from scheffe.estimators.counting.joint import counted_joint, joint_counting
from scheffe.estimators.counting.merging import most_groups, sorted_by_label, with_lifetimes
from scheffe.estimators.counting.origins import with_origins
from scheffe.estimators.counting.passes import OverRows, Reader, Refining, Tallying
from scheffe.estimators.counting.reduction import EachGroup, Reduction, Together, changed_source
from scheffe.estimators.counting.rows import LARGEST, RowFilter, Rows
from scheffe.estimators.counting.tally import Tally
from scheffe.estimators.dependence.clusters import ClusterCounting, with_clusters
from scheffe.estimators.dependence.order import Ordering, with_order
from scheffe.estimators.errors import InputError
from scheffe.estimators.labels import MOST_COPULA_GROUPS
from scheffe.estimators.methods.auto import is_quick
from scheffe.estimators.words import counted
from scheffe.pipeline.execution.reducing import reduce
from scheffe.pipeline.settings import Reading
from scheffe.storage.sources.source import Source

_log = logging.getLogger("scheffe")

_MOST_REFINEMENTS = 3
"""The most passes that are spent on refining heavy cells."""
_MOST_REFINED = 2**13
"""The heaviest cells that one pass refines, in each column. Each may become a thousand."""
_REFINED_AGAIN = 2**-14
"""After the first time, a cell is worth a pass only with this share of its group's rows."""
Pass = Callable[[Mapping[int, Reduction[Chunk, Any]]], Sequence[Any]]
"""Runs a reduction for each of some tallies, by their numbers, in one pass, and gives their summaries."""


def count(source: Source, row_filter: RowFilter, reading: Reading, gridded: bool = True) -> Tally:
    """Count a source's usable rows into a tally, which may turn out empty.

    Without `gridded` the tally is for a copula, and has no joint counts.
    """
    d = len(source.columns)
    most, width = (most_groups(d), 1) if gridded else (MOST_COPULA_GROUPS, d)
    tallying = Tallying(source.columns, row_filter, most, width)
    incomplete, ordering = reading.incomplete != (None, None), Ordering(d, bool(source.by))
    if incomplete and d > 1:
        raise InputError(f"`censored` and `truncated` are for one column, and there are {d}.")
    reductions: list[Reduction[Chunk, Any]] = [tallying]
    if incomplete:
        reductions += lifetime_tallyings(tallying)
    if reading.ordered:
        reductions.append(ordering)
    tally, *others = reduce(Together[Chunk](reductions), source, "tally")
    if (largest := too_large(tally)) is not None:
        raise InputError(
            f"The source holds {largest} If it stands for a missing value, "
            "leave it out with `lower` or `upper`."
        )
    if reading.ordered:
        order = ordering.measured(others.pop(), tally.places.__getitem__, len(tally.labels))
        tally = with_order(tally, order, range(d))
    (tally,) = finished([tally], lambda each: [reduce(each[0], source, "refine")], width)
    if reading.cluster is not None and tally.filled:
        _log.info("Reading the rows again, to measure their clusters.")
        tally = with_clusters(
            tally, reduce(OverRows(Reader.of(tally), ClusterCounting.of(tally)), source, "clusters")
        )
    if incomplete:
        return with_lifetimes(tally, lifetimes_of(tally, *others))
    return _with_joints(tally, source) if gridded and d > 1 and tally.filled else tally


def too_large(tally: Tally) -> str | None:
    """The end of an error message about a value too large to use, or `None` if there is none."""
    largest = max(np.abs(cells.ends).max(initial=0) for cells in tally.marginals)
    return f"a value of magnitude {largest:g}, and the limit is {LARGEST:g}." if largest > LARGEST else None


def finished(tallies: Sequence[Tally], run: Pass, width: int = 1) -> list[Tally]:
    """Finish the tallies of a first pass: sort them, refine their cells with `run`, and set their origins.

    A cell is refined if it may hide an atom, a heap or a narrow peak. `width` is as for `Tallying`.
    """
    ordered = [
        replace(each, marginals=tuple(map(Cells.ordered, each.marginals)))
        for each in map(sorted_by_label, tallies)
    ]
    limits = [Limits.for_groups(len(each.labels) * width) for each in ordered]
    current, unsettled = list(ordered), list(range(len(ordered)))
    for done in range(_MOST_REFINEMENTS):
        wanted = {
            k: [_to_refine(cells, limits[k], _REFINED_AGAIN if done else 0) for cells in current[k].marginals]
            for k in unsettled
        }
        if not (unsettled := [k for k, own in wanted.items() if any(map(np.any, own))]):
            break
        summaries = run({k: _refining(current[k], wanted[k], len(unsettled)) for k in unsettled})
        for k, finer in zip(unsettled, summaries, strict=True):
            current[k] = _with_finer(current[k], wanted[k], finer)
    return [with_origins(_compacted(*each)) for each in zip(ordered, current, limits, strict=True)]


def _compacted(original: Tally, refined: Tally, limits: Limits) -> Tally:
    """The refined tally, with each column that was refined compacted to fit the limits again."""
    marginals = tuple(
        before if after is before else compacted(after, limits)
        for before, after in zip(original.marginals, refined.marginals, strict=True)
    )
    return replace(refined, marginals=marginals)


def _refining(tally: Tally, wanted: Sequence[Flags], width: int) -> Reduction[Chunk, list[Cells]]:
    refinings = [
        Refining(j, tally.marginals[j].where(own), width) for j, own in enumerate(wanted) if own.any()
    ]
    for each in refinings:
        name, heavy = tally.columns[each.column].name, counted(len(each.cells), "heavy cell")
        _log.info('Reading the rows again, to look for an atom or a narrow peak in %s of "%s".', heavy, name)
    return OverRows(Reader.of(tally, scaled=False), Together[Rows](refinings))


def _with_finer(tally: Tally, wanted: Sequence[Flags], summaries: Sequence[Cells]) -> Tally:
    marginals, groups = list(tally.marginals), len(tally.labels)
    for j, finer in zip((j for j, own in enumerate(wanted) if own.any()), summaries, strict=True):
        heavy = marginals[j].where(wanted[j])
        if not np.array_equal(finer.totals, heavy.rows):
            raise changed_source()
        parts = [(marginals[j].where(~wanted[j]), np.arange(groups)), (finer, heavy.groups)]
        marginals[j] = Cells.pooled(parts, groups).ordered()
    return replace(tally, marginals=tuple(marginals))


def _to_refine(cells: Cells, limits: Limits, least_share: float) -> Flags:
    """Which cells the next pass should refine."""
    if not (wide := ~cells.single).any():
        return wide
    wanted = needs_refining(cells, limits.most) | (wide & holds_shared_atom(cells))
    wanted &= cells.rows >= least_share * np.repeat(cells.totals, cells.sizes)
    # A pass finds a row's cell by its float alone, which two cells of large integers or times may share.
    shared = np.flatnonzero((cells.least[1:] == cells.greatest[:-1]) & (np.diff(cells.groups) == 0))
    wanted[shared] = wanted[shared + 1] = False
    places = np.flatnonzero(wanted)
    wanted[places[np.argsort(-cells.rows[places], kind="stable")[_MOST_REFINED:]]] = False
    return wanted


def _with_joints(tally: Tally, source: Source) -> Tally:
    """The tally, with each group's rows counted on the grid that its own marginals give."""
    pool, grids, reductions = Pool.of(tally), dict[int, Grid](), {}
    for g in tally.filled:
        group = tally.of_groups([g])
        grids[g] = lay_grid(group, pool)
        reductions[g] = joint_counting(
            grids[g], [group.scaled(j) for j in range(len(tally.columns))], is_quick(pool)
        )
    _log.info("Reading the rows again, to count the columns together.")
    summaries = reduce(OverRows(Reader.of(tally), EachGroup(reductions)), source, "joint tally")
    joints = {g: counted_joint(grid, tally.rows[g], *summaries[g]) for g, grid in grids.items()}
    return replace(tally, joints=tuple(map(joints.get, range(len(tally.labels)))))
