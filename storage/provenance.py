"""Where a result's rows came from. It goes with every result made from that one, and into its store."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from uuid import uuid4

from scheffe.estimators.counting.cells import Cells
from scheffe.estimators.labels import Label
from scheffe.storage.sources.keys import GroupKey
from scheffe.storage.sources.listed import SourceFile, TableVersion

_TELLING_CELLS = 32
"""Two tallies of this many cells are equal only if their rows are the same."""


@dataclass(frozen=True)
class Selection:
    """The rows of some groups."""

    keys: tuple[GroupKey, ...]
    labels: tuple[Label, ...]


@dataclass(frozen=True)
class Scan:
    """The rows that some filters passed, in some files or in one object."""

    files: tuple[SourceFile, ...] = ()
    where: tuple[str, ...] = ()
    selections: tuple[Selection, ...] = ()
    """Only the rows that are in every one of these count."""
    expired: tuple[str, ...] = ()
    """The paths of the files that have gone, and whose rows are kept."""
    fingerprint: str = ""
    """What tells these rows from others, if they were in no file."""


@dataclass(frozen=True)
class Provenance:
    """Which rows a result counted. Their bounds and weights are with the tally, in its `RowFilter`."""

    by: tuple[GroupKey, ...] = ()
    scans: tuple[Scan, ...] = ()
    """One, or more after a merge."""
    sources: tuple[str, ...] = ()
    """The paths and patterns that an update looks at again. A part of another result has none."""
    conditions: tuple[str, ...] = ()
    """Further filters: those of `given`, and the bounds of the columns that a marginal left out."""
    tables: tuple[TableVersion, ...] = ()
    parts: int = 1
    """The fits that were merged, however many merges that took."""

    @cached_property
    def files(self) -> tuple[SourceFile, ...]:
        """Every counted file, once."""
        return tuple(dict.fromkeys(file for scan in self.scans for file in scan.files))

    def of_groups(self, labels: tuple[Label, ...]) -> "Provenance":
        """The provenance of the rows in some of the groups."""
        chosen = Selection(self.by, labels)
        scans = tuple(
            replace(scan, selections=(*(each for each in scan.selections if each.keys != self.by), chosen))
            for scan in self.scans
        )
        return replace(self, scans=scans, sources=())


def fingerprint(marginals: Sequence[Cells], weight_unit: float) -> str:
    """A digest of a tally's cells, which is the same for the same rows in any order of the columns.

    If the cells are so few that other rows could match them, it is random instead.
    """
    if max(map(len, marginals)) < _TELLING_CELLS:
        return uuid4().hex
    digest = hashlib.blake2b(f"{marginals[0].weights.sum() * weight_unit:.9g}".encode(), digest_size=16)
    for content in sorted(cells.ends.tobytes() + cells.rows.tobytes() for cells in marginals):
        digest.update(content)
    return digest.hexdigest()
