"""What is asked of a table's log, whatever its format."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Protocol

from scheffe.storage.sources.entry import Logged
from scheffe.storage.sources.table import Batch


@dataclass(frozen=True)
class LiveFile:
    """A file that belongs to one version of a table."""

    path: str
    """Below the table's folder or, if it lies elsewhere, a URL or an absolute path."""
    size: int
    partition: str
    """Its partition as `key=value` folders, whether or not it is stored in such."""
    values: Batch
    """The one value of each partition column."""
    deletes: str
    """What names its deleted rows, if it has any."""
    logged: Logged


def is_elsewhere(path: str) -> bool:
    """Whether a path that a log gives is a URL or is absolute, and not one below the table's folder."""
    return "://" in path or path.startswith("/")


class Log(Protocol):
    """A table's record of which files make up each of its versions."""

    version: int
    """The version to be read."""

    def files(self, version: int) -> Sequence[LiveFile]:
        """A version's files, under today's names of the columns: none, if the log can no longer tell."""

    def compactions(self, since: Collection[int]) -> Sequence[tuple[int, int]]:
        """The versions before and after each commit that only moved rows between files, in order: from the
        oldest of some versions, or as far back as the log reaches towards it."""
