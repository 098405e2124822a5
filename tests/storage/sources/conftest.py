import pickle
from dataclasses import dataclass, replace

import dask
import fsspec
import numpy as np
import pytest

from scheffe.estimators.chunk import Chunk
from scheffe.storage.sources.keys import GroupKey
from scheffe.storage.sources.partition import Partition
from scheffe.storage.sources.request import Design, Request
from scheffe.storage.sources.source import Source, open_source


@dataclass
class Rows:
    """All that a source gives, in order."""

    source: Source
    columns: list[np.ndarray]
    weights: list[float]
    labels: list[object]
    chunks: list[Chunk]

    @property
    def values(self):
        return [None if np.isnan(each) else each for each in self.columns[0].tolist()]

    def scaled(self):
        """The first column, with its first value as the origin if it needs one, and its values from there."""
        column, first = self.source.columns[0], int(self.columns[0][0]) if self.source.columns[0].tick else 0
        column = replace(column, origin=first if column.temporal or abs(first) >= 2**52 else 0)
        return column, [x for chunk in self.chunks for x in column.scaled(chunk.columns[0]).tolist()]


def _read(source, *columns, where=(), by=None, weight=None, ahead=False, **options):
    where = (where,) if isinstance(where, str) else where
    opened = open_source(
        source,
        Request(
            columns or None,
            design=Design(weight),
            where=where,
            by=tuple(map(GroupKey.parse, [by] if by else [])),
            **options,
        ),
    )
    lazy = [each for each in opened.partitions if not isinstance(each, Partition)]
    partitions = dask.compute(*lazy) if lazy else opened.partitions
    chunks = [chunk for each in partitions for chunk in pickle.loads(pickle.dumps(each)).chunks(ahead)]
    assert all(each.dtype == np.float64 and each.flags.c_contiguous for c in chunks for each, _ in c.columns)
    assert all(chunk.codes is None or chunk.codes.dtype == np.int32 for chunk in chunks)
    return Rows(
        opened,
        [
            np.concatenate([[], *(chunk.columns[at].values for chunk in chunks)])
            for at in range(len(opened.columns))
        ],
        [weight for chunk in chunks if chunk.weights is not None for weight in chunk.weights.tolist()],
        [chunk.labels[code] for chunk in chunks if chunk.codes is not None for code in chunk.codes],
        chunks,
    )


@pytest.fixture
def read():
    """Read a source as workers would: through pickled partitions."""
    return _read


@pytest.fixture
def save(tmp_path):
    """Write text, bytes or a table to a file, and give its path."""

    def save(name, content, **options):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str | bytes):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        else:
            import pyarrow as pa
            import pyarrow.parquet as pq

            pq.write_table(pa.table(content), path, **options)
        return path

    return save


@pytest.fixture
def s3(monkeypatch):
    """The file system of an S3 server on loopback, which `s3://` URLs then mean."""
    pytest.importorskip("s3fs")
    server = pytest.importorskip("moto.server").ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    options = {"key": "x", "secret": "x", "endpoint_url": f"http://127.0.0.1:{server.get_host_and_port()[1]}"}
    monkeypatch.setitem(fsspec.config.conf, "s3", options)
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    yield fsspec.filesystem("s3")
    server.stop()
