"""The counting of rows that are censored or truncated, beside the first pass's own."""

from dataclasses import replace
from functools import partial

import numpy as np

from scheffe.estimators.chunk import Chunk
from scheffe.estimators.counting.cells import Cells
from scheffe.estimators.counting.lifetimes import Lifetimes
from scheffe.estimators.counting.passes import Tallying
from scheffe.estimators.counting.reduction import Mapped
from scheffe.estimators.counting.rows import Bounds
from scheffe.estimators.counting.tally import Tally
from scheffe.estimators.exact import Exact


def lifetime_tallyings(tallying: Tallying) -> list[Mapped[Chunk, Tally]]:
    """The reductions to the tallies of the usable rows that are censored, and of all their thresholds."""
    unbounded = replace(tallying, row_filter=replace(tallying.row_filter, bounds=(Bounds(),)))
    return [
        Mapped(_censored, tallying),
        Mapped(partial(_thresholds, tallying.row_filter.bounds[0]), unbounded),
    ]


def _censored(chunk: Chunk) -> Chunk:
    return _only(chunk, chunk.columns[0], False if chunk.censored is None else chunk.censored == 1)


def _thresholds(bounds: Bounds, chunk: Chunk) -> Chunk:
    if chunk.thresholds is None:
        return _only(chunk, chunk.columns[0], False)
    return _only(chunk, chunk.thresholds, bounds.holds(bounds.wrapped(chunk.columns[0])))


def _only(chunk: Chunk, column: Exact, wanted: np.ndarray | bool) -> Chunk:
    """The chunk with `column` as its one column, which is missing in the rows that are not wanted."""
    return replace(chunk, columns=(column._replace(values=np.where(wanted, column.values, np.nan)),))


def lifetimes_of(tally: Tally, censored: Tally, thresholds: Tally) -> Lifetimes:
    """The `Lifetimes` of a finished tally of all the rows and the two tallies of `lifetime_tallyings`."""

    def like(other: Tally) -> Cells:
        cells = other.marginals[0].of_groups([other.places[label] for label in tally.labels]).ordered()
        return cells.reweighted(other.weight_unit / tally.weight_unit if len(cells) else 1.0)

    return Lifetimes(tally.marginals[0], like(censored), like(thresholds))
