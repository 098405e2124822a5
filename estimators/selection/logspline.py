"""A log-density that is a sum of a few terms, chosen one by one: powers, smooth bends, kinks and jumps.

This is the logspline of Kooperberg and Stone (1991) with a wider choice of terms. It spends its terms where
the density needs them, stops at a jump, and with two or three is a classical parametric fit.
"""

from dataclasses import dataclass

import numpy as np

from scheffe.estimators.arrays import Floats, Ints
from scheffe.estimators.compiling import compiled
from scheffe.estimators.selection.algebra import dot, eliminate
from scheffe.estimators.selection.cross_validation import CrossValidation
from scheffe.estimators.selection.partition import partition
from scheffe.estimators.selection.sample import LENIENCE, LENIENT_ROWS, Candidate, Sample
from scheffe.estimators.selection.scales import Scale, end_offsets, scales
from scheffe.estimators.words import counted

_MOST_TERMS = 40
"""The search adds no terms beyond this many."""
_KNOTS = 60
"""About how many places are tried for the knot of a smooth bend or a kink."""
_CELLS = 300
"""Cells are merged into about this many for the search and the fits."""
_LEAST_ROWS = 30
"""No logspline is tried on fewer rows."""
_LEAST_CELLS = 16
"""No logspline is tried on fewer cells."""
_LEAST_PENALTY_ROWS = 8
"""BIC's penalty counts at least this many rows, so that it stays above AIC's."""
_KINK_COST = 1.5
"""A kink's penalty, in parameters. A trend or a smooth bend costs 1."""
_JUMP_COST = 2.5
"""A jump's penalty, in parameters."""
_FIRST_SHARP_COST = 2
"""The further penalty, in parameters, for having any kink or jump."""
_LEAST_GAIN = 1e-6
"""A model must beat the best score by this much to replace it."""
_FAILURES = 2
"""Adding stops after this many terms in a row that do not improve the score."""
_TERMS_PER_FAILURE = 5
"""One more such failure is allowed for every so many terms in the model."""
_PRUNING_SLACK = 4
"""Dropping stops once the score trails the best by this many of the largest penalty, per spare term."""
_OBSERVED_WEIGHT = 0.05
"""A cell's variance includes this much of its observed mass, in case the fit leaves it almost empty."""
_COLLINEAR = 1e-11
"""A term is skipped if the chosen ones explain all but this share of its sum of squares."""
_NEWTON_STEPS = 25
"""The most steps of Newton's method in one fit."""
_CONVERGED = 0.05
"""Newton's method stops when twice the predicted gain in log-likelihood is below this."""
_STEP_LENGTHS = 0.3 ** np.arange(12)
"""The fractions of a Newton step that are tried in turn, until one raises the likelihood."""
_RIDGE = 1e-12
"""Added to the diagonal of the standardised information matrix, to keep it invertible."""
_LEAST_LOG = -200
"""A cell's log mass is at most this far below the greatest, so that no mass is zero."""
_LEAST_SPREAD = 1e-100
"""Added to each term's standard deviation, so that a constant term can be standardised."""
_TINY = 1e-300
"""Guards against division by zero and the logarithm of zero."""


@dataclass(frozen=True)
class _Terms:
    """The terms to choose from. The first few are global trends, and the rest are (±(u − knot))₊^degree."""

    scale: Scale
    trends: Floats
    """The trends' values in the sample's cells."""
    knots: Floats
    degrees: Ints

    def values(self, index: Ints, u: Floats, trends: Floats) -> Floats:
        """The indexed terms at the points u, of shape (terms, points), given the trends there."""
        local = index >= len(trends)
        places = index[local] - len(trends)
        knots, degrees = self.knots[places, None], self.degrees[places, None]
        # Each term is zero on the side of the median, so that it leaves most rows alone.
        past = np.maximum(np.where(knots < 0, knots - u, u - knots), 0)
        values = np.empty((len(index), len(u)))
        values[~local] = trends[index[~local]]
        values[local] = np.where(degrees == 0, past > 0, np.where(degrees == 1, past, past * past * past))
        return values


def _basis(sample: Sample, scale: Scale, jumps: Ints) -> _Terms:
    """Powers of u, x itself and the log distance to each end; cubic and linear knots across the scale; and a
    kink and a step at each of the edges in `jumps`.
    """
    (x,), u = sample.edges, scale.edges[:-1] + np.diff(scale.edges) / 2
    before, after = end_offsets(sample)
    centres, half = (x[:-1] - x[0] + sample.widths[0] / 2) / np.ptp(x), sample.widths[0] / 2
    logs = np.log(np.array([x[:-1] - x[0] + half + before, x[-1] - x[1:] + half + after]) / np.ptp(x) + _TINY)
    trends = np.array([u, u * u, u * u * u, centres, *logs])
    smooth = scale.edges[scale.coarse(_KNOTS)[1:-1]]
    sharp = scale.edges[jumps]
    knots = np.concatenate([smooth, smooth, sharp, sharp])
    return _Terms(scale, trends, knots, np.repeat([3, 1, 1, 0], [len(smooth)] * 2 + [len(sharp)] * 2))


def _newton(
    terms: Floats, offset: Floats, mass: Floats, weights: Floats, rows: float
) -> tuple[Floats, Floats, float]:
    """Maximise the likelihood of masses ∝ exp(offset + weights·terms), starting from the given weights.

    Returns the weights, the cells' fitted masses and the log-likelihood.
    """
    fitted, likelihood = _evaluated(terms, offset, mass, weights)
    for _ in range(_NEWTON_STEPS if len(terms) else 0):
        slope = terms @ (mass - fitted)
        step = _inverse_information(terms, fitted) @ slope
        if rows * (slope @ step) < _CONVERGED:
            break
        for length in _STEP_LENGTHS:
            trial = _evaluated(terms, offset, mass, weights + length * step)
            if trial[1] > likelihood:
                weights, (fitted, likelihood) = weights + length * step, trial
                break
        else:
            break
    return weights, fitted, rows * likelihood


@compiled(error_model="numpy")
def _evaluated(terms: Floats, offset: Floats, mass: Floats, weights: Floats) -> tuple[Floats, float]:
    """The cells' fitted masses, and the log-likelihood of a row."""
    logs, fitted, greatest, total = offset.copy(), np.empty(len(mass)), -np.inf, 0.0
    for k in range(len(terms)):
        for i in range(len(mass)):
            logs[i] += weights[k] * terms[k, i]
    for i in range(len(mass)):
        greatest = max(greatest, logs[i])
    for i in range(len(mass)):
        logs[i] -= greatest
        fitted[i] = np.exp(max(logs[i], _LEAST_LOG))
        total += fitted[i]
    for i in range(len(mass)):
        fitted[i] /= total
    return fitted, dot(mass, logs) - np.log(total)


@compiled(error_model="numpy")
def _inverse_information(terms: Floats, fitted: Floats) -> Floats:
    size, cells = terms.shape
    centred, weighted, spread = np.empty((size, cells)), np.empty(cells), np.empty(size)
    system, inverse = np.empty((size, 2 * size)), np.empty((size, size))
    for a in range(size):
        mean = dot(terms[a], fitted)
        for i in range(cells):
            centred[a, i] = terms[a, i] - mean
            weighted[i] = centred[a, i] * fitted[i]
        spread[a] = np.sqrt(dot(weighted, centred[a])) + _LEAST_SPREAD
        for b in range(a + 1):
            system[a, b] = system[b, a] = dot(weighted, centred[b]) / (spread[a] * spread[b])
            system[a, size + b] = system[b, size + a] = 1.0 if a == b else 0.0
        system[a, a] += _RIDGE
    eliminate(system)
    for a in range(size):
        for b in range(size):
            inverse[a, b] = system[a, size + b] / (spread[a] * spread[b])
    return inverse


class _Search:
    """Stepwise selection of terms by BIC, on a coarse view of the cells."""

    def __init__(self, sample: Sample, scale: Scale, jumps: Ints) -> None:
        self.sample, self.terms = sample, _basis(sample, scale, jumps)
        self.starts = np.union1d(scale.coarse(_CELLS), jumps)[:-1]
        self.fine_widths = np.maximum(np.diff(scale.edges), _TINY)
        widths = np.add.reduceat(self.fine_widths, self.starts)
        self.offset, self.mass = np.log(widths), np.add.reduceat(sample.mass, self.starts)
        trends = np.add.reduceat(self.terms.trends * self.fine_widths, self.starts, axis=1) / widths
        self.design = self.terms.values(np.arange(len(trends) + len(self.terms.knots)), trends[0], trends)
        self.squares = self.design**2
        # A knot's place is a parameter too, though a smooth bend's hardly matters.
        degrees = self.terms.degrees
        knot_costs = np.where(degrees == 3, 1.0, np.where(degrees == 1, _KINK_COST, _JUMP_COST))
        per_parameter = np.log(max(sample.rows, _LEAST_PENALTY_ROWS)) / 2
        self.penalties = per_parameter * np.append(np.ones(len(trends)), knot_costs)
        self.richer = self.overall = self.best = -np.inf, np.empty(0, dtype=np.int64), np.empty(0)

    def restart(self, powers: int) -> None:
        """Begin a new search from the first few powers of u. The best model so far stays in `overall`."""
        self.best = -np.inf, *self.best[1:]
        self._settle(np.arange(powers), np.zeros(powers))

    def _settle(self, chosen: Ints, weights: Floats) -> None:
        """Fit the chosen terms, make them the current model, and record it if its score is the best."""
        self.chosen = chosen
        self.weights, self.fitted, likelihood = _newton(
            self.design[chosen], self.offset, self.mass, weights, self.sample.rows
        )
        # A corner or a jump is a strong claim, so the first one costs more.
        sharp = np.any(self.penalties[chosen] > self.penalties[0])
        surcharge = _FIRST_SHARP_COST * self.penalties[0] if sharp else 0.0
        self.score = likelihood - self.penalties[chosen].sum() - surcharge
        lenient = likelihood - (likelihood - self.score) * (1 if sharp else LENIENCE)
        if lenient > self.richer[0] + _LEAST_GAIN:
            self.richer = lenient, self.chosen, self.weights
        if self.score > self.best[0] + _LEAST_GAIN:
            self.best = self.score, self.chosen, self.weights
            self.overall = max(self.overall, self.best, key=lambda each: each[0])

    def grow(self, smooth: bool) -> None:
        """Add the term with the best Rao statistic, until several in a row fail to improve the score.

        If `smooth`, no kink or jump is added.
        """
        failures = 0
        while (
            len(self.chosen) < _MOST_TERMS and failures < _FAILURES + len(self.chosen) // _TERMS_PER_FAILURE
        ):
            root = np.sqrt(self.fitted + _OBSERVED_WEIGHT * self.mass)
            basis = np.linalg.qr(np.vstack([root, self.design[self.chosen] * root]).T)[0]
            residual = (self.mass - self.fitted) / root
            residual -= basis @ (residual @ basis)
            products = self.design @ (np.column_stack([residual, basis]) * root[:, None])
            sizes, slopes, explained = self.squares @ (root * root), products[:, 0], products[:, 1:]
            left = sizes - np.einsum("ij,ij->i", explained, explained)
            gains = self.sample.rows / 2 * slopes**2 / np.maximum(left, _COLLINEAR * sizes + _TINY)
            gains = np.where(left > _COLLINEAR * sizes, gains / self.penalties, -1)
            if smooth:
                gains[len(self.terms.trends) :][self.terms.degrees < 3] = -1
            if gains.max() < 0:
                return
            self._settle(np.append(self.chosen, gains.argmax()), np.append(self.weights, 0))
            failures = 0 if self.score >= self.best[0] else failures + 1

    def prune(self) -> None:
        """Drop the term with the least Wald statistic, until the score is well past its peak."""
        while len(self.chosen) and self.score > self.best[0] - _PRUNING_SLACK * self.penalties.max() * (
            1 + len(self.chosen) - len(self.best[1])
        ):
            covariance = _inverse_information(self.design[self.chosen], self.fitted)
            variances = np.abs(np.diag(covariance))
            drop = int(np.argmin(self.weights**2 / variances / self.penalties[self.chosen]))
            shifted = self.weights - covariance[drop] * self.weights[drop] / variances[drop]
            self._settle(np.delete(self.chosen, drop), np.delete(shifted, drop))
        self._settle(*self.best[1:])

    def candidate(self, chosen: Ints, start: Floats) -> Candidate:
        """A model, as an estimator that keeps its terms and refits their weights."""
        coarse = self.design[chosen]
        fine = self.terms.values(chosen, self.terms.trends[0], self.terms.trends)

        def fit(stack: Floats, rows: float) -> Floats:
            masses = np.add.reduceat(stack, self.starts, axis=1)
            fits = [_newton(coarse, self.offset, mass, start, rows) for mass in masses]
            logs = np.log(self.fine_widths) + np.array([weights for weights, _, _ in fits]) @ fine
            # Each coarse cell keeps its fitted mass, and the fine terms shape it.
            lengths = np.diff(self.starts, append=logs.shape[1])
            tops = np.repeat(np.maximum.reduceat(logs, self.starts, axis=1), lengths, axis=1)
            shape = np.exp(np.maximum(logs - tops, _LEAST_LOG))
            coarse_masses = np.array([fitted for _, fitted, _ in fits])
            factors = coarse_masses / np.add.reduceat(shape, self.starts, axis=1)
            return np.asarray(shape * np.repeat(factors, lengths, axis=1))

        degrees = self.terms.degrees[chosen[chosen >= len(self.terms.trends)] - len(self.terms.trends)]
        jump_count = int(np.sum(degrees == 0))
        jumps = f" with {counted(jump_count, 'jump')}" if jump_count else ""
        on = f" on a {self.terms.scale.name} scale" if self.terms.scale.name else ""
        return Candidate(
            "logspline",
            f"logspline of {counted(len(chosen), 'term')}{jumps}{on}",
            fit,
            len(chosen) + len(degrees),
        )


def enter_logsplines(validation: CrossValidation, quick: bool = False) -> None:
    """Enter the best logspline and a richer one on each scale.

    None is entered when quick, or for several columns or a periodic one.
    """
    sample = validation.sample
    if sample.dimension > 1 or sample.periodic or quick:
        return
    if sample.rows < _LEAST_ROWS or sample.mass.size < _LEAST_CELLS:
        return
    jumps = partition(sample.edges[0], sample.mass, sample.rows)[1:-1]
    for scale in scales(sample):
        search = _Search(sample, scale, jumps)
        # From nothing, a greedy search takes jumps as short cuts to a curve. From a curve, it misses flats.
        for start, rounds in ((0, [False]), (2, [True, False])):
            search.restart(start)
            for smooth in rounds:
                search.grow(smooth)
                search.prune()
        if len(search.overall[1]) or scale.name:
            validation.enter(search.candidate(*search.overall[1:]))
        if sample.rows >= LENIENT_ROWS and len(search.richer[1]) > len(search.overall[1]):
            validation.enter(search.candidate(*search.richer[1:]))
