"""Moves one estimate's cells to another's scales: to its origin, and to its float for each tied value."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from scheffe.estimators.arrays import Floats, Ints
from scheffe.estimators.axis import Axis
from scheffe.estimators.column import Column
from scheffe.estimators.counting.spellings import respelled
from scheffe.estimators.density import Density
from scheffe.estimators.errors import InputError
from scheffe.estimators.fit import Fit


def origin_shifts(model: Sequence[Column], columns: Sequence[Column]) -> Floats:
    """What to add to values on some columns' scales to have them on a model's."""
    if len(model) != len(columns):
        raise InputError(
            f"One estimate has {len(model)} column(s) and the other {len(columns)}. "
            "Take a marginal of the larger first."
        )
    for mine, theirs in zip(columns, model, strict=True):
        if (mine.temporal or theirs.temporal) and mine.kind != theirs.kind:
            raise InputError(
                f'"{theirs.name}" is a {theirs.kind} and "{mine.name}" a {mine.kind}, '
                "so they have no common scale."
            )
    return np.array([float(mine.origin - theirs.origin) for mine, theirs in zip(columns, model, strict=True)])


def check_readable_as(model: Sequence[Column], columns: Sequence[Column]) -> None:
    """Refuse other rows whose values cannot be put on a model's scales."""
    origin_shifts(model, columns)
    for mine, theirs in zip(columns, model, strict=True):
        if (mine.zone is None) != (theirs.zone is None):
            raise InputError(
                f'The times of "{theirs.name}" have {"a" if theirs.zone else "no"} zone in the estimate, '
                f"and {'one' if mine.zone else 'none'} in these rows, so the same clock time may be another "
                "instant. Give them one type."
            )


@dataclass(frozen=True)
class Alignment:
    """A map from a grid's cells to the same cells on other scales. Cells that become equal are joined."""

    axes: tuple[Axis, ...]
    places: tuple[Ints | None, ...]
    """For each axis that changes, each old cell's new one."""
    shifts: Floats

    @classmethod
    def of(
        cls,
        axes: Sequence[Axis],
        columns: Sequence[Column],
        model: Sequence[Column],
        beside: Sequence[Axis] = (),
    ) -> "Alignment":
        """The map from `axes`, which are on the scales of `columns`, to the scales of `model`.

        A point that differs only by float rounding from one on the axes `beside` is moved onto that.
        """
        shifts, new, places = origin_shifts(model, columns), [], list[Ints | None]()
        for j, axis in enumerate(axes):
            points = moved = axis.lower[~axis.wide] + shifts[j]
            if shifts[j] and columns[j].kind == "timestamp":
                # A time must become the very float that it has on that scale.
                seconds, fractions = columns[j].whole_ticks(axis.lower[~axis.wide])
                moved = np.maximum.accumulate(seconds + shifts[j] + fractions)
            if beside and columns[j].spelled and model[j].spelled:
                moved = respelled(points, beside[j].lower[~beside[j].wide])
            if not shifts[j] and np.array_equal(points, moved):
                new.append(axis)
                places.append(None)
                continue
            edges = np.append(axis.lower, axis.upper[-1]) + shifts[j]
            edges = edges[~np.isin(edges, points)]
            own = Axis.of(edges, moved, moved[axis.atom[~axis.wide]], axis.integer and abs(shifts[j]) < 2**50)
            centres = axis.centres + shifts[j]
            centres[~axis.wide] = moved
            new.append(replace(own, periodic=axis.periodic))
            places.append(own.cut(centres)[0])
        return cls(tuple(new), tuple(places), shifts)

    def sums(self, array: np.ndarray) -> np.ndarray:
        """Masses or counts on the old grid, whose axes are the array's last, on the new one."""
        for j, (axis, places) in enumerate(zip(self.axes, self.places, strict=True), -len(self.axes)):
            if places is not None:
                lines = np.moveaxis(array, j, 0)
                moved = np.zeros((len(axis), *lines.shape[1:]), array.dtype)
                np.add.at(moved, places, lines)
                array = np.moveaxis(moved, 0, j)
        return array

    def enclosures(self, old: Sequence[Floats], axes: Sequence[Axis]) -> tuple[Floats, ...]:
        """The least and greatest value that a row in each new cell can have, from the `old` ones on `axes`.

        They are the new cell's own ends, unless an old cell's rows could lie outside that cell.
        """
        found = []
        for ends, before, axis, places, shift in zip(
            old, axes, self.axes, self.places, self.shifts, strict=True
        ):
            own = ends if places is None else axis.ends
            if places is not None:
                wider = np.any(ends != before.ends, axis=0)
                np.minimum.at(own[0], places[wider], ends[0, wider] + shift)
                np.maximum.at(own[1], places[wider], ends[1, wider] + shift)
            found.append(own)
        return tuple(found)

    def density(self, density: Density) -> Density:
        recorded = None if density.recorded is None else self.sums(density.recorded)
        return replace(density, axes=self.axes, smooth=self.sums(density.smooth), recorded=recorded)

    def fit(self, fit: Fit) -> Fit:
        if all(places is None for places in self.places):
            return fit
        noise = None if fit.noise is None else self.sums(fit.noise)
        return replace(
            fit,
            density=self.density(fit.density),
            counts=self.sums(fit.counts),
            noise=noise,
            kernel_sums=None,
        )


def aligned(fit: Fit, columns: Sequence[Column], model: Sequence[Column], beside: Sequence[Axis] = ()) -> Fit:
    """A fit of some columns, on a model's scales and with the spellings of the axes `beside`."""
    return Alignment.of(fit.density.axes, columns, model, beside).fit(fit)
