"""The least concave majorant of a cdf, and the test of a decreasing shape that it gives."""

import numpy as np
from numba import njit
from scipy.optimize import isotonic_regression

from scheffe.estimators.arrays import Floats
from scheffe.estimators.compiling import compiled
from scheffe.estimators.fit import ShapeCheck
from scheffe.estimators.selection.sample import Sample

_CRITICAL = 1.46
"""√n·max(majorant − cdf) passes this in 5% of uniform samples, which are the worst case."""
_MOST_SLABS, _SLAB_ROWS = 16, 100
"""A column is tested within at most this many slabs of the others, of about this many rows or more."""


def majorant(x: Floats, passed: Floats) -> tuple[Floats, Floats]:
    """The vertices of the least concave majorant of some points, whose x never falls."""
    last = np.append(np.diff(x) > 0, True)
    x, passed = x[last], passed[last]
    if len(x) < 3:
        return x, passed
    widths = np.diff(x)
    with np.errstate(over="ignore"):
        slopes = np.minimum(np.diff(passed) / widths, 1e300)
    blocks = isotonic_regression(slopes, weights=widths, increasing=False).blocks
    x, passed = x[blocks], passed[blocks]
    # Three points in a line, as rounded values often are, may differ by a rounding error.
    slopes = np.diff(passed) / np.diff(x)
    corner = np.concatenate([[True], slopes[1:] < slopes[:-1] * (1 - 1e-12), [True]])
    return x[corner], passed[corner]


@compiled(error_model="numpy")
def _gap(edges: Floats, mass: Floats) -> float:
    """The greatest distance from the cdf of some masses up to its least concave majorant."""
    passed, vertices, last, gap = np.zeros(len(edges)), np.zeros(len(edges), np.int64), 0, 0.0
    for i in range(1, len(edges)):
        passed[i] = passed[i - 1] + mass[i - 1]
        while last and _depth(edges, passed, vertices[last - 1], vertices[last], i) >= 0:
            last -= 1
        last += 1
        vertices[last] = i
    for k in range(last):
        for i in range(vertices[k] + 1, vertices[k + 1]):
            gap = max(gap, _depth(edges, passed, vertices[k], i, vertices[k + 1]))
    return float(gap / passed[-1])


@njit(inline="always")
def _depth(x: Floats, y: Floats, first: int, middle: int, last: int) -> float:
    """How far a point is below the chord between two others."""
    return float(y[first] + (x[middle] - x[first]) / (x[last] - x[first]) * (y[last] - y[first]) - y[middle])


def shape_check(sample: Sample) -> ShapeCheck:
    """How far the rows' cdf is from a concave one, beside how far noise alone takes it in 95% of samples.

    With several columns, each is tested over all the rows and within slabs of the others, sharing the 5%, and
    the worst is reported. With one, `decreasing_from` is the first edge whose tail passes.
    """
    d, tests = sample.dimension, []
    parts = max(int(min(_MOST_SLABS, sample.rows / _SLAB_ROWS) ** (1 / max(d - 1, 1))), 1)
    for j in range(d):
        slabs = sample.mass
        for k in (k for k in range(d) if k != j):
            cuts = np.searchsorted(sample.cumulative[k], np.arange(1, parts) / parts)
            slabs = np.add.reduceat(slabs, np.union1d(0, np.minimum(cuts, slabs.shape[k] - 1)), axis=k)
        lines = np.moveaxis(slabs, j, -1).reshape(-1, slabs.shape[j])
        for line in [lines.sum(axis=0), *(lines if len(lines) > 1 else ())]:
            if line.any():
                tests.append((_gap(sample.edges[j], line.copy()), line.sum() * sample.rows, j))
    # The statistic's tail falls a little more slowly than exp(−2t²).
    critical = np.sqrt(_CRITICAL**2 + 0.55 * np.log(len(tests)))
    distance, rows, column = max(tests, key=lambda test: test[0] * np.sqrt(test[1]))
    noise = float(critical / np.sqrt(rows))
    found: ShapeCheck = {"distance": distance, "noise": noise, "flagged": distance > noise, "column": column}
    if d == 1:
        (edges,), (passed,) = sample.edges, sample.cumulative
        starts = np.union1d(0, np.minimum(np.searchsorted(passed, np.linspace(0, 1, 201)), len(edges) - 2))
        for start in starts:
            share = sample.mass[start:].sum()
            if (
                not share
                or _gap(edges[start:], sample.mass[start:]) * np.sqrt(share * sample.rows) <= _CRITICAL
            ):
                break
        found["decreasing_from"] = float(edges[start])
    return found
