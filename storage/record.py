"""Everything that a store holds.

That is a `Record` for numbers or times, a `ProfileRecord` for a table or a column of text, or a `JointRecord`
for columns that a copula joins.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.column import Column
from scheffe.estimators.counting.rows import by_reason
from scheffe.estimators.counting.tally import Tally
from scheffe.estimators.density import Density
from scheffe.estimators.distribution import Box
from scheffe.estimators.errors import InputError
from scheffe.estimators.evidence.intervals import Evidence
from scheffe.estimators.fit import Fit
from scheffe.estimators.functionals import variances
from scheffe.estimators.labels import Label, label_names
from scheffe.estimators.profiles.categories import CategoryTally
from scheffe.estimators.profiles.table import TableTally, Unreadable, presence
from scheffe.storage.provenance import Provenance
from scheffe.storage.report import Document, Report
from scheffe.storage.sources.regions import usable_filters

if TYPE_CHECKING:
    from scheffe.estimators.multivariate.fit import JointFit

_BY_COLUMN = ("columns", "lower", "upper", "period", "bins", "bandwidth")
"""The settings that may have a value for each column."""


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
        """The estimate's columns, with the origins that most groups share."""
        return tuple(self.tally.columns[j] for j in self.kept)

    def columns_of(self, label: Label) -> tuple[Column, ...]:
        """The estimate's columns, with the origins of one group's fit."""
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
        density = self.fits[label].density
        least, greatest = self.tally.extremes[:, self.tally.places[label]]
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
        """Each column's variance in one group."""
        return self._moment(label, 1, variances)

    def _moment(self, label: Label, k: int, integral: Callable[[Density], Floats]) -> Floats:
        """Each column's mean if `k` is 0, or its variance if it is 1. `integral` gives that of a density.

        It is the rows' own, as far as the tally shows it. It is the estimate's under a condition on several
        columns, for rows that are censored or truncated, and for a periodic column.
        """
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

    @property
    def all_skipped(self) -> dict[str, int]:
        """The rows of all groups that were left out, by reason."""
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
            else replace(ProfileRecord.of_columns(self, [name]), alone=True)
        )

    def of_columns(self, names: Sequence[str]) -> "ProfileRecord":
        """The result for some columns, in the order given."""
        fits = {name: self.fits[name] for name in names if name in self.fits}
        return ProfileRecord(self.tally.of_columns(names), fits, *self._part(names), alone=self.alone)

    def _part(self, names: Sequence[str]) -> tuple[Document, Provenance]:
        """The settings and the provenance of the result for some columns."""
        settings = {key: value for key, value in self.settings.items() if key != "exclude"}
        return settings | {"columns": list(names)}, replace(self.provenance, sources=())

    def of_groups(self, labels: Sequence[Label]) -> Self:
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

    def group(self, label: Label) -> Self:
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

    def derived(self, **changes: object) -> Self:
        """A result made from this one. It keeps all that is not changed, but for the findings of the run."""
        return replace(self, **{"report": Report(), "baseline": None} | changes)  # type: ignore[arg-type]


@dataclass(frozen=True, eq=False)
class JointRecord(ProfileRecord):
    """An estimate of many columns, or of columns with text. As a profile, it has each column's own estimate
    from the rows that are usable in all of them or, under a condition, from draws."""

    joint: "dict[Label, JointFit]" = field(default_factory=dict)
    """One for each group that has a usable row."""

    @property
    def method(self) -> str:
        return str(self.settings.get("method", "auto"))

    @property
    def rows(self) -> int:
        return sum(fit.rows for fit in self.joint.values())

    @property
    def columns(self) -> tuple[Column, ...]:
        """The estimate's columns, with the origins of the first group."""
        return next(iter(self.joint.values())).columns

    @property
    def conditioned(self) -> bool:
        return any(fit.law.conditioned for fit in self.joint.values())

    def column(self, name: str) -> Record:
        own = super().column(name)
        return replace(own, condition=Condition([Box.everything(1)], [0])) if self.conditioned else own

    def of_columns(self, names: Sequence[str]) -> "JointRecord":
        own, keep = super().of_columns(names), [list(self.tally.columns).index(name) for name in names]
        joint = {label: fit.marginal(keep) for label, fit in self.joint.items()}
        method = {"method": self.method} if "method" in self.settings else {}
        return JointRecord(own.tally, own.fits, own.settings | method, own.provenance, joint=joint)

    def _part(self, names: Sequence[str]) -> tuple[Document, Provenance]:
        """As for a profile, with filters for the rows that are usable in the other columns too."""
        every = list(self.tally.columns)
        settings = settings_of_columns(self.settings, every, [every.index(name) for name in names])
        bounds = {
            name: presence(own).row_filter.bounds[0]
            for name, own in self.tally.columns.items()
            if not isinstance(own, Unreadable)
        }
        usable = (
            each
            for column in self.columns
            if column.name not in names
            for each in usable_filters(column, bounds[column.name])
        )
        unwanted = {"method", *(() if any(bounds[name].periodic for name in names) else ("period",))}
        return (
            {key: value for key, value in settings.items() if key not in unwanted} | {"columns": list(names)},
            replace(self.provenance, sources=(), conditions=(*self.provenance.conditions, *usable)),
        )

    def of_groups(self, labels: Sequence[Label]) -> Self:
        return replace(super().of_groups(labels), joint={label: self.joint[label] for label in labels})

    def group(self, label: Label) -> Self:
        return replace(super().group(label), joint={None: self.joint[label]})


AnyRecord = Record | ProfileRecord


def is_profile(record: AnyRecord) -> bool:
    """Whether it is of a whole table, and not of one column of text or of joint columns."""
    return type(record) is ProfileRecord and not record.alone


def fits_of(record: Record | JointRecord) -> "Mapping[Label, Fit | JointFit]":
    """Each group's estimate of all the columns together."""
    return record.fits if isinstance(record, Record) else record.joint


def not_additive(verb: str) -> InputError:
    """The error for a joint estimate that was to be merged, say. `verb` is that participle."""
    return InputError(
        "An estimate of more than 3 columns, or of several with text, has no counts that add up, so it "
        f"cannot be {verb}. Fit it again from all the rows, or take the marginal of one column."
    )


def settings_of_columns(settings: Document, names: Sequence[str], keep: Sequence[int]) -> Document:
    """The settings of a fit of the columns `names`, cut down to the columns at the places `keep`."""
    found, kept = dict(settings), [names[j] for j in keep]
    for setting in found.keys() & _BY_COLUMN:
        values = found[setting]
        if isinstance(values[0], Mapping):
            found[setting] = [{name: value for name, value in values[0].items() if name in kept}]
        elif len(values) == len(names):
            found[setting] = [values[j] for j in keep]
    return found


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
    """What messages call this kind of result."""
    if isinstance(record, Record):
        return "an estimate of numbers or times"
    if isinstance(record, JointRecord):
        return "a joint estimate with a copula"
    return "the shares of a column of text" if record.alone else "a profile"


def rows_of(record: AnyRecord) -> Tally:
    """The tally that has a result's groups, their usable rows and those left out. In a profile, any row with
    a weight is usable."""
    if isinstance(record, Record):
        return record.tally
    first = next(iter(record.tally.columns.values())) if record.alone else None
    return first.present if isinstance(first, CategoryTally) else record.tally.whole


def skipped_in(record: AnyRecord, label: Label) -> dict[str, int]:
    """One group's rows that were left out, by reason."""
    tally = rows_of(record)
    return by_reason(tally.skipped[tally.places[label]].tolist())


def filled_groups(record: AnyRecord) -> list[Label]:
    """The groups that have a usable row."""
    tally = rows_of(record)
    return [tally.labels[g] for g in tally.filled]
