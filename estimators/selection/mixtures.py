"""Parametric fits: a normal law or a mixture of a few, on the plain scale or a logarithmic one."""

import numpy as np
from numba import njit

from scheffe.estimators.arrays import Floats, Ints
from scheffe.estimators.compiling import compiled
from scheffe.estimators.selection.algebra import dot, eliminate
from scheffe.estimators.selection.cross_validation import CrossValidation
from scheffe.estimators.selection.sample import LENIENCE, LENIENT_ROWS, Candidate, Sample
from scheffe.estimators.selection.scales import Scale, scales

_MOST_COMPONENTS = 10
"""The search adds no components beyond this many."""
_CELLS = 300
"""Cells are merged into about this many for the fits."""
_LEAST_ROWS = 10
"""No mixture is tried on fewer rows."""
_LEAST_CELLS = 16
"""No mixture is tried on fewer cells."""
_PENALTY = 1.5
"""BIC's penalty for a component's three parameters, in units of log(rows)."""
_NARROW_COST, _USUAL_SIGMA = 2.5, 0.3
"""A component with less than this σ pays so much log-likelihood for each factor of e."""
_FAILURES = 2
"""The search stops after this many components in a row that do not improve BIC."""
_MOST_KOLMOGOROV = 3
"""When quick, a normal law is dropped if its cdf is further than this over √rows from the rows'."""
_FIRST_SIGMA = 0.78
"""The σ of a normal law whose middle 80% is 2 wide, as the rows' is on every scale."""
_EXCESS_FACTOR = 2
"""Sets a new component's first weight, as a multiple of the mass that the fit lacks on its run of cells."""
_RUN_SIGMAS = 2.5
"""A new component starts with its run of cells this many σ wide."""
_STEPS = 30
"""The most steps of Fisher scoring in one fit."""
_QUICK_STEPS = 6
"""The most steps when quick."""
_LEAST_GAIN = 0.05
"""Scoring stops after a step that gains less log-likelihood than this."""
_CONVERGED = 0.1
"""It also stops when twice the predicted gain is below this, if the damping is light."""
_LIGHT_DAMPING = 0.01
"""Damping below this leaves the predicted gain close to that of a full step."""
_FIRST_DAMPING = 1e-3
"""The Levenberg–Marquardt damping at the start, as a share of the information's diagonal."""
_DAMPING_FALL = 8
"""A step that raises the likelihood divides the damping by this."""
_DAMPING_RISE = 10
"""A step that fails multiplies the damping by this."""
_LEAST_RETRY_DAMPING = 1e-5
"""A step that fails is tried again with at least this damping."""
_MOST_DAMPING = 1e4
"""Scoring gives up when the damping passes this."""
_RELATIVE_RIDGE = 1e-10
"""Damping that always stays, since scaling all the weights together leaves the fit as it is."""
_ABSOLUTE_RIDGE = 1e-20
"""Added to the information's diagonal, so that a component with no mass leaves it invertible. It is far above
the square of a rounding error, which is all the information that a lone component's weight has."""
_MOST_LOG_WEIGHT_STEP = 2.0
"""The most that one step changes a log weight. A mean moves by at most σ."""
_MOST_LOG_SIGMA_STEP = 0.7
"""The most that one step changes log σ: about a factor of 2 in σ."""
_FLOOR_ROWS = 1e-3
"""This many rows are spread over the fit's cells, so that a far outlier cannot rule the likelihood."""
_MOST_LOG = 200
"""Log weights stay within ± this, and log-densities above minus it, so that masses are positive floats."""
_MOST_MEAN = 1e6
"""Means are clipped to ± this, which is beyond the range of any scale."""
_MOST_LOG_SIGMA = 30
"""Log σ is clipped to ± this, so that σ² is positive and finite."""
_TINY = 1e-300
"""Guards against the logarithm of zero."""


@njit(inline="always")
def _within(x: float, most: float) -> float:
    return min(max(x, -most), most)


@compiled(error_model="numpy")
def _components(parameters: Floats, edges: Floats) -> tuple[Floats, Floats, Floats]:
    """Evaluate components, given as rows of (log weight, mean, log σ), on the cells between some edges.

    Returns their masses up to a common factor, their z-scores and 1/σ, each of shape (components, cells).

    The cell's own variance is added to σ², which makes up for taking the density at its centre.
    """
    shape = len(parameters), len(edges) - 1
    parts, z, precision = np.empty(shape), np.empty(shape), np.empty(shape)
    for k in range(len(parameters)):
        log_weight, mean = _within(parameters[k, 0], _MOST_LOG), _within(parameters[k, 1], _MOST_MEAN)
        variance = np.exp(2 * _within(parameters[k, 2], _MOST_LOG_SIGMA))
        for i in range(len(edges) - 1):
            width = edges[i + 1] - edges[i]
            precision[k, i] = 1 / np.sqrt(variance + width * width / 12)
            z[k, i] = (edges[i] + width / 2 - mean) * precision[k, i]
            height = np.exp(max(log_weight - z[k, i] * z[k, i] / 2, -_MOST_LOG))
            parts[k, i] = height * precision[k, i] * width
    return parts, z, precision


@compiled(error_model="numpy")
def _evaluated(parameters: Floats, edges: Floats, mass: Floats, floor: float) -> tuple[Floats, float, Floats]:
    """The cells' fitted masses, the log-likelihood of a row, and its information with its gradient beside it.

    `floor` is added to each fitted mass in the likelihood.
    """
    parts, z, precision = _components(parameters, edges)
    size, cells, total, likelihood = 3 * len(parts), len(mass), 0.0, 0.0
    fitted, slopes, scaled = np.empty(cells), np.empty((size, cells)), np.empty(cells)
    for i in range(cells):
        fitted[i] = 0.0
        for k in range(len(parts)):
            fitted[i] += parts[k, i]
        total += fitted[i]
    for i in range(cells):
        fitted[i] = fitted[i] / total + _TINY
        likelihood += mass[i] * np.log(fitted[i] + floor)
    for k in range(len(parts)):
        sigma = np.exp(_within(parameters[k, 2], _MOST_LOG_SIGMA))
        for i in range(cells):
            slopes[3 * k, i] = part = parts[k, i] / total
            slopes[3 * k + 1, i] = part * z[k, i] * precision[k, i]
            slopes[3 * k + 2, i] = part * (z[k, i] * z[k, i] - 1) * (precision[k, i] * sigma) ** 2
    system = np.empty((size, size + 1))
    for a in range(size):
        total = 0.0
        for i in range(cells):
            total += slopes[a, i]
        for i in range(cells):
            slopes[a, i] -= total * fitted[i]
            scaled[i] = slopes[a, i] / (fitted[i] + floor)
        for b in range(a + 1):
            system[a, b] = system[b, a] = dot(scaled, slopes[b])
        system[a, size] = dot(scaled, mass)
    return fitted, likelihood, system


@compiled(error_model="numpy")
def _stepped(parameters: Floats, system: Floats, damping: float) -> tuple[Floats, float]:
    """The parameters after one damped step, and twice the gain in a row's log-likelihood that it predicts."""
    size, solved, moved, gain = len(system), system.copy(), parameters.copy(), 0.0
    for a in range(size):
        solved[a, a] += (damping + _RELATIVE_RIDGE) * system[a, a] + _ABSOLUTE_RIDGE
    eliminate(solved)
    for a in range(size):
        gain += system[a, size] * solved[a, size]
    for k in range(len(parameters)):
        sigma = np.exp(_within(parameters[k, 2], _MOST_LOG_SIGMA))
        moved[k, 0] += _within(solved[3 * k, size], _MOST_LOG_WEIGHT_STEP)
        moved[k, 1] += _within(solved[3 * k + 1, size], sigma)
        moved[k, 2] += _within(solved[3 * k + 2, size], _MOST_LOG_SIGMA_STEP)
    return moved, gain


def _scoring(
    parameters: Floats, edges: Floats, mass: Floats, rows: float, steps: int
) -> tuple[Floats, Floats, float]:
    """Maximise the likelihood by damped Fisher scoring, starting from the given parameters.

    Returns the best parameters, the cells' fitted masses and the log-likelihood.
    """
    damping, likelihood, best, floor = _FIRST_DAMPING, -np.inf, parameters, _FLOOR_ROWS / rows / len(mass)
    for _ in range(steps):
        trial, reached, trial_system = _evaluated(parameters, edges, mass, floor)
        if (gain := rows * reached - likelihood) > 0:
            best, fitted, likelihood, system = parameters, trial, rows * reached, trial_system
            damping /= _DAMPING_FALL
            if gain < _LEAST_GAIN:
                break
        else:
            damping = max(damping * _DAMPING_RISE, _LEAST_RETRY_DAMPING)
            if damping > _MOST_DAMPING:
                break
        parameters, predicted = _stepped(best, system, damping)
        if gain > 0 and damping < _LIGHT_DAMPING and rows * predicted < _CONVERGED:
            break
    return best, fitted, likelihood


def _grown(parameters: Floats, edges: Floats, mass: Floats, fitted: Floats, rows: float) -> Floats:
    """The parameters with one more component, on the run of cells where the rows most exceed the fit."""
    held, expected = (np.cumulative_sum(each, include_initial=True) for each in (mass, fitted))
    best = (-np.inf, 0, 0, 0.0)
    for length in (2**power for power in range(1, len(mass).bit_length() - 1)):
        seen, due = held[length:] - held[:-length], expected[length:] - expected[:-length]
        surprise = np.sqrt(np.maximum(seen, 0) + 1 / rows) - np.sqrt(np.maximum(due, 0) + 1 / rows)
        start = int(surprise.argmax())
        best = max(best, (surprise[start], start, start + length, seen[start] - due[start]))
    _, start, end, excess = best
    total = _components(parameters, edges)[0].sum() / np.sqrt(2 * np.pi)
    weight = np.log(total * np.clip(_EXCESS_FACTOR * excess, 1 / rows, 1) + _TINY)
    mean = (edges[start] + edges[end]) / 2
    log_sigma = np.log((edges[end] - edges[start]) / _RUN_SIGMAS + _TINY)
    return np.vstack([parameters, [weight, mean, log_sigma]])


def _narrowness(parameters: Floats) -> float:
    """What narrow components cost. There are many places to put one, and a few rows are close by chance."""
    return float(_NARROW_COST * np.maximum(np.log(_USUAL_SIGMA) - parameters[:, 2], 0).sum())


def mixtures(sample: Sample, scale: Scale, quick: bool) -> list[Candidate]:
    """The mixture with the best BIC, of those reached by adding one component at a time; and any richer one.

    When quick, it is one normal law, and none if that is plainly wrong.
    """
    steps = _QUICK_STEPS if quick else _STEPS
    index = scale.coarse(_CELLS)
    edges, mass, rows = scale.edges[index], np.add.reduceat(sample.mass, index[:-1]), sample.rows
    parameters = np.array([[0, 0, np.log(_FIRST_SIGMA)]])
    best, richer, failures = (-np.inf, parameters), (-np.inf, parameters), 0
    while len(parameters) <= _MOST_COMPONENTS and failures < _FAILURES:
        parameters, fitted, likelihood = _scoring(parameters, edges, mass, rows, steps)
        likelihood -= _narrowness(parameters)
        score = likelihood - _PENALTY * np.log(rows) * len(parameters)
        best, failures = ((score, parameters), 0) if score > best[0] else (best, failures + 1)
        if (lenient := likelihood - LENIENCE * (likelihood - score)) > richer[0]:
            richer = lenient, parameters
        if quick:
            if np.abs(np.cumsum(fitted - mass)).max() > _MOST_KOLMOGOROV / np.sqrt(rows):
                return []
            break
        parameters = _grown(parameters, edges, mass, fitted, rows)
    kept = [best, richer] if rows >= LENIENT_ROWS else [best]
    starts = {len(each): each for _, each in kept}.values()
    return [_candidate(start, scale, index, steps) for start in starts]


def _candidate(start: Floats, scale: Scale, index: Ints, steps: int) -> Candidate:
    edges = scale.edges[index]

    def fit(stack: Floats, rows: float) -> Floats:
        each = [
            _scoring(start, edges, mass, rows, steps)[0]
            for mass in np.add.reduceat(stack, index[:-1], axis=1)
        ]
        return np.array([_components(own, scale.edges)[0].sum(axis=0) for own in each])

    name = "normal law" if len(start) == 1 else f"mixture of {len(start)} normal laws"
    if scale.name:
        name += f" on a {scale.name} scale"
    return Candidate("mixture", name, fit, 3 * len(start) - 1 + round(_narrowness(start) / 2))


def enter_mixtures(validation: CrossValidation, quick: bool = False) -> None:
    """Enter the best normal mixture on each scale, for one column that is not periodic."""
    sample = validation.sample
    if (
        sample.dimension == 1
        and not sample.periodic
        and sample.rows >= _LEAST_ROWS
        and sample.mass.size >= _LEAST_CELLS
    ):
        for scale in scales(sample):
            for candidate in mixtures(sample, scale, quick):
                validation.enter(candidate)
