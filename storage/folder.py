"""A folder of files that is replaced whole or not at all."""

import ctypes
import fcntl
import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import reduce
from operator import getitem
from pathlib import Path, PurePosixPath

from scheffe.estimators.errors import InputError

INDEX = ".zmetadata"
_METADATA = (".zgroup", ".zarray", ".zattrs")
_LITTER = {".DS_Store", "Thumbs.db"}


class Incomplete(InputError):
    def __init__(self, folder: object, cause: str) -> None:
        super().__init__(
            f"The store {folder} is incomplete: {cause}. Fit it again, or restore it from a copy."
        )


class Folder:
    def __init__(self, path: object) -> None:
        if not isinstance(path, str | os.PathLike) or not os.fspath(path):
            raise InputError(f"A store's place is a path, not {path!r}.")
        self._name = os.fspath(path)
        if "://" in self._name:
            raise InputError("A store's place is a local path, not a URL.")
        self._path = Path(path).expanduser().resolve()

    def __str__(self) -> str:
        return self._name

    def _beside(self, purpose: str) -> Path:
        return self._path.with_name(f".{self._path.name}.scheffe-{purpose}")

    def reader(self) -> Callable[[str], bytes]:
        # Where folders cannot be swapped in one step, a writer may have died between its two renames.
        root = self._path if self._path.exists() else self._beside("old")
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
        """Refuse a place that holds anything but an earlier result, or that cannot be written."""
        path = self._path
        if path.exists():
            own = self._own_keys()
            held = (each for each in path.rglob("*") if each.is_symlink() or not each.is_dir())
            keys = (each.relative_to(path).as_posix() for each in held if each.name not in _LITTER)
            if (foreign := next((key for key in keys if key not in own), None)) or not path.is_dir():
                what = f"holds {foreign}, which is no part of" if foreign else "is a file, not"
                raise InputError(
                    f"{self} {what} a scheffe result, so it is left alone. Choose another output."
                )
        parent = next(each for each in path.parents if each.exists())
        if not parent.is_dir() or not os.access(parent, os.W_OK):
            raise InputError(f"Cannot write {self}: {parent} is not a folder that you may write in.")

    def _own_keys(self) -> set[str]:
        """The files that scheffe wrote. Two of them list the chunks, in case one is lost."""
        for name, way in ((INDEX, ["metadata", "state/.zattrs"]), ("state/.zattrs", [])):
            with suppress(OSError, ValueError, KeyError, TypeError):
                chunks = reduce(getitem, [*way, "checksums"], json.loads((self._path / name).read_bytes()))
                folders = {folder for key in chunks for folder in PurePosixPath(key).parents}
                return {INDEX, *chunks, *(str(folder / each) for folder in folders for each in _METADATA)}
        return set()

    def replace(self, files: dict[str, bytes]) -> None:
        """Write the files beside the folder, and swap them in. Whatever a killed writer left is removed."""
        self.check()
        self._path.parent.mkdir(parents=True, exist_ok=True)
        new, old = self._beside("new"), self._beside("old")
        with self.locked():
            shutil.rmtree(new, ignore_errors=True)
            try:
                for key, content in files.items():
                    (new / key).parent.mkdir(parents=True, exist_ok=True)
                    (new / key).write_bytes(content)
                self.check()
                if not self._path.exists():
                    new.rename(self._path)
                elif not _swap(new, self._path):
                    shutil.rmtree(old, ignore_errors=True)
                    self._path.rename(old)
                    new.rename(self._path)
                shutil.rmtree(old, ignore_errors=True)
            finally:
                shutil.rmtree(new, ignore_errors=True)

    @contextmanager
    def locked(self) -> Iterator[None]:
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


def _swap(first: Path, second: Path) -> bool:
    """Exchange two folders in one step, if the system can: Linux's renameat2 with RENAME_EXCHANGE."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None)
    here, exchange = -100, 2
    return rename is not None and rename(here, bytes(first), here, bytes(second), exchange) == 0
