"""A store on an object store, which has no rename and no lock.

Each version is first written as one numbered archive, which either exists whole or not at all, and which only
one writer can create. scheffe reads the last archive. Its files are then laid out beside it for xarray.
"""

import json
import re
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, suppress
from io import BytesIO
from zipfile import BadZipFile, ZipFile

from scheffe.estimators.errors import InputError
from scheffe.storage.backends.backend import ANY, INDEX, Backend, Incomplete, Superseded, own_keys
from scheffe.storage.locations import locate
from scheffe.storage.remote import reaching

ARCHIVES = ".scheffe"
_ARCHIVE = re.compile(r"\.scheffe/\d{12}\.zip")
_CLAIMED = ".claimed"
"""In an archive: the names of the files of all versions so far, which a slow writer may still lay out."""
_ROOT = (".zattrs", ".zgroup", INDEX)


class Bucket(Backend):
    """The `Backend` for the URL of an object store."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._files, path = locate(name)
        self._path = path.rstrip("/")

    def _reaching(self) -> AbstractContextManager[None]:
        """The context for requests: listings are fresh, and the service's errors name the store."""
        self._files.invalidate_cache()
        return reaching(str(self))

    def _keys(self, under: str = "") -> list[str]:
        self._files.invalidate_cache()
        try:
            found = self._files.find(f"{self._path}/{under}".rstrip("/"))
        except FileNotFoundError:
            raise InputError(f"There is no bucket {self._path.partition('/')[0]}, so no {self}.") from None
        if self._path in found:
            raise InputError(
                f"{self} is a file, not a scheffe result, so it is left alone. Choose another output."
            )
        return [each[len(self._path) + 1 :] for each in found if not each.endswith("/")]

    def _archives(self) -> list[str]:
        return sorted(key for key in self._keys(ARCHIVES) if _ARCHIVE.fullmatch(key))

    def _read(self, key: str) -> bytes:
        return bytes(self._files.cat_file(f"{self._path}/{key}"))

    def version(self) -> str | None:
        with self._reaching():
            return max(
                self._archives(), default="a copy" if self._files.exists(f"{self._path}/{INDEX}") else None
            )

    def _latest(self) -> tuple[str, dict[str, bytes]] | None:
        """The last archive's name and files."""
        while archives := self._archives():
            # If it has gone, a later one has come.
            with suppress(FileNotFoundError):
                try:
                    archive = ZipFile(BytesIO(self._read(archives[-1])))
                    return archives[-1], {key: archive.read(key) for key in archive.namelist()}
                except BadZipFile:
                    raise Incomplete(self, f"{archives[-1]} is damaged") from None
        return None

    def reader(self) -> Callable[[str], bytes]:
        with self._reaching():
            latest = self._latest()
        if latest is None and self.version() is None:
            raise InputError(f"There is no store at {self}.")

        def read(key: str) -> bytes:
            with self._reaching():
                try:
                    # With no archive, it is a store that was copied here from a disk.
                    return self._read(key) if latest is None else latest[1][key]
                except (FileNotFoundError, KeyError):
                    raise Incomplete(self, f"{key} is missing") from None

        return read

    def check(self) -> None:
        with self._reaching():
            # The files are listed first, since another writer claims its own before it lays them out.
            self._refuse_foreign(self._laid_out(), self._own())

    def _laid_out(self) -> list[str]:
        return [key for key in self._keys() if not _ARCHIVE.fullmatch(key)]

    def _own(self) -> set[str]:
        """The keys that scheffe wrote, or has claimed."""
        own = own_keys(self._read)
        with suppress(Incomplete):
            if latest := self._latest():
                own.update(json.loads(latest[1][_CLAIMED]))
        return own

    def replace(self, files: dict[str, bytes], expected: str | None = ANY) -> None:
        self.check()
        while True:
            with self._reaching():
                if self._commit(files, expected):
                    break
            if expected != ANY:
                raise Superseded
        self.tidy()

    def _commit(self, files: dict[str, bytes], expected: str | None) -> bool:
        """Write the next archive. Returns False if the store is not as expected, or another writer won."""
        version = self.version()
        if expected not in (ANY, version):
            return False
        packed = BytesIO()
        with ZipFile(packed, "w") as archive:
            for key, content in files.items():
                archive.writestr(key, content)
            archive.writestr(_CLAIMED, json.dumps(sorted(self._own() | files.keys())))
        last = int(re.sub("[^0-9]", "", version or "") or 0)
        key = f"{ARCHIVES}/{last + 1:012}.zip"
        try:
            self._files.pipe_file(f"{self._path}/{key}", packed.getvalue(), mode="create")
        except OSError:
            # Services tell of a lost race with errors of several kinds.
            if self.version() == version:
                raise
            return False
        # The number may have been free only because later writers had come and removed it.
        return self.version() == key

    def tidy(self) -> None:
        """Lay out the last archive's files for xarray, and remove all of earlier versions."""
        with self._reaching():
            done = None
            # A slow writer may have laid an old version over a later one, so it looks again at the end.
            while (latest := self._latest()) is not None and latest[0] != done:
                done, files = latest
                claimed, present = json.loads(files.pop(_CLAIMED)), set(self._laid_out())
                stale = present.intersection(claimed) - files.keys()
                if stale or not files.keys() <= present or not self._holds(files):
                    self._lay_out(files, stale)
                self._remove(key for key in self._archives() if key < done)

    def _holds(self, files: dict[str, bytes]) -> bool:
        """Whether these very files are laid out already."""
        wanted = {f"{self._path}/{key}": content for key, content in files.items()}
        with suppress(FileNotFoundError):
            return self._read(INDEX) == files[INDEX] and wanted == dict(
                zip(wanted, self._files.cat_ranges(list(wanted), None, None), strict=True)
            )
        return False

    def _lay_out(self, files: dict[str, bytes], stale: set[str]) -> None:
        """Write the files for xarray, and remove the stale ones.

        The root's metadata is removed first and written last, so that xarray cannot open half a store.
        """
        self._remove([*_ROOT, *stale])
        self._files.pipe({f"{self._path}/{key}": files[key] for key in files.keys() - _ROOT})
        for key in _ROOT:
            self._files.pipe_file(f"{self._path}/{key}", files[key])

    def _remove(self, keys: Iterable[str]) -> None:
        for key in keys:
            with suppress(FileNotFoundError):
                self._files.rm_file(f"{self._path}/{key}")
