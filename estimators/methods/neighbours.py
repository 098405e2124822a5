"""The nearest-neighbour estimate, k/(n·volume of the smallest ball at x with k rows) (Devroye 1987, §2.2).

Its integral is infinite, so it is cut to the rows' range and rescaled. In two columns a ball is a box, with
sides in proportion to the columns' spreads.
"""

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.axis import Axis, along
from scheffe.estimators.errors import InputError
from scheffe.estimators.methods.task import Draft, Task
from scheffe.estimators.selection.cross_validation import CrossValidation, refit
from scheffe.estimators.selection.sample import Candidate, Sample, Verdict

_CELLS = {1: 1500, 2: 100}
"""The most cells an axis, by the number of columns."""
_RADII, _QUICK_RADII = {1: 384, 2: 96}, {1: 384, 2: 32}
"""The rungs of the ladder of radii, by the number of columns."""


def nearest_neighbour(task: Task) -> Draft:
    k = task.options.neighbours
    if k is not None and k > task.pool.rows:
        raise InputError(f"`neighbours` is {k:,}, and there are only {task.pool.rows:,.0f} rows.")

    def estimate(sample: Sample, quick: bool) -> Verdict:
        balls = _Balls(sample, (_QUICK_RADII if quick else _RADII)[sample.dimension])
        counts = (
            [k] if k else np.unique(np.round(np.geomspace(min(4, sample.rows), max(sample.rows / 2, 1), 14)))
        )
        validation, tried = CrossValidation(sample), {}
        for count in map(int, counts):
            tried[candidate := balls.candidate(count)] = count
            validation.enter(candidate)
        best = validation.best()
        return Verdict(
            refit(best, sample), best.name, validation.leaders(), parameters={"neighbours": tried[best]}
        )

    return task.on_samples(estimate, _CELLS)


class _Balls:
    """The mass within a ladder of radii of each cell's centre, worked out once for all k."""

    def __init__(self, sample: Sample, rungs: int) -> None:
        self._sample, self._axes = sample, [Axis.of(edges) for edges in sample.edges]
        self._spreads = [np.ptp(sample.quantile(j, [0.2, 0.8])) for j in range(sample.dimension)]
        pairs = list(zip(self._axes, self._spreads, strict=True))
        least = max(min(axis.widths.min() / spread for axis, spread in pairs) / 4, 1e-30)
        self._radii = np.geomspace(least, max(np.ptp(axis.edges) / spread for axis, spread in pairs), rungs)
        self._sides = [
            [axis.cut(axis.centres + sign * spread * self._radii[:, None]) for sign in (-1, 1)]
            for axis, spread in pairs
        ]
        """For each column, where the two sides of each box cut it, of shape (radii, cells)."""
        self._known: dict[bytes, Floats] = {}

    def _within(self, mass: Floats) -> Floats:
        """The mass of each box, of shape (radii, cells...). It is summed along one column at a time."""
        if (key := mass.tobytes()) not in self._known:
            total = np.broadcast_to(mass, (len(self._radii), *mass.shape))
            rungs = np.arange(len(self._radii))[:, None]
            for j, sides in enumerate(self._sides, 1):
                own = np.ascontiguousarray(np.moveaxis(total, j, 1))
                passed = np.cumulative_sum(own, axis=1, include_initial=True)
                lower, upper = (
                    passed[rungs, cell]
                    + own[rungs, cell] * share.reshape(*cell.shape, *[1] * (mass.ndim - 1))
                    for cell, share in sides
                )
                total = np.moveaxis(upper - lower, 1, j)
            self._known[key] = np.ascontiguousarray(total)
        return self._known[key]

    def candidate(self, k: int) -> Candidate:
        share = min(k / self._sample.rows, 1 - 1e-9)

        def one(mass: Floats) -> Floats:
            held = self._within(mass)
            past = np.clip((held < share).sum(axis=0, keepdims=True, dtype=np.int16), 1, len(held) - 1)
            low, high = (
                np.log(np.maximum(np.take_along_axis(held, at, 0)[0], 1e-300)) for at in (past - 1, past)
            )
            step = np.log(self._radii[1] / self._radii[0])
            radius = self._radii[past[0] - 1] * np.exp(
                step * np.clip((np.log(share) - low) / np.maximum(high - low, 1e-12), -30, 1)
            )
            for j, axis in enumerate(self._axes):
                mass = (mass if j else 1.0) * along(axis.widths / self._spreads[j], j, radius.ndim) / radius
            return mass

        return Candidate(
            "neighbours",
            f"nearest neighbour, k = {k:,}",
            lambda stack, rows: np.array([one(m) for m in stack]),
        )
