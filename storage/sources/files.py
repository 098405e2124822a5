"""One file of a source: its identity, its bytes, and the errors of reading it."""

import io
import lzma
import os
import traceback
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

import pyarrow as pa
from fsspec import AbstractFileSystem

from scheffe.estimators.errors import InputError
from scheffe.storage import remote
from scheffe.storage.locations import is_local, is_web, redact
from scheffe.storage.sources.listed import SourceFile

_ARROW_CODECS = {
    ".gz": "gzip",
    ".gzip": "gzip",
    ".bz2": "bz2",
    ".zst": "zstd",
    ".zstd": "zstd",
    ".lz4": "lz4",
}
COMPRESSED = (*_ARROW_CODECS, ".xz", ".zip")
ZARR_ROOTS = ("zarr.json", ".zgroup", ".zarray")
"""The files that mark the root of a Zarr store."""
_STAMPS = ("ETag", "etag", "mtime", "LastModified", "Last-Modified", "last_modified", "updated", "created")
"""The fields of a listing that tell a file's versions apart. The first that it has is used."""
_DAMAGE = (
    pa.ArrowInvalid,
    pa.ArrowNotImplementedError,
    EOFError,
    lzma.LZMAError,
    zipfile.BadZipFile,
    zlib.error,
)


class Missing(InputError):
    """A location holds no file to read."""


@dataclass(frozen=True)
class File:
    """A listed file, and the means to open it."""

    listed: SourceFile
    filesystem: AbstractFileSystem = field(repr=False)
    path: str = field(repr=False)
    """Within the file system. It may hold credentials."""

    @property
    def is_zarr(self) -> bool:
        """Whether it is the root metadata of a Zarr store, for which it stands."""
        return self.path.rpartition("/")[2] in ZARR_ROOTS

    @property
    def title(self) -> str:
        """What messages call it."""
        return self.listed.path.rpartition("/")[0] if self.is_zarr else self.listed.path

    @property
    def suffixes(self) -> list[str]:
        """The suffixes of its name, in lower case."""
        return PurePosixPath(self.listed.path.split("::")[0].lower()).suffixes

    def open(self, in_order: bool = False) -> Any:
        """Its bytes as they are stored, in a file that can seek unless it will be read `in_order`."""
        if is_local(self.filesystem):
            return pa.OSFile(self.path)
        web = is_web(self.path)
        if in_order:
            return self.filesystem.open(self.path, "rb", block_size=0 if web else 1 << 23)
        if web and not self._serves_ranges():
            return io.BytesIO(self.filesystem.cat_file(self.path))
        return self.filesystem.open(self.path, "rb", cache_type="none")

    def _serves_ranges(self) -> bool:
        with self.filesystem.open(self.path, "rb", cache_type="none") as stream:
            try:
                stream.seek(1)
                stream.read(1)
            except ValueError:
                return False
        return True

    @contextmanager
    def decompressed(self) -> Iterator[Any]:
        """A stream of its bytes, after the compression that its name states."""
        suffix = "".join(self.suffixes[-1:])
        with ExitStack() as stack:
            stream = stack.enter_context(self.open(in_order=suffix != ".zip"))
            if suffix in _ARROW_CODECS:
                stream = stack.enter_context(pa.CompressedInputStream(stream, _ARROW_CODECS[suffix]))
            elif suffix == ".xz":
                stream = stack.enter_context(lzma.open(stream))
            elif suffix == ".zip":
                archive = stack.enter_context(zipfile.ZipFile(stream))
                names = [
                    name for name in archive.namelist() if not name.endswith("/") and name[0] not in "._"
                ]
                if len(names) != 1:
                    raise InputError(
                        f"{self.title} holds {len(names)} files. Name them as zip://*.csv::{self.title}"
                    )
                stream = stack.enter_context(archive.open(names[0]))
            yield stream

    def check_unchanged(self) -> None:
        """Refuse a file that is not the one that was listed: the passes would see different rows."""
        self.filesystem.invalidate_cache(self.path)
        if identify(self.filesystem, self.path, self.listed.path) != self.listed:
            raise InputError("The file changed while it was being read. Run again once it is written.")


def identify(
    filesystem: AbstractFileSystem, path: str, name: str, info: Mapping[str, Any] = {}
) -> SourceFile:
    """A file's size and stamp, from its entry in a listing if that has them."""
    if is_local(filesystem):
        status = os.stat(path)  # noqa: PTH116
        return SourceFile(name, status.st_size, str(status.st_mtime_ns))
    if not any(info.get(key) for key in ("ETag", "etag")):
        info = filesystem.info(path)
    stamp = next((str(info[key]).strip('"') for key in _STAMPS if info.get(key)), "")
    return SourceFile(name, int(info.get("size") or 0), stamp)


def read_fully(stream: Any, size: int) -> bytes:
    """The next `size` bytes, or all that are left. One read of a network stream may give fewer."""
    parts = []
    while size > 0 and (part := stream.read(size)):
        parts.append(part)
        size -= len(part)
    return b"".join(parts)


@contextmanager
def reading(title: str) -> Iterator[None]:
    """Name the file in errors. Faults of the file are input errors; those that may pass stay OSErrors."""
    try:
        yield
    except InputError as error:
        raise type(error)(str(error) if title in str(error) else f"{title}: {error}") from None
    except Exception as error:
        # Over HTTP, fsspec reports any failure as a missing file, with the true one as its cause.
        cause = error.__cause__ or error
        cause = cause if type(cause).__module__.startswith("aiohttp") else error
        status = remote.http_status(cause)
        if status in (404, 410) or isinstance(cause, FileNotFoundError | NotADirectoryError):
            raise Missing(f"No such file or folder: {title}") from None
        if remote.is_denied(error):
            raise InputError(
                f"Permission to read {title} is denied. Check its mode, or the credentials."
            ) from None
        # Arrow reports corrupt data as an OSError of its own, with no error number.
        from_arrow = "pyarrow" in traceback.extract_tb(error.__traceback__)[-1].filename
        if isinstance(error, _DAMAGE) or (type(error) is OSError and error.errno is None and from_arrow):
            reason = redact(" ".join(str(error).split()))[:300]
            raise InputError(f"{title} is damaged, cut short or not what its name says ({reason}).") from None
        if remote.is_remote(error) or (isinstance(cause, OSError) and redact(str(cause)) != str(cause)):
            raise OSError(f"Cannot read {title}: {redact(str(cause))}") from None
        raise
