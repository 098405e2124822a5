"""A profile, or a column of text, as tables of text for people."""

from collections.abc import Iterator

import numpy as np

from scheffe.estimators.evidence.categories import share_interval
from scheffe.estimators.profiles.categories import CategoryTally
from scheffe.estimators.profiles.table import Unreadable, is_constant, is_empty, presence, type_of
from scheffe.pipeline.display.summary import left_out_columns, mean_error, text_notes
from scheffe.pipeline.display.tables import Table
from scheffe.pipeline.display.text import percent, quoted
from scheffe.storage.record import ProfileRecord, filled_groups

_LABELS_IN_LINE = 3
_LABELS_IN_TABLE = 20
_LEVELS = np.array([0.01, 0.5, 0.99])


def profile_tables(record: ProfileRecord) -> Iterator[Table]:
    """A line for each column."""
    left_out, rows = left_out_columns(record.tally), []
    for name, column in record.tally.columns.items():
        if isinstance(column, Unreadable) or is_empty(column):
            rows.append([name, type_of(column), "", "", "", left_out[name]])
            continue
        present = presence(column)
        used, missing = present.rows.sum(), present.skipped[:, 0].sum()
        error = f"{mean_error(record.column(name)):.2g}" if name in record.fits else ""
        share = percent(missing / (used + present.skipped.sum())) if missing else ""
        rows.append([name, type_of(column), f"{used:,.0f}", share, error, "; ".join(_values(record, name))])
    yield Table("", ["column", "type", "rows", "missing", "L1 error", "values"], rows)
    if record.grouped:
        sizes = [
            (record.names[label], f"{record.tally.rows[record.tally.whole.places[label]]:,.0f}")
            for label in filled_groups(record)
        ]
        yield Table("", [",".join(key.name for key in record.provenance.by), "rows"], sizes)


def _values(record: ProfileRecord, name: str) -> Iterator[str]:
    column = record.tally.columns[name]
    assert not isinstance(column, Unreadable)
    if is_constant(column):
        yield "constant"
    if infinite := presence(column).skipped[:, 1].sum():
        yield f"{infinite:,} infinite"
    filled = presence(column).filled
    if isinstance(column, CategoryTally):
        yield f"{column.all_distinct:,} distinct"
        if len(filled) == 1 and not column.identifier:
            yield _commonest(column, filled[0])
    elif len(filled) == 1:
        (fit,), (scale,) = record.fits[name].values(), column.columns_of(filled[0])
        low, median, high = map(scale.text, fit.density.quantile(_LEVELS))
        yield median if is_constant(column) else f"median {median}, 98% from {low} to {high}"
    else:
        yield f"{len(filled):,} groups"


def _commonest(tally: CategoryTally, g: int) -> str:
    return ", ".join(
        f"{quoted(label)} {percent(share)}" for label, share in tally.shares(g, _LABELS_IN_LINE).items()
    )


def text_tables(record: ProfileRecord) -> Iterator[Table]:
    """The commonest labels of a column of text, or of each of its groups."""
    (tally,) = record.tally.columns.values()
    assert isinstance(tally, CategoryTally)
    filled = tally.present.filled
    notes = dict.fromkeys(note for g in filled for note in text_notes(tally, g))
    yield Table("", (), [("distinct", f"{tally.all_distinct:,}"), *(("note", note) for note in notes)])
    if len(filled) > 1:
        rows = [
            [
                record.names[tally.present.labels[g]],
                f"{tally.present.rows[g]:,.0f}",
                f"{tally.distinct[g]:,}",
                _commonest(tally, g),
            ]
            for g in filled
        ]
        yield Table(
            "", [",".join(key.name for key in record.provenance.by), "rows", "distinct", "commonest"], rows
        )
    elif not tally.identifier:
        (g,) = filled
        rows = [
            [label, percent(share), " to ".join(map(percent, share_interval(tally, g, entry)))]
            for entry, (label, share) in enumerate(
                tally.shares(g, _LABELS_IN_TABLE).items(), int(tally.starts[g])
            )
        ]
        rest = tally.other(g, _LABELS_IN_TABLE)
        yield Table(
            "", ["label", "share", "95%"], rows + ([["(all others)", percent(rest), ""]] if rest else [])
        )
