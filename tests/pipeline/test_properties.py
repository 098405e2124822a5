"""What the mathematics promises of any fit."""

import dask.array as da
import naive
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx

import scheffe

SHAPES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "heavy": lambda rng, n: rng.standard_cauchy(n),
    "pole": lambda rng, n: rng.random(n) ** 8,
    "rounded": lambda rng, n: rng.normal(size=n).round(1),
    "counts": lambda rng, n: rng.geometric(0.02, n).astype(float),
    "zeros": lambda rng, n: rng.exponential(size=n) * (rng.random(n) < 0.5),
}


def samples(*shapes):
    return st.builds(
        lambda shape, n, seed: SHAPES[shape](np.random.default_rng(seed), n),
        st.sampled_from(shapes or list(SHAPES)),
        st.sampled_from([3000, 400, 30, 5]),
        st.integers(0, 1000),
    )


awkward = st.lists(st.floats(-1e100, 1e100) | st.integers(-3, 3).map(float), min_size=1, max_size=30)


@settings(max_examples=40)
@given(samples() | awkward.map(np.array))
def test_the_answers_are_those_of_one_distribution(x):
    estimate = scheffe.fit(x)
    mass, at, p = estimate.density.mass, np.sort(x)[:: len(x) // 20 + 1], naive.q(9)
    assert mass.min() >= 0
    assert mass.sum() == approx(1)
    assert 0 < estimate.l1_error <= 2
    assert np.isfinite(estimate.pdf(at)).all()
    assert estimate.cdf(at) + estimate.sf(at) == approx(1)
    assert estimate.probability(at[0], at[-1]) == approx(np.ptp(estimate.cdf(at)), abs=1e-9)
    assert (estimate.cdf(np.nextafter(estimate.quantile(p), np.inf)) >= p - 1e-6).all()
    assert naive.counted_cdf(estimate.sample(5000, seed=0), at) == approx(estimate.cdf(at), abs=0.2)
    counted = naive.counts(estimate.density.axes, x[:, None])
    assert_array_equal(np.trim_zeros(estimate.to_xarray()["counts"].values), np.trim_zeros(counted))


@settings(max_examples=10)
@given(samples("normal", "heavy", "pole", "zeros"), st.sampled_from([-40, -7, 3, 12]))
def test_any_unit(x, power):
    p = naive.q(9)
    assert_allclose(
        scheffe.fit(x * 2.0**power).quantile(p), scheffe.fit(x).quantile(p) * 2.0**power, rtol=1e-5
    )


@settings(max_examples=10)
@given(samples(), st.lists(st.floats(0, 1), max_size=5))
def test_any_split_and_order_of_the_rows(x, cuts):
    sizes = np.diff(np.r_[0, np.sort(cuts) * len(x), len(x)].astype(int))
    split = scheffe.fit(da.from_array(x[::-1], chunks=(tuple(sizes.tolist()),)))
    whole = scheffe.fit(x)
    assert_array_equal(naive.cells_of(split), naive.cells_of(whole))
    assert_array_equal(split.density.mass, whole.density.mass)


@settings(max_examples=6)
@given(samples("normal", "rounded", "zeros"), st.sampled_from([2.0**-600, 2.0**600]))
def test_the_scale_of_weights_does_not_matter(x, scale):
    w = 1 + np.arange(len(x)) % 5
    plain, scaled = (scheffe.fit({"x": x, "w": w * each}, "x", weight="w") for each in (1.0, scale))
    assert_allclose(scaled.density.mass, plain.density.mass, atol=1e-12)
    assert scaled.l1_error == approx(plain.l1_error)


@settings(max_examples=6)
@given(samples())
def test_a_frequency_is_the_same_as_repeating_rows(x):
    f = 1 + np.arange(len(x)) % 4
    counted, repeated = (
        scheffe.fit({"x": x, "f": f}, "x", frequency="f"),
        scheffe.fit(np.repeat(x, f), independent=True),
    )
    assert counted.rows == repeated.rows
    assert_allclose(counted.density.mass, repeated.density.mass, atol=1e-12)
    assert counted.l1_error == approx(repeated.l1_error)
