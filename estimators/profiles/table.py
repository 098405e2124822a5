"""The tally of a whole table: each column's own, with its own missing rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.column import Column
from scheffe.estimators.counting.tally import Tally
from scheffe.estimators.labels import MOST_GROUPS, Label
from scheffe.estimators.profiles.categories import CategoryTally
from scheffe.estimators.profiles.ranks import RankTables

CONSTANT = Column("", "integer")
"""The first column of a profile's chunks, which is 0 in every row."""
MOST_COLUMNS = 5000
MOST_ESTIMATES = 20_000
"""The most columns times groups in one profile."""


def table_width(columns: int) -> int:
    """The `width` of a table's tallies. Each thread holds all their hash tables at once, so they share a
    quarter of the cells that as many groups would."""
    return max(4 * columns, 1)


def most_table_groups(columns: int) -> int:
    """The limit on the number of groups."""
    return MOST_GROUPS if columns == 1 else MOST_ESTIMATES // columns


@dataclass(frozen=True)
class Unreadable:
    """A column of which nothing was counted."""

    reason: str


ColumnTally = Tally | CategoryTally | Unreadable


def presence(column: Tally | CategoryTally) -> Tally:
    """The tally that has a column's groups, its usable rows and those that it left out."""
    return column.present if isinstance(column, CategoryTally) else column


def is_empty(column: ColumnTally) -> bool:
    """Whether it was read, and had no usable row."""
    return not isinstance(column, Unreadable) and not presence(column).filled


def is_constant(column: ColumnTally) -> bool:
    """Whether all the rows have one and the same value."""
    if isinstance(column, Unreadable) or is_empty(column) or presence(column).skipped[:, :2].any():
        return False
    if isinstance(column, CategoryTally):
        return column.all_distinct == 1
    (cells,) = column.marginals
    return bool(np.ptp(cells.ends) == 0 == np.ptp(cells.all_remainders))


def type_of(column: ColumnTally) -> str:
    """A column's type in a word: its kind, or "text", "identifier", "empty" or "unreadable"."""
    if isinstance(column, Unreadable) or is_empty(column):
        return "unreadable" if isinstance(column, Unreadable) else "empty"
    if isinstance(column, CategoryTally):
        return "identifier" if column.identifier else "text"
    return column.columns[0].kind


def relabelled(column: ColumnTally, labels: tuple[Label, ...]) -> ColumnTally:
    if isinstance(column, CategoryTally):
        return replace(column, present=replace(column.present, labels=labels))
    return replace(column, labels=labels) if isinstance(column, Tally) else column


@dataclass(frozen=True, eq=False)
class TableTally:
    """Every column has the groups of `whole`, in its order."""

    whole: Tally
    """The tally of a column that is 0 in every row. It has the groups, their rows, and those of no weight."""
    columns: dict[str, ColumnTally]
    ranks: RankTables
    """The tables of ranks, of all the groups together."""

    @property
    def labels(self) -> tuple[Label, ...]:
        return self.whole.labels

    @property
    def rows(self) -> Floats:
        """Each group's rows of positive weight."""
        return self.whole.rows

    def of_groups(self, groups: Sequence[int]) -> "TableTally":
        """Some groups, in the order given. The tables of ranks are of all, and so are left out."""
        columns = {
            name: each if isinstance(each, Unreadable) else each.of_groups(groups)
            for name, each in self.columns.items()
        }
        return TableTally(self.whole.of_groups(groups), columns, RankTables.none())

    def of_columns(self, names: Sequence[str]) -> "TableTally":
        """Some columns, in the order given."""
        ranks = self.ranks.of_columns([name for name in names if name in self.ranks.names])
        return TableTally(self.whole, {name: self.columns[name] for name in names}, ranks)

    def relabelled(self, labels: tuple[Label, ...]) -> "TableTally":
        """With a new label for each group. Groups that then share one are pooled by a merge."""
        columns = {name: relabelled(each, labels) for name, each in self.columns.items()}
        return TableTally(replace(self.whole, labels=labels), columns, self.ranks)
