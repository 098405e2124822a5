"""Where the scale of large integers and of times starts, so that float64 keeps their differences."""

from dataclasses import replace

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.column import Column
from scheffe.estimators.counting.cells import Cells
from scheffe.estimators.counting.tally import Tally
from scheffe.estimators.exact import Exact

_PLAIN = 2**52
"""Smaller integers need no origin."""
_CANDIDATES = (0.5, 0.25, 0.75, 0.0, 1.0)
"""The quantiles of the cells that are tried as origins, the preferred one first."""


def with_origins(tally: Tally) -> Tally:
    """The tally with an origin for each column that needs one, and for each group far from that."""
    columns, origins = [], np.zeros((len(tally.labels), len(tally.columns)))
    for j, (column, cells) in enumerate(zip(tally.columns, tally.marginals, strict=True)):
        # The first file's type may be narrower than another's.
        if column.limits and np.any(
            (cells.ends < float(column.limits[0])) | (cells.ends > float(column.limits[1]))
        ):
            column = replace(column, limits=None)
        large = column.kind == "integer" and np.abs(cells.ends).max(initial=0) >= _PLAIN
        if len(cells) and (large or column.kind == "timestamp"):
            origins[:, j] = shared = _best(cells, column)
            for g in np.flatnonzero(cells.by_group(np.add, _losses(cells, column, shared), 0.0)).tolist():
                origins[g, j] = _best(cells.of_groups([g]), column)
            columns.append(replace(column, origin=int(shared)))
        else:
            columns.append(replace(column, origin=0))
    return replace(tally, columns=tuple(columns), origins=origins)


def _best(cells: Cells, column: Column) -> float:
    """The origin, among a few quantiles of the cells, at which rounding to float64 loses the least."""
    candidates = np.floor(np.quantile(cells.least, _CANDIDATES, method="lower"))
    if column.kind == "integer":
        candidates = np.append(np.where(np.abs(candidates) < _PLAIN, 0, candidates), 0)
    best, least = 0.0, np.inf
    for origin in dict.fromkeys(candidates.tolist()):
        if (loss := _losses(cells, column, origin).sum()) < least:
            best, least = origin, loss
        if not least:
            break
    return best


def _losses(cells: Cells, column: Column, origin: float) -> Floats:
    """For each cell: its rows, times the rounding of its ends over the distance to the next cell, up to 1."""
    below, above = replace(column, origin=int(origin)).enclosing(Exact(cells.ends, cells.remainders))
    steps = np.abs(np.diff(cells.least) + np.diff(cells.all_remainders[0]))
    nearest = np.minimum(np.append(np.inf, steps), np.append(steps, np.inf)).clip(column.tick, _PLAIN)
    return np.asarray(cells.rows * np.minimum((above - below).max(axis=0) / nearest, 1))
