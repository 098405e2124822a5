"""Rankings, evaluations and comparisons as tables."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from scheffe.estimators.profiles.categories import CategoryTally
from scheffe.estimators.profiles.table import is_constant, type_of
from scheffe.estimators.words import counted
from scheffe.pipeline.display.summary import left_out_columns, mean_error, text_notes
from scheffe.pipeline.display.tables import Table
from scheffe.pipeline.display.text import alarms_text, printable
from scheffe.storage.record import AnyRecord, JointRecord, ProfileRecord, Record, filled_groups, fits_of
from scheffe.storage.report import Document, Report, Updated

_MOST_NOTES = 8
"""The most notes that are printed after a result is stored."""
_EVALUATED = {
    "l1": "true L1 error",
    "hellinger": "Hellinger distance",
    "lower_bound": "L1 error at least",
    "log_score": "log score",
    "outside": "share outside",
}


def left_out(skipped: dict[str, int]) -> str:
    """The rows that were left out and why, to follow the number that were used."""
    return "".join(f", {count:,} {why}" for why, count in skipped.items() if count)


def written(record: AnyRecord, output: str) -> list[str]:
    """A few lines on a result that was just stored."""
    groups = f" in {counted(len(filled_groups(record)), 'group')}" if record.grouped else ""
    verb = "Kept" if record.report.update == Updated() else "Wrote"
    gist, notes = _gist_of_fit(record) if isinstance(record, Record | JointRecord) else _gist_of_table(record)
    lines = [f"{verb} {output}: {record.rows:,} rows used{groups}{left_out(record.all_skipped)}; {gist}"]
    lines += [f"{name.capitalize()}: {words}." for name, words in _run_facts(record.report)]
    lines += notes[:_MOST_NOTES]
    if len(notes) > _MOST_NOTES:
        lines.append(f"Note: `scheffe show` has {counted(len(notes) - _MOST_NOTES, 'more note')}.")
    return [printable(line) for line in lines]


def _gist_of_table(record: ProfileRecord) -> tuple[str, list[str]]:
    columns = record.tally.columns
    notes = [f"Note on {name}: {why}" for name, why in left_out_columns(record.tally).items()]
    notes += [f"Note on {name}: It is constant." for name, each in columns.items() if is_constant(each)]
    if not record.alone:
        if hidden := [name for name, each in columns.items() if type_of(each) == "identifier"]:
            names = ", ".join(hidden[:_MOST_NOTES]) + (", ..." if hidden[_MOST_NOTES:] else "")
            notes.insert(0, f"Note on {names}: Mostly unique text, so no value is kept.")
        return counted(len(columns), "column"), notes
    (tally,) = columns.values()
    assert isinstance(tally, CategoryTally)
    own = dict.fromkeys(f"Note: {note}" for g in tally.present.filled for note in text_notes(tally, g))
    return f"text with {counted(tally.all_distinct, 'distinct value')}", list(own)


def _gist_of_fit(record: Record | JointRecord) -> tuple[str, list[str]]:
    lines, fits = [], fits_of(record)
    if empty := len(record.tally.labels) - len(fits):
        lines.append(f"Note: {empty:,} more group(s) had no usable rows. `scheffe show` lists them.")
    noted = Counter(note for fit in fits.values() for note in fit.notes)
    for note, count in noted.most_common():
        lines.append(f"Note on {count:,} of the groups: {note}" if record.grouped else f"Note: {note}")
    return f"L1 error about {mean_error(record):.2g}", lines


def _run_facts(report: Report) -> Iterator[tuple[str, str]]:
    if report.merged:
        yield "merge", f"added up {counted(report.merged, 'result')}"
    if update := report.update:
        words = (
            f"added {counted(update.new_files, 'new file')}" if update.new_files else "there are no new files"
        )
        words += f", and kept the rows of {counted(update.expired, 'expired file')}" if update.expired else ""
        yield "update", f"counted every file again, because {update.recount}" if update.recount else words
    if drift := report.drift:
        against = ", with nothing to compare" if drift.baseline is None else f" against {drift.baseline}"
        verdict = f"FAILED{against if drift.baseline else ''}" if drift.reasons else f"passed{against}"
        yield "drift", f"{verdict}; {alarms_text(drift.reasons)}" if drift.reasons else verdict


def findings(record: AnyRecord) -> Iterator[Table]:
    """How the methods did, against each other and in the job's evaluation, and how the run drifted."""
    report = record.report
    if facts := list(_run_facts(report)):
        yield Table("The last run", (), facts)
    if report.drift and report.drift.baseline:
        yield from comparison_tables(report.drift.comparison)
    if not isinstance(record, Record | JointRecord):
        return
    scores, judged = report.scores, report.evaluation
    rows = []
    for name in scores or judged:
        stated = mean_error(record.methods.get(name, record) if isinstance(record, Record) else record)
        own = {"held-out score": scores[name]} if scores else {}
        own |= {
            words: judged.get(name, {})[key]
            for key, words in _EVALUATED.items()
            if key in judged.get(name, {})
        }
        rows.append(
            {"method": name, "stated L1 error": f"{stated:.2g}"}
            | {key: _figure(key, x) for key, x in own.items()}
        )
    if rows:
        header = list(rows[0])
        yield Table(
            "Methods, the winner first" if scores else "Evaluation",
            header,
            [[row.get(key, "") for key in header] for row in rows],
        )
    if len(scores) > 1:
        between = report.distances
        yield Table(
            "L1 distances", ["", *scores], [[a, *(f"{between[a][b]:.2g}" for b in scores)] for a in scores]
        )


def _figure(name: str, value: float) -> str:
    return f"{value:.5g}" if name == "log score" else f"{value:.2g}"


def evaluation_tables(found: Document) -> Iterator[Table]:
    """Tables of an evaluation, from its summary."""
    names = {"rows": "held-out rows", "l1_error": "stated L1 error", **_EVALUATED}

    def cell(own: Document, key: str) -> str:
        return "" if key not in own else f"{own[key]:,}" if key == "rows" else _figure(names[key], own[key])

    keys = [key for key in names if key in found]
    yield Table("", (), [(names[key], cell(found, key)) for key in keys])
    if groups := found.get("groups"):
        yield Table(
            "",
            ["group", *(names[key] for key in keys)],
            [[name, *(cell(own, key) for key in keys)] for name, own in groups.items()],
        )


def _changes(findings: Sequence[Document], whole: bool) -> Table:
    """A table of findings. Those on one column stand together, and the largest change comes first."""
    by_subject: dict[str, list[Document]] = {}
    for each in findings:
        by_subject.setdefault(each["column"] or " and ".join(each["pair"]), []).append(each)
    rows = [
        [
            *([subject] if whole else []),
            each["kind"],
            each["words"] if each["group"] is None else f"{each['group']}: {each['words']}",
        ]
        for subject, own in by_subject.items()
        for each in own
    ]
    return Table("", [*(["column"] if whole else []), "change", "why"], rows)


def comparison_tables(found: Document) -> Iterator[Table]:
    """Tables of a comparison, from its summary."""
    groups, whole = found.get("groups", {}), "columns" in found
    facts = [("verdict", "they differ" if found["differs"] else "no difference beyond noise is shown")]
    if whole:
        columns, pairs = counted(len(found["columns"]), "column"), counted(len(found["pairs"]), "pair")
        facts.append(("changed", f"{len(found['changed']):,} of {columns}, and {pairs}"))
    if not groups and found.get("noise"):
        facts += [
            ("L1 distance", f"{found['l1']:.3g}"),
            ("noise alone", f"about {found['noise']:.2g}"),
            (
                "true distance",
                f"at least {found['lower_bound']:.3g}{'' if whole else ', with 95% confidence'}",
            ),
        ]
    facts += [
        (key.replace("_", " "), ", ".join(found[key]))
        for key in ("new_groups", "vanished_groups")
        if found.get(key)
    ]
    notes = [*found.get("notes", ())]
    notes += [
        f"{name}: {note}" for name, own in found.get("columns", {}).items() for note in own.get("notes", ())
    ]
    yield Table("", (), [*facts, *(("note", note) for note in notes)])
    if changes := found.get("findings"):
        yield _changes(changes, whole)
    if groups:
        rows = [
            [
                name,
                f"{own['l1']:.3g}",
                f"{own['noise']:.2g}",
                f"{own['lower_bound']:.3g}",
                "yes" if own["differs"] else "",
            ]
            for name, own in groups.items()
        ]
        yield Table("", ["group", "L1", "noise", "at least", "differs"], rows)
    if whole:
        return
    each = [([name], own) for name, own in groups.items()] or [([], found)]
    if moved := [[*name, move["words"]] for name, own in each for move in own["regions"]]:
        yield Table("Where mass moved", (), moved)

    def number(value: Any) -> str:
        return "inf" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)

    ratios = [
        [*name, q["column"], f"{q['probability']:g}", number(q["first"]), number(q["second"])]
        + (
            ["", ""]
            if q["ratio"] is None
            else [
                f"{q['ratio']:.3g}",
                f"{q['low'] or 0:.3g} to {np.inf if q['high'] is None else q['high']:.3g}",
            ]
        )
        for name, own in each
        for q in own["quantiles"]
    ]
    if ratios:
        yield Table(
            "Upper quantiles",
            (["group"] if groups else []) + ["column", "quantile", "first", "second", "ratio", "95%"],
            ratios,
        )
