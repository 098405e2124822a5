"""The test laws against independent results, their samplers against their cdfs, and the true error."""

import csv
import json
from functools import reduce

import cloudpickle
import numpy as np
import pytest
from scipy import integrate, stats

from scheffe.estimators.laws import (
    BERLINET_DEVROYE,
    BIVARIATE,
    DECREASING,
    MARRON_WAND,
    burr,
    pareto,
    true_error,
)

pytestmark = pytest.mark.filterwarnings("error")

ONE_COLUMN = (
    BERLINET_DEVROYE | MARRON_WAND | {name: law for name, law in DECREASING.items() if law.dimension == 1}
)
PLANE = np.array([[0.1, 0.2], [0.5, 1.5], [2.0, 0.3], [1.0, 1.0]])
JOINT_TAILS = {
    "normal": lambda x: stats.norm.sf(x).prod(),
    "correlated normal": lambda x: stats.multivariate_normal(cov=[[1, 0.9], [0.9, 1]], seed=0).cdf(-x),
    "exponentials": lambda x: np.exp(-x.sum()),
    "Pareto": lambda x: (1 + x.sum()) ** -2,
}


def test_berlinet_devroye_matches_benchden(shared):
    with (shared / "reference/berlinet_devroye_pdf.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert list(BERLINET_DEVROYE) == list(dict.fromkeys(row["name"] for row in rows))
    for row in rows:
        law, x = BERLINET_DEVROYE[row["name"]], float(row["x"])
        assert law.pdf(x) == pytest.approx(float(row["pdf"]), rel=1e-10), row
        assert law.cdf(x) == pytest.approx(float(row["cdf"]), rel=1e-10), row


def test_marron_wand_matches_nor1mix(shared):
    entries = json.loads((shared / "reference/marron_wand.json").read_text())
    assert list(MARRON_WAND) == [entry["name"] for entry in entries]
    x = np.linspace(-4, 4, 1601)
    for entry in entries:
        law, terms = MARRON_WAND[entry["name"]], stats.norm(entry["means"], entry["sds"])
        np.testing.assert_allclose(law.pdf(x), terms.pdf(x[:, None]) @ entry["weights"], rtol=1e-10)
        np.testing.assert_allclose(law.cdf(x), terms.cdf(x[:, None]) @ entry["weights"], rtol=1e-10)


@pytest.mark.parametrize("name", ONE_COLUMN)
def test_a_sample_follows_the_cdf(name):
    law = ONE_COLUMN[name]
    x = law.sample(50_000, np.random.default_rng(0))
    assert (law.name, law.dimension, x.shape) == (name, 1, (50_000,))
    assert stats.kstest(x, law.cdf).pvalue > 1e-3


@pytest.mark.parametrize("name", ONE_COLUMN)
def test_extreme_points_give_numbers(name):
    law = ONE_COLUMN[name]
    x = np.array([-1e100, -1, -1e-100, 0, 1e-100, 1, 1e100])
    assert (law.pdf(x) >= 0).all()
    assert (np.diff(law.cdf(x)) >= 0).all()
    assert law.cdf(x[[0, -1]]) == pytest.approx([0, 1])
    assert np.isfinite(law.points(np.array([0, 0.5, 1]))).all()


def test_matterhorn_near_its_pole():
    law = BERLINET_DEVROYE["Matterhorn"]
    assert law.pdf([0, 5e-324]).tolist() == [np.inf, np.inf]
    assert law.pdf(-1e-300) == pytest.approx(1e300 / np.log(1e-300) ** 2)
    assert law.cdf([0, 1e-300]) == pytest.approx([0.5, 0.5 - 1 / np.log(1e-300)])
    assert np.mean(law.sample(10**6, np.random.default_rng(0)) == 0) == pytest.approx(2 / 745, rel=0.1)
    assert true_error(law.pdf, law) == pytest.approx(4 / 723, rel=0.01)


@pytest.mark.parametrize("name", BIVARIATE)
def test_two_columns_have_their_joint_tails(name):
    law = BIVARIATE[name]
    x = law.sample(200_000, np.random.default_rng(0))
    assert (law.dimension, x.shape) == (2, (200_000, 2))
    for corner in PLANE:
        tail = JOINT_TAILS[name](corner)
        assert (x > corner).all(axis=1).mean() == pytest.approx(tail, abs=0.004)
        integral = integrate.cubature(law.pdf, corner, [np.inf, np.inf], rtol=1e-4).estimate
        assert integral == pytest.approx(tail, rel=2e-3)
    with pytest.raises(ValueError, match="one column"):
        law.cdf(PLANE)


@pytest.mark.parametrize("name", ["exponentials", "Pareto"])
def test_positive_columns_have_no_density_below_zero(name):
    assert BIVARIATE[name].pdf([[-1, 0], [2, -0.5]]).tolist() == [0, 0]


@pytest.mark.parametrize(
    ("name", "bound"),
    [
        ("cut exponential in 1 column", 20),
        ("cut exponential in 2 columns", 25 / (1 - np.exp(-5)) ** 2),
        ("cut Pareto in 1 column", 200),
        ("cut Pareto in 2 columns", 60_010),
        ("cut Burr in 1 column", 1818),
        ("cut Burr in 2 columns", 3.473e6),
        ("beta conditionals in 1 column", 3),
        ("beta conditionals in 2 columns", 12),
    ],
)
def test_the_peak_times_the_volume(name, bound):
    assert DECREASING[name].bound == pytest.approx(bound, rel=3e-4)


@pytest.mark.parametrize("name", DECREASING)
def test_a_decreasing_law_fills_its_box_as_its_density_says(name):
    law = DECREASING[name]
    d = law.dimension
    x = law.sample(200_000, np.random.default_rng(0)).reshape(-1, d)
    assert 0 <= x.min() <= x.max() <= law.upper

    edges = law.upper * np.append(0, np.geomspace(1e-5, 1, 15))
    nodes, weights = np.polynomial.legendre.leggauss(6)
    half = np.diff(edges)[:, None] / 2
    axis = (edges[:-1, None] + half * (1 + nodes)).ravel()
    density = law.pdf(np.stack(np.meshgrid(*[axis] * d), axis=-1).squeeze())
    assert all((np.diff(density, axis=j) <= 0).all() for j in range(d))
    assert law.pdf(np.zeros(d)) == pytest.approx(law.peak)
    assert law.pdf(np.append(np.zeros(d - 1), 1.01 * law.upper)) == 0
    mass = (density * reduce(np.multiply.outer, [(half * weights).ravel()] * d)).reshape((15, 6) * d)
    mass = mass.sum(axis=tuple(range(1, 2 * d, 2)))
    assert mass.sum() == pytest.approx(1, abs=1e-4 if "beta" in name else 1e-6)
    expected = len(x) * mass
    assert (np.abs(np.histogramdd(x, [edges] * d)[0] - expected) < 5 * np.sqrt(expected) + 3).all()
    assert true_error(lambda x: 0.9 * law.pdf(x), law, draws=2**14) == pytest.approx(0.2)


@pytest.mark.parametrize("d", [1, 2, 3])
def test_uncut_laws_have_their_joint_tails(d):
    rng = np.random.default_rng(0)
    tails = {pareto: lambda x: (1 + x.sum()) ** -2, burr: lambda x: (1 + np.sqrt(x + 0.01).sum()) ** -4}
    for family, tail in tails.items():
        law = family(d, cut=False)
        x = law.sample(200_000, rng).reshape(-1, d)
        assert (law.upper, law.bound) == (None, None)
        assert x.max() > 100
        for corner in rng.exponential(0.2, (4, d)):
            assert (x > corner).all(axis=1).mean() == pytest.approx(
                tail(corner) / tail(0 * corner), abs=0.004
            )


def test_a_law_can_be_sent_to_a_worker():
    law = BERLINET_DEVROYE["caliper"]
    sent = cloudpickle.loads(cloudpickle.dumps(law))
    assert np.array_equal(sent.sample(9, np.random.default_rng(1)), law.sample(9, np.random.default_rng(1)))


@pytest.mark.parametrize("shift", [0, 0.001, 0.1, 3])
def test_true_error_of_a_shifted_normal(shift):
    exact = pytest.approx(4 * stats.norm.cdf(shift / 2) - 2, rel=0.002, abs=1e-12)
    assert true_error(stats.norm(shift).pdf, BERLINET_DEVROYE["normal"]) == exact
    assert true_error(stats.multivariate_normal([0, shift]).pdf, BIVARIATE["normal"]) == exact


def test_true_error_of_a_fine_histogram():
    rows, bins = 10**6, 4096
    law = BERLINET_DEVROYE["uniform"]
    counts, edges = np.histogram(law.sample(rows, np.random.default_rng(0)), bins, (0, 1))
    exact = np.abs(counts / rows - 1 / bins).sum()
    assert true_error(stats.rv_histogram((counts, edges)).pdf, law) == pytest.approx(exact, rel=0.002)


def test_mass_in_atoms_or_off_the_support_is_error():
    law = BERLINET_DEVROYE["uniform"]
    assert true_error(lambda x: 0.9 * law.pdf(x), law) == pytest.approx(0.2)
    assert true_error(stats.uniform(0, 2).pdf, law) == pytest.approx(1)
