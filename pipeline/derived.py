"""Results made from other results: some groups, some columns, or the rows that meet a condition.

Each keeps its counts and its provenance, so that its intervals and its evaluation are about the right rows.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from scheffe.estimators.design_effect import DEPENDENT
from scheffe.estimators.distribution import Box, intersection
from scheffe.estimators.errors import InputError, suggest
from scheffe.estimators.features import sliced
from scheffe.estimators.fit import Fit
from scheffe.estimators.labels import Label
from scheffe.estimators.masses import margin, regrid, summed_to, whole_counts
from scheffe.estimators.profiles.table import Unreadable, is_empty
from scheffe.estimators.tail import Tail
from scheffe.pipeline.values import place
from scheffe.storage.record import (
    AnyRecord,
    Condition,
    JointRecord,
    ProfileRecord,
    Record,
    column_names,
    filled_groups,
    is_profile,
    kind_of,
    settings_of_columns,
)
from scheffe.storage.report import Document
from scheffe.storage.sources.regions import boxes_of, comparison_text, usable_filters


def groups(record: Record, labels: Sequence[Label]) -> Record:
    """The result for some of its groups."""
    tally = record.tally.of_groups([record.tally.places[label] for label in labels])
    provenance = record.provenance.of_groups(tuple(labels))

    def part(whole: Record) -> Record:
        return whole.derived(
            tally=tally, fits={label: whole.fits[label] for label in labels}, provenance=provenance
        )

    return replace(part(record), methods={name: part(each) for name, each in record.methods.items()})


def group(record: Record, label: Label) -> Record:
    """One group, as a result without groups and on its own scales."""
    if not record.grouped:
        return record
    fit = record.fits[label]
    own = groups(replace(record, methods={}) if record.methods else record, [label])
    return own.derived(
        tally=replace(own.tally, labels=(None,), columns=own.tally.columns_of(0)),
        fits={None: fit},
        settings={name: value for name, value in own.settings.items() if name != "by"},
        provenance=replace(own.provenance, by=()),
    )


def marginal(record: Record, keep: Sequence[int]) -> Record:
    """The result for some columns, in the order given.

    It keeps the joint error, which a marginal's cannot exceed.
    """
    if list(keep) == list(range(len(record.columns))):
        return record
    fewer = len(keep) < len(record.columns)
    fits = {
        label: Fit(
            fit.density.marginal(keep),
            summed_to(fit.counts, keep),
            f"marginal of: {fit.chosen}" if fewer else fit.chosen,
            fit.error,
            notes=_notes_of(record, label, keep),
            counted_error=fit.counted_error,
            tails=tuple(fit.tails[j] for j in keep) if fit.tails else (),
        )
        for label, fit in record.fits.items()
    }
    methods = {name: marginal(each, keep) for name, each in record.methods.items()}
    return _of_columns(record, keep).derived(fits=fits, methods=methods)


def _notes_of(record: Record, label: Label, keep: Sequence[int]) -> tuple[str, ...]:
    """One group's notes, with the note on dependent rows worked out again for the kept columns."""
    tally, notes = record.tally, record.fits[label].notes
    if record.condition is not None or tally.dependence is None:
        return notes
    own = tally.design_effect(g := tally.places[label], keep).note(float(tally.equal_rows[g]))
    return (*(note for note in notes if not note.startswith(DEPENDENT)), *own)


def _of_columns(record: Record, keep: Sequence[int]) -> Record:
    """The record's counts, settings and provenance for some of its columns."""
    dropped = [
        (record.columns[j], record.tally.row_filter.bounds[at])
        for j, at in enumerate(record.kept)
        if j not in keep
    ]
    provenance = record.provenance
    if dropped:
        usable = (each for column, bounds in dropped for each in usable_filters(column, bounds))
        provenance = replace(provenance, sources=(), conditions=(*provenance.conditions, *usable))
    record = record.derived(settings=_settings_of(record, keep), provenance=provenance, fits={})
    if record.condition is None:
        return record.derived(tally=record.tally.of_columns(keep))
    # The condition may be on the other columns, so their counts stay.
    return record.derived(condition=record.condition._replace(kept=[record.kept[j] for j in keep]))


def _settings_of(record: Record, keep: Sequence[int]) -> Document:
    settings = settings_of_columns(record.settings, column_names(record), keep)
    if not any(record.tally.row_filter.bounds[record.kept[j]].periodic for j in keep):
        settings.pop("period", None)
    return settings


def _restricted(record: Record, boxes: Sequence[Box], conditions: Sequence[str]) -> Record:
    """The record's counts and provenance within some boxes of its own columns."""
    whole, kept = Box.everything(len(record.tally.columns)), list(record.kept)
    lifted = [Box(whole.lower.copy(), whole.upper.copy()) for _ in boxes]
    for box, own in zip(lifted, boxes, strict=True):
        box.lower[kept], box.upper[kept] = own
    earlier = [whole] if record.condition is None else record.condition.boxes
    # A filter sees a periodic column's values before they are wrapped.
    wraps = any(bounds.periodic for bounds in record.tally.row_filter.bounds)
    conditions = (*record.provenance.conditions, *(() if wraps else conditions))
    return record.derived(
        condition=Condition(intersection(lifted, earlier), kept),
        provenance=replace(record.provenance, sources=(), conditions=conditions),
    )


def given(record: Record, conditions: Sequence[str]) -> Record:
    """An ungrouped result where some filters hold."""
    fit, boxes = record.fits[None], boxes_of(conditions, record.columns)
    density, share = fit.density.given(boxes), sum(fit.density.probability(*box) for box in boxes)
    counts = whole_counts(
        regrid(fit.counts.astype(float), fit.density.axes, density.axes) * (density.mass > 0)
    )
    # The error of an estimate from that share of the rows, at the rate n^(−2/(d+4)) of a smooth one.
    error = min(
        fit.error * share ** (-2 / (len(record.columns) + 4)) + 1 / np.sqrt(max(counts.sum(), 0.25)), 2.0
    )
    own = Fit(
        density,
        counts,
        f"given {' and '.join(conditions)}: {fit.chosen}",
        float(error),
        notes=fit.notes,
        tails=_tails_within(fit, boxes),
    )
    return _restricted(record, boxes, conditions).derived(fits={None: own})


def _tails_within(fit: Fit, boxes: Sequence[Box]) -> tuple[tuple[Tail | None, Tail | None], ...]:
    """One column's tails that the boxes hold whole. Any other tail is dropped, and only counts remain."""
    if len(fit.tails) != 1:
        return tuple((None, None) for _ in fit.tails)
    ((left, right),), ends = fit.tails, np.array(boxes)[:, :, 0]
    left, right = (
        tail if tail and np.any(np.isinf(outer) & (inner <= tail.junction)) else None
        for tail, (inner, outer) in ((left, -ends.T[::-1]), (right, ends.T))
    )
    return ((left, right),)


def conditional(record: Record, values: dict[int, float]) -> Record:
    """An ungrouped result where some columns have given values. Its rows are those in the nearest cells."""
    fit, columns = record.fits[None], record.columns
    density = sliced(fit.density, values)
    slab = Box.everything(len(columns))
    conditions = []
    rarest = min(_rows_outside(fit, j, x) for j, x in values.items())
    # Near an end, more rows than lie beyond the value would all be from one side of it.
    index = _nearest_cells(fit, values, min(2 * fit.rows**0.5, fit.rows / 2, 2 * rarest))
    for j in values:
        axis, first, past = fit.density.axes[j], index[j].start, index[j].stop
        slab.lower[j] = np.nextafter(axis.ends[0, first], -np.inf)
        slab.upper[j] = axis.ends[1, past - 1]
        conditions += [
            comparison_text(columns[j], ">=", axis.lower[first]),
            comparison_text(columns[j], "<=", axis.upper[past - 1]),
        ]
    where = " and ".join(f"{columns[j].name} = {columns[j].text(x)}" for j, x in values.items())
    # Near an end, the rows beyond the value are about as many as its slice rests on.
    few = max(rarest * record.effective_rows(None) / max(fit.rows, 1), 0.25) ** -0.4
    error = min(float(np.hypot(fit.error * _sparseness(fit, values, index) ** 0.5, few)), 2.0)
    counts = fit.counts[tuple(index)].sum(axis=tuple(values))
    own = Fit(
        density,
        counts,
        f"given {where}: {fit.chosen}",
        error,
        notes=fit.notes,
        tails=((None, None),) * len(density.axes) if fit.tails else (),
    )
    others = [j for j in range(len(columns)) if j not in values]
    return _of_columns(_restricted(record, [slab], conditions), others).derived(fits={None: own})


def _rows_outside(fit: Fit, j: int, x: float) -> float:
    """The rows from a value to the nearer end of column j."""
    axis, rows = fit.density.axes[j], margin(fit.counts, j)
    cell = int(axis.cut(np.array(x))[0])
    return float(fit.rows if axis.periodic else min(rows[: cell + 1].sum(), rows[cell:].sum()))


def _nearest_cells(fit: Fit, values: dict[int, float], wanted: float) -> list[slice]:
    """For each column, a slice of the cells around its value, widened until they hold the wanted rows.

    An atom stands alone, and so does a rounded value that has enough rows.
    """
    reach = 0.0
    index = [slice(0, size) for size in fit.counts.shape]
    while True:
        for j, x in values.items():
            axis, rows = fit.density.axes[j], margin(fit.counts, j)
            cell, ranks = int(axis.cut(axis.wrapped(np.array(x)))[0]), np.cumsum(rows) - rows / 2
            near = np.flatnonzero((np.abs(ranks - ranks[cell]) - rows / 2 <= reach) & (rows > 0) & ~axis.atom)
            near = np.append(near if reach and not axis.atom[cell] else [], cell)
            index[j] = slice(int(near.min()), int(near.max()) + 1)
        if fit.counts[tuple(index)].sum() >= wanted or reach > fit.rows:
            return index
        reach = max(1.3 * reach, 1)


def _sparseness(fit: Fit, values: dict[int, float], index: Sequence[slice]) -> float:
    """The mean density in the nearest cells over the density at the values themselves, and at least 1.

    It is large in a gap between modes. A slice's noise grows as its square root.
    """
    part, own = fit.density.marginal(list(values)), tuple(index[j] for j in values)
    height = part.pdf(np.array([list(values.values())]))[0]
    volume = np.prod([axis.widths[at].sum() for axis, at in zip(part.axes, own, strict=True)])
    return max(float(part.smooth[own].sum() / volume / height), 1.0) if height * volume > 0 else 1.0


def matched(model: Record, record: Record) -> Record:
    """A result with its columns in another's order. They match by name, or by place if no name is shared."""
    wanted, own = ([column.name for column in each.columns] for each in (model, record))
    if len(wanted) == len(own) and set(wanted) == set(own):
        return marginal(record, [own.index(name) for name in wanted])
    if len(wanted) == len(own) and any(name in own and own.index(name) != j for j, name in enumerate(wanted)):
        raise InputError(
            f"One estimate is of {', '.join(wanted)} and the other of {', '.join(own)}. "
            "Take the marginal of the columns that both have."
        )
    return record


def matched_joint(model: JointRecord, record: JointRecord) -> JointRecord:
    """As `matched`, for estimates with a copula, whose columns match by name only."""
    if sorted(wanted := column_names(model)) != sorted(own := column_names(record)):
        raise InputError(
            f"One estimate is of {', '.join(wanted)} and the other of {', '.join(own)}. "
            "Take the marginal of the columns that both have."
        )
    return record if wanted == own else record.of_columns(wanted)


def narrowed(
    record: AnyRecord, group_names: Sequence[str], columns: Sequence[str], method: str | None = None
) -> AnyRecord:
    """The result for the groups, columns and method that a user typed. None typed means all.

    One column of a profile is a result of its own.
    """
    if isinstance(record, JointRecord) and method == record.method:
        method = None
    if isinstance(record, ProfileRecord) and len(set(columns)) == 1 and not record.alone:
        record, columns = column_of(record, columns[0]), ()
    if method is not None:
        known = {} if isinstance(record, ProfileRecord) else record.methods or {record.method: record}
        if method not in known:
            raise InputError(f'The store has no method "{method}". {suggest(method, known or ["auto"])}')
        record = known[method]
    if group_names:
        labels = _named_groups(record, group_names)
        record = groups(record, labels) if isinstance(record, Record) else record.of_groups(labels)
    if not (names := list(dict.fromkeys(columns))):
        return record
    if isinstance(record, Record):
        return marginal(record, [place(record.columns, name) for name in names])
    return record.of_columns([_known_column(record, name) for name in names])


def _named_groups(record: AnyRecord, names: Sequence[str]) -> list[Label]:
    if not record.grouped:
        raise InputError("The estimate has no groups. Fit it with `by` to have some.")
    labels = {name: label for label, name in record.names.items()}
    usable = set(filled_groups(record))
    for name in names:
        if name not in labels:
            raise InputError(f'There is no group "{name}". {suggest(name, labels)}')
        if labels[name] not in usable:
            raise InputError(f'Group "{name}" has no usable rows.')
    return [labels[name] for name in dict.fromkeys(names)]


def _known_column(record: ProfileRecord, name: str) -> str:
    if name not in record.tally.columns:
        kind = "profile" if is_profile(record) else "estimate"
        raise InputError(f'The {kind} has no column "{name}". {suggest(name, record.tally.columns)}')
    return name


def column_of(record: ProfileRecord, name: str) -> AnyRecord:
    """The result for one column of a profile, which must have usable rows."""
    column = record.tally.columns[_known_column(record, name)]
    if isinstance(column, Unreadable):
        raise InputError(f'Column "{name}" could not be read. {column.reason}')
    if is_empty(column):
        raise InputError(f'Column "{name}" has no usable rows.')
    return record.part(name)


def numeric(record: AnyRecord, function: str) -> Record:
    """The record, if it is an estimate of numbers or times. Any other is refused in a function's name."""
    if isinstance(record, Record):
        return record
    example = 'profile["name"]' if is_profile(record) else 'marginal("name")'
    advice = "" if record.alone else f" Choose a column, with --column or as in {example}."
    raise InputError(
        f"`{function}` takes an estimate of numbers or times, and got {kind_of(record)}.{advice}"
    )
