"""Delta tables. `deltalake` reads the log and the deletion vectors, and the files are plain Parquet."""

import json
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cache, partial
from itertools import compress
from threading import Lock
from urllib.parse import quote, unquote

import numpy as np
import pyarrow as pa
from deltalake import DeltaTable
from deltalake.exceptions import DeltaError

from scheffe.estimators.arrays import Ints
from scheffe.estimators.errors import InputError
from scheffe.storage.locations import redact
from scheffe.storage.sources import hive
from scheffe.storage.sources.buffers import true
from scheffe.storage.sources.entry import Logged, TableColumn
from scheffe.storage.sources.fields import Leaf, leaves
from scheffe.storage.sources.files import Missing
from scheffe.storage.sources.folders import Folders
from scheffe.storage.sources.lakes.log import LiveFile

_READER_FEATURES = {"columnMapping", "deletionVectors", "timestampNtz", "v2Checkpoint", "vacuumProtocolCheck"}
_READER_FEATURES |= {f"{name}{end}" for name in ("typeWidening", "variantType") for end in ("", "-preview")}
"""A table may ask for these. Any other could change which rows its files stand for."""
_OPTIONS = {
    "s3": {
        "key": "aws_access_key_id",
        "secret": "aws_secret_access_key",
        "token": "aws_session_token",
        "endpoint_url": "aws_endpoint_url",
        "anon": "aws_skip_signature",
    },
    "abfs": {"account_name": "account_name", "account_key": "account_key", "sas_token": "sas_token"},
}
"""By protocol, the names that `deltalake` has for fsspec's settings. Both also read the environment."""


class DeltaLog:
    """The `Log` of a Delta table, at its latest version."""

    def __init__(self, folders: Folders, root: str) -> None:
        self._folders, self._root = folders, root
        self._latest = self._open(None)
        self.version = self._latest.version()
        if unknown := set(self._latest.protocol().reader_features or ()) - _READER_FEATURES:
            raise InputError(f"The table uses the Delta feature {min(unknown)}, which cannot be read.")
        mode = self._latest.metadata().configuration.get("delta.columnMapping.mode", "none").lower()
        self._columns = {name: _column(leaf, mode) for name, leaf in _leaves(self._latest).items()}

    def files(self, version: int) -> list[LiveFile]:
        try:
            table = self._latest if version == self.version else self._open(version)
        except InputError:
            return []
        keys = table.metadata().partition_columns
        if table is not self._latest and not _same_keys(table, self._latest):
            return []
        with _explained():
            actions = pa.table(table.get_add_actions())
        wanted = {"path", "size_bytes", "num_records", "partition", "deletion_vector"}
        actions = actions.select([name for name in actions.column_names if name in wanted])
        values = {key: actions["partition"].combine_chunks().field(key) for key in keys if len(actions)}
        vectors, files = _Vectors(table), []
        for row, action in enumerate(actions.to_pylist()):
            path, rows = unquote(action["path"]), action.get("num_records")
            deleted, deletes = None, ""
            if vector := action.get("deletion_vector"):
                deleted = partial(vectors.deleted, path, vector["cardinality"])
                deletes, rows = ",".join(map(str, vector.values())), rows and rows - vector["cardinality"]
            folders = "/".join(f"{key}={_folder_text(action['partition'][key])}" for key in keys)
            own = {key: column[row : row + 1] for key, column in values.items()}
            logged = Logged(self._columns, rows, deleted)
            files.append(LiveFile(path, action["size_bytes"], folders, own, deletes, logged))
        return files

    def compactions(self, since: Collection[int]) -> list[tuple[int, int]]:
        versions = range(min(since, default=self.version) + 1, self.version + 1)
        found = self._folders.each(self._is_compaction, versions)
        return [(version - 1, version) for version in compress(versions, found)]

    def _is_compaction(self, version: int) -> bool:
        """Whether a commit only moved rows. Its actions say so, and `deltalake` gives only its name."""
        try:
            lines = self._folders.read(f"{self._root}/_delta_log/{version:020}.json").splitlines()
        except Missing:
            return False
        actions = [json.loads(line) for line in lines if line.strip()]
        files = [each[kind] for each in actions for kind in ("add", "remove") if each.get(kind)]
        return bool(files) and not any(each.get("dataChange", True) for each in files)

    def _open(self, version: int | None) -> DeltaTable:
        filesystem = self._folders.filesystem
        names = next((own for protocol, own in _OPTIONS.items() if protocol in filesystem.protocol), {})
        given = filesystem.storage_options | (filesystem.storage_options.get("client_kwargs") or {})
        options = {names[name]: str(value) for name, value in given.items() if name in names and value}
        if options.get("aws_endpoint_url", os.environ.get("AWS_ENDPOINT_URL", "")).startswith("http://"):
            options["allow_http"] = "true"
        uri = (
            f"file://{quote(self._root)}" if self._folders.local else filesystem.unstrip_protocol(self._root)
        )
        with _explained():
            return DeltaTable(uri, version, options or None)


class _Vectors:
    """A version's deletion vectors, all read when the first is wanted."""

    def __init__(self, table: DeltaTable) -> None:
        self._table, self._lock, self._all = table, Lock(), cache(self._read)

    def deleted(self, path: str, count: int) -> Ints:
        with self._lock:
            positions = self._all().get(path, np.empty(0, np.int64))
        if len(positions) != count:
            raise InputError(f"The log deletes {count:,} of its rows, but its deletion vector does not.")
        return positions

    def _read(self) -> dict[str, Ints]:
        root = unquote(self._table.table_uri).rstrip("/") + "/"
        with _explained():
            return {
                unquote(uri.as_py()).removeprefix(root): np.flatnonzero(~true(kept.values))
                for batch in pa.RecordBatchReader.from_stream(self._table.deletion_vectors())
                for uri, kept in zip(batch["filepath"], batch["selection_vector"], strict=True)
            }


@contextmanager
def _explained() -> Iterator[None]:
    """Explain errors of the log: a failed request as an `OSError`, and any other as the table's fault."""
    try:
        yield
    except (DeltaError, pa.ArrowException, OSError) as error:
        reason = redact(" ".join(str(error).split()))[:400]
        if "Error performing" in reason and not any(word in reason for word in ("401", "403", "404")):
            raise OSError(f"Cannot read the Delta table's log: {reason}") from None
        raise InputError(f"The Delta table's log cannot be read ({reason}).") from None


def _leaves(table: DeltaTable) -> dict[str, Leaf]:
    return leaves(pa.schema(table.schema().to_arrow()))


def _column(leaf: Leaf, mode: str) -> TableColumn:
    if mode == "none":
        return TableColumn(leaf.column_type, (leaf.path,))
    path = tuple(each.metadata[b"delta.columnMapping.physicalName"].decode() for each in leaf.fields)
    number = int(leaf.fields[-1].metadata[b"delta.columnMapping.id"]) if mode == "id" else None
    return TableColumn(leaf.column_type, (path,), number)


def _same_keys(first: DeltaTable, second: DeltaTable) -> bool:
    """Whether two versions have the same partition columns, by name, type and mapping."""
    mine, theirs = (
        [field.to_json() for field in each.schema().fields if field.name in each.metadata().partition_columns]
        for each in (first, second)
    )
    return list(map(json.loads, mine)) == list(map(json.loads, theirs))


def _folder_text(value: object) -> str:
    if value is None:
        return hive.NULL
    return quote(
        str(value).lower() if isinstance(value, bool) else str(value).removesuffix("+00:00"), safe=""
    )
