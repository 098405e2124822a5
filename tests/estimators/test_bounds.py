"""Minimax bounds and the difficulty of a law, against values worked out from their theorems."""

from math import inf, log, sqrt

import numpy as np
import pytest
from scipy import stats

import scheffe
from scheffe.estimators import bounds
from scheffe.estimators.laws import LAWS


def test_decreasing_bounds():
    lower, upper = bounds.decreasing_bounds(20)
    u = (4 * log(21) / 1e6) ** (1 / 3)
    assert lower.at(1e6) == pytest.approx(u / (8 + 4 * u)) == pytest.approx(0.0028, abs=5e-5)
    assert upper.at(1e6) == pytest.approx(0.0275, abs=5e-5)
    assert (lower.least_rows, upper.least_rows, lower.at(56)) == (57, 7, None)
    assert bounds.decreasing_bounds(19)[0] is None


@pytest.mark.parametrize(("slope", "rows"), [(4.5, 10), (10, 1e3), (10, 1e9), (1000, 1e3), (1000, 1e7)])
def test_the_lipschitz_search_finds_the_best_whole_r(slope, rows):
    rho, r = sqrt(1 - 4 / slope), np.arange(1.0, 1e5)
    r = r[rho / (2 * r * (1 - rho)) < 1]
    gamma = slope * rho**3 / (48 * r**3 * (1 - rho) * np.sqrt(1 - (rho / (2 * r * (1 - rho))) ** 2))
    lower, upper = bounds.lipschitz_bounds(slope)
    assert lower.at(rows) == pytest.approx((slope * rho**2 / (8 * r) * (1 - np.sqrt(2 * rows * gamma))).max())
    assert lower.at(rows) < upper.at(rows) == pytest.approx((3 * slope / rows) ** (1 / 3))


def test_the_lipschitz_constant():
    lower = bounds.lipschitz_bounds(100)[0].at(1e12)
    assert lower / (sqrt(0.96) * (100 / 1e12) ** (1 / 3)) == pytest.approx(0.15, abs=0.005)
    assert bounds.lipschitz_bounds(4)[0].at(10) == 0


def test_mixture_bounds_and_the_fewest_rows():
    lower, upper = bounds.mixture_bounds(101)
    assert (lower.at(100), upper.at(100), lower.at(6)) == (0.125, 1, None)
    assert (lower.rows_for(0.125), upper.rows_for(0.125)) == (100, 6400)


def test_assouad_and_fano():
    assert scheffe.assouad(1, 4, 0.25, 0.98) == pytest.approx(0.5 * 0.8)
    assert scheffe.assouad(2, 4, 0.25, 0.5) == pytest.approx(0.5 / 32)
    assert scheffe.fano(10, 17, 1, log(2) / 10) == pytest.approx(1 / 4)
    assert scheffe.fano(1000, 17, 1, 1) == 0
    for call in (lambda: scheffe.fano(1, 2, 1, 1), lambda: scheffe.assouad(1, 4, 0.25, 1.5)):
        with pytest.raises(scheffe.InputError, match="needs"):
            call()


@pytest.mark.parametrize(
    ("law", "value"),
    [
        (stats.norm(1e3, 0.01), 1.893),
        (LAWS["isosceles triangle"], 4 / 3 ** (4 / 5)),
        (stats.laplace(), 128 ** (1 / 5)),
        (stats.uniform(), inf),
        (stats.cauchy(), inf),
        (stats.gamma(1.5), inf),
    ],
)
def test_difficulty(law, value):
    assert scheffe.difficulty(law) == pytest.approx(value, rel=1e-3)
