"""From a path or a pattern to the files that it matches, and the tables that it leads into."""

from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from glob import escape, has_magic
from typing import NamedTuple

from scheffe.estimators.errors import InputError
from scheffe.storage.backends.bucket import ARCHIVES
from scheffe.storage.locations import is_web
from scheffe.storage.sources.files import ZARR_ROOTS, Missing
from scheffe.storage.sources.folders import Info, is_folder
from scheffe.storage.sources.lakes.recognising import InTable, Logs, Pattern
from scheffe.storage.sources.naming import is_hidden, is_no_data

_OF_A_RESULT = {"l1_error", "risk", ARCHIVES}
"""A store of scheffe's own holds one of these. It may lie in the folder that it was fitted from."""


@dataclass(frozen=True)
class Found:
    """A plain file, or the root metadata of a Zarr store."""

    path: str
    info: Info
    under: str | None = None
    """The folder that stands for it, unless it was chosen itself."""


class _Visit(NamedTuple):
    folder: str
    pattern: Pattern
    """What is still to be matched. If nothing is, all that the folder holds is meant."""
    under: str | None


def walk(logs: Logs, path: str) -> list[Found | InTable]:
    """What a path stands for. Any folder on the way that cannot be listed is an error."""
    folders, path = logs.folders, path if is_web(path) else path.rstrip("/")
    if has_magic(path.partition("?")[0] if is_web(path) else path) and not (
        folders.local and folders.filesystem.exists(path)
    ):
        parts = path.rstrip("/").split("/")
        first = next(index for index, part in enumerate(parts) if has_magic(part))
        start, pattern = "/".join(parts[:first]), tuple(parts[first:])
        if table := logs.table_at(start, pattern):
            return [table]
        try:
            folders.children(start)
        except Missing:
            return []
        return list(_below(logs, _Visit(start, pattern, None)))
    if (table := logs.table_of(path)) and table.metadata is None:
        return [table]
    info, folder = folders.filesystem.info(path), path.rstrip("/")
    if table:
        return [table]
    if is_web(path) and path.endswith(("/", ".zarr")):
        # A web server need not list its folders.
        for name in ZARR_ROOTS:
            if folders.filesystem.isfile(f"{folder}/{name}"):
                return [Found(f"{folder}/{name}", {})]
    elif not is_folder(info):
        return [Found(path, info)] if logs.is_committed(path) else []
    return list(_below(logs, _Visit(folder, (), folder)))


def _below(logs: Logs, start: _Visit) -> Iterator[Found | InTable]:
    """All that a visit leads to, level by level, so that a level's folders are listed side by side."""
    level, seen = [start], set()
    while level:
        visits = []
        for visit in level:
            # A link may lead back to a folder above it.
            if (key := (logs.folders.real(visit.folder), visit.pattern)) not in seen:
                seen.add(key)
                visits.append(visit)
        level = []
        for found in logs.folders.each(lambda visit: list(_within(logs, visit)), visits):
            level += [each for each in found if isinstance(each, _Visit)]
            yield from (each for each in found if not isinstance(each, _Visit))


def _within(logs: Logs, visit: _Visit) -> Iterator[Found | InTable | _Visit]:
    """The files and tables that match in one folder, and the visits to the folders below it."""
    folder, pattern, under = visit
    if pattern == ("**",):
        pattern, under = (), folder
    children = logs.folders.children(folder)
    if table := logs.table_at(folder, pattern):
        yield table
        return
    root = next((name for name in ZARR_ROOTS if name in children), None)
    if not pattern and root and under == folder:
        yield Found(children[root]["name"], {})
        return
    deep = pattern[:1] in ((), ("**",))
    if deep and (root or ARCHIVES in children):
        if not pattern and not _OF_A_RESULT & children.keys():
            raise InputError(
                f"It holds the Zarr store {logs.folders.title(folder)}. Name that store, or choose the "
                "files with a pattern such as **/*.parquet."
            )
        return
    if pattern[:1] == ("**",):
        yield _Visit(folder, pattern[1:], None)
    for name, info in children.items():
        path = info["name"]
        if is_hidden(name) if deep else not _matches(name, pattern[0]):
            continue
        if info["type"] == "unreachable" and not is_no_data(name):
            raise InputError(f"{logs.folders.title(path)} is a broken link, or a folder with no name.")
        if is_folder(info):
            yield (
                _Visit(path, pattern, under)
                if deep
                else _Visit(path, pattern[1:], None if pattern[1:] else path)
            )
        # Only a pattern that spells out the end of its name means a file that holds no data.
        elif not (pattern[1:] or root or (is_no_data(name) and (deep or pattern[0].endswith("*")))):
            yield from _file(logs, Found(path, info, under if deep else None))


def _file(logs: Logs, found: Found) -> Iterator[Found | InTable]:
    # A link may lead into a table.
    if table := logs.table_of(found.path):
        yield table
    elif logs.is_committed(found.path):
        yield found


def _matches(name: str, part: str) -> bool:
    """A pattern matches a hidden name only if it is spelled like one."""
    return fnmatchcase(name, part) and (not is_hidden(name) or part.startswith(escape(name[0])))
