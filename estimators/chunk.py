"""A run of rows, in the one form that every source gives and every reduction takes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scheffe.estimators.arrays import Floats

Label = str | int | float | bool | None
"""A group's name. `None` is the group of rows whose label is null."""


@dataclass(frozen=True)
class Chunk:
    """Contiguous arrays of one length, small enough for the processor's cache. They may be read-only."""

    values: tuple[Floats, ...]
    """One array a column, on the column's scale (see `Column`). NaN is a missing value."""
    place: int
    """The first row's place in the source. No two rows share a place, and it depends on no worker."""
    weights: Floats | None = None
    """Each row's weight or frequency, as the source has it. NaN is a missing value."""
    codes: NDArray[np.int32] | None = None
    """Each row's group, as an index into `labels`."""
    labels: tuple[Label, ...] = (None,)
    """May differ from chunk to chunk, and may hold labels that no row has."""
