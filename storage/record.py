"""Everything that a store holds: a `Record` for numbers or times, and a `ProfileRecord` for a table or
text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.column import Column
from scheffe.estimators.counting.rows import by_reason
from scheffe.estimators.counting.tally import Tally
from scheffe.estimators.density import Density
from scheffe.estimators.distribution import Box
from scheffe.estimators.evidence.intervals import Evidence
from scheffe.estimators.fit import Fit
from scheffe.estimators.functionals import variances
from scheffe.estimators.labels import Label, label_names
from scheffe.estimators.profiles.categories import CategoryTally
from scheffe.estimators.profiles.table import TableTally
from scheffe.storage.provenance import Provenance
from scheffe.storage.report import Document, Report


class Condition(NamedTuple):
    """The part of a tally that an estimate made by `given` or `conditional` is about."""

    boxes: Sequence[Box]
    """In all the tally's columns."""
    kept: Sequence[int]
    """Those of them that the estimate has."""


@dataclass(frozen=True, eq=False)
class Record:
    """An estimate for each group, the counts behind it, and where those came from."""

    tally: Tally
    """With no `by` key, its one label is `None`."""
    method: str
    fits: dict[Label, Fit]
    """One for each group that has a usable row, on that group's own grid and scales."""
    settings: Document
    """What was asked for."""
    provenance: Provenance
    report: Report = field(default_factory=Report)
    condition: Condition | None = None
    methods: dict[str, "Record"] = field(default_factory=dict)
    """If several methods ran, each one's result, the winner first."""
    baseline: "AnyRecord | None" = None
    """The previous result that a job compared this one with."""
    shared_kernel_sums: Floats | None = None
    """For a kernel estimate of several groups, each one's exact sums on the grid that xarray reads."""

    @property
    def grouped(self) -> bool:
        return bool(self.provenance.by)

    @property
    def kept(self) -> Sequence[int]:
        """The places of the estimate's columns among the tally's."""
        return range(len(self.tally.columns)) if self.condition is None else self.condition.kept

    @property
    def columns(self) -> tuple[Column, ...]:
        """With the origins that most groups share."""
        return tuple(self.tally.columns[j] for j in self.kept)

    def columns_of(self, label: Label) -> tuple[Column, ...]:
        """With the origins of one group's fit."""
        own = self.tally.columns_of(self.tally.places[label])
        return tuple(own[j] for j in self.kept)

    @cached_property
    def rows(self) -> int:
        return sum(fit.rows for fit in self.fits.values())

    @cached_property
    def names(self) -> dict[Label, str]:
        """The text of every group's label, those with no usable row too."""
        return label_names(self.tally.labels)

    def within_rows(self, label: Label) -> Density:
        """One group's estimate without its tails, which would rule its moments if they are heavy."""
        density, (least, greatest) = (
            self.fits[label].density,
            self.tally.extremes[:, self.tally.places[label]],
        )
        box = Box(np.nextafter(least, -np.inf)[list(self.kept)], greatest[list(self.kept)])
        plain = self.tally.lifetimes is None and not any(axis.periodic for axis in density.axes)
        return (
            density.given([box])
            if plain and self.fits[label].tails and density.probability(*box)
            else density
        )

    def mean(self, label: Label) -> Floats:
        """Each column's mean in one group."""
        return self._moment(label, 0, Density.mean)

    def variance(self, label: Label) -> Floats:
        return self._moment(label, 1, variances)

    def _moment(self, label: Label, k: int, integral: Callable[[Density], Floats]) -> Floats:
        """The rows' own, as far as the tally shows it. It is the estimate's under a condition on several
        columns, for rows that are censored or truncated, and for a periodic column."""
        tally, fit = self.tally, self.fits[label]
        if (
            tally.lifetimes is not None
            and fit.tails
            and (tail := fit.tails[0][1])
            and tail.lacks_moment(k + 1)
        ):
            return np.array([np.inf])
        if self.condition is not None and len(tally.columns) == 1 and tally.lifetimes is None:
            table = self.evidence.column
            if table.sums[1].any() and not tally.row_filter.bounds[0].periodic:
                x = table.enclosures[0].mean(axis=0)
                mean = np.average(x, weights=table.sums[1])
                return np.array([np.average((x - mean) ** 2, weights=table.sums[1]) if k else mean])
        if self.condition is not None or tally.lifetimes is not None:
            return integral(self.within_rows(label))
        own, periodic = tally.moments[k, tally.places[label]], [axis.periodic for axis in fit.density.axes]
        if not k and not fit.tails and (slack := tally.moments[2, tally.places[label]]).any():
            own = integral(fit.density).clip(own - slack, own + slack)
        return np.where(periodic, integral(fit.density), own) if any(periodic) else own

    def effective_rows(self, label: Label) -> float:
        """The independent rows of equal weight that would tell as much as one group's."""
        g, rows = self.tally.places[label], self.fits[label].rows
        return float(
            self.tally.effective_rows[g] * (1 if self.condition is None else rows / self.tally.rows[g])
        )

    def skipped(self, label: Label) -> dict[str, int]:
        """One group's rows that were left out, by reason."""
        return by_reason(self.tally.skipped[self.tally.places[label]].tolist())

    @property
    def all_skipped(self) -> dict[str, int]:
        return by_reason(self.tally.skipped.sum(axis=0).tolist())

    @cached_property
    def evidence(self) -> Evidence:
        """The counts behind an ungrouped result, which its intervals come from."""
        boxes = [Box.everything(len(self.tally.columns))] if self.condition is None else self.condition.boxes
        return Evidence.of(self.tally, boxes, self.kept)

    def derived(self, **changes: object) -> "Record":
        """A result made from this one. It keeps all that is not changed, but for the findings of the run."""
        fresh = {"report": Report(), "methods": {}, "baseline": None, "shared_kernel_sums": None}
        return replace(self, **fresh | changes)  # type: ignore[arg-type]


@dataclass(frozen=True, eq=False)
class ProfileRecord:
    """The tally of a whole table, the estimates of its numbers and times, and where its rows came from."""

    tally: TableTally
    fits: dict[str, dict[Label, Fit]]
    """For each column of numbers or times, one for each group that has a usable row."""
    settings: Document
    provenance: Provenance
    report: Report = field(default_factory=Report)
    baseline: "AnyRecord | None" = None
    """The previous result that a job compared this one with."""
    alone: bool = False
    """Whether it is the result for one column of text, and not a profile."""

    @property
    def grouped(self) -> bool:
        return bool(self.provenance.by)

    @property
    def rows(self) -> int:
        """The usable rows. In a profile they need no value in any one column."""
        return int(rows_of(self).rows.sum())

    @property
    def all_skipped(self) -> dict[str, int]:
        """The other rows, by reason."""
        return by_reason(rows_of(self).skipped.sum(axis=0).tolist())

    @cached_property
    def names(self) -> dict[Label, str]:
        """The text of every group's label."""
        return label_names(self.tally.labels)

    def column(self, name: str) -> Record:
        """The result for a column of numbers or times."""
        tally, part = self.tally.columns[name], self._part([name])
        assert isinstance(tally, Tally)
        return Record(tally, "auto", self.fits.get(name, {}), *part)

    def part(self, name: str) -> "AnyRecord":
        """The result for one column, which may have no usable row."""
        return (
            self.column(name)
            if isinstance(self.tally.columns[name], Tally)
            else self.of_columns([name], alone=True)
        )

    def of_columns(self, names: Sequence[str], alone: bool = False) -> "ProfileRecord":
        """The result for some columns, in the order given."""
        fits = {name: self.fits[name] for name in names if name in self.fits}
        return ProfileRecord(self.tally.of_columns(names), fits, *self._part(names), alone=alone)

    def _part(self, names: Sequence[str]) -> tuple[Document, Provenance]:
        settings = {key: value for key, value in self.settings.items() if key != "exclude"}
        return settings | {"columns": list(names)}, replace(self.provenance, sources=())

    def of_groups(self, labels: Sequence[Label]) -> "ProfileRecord":
        """The result for some groups."""
        return self.derived(
            tally=self.tally.of_groups([self.tally.whole.places[label] for label in labels]),
            fits={
                name: {label: own[label] for label in labels if label in own}
                for name, own in self.fits.items()
                if any(label in own for label in labels)
            },
            provenance=self.provenance.of_groups(tuple(labels)),
        )

    def group(self, label: Label) -> "ProfileRecord":
        """One group, as a result without groups."""
        own = self.of_groups([label])
        columns = {
            name: replace(each, columns=each.columns_of(0)) if isinstance(each, Tally) else each
            for name, each in own.tally.columns.items()
        }
        return own.derived(
            tally=replace(own.tally, columns=columns).relabelled((None,)),
            fits={name: {None: fits[label]} for name, fits in own.fits.items() if fits},
            settings={name: value for name, value in own.settings.items() if name != "by"},
            provenance=replace(own.provenance, by=()),
        )

    def derived(self, **changes: object) -> "ProfileRecord":
        """A result made from this one. It keeps all that is not changed, but for the findings of the run."""
        return replace(self, **{"report": Report(), "baseline": None} | changes)  # type: ignore[arg-type]


AnyRecord = Record | ProfileRecord


def is_profile(record: AnyRecord) -> bool:
    """Whether it is of a whole table, and not of one column of text."""
    return isinstance(record, ProfileRecord) and not record.alone


def column_names(record: AnyRecord) -> list[str]:
    return (
        [each.name for each in record.columns] if isinstance(record, Record) else list(record.tally.columns)
    )


def scale_of(record: AnyRecord) -> str:
    """A word that two results of one column share if their values can be set side by side."""
    if isinstance(record, ProfileRecord):
        return "text"
    return record.columns[0].kind if record.columns[0].temporal else "numbers"


def kind_of(record: AnyRecord) -> str:
    """What messages call it."""
    if isinstance(record, Record):
        return "an estimate of numbers or times"
    return "the shares of a column of text" if record.alone else "a profile"


def rows_of(record: AnyRecord) -> Tally:
    """The tally that has a result's groups, their usable rows and those left out. In a profile, any row with
    a weight is usable."""
    if isinstance(record, Record):
        return record.tally
    first = next(iter(record.tally.columns.values())) if record.alone else None
    return first.present if isinstance(first, CategoryTally) else record.tally.whole


def filled_groups(record: AnyRecord) -> list[Label]:
    """The groups that have a usable row."""
    tally = rows_of(record)
    return [tally.labels[g] for g in tally.filled]
