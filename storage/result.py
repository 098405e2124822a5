"""Everything that a store holds."""

from dataclasses import dataclass, field
from typing import Any

from scheffe.estimators.axis import Axis
from scheffe.estimators.chunk import Label
from scheffe.estimators.column import Column
from scheffe.estimators.counting.tally import Tally
from scheffe.estimators.fit import Fit
from scheffe.storage.sources import SourceFile


@dataclass(frozen=True)
class Result:
    columns: tuple[Column, ...]
    by: str | None
    method: str
    fits: dict[Label, Fit]
    """One for each group that has a usable row, all on one grid. With no groups, the label is `None`."""
    skipped: dict[Label, dict[str, int]]
    """For every group, those with no usable row too."""
    settings: dict[str, Any] = field(default_factory=dict)
    files: tuple[SourceFile, ...] = ()
    tally: Tally | None = None
    """Absent for an estimate derived from another by a condition."""

    @property
    def axes(self) -> tuple[Axis, ...]:
        return next(iter(self.fits.values())).density.axes


def label_names(labels: list[Label]) -> dict[Label, str]:
    """Distinct text for each group's label."""
    null = "<null>"
    while null in labels:
        null = f"<{null}>"
    return {label: null if label is None else str(label) for label in labels}
