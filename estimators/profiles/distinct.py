"""The number of distinct values among many, to about 1%, by HyperLogLog (Flajolet and others 2007).

A *sketch* is a sorted array with one entry for each register in use: its group, its number, and its rank,
which is the most leading zeros plus one among its hashes. It holds no value, and two sketches add exactly.
"""

from collections.abc import Iterable

import numpy as np

from scheffe.estimators.arrays import Floats, Ints

_REGISTER_BITS = 14
_RANK_BITS = 6
_GROUP_SHIFT = _REGISTER_BITS + _RANK_BITS
_REST_BITS = 64 - _REGISTER_BITS


def sketch_of(groups: Ints, hashes: Ints) -> Ints:
    """The sketch of some hashes of 64 bits, each in a group."""
    registers = (hashes >> _REST_BITS) & (2**_REGISTER_BITS - 1)
    ranks = _REST_BITS + 1 - np.frexp((hashes & (2**_REST_BITS - 1)).astype(float))[1]
    return added([groups << _GROUP_SHIFT | registers << _RANK_BITS | ranks])


def added(sketches: Iterable[Ints]) -> Ints:
    """The sketch of all the values of some others."""
    entries = np.sort(np.concatenate(list(sketches)))
    return np.compress(np.diff(entries >> _RANK_BITS, append=-1) != 0, entries)


def groups_of(sketch: Ints) -> Ints:
    """Each entry's group."""
    return sketch >> _GROUP_SHIFT


def renumbered(sketch: Ints, numbers: Ints) -> Ints:
    """With each group's new number. Groups with one number are pooled, and those with −1 are left out."""
    own = numbers[groups_of(sketch)]
    return added([(own << _GROUP_SHIFT | sketch & (2**_GROUP_SHIFT - 1))[own >= 0]])


def estimate(sketch: Ints, groups: int) -> Floats:
    """Each group's distinct values, by the estimator of Ertl (2017), which has no bias at any number."""
    size, own = 2**_REGISTER_BITS, groups_of(sketch)
    empty = 1 - np.bincount(own, minlength=groups) / size
    powers = 2.0 ** np.arange(1, 2 * _REGISTER_BITS)
    sigma = empty + (empty[:, None] ** powers * powers / 2).sum(axis=1)
    filled = np.bincount(own, 0.5 ** (sketch & (2**_RANK_BITS - 1)), groups)
    return np.where(empty < 1, size**2 / (2 * np.log(2)) / (size * sigma + filled), 0.0)
