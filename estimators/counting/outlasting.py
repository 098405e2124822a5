"""The censored rows that outlast all others. The rows say how many they are, and nothing of their values."""

from dataclasses import replace

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.counting.lifetimes import product_limit
from scheffe.estimators.counting.tally import Tally


def without_outlasting(group: Tally) -> tuple[Tally, Floats]:
    """Set aside the censored rows that are past the last recorded value, in a tally of one group.

    Returns the tally of the other rows, with that value as its upper bound, and the number, weight and
    squared weights of the rows set aside.
    """
    beyond = np.zeros(3) if group.lifetimes is None else product_limit(group.lifetimes, 0).beyond
    if not 0 < beyond[0] < group.rows[0]:
        return group, np.zeros(3)
    cells, (bounds,) = group.marginals[0], group.row_filter.bounds
    sums, last = cells.sums.copy(), (float(cells.greatest[-1]), float(cells.all_remainders[1, -1]))
    if np.array_equal(cells.ends, np.round(cells.ends)):
        # A whole number owns the half unit above it.
        last = (last[0] + 0.5, last[1])
    sums[:, -1] = np.maximum(sums[:, -1] - beyond, 0)
    row_filter = replace(group.row_filter, bounds=(bounds._replace(upper=last),))
    kept = replace(cells, sums=sums).where(sums[0] > 0)
    return replace(group, marginals=(kept,), row_filter=row_filter), beyond


def to_common_end(first: Tally, second: Tally) -> tuple[Tally, Tally]:
    """Two tallies of one group, capped at the first value past which either knows nothing."""
    ends = [
        float(each.marginals[0].greatest[-1])
        for each in (first, second)
        if each.lifetimes is not None and product_limit(each.lifetimes, 0).beyond[0]
    ]
    return (_capped(first, min(ends)), _capped(second, min(ends))) if ends else (first, second)


def _capped(group: Tally, end: float) -> Tally:
    (cells,) = group.marginals
    numbers = np.minimum(np.arange(len(cells)), np.searchsorted(cells.least, end))
    capped = replace(cells, ends=np.minimum(cells.ends, end)).joined(numbers, np.array([0, numbers[-1] + 1]))
    return replace(group, marginals=(capped,), lifetimes=None)
