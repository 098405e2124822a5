"""The antitonic regression against independent results, a general solver and exact arithmetic."""

from fractions import Fraction
from functools import reduce
from itertools import product

import numpy as np
import pytest
from scipy import optimize

from scheffe.estimators.monotone.antitonic import antitonic

pytestmark = pytest.mark.filterwarnings("error")


def volumes(widths):
    return reduce(np.multiply.outer, widths)


def neighbours(shape):
    """Pairs of cells, the first one step nearer the origin than the second."""
    cells = np.arange(np.prod(shape)).reshape(shape)
    turned = [np.moveaxis(cells, axis, 0) for axis in range(len(shape))]
    return np.concatenate([np.stack([each[:-1].ravel(), each[1:].ravel()], axis=1) for each in turned])


def by_least_squares(mass, volume):
    """The dual problem: move mass towards the origin, so as to minimise Σ mass²/volume."""
    near, far = neighbours(mass.shape).T
    moves, root = (np.eye(mass.size)[near] - np.eye(mass.size)[far]).T, np.sqrt(volume.ravel())
    moved = optimize.lsq_linear(moves / root[:, None], -mass.ravel() / root, (0, np.inf), "bvls", 1e-14).x
    return mass + (moves @ moved).reshape(mass.shape)


def by_fractions(mass, volume):
    """Peel off the lower set of greatest mean density, trying them all, with no rounding."""
    near, far = neighbours(mass.shape).T
    sets = np.array(list(product([False, True], repeat=mass.size)))
    sets = sets[(sets[:, near] >= sets[:, far]).all(axis=1)]
    masses, sizes = (np.array([Fraction(x) for x in each.ravel()]) for each in (mass, volume))
    fit, left = np.empty(mass.size), np.ones(mass.size, bool)
    while left.any():
        means = [(masses[cells].sum() / sizes[cells].sum(), cells) for cells in sets & left if cells.any()]
        mean, cells = max(means, key=lambda pair: pair[0])
        fit[cells], left[cells] = float(mean), False
    return fit.reshape(mass.shape) * volume


@pytest.mark.parametrize("case", ["equal", "uneven"])
@pytest.mark.parametrize("layers", [1, 3])
def test_matches_iso(shared, case, layers):
    table = np.genfromtxt(shared / f"reference/antitonic_{case}.csv", delimiter=",", names=True).reshape(
        12, 9
    )
    weight = table["weight"]
    mass = np.stack([table["value"] * weight] * layers)
    fit = antitonic(mass, [np.ones(layers), weight[:, 0], weight[0]])
    np.testing.assert_allclose(fit / weight, [table["fitted"]] * layers, rtol=1e-9, atol=1e-13)


@pytest.mark.parametrize("shape", [(30,), (7, 8), (2, 20), (4, 4, 4), (2, 6, 3), (5, 1, 6), (1, 9)])
@pytest.mark.parametrize("rows", [0.2, 3, 300])
def test_matches_a_general_solver(shape, rows):
    rng = np.random.default_rng(0)
    for slope in (-0.2, 0, 0.1, 0.5):
        widths = [rng.uniform(0.3, 2, cells) for cells in shape]
        volume = volumes(widths)
        mass = rng.poisson(rows * volume * np.exp(-slope * np.indices(shape).sum(axis=0))).astype(float)
        np.testing.assert_allclose(antitonic(mass, widths), by_least_squares(mass, volume), atol=1e-7)


@pytest.mark.parametrize("shape", [(8,), (3, 4), (2, 3, 2)])
def test_every_cell_is_right_however_small(shape):
    rng = np.random.default_rng(0)
    for _ in range(100):
        widths = [10 ** rng.uniform(-12, 12, cells) for cells in shape]
        volume = volumes(widths)
        mass = volume * 10 ** (rng.choice([1, 30]) * rng.random(shape)) * (rng.random(shape) < 0.8)
        np.testing.assert_allclose(antitonic(mass, widths), by_fractions(mass, volume), rtol=1e-9)


@pytest.mark.parametrize("shape", [(500,), (60, 50), (14, 12, 16)])
@pytest.mark.parametrize("filled", [0.02, 1])
def test_heavy_tails_in_any_unit(shape, filled):
    rng = np.random.default_rng(0)
    widths = [np.geomspace(1, 1e15, cells) for cells in shape]
    mass = rng.exponential(size=shape) ** 8 * (rng.random(shape) < filled)
    fit = antitonic(mass, widths)
    density, (near, far) = (fit / volumes(widths)).ravel(), neighbours(shape).T
    assert (density[far] <= density[near] * (1 + 1e-12)).all()
    assert fit.sum() == pytest.approx(mass.sum(), rel=1e-12)
    np.testing.assert_allclose(antitonic(mass.T, widths[::-1]).T, fit, rtol=1e-9)
    np.testing.assert_allclose(antitonic(fit, widths), fit, rtol=1e-9)
    for unit in (1e-200, 1e200):
        np.testing.assert_allclose(antitonic(mass / unit, [unit * w for w in widths]) * unit, fit, rtol=1e-9)


@pytest.mark.parametrize("shape", [(1,), (1, 1, 1), (9,), (9, 8), (5, 6, 7)])
def test_decreasing_input_is_kept_and_increasing_input_is_levelled(shape):
    widths, falling = [np.ones(cells) for cells in shape], np.exp(-3.0 * np.indices(shape).sum(axis=0))
    np.testing.assert_allclose(antitonic(falling, widths), falling, rtol=1e-14)
    np.testing.assert_allclose(antitonic(np.flip(falling), widths), falling.mean(), rtol=1e-12)
    assert not antitonic(np.zeros(shape), widths).any()


@pytest.mark.parametrize(
    ("mass", "widths", "message"),
    [
        (np.ones((2, 3)), [np.ones(3), np.ones(2)], "a width for each cell"),
        (np.ones((2,) * 4), [np.ones(2)] * 4, "one to three axes"),
        (np.array([1, np.nan]), [np.ones(2)], "finite"),
        (np.ones(2), [np.array([1.0, 0.0])], "positive"),
    ],
)
def test_refuses_what_is_not_a_grid(mass, widths, message):
    with pytest.raises(ValueError, match=message):
        antitonic(mass, widths)
