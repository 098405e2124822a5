"""The stages of a fit. `scheffe.fit` calls them in a row, and a flow makes each a task."""

from collections.abc import Sequence

import numpy as np

from scheffe.estimators.column import Column
from scheffe.estimators.counting.grid import lay_grid
from scheffe.estimators.counting.reduction import Screen, changed_source
from scheffe.estimators.counting.survey import Survey, Surveying
from scheffe.estimators.counting.tally import Tally, by_reason, split
from scheffe.estimators.errors import InputError
from scheffe.pipeline import progress
from scheffe.pipeline.passes import reduce
from scheffe.pipeline.settings import Settings
from scheffe.pipeline.values import per_column
from scheffe.storage.result import Result
from scheffe.storage.sources import Request, Source, open_source

_MOST_COLUMNS = 3
_FULL_SEARCHES = 20
"""With more groups than this, each gets a coarser view of the grid and fewer candidates."""


def open_rows(source: object, settings: Settings) -> Source:
    """List the source's partitions, and check its columns."""
    request = Request(
        columns=settings.columns,
        by=settings.by,
        weight=settings.frequency if settings.weight is None else settings.weight,
        **settings.model_dump(include={"where", "delimiter", "decimal", "skip_rows", "encoding"}),
    )
    opened = open_source(source, request)
    if len(opened.columns) > _MOST_COLUMNS:
        raise InputError(
            f"`{settings.method}` takes at most {_MOST_COLUMNS} columns, and got {len(opened.columns)}."
        )
    return opened


def screen_of(columns: Sequence[Column], settings: Settings) -> Screen:
    lower = per_column(columns, settings.lower, "lower", -np.inf)
    upper = per_column(columns, settings.upper, "upper", np.inf)
    for column, low, high in zip(columns, lower, upper, strict=True):
        if not low < high:
            raise InputError(f'`lower` must be less than `upper`, and is not for "{column.name}".')
    weight = settings.frequency if settings.weight is None else settings.weight
    return Screen(lower, upper, weight, settings.frequency is not None)


def survey(source: Source, settings: Settings) -> Survey:
    """The first pass."""
    found = reduce(Surveying(screen_of(source.columns, settings), settings.seed), source, "survey")
    if not found.rows.any():
        reasons = [f"{n:,} {why}" for why, n in by_reason(found.skipped.sum(axis=0)).items() if n]
        cause = ", ".join(reasons) or (
            "no row passes the filter" if settings.where else "the source is empty"
        )
        names = " and ".join(f'"{column.name}"' for column in source.columns)
        raise InputError(f"There are no usable rows of {names}: {cause}.")
    return found


def tally(source: Source, found: Survey, settings: Settings) -> Tally:
    """The second pass."""
    from scheffe.estimators.counting.counter import Counting

    screen = screen_of(source.columns, settings)
    grid = lay_grid(found, screen)
    labels = tuple(sorted(found.places, key=lambda label: (label is None, isinstance(label, str), label)))
    order = [found.places[label] for label in labels]
    heaviest = found.heaviest or 1.0
    sums = reduce(Counting(screen, grid.axes, labels, heaviest), source, "tally")
    if not np.array_equal(sums[0].reshape(len(labels), -1).sum(axis=1), found.rows[order]):
        raise changed_source()
    extremes = found.least[order] + 0.0, found.greatest[order] + 0.0
    skipped = found.skipped[order].astype(np.int64)
    return Tally(
        grid, screen, labels, *split(sums, settings.seed), heaviest, *extremes, skipped, settings.seed
    )


def estimate(source: Source, counted: Tally, settings: Settings) -> Result:
    """Fit each group."""
    from scheffe.estimators.methods.auto import auto

    fits, filled = {}, counted.filled
    for done, g in enumerate(filled, 1):
        fits[counted.labels[g]] = auto(counted.group(g), quick=len(filled) > _FULL_SEARCHES)
        progress.listener()("estimate", done, len(filled))
    return Result(
        columns=source.columns,
        by=settings.by,
        method=settings.method,
        fits=fits,
        skipped={label: by_reason(counted.skipped[g]) for g, label in enumerate(counted.labels)},
        settings=settings.model_dump(mode="json", exclude_defaults=True, fallback=str),
        files=source.files,
        tally=counted,
    )
