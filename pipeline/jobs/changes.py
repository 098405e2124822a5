"""How the files that a source has now differ from those that a store counted."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from scheffe.estimators.errors import InputError
from scheffe.storage.locations import CUT, absolute
from scheffe.storage.provenance import Provenance
from scheffe.storage.sources.entry import Entry
from scheffe.storage.sources.listed import SourceFile, TableVersion
from scheffe.storage.sources.listing import Listing, list_source


@dataclass(frozen=True)
class Changes:
    """How a listing differs from the files that a store counted."""

    files: tuple[SourceFile, ...]
    """The files that the store will have counted after the update, each under its present name."""
    fresh: Listing
    """The files that are new, or were rewritten."""
    gone: tuple[str, ...]
    """The counted files that are missing, with no log to say why, or whose rows are to be kept."""
    stale: str | None
    """Why some counted rows no longer count, if that is so."""
    tables: tuple[TableVersion, ...]


def list_again(locations: Sequence[str], known: Sequence[str]) -> Listing:
    """The files at some locations. A URL that was stored without its query string must be given anew."""
    given = [each for each in dict.fromkeys(locations) if not each.endswith(CUT)]
    times = Counter(map(absolute, given))
    for each in (*locations, *times):
        if each.endswith(CUT) and times[each] != 1:
            url = each.removesuffix(CUT)
            raise InputError(
                f"{url} is given with several query strings, which a store cannot tell apart. Fit them anew."
                if times[each]
                else f"{url} was read with a query string, which is not stored. Give the whole URL again."
            )
    listing = list_source(given, known)
    if any(entry.file.is_zarr for entry in listing.entries):
        raise InputError("A Zarr source does not show which of its rows are new. Fit it again in full.")
    return listing


def changes_since(provenance: Provenance, listing: Listing, keep: bool) -> Changes:
    """Compare the files that a store counted with those that are there now.

    With `keep`, the files that a table's log has removed are gone like any others.
    """
    expired = {path for scan in provenance.scans for path in scan.expired}
    counted = list(provenance.files)
    unread = list[Entry]()
    tables = []
    stale = None
    removed: set[SourceFile] = set()
    doubted: set[SourceFile] = set()
    for lake in listing.lakes:
        earlier = [table for table in provenance.tables if table.path == lake.title]
        tables.append(now := lake.version(name for table in earlier for name in table.columns))
        if any(table.columns.get(name, own) != own for table in earlier for name, own in now.columns.items()):
            stale = f"a column of {lake.title} was replaced by another of its name"
        held, more = lake.follow(
            [table.version for table in earlier], [file for file in counted if file.table == lake.title]
        )
        counted = [*(file for file in counted if file.table != lake.title), *held]
        unread = unread + more
        for file in held:
            kept = keep or file.path in expired
            if (fate := lake.fate(file)) != "live" and not file.pruned and not (kept and fate == "expired"):
                stale = f"rows of {lake.title} were deleted or rewritten"
                (doubted if kept or fate == "unknown" else removed).add(file)
    now_at, fresh = _matched([file for file in counted if file not in removed], listing.files)
    gone = [file.path for file, own in now_at.items() if file in doubted or not (own or file.pruned)]
    files: list[SourceFile] = []
    for file, own in now_at.items():
        if own is None:
            if not file.pruned:
                files.append(file)
        elif (own.size, own.stamp) == (file.size, file.stamp):
            files.append(replace(own, pruned=file.pruned))
        else:
            fresh.append(own)
            if not file.pruned:
                stale = f"{own.path} changed"
                # Under another query string it may be another file, and the counted one is then gone.
                gone += [file.path] if file.path + CUT in listing.locations else []
    return Changes((*files, *fresh), listing.only(fresh, unread), tuple(gone), stale, tuple(tables))


def _matched(
    counted: Sequence[SourceFile], present: Sequence[SourceFile]
) -> tuple[dict[SourceFile, SourceFile | None], list[SourceFile]]:
    """Each counted file with the one that is at its path or that it was moved to, and the others."""
    unmatched = {file.real_path: file for file in present}
    now = {file: unmatched.pop(file.real_path, None) for file in counted}
    moved = {file.mark: path for path, file in unmatched.items() if file.stamp}
    for file in counted:
        if now[file] is None and file.mark in moved:
            now[file] = unmatched.pop(moved.pop(file.mark))
    return now, list(unmatched.values())
