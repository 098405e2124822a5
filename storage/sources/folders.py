"""A file system's folders, each listed once. fsspec's own walks pass in silence over a listing that fails."""

import os
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from fsspec import AbstractFileSystem

from scheffe.storage.locations import is_local, is_web, redact
from scheffe.storage.sources.files import File, identify, reading

T = TypeVar("T")
U = TypeVar("U")

Info = Mapping[str, Any]
"""What a file system says of a path."""
REMOTE_THREADS = 16
"""The number of requests to a remote file system that are under way at once."""


class Folders:
    """A file system, with each folder's listing cached.

    `outer` is the end of a chained URL, such as `::rows.zip`.
    """

    def __init__(self, filesystem: AbstractFileSystem, outer: str = "") -> None:
        self.filesystem, self.local, self._outer = filesystem, is_local(filesystem), outer
        self._children: dict[str, dict[str, Info]] = {}
        filesystem.invalidate_cache()

    def title(self, path: str) -> str:
        """What messages and stores call a path."""
        return path if self.local else redact(self.filesystem.unstrip_protocol(path)) + self._outer

    def real(self, path: str) -> str:
        """A path with any links followed."""
        return os.path.realpath(path) if self.local else path

    def file(self, path: str, info: Info) -> File:
        with reading(self.title(path)):
            return File(identify(self.filesystem, path, self.title(path), info), self.filesystem, path)

    def read(self, path: str) -> bytes:
        with reading(self.title(path)):
            return bytes(self.filesystem.cat_file(path))

    def children(self, folder: str) -> dict[str, Info]:
        """What a folder holds, by name."""
        if folder not in self._children:
            with reading(self.title(folder)):
                self._children[folder] = dict(sorted(self._list(folder).items()))
        return self._children[folder]

    def each(self, work: Callable[[T], U], items: Iterable[T]) -> list[U]:
        """The results of some work on each item: side by side, if it waits on a network."""
        if self.local:
            return list(map(work, items))
        with ThreadPoolExecutor(REMOTE_THREADS) as pool:
            return list(pool.map(work, items))

    def _list(self, folder: str) -> dict[str, Info]:
        if self.local:
            with os.scandir(folder or "/") as entries:
                return {each.name: {"name": f"{folder}/{each.name}", "type": _type(each)} for each in entries}
        children: dict[str, Info] = {}
        # An empty object may have the name of a folder, which then comes last and takes its place.
        for info in sorted(
            self.filesystem.ls(f"{folder}/" if is_web(folder) else folder, detail=True), key=is_folder
        ):
            path = info["name"].rstrip("/")
            # An object store may list the folder's own marker, and a web page has links that sort it.
            if path != folder and (name := path.rpartition("/")[2])[:1] != "?":
                children[name] = {**info, "name": path}
            elif "s3" in self.filesystem.protocol and info["name"] == f"{folder}/" and "ETag" not in info:
                # Some keys have two slashes here, and s3fs cannot list them.
                children[""] = {"name": f"{folder}//", "type": "unreachable"}
        return children


def _type(entry: os.DirEntry[str]) -> str:
    if entry.is_symlink() and not Path(entry).exists():
        return "unreachable"
    return "directory" if entry.is_dir() else "file"


def is_folder(info: Info) -> bool:
    return bool(info["type"] == "directory")
