import naive
import numpy as np
import pytest
from scipy import stats

import scheffe


@pytest.fixture(scope="module")
def pair():
    return scheffe.fit(stats.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]]).rvs(50_000, 0))


def test_modes_come_highest_first():
    estimate = scheffe.fit(np.r_[naive.z(2000) - 3, naive.z(4000) + 3, np.zeros(500)])
    assert estimate.modes() == pytest.approx([3, -3], abs=0.1)


@pytest.mark.parametrize("method", ["auto", "kernel"])
def test_noise_makes_no_modes(method):
    assert len(scheffe.fit(np.random.default_rng(1).normal(size=3000), method=method).modes()) == 1


def test_entropy(pair):
    assert scheffe.fit(3 * naive.z(20_000)).entropy() == pytest.approx(stats.norm(0, 3).entropy(), abs=0.01)
    assert scheffe.fit([0] * 500 + [1] * 500).entropy() == pytest.approx(np.log(2))
    assert pair.entropy() == pytest.approx(np.log(2 * np.pi * np.e * 0.6), abs=0.02)


def test_region_of_one_column():
    region = scheffe.fit(np.r_[naive.z(5000) - 10, naive.z(5000) + 10]).region(0.95)
    assert np.array(region) == pytest.approx(np.array([[-11.96, -8.04], [8.04, 11.96]]), abs=0.1)
    assert region.contains([-10, 0, 10, 99]).tolist() == [True, False, True, False]
    assert region.probability == pytest.approx(0.95, abs=0.003)


def test_region_takes_atoms_first():
    assert list(scheffe.fit(np.r_[np.zeros(800), 50 + naive.z(200)]).region(0.7)) == [(0, 0)]


def test_region_and_mode_of_two_columns(pair):
    assert pair.region(0.9).volume == pytest.approx(np.pi * 0.6 * stats.chi2(2).ppf(0.9), rel=0.03)
    assert pair.modes() == pytest.approx(np.zeros((1, 2)), abs=0.15)


def test_conditional(pair):
    assert scheffe.distance(pair.conditional(x0=1), stats.norm(0.8, 0.6)) < 0.04
    with pytest.raises(scheffe.InputError, match="no density"):
        pair.conditional(x0=99)


@pytest.mark.parametrize("method", ["histogram", "kernel", "nearest-neighbour", "birge", "lipschitz"])
def test_a_named_method_has_the_modes_that_its_rows_support(method):
    rows = np.random.default_rng(0).exponential(size=2000)
    assert len(scheffe.fit(rows, method=method).modes()) == 1
    humps = np.random.default_rng(0).normal([3, 3, 9], 0.7, (150, 3)).ravel()
    assert scheffe.fit(humps, method=method).modes() == pytest.approx([3, 9], abs=1)


def test_region_takes_only_what_it_needs_of_a_flat_stretch():
    estimate = scheffe.fit([0.5, 1.2, 1.5, 1.7], method="histogram", bins=[0, 1, 2])
    assert np.array(estimate.region(0.8)) == pytest.approx(np.array([[0.8, 2]]))
    assert estimate.region(0.8).contains([0.7, 0.9]).tolist() == [False, True]
    falling = scheffe.fit(np.random.default_rng(2).exponential(size=2000), method="block-decreasing")
    for p in (0.1, 0.5, 0.9):
        assert np.array(falling.region(p)) == pytest.approx(np.array([[0, falling.quantile(p)]]))


def test_region_of_whole_numbers_is_about_the_values_as_recorded():
    rows = np.random.default_rng(3).poisson(4.5, 5000)
    region = scheffe.fit(rows).region(0.7)
    assert list(region) == [(2, 6)]
    assert region.probability == pytest.approx(scheffe.fit(rows).probability(1, 6))
    assert region.probability == pytest.approx(region.contains(rows).mean(), abs=1 / np.sqrt(5000))


def test_region_wraps_round():
    region = scheffe.fit(2 * naive.z(2000), period=24).region(0.5)
    assert region.contains([-1, 23, 25, 36, np.inf]).tolist() == [True, True, True, False, False]
