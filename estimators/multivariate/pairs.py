"""The copula of two columns: `auto` on the counts of their ranks, held as a bilinear density."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import special

from scheffe.estimators.arrays import Flags, Floats, totals
from scheffe.estimators.counting.grid import fold_generator, split_into_folds
from scheffe.estimators.multivariate import loops
from scheffe.estimators.multivariate.ranks import Knots, between

_LEAST_DENSITY = 1e-7
"""The floor of a pair's density, which keeps its log finite."""
_RAKING_ROUNDS, _RAKED = 500, 1e-10
"""Raking to uniform marginals stops after so many rounds, or once no factor changes by this share."""
_INSET = 1e-3
"""A step's cell has a knot this share of the way in from each edge, so the density is flat across it."""
_STEP_BANDWIDTHS = (0.12, 0.25, 0.5, 1.0, 3.0)
"""The bandwidths that a `_Correction` tries, in normal scores."""
_STEP_PRIORS = (0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 1e3)
"""The priors that it tries, in rows."""
_SLIGHT = 0.004
"""A pair with less mutual information than this gets the quick search."""


@dataclass(frozen=True, eq=False)
class PairCopula:
    """A density on the unit square that is linear along each column between its knots."""

    first: Knots
    second: Knots
    heights: Floats
    """The density at each two knots, in single precision. `_table` rakes it to uniform marginals again."""

    @cached_property
    def _table(self) -> Floats:
        """For the loops, at each two knots: the density, and its integrals along each column and both."""
        heights, knots = self.heights.astype(float), (self.first.at, self.second.at)
        across, down = (np.diff(own, prepend=0) / 2 + np.diff(own, append=1) / 2 for own in knots)
        rows = np.ones(len(across))
        for _ in range(_RAKING_ROUNDS):
            columns, before = 1 / ((across * rows) @ heights), rows
            rows = 1 / (heights @ (down * columns))
            if np.abs(rows / before - 1).max() < _RAKED:
                break
        heights *= np.outer(rows, columns)

        def integral(values: Floats, j: int) -> Floats:
            own = np.moveaxis(values, j, -1)
            areas = (own[:, 1:] + own[:, :-1]) * np.diff(knots[j]) / 2
            return np.moveaxis(np.cumulative_sum(areas, axis=-1, include_initial=True), -1, j)

        along_first = integral(heights, 0)
        return np.stack([heights, along_first, integral(heights, 1), integral(along_first, 1)], -1).ravel()

    def conditioned(self, first: Floats, second: Floats) -> tuple[Floats, Floats, Floats]:
        """Each column's ranks given the other's, and the mean density over each row's cell."""
        a, b = self.first, self.second
        found: tuple[Floats, Floats, Floats] = loops.conditioned(
            self._table, a.at, a.firsts, b.at, b.firsts, first, second
        )
        return found

    def inverted(self, side: int, ranks: Floats, given: Floats) -> Floats:
        """The points of the first or second column whose ranks, given the other's, are these."""
        own, other = (self.second, self.first) if side else (self.first, self.second)
        return np.asarray(loops.inverted(self._table, own.at, other.at, other.firsts, side, ranks, given))

    def within(self, first: Floats, second: Floats, uniforms: Floats) -> tuple[Floats, Floats]:
        """A random point of each row's cell, where the density is."""
        u = first[0]
        if len(first) > 1:
            ranks = between(self.conditioned(first, second)[0], uniforms[0])
            u = self.inverted(0, ranks, second).clip(*first)
        if len(second) == 1:
            return u, second[0]
        ranks = between(self.conditioned(u[None], second)[1], uniforms[1])
        return u, self.inverted(1, ranks, u[None]).clip(*second)

    def __getstate__(self) -> dict[str, object]:
        return {"first": self.first, "second": self.second, "heights": self.heights}


class PairGrid(NamedTuple):
    """The cells that a pair is counted in, and which of them are steps."""

    knots: tuple[Knots, Knots]
    stepped: tuple[Flags, Flags]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.knots[0]), len(self.knots[1])

    def counts(self, u: Floats, v: Floats, weights: Floats, held: Flags) -> Floats:
        """Of shape (2, cells...): the weight of the training rows, and of the held-out ones."""
        rows, columns = self.shape
        cells = (self.knots[0].cells(u) + held * np.int32(rows)) * np.intp(columns) + self.knots[1].cells(v)
        return totals(cells, weights, 2 * rows * columns).reshape(2, rows, columns)

    def copula(self, mass: Floats) -> PairCopula:
        """The copula that gives the cells about these masses. Its knots are the cells' centres."""
        knots, cells = [], []
        for own, stepped in zip(self.knots, self.stepped, strict=True):
            index = np.repeat(np.arange(len(own)), 1 + stepped)
            second = np.diff(index, prepend=-1) == 0
            at = own.at[index] + np.diff(own.at)[index] * np.where(
                stepped[index], np.abs(second - _INSET), 0.5
            )
            knots.append(Knots(np.concatenate([[0.0], at, [1.0]])))
            cells.append(np.concatenate([index[:1], index, index[-1:]]))
        heights = mass / np.outer(*(np.diff(own.at) for own in self.knots))
        return PairCopula(
            knots[0], knots[1], np.maximum(heights[np.ix_(*cells)], _LEAST_DENSITY).astype(np.float32)
        )


class FittedPair(NamedTuple):
    """A pair's copula from all the rows, that from the training rows alone, and its L1 error."""

    final: PairCopula
    trial: PairCopula
    error: float
    gain: float
    """The mean log density of the rows, under the final copula."""


def fitted_pair(
    grid: PairGrid, counts: Floats, rows: float, information: float, quick: bool, seed: int
) -> FittedPair:
    """Estimate a pair's copula from its `PairGrid.counts`.

    `rows` is the effective number of rows counted, and `information` is roughly their mutual information.
    """
    # These load the candidates' compiled loops, which a stored estimate does without.
    from scheffe.estimators.multivariate.families import enter_family
    from scheffe.estimators.selection.copulas import enter_copulas, raked
    from scheffe.estimators.selection.cross_validation import CrossValidation
    from scheffe.estimators.selection.diffusion import enter_diffusions
    from scheffe.estimators.selection.joint_mixtures import enter_joint_mixtures
    from scheffe.estimators.selection.sample import Sample
    from scheffe.estimators.selection.verdict import decide, finalists

    mass, training = counts.sum(axis=0) / counts.sum(), counts[0] / counts[0].sum()
    lumps = np.where(mass > 0, np.maximum(np.round(mass * rows), 1), 0).astype(np.int64)
    edges = grid.knots[0].at, grid.knots[1].at
    folds = split_into_folds(mass, lumps, fold_generator(lumps, seed))
    scores, widths = tuple(map(_scores, edges)), [np.diff(own) for own in edges]
    validation = CrossValidation(Sample(scores, folds, rows), widths)
    quick = quick or information < _SLIGHT
    if min(grid.shape) > 2:
        enter_copulas(validation)
        enter_family(validation, edges)
        enter_diffusions(validation, quick)
        if any(each.parameters is None for each in finalists(validation)):
            enter_joint_mixtures(validation, quick)
        verdict = decide(validation, 3)
        assert verdict.candidate is not None
        fits = [verdict.mass, verdict.candidate.fit(training[None], rows * counts[0].sum() / counts.sum())[0]]
        fits, error = [raked(each, widths) for each in fits], verdict.error
    else:
        fits, error = [np.outer(*widths)] * 2, 0.0
    if any(map(np.any, grid.stepped)):
        correction = _step_correction(grid, scores, fits[0], folds, rows)
        fits = [raked(correction(fit, own), widths) for fit, own in zip(fits, (mass, training), strict=True)]
        error = float(np.hypot(error, correction.noise(fits[0])))
    gain = float(np.vdot(mass, np.log(fits[0] / np.outer(*widths) + _LEAST_DENSITY)))
    return FittedPair(grid.copula(fits[0]), grid.copula(fits[1]), error, gain)


def _scores(edges: Floats) -> Floats:
    """The normal scores of some edges, with finite ends."""
    inner = special.ndtri(edges[1:-1])
    return np.concatenate([[min(inner[0] - 0.5, -3)], inner, [max(inner[-1] + 0.5, 3)]])


class _Correction(NamedTuple):
    """Scales a smooth fit by the rows seen over the rows due, near each cell and within its own step. A label
    or an atom may be nothing like its neighbours, and a smooth fit blurs that (Jones and others 1995)."""

    kernels: tuple[Floats, Floats]
    prior: float
    """The mass that is added to both, so that few rows change little."""
    rows: float

    def _near(self, mass: Floats) -> Floats:
        return self.kernels[0] @ mass @ self.kernels[1] + self.prior

    def __call__(self, fit: Floats, seen: Floats) -> Floats:
        scaled = fit * self._near(seen) / self._near(fit)
        return np.asarray(scaled / scaled.sum(axis=(-2, -1), keepdims=True))

    def noise(self, fit: Floats) -> float:
        spread = np.sqrt(self.kernels[0] ** 2 @ fit @ self.kernels[1] ** 2 / self.rows)
        return float(np.sqrt(2 / np.pi) * np.vdot(fit, spread / self._near(fit)))


def _step_correction(
    grid: PairGrid, scores: tuple[Floats, ...], fit: Floats, folds: Floats, rows: float
) -> _Correction:
    """The correction that is likeliest on held-out folds. The first, with a vast prior, changes nothing."""

    def kernel(edges: Floats, stepped: Flags, h: float) -> Floats:
        z = (edges[1:] + edges[:-1]) / 2
        return np.where(
            stepped | stepped[:, None], np.eye(len(z)), np.exp(-(((z - z[:, None]) / h) ** 2) / 2)
        )

    others = folds.sum(axis=0) - folds
    others /= np.maximum(others.sum(axis=(1, 2), keepdims=True), 1e-300)
    bandwidths = _STEP_BANDWIDTHS[:1] if all(map(np.all, grid.stepped)) else _STEP_BANDWIDTHS
    kernels = [
        (kernel(scores[0], grid.stepped[0], h), kernel(scores[1], grid.stepped[1], h)) for h in bandwidths
    ]
    tried = [_Correction(kernels[0], 1e9, rows)]
    tried += [_Correction(own, prior / rows, rows) for own, prior in product(kernels, _STEP_PRIORS)]
    return max(tried, key=lambda each: float(np.vdot(folds, np.log(each(fit, others) + 1e-300))))
