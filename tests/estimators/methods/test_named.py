"""The named methods other than the kernel, and what all of them have in common."""

import naive
import numpy as np
import pytest
from scipy import stats

import scheffe
from scheffe.estimators.methods.catalogue import METHODS

RNG = np.random.default_rng
AWKWARD = {
    "three rows": [3.1, 4.7, 9.2],
    "one row": [2.5],
    "constant": [19.99] * 30,
    "dice": np.repeat([1, 2, 3, 4, 5, 6], 50),
    "mostly zero": np.r_[np.zeros(800), 50 + 5 * naive.z(200)],
    "far outlier": np.r_[20 + naive.z(999), 4e12],
    "far from zero": 1e9 + 1e-3 * naive.z(2000),
    "two values": [0.0, 1.0],
}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_rows_give_a_distribution(method, name):
    rows = np.asarray(AWKWARD[name])
    if method == "kernel" and np.ptp(rows) == 0:
        with pytest.raises(scheffe.InputError, match="Give `bandwidth`"):
            scheffe.fit(rows, method=method)
        return
    data = scheffe.fit(rows, method=method, family="norm" if method == "parametric" else None).to_xarray()
    assert data.mass.sum() == pytest.approx(1)
    assert data.mass.min() >= 0
    assert np.isfinite(data.density).all()
    assert data.counts.sum() == len(rows)
    assert 0 < data.l1_error <= 2


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.slow
def test_each_is_near_the_truth_by_group_and_says_how_near(method):
    rng = RNG(0)
    table = {"x": np.r_[rng.exponential(1, 6000), rng.exponential(3, 3000)], "g": ["a"] * 6000 + ["b"] * 3000}
    table["w"] = rng.uniform(1, 2, 9000)
    groups = scheffe.fit(table, "x", by="g", weight="w", method=method, lower=0)
    for label, scale in (("a", 1), ("b", 3)):
        error = scheffe.distance(groups[label], stats.expon(scale=scale))
        assert error < 0.15
        assert error / 2.5 < groups[label].l1_error < max(2.5 * error, 0.04)
    assert groups.refit(method)["b"].rows == 3000


@pytest.mark.parametrize("bins", [1, 17, [0.5, 1, 2.5, 3]])
def test_histogram_counts_are_numpys(bins):
    rows = RNG(1).gamma(2, size=5000).round(1)
    counts, edges = np.histogram(rows, bins)
    estimate = scheffe.fit(rows, method="histogram", bins=bins)
    data = estimate.to_xarray()
    assert data.counts.values.tolist() == counts.tolist()
    assert data.x_lower.values.tolist() == edges[:-1].tolist()
    assert estimate.skipped["outside"] == 5000 - counts.sum()
    assert estimate.pdf(data.x.values) == pytest.approx(np.histogram(rows, bins, density=True)[0])


def test_histogram_of_two_columns():
    rows, bins = RNG(2).normal(size=(3000, 2)), [5, [-9, 0, 1, 9]]
    counts = scheffe.fit(rows, method="histogram", bins=bins).to_xarray().counts
    assert counts.values.tolist() == np.histogramdd(rows, bins)[0].tolist()


def test_value_on_an_edge():
    estimate = scheffe.fit(3.0 * np.arange(49), method="histogram", bins=49, lower=0, upper=147)
    assert estimate.to_xarray().counts.values.tolist() == [1] * 49


def test_weights_of_very_different_size():
    table = {"x": [0.5, 1.5, 2.5], "w": [1e20, 3, 7]}
    mass = scheffe.fit(table, "x", weight="w", method="histogram", bins=3).density.mass
    assert mass[1] / mass[2] == pytest.approx(3 / 7)


def test_narrow_integer_weights():
    table = {"x": [0.5, 0.5, 0.5, 1.5], "w": np.array([200, 100, 50, 50], dtype=np.uint8)}
    assert scheffe.fit(table, "x", weight="w", method="histogram", bins=2).density.mass == pytest.approx(
        [0.875, 0.125]
    )


def test_chosen_bins_hold_equally_many_whole_numbers():
    axis = scheffe.fit(RNG(3).normal(0, 30, 5000).round(), method="histogram").density.axes[0]
    assert set(axis.widths % 1) == {0}
    assert 15 < len(axis) < 80


def test_too_many_bins_are_refused():
    with pytest.raises(scheffe.InputError, match="fit in memory"):
        scheffe.fit(RNG(4).random((50, 3)), method="histogram", bins=1000)


def test_nearest_neighbour_follows_its_formula():
    rows, at = RNG(5).normal(size=4000), np.linspace(-2, 2, 41)
    estimate = scheffe.fit(rows, method="nearest-neighbour", neighbours=400)
    ratios = estimate.pdf(at) * np.sort(np.abs(at[:, None] - rows))[:, 399]
    assert ratios == pytest.approx(np.full(41, ratios.mean()), rel=0.05)


def test_transformed_kernel_beats_the_plain_one_on_a_heavy_tail():
    rows, law = RNG(6).pareto(1, 10_000), stats.lomax(1)
    plain, transformed = (
        scheffe.distance(scheffe.fit(rows, method=m, lower=0), law) for m in ("kernel", "transformed-kernel")
    )
    assert transformed < plain / 2


def test_lipschitz_keeps_to_its_slope():
    law = stats.triang(0.5, 0, 4)
    estimate = scheffe.fit(law.rvs(20_000, RNG(7)), method="lipschitz", slope=0.25, lower=0, upper=4)
    (axis,), heights = estimate.density.axes, estimate.density.heights
    assert len(axis) == np.ceil(1.84 * (16 * 20_000) ** (1 / 3))
    assert np.abs(np.diff(heights)).max() <= 0.25 * axis.widths[0] * (1 + 1e-6)
    assert scheffe.distance(estimate, law) < 0.03


@pytest.mark.parametrize("metric", ["hellinger", "l1"])
def test_parametric_ignores_outliers(metric):
    rows = RNG(8).normal(10, 2, 10_000)
    rows[:500] += 100
    found = scheffe.fit(rows, method="parametric", family="norm", metric=metric).parameters
    assert (found["loc"], found["scale"]) == pytest.approx((10, 2), abs=0.2)


@pytest.mark.parametrize(
    "law",
    [
        stats.gamma(3, scale=40),
        stats.lognorm(0.8, scale=1e-3),
        stats.t(3, -5, 2),
        stats.genpareto(0.4),
        stats.beta(2, 5),
    ],
)
def test_parametric_recovers_a_member(law):
    estimate = scheffe.fit(law.rvs(50_000, RNG(9)), method="parametric", family=law.dist.name)
    assert scheffe.distance(estimate, law) < 0.015
    assert estimate.quantile(1 - 1e-7) == pytest.approx(law.isf(1e-7), rel=0.5)


def test_parametric_chooses_a_family_and_keeps_atoms():
    rows = np.r_[np.zeros(5000), RNG(10).lognormal(3, 1, 5000)]
    estimate = scheffe.fit(rows, method="parametric")
    assert estimate.parameters["family"] == "lognorm"
    assert estimate.atoms == pytest.approx({0: 0.5})
    with pytest.raises(scheffe.InputError, match='Did you mean "gamma"'):
        scheffe.fit(rows, method="parametric", family="gama")


def test_commands_name_a_method_and_refit(cli):
    np.save("x.npy", RNG(11).normal(size=3000))
    cli("fit x.npy --method histogram --bins -9,-1,0,9 -o h.zarr")
    assert len(scheffe.open("h.zarr").density.axes[0]) == 3
    cli("refit h.zarr --method kernel --kernel box --bandwidth 0.5 -o k.zarr")
    assert scheffe.open("k.zarr").parameters == {"kernel": "box", "bandwidth": 0.5}
    cli("refit k.zarr --method kernel -o m.zarr")
    assert "best candidates" in cli("show m.zarr").out
    assert "leave out rows" in cli("refit k.zarr --method histogram --bins 0,1 -o x.zarr", status=2).err


def test_given_edges_stop_at_the_bounds_and_may_be_named():
    estimate = scheffe.fit([0.6, 1.5], method="histogram", bins={"x": [0, 1, 2]}, lower=0.5)
    assert estimate.pdf([0.25, 0.75, 1.5]) == pytest.approx([0, 1, 0.5])


@pytest.mark.parametrize("method", ["histogram", "lipschitz"])
@pytest.mark.parametrize("rows", [[1e18], [1.0, 1 + 2**-50]])
def test_chosen_cells_are_no_finer_than_floats(method, rows):
    assert scheffe.fit(rows, method=method).density.mass.sum() == pytest.approx(1)


def test_a_location_is_in_the_columns_own_type():
    times = np.datetime64("2020-03-01T12:30", "s") + (60 * naive.z(2000)).astype("m8[s]")
    found = scheffe.fit(times + 30, method="parametric", family="norm").parameters
    assert found["loc"].startswith("2020-03-01T12:30")
    assert found["scale"] == pytest.approx(60, rel=0.03)


def test_each_group_has_the_edges_that_it_would_alone():
    table = {"x": RNG(12).exponential(size=900), "g": np.arange(900) % 3}
    group, alone = scheffe.fit(table, "x", by="g", method="grenander")[1], table["x"][1::3]
    assert scheffe.distance(group, scheffe.fit(alone, method="grenander")) < 1e-9


@pytest.mark.parametrize("family", ["rdist", "exponnorm"])
def test_parametric_stops_short_of_a_limiting_law(family):
    estimate = scheffe.fit(naive.z(2000), method="parametric", family=family)
    assert scheffe.distance(estimate, stats.norm()) < 0.02


def test_each_column_keeps_its_bandwidth_where_another_is_on_an_atom():
    rows = np.column_stack([np.r_[np.zeros(4000), naive.z(1000) + 9], RNG(12).normal(size=5000)])
    estimate = scheffe.fit(rows, method="transformed-kernel", bandwidth=[0.9, 0.1])
    assert estimate.parameters["bandwidth"] == 0.1


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"period": 24, "lower": 0, "upper": 12}, "one `period` apart"),
        ({"period": -1}, "positive and finite"),
        ({"lower": -1e200}, "magnitude is at most"),
        ({"method": "histogram", "period": 24, "bins": [0, 6, 12]}, "span exactly one"),
        ({"method": "histogram", "bins": [0, 2, 1]}, "increasing order"),
        ({"method": "histogram", "bins": [[0, 1], [0, 1]]}, "2 entries for 1"),
    ],
    ids=str,
)
def test_settings_that_contradict_each_other_are_named(settings, words):
    with pytest.raises(scheffe.InputError, match=words):
        scheffe.fit([1.0, 2.5, 4.0], **settings)


def test_nearest_neighbours_in_two_columns_are_those_of_a_search():
    rows, at = RNG(0).uniform(size=(4000, 2)) ** [1, 0.5], RNG(1).uniform(0.2, 0.8, (50, 2))
    spreads = np.ptp(np.quantile(rows, [0.2, 0.8], axis=0), axis=0)
    radii = np.sort(np.abs((at[:, None] - rows) / spreads).max(axis=2), axis=1)[:, 399]
    ratios = scheffe.fit(rows, method="nearest-neighbour", neighbours=400).pdf(at) * radii**2
    assert ratios == pytest.approx(ratios.mean(), rel=0.08)
