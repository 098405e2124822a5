"""The hash table and the collapse, against sorting the rows and dropping their bits one at a time."""

from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from scheffe.estimators.column import Column
from scheffe.estimators.counting import table
from scheffe.estimators.counting.cells import Cells, Limits
from scheffe.estimators.counting.collapse import collapsed, to_keys
from scheffe.estimators.counting.sieve import Sieve
from scheffe.estimators.exact import Exact

SHAPES = [
    lambda rng, n: rng.normal(size=n),
    lambda rng, n: rng.standard_cauchy(n) ** 9,
    lambda rng, n: rng.integers(-40, 40, n) * 1.0,
    lambda rng, n: 1 + rng.integers(0, 500, n) * 2.0**-52,
    lambda rng, n: rng.choice([0.0, -0.0, 5e-324, -1e150, 1e150], n),
]


def by_sorting(x, weights, limits):
    """Each cell's least and greatest value, rows and weight."""
    keys, shift = to_keys(x), 0
    while len(np.unique(keys >> shift)) > (limits.most if shift else limits.exact):
        shift += 1
    cells = [keys >> shift == each for each in np.unique(keys >> shift)]
    return (
        np.array([[x[own].min(), x[own].max(), own.sum(), weights[own].sum()] for own in cells])
        .reshape(-1, 4)
        .T
    )


@settings(max_examples=60)
@given(st.sampled_from(SHAPES), st.sampled_from([1, 7]), st.sampled_from([2**9, 2**16]), st.integers(0, 1000))
def test_any_split_of_the_rows_gives_the_cells_that_sorting_does(shape, count, slots, seed):
    rng, limits = np.random.default_rng(seed), Limits(64, 16)
    x, w, groups = shape(rng, 3000), rng.random(3000), rng.integers(0, count, 3000, dtype=np.int32)
    parts = []
    with (
        patch.object(Limits, "for_groups", lambda groups: limits),
        patch.object(table, "_MOST_SLOTS", slots),
    ):
        for part in np.array_split(
            np.argsort(x) if seed % 2 else np.arange(3000), np.sort(rng.integers(0, 3000, 3))
        ):
            counting = table.CellTable(weighted=True)
            for chunk in np.array_split(part, 3):
                counting.add(Exact(x[chunk]), groups[chunk], w[chunk], count)
            parts.append((counting.cells(count), np.arange(count)))
    cells = collapsed(Cells.pooled(parts, count), limits).ordered()
    for g in range(count):
        own, expected = cells.of_groups([g]), by_sorting(x[groups == g], w[groups == g], limits)
        assert_array_equal([*own.ends, own.rows], expected[:3])
        assert_allclose(own.sums[1], expected[3])


@pytest.mark.parametrize(
    "shape",
    [
        *SHAPES,
        lambda rng, n: -rng.lognormal(size=n),
        lambda rng, n: 1.7e9 + rng.random(n),
        lambda rng, n: rng.normal(size=n) * (rng.random(n) > 0.1),
        lambda rng, n: rng.normal(size=n) * np.geomspace(1e-3, 1e3, n),
        lambda rng, n: np.where(rng.random(n) < 0.1, 1e9, 1) * (1 + rng.random(n) / 2**20),
    ],
)
@pytest.mark.parametrize("slots", [2**9, 2**16])
def test_the_sieve_changes_no_cell(shape, slots):
    x, limits = shape(np.random.default_rng(0), 40_000), Limits(64, 32)
    with (
        patch.object(Limits, "for_groups", lambda groups: limits),
        patch.multiple(table, _MOST_SLOTS=slots, _SIEVE_ROWS=(500, 5000)),
    ):
        counting = table.CellTable(weighted=False)
        for chunk in np.array_split(x, 50):
            counting.add(Exact(chunk), None, None, 1)
        cells = counting.cells(1).ordered()
    assert_array_equal([*cells.ends, cells.rows], by_sorting(x, x, limits)[:3])


def test_the_sieve_counts_the_rows_inside_cells_and_passes_those_at_or_past_their_ends():
    sieve = Sieve(to_keys(np.array([[1.25, -3.5, 8.0], [1.75, -2.5, 8.0]])), shift=52)
    outside = [1.25, 1.75, 1.1, 1.9, -1.5, 3.0, -3.5, -2.5, -2.1, 8.0, 0.0, -0.0, 1e150]
    assert_array_equal(sieve.sift(np.array([1.5, 1.3, -3.0, *outside])), outside)
    assert_array_equal(sieve.counted(), [[1.25, -3.5], [2, 1]])


@pytest.mark.parametrize("most", [16, 1000])
def test_large_integers_keep_their_low_bits(most):
    integers = 2**62 + np.random.default_rng(0).integers(0, 600, 5000)
    counting = table.CellTable(weighted=False)
    with patch.object(Limits, "for_groups", lambda groups: Limits(most, most)):
        counting.add(Column("x", "integer").exact(integers), None, None, 1)
        cells = counting.cells(1).ordered()
    least, greatest = cells.ends.astype(np.int64) + cells.remainders.astype(np.int64)
    assert most / 4 < len(cells) <= most and np.all(least[1:] > greatest[:-1])
    assert_array_equal(
        cells.rows, [np.sum((integers >= a) & (integers <= b)) for a, b in zip(least, greatest, strict=True)]
    )
