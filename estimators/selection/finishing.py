"""The last steps of `auto`: tails for each column, and the masses that probabilities come from."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from scheffe.estimators.arrays import Flags, Floats
from scheffe.estimators.axis import Axis
from scheffe.estimators.counting.lattices import catchment_edges, step_of
from scheffe.estimators.counting.ties import Ties
from scheffe.estimators.density import Density
from scheffe.estimators.design_effect import DesignEffect
from scheffe.estimators.fit import Fit
from scheffe.estimators.masses import margin
from scheffe.estimators.selection.calibration import calibrated
from scheffe.estimators.selection.copulas import raked
from scheffe.estimators.selection.joint_counts import towards_counts
from scheffe.estimators.selection.shrinkage import shrunk
from scheffe.estimators.selection.tails import joined, upper_tail
from scheffe.estimators.tail import Tail

_SHIFTS, _QUICK_SHIFTS = 6, 1
_STRIDES = {1: (1, 3), 2: (2, 13), 3: (6, 13)}
"""By the number of columns, how many of a tail's depths go to a cell: in a full search, and in a quick
one."""
_FEW_VALUES = 32
"""A column of so few values, which all repeat, need not be smooth at all. It keeps its counts, and has no
tails."""
_CROWDED = 1000
"""So does one whose typical value has this many rows, though it has tails. Smoothing would gain nothing that
matters, and users hold the answers against an exact count."""
_TAIL_NOISE = 0.5
"""The standard error of a tail's density, over that density."""
_PROFILE_ROWS = 2
"""Past one column's body, the others are distributed as in its outermost so many rows' worth of that."""


class Observed(NamedTuple):
    """One group's rows in one column."""

    ties: Ties
    limits: tuple[float, float] | None
    """What no value can pass, or `None` for a periodic column."""
    effect: DesignEffect
    beyond: Floats
    """The three sums of any rows that are censored past all others. They are not in the ties."""


class _Column(NamedTuple):
    """One column's estimate with its tails. Arrays have an entry for each cell of the longer axis."""

    axis: Axis
    tails: tuple[Tail | None, Tail | None]
    added: tuple[int, int]
    weight: Floats
    smooth: Floats
    catchments: Floats | None
    """For a rounded column, the edges of the values that round into each cell."""
    shares: Floats
    """Of shape (2, cells): the rows' shares of the weight, and the sums of their squares."""
    inner: Flags
    """The cells from the first row to the last, without the atoms."""
    keeps_counts: bool


def finished(
    fits: Sequence[Fit], sums: Sequence[Floats], observed: Sequence[Observed], quick: bool
) -> list[Fit]:
    """The fits of one column in some groups, from their smooth masses and the `sums` in their cells."""
    columns = [
        _with_tails(fit.density.axes[0], fit.density.smooth, own, rows, _STRIDES[1][quick])
        for fit, own, rows in zip(fits, sums, observed, strict=True)
    ]
    found = []
    for fit, rows, column, (mass, error) in zip(
        fits, observed, columns, _recorded(columns, quick), strict=True
    ):
        rounded, counts = column.catchments is not None, _padded(fit.counts, column.added)
        counts[len(counts) - max(column.added[1], 1)] += round(rows.beyond[0])
        recorded = None if mass is column.smooth else mass
        density = Density((column.axis,), column.smooth, recorded, True, recorded is not None and not rounded)
        assert fit.noise is not None
        noise = np.hypot(_padded(fit.noise, column.added), _TAIL_NOISE * column.weight * column.smooth)
        found.append(
            replace(
                fit, density=density, counts=counts, noise=noise, tails=(column.tails,), counted_error=error
            )
        )
    return found


def finished_joint(fit: Fit, sums: Floats, observed: Sequence[Observed], quick: bool) -> Fit:
    """The fit of several columns, whose marginals are finished as if each were alone."""
    smooth, d = fit.density.smooth, len(observed)
    columns = [
        _with_tails(
            axis, margin(smooth, j), np.array([margin(each, j) for each in sums]), rows, _STRIDES[d][quick]
        )
        for j, (axis, rows) in enumerate(zip(fit.density.axes, observed, strict=True))
    ]
    for j, column in enumerate(columns):
        smooth = _with_margin(smooth, j, column, _PROFILE_ROWS / fit.rows)
    if any(any(column.tails) for column in columns):
        smooth = raked(smooth, [column.smooth for column in columns], spare=0.0)
    added, recorded = [column.added for column in columns], None
    masses, errors = zip(*_recorded(columns, quick), strict=True)
    if rounded := any(column.catchments is not None for column in columns):
        recorded = np.pad(sums[min(1, len(sums) - 1)], added)
        recorded /= recorded.sum()
        if not all(column.keeps_counts and not any(column.tails) for column in columns):
            curve = smooth
            for j, column in enumerate(columns):
                curve = _on_points(curve, j, column)
            recorded = raked(
                towards_counts(curve, recorded, _within_rows(columns), 1 / columns[0].shares[1].sum()), masses
            )
    elif any(mass is not column.smooth for mass, column in zip(masses, columns, strict=True)):
        recorded = raked(smooth, masses)
    assert fit.noise is not None
    return replace(
        fit,
        density=Density(
            tuple(column.axis for column in columns),
            smooth,
            recorded,
            True,
            recorded is not None and not rounded,
        ),
        counts=np.pad(fit.counts, added),
        noise=np.pad(fit.noise, added),
        tails=tuple(column.tails for column in columns),
        counted_error=float(np.linalg.norm(errors)),
    )


def _padded(array: np.ndarray, added: tuple[int, int]) -> np.ndarray:
    """As `np.pad` along the last axis, in a tenth of its time."""
    found = np.zeros((*array.shape[:-1], array.shape[-1] + sum(added)), array.dtype)
    found[..., added[0] : added[0] + array.shape[-1]] = array
    return found


def _is_discrete(ties: Ties) -> bool:
    return len(ties.cells) <= _FEW_VALUES and bool(ties.point.all() and ties.cells.rows.min() > 1)


def _tails(reach: tuple[float, float], rows: Observed) -> tuple[Tail | None, Tail | None]:
    """None where the rows end on an atom, or so near a limit that the body reaches it."""
    ties, free = rows.ties, ~rows.ties.atom
    if rows.limits is None or not free.any() or (_is_discrete(ties) and not rows.beyond.any()):
        return None, None
    sums, ends = np.broadcast_to(ties.cells.sums, (3, len(free))), ties.reach.compress(free, 1)
    total, sums, (lower, upper) = float(sums[1].sum() + rows.beyond[1]), sums.compress(free, 1), rows.limits
    left, right, effect = None, None, rows.effect.fine
    if free[0] and reach[0] > lower:
        left = upper_tail(-ends[::-1, ::-1], sums[:, ::-1], total, -lower, effect, np.zeros(3))
    if rows.beyond.any() or (free[-1] and reach[1] < upper):
        right = upper_tail(ends, sums, total, upper, effect, rows.beyond)
    return left, right


def _with_tails(axis: Axis, smooth: Floats, sums: Floats, rows: Observed, stride: int) -> _Column:
    first, last = np.flatnonzero(smooth + sums[0])[[0, -1]].tolist()
    rounded, tails = axis.rounded, _tails((axis.lower[first], axis.upper[last]), rows)
    axis = replace(axis, step=step_of(rows.ties)) if rounded else axis
    weights, squares = (sums[min(k, len(sums) - 1)] for k in (1, 2))
    total, added, weight = weights.sum() + rows.beyond[1], (0, 0), np.zeros(len(axis))
    smooth, shares = smooth * (weights.sum() / total), np.array([weights / total, squares / total**2])
    if any(tails):
        axis, added, mass, weight = joined(axis, (first, last), tails, stride)
        smooth, shares = _padded(smooth, added) * (1 - weight) + mass * weight, _padded(shares, added)
    held, inner = np.flatnonzero(shares[0]), ~axis.atom
    inner[: held[0]] = inner[held[-1] + 1 :] = False
    if rows.beyond.any():
        past = slice(-max(added[1], 1), None)
        spread = (smooth[past] + 1e-300) / (smooth[past] + 1e-300).sum()
        shares[:, past] += np.outer(rows.beyond[1:] / [total, total**2], spread)
        smooth[past] = shares[0, past] if added[1] else smooth[past] + rows.beyond[1] / total
    if free := smooth @ ~axis.atom:
        smooth = np.where(axis.atom, smooth, smooth * (shares[0] @ ~axis.atom / free))
    catchments = catchment_edges(axis, rows.ties) if rounded else None
    crowded = (shares[0] * ~axis.wide * ~axis.atom) @ shares[0] >= _CROWDED * shares[1].sum()
    return _Column(
        axis,
        tails,
        added,
        weight,
        smooth,
        catchments,
        shares,
        inner,
        rounded and (crowded or _is_discrete(rows.ties)),
    )


def _on_points(mass: Floats, j: int, column: _Column) -> Floats:
    """The masses with each rounded value's own part of the curve on it. With no tail, none is past the
    rows."""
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


def _counts_and_tails(column: _Column) -> Floats:
    tails = _on_points(column.smooth, 0, column) * ~(column.inner | column.axis.atom)
    counted = column.shares[0] * column.inner
    free = 1 - column.shares[0] @ column.axis.atom - tails.sum()
    return np.asarray(tails + column.shares[0] * column.axis.atom + counted * (free / counted.sum()))


def _recorded(columns: Sequence[_Column], quick: bool) -> list[tuple[Floats, float]]:
    """Each column's masses, between its curve and its counts, and the error that the counts bring."""
    masses = [
        _counts_and_tails(each) if each.keeps_counts else _on_points(each.smooth, 0, each) for each in columns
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


def _with_margin(mass: Floats, j: int, column: _Column, outer: float) -> Floats:
    """Joint masses on one column's longer axis, with its marginal. In the new cells, the other columns have
    the law that they have in that column's `outer` share."""
    if not any(column.tails):
        return mass
    lines, atom = _padded(np.moveaxis(mass, j, -1), column.added), column.axis.atom
    own = margin(lines, lines.ndim - 1)
    shapes, passed = lines / np.maximum(own, 1e-300), np.cumsum(own * ~atom)
    lower, least = passed < passed[-1] / 2, min(outer, passed[-1] / 4)
    for side, near in ((lower, passed - own < least), (~lower, passed[-1] - passed < least)):
        profile = lines @ (near & ~atom)
        shapes[..., side & (own == 0)] = profile[..., None] / profile.sum()
    return np.ascontiguousarray(np.moveaxis(shapes * column.smooth, -1, j))


def _within_rows(columns: Sequence[_Column]) -> Flags:
    return np.asarray(reduce(np.logical_and.outer, [each.inner | each.axis.atom for each in columns]))
