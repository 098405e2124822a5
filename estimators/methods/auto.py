"""The default method: many candidates, of which minimum distance keeps one."""

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.candidates.diffusion import enter_diffusions
from scheffe.estimators.candidates.histograms import enter_histograms
from scheffe.estimators.candidates.sample import Candidate, Sample
from scheffe.estimators.candidates.selection import Contest, half_gaps, refit
from scheffe.estimators.candidates.strata import strata
from scheffe.estimators.counting.tally import Counts
from scheffe.estimators.density import Density
from scheffe.estimators.fit import Fit

FAMILIES = (enter_histograms, enter_diffusions)
"""Each enters its candidates in a contest, and fewer of them if told to be quick."""

_MOST_CELLS = {1: (4096, 512), 2: (400, 96), 3: (80, 24)}
"""For each number of columns, the cells an axis that selection runs on: in full, and when quick."""


def auto(counts: Counts, quick: bool = False) -> Fit:
    """Keep the atoms as counted, and smooth each stratum of the other rows on its own."""
    total, rows = counts.folds.sum(), counts.effective_rows
    counted = counts.weights / total
    axes = counts.grid.axes
    smooth = np.zeros_like(counted)
    on_atoms = np.ix_(*(axis.atom for axis in axes))
    smooth[on_atoms] = counted[on_atoms]
    shares = list(smooth[on_atoms].ravel())
    noise = np.sqrt(smooth * (1 - smooth) / rows)
    error, heaviest, ranking = 3 / rows, 0.0, [("atoms only", 0.0)]
    for stratum in strata(counts):
        share = float(stratum.own(counted).sum())
        brief = quick or (share < 0.1 and len(stratum.free) < len(axes))
        sample = stratum.sample(_MOST_CELLS[len(stratum.free)][brief])
        winner, mass, order = _select(sample, brief)
        gaps = half_gaps(winner, sample)
        smooth[stratum.index] += share * stratum.placed(mass, sample)
        noise[stratum.index] += share * stratum.placed(np.sqrt(np.mean(gaps**2, axis=0)), sample)
        # At the best smoothing, bias adds about a quarter to the noise.
        error += share * 1.25 * np.abs(gaps).sum() / len(gaps)
        shares.append(share)
        if share > heaviest:
            heaviest, ranking = share, order
    # The mean absolute deviation of a binomial share.
    error += sum(np.sqrt(2 * share * max(1 - share, 0) / (np.pi * rows)) for share in shares)
    notes: tuple[str, ...] = ()
    if counts.grid.collinear:
        notes = ("The columns are collinear, so no joint density exists. The marginals are sound.",)
        error = 2.0
    recorded = counted if any(axis.rounded for axis in axes) else None
    density = Density(axes, smooth, recorded, sloped=True)
    return Fit(density, counts.rows, ranking[0][0], min(float(error), 2.0), tuple(ranking), {}, notes, noise)


def _select(sample: Sample, quick: bool) -> tuple[Candidate, Floats, list[tuple[str, float]]]:
    contest = Contest(sample)
    for enter in FAMILIES:
        enter(contest, quick)
    ranking = contest.ranking()
    winner = ranking[0][0]
    return winner, refit(winner, sample), [(candidate.name, score) for candidate, score in ranking[:6]]
