"""A distribution on a grid, and the answers that it gives."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from scheffe.estimators import masses
from scheffe.estimators.arrays import Floats, Ints
from scheffe.estimators.axis import Axis, along, merge_axes
from scheffe.estimators.distribution import Box
from scheffe.estimators.errors import InputError


@dataclass(frozen=True, eq=False)
class Density:
    """A `Distribution` held as the masses of a grid's cells."""

    axes: tuple[Axis, ...]
    smooth: Floats
    """The masses of the smooth density and of the atoms. A rounded value's cell has none."""
    recorded: Floats | None = None
    """The masses that probabilities come from, where they differ. Rounded values have theirs."""
    sloped: bool = False
    """Whether the smooth density is linear within a cell, and not flat."""
    calibrated: bool = False
    """Whether `recorded` has no rounded values, and is the smooth masses moved towards the counts."""

    @property
    def mass(self) -> Floats:
        """Each cell's probability."""
        return self.smooth if self.recorded is None else self.recorded

    @cached_property
    def _smooth_tilts(self) -> list[Floats]:
        return masses.tilts(self.smooth, self.axes) if self.sloped else []

    @cached_property
    def tilts(self) -> list[Floats]:
        """The slopes of `mass` within its cells, along each axis (see `masses`). Empty if they are flat."""
        if self.calibrated and self.sloped:
            return masses.tilts(self.mass, self.axes)
        return self._smooth_tilts if self.recorded is None else []

    @property
    def rounded(self) -> bool:
        """Whether probabilities are about rounded values as they were recorded."""
        return self.recorded is not None and not self.calibrated

    @cached_property
    def heights(self) -> Floats:
        """The mean density in each cell, without the atoms. A point takes its neighbours' value."""
        return masses.heights(self.smooth, self.axes)

    def pdf(self, points: Floats) -> Floats:
        """The density of the smooth part."""
        if not all(axis.wide.any() for axis in self.axes):
            return np.zeros(len(points))
        index, shares, inside = [], [], np.ones(len(points), dtype=bool)
        for axis, x in zip(self.axes, points.T, strict=True):
            if axis.periodic:
                x = axis.lower[0] + np.mod(np.where(np.isinf(x), 0, x) - axis.lower[0], np.ptp(axis.edges))
            cell, share = Axis.of(axis.edges).cut(x)
            index.append(np.flatnonzero(axis.wide)[cell])
            shares.append(share)
            inside &= (x >= axis.edges[0]) & (x <= axis.edges[-1])
        at = tuple(index)
        mass = self.smooth[at]
        lean = sum(tilt[at] * (t - 0.5) for tilt, t in zip(self._smooth_tilts, shares, strict=False))
        factor = 1 + np.divide(lean, mass, out=np.zeros(len(points)), where=mass > 0)
        return np.where(inside, self.heights[at] * np.maximum(factor, 0), 0.0)

    def logpdf(self, points: Floats) -> Floats:
        """The log density. Where a column is on an atom, it is of that atom's mass."""
        cells = [axis.cut(axis.wrapped(x))[0] for axis, x in zip(self.axes, points.T, strict=True)]
        heights, inside = self.pdf(points), np.ones(len(points), dtype=bool)
        on_atom, volumes = np.zeros(len(points), dtype=bool), np.ones(len(points))
        for j, (axis, x) in enumerate(zip(self.axes, points.T, strict=True)):
            atom = axis.atom[cells[j]] & (axis.lower[cells[j]] == axis.wrapped(x))
            # A rounded value's own cell has no smooth mass, and the next one stands in for it.
            wide = np.flatnonzero(axis.wide) if axis.wide.any() else np.zeros(1, dtype=int)
            cells[j] = np.where(atom, cells[j], wide[np.searchsorted(wide, cells[j]).clip(max=len(wide) - 1)])
            on_atom, volumes = on_atom | atom, volumes * np.where(atom, 1, axis.widths[cells[j]])
            inside &= axis.periodic | ((x >= axis.lower[0]) & (x <= axis.upper[-1]))
        mixed = np.divide(
            self.smooth[tuple(cells)], volumes, out=np.zeros(len(points)), where=inside & (volumes > 0)
        )
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(np.where(on_atom, mixed, heights)))

    def _cuts(self, points: Floats) -> list[masses.Cut]:
        return [axis.cut(axis.owned(x)) for axis, x in zip(self.axes, points.T, strict=True)]

    def cdf(self, points: Floats) -> Floats:
        """P(every column ≤ x)."""
        return masses.below(self.mass, self.tilts, self._cuts(points))

    def sf(self, points: Floats) -> Floats:
        """P(every column > x), summed from the top so that a thin tail keeps its digits."""
        cuts = zip(self.axes, self._cuts(points), strict=True)
        mirrored = [(len(axis) - 1 - cell, 1 - share) for axis, (cell, share) in cuts]
        return masses.below(np.flip(self.mass), [-np.flip(tilt) for tilt in self.tilts], mirrored)

    def _shares(self, lower: Floats, upper: Floats) -> list[tuple[Floats, Floats]]:
        """For each axis, the shares of each cell at which the box (lower, upper] starts and ends."""
        shares = []
        for axis, (cell, share) in zip(self.axes, self._cuts(np.array([lower, upper])), strict=True):
            start, end = np.clip(cell[:, None] - np.arange(len(axis)) + share[:, None], 0, 1)
            shares.append((start, np.maximum(start, end)))
        return shares

    def probability(self, lower: Floats, upper: Floats) -> float:
        """P(lower < X ≤ upper), for one box."""
        return float(min(_within(self.mass, self.tilts, self._shares(lower, upper)).sum(), 1.0))

    def given(self, boxes: Sequence[Box]) -> "Density":
        """The distribution within some boxes that do not overlap."""
        held = [(share, box) for box in boxes if (share := self.probability(*box)) > 0]
        if not held:
            raise InputError("The estimate gives that condition no probability. Widen it.")
        parts = [self._in_box(*box) for _, box in held]
        if len(parts) == 1:
            return parts[0]
        axes = tuple(merge_axes(list(each)) for each in zip(*(part.axes for part in parts), strict=True))
        parts, shares = [part.on(axes) for part in parts], [share for share, _ in held]
        smooth = np.average([part.smooth for part in parts], axis=0, weights=shares)
        recorded = np.average([part.mass for part in parts], axis=0, weights=shares)
        return replace(self, axes=axes, smooth=smooth, recorded=None if self.recorded is None else recorded)

    def _in_box(self, lower: Floats, upper: Floats) -> "Density":
        shares = self._shares(lower, upper)
        mass = _within(self.mass, self.tilts, shares)
        smooth = _within(self.smooth, self._smooth_tilts, shares)
        axes, kept, pads = [], [], []
        for axis, (start, end) in zip(self.axes, shares, strict=True):
            keep = end > start
            edges = axis.lower + start * axis.widths, axis.upper - (1 - end) * axis.widths
            part = replace(axis, lower=edges[0][keep], upper=edges[1][keep], atom=axis.atom[keep])
            # A period is the span of its axis, so an empty cell stands for what was cut off each end.
            before = int(axis.periodic and part.lower[0] > axis.lower[0])
            after = int(axis.periodic and part.upper[-1] < axis.upper[-1])
            lower = np.concatenate([axis.lower[:before], part.lower, part.upper[-1:][:after]])
            upper = np.concatenate([part.lower[:before], part.upper, axis.upper[-1:][:after]])
            axes.append(replace(part, lower=lower, upper=upper, atom=np.pad(part.atom, (before, after))))
            kept.append(keep)
            pads.append((before, after))
        box = np.ix_(*kept)
        recorded = None if self.recorded is None else np.pad(mass[box], pads) / mass.sum()
        smooth = np.pad(smooth[box], pads) / (smooth.sum() or 1.0)
        return replace(self, axes=tuple(axes), smooth=smooth, recorded=recorded)

    def quantile(self, p: Floats) -> Floats:
        """The least x with P(X ≤ x) ≥ p, in one column."""
        (axis,), held = self.axes, np.flatnonzero(self.mass)
        reached = np.cumsum(self.mass[held])
        # A share that the counts reach exactly must not slip into the next cell by a rounding error.
        index = np.minimum(np.searchsorted(reached, p - 1e-13), len(held) - 1)
        index = np.where(p >= 1, len(held) - 1, index)
        cell = held[index]
        share = np.where(p >= 1, 1, np.clip(1 - (reached[index] - p) / self.mass[cell], 0, 1))
        lean = self.tilts[0][cell] / self.mass[cell] if self.tilts else np.zeros(len(p))
        return _value(axis, cell, share, lean)

    def sample(self, size: int, rng: np.random.Generator) -> Floats:
        """Independent draws, of shape (size, columns)."""
        return self.drawn_in(rng.choice(self.mass.size, size, p=self.mass.ravel() / self.mass.sum()), rng)

    def drawn_in(self, cells: Ints, rng: np.random.Generator) -> Floats:
        """A draw from within each of some cells, which are given by their flat indices."""
        at, size = np.unravel_index(cells, self.mass.shape), len(cells)
        leans = np.zeros((len(self.axes), size))
        if self.tilts:
            # A sum of tilts is a mixture of densities that each lean along one axis.
            signed = np.array([tilt[at] / self.mass[at] for tilt in self.tilts])
            bounds = np.cumsum(np.abs(signed), axis=0)
            pick = np.argmax(bounds >= rng.random(size) * bounds[-1], axis=0), np.arange(size)
            leans[pick] = np.sign(signed[pick]) * bounds[-1]
        return np.column_stack(
            [_value(axis, at[j], rng.random(size), leans[j]) for j, axis in enumerate(self.axes)]
        )

    def mean(self) -> Floats:
        """The mean of each column, or its mean direction if it is periodic."""
        means = [masses.margin(self.mass, j) @ axis.centres for j, axis in enumerate(self.axes)]
        for j, tilt in enumerate(self.tilts):
            means[j] += masses.margin(tilt, j) @ self.axes[j].widths / 12
        for j, axis in enumerate(self.axes):
            if axis.periodic:
                turn = 2 * np.pi / np.ptp(axis.edges)
                pull = masses.margin(self.mass, j) @ np.exp(1j * turn * (axis.centres - axis.lower[0]))
                means[j] = axis.lower[0] + np.angle(pull) % (2 * np.pi) / turn
        return np.array(means)

    def marginal(self, keep: Sequence[int]) -> "Density":
        """The distribution of some columns, in the order given."""
        axes = tuple(self.axes[j] for j in keep)
        recorded = None if self.recorded is None else masses.summed_to(self.recorded, keep)
        return replace(self, axes=axes, smooth=masses.summed_to(self.smooth, keep), recorded=recorded)

    def on(self, axes: tuple[Axis, ...]) -> "Density":
        """The same distribution on a grid that covers this one."""
        recorded = (
            None if self.recorded is None else masses.regrid(self.recorded, self.axes, axes, self.calibrated)
        )
        smooth = masses.regrid(self.smooth, self.axes, axes, self.sloped)
        return replace(self, axes=axes, smooth=smooth, recorded=recorded)

    def without_atoms(self) -> "Density | None":
        """The smooth part as a distribution of its own, if there is one."""
        inner = self.smooth[np.ix_(*(axis.wide for axis in self.axes))]
        if not inner.any():
            return None
        return Density(
            tuple(Axis.of(axis.edges) for axis in self.axes), inner / inner.sum(), None, self.sloped
        )

    def atoms(self, j: int = 0) -> dict[float, float]:
        """Column j's atoms and their masses."""
        axis, mass = self.axes[j], masses.margin(self.mass, j)
        held = axis.atom & (mass > 0)
        return dict(zip(axis.lower[held].tolist(), mass[held].tolist(), strict=True))


def _within(mass: Floats, tilts: list[Floats], shares: list[tuple[Floats, Floats]]) -> Floats:
    """The part of each cell's mass that lies between the given shares of its width, along every axis."""
    for j, (tilt, (start, end)) in enumerate(zip(tilts, shares, strict=False)):
        mass = mass + tilt * along((start + end - 1) / 2, j, mass.ndim)
    for j, (start, end) in enumerate(shares):
        mass = mass * along(end - start, j, mass.ndim)
    return np.maximum(mass, 0)


def _value(axis: Axis, cell: np.ndarray, share: Floats, lean: Floats) -> Floats:
    """The value with the given share of a cell's mass below it: the root t of t + lean·t(t − 1)/2."""
    start = 1 - lean / 2
    root = start + np.sqrt(np.maximum(start**2 + 2 * lean * share, 0))
    t = np.clip(np.divide(2 * share, root, out=np.zeros_like(share), where=root > 0), 0, 1)
    return axis.snapped(np.minimum(axis.lower[cell] + t * axis.widths[cell], axis.upper[cell]), cell)
