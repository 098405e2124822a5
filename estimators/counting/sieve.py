"""A quick count of the rows that change nothing in a column's cells but a number.

Once a column has had many rows, nearly every further one lies between the least and the greatest value of a
cell. Showing that takes a few bits, so this table is small enough for the processor's cache, as the hash
table is not. Rows that it is unsure of pass through, and so the cells are the same with it and without.
"""

import numpy as np
from numpy.typing import NDArray

from scheffe.estimators.arrays import Floats, Ints
from scheffe.estimators.compiling import compiled
from scheffe.estimators.counting.collapse import from_keys

PLACE_BITS = 15
"""A value's place within its cell is known to this many bits."""
_CELL_BITS = 16
"""Each sign has room for a run of 2^16 cells, which is twice as many as a column may fill."""
_SIGN_BIT = PLACE_BITS + _CELL_BITS
_MAGNITUDE = 0x7FFFFFFFFFFFFFFF
_BLOCK = 1024


class Sieve:
    """Counts the rows that lie well inside some cells, fewer than 2^32 in all.

    `keys` has the cells' least and greatest keys as rows, and their `shift` is at least `PLACE_BITS`.
    """

    def __init__(self, keys: Ints, shift: int) -> None:
        negative, self._dropped = keys[0] < 0, shift - PLACE_BITS
        inner, outer = np.where(negative, ~keys[::-1], keys) >> self._dropped
        # The run of cells is centred on the middle one. Slot 0 is for all values outside it.
        middle = int(np.partition(inner, len(inner) // 2)[len(inner) // 2]) >> PLACE_BITS
        self._floor = (middle - 2 ** (_CELL_BITS - 1)) << PLACE_BITS
        slots = (inner - self._floor) >> PLACE_BITS
        held = np.flatnonzero((slots > 0) & (slots < 2**_CELL_BITS) & (outer - inner > 1))
        self._slots = slots[held] + (negative[held] << _CELL_BITS)
        self._least = from_keys(keys[0, held])
        self._table = np.zeros((2 ** (_CELL_BITS + 1), 2), np.uint32)
        """For each cell, its inside as a first place and a number of places, and then its rows."""
        first, places = (inner[held] + 1 - self._floor) % 2**16, (outer - inner - 1)[held]
        self._table.view(np.uint16)[self._slots, :2] = np.column_stack([first, places])

    def sift(self, values: Floats) -> Floats:
        """Count the values that it can, and return the others."""
        table = self._table.ravel()
        return _sift(values, table.view(np.uint16), table, self._dropped, self._floor)

    def counted(self) -> tuple[Floats, Floats]:
        """The least value of each cell that it has counted rows in, and their number."""
        rows = self._table[self._slots, 1]
        return self._least[rows > 0], rows[rows > 0].astype(float)


@compiled()
def _sift(
    values: Floats, halves: NDArray[np.uint16], words: NDArray[np.uint32], dropped: int, floor: int
) -> Floats:
    """`halves` and `words` are two views of the table."""
    others, codes, passed = np.empty(len(values)), np.empty(_BLOCK, np.uint32), np.uint64(0)
    one, two, four = np.uint64(1), np.uint64(2), np.uint64(4)
    for start in range(0, len(values), _BLOCK):
        block = values[start : start + _BLOCK]
        # Apart from the look-ups, this loop runs on whole vectors.
        for i in range(len(block)):
            bits = np.float64(block[i]).view(np.uint64)
            code = ((bits & np.uint64(_MAGNITUDE)) >> np.uint64(dropped)) - np.uint64(floor)
            sign = bits >> np.uint64(63) << np.uint64(_SIGN_BIT)
            codes[i] = np.uint64(0) if code >> np.uint64(_SIGN_BIT) else code | sign
        for i in range(len(block)):
            slot = np.uint64(codes[i]) >> np.uint64(PLACE_BITS)
            if np.uint16(np.uint16(codes[i]) - halves[four * slot]) < halves[four * slot + one]:
                words[two * slot + one] += np.uint32(1)
            else:
                others[passed] = block[i]
                passed += one
    return others[: np.int64(passed)]
