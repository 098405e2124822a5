"""Choosing a mixture's scales and components on a sample, and fitting it to all the rows in passes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from scheffe.estimators.arrays import Floats, Ints
from scheffe.estimators.multivariate import em
from scheffe.estimators.multivariate.margins import NORMAL_IQR, Margin, NumberMargin
from scheffe.estimators.multivariate.mixture import Classes, Coded, Frame, Mixture
from scheffe.estimators.multivariate.ranks import EDGE, Knots, RankedRows, Steps, Warp, distinct_ranks, spaced
from scheffe.estimators.multivariate.work import Entrant, Search, Setting, Summed, mean_log_density, noise_of
from scheffe.estimators.words import counted

_CLASS_SHARE = 0.15
"""A tied value with this share of the rows is a class of its own."""
_ATOM_SHARE, _MOST_ATOMS = 0.005, 8
"""So is an atom with `_ATOM_SHARE` of them, if its column has at most `_MOST_ATOMS` of those."""
_MOST_MIXED = 5
"""The number of columns that may have both classes and a coordinate."""
_BINS = 6
"""In any further such column, the free rows are cut into this many classes."""
_FIRST_ROWS, _FIRST_COMPONENTS = 20_000, 8
"""Every scale is tried with at most these rows and components."""
SEARCH_ROWS, _MOST_COMPONENTS = 100_000, 64
"""The best two scales then go on with at most these."""
_STEPS, _SPLIT_STEPS = 25, 10
"""The most EM steps for a fit, and for a trial split of its components."""
_SETTLED = 0.02
"""EM stops once a step gains less than this for each parameter."""
_SPLIT_COST = 0.9
"""A split must gain this for each parameter that it adds. Chance alone gains a half."""
_NEAR = 0.01
"""A mixture stops growing once it cannot come within this share of a rival's mean log density."""
_PASSES = 4
"""The most passes over all the rows."""
_COSTLY = 16
"""A mixture with more components gets half as many passes, unless the sample has all the rows."""
_BIAS = 0.7
"""Components are added until the next would cost more than it gains, so many of them leave a bias as well."""
_OWN_SCALES = ("plain scales", "log scales")
"""On these, a mixture needs nothing of the columns' own estimates."""
_CLOSE = 0.005
"""So a start on them is kept in place of the second best, if it is this near that in mean log density."""
_AGREEING = 1.1
"""A mixture's marginals agree with the columns' own estimates within this multiple of the latter's error."""
_LEAK = 1e-3
"""A mixture may stay unmatched only if it puts less than this outside each column's support."""
_MARGINAL_GAP = 1.5
"""Its cdfs must also be within this, over √rows, of the columns' own."""


class Start(NamedTuple):
    """A mixture from the sample, and its mean log density on the held-out rows."""

    scale: str
    mixture: Mixture
    floors: Floats
    score: float


def _classes(all_steps: Sequence[Steps]) -> tuple[Classes, ...]:
    """Each column's classes, from its steps."""
    found = []
    for steps in all_steps:
        mass, apart = steps.upper - steps.lower, steps.apart
        atoms = apart & (mass >= _ATOM_SHARE)
        own = (mass >= _CLASS_SHARE) | (atoms & (np.count_nonzero(atoms) <= _MOST_ATOMS))
        if mass.sum() > 1 - 1e-6 and (np.count_nonzero(~own) <= 3 or (apart.all() and len(mass) <= 100)):
            own[:] = True
        edges = distinct_ranks(np.append(steps.lower[own], steps.upper[own]))
        free = ~steps.covers(own, edges)
        found.append(Classes(Knots(edges), free & (np.diff(edges) @ free > 1e-5)))
    mixed = sorted(
        (j for j, own in enumerate(found) if 0 < own.free.mean() < 1), key=lambda j: found[j].shares[-1]
    )
    for j in mixed[_MOST_MIXED:]:
        cells = found[j].warp(*[np.linspace(0, 1, _BINS + 1)] * 2).knots
        found[j] = Classes(cells, np.zeros(len(cells), dtype=bool))
    return tuple(found)


def _knots(setting: Setting) -> int:
    """The number of knots in a column's scale."""
    return int(np.clip(8 * setting.rows**0.5, 256, 512 if setting.quick else 4096))


def _scores(classes: Sequence[Classes], knots: int, degrees: float = np.inf) -> Frame:
    """The frame of normal scores, or of those of a t law."""
    ranks = spaced(knots)
    inner = ranks.clip(EDGE / 1e3, 1 - EDGE / 1e3)
    values = special.ndtri(inner) if np.isinf(degrees) else special.stdtrit(degrees, inner)
    return Frame(
        tuple(classes), tuple(own.warp(ranks, values) if own.free.any() else None for own in classes)
    )


def _own_scale(classes: Classes, margin: Margin, logarithmic: bool, knots: int) -> Warp | None:
    """The scale of a column's own values or their logs, or None if it has no free rows.

    The median is at 0, and the quartiles are as far apart as a standard normal law's.
    """
    if not classes.free.any():
        return None
    assert isinstance(margin, NumberMargin)
    quantiles = margin.unrounded()
    places = np.arange(0, len(quantiles[0]) - 0.999, 1 / max(2 * knots // len(quantiles[0]), 1))
    ranks, values = (np.interp(places, np.arange(len(own)), own) for own in quantiles)
    if logarithmic and values[0] >= -margin.density.axes[0].lattice:
        low = np.interp(0.01, classes.free_ranks(ranks), values)
        values = np.arcsinh(values / max(low / 20, 1e-6 * margin.centre_and_spread[1]))
    both = np.union1d(ranks, classes.cells.at)
    rises = (
        np.diff(np.interp(both, ranks, values))
        * classes.free[classes.cells.cells((both[1:] + both[:-1]) / 2)]
    )
    ranks, values = classes.free_ranks(both), np.cumulative_sum(rises, include_initial=True)
    low, middle, high = np.interp([0.25, 0.5, 0.75], ranks, values)
    warp = classes.warp(ranks, (values - middle) * (NORMAL_IQR / (high - low or 1.0)))
    if margin.density.axes[0].lattice or margin.density.rounded:
        return warp
    # The column's density multiplies the copula's, and must cancel here.
    # It is not quite the slope of the column's ranks.
    x = np.interp(warp.knots.at, *quantiles)
    with np.errstate(divide="ignore", invalid="ignore"):
        offsets = np.log(np.diff(warp.knots.at) / np.diff(x)) - margin.log_density((x[1:] + x[:-1]) / 2)
    return replace(warp, offsets=np.nan_to_num(offsets, posinf=0, neginf=0).clip(-1, 1))


class _Fitter:
    """EM on the first `most` of a sample's training rows. `floors` has each coordinate's least variance."""

    def __init__(self, setting: Setting, frame: Frame, floors: Floats, most: int) -> None:
        self.setting, self.frame, self.floors = setting, frame, floors
        rows = setting.training(most)
        self.points, self.weights = _jittered(rows), rows.weights
        self.size = rows.equal_rows / setting.design_effect
        self.rows, self.held = frame.coded(self.points), setting.held_out(most // 3)

    def single(self, degrees: float = 20.0) -> Mixture:
        """The fit of one component."""
        p = len(self.frame.scaled)
        start = Mixture(
            self.frame, np.ones(1), np.zeros((1, p)), np.eye(p)[None], self.frame.shares[None], degrees
        )
        return self.settled(start, _STEPS)

    def settled(self, mixture: Mixture, steps: int) -> Mixture:
        """The mixture after at most so many EM steps."""
        before = -np.inf
        for _ in range(steps):
            summed = em.sums(mixture, self.rows, self.weights)
            mixture = em.updated(mixture, summed, self.size, self.floors)
            now = em.likelihood(summed) / self.weights.sum()
            if (now - before) * self.size < _SETTLED * mixture.parameters:
                break
            before = now
        return mixture

    def score(self, mixture: Mixture) -> float:
        """The mean log density of the held-out rows."""
        return mean_log_density(mixture, self.held, self.size)

    def grown(self, mixture: Mixture, most: int, rival: float = -np.inf) -> Mixture:
        """Split every component, keep the splits that pay, and go on while held-out rows agree and it may yet
        come near a rival's mean log density."""
        best, score, failures = mixture, self.score(mixture), 0
        while len(mixture.weights) < most and failures < 2:
            before, members = mixture.likelihoods(self.rows)
            parents = np.arange(len(mixture.weights))
            sides = self._sides(members, failures)
            split = self.settled(self._split(mixture, parents, members, sides), _SPLIT_STEPS)
            gains = np.bincount(
                members, (split.likelihoods(self.rows)[0] - before) * self.weights, len(parents)
            )
            gains *= self.size / self.weights.sum()
            cost = _SPLIT_COST * mixture.parameters / len(parents) + 3
            paying = np.argsort(-gains)[: min(most - len(parents), np.count_nonzero(gains > cost))]
            if len(paying):
                if len(paying) < len(parents):
                    split = self._split(mixture, paying, members, sides)
                mixture = self.settled(split, _STEPS)
            if len(paying) and (own := self.score(mixture)) > score:
                best, gain, score, failures = mixture, own - score, own, 0
                if score + gain * (np.log2(most / len(best.weights)) + 1) < rival - _NEAR * abs(rival):
                    break
            else:
                mixture, failures = best, failures + 1
        return best

    def _sides(self, members: Ints, attempt: int) -> Ints:
        """Each row's side of a cut through its component: across the longest axis of its normal scores or, on
        a second attempt, across that in which they are most skewed."""
        sides, scores = np.zeros(len(members), np.int64), special.ndtri(self.points.clip(1e-3, 1 - 1e-3))
        for k in np.unique(members):
            own = scores[:, members == k] - scores[:, members == k].mean(axis=1, keepdims=True)
            values, vectors = np.linalg.eigh(own @ own.T)
            if attempt:
                own = (vectors / np.sqrt(values.clip(0) + 1e-9)).T @ own
                direction = _most_skewed(own)
            else:
                direction = vectors[:, -1]
            sides[members == k] = direction @ own > 0
        return sides

    def _split(self, mixture: Mixture, chosen: Ints, members: Ints, sides: Ints) -> Mixture:
        """The mixture with each chosen component split in two, by the `sides` of its `members`."""
        count = len(mixture.weights)
        copies, twins = np.append(np.arange(count), chosen), np.arange(count)
        twins[chosen] = count + np.arange(len(chosen))
        both = replace(
            mixture,
            weights=mixture.weights[copies],
            means=mixture.means[copies],
            covariances=mixture.covariances[copies],
            shares=mixture.shares[copies],
        )
        summed = em.sums(both, self.rows, self.weights, np.where(sides, twins[members], members))
        return em.updated(both, summed, self.size, self.floors)


def _most_skewed(white: Floats) -> Floats:
    """The direction in which some whitened rows have the most third moments."""
    third = np.array([(white * own) @ white.T for own in white]).reshape(len(white), -1)
    return np.asarray(np.linalg.eigh(third @ third.T)[1][:, -1])


def _jittered(rows: RankedRows) -> Floats:
    return np.array([rows.jittered(j) for j in range(len(rows.ranks))])


def _first(setting: Setting, scale: str, frame: Frame, floors: Floats) -> Start:
    """A small mixture on one scale, from few rows."""
    fitter = _Fitter(setting, frame, floors, _FIRST_ROWS)
    return _judged(fitter, scale, fitter.grown(fitter.single(), _FIRST_COMPONENTS))


def _judged(fitter: _Fitter, scale: str, mixture: Mixture) -> Start:
    """The mixture as a `Start`, with the score of the better of its `_variants`."""
    variants = _variants(mixture, scale, fitter.setting, fitter.size)
    return Start(scale, mixture, fitter.floors, max(map(fitter.score, variants)))


def _t_copula(setting: Setting, classes: Sequence[Classes], floors: Floats) -> Start:
    """One component, on the scores of its own degrees of freedom."""

    def fitted(inverse: float) -> tuple[_Fitter, Mixture]:
        fitter = _Fitter(setting, _scores(classes, _knots(setting), 1 / inverse), floors, _FIRST_ROWS)
        return fitter, replace(fitter.single(1 / inverse), degrees=1 / inverse)

    def loss(inverse: float) -> float:
        fitter, mixture = fitted(inverse)
        return -float(mixture.matched(512).log_density(list(fitter.points[:, None])) @ fitter.weights)

    fitter, mixture = fitted(optimize.minimize_scalar(loss, bounds=(0.01, 0.7), options={"xatol": 0.01}).x)
    return _judged(fitter, "t scores", mixture)


def _further(setting: Setting, start: Start, rival: float) -> Start:
    """A start after it has grown on more rows."""
    fitter = _Fitter(setting, start.mixture.frame, start.floors, SEARCH_ROWS)
    return _judged(
        fitter, start.scale, fitter.grown(fitter.settled(start.mixture, _STEPS), _MOST_COMPONENTS, rival)
    )


def _variants(mixture: Mixture, scale: str, setting: Setting, rows: float) -> list[Mixture]:
    """The mixture matched to the columns' own estimates, and itself too if it has them to within noise.
    Matching bends the scales, which blurs a thin ridge and moves rows across the gaps between clusters."""
    near = scale in _OWN_SCALES
    for j, warp in mixture.frame.scaled.items() if near else ():
        ranks = spaced(64)
        reached = mixture.marginal_cdf(j, warp(ranks)[0])
        near &= reached[0] + 1 - reached[-1] < max(_LEAK, 3 / rows)
        near &= np.abs(reached - mixture.frame.classes[j].free_ranks(ranks)).max() < _MARGINAL_GAP / rows**0.5
    matched = mixture.matched(_knots(setting))
    return [matched, mixture] if near else [matched]


def starts(setting: Setting, margins: Sequence[Margin]) -> Search[list[Start]]:
    """The mixtures of the most promising scales, the best first."""
    classes = _classes(setting.steps)
    frames = {"normal scores": _scores(classes, _knots(setting))}
    if scaled := frames["normal scores"].scaled:
        for scale in _OWN_SCALES:
            warps = (
                _own_scale(own, margin, scale == "log scales", _knots(setting))
                for own, margin in zip(classes, margins, strict=True)
            )
            frames[scale] = Frame(classes, tuple(warps))
        plain, logs = (frames[scale].scaled for scale in _OWN_SCALES)
        if all(np.array_equal(plain[j].values, logs[j].values) for j in scaled):
            del frames["log scales"]
    # No component may sit on one value of a fine lattice.
    floors = np.array([margins[j].grain for j in scaled]) ** 2
    jobs = [partial(_first, setting, *each, floors) for each in frames.items()]
    if len(scaled) > 1 and not setting.quick:
        jobs.append(partial(_t_copula, setting, classes, floors))
    found: list[Start] = yield jobs
    best = max(found, key=lambda each: each.score)
    others = sorted(
        (each for each in found if each is not best),
        key=lambda each: -each.score - _CLOSE * (each.scale in _OWN_SCALES),
    )
    return [best, *others[:1]]


def developed(setting: Setting, found: Sequence[Start], rival: float) -> Search[list[Start]]:
    """The starts, grown on more rows to as many components as pay.

    `rival` is the best mean log density of the other candidates.
    """
    if setting.quick or (
        len(setting.sample) <= _FIRST_ROWS and len(found[0].mixture.weights) < _FIRST_COMPONENTS
    ):
        return list(found)
    return (yield [partial(_further, setting, each, rival) for each in found])


def _sums(mixture: Mixture, with_held: bool, rows: RankedRows) -> Floats:
    coded: Coded = mixture.frame.coded(_jittered(rows))
    return em.sums(mixture, coded, rows.weights if with_held else rows.weights * ~rows.held)


def _name(mixture: Mixture, scale: str) -> str:
    if not mixture.frame.scaled:
        return f"{counted(len(mixture.weights), 'product')} of shares"
    law = "normal law" if mixture.degrees > 100 else f"t({mixture.degrees:.2g}) law"
    return f"{counted(len(mixture.weights), law)} on {scale}"


def _entrant(setting: Setting, scale: str, final: Mixture, trial: Mixture, rows: float) -> Entrant:
    """The mixture as a candidate: matched to the columns' own estimates, or left as it is.

    It is left if it is then likelier on the held-out rows, or if its marginals agree with those estimates.
    `rows` is the effective number behind `trial`.
    """
    name, bias = _name(final, scale), 1 + _BIAS * (1 - len(final.weights) ** -0.5)
    finals = _variants(final, scale, setting, setting.rows)
    trials = _variants(trial, scale, setting, rows)
    found = []
    for matched, own_final, own_trial in zip((True, False), finals, trials, strict=False):
        # The columns' own estimates have already paid for one mean and variance each.
        paid = 2 * len(final.frame.scaled) if matched else 0
        noise = bias * noise_of(max(final.parameters - paid, 1), setting.rows)
        found.append(Entrant(name, own_final, own_trial, noise, matched))
    held = setting.held_out()
    scores = [mean_log_density(each.trial, held, rows) for each in found]
    if scores[-1] > scores[0] or len(found) == 1:
        return found[-1]
    agrees = _marginal_distance(final) < _AGREEING * setting.marginal_error
    return found[-1]._replace(credit=float(scores[0] - scores[-1])) if agrees else found[0]


def _marginal_distance(mixture: Mixture) -> float:
    """The root of the sum of the squared L1 distances of its marginals from the columns' own estimates.

    If that is within their error, the mixture's marginals are the better of the two (Hausman 1978).
    """
    distances = []
    for j, warp in mixture.frame.scaled.items():
        due = np.diff(mixture.frame.classes[j].free_ranks(warp.knots.at))
        own = np.diff(mixture.marginal_cdf(j, warp.values))
        distances.append(np.abs(own - due * np.exp(-np.asarray(warp.offsets))).sum())
    return float(np.linalg.norm(distances))


def mixture(setting: Setting, start: Start) -> Search[Entrant]:
    """A mixture from the sample, with further steps on all the rows."""
    trial, before = start.mixture, -np.inf
    rows = setting.rows * (1 - setting.share * setting.sample.held.mean())
    passes = _PASSES // (2 if setting.share < 1 and len(trial.weights) > _COSTLY else 1)
    for _ in range(passes - 1 if len(setting.sample) > _FIRST_ROWS else 0):
        (summed,) = yield [Summed(partial(_sums, trial, False))]
        trial = em.updated(trial, summed, rows, start.floors)
        now = em.likelihood(summed) * setting.share / setting.sample.weights.sum()
        if (now - before) * rows < _SETTLED * trial.parameters:
            break
        before = now
    final = trial
    for _ in range(_PASSES if setting.share == 1 else 1):
        (summed,) = yield [Summed(partial(_sums, final, True))]
        final = em.updated(final, summed, setting.rows, start.floors)
    (entrant,) = yield [partial(_entrant, setting, start.scale, final, trial, rows)]
    return entrant  # type: ignore[no-any-return]
