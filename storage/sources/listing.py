"""The files that paths, folders, globs and URLs stand for.

There is one rule: each file under a source is counted, or is known to hold no data, or stops the run by name.
"""

import os
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from glob import has_magic

from scheffe.estimators.errors import InputError
from scheffe.estimators.words import counted
from scheffe.storage.locations import absolute, locate, redact
from scheffe.storage.sources.entry import Entry
from scheffe.storage.sources.files import Missing, reading
from scheffe.storage.sources.folders import Folders
from scheffe.storage.sources.hive import hive_keys
from scheffe.storage.sources.lakes.lake import Lake
from scheffe.storage.sources.lakes.recognising import InTable, Logs
from scheffe.storage.sources.listed import SourceFile
from scheffe.storage.sources.naming import found_format
from scheffe.storage.sources.walking import Found, walk


@dataclass(frozen=True)
class Listing:
    """A source's files at one moment. A Zarr store is its root metadata."""

    entries: tuple[Entry, ...]
    locations: tuple[str, ...]
    """The paths and patterns that were given: absolute, and with no credentials."""
    lakes: tuple[Lake, ...] = ()
    partial: bool = False
    """Whether these are only some of the source's files, which may all be empty."""

    @property
    def files(self) -> tuple[SourceFile, ...]:
        return tuple(entry.file.listed for entry in self.entries)

    def only(self, files: Collection[SourceFile], more: Iterable[Entry] = ()) -> "Listing":
        """Some of the files, and any from earlier versions of its tables."""
        wanted = set(files)
        entries = (*(entry for entry in self.entries if entry.file.listed in wanted), *more)
        return replace(self, entries=entries, partial=True)


def list_source(locations: Iterable[str | os.PathLike[str]], known: Collection[str] = ()) -> Listing:
    """List the files of some paths, patterns or URLs: each once, in the order given and then by name.

    A location with no files raises `Missing`, unless it is among `known`.
    """
    systems: dict[object, Logs] = {}
    plain: dict[str, Entry] = {}
    tables: dict[str, tuple[Folders, list[InTable]]] = {}
    required: list[tuple[str, list[InTable]]] = []
    for location in (given := list(locations)):
        if not (title := redact(str(location))):
            raise InputError("The source's path is empty.")
        filesystem, path = locate(location)
        outer = "".join(title.partition("::")[1:]) if "://" in title else ""
        if (filesystem, outer) not in systems:
            systems[filesystem, outer] = Logs(Folders(filesystem, outer))
        logs = systems[filesystem, outer]
        try:
            with reading(title):
                found = walk(logs, path)
                entries = _plain(logs.folders, [each for each in found if isinstance(each, Found)])
        except Missing:
            # A folder that goes while the walk is under way leaves the other files unlisted.
            if absolute(location) not in known or has_magic(path) or filesystem.exists(path):
                raise
            continue
        for entry in entries:
            file = entry.file
            plain.setdefault(file.listed.real_path + ("" if logs.folders.local else file.path), entry)
        for each in (own := [each for each in found if isinstance(each, InTable)]):
            tables.setdefault(logs.folders.title(each.root), (logs.folders, []))[1].append(each)
        if not entries and absolute(location) not in known:
            required.append((title, own))
    lakes = tuple(Lake(*each) for each in tables.values())
    for title, parts in required:
        _refuse_if_empty(title, parts, lakes)
    paths = [*(entry.file.listed.path for entry in plain.values()), *(f"{lake.title}/" for lake in lakes)]
    keys = hive_keys(paths)
    listed = [replace(entry, keys=own) for entry, own in zip(plain.values(), keys, strict=False)]
    for lake, above in zip(lakes, keys[len(plain) :], strict=True):
        lake.keys = above
        listed += lake.entries()
    return Listing(tuple(listed), tuple(dict.fromkeys(map(absolute, given))), lakes)


def _plain(folders: Folders, found: Sequence[Found]) -> list[Entry]:
    """The entries for some files. Those that a folder stands for must be of one known format."""

    def entry(each: Found) -> Entry:
        file = folders.file(each.path, each.info)
        with reading(file.title):
            return Entry(file, None if each.under is None else found_format(file))

    found = sorted(found, key=lambda each: each.path)
    entries, formats, unknown = [], dict[str, set[str]](), []
    for each, own in zip(found, folders.each(entry, found), strict=True):
        if each.under is None:
            entries.append(own)
        elif own.format is None:
            if own.file.listed.size:
                unknown.append(own.file.title)
        else:
            entries.append(own)
            formats.setdefault(each.under, set()).update([own.format] if own.file.listed.size else [])
    if unknown:
        others = f" and {counted(len(unknown) - 1, 'other file')}" if unknown[1:] else ""
        raise InputError(
            f"{unknown[0]}{others} may hold rows, in a format that the name does not tell. Choose the files "
            "with patterns such as **/*.csv and **/*.txt, or start the others' names with _."
        )
    for own_formats in formats.values():
        if len(own_formats) > 1:
            kinds = " and ".join(sorted(own_formats))
            raise InputError(
                f"It holds {kinds} files, which may be copies. Choose with a pattern such as *.parquet."
            )
    return entries


def _refuse_if_empty(title: str, parts: Sequence[InTable], lakes: Sequence[Lake]) -> None:
    for lake in (own := [lake for lake in lakes if any(lake.root == part.root for part in parts)]):
        if any(lake.is_known(part) for part in parts if part.root == lake.root):
            return
    if own:
        raise Missing(f"{title}: The {own[0].format} table {own[0].title} has no live rows there.")
    if has_magic(title):
        raise Missing(f"{title}: No file matches this pattern.")
    raise Missing(f"{title}: It holds no Parquet, CSV or .npy files that were written to the end.")
