"""Which groups of two results correspond, and which are new or have vanished."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from scheffe.estimators.errors import InputError
from scheffe.estimators.evidence.shares import Shares, changes
from scheffe.estimators.labels import Key, Label, keys_of, label_names, label_of, label_text
from scheffe.pipeline.analysis.expected import chosen_columns, folder_keys, is_from_csv
from scheffe.pipeline.analysis.findings import Finding, Kind, listed, went
from scheffe.pipeline.display.text import quoted
from scheffe.storage.record import AnyRecord, filled_groups, rows_of

_ALL_BUT = 10
"""A group whose share falls by this factor has all but vanished."""


class Matching(NamedTuple):
    """The groups of two results."""

    pairs: dict[Label, Label]
    """For each of the first's that the second has too, the second's label."""
    new: list[Label]
    vanished: list[Label]
    findings: list[Finding]


def matched_groups(first: AnyRecord, second: AnyRecord, alpha: float) -> Matching:
    """Pair the groups of two results, and find those that are new or have vanished.

    A group that one side lacks is a finding only if the other has too many of its rows for that to be chance.
    """
    if not first.grouped:
        return Matching({None: None}, [], [], [])
    mine, theirs = rows_of(first), rows_of(second)
    like = _labels_like(first, second)
    labels = list(dict.fromkeys([*mine.labels, *like]))
    names, rows = label_names(labels), []
    for tally, own in ((mine, mine.labels), (theirs, like)):
        counts = dict(zip(own, tally.rows + tally.skipped.sum(axis=1), strict=True))
        rows.append(np.array([counts.get(label, 0.0) for label in labels]))
    found = changes(Shares.of_rows(rows[0], rows[0].sum()), Shares.of_rows(rows[1], rows[1].sum()), alpha)
    findings = _label_types(first, second, like)
    kinds = list[Kind](["new groups", "vanished groups"])
    for kind, moved, sizes in zip(kinds, (found.rose, ~found.rose), rows, strict=True):
        wanted = found.by_factor(_ALL_BUT) & moved
        if shares := [
            (names[labels[k]], float(found.size[k])) for k in np.flatnonzero(wanted & (sizes == 0))
        ]:
            findings.append(
                Finding(
                    kind, f"{kind.capitalize()}: {listed(shares)}.", 2 * sum(share for _, share in shares)
                )
            )
        for k in np.flatnonzero(wanted & (sizes > 0)):
            words = (
                f"The share of the group {quoted(names[labels[k]])} {went(found.before[k], found.after[k])}."
            )
            findings.append(Finding(kind, words, 2 * float(found.size[k])))
    before, filled = set(filled_groups(first)), set(filled_groups(second))
    after = [label for label, own in like.items() if own in filled]
    return Matching(
        {label: like[label] for label in mine.labels if label in like},
        [label for label in after if label not in before],
        [label for label in filled_groups(first) if label not in like or like[label] not in filled],
        findings,
    )


def _key_order(model: AnyRecord, record: AnyRecord) -> Sequence[int]:
    """For each of a model's keys, its position among another result's keys."""
    wanted, own = ([key.name for key in each.provenance.by] for each in (model, record))
    if len(wanted) != len(own):
        raise InputError(
            f"One result is grouped by {', '.join(wanted)} and the other by {', '.join(own)}. "
            "Pool the other keys first, with `merge` and `by`."
            if wanted and own
            else "One result has groups and the other has none. Fit both alike, or choose one with --group."
        )
    return [own.index(name) for name in wanted] if set(wanted) == set(own) else range(len(own))


def _labels_like(model: AnyRecord, record: AnyRecord) -> dict[Label, Label]:
    """A result's labels, by what they are in a model: with their keys in its order, and of its types."""
    order, places = _key_order(model, record), rows_of(model).places
    known = {label_text(label): label for label in places}
    ordered = {label: label_of(keys_of(label)[k] for k in order) for label in rows_of(record).labels}
    return {
        own if own in places else known.get(label_text(own), own): label for label, own in ordered.items()
    }


def _label_types(first: AnyRecord, second: AnyRecord, like: dict[Label, Label]) -> list[Finding]:
    def type_of(keys: Iterable[Key]) -> str | None:
        kinds = {type(key) for key in keys if key is not None}
        return "text" if str in kinds else "flags" if kinds == {bool} else "numbers" if kinds else None

    findings = []
    for k, (key, own) in enumerate(zip(first.provenance.by, _key_order(first, second), strict=True)):
        types = (
            type_of(keys_of(label)[k] for label in rows_of(first).labels),
            type_of(keys_of(label)[own] for label in like.values()),
        )
        # A CSV file has only the text of its labels.
        spelled = any(
            kind == "text" and is_from_csv(each) for kind, each in zip(types, (first, second), strict=True)
        )
        if None not in types and types[0] != types[1] and not spelled:
            findings.append(
                Finding(
                    "type",
                    f"The type of the labels of {key.name} changed from {' to '.join(map(str, types))}.",
                    2.0,
                )
            )
    return findings


def passing_keys(first: AnyRecord, second: AnyRecord) -> list[str]:
    """The `by` keys in which the two can share no group: buckets of other times, or a chosen column."""
    order = _key_order(first, second)
    chosen = chosen_columns(first, second) | folder_keys(first, second)
    return [
        key.name
        for k, key in enumerate(first.provenance.by)
        if (key.bucketed or key.column in chosen)
        and key.name == second.provenance.by[order[k]].name
        and _key_values(first, k).isdisjoint(_key_values(second, order[k]))
    ]


def _key_values(record: AnyRecord, k: int) -> set[Key]:
    """The values of a result's k-th key, without null."""
    return {keys_of(label)[k] for label in rows_of(record).labels} - {None}
