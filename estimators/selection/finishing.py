"""The last steps of `auto`: tails for each column, and the masses that probabilities come from."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from scheffe.estimators.arrays import Flags, Floats, weights_of
from scheffe.estimators.density import Density
from scheffe.estimators.fit import Fit
from scheffe.estimators.masses import margin
from scheffe.estimators.selection.copulas import raked
from scheffe.estimators.selection.extension import Extended, Observed, extended, padded
from scheffe.estimators.selection.joint_counts import towards_counts
from scheffe.estimators.selection.recording import on_points, recorded_masses

_STRIDES = {1: (1, 3), 2: (2, 13), 3: (6, 13)}
"""How many of a tail's depths go to a cell, by the number of columns: in a full search, and a quick one."""
_TAIL_NOISE = 0.5
"""The standard error of a tail's density, over that density."""
_PROFILE_ROWS = 2
"""Past one column's body, the others are distributed as in its outermost so many rows' worth of that."""


def finished(
    fits: Sequence[Fit], sums: Sequence[Floats], observed: Sequence[Observed], quick: bool
) -> list[Fit]:
    """The fits of one column in some groups, from their smooth masses and the `sums` in their cells."""
    columns = [
        extended(fit.density.axes[0], fit.density.smooth, own, rows, _STRIDES[1][quick])
        for fit, own, rows in zip(fits, sums, observed, strict=True)
    ]
    found = []
    for fit, rows, column, (mass, error) in zip(
        fits, observed, columns, recorded_masses(columns, quick), strict=True
    ):
        rounded, counts = column.catchments is not None, padded(fit.counts, column.added)
        # Rows censored past all others go in the likeliest cell after the last row, or else in the last cell.
        past_rows = column.shares[0] * (np.cumsum(counts) == fit.rows) * (counts == 0)
        counts[np.argmax(past_rows) or -1] += round(rows.beyond[0])
        recorded = None if mass is column.smooth else mass
        calibrated = recorded is not None and not rounded
        density = Density((column.axis,), column.smooth, recorded, sloped=True, calibrated=calibrated)
        assert fit.noise is not None
        noise = np.hypot(padded(fit.noise, column.added), _TAIL_NOISE * column.weight * column.smooth)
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
        extended(
            axis, margin(smooth, j), np.array([margin(each, j) for each in sums]), rows, _STRIDES[d][quick]
        )
        for j, (axis, rows) in enumerate(zip(fit.density.axes, observed, strict=True))
    ]
    for j, column in enumerate(columns):
        smooth = _with_margin(smooth, j, column, _PROFILE_ROWS / fit.rows)
    if any(any(column.tails) for column in columns):
        smooth = raked(smooth, [column.smooth for column in columns], spare=0.0)
    added, recorded = [column.added for column in columns], None
    masses, errors = zip(*recorded_masses(columns, quick), strict=True)
    if rounded := any(column.catchments is not None for column in columns):
        recorded = np.pad(weights_of(sums), added)
        recorded /= recorded.sum()
        if not all(column.keeps_counts and not any(column.tails) for column in columns):
            curve = smooth
            for j, column in enumerate(columns):
                curve = on_points(curve, j, column)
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
            sloped=True,
            calibrated=recorded is not None and not rounded,
        ),
        counts=np.pad(fit.counts, added),
        noise=np.pad(fit.noise, added),
        tails=tuple(column.tails for column in columns),
        counted_error=float(np.linalg.norm(errors)),
    )


def _with_margin(mass: Floats, j: int, column: Extended, outer: float) -> Floats:
    """Joint masses on one column's longer axis, with its marginal. In the new cells, the other columns have
    the law that they have in that column's `outer` share."""
    if not any(column.tails):
        return mass
    lines, atom = padded(np.moveaxis(mass, j, -1), column.added), column.axis.atom
    own = margin(lines, lines.ndim - 1)
    shapes, passed = lines / np.maximum(own, 1e-300), np.cumsum(own * ~atom)
    lower, least = passed < passed[-1] / 2, min(outer, passed[-1] / 4)
    for side, near in ((lower, passed - own < least), (~lower, passed[-1] - passed < least)):
        profile = lines @ (near & ~atom)
        shapes[..., side & (own == 0)] = profile[..., None] / profile.sum()
    return np.ascontiguousarray(np.moveaxis(shapes * column.smooth, -1, j))


def _within_rows(columns: Sequence[Extended]) -> Flags:
    return np.asarray(reduce(np.logical_and.outer, [each.inner | each.axis.atom for each in columns]))
