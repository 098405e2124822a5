"""A store on an object store, which has no rename and no lock.

Each version is first written as one numbered archive, which either exists whole or not at all, and which only
one writer can create. scheffe reads the last archive. Its files are then laid out beside it for xarray.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from zipfile import BadZipFile, ZipFile

from scheffe.estimators.errors import InputError
from scheffe.storage.folder import ANY, INDEX, Folder, Incomplete, Superseded, own_keys
from scheffe.storage.locations import locate, redact

ARCHIVES = ".scheffe"
_ROOT = (".zattrs", ".zgroup", INDEX)


class Bucket(Folder):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._files, path = locate(name)
        self._path = path.rstrip("/")

    @contextmanager
    def _talking(self) -> Iterator[None]:
        """Refused credentials are bad input. Any other fault of the service may pass."""
        self._files.invalidate_cache()
        try:
            yield
        except (InputError, Superseded):
            raise
        except Exception as error:
            if isinstance(error, PermissionError) or "Credentials" in type(error).__name__:
                raise InputError(
                    f"Access to {self} is denied. Check the credentials in the environment."
                ) from None
            if isinstance(error, NotImplementedError):
                raise InputError(f"{self} is on a service that cannot hold a store.") from None
            raise OSError(f"Cannot reach {self}: {redact(str(error))}") from None

    def _keys(self, under: str = "") -> list[str]:
        self._files.invalidate_cache()
        found = self._files.find(f"{self._path}/{under}".rstrip("/"))
        return [each[len(self._path) + 1 :] for each in found if not each.endswith("/")]

    def _archives(self) -> list[str]:
        return sorted(key for key in self._keys(ARCHIVES) if re.fullmatch(rf"{ARCHIVES}/\d{{12}}\.zip", key))

    def _read(self, key: str) -> bytes:
        return bytes(self._files.cat_file(f"{self._path}/{key}"))

    def version(self) -> str | None:
        with self._talking():
            return max(
                self._archives(), default="a copy" if self._files.exists(f"{self._path}/{INDEX}") else None
            )

    def _latest(self) -> tuple[str, ZipFile] | None:
        while archives := self._archives():
            # If it has gone, a later one has come.
            with suppress(FileNotFoundError):
                try:
                    return archives[-1], ZipFile(BytesIO(self._read(archives[-1])))
                except BadZipFile:
                    raise Incomplete(self, f"{archives[-1]} is damaged") from None
        return None

    def reader(self) -> Callable[[str], bytes]:
        with self._talking():
            latest = self._latest()
        if latest is None and self.version() is None:
            raise InputError(f"There is no store at {self}.")

        def read(key: str) -> bytes:
            with self._talking():
                try:
                    # With no archive, it is a store that was copied here from a disk.
                    return self._read(key) if latest is None else latest[1].read(key)
                except (FileNotFoundError, KeyError, BadZipFile):
                    raise Incomplete(self, f"{key} is missing or damaged") from None

        return read

    def check(self) -> None:
        with self._talking():
            if (
                not self._files.exists(top := self._path.lstrip("/").partition("/")[0])
                and self._path[0] != "/"
            ):
                raise InputError(f"There is no bucket {top}, or it may not be read.")
            # Another writer may remove files and their archive between two looks, so a stranger must show
            # twice.
            first = self._strangers()
            self._refuse_foreign(sorted(first and first & self._strangers()), set())

    def _strangers(self) -> set[str]:
        keys, own = set(self._keys()), own_keys(self._read)
        for archive in self._archives():
            own.add(archive)
            with (
                suppress(FileNotFoundError, BadZipFile),
                self._files.open(f"{self._path}/{archive}", "rb", cache_type="none") as file,
            ):
                own.update(ZipFile(file).namelist())
        return keys - own

    def replace(self, files: dict[str, bytes], expected: str | None = ANY) -> None:
        self.check()
        packed = BytesIO()
        with ZipFile(packed, "w") as archive:
            for key, content in files.items():
                archive.writestr(key, content)
        with self._talking():
            while not self._commit(packed.getvalue(), expected):
                if expected != ANY:
                    raise Superseded
        self.tidy()

    def _commit(self, archive: bytes, expected: str | None) -> bool:
        version = self.version()
        if expected not in (ANY, version):
            return False
        key = f"{ARCHIVES}/{int(re.sub('[^0-9]', '', version or '') or 0) + 1:012}.zip"
        try:
            self._files.pipe_file(f"{self._path}/{key}", archive, mode="create")
        except FileExistsError:
            return False
        # The number may have been free only because later writers had come and removed it.
        return self.version() == key

    def tidy(self) -> None:
        """Lay out the last archive's files, with the root's metadata gone meanwhile, and remove all else."""
        with self._talking():
            done = None
            # A slow writer may have laid an old version over a later one, so it looks again at the end.
            while (latest := self._latest()) is not None and latest[0] != done:
                done, archive = latest
                names, present = set(archive.namelist()), set(self._keys())
                strangers = self._strangers()
                self._remove(present & set(_ROOT))
                self._files.pipe({f"{self._path}/{key}": archive.read(key) for key in names - set(_ROOT)})
                stale = {key for key in present - names - strangers if not key.startswith(f"{ARCHIVES}/")}
                self._remove(stale)
                for key in _ROOT:
                    self._files.pipe_file(f"{self._path}/{key}", archive.read(key))
                self._remove({key for key in self._archives() if key < done})

    def _remove(self, keys: set[str]) -> None:
        for key in keys:
            with suppress(FileNotFoundError):
                self._files.rm_file(f"{self._path}/{key}")
