"""The compiled loops of the antitonic regression. Each is compiled when it is first needed.

Cells are numbered in C order. Direction 2a leads towards the origin along axis a, and 2a + 1 away from it.
`steps[k]` leads to the neighbour in direction k, and bit k of `links[cell]` says that it is in the block.
"""

import math

import numpy as np
from numpy.typing import NDArray

from scheffe.estimators.arrays import Floats
from scheffe.estimators.compiling import compiled

Cells = NDArray[np.int32]
Bits = NDArray[np.uint8]

_MARGIN = 1e-10
"""Levels closer than this, relatively, are one. It exceeds the rounding in the mean of a million cells."""
_UNREACHED = 2**30
"""The distance label of a cell from which no loss can be reached."""
_EXCESS = 3
"""A cell's row of `flow` holds its flow towards the origin along each axis, then here what it has left."""
_SLACK = 10
"""The minimum cut may ignore this many margins of a cell's density."""
_CELLS_PER_RELABEL = 4
"""All distances are measured afresh after one relabelling for every so many cells."""
_MANTISSA_BITS = 52
"""The bits in a float's fraction. Whole multiples of a unit add exactly up to 2 to this power."""
_LEAST_EXPONENT = -1074
"""The least positive float is 2 to this power."""


@compiled(error_model="numpy")
def pool(
    density: Floats, volume: Floats, order: Cells, links: Bits, steps: Cells, flow: Floats | None
) -> None:
    """Replace `density` by its antitonic regression. `flow` is room for three axes, and None for two.

    The lower set with the greatest Σ volume·(density − t) holds the cells whose fit exceeds t, and each side
    of it is a problem of its own. Blocks are runs of `order`, described at their first place.
    """
    size = len(order)
    gain, floors, ceilings = np.empty(size), np.empty(size), np.empty(size)
    ends, high = np.empty(size, np.int32), np.empty(size, np.int32)
    spare, queue = np.empty(size, np.int32), np.empty(size, np.int32)
    start, ends[0], floors[0], ceilings[0] = 0, size, -np.inf, np.inf
    while start < size:
        end = ends[start]
        cells = order[start:end]
        mass, room, rises = 0.0, 0.0, False
        for cell in cells:
            mass += density[cell] * volume[cell]
            room += volume[cell]
            if not rises:
                for k in range(0, len(steps), 2):
                    if links[cell] >> k & 1 and density[cell + steps[k]] < density[cell]:
                        rises = True
        mean = level = mass / room
        count = 0
        # At the mean itself, the rounding in a huge cell's gain would hide a small cell that stands apart.
        for side in range(2 if rises else 0):
            shift = _MARGIN * abs(mean)
            level = mean - shift if side else mean + shift
            for cell in cells:
                gain[cell] = volume[cell] * (density[cell] - level)
            if flow is None:
                count = _staircase(cells, links, steps[1], gain, high)
            else:
                count = _minimum_cut(
                    cells, links, steps, gain, volume, _SLACK * shift, high, flow, spare, queue
                )
            if 0 < count < len(cells):
                break
        if 0 < count < len(cells):
            _separate(cells, links, steps, high, spare)
            middle = start + count
            ends[middle], floors[middle], ceilings[middle] = end, floors[start], min(level, ceilings[start])
            ends[start], floors[start] = middle, max(ceilings[middle], floors[start])
        else:
            for cell in cells:
                # The bounds bind only through rounding, and keep it from making a rise.
                density[cell] = max(min(mean if rises else density[cell], ceilings[start]), floors[start])
            start = end


@compiled()
def _separate(cells: Cells, links: Bits, steps: Cells, high: Cells, spare: Cells) -> None:
    """Move the high cells to the front, keeping the order on each side, and unlink the two sides."""
    front = back = 0
    for cell in cells:
        if high[cell]:
            cells[front] = cell
            front += 1
            continue
        spare[back] = cell
        back += 1
        for k in range(0, len(steps), 2):
            if links[cell] >> k & 1 and high[cell + steps[k]]:
                links[cell] ^= 1 << k
                links[cell + steps[k]] ^= 2 << k
    for i in range(back):
        cells[front + i] = spare[i]


@compiled()
def _staircase(cells: Cells, links: Bits, row: int, gain: Floats, high: Cells) -> int:
    """Mark and count the lower set of greatest gain on two axes. `cells` has the last row first.

    The dynamic programme holds what one more cell in a row adds to the best total, and never the total, in
    which the gains of small cells would be rounded away.
    """
    for cell in cells:
        if links[cell] & 2:
            gain[cell] += max(gain[cell + row], 0.0)
        if links[cell] & 4:
            gain[cell] += min(gain[cell - 1], 0.0)
    count = 0
    for i in range(len(cells) - 1, -1, -1):
        cell = cells[i]
        high[cell] = gain[cell] > 0
        if links[cell] & 8 and high[cell + 1]:
            high[cell] = 1
        if links[cell] & 1 and not high[cell - row]:
            high[cell] = 0
        count += high[cell]
    return count


@compiled(error_model="numpy")
def _minimum_cut(
    cells: Cells,
    links: Bits,
    steps: Cells,
    gain: Floats,
    volume: Floats,
    slack: float,
    label: Cells,
    flow: Floats,
    found: Cells,
    queue: Cells,
) -> int:
    """Mark in `label` and count the lower set of greatest gain on three axes (Picard 1976).

    Gains flow freely towards the origin to cancel losses, and the set is the cells from which no loss can
    then be reached. A large flow through a small cell would round its gain away. So gains enter in rounds,
    as multiples of a unit in which sums are exact, until each cell's rest is under `slack` times its volume.
    """
    rest, reached = 0.0, 0
    for cell in cells:
        flow[cell, 0] = flow[cell, 1] = flow[cell, 2] = flow[cell, _EXCESS] = 0.0
        rest += abs(gain[cell])
    while 0 < rest < np.inf:
        unit, rest = math.ldexp(1.0, max(math.frexp(rest)[1] - _MANTISSA_BITS, _LEAST_EXPONENT)), 0.0
        for cell in cells:
            part = np.rint(gain[cell] / unit) * unit
            flow[cell, _EXCESS] += part
            gain[cell] = gain[cell] - part if abs(gain[cell] - part) > slack * volume[cell] else 0.0
            rest += abs(gain[cell])
        reached = _push(cells, links, steps, label, flow, found, queue)
    for cell in cells:
        label[cell] = label[cell] == _UNREACHED
    return len(cells) - reached


@compiled()
def _push(
    cells: Cells, links: Bits, steps: Cells, label: Cells, flow: Floats, found: Cells, queue: Cells
) -> int:
    """Cancel all the losses that can be, and count the cells that still reach one.

    This is first-in, first-out push–relabel (Goldberg and Tarjan 1988).
    """
    size, excess = len(cells), flow[:, _EXCESS]
    while True:
        reached = _distances(cells, links, steps, label, flow, found)
        head = waiting = 0
        for i in range(reached - 1, -1, -1):
            if excess[found[i]] > 0:
                queue[waiting] = found[i]
                waiting += 1
        if not waiting:
            return reached
        # Labels go stale as they are raised one by one, so they are measured afresh now and then.
        budget = reached // _CELLS_PER_RELABEL + 1
        while waiting and budget > 0:
            cell = queue[head]
            head = head + 1 if head + 1 < size else 0
            waiting -= 1
            while excess[cell] > 0 and label[cell] < size:
                nearest = _UNREACHED
                for k in (1, 3, 5, 0, 2, 4):
                    if not links[cell] >> k & 1:
                        continue
                    other = cell + steps[k]
                    amount = min(excess[cell], flow[other, k >> 1]) if k & 1 else excess[cell]
                    if amount <= 0:
                        continue
                    if label[other] >= label[cell]:
                        nearest = min(nearest, label[other])
                        continue
                    if k & 1:
                        flow[other, k >> 1] -= amount
                    else:
                        flow[cell, k >> 1] += amount
                    if excess[other] <= 0 < excess[other] + amount:
                        tail = head + waiting
                        queue[tail if tail < size else tail - size] = other
                        waiting += 1
                    excess[other] += amount
                    excess[cell] -= amount
                if excess[cell] > 0:
                    label[cell] = nearest + 1
                    budget -= 1


@compiled()
def _distances(cells: Cells, links: Bits, steps: Cells, label: Cells, flow: Floats, found: Cells) -> int:
    """Label cells with their distance from a loss, and list those that reach one, nearest first."""
    done = reached = 0
    for cell in cells:
        label[cell] = _UNREACHED
        if flow[cell, _EXCESS] < 0:
            label[cell], found[reached] = 0, cell
            reached += 1
    while done < reached:
        cell = found[done]
        done += 1
        for k in range(6):
            other = cell + steps[k]
            if links[cell] >> k & 1 and label[other] == _UNREACHED and (k & 1 or flow[cell, k >> 1] > 0):
                label[other], found[reached] = label[cell] + 1, other
                reached += 1
    return reached
