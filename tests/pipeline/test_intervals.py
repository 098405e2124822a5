"""Every interval holds the counted answer, however the rows were split, merged and updated.

Most cases shrink the tally to a few dozen cells, so that its resolution matters more than the noise does.
"""

from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import scheffe
from scheffe.estimators.counting.cells import Limits


def with_values(rng, x, values, share):
    return np.where(rng.random(len(x)) < share, rng.choice(values, len(x)), x)


COLUMNS = {
    "a far tail": lambda rng, n: with_values(rng, rng.lognormal(size=n), rng.normal(3e4, 50, 40), 0.003),
    "heavy tails": lambda rng, n: rng.standard_cauchy(n) ** 3,
    "a cap": lambda rng, n: np.minimum(rng.lognormal(7, 1.2, n), 10_000) * (rng.random(n) < 0.7),
    "prices": lambda rng, n: rng.lognormal(3, 1, n).round(2),
    "heaps": lambda rng, n: with_values(rng, rng.lognormal(10, 1, n).round(), [1e4, 2e4, 5e4, 1e5], 0.3),
    "sentinels": lambda rng, n: with_values(rng, rng.normal(20, 3, n), [-999, 1e18, -1e100], 0.01),
    "a spike": lambda rng, n: with_values(rng, rng.lognormal(7, 1, n), 1000 + 0.01 * rng.random(n), 0.3),
    "far from zero": lambda rng, n: 1e9 + 1e-4 * rng.normal(size=n),
    "float32": lambda rng, n: rng.normal(size=n).round(2).astype(np.float32),
    "large integers": lambda rng, n: 2**62 * (rng.random(n) < 0.6) + rng.geometric(1e-3, n),
    "times": lambda rng, n: (
        np.datetime64("2024-01-01", "ns") + (10 ** rng.uniform(0, 17, n)).astype("m8[ns]")
    ),
}


def combined(table, columns, rng, folder, **options):
    """The result of random parts of a table, each merged or added by an update, and stored in between."""
    cuts, store = np.sort(rng.integers(1, len(table), rng.integers(0, 4))), folder / "out.zarr"
    for number, (start, end) in enumerate(zip([0, *cuts], [*cuts, len(table)], strict=True)):
        if start < end:
            pq.write_table(table[start:end], file := folder / f"{number}.parquet", row_group_size=700)
            if number and rng.random() < 0.5:
                scheffe.update(store, file)
            else:
                part = scheffe.fit(file, columns, **options)
                (scheffe.merge([store, part]) if number else part).save(store)
    return scheffe.open(store)


def check(estimate, x, weights, rng):
    order = np.argsort(x)
    x, passed = x[order], np.cumsum(weights[order]) / weights.sum()
    for p in (0.001, 0.5, 0.99, *rng.random(3)):
        low, high = estimate.quantile_interval(p)
        counted = x[min(np.searchsorted(passed, p - 1e-12), len(x) - 1)]
        assert low == -np.inf or low <= counted, (p, low, counted)
        assert high == np.inf or counted <= high, (p, counted, high)
    for lower, upper in np.sort(np.r_[rng.choice(x, (5, 2)), [x[[0, -1]]], [x[-2:][[0, -1]]]]):
        low, high = estimate.probability_interval(lower, upper)
        assert low - 1e-12 <= weights[order][(x > lower) & (x <= upper)].sum() / weights.sum() <= high + 1e-12


def scratch(stack, cells):
    if cells:
        stack.enter_context(patch.object(Limits, "for_groups", lambda groups: Limits(cells, cells)))
    return Path(stack.enter_context(TemporaryDirectory()))


@settings(max_examples=20, phases=[Phase.generate])
@given(
    st.sampled_from(list(COLUMNS)),
    st.sampled_from([8, 500, 20_000]),
    st.sampled_from([None, 16, 64]),
    st.sampled_from([1, 3, 25]),
    st.booleans(),
    st.integers(0, 10**6),
)
def test_one_column(kind, rows, cells, groups, weighted, seed):
    rng = np.random.default_rng(seed)
    x, w = COLUMNS[kind](rng, rows), rng.lognormal(size=rows) if weighted else np.ones(rows)
    # Groups that are ranges of the values are narrow, and parts of sorted rows have nothing in common.
    g = np.argsort(np.argsort(x)) * groups // rows if rng.random() < 0.5 else rng.integers(0, groups, rows)
    order = np.argsort(x) if rng.random() < 0.5 else np.arange(rows)
    table = pa.table({"x": x, "w": w, "g": g}).take(order)
    with ExitStack() as stack:
        result = combined(table, "x", rng, scratch(stack, cells), by="g", weight="w" if weighted else None)
        for label in rng.choice(list(result), 2):
            check(result[label], x[g == label], w[g == label], rng)
        pooled = scheffe.merge([result], by="")
    assert pooled.rows == rows
    check(pooled, x, w, rng)


@settings(max_examples=3, phases=[Phase.generate])
@given(st.permutations(list(COLUMNS)), st.sampled_from([None, 32]), st.integers(0, 10**6))
@pytest.mark.slow
def test_two_columns(kinds, cells, seed):
    rng = np.random.default_rng(seed)
    x, y = (np.sort(COLUMNS[kind](rng, 20_000)) for kind in kinds[:2])
    y = y[np.argsort(np.arange(len(y)) + rng.normal(0, 3000, len(y)))]
    with ExitStack() as stack:
        result = combined(
            pa.table({"x": x, "y": y}), ["x", "y"], rng, scratch(stack, cells), method="histogram", bins=2
        )
    check(result.marginal("y"), y, np.ones(len(y)), rng)
    for a, b in zip(rng.choice(x, 10), rng.choice(y, 10), strict=True):
        low, high = result.record.evidence.probability(*result._box({"x": a}, {"y": b}))[:2]
        assert low <= np.mean((x > a) & (y <= b)) <= high
    middle = x[len(x) // 3]
    condition = f"x > {float(middle) if x.dtype.kind == 'f' else middle}"
    # Two bins can give a condition no probability, or give it to one that no row meets.
    if (x > middle).any() and result.marginal("x").sf(middle):
        check(result.given(condition).marginal("y"), y[x > middle], np.ones(np.sum(x > middle)), rng)
