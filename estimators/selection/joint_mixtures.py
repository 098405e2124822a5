"""Mixtures of normal laws in two or three columns, and kernels that lean as their components do."""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.axis import along
from scheffe.estimators.selection.cross_validation import CrossValidation
from scheffe.estimators.selection.frames import normal_scores
from scheffe.estimators.selection.ridges import Components, ridge_candidates
from scheffe.estimators.selection.sample import LENIENCE, Candidate, Sample

_MOST_COMPONENTS = 14
"""The search adds no components beyond this many."""
_LEAST_ROWS, _LEAST_CELLS = 30, 8
"""No mixture is tried on fewer rows, or on fewer cells in any column."""
_BLOCKS = {2: 56, 3: 15}
"""Cells are merged into about so many blocks a column for the fits."""
_MOST_RANGE = 40
"""The plain scale is tried only if no column's range is this many times that of its middle 80%."""
_PRIOR_VARIANCE = 0.02
"""Each component has one imagined row this far out in every direction, so that none collapses."""
_STEPS = 40
"""The most steps of the EM algorithm for the best split in each round of the search."""
_REFIT_STEPS = 12
"""The most steps for a trial split, and for a refit to other rows."""
_LEAST_GAIN = 0.05
"""EM stops after a step that changes the log-likelihood by less than this."""
_FAILURES = 2
"""The search stops after this many components in a row that do not improve the lenient score."""
_SPLITS = 3
"""Each round tries to split this many components, the widest by weight times spread."""
_SCORE_PARAMETERS = 4
"""Normal scores were fitted to the held-out rows too, which costs about so many parameters a column."""


class _Blocks(NamedTuple):
    """Rows in blocks, by the means of 1, each coordinate and each product of two."""

    mass: Floats
    moments: Floats
    """Of shape (terms, blocks)."""


class _Space:
    """A sample's cells on some scales, with the median at 0 and the middle 80% of the rows 2 wide."""

    def __init__(self, sample: Sample, edges: list[Floats]) -> None:
        self.d, self.sample = sample.dimension, sample
        marks = [
            np.interp([0.1, 0.5, 0.9], passed, x) for passed, x in zip(sample.cumulative, edges, strict=True)
        ]
        self.edges = [
            (x - middle) / (high - low) * 2 for x, (low, middle, high) in zip(edges, marks, strict=True)
        ]
        self.centres = [along((x[1:] + x[:-1]) / 2, j, self.d) for j, x in enumerate(self.edges)]
        self.widths = [along(np.diff(x), j, self.d) for j, x in enumerate(self.edges)]
        self.pairs = list(combinations_with_replacement(range(self.d), 2))
        self._numbers = [
            ((passed[:-1] + (x[:-1] - x[0]) / np.ptp(x)) / 2 * _BLOCKS[self.d])
            .astype(int)
            .clip(0, _BLOCKS[self.d] - 1)
            for passed, x in zip(sample.cumulative, self.edges, strict=True)
        ]

    def blocks(self, mass: Floats) -> _Blocks:
        cells = np.nonzero(mass > 1e-3 / self.sample.rows / mass.shape[0])
        x, widths = (
            [own.ravel()[at] for own, at in zip(each, cells, strict=True)]
            for each in (self.centres, self.widths)
        )
        terms = [np.ones(1), *x, *(x[j] * x[k] + (j == k) * widths[j] ** 2 / 12 for j, k in self.pairs)]
        numbers = np.ravel_multi_index(
            [own[at] for own, at in zip(self._numbers, cells, strict=True)], (_BLOCKS[self.d],) * self.d
        )
        sums = np.array([np.bincount(numbers, mass[cells] * term) for term in terms], float)
        sums = sums[:, sums[0] > 0]
        return _Blocks(sums[0] / sums[0].sum(), sums / sums[0])

    def coefficients(self, components: Components) -> Floats:
        """Of shape (components, terms): each one's weighted log density, as a quadratic's coefficients."""
        weights, means, covariances = components
        precisions = np.linalg.inv(covariances)
        linear = np.einsum("kij,kj->ki", precisions, means)
        constant = np.log(weights) - (np.linalg.slogdet(covariances)[1] + (linear * means).sum(axis=1)) / 2
        return np.column_stack(
            [constant, linear, *(-precisions[:, j, k] / (1 + (j == k)) for j, k in self.pairs)]
        )

    def heights(self, components: Components) -> Iterator[Floats]:
        """Each component's weighted density at the cells' centres, up to a common factor."""
        x, d = self.centres, self.d
        for own in self.coefficients(components):
            terms = [c * x[j] * x[k] for c, (j, k) in zip(own[d + 1 :], self.pairs, strict=True)]
            logs = reduce(np.add, terms, own[0] + own[1] * x[0]) + sum(own[j + 1] * x[j] for j in range(1, d))
            yield np.exp(logs.clip(-300, 300))

    @property
    def volumes(self) -> Floats:
        return np.asarray(reduce(np.multiply, self.widths))

    def fitted(self, start: Components, blocks: _Blocks, rows: float, steps: int) -> tuple[Components, float]:
        """The mixture that the EM algorithm reaches from `start`, and its log-likelihood."""
        components, likelihood, d = start, -np.inf, self.d
        for _ in range(steps):
            logs = self.coefficients(components) @ blocks.moments
            parts = np.exp((logs - (top := logs.max(axis=0))).clip(-300))
            reached = rows * float(blocks.mass @ (np.log(totals := parts.sum(axis=0)) + top))
            gain, likelihood = reached - likelihood, reached
            sums = (parts * (rows * blocks.mass / totals)) @ blocks.moments.T
            counts = sums[:, :1] + 1e-9
            means, scatter = sums[:, 1 : d + 1] / counts, np.empty((len(sums), d, d))
            for place, (j, k) in enumerate(self.pairs, d + 1):
                scatter[:, j, k] = scatter[:, k, j] = sums[:, place] - sums[:, j + 1] * means[:, k]
            covariances = (scatter + _PRIOR_VARIANCE * np.eye(d)) / (counts[:, :, None] + 1)
            components = Components(counts[:, 0] / rows, means, covariances + 1e-9 * np.eye(d))
            if abs(gain) < _LEAST_GAIN:
                break
        return components, likelihood


def _split(components: Components, k: int) -> Components:
    """With one component in two halves, along its longest axis."""
    weights, means, covariances = (np.concatenate([each, each[k : k + 1]]) for each in components)
    lengths, axes = np.linalg.eigh(covariances[k])
    step = 0.8 * np.sqrt(lengths[-1]) * axes[:, -1]
    weights[[k, -1]] /= 2
    means[[k, -1]] += np.array([step, -step])
    covariances[[k, -1]] -= np.outer(step, step)
    return Components(weights, means, covariances)


def _search(space: _Space) -> tuple[Components, Components]:
    """The best mixture by BIC, and under a more lenient penalty. Each round tries to split the widest few."""
    sample, d = space.sample, space.d
    blocks, cost = space.blocks(sample.mass), _parameters(2, d) - _parameters(1, d)
    current, likelihood = space.fitted(
        Components(np.ones(1), np.zeros((1, d)), np.eye(d)[None]), blocks, sample.rows, 3
    )
    found, penalty = [(likelihood, current)], cost * np.log(sample.rows) / 2

    def best(share: float) -> int:
        return int(np.argmax([own - share * penalty * k for k, (own, _) in enumerate(found)]))

    while (
        len(found) < min(_MOST_COMPONENTS, sample.rows / (2 * cost))
        and len(found) <= best(LENIENCE) + _FAILURES
    ):
        widest = np.argsort(-current.weights * np.trace(current.covariances, axis1=1, axis2=2) ** 0.5)[
            :_SPLITS
        ]
        tried = (space.fitted(_split(current, k), blocks, sample.rows, _REFIT_STEPS) for k in widest.tolist())
        current, likelihood = space.fitted(
            max(tried, key=lambda each: each[1])[0], blocks, sample.rows, _STEPS
        )
        found.append((likelihood, current))
    return found[best(1)][1], found[best(LENIENCE)][1]


def _parameters(components: int, d: int) -> int:
    return components * (d + 1) * (d + 2) // 2 - 1


def _candidate(space: _Space, start: Components, scale: str, extra: int) -> Candidate:
    def fit(stack: Floats, rows: float) -> Floats:
        fits = (space.fitted(start, space.blocks(mass), rows, _REFIT_STEPS)[0] for mass in stack)
        return np.array([sum(space.heights(each)) * space.volumes for each in fits])

    count = len(start.weights)
    name = "normal law" if count == 1 else f"mixture of {count} normal laws"
    return Candidate(
        "mixture" + scale, name + scale, fit, _parameters(count, space.d) + extra, own_marginals=not scale
    )


def enter_joint_mixtures(validation: CrossValidation, quick: bool = False) -> None:
    """Enter normal mixtures of several columns, on their plain scales and on normal scores.

    None is entered when quick, or if a column is periodic.
    """
    sample = validation.sample
    if quick or not validation.marginals or sample.periodic or sample.rows < _LEAST_ROWS:
        return
    if min(sample.mass.shape) < _LEAST_CELLS:
        return
    scores = [normal_scores(mass, sample.rows) for mass in validation.marginals]
    for scale, edges, extra in (
        ("", list(sample.edges), 0),
        (" on normal scores", scores, _SCORE_PARAMETERS * sample.dimension),
    ):
        with np.errstate(all="ignore"):
            space = _Space(sample, edges)
        if all(np.ptp(x) < 2 * _MOST_RANGE for x in space.edges):
            best, richer = _search(space)
            for start in {len(each.weights): each for each in (best, richer)}.values():
                validation.enter(_candidate(space, start, scale, extra))
            if len(richer.weights) > 1:
                parameters = _parameters(len(richer.weights), space.d)
                shares = list(space.heights(richer))
                for each in ridge_candidates(richer, space.centres, space.volumes, shares, parameters):
                    validation.enter(
                        replace(
                            each,
                            family=each.family + scale,
                            name=each.name + scale,
                            parameters=(each.parameters or 0) + extra,
                            own_marginals=not scale,
                        )
                    )
