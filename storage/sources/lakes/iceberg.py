"""Iceberg tables. `pyiceberg` reads the metadata and the manifests, and the files are plain Parquet."""

import gzip
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from hashlib import blake2b
from typing import Any
from urllib.parse import quote_plus

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.conversions import from_bytes
from pyiceberg.exceptions import ResolveError, ValidationError
from pyiceberg.io import FileIO, InputFile
from pyiceberg.io.fsspec import FsspecInputFile
from pyiceberg.io.pyarrow import schema_to_pyarrow
from pyiceberg.manifest import DataFile, FileFormat, ManifestContent
from pyiceberg.table import DataScan, FileScanTask
from pyiceberg.table.deletion_vector import deletion_vectors_from_puffin_file
from pyiceberg.table.metadata import TableMetadata, TableMetadataUtil
from pyiceberg.table.name_mapping import MappedField
from pyiceberg.table.puffin import PuffinFile
from pyiceberg.table.snapshots import Operation, ancestors_of
from pyiceberg.transforms import IdentityTransform

from scheffe.estimators.arrays import Ints
from scheffe.estimators.errors import InputError
from scheffe.storage.locations import locate, redact
from scheffe.storage.sources.buffers import is_text
from scheffe.storage.sources.entry import Logged, TableColumn
from scheffe.storage.sources.fields import field_id, leaves
from scheffe.storage.sources.files import reading
from scheffe.storage.sources.folders import Folders
from scheffe.storage.sources.lakes.log import LiveFile, is_elsewhere
from scheffe.storage.sources.lakes.recognising import ICEBERG_METADATA
from scheffe.storage.sources.values import column_of

_NO_SNAPSHOT = -1


class IcebergLog:
    """The `Log` of an Iceberg table, at the newest of some metadata files.

    Among `named`, `None` stands for the newest in the table's folder.
    """

    def __init__(self, folders: Folders, root: str, named: Iterable[str | None]) -> None:
        self._folders, self._root = folders, root
        versions = [self._read(path or self._current()) for path in dict.fromkeys(named)]
        self._metadata = metadata = max(versions, key=lambda each: each.last_updated_ms)
        self._schema = metadata.schema()
        snapshot = metadata.current_snapshot()
        self.version = snapshot.snapshot_id if snapshot else _NO_SNAPSHOT
        # The metadata's paths are absolute, and the table may have been copied or mounted elsewhere since.
        self._written_at = snapshot.manifest_list.rpartition("/metadata/")[0] if snapshot else ""
        self._io, self._deletes = _Files(self), cache(self._read_deletes)
        earlier = dict(_mapped_names(metadata.name_mapping() or (), [()]))
        self._columns = {}
        for name, leaf in leaves(schema_to_pyarrow(self._schema)).items():
            number = field_id(leaf.fields[-1])
            assert number is not None
            default = self._schema.find_field(number).initial_default
            self._columns[name] = TableColumn(
                leaf.column_type,
                earlier.get(number, (leaf.path,)),
                number,
                None if default is None or leaf.lists else pa.array([default], leaf.type),
            )
        self._names = {column.id: name for name, column in self._columns.items()}

    def files(self, version: int) -> list[LiveFile]:
        if (snapshot := self._metadata.snapshot_by_id(version)) is None:
            return []
        with _explained():
            tasks = list(DataScan(self._metadata, self._io, snapshot_id=version).plan_files())
            manifests = [
                each for each in snapshot.manifests(self._io) if each.content == ManifestContent.DATA
            ]
        # A manifest that is cut short at the end of a block reads as a whole one.
        if len(tasks) < sum(
            (each.added_files_count or 0) + (each.existing_files_count or 0) for each in manifests
        ):
            raise InputError("A manifest of the Iceberg table is cut short.")
        return list(map(self._live, tasks))

    def compactions(self, since: Collection[int]) -> list[tuple[int, int]]:
        found, unmet = [], set(since)
        for snapshot in ancestors_of(self._metadata.current_snapshot(), self._metadata):
            if not (unmet := unmet - {snapshot.snapshot_id}):
                break
            if snapshot.summary and snapshot.summary.operation == Operation.REPLACE:
                found.append((snapshot.parent_snapshot_id or _NO_SNAPSHOT, snapshot.snapshot_id))
        return found[::-1]

    def input(self, location: str) -> InputFile:
        """A file that the metadata names."""
        path = self._below_root(location)
        if is_elsewhere(path):
            filesystem, path = locate(path)
            return FsspecInputFile(path, filesystem)
        return FsspecInputFile(f"{self._root}/{path}", self._folders.filesystem)

    def _below_root(self, location: str) -> str:
        if self._written_at and location.startswith(f"{self._written_at}/"):
            return location.removeprefix(f"{self._written_at}/")
        return re.sub("^file:/+", "/", location)

    def _current(self) -> str:
        """The path of the metadata file with the highest number. Only a catalogue knows for certain."""
        folder = f"{self._root}/metadata"
        found = (ICEBERG_METADATA.fullmatch(name) for name in self._folders.children(folder))
        numbers = {f"{folder}/{each[0]}": int(each[1]) for each in found if each}
        times, newest = Counter(numbers.values()), max(numbers, key=numbers.__getitem__)
        rivals = [path for path, number in numbers.items() if times[number] > 1]
        if newest in rivals or (rivals and len({self._read(a).table_uuid for a in (newest, *rivals)}) > 1):
            raise InputError(
                "Its metadata files do not show which is current: a commit failed, or the table was made "
                "anew. Name the metadata file that its catalogue gives."
            )
        return newest

    def _read(self, path: str) -> TableMetadata:
        text = self._folders.read(path)
        with reading(self._folders.title(path)), _explained():
            return TableMetadataUtil.parse_raw(
                (gzip.decompress(text) if ".gz" in path[-17:] else text).decode()
            )

    def _live(self, task: FileScanTask) -> LiveFile:
        file, spec = task.file, self._metadata.specs()[task.file.spec_id]
        if file.file_format != FileFormat.PARQUET:
            raise InputError(f"Its file {redact(file.file_path)} is {file.file_format.name}, not Parquet.")
        # A column that was dropped may still be named by an old spec.
        fields = [(at, each) for at, each in enumerate(spec.fields) if each.source_id in self._names]
        values, folders = {}, []
        for at, each in fields:
            name, source = self._names[each.source_id], self._schema.find_type(each.source_id)
            text = each.transform.to_human_string(source, file.partition[at])
            folders.append(f"{quote_plus(each.name)}={quote_plus(text)}")
            if isinstance(each.transform, IdentityTransform) and _is_plain(self._columns[name].type):
                values[name] = pa.array([file.partition[at]], self._columns[name].type)
        named = sorted(each.file_path for each in task.delete_files)
        logged = Logged(
            self._columns,
            None if named else file.record_count,
            partial(self._deleted, file.file_path, task.delete_files) if named else None,
            partial(self._bounds, file),
        )
        deletes = blake2b("\n".join(named).encode(), digest_size=8).hexdigest() if named else ""
        path = self._below_root(file.file_path)
        return LiveFile(path, file.file_size_in_bytes, "/".join(folders), values, deletes, logged)

    def _bounds(self, file: DataFile, name: str) -> pa.Array | None:
        if (column := self._columns.get(name)) is None or column.id is None or not _is_plain(column.type):
            return None
        ends = [(each or {}).get(column.id) for each in (file.lower_bounds, file.upper_bounds)]
        kind: Any = self._schema.find_type(column.id)
        values = [from_bytes(kind, each) for each in ends if each is not None]
        return (
            None if len(values) < 2 or any(each != each for each in values) else pa.array(values, column.type)
        )

    def _deleted(self, path: str, deletes: Iterable[DataFile]) -> Ints:
        none = np.empty(0, np.int64)
        return np.unique(np.concatenate([self._deletes(each).get(path, none) for each in deletes]))

    def _read_deletes(self, file: DataFile) -> dict[str, Ints]:
        """The positions that a file of deletes lists, for each data file."""
        with reading(redact(file.file_path)), self.input(file.file_path).open() as stream:
            content = stream.read()
        if file.file_format == FileFormat.PUFFIN:
            vectors = deletion_vectors_from_puffin_file(PuffinFile(content))
            return {each.referenced_data_file: each.to_vector().to_numpy() for each in vectors}
        rows = pq.ParquetFile(io.BytesIO(content)).read(["file_path", "pos"])
        lists = rows.group_by("file_path").aggregate([("pos", "list")])
        pairs = zip(lists["file_path"], lists["pos_list"], strict=True)
        return {path.as_py(): positions.values.to_numpy() for path, positions in pairs}


class _Files(FileIO):
    """Reads with the source's own file system and credentials, whatever the table's properties say."""

    def __init__(self, log: IcebergLog) -> None:
        super().__init__()
        self._log = log

    def new_input(self, location: str) -> InputFile:
        return self._log.input(location)

    def new_output(self, location: str) -> Any:
        raise PermissionError(location)

    def delete(self, location: Any) -> None:
        raise PermissionError(location)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"The Iceberg table lacks a file of its metadata ({redact(str(error))}).") from None
    except (ValueError, ValidationError, ResolveError, EOFError, gzip.BadGzipFile) as error:
        if "equality deletes" in str(error):
            raise InputError(
                "The Iceberg table has equality deletes, which cannot be read. Compact it first, as by "
                "Spark's rewrite_data_files."
            ) from None
        reason = redact(" ".join(str(error).split()))[:300]
        raise InputError(f"The Iceberg table's metadata cannot be read ({reason}).") from None


def _is_plain(datatype: pa.DataType) -> bool:
    return is_text(datatype) or column_of("", datatype) is not None


def _mapped_names(
    fields: Iterable[MappedField], above: Sequence[tuple[str, ...]]
) -> Iterator[tuple[int | None, tuple[tuple[str, ...], ...]]]:
    """Each field's paths in the files that were taken into the table with no field ids."""
    for field in fields:
        paths = (
            above if field.names == ["element"] else [(*own, name) for own in above for name in field.names]
        )
        yield field.field_id, tuple(paths)
        yield from _mapped_names(field.fields, paths)
