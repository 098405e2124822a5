"""The masses that one column's probabilities come from: between its curve and its counts."""

from collections.abc import Sequence

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.selection.calibration import calibrated
from scheffe.estimators.selection.extension import Extended
from scheffe.estimators.selection.shrinkage import shrunk

_SHIFTS, _QUICK_SHIFTS = 6, 1
"""How many shifts of its splits `shrunk` averages over: in a full search, and in a quick one."""


def recorded_masses(columns: Sequence[Extended], quick: bool) -> list[tuple[Floats, float]]:
    """Each column's masses, between its curve and its counts, and the error that the counts bring."""
    masses = [
        _counts_and_tails(each) if each.keeps_counts else on_points(each.smooth, 0, each) for each in columns
    ]
    errors = np.array(
        [np.sqrt(2 / np.pi * each.shares[1]) @ each.inner if each.keeps_counts else 0.0 for each in columns]
    )
    wanted = [
        k
        for k, each in enumerate(columns)
        if masses[k] @ each.inner and not each.keeps_counts and not (quick and each.catchments is None)
    ]
    if wanted:
        curves, sums = [masses[k][columns[k].inner] for k in wanted], []
        for k in wanted:
            shares, squares = columns[k].shares[:, columns[k].inner]
            sums.append([shares / shares.sum(), squares / shares.sum() ** 2])
        starts = np.cumulative_sum([len(each) for each in curves], include_initial=True)
        flat = np.concatenate([each / each.sum() for each in curves])
        rounded = np.array([columns[k].catchments is not None for k in wanted])
        moved, noises = shrunk(starts, flat, np.hstack(sums), rounded, _QUICK_SHIFTS if quick else _SHIFTS)
        for k, curve, own, noise in zip(wanted, curves, np.split(moved, starts[1:-1]), noises, strict=True):
            if noise:
                masses[k], errors[k] = masses[k].copy(), noise * curve.sum()
                masses[k][columns[k].inner] = own * curve.sum() / own.sum()
    return [
        (
            calibrated(
                mass, column.shares[0], column.shares[1], column.axis.atom, column.catchments is not None
            ),
            error,
        )
        for mass, column, error in zip(masses, columns, errors.tolist(), strict=True)
    ]


def on_points(mass: Floats, j: int, column: Extended) -> Floats:
    """The masses along axis j, with each rounded value given the smooth mass that rounds to it.

    At an end with no tail, the mass past the last row goes to that row's cell.
    """
    if column.catchments is None:
        return mass
    axis, lines = column.axis, np.moveaxis(mass, j, -1)
    edges, places = column.catchments.copy(), np.flatnonzero(column.shares[0])
    if column.tails[0] is None:
        edges[: places[0] + 1] = -np.inf
    if column.tails[1] is None:
        edges[places[-1] + 1 :] = np.inf
    at, wide = np.interp(edges, axis.edges, np.arange(len(axis.edges))), lines[..., axis.wide]
    cell = np.minimum(at.astype(int), wide.shape[-1] - 1)
    # Sums from the nearer end keep the digits of a thin tail.
    part = wide[..., cell] * (at - cell)
    below = np.cumulative_sum(wide, axis=-1, include_initial=True)[..., cell] + part
    above = np.cumsum(wide[..., ::-1], axis=-1)[..., ::-1][..., cell] - part
    moved = np.where(below[..., 1:] < above[..., 1:], np.diff(below), -np.diff(above)).clip(0)
    return np.asarray(np.moveaxis(moved + lines * axis.atom, -1, j))


def _counts_and_tails(column: Extended) -> Floats:
    """The counted shares from the first row to the last, scaled to leave room for the smooth tails."""
    tails = on_points(column.smooth, 0, column) * ~(column.inner | column.axis.atom)
    counted = column.shares[0] * column.inner
    free = 1 - column.shares[0] @ column.axis.atom - tails.sum()
    return np.asarray(tails + column.shares[0] * column.axis.atom + counted * (free / counted.sum()))
