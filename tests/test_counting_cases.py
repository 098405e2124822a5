"""Inputs on which a grid that is laid before counting goes wrong. Each is held against plain counting."""

from pathlib import Path
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from naive import standard_error
from pytest import approx

import scheffe
from scheffe.estimators.methods.catalogue import METHODS
from scheffe.pipeline.jobs.job import read_job
from scheffe.pipeline.jobs.runs import run

RNG = np.random.default_rng


def holds(interval, value):
    return interval[0] <= value <= interval[1]


@pytest.fixture
def updated(tmp_path):
    """Fits the first rows, and updates the store with the second."""

    def update(first, second):
        pq.write_table(pa.table({"x": first}), tmp_path / "0.parquet")
        scheffe.fit(tmp_path).save(tmp_path / "out.zarr")
        pq.write_table(pa.table({"x": second}), tmp_path / "1.parquet")
        return scheffe.update(tmp_path / "out.zarr")

    return update


def scaled_groups():
    rng, g = RNG(0), np.repeat(np.arange(100), 2000)
    x = np.geomspace(1, 10_000, 100)[g] * rng.lognormal(0, 0.5, len(g))
    return {"x": x, "y": rng.normal(size=len(g)), "z": rng.normal(size=len(g)), "g": g}


@pytest.mark.parametrize("columns", [["x"], ["x", "y", "z"]])
def test_groups_on_scales_of_their_own(columns):
    table = scaled_groups()
    # Three columns take a while, and a quarter of the groups show the same.
    groups = scheffe.fit(table, columns, by="g", where=None if len(columns) == 1 else "g < 11 or g > 88")
    for label, estimate in groups.marginal("x").items():
        counted = np.quantile(table["x"][table["g"] == label], 0.99)
        assert holds(estimate.quantile_interval(0.99), counted)
        assert estimate.quantile(0.99) == approx(counted, rel=0.15)


@pytest.mark.slow
def test_short_groups_at_random_times():
    rng, g = RNG(0), np.repeat(np.arange(1300), 60)
    starts = np.datetime64("2023-01-01", "ns") + rng.integers(0, 365 * 86_400, 1300).astype("m8[s]")
    times = starts[g] + rng.integers(0, 600 * 10**9, len(g)).astype("m8[ns]")
    for label, estimate in scheffe.fit({"at": times, "g": g}, "at", by="g").items():
        own = times[60 * label : 60 * label + 60]
        assert estimate.probability(own.min(), own.max()) > 0.85
        assert holds(estimate.quantile_interval(0.5), np.sort(own)[29])


def test_a_far_cluster_in_one_file_of_many(tmp_path):
    for index in range(32):
        x = RNG(index).lognormal(size=2**19)
        x = np.r_[x, RNG(0).normal(30_000, 300, 5000)] if index == 17 else x
        np.save(tmp_path / f"{index}.npy", x)
    counted = np.sum(RNG(0).normal(30_000, 300, 5000) > 29_500) / (2**24 + 5000)
    estimate = scheffe.fit(tmp_path)
    assert estimate.sf(29_500) == approx(counted, rel=0.01)
    assert holds(estimate.probability_interval(lower=29_500), counted)


@pytest.mark.parametrize("digits", [None, 0, 2])
def test_a_rare_timeout_is_an_atom(digits):
    x = RNG(0).lognormal(4, 1, 3 * 10**6)
    x = np.r_[x if digits is None else x.round(digits), np.full(100, 30_000)]
    estimate = scheffe.fit(x)
    assert estimate.atoms == {30_000: approx(100 / len(x))}
    assert estimate.sf(30_000) == 0 == estimate.probability_interval(lower=30_000)[0]


def test_an_update_with_new_prices(updated):
    prices = np.arange(80, 120) + 0.99
    first, second = RNG(0).choice(prices, 20_000), RNG(1).choice(prices + 0.5, 20_000).round(2)
    counted = np.sum(second == 100.49) / 40_000
    assert updated(first, second).probability(100.48, 100.49) == approx(
        counted, abs=standard_error(counted, 40_000)
    )


@pytest.mark.parametrize("rows", [5000, 10**6])
def test_an_update_with_far_rows(updated, rows):
    far = RNG(1).normal(5000, 100, 300)
    estimate = updated(RNG(0).lognormal(size=rows), far)
    for at in (1000, 4900, 5000):
        counted = np.sum(far > at) / (rows + 300)
        assert estimate.sf(at) == approx(counted, rel=0.1)
        assert holds(estimate.probability_interval(lower=at), counted)


def test_an_update_after_files_expired(tmp_path):
    for day in range(3):
        np.save(tmp_path / f"{day}.npy", RNG(day).normal(size=1000))
    scheffe.fit(tmp_path).save(store := tmp_path / "out.zarr")
    for day in range(2):
        (tmp_path / f"{day}.npy").unlink()
    with pytest.raises(scheffe.InputError, match="gone"):
        scheffe.update(store)
    assert scheffe.open(store).rows == scheffe.update(store, gone="keep").rows == 3000


def test_small_integers_after_large_ones():
    stamps, latencies = 1_700_000_000_000_000_000 + 1001 * np.arange(5000), RNG(0).integers(10, 121, 5001)
    table = {"v": np.r_[stamps, latencies], "kind": ["stamp"] * 5000 + ["latency"] * 5001}
    groups = scheffe.fit(table, "v", by="kind")
    for estimate in (scheffe.fit(table, "v", where="kind == latency"), groups["latency"]):
        assert estimate.quantile(0.5) == np.median(latencies)
    assert abs(groups["stamp"].quantile(0.5) - stamps[2500]) < 50_000
    assert holds(groups["stamp"].quantile_interval(0.5), stamps[2499])
    assert scheffe.fit(table, "v").quantile(0.25) == approx(np.median(latencies), abs=1)
    assert scheffe.merge([groups], by="").quantile(0.25) == approx(np.median(latencies), abs=1)


def test_large_integers_after_zeros(tmp_path):
    large = [2**60 + k % 100 for k in range(2000)]
    (tmp_path / "x.csv").write_text("x\n" + "0\n" * 2000 + "\n".join(map(str, large)))
    estimate = scheffe.fit(tmp_path / "x.csv")
    assert estimate.quantile([0.25, 0.75, 1]).tolist() == [0, 2**60 + 49, 2**60 + 99]
    assert estimate.cdf([-1, 0, 2**60 + 9]) == approx([0, 0.5, 0.55], abs=standard_error(0.05, 4000) / 10)


def test_digits_that_no_one_scale_holds_are_owned_up_to():
    x = np.r_[np.arange(2000) % 100, 2**60 + np.arange(3000) % 100]
    estimate = scheffe.fit(x)
    assert "too far apart" in estimate.notes[0] and estimate.l1_error > 0.3
    assert holds(estimate.quantile_interval(0.2), 49) and holds(estimate.probability_interval(upper=49), 0.2)


SPELLINGS = {"float32": lambda k: (k / 10).astype(np.float32), "product": lambda k: k * 0.1}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.slow
def test_two_spellings_of_one_law(spelling, tmp_path):
    first, second = (RNG(seed).normal(50, 20, 50_000).round() for seed in (0, 1))
    plain, other = first / 10, SPELLINGS[spelling](second)
    a, b = scheffe.fit(plain), scheffe.fit(other)
    assert scheffe.compare(a, b).lower_bound == scheffe.compare(b, a).lower_bound == 0
    # The counts of one sample are truly some way from the law, in any spelling.
    for estimate, rows, alike in ((a, other, second / 10), (b, plain, SPELLINGS[spelling](first))):
        found, expected = (scheffe.evaluate(estimate, each).lower_bound for each in (rows, alike))
        assert found == approx(expected, abs=0.005)
    for name, x in (("a", plain), ("b", other)):
        pq.write_table(pa.table({"x": x, "y": RNG(0).normal(size=len(x))}), tmp_path / f"{name}.parquet")
    both = np.r_[first, second]
    for estimate in (
        scheffe.fit(tmp_path, "x"),
        scheffe.merge([a, b]),
        scheffe.fit(tmp_path, ["x", "y"]).marginal("x"),
    ):
        assert estimate.cdf([2.3, 4.1, 5.3, 5.6]) == approx(
            [np.mean(both <= k) for k in (23, 41, 53, 56)], abs=standard_error(0.5, len(both))
        )
        assert len(set(estimate.given("4.05 < x <= 6").sample(5000, seed=0))) == 20


def test_values_that_only_look_alike_stay_apart():
    assert len(scheffe.fit(np.repeat([0, 2**52, 2**52 + 1], 100)).atoms) == 3
    assert len(set(scheffe.fit(np.repeat(1 + np.arange(20) * 2.0**-50, 50)).sample(2000, seed=0))) == 20


def test_every_price_moves_by_a_cent():
    first, second = (RNG(seed).normal(100, 10, 50_000).round() for seed in (0, 1))
    change = scheffe.compare(scheffe.fit(first + 0.99), scheffe.fit(second + 0.98))
    assert 1.9 < change.lower_bound <= change.l1 <= 2


def test_two_keys(cli):
    pq.write_table(
        pa.table({"x": RNG(0).random(60), "a": [1, 2] * 30, "b": ["p", "q", "r"] * 20}), "t.parquet"
    )
    cli("fit t.parquet -c x --by a --by b -o t.zarr")
    assert list(scheffe.open("t.zarr")) == [(a, b) for a in (1, 2) for b in "pqr"]


def test_results_are_not_rows(cli):
    for day in (1, 2):
        scheffe.fit(RNG(day).random(100)).save(f"day{day}.zarr")
    assert "scheffe merge" in cli("fit day1.zarr day2.zarr -o out.zarr", status=2).err
    assert "scheffe merge" in cli("fit day1.zarr -c x -o out.zarr", status=2).err


def mixed(seed):
    rng, g = RNG(seed), np.arange(20_000) % 2
    x = rng.normal(5 * g, 1)
    return {"x": x, "y": x + rng.normal(size=len(g)), "g": g}


PARTS = {
    "a marginal of a filtered fit": lambda: scheffe.fit(mixed(0), ["x", "y"], where="g == 1").marginal("x"),
    "a marginal of a bounded fit": lambda: scheffe.fit(mixed(0), ["x", "y"], lower={"y": 3}).marginal("x"),
    "one group": lambda: scheffe.fit(mixed(0), "x", by="g")[1],
    "a fit with a bound": lambda: scheffe.fit(mixed(0), "x", lower=2.5),
    "a condition": lambda: scheffe.fit(mixed(0), "x").given("x > 2.5"),
    "a condition on another column": lambda: scheffe.fit(mixed(0), ["x", "y"]).given("y > 3").marginal("x"),
}


@pytest.mark.parametrize("part", PARTS)
def test_a_part_is_evaluated_on_its_own_rows(part, tmp_path):
    PARTS[part]().save(tmp_path / "part.zarr")
    found = scheffe.evaluate(tmp_path / "part.zarr", mixed(1))
    assert (found.lower_bound, found.rows) == (0, approx(10_000, rel=0.1))
    assert scheffe.evaluate(tmp_path / "part.zarr", mixed(1) | {"x": mixed(1)["x"] + 1}).lower_bound > 0.3


def test_the_rows_of_one_group_may_come_without_its_key():
    own = mixed(1)["x"][1::2]
    for part in ("one group", "a marginal of a filtered fit"):
        assert (
            scheffe.evaluate(PARTS[part](), own).lower_bound
            == 0
            == scheffe.evaluate(PARTS[part](), {"x": own}).lower_bound
        )


def test_columns_match_by_name():
    first, second = (mixed(seed) | {"y": RNG(seed).exponential(size=20_000)} for seed in (0, 1))
    a, b = scheffe.fit(first, ["x", "y"]), scheffe.fit(second, ["y", "x"])
    assert not scheffe.compare(a, b).differs and scheffe.distance(a, b) < 0.1
    assert scheffe.merge([a, b]).marginal("y").quantile(0.5) == approx(np.log(2), rel=0.03)
    with pytest.raises(scheffe.InputError, match="both have"):
        scheffe.compare(a, scheffe.fit(second, ["y", "g"]))


def test_a_job_whose_column_changed_starts_anew(tmp_path):
    pq.write_table(pa.table(mixed(0)), tmp_path / "t.parquet")
    for column in ("x", "g"):
        text = f'source = "t.parquet"\ncolumns = "{column}"\noutput = "o.zarr"\n[drift]\nfail_above = 0.1'
        Path(tmp_path, "job.toml").write_text(text)
        assert run(read_job(tmp_path / "job.toml")).report.drift.baseline is None


def test_notes_and_intervals_survive_a_marginal_a_condition_and_a_save(tmp_path):
    x, w = RNG(0).normal(size=3000), RNG(1).lognormal(size=3000)
    joint = scheffe.fit({"x": x, "y": 2 * x, "w": w}, ["x", "y"], weight="w")
    assert joint.marginal("x").probability_interval(lower=1) == approx(
        joint.probability_interval(lower={"x": 1})
    )
    for part in (joint.marginal("x"), joint.given("y > 0").marginal("x"), joint.marginal("x").given("x > 0")):
        part.save(tmp_path / "part.zarr")
        opened = scheffe.open(tmp_path / "part.zarr")
        assert opened.notes == part.notes == joint.notes != ()
        assert opened.probability_interval(lower=1) == part.probability_interval(lower=1)
        assert opened.quantile_interval(0.9) == part.quantile_interval(0.9)


@pytest.mark.parametrize(
    ("condition", "passes"),
    [
        ("0 < x <= 1", lambda x: (x > 0) & (x <= 1)),
        ("x between -1 and 0.5", lambda x: (x >= -1) & (x <= 0.5)),
        ("x < -1 or x > 1", lambda x: abs(x) > 1),
        ("x in (0.5, 1, 1.5)", lambda x: np.isin(x, [0.5, 1, 1.5])),
        ("not x == 0 and x is not null", lambda x: x != 0),
    ],
)
def test_given_has_the_grammar_of_where(condition, passes):
    x = RNG(0).normal(size=20_000).round(1)
    part = scheffe.fit(x).given(condition)
    assert part.rows == scheffe.fit(x, where=condition).rows == passes(x).sum()
    assert part.cdf(0.5) == approx(np.mean(x[passes(x)] <= 0.5), abs=2 * standard_error(0.5, part.rows))
    assert holds(part.probability_interval(upper=0.5), np.mean(x[passes(x)] <= 0.5))
    assert holds(part.quantile_interval(0.3), np.quantile(x[passes(x)], 0.3, method="inverted_cdf"))


def test_a_column_named_baseline(tmp_path):
    scheffe.fit({"baseline": RNG(0).random(50)}).save(tmp_path / "x.zarr")
    assert scheffe.open(tmp_path / "x.zarr").columns == ("baseline",)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("value", [0, 2.5, 7])
def test_a_group_of_one_row(method, value):
    x = np.r_[RNG(0).exponential(3, size=200), value]
    estimate = scheffe.fit(
        {"x": x.round() if value == 7 else x, "g": [0] * 200 + [1]}, "x", by="g", method=method
    )[1]
    drawn = estimate.sample(4000, seed=0)
    at = np.r_[np.quantile(drawn, [0.1, 0.5, 0.9]), value, value - 1]
    assert estimate.cdf(at) == approx([np.mean(drawn <= each) for each in at], abs=0.03)
    assert (estimate.rows, estimate.l1_error) == (1, 2)


def fit_and_merge(x):
    """The estimate of all the rows, and the merge of those of thirty parts."""
    # A merge reads only the parts' tallies, so their own estimates may be the quick ones.
    with patch("scheffe.estimators.methods.auto.FULL_SEARCHES", 0):
        parts = [scheffe.fit(part) for part in np.array_split(RNG(0).permutation(x), 30)]
    return scheffe.fit(x), scheffe.merge(parts)


@pytest.mark.parametrize("rows", [60_000, pytest.param(9 * 10**6, marks=pytest.mark.slow)])
def test_an_atom_and_a_spike_amid_continuous_rows(rows):
    x = RNG(0).lognormal(6.5, 1, rows)
    x[: rows // 50], x[-rows // 50 :] = 321.5, RNG(1).uniform(1000, 1000.01, rows // 50)
    whole, merged = fit_and_merge(x)
    for estimate in (whole, merged):
        assert estimate.atoms == {321.5: approx(0.02)}
        assert estimate.probability(1000, 1000.005) == approx(0.01, rel=0.1)
        assert estimate.pdf(1000.005) == approx(2, rel=0.15)
    assert scheffe.distance(whole, merged) < whole.l1_error / 2


def test_a_heap_among_whole_incomes():
    x = RNG(0).lognormal(11, 0.9, 3 * 10**6).round()
    x[: 9 * 10**5] = x[: 9 * 10**5].round(-3)
    for estimate in fit_and_merge(x):
        assert estimate.probability(99_999, 100_000) == approx(np.mean(x == 100_000), rel=0.01)


@pytest.mark.parametrize(("spread", "rows"), [(0.3, 10**6), (1.5, 3 * 10**6)])
@pytest.mark.slow
def test_no_false_atom_in_prices(spread, rows):
    for estimate in fit_and_merge(RNG(0).lognormal(6.3, spread, rows).round(2)):
        assert estimate.atoms == {}
