"""A result in brief, as JSON values. The terminal, notebooks and flow artifacts all show this."""

from collections.abc import Sequence

import numpy as np

from scheffe.estimators.column import Column
from scheffe.estimators.counting.rows import by_reason
from scheffe.estimators.counting.tally import Tally
from scheffe.estimators.evidence import categories
from scheffe.estimators.fit import Fit
from scheffe.estimators.labels import Label
from scheffe.estimators.profiles.categories import CategoryTally
from scheffe.estimators.profiles.table import TableTally, Unreadable, is_constant, is_empty, presence, type_of
from scheffe.storage.record import AnyRecord, JointRecord, ProfileRecord, Record, fits_of, skipped_in
from scheffe.storage.report import Document
from scheffe.storage.sources.keys import key_names

QUANTILES = (0.01, 0.05, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99, 0.999)
"""The probabilities of the quantiles that summaries and exports give by default."""


def describe(record: AnyRecord) -> Document:
    """The summary of a result, with that of each column, group and method in it."""
    files = [file.path for file in record.provenance.files]
    origin = {"settings": record.settings, "files": files, **record.report.findings()}
    if tables := record.provenance.tables:
        origin["tables"] = [table.document() for table in tables]
    if isinstance(record, Record | JointRecord):
        return _describe_numbers(record, origin)
    if record.alone:
        return _describe_text(record, *record.tally.columns) | origin
    found = {"rows": record.rows, "skipped": record.all_skipped} | _keys(record)
    columns = {
        name: {"type": type_of(own)} | _describe_column(record, name)
        for name, own in record.tally.columns.items()
    }
    return found | {"columns": columns, "left_out": left_out_columns(record.tally)} | origin


def left_out_columns(tally: TableTally) -> dict[str, str]:
    """The columns that are empty or could not be read, each with why."""
    return {
        name: each.reason if isinstance(each, Unreadable) else _why_empty(presence(each))
        for name, each in tally.columns.items()
        if isinstance(each, Unreadable) or is_empty(each)
    }


def _why_empty(tally: Tally) -> str:
    reasons = (f"{count:,} {why}" for why, count in by_reason(tally.skipped.sum(axis=0)).items() if count)
    return f"It is empty: {', '.join(reasons) or 'it has no rows'}."


def text_notes(tally: CategoryTally, g: int) -> tuple[str, ...]:
    """What to know before trusting one group's shares."""
    if tally.identifier:
        return ("Its values are mostly unique, so none is kept.",)
    notes = tally.present.design_effect(g).note(float(tally.present.equal_rows[g]))
    if undercount := tally.counts.undercount[g] / tally.totals[1, g]:
        return (f"Not every label is kept, so each share may be short by up to {undercount:.2g}.", *notes)
    return notes


def _keys(record: AnyRecord) -> Document:
    by = key_names(record.provenance.by)
    return {} if by is None else {"by": list(by) if isinstance(by, tuple) else by}


def _describe_column(record: ProfileRecord, name: str) -> Document:
    column = record.tally.columns[name]
    if isinstance(column, Unreadable):
        return {}
    if is_empty(column):
        return {"rows": 0, "skipped": by_reason(presence(column).skipped.sum(axis=0).tolist())}
    found = (
        _describe_numbers(record.column(name), {}) if name in record.fits else _describe_text(record, name)
    )
    return found | {"constant": is_constant(column)}


def _describe_text(record: ProfileRecord, name: str) -> Document:
    tally = record.tally.columns[name]
    assert isinstance(tally, CategoryTally)
    present, common = tally.present, {"columns": [name], "identifier": tally.identifier}
    each = {
        record.names[present.labels[g]]: common
        | {
            "rows": int(present.rows[g]),
            "effective_rows": float(present.effective_rows[g]),
            "skipped": by_reason(present.skipped[g].tolist()),
            "distinct": int(tally.distinct[g]),
            "shares": tally.shares(g),
            "other": tally.other(g),
            "l1_error": categories.l1_error(tally, g),
            "notes": list(text_notes(tally, g)),
        }
        for g in present.filled
    }
    if not record.grouped:
        return next(iter(each.values()))
    counts = {"rows": int(present.rows.sum()), "skipped": by_reason(present.skipped.sum(axis=0).tolist())}
    return common | _keys(record) | counts | {"distinct": tally.all_distinct, "groups": each}


def _describe_numbers(record: Record | JointRecord, origin: Document) -> Document:
    common = {"columns": [column.name for column in record.columns], "method": record.method}
    if isinstance(record, JointRecord):
        each = {label: common | _describe_joint(record.group(label)) for label in record.joint}
    else:
        each = {label: common | _describe_fit(record, label, fit) for label, fit in record.fits.items()}
        if record.methods:
            origin["methods"] = {name: describe(own) | {"files": []} for name, own in record.methods.items()}
    if not record.grouped:
        return each[None] | origin
    return {
        **common,
        **_keys(record),
        "rows": record.rows,
        "skipped": record.all_skipped,
        "chosen": "one estimator for each group",
        "l1_error": mean_error(record),
        "groups": {record.names[label]: own for label, own in each.items()},
        "empty_groups": {
            name: skipped_in(record, label) for label, name in record.names.items() if label not in each
        },
        **origin,
    }


def _describe_joint(record: JointRecord) -> Document:
    fit = record.joint[None]
    wanted = ("l1_error", "mean", "quantiles", "atoms", "rounded", "shares")
    columns = {name: _describe_column(record, name) for name in record.tally.columns}
    return {
        "rows": fit.rows,
        "effective_rows": fit.effective_rows,
        "skipped": record.all_skipped,
        "chosen": fit.chosen,
        "l1_error": fit.error,
        "parameters": {},
        "ranking": [{"candidate": name, "score": score} for name, score in fit.ranking],
        "notes": list(fit.notes),
        "marginals": {name: {key: own[key] for key in wanted if key in own} for name, own in columns.items()},
    }


def mean_error(record: Record | JointRecord) -> float:
    """The groups' stated errors, averaged by their rows."""
    fits = fits_of(record).values()
    return float(np.average([fit.error for fit in fits], weights=[max(fit.rows, 1) for fit in fits]))


def _describe_fit(record: Record, label: Label, fit: Fit) -> Document:
    columns = record.columns_of(label)
    found = {
        "rows": fit.rows,
        "effective_rows": record.effective_rows(label),
        "skipped": skipped_in(record, label),
        "chosen": fit.chosen,
        "l1_error": fit.error,
        "parameters": fit.parameters,
        "ranking": [{"candidate": name, "score": score} for name, score in fit.ranking],
        "notes": list(fit.notes),
    }
    if fit.shape is not None:
        found["shape"] = shape_of(columns, fit)
    margins, means = {}, record.mean(label).tolist()
    for j, column in enumerate(columns):
        density = fit.density.marginal([j])
        quantiles = density.quantile(np.array(QUANTILES))
        margins[column.name] = {
            "mean": column.plain(means[j]),
            "quantiles": {
                str(p): column.plain(x) for p, x in zip(QUANTILES, quantiles.tolist(), strict=True)
            },
            "atoms": {str(column.plain(x)): mass for x, mass in density.atoms().items()},
            "rounded": density.rounded and density.axes[0].rounded,
        }
    return found | (margins[columns[0].name] if len(margins) == 1 else {"marginals": margins})


def shape_of(columns: Sequence[Column], fit: Fit) -> Document | None:
    """The check of a decreasing shape, in the column's own terms."""
    if fit.shape is None:
        return None
    column, found = columns[fit.shape["column"]], dict(fit.shape)
    if "decreasing_from" in fit.shape:
        found["decreasing_from"] = column.plain(fit.shape["decreasing_from"])
    return found | {"column": column.name}
