"""A density's answers, against direct sums and against each other."""

import naive
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from scheffe.estimators.axis import Axis
from scheffe.estimators.density import Density

seeds, dimensions = st.integers(0, 2**32 - 1), st.integers(1, 2)


def some_density(rng, columns, sloped, atoms=2):
    """Uneven cells on about [0, 1], some of them empty, and atoms."""
    edges = np.sort(np.c_[np.zeros(columns), rng.random((columns, 6)), np.ones(columns)])
    axes = tuple(Axis.of(each, atoms=rng.integers(0, 9, atoms) / 8) for each in edges)
    shape = [len(axis) for axis in axes]
    mass = rng.random(shape) * (rng.random(shape) > 0.1)
    return Density(axes, mass / mass.sum(), sloped=sloped)


@settings(max_examples=40)
@given(seeds, dimensions)
def test_probabilities_are_direct_sums(seed, columns):
    rng = np.random.default_rng(seed)
    density, far = some_density(rng, columns, sloped=False), np.full(columns, np.inf)
    lower, upper = np.sort(rng.integers(-1, 10, (2, columns)) / 8, axis=0)

    def direct(low, high):
        return approx(naive.probability(density.axes, density.mass, low, high), abs=1e-12)

    assert density.probability(lower, upper) == direct(lower, upper)
    assert density.cdf(upper[None])[0] == direct(-far, upper)
    assert density.sf(lower[None])[0] == direct(lower, far)


@settings(max_examples=30)
@given(seeds, dimensions, st.booleans())
def test_draws_and_probabilities_agree(seed, columns, sloped):
    rng = np.random.default_rng(seed)
    density, far = some_density(rng, columns, sloped), np.full(columns, np.inf)
    draws, points = density.sample(20_000, rng), rng.random((5, columns))
    assert density.cdf(points) == approx([(draws <= x).all(axis=1).mean() for x in points], abs=0.016)
    assert density.cdf(points) == approx([density.probability(-far, x) for x in points], abs=1e-12)
    assert density.sf(points) == approx([density.probability(x, far) for x in points], abs=1e-12)
    assert density.mean() == approx(draws.mean(axis=0), abs=0.012)


@settings(max_examples=30)
@given(seeds, st.booleans())
def test_the_quantile_is_the_least_value_that_reaches_its_probability(seed, sloped):
    rng = np.random.default_rng(seed)
    density, p = some_density(rng, 1, sloped), rng.random(50)
    x = density.quantile(p)[:, None]
    assert (density.cdf(x) >= p - 1e-9).all()
    assert (density.cdf(x - 1e-7) < p).all()


@settings(max_examples=30)
@given(seeds, dimensions, st.booleans())
def test_the_pdf_is_the_probability_of_a_small_box_over_its_volume(seed, columns, sloped):
    rng = np.random.default_rng(seed)
    density, points, step = some_density(rng, columns, sloped), rng.random((5, columns)), 1e-7
    boxes = [density.probability(x - step / 2, x + step / 2) / step**columns for x in points]
    assert density.pdf(points) == approx(boxes, rel=1e-4)
