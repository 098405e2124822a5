import json

import numpy as np
import pandas as pd
import pytest

import scheffe

RNG = np.random.default_rng


def test_a_small_shift_is_found_and_bounded():
    a, b = (scheffe.fit(RNG(seed).normal(mean, 1, 10**6)) for seed, mean in enumerate((0, 0.05)))
    found = scheffe.compare(a, b)
    assert found.l1 == pytest.approx(0.0399, rel=0.15)
    assert 0.028 <= found.lower_bound <= 0.0399
    rose, fell = found.regions
    assert (rose.lower, rose.upper, rose.change) == (
        pytest.approx(0.025, abs=0.2),
        None,
        pytest.approx(0.02, rel=0.15),
    )
    assert fell.words.startswith("The share with x up to ")


@pytest.mark.parametrize("kind", ["normal", "whole", "atoms", "two columns"])
def test_samples_of_one_law_do_not_differ(kind):
    def draw(seed, rows):
        x = RNG(seed).normal(size=(rows, 2) if kind == "two columns" else rows)
        return scheffe.fit({"whole": np.round(10 * x), "atoms": np.maximum(x, 0)}.get(kind, x))

    found = scheffe.compare(draw(1, 2000), draw(2, 30_000))
    assert (found.differs, found.lower_bound, found.regions) == (False, 0, [])
    assert found.l1 < 2 * found.noise


def test_a_new_atom_is_a_region_of_its_own():
    before, after = RNG(3).normal(size=20_000), RNG(4).normal(size=20_000)
    after[:2000] = 0.5
    for found in (
        scheffe.compare(scheffe.fit(before), scheffe.fit(after)),
        scheffe.compare(scheffe.fit(after), scheffe.fit(before)),
    ):
        assert 0.14 < found.lower_bound < 0.2
        assert "x at 0.5" in found.regions[0].words


def test_a_change_of_dependence_alone():
    x, y = RNG(5).normal(size=(2, 20_000, 2))
    found = scheffe.compare(scheffe.fit(x), scheffe.fit(y @ [[1, 0.8], [0, 0.6]]))
    assert 0.4 < found.lower_bound < found.l1
    assert " and x1 " in found.regions[0].words


def test_a_thin_tail_shows_in_the_quantiles_and_not_in_l1():
    before, after = RNG(6).lognormal(3, 0.5, (2, 50_000))
    after[:250] *= 20
    found = scheffe.compare(scheffe.fit(before), scheffe.fit(after))
    ratios = {each.probability: each for each in found.quantiles}
    assert (found.lower_bound, [each.kind for each in found.findings]) == (0, ["tails"])
    assert ratios[0.9].low < 1.02 < 3 < ratios[0.999].low < ratios[0.999].ratio < ratios[0.999].high


def test_groups_new_and_vanished(cli):
    for name, shift, labels in (("a", 0, ["same", "moved", "gone"]), ("b", 1, ["same", "moved", "new"])):
        table = pd.DataFrame({"g": np.repeat(labels, 3000), "x": RNG(shift).normal(size=9000)})
        table.loc[table.g == "moved", "x"] += shift
        scheffe.fit(table, "x", by="g").save(f"{name}.zarr")
    found = json.loads(cli("compare a.zarr b.zarr --json --fail-above 0.3 -o change.png", status=3).out)
    assert {name: own["differs"] for name, own in found["groups"].items()} == {"same": False, "moved": True}
    assert (found["new_groups"], found["vanished_groups"]) == (["new"], ["gone"])
    assert "no difference" in cli("compare a.zarr b.zarr --group same --fail-above 0").out


def test_times_with_different_origins():
    start = np.datetime64("2024-01-01T00:00:00", "ms")
    a, b = (scheffe.fit(start + (RNG(day).normal(day, 1, 20_000) * 864e5).astype("m8[ms]")) for day in (0, 1))
    assert 0.68 < scheffe.compare(a, b).lower_bound < 0.766


@pytest.mark.slow
def test_flights(shared):
    flights = pd.read_parquet(shared / "data/nyc_flights_2013.parquet")
    january, july = (flights.dep_delay[flights.month == month] for month in (1, 7))
    half = RNG(0).random(len(january)) < 0.5
    assert not scheffe.compare(scheffe.fit(january[half]), scheffe.fit(january[~half])).differs
    found = scheffe.compare(scheffe.fit(january), scheffe.fit(july))
    # Delays come in spells, so a month tells as much as a fifteenth of its rows would.
    assert found.lower_bound >= 0.08
    assert (
        scheffe.compare(*(scheffe.fit(each, independent=True) for each in (january, july))).lower_bound
        >= 0.18
    )
    assert (found.regions[0].upper, found.regions[0].change > 0) == (None, True)
    assert 0 <= found.regions[0].lower <= 10
