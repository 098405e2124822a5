"""The tally of a column of text: the rows of each category, for every group."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from scheffe.estimators.arrays import Flags, Floats, Ints, three_sums, weights_of
from scheffe.estimators.chunk import Strings
from scheffe.estimators.counting.tally import Tally
from scheffe.estimators.profiles import distinct

LONGEST_NAME = 1024
"""In bytes. A longer text is counted whole, and only its start is kept."""
SHOWN = 1000
"""The commonest categories, whose shares are given."""
_FEWEST_IDENTIFIERS = 10
"""Fewer distinct values are categories, however few the rows."""
_UNIQUE = 0.45
"""An identifier has more distinct values than this for each row. A table that is loaded twice still has."""
_BLANKS = {"", "-", "?", "na", "n/a", "null", "none", "unknown"}
"""In lower case. The rows of an identifier that has no value often hold one of these."""


@dataclass(frozen=True, eq=False)
class CategoryCounts:
    """An entry for each category that a group keeps. A group with too many drops its lightest.

    That is the summary of Misra and Gries (1982), which adds up as Agarwal and others (2012) show: with room
    for k categories, none loses more than 1/(k + 1) of the group's weight.
    """

    groups: Ints
    hashes: Ints
    places: Ints
    """Of each entry's text among the `names`."""
    names: Strings
    sums: Floats
    """Of shape (1 or 3, entries), as in `Cells`, without the rows from before an entry was last dropped."""
    credit: Floats
    """The weight, less what was taken from every entry to make room. An entry with none is dropped."""
    undercount: Floats
    """For each group, the most weight that any one category's entry can lack. It is 0 if counts are exact."""
    dropped: Ints
    """A sketch of the distinct values that were dropped."""
    unit: float = 1.0
    """The sampling weight that counts as 1."""

    @property
    def weights(self) -> Floats:
        """The sampling weights or, with none, the rows."""
        return weights_of(self.sums)

    def take(self, index: Ints | Flags) -> "CategoryCounts":
        """Only some of the entries."""
        return replace(
            self,
            groups=self.groups[index],
            hashes=self.hashes[index],
            places=self.places[index],
            sums=self.sums[:, index],
            credit=self.credit[index],
        )

    def in_unit(self, unit: float) -> "CategoryCounts":
        """The same counts, with `unit` as the sampling weight that counts as 1."""
        if len(self.sums) == 1 or unit == self.unit:
            return self
        factor = self.unit / unit if len(self.hashes) or self.undercount.any() else 1.0
        sums = self.sums * np.array([[1], [factor], [factor * factor]])
        return replace(
            self, sums=sums, credit=self.credit * factor, undercount=self.undercount * factor, unit=unit
        )

    def name(self, entry: int) -> str:
        """An entry's text. One that was cut ends in its hash, which tells it from others that start alike."""
        first, past = self.names.offsets[self.places[entry] :][:2]
        written = self.names.data[first:past].tobytes()
        if len(written) <= LONGEST_NAME:
            return written.decode(errors="backslashreplace")
        return f"{written[:LONGEST_NAME].decode(errors='ignore')}… {int(self.hashes[entry]) % 2**64:016x}"

    @property
    def sketch(self) -> Ints:
        """The HyperLogLog sketch of all the distinct values, kept or dropped."""
        return distinct.added([self.dropped, distinct.sketch_of(self.groups, self.hashes)])


@dataclass(frozen=True, eq=False)
class CategoryTally:
    """What the pass learnt of a column of text."""

    present: Tally
    """The tally of the rows that have a text, as one constant value. It has the groups and skipped rows."""
    counts: CategoryCounts
    """In the groups and the unit of `present`. A finished tally has each group's commonest entries first."""
    identifier: bool = False
    """Whether the values are mostly unique, so that none is kept."""
    counted_distinct: Ints | None = None
    """For an identifier, each group's distinct values, as they were known before its entries were dropped."""

    @cached_property
    def starts(self) -> Ints:
        """Where each group's entries start, and then their number."""
        return np.searchsorted(self.counts.groups, np.arange(len(self.present.labels) + 1))

    @cached_property
    def totals(self) -> Floats:
        """Of shape (3, groups): each group's rows, weights and squared weights."""
        (cells,) = self.present.marginals
        return three_sums(np.array([cells.by_group(np.add, own, 0.0) for own in cells.sums]))

    @cached_property
    def distinct(self) -> Ints:
        """Each group's distinct values: counted if none was dropped, and otherwise estimated."""
        if self.counted_distinct is not None:
            return self.counted_distinct
        kept, inexact = np.diff(self.starts), self.counts.undercount > 0
        if not inexact.any():
            return kept
        estimated = distinct.estimate(self.counts.sketch, len(kept)).clip(kept + inexact, self.present.rows)
        return np.where(inexact, np.rint(estimated), kept).astype(np.int64)

    @cached_property
    def all_distinct(self) -> int:
        """The distinct values of all the groups together."""
        if len(self.present.labels) == 1:
            return int(self.distinct[0])
        if not self.counts.undercount.any():
            return len(np.unique(self.counts.hashes))
        pooled = distinct.renumbered(self.counts.sketch, np.zeros(len(self.present.labels), dtype=np.int64))
        return round(float(distinct.estimate(pooled, 1)[0].clip(self.distinct.max(), self.distinct.sum())))

    def of_groups(self, groups: Sequence[int]) -> "CategoryTally":
        """Some groups, in the order given."""
        counts, chosen = self.counts, list(groups)
        index = np.concatenate([np.arange(self.starts[g], self.starts[g + 1]) for g in chosen])
        numbers = np.full(len(counts.undercount), -1)
        numbers[chosen] = np.arange(len(chosen))
        own = replace(
            counts.take(index),
            groups=numbers[counts.groups[index]],
            undercount=counts.undercount[chosen],
            dropped=distinct.renumbered(counts.dropped, numbers),
        )
        known = None if self.counted_distinct is None else self.counted_distinct[chosen]
        return CategoryTally(self.present.of_groups(chosen), own, self.identifier, known)

    def is_mostly_unique(self) -> bool:
        """Whether the column has so many distinct values for its rows that it is an identifier.

        Where a group's commonest label is a word for no value, such as "n/a", its rows are left out.
        """
        counts, commonest = self.counts, self.starts[:-1][np.diff(self.starts) > 0]
        blank = sum(counts.sums[0, at] for at in commonest if counts.name(at).strip().lower() in _BLANKS)
        found = self.all_distinct
        return bool(found >= _FEWEST_IDENTIFIERS and found > _UNIQUE * (self.present.rows.sum() - blank))

    def anonymous(self) -> "CategoryTally":
        """The tally as that of an identifier: it keeps the number of distinct values, and none of them."""
        counts = self.counts
        greatest_credit = np.zeros(len(counts.undercount))
        np.maximum.at(greatest_credit, counts.groups, counts.credit)
        nothing = replace(
            counts.take(np.empty(0, dtype=np.int64)),
            names=Strings(np.zeros(1, dtype=np.int64), np.empty(0, dtype=np.uint8)),
            undercount=counts.undercount + greatest_credit,
            dropped=counts.sketch,
        )
        return CategoryTally(self.present, nothing, True, self.distinct)

    def entry(self, g: int, name: str) -> int | None:
        """The place of a category among the entries, or `None` if group g does not keep it."""
        return next((at for at in range(*self.starts[g : g + 2]) if self.counts.name(at) == name), None)

    def share(self, g: int, entry: int | None) -> float:
        return 0.0 if entry is None else float(self.counts.weights[entry] / self.totals[1, g])

    def shares(self, g: int, most: int = SHOWN) -> dict[str, float]:
        """The shares of group g's commonest categories, by name."""
        entries = range(self.starts[g], min(self.starts[g + 1], self.starts[g] + most))
        shares = self.counts.weights[entries.start : entries.stop] / self.totals[1, g]
        return dict(zip(map(self.counts.name, entries), shares.tolist(), strict=True))

    def other(self, g: int, most: int = SHOWN) -> float:
        """The share of all but one group's commonest categories."""
        first, past = self.starts[g : g + 2]
        if past - first <= most and not self.counts.undercount[g]:
            return 0.0
        return max(1 - float(self.counts.weights[first:past][:most].sum() / self.totals[1, g]), 0.0)
