"""The default method: many candidates, and the minimum-distance rule to choose among them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from scheffe.estimators.candidates.copulas import enter_copulas, raked
from scheffe.estimators.candidates.diffusion import enter_diffusions
from scheffe.estimators.candidates.histograms import enter_histograms
from scheffe.estimators.candidates.logspline import enter_logsplines
from scheffe.estimators.candidates.mixtures import enter_mixtures
from scheffe.estimators.candidates.partition import enter_partition
from scheffe.estimators.candidates.sample import Sample
from scheffe.estimators.candidates.selection import Contest
from scheffe.estimators.candidates.strata import strata
from scheffe.estimators.candidates.verdict import Verdict, decide
from scheffe.estimators.counting.tally import Counts
from scheffe.estimators.density import Density
from scheffe.estimators.fit import Fit

FAMILIES: tuple[Callable[[Contest, bool], None], ...] = (
    enter_histograms,
    enter_partition,
    enter_diffusions,
    enter_logsplines,
    enter_mixtures,
    enter_copulas,
)
"""Each enters its candidates in a contest, and fewer of them if told to be quick."""


def auto(counts: Counts, quick: bool = False) -> Fit:
    """Keep the atoms as counted, and smooth each stratum of the other rows on its own."""
    total, rows = counts.folds.sum(), counts.effective_rows
    counted = counts.weights / total
    axes = counts.grid.axes
    smooth = np.zeros_like(counted)
    on_atoms = np.ix_(*(axis.atom for axis in axes))
    smooth[on_atoms] = counted[on_atoms]
    shares = list(smooth[on_atoms].ravel())
    noise = np.sqrt(smooth * np.maximum(1 - smooth, 0) / rows)
    # The support's ends are known to about a row each.
    error, heaviest, chosen = 3 / rows, 0.0, "atoms only"
    ranking: tuple[tuple[str, float], ...] = ()
    for stratum in strata(counts):
        share = float(stratum.own(counted).sum())
        brief = quick or (share < 0.1 and len(stratum.free) < len(axes))
        sample = stratum.sample(brief)
        verdict = choose(sample, brief)
        smooth[stratum.index] += share * stratum.placed(verdict.mass, sample)
        noise[stratum.index] += share * stratum.placed(verdict.noise, sample)
        error += share * verdict.error
        shares.append(share)
        if share > heaviest:
            heaviest, chosen, ranking = share, verdict.name, verdict.ranking
    # The mean absolute deviation of a binomial share.
    error += sum(np.sqrt(2 * share * max(1 - share, 0) / (np.pi * rows)) for share in shares)
    notes: tuple[str, ...] = ()
    if counts.grid.collinear:
        notes = ("The columns are collinear, so no joint density exists. The marginals are sound.",)
        error = 2.0
    recorded = counted if any(axis.rounded for axis in axes) else None
    density = Density(axes, smooth, recorded, sloped=True)
    return Fit(density, counts.rows, chosen, min(float(error), 2.0), ranking, {}, notes, noise)


def choose(sample: Sample, quick: bool) -> Verdict:
    # One column is estimated far better alone than beside others, so a joint estimate takes its marginals.
    alone = [choose(sample.marginal(j), quick) for j in range(sample.dimension) if sample.dimension > 1]
    contest = Contest(sample, [each.mass for each in alone])
    for enter in FAMILIES:
        enter(contest, quick)
    verdict = decide(contest, replicates=3 if alone or quick else 12)
    if not alone:
        return verdict
    error = float(np.linalg.norm([verdict.error, *(each.error for each in alone)]))
    return replace(verdict, mass=raked(verdict.mass, contest.marginals), error=error)
