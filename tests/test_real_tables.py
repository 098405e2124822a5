"""The questions that the owners of real tables would ask, against counting."""

import json
from functools import cache

import naive
import numpy as np
import pandas as pd
import pytest
from pyarrow import csv
from pytest import approx

import scheffe

TABLES = [
    "car_policies.parquet",
    "danish_fire.csv",
    "diamonds.csv",
    "loss_alae.csv",
    "nyc_flights_2013.parquet",
    "old_faithful.csv",
    "quakes_fiji.csv",
    "quakes_usgs_week.csv",
    "rain_seattle.csv",
    "rain_sw_england.csv",
    "schools_population.csv",
    "schools_sample.csv",
    "us_airports.csv",
    "world_cities.parquet",
]
FLIGHTS = "nyc_flights_2013.parquet"


@pytest.fixture(scope="module")
def fit(shared):
    return cache(lambda name, *columns, **settings: scheffe.fit(shared / "data" / name, columns, **settings))


@pytest.fixture(scope="module")
def read(shared):
    def table(name):
        path = shared / "data" / name
        return csv.read_csv(path).to_pandas() if ".csv" in name else pd.read_parquet(path)

    return cache(table)


def worst_gap(estimate, column):
    values = column.dropna().to_numpy()
    assert estimate.rows == len(values)
    at = np.unique(values)
    return np.abs(estimate.cdf(at) - naive.counted_cdf(values, at)).max()


def allowed(estimate):
    return 1.4 / np.sqrt(estimate.rows) + 0.001


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.slow
def test_every_numeric_column_agrees_with_counting(fit, read, name):
    columns = read(name).select_dtypes("number")
    gaps = {each: worst_gap(fit(name, each), columns[each]) / allowed(fit(name, each)) for each in columns}
    assert {each: gap for each, gap in gaps.items() if gap > 1} == {}


def test_flight_delays(fit, read):
    delay, values = fit(FLIGHTS, "dep_delay"), read(FLIGHTS)["dep_delay"].dropna()
    assert (delay.rows, delay.skipped["missing"]) == (328_521, 8255)
    minutes = np.arange(-50, 1310)
    assert delay.cdf(minutes) == approx(naive.counted_cdf(values, minutes), abs=0.002)
    assert delay.quantile(0.5) == -2


@pytest.mark.parametrize(
    ("name", "column", "by", "label", "rows"),
    [
        (FLIGHTS, "dep_delay", "carrier", "OO", 29),
        ("world_cities.parquet", "population", "country", "NA", 93),
    ],
)
def test_groups(fit, read, name, column, by, label, rows):
    groups, parts = fit(name, column, by=by), dict(iter(read(name).groupby(by, observed=True)[column]))
    assert set(groups) == set(parts)
    assert groups[label].rows == rows
    assert [key for key, each in groups.items() if worst_gap(each, parts[key]) > allowed(each)] == []


def test_a_filter(fit, read):
    july = fit(FLIGHTS, "dep_delay", where="month == 7")
    assert worst_gap(july, read(FLIGHTS).query("month == 7")["dep_delay"]) < 0.002


def test_weights(fit):
    assert fit("schools_sample.csv", "enroll", weight="weight").mean() == approx(595, abs=0.5)
    assert fit("schools_sample.csv", "enroll").mean() == approx(747, abs=0.5)


@pytest.mark.parametrize(
    ("name", "column", "counts"),
    [
        ("car_policies.parquet", "claim_cost", {0: 63_232, 200: 695, 353.76999998: 219}),
        ("quakes_usgs_week.csv", "depth", {0: 56, 10: 71}),
        ("rain_sw_england.csv", "rain", {0: 8244}),
        ("world_cities.parquet", "population", {0: 30_680}),
    ],
)
def test_atoms(fit, name, column, counts):
    estimate = fit(name, column)
    assert {x: estimate.atoms.get(x, 0) * estimate.rows for x in counts} == approx(counts)


def test_atoms_in_two_columns(fit, read):
    both, table = fit("car_policies.parquet", "claim_cost", "exposure"), read("car_policies.parquet")
    assert both.marginal("claim_cost").atoms[0] * both.rows == approx(63_232)
    counted = ((table.claim_cost <= 200) & (table.exposure <= 0.5)).mean()
    assert both.cdf([200, 0.5]) == approx(counted, abs=allowed(both))


def test_rounding_with_jumps(fit):
    assert fit("diamonds.csv", "carat").probability(0.955, 0.995) == approx(0.0040, abs=0.0002)


@pytest.mark.parametrize(
    ("name", "column", "humps"),
    [
        ("old_faithful.csv", "eruptions", 2),
        ("old_faithful.csv", "waiting", 2),
        ("rain_seattle.csv", "temp_max", 1),
    ],
)
def test_rounded_columns_have_smooth_curves(fit, name, column, humps):
    estimate = fit(name, column)
    assert not estimate.atoms
    assert naive.humps(estimate.pdf(np.linspace(*estimate.quantile([0, 1]), 500)), depth=0.1) == humps


def test_a_joint_tail_from_the_command_line(cli, shared, read):
    table = read("loss_alae.csv")
    cli("fit -c loss -c alae -o claims.zarr", shared / "data" / "loss_alae.csv")
    (both,) = json.loads(cli("query claims.zarr --above loss=1e5 --above alae=5e4 --json").out)
    assert both["value"] == approx(((table.loss > 1e5) & (table.alae > 5e4)).mean(), abs=0.004)
    (given,) = json.loads(cli('query claims.zarr --given "loss > 1e5" --column alae --above 5e4 --json').out)
    assert given["value"] == approx((table.alae[table.loss > 1e5] > 5e4).mean(), abs=0.04)
