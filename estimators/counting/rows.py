"""The usable rows of a chunk: which they are, and why the others are left out."""

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from scheffe.estimators.arrays import Codes, Flags, Floats, Ints
from scheffe.estimators.chunk import Chunk
from scheffe.estimators.column import Column
from scheffe.estimators.errors import InputError
from scheffe.estimators.exact import Exact

REASONS = ("missing", "infinite", "outside", "zero weight")
"""Why a row is left out. The first that holds is the one reported."""
LARGEST = 1e150
"""The largest magnitude of a value, so that squares of differences are finite."""
_FRACTIONAL_SINGLES = 2**20
"""Below this, a float32 is within a small fraction of the number that it stands for."""
_FINITE = np.finfo(float).max


@dataclass(frozen=True)
class Rows:
    """Usable rows, in arrays of one length."""

    columns: tuple[Exact, ...]
    weights: Floats | None = None
    groups: Codes | None = None
    """Each row's group, by number. `None` means that all are in group 0."""
    clusters: Ints | None = None

    def __len__(self) -> int:
        return len(self.columns[0].values)

    @property
    def values(self) -> list[Floats]:
        return [column.values for column in self.columns]

    def take(self, index: Ints | slice) -> "Rows":
        """The rows at some places."""
        return Rows(
            tuple(Exact(x[index], None if rest is None else rest[index]) for x, rest in self.columns),
            None if self.weights is None else self.weights[index],
            None if self.groups is None else self.groups[index],
            None if self.clusters is None else self.clusters[index],
        )

    def by_group(self) -> Iterator[tuple[int, "Rows"]]:
        """Each group that has rows here, with those rows."""
        if self.groups is None:
            yield 0, self
            return
        sizes = np.bincount(self.groups)
        # NumPy sorts 16-bit numbers in linear time.
        order = np.argsort(self.groups.astype(np.min_scalar_type(len(sizes))), kind="stable")
        ordered, ends = replace(self, groups=None).take(order), np.cumsum(sizes)
        for g in np.flatnonzero(sizes).tolist():
            yield g, ordered.take(slice(ends[g] - sizes[g], ends[g]))


class Bounds(NamedTuple):
    """Where one column's support ends, the bounds included. Each is a float and its remainder."""

    lower: tuple[float, float] = (-np.inf, 0.0)
    upper: tuple[float, float] = (np.inf, 0.0)
    periodic: bool = False
    """Whether values are wrapped round into the bounds, and not left out."""

    def on(self, column: Column) -> tuple[float, float]:
        """The two bounds on a column's scale."""
        lower, upper = column.scaled(Exact(*np.array([self.lower, self.upper]).T)).tolist()
        return lower, upper

    def holds(self, given: Exact) -> Flags:
        """Which values are finite and within the bounds."""
        lower, upper = max(self.lower, (-_FINITE, 0.0)), min(self.upper, (_FINITE, 0.0))
        return given.compared(operator.ge, *lower) & given.compared(operator.le, *upper)

    def wrapped(self, given: Exact) -> Exact:
        """The values, moved by whole periods into the bounds if the column is periodic.

        A bound's own float32, such as that of 0.3, is on the bound.
        """
        if not self.periodic:
            for bound, _ in (self.lower, self.upper):
                if (
                    abs(bound) < _FRACTIONAL_SINGLES
                    and bound != (single := float(np.float32(bound)))
                    and single % 1
                ):
                    given = given._replace(values=np.where(given.values == single, bound, given.values))
            return given
        x, start, end = given.values, self.lower[0], self.upper[0]
        with np.errstate(invalid="ignore"):
            turned = np.minimum(start + np.mod(x - start, end - start), end)
        return Exact(np.where(np.isfinite(x) & ((x < start) | (x >= end)), turned, x))


@dataclass(frozen=True)
class RowFilter:
    """Which rows are usable: those that are finite, within the bounds and of positive weight."""

    bounds: tuple[Bounds, ...]
    weight: str | None = None
    """The name of the column of weights."""
    frequency: bool = False
    """Whether the weights are row counts."""

    @property
    def weighted(self) -> bool:
        """Whether rows have sampling weights, so that the weights and their squares are summed too."""
        return self.weight is not None and not self.frequency

    def of_columns(self, keep: Sequence[int]) -> "RowFilter":
        return replace(self, bounds=tuple(self.bounds[j] for j in keep))

    def widened(self, other: "RowFilter") -> "RowFilter":
        """With bounds that hold another's too, as they must where those were rounded to float32."""
        pairs = zip(self.bounds, other.bounds, strict=True)
        return replace(
            self,
            bounds=tuple(Bounds(min(a.lower, b.lower), max(a.upper, b.upper), a.periodic) for a, b in pairs),
        )

    def usable(self, chunk: Chunk, groups: Codes | None) -> tuple[Rows, Ints | None]:
        """The usable rows of a chunk whose rows are in these groups, and their places if they are not all."""
        # Reading a store needs this module, and must not wait for numba.
        from scheffe.estimators.counting.loops import extremes

        rows, tests = Rows(self._wrapped(chunk), chunk.weights, groups, chunk.clusters), []
        for bounds, column in zip(self.bounds, rows.columns, strict=True):
            least, greatest = extremes(column.values)
            # A NaN is one of its column's extremes, and fails the test.
            if not (least > bounds.lower[0] and greatest < bounds.upper[0]):
                tests.append(bounds.holds(column))
        if rows.weights is not None and not self._all_positive(rows.weights):
            tests.append((rows.weights > 0) & (rows.weights <= _FINITE))
        if not tests or (passed := reduce(np.logical_and, tests)).all():
            return rows, None
        kept = np.flatnonzero(passed)
        return rows.take(kept), kept

    def reasons(self, chunk: Chunk, index: Ints) -> Ints:
        """For some unusable rows, the places of their reasons in `REASONS`."""
        rows = Rows(self._wrapped(chunk), chunk.weights).take(index)
        numbers = np.array(rows.values if rows.weights is None else [*rows.values, rows.weights])
        inside = np.all(list(map(Bounds.holds, self.bounds, rows.columns)), axis=0)
        return np.select(
            [np.isnan(numbers).any(axis=0), np.isinf(numbers).any(axis=0), ~inside], [0, 1, 2], 3
        )

    def _wrapped(self, chunk: Chunk) -> tuple[Exact, ...]:
        return tuple(map(Bounds.wrapped, self.bounds, chunk.columns))

    def _all_positive(self, weights: Floats) -> bool:
        """Whether all weights are positive and finite. A negative one or a fractional frequency raises."""
        least = np.fmin.reduce(weights, initial=np.inf)
        if least < 0:
            noun = "frequency" if self.frequency else "weight"
            raise InputError(
                f'Column "{self.weight}" holds {least:g}, and a {noun} cannot be negative. '
                "Correct those rows, or leave them out with a `where` filter."
            )
        if self.frequency and (broken := weights[np.floor(weights) < weights]).size:
            raise InputError(
                f'Column "{self.weight}" holds {broken[0]:g}, and a frequency is a whole number of rows. '
                "For sampling weights, use `weight`."
            )
        return bool(least > 0 and weights.max(initial=0) < np.inf)


def by_reason(skipped: Sequence[int]) -> dict[str, int]:
    """Counts of skipped rows, by name. Zero weights are named only if there are any."""
    return {why: int(n) for why, n in zip(REASONS, skipped, strict=True) if n or why != "zero weight"}
