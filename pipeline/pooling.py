"""What any merge checks and gathers: the groups of its parts, and where their rows came from."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import NamedTuple

from scheffe.estimators.errors import InputError, suggest
from scheffe.estimators.labels import Key, Label, keys_of, label_of, respelled
from scheffe.storage.provenance import Provenance, Scan
from scheffe.storage.record import AnyRecord, kind_of
from scheffe.storage.report import Document
from scheffe.storage.sources.filters import Filter, parse_filters
from scheffe.storage.sources.hive import hive_spellings
from scheffe.storage.sources.keys import GroupKey, key_names
from scheffe.storage.sources.listed import SourceFile, TableVersion, partitioning
from scheffe.storage.sources.regions import disjoint

Part = tuple[str, Callable[[], AnyRecord]]
"""What messages call a result, and a function that reads it."""

_CSV = ("delimiter", "decimal", "skip_rows", "encoding")
_WEIGHTS = ("weight", "frequency")


def unlike_kinds(first_name: str, first: AnyRecord, name: str, record: AnyRecord) -> InputError:
    return InputError(
        f"{first_name} is {kind_of(first)} and {name} {kind_of(record)}, so they cannot be merged."
    )


class _TableParts(NamedTuple):
    """What a scan counted of Delta and Iceberg tables, whose rows move to other files between versions."""

    partitions: set[str]
    partitionings: set[tuple[str, tuple[str, ...]]]
    """Each with its table."""
    versions: set[TableVersion]

    @classmethod
    def of(cls, scan: Scan, versions: Sequence[TableVersion]) -> "_TableParts":
        tables = {file.partition: file.table for file in scan.files if file.partition and not file.pruned}
        return cls(
            set(tables), {(table, partitioning(each)) for each, table in tables.items()}, set(versions)
        )

    def shared(self, other: "_TableParts") -> str | None:
        """A partition or a table where the two may have the same rows in different files."""
        versions = self.versions | other.versions
        if len(versions) == len({each.path for each in versions}):
            return None
        pairs = product(self.partitionings, other.partitionings)
        tables = (mine[0] for mine, theirs in pairs if mine[0] == theirs[0] and mine != theirs)
        both = ("/".join(each.rsplit("//", 1)) for each in self.partitions & other.partitions)
        return min(both, default=next(tables, None))


class Pooling:
    """Checks that results can be pooled with the first, and gathers where their rows came from."""

    def __init__(self, name: str, first: AnyRecord, by: Sequence[str] | None) -> None:
        self.name, self._first, self._all_keys = name, first, by is None
        self._keys = (
            first.provenance.by if by is None else tuple(_chosen_key(each, first, name) for each in by)
        )
        self._scans: list[tuple[str, Scan]] = []
        self._counted: dict[str, list[int]] = {}
        """The scans that have each file or fingerprint, by number."""
        self._sources: dict[str, None] = {}
        self._table_parts: dict[int, _TableParts] = {}
        """By scan, for those that read a Delta or Iceberg table."""
        self._tables: dict[TableVersion, None] = {}
        self._paths: dict[tuple[object, ...], str] = {}
        """The first path that had each file's mark."""
        self._filters: dict[frozenset[Filter], tuple[str, ...]] = {}
        """The first text of each filter."""
        self._conditions = first.provenance.conditions
        self._updatable, self._taken, self._parts = True, 0, 0
        self.spellings: dict[tuple[int, Key], str] = {}
        self.settings: Document = {key: value for key, value in first.settings.items() if key != "by"}
        if self._keys:
            self.settings["by"] = key_names(self._keys)

    def unlike(self, name: str, setting: str) -> InputError:
        """The error for a part that differs from the first in some setting."""
        return InputError(
            f"{self.name} and {name} were fitted with different {setting}, so they cannot be merged."
        )

    def take(self, number: int, name: str, record: AnyRecord) -> tuple[Label, ...]:
        """Check and record a part, unless it was taken before. Returns its groups' merged labels."""
        if number == self._taken:
            self._check(name, record)
            self._note(name, record)
            self._taken, self._parts = self._taken + 1, self._parts + record.provenance.parts
        tally, readers = record.tally, [self._reader(key, name, record) for key in self._keys]
        labels = tuple(label_of(read(keys_of(label)) for read in readers) for label in tally.labels)
        written = hive_spellings(record.provenance.files, [key.name for key in self._keys])
        labels = respelled(labels, written, self.spellings)
        self.spellings.update(written | self.spellings)
        return labels

    def _reader(self, key: GroupKey, name: str, record: AnyRecord) -> Callable[[Sequence[Key]], Key]:
        """A function from the keys of a part's group to its value of one merged key."""
        for k, own in enumerate(record.provenance.by):
            if key.means(own):
                return lambda keys: keys[k]
        for k, own in enumerate(record.provenance.by):
            if key.holds(own) and replace(own, seconds=key.seconds, months=key.months).means(key):
                return lambda keys: None if keys[k] is None else key.coarsened(str(keys[k]))
        for own in record.provenance.by:
            if own.name == key.name and own.time and key.time:
                zones = " and ".join(each.zone or "none" for each in (key.time, own.time))
                raise InputError(
                    f'{self.name} and {name} have different types or zones ({zones}) of "{key.column}", '
                    "so their buckets differ. Pool that key, by leaving it out of `by`."
                )
        raise InputError(
            f'{name} is not grouped by "{key.name}" as {self.name} is. Name the keys that all share with '
            '`by`, or pool all the groups with --by "".'
        )

    def _check(self, name: str, record: AnyRecord) -> None:
        first = self._first
        if self._all_keys and len(record.provenance.by) > len(self._keys):
            raise InputError(f"{name} has `by` keys that {self.name} lacks. Name those to keep with `by`.")
        if any(first.settings.get(key) != record.settings.get(key) for key in _WEIGHTS):
            raise self.unlike(name, "`weight` or `frequency`")
        for key in ("cluster", "censored", "truncated"):
            if first.settings.get(key) != record.settings.get(key):
                raise self.unlike(name, f"`{key}`")
        if not record.settings.get("independent"):
            self.settings.pop("independent", None)
        self._conditions = tuple(each for each in self._conditions if each in record.provenance.conditions)
        self._tables |= dict.fromkeys(record.provenance.tables)
        alike = all(first.settings.get(key) == record.settings.get(key) for key in _CSV)
        self._updatable &= alike and bool(record.provenance.sources)
        self._sources |= dict.fromkeys(record.provenance.sources)

    def _note(self, name: str, record: AnyRecord) -> None:
        """Add a part's scans. One that may share rows with another, or whose filter conflicts, is refused."""
        earlier = list(self._scans)
        for scan in record.provenance.scans:
            where = self._filters.setdefault(frozenset(parse_filters(scan.where).parts), scan.where)
            scan, marks = replace(scan, where=where), [self._path(file) for file in scan.files]
            sharing = {
                i: mark
                for mark in marks or [scan.fingerprint]
                for i in self._counted.get(mark, ())
                if i < len(earlier)
            }
            parts = _TableParts.of(scan, record.provenance.tables)
            for i, other_parts in self._table_parts.items():
                if i < len(earlier) and (part := parts.shared(other_parts)):
                    sharing.setdefault(i, part)
            if parts.partitions:
                self._table_parts[len(self._scans)] = parts
            suspects = [
                i
                for i, (_, other) in enumerate(earlier)
                if (i in sharing or other.where != scan.where) and not _apart(scan, other)
            ]
            # One test against them all is usually enough, and is far quicker than one against each.
            if suspects and not disjoint(scan.where, _either([earlier[i][1].where for i in suspects])):
                for i in suspects:
                    if not disjoint(scan.where, earlier[i][1].where):
                        raise _overlap(earlier[i], (name, scan), sharing.get(i))
            for mark in marks or [scan.fingerprint]:
                self._counted.setdefault(mark, []).append(len(self._scans))
            self._scans.append((name, scan))
        if len(filters := list(dict.fromkeys(scan.where for _, scan in self._scans))) > 1:
            self.settings["where"] = list(_either(filters))

    def _path(self, file: SourceFile) -> str:
        """Where a file is or, if its folder was moved, where it was first met."""
        path = file.real_path
        first = self._paths.setdefault(file.mark, path) if file.stamp and "://" not in path else path
        return path if Path(first).exists() == Path(path).exists() else first

    def provenance(self) -> Provenance:
        """Where the rows of all the parts came from, with like scans joined into one."""
        alike: dict[object, list[Scan]] = {}
        for _, scan in self._scans:
            alike.setdefault((scan.where, scan.selections, scan.fingerprint), []).append(scan)
        scans = tuple(
            replace(
                own[0],
                files=tuple(file for scan in own for file in scan.files),
                expired=tuple(path for scan in own for path in scan.expired),
            )
            for own in alike.values()
        )
        sources = tuple(self._sources) if self._updatable and len(scans) == 1 else ()
        return Provenance(self._keys, scans, sources, self._conditions, tuple(self._tables), self._parts)


def _chosen_key(name: str, record: AnyRecord, title: str) -> GroupKey:
    """The key that a user named: one of a result's own, or a longer bucket of one."""
    keys = record.provenance.by
    for own in keys:
        if own.name == name:
            return own
    wanted = GroupKey.parse(name)
    for own in keys:
        if wanted.holds(own):
            return replace(wanted, time=own.time)
    advice = suggest(name, [own.name for own in keys]) if keys else "It has no groups."
    raise InputError(f'{title} is not grouped by "{name}", nor by buckets that fit in it. {advice}')


def _either(filters: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    """The filter that passes what any of some lists of filters does."""
    if not all(filters):
        return ()
    return (" or ".join(f"({' and '.join(f'({text})' for text in own)})" for own in dict.fromkeys(filters)),)


def _apart(first: Scan, second: Scan) -> bool:
    """Whether two scans are of different groups."""
    for mine, theirs in product(first.selections, second.selections):
        shared = [
            (k, m) for (k, a), (m, b) in product(enumerate(mine.keys), enumerate(theirs.keys)) if a.means(b)
        ]
        values = [
            {tuple(str(keys_of(label)[pair[side]]) for pair in shared) for label in each.labels}
            for side, each in enumerate((mine, theirs))
        ]
        if not values[0] & values[1]:
            return True
    return False


def _overlap(first: tuple[str, Scan], second: tuple[str, Scan], shared: str | None) -> InputError:
    """The error for two named scans that conflict. `shared` is what both counted, if anything."""
    both = f"{first[0]} and {second[0]}"
    if shared is None:
        filters = " against ".join(" and ".join(scan.where) or "none" for _, scan in (first, second))
        return InputError(
            f"{both} were fitted with different filters ({filters}), so they cannot be merged. "
            "Filters must be the same, or have no row in common."
        )
    if len({file for _, scan in (first, second) for file in scan.files if file.path == shared}) > 1:
        return InputError(
            f"{both} counted {shared} before and after it changed, so they may share rows. "
            "Give each version of a file a name of its own."
        )
    where = f", in {shared}" if first[1].files else ""
    return InputError(f"{both} counted the same rows{where}. A merge would count those twice.")
