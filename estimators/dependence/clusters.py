"""The pass that measures how much the rows of one cluster have in common."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.counting.reduction import Sums
from scheffe.estimators.counting.rows import Rows
from scheffe.estimators.counting.tally import Tally
from scheffe.estimators.design_effect import BROAD_WAVES, END_SHARE, FINE_WAVES, Dependence
from scheffe.estimators.errors import InputError

BINS = 16
"""The bins of about equal weight that each column is cut into. The search for a bin needs a power of two."""
_BUCKETS = 128
"""Clusters are pooled in these by a hash, which leaves a design effect a standard error of an eighth."""
_MOST_TABLES = 5000
"""The most groups times columns. Each has a table of bins by buckets."""


@dataclass(frozen=True)
class ClusterCounting(Sums):
    """The weight in each bin of each column, for each group and bucket. One more bucket has the squares."""

    edges: Floats
    """Of shape (groups, columns, bins − 1): the greatest value in each bin but the last."""

    @classmethod
    def of(cls, tally: Tally, width: int = 1) -> "ClusterCounting":
        """With bins of about equal weight. `width` is the number of columns that are counted apart."""
        if (tables := len(tally.labels) * len(tally.columns) * width) > _MOST_TABLES:
            raise InputError(
                f"`cluster` takes at most {_MOST_TABLES:,} groups times columns, and there are {tables:,}."
            )
        edges = np.zeros((len(tally.labels), len(tally.columns), BINS - 1))
        for j in range(len(tally.columns)):
            cells = tally.scaled(j)
            for g in tally.filled:
                own = cells.of_groups([g])
                passed = np.cumsum(own.weights)
                edges[g, j] = np.sort(
                    own.greatest[np.searchsorted(passed, np.arange(1, BINS) / BINS * passed[-1])]
                )
        return cls(edges)

    @classmethod
    def of_text(cls, present: Tally, width: int) -> "ClusterCounting":
        """For a column of text whose labels stand for whole numbers below `BINS`."""
        return cls(cls.of(present, width).edges * 0 + np.arange(BINS - 1))

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.edges.shape[:2], BINS, _BUCKETS + 1)

    def adder(self) -> Callable[[Rows, Floats], None]:
        def add(rows: Rows, sums: Floats) -> None:
            assert rows.clusters is not None
            if rows.groups is not None:
                rows = rows.take(np.flatnonzero(rows.groups < len(self.edges)))
            groups = np.zeros(len(rows), dtype=np.int32) if rows.groups is None else rows.groups
            weights = np.ones(len(rows)) if rows.weights is None else rows.weights
            for j, values in enumerate(rows.values[: self.edges.shape[1]]):
                bins = np.zeros(len(rows), dtype=np.int64)
                for step in BINS >> np.arange(1, BINS.bit_length()):
                    bins += step * (values > self.edges[groups, j, bins + step - 1])
                first = np.ravel_multi_index((groups, j, bins, 0), sums.shape)
                np.add.at(sums.ravel(), first + np.asarray(rows.clusters) % _BUCKETS, weights)
                np.add.at(sums.ravel(), first + _BUCKETS, weights**2)

        return add


def cluster_dependence(sums: Floats, frequency: bool) -> Dependence:
    """The design effects that the sums of a `ClusterCounting` show. Its weights may be frequencies."""
    weights, tiny = sums[..., :-1], np.finfo(float).tiny
    totals = weights.sum(axis=-1)
    squares = totals if frequency else sums[..., -1]
    shares = totals / np.maximum(totals.sum(-1, keepdims=True), tiny)
    ranks = np.cumsum(shares, axis=-1) - shares / 2
    waves: Sequence[int] = (*BROAD_WAVES, *FINE_WAVES)
    scores = np.cos(np.pi * np.array(waves)[:, None] * ranks[:, :, None])
    ends = np.stack([ranks < END_SHARE, ranks > 1 - END_SHARE], axis=2)
    scores = np.concatenate([scores, ends], axis=2)
    scores -= scores @ shares[..., None]
    spreads = np.sqrt(scores**2 @ (squares / np.maximum(squares.sum(-1, keepdims=True), tiny))[..., None])
    scores = np.divide(scores, spreads, out=np.zeros_like(scores), where=spreads > 1e-6)
    residuals = np.concatenate([weights.sum(axis=2, keepdims=True), scores @ weights], axis=2)
    return Dependence.of_clusters(residuals, squares[:, 0].sum(axis=-1))


def with_clusters(tally: Tally, sums: Floats) -> Tally:
    """The tally, with the design effects that a `ClusterCounting` of its rows shows."""
    return replace(tally, dependence=cluster_dependence(sums, tally.row_filter.frequency))
