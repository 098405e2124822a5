"""One column of two results, group by group: its type, the rows that it left out, and its values."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from scheffe.estimators.column import Column
from scheffe.estimators.counting.rows import REASONS
from scheffe.estimators.counting.tally import Tally
from scheffe.estimators.errors import InputError
from scheffe.estimators.evidence.shares import Shares, changes
from scheffe.estimators.labels import Label
from scheffe.estimators.profiles.categories import CategoryTally
from scheffe.estimators.profiles.table import ColumnTally, Unreadable, is_empty, presence
from scheffe.pipeline import derived
from scheffe.pipeline.analysis.comparison import Comparison
from scheffe.pipeline.analysis.differences import LEFT_OUT, Terms, numbers_compared, text_compared
from scheffe.pipeline.analysis.expected import is_spelling
from scheffe.pipeline.analysis.findings import Finding, Kind, ranked, went
from scheffe.storage.record import AnyRecord, Record

_LEFT_OUT_JUMP = 1.5, 0.05
"""A change in the share of missing rows is serious from this factor, or from this difference."""
_LEFT_OUT_WORDS: dict[Kind, str] = {
    "missing": "missing values",
    "infinite": "infinite values",
    "outside": "values outside the bounds",
    "zero weight": "rows of no weight",
}


def _only_column(record: AnyRecord) -> ColumnTally:
    return record.tally if isinstance(record, Record) else next(iter(record.tally.columns.values()))


def column_compared(
    first: AnyRecord, second: AnyRecord, groups: Mapping[Label, Label], terms: Terms
) -> Comparison:
    """Compare two fits, or one column of two profiles. `groups` maps the first's labels to the second's."""
    a, b = _only_column(first), _only_column(second)
    if isinstance(a, Unreadable):
        return Comparison(notes=[f"It is not compared, since the first could not read it. {a.reason}"])
    if isinstance(b, Unreadable):
        return Comparison(
            findings=[Finding("type", f"Its type changed, and it cannot be read. {b.reason}", 2.0)]
        )
    if retyped := _type_changes(a, b):
        if is_spelling(first, a, second, b):
            return Comparison(
                notes=["It is not compared, since a few values made a CSV file's column another type."]
            )
        return Comparison(findings=retyped)
    terms = replace(terms, alpha=terms.alpha / max(len(groups), 1))
    each = {}
    mine, theirs = presence(a), presence(b)
    for label, own in groups.items():
        g, h = mine.places[label], theirs.places[own]
        if not (mine.rows[g] and theirs.rows[h]):
            found = Comparison(0.0 if mine.rows[g] == theirs.rows[h] else 2.0)
        elif isinstance(a, CategoryTally) and isinstance(b, CategoryTally):
            found = (
                Comparison()
                if terms.advancing
                else text_compared(a.of_groups([g]), b.of_groups([h]), terms.alpha)
            )
        else:
            assert isinstance(first, Record) and isinstance(second, Record)
            found = numbers_compared(derived.group(first, label), derived.group(second, own), terms)
        findings = ranked([*_left_out(mine, g, theirs, h, terms.alpha * LEFT_OUT), *found.findings])
        if findings or not first.grouped or (mine.rows[g] and theirs.rows[h]):
            each[label] = replace(found, findings=findings)
    notes = ["It moves on by itself, so later values are no change."] if terms.advancing else []
    if not first.grouped:
        return replace(each[None], notes=notes)
    surest = max(
        each.values(),
        key=lambda own: (own.lower_bound, own.noise and own.l1 / own.noise),
        default=Comparison(),
    )
    findings = [replace(one, group=first.names[label]) for label, own in each.items() for one in own.findings]
    return replace(surest, groups=each, findings=ranked(findings), notes=notes)


def _type_changes(first: Tally | CategoryTally, second: Tally | CategoryTally) -> list[Finding]:
    """A finding for each column whose type changed.

    Integers and floats are one type, since nulls or a CSV file's first rows can turn one into the other.
    """

    def words(tally: Tally | CategoryTally, column: Column) -> str:
        if isinstance(tally, CategoryTally):
            return "text"
        return f"{column.kind}s{' with a zone' if column.zone else ''}" if column.temporal else "numbers"

    if is_empty(first) or is_empty(second):
        return []
    mine = presence(first).columns
    theirs = presence(second).columns
    findings = []
    for one, other in zip(mine, theirs, strict=False):
        before, after = words(first, one), words(second, other)
        if before != after and one.name == other.name and len(mine) == len(theirs):
            findings.append(Finding("type", f"The type of {one.name} changed from {before} to {after}.", 2.0))
    if not findings and type(first) is not type(second):
        raise InputError(
            "One result is of text and the other of numbers or times, so they cannot be compared."
        )
    return findings


def _left_out(first: Tally, g: int, second: Tally, h: int, alpha: float) -> list[Finding]:
    """The changes in one group's shares of rows that are missing, infinite or outside the bounds."""
    samples = []
    for tally, own in ((first, g), (second, h)):
        counts = tally.skipped[own, [REASONS.index(reason) for reason in _LEFT_OUT_WORDS]].astype(float)
        if not (rows := tally.rows[own] + counts.sum()):
            return []
        # The test is keenest on the rarer of a set and its complement.
        shares = Shares.of_rows(np.append(counts, rows - counts), rows)
        samples.append(shares._replace(squares=shares.squares * tally.design_effect(own).missing))
    found, (factor, difference) = changes(samples[0], samples[1], alpha), _LEFT_OUT_JUMP
    serious = found.by_factor(factor) | (found.size >= difference)
    return [
        Finding(
            reason,
            f"The share of {words} {went(found.before[k], found.after[k])}.",
            2 * float(found.size[k]),
            bool(serious[k :: len(_LEFT_OUT_WORDS)].any()),
        )
        for k, (reason, words) in enumerate(_LEFT_OUT_WORDS.items())
        if found.proven[k :: len(_LEFT_OUT_WORDS)].any()
    ]
