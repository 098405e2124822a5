"""Two results compared: column by column and group by group, with one 5% shared over all the tests."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import overload

import numpy as np

from scheffe.estimators.errors import InputError, suggest
from scheffe.estimators.evidence.intervals import ALPHA
from scheffe.estimators.evidence.pairs import Pair, changed_pairs
from scheffe.estimators.labels import Label
from scheffe.pipeline import derived
from scheffe.pipeline.analysis.columns import column_compared
from scheffe.pipeline.analysis.comparison import Comparison, JointComparison, PairChange, ProfileComparison
from scheffe.pipeline.analysis.differences import Terms
from scheffe.pipeline.analysis.expected import expected_changes
from scheffe.pipeline.analysis.findings import Finding, ranked
from scheffe.pipeline.analysis.limits import UPPER_QUANTILES, DriftLimits, QuantileLimit, judged
from scheffe.pipeline.analysis.matching import matched_groups, passing_keys
from scheffe.pipeline.execution import progress
from scheffe.pipeline.results.load import AnyResult, Location, any_record_of
from scheffe.pipeline.results.profile import Profile
from scheffe.pipeline.settings import checked
from scheffe.pipeline.values import probabilities
from scheffe.storage.record import AnyRecord, JointRecord, ProfileRecord, Record, is_profile, kind_of, rows_of

_GROUPS = _PAIRS = 0.1
"""The parts of alpha for the new and vanished groups, and for the pairs. The columns share the rest."""
_BROKEN = 0.1
"""A change in a table of ranks is serious from this L1 distance, which a correlation's move by 0.15 gives."""
_STATED_ERRORS = 2
"""A joint distance counts from this many times the two estimates' stated errors."""
_DRAWS = 2**16
"""The draws that the groups share, for their joint distances."""
_LEAST_DRAWS = 2**12
"""The fewest of those for a group."""


@overload
def compare(
    a: Profile, b: Profile, quantiles: Sequence[float] = ..., **limits: object
) -> ProfileComparison: ...
@overload
def compare(
    a: AnyResult | Location, b: AnyResult | Location, quantiles: Sequence[float] = ..., **limits: object
) -> Comparison | ProfileComparison: ...
def compare(  # type: ignore[misc]
    a: AnyResult | Location,
    b: AnyResult | Location,
    quantiles: Sequence[float] = UPPER_QUANTILES,
    *,
    fail_above: float | None = None,
    fail_ratio: float | None = None,
    fail_rows: Sequence[float] | None = None,
    allow: str | Sequence[str] = (),
    limit: Sequence[Mapping[str, object]] = (),
) -> Comparison | ProfileComparison:
    """Say what changed between two estimates, profiles or stores, of independent rows. No rows are read.

    Parameters
    ----------
    a, b
        The baseline, and the result that is set against it. Columns match by name.
    quantiles
        The probabilities of the quantiles to watch.
    fail_above
        A limit on the proven L1 distance, from 0 to 2. With any limit, each serious finding is an alarm too.
    fail_ratio
        A limit on each watched quantile over the baseline's: on a rise from 1 up, and on a fall below 1.
    fail_rows
        The least and the greatest ratio of the rows read, such as (0.5, 2).
    allow
        Kinds of finding that are not to fail, such as "vanished groups" or "new categories in user_agent".
    limit
        Limits on `b` alone, as in a job's `[[limit]]` tables: mappings of a `column`, a `quantile`, and
        a value that it must be `below` or `above`.

    Returns
    -------
    Comparison or ProfileComparison
        The second is for two profiles. `findings` has the proven changes, whose tests share one 5% risk
        of a false finding. `alarms` has the limits that are exceeded, and `failed` says if there are any.

    Examples
    --------
    >>> import numpy as np, scheffe
    >>> rng = np.random.default_rng(0)
    >>> before, after = scheffe.fit(rng.normal(0, 1, 50_000)), scheffe.fit(rng.normal(0.2, 1, 50_000))
    >>> change = scheffe.compare(before, after, fail_above=0.3)
    >>> change.differs, round(change.l1, 2), round(change.lower_bound, 1), change.failed
    (True, 0.16, 0.1, False)
    """
    first, second = (
        any_record_of(each, "compare", "For a known law, use `distance` or `evaluate`.") for each in (a, b)
    )
    given = {"fail_above": fail_above, "fail_ratio": fail_ratio, "fail_rows": fail_rows, "allow": allow}
    limits = checked(DriftLimits, given | {"quantiles": probabilities(quantiles).ravel().tolist()})
    absolute = [checked(QuantileLimit, each) for each in ([limit] if isinstance(limit, Mapping) else limit)]
    return judged(compare_records(first, second, limits.quantiles), limits, absolute, second)


def narrowed_pair(
    first: AnyRecord, second: AnyRecord, groups: Sequence[str], columns: Sequence[str]
) -> tuple[AnyRecord, AnyRecord]:
    """Two results for the groups and columns that a user typed. In profiles, one side may lack a column."""
    if (
        columns
        and isinstance(first, ProfileRecord)
        and isinstance(second, ProfileRecord)
        and is_profile(first)
        and is_profile(second)
    ):
        for name in columns:
            if name not in (known := first.tally.columns | second.tally.columns):
                raise InputError(f'Neither profile has a column "{name}". {suggest(name, known)}')
        first, second, columns = _with_only(first, columns), _with_only(second, columns), ()
    return derived.narrowed(first, groups, columns), derived.narrowed(second, groups, columns)


def _with_only(record: ProfileRecord, names: Sequence[str]) -> ProfileRecord:
    return replace(
        record, tally=record.tally.of_columns([name for name in record.tally.columns if name in names])
    )


def compare_records(
    first: AnyRecord, second: AnyRecord, levels: Sequence[float] = UPPER_QUANTILES
) -> Comparison | ProfileComparison:
    """Compare two records, watching the quantiles at `levels`. No limits are applied."""
    profiles = [each for each in (first, second) if isinstance(each, ProfileRecord) and not each.alone]
    if profiles and kind_of(first) != kind_of(second):
        example = 'profile["name"]' if any(map(is_profile, profiles)) else 'marginal("name")'
        raise InputError(
            f"One result is {kind_of(first)} and the other {kind_of(second)}. Choose a column, with "
            f"--column or as in {example}."
        )
    rows, notes = (_rows_read(first), _rows_read(second)), []
    first, second, pooled = comparable(first, second)
    if pooled:
        notes.append(f"The two have no value of {' or '.join(pooled)} in common, so those groups are pooled.")
    matching = matched_groups(first, second, ALPHA * _GROUPS)
    if not matching.pairs:
        notes.append("The two have no group in common, so no values are compared.")
    alpha = ALPHA * (1 - (_GROUPS if first.grouped else 0) - (_PAIRS if profiles else 0))
    found: Comparison | ProfileComparison
    if isinstance(first, ProfileRecord) and isinstance(second, ProfileRecord) and profiles:
        found = _profiles(first, second, matching.pairs, Terms(levels, alpha))
        if isinstance(first, JointRecord) and isinstance(second, JointRecord):
            found = _with_joint(found, first, second, matching.pairs)
    else:
        found = column_compared(first, second, matching.pairs, Terms(levels, alpha))
    return replace(
        found,
        findings=ranked([*matching.findings, *found.findings]),
        notes=[*notes, *found.notes],
        new_groups=matching.new,
        vanished_groups=matching.vanished,
        rows=rows,
    )


def comparable(first: AnyRecord, second: AnyRecord) -> tuple[AnyRecord, AnyRecord, list[str]]:
    """Make two results comparable: put their columns in one order, and pool keys where they share no group.

    Returns the two, and the names of the pooled keys.
    """
    if isinstance(first, Record) and isinstance(second, Record):
        second = derived.matched(first, second)
    if isinstance(first, JointRecord) and isinstance(second, JointRecord):
        return first, derived.matched_joint(first, second), []
    if not (pooled := passing_keys(first, second)):
        return first, second, pooled
    # It loads the estimators, which other comparisons do without.
    from scheffe.pipeline.merging import merge

    kept = [key.name for key in first.provenance.by if key.name not in pooled]
    return merge([("the first", lambda: first)], kept), merge([("the second", lambda: second)], kept), pooled


def _rows_read(record: AnyRecord) -> float:
    """The rows that a result read, usable or not. For a merge, the mean over its parts."""
    tally = rows_of(record)
    return float(tally.rows.sum() + tally.skipped.sum()) / record.provenance.parts


def _profiles(
    first: ProfileRecord, second: ProfileRecord, groups: Mapping[Label, Label], terms: Terms
) -> ProfileComparison:
    names = list(second.tally.columns | first.tally.columns)
    both = {
        name: (first.part(name), second.part(name))
        for name in names
        if name in first.tally.columns and name in second.tally.columns
    }
    numbers = {
        name: (a, b) for name, (a, b) in both.items() if isinstance(a, Record) and isinstance(b, Record)
    }
    chosen, advancing = expected_changes(first, second, both)
    columns = {}
    for done, name in enumerate(names):
        progress.listener()("compare", done, len(names))
        if name not in both:
            new = name in second.tally.columns
            words = "The column is new." if new else "The column has vanished."
            columns[name] = Comparison(
                findings=[Finding("new columns" if new else "vanished columns", words, 2.0)]
            )
        elif name in chosen:
            columns[name] = Comparison(
                notes=["It is not compared, since a filter or a folder chose its values."]
            )
        else:
            own = replace(terms, alpha=terms.alpha / len(both), advancing=name in advancing)
            columns[name] = column_compared(*both[name], groups, own)
    steady = [name for name in first.tally.ranks.names if name in both and name not in chosen]
    pairs = [
        _pair_change(pair, all(name in numbers for name in pair.columns))
        for pair in changed_pairs(first.tally.ranks.of_columns(steady), second.tally.ranks, ALPHA * _PAIRS)
        # A change in one column's ties or missing rows changes its tables too, by no more than its own size.
        if pair.l1 >= 2 * sum(_change_in_ties(columns[name]) for name in pair.columns)
    ]
    findings = [replace(each, column=name) for name, own in columns.items() for each in own.findings]
    findings += [
        Finding("dependence", each.words, each.l1, each.l1 >= _BROKEN, pair=each.columns) for each in pairs
    ]
    return ProfileComparison(columns, pairs, findings=findings)


def _with_joint(
    found: ProfileComparison, first: JointRecord, second: JointRecord, groups: Mapping[Label, Label]
) -> JointComparison:
    """Add each group's joint distance, which can show a change that no column and no pair does."""
    # They load compiled loops, which other comparisons do without.
    from scheffe.pipeline.execution.mapping import run_all
    from scheffe.pipeline.multivariate.distances import between_fits

    fits = {
        label: (first.joint[label], second.joint[own])
        for label, own in groups.items()
        if label in first.joint and own in second.joint
    }
    if any(each.kind == "type" for each in found.findings):
        return JointComparison(found.columns, found.pairs, Comparison(), findings=found.findings)
    each, findings = {}, list(found.findings)
    distances = run_all(
        [partial(between_fits, *own, max(_DRAWS // len(fits), _LEAST_DRAWS)) for own in fits.values()],
        "compare",
    )
    for (label, (a, b)), (l1, _) in zip(fits.items(), distances, strict=True):
        proven = max(
            (
                own.groups.get(label, own if label is None else Comparison()).lower_bound
                for own in found.columns.values()
            ),
            default=0.0,
        )
        beyond = l1 - _STATED_ERRORS * (a.error + b.error + l1.standard_error)
        own = []
        group = first.names[label] if first.grouped else None
        if beyond > proven:
            words = f"The joint distribution moved by an L1 distance of {l1:.2g}."
            own = [Finding("distribution", words, beyond, serious=False, group=group)]
            findings += own
        elif proven:
            own = [one for one in found.findings if one.group == group]
        noise = float(np.hypot(a.error, b.error))
        each[label] = Comparison(max(l1, proven), noise, max(proven, beyond), findings=own)
    surest = max(each.values(), key=lambda own: (own.lower_bound, own.l1), default=Comparison())
    return JointComparison(
        found.columns, found.pairs, replace(surest, groups=each if first.grouped else {}), findings=findings
    )


def _change_in_ties(column: Comparison) -> float:
    """The size of a column's largest change that is not one of its untied values, which ranks do not show."""
    fits = [fit for _, part in column.parts() for fit in part.fits]
    tied = max((fit.density.mass[~fit.density.axes[0].wide].max(initial=0) for fit in fits), default=1.0)
    return max(
        (min(each.size, 2 * tied) if each.kind == "distribution" else each.size for each in column.findings),
        default=0.0,
    )


def _pair_change(pair: Pair, ordered: bool) -> PairChange:
    words = f"The relation of {' and '.join(pair.columns)} changed: "
    if ordered and abs(pair.second - pair.first) > pair.l1 / 2:
        before, after = (f"{round(each, 2) + 0.0:.2f}" for each in (pair.first, pair.second))
        words += f"their rank correlation went from {before} to {after}."
    else:
        words += f"their table of ranks moved by an L1 distance of {pair.l1:.2g}."
    first, second = (pair.first, pair.second) if ordered else (None, None)
    return PairChange(pair.columns, pair.l1, first, second, words)
