"""Floats that spell one number, as `3 * 0.1` and `float32(0.3)` both spell 0.3."""

from dataclasses import replace

import numpy as np

from scheffe.estimators.arrays import Flags, Floats, Ints
from scheffe.estimators.column import Column
from scheffe.estimators.counting.cells import Cells

SINGLE_PRECISION = 2.0**-23
"""The most by which two spellings differ, relative to their size."""
_ARITHMETIC = 1e-14
"""The same for two that differ by the rounding of float64 arithmetic alone."""
_SINGLE_DIGITS = 7
"""A decimal is short if it has at most this many significant digits, which is about what a float32 holds."""
_MOST_SPELLINGS = 8
"""A longer run of close floats is not taken for one number."""
_ISOLATION, _SINGLE_ISOLATION = 1000, 8
"""Spellings are joined only if no other value is within this many times their distance. A short decimal
beside its own float32 is so unlikely by chance that it needs less room."""


def spell_alike(first: Floats, second: Floats) -> Flags:
    """Which pairs are one number but for arithmetic, or are a short decimal and its float32."""
    gaps, sizes = np.abs(second - first), np.abs(first)
    alike = gaps <= SINGLE_PRECISION * sizes
    a, b = first[alike], second[alike]
    with np.errstate(all="ignore"):
        single = a.astype(np.float32) == b.astype(np.float32)
        a_single, b_single = (x.astype(np.float32) == x for x in (a, b))
        decimal, unit = np.where(a_single, b, a), 10 ** (np.ceil(np.log10(np.abs(a))) - _SINGLE_DIGITS)
        short = np.abs(np.round(decimal / unit) * unit - decimal) <= _ARITHMETIC * np.abs(a)
    found = (gaps[alike] <= _ARITHMETIC * np.abs(a)) | (single & (a_single | b_single) & short)
    alike[alike] = found & ((a != np.round(a)) | (b != np.round(b)) | (np.abs(a) > 2**53))
    return np.asarray(alike)


def number_spellings(ends: Floats, groups: Ints) -> Ints:
    """A number for each of some ordered cells, which the isolated spellings of one value share."""
    least, greatest = ends
    single, together = least == greatest, groups[1:] == groups[:-1]
    pairs = together & single[1:] & single[:-1]
    linked = pairs & spell_alike(least[:-1], least[1:])
    first = np.flatnonzero(np.append(True, ~linked))
    last = np.append(first[1:], len(least)) - 1
    gaps = np.concatenate([[np.inf], np.where(together, least[1:] - greatest[:-1], np.inf), [np.inf]])
    spans = least[last] - least[first]
    room = np.where(spans > _ARITHMETIC * np.abs(least[first]), _SINGLE_ISOLATION, _ISOLATION) * spans
    isolated = np.minimum(gaps[first], gaps[last + 1]) > room
    isolated &= spell_alike(least[first], least[last]) & (last - first < _MOST_SPELLINGS)
    joined = linked & np.repeat(isolated, last - first + 1)[1:]
    return np.cumulative_sum(~joined, include_initial=True, dtype=np.int64)


def shortest(values: Floats, numbers: Ints) -> Floats:
    """For each number that some values share, the one that is written with the fewest digits."""
    sizes = np.bincount(numbers)
    chosen = values[np.cumsum(sizes) - sizes]
    for i in np.flatnonzero(sizes[numbers] > 1).tolist():
        chosen[numbers[i]] = min(float(chosen[numbers[i]]), float(values[i]), key=lambda x: len(repr(x)))
    return np.asarray(chosen)


def respelled(values: Floats, others: Floats) -> Floats:
    """Some distinct values in order, each changed to its isolated spelling among the others, if any."""
    both = np.union1d(values, others)
    if not len(values) or len(both) < 2:
        return values
    numbers = number_spellings(np.array([both, both]), np.zeros(len(both), dtype=np.int64))
    theirs = np.full(len(both), np.nan)
    theirs[numbers[np.searchsorted(both, others)]] = others
    found = theirs[numbers[np.searchsorted(both, values)]]
    return np.where(np.isnan(found) | np.isin(values, others), values, found)


def joined_spellings(cells: Cells, column: Column) -> tuple[Cells, Floats]:
    """The cells with each value's spellings made one, and their ends as they are spelled."""
    groups = cells.groups
    if not column.spelled:
        # These have one spelling, but a scale that cannot hold all their digits may make two of them equal.
        new = np.any(cells.ends[:, 1:] != cells.ends[:, :-1], axis=0) | (groups[1:] != groups[:-1])
        numbers: Ints = np.cumulative_sum(new, include_initial=True, dtype=np.int64)
    else:
        numbers = number_spellings(cells.ends, groups)
    if numbers[-1] + 1 >= len(cells):
        return cells, cells.ends
    joined = cells.joined(numbers, np.append(numbers, numbers[-1] + 1)[cells.starts])
    several = (np.bincount(numbers) > 1) & (np.bincount(numbers, ~cells.single) == 0)
    return replace(joined, ends=np.where(several, shortest(cells.least, numbers), joined.ends)), joined.ends
