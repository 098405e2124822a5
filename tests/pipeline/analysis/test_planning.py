"""The rows that an error needs, from Python and the command line."""

import json
from math import log

import numpy as np
import pytest

import scheffe


def test_the_rows_for_an_error_invert_the_bounds(cli):
    found = json.loads(cli("plan --class decreasing --peak 2 --upper 10 --error 0.01 --json").out)
    for rows, side in ((found["rows_necessary"], "lower_bound"), (found["rows_sufficient"], "upper_bound")):
        short, enough = (getattr(scheffe.plan("decreasing", peak=20, rows=n), side) for n in (rows - 1, rows))
        assert enough <= 0.01 < short


def test_a_slope_is_in_the_units_of_the_data():
    wide, unit = (
        scheffe.plan("lipschitz", slope=1, upper=3, rows=1000),
        scheffe.plan("lipschitz", slope=9, rows=1000),
    )
    assert (wide.lower_bound, wide.upper_bound) == (unit.lower_bound, pytest.approx(0.3))


def test_several_columns_have_a_rate_and_no_constant():
    found = scheffe.plan("decreasing", peak=25, columns=2, rows=1e4)
    assert (found.lower_bound, found.upper_bound, found.rate) == (None, None, -1 / 4)
    assert found.order == pytest.approx(log(26) ** 0.5 / 10)
    assert scheffe.plan("decreasing", peak=25, columns=2, error=found.order).order == pytest.approx(
        1e4, abs=1
    )


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        *(
            (f"--class {name} --error 0.5", 0, "No number of rows")
            for name in ("bounded", "smooth", "decreasing")
        ),
        ("--class normal-mixture --rows 1e9", 0, "No number of rows"),
        ("--class decreasing --peak 5 --rows 1000", 0, "B ≥ 19.09"),
        ("--class decreasing --peak 20 --rows 30", 0, "needs 57 rows"),
        ("--class decreasing --peak 20 --error 0.5", 0, "rules out no rows"),
        ("--class mixture --components 101 --error 0.125", 0, "6,400"),
        ("--class decreasing --peak 0.5 --rows 10", 2, "at least 1"),
        ("--class lipschitz --slope 3 --rows 10", 2, "from 4"),
        ("--class lipshitz --rows 10", 2, 'mean "lipschitz"'),
        ("--class mixture --peak 3 --rows 10", 2, "does not take `peak`"),
        ("--class mixture --rows 10", 2, "needs `components`"),
        ("--class bounded", 2, "Give `rows`"),
        ("--class bounded --rows nan", 2, "`rows` cannot"),
        ("", 2, "either a store"),
    ],
)
def test_what_is_not_known_is_said(cli, line, status, words):
    outcome = cli(f"plan {line}", status=status)
    assert words in outcome.out + outcome.err


def test_the_rate_of_an_estimate_is_measured(cli):
    rows = np.random.default_rng(0).exponential(size=100_000)
    scheffe.fit(rows, method="birge", peak=1).save("out.zarr")
    found = json.loads(cli("plan out.zarr --json").out)
    assert found["rate"] == pytest.approx(-1 / 3, abs=0.05)
    assert found["rows_needed"] == pytest.approx(100_000 * 2 ** (-1 / found["rate"]), rel=0.05)


def test_more_rows_do_not_cure_a_bias():
    rows = np.random.default_rng(0).exponential(size=20_000)
    assert scheffe.plan(scheffe.fit(rows, method="histogram", bins=3)).rows_needed is None


def test_small_groups_take_the_rate_from_theory():
    import pyarrow as pa

    table = pa.table({"x": np.random.default_rng(0).exponential(size=200), "g": ["a", "b"] * 100})
    plans = scheffe.plan(scheffe.fit(table, "x", by="g", method="grenander"))
    assert {group: each.rows_needed for group, each in plans.items()} == {"a": 800, "b": 800}


def test_the_rows_that_would_halve_the_error_of_two_columns():
    rows = np.random.default_rng(0).normal(size=(20_000, 2))
    found = scheffe.plan(scheffe.fit(rows, method="histogram"))
    # A histogram's error falls as n^(-1/4) in two columns, so halving it takes 16 times the rows.
    assert 6 < found.rows_needed / 20_000 < 50
