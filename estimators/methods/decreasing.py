"""The methods for densities that decrease along every axis. Each also checks that the rows do."""

from collections.abc import Callable
from dataclasses import replace
from functools import wraps

import numpy as np

from scheffe.estimators.arrays import Floats, weights_of
from scheffe.estimators.axis import Axis
from scheffe.estimators.counting.gridded import pour
from scheffe.estimators.counting.reduction import after
from scheffe.estimators.density import Density
from scheffe.estimators.fit import Parameters
from scheffe.estimators.kernels.bandwidths import Smoother, search
from scheffe.estimators.kernels.shapes import KERNELS
from scheffe.estimators.methods.histogram import binning, counted, given_bins, refuse_too_many
from scheffe.estimators.methods.task import FROM_COUNTS, Draft, Step, Task
from scheffe.estimators.monotone import minimax
from scheffe.estimators.monotone.anchor import anchored, box_and_bound, origin_of
from scheffe.estimators.monotone.antitonic import antitonic
from scheffe.estimators.monotone.hull import majorant, shape_check
from scheffe.estimators.monotone.vertices import exact_majorant
from scheffe.estimators.selection.choice import choose
from scheffe.estimators.selection.cross_validation import CrossValidation, refit
from scheffe.estimators.selection.sample import Candidate, Sample, Verdict, normalised
from scheffe.estimators.selection.strata import free_sample
from scheffe.estimators.selection.verdict import finalists
from scheffe.estimators.words import counted as in_words

_CELLS = {1: 5000, 2: 400, 3: 96}
_SEARCH_CELLS = {1: 5000, 2: 320, 3: 48}
"""The most cells an axis, by the number of columns: for a single estimate, and for a search among many."""
_POLYNOMIAL_CELLS = _SEARCH_CELLS | {3: 64}
_QUICK_POLYNOMIAL_CELLS = _POLYNOMIAL_CELLS | {2: 48}
"""The same for `polynomial-bandwidth`. With many groups, finer cells take twice as long and gain under 3%."""
_MANY_COLUMN_CELLS = 16
"""The cells an axis that the shape is checked on, past three columns."""
_FLAG = "The rows do not follow a decreasing density, so this estimate is biased. Fit without the shape."


def _shaped(method: Callable[[Task], Step]) -> Callable[[Task], Step]:
    """Run a method on counts that start at the origin, and add the check of the shape."""

    @wraps(method)
    def run(task: Task) -> Step:
        origin = origin_of(task.counts.lower, task.extremes[0], task.columns)
        task = replace(task, counts=anchored(task.counts, origin))
        if (sample := _coarse(task)) is None:
            return method(task)
        check = shape_check(sample)
        flags = (_FLAG,) if check["flagged"] else ()
        return after(method(task), lambda draft: replace(draft, shape=check, notes=draft.notes + flags))

    return run


def _coarse(task: Task) -> Sample | None:
    return free_sample(task.counts, task.quick, _MANY_COLUMN_CELLS if len(task.columns) > 3 else None)


def _box(task: Task) -> tuple[Floats, float]:
    """The sides of the box that holds the rows, and B: the density's bound times the box's volume."""
    sample = _coarse(task) if task.options.peak is None else None
    return box_and_bound(
        task.counts, task.options.peak, 1e-300 if sample is None else minimax.estimated_peak(sample)
    )


@_shaped
def grenander(task: Task) -> Step:
    """The slope of the least concave majorant of the rows' cdf: the maximum-likelihood decreasing density
    (Devroye 1987, Theorem 8.2). Rows on the origin are an atom."""
    (axis,), origin, cells = task.counts.grid.axes, task.bounds[0][0], task.group.scaled(0)

    def drafted(x: Floats, passed: Floats) -> Draft:
        atom = [origin] if passed[0] else []
        mass = np.diff(passed, prepend=[0] * len(atom)) / passed[-1]
        own = Axis(np.append(atom, x[:-1]), np.append(atom, x[1:]), np.arange(len(mass)) < len(atom))
        words = f"Grenander estimate of {in_words(len(x) - 1, 'piece')}"
        return Draft(Density((own,), mass), words, {"pieces": len(x) - 1})

    if task.rereads and not cells.single.all():
        return exact_majorant(
            axis, weights_of(pour(cells, axis)), cells.totals[0], origin, task.pool.groups, drafted
        )
    order = np.argsort(cells.greatest, kind="stable")
    passed = np.cumulative_sum(cells.weights[order], include_initial=True)
    draft = drafted(*majorant(np.append(origin, cells.greatest[order].clip(origin)), passed))
    return draft if task.rereads else replace(draft, notes=(FROM_COUNTS,))


@_shaped
def birge(task: Task) -> Step:
    """Birgé's histogram, whose bins widen geometrically from the origin (Devroye 1987, Theorem 8.6)."""
    counts, (sides, bound) = task.counts, _box(task)
    edges = minimax.birge_edges(counts.lower, sides, bound, counts.equal_rows)
    refuse_too_many([len(each) - 1 for each in edges], task.pool.groups, "peak")
    for own, greatest, upper in zip(edges, counts.greatest, counts.upper, strict=True):
        # The sum of the origin and the side may round away from the box's end.
        own[-1] = min(max(own[-1], greatest), upper)
    r = len(edges[0]) - 1
    words = f"Birgé's histogram of {r:,} bins a column, for B = {bound:.4g}"
    parameters: Parameters = {"bins": r, "peak": bound / float(np.prod(sides)), "B": bound}
    return counted(task, [Axis.of(each) for each in edges], words, parameters)


@_shaped
def variable_kernel(task: Task) -> Step:
    """The Biau–Devroye estimate: a box kernel whose width grows linearly from the origin."""
    whole = (*_box(task), task.counts.equal_rows)

    def estimate(sample: Sample, quick: bool) -> Verdict:
        # Where another column is on an atom, the given peak and box do not apply.
        sides, bound, rows = (
            whole if sample.dimension == len(task.columns) else (*_own_box(sample), sample.rows)
        )
        candidate, r = _variable_kernel(sample, sides, bound, rows)
        parameters: Parameters = {"r": r, "peak": bound / float(np.prod(sides)), "B": bound}
        return Verdict(refit(candidate, sample), candidate.name, parameters=parameters)

    return task.on_samples(estimate, _CELLS)


def _own_box(sample: Sample) -> tuple[Floats, float]:
    """As `_box`, from a sample's own range and its estimated peak."""
    sides = np.array([np.ptp(edges) for edges in sample.edges])
    return sides, float(np.exp(np.clip(np.log(minimax.estimated_peak(sample)) + np.log(sides).sum(), 0, 600)))


def _variable_kernel(sample: Sample, sides: Floats, bound: float, rows: float) -> tuple[Candidate, int]:
    coefficients, r = minimax.variable_bandwidths(sides, bound, rows)
    words = f"variable kernel for B = {bound:.4g}, h = {minimax.spelled(coefficients)}"
    return minimax.box_kernel(sample, coefficients, words), r


@_shaped
def polynomial_bandwidth(task: Task) -> Step:
    """The variable kernel with a polynomial bandwidth, chosen with neither B nor the support."""

    def estimate(sample: Sample, quick: bool) -> Verdict:
        degree = 1 if quick and task.options.degree is None else task.options.degree
        candidate, coefficients, ranking = minimax.search_polynomials(sample, degree)
        parameters: Parameters = {"degree": coefficients.shape[1] - 1, "coefficients": coefficients.tolist()}
        return Verdict(refit(candidate, sample), candidate.name, ranking, parameters=parameters)

    return task.on_samples(estimate, _QUICK_POLYNOMIAL_CELLS if task.quick else _POLYNOMIAL_CELLS)


@_shaped
def block_decreasing(task: Task) -> Step:
    """The maximum-likelihood block-decreasing density, on the tally's cells or on given bins."""
    words = "maximum-likelihood block-decreasing density"
    if task.options.bins is None:
        return task.on_samples(
            lambda sample, quick: Verdict(antitonic(sample.mass, sample.widths), words), _CELLS, False
        )
    axes = tuple(given_bins(task, task.options.bins))

    def projected(sums: Floats) -> Draft:
        weights = weights_of(sums)
        mass = antitonic(weights / weights.sum(), [axis.widths for axis in axes])
        return Draft(Density(axes, mass), words, rows=sums[0])

    return task.count(axes, projected)


@_shaped
def decreasing(task: Task) -> Step:
    """Minimum distance among the decreasing projections of the best of each kind of estimate."""
    # Slopes along one axis could make a cell's edge rise along another.
    return task.on_samples(_choose_decreasing, _SEARCH_CELLS, sloped=len(task.bounds) == 1)


def _choose_decreasing(sample: Sample, quick: bool) -> Verdict:
    (sides, bound), origin = _own_box(sample), np.array([edges[0] for edges in sample.edges])
    bins = [Axis.of(edges) for edges in minimax.birge_edges(origin, sides, bound, sample.rows)]
    smooth = choose(sample, quick).candidate
    assert smooth is not None
    rivals = [
        smooth,
        Candidate("maximum likelihood", "histogram on the tally's cells", lambda stack, rows: stack),
        Candidate("Birgé", "Birgé's histogram", binning(sample, bins)),
        _variable_kernel(sample, sides, bound, sample.rows)[0],
    ]
    if not quick:
        # Reflection at the origin is the same as adding the rows' mirror images (Devroye 1987, Theorem 8.5).
        mirror = Smoother(KERNELS["triangular"], sample.edges, [(start, np.inf) for start in origin])
        rivals.append(mirror.candidate(search(sample, mirror)[0], "symmetrised "))
        rivals.append(minimax.search_polynomials(sample, 1)[0])
    validation = CrossValidation(sample)
    for rival in rivals:

        def fit(stack: Floats, rows: float, rival: Candidate = rival) -> Floats:
            return np.array([antitonic(mass, sample.widths) for mass in normalised(rival.fit(stack, rows))])

        validation.enter(replace(rival, name=f"decreasing projection of: {rival.name}", fit=fit))
    winner = next(iter(finalists(validation)))
    return Verdict(refit(winner, sample), winner.name, validation.leaders())
