"""Normal mixtures, fitted straight to samples of known laws."""

from dataclasses import replace

import numpy as np
import pytest
from by_hand import cell_masses, drawn, entered, l1_error
from scipy import stats

from scheffe.estimators.laws import MARRON_WAND
from scheffe.estimators.selection.cross_validation import refit
from scheffe.estimators.selection.mixtures import enter_mixtures

EDGES = np.linspace(-5, 5, 251)


def test_one_component_is_the_normal_law_with_the_rows_mean_and_variance():
    sample = drawn(stats.norm(0.3, 0.8), EDGES)
    centres = EDGES[:-1] + np.diff(EDGES) / 2
    mean = sample.mass @ centres
    by_moments = stats.norm(mean, np.sqrt(sample.mass @ (centres - mean) ** 2))
    assert l1_error(entered(enter_mixtures, sample)["normal law"], sample, by_moments) < 2e-3


@pytest.mark.parametrize("seed", range(5))
def test_one_component_is_fitted_as_finely_as_ten_billion_rows_allow(seed):
    edges, rows = np.linspace(-7, 7, 301), 10**10
    candidate = entered(enter_mixtures, drawn(stats.norm(), edges))["normal law"]
    law = stats.norm(*np.random.default_rng(seed).normal([0, 1], 1e-3))
    mass = cell_masses(law, edges)
    (fitted,) = candidate.fit(mass[None], rows)
    assert np.abs(fitted / fitted.sum() - mass).sum() < 0.5 / np.sqrt(rows)


@pytest.mark.parametrize(
    ("name", "components"), [("bimodal", 2), ("kurtotic unimodal", 2), ("trimodal", 3), ("claw", 6)]
)
def test_the_number_of_components_is_found(name, components):
    law = MARRON_WAND[name]
    sample = drawn(law, EDGES, rows=100_000)
    candidate = entered(enter_mixtures, sample)[f"mixture of {components} normal laws"]
    assert candidate.parameters >= 3 * components - 1
    assert l1_error(candidate, sample, law) < 2 * np.sqrt(candidate.parameters / sample.rows)


def test_two_components_are_those_that_plain_em_finds():
    sample = drawn(MARRON_WAND["skewed bimodal"], EDGES)
    x = EDGES[:-1] + np.diff(EDGES) / 2
    weights, means, spreads = np.array([0.5, 0.5]), np.array([-1.0, 2.0]), np.ones(2)
    for _ in range(500):
        parts = weights * stats.norm.pdf(x[:, None], means, spreads)
        shares = parts / parts.sum(axis=1, keepdims=True) * sample.mass[:, None]
        weights = shares.sum(axis=0)
        means = x @ shares / weights
        spreads = np.sqrt(((x[:, None] - means) ** 2 * shares).sum(axis=0) / weights)
    expected = weights @ [cell_masses(stats.norm(*each), EDGES) for each in zip(means, spreads, strict=True)]
    fitted = refit(entered(enter_mixtures, sample)["mixture of 2 normal laws"], sample)
    assert np.abs(fitted - expected).sum() < 3e-3


def test_a_lognormal_law_is_normal_on_a_log_scale():
    law = stats.lognorm(1)
    sample = drawn(law, np.geomspace(0.01, 100, 251))
    assert l1_error(entered(enter_mixtures, sample)["normal law on a log scale"], sample, law) < 0.02


def test_a_quick_search_gives_one_normal_law_and_only_if_it_fits():
    assert list(entered(enter_mixtures, drawn(stats.norm(), EDGES), quick=True)) == ["normal law"]
    assert not entered(enter_mixtures, drawn(MARRON_WAND["separated bimodal"], EDGES), quick=True)


@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_the_unit_does_not_matter(unit):
    sample = drawn(MARRON_WAND["bimodal"], EDGES)
    scaled = replace(sample, edges=(EDGES * unit,))
    (first,), (second,) = (entered(enter_mixtures, each).values() for each in (sample, scaled))
    assert np.abs(refit(second, scaled) - refit(first, sample)).sum() < 1e-3


def test_none_is_entered_when_periodic_or_with_too_little_to_fit():
    law = stats.norm()
    assert not entered(enter_mixtures, replace(drawn(law, EDGES), periodic=frozenset([0])))
    assert not entered(enter_mixtures, drawn(law, EDGES, rows=8))
    assert not entered(enter_mixtures, drawn(law, np.linspace(-4, 4, 16)))
