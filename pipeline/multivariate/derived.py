"""Joint estimates under a condition, whose columns' own estimates are made from draws."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from scheffe.estimators.design_effect import Dependence
from scheffe.estimators.errors import InputError
from scheffe.estimators.fit import Fit
from scheffe.estimators.labels import Label
from scheffe.estimators.multivariate.fit import JointFit
from scheffe.estimators.profiles.table import Unreadable, presence
from scheffe.pipeline.counting import count
from scheffe.pipeline.multivariate.marginals import own_estimates, table_of
from scheffe.pipeline.settings import Reading, checked
from scheffe.storage.record import JointRecord, settings_of_columns
from scheffe.storage.sources.arrow_values import to_arrow
from scheffe.storage.sources.regions import boxes_of
from scheffe.storage.sources.request import Request
from scheffe.storage.sources.source import open_source

_DRAWS = 2**17
"""The draws that the columns' own estimates are made from."""
_FULL_SEARCHES = 3
"""With more columns left than this, each gets the quick form of `auto`."""
_QUICK_WIDTH = 32
"""A width for `own_estimates` that is large enough to give that quick form."""
_ERROR_ROWS = 16
"""An L1 error e counts as 16/e² rows: with 95% confidence, both leave a cdf off by up to about e/4."""
_SIMULATED = (
    f"It is made from {_DRAWS:,} draws of a joint estimate, which its `rows` counts. The error and the "
    "intervals allow for the draws and for that estimate's own error."
)


def given(record: JointRecord, conditions: Sequence[str]) -> JointRecord:
    """An ungrouped result where some filters hold."""
    fit = record.joint[None]
    return _simulated(
        record, fit.given(boxes_of(conditions, fit.columns), " and ".join(conditions)), conditions
    )


def conditional(record: JointRecord, values: Mapping[int, float]) -> JointRecord:
    """An ungrouped result where some columns have given values."""
    fit = record.joint[None]
    words = " and ".join(f"{fit.columns[j].name} = {fit.columns[j].text(x)}" for j, x in values.items())
    return _simulated(record, fit.conditional(values, words), ())


def _simulated(record: JointRecord, fit: JointFit, conditions: Sequence[str]) -> JointRecord:
    """The record of a derived fit, with each column's tally and estimate made from draws of it."""
    names = [column.name for column in fit.columns]
    points = fit.law.sample(_DRAWS, np.random.default_rng(0))
    drawn = pa.table(dict(zip(names, map(to_arrow, fit.columns, points), strict=True)))
    source = open_source(
        drawn, Request(tuple(names), expected=tuple(each for each in fit.columns if each.labels))
    )
    filters = [
        presence(own).row_filter
        for name in names
        if not isinstance(own := record.tally.columns[name], Unreadable)
    ]
    row_filter = replace(
        filters[0], bounds=tuple(each.bounds[0] for each in filters), weight=None, frequency=False
    )
    tally = count(source, row_filter, checked(Reading, {"independent": True}), gridded=False)
    if not tally.filled:
        raise InputError("The estimate gives that condition no probability. Widen it.")
    estimates = own_estimates(table_of(tally), 0, 1 if len(names) <= _FULL_SEARCHES else _QUICK_WIDTH)
    fits: dict[str, dict[Label, Fit]] = {
        name: {
            None: replace(
                own[None],
                error=min(float(np.hypot(own[None].error, fit.error)), 2.0),
                chosen=fit.chosen,
                ranking=(),
                notes=(*fit.notes, _SIMULATED),
            )
        }
        for name, own in estimates.items()
    }
    effect = max(_DRAWS / max(min(fit.effective_rows, _ERROR_ROWS / fit.error**2), 1), 1)
    every = list(record.tally.columns)
    return replace(
        record.derived(),
        tally=table_of(replace(tally, dependence=Dependence(np.full((1, len(names), 4), effect)))),
        fits=fits,
        settings=settings_of_columns(record.settings, every, [every.index(name) for name in names]),
        provenance=replace(
            record.provenance, sources=(), conditions=(*record.provenance.conditions, *conditions)
        ),
        joint={None: fit},
    )
