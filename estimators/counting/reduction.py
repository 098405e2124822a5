"""What every pass over the rows is made of: reductions, and the ways to compose them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.counting.rows import Rows
from scheffe.estimators.errors import InputError

Batch = TypeVar("Batch", contravariant=True)
Summary = TypeVar("Summary")
T = TypeVar("T")
U = TypeVar("U")


class Accumulator(NamedTuple, Generic[Batch, Summary]):
    """One task's work in a pass: it adds batches of rows in place, and then gives their summary."""

    add: Callable[[Batch], None]
    finish: Callable[[], Summary]


class Reduction(Protocol[Batch, Summary]):
    """A summary of some rows, and how two summaries add. The order of the rows must not matter."""

    def start(self) -> Accumulator[Batch, Summary]: ...

    def merge(self, first: Summary, second: Summary) -> Summary:
        """The summary of both. Neither is changed, since a scheduler may run a task again."""


@dataclass(frozen=True)
class Together(Generic[Batch]):
    """Several reductions in one pass. The summary is the list of theirs."""

    reductions: Sequence[Reduction[Batch, Any]]

    def start(self) -> Accumulator[Batch, list[Any]]:
        started = [each.start() for each in self.reductions]

        def add(batch: Batch) -> None:
            for each in started:
                each.add(batch)

        return Accumulator(add, lambda: [each.finish() for each in started])

    def merge(self, first: list[Any], second: list[Any]) -> list[Any]:
        return [each.merge(*pair) for each, *pair in zip(self.reductions, first, second, strict=True)]


@dataclass(frozen=True)
class Mapped(Generic[Batch, Summary]):
    """A reduction of what a function makes of each batch."""

    function: Callable[[Batch], Any]
    reduction: Reduction[Any, Summary]

    def start(self) -> Accumulator[Batch, Summary]:
        add, finish = self.reduction.start()
        return Accumulator(lambda batch: add(self.function(batch)), finish)

    def merge(self, first: Summary, second: Summary) -> Summary:
        return self.reduction.merge(first, second)


@dataclass(frozen=True)
class EachGroup(Generic[Summary]):
    """A reduction of its own for each of some groups, by number. Rows of other groups are passed over."""

    reductions: Mapping[int, Reduction[Rows, Summary]]

    def start(self) -> Accumulator[Rows, dict[int, Summary]]:
        started = {g: each.start() for g, each in self.reductions.items()}

        def add(rows: Rows) -> None:
            for g, own in rows.by_group():
                if g in started:
                    started[g].add(own)

        return Accumulator(add, lambda: {g: each.finish() for g, each in started.items()})

    def merge(self, first: dict[int, Summary], second: dict[int, Summary]) -> dict[int, Summary]:
        return {g: each.merge(first[g], second[g]) for g, each in self.reductions.items()}


class Sums(Protocol):
    """A reduction of rows to an array that adds up, such as counts in cells or kernel sums."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def adder(self) -> Callable[[Rows, Floats], None]:
        """A function that adds rows to the sums so far, in place."""

    def start(self) -> Accumulator[Rows, Floats]:
        sums, add = np.zeros(self.shape), self.adder()
        return Accumulator(lambda rows: add(rows, sums), lambda: sums)

    def merge(self, first: Floats, second: Floats) -> Floats:
        return first + second


@dataclass(frozen=True)
class FurtherPass(Generic[T]):
    """Work on one group that must wait for a pass over its rows. The passes that all groups and methods are
    waiting for run as one."""

    reduction: Reduction[Rows, Any]
    then: "Callable[[Any], T | FurtherPass[T]]"
    """Goes on from the reduction's summary."""


def after(step: T | FurtherPass[T], then: Callable[[T], U | FurtherPass[U]]) -> U | FurtherPass[U]:
    """Go on from the outcome of some work, now or once its passes are done."""
    if not isinstance(step, FurtherPass):
        return then(step)
    waiting: FurtherPass[T] = step
    return FurtherPass(waiting.reduction, lambda summary: after(waiting.then(summary), then))


def changed_source() -> InputError:
    """The error to raise when a further pass sees other rows than the first did."""
    return InputError("The source changed between two passes over it. Run again once it is at rest.")
