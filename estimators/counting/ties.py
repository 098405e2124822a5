"""Which of a column's repeated values are atoms, and which come from rounding."""

from dataclasses import dataclass

import numpy as np

from scheffe.estimators.arrays import Flags, Floats, Ints

LEAST_ATOM = 8
"""The pilot rows that make a value worth counting on its own."""
_PEER = 0.25
_WINDOW = 0.05


@dataclass(frozen=True)
class Ties:
    """A pilot's distinct values, in order."""

    values: Floats
    counts: Floats
    atom: Flags
    lower: Floats
    upper: Floats
    """The interval that each value was rounded from. Empty for an atom, or a value that is not tied."""
    lattice: bool
    """Whether the values are evenly spaced and their counts vary smoothly, as plain rounding makes them."""


def find_ties(values: Floats, counts: Floats) -> Ties:
    """Judge each tied value by its *peers*: the nearest value on each side with a quarter of its count.

    A value with no peer within 5% of the rows is an atom. So are two that have only each other, and a few
    unevenly spaced values that make up the whole column. Atoms are set aside and the search is repeated. Any
    other tie was rounded from halfway to its peers.
    """
    first = _distinct(values, counts)
    member = np.cumsum(first) - 1
    x, n = values[first], np.bincount(member, counts).astype(float)
    atom = np.full(len(x), len(x) == 1)
    lower, upper = x.copy(), x.copy()
    while (rest := np.flatnonzero(~atom)).size:
        left, right = _peers(n[rest])
        lonely = _lonely(x[rest], n[rest], left, right) & (n[rest] >= LEAST_ATOM)
        if not lonely.any():
            lower[rest], upper[rest] = _reach(x[rest], n[rest], left, right)
            break
        atom[rest[lonely]] = True
    return Ties(values, counts, atom[member], lower[member], upper[member], _is_lattice(x[~atom], n[~atom]))


def _distinct(values: Floats, counts: Floats) -> Flags:
    """False for a value that is the one before it but for float arithmetic, as 0.1 + 0.2 is 0.3."""
    low, high = values[np.searchsorted(np.cumsum(counts), counts.sum() * np.array([0.1, 0.9]))]
    tolerance = np.minimum(1e-12 * np.abs(values[1:]), 1e-9 * (high - low))
    return np.append(True, np.diff(values) > tolerance)


def _peers(counts: Floats) -> tuple[Ints, Ints]:
    """The index of each tied value's peer on the left and on the right, or −1."""
    before = np.cumulative_sum(counts, include_initial=True)
    sides = []
    for step in (-1, 1):
        peer = np.full(len(counts), -1)
        seeking = np.flatnonzero(counts > 1)
        at = seeking + step
        while seeking.size:
            within = (at >= 0) & (at < len(counts))
            seeking, at = seeking[within], at[within]
            between = before[np.maximum(at, seeking)] - before[np.minimum(at, seeking) + 1]
            near = between <= _WINDOW * before[-1]
            found = near & (counts[at] >= _PEER * counts[seeking])
            peer[seeking[found]] = at[found]
            seeking, at = seeking[near & ~found], at[near & ~found] + step
        sides.append(peer)
    return sides[0], sides[1]


def _lonely(values: Floats, counts: Floats, left: Ints, right: Ints) -> Flags:
    own = np.arange(len(counts))
    alone = (left < 0) & (right < 0)
    paired = (left < 0) & (right >= 0) & (right[right] < 0) & (left[right] == own)
    paired[right[paired]] = True
    gaps = np.diff(values)
    few = (
        len(values) <= 12
        and counts.min() >= LEAST_ATOM
        and gaps.max(initial=0) > 2.5 * gaps.min(initial=np.inf)
    )
    return np.asarray(alone | paired | few | _towering(values, counts, left, right))


def _towering(values: Floats, counts: Floats, left: Ints, right: Ints) -> Flags:
    """Heavy values amid untied ones that, even if spread to their peers, would be ten times as dense as the
    fifth of the rows around them. They are fixed amounts that happen to have another close by."""
    lower, upper = _reach(values, counts, left, right)
    passed = np.cumsum(counts)
    start, end = (
        np.minimum(np.searchsorted(passed, passed - counts / 2 + side * 0.1 * passed[-1]), len(values) - 1)
        for side in (-1, 1)
    )
    untied = np.cumsum(counts == 1)
    amid_untied = (2 * (untied[end] - untied[start]) > end - start) & (counts >= 0.005 * passed[-1])
    around = passed[end] - passed[start]
    return np.asarray(amid_untied & (counts * (values[end] - values[start]) > 10 * around * (upper - lower)))


def _reach(values: Floats, counts: Floats, left: Ints, right: Ints) -> tuple[Floats, Floats]:
    """Halfway to each peer, but no more than twice as far on one side as on the other."""
    down = np.where(left >= 0, values - values[left], np.inf) / 2
    up = np.where(right >= 0, values[right] - values, np.inf) / 2
    down, up = (
        np.where(left >= 0, np.minimum(down, 2 * up), up),
        np.where(right >= 0, np.minimum(up, 2 * down), down),
    )
    tied = np.isfinite(down)
    return np.where(tied, values - down, values), np.where(tied, values + up, values)


def _is_lattice(values: Floats, counts: Floats) -> bool:
    """Whether 80% of the rows are on evenly spaced values with counts near their neighbours' mean."""
    if len(values) < 3:
        return True
    gaps = np.diff(values)
    even = np.abs(gaps[1:] - gaps[:-1]) <= 0.1 * gaps[1:]
    expected = (counts[:-2] + counts[2:]) / 2
    regular = even & (np.abs(counts[1:-1] - expected) <= 0.25 * expected + 2 * np.sqrt(expected))
    return bool(counts[1:-1][regular].sum() >= 0.8 * counts[1:-1].sum())
