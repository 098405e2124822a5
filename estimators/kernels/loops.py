"""The compiled loops that reduce a chunk to kernel partial sums, and those that finish them."""

import numpy as np
from numpy.typing import NDArray

from scheffe.estimators.arrays import Flags, Floats, Ints
from scheffe.estimators.compiling import compiled

_MOST_OFFSET = 4.0
"""A row's distance from its piece's start is capped at this many bandwidths, so its cube is finite."""


@compiled()
def add_powers(
    pieces: NDArray[np.int32], values: Floats, weights: Floats | None, cuts: Floats, h: float, sums: Floats
) -> None:
    """Add 1, t, t² and t³ to each row's piece, where t is its distance from the piece's start, over h."""
    for i in range(len(values)):
        piece = np.uint32(pieces[i])
        t = min((values[i] - cuts[piece]) / h, _MOST_OFFSET)
        w = 1.0 if weights is None else weights[i]
        sums[piece, 0] += w
        sums[piece, 1] += w * t
        sums[piece, 2] += w * t * t
        sums[piece, 3] += w * t * t * t


@compiled()
def window_sums(points: Floats, windows: Ints, cuts: Floats, h: float, sums: Floats, p: Floats) -> Floats:
    """Σ P(|x − X|/h) over the rows in each point's window, below x and from x up, for a cubic P.

    A window is three indices into the cuts. Within a piece, Taylor's formula about its start is exact.
    """
    totals = np.zeros((2, len(points)))
    for i in range(len(points)):
        for side in range(2):
            sign = 2.0 * side - 1.0
            for piece in range(windows[side, i], windows[side + 1, i]):
                a = sign * (cuts[piece] - points[i]) / h
                totals[side, i] += (
                    (p[0] + a * (p[1] + a * (p[2] + a * p[3]))) * sums[piece, 0]
                    + sign * (p[1] + a * (2 * p[2] + 3 * a * p[3])) * sums[piece, 1]
                    + (p[2] + 3 * a * p[3]) * sums[piece, 2]
                    + sign * p[3] * sums[piece, 3]
                )
    return totals


@compiled()
def scatter(
    values: Floats, weights: Floats, marks: Floats, binned: Flags, reaches: Floats, cdf: Floats, sums: Floats
) -> None:
    """Add each row's product of shares along up to three axes. `values` has a line for each of the last axes.

    Along a binned axis the marks are even nodes, and the shares are cubic interpolation's weights on four of
    them. Along any other they are edges, and the shares are the kernel's masses, from a table of its `cdf`.
    """
    columns, steps = len(values), len(cdf) - 2
    first, count = np.zeros(3, np.int64), np.ones(3, np.int64)
    shares = np.ones((3, marks.shape[1]))
    for i in range(values.shape[1]):
        for j in range(columns):
            k, x = 3 - columns + j, values[j, i]
            size = sums.shape[k]
            if binned[j]:
                at = (x - marks[j, 0]) / (marks[j, size - 1] - marks[j, 0]) * (size - 1)
                first[k], count[k] = min(max(int(at) - 1, 0), size - 4), 4
                t = at - first[k] - 1
                shares[k, 0], shares[k, 1] = -t * (t - 1) * (t - 2) / 6, (t + 1) * (t - 1) * (t - 2) / 2
                shares[k, 2], shares[k, 3] = -(t + 1) * t * (t - 2) / 2, (t + 1) * t * (t - 1) / 6
                continue
            first[k] = min(max(np.searchsorted(marks[j, : size + 1], x - reaches[j]) - 1, 0), size - 1)
            count[k], passed, scale = 0, 0.0, steps / (2 * reaches[j])
            while first[k] + count[k] < size and passed < 1.0:
                at = min(max((marks[j, first[k] + count[k] + 1] - x) * scale + steps / 2, 0.0), steps)
                reached = cdf[int(at)] + (at - int(at)) * (cdf[int(at) + 1] - cdf[int(at)])
                shares[k, count[k]] = reached - (shares[k, -1] if count[k] else 0.0)
                shares[k, -1], passed = reached, at / steps
                count[k] += 1
        for a in range(count[0]):
            for b in range(count[1]):
                w = weights[i] * shares[0, a] * shares[1, b]
                line = sums[first[0] + a, first[1] + b, first[2] : first[2] + count[2]]
                for c in range(len(line)):
                    line[c] += w * shares[2, c]
