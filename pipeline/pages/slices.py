"""One column of one group, taken from any kind of result."""

from typing import NamedTuple

import numpy as np

from scheffe.estimators.alignment import aligned
from scheffe.estimators.counting.tally import Tally
from scheffe.estimators.distances import between
from scheffe.estimators.evidence import categories
from scheffe.estimators.labels import Label
from scheffe.estimators.profiles.categories import CategoryTally
from scheffe.estimators.profiles.table import Unreadable, presence
from scheffe.pipeline import derived
from scheffe.storage.record import AnyRecord, ProfileRecord, Record, column_names, scale_of


class Slice(NamedTuple):
    """One column of one group: its rows, and its estimate or its labels."""

    rows: Tally
    """Of the one group, with the rows that it left out."""
    numbers: Record | None
    text: CategoryTally | None
    """Both are `None` if no row is usable."""

    def left_out(self, reason: int) -> float:
        """The share of the rows with one of `REASONS`."""
        return float(self.rows.skipped[0, reason] / max(self.rows.rows[0] + self.rows.skipped.sum(), 1))

    @property
    def scale(self) -> str | None:
        """Slices with one scale can be drawn together."""
        return scale_of(self.numbers) if self.numbers else "text" if self.text else None

    def distance(self, other: "Slice") -> tuple[float, float]:
        """The L1 distance to another and what noise alone would give. Both are NaN with no common scale."""
        if self.scale == other.scale and self.numbers and other.numbers:
            a, b = self.numbers.fits[None], other.numbers.fits[None]
            there = aligned(b, other.numbers.columns, self.numbers.columns, a.density.axes)
            return between(a.density, there.density), float(np.hypot(a.smooth_error, b.smooth_error))
        if self.text and other.text:
            noise = np.hypot(categories.l1_error(self.text, 0), categories.l1_error(other.text, 0))
            return categories.Matched.of(self.text, other.text).distance(), float(noise)
        return np.nan, np.nan


def slice_of(record: AnyRecord | None, column: str, group: str | None) -> Slice | None:
    """The slice for a column and a group, by name. It is `None` if either is lacking or unreadable."""
    if record is None or column not in (names := column_names(record)):
        return None
    labels: dict[str | None, Label] = (
        {name: label for label, name in record.names.items()} if record.grouped else {None: None}
    )
    if group not in labels:
        return None
    label = labels[group]
    part = record.part(column) if isinstance(record, ProfileRecord) else record
    tally = part.tally if isinstance(part, Record) else part.tally.columns[column]
    if isinstance(tally, Unreadable):
        return None
    g = presence(tally).places[label]
    rows, numbers = presence(tally).of_groups([g]), None
    if isinstance(part, Record) and label in part.fits:
        numbers = derived.marginal(derived.group(part, label), [names.index(column) if part is record else 0])
    return Slice(
        rows, numbers, tally.of_groups([g]) if isinstance(tally, CategoryTally) and rows.filled else None
    )
