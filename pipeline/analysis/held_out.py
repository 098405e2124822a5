"""Other rows, counted on the cells of an estimate, and read as its own rows were."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from scheffe.estimators.alignment import check_readable_as
from scheffe.estimators.arrays import Floats
from scheffe.estimators.axis import Axis, distinct_edges, merge_axes, thinned
from scheffe.estimators.chunk import Chunk
from scheffe.estimators.column import Column
from scheffe.estimators.counting.counter import Counting
from scheffe.estimators.counting.layout import catchments
from scheffe.estimators.counting.passes import OverRows, Reader
from scheffe.estimators.counting.reduction import Accumulator, EachGroup, Reduction, Sums, Together
from scheffe.estimators.counting.rows import Bounds, RowFilter, Rows
from scheffe.estimators.counting.spellings import SINGLE_PRECISION
from scheffe.estimators.density import Density
from scheffe.estimators.dependence.clusters import ClusterCounting, cluster_dependence
from scheffe.estimators.dependence.order import Ordering
from scheffe.estimators.distribution import Box
from scheffe.estimators.errors import InputError
from scheffe.estimators.labels import Label, label_text
from scheffe.estimators.tabulate import subdivided
from scheffe.pipeline.execution.reducing import reduce
from scheffe.pipeline.settings import Reading
from scheffe.pipeline.stages import request_of
from scheffe.storage.provenance import Selection
from scheffe.storage.record import Record
from scheffe.storage.sources.filters import comparisons, parse_filters
from scheffe.storage.sources.keys import GroupKey
from scheffe.storage.sources.request import Request
from scheffe.storage.sources.source import NoColumn, Source, open_source

_FAR = 1e300
"""The outer edge of the cells that catch rows beyond an estimate's grid."""
_MOST_CELLS = 2e6
"""The cells that the groups' grids share, to bound memory."""
_LEAST_CELLS = 2**14
"""A coarse estimate can be wrong within its cells too, so they are cut into about this many."""
_ATOM_MARGIN, _ROUNDED_MARGIN = 1e-3, 0.25
"""How far a point reaches to take other spellings of its value.

The first is a share of the cell beside an atom, and the second of the way to the next point.
"""


def enclosing(each: Sequence[Density], groups: int = 1) -> tuple[Axis, ...]:
    """A grid with the densities' cells, as far as memory allows, and one more at each end for other rows."""
    d, found = len(each[0].axes), []
    most = max(int((_MOST_CELLS / groups) ** (1 / d)), len(each[0].axes[0]))
    rounded = any(own.rounded for own in each)
    for own in zip(*(density.axes for density in each), strict=True):
        axis = merge_axes(list(own))
        edges = thinned(axis.edges, most)
        if not (rounded or axis.integer):
            edges = distinct_edges(subdivided(edges, int(min(_LEAST_CELLS, _MOST_CELLS / groups) ** (1 / d))))
        # The last cell holds its upper edge.
        edges = np.concatenate([[-_FAR], edges[:-1], np.nextafter(edges[-1:], np.inf), [_FAR]])
        found.append(Axis.of(edges, axis.lower[~axis.wide & rounded], axis.lower[axis.atom]))
    return tuple(found)


class Reduced(NamedTuple):
    """What a pass made of one group's rows."""

    summary: Any
    rows: float
    effect: float
    """Their design effect."""


def count_like(
    data: object,
    reading: Reading,
    model: Record,
    grids: Mapping[Label, Sequence[Axis]],
    inherited: Sequence[str],
) -> dict[Label, Reduced]:
    """Count held-out rows on each group's grid. Raises `InputError` if none is usable."""
    read = [*model.kept, *_wrapped_conditions(model)]
    boxes = (
        None if model.condition is None else [Box(*np.array(box)[:, read]) for box in model.condition.boxes]
    )
    columns = [model.tally.columns[j] for j in read]
    each = {
        label: _Within(
            boxes,
            len(axes),
            Counting(tuple(map(_starts, axes, columns)), reading.weight is not None, len(grids) > 1),
        )
        for label, axes in grids.items()
    }
    found = reduce_like(data, reading, model, each, inherited)
    if not any(own.summary[0].any() for own in found.values()):
        raise _no_rows()
    return found


def reduce_like(
    data: object,
    reading: Reading,
    model: Record,
    reductions: Mapping[Label, Reduction[Rows, Any]],
    inherited: Sequence[str],
) -> dict[Label, Reduced]:
    """Each group's reduction of the rows that the model would have counted.

    `inherited` names the settings that the reading took from the model.
    """
    read = [*model.kept, *_wrapped_conditions(model)]
    source, selections = _open_like(data, reading, model, inherited)
    bounds = tuple(model.tally.row_filter.bounds[j] for j in read)
    labels, places = tuple(reductions), [model.tally.places[label] for label in reductions]
    numbers = {label_text(label) if model.grouped else (): g for g, label in enumerate(labels)}
    reader = Reader(
        RowFilter(bounds, reading.weighting, reading.frequency is not None),
        labels,
        model.tally.weight_unit,
        source.columns,
        model.tally.origins[np.ix_(places, read)],
        partial(
            _number,
            numbers,
            len(model.provenance.by),
            [[_chosen(each, source.by) for each in own] for own in selections],
        ),
    )
    ordering, others = Ordering(len(read), bool(source.by)), list[Reduction[Chunk, Any]]()
    if reading.cluster is not None:
        others.append(OverRows(reader, ClusterCounting.of(model.tally.of_groups(places).of_columns(read))))
    elif reading.ordered:
        others.append(ordering)
    summaries, rows, found = _reduced(
        source, reader, [model.tally.columns[j] for j in read], list(reductions.values()), others
    )
    effects = np.ones((len(labels), 1))
    if reading.cluster is not None:
        effects = cluster_dependence(found[0], reader.row_filter.frequency).effects[..., 0]
    elif reading.ordered and reader.number is not None:
        order = ordering.measured(found[0], reader.number, len(labels))
        effects = np.column_stack([order.effects(j, own, rows)[:, 0] for j, own in enumerate(bounds)])
    return dict(
        zip(labels, map(Reduced, summaries, rows.tolist(), effects.max(axis=1).tolist()), strict=True)
    )


def _wrapped_conditions(model: Record) -> list[int]:
    """The other columns that a model's condition is on, if any column is periodic.

    A filter would see their values before they are wrapped, so they are read beside the model's own.
    """
    if model.condition is None or not any(bounds.periodic for bounds in model.tally.row_filter.bounds):
        return []
    bounded = np.isfinite(model.condition.boxes).any(axis=(0, 1))
    return [j for j in np.flatnonzero(bounded).tolist() if j not in model.kept]


def count_all(data: object, reading: Reading, model: Record | None, axes: Sequence[Axis]) -> Floats:
    """The sums of all the usable rows, on a grid that is on the model's scales if there is one."""
    source = open_source(data, replace(_request_for(data, reading, model), by=()))
    columns = source.columns if model is None else model.columns
    bounds = (
        [Bounds() for _ in axes] if model is None else [model.tally.row_filter.bounds[j] for j in model.kept]
    )
    row_filter = RowFilter(
        tuple(each if each.periodic else Bounds() for each in bounds),
        reading.weighting,
        reading.frequency is not None,
    )
    origins = np.array([[float(column.origin) for column in columns]])
    _check_columns(len(source.columns), len(axes))
    counting = Counting(tuple(map(_starts, axes, columns)), row_filter.weighted)
    sums: Floats = _reduced(
        source, Reader(row_filter, (None,), 1.0, source.columns, origins), columns, [counting]
    )[0][0]
    return sums


def _request_for(data: object, reading: Reading, model: Record | None) -> Request:
    """Unless told otherwise, a table is read for the model's own columns, and in their order."""
    request = request_of(reading)
    names = () if model is None else tuple(column.name for column in model.columns)
    if names and (
        sorted(request.columns) == sorted(names) if request.columns else not hasattr(data, "dtype")
    ):
        return replace(
            request,
            columns=names,
            expected=tuple(each for each in model.columns if each.labels) if model else (),
        )
    return request


def _open_like(
    data: object, reading: Reading, model: Record, inherited: Sequence[str]
) -> tuple[Source, list[list[Selection]]]:
    """Open held-out rows as the model's were. Returns the source, and the groups that each scan chose.

    Rows for a group or a marginal may lack the columns that chose them, and are then taken as they are.
    """
    request, provenance = _request_for(data, reading, model), model.provenance
    selections = [list(scan.selections) for scan in provenance.scans]
    conditions = list(provenance.conditions)
    if others := tuple(model.tally.columns[j].name for j in _wrapped_conditions(model)):
        request = replace(request, columns=(*(request.columns or ()), *others))
    if "where" not in inherited:
        # A filter of the caller's on a key chooses the groups itself.
        named = {each.column for each in comparisons(parse_filters(request.where))}
        selections = [
            [each for each in own if not any(key.column in named for key in each.keys)] for own in selections
        ]
    is_part = bool(conditions) or any(selections) or model.condition is not None
    if is_part and "where" in inherited:
        request, conditions = replace(request, where=()), [*request.where, *conditions]
    by = provenance.by if "by" in inherited else request.by
    while True:
        choosing = [key for own in selections for each in own for key in each.keys if key not in by]
        try:
            own = replace(request, by=(*by, *dict.fromkeys(choosing)), where=(*request.where, *conditions))
            return open_source(data, own), selections
        except NoColumn as lack:
            kept = [
                text
                for text in conditions
                if all(each.column != lack.column for each in comparisons(parse_filters([text])))
            ]
            if kept == conditions and all(key.column != lack.column for key in choosing):
                raise
            conditions = kept
            selections = [
                [each for each in own if all(key.column != lack.column for key in each.keys)]
                for own in selections
            ]


def _chosen(selection: Selection, keys: Sequence[GroupKey]) -> tuple[list[int], set[tuple[str, ...]]]:
    """The places of a selection's keys among a source's, and the text of its labels."""
    names = [key.name for key in keys]
    places = [names.index(key.name) for key in selection.keys]
    return places, {label_text(label) for label in selection.labels}


def _number(
    numbers: Mapping[tuple[str, ...], int],
    grouping: int,
    selections: Sequence[Sequence[tuple[list[int], set[tuple[str, ...]]]]],
    label: Label,
) -> int:
    """The number of a label's group, or one past the last."""
    keys = label_text(label)
    chosen = not selections or any(
        all(tuple(keys[k] for k in at) in labels for at, labels in own) for own in selections
    )
    return numbers.get(keys[:grouping], len(numbers)) if chosen else len(numbers)


def _check_columns(found: int, wanted: int) -> None:
    if found != wanted:
        raise InputError(f"The held-out rows have {found} column(s), and the candidates {wanted}.")


def _reduced(
    source: Source,
    reader: Reader,
    columns: Sequence[Column],
    reductions: Sequence[Reduction[Rows, Any]],
    others: Sequence[Reduction[Chunk, Any]] = (),
) -> tuple[list[Any], Floats, list[Any]]:
    """Each group's summary and its rows, and the summaries of other reductions that share the pass."""
    _check_columns(len(source.columns), len(columns))
    check_readable_as(columns, source.columns)
    each = {
        g: Together[Rows]([own, _RowCount(reader.row_filter.frequency)]) for g, own in enumerate(reductions)
    }
    counted, *found = reduce(Together[Chunk]([OverRows(reader, EachGroup(each)), *others]), source, "count")
    summaries, rows = zip(*counted.values(), strict=True)
    if not any(rows):
        raise _no_rows()
    return list(summaries), np.array(rows), found


def _no_rows() -> InputError:
    return InputError("The held-out data has no usable rows.")


@dataclass(frozen=True)
class _RowCount(Sums):
    frequency: bool

    @property
    def shape(self) -> tuple[int, ...]:
        return ()

    def adder(self) -> Callable[[Rows, Floats], None]:
        def add(rows: Rows, total: Floats) -> None:
            total += rows.weights.sum() if self.frequency and rows.weights is not None else len(rows)

        return add


def _starts(axis: Axis, column: Column) -> Floats:
    """The least value in each cell, where a point of floats also takes the other spellings of its value."""
    at = np.flatnonzero(~axis.wide)
    gaps = np.diff(np.concatenate([[-np.inf], axis.lower[at], [np.inf]]))
    beside = _ROUNDED_MARGIN * np.minimum(gaps[:-1], gaps[1:])
    cells = np.maximum(axis.widths[at - 1], axis.widths[at + 1])
    beside = np.where(axis.atom[at], np.minimum(beside, _ATOM_MARGIN * cells), beside)
    margins = np.minimum(SINGLE_PRECISION * np.abs(axis.lower[at]), beside) if column.spelled else 0.0
    least, greatest = catchments(axis, np.array([axis.lower[at] - margins, axis.lower[at] + margins]))
    return np.append(least, greatest[-1])


@dataclass(frozen=True)
class _Within:
    """A reduction of only the rows within some boxes, if any are given, and of their first columns."""

    boxes: Sequence[Box] | None
    columns: int
    reduction: Reduction[Rows, Floats]

    def start(self) -> Accumulator[Rows, Floats]:
        started = self.reduction.start()

        def add(rows: Rows) -> None:
            points = np.column_stack(rows.values)
            inside = [
                np.all((box.lower < points) & (points <= box.upper), axis=1) for box in self.boxes or ()
            ]
            narrowed = replace(rows, columns=rows.columns[: self.columns])
            started.add(narrowed.take(np.flatnonzero(np.any(inside, axis=0))))

        return started if self.boxes is None else Accumulator(add, started.finish)

    def merge(self, first: Floats, second: Floats) -> Floats:
        return self.reduction.merge(first, second)
