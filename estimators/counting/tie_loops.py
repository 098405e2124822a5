"""The compiled search for atoms and rounding among a tally's cells. `ties.py` states the rules."""

import numpy as np

from scheffe.estimators.arrays import Flags, Floats, Ints
from scheffe.estimators.compiling import compiled

LEAST_ATOM = 8
"""The rows that make a value worth counting on its own."""
_PEER = 0.25
"""A value's peer has at least this share of its count."""
_WINDOW = 0.05
"""And it has at most this share of the rows between itself and the value."""
_FEW, _UNEVEN = 12, 2.5
"""A column of this few values is all atoms if its widest gap is this many times its narrowest."""
_TOWER_SHARE, _TOWER_REACH, _TOWER_HEIGHT = 0.005, 0.1, 10
"""A value with this share of the rows towers if, against the rows within this share of it on each side, it
is this many times as dense."""
_REMOTE = 50
"""A value is remote if its gaps are this many times the step at which its peer was rounded."""
_NEARBY = 4
"""The cells on each side whose gaps show the step between the values in a wide cell."""
_EVEN, _SMOOTH, _LATTICE = 0.1, 0.25, 0.8
"""On a lattice, gaps agree within the first share and counts are within the second of their neighbours' mean,
for the third share of the rows."""
_HEAVY = 1 / 4096
"""A rounded value with this share of the rows is counted on its own."""
_COVERED = 0.95
"""In a rounded column, lighter ties are too, if those that fit hold this share of the tied rows."""


@compiled()
def _rows_per_value(least: Floats, greatest: Floats, rows: Floats, each: Floats) -> None:
    """The rows on each value of a cell. Those of a wide cell are as far apart as the nearest cells' ends."""
    for i in range(len(rows)):
        each[i] = rows[i]
        if greatest[i] > least[i]:
            step = greatest[i] - least[i]
            for k in range(max(i - _NEARBY + 1, 1), min(i + _NEARBY + 1, len(rows))):
                gap = least[k] - (greatest[k - 1] if least[k] > greatest[k - 1] else least[k - 1])
                step = min(step, gap) if gap > 0 else step
            each[i] = max(rows[i] / (1 + (greatest[i] - least[i]) / step), 1.0)


@compiled()
def _judge(least: Floats, greatest: Floats, rows: Floats, each: Floats, lonely: Flags, reach: Floats) -> bool:
    """One round, on cells that are not yet atoms. Fills in `reach`, and says whether any is now an atom."""
    n = len(rows)
    passed, values, untied = np.zeros(n + 1), np.zeros(n + 1), np.zeros(n + 1)
    few, narrowest, widest = n <= _FEW, np.inf, 0.0
    for i in range(n):
        passed[i + 1], values[i + 1] = passed[i] + rows[i], values[i] + rows[i] / each[i]
        untied[i + 1] = untied[i] + (rows[i] / each[i] if each[i] < 2 else 0.0)
        few &= rows[i] >= LEAST_ATOM and least[i] == greatest[i]
        if i:
            narrowest, widest = min(narrowest, least[i] - least[i - 1]), max(widest, least[i] - least[i - 1])
    peers, gaps = np.empty((2, n), np.int64), np.empty((2, n))
    for i in range(n):
        for side in range(2):
            step = 2 * side - 1
            k, peers[side, i], gaps[side, i] = i + step, -1, np.inf
            while (
                each[i] > 1
                and 0 <= k < n
                and passed[max(i, k)] - passed[min(i, k) + 1] <= _WINDOW * passed[n]
            ):
                # After a merge, a wide cell may lie over this one. It then shows no step.
                gap = least[k] - greatest[i] if side else least[i] - greatest[k]
                if each[k] >= _PEER * each[i] and gap > 0:
                    peers[side, i], gaps[side, i] = k, gap
                    break
                k += step
    found, reached = False, -np.inf
    for i in range(n):
        reached = max(reached, greatest[i - 1]) if i else reached
        down, up, left, right = gaps[0, i] / 2, gaps[1, i] / 2, peers[0, i], peers[1, i]
        down, up = min(down, 2 * up) if left >= 0 else up, min(up, 2 * down) if right >= 0 else down
        tied = down < np.inf and least[i] == greatest[i]
        reach[0, i], reach[1, i] = (least[i] - down, least[i] + up) if tied else (least[i], greatest[i])
        lonely[i] = False
        if rows[i] < LEAST_ATOM or least[i] < greatest[i]:
            continue
        side = 0 if gaps[0, i] < gaps[1, i] else 1
        peer = peers[side, i]
        paired = tied and peers[1 - side, i] < 0 and peers[side, peer] < 0 and peers[1 - side, peer] == i
        clear = min(least[i] - reached, least[i + 1] - least[i] if i + 1 < n else np.inf)
        remote = tied and clear > _REMOTE * min(gaps[0, peer], gaps[1, peer])
        towering = False
        if tied and rows[i] >= _TOWER_SHARE * passed[n]:
            start, end, middle = i, i, passed[i] + rows[i] / 2
            while start > 0 and passed[start] >= middle - _TOWER_REACH * passed[n]:
                start -= 1
            while end < n - 1 and passed[end + 1] < middle + _TOWER_REACH * passed[n]:
                end += 1
            amid_untied = 2 * (untied[end + 1] - untied[start + 1]) > values[end + 1] - values[start + 1]
            around = _TOWER_HEIGHT * (passed[end + 1] - passed[start + 1]) * (down + up)
            towering = amid_untied and rows[i] * (greatest[end] - least[start]) > around
        lonely[i] = not tied or paired or remote or towering or (few and widest > _UNEVEN * narrowest)
        found |= lonely[i]
    return found


@compiled()
def _is_lattice(least: Floats, greatest: Floats, rows: Floats) -> bool:
    regular, total = 0.0, 0.0
    for i in range(1, len(rows) - 1):
        if least[i - 1] == greatest[i - 1] and least[i] == greatest[i] and least[i + 1] == greatest[i + 1]:
            before, after = least[i] - least[i - 1], least[i + 1] - least[i]
            expected, total = (rows[i - 1] + rows[i + 1]) / 2, total + rows[i]
            smooth = abs(rows[i] - expected) <= _SMOOTH * expected + 2 * np.sqrt(expected)
            regular += rows[i] if smooth and abs(after - before) <= _EVEN * after else 0.0
    return regular >= _LATTICE * total and (total > 0 or len(rows) < 3)


@compiled()
def find_ties(starts: Ints, ends: Floats, rows: Floats) -> tuple[Flags, Floats, Flags]:
    """Which cells are atoms, the interval that each cell's rows came from, and which groups are lattices."""
    atom, reach = np.zeros(len(rows), np.bool_), np.empty((2, len(rows)))
    lattice = np.zeros(len(starts) - 1, np.bool_)
    for g in range(len(starts) - 1):
        first, n = starts[g], starts[g + 1] - starts[g]
        rest, places, lonely, own = (
            np.empty((4, n)),
            np.empty(n, np.int64),
            np.zeros(n, np.bool_),
            np.empty((2, n)),
        )
        for i in range(n):
            places[i], rest[0, i], rest[1, i], rest[2, i] = (
                first + i,
                ends[0, first + i],
                ends[1, first + i],
                rows[first + i],
            )
        _rows_per_value(rest[0], rest[1], rest[2], rest[3])
        constant = n == 1 and rest[0, 0] == rest[1, 0]
        while n and (_judge(rest[0, :n], rest[1, :n], rest[2, :n], rest[3, :n], lonely, own) or constant):
            left = 0
            for i in range(n):
                if lonely[i] or constant:
                    atom[places[i]], reach[0, places[i]], reach[1, places[i]] = True, rest[0, i], rest[0, i]
                else:
                    places[left] = places[i]
                    for k in range(4):
                        rest[k, left] = rest[k, i]
                    left += 1
            n = left
        for i in range(n):
            reach[0, places[i]], reach[1, places[i]] = own[0, i], own[1, i]
        lattice[g] = _is_lattice(rest[0, :n], rest[1, :n], rest[2, :n])
    return atom, reach, lattice


@compiled()
def _heaviest(rows: Floats, among: Flags, most: int) -> tuple[float, int, float]:
    """The least count that at most so many of some cells exceed, and the number and rows of those."""
    low, high, middle, found = 0.0, 0.0, 0.0, (0, 0.0)
    for each in rows:
        high = max(high, each)
    while low < high:
        count, held = 0, 0.0
        for i in range(len(rows)):
            if among[i] and rows[i] > middle:
                count, held = count + 1, held + rows[i]
        low, high, found = (low, middle, (count, held)) if count <= most else (middle + 1, high, found)
        middle = np.floor((low + high) / 2)
    return high, found[0], found[1]


@compiled()
def choose_points(starts: Ints, rows: Floats, atom: Flags, tied: Flags, most: int) -> Flags:
    """The values that get cells of their own, at most so many a group: atoms, and then heavy ties, or all
    ties if most rows are tied."""
    point = np.zeros(len(rows), np.bool_)
    for g in range(len(starts) - 1):
        first, past, total, on_ties, on_atoms = starts[g], starts[g + 1], 0.0, 0.0, 0.0
        for i in range(first, past):
            total, on_ties, on_atoms = (
                total + rows[i],
                on_ties + rows[i] * tied[i],
                on_atoms + rows[i] * atom[i],
            )
        lightest_atom, atoms, _ = _heaviest(rows[first:past], atom[first:past], most)
        lightest_tie, _, covered = _heaviest(rows[first:past], tied[first:past], most - atoms)
        rounded = 2 * on_ties >= total - on_atoms and covered >= _COVERED * on_ties
        heavy = 0.0 if rounded else max(LEAST_ATOM, _HEAVY * total)
        for i in range(first, past):
            heavy_tie = tied[i] and rows[i] > lightest_tie and rows[i] >= heavy
            point[i] = heavy_tie or (atom[i] and rows[i] > lightest_atom)
    return point
