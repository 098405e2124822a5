"""The result for a whole table."""

from collections.abc import Iterator, Mapping
from functools import cached_property

from scheffe.estimators.errors import InputError
from scheffe.estimators.labels import Label
from scheffe.estimators.words import counted
from scheffe.pipeline import derived
from scheffe.pipeline.display.report import report
from scheffe.pipeline.display.summary import left_out_columns
from scheffe.pipeline.display.tables import html
from scheffe.pipeline.results.categories import Categories, CategoryGroups, categories_of
from scheffe.pipeline.results.estimate import Estimate, Groups
from scheffe.pipeline.results.result import Result
from scheffe.storage.record import ProfileRecord, filled_groups
from scheffe.storage.sources.keys import key_names

ColumnResult = Estimate | Groups | Categories | CategoryGroups


class Profile(Result[ProfileRecord], Mapping[str, ColumnResult]):
    """The estimates of all the columns of a table, as `profile` returns them.

    It is a mapping from each column that has usable rows to its `Estimate` or, for text, its `Categories`.
    With `by`, the values are `Groups` and `CategoryGroups`.
    """

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of all the columns that were read, including those in `left_out`."""
        return tuple(self.record.tally.columns)

    @cached_property
    def left_out(self) -> dict[str, str]:
        """The columns that are empty or could not be read, each with the reason."""
        return left_out_columns(self.record.tally)

    @property
    def by(self) -> str | tuple[str, ...] | None:
        """The name of the groups' key, a tuple of names in a label's order, or `None` with no groups."""
        return key_names(self.record.provenance.by)

    def group(self, label: Label) -> "Profile":
        """The profile of the group with this label. Raises `InputError` if there is none.

        It lacks the dependence between pairs of columns, which is kept only for all groups together.
        """
        if not self.record.grouped or label not in filled_groups(self.record):
            raise InputError(f"The profile has no group {label!r}.")
        return Profile(self.record.group(label))

    def __getitem__(self, name: str) -> ColumnResult:
        try:
            record = derived.column_of(self.record, name)
        except InputError as error:
            raise KeyError(str(error)) from None
        if isinstance(record, ProfileRecord):
            return categories_of(record)
        return Groups(record) if record.grouped else Estimate(record)

    def __contains__(self, name: object) -> bool:
        return name in self.record.tally.columns and name not in self.left_out

    def __iter__(self) -> Iterator[str]:
        return (name for name in self.columns if name not in self.left_out)

    def __len__(self) -> int:
        return len(self.columns) - len(self.left_out)

    def __repr__(self) -> str:
        groups = f" in {counted(len(filled_groups(self.record)), 'group')}" if self.record.grouped else ""
        return (
            f"<Profile of {counted(len(self.columns), 'column')}, from {counted(self.rows, 'row')}{groups}>"
        )

    def _repr_html_(self) -> str:
        """A line for each column, for a notebook."""
        return html(report(self.record))
