"""Every kind of copula is a density with uniform marginals, and its draws and weights agree with it."""

import numpy as np
import pytest
from pytest import approx
from scipy import special, stats

from scheffe.estimators.multivariate import mixture_search
from scheffe.estimators.multivariate.blend import Blend, Independence, drawn_ranks, uniforms
from scheffe.estimators.multivariate.margins import LabelMargin
from scheffe.estimators.multivariate.p_values import ScoreLaw
from scheffe.estimators.multivariate.ranks import NO_STEPS, Knots, RankedRows, Steps, spaced
from scheffe.estimators.multivariate.selection import stacked
from scheffe.estimators.multivariate.tree import tree
from scheffe.estimators.multivariate.vine_search import vine
from scheffe.estimators.multivariate.work import Setting, Summed

ATOM = Steps(np.array([0.0]), np.array([0.3]), np.array([True]))
LABELS = LabelMargin(np.array([0.5, 0.2, 0.3]), np.arange(3)).steps
STEPS = (NO_STEPS, ATOM, LABELS, NO_STEPS)


def finished(search, rows):
    answers = None
    try:
        while True:
            answers = [
                job.function(rows) if isinstance(job, Summed) else job() for job in search.send(answers)
            ]
    except StopIteration as stop:
        return stop.value


@pytest.fixture(scope="module")
def copulas():
    rng = np.random.default_rng(0)
    points = special.ndtr((rng.normal(size=(4, 3000)) + rng.normal(size=3000)) / 2**0.5)
    rows = RankedRows(list(map(Steps.snapped, STEPS, points)), np.ones(3000), np.arange(3000) < 750, 0)
    setting = Setting(rows, STEPS, 1.0, 1.0, 0.0, True)
    frame = mixture_search._scores(mixture_search._classes(STEPS), 256)
    start = mixture_search._first(setting, "normal scores", frame, np.zeros(3))
    searches = {
        "vine": vine(setting, 0.0),
        "tree": tree(setting, 64),
        "mixture": mixture_search.mixture(setting, start),
    }
    found = {name: finished(each, rows).final for name, each in searches.items()}
    return found | {
        "blend": Blend(np.array([0.5, 0.3, 0.2]), (found["vine"], found["mixture"], Independence()))
    }


@pytest.fixture(params=["vine", "tree", "mixture", "blend"])
def copula(request, copulas):
    return copulas[request.param]


def integral(copula, lower, upper, size=60_000):
    """By plain uniform points, which is independent of the copula's own way to draw."""
    points = stats.qmc.scale(stats.qmc.Halton(4, rng=0).random(size), lower, upper).T
    return np.exp(copula.log_density(list(map(Steps.snapped, STEPS, points)))).mean() * np.prod(
        np.subtract(upper, lower)
    )


def weights(copula, lower, upper, size=20_000):
    within = [np.repeat([[low], [high]], size, axis=1) for low, high in zip(lower, upper, strict=True)]
    return copula.draw(within, uniforms(4, 1, np.random.default_rng(0), size))


def test_the_marginals_are_uniform(copula):
    assert integral(copula, [0, 0, 0, 0], [1, 1, 1, 1]) == approx(1, abs=0.01)
    points, own = weights(copula, [0.0] * 4, [1.0] * 4)
    assert own == approx(1)
    assert max(stats.kstest(each, "uniform").statistic for each in points) < 0.012


@pytest.mark.parametrize(
    ("lower", "upper"),
    [([0.6, 0.3, 0.5, 0.0], [1.0, 1.0, 1.0, 0.7]), ([0.0, 0.0, 0.0, 0.2], [0.02, 0.6, 0.5, 1.0])],
)
def test_the_weights_of_draws_in_a_box_give_its_probability(copula, lower, upper):
    points, own = weights(copula, lower, upper)
    assert np.all((lower <= points.T) & (upper >= points.T))
    assert own.mean() == approx(integral(copula, lower, upper), rel=0.03)
    plain = np.array(
        [each.mean(axis=0) for each in drawn_ranks(copula, STEPS, 100_000, np.random.default_rng(1))]
    ).T
    inside = plain[np.all((lower <= plain) & (plain <= upper), axis=1)]
    assert np.average(points[3], weights=own) == approx(inside[:, 3].mean(), abs=0.02)


def test_the_weights_at_a_point_give_its_marginal_density(copula):
    line = (np.arange(2000) + 0.5) / 2000
    ranks = [
        np.full((1, 2000), 0.2),
        np.repeat([[0.0], [0.3]], 2000, axis=1),
        np.repeat([[0.0], [0.5]], 2000, axis=1),
        line[None],
    ]
    own = weights(copula, [0.2, 0.0, 0.0, 0.0], [0.2, 0.3, 0.5, 1.0])[1]
    assert own.mean() / (0.3 * 0.5) == approx(np.exp(copula.log_density(ranks)).mean(), rel=0.02)


def test_ranks_are_found_as_a_search_finds_them():
    rng = np.random.default_rng(0)
    for knots in (spaced(7), spaced(4096), np.r_[0, np.sort(rng.random(500) ** 9), 1]):
        ranks = np.r_[rng.random(2000), rng.random(2000) ** 30, knots]
        assert np.array_equal(Knots(knots).cells(ranks), np.searchsorted(knots[1:-1], ranks, "right"))


def test_stacking_finds_the_shares_of_a_mixture():
    x = np.random.default_rng(0).normal(np.repeat([0, 2], [7000, 3000]))
    shares = stacked(stats.norm.logpdf(x, np.array([[0], [2], [9]])), np.ones(10_000))
    assert shares == approx([0.7, 0.3, 0], abs=0.02)


def test_p_values_are_uniform_with_ties_and_fall_past_the_least_score():
    rng = np.random.default_rng(0)
    reference, scores = (np.where(rng.random(50_000) < 0.4, 0.5, rng.normal(size=50_000)) for _ in range(2))
    law = ScoreLaw.of(reference, np.ones(50_000))
    assert stats.kstest(law.p_values(scores, rng), "uniform").statistic < 0.01
    far = law.p_values(np.array([-20, -10, reference.min(), np.nan]), rng)
    assert 0 < far[0] < far[1] < far[2] < 1e-4 and np.isnan(far[3])
