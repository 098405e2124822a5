"""The compiled linear algebra, against NumPy's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from scheffe.estimators.selection.algebra import eliminate, sparse_product


@pytest.mark.parametrize("size", [1, 2, 30])
def test_elimination_solves_a_system_whose_first_pivot_is_zero(size):
    system = np.random.default_rng(0).normal(size=(size, size + 2))
    system[0, 0] *= size == 1
    expected = np.linalg.solve(system[:, :size], system)
    eliminate(system)
    assert_allclose(system, expected, atol=1e-11)


def test_a_sparse_product_adds_entries_that_share_a_place():
    rng, matrix = np.random.default_rng(0), np.zeros((6, 4))
    rows, columns, entries, dense = (
        rng.integers(0, 5, 40),
        rng.integers(0, 4, 40),
        rng.random(40),
        rng.random((4, 3)),
    )
    np.add.at(matrix, (rows, columns), entries)
    assert_allclose(sparse_product(rows, columns, entries, 6, dense), matrix @ dense)
