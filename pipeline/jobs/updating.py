"""Bringing a store up to date: the tally of the files that it has not counted is merged in."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

from scheffe.estimators.errors import InputError
from scheffe.estimators.words import counted
from scheffe.pipeline.jobs.additions import Addition, Retyped, added, alone, counted_for
from scheffe.pipeline.jobs.changes import Changes, changes_since, list_again
from scheffe.pipeline.profiles import stages
from scheffe.pipeline.settings import AnySettings, Gone, ProfileSettings
from scheffe.pipeline.stages import Step, at_once
from scheffe.storage.provenance import Scan
from scheffe.storage.record import AnyRecord, JointRecord, is_profile, not_additive
from scheffe.storage.report import Updated
from scheffe.storage.sources.files import Missing
from scheffe.storage.sources.listing import Listing

_log = logging.getLogger("scheffe")


@dataclass(frozen=True)
class Update:
    """What an update made, and from which files."""

    record: AnyRecord
    """The new result, or the earlier one itself if nothing changed."""
    new_files: Listing | None = None
    """The files that are new, or were rewritten."""
    addition: Addition | None = None
    """Their own counts, unless all files were counted again."""
    has_other_rows: bool = True
    """Whether the result's rows may differ from the earlier one's."""


def update(
    old: AnyRecord | None,
    locations: Sequence[str],
    settings: AnySettings,
    gone: Gone | None,
    step: Step = at_once,
) -> Update:
    """The result for all the files at some locations, built on an earlier one where that is sound."""
    if old is None:
        return Update(stages.fit(list(locations), settings, step, additive=True))
    listing = step("list", lambda: list_again(locations, old.provenance.sources))
    changes = changes_since(old.provenance, listing, keep=gone == "keep")
    expired = {path for scan in old.provenance.scans for path in scan.expired}
    if (lost := [path for path in changes.gone if path not in expired]) and gone is None:
        raise InputError(
            f"{_some(lost)} gone, so nothing was changed. Set `gone` to keep, if it expired and its "
            "rows should stay, or to recount, if it was compacted or is to be forgotten."
        )
    new_files = len(changes.fresh.entries)

    def recount(reason: str) -> Update:
        if changes.gone and gone != "recount":
            raise InputError(
                f"Every file must be counted again, because {reason}. But {_some(changes.gone)} gone, so "
                "nothing was changed. Set `gone` to recount to drop the rows of such files, or fit to "
                "another output."
            )
        if not listing.entries:
            raise InputError(f"No file is left at {', '.join(listing.locations)}.")
        _log.info("Counting every file again, because %s.", reason)
        return Update(
            _noting(stages.fit(listing, settings, step, additive=True), Updated(new_files, reason)),
            changes.fresh,
        )

    if reason := _reason_to_recount(old, settings, changes, gone):
        return recount(reason)
    scan = Scan(changes.files, settings.where, expired=changes.gone)
    note = Updated(new_files, None, len(lost))
    provenance = replace(old.provenance, scans=(scan,), sources=listing.locations, tables=changes.tables)
    if not new_files:
        # A new folder or pattern is kept, for the files that will land there.
        known = set(listing.locations) <= {*old.provenance.sources, *(file.path for file in listing.files)}
        same = known and [(set(each.files), each.expired) for each in old.provenance.scans] == [
            (set(scan.files), scan.expired)
        ]
        return Update(
            old if same else _noting(replace(old, provenance=provenance), note), has_other_rows=False
        )
    try:
        addition = counted_for(old, changes.fresh, settings, step)
        opened = {file: file for file in addition.source.files}
        scan = replace(scan, files=tuple(opened.get(file, file) for file in scan.files))
        provenance = replace(provenance, scans=(scan,), tables=addition.source.tables or changes.tables)
        return Update(
            _noting(added(old, addition, settings, provenance, step), note), changes.fresh, addition
        )
    except Missing:
        if set(changes.fresh.files) <= set(listing.files):
            raise
        return recount("new files were compacted, and then deleted, before they were counted")
    except Retyped as cause:
        return recount(str(cause))


def _reason_to_recount(
    old: AnyRecord, settings: AnySettings, changes: Changes, gone: Gone | None
) -> str | None:
    if isinstance(old, JointRecord):
        return "the store holds no counts to add to"
    if not old.provenance.sources:
        return "the store does not say which files it counted"
    if settings.recorded() != old.settings or isinstance(settings, ProfileSettings) != is_profile(old):
        return "the settings changed"
    removed = f"{changes.gone[0]} was removed" if changes.gone and gone == "recount" else None
    return changes.stale or removed


def _some(paths: Sequence[str]) -> str:
    if len(paths) == 1:
        return f"the counted file {paths[0]} is"
    return f"the counted file {paths[0]} and {counted(len(paths) - 1, 'other')} are"


def new_rows_alone(done: Update, settings: AnySettings) -> AnyRecord | None:
    """The estimate from an update's new rows, if it had any."""
    assert done.new_files is not None
    try:
        addition = done.addition or counted_for(done.record, done.new_files, settings)
    except Retyped:
        return stages.fit(done.new_files, settings)
    return alone(done.record, addition, settings)


def _noting(record: AnyRecord, note: Updated) -> AnyRecord:
    return replace(record, report=replace(record.report, update=note))


def refuse_unless_updatable(record: AnyRecord, path: object) -> None:
    """Raise `InputError` if no files can be added to the store at a path."""
    if isinstance(record, JointRecord):
        raise not_additive("updated")
    if not record.provenance.sources:
        raise InputError(
            f"{path} was not fitted from files, is a part of another result, or was merged from results "
            "that read their files in different ways. So it cannot be updated."
        )
