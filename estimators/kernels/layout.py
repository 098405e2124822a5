"""The cells that a kernel estimate is stored on."""

import numpy as np

from scheffe.estimators.arrays import Flags, Floats
from scheffe.estimators.axis import Axis, distinct_edges, thinned


def kernel_edges(
    axis: Axis, held: Flags, step: float, reach: float, bounds: tuple[float, float], most: int
) -> Floats:
    """Edges a step apart wherever the kernel reaches from a tally's cell that holds rows.

    If that makes too many, the tally's widest cells get fewer, so that the cells stay fine where rows are.
    """
    anchor = axis.lower[held][held.sum() // 2]
    starts = np.floor((axis.lower[held] - anchor - reach) / step)
    ends = np.ceil((axis.upper[held] - anchor + reach) / step)
    if axis.periodic:
        starts, ends = np.floor((axis.lower[:1] - anchor) / step), np.ceil((axis.upper[-1:] - anchor) / step)
    apart = starts[1:] > ends[:-1]
    starts, ends = starts[np.append(True, apart)], ends[np.append(apart, True)]
    marks = np.concatenate([starts, ends, np.round((axis.lower[held] - anchor) / step)])
    marks = np.unique(
        np.clip(marks, np.floor((bounds[0] - anchor) / step), np.ceil((bounds[1] - anchor) / step))
    )
    if len(marks) > most // 2 and np.minimum(np.diff(marks), most).sum() > most:
        marks = thinned(marks, most // 2)
    lengths = np.diff(marks)
    run = np.searchsorted(starts, marks[1:], "left") - 1
    wanted = np.where(ends[run] > marks[:-1], lengths, 1)
    cap = next(cap for cap in np.geomspace(most, 1, 64).astype(int) if np.minimum(wanted, cap).sum() <= most)
    passed = np.cumulative_sum(np.minimum(wanted, cap), include_initial=True)
    edges = anchor + step * np.interp(np.arange(passed[-1] + 1), passed, marks)
    # A step that floats cannot resolve must still leave the rows inside.
    outer = [np.nextafter(axis.lower[held][0], -np.inf), np.nextafter(axis.upper[held][-1], np.inf)]
    edges[[0, -1]] = min(edges[0], outer[0]), max(edges[-1], outer[1])
    return distinct_edges(np.clip(np.append(edges, [each for each in bounds if np.isfinite(each)]), *bounds))
