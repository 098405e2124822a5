"""One group's grid, and its rows counted on it. Every method runs on these."""

import zlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from scheffe.estimators.arrays import Floats, Ints, weights_of
from scheffe.estimators.axis import Axis
from scheffe.estimators.design_effect import DesignEffect
from scheffe.estimators.masses import summed_to

MOST_CELLS = 6_000_000
"""In the grids of all groups together, which keeps their counts and estimates within a few hundred MB."""
FOLDS = 4
"""The random parts that the rows are split into, for cross-validation."""


@dataclass(frozen=True)
class Rounding:
    """What is known of a column before it was rounded."""

    lower: Floats
    upper: Floats
    """For each cell, the interval that its rows came from: its own edges, unless it is a rounded value."""
    lattice: bool
    """Whether the values are evenly spaced and their counts vary smoothly."""


@dataclass(frozen=True)
class Grid:
    """One group's cells in each column, and what the tally shows of the rows in them."""

    axes: tuple[Axis, ...]
    rounding: tuple[Rounding, ...]
    enclosures: tuple[Floats, ...]
    """For each axis, of shape (2, cells): the least and greatest value that a row in each cell can have. They
    reach past the cell where rows were shared out from wider ones."""
    repeats: float = 1.0
    """How often a typical row is repeated in the source, apart from rows on points."""
    collinear: float = 0.0
    """The share of the rows on which one column is a linear function of the others."""
    anchored: bool = False
    """Whether the support starts where the grid does, however far away the rows are."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(axis) for axis in self.axes)


class Joint(NamedTuple):
    """One group's counts in several columns at once."""

    grid: Grid
    sums: Floats
    """Of shape (1 or 3, cells...): the rows and, with sampling weights, the weights and their squares."""

    def of_columns(self, keep: list[int]) -> "Joint":
        grid = self.grid
        own = Grid(
            tuple(grid.axes[j] for j in keep),
            tuple(grid.rounding[j] for j in keep),
            tuple(grid.enclosures[j] for j in keep),
            grid.repeats,
            grid.collinear if len(keep) == len(grid.axes) else 0.0,
        )
        return Joint(own, summed_to(self.sums, [0, *(j + 1 for j in keep)]))


@dataclass(frozen=True)
class Counts:
    """One group's rows, in each cell of its grid."""

    grid: Grid
    sums: Floats
    """As in `Joint`."""
    lower: Floats
    upper: Floats
    """Each column's declared bounds."""
    least: Floats
    greatest: Floats
    """Each column's extremes."""
    seed: int
    design_effect: DesignEffect = DesignEffect()

    @cached_property
    def rows(self) -> Ints:
        return np.asarray(self.sums[0], dtype=np.int64)

    @property
    def weights(self) -> Floats:
        return weights_of(self.sums)

    @property
    def squares(self) -> Floats | None:
        """The sums of the squared weights, if there are sampling weights."""
        return self.sums[2] if len(self.sums) > 1 else None

    @property
    def folds(self) -> Floats:
        """The weight in each of four random, independent parts of the rows. Of shape (4, cells...)."""
        lumps = lumps_of(self.rows, self.weights, self.squares)
        return split_into_folds(self.weights, lumps, fold_generator(self.rows, self.seed))

    @property
    def equal_rows(self) -> float:
        """The rows of equal weight that would tell as much: Kish's (Σw)²/Σw²."""
        if self.squares is None:
            return float(self.rows.sum())
        return float(max(self.weights.sum() ** 2 / max(self.squares.sum(), np.finfo(float).tiny), 1))

    @property
    def effective_rows(self) -> float:
        """The independent rows of equal weight that would tell as much."""
        return max(self.equal_rows / self.design_effect.broad, 1.0)

    def with_axis(self, j: int, axis: Axis, rounding: Rounding, sums: Floats) -> "Counts":
        """With other cells in column j, and these sums on the new grid."""
        axes = list(self.grid.axes)
        roundings = list(self.grid.rounding)
        enclosures = list(self.grid.enclosures)
        axes[j], roundings[j], enclosures[j] = axis, rounding, axis.ends
        grid = replace(self.grid, axes=tuple(axes), rounding=tuple(roundings), enclosures=tuple(enclosures))
        return replace(self, grid=grid, sums=sums)


def lumps_of(rows: Ints, weights: Floats, squares: Floats | None) -> Ints:
    """For each cell, the number of equal rows that would give its weight the same variance."""
    if squares is None:
        return rows
    effective = np.divide(weights**2, squares, out=np.ones_like(weights), where=squares > 0)
    return np.where(rows > 0, np.clip(np.floor(effective + 0.499), 1, rows), 0).astype(np.int64)


def fold_generator(rows: Ints, seed: int, purpose: int = 0) -> np.random.Generator:
    """Random numbers fixed by the seed and the counts, and so independent between two different tallies."""
    return np.random.default_rng([seed, purpose, zlib.crc32(rows[rows > 0].tobytes())])


def split_into_folds(weights: Floats, lumps: Ints, rng: np.random.Generator) -> Floats:
    """Cut each cell's weight into equal lumps, and give each lump to a random fold.

    With one lump a row, the folds have the same law as if each row had drawn its fold before it was counted.
    Drawing afterwards keeps them free of the rows' order and of how the source is split.
    """
    held = np.flatnonzero(lumps)
    count = lumps.ravel()[held]
    folds = np.zeros((FOLDS, lumps.size))
    folds[:, held] = rng.multinomial(count, [1 / FOLDS] * FOLDS).T * (weights.ravel()[held] / count)
    return folds.reshape(FOLDS, *lumps.shape)
