"""Rows of a known law that are drawn from seeds whenever they are read, and so need no disk."""

import zlib
from collections.abc import Callable, Generator
from dataclasses import dataclass
from functools import partial

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.column import Column
from scheffe.estimators.laws import Law
from scheffe.storage.sources.buffers import from_numpy
from scheffe.storage.sources.partition import Conversion, Partition
from scheffe.storage.sources.source import Source
from scheffe.storage.sources.table import Batch

_CHUNK = 2**16
"""The rows that are drawn from one random stream."""
_PARTITIONS = 256
"""The most partitions that a sample is split into."""
_SMALL = 2**24
"""The most values in a sample that one worker holds whole: 128 MiB."""


def columns_of(law: Law) -> tuple[Column, ...]:
    return tuple(Column("x" if law.dimension == 1 else f"x{j}") for j in range(law.dimension))


@dataclass(frozen=True)
class Sample:
    """One repeat of some rows from a law. It holds only what is needed to draw them."""

    law: Law
    rows: int
    repeat: int
    seed: int

    @property
    def small(self) -> bool:
        """Whether one worker should hold it: 128 MiB at most."""
        return self.rows * self.law.dimension <= _SMALL

    def chunk(self, place: int) -> Floats:
        """The chunk of rows that starts at row `place`.

        Each chunk has its own stream. So has each law, or one lucky seed would be lucky for them all.
        """
        stream = [self.seed, zlib.crc32(self.law.name.encode()), self.repeat, place // _CHUNK, self.rows]
        return self.law.sample(min(_CHUNK, self.rows - place), np.random.default_rng(stream))

    def whole(self) -> Floats:
        """All the rows, as one array."""
        return np.concatenate([self.chunk(place) for place in range(0, self.rows, _CHUNK)])

    def source(self, held: Floats | None = None) -> Source:
        """The rows as a table. They are drawn again on each pass, unless the whole sample is `held`."""
        chunk = self.chunk if held is None else lambda place: held[place : place + _CHUNK]
        conversion = Conversion(columns_of(self.law))
        step = _CHUNK * -(-self.rows // (_CHUNK * _PARTITIONS))
        spans = [range(start, min(start + step, self.rows), _CHUNK) for start in range(0, self.rows, step)]
        parts = [
            Partition(partial(_batches, chunk, conversion, span), conversion, self.law.name) for span in spans
        ]
        return Source(conversion.columns, tuple(parts), (), self.rows)


def _batches(
    chunk: Callable[[int], Floats], conversion: Conversion, places: range
) -> Generator[Batch, None, None]:
    for place in places:
        values = np.ascontiguousarray(np.atleast_2d(chunk(place).T))
        yield {column.name: from_numpy(own) for column, own in zip(conversion.columns, values, strict=True)}
