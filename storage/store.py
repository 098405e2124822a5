"""A result as a Zarr store, and back."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import PurePosixPath

from scheffe.estimators.errors import InputError
from scheffe.storage.backends import backend_at
from scheffe.storage.backends.backend import ANY
from scheffe.storage.formats import format_1, format_2, layout, profile, profile_layout
from scheffe.storage.formats.layout import Node, Variable
from scheffe.storage.record import AnyRecord, JointRecord, ProfileRecord, Record
from scheffe.storage.report import Document, Report
from scheffe.storage.sources.listed import SourceFile
from scheffe.storage.zarr_files import Group, decode, encode

_ROOT = PurePosixPath()


def write_record(record: AnyRecord, path: object, expected: str | None = ANY) -> None:
    """Write a store, in place of an earlier one if there is one and it is of the expected version."""
    arrays: dict[str, Variable] = {}
    attributes: dict[str, Document] = {}
    for place, (coordinates, variables, described) in _nodes(record):
        arrays |= {str(place / key): each for key, each in (coordinates | variables).items()}
        # xarray splits this attribute at spaces, so it can only list names without them.
        listed = " ".join(
            name
            for name, each in coordinates.items()
            if (name,) != each.dimensions and len(name.split()) == 1
        )
        attributes["/".join(place.parts)] = described | ({"coordinates": listed} if listed else {})
    backend_at(path).replace(encode(arrays, attributes), expected)


def _nodes(record: AnyRecord, place: PurePosixPath = _ROOT) -> Iterator[tuple[PurePosixPath, Node]]:
    """The groups of a result's store, each with its place."""
    if isinstance(record, ProfileRecord):
        (_, root), *columns = profile_layout.nodes(record)
        own = profile.pack_table(record.tally, record.provenance)
        own |= profile.pack_table_fits(record.fits, record.tally)
        if isinstance(record, JointRecord):
            # It loads compiled loops, which other stores do without.
            from scheffe.storage.formats.joint import pack_joint

            own |= pack_joint(record.joint, record.tally)
        yield place, _with_internal(root, own)
        yield from ((place / path, node) for path, node in columns)
    else:
        own = format_2.pack_fits(record.fits, record.tally)
        own |= format_2.pack_tally(record.tally, record.provenance, record.condition)
        yield place, _with_internal(layout.node(record), own)
        for name, each in record.methods.items():
            # They share the root's tally, and so its files.
            node = _with_internal(layout.node(each), format_2.pack_fits(each.fits, each.tally))
            yield place / "methods" / name, node._replace(attributes=node.attributes | {"files": []})
    if record.baseline is not None:
        yield from _nodes(record.baseline, place / "baseline")


def _with_internal(node: Node, arrays: format_2.Arrays) -> Node:
    """The node with some arrays added that are for scheffe's own use."""
    hidden = {
        key: Variable(tuple(f"{key.replace('/', '_')}_{j}" for j in range(data.ndim)), data, {})
        for key, data in arrays.items()
    }
    return node._replace(variables=node.variables | hidden)


def read_record(path: object) -> AnyRecord:
    """Read a whole result. Raises `InputError` if the store is missing, damaged or not an estimate."""
    return _whole(_root(path))


def read_counts(path: object) -> AnyRecord:
    """A result without its fits, which is all that a merge needs."""
    return _counted(_root(path, only="tally/"))


def _whole(group: Group) -> AnyRecord:
    """The result in a Zarr group, with its fits, its methods and its baseline."""
    record = _counted(group)
    baseline = _whole(group.group("baseline")) if group.has_group("baseline") else None
    if isinstance(record, ProfileRecord):
        fits = profile.unpack_table_fits(cache(group.array), record.tally)
        if isinstance(record, JointRecord):
            from scheffe.storage.formats.joint import unpack_joint

            record = replace(record, joint=unpack_joint(cache(group.array), record.tally))
        return replace(
            record, fits=fits, report=Report.of(group.attributes.get("findings", {})), baseline=baseline
        )
    names = group.attributes.get("methods", ())
    methods = {name: _with_fits(group.group(f"methods/{name}"), record) for name in names}
    return replace(_with_fits(group, record), methods=methods, baseline=baseline)


def _root(path: object, only: str = "") -> Group:
    root = decode(path, only)
    if "study" in root.attributes:
        raise InputError(f"{path} holds a study, not an estimate. Open it with xarray.")
    return root


def _counted(group: Group) -> AnyRecord:
    """The result in a Zarr group, without its fits."""
    attributes = group.attributes
    files = [SourceFile(**file) for file in attributes["files"]]
    if kind := attributes.get("kind"):
        table, provenance = profile.unpack_table(cache(group.array), files)
        return (JointRecord if kind == "joint" else ProfileRecord)(
            table, {}, attributes["settings"], provenance, alone=kind == "categories"
        )
    if attributes["format_version"] == 1:
        state = group.group("state").attributes
        tally, provenance, condition = format_1.unpack_tally(cache(group.array), state, attributes, files)
    else:
        tally, provenance, condition = format_2.unpack_tally(cache(group.array), files)
    return Record(tally, attributes["method"], {}, attributes["settings"], provenance, condition=condition)


def _with_fits(group: Group, counted: Record) -> Record:
    """The result in a Zarr group, on the tally of another."""
    attributes, read = group.attributes, cache(group.array)
    if attributes["format_version"] == 1:
        fits = format_1.unpack_fits(read, group.group("state").attributes)
    else:
        fits = format_2.unpack_fits(read, counted.tally)
    return replace(
        counted,
        method=attributes["method"],
        fits=fits,
        settings=attributes["settings"],
        report=Report.of(attributes.get("findings", {})),
        shared_kernel_sums=read("kernel_sum") if len(fits) > 1 and group.has_array("kernel_sum") else None,
    )
