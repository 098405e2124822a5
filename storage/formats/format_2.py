"""Store format 2: what scheffe needs to rebuild a result exactly, beyond the variables that users read.

The group `tally` has the counts and where they came from, and `state` has each group's own estimate. In both,
the arrays of all groups are laid end to end, and one array of bytes holds a JSON index.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, replace
from math import prod
from typing import Any

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.axis import Axis
from scheffe.estimators.column import Column
from scheffe.estimators.counting.cells import Cells
from scheffe.estimators.counting.grid import Grid, Joint, Rounding
from scheffe.estimators.counting.lifetimes import Lifetimes
from scheffe.estimators.counting.rows import REASONS, Bounds, RowFilter
from scheffe.estimators.counting.tally import Tally
from scheffe.estimators.density import Density
from scheffe.estimators.design_effect import Dependence
from scheffe.estimators.distribution import Box
from scheffe.estimators.fit import Fit
from scheffe.estimators.labels import Label
from scheffe.estimators.tail import Tail
from scheffe.storage.provenance import Provenance, Scan, Selection
from scheffe.storage.record import Condition
from scheffe.storage.report import Document
from scheffe.storage.sources.keys import GroupKey
from scheffe.storage.sources.listed import SourceFile, TableVersion

Arrays = dict[str, np.ndarray]
Read = Callable[[str], np.ndarray]
"""The array at a path in the store."""


def pack_fits(fits: dict[Label, Fit], tally: Tally) -> Arrays:
    """The arrays of the group `state`."""
    own = list(fits.values())
    index = [
        {
            "group": tally.places[label],
            "axes": [_describe(axis) for axis in fit.density.axes],
            "sloped": fit.density.sloped,
            "calibrated": fit.density.calibrated,
            "arrays": [name for name, array in _optional(fit).items() if array is not None],
            "chosen": fit.chosen,
            "error": fit.error,
            "ranking": fit.ranking,
            "parameters": fit.parameters,
            "notes": fit.notes,
            "shape": fit.shape,
            "counted_error": fit.counted_error,
            "tails": [[tail and _describe_tail(tail) for tail in pair] for pair in fit.tails],
        }
        for label, fit in fits.items()
    ]
    arrays = {
        "state/index": as_bytes(index),
        **_pack_axes("state", [axis for fit in own for axis in fit.density.axes]),
        "state/smooth": _end_to_end([fit.density.smooth for fit in own]),
        "state/counts": _end_to_end([fit.counts for fit in own]),
    }
    for name in _optional(own[0]):
        if parts := [array for fit in own if (array := _optional(fit)[name]) is not None]:
            arrays[f"state/{name}"] = _end_to_end(parts).astype(np.float32 if name == "noise" else float)
    return arrays


def _describe_tail(tail: Tail) -> list[Any]:
    return [tail.marks, tail.ranks, tail.rows, tail.limit, tail.design_effect]


def _tail(described: list[Any] | None) -> Tail | None:
    return None if described is None else Tail(tuple(described[0]), tuple(described[1]), *described[2:])


def _optional(fit: Fit) -> dict[str, Floats | None]:
    """The arrays that a fit may lack, by their stored names."""
    return {"recorded": fit.density.recorded, "noise": fit.noise, "kernel_sums": fit.kernel_sums}


def unpack_fits(read: Read, tally: Tally) -> dict[Label, Fit]:
    """The inverse of `pack_fits`."""
    index, fits = from_bytes(read("state/index")), {}
    names = {"smooth", "counts", *(name for each in index for name in each["arrays"])}
    readers = {name: _Reader(read(f"state/{name}")) for name in names}
    axes = _unpack_axes("state", read, [axis for each in index for axis in each["axes"]])
    for each in index:
        own = tuple(next(axes) for _ in each["axes"])
        shape = [size for size, *_ in each["axes"]]
        arrays = {name: readers[name].take(shape) for name in ("smooth", "counts", *each["arrays"])}
        fits[tally.labels[each["group"]]] = Fit(
            Density(own, arrays["smooth"], arrays.get("recorded"), each["sloped"], each["calibrated"]),
            arrays["counts"],
            each["chosen"],
            each["error"],
            tuple((name, score) for name, score in each["ranking"]),
            each["parameters"],
            tuple(each["notes"]),
            arrays["noise"].astype(float) if "noise" in arrays else None,
            arrays.get("kernel_sums"),
            each["shape"],
            each["counted_error"],
            tuple((_tail(lower), _tail(upper)) for lower, upper in each["tails"]),
        )
    return fits


def pack_tally(tally: Tally, provenance: Provenance, condition: Condition | None) -> Arrays:
    """The arrays of the group `tally`."""
    # The counts of lifetimes follow the columns' own, as if they were more columns.
    marginals = (*tally.marginals, *(tally.lifetimes or ()))
    joints = [each for each in tally.joints if each is not None]
    index: Document = {
        "columns": [asdict(column) for column in tally.columns],
        "row_filter": asdict(tally.row_filter),
        "labels": tally.labels,
        "weight_unit": tally.weight_unit,
        "sums": [len(cells.sums) for cells in marginals],
        "remainders": [cells.remainders is not None for cells in marginals],
        "dependence": tally.dependence
        and [name for name, own in vars(tally.dependence).items() if own is not None],
        "lifetimes": tally.lifetimes is not None,
        "joints": [each and _describe_grid(each.grid) for each in tally.joints],
        "provenance": _describe_provenance(provenance),
        "condition": condition and [np.array(condition.boxes).tolist(), list(condition.kept)],
    }
    # A row for each group: the rows that it left out, its origins, and its number of cells in each column.
    groups = np.column_stack([tally.skipped, tally.origins, *(cells.sizes for cells in marginals)])
    ends = np.hstack([cells.ends for cells in marginals])
    arrays = {
        "tally/index": as_bytes(index),
        "tally/groups": groups,
        # Most cells hold one value, which makes the second row zeros.
        "tally/ends": np.array([ends[0], _xor(ends[1], ends[0])]),
        "tally/sums": _end_to_end([cells.sums for cells in marginals]),
        **{f"tally/{name}": getattr(tally.dependence, name) for name in index["dependence"] or ()},
    }
    if remainders := [cells.remainders for cells in marginals if cells.remainders is not None]:
        arrays["tally/remainders"] = np.hstack(remainders)
    if joints:
        grids = [each.grid for each in joints]
        reaches = [[each.lower, each.upper] for grid in grids for each in grid.rounding]
        arrays |= _pack_axes("tally", [axis for grid in grids for axis in grid.axes]) | {
            "tally/reaches": np.hstack(reaches),
            "tally/enclosures": np.hstack([each for grid in grids for each in grid.enclosures]),
            "tally/joint_sums": _end_to_end([each.sums for each in joints]),
        }
    return arrays


def column_from(described: Document) -> Column:
    """A column from its fields as JSON has them, with lists for tuples."""
    return Column(**{name: tuple(own) if isinstance(own, list) else own for name, own in described.items()})  # type: ignore[arg-type]


def unpack_tally(read: Read, files: Sequence[SourceFile]) -> tuple[Tally, Provenance, Condition | None]:
    """The inverse of `pack_tally`. `files` are those that the root's attribute `files` lists."""
    index, (least, greatest) = from_bytes(read("tally/index")), read("tally/ends")
    columns, own = tuple(map(column_from, index["columns"])), index["row_filter"]
    skipped, origins, sizes = np.split(
        read("tally/groups"), [len(REASONS), len(REASONS) + len(columns)], axis=1
    )
    ends, sums = _Reader(np.array([least, _xor(greatest, least)])), _Reader(read("tally/sums"))
    remainders = _Reader(read("tally/remainders") if any(index["remainders"]) else np.empty(0))
    marginals = []
    for counts, fields, has_remainders in zip(
        sizes.T.astype(np.int64), index["sums"], index["remainders"], strict=True
    ):
        size, starts = [int(counts.sum())], np.cumulative_sum(counts, include_initial=True)
        marginals.append(
            Cells(
                starts,
                ends.take(size),
                sums.take([fields, *size]),
                remainders.take(size) if has_remainders else None,
            )
        )
    bounds = tuple(Bounds(tuple(lower), tuple(upper), periodic) for lower, upper, periodic in own["bounds"])
    tally = Tally(
        columns,
        RowFilter(bounds, own["weight"], own["frequency"]),
        tuple(map(_label, index["labels"])),
        skipped.astype(np.int64),
        tuple(marginals[: len(columns)]),
        index["weight_unit"],
        origins,
        tuple(_unpack_joints(read, index["joints"], len(marginals[0].sums))),
        index["dependence"] and Dependence(*(read(f"tally/{name}") for name in index["dependence"])),
        Lifetimes(*marginals[len(columns) :]) if index["lifetimes"] else None,
    )
    condition = index["condition"] and Condition(
        [Box(*each) for each in np.array(index["condition"][0])], index["condition"][1]
    )
    return tally, _provenance(index["provenance"], files), condition


def _describe_grid(grid: Grid) -> Document:
    return {
        "axes": [_describe(axis) for axis in grid.axes],
        "lattice": [rounding.lattice for rounding in grid.rounding],
        "repeats": grid.repeats,
        "collinear": grid.collinear,
    }


def _unpack_joints(read: Read, index: list[Document | None], fields: int) -> Iterator[Joint | None]:
    if not any(index):
        yield from (None for _ in index)
        return
    axes = _unpack_axes("tally", read, [axis for each in index if each for axis in each["axes"]])
    reaches, enclosures, sums = (
        _Reader(read(f"tally/{name}")) for name in ("reaches", "enclosures", "joint_sums")
    )
    for each in index:
        if each is None:
            yield None
            continue
        shape = [size for size, *_ in each["axes"]]
        ends = [reaches.take([size]) for size in shape]
        grid = Grid(
            tuple(next(axes) for _ in shape),
            tuple(
                Rounding(own[0], own[1], lattice) for own, lattice in zip(ends, each["lattice"], strict=True)
            ),
            tuple(enclosures.take([size]) for size in shape),
            each["repeats"],
            each["collinear"],
        )
        yield Joint(grid, sums.take([fields, *shape]))


def _describe_provenance(provenance: Provenance) -> Document:
    """The provenance as JSON. A file is its place in the root's attribute `files`."""
    places = {file: place for place, file in enumerate(provenance.files)}
    return {
        "by": [asdict(key) for key in provenance.by],
        "sources": provenance.sources,
        "conditions": provenance.conditions,
        "tables": [asdict(table) for table in provenance.tables],
        **({"parts": provenance.parts} if provenance.parts > 1 else {}),
        "scans": [
            vars(scan)
            | {
                "files": [places[file] for file in scan.files],
                "selections": [asdict(each) for each in scan.selections],
            }
            for scan in provenance.scans
        ],
    }


def _provenance(index: Document, files: Sequence[SourceFile]) -> Provenance:
    def keys(described: list[Document]) -> tuple[GroupKey, ...]:
        return tuple(
            replace(GroupKey(**each), time=each["time"] and Column(**each["time"])) for each in described
        )

    scans = tuple(
        Scan(
            tuple(files[place] for place in scan["files"]),
            tuple(scan["where"]),
            tuple(
                Selection(keys(each["keys"]), tuple(map(_label, each["labels"])))
                for each in scan["selections"]
            ),
            tuple(scan["expired"]),
            scan["fingerprint"],
        )
        for scan in index["scans"]
    )
    tables = tuple(TableVersion(**each) for each in index["tables"])
    sources, conditions = tuple(index["sources"]), tuple(index["conditions"])
    return Provenance(keys(index["by"]), scans, sources, conditions, tables, index.get("parts", 1))


def _label(stored: Any) -> Label:
    label: Label = tuple(stored) if isinstance(stored, list) else stored
    return label


def _describe(axis: Axis) -> tuple[int, bool, bool, float]:
    return len(axis), axis.integer, axis.periodic, axis.step


def _pack_axes(group: str, axes: Sequence[Axis]) -> Arrays:
    lower, upper, atom = (
        np.concatenate([getattr(axis, name) for axis in axes]) for name in ("lower", "upper", "atom")
    )
    # Most cells end where the next starts, which makes the second row zeros.
    return {f"{group}/edges": np.array([lower, _xor(upper, np.roll(lower, -1))]), f"{group}/atom": atom}


def _unpack_axes(group: str, read: Read, described: list[list[Any]]) -> Iterator[Axis]:
    (lower, upper), atom, first = read(f"{group}/edges"), read(f"{group}/atom"), 0
    upper = _xor(upper, np.roll(lower, -1))
    for size, *kind in described:
        own, first = slice(first, first + size), first + size
        yield Axis(lower[own], upper[own], atom[own], *kind)


def _xor(first: Floats, second: Floats) -> Floats:
    """The floats whose bits are those in which two others differ."""
    return np.asarray((first.view(np.int64) ^ second.view(np.int64)).view(np.float64))


def _end_to_end(arrays: Sequence[np.ndarray]) -> np.ndarray:
    return np.concatenate([array.ravel() for array in arrays])


class _Reader:
    """Takes arrays in turn from the last axis of one that holds them end to end."""

    def __init__(self, array: np.ndarray) -> None:
        self._array, self._at = array, 0

    def take(self, shape: Sequence[int]) -> np.ndarray:
        first, self._at = self._at, self._at + prod(shape)
        return np.ascontiguousarray(self._array[..., first : self._at]).reshape(
            *self._array.shape[:-1], *shape
        )


def as_bytes(index: object) -> np.ndarray:
    """JSON values as an array."""
    return np.frombuffer(json.dumps(index, separators=(",", ":")).encode(), np.uint8)


def from_bytes(array: np.ndarray) -> Any:
    """The inverse of `as_bytes`."""
    return json.loads(array.tobytes())
