"""Results as one tidy table, with a row for each figure, for SQL and dashboards."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from scheffe.estimators.column import Column
from scheffe.estimators.counting.rows import REASONS
from scheffe.estimators.counting.tally import Tally
from scheffe.estimators.errors import InputError, suggest
from scheffe.estimators.evidence import categories
from scheffe.estimators.evidence.intervals import ALPHA, clopper_pearson
from scheffe.estimators.labels import keys_of
from scheffe.estimators.profiles.categories import CategoryTally
from scheffe.estimators.profiles.table import Unreadable, presence
from scheffe.pipeline import answers, derived
from scheffe.pipeline.display.summary import QUANTILES
from scheffe.pipeline.settings import several_values
from scheffe.pipeline.values import number, probabilities
from scheffe.storage.record import AnyRecord, ProfileRecord, Record, column_names
from scheffe.storage.report import Document, DriftVerdict

Threshold = tuple[str | None, Any]
"""A column's name and a value to give the probability above. No name means every column it suits."""
SUFFIXES = (".parquet", ".csv")
_SCHEMA = {
    "store": pa.string(),
    "day": pa.date32(),
    "column": pa.string(),
    "group": pa.string(),
    "statistic": pa.string(),
    "probability": pa.float64(),
    "threshold": pa.float64(),
    "label": pa.string(),
    "value": pa.float64(),
    "low": pa.float64(),
    "high": pa.float64(),
    "text": pa.string(),
}
_NOT_TEXT = re.compile(r"\s*[=+\-@'\t\r＝＋－＠]|(0\d+|\d{16,}|[\d.]+[eE][-+]?\d+|\d\d?[-/]\d\d?)$")
"""What a spreadsheet would run as a formula, or would change as it made it a number or a date."""


class Exported(NamedTuple):
    """A result to export, and the text for its `store` column."""

    store: str
    record: AnyRecord
    against: DriftVerdict | None = None
    """A comparison to give in place of any that a job stored."""


class Asked(NamedTuple):
    """The quantiles and the thresholds to export."""

    quantiles: Sequence[float]
    above: Sequence[Threshold]


def asked(quantiles: Any = None, above: Any = None) -> Asked:
    """From Python's arguments: `above` is one value or several, or a mapping from column to those."""
    by_column = above if isinstance(above, Mapping) else {None: above}
    return Asked(
        QUANTILES if quantiles is None else probabilities(quantiles).ravel().tolist(),
        [(name, x) for name, own in by_column.items() for x in several_values(own) or ()],
    )


def tidy_table(named: Iterable[Exported], wanted: Asked) -> pa.Table:
    """One table of the figures of some results. Each key of the groups also gets a column of its own."""
    rows: list[Document] = []
    used: set[int] = set()
    for store, record, against in named:
        day = record.report.day and date.fromisoformat(record.report.day)
        keys = [f"{key.name}_" if key.name in _SCHEMA else key.name for key in record.provenance.by]
        groups = {name: dict(zip(keys, keys_of(label), strict=False)) for label, name in record.names.items()}
        for row in (*_figures(record, wanted, used), *_verdict(record, against)):
            rows.append({"store": store, "day": day} | row | groups.get(row.get("group", ""), {}))
        names = column_names(record)
    for k, (name, x) in enumerate(wanted.above):
        if k not in used:
            advice = "" if name is None or name in names else f" {suggest(name, names)}"
            raise InputError(
                f'"{x}" is not a value of {"any column" if name is None else f"a column {name}"}.{advice}'
            )
    columns = {
        name: pa.array([row.get(name) for row in rows], datatype) for name, datatype in _SCHEMA.items()
    }
    for name in dict.fromkeys(name for row in rows for name in row if name not in _SCHEMA):
        own = [row.get(name) for row in rows]
        kinds = {type(each) for each in own if each is not None}
        plain = kinds in ({float}, {bool}) or (kinds == {int} and all(abs(each or 0) < 2**63 for each in own))
        columns[name] = (
            pa.array(own)
            if plain
            else pa.array([each if each is None else str(each) for each in own], pa.string())
        )
    return pa.table(columns)


def table_file(table: pa.Table, suffix: str) -> bytes:
    """The bytes of a table as a Parquet or CSV file.

    In CSV, text that a spreadsheet would not leave as it is gets an apostrophe in front.
    """
    file = BytesIO()
    if suffix == ".parquet":
        from pyarrow import parquet

        parquet.write_table(table, file)
    else:
        from pyarrow import csv

        columns = [
            pa.array(list(map(_as_text, each.to_pylist())), pa.string()) if each.type == pa.string() else each
            for each in table.columns
        ]
        csv.write_csv(pa.table(columns, list(map(_as_text, table.column_names))), file)
    return file.getvalue()


def _as_text(cell: str | None) -> str | None:
    return f"'{cell}" if cell and _NOT_TEXT.match(cell) else cell


def _figures(record: AnyRecord, wanted: Asked, used: set[int]) -> Iterator[Document]:
    """The table's rows for each column and group. `used` gathers the thresholds that some column took."""
    for j, name in enumerate(column_names(record)):
        part = record.part(name) if isinstance(record, ProfileRecord) else derived.marginal(record, [j])
        tally = part.tally if isinstance(part, Record) else part.tally.columns[name]
        if isinstance(tally, Unreadable):
            yield {"column": name, "statistic": "unreadable", "text": tally.reason}
            continue
        present = presence(tally)
        for g, label in enumerate(present.labels):
            fit = part.fits.get(label) if isinstance(part, Record) else None
            rows = list(_counts(present, g, present.rows[g] if fit is None else fit.rows))
            if isinstance(part, Record) and label in part.fits:
                rows += _numbers(derived.group(part, label), wanted, used)
            elif isinstance(tally, CategoryTally) and present.rows[g]:
                rows += _text(tally, g)
            group = {"group": record.names[label]} if record.grouped else {}
            yield from ({"column": name} | group | row for row in rows)


def _counts(tally: Tally, g: int, used: float) -> Iterator[Document]:
    yield {"statistic": "rows", "value": used}
    total = tally.rows[g] + tally.skipped[g].sum()
    for reason, count in zip(REASONS, tally.skipped[g].tolist(), strict=True):
        if total and (count or reason == "missing"):
            low, high = clopper_pearson(count / total, total / tally.design_effect(g).missing, ALPHA)
            yield {"statistic": reason, "value": count / total, "low": low, "high": high}


def _numbers(record: Record, wanted: Asked, used: set[int]) -> Iterator[Document]:
    (column,), fit = record.columns, record.fits[None]

    def values(x: float, *ends: float) -> Document:
        plain = {
            key: own + column.origin
            for key, own in zip(("value", "low", "high"), (x, *ends), strict=False)
            if np.isfinite(own)
        }
        return plain | ({"text": str(column.plain(x))} if column.temporal or column.origin else {})

    yield {"statistic": "l1_error", "value": fit.error}
    yield {"statistic": "mean"} | values(float(record.mean(None)[0]))
    for p in wanted.quantiles:
        yield {"statistic": "quantile", "probability": p} | values(*answers.quantile(record, p)[:3])
    for k, threshold in enumerate(wanted.above):
        if (x := _threshold(column, *threshold)) is not None:
            used.add(k)
            share, low, high, *_ = answers.probability(record, np.array([x]), np.array([np.inf]))
            own = {"threshold": x + column.origin, "value": share, "low": low, "high": high}
            yield {"statistic": "above", "text": values(x).get("text")} | own


def _threshold(column: Column, name: str | None, x: Any) -> float | None:
    try:
        return number(column, x) if name in (None, column.name) else None
    except InputError:
        return None


def _text(tally: CategoryTally, g: int) -> Iterator[Document]:
    yield {"statistic": "l1_error", "value": categories.l1_error(tally, g)}
    yield {"statistic": "distinct", "value": float(tally.distinct[g])}
    for entry, (label, share) in enumerate(tally.shares(g).items(), int(tally.starts[g])):
        low, high = categories.share_interval(tally, g, entry)
        yield {"statistic": "share", "label": label, "value": share, "low": low, "high": high}
    yield {"statistic": "other", "value": tally.other(g)}


def _verdict(record: AnyRecord, against: DriftVerdict | None) -> Iterator[Document]:
    if (job := record.report.drift) is not None:
        alarms = "; ".join(job.reasons) or None
        yield {"statistic": "failed", "label": job.baseline, "value": float(bool(alarms)), "text": alarms}
    if (drift := against or job) is None or not (found := drift.comparison):
        return
    yield {"statistic": "differs", "label": drift.baseline} | _differs(found, whole="columns" in found)
    for name, own in found.get("columns", {", ".join(column_names(record)): found}).items():
        for group, part in own.get("groups", {None: own}).items():
            place = {"column": name} | ({} if group is None else {"group": group})
            # A note says that the column was not compared, or that it moves every day.
            if own is found or not own.get("notes"):
                yield place | {"statistic": "l1", "value": part["l1"], "low": part["lower_bound"]}
            yield place | {"statistic": "differs"} | _differs(part)
    for pair in found.get("pairs", ()):
        first, second = pair["columns"]
        yield {
            "column": first,
            "statistic": "dependence",
            "label": second,
            "value": pair["l1"],
            "text": pair["words"],
        }


def _differs(found: Document, whole: bool = False) -> Document:
    words = [each["words"] for each in found.get("findings", ()) if not (whole and each["column"])]
    return {"value": float(found["differs"]), "text": " ".join(words) or None}
