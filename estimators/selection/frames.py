"""Other coordinates for several columns, in which smoothing along each axis in turn works better."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.axis import along, distinct_edges
from scheffe.estimators.masses import summed_to
from scheffe.estimators.selection import loops
from scheffe.estimators.selection.sample import Sample

_CORRELATED = 0.4
"""Principal axes are tried if two columns' normal scores have a correlation beyond ± this."""
_LEAST_CELLS = 8
"""Other coordinates are tried only if every column has this many cells."""
_END_ROWS = 0.1
"""Rows imagined beyond each end of a column, so that the ends' normal scores are finite."""
_TRIMMED = 0.001
"""The share of the rows in each tail that is clipped before the slopes of a shear are fitted."""
_RIDGE = 1e-12
"""Added to the covariance's diagonal, so that collinear columns leave it invertible."""
_TINY = 1e-150
"""Guards against division by zero, even when squared."""


@dataclass(frozen=True, eq=False)
class Frame:
    """A system of coordinates. `into` moves a stack of masses onto its cells, and `back` undoes that."""

    name: str
    sample: Sample
    """The rows in these coordinates."""
    into: Callable[[Floats], Floats] = lambda stack: stack
    back: Callable[[Floats], Floats] = lambda stack: stack


def frames(sample: Sample, marginals: Sequence[Floats]) -> list[Frame]:
    """The coordinates to try smoothing in, given each column's own estimate.

    The columns as they are come first. Then come their normal scores, which tame heavy tails, and, if the
    columns are correlated, both of those along the principal axes.
    """
    found = [Frame("", sample)]
    if not marginals or sample.periodic or min(sample.mass.shape) < _LEAST_CELLS:
        return found
    found.append(
        Frame(
            " on normal scores",
            replace(sample, edges=tuple(normal_scores(mass, sample.rows) for mass in marginals)),
        )
    )
    if np.abs(np.triu(correlations(found[1].sample), 1)).max() > _CORRELATED:
        found += [_sheared(frame) for frame in found]
    return found


def normal_scores(mass: Floats, rows: float) -> Floats:
    """Φ⁻¹(F) at each edge of a column, where F is the cdf of its masses with one more row spread evenly."""
    passed = np.cumulative_sum(mass + 1 / (rows * len(mass)), include_initial=True) + _END_ROWS / rows
    levels = np.minimum(passed / (passed[-1] + passed[0]), np.nextafter(1, 0))
    # SciPy would take a fifth of a second to import.
    return np.array(list(map(NormalDist().inv_cdf, levels.tolist())))


def covariance(mass: Floats, centres: list[Floats]) -> Floats:
    """The columns' covariance matrix, with each cell's mass placed at its centre."""
    d = len(centres)
    offsets = [x - summed_to(mass, [j]) @ x for j, x in enumerate(centres)]
    matrix = np.diag([summed_to(mass, [j]) @ x**2 for j, x in enumerate(offsets)])
    for j, k in zip(*np.triu_indices(d, 1), strict=True):
        matrix[j, k] = matrix[k, j] = offsets[j] @ summed_to(mass, [int(j), int(k)]) @ offsets[k]
    return matrix


def correlations(sample: Sample) -> Floats:
    """The columns' correlation matrix, with each cell's mass placed at its centre."""
    matrix = covariance(sample.mass, [edges[:-1] + np.diff(edges) / 2 for edges in sample.edges])
    spreads = np.sqrt(np.diag(matrix)) + _TINY
    return np.asarray(matrix / np.outer(spreads, spreads))


def _sheared(frame: Frame) -> Frame:
    """Each column less its regression on those before it. Smoothing along the new axes with their own
    bandwidths is a kernel aligned with the principal axes, and a shear moves mass along one axis only."""
    sample, d = frame.sample, frame.sample.dimension
    centres = [edges[:-1] + widths / 2 for edges, widths in zip(sample.edges, sample.widths, strict=True)]
    # Far rows must not set the slopes.
    ranges = [sample.quantile(j, [_TRIMMED, 0.5, 1 - _TRIMMED]) for j in range(d)]
    inner = [
        (np.clip(x, low, high) - middle) / (high - low)
        for x, (low, middle, high) in zip(centres, ranges, strict=True)
    ]
    matrix = covariance(sample.mass, inner) + _RIDGE * np.eye(d)
    edges, shifts = list(sample.edges), {}
    for j in range(1, d):
        slopes = np.linalg.solve(matrix[:j, :j], matrix[:j, j]) * np.ptp(ranges[j])
        shift = sum(
            along(slope * (centres[k] - ranges[k][1]) / np.ptp(ranges[k]), k, d)
            for k, slope in enumerate(slopes)
        )
        shifts[j] = np.asarray(shift)
        residuals = np.broadcast_to(along(centres[j], j, d) - shift, sample.mass.shape)[sample.mass > 0]
        levels = np.sin(np.linspace(0, np.pi / 2, len(edges[j]) // 2 + 2)) ** 2
        cuts = np.quantile(residuals, levels, weights=sample.mass[sample.mass > 0], method="inverted_cdf")
        outer = [edges[j][0] - shifts[j].max(), edges[j][-1] - shifts[j].min()]
        edges[j] = distinct_edges(np.concatenate([cuts, (cuts[1:] + cuts[:-1]) / 2, outer]))

    def slide(stack: Floats, j: int, old: Floats, new: Floats, sign: int) -> Floats:
        moved = np.ascontiguousarray(np.moveaxis(stack, j + 1, -1))
        shift = np.broadcast_to(sign * np.moveaxis(shifts[j], j, -1)[..., 0], moved.shape[:-1]).flatten()
        out = np.zeros((len(shift), len(new) - 1))
        loops.slide(moved.reshape(len(shift), -1), old, new, shift, out)
        return np.moveaxis(out.reshape(*moved.shape[:-1], -1), -1, j + 1)

    def into(stack: Floats) -> Floats:
        for j in reversed(range(1, d)):
            stack = slide(stack, j, sample.edges[j], edges[j], -1)
        return stack

    def back(stack: Floats) -> Floats:
        for j in range(1, d):
            stack = slide(stack, j, edges[j], sample.edges[j], 1)
        return stack

    name = f"{frame.name} along the principal axes"
    return Frame(name, Sample(tuple(edges), into(sample.folds), sample.rows), into, back)
