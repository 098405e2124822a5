"""Rows written as one Parquet file or a folder of them, whole or not at all.

Tasks write parts into a hidden folder beside the output, which is moved into place once all are done.
"""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from posixpath import basename, dirname, join
from typing import Any
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq
from fsspec import AbstractFileSystem

from scheffe.estimators.errors import InputError
from scheffe.storage.locations import is_local, locate, redact
from scheffe.storage.remote import reaching
from scheffe.storage.sources.naming import is_hidden

SUFFIXES = (".parquet", ".pq")
_MARK = "_scheffe_rows"
"""An empty file that says who wrote a folder. Readers of Parquet pass over names that start so."""
_PART = re.compile(r"part-\d+\.parquet")
_GROUP_ROWS = 2**20
"""Tables are gathered until they have this many rows, and are then written as a row group."""
_OTHER_FORMATS = (".csv", ".tsv", ".gz", ".zarr", ".json", ".npy")


@dataclass(frozen=True)
class Parts:
    """Where tasks put the parts of an output. It is cheap to send to a worker."""

    folder: str
    """A path or a URL."""
    schema: pa.Schema
    joined: bool
    """Whether the parts are to become one file. They are then in Arrow's format, which needs no encoding."""
    distinct: Sequence[str]
    """The columns whose values hardly repeat, and which neither a dictionary nor compression would shrink."""

    def path(self, number: int) -> str:
        return f"{self.folder}/{_part_name(number)}"

    def write(self, number: int, tables: Iterable[pa.Table]) -> int:
        """Write one part, in place of any from an earlier try of the task. Returns its rows."""
        files, path = locate(self.path(number))
        with _reaching(files, self.folder):
            if is_local(files) and not files.isdir(dirname(path)):
                raise InputError(
                    f"A worker cannot see {dirname(dirname(path))}. Write where all the workers can."
                )
            with _opened(files, path) as sink:
                if not self.joined:
                    return self.encode(sink, tables)
                rows = 0
                with pa.ipc.new_stream(sink, self.schema) as writer:
                    for table in tables:
                        writer.write_table(table)
                        rows += len(table)
                return rows

    def encode(self, sink: Any, tables: Iterable[pa.Table]) -> int:
        """Write some tables to an open file as Parquet. Returns their rows."""
        plain = [name for name in self.schema.names if name not in self.distinct]
        codecs = dict.fromkeys(self.distinct, "none")
        options = {
            "use_dictionary": plain,
            "write_statistics": plain,
            "compression": dict.fromkeys(plain, "snappy") | codecs,
        }
        rows, waiting = 0, list[pa.Table]()
        with pq.ParquetWriter(sink, self.schema, **options) as writer:
            for table in tables:
                waiting, rows = [*waiting, table], rows + len(table)
                if sum(map(len, waiting)) >= _GROUP_ROWS:
                    writer.write_table(pa.concat_tables(waiting), 2 * _GROUP_ROWS)
                    waiting = []
            if sum(map(len, waiting)):
                writer.write_table(pa.concat_tables(waiting))
        return rows


def _reaching(files: AbstractFileSystem, name: str) -> AbstractContextManager[None]:
    return nullcontext() if is_local(files) else reaching(redact(name))


def _opened(files: AbstractFileSystem, path: str, mode: str = "wb") -> Any:
    return pa.OSFile(path, mode) if is_local(files) else files.open(path, mode)


def check_rows_output(output: str | os.PathLike[str], inputs: Sequence[str] = ()) -> None:
    """Refuse an output that would replace an input, lie within one, or replace anything but earlier rows."""
    (files, place), name = locate(output), redact(os.fspath(output))
    place = os.path.realpath(place) if is_local(files) else place.rstrip("/")
    if place.lower().endswith(_OTHER_FORMATS):
        raise InputError(
            f"Rows are written as Parquet. Name a file that ends in .parquet, or a folder, and not {name}."
        )
    for path in inputs:
        own = locate(path)[1].rstrip("/")
        own = os.path.realpath(own) if is_local(files) else own
        if f"{own}/".startswith(f"{place}/"):
            raise InputError(f"{name} is being read, so it cannot be the output.")
        if place.startswith(f"{own}/") and not any(map(is_hidden, place[len(own) + 1 :].split("/"))):
            raise InputError(
                f"{name} is inside the source, which would read it as more rows. Choose another output."
            )
    with _reaching(files, name):
        files.invalidate_cache()
        if is_local(files) and any((each / ".zgroup").exists() for each in Path(place).parents):
            raise InputError(f"{name} is inside a Zarr store. Choose another output.")
        if files.isdir(place):
            names = {basename(each.rstrip("/")) for each in files.ls(place, detail=False)}
            if place.lower().endswith(SUFFIXES) or (
                names and (_MARK not in names or not all(map(_PART.fullmatch, names - {_MARK})))
            ):
                raise InputError(f"{name} is a folder that holds something else. Choose another output.")
        elif files.exists(place) and not place.lower().endswith(SUFFIXES):
            raise InputError(
                f"{name} is a file, and its name does not end in .parquet. Choose another output."
            )


def columns_at(output: str | os.PathLike[str]) -> list[str]:
    """The columns of the rows that an output holds now, if it holds any."""
    files, place = locate(output)
    with _reaching(files, os.fspath(output)), suppress(FileNotFoundError, pa.ArrowInvalid):
        path = place if place.lower().endswith(SUFFIXES) else join(place, _part_name(0))
        with _opened(files, path, "rb") as file:
            return list(pq.read_schema(file).names)
    return []


def _part_name(number: int) -> str:
    return f"part-{number:06d}.parquet"


@contextmanager
def writing_rows(
    output: str | os.PathLike[str], schema: pa.Schema, distinct: Sequence[str], parts: int
) -> Iterator[Parts]:
    """Gives the place for so many parts. If the block ends with no error, they replace the output."""
    (files, place), name = locate(output), redact(os.fspath(output))
    place = os.path.realpath(place) if is_local(files) else place.rstrip("/")
    joined, draft = place.lower().endswith(SUFFIXES), join(dirname(place), f".scheffe-{uuid4().hex}.tmp")
    url = draft if is_local(files) else join(dirname(os.fspath(output).rstrip("/")), basename(draft))
    own = Parts(url, schema, joined and parts > 1, distinct)
    try:
        if is_local(files):
            try:
                files.makedirs(draft)
            except (NotADirectoryError, FileExistsError, PermissionError) as error:
                raise InputError(f"Cannot write {name}: {error.strerror}.") from None
        yield own
        with _reaching(files, name):
            files.invalidate_cache()
            paths = [locate(own.path(number))[1] for number in range(parts)]
            if not joined:
                check_rows_output(output)
                _replace_folder(files, draft, paths, place)
                return
            if own.joined:
                with _opened(files, whole := join(draft, "whole.parquet")) as sink:
                    own.encode(sink, _tables(files, paths))
            files.mv(whole if own.joined else paths[0], place)
    finally:
        with suppress(OSError):
            files.rm(draft, recursive=True)


def _tables(files: AbstractFileSystem, paths: Sequence[str]) -> Iterator[pa.Table]:
    """The tables in some parts in Arrow's format. Each part is deleted once it is read."""
    for path in paths:
        with pa.memory_map(path) if is_local(files) else files.open(path) as part:
            yield from (pa.Table.from_batches([batch]) for batch in pa.ipc.open_stream(part))
        files.rm_file(path)


def _replace_folder(files: AbstractFileSystem, draft: str, paths: Sequence[str], place: str) -> None:
    """Put the parts in place of the output's folder.

    On a disk that is a rename. An object store cannot rename a folder, so there the parts are copied, and the
    mark is written last.
    """
    if is_local(files):
        files.touch(join(draft, _MARK))
        if old := files.exists(place):
            files.mv(place, f"{draft}.old", recursive=True)
        files.mv(draft, place, recursive=True)
        if old:
            files.rm(f"{draft}.old", recursive=True)
        return
    if files.exists(place):
        files.rm(place, recursive=True)
    try:
        for path in paths:
            files.cp_file(path, join(place, basename(path)))
        files.pipe_file(join(place, _MARK), b"")
    except BaseException:
        files.rm(place, recursive=True)
        raise
