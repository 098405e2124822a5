"""Names for the array types."""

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
