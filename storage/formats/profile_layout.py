"""The variables of a profile that users read with xarray: a table of its columns, and a group for each."""

from collections.abc import Iterator

import numpy as np

from scheffe.estimators.profiles.categories import SHOWN, CategoryTally
from scheffe.estimators.profiles.table import Unreadable, is_empty, presence, type_of
from scheffe.storage.formats import layout
from scheffe.storage.formats.layout import Node, Variable
from scheffe.storage.record import JointRecord, ProfileRecord

_MOST_SHARES = 2**21
"""The most shares of one column, over all groups. With many groups, fewer categories are shown."""
_OWN_NAMES = {"shares", "other", "distinct"}


def nodes(record: ProfileRecord) -> Iterator[tuple[str, Node]]:
    """The root, and then each column that has rows, by their paths."""
    columns = record.tally.columns
    if record.alone:
        yield "", _categories(record, next(iter(columns)))._replace(attributes=_attributes(record))
        return
    paths = {
        name: f"columns/{safe}"
        for name, safe in zip(columns, layout.folder_names(list(columns)), strict=True)
    }
    shown = {
        name: path for name, path in paths.items() if type_of(columns[name]) not in ("empty", "unreadable")
    }
    yield "", _summary(record, shown)
    for name, path in shown.items():
        if isinstance(columns[name], CategoryTally):
            yield path, _categories(record, name)
        else:
            own = record.column(name)
            yield path, Node(*layout.arrays(own), {"long_name": name, "chosen": layout.chosen(own)})


def _attributes(record: ProfileRecord) -> dict[str, object]:
    if isinstance(record, JointRecord):
        return layout.origin(record) | {"kind": "joint", "method": record.method}
    return layout.origin(record) | {"kind": "categories" if record.alone else "profile"}


def _summary(record: ProfileRecord, paths: dict[str, str]) -> Node:
    """The root: a table with a row for each column. `paths` has the Zarr groups of those that have one."""

    def along(values: list[object], meaning: str, dtype: type = object) -> Variable:
        return Variable(("column",), np.array(values, dtype=dtype), {"long_name": meaning})

    columns = record.tally.columns
    tallies = [None if isinstance(each, Unreadable) else presence(each) for each in columns.values()]
    variables = {
        "type": along(list(map(type_of, columns.values())), "type"),
        "path": along([paths.get(name, "") for name in columns], "Zarr group, if it has usable rows"),
        "rows": along([each.rows.sum() if each else 0 for each in tallies], "rows used", np.int64),
        "missing": along(
            [each.skipped[:, 0].sum() if each else 0 for each in tallies], "rows with no value", np.int64
        ),
    }
    coordinates = {"column": along(list(columns), "column")}
    if isinstance(record, JointRecord):
        fits = list(record.joint.values())
        _, groups, keys = layout.dimensions(
            [], record.provenance.by, list(record.joint), record.names, {*variables, *coordinates}
        )
        del variables["missing"]
        coordinates |= keys
        for name, meaning, values in (
            ("rows", "rows used", np.array([fit.rows for fit in fits])),
            (
                "effective_rows",
                "independent rows of equal weight that would tell as much",
                np.array([fit.effective_rows for fit in fits]),
            ),
            ("l1_error", "estimated L1 error of the joint density", np.array([fit.error for fit in fits])),
            ("chosen", "copula", np.array([fit.chosen for fit in fits], dtype=object)),
        ):
            variables[name] = layout.by_group(groups, (), values, meaning)
    return Node(coordinates, variables, _attributes(record))


def _categories(record: ProfileRecord, name: str) -> Node:
    """The Zarr group of a column of text: the shares and counts of its commonest labels."""
    column = record.tally.columns[name]
    assert isinstance(column, CategoryTally) and not is_empty(column)
    filled = column.present.filled
    tally = column.of_groups(filled)
    counts, totals = tally.counts, tally.totals[1]
    _, firsts, numbers = np.unique(counts.hashes, return_index=True, return_inverse=True)
    commonest = np.argsort(-np.bincount(numbers, counts.weights), kind="stable")
    commonest = commonest[: min(SHOWN, max(_MOST_SHARES // len(filled), 1))]
    places = np.full(len(firsts), len(commonest))
    places[commonest] = np.arange(len(commonest))
    table = np.zeros((2, len(filled), len(commonest) + 1))
    table[:, counts.groups, places[numbers]] = counts.sums[0], counts.weights / totals[counts.groups]
    rows, shares = table[..., :-1]
    (labels,), groups, coordinates = layout.dimensions(
        [name], record.provenance.by, tally.present.labels, record.names, _OWN_NAMES
    )
    names = np.array([counts.name(entry) for entry in firsts[commonest]], dtype=object)
    other = np.where(rows.sum(axis=1) < tally.present.rows, (1 - shares.sum(axis=1)).clip(0), 0.0)
    stacks = {
        "shares": ((labels,), shares, "share of the rows that have a value"),
        "counts": ((labels,), rows.astype(np.int64), "rows counted"),
        "other": ((), other, "share of all other labels"),
        "distinct": ((), tally.distinct, "distinct values"),
        "rows": ((), tally.present.rows.astype(np.int64), "rows used"),
    }
    return Node(
        coordinates | {labels: Variable((labels,), names, {"long_name": name})},
        {key: layout.by_group(groups, *each) for key, each in stacks.items()},
        {"long_name": name, "type": type_of(column)},
    )
