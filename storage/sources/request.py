"""What to read from a source."""

from dataclasses import dataclass, field
from typing import NamedTuple

from scheffe.estimators.column import Column
from scheffe.storage.sources.keys import GroupKey


class Design(NamedTuple):
    """The columns that say how the rows were sampled, by name."""

    weight: str | None = None
    """Sampling weights, or frequencies."""
    cluster: str | None = None
    censored: str | None = None
    truncated: str | None = None


@dataclass(frozen=True)
class Request:
    """The columns and rows wanted, and the options of a CSV file that is ambiguous without them."""

    columns: tuple[str, ...] | None = None
    """None is the one numeric column apart from those of `by` and `design`, or every column of an array."""
    by: tuple[GroupKey, ...] = ()
    design: Design = field(default_factory=Design)
    where: tuple[str, ...] = ()
    """Filters, all of which a row must pass."""
    delimiter: str | None = None
    decimal: str | None = None
    skip_rows: int | None = None
    encoding: str | None = None
    expected: tuple[Column, ...] = ()
    """The columns' types in earlier files, for files that have no value to show them."""
    labelled: bool = False
    """Whether one of several columns may be text. It is read with the labels that `expected` has for it."""

    @property
    def key_columns(self) -> list[str]:
        return [key.column for key in self.by]
