"""The reduction of a table's rows, or of those that have a text, to their number in each group."""

from dataclasses import dataclass, replace

import numpy as np

from scheffe.estimators.arrays import Codes, Ints
from scheffe.estimators.chunk import Chunk
from scheffe.estimators.counting.passes import Numbering, Tallying
from scheffe.estimators.counting.reduction import Accumulator
from scheffe.estimators.counting.rows import RowFilter
from scheffe.estimators.counting.tally import Tally
from scheffe.estimators.exact import Exact
from scheffe.estimators.labels import Label, too_many_groups


def as_constant(chunk: Chunk, text: int | None) -> Chunk:
    """The chunk with one column: 0 where the column of text at place `text` has a value, and else missing.

    With no `text` it is the chunk's first column, which is 0 in every row.
    """
    values = chunk.columns[0].values if text is None else np.where(chunk.texts[text].codes < 0, np.nan, 0.0)
    return replace(chunk, columns=(Exact(values),))


@dataclass(frozen=True)
class Presence:
    """The reduction to the tally of `as_constant`: the groups, their rows, and the rows left out."""

    tallying: Tallying
    text: int | None = None

    @property
    def row_filter(self) -> RowFilter:
        return self.tallying.row_filter

    def start(self) -> Accumulator[Chunk, Tally]:
        if self.row_filter.weight is not None:
            add, finish = self.tallying.start()
            return Accumulator(lambda chunk: add(as_constant(chunk, self.text)), finish)
        # Rows with no weights are added up here, and go in at the end as frequencies.
        places: dict[Label, int] = {}
        numbering, rows = Numbering(lambda label: places.setdefault(label, len(places))), np.zeros(0)

        def add_up(chunk: Chunk) -> None:
            nonlocal rows
            own = self._counts(chunk, numbering(chunk))
            if chunk.codes is None:
                places[None] = 0
            if len(places) > self.tallying.most_groups:
                raise too_many_groups(self.tallying.most_groups)
            rows = np.append(rows, np.zeros(2 * len(places) - len(rows)))
            rows[: len(own)] += own

        def tally() -> Tally:
            frequencies = replace(self.row_filter, weight="rows", frequency=True)
            add, finish = replace(self.tallying, row_filter=frequencies).start()
            if places:
                codes = np.arange(len(rows), dtype=np.int32) // 2
                add(Chunk((Exact(np.tile([0.0, np.nan], len(places))),), rows, codes, list(places)))
            return replace(finish(), row_filter=self.row_filter)

        return Accumulator(add_up, tally)

    def merge(self, first: Tally, second: Tally) -> Tally:
        return self.tallying.merge(first, second)

    def _counts(self, chunk: Chunk, groups: Codes | None) -> Ints:
        """For each group in turn, its rows that have a value and those that have none."""
        missing = False if self.text is None else chunk.texts[self.text].codes < 0
        if groups is not None:
            return np.bincount(2 * groups + missing)
        absent = np.count_nonzero(missing)
        return np.array([len(chunk) - absent, absent])
