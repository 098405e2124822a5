"""The compiled loops that count rows in cells of their leading bits. Dask supplies the threads.

A value's *key* is its float64 bits, mapped so that keys sort as values do. At a *shift* s, a cell is the keys
that agree in all but their last s bits. Where values have remainders, a second word of `FINE_BITS` goes on
from the key's last bit.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

from scheffe.estimators.arrays import Codes, Floats, Ints
from scheffe.estimators.compiling import compiled

FINE_BITS = 53
_COARSEST = FINE_BITS + 63
_MAGNITUDE = 0x7FFFFFFFFFFFFFFF
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
"""2^64 over the golden ratio. Its multiples spread any run of numbers evenly over a hash table."""

BASE, SPARE_BITS, SHIFT, SIZE, ROOM = range(5)
"""A group's region of the hash table: its first slot, the bits that a hash has too many, the shift of its
cells, their number, and the number that it can hold."""
LEAST, WIDTH, ROWS, WEIGHTS, SQUARES = range(5)
"""A slot: its least key, the number of keys from that to its greatest (0 if it is empty), and its sums."""
_FIRST_SLOTS = 16
_SLACK = 4
"""A region has room for its limit and a quarter more, which saves collapsing for each new cell."""
_BLOCK = 64
"""The rows whose slots are fetched from memory together."""


@intrinsic
def _prefetch(context: Any, table: Any, row: Any) -> Any:
    """Ask the processor to load a row of a table, without waiting for it."""

    def generate(target: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = target.make_array(signature.args[0])(target, builder, arguments[0])
        first = builder.mul(arguments[1], builder.extract_value(array.shape, 1))
        address = builder.bitcast(builder.gep(array.data, [first]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        # For writing, to be kept in every level of cache, as data.
        flags = [cgutils.int32_t(flag) for flag in (1, 3, 1)]
        builder.call(
            builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind), [address, *flags]
        )
        return target.get_dummy_value()

    return types.void(table, row), generate


@njit(inline="always")
def _ordered(bits: int) -> int:
    """From a float's bits to its key, and back."""
    return bits ^ ((bits >> 63) & _MAGNITUDE)


@compiled(types.UniTuple(types.float64, 2)(types.Array(types.float64, 1, "C", True)))
def extremes(values: Floats) -> tuple[float, float]:
    """The least and the greatest, of which one is NaN if any value is. Keys can be compared a vector at a
    time, and floats cannot."""
    least, greatest = 0x7FF0000000000000, -0x7FF0000000000001
    for i in range(len(values)):
        key = _ordered(int(np.float64(values[i]).view(np.int64)))
        least, greatest = min(least, key), max(greatest, key)
    low, high = np.int64(_ordered(least)), np.int64(_ordered(greatest))
    return float(low.view(np.float64)), float(high.view(np.float64))


@compiled()
def _number(keys: Ints, fine: Ints, first: int, past: int, shift: int, most: int, index: Ints) -> int:
    """Count distinct prefixes among some cells' ends, and stop past `most`.

    `keys` and `fine` have the cells' least and greatest as rows; `fine` is empty without remainders. With an
    `index`, the pairs of a cell's two prefixes are counted instead, and each cell's pair is numbered there.
    """
    pairs, has_fine = len(index) > 0, fine.shape[1] > 0
    coarse, tail = max(shift - FINE_BITS, 0), min(shift, FINE_BITS)
    bits = 2
    while 1 << bits < 2 * min(most + 1, (past - first) * (1 if pairs else 2)):
        bits += 1
    table, found = np.zeros(1 << bits, np.int32), 0
    for i in range(first, past):
        alike = not has_fine and keys[0, i] >> coarse == keys[1, i] >> coarse
        for side in range(1 if pairs or alike else 2):
            other = 1 if pairs else side
            a, b = keys[side, i] >> coarse, keys[other, i] >> coarse
            c, d = (fine[side, i] >> tail, fine[other, i] >> tail) if has_fine else (0, 0)
            mixed = (np.uint64(a) + np.uint64(b - a + 3 * c + 5 * d) * _GOLDEN) * _GOLDEN
            at = np.int64(mixed >> np.uint64(64 - bits))
            while table[at]:
                k, own = first + (table[at] - 1) // 2, (table[at] - 1) % 2
                own_other = 1 if pairs else own
                if (keys[own, k] >> coarse == a and keys[own_other, k] >> coarse == b) and (
                    not has_fine or (fine[own, k] >> tail == c and fine[own_other, k] >> tail == d)
                ):
                    if pairs:
                        index[i] = index[k]
                    break
                at = (at + 1) & (len(table) - 1)
            if not table[at]:
                table[at] = 2 * (i - first) + side + 1
                if pairs:
                    index[i] = found
                found += 1
                if found > most:
                    return found
    return found


@compiled()
def _least_shift(keys: Ints, fine: Ints, first: int, past: int, most: int) -> int:
    """The least shift at which some cells' ends have at most `most` prefixes."""
    low, high = np.int64(0 if fine.shape[1] else FINE_BITS), np.int64(_COARSEST)
    if 2 * (past - first) <= most:
        return int(low)
    # It is usually the shift that the cells were made at, or the next, so the search starts there.
    differing, guess = np.uint64(0), np.int64(FINE_BITS)
    for i in range(first, past):
        differing |= np.uint64(keys[0, i] ^ keys[1, i])
    while differing:
        differing, guess = differing >> np.uint64(1), guess + 1
    tries = 0 if guess > FINE_BITS else 2
    while low < high:
        middle = min(max(guess, low), high - 1) if tries < 2 else (low + high) // 2
        if _number(keys, fine, first, past, middle, most, keys[0, :0]) <= most:
            high = middle
        else:
            low = middle + 1
        tries += 1
    return int(low)


@compiled()
def number_cells(starts: Ints, keys: Ints, fine: Ints, exact: int, most: Ints) -> tuple[Ints, Ints]:
    """For each cell, the number of the cell that it joins; and where each group's joined cells start.

    A group of at most `exact` single values only joins equal ones. Any other takes the least shift that
    leaves its `most` cells. Cells that are wider than that join only those that start and end as they do.
    """
    index, joined = np.empty(keys.shape[1], np.int64), np.zeros(len(starts), np.int64)
    for g in range(len(starts) - 1):
        first, past, single = starts[g], starts[g + 1], True
        for i in range(first, past):
            single &= keys[0, i] == keys[1, i] and (not fine.shape[1] or fine[0, i] == fine[1, i])
        limit = max(exact, most[g])
        found = _number(keys, fine, first, past, np.int64(0), limit, index) if single else limit + 1
        if found > limit:
            shift, limit = _least_shift(keys, fine, first, past, most[g]), 2 * most[g]
            found = limit + 1
            while found > limit:
                found = _number(keys, fine, first, past, shift, limit, index)
                shift += 1
        for i in range(first, past):
            index[i] += joined[g]
        joined[g + 1] = joined[g] + found
    return index, joined


@njit(inline="always")
def _slot(slots: Ints, base: int, spare_bits: int, shift: int, least: int) -> int:
    """The slot of a key's cell, or the empty one where that belongs."""
    at, last = np.int64(np.uint64(least >> shift) * _GOLDEN >> np.uint64(spare_bits)), -1 << (64 - spare_bits)
    while slots[base + at, WIDTH] and slots[base + at, LEAST] >> shift != least >> shift:
        at = (at + 1) & ~last
    return int(base + at)


@njit(inline="always")
def _widen(slots: Ints, at: int, least: int, width: int) -> bool:
    """Make a slot hold a run of keys, and say whether it was empty."""
    empty = slots[at, WIDTH] == 0
    start = least if empty else min(least, slots[at, LEAST])
    end = least + width if empty else max(least + width, slots[at, LEAST] + slots[at, WIDTH])
    slots[at, LEAST], slots[at, WIDTH] = start, end - start
    return bool(empty)


@compiled()
def gather(slots: Ints, sums: Floats, regions: Ints) -> tuple[Ints, Floats]:
    """The keys at both ends, and the sums, of some regions' cells."""
    size, i = 0, 0
    for g in range(len(regions)):
        size += regions[g, SIZE]
    keys, own = np.empty((2, size), np.int64), np.empty((sums.shape[1] - ROWS, size))
    for g in range(len(regions)):
        for at in range(regions[g, BASE], regions[g, BASE] + (1 << (64 - regions[g, SPARE_BITS]))):
            if slots[at, WIDTH]:
                keys[0, i], keys[1, i] = slots[at, LEAST], slots[at, LEAST] + slots[at, WIDTH] - 1
                for k in range(len(own)):
                    own[k, i] = sums[at, ROWS + k]
                i += 1
    return keys, own


@compiled()
def _make_room(slots: Ints, sums: Floats, regions: Ints, g: int, used: int, exact: int, most: int) -> int:
    """Collapse a group's cells if they are too many, and move them to a region that suits. Returns the slots
    now in use, or −1 if too few are left."""
    region = regions[g]
    keys, own = gather(slots, sums, regions[g : g + 1])
    shift, count, size = region[SHIFT], keys.shape[1], 1 << (64 - region[SPARE_BITS])
    if shift and most < count <= most + most // _SLACK + 1:
        # One bit is nearly always enough, and the search would cost more than the move.
        shift += 1
    elif count > (most if shift else exact):
        shift = max(_least_shift(keys, keys[:, :0].copy(), np.int64(0), count, most) - FINE_BITS, shift)
    limit = most if shift else exact
    wanted = min(max(4 * size, _FIRST_SLOTS), 2 * limit)
    if wanted > size and used + wanted > len(slots):
        return -1
    for at in range(region[BASE], region[BASE] + size):
        for k in range(slots.shape[1]):
            slots[at, k] = 0
    if wanted > size:
        region[BASE], used = used, used + wanted
    region[SPARE_BITS], region[SHIFT], region[SIZE] = 64, shift, 0
    region[ROOM] = wanted // 2 if wanted < 2 * limit else limit + limit // _SLACK
    while 1 << (64 - region[SPARE_BITS]) < wanted:
        region[SPARE_BITS] -= 1
    for i in range(count):
        at = _slot(slots, region[BASE], region[SPARE_BITS], shift, keys[0, i])
        region[SIZE] += _widen(slots, at, keys[0, i], keys[1, i] - keys[0, i] + 1)
        for k in range(len(own)):
            sums[at, ROWS + k] += own[k, i]
    return used


@compiled()
def count_rows(
    values: Floats,
    groups: Codes | None,
    weights: Floats | None,
    slots: Ints,
    sums: Floats,
    regions: Ints,
    used: int,
    exact: int,
    most: int,
) -> tuple[int, int]:
    """Add rows to a hash table, of which `slots` and `sums` are two views. Returns the rows added and the
    slots in use, which are −1 if it stopped because the table is full.

    Weights are frequencies unless the slots have room for their sums.
    """
    i, g, taken = 0, np.int64(0), used
    keys, firsts = np.empty(_BLOCK, np.int64), np.empty(_BLOCK, np.uint64)
    while i < len(values) and taken >= 0:
        start, count, crowded = np.uint64(i), min(_BLOCK, len(values) - i), False
        for k in range(count):
            g = np.int64(0) if groups is None else np.int64(np.uint32(groups[start + np.uint64(k)]))
            # Adding zero turns −0 into 0.
            keys[k] = _ordered(int(np.float64(values[start + np.uint64(k)] + 0.0).view(np.int64)))
            spread = np.uint64(keys[k] >> regions[g, SHIFT]) * _GOLDEN
            firsts[k] = np.uint64(regions[g, BASE]) + (spread >> np.uint64(regions[g, SPARE_BITS]))
        for k in range(count):
            _prefetch(slots, firsts[k])  # type: ignore[call-arg]
        for k in range(count):
            row, key, at = start + np.uint64(k), keys[k], firsts[k]
            # The usual row is within the cell in its first slot, which one unsigned comparison shows.
            if np.uint64(key - slots[at, LEAST]) >= np.uint64(slots[at, WIDTH]):
                g = np.int64(0) if groups is None else np.int64(np.uint32(groups[row]))
                at = np.uint64(_slot(slots, regions[g, BASE], regions[g, SPARE_BITS], regions[g, SHIFT], key))
                if _widen(slots, np.int64(at), key, 1):
                    regions[g, SIZE] += 1
                    crowded = regions[g, SIZE] > regions[g, ROOM]
            if weights is None:
                sums[at, ROWS] += 1.0
            elif sums.shape[1] == WEIGHTS:
                sums[at, ROWS] += weights[row]
            else:
                sums[at, ROWS] += 1.0
                sums[at, WEIGHTS] += weights[row]
                sums[at, SQUARES] += weights[row] * weights[row]
            i += 1
            if crowded:
                break
        if crowded:
            taken = _make_room(slots, sums, regions, g, taken, exact, most)
    return i, taken


@compiled()
def find_cells(values: Floats, groups: Codes | None, starts: Ints, ends: Floats) -> tuple[Ints, Codes]:
    """The rows that lie in one of their group's cells, which are in order and apart; and those cells."""
    rows, cells, found = np.empty(len(values), np.int64), np.empty(len(values), np.int32), 0
    for i in range(len(values)):
        g = 0 if groups is None else groups[i]
        low, count = starts[g], starts[g + 1] - starts[g]
        if count:
            while count > 1:
                low += count // 2 if ends[0, low + count // 2] <= values[i] else 0
                count -= count // 2
            rows[found], cells[found] = i, low
            found += (ends[0, low] <= values[i]) & (values[i] <= ends[1, low])
    return rows[:found], cells[:found]
