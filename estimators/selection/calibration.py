"""Probabilities that keep close to the counts, where L1 would hardly notice a smooth curve straying.

A few hundred rows far out in a tail weigh nothing in L1, yet they set a high quantile. So the masses are
scaled, stretch by stretch and no more than it takes, until their cdf is everywhere within a band around the
counted one. The band is inside the 95% intervals.
"""

import numpy as np

from scheffe.estimators.arrays import Flags, Floats
from scheffe.estimators.compiling import compiled

_STANDARD_ERRORS, _SPARE_ROWS = 1.8, 0.75
"""The band's half width on the arcsine scale, and the rows that it allows beyond that."""
_LEAST_SHARE = 0.03
"""Of the counted share past any value, the masses keep at least this much there."""
_TAIL, _TAIL_ROWS, _TAIL_STANDARD_ERRORS = 0.025, 20, 0.1
"""In the outer 2.5%, wherever 20 rows lie beyond, the band is a tenth of a standard error. Smoothing gains
little there, and users hold the answer against an exact count."""
_HEAP_ROWS, _HEAP_SAMPLE = 2.5, 500
"""In a rounded column so few are enough, since they may be a heap that no curve follows. In a smaller sample
than the second, they are still in the body."""
_FLOOR = 1e-9
"""The counts' share in the masses to be scaled, which shapes a stretch that the curve left empty."""


@compiled()
def _reach(share: float, rows: float, errors: float, spare: float) -> float:
    """The top of the band around a share."""
    angle = np.arcsin(np.sqrt(min(share + spare * (1 - share) / rows, 1.0))) + errors / (2 * np.sqrt(rows))
    return float(min(np.sin(min(angle, np.pi / 2)) ** 2, 1 - _LEAST_SHARE * (1 - share)))


@compiled()
def calibrated(mass: Floats, counted: Floats, squares: Floats, atom: Flags, rounded: bool) -> Floats:
    """The masses of one column's cells, or the same array if they need no change. Atoms stay as they are.

    `squares` has the sums of the rows' squared shares. The cdf is pulled taut within the band: it is pinned
    to the band where it is furthest outside, and so on to each side of that.
    """
    cells, all_squares, passed, square, free, held = len(mass), 0.0, 0.0, 0.0, 0.0, 0.0
    for each in squares:
        all_squares += each
    low, high, curve, pinned = (
        np.zeros(cells + 1),
        np.zeros(cells + 1),
        np.zeros(cells + 1),
        np.zeros(cells + 1),
    )
    for i in range(cells):
        passed, square = min(passed + counted[i], 1.0), square + squares[i]
        if not atom[i]:
            free, held = free + counted[i], held + mass[i] + _FLOOR * counted[i]
        variance, rarer = (
            square * (1 - passed) ** 2 + (all_squares - square) * passed**2,
            min(passed, 1 - passed),
        )
        rows = max(rarer * (1 - rarer) / variance if rarer > 1e-12 and variance > 0 else 1 / all_squares, 1.0)
        tight = rarer <= _TAIL and rarer * rows >= (
            _HEAP_ROWS if rounded and all_squares * _HEAP_SAMPLE <= 1 else _TAIL_ROWS
        )
        errors, spare = (_TAIL_STANDARD_ERRORS, 0.0) if tight else (_STANDARD_ERRORS, _SPARE_ROWS)
        low[i + 1] = 1 - _reach(1 - passed, rows, errors, spare) - passed + free
        high[i + 1], curve[i + 1] = _reach(passed, rows, errors, spare) - passed + free, held
    found, pending, depth, start, changed = np.empty(cells), np.empty(cells + 1, np.int64), 1, 0, False
    pending[0], pinned[cells] = cells, free
    while depth:
        end = pending[depth - 1]
        span, worst, split = curve[end] - curve[start], 1e-13, end
        slope = max(pinned[end] - pinned[start], 0.0) / span if span > 0 else 0.0
        for i in range(start + 1, end):
            reached = pinned[start] + slope * (curve[i] - curve[start])
            pinned[i] = min(max(reached, low[i]), high[i])
            if abs(pinned[i] - reached) > worst:
                worst, split = abs(pinned[i] - reached), i
        if split < end:
            pending[depth], depth, changed = split, depth + 1, True
            continue
        for i in range(start, end):
            found[i] = mass[i] if atom[i] else slope * (mass[i] + _FLOOR * counted[i])
        start, depth = end, depth - 1
    return found if changed else mass
