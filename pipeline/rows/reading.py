"""Other rows, read as an estimate's own were, and put on the scales of each of its groups."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from scheffe.estimators.alignment import check_readable_as
from scheffe.estimators.arrays import Codes, Floats, Ints
from scheffe.estimators.chunk import Chunk
from scheffe.estimators.column import Column
from scheffe.estimators.counting.passes import Numbering
from scheffe.estimators.errors import InputError
from scheffe.estimators.exact import Exact
from scheffe.estimators.labels import label_text
from scheffe.estimators.multivariate.scoring import shared_atom_widths, unit_free
from scheffe.pipeline.rows.laws import GroupLaw
from scheffe.pipeline.settings import Filtering, Reading
from scheffe.pipeline.stages import request_of
from scheffe.storage.record import AnyRecord
from scheffe.storage.sources.keeping import KeptSource, open_keeping


def csv_settings(record: AnyRecord) -> dict[str, Any]:
    """The options that an estimate's own CSV files were read with."""
    return {
        name: own
        for name, own in record.settings.items()
        if name in Filtering.model_fields and name != "where"
    }


def open_like(
    source: object,
    record: AnyRecord,
    columns: Sequence[Column],
    reading: Reading,
    keep: Sequence[str] = (),
    as_text: Collection[str] = (),
) -> KeptSource:
    """The source, read for an estimate's columns: by name or, for a bare array, in their order."""
    expected = tuple(replace(each, origin=0) for each in columns)
    request = replace(
        request_of(reading, record.provenance.by),
        columns=tuple(each.name for each in columns),
        expected=expected,
    )
    opened = open_keeping(source, request, keep, as_text)
    if len(opened.columns) != len(columns):
        raise InputError(f"The rows have {len(opened.columns)} column(s), and the estimate {len(columns)}.")
    check_readable_as(columns, opened.columns)
    return opened


@dataclass(frozen=True)
class Placing:
    """Sorts a source's rows into an estimate's groups, and puts their values on each group's scales."""

    columns: tuple[Column, ...]
    """The source's columns."""
    laws: Sequence[GroupLaw]

    def numbering(self) -> Callable[[Chunk], Codes | None]:
        """A function from a chunk to each row's group number, or one past the last for an unknown group."""
        numbers = {label_text(each.label): g for g, each in enumerate(self.laws)}
        return Numbering(lambda label: numbers.get(label_text(label), len(numbers)))

    def by_group(self, groups: Codes | None, rows: int, most: int) -> Iterator[tuple[int, Ints | slice]]:
        """Each group that has some of a chunk's rows, with the places of up to `most` of them at a time."""
        if groups is None:
            yield from ((0, slice(start, start + most)) for start in range(0, rows, most))
            return
        sizes = np.bincount(groups)
        order = np.argsort(groups.astype(np.min_scalar_type(len(sizes))), kind="stable")
        ends = np.cumsum(sizes)
        for g in np.flatnonzero(sizes[: len(self.laws)]).tolist():
            yield from (
                (g, order[start : min(start + most, ends[g])])
                for start in range(ends[g] - sizes[g], ends[g], most)
            )

    @cached_property
    def _atom_widths(self) -> list[float]:
        return shared_atom_widths([each.scorer.margins for each in self.laws])

    def likelihoods(self, chunk: Chunk, g: int, rows: Ints | slice = slice(None)) -> Floats:
        """Some rows' log densities in one group, with atoms on a footing that all groups share."""
        points, scorer = self.points(chunk, g, rows), self.laws[g].scorer
        return unit_free(scorer.log_density(points), scorer.margins, points, self._atom_widths)

    def points(self, chunk: Chunk, g: int, rows: Ints | slice) -> Floats:
        """Some rows of a chunk on group g's scales, of shape (columns, rows)."""
        found = [
            replace(column, origin=own.origin).scaled(Exact(x[rows], None if rest is None else rest[rows]))
            for column, own, (x, rest) in zip(self.columns, self.laws[g].columns, chunk.columns, strict=True)
        ]
        return found[0][None] if len(found) == 1 else np.array(found)
