"""Slow, obvious twins of the fast routines, and samples with no randomness in them."""

from itertools import product

import numpy as np
from scipy import integrate, signal, special, stats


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


KERNELS = {
    "box": lambda u: 1.0 * (np.abs(u) <= 0.5),
    "triangular": lambda u: np.maximum(1 - np.abs(u), 0),
    "epanechnikov": lambda u: 0.75 * np.maximum(1 - u**2, 0),
    "gaussian": stats.norm.pdf,
    "order4": lambda u: (9 - 15 * u**2) / 8 * (np.abs(u) <= 1),
    "flat-top": lambda u: 1.5 / np.pi * np.sinc(u / 2 / np.pi) * np.sinc(1.5 * u / np.pi),
}


def kernel_sum(name, h, rows, at):
    return KERNELS[name]((at[:, None] - rows) / h).mean(axis=1) / h


def kernel_cdf(name, u):
    """∫K up to u, by hand or, for the flat-top kernel, numerically."""
    if name == "flat-top":
        fine = np.linspace(0, np.abs(u).max() + 1, 400_001)
        passed = integrate.cumulative_simpson(KERNELS[name](fine), x=fine, initial=0)
        return 0.5 + np.sign(u) * np.interp(np.abs(u), fine, passed)
    v = np.clip(u, -1, 1)
    return {
        "box": lambda: np.clip(u + 0.5, 0, 1),
        "triangular": lambda: 0.5 + v - v * np.abs(v) / 2,
        "epanechnikov": lambda: 0.5 + 0.75 * v - v**3 / 4,
        "gaussian": lambda: special.ndtr(u),
        "order4": lambda: 0.5 + (9 * v - 5 * v**3) / 8,
    }[name]()


def kernel_masses(name, h, rows, axes, weights=None):
    """A product kernel estimate's integral over each cell, clipped and rescaled. Rows are (n, columns)."""
    shares = [
        np.diff(kernel_cdf(name, (axis.edges - x[:, None]) / width))
        for axis, x, width in zip(axes, rows.T, np.broadcast_to(h, len(axes)), strict=True)
    ]
    letters = "abc"[: len(axes)]
    weights = np.ones(len(rows)) if weights is None else weights
    mass = np.einsum(
        f"n,{','.join('n' + each for each in letters)}->{letters}", weights, *shares, optimize=True
    )
    return np.maximum(mass, 0) / np.maximum(mass, 0).sum()


def grenander(values, weights, origin):
    """The knots of the least concave majorant, and the masses between them, by a sort and a scan."""
    x, index = np.unique(np.append(values, origin), return_inverse=True)
    passed = np.cumsum(np.bincount(index, np.append(weights, 0)))
    hull = []
    for point in zip(x.tolist(), passed.tolist(), strict=True):
        while len(hull) > 1:
            (x0, y0), (x1, y1) = hull[-2:]
            if (y1 - y0) * (point[0] - x1) > (point[1] - y1) * (x1 - x0) * (1 + 1e-12):
                break
            hull.pop()
        hull.append(point)
    return [x for x, _ in hull], np.diff([y for _, y in hull]) / passed[-1]


def cells_of(result):
    """A one-column result's tally, as an array that is equal for equal tallies."""
    (cells,) = result.record.tally.marginals
    return np.vstack([cells.groups, cells.ends, cells.sums])


def autoregression(rho, rows, seed):
    """A stationary AR(1) series of standard normal values."""
    noise = np.random.default_rng(seed).normal(size=rows)
    noise[1:] *= np.sqrt(1 - rho**2)
    return signal.lfilter([1], [1, -rho], noise)


def kaplan_meier(values, censored, x, thresholds=None):
    """P(X > x), one event time after another."""
    values, events = np.asarray(values), ~np.asarray(censored, dtype=bool)
    entered = np.full(len(values), -np.inf) if thresholds is None else thresholds
    times = np.unique(values[events & (values <= x)])
    return np.prod(
        [1 - np.sum(events & (values == t)) / np.sum((values >= t) & (entered <= t)) for t in times]
    )


def standard_error(share, rows):
    """That of a counted share. On a smooth column, probabilities may be this far from counting."""
    return (share * (1 - share) / rows) ** 0.5
