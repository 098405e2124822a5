"""One column's cells."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from scheffe.estimators.arrays import Flags, Floats, Ints

NARROWEST = 1e-300
"""The least width of a cell that has any, so that a mass over a width is always finite."""


@dataclass(frozen=True, eq=False)
class Axis:
    """Cells in increasing order, with no value between them.

    A wide cell holds its lower edge, and the last one its upper edge too. A *point* is a cell of zero width,
    which takes its one value away from the cells around it. It is an atom or a rounded value.
    """

    lower: Floats
    upper: Floats
    atom: Flags
    integer: bool = False
    """Whether the column holds whole numbers only."""
    periodic: bool = False
    """Whether the last edge is the first again."""
    step: float = 0.0
    """What the values of a rounded column are all multiples of, if that is known."""

    @classmethod
    def of(
        cls, edges: Floats, points: Floats | None = None, atoms: Floats | None = None, integer: bool = False
    ) -> "Axis":
        """The cells between the edges, cut at the points. Atoms are points, whether listed there or not."""
        atoms = np.empty(0) if atoms is None else atoms
        points = np.unique(atoms) if points is None else np.union1d(points, atoms)
        cuts = np.sort(np.concatenate([np.union1d(edges, points), points]))
        lower, upper = cuts[:-1], cuts[1:]
        # No value lies between a point and the next float.
        empty = np.isin(lower, points) & (lower < upper) & (upper == np.nextafter(lower, np.inf))
        lower, upper = lower[~empty], upper[~empty]
        return cls(lower, upper, (lower == upper) & np.isin(lower, atoms), integer)

    def __len__(self) -> int:
        return len(self.lower)

    @cached_property
    def widths(self) -> Floats:
        return self.upper - self.lower

    @cached_property
    def centres(self) -> Floats:
        return self.lower + self.widths / 2

    @cached_property
    def wide(self) -> Flags:
        return self.upper > self.lower

    @cached_property
    def edges(self) -> Floats:
        """The edges of the wide cells. With none, the one edge is the last point."""
        return np.append(self.lower[self.wide], self.upper[-1])

    @cached_property
    def starts(self) -> Floats:
        """The least value in each cell, and then the least value past them all."""
        after_point = np.append(False, ~self.wide[:-1]) & self.wide
        starts = np.where(after_point, np.nextafter(self.lower, np.inf), self.lower)
        return np.append(starts, np.nextafter(self.upper[-1], np.inf))

    @property
    def ends(self) -> Floats:
        """Of shape (2, cells): the least and the greatest value in each cell."""
        return np.array([self.starts[:-1], np.nextafter(self.starts[1:], -np.inf)])

    @property
    def rounded(self) -> bool:
        return bool(np.any(~self.wide & ~self.atom))

    @property
    def lattice(self) -> float:
        """The step between values, each of which owns the half step on each side of it; or 0."""
        return self.step or float(self.integer)

    def owned(self, x: Floats) -> Floats:
        """For each x, the point at which to read a continuous cdf to get P(X ≤ x).

        On a lattice each value stands for the half step on each side of it, so that is half a step past the
        last value at or below x. Otherwise it is x itself.
        """
        if not self.step:
            return np.floor(x) + 0.5 if self.integer else x
        (first, last), near = self._multiples, self._multiple(np.round(x.clip(-1e200, 1e200) / self.step))
        # A point has the column's own spelling of its value.
        points = np.append(self.lower[~self.wide], np.inf)
        point = points[np.searchsorted(points[:-1], near - self.step / 4)]
        k = np.round(near / self.step) - (x < np.where(point - near < self.step / 4, point, near))
        ends = np.where(k < first, -np.inf, np.where(k >= last, np.inf, (k + 0.5) * self.step))
        # An atom owns nothing beside itself.
        if len(atoms := self.lower[self.atom]):
            for wanted, end in ((k + 1, np.nextafter(atoms, -np.inf)), (k, atoms)):
                at = np.searchsorted(atoms, (wanted - 0.25) * self.step).clip(max=len(atoms) - 1)
                ends = np.where(np.round(atoms[at] / self.step) == wanted, end[at], ends)
        return ends

    def snapped(self, x: Floats, cell: Ints) -> Floats:
        """Each x, moved to the nearest value of the lattice in its cell. With no lattice, x itself."""
        if not (step := self.lattice):
            return x
        lower, upper = self.lower[cell], self.upper[cell]
        k = np.round(x / step).clip(np.floor(lower / step + 0.5 + 1e-6), np.ceil(upper / step - 0.5 - 1e-6))
        if self.step and self.atom.any():
            k += np.isin(k, np.round(self.lower[self.atom] / step)) * np.sign((lower + upper) / 2 - k * step)
        return np.where(lower < upper, self._multiple(k.clip(*self._multiples)), x)

    @property
    def _multiples(self) -> tuple[float, float]:
        """How many steps the least and the greatest value are from zero."""
        step = self.lattice
        return np.ceil(self.lower[0] / step - 0.01), np.floor(self.upper[-1] / step + 0.01)

    def _multiple(self, k: Floats) -> Floats:
        """The values that are k steps from zero."""
        # 3/10 is 0.3, and 3 × 0.1 is not.
        return np.asarray((k * self.lattice if self.lattice >= 1 else k / round(1 / self.step)) + 0.0)

    def cut(self, x: Floats) -> tuple[Ints, Floats]:
        """The cell where each x falls, or the nearest, and the share of that cell at or below x."""
        cell = np.clip(np.searchsorted(self.starts, x, side="right") - 1, 0, len(self) - 1)
        lower, upper, wide = self.lower[cell], self.upper[cell], self.wide[cell]
        share = (np.clip(x, lower, upper) - lower) / np.where(wide, upper - lower, 1.0)
        return cell, np.where(wide, share, x >= lower)

    def wrapped(self, x: Floats) -> Floats:
        """On a periodic axis, each finite x moved by whole turns into the first."""
        if not self.periodic:
            return x
        finite = np.isfinite(x)
        turned = np.mod(np.where(finite, x, 0) - self.lower[0], self.upper[-1] - self.lower[0])
        return np.where(finite & ((x < self.lower[0]) | (x >= self.upper[-1])), self.lower[0] + turned, x)

    def same_cells(self, other: "Axis") -> bool:
        return np.array_equal(self.lower, other.lower) and np.array_equal(self.upper, other.upper)


def merge_axes(axes: list[Axis]) -> Axis:
    """The coarsest axis that has every edge and point of the given ones."""
    if all(axis.same_cells(axes[0]) and np.array_equal(axis.atom, axes[0].atom) for axis in axes):
        return axes[0]
    merged = Axis.of(
        np.concatenate([edges for axis in axes for edges in (axis.lower, axis.upper[-1:])]),
        np.concatenate([axis.lower[~axis.wide] for axis in axes]),
        np.concatenate([axis.lower[axis.atom] for axis in axes]),
        all(axis.integer for axis in axes),
    )
    step = axes[0].step if all(axis.step == axes[0].step for axis in axes) else 0.0
    return replace(merged, periodic=all(axis.periodic for axis in axes), step=step)


def resolution(x: Floats) -> Floats:
    """The narrowest cell at x that has a centre apart from its edges."""
    return np.asarray(np.maximum(2 * np.spacing(np.abs(x)), NARROWEST))


def distinct_edges(edges: Floats, fixed: Floats | None = None) -> Floats:
    """The edges and the fixed ones in order, without an edge that floats cannot tell from its neighbour."""
    fixed = np.array([edges.min(), edges.max()]) if fixed is None else fixed
    edges = np.union1d(edges, fixed)
    close = np.diff(edges) < resolution(edges[1:])
    keep = np.isin(edges, fixed)
    crowded = np.append(False, close) | np.append(close & keep[1:], False)
    return np.asarray(edges[keep | ~crowded])


def along(vector: Floats, axis: int, dimension: int) -> Floats:
    """A vector, shaped to broadcast along one axis of an array."""
    return vector.reshape([-1 if j == axis % dimension else 1 for j in range(dimension)])


def thinned(edges: Floats, most: int) -> Floats:
    """Every so many edges, with both ends, so that they bound at most that many cells."""
    step = max(-(-(len(edges) - 1) // most), 1)
    return np.append(edges[:-1:step], edges[-1])


def edges_outside(edges: Floats, cells: Ints, lower: Floats, upper: Floats) -> Floats:
    """All the edges, moved just enough that each of `cells` spans from its `lower` to its `upper`."""
    lows, highs = np.repeat([[np.inf], [-np.inf]], len(edges), axis=1)
    lows[cells], highs[cells + 1] = lower, upper
    return np.asarray(np.clip(edges, np.maximum.accumulate(highs), np.minimum.accumulate(lows[::-1])[::-1]))


def three_turns(edges: Floats) -> Floats:
    """A periodic column's edges, with the turn before and the turn after."""
    return np.concatenate([edges[:-1] - np.ptp(edges), edges, edges[1:] + np.ptp(edges)])
