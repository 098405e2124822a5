"""What people use today, each as a function from rows to a pdf.

A kernel peer takes its bandwidth from its own library. Its sum is then evaluated on a lattice that is much
finer than that bandwidth wherever there are rows, so no peer loses to a coarse grid on a heavy tail.
"""

import numpy as np
from KDEpy.bw_selection import improved_sheather_jones, silvermans_rule
from scipy import ndimage, signal, stats

REACH = 6  # bandwidths, past which the Gaussian kernel counts as 0


def gaussian_sum(rows, bandwidth, steps=16):
    """The Gaussian kernel estimate of one column, linearly binned at `steps` nodes a bandwidth."""
    rows = np.sort(rows)
    reach = REACH * steps
    # Rows out of each other's reach stay so when the gap between them is shortened, and the lattice is small.
    gaps = np.minimum(np.diff(rows) / bandwidth * steps, 2 * reach)
    places = reach + np.concatenate([[0], np.cumsum(gaps)])
    nodes = places.astype(np.int64)
    size = nodes[-1] + reach + 2
    counts = np.bincount(nodes, nodes + 1 - places, size) + np.bincount(nodes + 1, places - nodes, size)
    kernel = stats.norm.pdf(np.arange(-reach, reach + 1) / steps) / (bandwidth * len(rows))
    values = np.maximum(signal.oaconvolve(counts, kernel, mode="same"), 0)
    midpoints = (rows[1:] + rows[:-1]) / 2

    def pdf(x):
        nearest = np.searchsorted(midpoints, x)
        offsets = (x - rows[nearest]) / bandwidth * steps
        return np.where(
            np.abs(offsets) < reach, np.interp(places[nearest] + offsets, np.arange(size), values), 0
        )

    return pdf


def gaussian_kde(rows):
    """SciPy's default: Scott's rule on the standard deviation."""
    return gaussian_sum(rows, np.sqrt(stats.gaussian_kde(rows).covariance.item()))


def _standardised(rule, rows):
    scale = rows.std()
    return gaussian_sum(rows, scale * rule(((rows - rows.mean()) / scale)[:, None]))


def silverman(rows):
    """Silverman's rule as KDEpy has it, on the lesser of the standard deviation and the scaled IQR."""
    return _standardised(silvermans_rule, rows)


def isj(rows):
    """KDEpy's improved Sheather–Jones bandwidth. Raises ValueError where it finds no root."""
    with np.errstate(all="ignore"):
        return _standardised(improved_sheather_jones, rows)


def histogram(rows):
    """NumPy's histogram with `bins="auto"`."""
    return stats.rv_histogram(np.histogram(rows, "auto"), density=False).pdf


def scott(rows, steps=8, tail=1e-4):
    """SciPy's `gaussian_kde` of several columns: binned in the bulk, and summed directly in the tails."""
    exact = stats.gaussian_kde(rows.T)
    # In these coordinates the kernel is round, and `steps` nodes wide.
    whiten = steps * np.linalg.inv(np.linalg.cholesky(exact.covariance)).T
    places = rows @ whiten
    lower, upper = np.quantile(places, [tail, 1 - tail], axis=0)
    origin = lower - REACH * steps
    edges = [np.arange(a, b + REACH * steps) - 0.5 for a, b in zip(origin, upper, strict=True)]
    values = ndimage.gaussian_filter(np.histogramdd(places, edges)[0], steps, mode="constant", truncate=REACH)
    values *= np.linalg.det(whiten) / len(rows)

    def pdf(x):
        at = x @ whiten
        density = ndimage.map_coordinates(values, (at - origin).T, order=1)
        far = ((at < lower) | (at > upper)).any(axis=1)
        density[far] = exact(x[far].T)
        return density

    return pdf


ONE_COLUMN = {"gaussian_kde": gaussian_kde, "Silverman": silverman, "ISJ": isj, "histogram": histogram}
SEVERAL_COLUMNS = {"Scott": scott}
