"""One group's values in two results, side by side: numbers or times, or text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from scheffe.estimators.alignment import Alignment, aligned
from scheffe.estimators.arrays import Flags, Floats
from scheffe.estimators.column import Column
from scheffe.estimators.counting.gridded import Pool, counts_of
from scheffe.estimators.counting.outlasting import to_common_end
from scheffe.estimators.counting.spellings import respelled
from scheffe.estimators.density import Density
from scheffe.estimators.distances import between
from scheffe.estimators.errors import InputError
from scheffe.estimators.evidence import categories
from scheffe.estimators.evidence.counts import column_table
from scheffe.estimators.evidence.intervals import Interval, ratio
from scheffe.estimators.evidence.moves import moves
from scheffe.estimators.evidence.rare import Counted, Rare, changes_in_advancing, rare_changes
from scheffe.estimators.evidence.shares import JUMP, changes
from scheffe.estimators.evidence.witness import Side, lower_bound
from scheffe.estimators.fit import Fit
from scheffe.estimators.profiles.categories import CategoryTally
from scheffe.pipeline import derived
from scheffe.pipeline.analysis.comparison import Comparison, Move, QuantileRatio
from scheffe.pipeline.analysis.findings import Finding, Kind, listed, went
from scheffe.pipeline.display.text import percent, quoted
from scheffe.storage.record import Record

_MOST_LABELS = 5
"""The labels whose moves are put in words."""
_HORIZONS = {"date": 5 * 365.0, "timestamp": 5 * 365 * 86_400.0}
"""A time that moves on by itself does not get five years past its baseline."""
DISTANCE, RARE_SETS, ZEROS, LEFT_OUT = 1 / 2, 1 / 4, 1 / 8, 1 / 8
"""The parts of one group's alpha that go to each kind of test."""


@dataclass(frozen=True)
class Terms:
    """How one column is compared."""

    levels: Sequence[float]
    """The quantiles to watch."""
    alpha: float
    advancing: bool = False
    """Whether it moves up by itself, as a clock does, so that higher values are no change."""


def numbers_compared(first: Record, second: Record, terms: Terms) -> Comparison:
    """Compare the numbers or times of two results that have the same columns and no groups."""
    if first.condition is not None or second.condition is not None:
        raise InputError(
            "An estimate derived by a condition has no counts to compare. "
            "Use `distance`, or fit with `where`."
        )
    if first.tally.lifetimes or second.tally.lifetimes:
        one, other = to_common_end(first.tally, second.tally)
        first, second = first.derived(tally=one), second.derived(tally=other)
    a, columns = first.fits[None], first.columns
    b = aligned(second.fits[None], second.columns, columns, a.density.axes)
    noise = min(float(np.hypot(a.smooth_error, b.smooth_error)), 2.0)
    l1 = between(a.density, b.density)
    if terms.advancing:
        horizon = _HORIZONS.get(columns[0].kind, np.inf)
        tails = changes_in_advancing(*counted_cells(first, second), horizon, terms.alpha * RARE_SETS)
        findings = [_rare_finding(columns[0], each) for each in tails]
        return Comparison(l1, noise, fits=(a, b), scales=columns, findings=findings)
    bound, variance = _lower_bound(first, second, terms.alpha * DISTANCE)
    boxes = moves(a.density, b.density, variance) if bound else []
    regions = [
        _move(columns, *box, a.density.probability(*box), b.density.probability(*box)) for box in boxes
    ]
    regions.sort(key=lambda move: (-round(abs(move.change), 9), -move.change))
    if l1 < bound:
        # Smoothing hides a move that is finer than the rounding, as when every price rises by a cent.
        l1 = max(
            between(Density(a.density.axes, a.density.mass), Density(b.density.axes, b.density.mass)), bound
        )
    findings, quantiles, alpha = [], [], terms.alpha / len(columns)
    for j, column in enumerate(columns):
        pair = derived.marginal(first, [j]), derived.marginal(second, [j])
        quantiles += [_quantile_ratio(*pair, p, terms.alpha) for p in terms.levels]
        atoms = np.array([x for fit in (a, b) for x in fit.density.atoms(j)])
        rare = rare_changes(*counted_cells(*pair), atoms, bound, alpha * RARE_SETS)
        findings += [_rare_finding(column, each) for each in rare]
        findings += _at_zero(*pair, terms.levels, alpha * ZEROS)
    if bound:
        findings.append(_distance_finding(l1, bound, [*_scaling(columns, a, b), *map(str, regions)][:1]))
    return Comparison(l1, noise, bound, regions, quantiles, fits=(a, b), scales=columns, findings=findings)


def _lower_bound(first: Record, second: Record, alpha: float) -> tuple[float, float]:
    """The bound on the L1 distance, and the sum of one over each side's effective rows."""
    mine, theirs = (
        counts_of(each.tally, Pool.of(each.tally), each.settings.get("seed", 0)) for each in (first, second)
    )
    moved = Alignment.of(theirs.grid.axes, second.columns, first.columns, mine.grid.axes)
    one = Side(mine.grid.axes, mine.grid.enclosures, mine.folds, mine.effective_rows)
    enclosures = moved.enclosures(theirs.grid.enclosures, theirs.grid.axes)
    other = Side(moved.axes, enclosures, moved.sums(theirs.folds), theirs.effective_rows)
    return lower_bound(one, other, alpha), 1 / mine.effective_rows + 1 / theirs.effective_rows


def counted_cells(first: Record, second: Record) -> tuple[Counted, Counted]:
    """The cells of two results of one column, on the first's scale and in its spelling."""
    tallies = [replace(each.tally, origins=first.tally.origins) for each in (first, second)]
    one, other = (
        Counted.of(table.enclosures[0], table.sums, tally.design_effect(0))
        for tally in tallies
        for table in [column_table(tally, 0)]
    )
    if first.columns[0].spelled and second.columns[0].spelled:
        single, values, ends = other.ends[0] == other.ends[1], other.values, other.ends.copy()
        ends[:, single] = respelled(values, one.values)[np.searchsorted(values, ends[0, single])]
        other = other._replace(ends=ends)
    return one, other


def _distance_finding(l1: float, bound: float, details: Sequence[str]) -> Finding:
    words = f"The distribution moved, by an L1 distance of {l1:.2g} (at least {bound:.2g})."
    return Finding("distribution", " ".join([words, *details]), bound, serious=False)


def _scaling(columns: Sequence[Column], first: Fit, second: Fit) -> Iterator[str]:
    """Words for a change of unit: if every quantile was multiplied by about the same."""
    if len(columns) > 1 or columns[0].origin or columns[0].kind in ("timestamp", "date"):
        return
    before, after = (fit.density.quantile(np.linspace(0.05, 0.95, 10)) for fit in (first, second))
    if (clear := np.abs(before) > np.abs(before).max() / 20).sum() > 1:
        factor = np.median(ratios := after[clear] / before[clear])
        if np.ptp(ratios) < abs(factor) / 5 and not 1 / JUMP < factor < JUMP:
            rough = float(f"{factor:.2g}")
            yield f"Its values are about {rough:,g} times what they were, as if the unit changed."


def _rare_finding(column: Column, rare: Rare) -> Finding:
    share = f"The share with {column.name} {rare.place} {column.text(rare.value)}"
    words, size = f"{share} {went(rare.before, rare.after)}.", 2 * abs(rare.after - rare.before)
    if rare.place == "at":
        return Finding("rare values", words, size, rare.large)
    return Finding("tails", words, size, rare.large, tail=rare.place)


def _at_zero(first: Record, second: Record, levels: Sequence[float], alpha: float) -> list[Finding]:
    """The first quantile that left zero, or went to it. No ratio can show that."""
    column = first.columns[0]
    if column.kind in ("timestamp", "date") or column.origin or second.columns[0].origin:
        return []
    for p in levels:
        values = [each.evidence.counted_quantile(p)[0] for each in (first, second)]
        if values.count(0) == 1:
            one, other = (each.evidence.quantile(p, alpha / len(levels) / 2) for each in (first, second))
            if one.high < other.low or other.high < one.low:
                shares = [each.fits[None].density.cdf(np.zeros((1, 1)))[0] for each in (first, second)]
                words = (
                    f"The {p:g} quantile of {column.name} went from {' to '.join(map(column.text, values))}."
                )
                return [Finding("quantile at zero", words, 2 * float(abs(shares[1] - shares[0])))]
    return []


def _move(columns: Sequence[Column], lower: Floats, upper: Floats, first: float, second: float) -> Move:
    """A box whose probability went from `first` to `second`, with its description."""
    places = []
    for column, low, high in zip(columns, lower, upper, strict=True):
        if np.isfinite(low) and np.isfinite(high):
            single = high == np.nextafter(low, np.inf) or (high == low + 1 and high.is_integer())
            places.append(
                f"{column.name} at {column.text(high)}"
                if single
                else f"{column.name} above {column.text(low)} and up to {column.text(high)}"
            )
        elif np.isfinite(low) or np.isfinite(high):
            side, end = ("above", low) if np.isfinite(low) else ("up to", high)
            places.append(f"{column.name} {side} {column.text(end)}")
    ends = [
        [c.plain(x) if np.isfinite(x) else None for c, x in zip(columns, end, strict=True)]
        for end in (lower, upper)
    ]
    low, high = (end[0] if len(columns) == 1 else end for end in ends)
    words = f"The share with {' and '.join(places)} {went(first, second)}."
    return Move(low, high, first, second, second - first, words)


def _quantile_ratio(first: Record, second: Record, p: float, alpha: float) -> QuantileRatio:
    """The ratio of two results' p-quantiles. They are counted, since a smooth tail can pass the rows."""
    counted, plain, around = [], [], []
    for each in (first, second):
        (column,), (value, least, greatest) = each.columns, each.evidence.counted_quantile(p)
        plain.append(column.plain(round(value) if column.kind == "integer" and value != least else value))
        counted.append(np.add([value, least, greatest], float(column.origin)))
        low, high, rows = each.evidence.quantile(p, alpha)
        around.append(Interval(low + column.origin, high + column.origin, rows))
    (a, a_least, a_greatest), (b, b_least, b_greatest), (one, other) = *counted, around
    none = QuantileRatio(first.columns[0].name, p, plain[0], plain[1], None, None, None)
    if column.kind in ("timestamp", "date"):
        return none
    if (found := ratio(a, one, b, other)) is None:
        # One is not positive, and only the ends of the two intervals bound the ratio.
        return replace(
            none,
            ratio=0.0 if a > 0 == b else None,
            low=other.low / one.high if other.low > 0 < one.high < np.inf else None,
            high=max(other.high, 0) / one.low if one.low > 0 and other.high < np.inf else None,
            crossed=int(one.high <= 0 < other.low) - int(other.high <= 0 < one.low),
        )
    low = min(found[1], max(b_least, 0) / a_greatest)
    high = max(found[2], b_greatest / a_least if a_least > 0 else np.inf)
    return replace(
        none, ratio=float(found[0]), low=float(low), high=float(high) if np.isfinite(high) else None
    )


def text_compared(first: CategoryTally, second: CategoryTally, alpha: float) -> Comparison:
    """Compare the labels of two tallies of text, which have one group each."""
    # The labels of a column that is an identifier on other days are not for a log or a page.
    second = second.anonymous() if categories.is_unique(first) and not second.identifier else second
    both = categories.Matched.of(first, second)
    one, other = both.shares(0), both.shares(1)
    found = changes(one, other, alpha * (RARE_SETS + ZEROS))
    bound = both.lower_bound(alpha * DISTANCE)
    new, vanished = found.proven & (one.most == 0), found.proven & (other.most == 0)

    def largest(wanted: Flags) -> list[int]:
        index = np.flatnonzero(wanted)
        return list(index[np.argsort(-found.size[index], kind="stable")])

    def move(k: int) -> Move:
        name, before, after = both.name(k), float(found.before[k]), float(found.after[k])
        bounded = " or further" if one.least[k] < one.most[k] or other.least[k] < other.most[k] else ""
        words = f"The share of {quoted(name)} {went(before, after)}{bounded}."
        return Move(name, name, before, after, after - before, words)

    def absent(kind: Kind, words: str, wanted: Flags) -> list[Finding]:
        shares = [(both.name(k), float(found.size[k])) for k in largest(wanted)]
        return (
            [Finding(kind, f"{words}: {listed(shares)}.", 2 * float(found.size[wanted].sum()))]
            if shares
            else []
        )

    findings = [
        *absent("new categories", "New categories", new),
        *absent("vanished categories", "Vanished categories", vanished),
    ]
    others, jumped = found.proven & ~new & ~vanished, found.rare & found.by_factor(JUMP)
    rare = [*largest(others & jumped), *(() if bound else largest(others & ~jumped))][:_MOST_LABELS]
    findings += [
        Finding("rare values", move(k).words, 2 * float(found.size[k]), bool(jumped[k])) for k in rare
    ]
    regions = [move(k) for k in largest(found.proven)[:_MOST_LABELS]]
    l1 = max(both.distance(), bound)
    if bound:
        findings.append(_distance_finding(l1, bound, [str(each) for each in regions[:1]]))
    if categories.has_new_repeats(first, second):
        before, after = (each.distinct[0] / each.totals[0, 0] for each in (first, second))
        words = f"Its values repeat: the share of distinct ones {went(before, after)}."
        findings.append(Finding("duplicates", words, 2 * float(before - after)))
    elif share := categories.new_common_value(first, second):
        findings.append(Finding("duplicates", f"One value now has {percent(share)} of the rows.", 2 * share))
    return Comparison(
        l1,
        min(float(np.hypot(categories.l1_error(first, 0), categories.l1_error(second, 0))), 2.0),
        bound,
        regions,
        new_categories=[both.name(k) for k in largest(new)],
        vanished_categories=[both.name(k) for k in largest(vanished)],
        findings=findings,
    )
