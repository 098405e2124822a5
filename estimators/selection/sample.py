"""What a candidate is, and what it is fitted to."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.fit import Parameters, Ranking
from scheffe.estimators.masses import margin, summed_to

LENIENCE, LENIENT_ROWS = 0.45, 100
"""BIC leaves out what a small sample only hints at, so the best model under this share of its penalty is a
candidate too, from so many rows up."""


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows with no atoms and no rounding left in them, as masses in cells that all have a width."""

    edges: tuple[Floats, ...]
    folds: Floats
    """Independent parts, of shape (4, cells...). Together they have mass 1."""
    rows: float
    """The number of independent rows of equal weight that would be as noisy."""
    periodic: frozenset[int] = frozenset()
    """The columns whose last edge is their first again."""
    columns: tuple[int, ...] = ()
    """Which of the tally's columns these are, if it comes straight from one."""

    @cached_property
    def mass(self) -> Floats:
        return np.asarray(self.folds.sum(axis=0))

    @cached_property
    def widths(self) -> tuple[Floats, ...]:
        return tuple(np.diff(edges) for edges in self.edges)

    @cached_property
    def cumulative(self) -> tuple[Floats, ...]:
        """Each column's cdf at its edges."""
        return tuple(
            np.cumulative_sum(margin(self.mass, j), include_initial=True) for j in range(self.dimension)
        )

    @property
    def dimension(self) -> int:
        return len(self.edges)

    def marginal(self, j: int) -> "Sample":
        folds = summed_to(self.folds, [0, j + 1])
        return Sample((self.edges[j],), folds, self.rows, frozenset([0] if j in self.periodic else []))

    def quantile(self, j: int, p: Floats | list[float]) -> Floats:
        return np.asarray(np.interp(p, self.cumulative[j], self.edges[j]))


@dataclass(frozen=True)
class Candidate:
    """An estimator with all its settings fixed."""

    family: str
    name: str
    fit: Callable[[Floats, float], Floats]
    """From a stack of samples' masses, each of about the given number of rows, to their estimates' masses."""
    parameters: int | None = None
    """How many numbers it fits, if it is a model and not a smoother."""
    angular: bool = False
    """Whether its fits have steps or corners. It then enters a blend only as the best candidate."""
    own_marginals: bool = False
    """Whether it models several columns so wholly that their own estimates would only leave streaks in it."""


@dataclass(frozen=True)
class Verdict:
    """What a search among candidates found for a sample: the estimate, and how it came about."""

    mass: Floats
    name: str
    ranking: Ranking = ()
    error: float = 0.0
    noise: Floats | None = None
    """The standard error of each cell's mass."""
    parameters: Parameters = field(default_factory=dict)
    candidate: Candidate | None = None
    """The estimator that gave it, to enter in another cross-validation."""


def normalised(stack: Floats) -> Floats:
    """Each of a stack of masses, clipped at zero and scaled to sum to 1. That never raises the L1 error
    (Devroye 1987, Theorem 1.6). One with no mass at all becomes even."""
    stack = np.maximum(stack, 0, order="C")
    totals = stack.sum(axis=tuple(range(1, stack.ndim)), keepdims=True)
    if not totals.all():
        return normalised(stack + (totals == 0))
    stack /= totals
    return stack
