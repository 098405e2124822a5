"""The compiled loops that move rows and masses from one set of cells to another, for many groups at once."""

import numpy as np

from scheffe.estimators.arrays import Flags, Floats, Ints
from scheffe.estimators.compiling import compiled


@compiled()
def _cell_of(x: float, starts: Floats, first: int, past: int) -> int:
    """The last cell in a run that starts at or below x, or the first."""
    while past - first > 1:
        middle = (first + past) // 2
        first, past = (middle, past) if starts[middle] <= x else (first, middle)
    return first


@compiled()
def pour_rows(
    groups: Ints, ends: Floats, sums: Floats, onto: Ints, starts: Floats, enclosures: Floats
) -> Floats:
    """The sums of a tally's cells, in other cells. `groups` and `onto` say where each group's old and new
    cells start, and `starts` has the least value in each new one. The end cells take all that is past them.

    The rows of a cell that spans several are shared out by width, in whole numbers. The `enclosures` of the
    new cells are widened to hold it, unless that array is empty.
    """
    poured = np.zeros((len(sums), len(starts)))
    for g in range(len(groups) - 1):
        for i in range(groups[g], groups[g + 1]):
            least, greatest, rows, given = ends[0, i], ends[1, i], sums[0, i], 0.0
            at = _cell_of(least, starts, onto[g], onto[g + 1])
            while given < rows:
                last = at + 1 == onto[g + 1] or starts[at + 1] > greatest
                reached = (
                    rows if last else np.floor(rows * (starts[at + 1] - least) / (greatest - least) + 0.5)
                )
                if reached > given:
                    poured[0, at] += reached - given
                    for k in range(1, len(sums)):
                        poured[k, at] += sums[k, i] * ((reached - given) / rows)
                    if enclosures.shape[1]:
                        enclosures[0, at] = min(enclosures[0, at], least)
                        enclosures[1, at] = max(enclosures[1, at], greatest)
                at, given = at + 1, reached
    return poured


@compiled()
def _tilt(lower: Floats, upper: Floats, mass: Floats, i: int, first: int, past: int) -> float:
    """A wide cell's tilt, as in `masses.tilt`."""
    width, found = upper[i] - lower[i], 0.0
    for step in (-1, 1):
        k = i + step
        while first <= k < past and upper[k] == lower[k]:
            k += step
        if not first <= k < past:
            return 0.0
        ratio = min(width / (upper[k] - lower[k]), 1e100)
        slope = step * (mass[k] * ratio - mass[i]) * (2 * ratio / (1 + ratio))
        if step > 0 and not slope * found > 0:
            return 0.0
        found = slope if step < 0 or abs(slope) < abs(found) else found
    return max(min(found, 2 * mass[i]), -2 * mass[i])


@compiled()
def pour_masses(
    groups: Ints, lower: Floats, upper: Floats, mass: Floats, sloped: Flags, onto: Ints, starts: Floats
) -> Floats:
    """The masses of some densities of one column, in other cells, which are given as in `pour_rows`."""
    poured = np.zeros(len(starts))
    for g in range(len(groups) - 1):
        for i in range(groups[g], groups[g + 1]):
            width, given = upper[i] - lower[i], 0.0
            # A wide cell starts just past any point on its lower edge.
            at = _cell_of(np.nextafter(lower[i], upper[i]), starts, onto[g], onto[g + 1])
            tilt = _tilt(lower, upper, mass, i, groups[g], groups[g + 1]) if sloped[g] and width > 0 else 0.0
            while at + 1 < onto[g + 1] and starts[at + 1] < upper[i]:
                if np.nextafter(starts[at], np.inf) < starts[at + 1]:
                    t = (starts[at + 1] - lower[i]) / width
                    reached = min(max(mass[i] * t + tilt * t * (t - 1) / 2, given), mass[i])
                    poured[at], given = poured[at] + reached - given, reached
                at += 1
            poured[at] += mass[i] - given
    return poured
