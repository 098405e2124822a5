"""The parts of a Delta or Iceberg table that a source names, at one version and since an earlier one."""

import re
from collections.abc import Collection, Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from glob import has_magic
from importlib.util import find_spec
from typing import Literal

from scheffe.estimators.errors import InputError
from scheffe.storage.locations import locate, redact
from scheffe.storage.sources.entry import Entry
from scheffe.storage.sources.files import File, reading
from scheffe.storage.sources.folders import Folders
from scheffe.storage.sources.lakes.log import LiveFile, Log, is_elsewhere
from scheffe.storage.sources.lakes.recognising import InTable, Pattern
from scheffe.storage.sources.listed import SourceFile, TableVersion, partitioning
from scheffe.storage.sources.table import Batch

_LIBRARIES = {"Delta": "deltalake", "Iceberg": "pyiceberg"}
_MOST_COMPACTIONS = 100
"""Following one means reading two versions of the log. Past this many, counting the rows again is quicker."""

Fate = Literal["live", "expired", "changed", "unknown"]
"""What became of a counted file. `expired`: its whole partition is gone. `changed`: the rows of it that are
left lie in the parts that are named. `unknown`: they may lie in other files."""


class Lake:
    """A Delta or Iceberg table. It is read at one version, however many of its parts are named."""

    def __init__(self, folders: Folders, parts: Sequence[InTable]) -> None:
        self._folders, self._patterns = folders, list(dict.fromkeys(part.pattern for part in parts))
        self.format, self.root, self.title = parts[0].format, parts[0].root, folders.title(parts[0].root)
        self.keys: Batch = {}
        """The Hive keys in the table's own path."""
        with reading(self.title):
            self._log = _open(folders, parts)
            self._live = _Index(self._log.files(self._log.version))
            self._refuse_mixed_partitioning()

    def is_known(self, part: InTable) -> bool:
        """Whether a part has live files, or is an old one named beside such, as by a shell's `*`."""
        if self._live.matching(part.pattern):
            return True
        path = re.sub(r"\[(.)]", r"\1", "/".join(part.pattern))
        return bool(self._named) and bool(self._folders.filesystem.exists(f"{self.root}/{path}"))

    def version(self, names: Iterable[str] = ()) -> TableVersion:
        """The version that is read, with what some columns are known by."""
        columns = next((file.logged.columns for file in self._live.files), {})
        known = {name: str(own.id or own.names[0]) for name in names if (own := columns.get(name))}
        return TableVersion(self.title, self.format, self._log.version, known)

    def entries(self) -> list[Entry]:
        """The live files in the parts that are named."""
        return list(self._entries(self._live).values())

    def fate(self, file: SourceFile) -> Fate:
        """What has become of a file that was counted earlier."""
        if file in self._named:
            return "live"
        if file.partition in self._partitions:
            return "changed" if self._partitions[file.partition] else "unknown"
        if self._partitionings <= {partitioning(file.partition)}:
            return "expired"
        return "changed" if all(self._partitions.values()) else "unknown"

    def follow(
        self, since: Collection[int], counted: Collection[SourceFile]
    ) -> tuple[list[SourceFile], list[Entry]]:
        """Follow some counted files through the compactions since some versions.

        Returns the files that now hold their rows, and the uncounted files that were compacted with them. A
        file that cannot be followed stays as it is.
        """
        files, unread = set(counted), []
        if all(file.pruned or self.fate(file) in ("live", "expired") for file in counted):
            return list(counted), []
        with reading(self.title):
            for versions in self._log.compactions(since)[:_MOST_COMPACTIONS]:
                before, after = (self._entries(_Index(self._log.files(each))) for each in versions)
                # A merged store's partitions were counted at different versions, so each is followed apart.
                added = _by_partition(after, without=before)
                for partition, removed in _by_partition(before, without=after).items():
                    new = added.get(partition, {})
                    if any(file in files for file in removed) and _same_rows(removed.values(), new.values()):
                        unread += [entry for file, entry in removed.items() if file not in files]
                        files.difference_update(removed)
                        files.update(new)
        return sorted(files, key=lambda file: file.path), unread

    @cached_property
    def _named(self) -> set[SourceFile]:
        return set(self._entries(self._live))

    @cached_property
    def _partitions(self) -> dict[str, bool]:
        """For each live partition, whether all its files are named."""
        files, chosen = self._live.files, self._chosen(self._live)
        partly = {live.partition for at, live in enumerate(files) if at not in chosen}
        return {self._partition(live): live.partition not in partly for live in files}

    @cached_property
    def _partitionings(self) -> set[tuple[str, ...]]:
        return set(map(partitioning, self._partitions))

    def _partition(self, live: LiveFile) -> str:
        return f"{self.title}//{live.partition}"

    def _chosen(self, index: "_Index") -> set[int]:
        return set[int]().union(*map(index.matching, self._patterns))

    def _entries(self, index: "_Index") -> dict[SourceFile, Entry]:
        entries = (self._entry(index.files[at]) for at in sorted(self._chosen(index)))
        return {entry.file.listed: entry for entry in entries}

    def _entry(self, live: LiveFile) -> Entry:
        if is_elsewhere(live.path):
            filesystem, path = locate(live.path)
            title = redact(live.path).removeprefix("file://")
        else:
            filesystem, path = self._folders.filesystem, f"{self.root}/{live.path}"
            title = self._folders.title(path)
        stamp = f"less {live.deletes}" if live.deletes else "whole"
        listed = SourceFile(title, live.size, stamp, self._partition(live))
        above = {name: key for name, key in self.keys.items() if name not in live.logged.columns}
        return Entry(File(listed, filesystem, path), "Parquet", above | live.values, live.logged)

    def _refuse_mixed_partitioning(self) -> None:
        """Once a table's partitioning has changed, a folder has only some of its partition's rows."""
        folders = any("=" in "".join(own) for own in self._patterns)
        if folders and len(self._partitionings) > 1 and not all(self._partitions.values()):
            raise InputError(
                "Its partitioning has changed over time. Name the table, and choose with `where`."
            )


class _Index:
    """A version's files, by where they are stored and by where their partitions' folders would be."""

    def __init__(self, files: Iterable[LiveFile]) -> None:
        self.files = sorted(files, key=lambda file: (file.partition, file.path))
        self._below: dict[Pattern, set[int]] = {}
        """For each path, the numbers of the files at or under it."""
        for at, file in enumerate(self.files):
            folders = [*filter(None, file.partition.split("/")), file.path.rpartition("/")[2]]
            for path in (tuple(file.path.split("/")), tuple(folders), ("data", *folders)):
                for length in range(len(path) + 1):
                    self._below.setdefault(path[:length], set()).add(at)

    def matching(self, pattern: Pattern) -> set[int]:
        if not any(map(has_magic, pattern)):
            return self._below.get(pattern, set())
        return set[int]().union(*(own for path, own in self._below.items() if _matches(path, pattern)))


def _matches(path: Pattern, pattern: Pattern) -> bool:
    if pattern[:1] == ("**",):
        return any(_matches(path[start:], pattern[1:]) for start in range(len(path) + 1))
    if not path or not pattern:
        return path == pattern
    return fnmatchcase(path[0], pattern[0]) and _matches(path[1:], pattern[1:])


def _by_partition(
    entries: dict[SourceFile, Entry], without: Collection[SourceFile]
) -> dict[str, dict[SourceFile, Entry]]:
    found: dict[str, dict[SourceFile, Entry]] = {}
    for file in (file for file in entries if file not in without):
        found.setdefault(file.partition, {})[file] = entries[file]
    return found


def _same_rows(removed: Iterable[Entry], added: Iterable[Entry]) -> bool:
    """Whether a compaction kept the number of rows. It does not if it moved some out of the parts named."""
    counts = [[entry.logged.rows if entry.logged else None for entry in own] for own in (removed, added)]
    return None not in (*counts[0], *counts[1]) and len({sum(filter(None, own)) for own in counts}) == 1


def _open(folders: Folders, parts: Sequence[InTable]) -> Log:
    kind, root = parts[0].format, parts[0].root
    if find_spec(_LIBRARIES[kind]) is None:
        raise InputError(
            f"{kind} tables are read with scheffe's extra `{kind.lower()}`, which is not installed. "
            f'Run pip install ".[{kind.lower()}]" in its clone, or pip install {_LIBRARIES[kind]}.'
        )
    if kind == "Delta":
        from scheffe.storage.sources.lakes.delta import DeltaLog

        return DeltaLog(folders, root)
    from scheffe.storage.sources.lakes.iceberg import IcebergLog

    return IcebergLog(folders, root, [part.metadata for part in parts])
