"""The compiled loops that hash, number and gather strings. Dask supplies the threads."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from scheffe.estimators.arrays import Ints
from scheffe.estimators.compiling import compiled

Bytes = NDArray[np.uint8]
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_MULTIPLIERS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


@njit(inline="always")
def _mixed(word: np.uint64) -> np.uint64:
    """A one-to-one map in which each bit moves all the others: the last step of SplitMix64."""
    word = (word ^ (word >> np.uint64(30))) * _MULTIPLIERS[0]
    word = (word ^ (word >> np.uint64(27))) * _MULTIPLIERS[1]
    return word ^ (word >> np.uint64(31))


@compiled()
def hash_strings(offsets: Ints, data: Bytes) -> Ints:
    """A hash of 64 bits for each string. Stores hold these, so the function must never change."""
    hashes = np.empty(len(offsets) - 1, np.int64)
    for i in range(len(hashes)):
        at, past = np.uint64(offsets[i]), np.uint64(offsets[i + 1])
        state = (past - at + np.uint64(1)) * _GOLDEN
        while at + np.uint64(8) <= past:
            word = np.uint64(0)
            for k in range(8):
                word |= np.uint64(data[at + np.uint64(k)]) << np.uint64(8 * k)
            state, at = _mixed(state ^ word), at + np.uint64(8)
        word = np.uint64(0)
        for k in range(past - at):
            word |= np.uint64(data[at + np.uint64(k)]) << np.uint64(8 * k)
        hashes[i] = np.int64(_mixed(state ^ word))
    return hashes


@compiled()
def number_pairs(groups: Ints, hashes: Ints) -> tuple[Ints, Ints]:
    """A number for each pair of a group and a hash, from 0 as they first come; and where each first comes."""
    bits = 4
    while 1 << bits < 2 * len(hashes):
        bits += 1
    table, found = np.zeros(1 << bits, np.int32), 0
    numbers, firsts = np.empty(len(hashes), np.int64), np.empty(len(hashes), np.int64)
    for i in range(len(hashes)):
        at = (np.uint64(hashes[i]) + np.uint64(groups[i]) * _GOLDEN) >> np.uint64(64 - bits)
        while table[at]:
            first = np.uint64(firsts[np.uint64(table[at] - 1)])
            if hashes[first] == hashes[i] and groups[first] == groups[i]:
                break
            at = (at + np.uint64(1)) & np.uint64(len(table) - 1)
        if not table[at]:
            firsts[found] = i
            found += 1
            table[at] = found
        numbers[i] = table[at] - 1
    return numbers, firsts[:found]


@compiled()
def take_strings(offsets: Ints, data: Bytes, index: Ints, longest: int) -> tuple[Ints, Bytes]:
    """The strings at some places, each cut to `longest` bytes."""
    taken = np.zeros(len(index) + 1, np.int64)
    for k in range(len(index)):
        taken[k + 1] = taken[k] + min(offsets[index[k] + 1] - offsets[index[k]], longest)
    own = np.empty(taken[-1], np.uint8)
    for k in range(len(index)):
        to, at = np.uint64(taken[k]), np.uint64(offsets[index[k]])
        for j in range(taken[k + 1] - taken[k]):
            own[to + np.uint64(j)] = data[at + np.uint64(j)]
    return taken, own
