"""How a search asks for its heavy work, so that it reads from top to bottom and still runs on Dask.

A search is a generator. It yields a list of jobs and is sent their results. The jobs of all groups run side
by side, and all that need the rows share one pass.
"""

import math
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.multivariate.ranks import Copula, RankedRows, Steps

T = TypeVar("T")


class Summed(NamedTuple):
    """A job for a pass: the sum of a function's arrays over all of a group's rows."""

    function: Callable[[RankedRows], Floats]


Job = Summed | Callable[[], Any]
Search: TypeAlias = Generator[Sequence[Job], list[Any], T]


def together(searches: Sequence[Search[T]]) -> Search[list[T]]:
    """Run several searches in step, as one that yields all their jobs and returns all their results."""
    results: dict[int, T] = {}
    answers: dict[int, Any] = dict.fromkeys(range(len(searches)))
    while True:
        asked = {}
        for k, answer in answers.items():
            try:
                asked[k] = searches[k].send(answer)
            except StopIteration as stop:
                results[k] = stop.value
        if not asked:
            return [results[k] for k in range(len(searches))]
        done = iter((yield [job for jobs in asked.values() for job in jobs]))
        answers = {k: [next(done) for _ in jobs] for k, jobs in asked.items()}


@dataclass(frozen=True, eq=False)
class Setting:
    """What every candidate for one group starts from."""

    sample: RankedRows
    """A random sample of its rows, in random order, or all of them."""
    steps: tuple[Steps, ...]
    share: float
    """The share of the group's rows that is in the sample."""
    design_effect: float
    marginal_error: float
    """The root of the sum of the squared errors of the columns' own estimates."""
    quick: bool
    """With many groups, each gets a shorter search."""

    @property
    def rows(self) -> float:
        """The independent rows of equal weight that would tell as much as the whole group."""
        return max(self.sample.equal_rows / self.share / self.design_effect, 1.0)

    def training(self, most: int | None = None) -> RankedRows:
        """The rows of the sample that are not held out, or the first so many of them."""
        return self.sample.take((~self.sample.held).nonzero()[0][:most])

    def held_out(self, most: int | None = None) -> RankedRows:
        """The rows of the sample that are held out, or the first so many of them."""
        return self.sample.take(self.sample.held.nonzero()[0][:most])


class Entrant(NamedTuple):
    """A candidate, fitted twice."""

    name: str
    final: Copula
    """The fit to all the rows."""
    trial: Copula
    """The fit to all but the held-out ones, which can then judge it."""
    noise: float
    """The L1 error that it would have if it were of the right form."""
    matched: bool = True
    """Whether its marginals are exactly the columns' own estimates, and so have their errors."""
    credit: float = 0.0
    """Added to its log density if it is not matched, since the columns' estimates saw the held-out rows."""


def mean_log_density(copula: Copula, held: RankedRows, rows: float) -> float:
    """The mean log density of some held-out rows.

    1/`rows` is added to each density, so that a few rows far out cannot rule the mean.
    """
    logs = np.logaddexp(copula.log_density(held.ranks), -np.log(rows))
    return float(np.average(logs, weights=held.weights))


def noise_of(parameters: float, rows: float) -> float:
    """The L1 error of a model that is right, and has so many parameters: √(2p/πn)."""
    return float((2 * parameters / (math.pi * rows)) ** 0.5)
