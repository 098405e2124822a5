"""The stages of a fit. `scheffe.fit` calls them in a row, and a flow makes each a task."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Protocol, TypeVar

import numpy as np

from scheffe.estimators.column import Column
from scheffe.estimators.counting.cells import Cells, Limits
from scheffe.estimators.counting.collapse import collapsed
from scheffe.estimators.counting.rows import by_reason
from scheffe.estimators.counting.tally import Tally
from scheffe.estimators.errors import InputError
from scheffe.estimators.labels import MOST_GROUPS
from scheffe.estimators.methods.catalogue import COPULA_METHODS, METHODS
from scheffe.pipeline.counting import count
from scheffe.pipeline.estimating import Estimation
from scheffe.pipeline.options import needs_copula, options_of, row_filter_of
from scheffe.pipeline.ranking import ranked
from scheffe.pipeline.settings import MethodSettings, Reading, Settings, checked
from scheffe.storage.provenance import Provenance, Scan, fingerprint
from scheffe.storage.record import Record
from scheffe.storage.sources.keys import GroupKey
from scheffe.storage.sources.listing import Listing
from scheffe.storage.sources.request import Design, Request
from scheffe.storage.sources.source import Source, open_source

T = TypeVar("T")


class Step(Protocol):
    """Runs a named step of the work. A flow makes each a task."""

    def __call__(self, name: str, work: Callable[[], T]) -> T: ...


def at_once(name: str, work: Callable[[], T]) -> T:
    """The default `Step`: it runs the work directly."""
    return work()


def fit(source: object, settings: Settings, step: Step = at_once) -> Record:
    """List a source, count its rows and estimate on a grid."""
    return fit_rows(step("list", lambda: open_rows(source, settings)), settings, step)


def fit_rows(rows: Source, settings: Settings, step: Step = at_once) -> Record:
    """Count the rows of an open source, and estimate on a grid."""
    counted = step("tally", lambda: tally(rows, settings))
    return estimate(counted, settings, provenance_of(rows, counted, settings), rows, step)


def provenance_of(rows: Source, counted: Tally, settings: Settings) -> Provenance:
    """Where a tally's rows came from: their files or, for rows in memory, a fingerprint of the counts."""
    scan = Scan(
        rows.files,
        settings.where,
        fingerprint="" if rows.files else fingerprint(coarsest(counted), counted.weight_unit),
    )
    return Provenance(rows.by, (scan,), rows.locations, tables=rows.tables)


def coarsest(tally: Tally) -> list[Cells]:
    """Each column's cells, pooled over groups and fully collapsed, so they are the same under any `by`."""
    whole = (replace(cells, starts=cells.starts[[0, -1]]) for cells in tally.marginals)
    limits = Limits.for_groups(MOST_GROUPS)
    return [collapsed(cells, limits).ordered() for cells in whole]


def request_of(reading: Reading, earlier: tuple[GroupKey, ...] = ()) -> Request:
    """What to ask of a source, for some settings.

    `earlier` has an earlier result's keys. They know their types, which files with no rows would not show.
    """
    same_keys = tuple(key.name for key in earlier) == reading.by
    return Request(
        columns=reading.columns,
        by=earlier if same_keys else tuple(map(GroupKey.parse, reading.by)),
        design=Design(reading.weighting, reading.cluster, *reading.incomplete),
        **reading.model_dump(include={"where", "delimiter", "decimal", "skip_rows", "encoding"}),
    )


def open_rows(source: object, settings: Settings) -> Source:
    """List the source's partitions, and check its columns."""
    labelled = bool(set(settings.wanted) & set(COPULA_METHODS))
    opened = open_source(source, replace(request_of(settings), labelled=labelled))
    # A method's settings are refused now, and not after the pass.
    if not needs_copula(opened.columns, settings):
        for method in settings.wanted:
            options_of(opened.columns, settings, method)
    return opened


def open_more(files: Listing, settings: Settings, earlier: Record) -> Source:
    """Some files, to be read for the columns and groups of an earlier result."""
    columns: tuple[Column, ...] = tuple(replace(column, origin=0) for column in earlier.columns)
    request = request_of(settings, earlier.provenance.by)
    return open_source(
        files, replace(request, columns=tuple(column.name for column in columns), expected=columns)
    )


def tally(source: Source, settings: Settings, gridded: bool = True) -> Tally:
    """Count a source's rows, and refuse one that has none to use."""
    counted = count(source, row_filter_of(source.columns, settings), settings, gridded)
    if not counted.filled:
        raise no_rows(" and ".join(f'"{column.name}"' for column in source.columns), counted, settings)
    return counted


def no_rows(names: str, counted: Tally, settings: Reading) -> InputError:
    """The error for a tally of some columns that has no usable row."""
    reasons = [f"{n:,} {why}" for why, n in by_reason(counted.skipped.sum(axis=0)).items() if n]
    cause = ", ".join(reasons) or ("no row passes the filter" if settings.where else "the source is empty")
    return InputError(f"There are no usable rows of {names}: {cause}.")


def estimate(
    counted: Tally,
    settings: Settings,
    provenance: Provenance,
    source: Source | None = None,
    step: Step = at_once,
) -> Record:
    """Run each method, and rank them if there are several. Without the source, they have only the tally."""

    def records() -> dict[str, Record]:
        estimation, recorded = Estimation(counted, settings.seed, source), settings.recorded()
        return {
            method: Record(
                counted,
                method,
                fits,
                recorded,
                provenance,
                shared_kernel_sums=estimation.shared_kernel_sums(fits),
            )
            for method, fits in estimation.fits(settings).items()
        }

    each = step(", ".join(settings.wanted), records)
    return step("rank", partial(ranked, each, settings)) if settings.methods else each[settings.method]


def refit(record: Record, choice: MethodSettings) -> Record:
    """Another method on a result's tally, with no rows read."""
    if record.condition is not None:
        raise InputError("That estimate was derived by a condition, so it has no counts to fit again.")
    kept = {
        name: value
        for name, value in record.settings.items()
        if name not in {*MethodSettings.model_fields, "methods"}
    }
    settings = checked(Settings, kept | {name: getattr(choice, name) for name in choice.model_fields_set})
    counted = record.tally
    for bounds, cells in zip(row_filter_of(record.columns, settings).bounds, counted.marginals, strict=True):
        outside = np.any(cells.least < bounds.lower[0]) or np.any(cells.greatest > bounds.upper[0])
        if outside and settings.bins is not None:
            raise InputError(
                "Those edges leave out rows that the store has counted. Widen them, or fit from the rows."
            )
    if (
        any(each.periodic for each in counted.row_filter.bounds)
        and "period" not in METHODS[settings.method].options
    ):
        raise InputError(f"`{settings.method}` does not take a periodic column.")
    return estimate(counted, settings, record.provenance)
