"""Smooth changes of variable under which a column's density may be simple, and coarse views on them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from scheffe.estimators.arrays import Floats, Ints
from scheffe.estimators.selection.sample import Sample

_END_OFFSET = 0.25
"""A logarithm from an end has its origin this share of the end cell's width further out than a pole."""
_POLE_ROWS = 6
"""A pole is put outside an end by a quarter of the span of this many rows there. Fewer cannot show one."""
_LOG_RATIO = 1.5
"""Positive values get a log scale if their 90th percentile is over this many times their 10th."""
_HEAVY_TAIL = 2.2
"""A tail is heavy if its last percentile is this many interquartile ranges out. A normal's is at 1.7."""
_HEAVY_ROWS = 25
"""Fewer rows cannot show two heavy tails."""
_SHARP_PEAK = 100
"""A peak is sharp if the interquartile range is over this many times the span of the densest 2%."""
_KNEE_DIVISOR = 10
"""Around a sharp peak, the scale is linear within that span divided by this."""
_LEAST_KNEE = 1e-140
"""The linear part is at least this share of the range, so that dividing by it cannot overflow."""
_SKEWED = 0.8
"""Rows crowd towards an end if that tail is shorter than this share of the other."""
_NEAR_ZERO = 10
"""The plain log serves for the log from the start if the lowest 10% span this many times the start."""
_MOST_RANGE = 1e5
"""A scale is dropped if the range on it is this many times that of the middle 80% of the rows."""


@dataclass(frozen=True)
class Scale:
    """An increasing transform of one column, such as its logarithm. The identity has an empty name."""

    name: str
    edges: Floats
    """The sample's edges on this scale, with the median at 0 and the middle 80% of the rows 2 wide."""

    def coarse(self, count: int) -> Ints:
        """The indices of at most `count` edges, with both ends, to merge cells by.

        Their spacing is a compromise between equal numbers of cells and equal widths on this scale.
        """
        along = np.linspace(0, 1, len(self.edges)) + (self.edges - self.edges[0]) / np.ptp(self.edges)
        return np.union1d(np.searchsorted(along, np.linspace(0, 2, count)[:-1]), len(along) - 1)


def end_offsets(sample: Sample) -> Floats:
    """How far outside each end of one column a pole is put."""
    share = min(_POLE_ROWS / sample.rows, 0.5)
    return np.asarray(np.abs(sample.quantile(0, [share, 1 - share]) - sample.edges[0][[0, -1]]) / 4)


def scales(sample: Sample) -> Iterator[Scale]:
    """The transforms of one column that are worth fitting a model on.

    They are the identity; logarithms from each end that the rows crowd towards; and, for two heavy tails or a
    sharp peak, a scale that is logarithmic on both sides.
    """
    (x,), (widths,) = sample.edges, sample.widths
    far_low, low, first, median, third, high, far_high = sample.quantile(
        0, [0.01, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99]
    )
    found = {"": x - median}
    # A log scale starts a little outside the end, since the end itself would be at infinity.
    before, after = end_offsets(sample) + widths[[0, -1]] * _END_OFFSET
    above, below = x - x[0] + before, x[-1] - x + after
    if x[0] > 0 and high > _LOG_RATIO * low:
        found["log"] = np.log(x / median)
    down, up = median - far_low, far_high - median
    if min(down, up) > _HEAVY_TAIL * (third - first) and sample.rows >= _HEAVY_ROWS:
        levels = sample.quantile(0, np.linspace(0, 1, 101))
        densest = int(np.argmin(levels[2:] - levels[:-2]))
        knee = levels[densest + 2] - levels[densest]
        if knee < (third - first) / _SHARP_PEAK and sample.rows >= 50 * _POLE_ROWS:
            found["symmetric log"] = np.arcsinh(
                (x - levels[densest + 1]) / max(knee / _KNEE_DIVISOR, _LEAST_KNEE * np.ptp(x))
            )
        else:
            found["symmetric log"] = np.arcsinh((x - median) / (third - first) * 2)
    elif down < _SKEWED * up and not ("log" in found and x[0] < (low - x[0]) / _NEAR_ZERO):
        found["log-from-start"] = np.log(above / above[-1])
    elif up < _SKEWED * down:
        found["log-to-end"] = -np.log(below / below[0])
    for name, u in found.items():
        start, middle, end = np.interp([0.1, 0.5, 0.9], sample.cumulative[0], u)
        if np.ptp(u) < _MOST_RANGE * (end - start):
            yield Scale(name, (u - middle) / (end - start) * 2)
