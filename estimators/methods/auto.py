"""The default method: many candidates, and the minimum-distance rule to choose among them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.counting.gridded import Pool, counts_of
from scheffe.estimators.counting.lifetimes import product_limit
from scheffe.estimators.counting.outlasting import without_outlasting
from scheffe.estimators.counting.tally import Tally
from scheffe.estimators.counting.ties import Ties
from scheffe.estimators.fit import Fit
from scheffe.estimators.selection.choice import choose
from scheffe.estimators.selection.extension import Observed
from scheffe.estimators.selection.finishing import finished, finished_joint
from scheffe.estimators.selection.ridges import unresolved
from scheffe.estimators.selection.sample import Verdict
from scheffe.estimators.selection.strata import free_sample, stratified

FULL_SEARCHES = 20
"""With more groups than this, each gets the quick search."""
_COARSE = 1 / 8
"""A wide cell of a tally that holds over this share of its group's rows hides their shape."""
_TOO_WIDE = (
    "of the rows are in cells of the stored counts that are too wide to show their shape. "
    "Fit from the rows for that."
)
_THIN = (
    "The rows lie along a ridge that is thinner than the cells, so the estimate is too wide across it. Fit "
    "one column beside its difference from the other."
)
_NOTED = 0.1
"""A ridge gets that note if it adds this much error, and more than all else."""
_TAIL_ERROR, _NO_TAIL_ERROR = 0.5, 2
"""The L1 error for each unit of probability censored past the last value: with an upper tail, and without."""
_BEYOND = (
    "of the probability is past the last recorded value, where the rows are censored. `auto` and "
    "`parametric` extrapolate it, and other methods leave it at that value."
)
_FURTHEST = {"timestamp": 4e9, "duration": 9e9, "date": 1e6}
"""A tail of times stops where their types could no longer hold it."""
_TOO_FAR = (
    'of the rows are rounded, since "{}" has values too far apart for float64 to keep all their digits. '
    "Fit them apart, with `where` or `by`."
)


def is_quick(pool: Pool) -> bool:
    """With many groups, each gets fewer cells and fewer candidates."""
    return pool.groups > FULL_SEARCHES


def is_batched(tally: Tally, pool: Pool) -> bool:
    """Whether groups are smoothed many at a time, in compiled code."""
    plain = len(tally.columns) == 1 and not tally.row_filter.bounds[0].periodic and tally.lifetimes is None
    return is_quick(pool) and plain


def column_verdict(group: Tally, pool: Pool, seed: int, j: int) -> Verdict | None:
    """The estimate of one of a group's joint columns, among its rows that are on no atom."""
    sample = free_sample(counts_of(group, pool, seed), quick=False)
    return None if sample is None else replace(choose(sample.marginal(j), quick=False), candidate=None)


def auto(batch: Tally, pool: Pool, seed: int, columns: Sequence[Verdict] = ()) -> list[Fit]:
    """The estimate of each group in a batch. All must have rows.

    For a batch of one group, `columns` may give each column's own estimate, from `column_verdict`.
    """
    groups = range(len(batch.labels))
    if is_batched(batch, pool):
        # Its loops take seconds to compile, and most fits do not need them.
        from scheffe.estimators.selection.batches import fit_batch

        origins, own = np.unique(batch.origins[:, 0], return_index=True, return_inverse=True)[1:]
        bounds, ties = np.array([_bounds(batch, g, 0) for g in origins])[own].T, pool.ties(batch, 0)
        effects = np.array([batch.design_effect(g).selection for g in groups])
        observed = [_observed(batch, g, 0, ties.of_group(g), bounds[:, g]) for g in groups]
        fits = finished(*fit_batch(ties, bounds, effects, seed), observed, quick=True)
    else:
        fits = [_fit(batch.of_groups([g]), pool, seed, columns) for g in groups]
    return _with_unresolved([_with_errors(fit, batch, g) for g, fit in enumerate(fits)], batch)


def _fit(group: Tally, pool: Pool, seed: int, columns: Sequence[Verdict]) -> Fit:
    (group, beyond), quick = without_outlasting(group), is_quick(pool)
    counts = counts_of(group, pool, seed)
    fit = stratified(counts, partial(choose, columns=columns), quick)
    observed = [
        _observed(group, 0, j, pool.ties(group, j), _bounds(group, 0, j))._replace(beyond=beyond)
        for j in range(len(group.columns))
    ]
    if len(observed) > 1:
        thin = 0.0 if counts.grid.collinear else unresolved(fit.density)
        notes = (*fit.notes, _THIN) if thin > max(fit.error, _NOTED) else fit.notes
        fit = replace(fit, error=float(np.hypot(fit.error, thin)), notes=notes)
        return finished_joint(fit, counts.sums, observed, quick)
    return finished([fit], [counts.sums], observed, quick)[0]


def _bounds(tally: Tally, g: int, j: int) -> Floats:
    return np.asarray(tally.bounds_of(g)[:, j].clip(*tally.columns_of(g)[j].ends))


def _observed(tally: Tally, g: int, j: int, ties: Ties, bounds: Floats) -> Observed:
    """What the tails of group g's column j are fitted from.

    A column that has no value on one side of zero is taken to end there, unless it is a time.
    """
    (lower, upper), kind = bounds.tolist(), tally.columns[j].kind
    if not tally.origins[g, j] and kind not in ("timestamp", "date"):
        lower = max(lower, 0.0) if ties.cells.least[0] >= 0 else lower
        upper = min(upper, 0.0) if ties.cells.greatest[-1] <= 0 else upper
    furthest = _FURTHEST.get(kind, np.inf)
    limits = None if tally.row_filter.bounds[j].periodic else (max(lower, -furthest), min(upper, furthest))
    return Observed(ties, limits, tally.design_effect(g, [j]), np.zeros(3))


def _with_errors(fit: Fit, tally: Tally, g: int) -> Fit:
    """The fit, with what the rows' dependence, their censoring and following the counts add to its error."""
    effect, rows = tally.design_effect(g), float(tally.equal_rows[g])
    error, notes = effect.error(fit.error, rows), (*fit.notes, *effect.note(rows))
    if tally.lifetimes is not None:
        cells, _, beyond = product_limit(tally.lifetimes, g)
        if share := float(beyond[1] / cells.weights.sum()):
            error += share * (_TAIL_ERROR if fit.tails[0][1] else _NO_TAIL_ERROR)
            notes = (*notes, f"{_percent(share)} {_BEYOND}")
    error = min(float(np.hypot(error, fit.counted_error)), 2.0)
    return replace(fit, error=error, notes=notes)


def _with_unresolved(fits: list[Fit], batch: Tally) -> list[Fit]:
    """The fits, with a note and a larger error where the tally or the scale cannot tell many rows apart."""
    for j, (column, cells) in enumerate(zip(batch.columns, batch.marginals, strict=True)):
        scaled, totals = batch.scaled(j), np.repeat(cells.totals, cells.sizes)
        coarse = ~cells.single & (cells.rows > _COARSE * totals)
        equal = (scaled.least[1:] == scaled.least[:-1]) & scaled.single[1:] & (np.diff(cells.groups) == 0)
        equal &= scaled.single[:-1]
        rounded = np.append(equal, False) | np.append(False, equal)
        for hidden, note in ((coarse, _TOO_WIDE), (rounded, _TOO_FAR.format(column.name))):
            shares = cells.by_group(np.add, cells.rows * hidden / totals, 0.0)
            for g in np.flatnonzero(shares).tolist():
                notes = (*fits[g].notes, f"{_percent(shares[g])} {note}")
                fits[g] = replace(fits[g], error=min(fits[g].error + float(shares[g]), 2.0), notes=notes)
    return fits


def _percent(share: float) -> str:
    return f"{float(f'{100 * share:.2g}'):g}%"
