"""What every method returns."""

from dataclasses import dataclass, field
from typing import NotRequired, TypedDict

from scheffe.estimators.arrays import Floats, Ints
from scheffe.estimators.density import Density
from scheffe.estimators.tail import Tail

Ranking = tuple[tuple[str, float], ...]
"""Candidates' names and minimum-distance scores, the best first."""
Parameters = dict[str, int | float | str | list[int] | list[float] | list[list[float]]]
"""A method's settings as they were used, by name."""


class ShapeCheck(TypedDict):
    """The test of a decreasing shape."""

    distance: float
    """The greatest gap between the rows' cdf and its least concave majorant."""
    noise: float
    """The gap that a decreasing density passes in 5% of samples."""
    flagged: bool
    column: int
    decreasing_from: NotRequired[float]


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
    ranking: Ranking = ()
    parameters: Parameters = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    """What a reader should know before trusting the estimate."""
    noise: Floats | None = None
    """The standard error of each cell's smooth mass."""
    kernel_sums: Floats | None = None
    """An exact kernel estimate at the cells' centres, before any clipping."""
    shape: ShapeCheck | None = None
    """If the method assumes that the density decreases, the check of that."""
    counted_error: float = 0.0
    """The part of `error` that comes from following the counts. The smooth density does not have it."""
    tails: tuple[tuple[Tail | None, Tail | None], ...] = ()
    """If it has any, each column's lower and upper tail."""

    @property
    def smooth_error(self) -> float:
        """The estimated L1 error of the smooth density and the atoms."""
        return float(max(self.error**2 - self.counted_error**2, 0) ** 0.5)

    @property
    def rows(self) -> int:
        return int(self.counts.sum())
