"""Names for the array types, and a few operations that many modules need."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
Codes = NDArray[np.int32]


def read_only(array: np.ndarray) -> np.ndarray:
    """A view that cannot be written, so that numba compiles a loop for one kind of array."""
    view = array.view()
    view.flags.writeable = False
    return view


def totals(places: NDArray[np.integer], weights: Floats, size: int = 0) -> Floats:
    """The sum of the weights at each place, for at least so many places."""
    return np.asarray(np.bincount(places, weights, size), dtype=np.float64)


def weights_of(sums: Floats) -> Floats:
    """The weight in each cell, from sums of shape (1 or 3, cells...).

    The sums are the rows and, with sampling weights, the weights and their squares. With no sampling weights,
    each row weighs 1.
    """
    return np.asarray(sums[min(1, len(sums) - 1)])


def three_sums(sums: Floats) -> Floats:
    """A read-only view of such sums that always has all three: the rows, the weights and their squares."""
    return np.broadcast_to(sums, (3, *sums.shape[1:]))
