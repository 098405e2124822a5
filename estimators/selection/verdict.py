"""From a cross-validation to one estimate, and its likely L1 error."""

from collections.abc import Iterable

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.selection.cross_validation import CrossValidation, Entry, refit
from scheffe.estimators.selection.sample import Candidate, Sample, Verdict, normalised

TIE = 3.0
"""Scores that differ by less than this over √rows are within the held-out rows' own noise."""
MERIT_SCALE = 5.0
"""A finalist this far behind in log-likelihood has 4/9 of the leader's weight."""
LEAST_WEIGHT = 0.1
"""A finalist with less than this share of the leader's weight is left out of the blend."""
PER_FAMILY, MOST_FINALISTS = 3, 9
"""The most finalists from one family of candidates, and in all."""
MOST_GUARD = 0.35
"""The greatest share of the blend that is moved to a smoother, in case the models are wrong."""
SMOOTHER_PENALTY = 5
"""A smoother is the best of dozens of its kind, and is penalised as a model of this many parameters."""
PEAK_PENALTY = 1.0
"""Doubling the number of peaks is penalised as much as this many parameters."""
ANGULAR_PENALTY = 3
"""Steps and corners are a strong claim, and are penalised as this many parameters."""
MISFIT_BLOCKS = (16, 64, 256, 1024)
"""The numbers of equal-mass blocks in which a fit is checked for bias."""
MISFIT_SIGMAS = 3
"""A gap counts as bias if it exceeds what noise would give by this many standard deviations."""
BIAS_FACTOR = 1.05
"""The bootstrap's error is multiplied by this, for the bias that it cannot show."""
DISAGREEMENT = 0.55
"""This share of the finalists' mean distance from their blend counts as error."""
SELECTION_ERROR = 0.4
"""This over √rows is the part of the stated error that allows for luck in choosing the blend."""
_END_ROWS, _END_PEAK = 4, 1.3
"""Over so many rows at an end, the density rises outwards to at most this many times its mean there."""
_LEAST_NAMED = 0.005
"""A candidate with less weight would show as 0%, and is left out of the blend's name."""
_TINY = 1e-300
"""Guards against division by zero."""


def _merit(entry: Entry) -> float:
    """A candidate's held-out log-likelihood, less penalties for its parameters and its peaks.

    A model's terms were chosen on all the rows, held-out ones too, so each parameter costs 1.
    """
    parameters = entry.candidate.parameters
    penalty = SMOOTHER_PENALTY if parameters is None else parameters
    penalty += ANGULAR_PENALTY * entry.candidate.angular
    return float(entry.likelihood - penalty - PEAK_PENALTY * np.log2(1 + entry.peaks))


def finalists(validation: CrossValidation) -> dict[Candidate, float]:
    """The candidates to blend, with weights that sum to 1.

    Of those that tie for the least minimum-distance score, each family gives its best three by penalised
    likelihood. L1 is convex, so their blend keeps the rule's bound, but for the width of a tie. Different
    families err in different places, so it is usually better than any one of them.
    """
    ranking = validation.ranking()
    tied = [
        each for each in ranking if each.score <= ranking[0].score + TIE / np.sqrt(validation.sample.rows)
    ]
    best: list[Entry] = []
    for entry in sorted(tied, key=_merit, reverse=True):
        kin = sum(each.candidate.family == entry.candidate.family for each in best)
        # Unless it is the best, an angular fit would only leave its steps or corners in a smooth curve.
        if not best or (kin < PER_FAMILY and len(best) < MOST_FINALISTS and not entry.candidate.angular):
            best.append(entry)
    merits = np.array([_merit(entry) for entry in best])
    weights = 1 / (1 + (merits[0] - merits) / (2 * MERIT_SCALE)) ** 2
    kept = [(w, each.candidate) for w, each in zip(weights, best, strict=True) if w >= LEAST_WEIGHT]
    return {candidate: float(weight / sum(w for w, _ in kept)) for weight, candidate in kept}


def _misfit(mass: Floats, sample: Sample) -> float:
    """The L1 bias of fitted masses that the rows reveal, or 0 if they reveal none or have several columns.

    Fit and rows are compared in blocks of equal mass, and the gap that noise would give is taken out.
    """
    worst = 0.0
    for blocks in MISFIT_BLOCKS if sample.dimension == 1 else ():
        starts = np.unique(
            np.minimum(np.searchsorted(sample.cumulative[0], np.arange(blocks) / blocks), len(mass) - 1)
        )
        fitted, seen = np.add.reduceat(mass, starts), np.add.reduceat(sample.mass, starts)
        noise = np.sqrt(2 * np.maximum(fitted, seen) / (np.pi * sample.rows)).sum()
        spread = np.sqrt((1 - 2 / np.pi) / sample.rows)
        if (gap := np.abs(fitted - seen).sum()) > noise + MISFIT_SIGMAS * spread:
            worst = max(worst, float(np.sqrt(gap**2 - noise**2)))
    return worst


def _without_end_needles(mass: Floats, sample: Sample) -> Floats:
    """One column's masses, with the density capped over its outermost rows, which are too few for a pole."""
    if sample.dimension > 1 or sample.periodic:
        return mass
    mass, (widths,) = mass.copy(), sample.widths
    for own, seen, width in ((mass, sample.mass, widths), (mass[::-1], sample.mass[::-1], widths[::-1])):
        end = slice(int(np.searchsorted(np.cumsum(seen), min(_END_ROWS / sample.rows, 0.25))) + 1)
        cap = max(_END_PEAK * own[end].sum() / width[end].sum(), own[end][-1] / width[end][-1])
        own[end] = np.minimum(own[end], cap * width[end])
    return np.asarray(mass / mass.sum())


def blend_name(parts: Iterable[tuple[float, str]]) -> str:
    """A blend in words, from its parts' weights and names."""
    named = sorted((part for part in parts if part[0] >= _LEAST_NAMED), key=lambda part: -part[0])
    return named[0][1] if len(named) == 1 else " + ".join(f"{weight:.0%} {name}" for weight, name in named)


def decide(validation: CrossValidation, replicates: int) -> Verdict:
    """Blend the finalists, and estimate the L1 error by refitting them to `replicates` bootstrap samples.

    A model can be wrong by about its own noise without the held-out rows showing it. So the likeliest
    smoother always has a share of the blend, just large enough to move it that far.
    """
    sample, blend = validation.sample, finalists(validation)
    smoothers = [
        each
        for each in validation.ranking()
        if each.candidate.parameters is None and not each.candidate.angular
    ]
    guard = max(smoothers, key=_merit).candidate
    blend.setdefault(guard, 0.0)
    weights, guarding = np.array(list(blend.values())), np.array([each is guard for each in blend])
    fits = np.array([refit(candidate, sample) for candidate in blend])
    first = np.tensordot(weights, fits, 1)
    drawn = np.random.default_rng(round(sample.rows)).poisson(first * sample.rows, (replicates, *first.shape))
    again = np.array([normalised(each.fit(normalised(drawn.astype(float)), sample.rows)) for each in blend])

    def bootstrap_error(weights: Floats) -> float:
        return float(np.abs(np.tensordot(weights, again, 1) - first).sum() / replicates)

    modelled = float(weights @ [each.parameters is not None for each in blend])
    gap = np.abs(fits[guarding][0] - first).sum()
    share = min(bootstrap_error(weights) / (gap + _TINY), MOST_GUARD) * modelled
    weights = (1 - share) * weights + share * guarding
    mass = np.tensordot(weights, fits, 1)
    noise = np.std(np.tensordot(weights, again, 1), axis=0, ddof=1)
    order = sorted(zip(weights, blend, strict=True), key=lambda pair: -pair[0])
    leaders = {each.family: each.name for _, each in reversed(order)}
    name = blend_name(
        (sum(w for w, each in order if each.family == key), own) for key, own in leaders.items()
    )
    # Rows drawn from the blend show only part of its bias, and none of the luck in choosing it.
    parts = [
        BIAS_FACTOR * bootstrap_error(weights),
        DISAGREEMENT * float(weights @ np.abs(fits - mass).reshape(len(fits), -1).sum(axis=1)),
        SELECTION_ERROR / np.sqrt(sample.rows),
        _misfit(mass, sample),
    ]
    error = float(np.linalg.norm(parts))

    def fit(stack: Floats, rows: float) -> Floats:
        return np.asarray(sum(weight * normalised(each.fit(stack, rows)) for weight, each in order))

    mass = _without_end_needles(mass, sample)
    return Verdict(mass, name, validation.leaders(), error, noise, candidate=Candidate("blend", name, fit))
