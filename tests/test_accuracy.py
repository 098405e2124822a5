"""`auto` stays near the figures of docs/benchmarks.md, on fewer samples and beside the same peers."""

import runpy
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import scheffe
from scheffe.estimators.laws import BERLINET_DEVROYE, true_error

PEERS = runpy.run_path(Path(__file__).resolve().parents[1] / "benchmarks/peers.py")["ONE_COLUMN"]
REAL = {
    "nyc_flights_2013.parquet": ["dep_delay", "arr_delay", "air_time", "distance"],
    "world_cities.parquet": ["population", "latitude", "longitude"],
    "diamonds.csv": ["carat", "price", "depth", "table"],
    "car_policies.parquet": ["exposure", "vehicle_value"],
}


def peers(rows):
    """Each peer's pdf. Some find no bandwidth, or want more bins than memory holds."""
    for peer in PEERS.values():
        with suppress(ValueError, MemoryError):
            yield peer(rows)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_textbook_laws():
    ratios, stated = [], []
    for seed, law in enumerate(BERLINET_DEVROYE.values()):
        estimate = scheffe.fit(rows := law.sample(10**4, np.random.default_rng(seed)))
        error, *theirs = (true_error(pdf, law, draws=2**13) for pdf in (estimate.pdf, *peers(rows)))
        ratios.append(max(error / min(theirs), 0.1))
        stated.append(estimate.l1_error / error)
    # Published, from medians of five samples: 0.30, at worst 0.82, and 27 of the 28.
    assert stats.gmean(ratios) < 0.34 and max(ratios) < 1.15
    assert np.sum(np.abs(np.log2(stated)) <= 1) >= 25


def test_real_columns(shared):
    """Against counting the same 3,000 rows, in 60 bins of equal mass, which a smooth peer seldom beats."""
    ratios, stated = [], []
    for file, names in REAL.items():
        table = (pd.read_csv if file.endswith("csv") else pd.read_parquet)(shared / "data" / file)
        for name in names:
            rows, others = np.split(np.random.default_rng(0).permutation(table[name].dropna()), [3000])
            edges = np.quantile(others, np.arange(1, 60) / 60, method="inverted_cdf")
            estimate, truth = scheffe.fit(rows), (others[:, None] <= edges).mean(axis=0)
            error, counted = (
                np.abs(np.diff(cdf - truth, prepend=0, append=0)).sum()
                for cdf in (estimate.cdf(edges), (rows[:, None] <= edges).mean(axis=0))
            )
            ratios.append(error / counted)
            stated.append(estimate.l1_error / error)
    assert stats.gmean(ratios) < 0.8 and max(ratios) < 1.15 and min(stated) > 0.5
