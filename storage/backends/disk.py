"""A store on a disk. A new one is written beside the old, and the two are swapped."""

import ctypes
import fcntl
import os
import shutil
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from scheffe.estimators.errors import InputError
from scheffe.storage.backends.backend import ANY, INDEX, Backend, Incomplete, Superseded, own_keys
from scheffe.storage.backends.bucket import ARCHIVES

_FLUSHES = 16
"""The number of files that are flushed to the disk side by side."""
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2
"""Linux's constants for renameat2."""


class Disk(Backend):
    """The `Backend` for a local path."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._path = Path(name).expanduser().resolve()

    def _beside(self, purpose: str) -> Path:
        """The hidden path beside the store for the "new" store, the "old" one or the "lock"."""
        return self._path.with_name(f".{self._path.name}.scheffe-{purpose}")

    @property
    def _root(self) -> Path:
        # Where folders cannot be swapped in one step, a writer may have died between its two renames.
        return self._path if self._path.exists() else self._beside("old")

    def version(self) -> str | None:
        with suppress(FileNotFoundError, NotADirectoryError):
            return str(zlib.crc32((self._root / INDEX).read_bytes()))
        return "damaged" if (self._root / ".zgroup").exists() else None

    def reader(self) -> Callable[[str], bytes]:
        root = self._root
        if not root.exists():
            raise InputError(f"There is no store at {self}.")
        if not (root / ".zgroup").exists() and not (root / INDEX).exists():
            raise InputError(f"{self} is not a scheffe store.")

        def read(key: str) -> bytes:
            try:
                return (root / key).read_bytes()
            except FileNotFoundError:
                raise Incomplete(self, f"{key} is missing") from None

        return read

    def check(self) -> None:
        parent = next((each for each in self._path.parents if each.exists()), self._path)
        if not parent.is_dir() or not os.access(parent, os.W_OK):
            raise InputError(f"Cannot write {self}: {parent} is not a folder that you may write in.")
        if self._path.exists():
            with self._locked():
                self._check_contents()

    def _check_contents(self) -> None:
        path = self._path
        if path.exists() and not path.is_dir():
            raise InputError(
                f"{self} is a file, not a scheffe result, so it is left alone. Choose another output."
            )
        # A copy from an object store has its archives too.
        keys = (key for key in _files_below(str(path)) if key.partition("/")[0] != ARCHIVES)
        self._refuse_foreign(keys, own_keys(lambda key: (path / key).read_bytes()))

    def replace(self, files: dict[str, bytes], expected: str | None = ANY) -> None:
        self.check()
        self._path.parent.mkdir(parents=True, exist_ok=True)
        new, old = self._beside("new"), self._beside("old")
        with self._locked():
            self._clear_up()
            if expected not in (ANY, self.version()):
                raise Superseded
            try:
                for key, content in files.items():
                    (new / key).parent.mkdir(parents=True, exist_ok=True)
                    (new / key).write_bytes(content)
                _flush([*new.rglob("*"), new])
                self._check_contents()
                if not self._path.exists():
                    new.rename(self._path)
                elif not _swap(new, self._path):
                    self._path.rename(old)
                    new.rename(self._path)
                _flush([self._path.parent])
            except OSError as error:
                raise OSError(
                    f"Cannot write {self}: {error.strerror or error}. Any earlier result is kept."
                ) from None
            finally:
                self._clear_up()

    def tidy(self) -> None:
        with self._locked():
            self._clear_up()

    def _clear_up(self) -> None:
        if not self._path.exists() and self._beside("old").exists():
            self._beside("old").rename(self._path)
        for purpose in ("new", "old"):
            shutil.rmtree(self._beside(purpose), ignore_errors=True)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Wait for any other writer. The system frees the lock of one that dies."""
        lock = self._beside("lock")
        while True:
            with lock.open("a") as file:
                fcntl.flock(file, fcntl.LOCK_EX)
                # The last holder removes the file, and a lock on a removed file keeps nobody out.
                if os.fstat(file.fileno()).st_nlink:
                    try:
                        yield
                    finally:
                        lock.unlink(missing_ok=True)
                    return


def _files_below(folder: str, prefix: str = "") -> Iterator[str]:
    """The paths of the files and links within a folder. A profile has thousands, for which `Path` is slow."""
    with suppress(FileNotFoundError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                yield from _files_below(entry.path, f"{prefix}{entry.name}/")
            else:
                yield prefix + entry.name


def _flush(paths: list[Path]) -> None:
    """Wait until files and folders are on the disk, so that a power cut cannot take both stores."""

    def flush(path: Path) -> None:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

    # A file system commits together the flushes that wait together.
    with ThreadPoolExecutor(_FLUSHES) as pool:
        list(pool.map(flush, paths))


def _swap(first: Path, second: Path) -> bool:
    """Exchange two folders in one step, if the system can: Linux's renameat2 with RENAME_EXCHANGE."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None)
    if rename is None:
        return False
    return bool(rename(_AT_FDCWD, bytes(first), _AT_FDCWD, bytes(second), _RENAME_EXCHANGE) == 0)
