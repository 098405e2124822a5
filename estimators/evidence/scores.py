"""Estimates against rows that they were not fitted to."""

from collections.abc import Sequence

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.axis import Axis
from scheffe.estimators.counting.grid import Counts
from scheffe.estimators.density import Density
from scheffe.estimators.masses import regrid
from scheffe.estimators.selection.cross_validation import Scoreboard
from scheffe.estimators.selection.sample import Verdict
from scheffe.estimators.selection.strata import stratified

_CELLS = dict.fromkeys(range(1, 7), 5000)
"""The most cells an axis that held-out rows are scored on, for each number of columns."""


def scheffe_scores(densities: Sequence[Density], held_out: Counts) -> list[float]:
    """Each density's minimum-distance score, against rows whose rounding is undone as the densities' is."""
    unsmoothed = stratified(
        held_out, lambda sample, quick: Verdict(sample.mass, ""), quick=False, cells=_CELLS, sloped=False
    )
    target, board = unsmoothed.density, Scoreboard()
    for density in densities:
        mass = regrid(density.smooth, density.axes, target.axes, density.sloped)
        board.add(np.append(mass - target.smooth, 1 - mass.sum()))
    return board.scores


def log_score(density: Density, axes: tuple[Axis, ...], shares: Floats) -> tuple[float | None, float]:
    """The mean log density of the rows inside the support, and the share of the rows outside it.

    The rows are counted on cells that cover the density's. A row on an atom scores the log of its mass.
    """
    covered = density.on(axes)
    logs = np.log(np.maximum(covered.smooth, 1e-300))
    inside = covered.smooth > 0
    for j, axis in enumerate(axes):
        widths = np.moveaxis(
            np.broadcast_to(np.where(axis.wide, axis.widths, 1), np.moveaxis(logs, j, -1).shape), -1, j
        )
        logs = logs - np.log(widths)
        # A rounded value has the density of the cell beside it.
        rounded = np.flatnonzero(~axis.wide & ~axis.atom)
        for array in (logs, inside):
            line = np.moveaxis(array, j, 0)
            line[rounded] = np.maximum(line[rounded - 1], line[rounded + 1])
    within = shares[inside].sum()
    return float(shares[inside] @ logs[inside] / within) if within else None, float(shares[~inside].sum())
