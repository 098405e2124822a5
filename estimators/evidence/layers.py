"""Intervals for the expected shortfall, and for a layer's mean payment, E min((X − lower)₊, upper − lower).

Up to the tail's junction that is a mean of the rows, and past it an integral over each of the tail's draws.
"""

from collections.abc import Callable

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.evidence.intervals import ALPHA, Evidence
from scheffe.estimators.tail import DEPTHS, Tail

_LEVELS = [ALPHA / 2, 1 - ALPHA / 2]
_STEPS = 4
"""Each step between a tail's depths is integrated in so many parts."""


def layer_interval(evidence: Evidence, tail: Tail | None, lower: float, upper: float) -> tuple[float, float]:
    """A 95% interval for a layer's mean payment.

    The part up to the tail's junction is taken to be a gamma variable, and to err together
    with the tail's probability.
    """
    from scipy.special import gammaincinv

    table, effect = evidence.column, evidence.design_effects[evidence.kept[0]]
    if not (total := table.sums[1].sum()):
        return 0.0, upper - lower
    end = upper if tail is None else float(np.clip(tail.junction, lower, upper))
    least, most = table.enclosures[0].clip(lower, end) - lower
    paid = np.where(np.isfinite(most), (least + most) / 2, least)
    mean, paying = float(table.sums[1] @ paid / total), float(table.sums[1] @ (paid > 0) / total)
    variance = table.variance(paid) * float(effect.at(min(paying, 0.5)))

    def rows_part(levels: Floats, mean: float, variance: float) -> Floats:
        if not (variance > 0 and mean > 0):
            return np.full(len(levels), mean)
        return np.asarray(gammaincinv(mean**2 / variance, levels) * variance / mean)

    if tail is None:
        # The upper end allows for one more row that is paid the most (Fay and Feuer 1997).
        one = table.sums[2].sum() / total**2 * (paid.max() or upper - lower)
        if np.isinf(one) or np.isinf(most).any():
            return float(rows_part(np.array(_LEVELS), mean, variance)[0]), np.inf
        moments = (mean, variance), (mean + one, variance + one**2)
        ends = np.array([rows_part(np.array(_LEVELS), *own)[side] for side, own in enumerate(moments)])
    else:
        shares, values = tail.draws
        levels = (shares.argsort().argsort() + 0.5) / len(shares)
        beyond = shares * _mean(lambda x: x.clip(end, upper) - end, values) / evidence.share
        ends = np.quantile(rows_part(levels, mean, variance) + beyond, _LEVELS, method="inverted_cdf")
    return float(ends[0]), float(min(ends[1], upper - lower))


def shortfall_interval(evidence: Evidence, tail: Tail | None, p: float) -> tuple[float, float]:
    """A 95% interval for the mean of the values above the p-quantile."""
    if tail is not None and (beyond := (1 - p) * evidence.share) < tail.share / 2:
        shares, values = tail.draws
        starts = np.log(shares / beyond).clip(0, DEPTHS[-2])
        low, high = np.quantile(_mean(lambda x: x, values, starts), _LEVELS, method="inverted_cdf")
        return float(low), float(high)
    if not evidence.column.sums[1].sum():
        return -np.inf, np.inf
    start, table = evidence.counted_quantile(p)[0], evidence.column
    (least, greatest), weights = table.enclosures[0], table.sums[1]
    if not np.isfinite(start) or not (above := float(weights @ (greatest > start) / weights.sum())):
        return evidence.quantile(p)[:2]
    # Unless the quantile is a tied value, the share above it is 1 − p.
    tied = np.any((least == start) & (greatest == start) & (table.sums[0] > 1))
    low, high = start + np.array(layer_interval(evidence, tail, start, np.inf)) / (above if tied else 1 - p)
    return float(low), float(high)


def _mean(function: Callable[[Floats], Floats], values: Floats, starts: Floats | float = 0.0) -> Floats:
    """For each of a tail's draws, the mean of a function of the values that are past some depth."""
    parts = (np.arange(_STEPS) + 0.5) / _STEPS
    depths, x = ((each[..., :-1, None] + np.diff(each)[..., None] * parts) for each in (DEPTHS, values))
    widths = np.repeat(np.diff(DEPTHS) / _STEPS, _STEPS)
    past = ((depths.ravel() - np.reshape(starts, (-1, 1))) / widths + 0.5).clip(0, 1)
    weights = np.exp(-depths.ravel()) * widths * past
    return np.asarray((weights * function(x.reshape(len(x), -1))).sum(axis=1) / weights.sum(axis=1))
