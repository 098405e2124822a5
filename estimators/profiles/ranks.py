"""How the columns of a table go together: a small table of ranks for each pair, from a sample of the rows.

Ties are broken at random, so every column's ranks are uniform, whatever its law (Rüschendorf 2009). The
tables then show dependence alone. A missing value ranks lowest, and texts rank in the fixed order of their
hashes.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from scheffe.estimators.arrays import Floats, Ints

MOST_PAIRED = 256
"""The first columns of a table, whose pairs are kept."""
SAMPLE_ROWS = 2**14
"""The rows in the random sample that the tables are made from."""
PARTS = 4
"""A column's ranks are cut into quarters."""


class Sample(NamedTuple):
    """The rows that drew the least priorities. It is held in memory during a pass, and never stored."""

    priorities: Floats
    values: Floats
    """Of shape (columns, rows)."""
    weights: Floats

    @classmethod
    def pooled(cls, parts: Sequence["Sample"]) -> "Sample":
        priorities, values, weights = (np.hstack(each) for each in zip(*parts, strict=True))
        kept = np.argsort(priorities, kind="stable")[:SAMPLE_ROWS]
        return cls(priorities[kept], values[:, kept], weights[kept])


@dataclass(frozen=True, eq=False)
class RankTables:
    """Sums over sampled rows, whose weights add up to the rows that they stand for. They add across parts."""

    names: tuple[str, ...]
    tables: Floats
    """Of shape (columns, 4, columns, 4): the weight in each quarter of one column and each of another."""
    products: Floats
    """Of shape (columns, columns): the weighted products of the standardised ranks."""
    squares: Floats
    """Of shape (columns, columns): the squared weights. It is 0 for a pair that no part had."""

    @classmethod
    def of(cls, names: Sequence[str], sample: Sample, rows: float) -> "RankTables":
        """From a sample of some rows. The same sample gives the same tables."""
        values, count = sample.values, len(sample.weights)
        weights = sample.weights / sample.weights.max(initial=0)
        weights = weights / weights.sum()
        # Other rows must break their ties in other ways, or the noise of two days would be the same.
        rng = np.random.default_rng(zlib.crc32(values.tobytes() + sample.priorities.tobytes()))
        ranks = np.empty((len(names), count))
        for own, x in zip(ranks, values, strict=True):
            shuffled = rng.permutation(count)
            order = shuffled[np.argsort(np.where(np.isnan(x), -np.inf, x)[shuffled], kind="stable")]
            own[order] = np.cumsum(weights[order]) - weights[order] / 2
        quarters = (ranks[:, None] * PARTS).astype(np.int8) == np.arange(PARTS)[:, None]
        flags = quarters.reshape(len(names) * PARTS, count) * np.sqrt(weights).astype(np.float32)
        standard = (ranks - 0.5) * np.sqrt(12 * weights)
        return cls(
            tuple(names),
            rows * (flags @ flags.T).astype(float).reshape(len(names), PARTS, len(names), PARTS),
            rows * (standard @ standard.T),
            np.full((len(names), len(names)), rows**2 * (weights @ weights)),
        )

    @classmethod
    def none(cls) -> "RankTables":
        return cls((), np.empty((0, PARTS, 0, PARTS)), np.empty((0, 0)), np.empty((0, 0)))

    def dependent(self, effects: Floats, sampled: float) -> "RankTables":
        """The tables for columns with these design effects, when the share `sampled` of the rows was drawn.

        The product of two columns' scores depends on other rows no more than the less dependent one does.
        """
        return replace(self, squares=self.squares * (1 + (np.minimum.outer(effects, effects) - 1) * sampled))

    def of_columns(self, names: Sequence[str]) -> "RankTables":
        """The tables of some columns, in the order given. Those of any that it lacks are zeros."""
        known = {name: j for j, name in enumerate(self.names)}
        index: Ints = np.array([known.get(name, len(known)) for name in names], dtype=np.int64)
        tables = np.pad(self.tables, [(0, 1), (0, 0), (0, 1), (0, 0)])[index][:, :, index]
        products, squares = (
            np.pad(each, (0, 1))[np.ix_(index, index)] for each in (self.products, self.squares)
        )
        return RankTables(tuple(names), tables, products, squares)

    def __add__(self, other: "RankTables") -> "RankTables":
        names = list(dict.fromkeys([*self.names, *other.names]))[:MOST_PAIRED]
        a, b = self.of_columns(names), other.of_columns(names)
        return RankTables(a.names, a.tables + b.tables, a.products + b.products, a.squares + b.squares)
