"""The parts of a page: a card for each column and each changed pair, the largest change first."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from scheffe.estimators.profiles.ranks import PARTS
from scheffe.estimators.profiles.table import is_constant, type_of
from scheffe.pipeline.analysis.comparison import Comparison, PairChange, ProfileComparison
from scheffe.pipeline.analysis.findings import Finding
from scheffe.pipeline.display.summary import left_out_columns
from scheffe.pipeline.execution import progress
from scheffe.pipeline.pages.panels import Panel, panel_of
from scheffe.pipeline.pages.slices import slice_of
from scheffe.storage.record import AnyRecord, ProfileRecord, column_names, rows_of

_MOST_GROUPS = 24
"""The most groups of one column that are drawn."""
MOST_PAIRS = 12
"""The most changed pairs that are drawn."""
Compared = Comparison | ProfileComparison


@dataclass
class Card:
    """A column, or the columns of one joint estimate."""

    name: str
    type: str
    findings: Sequence[Finding]
    notes: Sequence[str]
    panels: Sequence[Panel]
    hidden: int
    """The groups that are not drawn."""


class PairCard(NamedTuple):
    change: PairChange
    tables: Sequence[Sequence[Sequence[float]]]
    """Each side's table of ranks, from the top row, as shares of the greatest entry."""


def cards_of(
    before: AnyRecord | None, now: AnyRecord, comparison: Compared | None, panels: int
) -> Iterator[Card]:
    """A card for each column, the changed ones first. Each gets an even share of the panels that last."""
    names, earlier = column_names(now), column_names(before or now)
    subjects: list[tuple[Sequence[tuple[str, str]], Comparison | None]]
    if isinstance(comparison, ProfileComparison):
        subjects = [
            ([(name, name)], comparison[name])
            for name in dict.fromkeys([*comparison.changed, *comparison.columns])
        ]
    elif isinstance(now, ProfileRecord) and not now.alone:
        subjects = [([(name, name)], None) for name in names]
    else:
        subjects = [(list(zip(earlier, names, strict=True)), comparison)]
    most = min(max(panels // len(subjects), 1), _MOST_GROUPS)
    left_out = left_out_columns(now.tally) if isinstance(now, ProfileRecord) else {}
    for done, (columns, found) in enumerate(subjects):
        progress.listener()("page", done, len(subjects))
        groups, parts = _groups(now, found), dict(found.parts()) if found else {}
        shown = groups[: min(max(most // len(columns), 1), panels)]
        drawn = [
            panel_of(
                name,
                group,
                ": ".join(each for each in (group, name if columns[1:] else None) if each is not None),
                slice_of(before, theirs, group),
                slice_of(now, name, group),
                parts.get(group),
            )
            for group in shown
            for theirs, name in columns
        ]
        panels, own = panels - len(shown), [name for _, name in columns]
        notes = [*(found.notes if found else ()), *(left_out[name] for name in own if name in left_out)]
        yield Card(
            ", ".join(own),
            _type(now, own[0]),
            found.findings if found else (),
            notes,
            drawn,
            len(groups) - len(shown),
        )


def _type(record: AnyRecord, name: str) -> str:
    if not isinstance(record, ProfileRecord):
        return ", ".join(column.kind for column in record.columns)
    if (column := record.tally.columns.get(name)) is None:
        return "vanished"
    return type_of(column) + (", constant" if is_constant(column) else "")


def _groups(record: AnyRecord, found: Comparison | None) -> Sequence[str | None]:
    """The names of the groups to draw: those that changed, the most first, and then the largest."""
    if not record.grouped:
        return [None]
    tally = rows_of(record)
    largest = [record.names[tally.labels[g]] for g in np.argsort(-tally.rows, kind="stable")]
    return list(
        dict.fromkeys(
            [*(each.group for each in (found.findings if found else ()) if each.group is not None), *largest]
        )
    )


def pairs_of(before: AnyRecord | None, now: AnyRecord, comparison: Compared | None) -> Iterator[PairCard]:
    """A card for each of the pairs of columns whose dependence changed most."""
    if (
        isinstance(comparison, ProfileComparison)
        and isinstance(before, ProfileRecord)
        and isinstance(now, ProfileRecord)
    ):
        for change in comparison.pairs[:MOST_PAIRS]:
            tables = np.array(
                [each.tally.ranks.of_columns(change.columns).tables[1, ::-1, 0] for each in (before, now)]
            )
            shares = tables / tables.sum(axis=(1, 2), keepdims=True)
            yield PairCard(change, (shares / max(shares.max(), 2 / PARTS**2)).round(2).tolist())
