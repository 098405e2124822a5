"""The transformed kernel estimate (Devroye 1987, §7.10).

Each column is mapped by a smooth increasing T towards the isosceles triangle, the easiest density for a
kernel. The estimate there is mapped back, which leaves each cell's mass as it is.
"""

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.errors import InputError
from scheffe.estimators.fit import Parameters, Ranking
from scheffe.estimators.kernels.bandwidths import Smoother, search
from scheffe.estimators.kernels.shapes import KERNELS
from scheffe.estimators.methods.task import Draft, Task
from scheffe.estimators.selection.choice import choose
from scheffe.estimators.selection.cross_validation import refit
from scheffe.estimators.selection.sample import Sample, Verdict

_CELLS = {1: 800, 2: 200, 3: 48}
"""The most cells an axis, by the number of columns."""


def transformed_kernel(task: Task) -> Draft:
    kernel = KERNELS[task.options.kernel or "epanechnikov"]
    rule = task.options.bandwidth or "minimum-distance"
    if rule in ("plug-in", "silverman", "scott"):
        raise InputError(
            "For `transformed-kernel`, `bandwidth` is a number, minimum-distance or cross-validation."
        )

    def estimate(sample: Sample, quick: bool) -> Verdict:
        edges = tuple(_towards_triangle(sample.marginal(j)) for j in range(sample.dimension))
        smoother = Smoother(kernel, edges, [(each[0], each[-1]) for each in edges])
        ranking: Ranking = ()
        if isinstance(rule, str):
            h, ranking = search(sample, smoother, rule == "cross-validation", "transformed ", quick)
        else:
            h = [rule[j] for j in sample.columns]
        candidate = smoother.candidate(h, "transformed ")
        parameters: Parameters = {"kernel": kernel.name, "bandwidth": h[0] if len(h) == 1 else h}
        return Verdict(refit(candidate, sample), candidate.name, ranking, parameters=parameters)

    return task.on_samples(estimate, _CELLS)


def _towards_triangle(sample: Sample) -> Floats:
    """The edges, moved by the triangle's quantile function of a smooth estimate of the column's cdf."""
    smooth = choose(sample, quick=True).mass + 1e-3 / (sample.rows * sample.mass.size)
    passed = np.cumulative_sum(smooth, include_initial=True)
    passed /= passed[-1]
    return np.where(passed < 0.5, np.sqrt(2 * passed) - 1, 1 - np.sqrt(2 * (1 - passed)))
