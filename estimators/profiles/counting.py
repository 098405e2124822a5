"""The one pass over a whole table, as a reduction."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from scheffe.estimators.arrays import Floats, Ints
from scheffe.estimators.chunk import Chunk, Fault, Text, Texts
from scheffe.estimators.column import Column
from scheffe.estimators.counting.merging import sorted_by_label
from scheffe.estimators.counting.passes import Tallying
from scheffe.estimators.counting.reduction import Accumulator, Mapped, Reduction, Summary, Together
from scheffe.estimators.counting.rows import RowFilter
from scheffe.estimators.counting.tally import Tally
from scheffe.estimators.dependence.order import Order, Ordering, with_order
from scheffe.estimators.exact import Exact
from scheffe.estimators.labels import MOST_GROUPS
from scheffe.estimators.profiles.categories import CategoryTally
from scheffe.estimators.profiles.category_counting import Categorising, hashes_of
from scheffe.estimators.profiles.presence import Presence
from scheffe.estimators.profiles.ranks import SAMPLE_ROWS, Sample
from scheffe.estimators.profiles.table import CONSTANT, most_table_groups, presence, table_width

_SEEDING_ROWS = 64
"""The first rows of a chunk, whose values seed its random draws."""


def of_column(j: int, reduction: Reduction[Chunk, Summary]) -> Mapped[Chunk, Summary]:
    """A reduction of one column, run on one of the columns of a wider chunk."""
    return Mapped(partial(_column, j), reduction)


def _column(j: int, chunk: Chunk) -> Chunk:
    return replace(chunk, columns=(chunk.columns[j],))


def of_text(j: int, bins: int, reduction: Reduction[Chunk, Summary]) -> Mapped[Chunk, Summary]:
    """A reduction of one column of text, each of whose labels stands for a whole number below `bins`."""
    return Mapped(partial(_text, j, bins), reduction)


def _text(j: int, bins: int, chunk: Chunk) -> Chunk:
    return replace(chunk, columns=(Exact(_in_order(chunk.texts[j], np.arange(len(chunk))) // 2**32 % bins),))


def _values(numbers: Sequence[int], texts: Sequence[int], chunk: Chunk, index: Ints) -> Floats:
    """Some rows in some columns, all as numbers."""
    values = [
        *(chunk.columns[j].values[index] for j in numbers),
        *(_in_order(chunk.texts[j], index) for j in texts),
    ]
    return np.array(values).reshape(len(values), len(index))


@dataclass(frozen=True)
class Sampling:
    """The reduction to a random sample of the rows of positive weight, in some of a chunk's columns."""

    numbers: tuple[int, ...]
    texts: tuple[int, ...]
    seed: int

    def start(self) -> Accumulator[Chunk, Sample]:
        parts = [Sample(np.empty(0), np.empty((len(self.numbers) + len(self.texts), 0)), np.empty(0))]

        def add(chunk: Chunk) -> None:
            # A chunk's draws follow from its own first rows, so they are the same on any number of workers.
            first = _values(self.numbers, self.texts, chunk, np.arange(min(len(chunk), _SEEDING_ROWS)))
            priorities = np.random.default_rng([self.seed, zlib.crc32(first.tobytes())]).random(len(chunk))
            weights = np.ones(len(chunk)) if chunk.weights is None else chunk.weights
            bar = parts[0].priorities[-1] if len(parts[0].priorities) == SAMPLE_ROWS else 1.0
            index = np.flatnonzero((priorities < bar) & (weights > 0) & np.isfinite(weights))
            index = index[np.argsort(priorities[index])[:SAMPLE_ROWS]]
            parts.append(
                Sample(priorities[index], _values(self.numbers, self.texts, chunk, index), weights[index])
            )
            if sum(len(each.weights) for each in parts[1:]) >= SAMPLE_ROWS // 2:
                parts[:] = [Sample.pooled(parts)]

        return Accumulator(add, lambda: Sample.pooled(parts))

    def merge(self, first: Sample, second: Sample) -> Sample:
        return Sample.pooled([first, second])


def _in_order(texts: Texts, index: Ints) -> Floats:
    """Numbers that put some rows' texts in a fixed order."""
    codes, values = texts.codes[index], np.full(len(index), np.nan)
    values[codes >= 0] = hashes_of(Texts(texts.strings, codes[codes >= 0]))
    return values


def _precedence(fault: Fault) -> tuple[bool, bool, str]:
    """The key by which the greatest of a column's faults is kept. Text wins, since it can hold any value."""
    return isinstance(fault.instead, Text), fault.instead is not None, str(fault)


class Faults:
    """The reduction to the columns that could not be read. Of several faults, the same one is always kept."""

    def start(self) -> Accumulator[Chunk, dict[str, Fault]]:
        found: dict[str, Fault] = {}
        return Accumulator(lambda chunk: found.update(self.merge(found, dict(chunk.faults))), lambda: found)

    def merge(self, first: dict[str, Fault], second: dict[str, Fault]) -> dict[str, Fault]:
        both = first.keys() & second.keys()
        worse = {name: max(first[name], second[name], key=_precedence) for name in both}
        return first | second | worse


class TableCounts(NamedTuple):
    """What the pass gives. Its tallies are in no order."""

    whole: Tally
    columns: dict[str, Tally | CategoryTally]
    sample: Sample
    sampled: list[str]
    """The columns of the sample, in its order."""
    faults: dict[str, Fault]


@dataclass(frozen=True)
class Profiling:
    """The reduction of chunks that have `CONSTANT`, then some columns of numbers, and some of text."""

    numbers: tuple[Column, ...]
    texts: tuple[str, ...]
    paired: frozenset[str]
    """The columns to sample."""
    row_filter: RowFilter
    """For any one column."""
    columns: int
    """How many the whole table has."""
    seed: int
    grouped: bool
    ordered: bool
    """Whether to measure the dependence that the rows' order shows."""

    @cached_property
    def _ordering(self) -> Ordering:
        values = partial(_values, range(1, len(self.numbers) + 1), range(len(self.texts)))
        return Ordering(self.columns, self.grouped, values)

    @cached_property
    def reduction(self) -> Together[Chunk]:
        def tallying(column: Column) -> Tallying:
            return Tallying(
                (column,), self.row_filter, most_table_groups(self.columns), table_width(self.columns)
            )

        def constant(name: str) -> Tallying:
            # One value needs no more than the least table.
            return replace(tallying(replace(CONSTANT, name=name)), width=MOST_GROUPS)

        numbers = [of_column(j, tallying(column)) for j, column in enumerate(self.numbers, 1)]
        texts = [Categorising(j, constant(name), len(self.texts)) for j, name in enumerate(self.texts)]
        sampling = Sampling(
            tuple(j for j, column in enumerate(self.numbers, 1) if column.name in self.paired),
            tuple(j for j, name in enumerate(self.texts) if name in self.paired),
            self.seed,
        )
        ordering = [self._ordering] if self.ordered else []
        return Together[Chunk]([Presence(constant("")), *numbers, *texts, sampling, Faults(), *ordering])

    def counts(self, summary: list[Any]) -> TableCounts:
        """The reduction's summary, by name."""
        whole, *columns, sample, faults = summary[:-1] if self.ordered else summary
        if self.ordered:
            whole = sorted_by_label(whole)
            order = self._ordering.measured(summary[-1], whole.places.__getitem__, len(whole.labels))
            columns = [_with_order(each, order, j, whole) for j, each in enumerate(columns)]
        names = (*(column.name for column in self.numbers), *self.texts)
        sampled = [name for name in names if name in self.paired]
        return TableCounts(whole, dict(zip(names, columns, strict=True)), sample, sampled, faults)


def _with_order(column: Tally | CategoryTally, order: Order, j: int, whole: Tally) -> Tally | CategoryTally:
    tally = presence(column)
    own = with_order(
        tally, order.of_groups([whole.places[label] for label in tally.labels]), [j], tally is not column
    )
    return replace(column, present=own) if isinstance(column, CategoryTally) else own
