"""What every method returns."""

from dataclasses import dataclass, field
from typing import Any

from scheffe.estimators.arrays import Floats, Ints
from scheffe.estimators.density import Density


@dataclass(frozen=True)
class Fit:
    """One group's estimate, and how it came about."""

    density: Density
    counts: Ints
    """The rows in each of the density's cells."""
    chosen: str
    """The estimator and its settings, in words."""
    error: float
    """The estimated L1 error."""
    ranking: tuple[tuple[str, float], ...] = ()
    """The best candidates and their minimum-distance scores, the winner first."""
    parameters: dict[str, Any] = field(default_factory=dict)
    """The settings that were chosen, as JSON values."""
    notes: tuple[str, ...] = ()
    """What a reader should know before trusting the estimate."""
    noise: Floats | None = None
    """The standard error of each cell's smooth mass."""
    kernel_sums: Floats | None = None
    """An exact kernel estimate at the cells' centres, before any clipping."""
    shape: dict[str, Any] | None = None
    """If the method assumes that the density decreases, the check of that."""
