"""Slow, obvious twins of the fast routines, and samples with no randomness in them."""

from itertools import product

import numpy as np
from scipy import stats


def q(n):
    """Evenly spread probabilities."""
    return (np.arange(n) + 0.5) / n


def z(n):
    """Evenly spread normal values."""
    return stats.norm.ppf(q(n))


def cells(axis, values):
    """Each value's cell: its own point if it has one, or else the wide cell that starts at or below it."""
    points = {axis.lower[cell]: cell for cell in np.flatnonzero(~axis.wide)}
    wide = np.flatnonzero(axis.wide)
    places = np.searchsorted(axis.lower[wide], values, side="right") - 1
    return np.array([points[x] if x in points else wide[i] for x, i in zip(values, places, strict=True)])


def counts(axes, rows, weights=None):
    """The rows, of shape (n, columns), or their weights, in each cell."""
    table = np.zeros([len(axis) for axis in axes])
    index = tuple(cells(axis, x) for axis, x in zip(axes, rows.T, strict=True))
    np.add.at(table, index, 1 if weights is None else weights)
    return table


def probability(axes, mass, lower, upper):
    """P(lower < X ≤ upper), cell by cell, for a density that is flat within cells."""

    def share(axis, cell, low, high):
        start, end = axis.lower[cell], axis.upper[cell]
        if start == end:
            return float(low < start <= high)
        return max(min(high, end) - max(low, start), 0) / (end - start)

    return sum(
        mass[at] * np.prod([share(*each) for each in zip(axes, at, lower, upper, strict=True)])
        for at in product(*map(range, mass.shape))
    )


def counted_cdf(values, at):
    """The share of the values at or below each point."""
    return np.searchsorted(np.sort(values), at, side="right") / len(values)


def l1(estimate, law, low, high):
    """∫|estimate − law| over a range, by the midpoint rule."""
    x = low + (high - low) * q(20_000)
    return np.abs(estimate.pdf(x) - law.pdf(x)).mean() * (high - low)


def humps(heights, depth=0.05):
    """The number of peaks that stand out by a share of the greatest height."""
    from scipy.signal import find_peaks

    return len(find_peaks(np.r_[0, heights, 0], prominence=depth * np.max(heights))[0])
