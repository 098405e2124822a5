"""The compiled loops that count rows in the cells of a grid. They are serial: Dask supplies the threads."""

import numpy as np
from numba import types
from numpy.typing import NDArray

from scheffe.estimators.arrays import Floats
from scheffe.estimators.compiling import compiled

_VALUES = types.Array(types.float64, 1, "C", readonly=True)
_CELLS = types.int32[::1]
_BLOCK = 1024


@compiled(inline="always")
def _bucket(offset: float, shift: int, floor: int, half: int) -> int:
    """A number from 0 to 2·half − 1 that never falls as the offset rises: its sign and leading bits."""
    bits = int(np.float64(offset).view(np.int64))
    # With one taken from a negative number's size, a round number starts its bucket on either side.
    size = min(max((((bits & 0x7FFFFFFFFFFFFFFF) + (bits >> 63)) >> shift) - floor, 0), half - 1)
    return int(half + (size ^ (bits >> 63)))


@compiled(types.int64[::1](_VALUES, types.float64, types.int64, types.int64, types.int64))
def buckets(values: Floats, centre: float, shift: int, floor: int, half: int) -> NDArray[np.int64]:
    found = np.empty(len(values), np.int64)
    for i in range(len(values)):
        found[i] = _bucket(values[i] - centre + 0.0, shift, floor, half)
    return found


@compiled(
    types.void(
        _VALUES, _VALUES, types.uint32[::1], types.float64, types.int64, types.int64, types.boolean, _CELLS
    )
)
def locate(
    values: Floats,
    ends: Floats,
    table: NDArray[np.uint32],
    centre: float,
    shift: int,
    floor: int,
    decisive: bool,
    cells: NDArray[np.int32],
) -> None:
    """Append each value's cell to its flat index in `cells`. `ends` is the least value past each cell.

    The `table` has the first cell that each bucket meets, which is the only one if it is `decisive`.
    """
    half, count = (len(table) - 1) // 2, len(ends)
    found = np.empty(_BLOCK, np.uint32)
    one = np.uint32(1)
    for start in range(0, len(values), _BLOCK):
        block, flat = values[start : start + _BLOCK], cells[start : start + _BLOCK]
        # Apart from the look-ups, this loop runs on whole vectors.
        for i in range(len(block)):
            found[i] = _bucket(block[i] - centre + 0.0, shift, floor, half)
        if decisive:
            for i in range(len(block)):
                flat[i] = flat[i] * count + table[found[i]]
            continue
        for i in range(len(block)):
            x = block[i]
            cell = np.uint32(table[found[i]])
            cell = np.uint32(cell + np.uint32(x >= ends[cell]))
            if x >= ends[cell]:
                last = table[found[i] + one]
                while cell < last:
                    middle = np.uint32((cell + last) >> one)
                    if x >= ends[middle]:
                        cell = np.uint32(middle + one)
                    else:
                        last = middle
            flat[i] = flat[i] * count + cell


@compiled(types.void(_CELLS, types.float64[::1]))
def add_rows(cells: NDArray[np.int32], totals: Floats) -> None:
    for cell in cells:
        totals[np.uint32(cell)] += 1.0


@compiled(types.void(_CELLS, _VALUES, types.float64[::1]))
def add_values(cells: NDArray[np.int32], values: Floats, totals: Floats) -> None:
    for i in range(len(cells)):
        totals[np.uint32(cells[i])] += values[i]
