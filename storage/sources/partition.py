"""A block of rows as a worker reads it: the one place where batches are filtered and converted."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from scheffe.estimators.arrays import Ints
from scheffe.estimators.chunk import Chunk
from scheffe.estimators.column import Column
from scheffe.storage.sources.buffers import from_numpy
from scheffe.storage.sources.design import with_design
from scheffe.storage.sources.files import File, reading
from scheffe.storage.sources.filters import Junction
from scheffe.storage.sources.keys import GroupKey
from scheffe.storage.sources.labels import Grouping
from scheffe.storage.sources.lists import unnested
from scheffe.storage.sources.matching import matches
from scheffe.storage.sources.read_ahead import read_ahead
from scheffe.storage.sources.request import Design
from scheffe.storage.sources.table import Batch, Reader
from scheffe.storage.sources.values import labels_of, plain_layout, to_exact


@dataclass(frozen=True)
class Conversion:
    """What every partition of a source makes of its batches."""

    columns: tuple[Column, ...]
    by: tuple[GroupKey, ...] = ()
    design: Design = field(default_factory=Design)
    where: Junction = field(default_factory=Junction)
    text_keys: frozenset[str] = frozenset()
    """The keys whose labels become text, because some file has them as text."""

    @property
    def names(self) -> list[str]:
        """The columns that `chunk` reads."""
        return [column.name for column in self.columns]

    def chunk(self, batch: Batch, partition: "Partition") -> Chunk:
        """A batch's values, without its weights and groups."""
        met = {each.name: _used(*labels_of(batch[each.name])) for each in self.columns if each.labels == ()}
        return Chunk(
            tuple(to_exact(batch[each.name], each, partition.decimal) for each in self.columns), met=met
        )


def _used(labels: Sequence[str | None], index: Ints) -> set[str]:
    """The labels that some row has. A file's dictionary may have others."""
    return {
        label for k in np.flatnonzero(np.bincount(index + 1)[1:]).tolist() if (label := labels[k]) is not None
    }


@dataclass(frozen=True, eq=False)
class Partition:
    """A description of some rows that is cheap to send to a worker."""

    read: Reader = field(repr=False)
    conversion: Conversion
    title: str
    file: File | None = None
    keys: Batch = field(default_factory=dict)
    """The one value of each column that the file's path holds."""
    decimal: str | None = None
    unnest: bool = False
    """Whether the elements of its lists are the rows."""
    textual: bool = False
    """Whether the file's own values all come as text."""

    def chunks(self, ahead: bool = False) -> Iterator[Chunk]:
        """The rows that pass the filter, the same at every call.

        With `ahead`, one more thread decodes them and another converts them, which pays on spare cores.
        """
        conversion = self.conversion
        # Its labels grow as it goes, and the chunks share them, so it stays in the caller's thread.
        grouping = Grouping(conversion.by, conversion.text_keys) if conversion.by else None
        converted = self._converted(read_ahead(self.batches()) if ahead else self.batches())
        with reading(self.title), closing(read_ahead(converted) if ahead else converted) as both:
            for batch, chunk in both:
                if grouping is not None:
                    chunk = replace(chunk, codes=grouping.encode(batch), labels=grouping.labels)
                yield chunk

    def _converted(self, batches: Generator[Batch, None, None]) -> Generator[tuple[Batch, Chunk], None, None]:
        """Each batch's rows that pass the filter, and their chunk, which has no groups yet."""
        conversion = self.conversion
        wanted = {*conversion.names, *(key.column for key in conversion.by), *conversion.design}
        with closing(batches):
            for batch in batches:
                if (
                    conversion.where.parts
                    and not (passed := matches(conversion.where, batch, self.decimal)).all()
                ):
                    if not passed.any():
                        continue
                    mask = from_numpy(passed)
                    read = [name for name in batch if name in wanted] or [next(iter(batch))]
                    batch = {name: batch[name].filter(mask) for name in read}
                chunk = conversion.chunk(batch, self)
                yield batch, with_design(chunk, batch, conversion.design, conversion.columns[0], self.decimal)

    def batches(self) -> Generator[Batch, None, None]:
        """All the rows as they are stored, with the keys as columns."""
        if self.file is not None:
            self.file.check_unchanged()
        with closing(self.read()) as batches:
            for batch in batches:
                if rows := len(next(iter(batch.values()))):
                    keys = {name: pa.repeat(key[0], rows) for name, key in self.keys.items()}
                    whole = keys | {name: plain_layout(array) for name, array in batch.items()}
                    whole = unnested(whole) if self.unnest else whole
                    if len(next(iter(whole.values()))):
                        yield whole
        if self.file is not None:
            self.file.check_unchanged()
