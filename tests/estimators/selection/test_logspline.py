"""Logsplines, fitted straight to samples of known laws."""

from dataclasses import replace

import numpy as np
import pytest
from by_hand import drawn, entered, l1_error
from numpy.testing import assert_allclose
from scipy import stats

from scheffe.estimators.laws import MARRON_WAND
from scheffe.estimators.laws.law import from_scipy, mixture
from scheffe.estimators.selection.cross_validation import refit
from scheffe.estimators.selection.logspline import enter_logsplines

EDGES = np.linspace(-4, 4, 201)


@pytest.mark.parametrize(
    ("law", "edges"),
    [
        (stats.norm(), EDGES),
        (stats.expon(), np.linspace(0, 8, 201)),
        (stats.beta(3, 2), np.linspace(0, 1, 201)),
    ],
    ids=["normal", "exponential", "beta"],
)
def test_a_classical_law_takes_few_terms_and_has_a_parametric_error(law, edges):
    sample = drawn(law, edges)
    simplest = min(entered(enter_logsplines, sample).values(), key=lambda each: each.parameters)
    assert simplest.parameters <= 3
    assert l1_error(simplest, sample, law) < 3 / np.sqrt(sample.rows)


def test_a_normal_fit_has_the_rows_second_moment_about_the_median():
    """Maximum likelihood in an exponential family matches the mean of each term, which here is u² alone."""
    sample = drawn(stats.norm(0.7, 0.6), np.linspace(-1.7, 3.1, 101))
    candidate, *_ = entered(enter_logsplines, sample).values()
    centres = sample.edges[0][:-1] + sample.widths[0] / 2
    squares = (centres - sample.quantile(0, [0.5])) ** 2
    assert candidate.name == "logspline of 1 term"
    assert squares @ refit(candidate, sample) == pytest.approx(squares @ sample.mass, rel=3e-3)


def test_a_jump_is_found_at_its_edge():
    law = mixture((3, from_scipy(stats.uniform(-4, 2))), (2, from_scipy(stats.uniform(-2, 6))))
    sample = drawn(law, EDGES)
    candidate = entered(enter_logsplines, sample)["logspline of 1 term with 1 jump"]
    assert EDGES[1 + np.diff(refit(candidate, sample)).argmin()] == pytest.approx(-2)
    assert l1_error(candidate, sample, law) < 0.02


def test_two_modes_are_fitted_without_jumps_and_better_than_by_the_cells():
    law = MARRON_WAND["bimodal"]
    sample = drawn(law, EDGES)
    candidate, *_ = entered(enter_logsplines, sample).values()
    unsmoothed = replace(candidate, fit=lambda stack, rows: stack)
    assert "jump" not in candidate.name
    assert l1_error(candidate, sample, law) < l1_error(unsmoothed, sample, law) / 2


def test_each_of_a_stack_is_fitted_alone_and_has_mass_one():
    sample = drawn(stats.norm(), np.linspace(-4, 4, 1001))
    candidate, *_ = entered(enter_logsplines, sample).values()
    stack, rows = 4 * sample.folds, sample.rows / 4
    fits = candidate.fit(stack, rows)
    assert fits.min() > 0
    assert_allclose(fits.sum(axis=1), 1)
    assert_allclose(fits, [candidate.fit(mass[None], rows)[0] for mass in stack])


@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_the_unit_does_not_matter(unit):
    sample = drawn(stats.norm(), EDGES)
    scaled = replace(sample, edges=(EDGES * unit,))
    (first,), (second,) = (entered(enter_logsplines, each).values() for each in (sample, scaled))
    assert_allclose(refit(second, scaled), refit(first, sample), rtol=1e-6)


def test_none_is_entered_when_quick_or_periodic_or_with_too_little_to_fit():
    law = stats.norm()
    assert not entered(enter_logsplines, drawn(law, EDGES), quick=True)
    assert not entered(enter_logsplines, replace(drawn(law, EDGES), periodic=frozenset([0])))
    assert not entered(enter_logsplines, drawn(law, EDGES, rows=28))
    assert not entered(enter_logsplines, drawn(law, np.linspace(-4, 4, 16)))
