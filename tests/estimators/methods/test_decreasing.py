import naive
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import scheffe
from scheffe.estimators.laws import DECREASING, true_error
from scheffe.estimators.laws.decreasing import cut_exponential
from scheffe.estimators.monotone import vertices

RNG = np.random.default_rng
SHAPED = [
    {"method": "birge"},
    {"method": "variable-kernel"},
    {"method": "polynomial-bandwidth"},
    {"method": "block-decreasing"},
    {"shape": "decreasing"},
]


def never_rises(density):
    heights = density.heights
    return all(
        np.all(np.diff(heights, axis=j) <= 1e-9 * np.delete(heights, -1, j)) for j in range(heights.ndim)
    )


@pytest.mark.parametrize(
    ("name", "table", "column", "lower", "on_bound"),
    [
        ("danish", "danish_fire", "loss", 1, 11),
        ("alae", "loss_alae", "alae", None, 0),
        ("wet_rain", "rain_sw_england", "rain", None, 8244),
    ],
)
def test_grenander_matches_r(shared, name, table, column, lower, on_bound):
    expected = pd.read_csv(shared / f"reference/grenander_{name}.csv")
    estimate = scheffe.fit(shared / f"data/{table}.csv", column, method="grenander", lower=lower)
    share = on_bound / estimate.rows
    assert estimate.density.axes[0].edges[1:] == pytest.approx(expected.right, rel=1e-12)
    assert estimate.pdf((expected.left + expected.right) / 2) == pytest.approx(
        expected.density * (1 - share), rel=1e-9, abs=0
    )
    assert estimate.atoms == pytest.approx({lower or 0: share} if share else {})


@pytest.mark.parametrize("kind", ["exponential", "uniform", "rounded", "negative", "far from zero"])
@pytest.mark.parametrize("weighted", [False, True])
def test_grenander_stays_exact_when_it_must_split_cells(monkeypatch, kind, weighted):
    monkeypatch.setattr(vertices, "MOST_ROWS", 500)
    for limit in ("_EXACT_CELLS", "_USUAL_CELLS"):
        monkeypatch.setattr(f"scheffe.estimators.counting.cells.{limit}", 1024)
    splits, split = [], vertices._Search.split
    monkeypatch.setattr(vertices._Search, "split", lambda *given: splits.append(1) or split(*given))
    rng, size = RNG(0), 30_000
    x = rng.random(size) if kind == "uniform" else rng.exponential(size=size)
    x = {"rounded": x.round(4), "negative": x - 5, "far from zero": x * 1e-3 + 1e9}.get(kind, x)
    table = {"x": x, "w": rng.exponential(size=size) if weighted else np.ones(size)}
    lower = 1e9 if kind == "far from zero" else None
    density = scheffe.fit(
        table, "x", weight="w" if weighted else None, method="grenander", lower=lower
    ).density
    knots, masses = naive.grenander(x, table["w"], lower or min(x.min(), 0))
    assert splits and density.axes[0].edges.tolist() == knots
    assert density.mass[density.axes[0].wide] == pytest.approx(masses, rel=1e-9, abs=1e-13)


def test_grenander_by_group_is_each_groups_own():
    table = {"x": RNG(1).exponential(size=3000), "g": np.arange(3000) % 3}
    for label, estimate in scheffe.fit(table, "x", by="g", method="grenander").items():
        assert scheffe.distance(estimate, scheffe.fit(table["x"][label::3], method="grenander")) < 1e-12


@pytest.mark.parametrize(
    ("method", "columns", "rows", "r", "error"),
    [
        ("birge", 1, 10**6, 334, 0.0124),
        pytest.param("birge", 2, 10**4, 22, 0.180, marks=pytest.mark.slow),
        ("variable-kernel", 2, 10**4, 14, 0.112),
    ],
)
@pytest.mark.slow
def test_published_values(method, columns, rows, r, error):
    law = cut_exponential(columns, 20 if columns == 1 else 5)
    peak, rng = 20 if columns == 1 else 25, RNG(2)
    runs = [scheffe.fit(law.sample(rows, rng), method=method, peak=peak, upper=1) for _ in range(5)]
    assert runs[0].parameters["bins" if method == "birge" else "r"] == r
    assert np.mean([true_error(each.pdf, law, draws=2**16) for each in runs]) == pytest.approx(error, rel=0.1)


def test_birge_counts_on_its_own_edges_in_five_columns():
    rows = RNG(3).exponential(size=(5000, 5))
    estimate = scheffe.fit(rows, method="birge")
    edges = [axis.edges for axis in estimate.density.axes]
    assert np.array_equal(estimate.to_xarray().counts, np.histogramdd(rows, edges)[0])
    assert not estimate.shape["flagged"]


def test_variable_kernel_follows_its_formula():
    rows, at = RNG(4).exponential(size=20_000), np.linspace(0.2, 3, 30)
    estimate = scheffe.fit(rows, method="polynomial-bandwidth", degree=2)
    h = np.polynomial.polynomial.polyval(at, estimate.parameters["coefficients"][0])
    direct = (np.abs(rows - at[:, None]) <= h[:, None] / 2).mean(axis=1) / h
    assert estimate.pdf(at) == pytest.approx(direct, rel=0.04)
    assert estimate.parameters["degree"] == 2


@pytest.mark.parametrize("case", ["equal", "uneven"])
def test_block_decreasing_on_given_bins_matches_r(shared, case):
    cells = pd.read_csv(shared / f"reference/antitonic_{case}.csv")
    areas = cells.weight.to_numpy().reshape(12, 9)
    edges = [np.append(0, np.cumsum(widths)) for widths in (areas[:, 0], areas[0] / areas[0, 0])]
    table = {"a": edges[0][cells.i], "b": edges[1][cells.j], "w": cells.value * cells.weight}
    estimate = scheffe.fit(table, ["a", "b"], weight="w", method="block-decreasing", bins=edges)
    assert estimate.density.heights.ravel() == pytest.approx(cells.fitted, abs=1e-6)


@pytest.mark.parametrize("settings", SHAPED, ids=str)
@pytest.mark.parametrize("columns", [1, 2, pytest.param(3, marks=pytest.mark.slow)])
def test_each_is_near_a_pareto_law(settings, columns):
    law = next(law for name, law in DECREASING.items() if "Pareto" in name and law.dimension == columns)
    estimate = scheffe.fit(law.sample(10_000, RNG(5)), **settings)
    error = true_error(estimate.pdf, law, draws=2**14)
    assert error < {1: 0.1, 2: 0.35, 3: 0.9}[columns]
    assert 0.5 < estimate.l1_error / error < 2
    assert estimate.density.mass.sum() == pytest.approx(1)
    assert not estimate.shape["flagged"]
    if settings in SHAPED[3:]:
        assert never_rises(estimate.density)


@pytest.mark.parametrize("settings", [{"method": "grenander"}, *SHAPED], ids=str)
def test_a_wrong_shape_is_flagged(settings):
    estimate = scheffe.fit(stats.gamma(3).ppf(naive.q(20_000)), **settings)
    assert estimate.shape["flagged"]
    assert 1 < estimate.shape["decreasing_from"] < 2
    assert "do not follow a decreasing" in repr(estimate)


def test_a_rise_within_slabs_is_flagged_though_each_marginal_falls():
    x = RNG(6).exponential(size=5000)
    assert scheffe.fit(np.column_stack([x, x + RNG(7).uniform(0, 0.01, 5000)]), method="birge").shape[
        "flagged"
    ]


def test_the_shape_of_real_tables(shared, cli):
    assert (
        "Note:" in cli("fit -c eruptions --shape decreasing -o f.zarr", shared / "data/old_faithful.csv").out
    )
    assert never_rises(scheffe.open("f.zarr").density)
    assert "it decreases from" in cli("show f.zarr").out
    assert not scheffe.fit(shared / "data/danish_fire.csv", "loss", lower=1, shape="decreasing").shape[
        "flagged"
    ]


@pytest.mark.parametrize(
    ("columns", "settings", "message"),
    [
        (1, {"method": "birge", "peak": 0.01}, "must be at least"),
        (2, {"method": "grenander"}, "at most 1 column"),
        (4, {"method": "variable-kernel"}, "at most 3 columns"),
        (7, {"method": "birge"}, "at most 6 columns"),
        (6, {"method": "birge", "peak": 1e200}, "fit in memory"),
        (1, {"method": "kernel", "shape": "decreasing"}, "does not take `shape`"),
    ],
)
def test_settings_that_cannot_hold(columns, settings, message):
    with pytest.raises(scheffe.InputError, match=message):
        scheffe.fit(RNG(8).random((500, columns)), **settings)


def test_birge_by_group_keeps_each_groups_greatest_row():
    table = {"x": np.r_[RNG(9).exponential(size=80), 0.5], "g": [0, 1] * 40 + [2]}
    for label, estimate in scheffe.fit(table, "x", by="g", method="birge", peak=5).items():
        alone = scheffe.fit(table["x"][np.equal(table["g"], label)], method="birge", peak=5)
        assert scheffe.distance(estimate, alone) < 1e-9


def test_dates_start_at_the_first_and_not_in_1970():
    days = np.datetime64("2020-03-01") + RNG(10).exponential(100, 2000).astype("m8[D]")
    estimate = scheffe.fit(days, method="block-decreasing")
    assert estimate.quantile(0) == days.min()
    assert not estimate.shape["flagged"]


def test_the_chance_of_two_large_losses(shared):
    estimate = scheffe.fit(shared / "data/loss_alae.csv", ["loss", "alae"], shape="decreasing")
    assert estimate.sf([1e5, 5e4]) == pytest.approx(33 / 1500, abs=0.004)
    assert not estimate.shape["flagged"]
