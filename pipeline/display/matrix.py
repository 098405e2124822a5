"""Joint estimates with a copula, made ready for a matrix of pairs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scheffe.estimators.alignment import aligned, origin_shifts
from scheffe.estimators.arrays import Floats
from scheffe.estimators.column import Column
from scheffe.estimators.errors import InputError
from scheffe.estimators.fit import Fit
from scheffe.estimators.labels import Label
from scheffe.estimators.multivariate.margins import LabelMargin, NumberMargin
from scheffe.pipeline.display.text import caption
from scheffe.plots.figure import check_options, title_of
from scheffe.plots.matrix import Joint, draw_matrix
from scheffe.storage.record import JointRecord, column_names

_DRAWS = 2**18
_MOST_OVERLAID = 4


def draw_joint(
    named: Sequence[tuple[str, JointRecord]],
    target: Figure | Axes,
    view: str = "density",
    scale: str = "auto",
) -> Any:
    """Of too many estimates, the largest are drawn, and the title says so."""
    if isinstance(target, Axes) or view != "density":
        raise InputError(
            "Many columns are drawn as a matrix of densities, with no `ax` or other `view`. For those, "
            "take the `marginal` of one column."
        )
    check_options(view, scale)
    names, every = column_names(named[0][1]), []
    for name, record in named:
        if sorted(column_names(record)) != sorted(names):
            raise InputError(
                "The estimates are of different columns. Choose those that all have, with --column."
            )
        for label in record.joint:
            parts = [name] * (len(named) > 1) + [record.names[label]] * record.grouped
            every.append((": ".join(caption(each, 30) for each in parts), record.of_columns(names), label))
    shown = [
        every[k]
        for k in sorted(
            np.argsort([-own.joint[label].rows for _, own, label in every], kind="stable")[:_MOST_OVERLAID]
        )
    ]
    columns = [_shared([(own, label) for _, own, label in shown], j) for j in range(len(names))]
    first = shown[0][1].joint[shown[0][2]]
    title = title_of(first.rows, first.error) if len(every) == 1 else ""
    title += f"The {len(shown)} largest of {len(every):,} groups" if len(shown) < len(every) else ""
    captioned = [
        replace(
            own,
            name=caption(own.name, 24),
            labels=own.labels and tuple(caption(each, 14) for each in own.labels),
        )
        for own in columns
    ]
    return draw_matrix(
        target, [_joint(name, own, label, columns) for name, own, label in shown], captioned, title, scale
    )


def _shared(fits: Sequence[tuple[JointRecord, Label]], j: int) -> Column:
    """The first one's column, with all their labels in the order of their ranks, which keeps like ones
    together."""
    labels: dict[str, None] = {}
    for record, label in fits:
        fit = record.joint[label]
        if isinstance(margin := fit.margins[j], LabelMargin):
            labels |= dict.fromkeys(fit.columns[j].decode(margin.order[margin.shares[margin.order] > 0]))
    first = fits[0][0].joint[fits[0][1]].columns[j]
    return replace(first, labels=tuple(labels) if first.labels else None)


def _joint(name: str, record: JointRecord, label: Label, columns: Sequence[Column]) -> Joint:
    fit, rng = record.joint[label], np.random.default_rng(0)
    draws, marginals = (
        fit.law.sample(_DRAWS, rng) + origin_shifts(columns, fit.columns)[:, None],
        list[Fit | Floats](),
    )
    for j, (column, margin) in enumerate(zip(columns, fit.margins, strict=True)):
        if isinstance(margin, NumberMargin) == (column.labels is not None):
            raise InputError(f'"{column.name}" is text in one estimate and not in another.')
        if isinstance(margin, NumberMargin):
            own = record.column(column.name)
            marginals.append(aligned(own.fits[label], own.columns_of(label), [column]))
            # Rounded values would leave stripes.
            draws[j] += margin.density.axes[0].lattice * (rng.random(_DRAWS) - 0.5)
        else:
            draws[j] = column.encode(fit.columns[j].labels)[draws[j].astype(np.intp)]
            marginals.append(
                np.bincount(draws[j].astype(np.intp), minlength=len(column.labels or ())) / _DRAWS
            )
    return Joint(name, draws, marginals)
