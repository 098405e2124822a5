"""Delta and Iceberg tables for tests.

Their makers' libraries write them. Those cannot yet write deletion vectors, delete files or Iceberg's
compactions, or rename a Delta column, so such commits are added here as the formats' specifications say.
"""

import atexit
import json
import struct
import uuid
import zlib
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

deltalake = pytest.importorskip("deltalake")
pytest.importorskip("pyiceberg")

from pyiceberg.catalog.sql import SqlCatalog  # noqa: E402
from pyiceberg.io.pyarrow import _dataframe_to_data_files  # noqa: E402
from pyiceberg.manifest import (  # noqa: E402
    DataFile,
    DataFileContent,
    FileFormat,
    ManifestContent,
    ManifestWriterV2,
)
from pyiceberg.table.snapshots import Operation  # noqa: E402
from pyroaring import BitMap  # noqa: E402

_Z85 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
_VECTOR_MAGIC = 1681511377


class Delta:
    def __init__(self, path, partition_by=None, **configuration):
        self.path, self._keys = Path(path), partition_by
        self._configuration = {
            f"delta.{name.replace('_', '.')}": value for name, value in configuration.items()
        }

    @property
    def table(self):
        return deltalake.DeltaTable(self.path)

    def append(self, rows, **options):
        configuration = None if (self.path / "_delta_log").exists() else self._configuration
        deltalake.write_deltalake(
            self.path,
            pa.table(rows),
            mode="append",
            partition_by=self._keys,
            configuration=configuration,
            **options,
        )

    def delete(self, condition):
        self.table.delete(condition)

    def compact(self):
        self.table.optimize.compact()

    def rows(self):
        return pa.table(self.table.scan())

    def rename(self, old, new):
        metadata = next(each["metaData"] for each in reversed(self._actions()) if "metaData" in each)
        metadata["schemaString"] = metadata["schemaString"].replace(f'"name":"{old}"', f'"name":"{new}"')
        metadata["partitionColumns"] = [new if each == old else each for each in metadata["partitionColumns"]]
        self.commit({"metaData": metadata})

    def mask(self, positions, number=0):
        """Delete some rows of one file by a deletion vector."""
        add = [each["add"] for each in self._actions() if "add" in each][number]
        bitmap = struct.pack("<IQI", _VECTOR_MAGIC, 1, 0) + BitMap(positions).serialize()
        name = uuid.uuid4()
        framed = b"\1" + struct.pack(">I", len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap))
        (self.path / f"deletion_vector_{name}.bin").write_bytes(framed)
        digits = (
            _Z85[word // 85**k % 85] for word in struct.unpack(">4I", name.bytes) for k in range(4, -1, -1)
        )
        vector = {"storageType": "u", "pathOrInlineDv": "".join(digits), "offset": 1}
        vector |= {"sizeInBytes": len(bitmap), "cardinality": len(positions)}
        remove = {"path": add["path"], "dataChange": True, "deletionTimestamp": 0}
        self.commit({"remove": remove}, {"add": add | {"deletionVector": vector}})
        return self.path / unquote(add["path"])

    def commit(self, *actions):
        path = self.path / "_delta_log" / f"{self.table.version() + 1:020}.json"
        path.write_text("\n".join(map(json.dumps, actions)))

    def _actions(self):
        commits = sorted((self.path / "_delta_log").glob("*.json"))
        return [json.loads(line) for path in commits for line in path.read_text().splitlines()]


class Iceberg:
    def __init__(self, path, partition_by=None):
        self.path, self._keys, self.table = Path(path), partition_by or (), None

    def append(self, rows):
        rows = pa.table(rows)
        if self.table is None:
            catalog = SqlCatalog("test", uri="sqlite:///:memory:", warehouse=self.path.parent.as_uri())
            # If it were collected while open, its warning would fail whichever test was then running.
            atexit.register(catalog.close)
            catalog.create_namespace("test")
            self.table = catalog.create_table("test.rows", rows.schema, location=f"file://{self.path}")
            for key in self._keys:
                with self.table.update_spec() as spec:
                    spec.add_field(*key) if isinstance(key, tuple) else spec.add_identity(key)
        self.table.append(rows)

    def delete(self, condition):
        self.table.delete(condition)

    def compact(self):
        rows, tasks = self.rows(), list(self.table.scan().plan_files())
        with self.table.transaction() as transaction, transaction.update_snapshot().overwrite() as change:
            for task in tasks:
                change.delete_data_file(task.file)
            for file in _dataframe_to_data_files(self.table.metadata, rows, self.table.io):
                change.append_data_file(file)
        path = Path(self.table.metadata_location.removeprefix("file://"))
        metadata = json.loads(path.read_text())
        metadata["snapshots"][-1]["summary"]["operation"] = Operation.REPLACE.value
        path.write_text(json.dumps(metadata))
        self.table.refresh()

    def rows(self):
        return self.table.scan().to_arrow()

    def rename(self, old, new):
        with self.table.update_schema() as schema:
            schema.rename_column(old, new)

    def mask(self, positions, content=DataFileContent.POSITION_DELETES):
        """Delete some rows of one file by a delete file."""
        file, path = (
            next(iter(self.table.scan().plan_files())).file,
            self.path / "data" / f"{uuid.uuid4()}.parquet",
        )
        pq.write_table(pa.table({"file_path": [file.file_path] * len(positions), "pos": positions}), path)
        deletes = DataFile.from_args(
            content=content,
            file_path=path.as_uri(),
            file_format=FileFormat.PARQUET,
            partition=file.partition,
            record_count=len(positions),
            file_size_in_bytes=path.stat().st_size,
        )
        deletes.spec_id = file.spec_id
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(ManifestWriterV2, "content", lambda _: ManifestContent.DELETES)
            with (
                self.table.transaction() as transaction,
                transaction.update_snapshot().fast_append() as change,
            ):
                change.append_data_file(deletes)
