"""The variables that users read with xarray. Each is declared once, for the store and for `to_xarray`."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.column import Column
from scheffe.estimators.fit import Fit
from scheffe.estimators.labels import Label, keys_of, label_names
from scheffe.storage.formats.view import View, view_of
from scheffe.storage.record import AnyRecord, Record
from scheffe.storage.report import Document
from scheffe.storage.sources.keys import GroupKey

FORMAT_VERSION = 2
PROBABILITIES = np.array([1e-4, 1e-3, *np.arange(1, 100) / 100, 0.999, 0.9999, 0.99999, 0.999999])
"""The probabilities at which the variable `quantiles` is stored."""


class Variable(NamedTuple):
    dimensions: tuple[str, ...]
    data: np.ndarray
    attributes: Document


class Node(NamedTuple):
    """What xarray reads from one Zarr group."""

    coordinates: dict[str, Variable]
    variables: dict[str, Variable]
    attributes: Document


def _cumulative(mass: Floats) -> Floats:
    return np.minimum(reduce(np.cumsum, range(1, mass.ndim), mass), 1.0)


_ON_CELLS: dict[str, tuple[str, Callable[[View], np.ndarray]]] = {
    "mass": ("probability of the cell", lambda view: view.mass),
    "density": ("density, without the atoms", lambda view: view.density),
    "counts": ("rows counted in the cell", lambda view: view.counts),
    "cdf": ("probability up to the cell's upper edges", lambda view: _cumulative(view.mass)),
}
_ON_GROUPS: dict[str, tuple[str, Callable[[Fit], float]]] = {
    "rows": ("rows used", lambda fit: fit.rows),
    "l1_error": ("estimated L1 error", lambda fit: fit.error),
}
_RESERVED = {*_ON_CELLS, *_ON_GROUPS, "quantiles", "probability", "chosen", "kernel_sum", "effective_rows"}
_RESERVED |= {"methods", "tally", "state", "baseline"}
"""The names of scheffe's own variables and groups, which a column or a key may not take."""
_LONGEST_NAME = 60
"""A column's name is cut to this many characters when it names a folder."""


def folder_names(
    wanted: Sequence[str], reserved: Collection[str] = (), endings: Sequence[str] = ()
) -> list[str]:
    """Distinct names for arrays or groups. Each is the one wanted, if that is free and can name a folder.

    They stay distinct, from each other and from `reserved`, with any of `endings` added.
    """
    taken, names = set(reserved), []
    for each in wanted:
        name = re.sub(r'[\x00-\x1f/\\:*?"<>|]|^[.\s]|^__|[.\s]$', "_", each[:_LONGEST_NAME]) or "_"
        # Some file systems do not tell letter cases apart.
        while taken & (keys := {f"{name}{end}".casefold() for end in ("", *endings)}):
            name += "_"
        taken |= keys
        names.append(name)
    return names


def dimensions(
    columns: Sequence[str],
    by: Sequence[GroupKey],
    labels: Sequence[Label],
    texts: Mapping[Label, str],
    reserved: Collection[str] = (),
) -> tuple[tuple[str, ...], tuple[str, ...], dict[str, Variable]]:
    """The dimensions of some columns, that of the groups if there are any, and the groups' coordinates."""
    keys, coordinates = [key.name for key in by], {}
    # Several keys share one dimension, since few of their combinations may exist.
    wanted = [*columns, *keys, *(["group"] if len(keys) > 1 else [])]
    names = folder_names(wanted, {*_RESERVED, *reserved}, ("_lower", "_upper"))
    groups = tuple(names[-1:] if keys else ())
    for k, (name, key) in enumerate(zip(names[len(columns) :], keys, strict=False)):
        own = _group_names([keys_of(label)[k] for label in labels])
        coordinates[name] = Variable(groups, own, {"long_name": key})
    if len(keys) > 1:
        own = np.array([texts[label] for label in labels], dtype=object)
        coordinates[groups[0]] = Variable(groups, own, {"long_name": ",".join(keys)})
    return tuple(names[: len(columns)]), groups, coordinates


def by_group(groups: tuple[str, ...], others: tuple[str, ...], stack: np.ndarray, meaning: str) -> Variable:
    """A variable from an array with the groups along its first axis, which is dropped if there are none."""
    return Variable(
        groups + others, stack if groups else stack.reshape(stack.shape[1:]), {"long_name": meaning}
    )


def arrays(record: Record) -> tuple[dict[str, Variable], dict[str, Variable]]:
    """The coordinates and the data variables."""
    columns, view = record.columns, view_of(record)
    cells, groups, keys = dimensions(
        [column.name for column in columns], record.provenance.by, list(record.fits), record.names
    )
    coordinates = {
        name + end: _typed((name,), x, column, meaning + column.name)
        for name, column, axis in zip(cells, columns, view.axes, strict=True)
        for end, x, meaning in (
            ("", axis.centres, ""),
            ("_lower", axis.lower, "lower edge of "),
            ("_upper", axis.upper, "upper edge of "),
        )
    }
    coordinates |= keys
    if len(columns) == 1:
        coordinates["probability"] = Variable(("probability",), PROBABILITIES, {})
    return coordinates, _variables(record, view, groups, cells)


def _variables(
    record: Record, view: View, groups: tuple[str, ...], cells: tuple[str, ...]
) -> dict[str, Variable]:
    fits, variable = list(record.fits.values()), partial(by_group, groups)
    found = {name: variable(cells, value(view), meaning) for name, (meaning, value) in _ON_CELLS.items()}
    for name, (meaning, of_fit) in _ON_GROUPS.items():
        found[name] = variable((), np.array([of_fit(fit) for fit in fits]), meaning)
    effective = np.array([record.effective_rows(label) for label in record.fits])
    found["effective_rows"] = variable(
        (), effective, "independent rows of equal weight that would tell as much"
    )
    sums = record.shared_kernel_sums
    if all(fit.kernel_sums is not None and fit.density.axes[0].same_cells(view.axes[0]) for fit in fits):
        sums = np.array([fit.kernel_sums for fit in fits])
    if sums is not None:
        found["kernel_sum"] = variable(cells, sums, "exact kernel estimate at the cell's centre")
    if groups:
        found["chosen"] = variable((), np.array([fit.chosen for fit in fits], dtype=object), "estimator")
    if len(cells) == 1:
        (column,), tally = record.columns, record.tally
        shifts = tally.origins[[tally.places[label] for label in record.fits], record.kept[0]] - column.origin
        quantiles = np.array([fit.density.quantile(PROBABILITIES) for fit in fits]) + shifts[:, None]
        along, stack, _ = variable(("probability",), quantiles, "")
        found["quantiles"] = _typed(along, stack, column, f"quantiles of {column.name}")
    return found


def node(record: Record) -> Node:
    """The Zarr group that users read for an estimate of numbers or times."""
    methods = {"methods": list(record.methods)} if record.methods else {}
    return Node(
        *arrays(record), origin(record) | {"method": record.method, "chosen": chosen(record)} | methods
    )


def chosen(record: Record) -> str:
    """The attribute `chosen`: the estimator's name or, with groups, where to find each one's."""
    return "see the variable `chosen`" if record.grouped else record.fits[None].chosen


def origin(record: AnyRecord) -> Document:
    """The attributes that say what was asked for, what was read, and what the run found."""
    findings = record.report.findings()
    return {
        "format_version": FORMAT_VERSION,
        "settings": record.settings,
        "sources": list(record.provenance.sources),
        "files": [file.document() for file in record.provenance.files],
        "tables": [table.document() for table in record.provenance.tables],
        **({"findings": findings} if findings else {}),
    }


def _typed(dimensions: tuple[str, ...], x: Floats, column: Column, meaning: str) -> Variable:
    """Values on a column's scale, as times if they are times. Edges fall between the column's own ticks,
    so the unit is the finest that can hold them."""
    attributes: Document = {"long_name": meaning}
    if column.kind in ("timestamp", "date", "duration"):
        seconds = x * (86400 if column.kind == "date" else 1)
        largest = abs(column.origin) + np.abs(seconds).max()
        unit, ticks = next(
            each for each in (("ns", 10**9), ("us", 10**6), ("s", 1)) if largest * each[1] < 9e18
        )
        whole = np.round(seconds * ticks).astype(np.int64) + column.origin * ticks
        kind = "timedelta64" if column.kind == "duration" else "datetime64"
        zone = {"zone": column.zone} if column.zone else {}
        return Variable(dimensions, whole.astype(f"{kind}[{unit}]"), attributes | zone)
    if column.origin:
        attributes |= {"long_name": f"{meaning} minus {column.origin}", "origin": str(column.origin)}
    return Variable(dimensions, x, attributes)


def _group_names(labels: list[Label]) -> np.ndarray:
    """The labels in their own type, or as text if one is null, since Zarr reads a null back as ""."""
    if len({type(label) for label in labels}) == 1 and isinstance(labels[0], int | float):
        return np.array(labels)
    names = label_names(labels)
    return np.array([names[label] for label in labels], dtype=object)
