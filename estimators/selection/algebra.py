"""Linear algebra for small fits. SciPy's, which numba uses too, takes longer to import than they do."""

import numpy as np

from scheffe.estimators.arrays import Floats, Ints
from scheffe.estimators.compiling import compiled


@compiled(fastmath={"reassoc", "contract"})
def dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@compiled(error_model="numpy")
def eliminate(system: Floats) -> None:
    """Turn [A | B] into [I | A⁻¹B] in place, by Gauss–Jordan elimination with partial pivoting."""
    size, width = system.shape
    for k in range(size):
        pivot = k
        for i in range(k + 1, size):
            if abs(system[i, k]) > abs(system[pivot, k]):
                pivot = i
        divisor = system[pivot, k]
        for j in range(k, width):
            system[pivot, j], system[k, j] = system[k, j], system[pivot, j] / divisor
        for i in range(size):
            if i != k:
                factor = system[i, k]
                for j in range(k, width):
                    system[i, j] -= factor * system[k, j]


@compiled()
def sparse_product(rows: Ints, columns: Ints, entries: Floats, size: int, dense: Floats) -> Floats:
    """A sparse matrix of `size` rows, given by its entries and their places, times a dense one."""
    product = np.zeros((size, dense.shape[1]))
    for i in range(len(entries)):
        target, source = product[rows[i]], dense[columns[i]]
        for k in range(len(target)):
            target[k] += entries[i] * source[k]
    return product
