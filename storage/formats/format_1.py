"""Store format 1, read as today's record. Its groups share one grid, whose cells become a tally's."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.axis import Axis
from scheffe.estimators.column import Column
from scheffe.estimators.counting.cells import Cells
from scheffe.estimators.counting.grid import Grid, Joint, Rounding
from scheffe.estimators.counting.rows import REASONS, Bounds, RowFilter
from scheffe.estimators.counting.tally import Tally
from scheffe.estimators.density import Density
from scheffe.estimators.distribution import Box
from scheffe.estimators.exact import Exact, exact_sum
from scheffe.estimators.fit import Fit
from scheffe.estimators.labels import Label
from scheffe.estimators.masses import summed_to
from scheffe.storage.formats.format_2 import Read
from scheffe.storage.provenance import Provenance, Scan, fingerprint
from scheffe.storage.record import Condition
from scheffe.storage.report import Document
from scheffe.storage.sources.keys import GroupKey
from scheffe.storage.sources.listed import SourceFile


def unpack_fits(read: Read, state: Document) -> dict[Label, Fit]:
    """Each group's fit. `state` is the attributes of the Zarr group of that name."""
    axes = _axes("state", state["axes"], read)
    shape = (len(state["fits"]), *(len(axis) for axis in axes))
    mass, counts = read("mass").reshape(shape), read("counts").reshape(shape)
    smooth = read("state/smooth") if "state/smooth" in state["arrays"] else mass
    noise = read("state/noise").astype(float) if "state/noise" in state["arrays"] else [None] * len(mass)
    return {
        _label(each["label"]): Fit(
            Density(axes, smooth[g], mass[g] if each["rounded"] else None, each["sloped"]),
            counts[g],
            each["chosen"],
            each["error"],
            tuple((name, score) for name, score in each["ranking"]),
            each["parameters"],
            tuple(each["notes"]),
            noise[g],
            read("kernel_sum").reshape(shape)[g] if each["summed"] else None,
            each["shape"],
        )
        for g, each in enumerate(state["fits"])
    }


def unpack_tally(
    read: Read, state: Document, attributes: Document, files: Sequence[SourceFile]
) -> tuple[Tally, Provenance, Condition | None]:
    """The tally, its provenance and any condition. `attributes` is the root's."""
    columns, own = tuple(Column(**column) for column in state["columns"]), state["tally"]
    d, skipped = len(columns), {_label(label): reasons for label, reasons in state["skipped"]}
    labels: tuple[Label, ...]
    if own is None:
        # An estimate made by a condition kept no tally, and only the rows in its own cells.
        axes = _axes("state", state["axes"], read)
        grid = Grid(
            axes,
            tuple(Rounding(axis.lower, axis.upper, False) for axis in axes),
            tuple(axis.ends for axis in axes),
        )
        sums = read("counts").reshape(1, 1, *grid.shape).astype(float)
        extremes, row_filter = np.array(Box.everything(d))[:, None], RowFilter((Bounds(),) * d)
        labels, unit, condition = (None,), 1.0, Condition([Box.everything(d)], range(d))
    else:
        grid, sums, extremes = _grid(own, read), _sums(read, state), read("tally/extremes")
        stored_filter, unit, condition = own["screen"], own["heaviest"], None
        bounds = []
        for j, (column, ends) in enumerate(zip(columns, read("tally/bounds").T, strict=True)):
            lower, upper = Exact(*exact_sum(ends, float(column.origin))).pairs()
            bounds.append(Bounds(lower, upper, j in stored_filter["periodic"]))
        row_filter = RowFilter(tuple(bounds), stored_filter["weight"], stored_filter["frequency"])
        labels = tuple(map(_label, own["labels"]))
    tally = Tally(
        columns,
        row_filter,
        labels,
        np.array([[skipped[label].get(why, 0) for why in REASONS] for label in labels], dtype=np.int64),
        tuple(
            _cells(columns[j], grid.axes[j], summed_to(sums, [0, 1, j + 2]), extremes[..., j])
            for j in range(d)
        ),
        unit if row_filter.weighted else 1.0,
        np.tile([float(column.origin) for column in columns], (len(labels), 1)),
        tuple(Joint(grid, np.ascontiguousarray(each)) if each.any() else None for each in sums.swapaxes(0, 1))
        if d > 1
        else (),
    )
    by = () if state["by"] is None else (GroupKey(state["by"], state["by"]),)
    scan = Scan(tuple(files), tuple(attributes["settings"].get("where", ())))
    scan = scan if files else replace(scan, fingerprint=fingerprint(tally.marginals, tally.weight_unit))
    return tally, Provenance(by, (scan,), tuple(attributes["sources"])), condition


def _grid(own: Document, read: Read) -> Grid:
    axes = _axes("tally", own["axes"], read)
    reaches = (read(f"tally/reach_{j}") for j in range(len(axes)))
    rounding = tuple(
        Rounding(reach[0], reach[1], each) for reach, each in zip(reaches, own["lattice"], strict=True)
    )
    return Grid(axes, rounding, tuple(axis.ends for axis in axes), own["repeats"], float(own["collinear"]))


def _sums(read: Read, state: Document) -> Floats:
    """The rows in each cell, then any weights and their squares, of shape (1 or 3, groups, cells...)."""
    rows = read("tally/rows").astype(float)
    if "tally/squares" not in state["arrays"]:
        return rows[None]
    return np.array([rows, read("tally/folds").sum(axis=1), read("tally/squares")])


def _cells(column: Column, axis: Axis, sums: Floats, extremes: Floats) -> Cells:
    """The occupied cells of one axis, cut back to each group's extremes and to the values possible."""
    groups, at = np.nonzero(sums[0])
    ends = axis.ends[:, at].clip(*extremes[:, groups])
    if axis.integer:
        ends = np.sort([np.ceil(ends[0]), np.floor(ends[1])], axis=0)
    seconds, fractions = ends + column.origin, np.zeros_like(ends)
    if column.kind == "timestamp":
        # A single time must become the very value that reading it again would give.
        whole, ticks = column.whole_ticks(ends)
        seconds, fractions = whole + column.origin, np.where(ends[0] == ends[1], ticks, ends - whole)
    elif column.origin:
        seconds, fractions = exact_sum(ends, float(column.origin))
    values, remainders = exact_sum(seconds, fractions)
    own = np.ascontiguousarray(sums[:, groups, at])
    return Cells.of(
        groups, sums.shape[1], np.ascontiguousarray(values), own, remainders if remainders.any() else None
    )


def _axes(group: str, kinds: list[dict[str, bool]], read: Read) -> tuple[Axis, ...]:
    return tuple(
        Axis(
            read(f"{group}/lower_{j}"),
            read(f"{group}/upper_{j}"),
            read(f"{group}/atom_{j}"),
            each["whole"],
            each["periodic"],
        )
        for j, each in enumerate(kinds)
    )


def _label(packed: Any) -> Label:
    """A float was stored as text, in a list that marks it."""
    label: Label = float(packed[0]) if isinstance(packed, list) else packed
    return label
