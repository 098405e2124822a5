"""The results for a column of text."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from scheffe.estimators.evidence.categories import l1_error, share_interval
from scheffe.estimators.labels import Label
from scheffe.estimators.profiles.categories import CategoryTally
from scheffe.pipeline.display.summary import text_notes
from scheffe.pipeline.results.result import Result
from scheffe.storage.record import ProfileRecord, filled_groups
from scheffe.storage.sources.keys import key_names


class Categories(Result[ProfileRecord]):
    """The shares of the labels in a column of text, among the rows that have one.

    `fit` returns it for one column of text, and a `Profile` has one for each such column.

    Examples
    --------
    >>> import scheffe
    >>> paths = scheffe.fit({"path": ["/a", "/b", "/a", "/a", None]}, "path")
    >>> paths.shares, paths.other, paths.distinct, paths.rows, paths.skipped["missing"]
    ({'/a': 0.75, '/b': 0.25}, 0.0, 2, 4, 1)
    """

    def __init__(self, record: ProfileRecord) -> None:
        super().__init__(record)
        (tally,) = record.tally.columns.values()
        assert isinstance(tally, CategoryTally)
        self._tally = tally

    @property
    def columns(self) -> tuple[str, ...]:
        """The column's name, as a tuple of one."""
        return tuple(self.record.tally.columns)

    @cached_property
    def shares(self) -> dict[str, float]:
        """The share of each of the 1,000 commonest labels, in falling order. Empty for an `identifier`."""
        return self._tally.shares(0)

    @property
    def other(self) -> float:
        """The total share of the labels that are not in `shares`."""
        return self._tally.other(0)

    @property
    def distinct(self) -> int:
        """The number of different labels: exact up to 2^16, and within about 1% past that."""
        return int(self._tally.distinct[0])

    @property
    def identifier(self) -> bool:
        """Whether the values are mostly unique, so that none is kept."""
        return self._tally.identifier

    @property
    def share_error(self) -> float:
        """The most that any label's share can be short of the counted one. It is 0 if shares are exact."""
        return float(self._tally.counts.undercount[0] / self._tally.totals[1, 0])

    @property
    def l1_error(self) -> float:
        """The estimated sum of the errors of `shares` and `other`, from 0 to 2."""
        return l1_error(self._tally, 0)

    @property
    def notes(self) -> tuple[str, ...]:
        """Cautions about the shares, as sentences."""
        return text_notes(self._tally, 0)

    @property
    def effective_rows(self) -> float:
        """The number of independent rows of equal weight that would give the same precision."""
        return float(self._tally.present.effective_rows[0])

    def logpdf(self, labels: str | Iterable[str]) -> Any:
        """The log of a label's share, or an array for several labels. It is −inf for one that is not kept."""
        wanted = [labels] if isinstance(labels, str) else list(labels)
        with np.errstate(divide="ignore"):
            logs = np.log([self._tally.share(0, self._tally.entry(0, label)) for label in wanted])
        return float(logs[0]) if isinstance(labels, str) else logs

    def share_interval(self, label: str) -> tuple[float, float]:
        """A 95% confidence interval (low, high) for the share of any label, seen or not."""
        return share_interval(self._tally, 0, self._tally.entry(0, label))

    def __repr__(self) -> str:
        values = f"{self.distinct:,} distinct values{', none kept' if self.identifier else ''}"
        return f"<Categories of {self.columns[0]} from {self.rows:,} rows: {values}>"


class CategoryGroups(Result[ProfileRecord], Mapping[Label, Categories]):
    """A mapping from each group's label to its `Categories`, for the groups that have a usable row.

    `fit` returns it for one column of text with `by`. With several keys, a label is a tuple.
    """

    @property
    def by(self) -> str | tuple[str, ...]:
        """The name of the key that the rows are grouped by, or a tuple of names in a label's order."""
        return key_names(self.record.provenance.by) or ()

    @cached_property
    def _labels(self) -> dict[Label, None]:
        return dict.fromkeys(filled_groups(self.record))

    def __getitem__(self, label: Label) -> Categories:
        if label not in self._labels:
            raise KeyError(label)
        return Categories(self.record.group(label))

    def __iter__(self) -> Iterator[Label]:
        return iter(self._labels)

    def __len__(self) -> int:
        return len(self._labels)

    def __repr__(self) -> str:
        (name,) = self.record.tally.columns
        return f"<CategoryGroups: {name} for {len(self):,} groups, from {self.rows:,} rows>"


def categories_of(record: ProfileRecord) -> Categories | CategoryGroups:
    """Wrap the record of one column of text in its public class."""
    return CategoryGroups(record) if record.grouped else Categories(record)
