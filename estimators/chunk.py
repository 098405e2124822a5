"""A run of rows, in the one form that every source gives."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scheffe.estimators.arrays import Codes, Floats, Ints
from scheffe.estimators.column import Column
from scheffe.estimators.exact import Exact
from scheffe.estimators.labels import Label


@dataclass(frozen=True)
class Text:
    """A column that is read as text."""

    name: str


class Strings(NamedTuple):
    """Byte strings laid end to end, as Arrow holds them."""

    offsets: Ints
    """Where each starts, and then where the last ends."""
    data: NDArray[np.uint8]


class Texts(NamedTuple):
    """A column of text."""

    strings: Strings
    codes: Codes
    """Each row's place among the strings, or −1 for a missing value."""


class Fault(NamedTuple):
    """Why a column could not be read."""

    reason: str
    instead: Column | Text | None = None
    """The type that its values showed, if it was taken for another and can be read again."""


@dataclass(frozen=True)
class Chunk:
    """Contiguous arrays of one length, small enough for the processor's cache. They may be read-only."""

    columns: tuple[Exact, ...]
    """Each column's values, as `Column.exact` gives them. NaN is a missing value."""
    weights: Floats | None = None
    """Each row's weight or frequency, as the source has it. NaN is a missing value."""
    codes: NDArray[np.int32] | None = None
    """Each row's group, as an index into `labels`."""
    labels: Sequence[Label] = (None,)
    """It may hold labels that no row has. A later chunk has another list, or this one with more labels."""
    texts: tuple[Texts, ...] = ()
    """For a profile, its columns of text."""
    faults: Mapping[str, Fault] = field(default_factory=dict)
    """For a profile, the columns that could not be read in these rows. Their values are all missing."""
    met: Mapping[str, Collection[str]] = field(default_factory=dict)
    """For each column of text whose labels are not known yet, those that these rows have."""
    clusters: Ints | None = None
    """A hash of each row's cluster."""
    censored: Floats | None = None
    """1 where a row's real value is at least its recorded one, 0 where it is that, and NaN if not known."""
    thresholds: Exact | None = None
    """The least value that each row could have been recorded with."""
    partition: int = 0
    """The place of its partition among the source's. A partition's chunks come in order."""

    def __len__(self) -> int:
        return len(self.columns[0].values)
