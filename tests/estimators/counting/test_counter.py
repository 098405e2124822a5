"""The constant-time cell lookup, against a binary search."""

import naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from scheffe.estimators.axis import Axis, distinct_edges
from scheffe.estimators.counting.counter import Lookup

values = st.floats(-1e100, 1e100, allow_subnormal=False).filter(lambda x: x == 0 or abs(x) > 1e-100)


@settings(max_examples=100)
@given(st.lists(values, min_size=2, max_size=40, unique=True), st.integers(0, 5))
def test_values_on_and_beside_edges(edges, atoms):
    edges = distinct_edges(np.array(edges) + 0.0)
    axis = Axis.of(edges, atoms=edges[::3][:atoms])
    x = np.r_[edges, np.nextafter(edges[:-1], np.inf), np.nextafter(edges[1:], -np.inf), axis.centres]
    found = np.zeros(len(x), dtype=np.int32)
    Lookup(axis.starts).locate(x, found)
    assert_array_equal(found, naive.cells(axis, x))


@pytest.mark.parametrize("atoms", [[], [0.0, 2.0]])
@pytest.mark.parametrize("signs", [[1], [-1], [-1, 1]])
def test_round_edges_need_no_comparison_unless_an_atom_is_on_one(signs, atoms):
    edges = np.union1d(0, np.multiply.outer(np.outer(signs, np.arange(4, 8)), 2.0 ** np.arange(-9, 6)))
    axis = Axis.of(np.union1d(edges, atoms), atoms=atoms)
    x = np.r_[-0.0, edges, np.nextafter(edges[:-1], np.inf), np.nextafter(edges[1:], -np.inf), axis.centres]
    found, lookup = np.zeros(len(x), dtype=np.int32), Lookup(axis.starts)
    lookup.locate(x, found)
    assert lookup.decisive == (not atoms)
    assert_array_equal(found, naive.cells(axis, x))
