import json

import numpy as np
import pytest
import xarray
from scipy import stats

import scheffe

RNG = np.random.default_rng


@pytest.fixture(scope="module")
def normal():
    return scheffe.fit(RNG(0).normal(size=50_000))


def test_held_out_rows_of_the_same_law(normal):
    found = scheffe.evaluate(normal, RNG(1).normal(size=200_000))
    assert found.lower_bound <= scheffe.distance(normal, stats.norm())
    assert found.log_score == pytest.approx(-stats.norm().entropy(), abs=0.01)
    assert (found.rows, found.outside < 1e-4) == (200_000, True)


def test_held_out_rows_of_another_law(normal):
    rows = np.r_[RNG(2).normal(0.2, 1, 95_000), np.full(5000, 50.0)]
    found = scheffe.evaluate(normal, rows)
    assert 0.17 < found.lower_bound < 0.22
    assert found.outside == pytest.approx(0.05, abs=0.001)


def test_a_histograms_last_edge_is_inside():
    rows = np.arange(11.0)
    assert scheffe.evaluate(scheffe.fit(rows, method="histogram", bins=5), rows).outside == 0


def test_groups_are_matched_by_label():
    def table(seed, labels):
        return {
            "x": RNG(seed).exponential(size=6000) * np.repeat([1, 5, 9], 2000),
            "g": np.repeat(labels, 2000),
        }

    found = scheffe.evaluate(scheffe.fit(table(3, ["a", "b", "c"]), "x", by="g"), table(4, ["a", "z", "b"]))
    assert {label: each.lower_bound > 0.2 for label, each in found.groups.items()} == {"a": False, "b": True}
    assert found.rows == 4000


def test_against_a_law_on_the_command_line(cli, normal):
    normal.save("n.zarr")
    found = json.loads(cli("evaluate n.zarr --against 'norm(0.5, 1)' --json").out)
    assert found["l1"] == pytest.approx(2 * (2 * stats.norm.cdf(0.25) - 1), abs=0.01)
    assert "either" in cli("evaluate n.zarr", status=2).err


@pytest.mark.slow
def test_intervals_cover():
    hits = []
    for seed in range(40):
        estimate = scheffe.fit(RNG(seed).exponential(size=400), method="histogram", bins=3)
        for p in (0.5, 0.9, 0.99):
            low, high = estimate.quantile_interval(p)
            hits.append(low <= -np.log1p(-p) <= high)
            low, high = estimate.probability_interval(lower=-np.log1p(-p))
            hits.append(low <= 1 - p <= high)
    assert np.mean(hits) >= 0.92


def test_intervals_are_as_wide_as_the_binomials(normal):
    low, high = normal.probability_interval(upper=0)
    assert high - low == pytest.approx(1.96 / np.sqrt(50_000), rel=0.02)
    table = {"x": RNG(5).normal(size=50_000), "w": RNG(6).exponential(size=50_000)}
    low, high = scheffe.fit(table, "x", weight="w").probability_interval(upper=0)
    assert high - low == pytest.approx(1.96 / np.sqrt(25_000), rel=0.03)


def test_thin_tails_say_so(cli, normal):
    normal.save("n.zarr")
    body, thin, past, top = json.loads(
        cli("query n.zarr --above 1 --above 3.7 --above 9 --quantile 0.999999 --json").out
    )
    assert "warning" not in body
    assert "rests on about" in thin["warning"]
    assert "past the last row" in past["warning"]
    assert past["interval"] == [0, pytest.approx(3.69 / 50_000, rel=0.01)]
    assert top["interval"][0] < stats.norm.ppf(0.999999) < top["interval"][1] < 7
    assert "extrapolated" in top["warning"]


def test_several_methods_in_one_flow_and_one_store(cli, tmp_path, prefect_server):
    np.save("x.npy", RNG(7).exponential(size=20_000))
    np.save("held.npy", RNG(8).exponential(size=20_000))
    job = 'source = "x.npy"\noutput = "x.zarr"\nmethods = ["histogram", "auto", "grenander"]\nbins = 5\n'
    (tmp_path / "job.toml").write_text(job + '[evaluate]\ndata = "held.npy"\n')
    cli("run job.toml")
    found = json.loads(cli("show x.zarr --json").out)
    assert (found["method"], list(found["scores"])) == ("auto", ["auto", "grenander", "histogram"])
    methods = scheffe.open("x.zarr").methods
    assert found["distances"]["auto"]["histogram"] == pytest.approx(
        scheffe.distance(methods["auto"], methods["histogram"])
    )
    assert found["evaluation"]["histogram"]["lower_bound"] > 0.3 > found["evaluation"]["auto"]["lower_bound"]
    assert xarray.open_zarr("x.zarr", group="methods/histogram").mass.shape == (5,)
    assert "L1 distances" in cli("show x.zarr").out
    assert "5 bins" in cli("show x.zarr --method histogram").out
    cli("plot x.zarr -o x.png")
    cli("run job.toml")
