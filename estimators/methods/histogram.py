"""The histogram on even bins or given edges, counted as `numpy.histogram` counts it."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from scheffe.estimators import words
from scheffe.estimators.arrays import Floats, weights_of
from scheffe.estimators.axis import Axis, resolution
from scheffe.estimators.counting.grid import MOST_CELLS, Counts
from scheffe.estimators.density import Density
from scheffe.estimators.errors import InputError
from scheffe.estimators.fit import Parameters, Ranking
from scheffe.estimators.masses import regrid
from scheffe.estimators.methods.task import Draft, Step, Task
from scheffe.estimators.selection.cross_validation import CrossValidation
from scheffe.estimators.selection.sample import Candidate, Sample
from scheffe.estimators.selection.strata import free_sample

_MOST_BINS = 2**16
"""The most bins a column that the search tries."""
_BINS_FOR_ATOMS = 10
"""The bins a column when every row is on an atom, which leaves the search nothing to score."""


def _ranges(task: Task) -> list[tuple[float, float]]:
    """The bounds, or else the extremes of all the groups' rows."""
    ranges = []
    for (lower, upper), (least, greatest) in zip(task.bounds, task.extremes.T, strict=True):
        start, end = lower if np.isfinite(lower) else least, upper if np.isfinite(upper) else greatest
        half = max(0.5, 1e-9 * abs(end))
        ranges.append((start, end) if start < end else (max(start - half, lower), min(end + half, upper)))
    return ranges


def given_bins(task: Task, bins: Sequence[int | Floats]) -> list[Axis]:
    """Each column's axis, from the number of bins or the edges that the user gave."""
    refuse_too_many([each if isinstance(each, int) else len(each) for each in bins], task.pool.groups, "bins")
    return [
        even_axis(*span, each) if isinstance(each, int) else Axis.of(np.clip(each, *bounds))
        for each, span, bounds in zip(bins, _ranges(task), task.bounds, strict=True)
    ]


def histogram(task: Task) -> Step:
    """The histogram on the bins that the user gave, or else on the best even bins."""
    bins = task.options.bins
    chosen, ranking = _choose(task, _ranges(task)) if bins is None else (given_bins(task, bins), ())
    axes = [
        replace(axis, periodic=own.periodic) for axis, own in zip(chosen, task.counts.grid.axes, strict=True)
    ]
    return counted(task, axes, _words(axes), {"bins": [len(axis) for axis in axes]}, ranking)


def counted(
    task: Task, axes: Sequence[Axis], chosen: str, parameters: Parameters, ranking: Ranking = ()
) -> Step:
    """The histogram on some axes: each bin has its share of the rows."""

    def filled(sums: Floats) -> Draft:
        weights = weights_of(sums)
        return Draft(Density(tuple(axes), weights / weights.sum()), chosen, parameters, ranking, rows=sums[0])

    return task.count(axes, filled)


def refuse_too_many(bins: Sequence[int], groups: int, setting: str) -> None:
    if (cells := groups * np.prod(np.array(bins, dtype=float))) > 2 * MOST_CELLS:
        raise InputError(
            f"That histogram has {cells:,.0f} cells in all, and at most {2 * MOST_CELLS:,} fit in memory. "
            f"Use fewer columns or groups, or a smaller `{setting}`."
        )


def most_bins(start: float, end: float) -> float:
    """The even bins that floats can tell apart."""
    return max(float((end - start) // resolution(np.array(max(-start, end)))), 1.0)


def even_axis(start: float, end: float, bins: int) -> Axis:
    if bins > most_bins(start, end):
        raise InputError(f"Floats cannot hold {bins:,} bins between {start} and {end}. Use fewer.")
    return Axis.of(np.linspace(start, end, bins + 1))


def _words(axes: Sequence[Axis]) -> str:
    sizes = [*(f"{len(axis):,}" for axis in axes[:-1]), words.counted(len(axes[-1]), "bin")]
    return f"histogram of {' × '.join(sizes)}"


def _choose(task: Task, ranges: Sequence[tuple[float, float]]) -> tuple[list[Axis], Ranking]:
    """The even bins with the least minimum-distance score, and the ranking of the best that were tried.

    With several groups the bins are nested, so that the groups share edges.
    """
    counts = task.counts
    if (sample := free_sample(counts, task.quick)) is None:
        return [even_axis(*span, int(min(_BINS_FOR_ATOMS, most_bins(*span)))) for span in ranges], ()
    d, groups = sample.dimension, task.pool.groups
    most = min(max((MOST_CELLS / groups) ** (1 / d) / 2, 1), _MOST_BINS)
    spreads = np.array([np.ptp(sample.quantile(j, [0.2, 0.8])) for j in range(d)])
    validation, tried = CrossValidation(sample), {}
    for width in 2.0 ** np.arange(3, -np.log2(sample.rows) / (d + 1) - 2, -1 if groups > 1 else -1 / 3):
        wanted = np.clip(np.ptp(ranges, axis=1) / (width * spreads), 1, most)
        axes = [_bins(counts, j, ranges[j], wanted[j], groups > 1) for j in range(d)]
        if _words(axes) not in tried:
            tried[_words(axes)] = axes
            validation.enter(Candidate("histogram", _words(axes), binning(sample, axes)))
    return tried[validation.best().name], validation.leaders()


def _bins(counts: Counts, j: int, span: tuple[float, float], wanted: float, nested: bool) -> Axis:
    """About `wanted` even bins for column j.

    On a rounded column each holds equally many of its steps, or their heights would alternate.
    """
    axis, rounding = counts.grid.axes[j], counts.grid.rounding[j]
    bins = int(2 ** np.round(np.log2(wanted)) if nested else round(wanted))
    if not axis.rounded or axis.periodic:
        return even_axis(*span, int(min(bins, most_bins(*span))))
    reaches = (rounding.upper - rounding.lower)[~axis.wide & ~axis.atom]
    step = 1.0 if axis.integer else float(np.median(reaches))
    steps = max((span[1] - span[0]) / step / bins, 1)
    width = step * (2 ** np.round(np.log2(steps)) if nested else round(steps))
    edges = span[0] - step / 2 + width * np.arange((span[1] - span[0] + step / 2) // width + 2)
    return Axis.of(np.clip(edges, counts.lower[j], counts.upper[j]))


def binning(sample: Sample, axes: Sequence[Axis]) -> Callable[[Floats, float], Floats]:
    """A candidate's `fit` that spreads the mass in each bin of `axes` evenly over the sample's cells."""
    cells = [Axis.of(edges) for edges in sample.edges]
    return lambda stack, rows: regrid(regrid(stack, cells, axes), axes, cells)
