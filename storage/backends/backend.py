"""A store's files, which are replaced whole or not at all."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import reduce
from operator import getitem
from pathlib import PurePosixPath

from scheffe.estimators.errors import InputError

INDEX = ".zmetadata"
"""Zarr's consolidated metadata, which has that of every group and array."""
METADATA = (".zgroup", ".zarray", ".zattrs")
ANY = "any version"
"""As the expected version: replace whatever store is there."""
_LITTER = {".DS_Store", "Thumbs.db"}
"""Files that desktops leave in folders. They do not stop a store from being replaced."""


class Incomplete(InputError):
    """A file of a store is missing or damaged."""

    def __init__(self, folder: object, cause: str) -> None:
        super().__init__(
            f"The store {folder} is incomplete: {cause}. Fit it again, or restore it from a copy."
        )


class Superseded(Exception):
    """Another writer replaced the store after this one had read it."""


class Backend(ABC):
    """The place of one store."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __str__(self) -> str:
        return self._name

    @abstractmethod
    def version(self) -> str | None:
        """Text that changes with each replace, or `None` if there is no store."""

    @abstractmethod
    def reader(self) -> Callable[[str], bytes]:
        """A function from the path of a file within the store to its bytes."""

    @abstractmethod
    def check(self) -> None:
        """Refuse a place that holds anything but an earlier result, or that cannot be written."""

    @abstractmethod
    def replace(self, files: dict[str, bytes], expected: str | None = ANY) -> None:
        """Put the files in place of the store, if it is of the expected version. Else raise `Superseded`."""

    @abstractmethod
    def tidy(self) -> None:
        """Finish or remove whatever a killed writer left."""

    def _refuse_foreign(self, keys: Iterable[str], own: set[str]) -> None:
        for key in keys:
            if key not in own and PurePosixPath(key).name not in _LITTER:
                raise InputError(
                    f"{self} holds {key}, which is no part of a scheffe result, so it is left alone. "
                    "Choose another output."
                )


def own_keys(read: Callable[[str], bytes]) -> set[str]:
    """The files that scheffe wrote. Two of them list the chunks, in case one is lost."""
    for name, way in ((INDEX, ["metadata", "state/.zattrs"]), ("state/.zattrs", [])):
        with suppress(FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
            chunks = reduce(getitem, [*way, "checksums"], json.loads(read(name)))
            folders = {folder for key in (*chunks, "state/.zattrs") for folder in PurePosixPath(key).parents}
            return {INDEX, *chunks, *(str(folder / each) for folder in folders for each in METADATA)}
    return set()
