"""The search that `auto` makes among its candidates, on one sample."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from scheffe.estimators.selection.copulas import enter_copulas, raked
from scheffe.estimators.selection.cross_validation import CrossValidation
from scheffe.estimators.selection.diffusion import enter_diffusions
from scheffe.estimators.selection.histograms import enter_histograms
from scheffe.estimators.selection.joint_mixtures import enter_joint_mixtures
from scheffe.estimators.selection.logspline import enter_logsplines
from scheffe.estimators.selection.mixtures import enter_mixtures
from scheffe.estimators.selection.partition import enter_partition
from scheffe.estimators.selection.polygon import enter_polygon
from scheffe.estimators.selection.sample import Sample, Verdict
from scheffe.estimators.selection.verdict import decide, finalists

FAMILIES: tuple[Callable[[CrossValidation, bool], None], ...] = (
    enter_histograms,
    enter_partition,
    enter_diffusions,
    enter_logsplines,
    enter_mixtures,
    enter_polygon,
    enter_copulas,
    enter_joint_mixtures,
)
"""Each enters its candidates in a cross-validation, and fewer of them if told to be quick."""


_REPLICATES, _FEW_REPLICATES = 12, 3
"""The bootstrap samples behind a stated error: in a full search of one column, and in any other."""


def choose(sample: Sample, quick: bool, columns: Sequence[Verdict] = ()) -> Verdict:
    """The blend of the best candidates. `columns` has each column's own verdict, if those are known."""
    # One column is estimated far better alone than beside others, so a joint estimate takes its marginals.
    d = sample.dimension
    alone = columns if len(columns) == d else [choose(sample.marginal(j), quick) for j in range(d) if d > 1]
    validation = CrossValidation(sample, [each.mass for each in alone])
    for enter in FAMILIES:
        enter(validation, quick)
    verdict = decide(validation, _FEW_REPLICATES if alone or quick else _REPLICATES)
    if not alone:
        return verdict
    error = float(np.linalg.norm([verdict.error, *(each.error for each in alone)]))
    whole = min(2 * sum(weight for each, weight in finalists(validation).items() if each.own_marginals), 1)
    mass = whole * verdict.mass + (1 - whole) * raked(verdict.mass, validation.marginals)
    return replace(verdict, mass=mass, error=error)
