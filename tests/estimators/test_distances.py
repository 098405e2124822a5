import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import scheffe
from scheffe.estimators.axis import Axis
from scheffe.estimators.density import Density
from scheffe.estimators.distances import between
from scheffe.estimators.tabulate import parse_law


def steps(rng, columns):
    """A random step density on [0, 1]^d, with edges at tenths and sometimes an atom."""
    axes = tuple(
        Axis.of(
            np.union1d([0, 1], rng.integers(1, 10, 3) / 10), atoms=np.array([0.5] * int(rng.random() < 0.3))
        )
        for _ in range(columns)
    )
    mass = rng.exponential(size=[len(axis) for axis in axes]) ** 2
    return Density(axes, mass / mass.sum())


@settings(max_examples=100)
@given(st.integers(0, 2**32 - 1), st.integers(1, 3))
def test_the_inequalities_between_distances(seed, columns):
    rng = np.random.default_rng(seed)
    f, g, third = (steps(rng, columns) for _ in range(3))
    l1, h, k = (between(f, g, metric) for metric in ("l1", "hellinger", "kullback-leibler"))
    assert h**2 - 1e-12 <= l1 <= h * np.sqrt(4 - h**2) + 1e-12
    assert l1 <= min(np.sqrt(2 * k), 2 * np.sqrt(1 - np.exp(-k))) + 1e-12
    assert l1 == pytest.approx(between(g, f)) == pytest.approx(2 * between(f, g, "total-variation"))
    assert l1 <= between(f, third) + between(third, g) + 1e-12


def test_step_densities_on_different_grids_are_exact():
    f = Density((Axis.of(np.array([0.0, 1, 3])),), np.array([0.5, 0.5]))
    g = Density((Axis.of(np.array([0.5, 2.5]), atoms=np.array([2.0])),), np.array([0.6, 0.2, 0.2]))
    gaps, widths = np.array([0.5, 0.1, 0.15, 0.25]), np.array([0.5, 0.5, 1.5, 0.5])
    assert between(f, g) == pytest.approx(gaps @ widths + 0.2, abs=1e-15)
    assert between(f, g, "l3") == pytest.approx((gaps**3 @ widths) ** (1 / 3))
    assert between(f, g, "linf") == 0.5
    assert between(f, g, "kl") == np.inf


@pytest.mark.parametrize(
    ("metric", "value"),
    [
        ("l1", 2 * (2 * stats.norm.cdf(0.5) - 1)),
        ("hellinger", np.sqrt(2 - 2 * np.exp(-1 / 8))),
        ("kullback-leibler", 0.5),
        ("l2", np.sqrt((1 - np.exp(-1 / 4)) / np.sqrt(np.pi))),
    ],
)
def test_normal_laws(metric, value):
    assert scheffe.distance(stats.norm(), stats.norm(1), metric) == pytest.approx(value, rel=1e-4)


def test_a_count_against_a_discrete_law():
    estimate = scheffe.fit(np.random.default_rng(0).poisson(4, 100_000))
    assert scheffe.distance(estimate, stats.poisson(4)) < 0.015
    assert scheffe.distance(stats.poisson(5), estimate) == pytest.approx(0.386, abs=0.02)


def test_refusals():
    rng = np.random.default_rng(0)
    one, two = scheffe.fit(rng.random(100)), scheffe.fit(rng.random((100, 2)))
    for function, other in (
        (scheffe.distance, one),
        (scheffe.compare, one),
        (scheffe.distance, stats.norm()),
    ):
        with pytest.raises(scheffe.InputError, match="column"):
            function(two, other)
    with pytest.raises(scheffe.InputError, match="no metric"):
        scheffe.distance(one, one, "l0")


@pytest.mark.parametrize("text", ["gamma(-1)", "gamma()", "norm(print(1))", "norm(0)(1)", "nrm(0)", "norm(0"])
def test_a_law_is_parsed_and_never_run(text):
    with pytest.raises(scheffe.InputError):
        parse_law(text)
