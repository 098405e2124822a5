"""Choosing a mixture's scales and components on a sample, and fitting it to all the rows in passes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from scheffe.estimators.arrays import Floats, Ints
from scheffe.estimators.multivariate import em
from scheffe.estimators.multivariate.margins import Margin, NumberMargin
from scheffe.estimators.multivariate.mixture import Classes, Coded, Frame, Mixture
from scheffe.estimators.multivariate.ranks import EDGE, Knots, RankedRows, Steps, Warp, distinct_ranks, spaced
from scheffe.estimators.multivariate.work import Entrant, Search, Setting, Summed, noise_of
from scheffe.estimators.words import counted

_CLASS_SHARE, _ATOM_SHARE, _MOST_ATOMS = 0.15, 0.005, 8
"""A number is a class with the first share, or with the second if it is one of so few atoms."""
_MOST_MIXED, _BINS = 5, 6
"""So many columns may have both classes and a coordinate. In others the free rows are cut into classes."""
_FIRST_ROWS, _FIRST_COMPONENTS = 20_000, 8
"""Every scale is tried with these, and only the best with more."""
SEARCH_ROWS, _MOST_COMPONENTS = 100_000, 64
_STEPS, _SPLIT_STEPS = 25, 10
_SETTLED = 0.02
"""EM stops once a step gains less than this for each parameter."""
_SPLIT_COST = 0.9
"""A split must gain this for each parameter that it adds. Chance alone gains a half."""
_NEAR = 0.01
_PASSES, _COSTLY = 4, 16
"""A mixture of more components than the second gets half as many passes."""
_BIAS = 0.7
"""Components are added until the next would cost more than it gains, so many of them leave a bias as well."""
_OWN_SCALES = ("plain scales", "log scales")
"""On these, a mixture needs nothing of the columns' own estimates."""
_AGREEING = 1.1
_CLOSE = 0.005
"""So a start on them is kept in place of the second best, if it is this near the best in mean log density."""
_LEAK, _MARGINAL_GAP = 1e-3, 1.5
"""A mixture stays unmatched only if it puts less than the first outside each column's support, and its cdfs
are within the second over √rows of the columns' own."""


class Start(NamedTuple):
    """A mixture from the sample, and its mean log density on the held-out rows."""

    scale: str
    mixture: Mixture
    floors: Floats
    score: float


def _classes(all_steps: Sequence[Steps]) -> tuple[Classes, ...]:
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
    return int(np.clip(8 * setting.rows**0.5, 256, 512 if setting.quick else 4096))


def _scores(classes: Sequence[Classes], knots: int, degrees: float = np.inf) -> Frame:
    """The frame of normal scores, or of those of a t law."""
    ranks = spaced(knots)
    values = (
        special.ndtri(ranks.clip(EDGE / 1e3, 1 - EDGE / 1e3))
        if np.isinf(degrees)
        else special.stdtrit(degrees, ranks.clip(EDGE / 1e3, 1 - EDGE / 1e3))
    )
    return Frame(
        tuple(classes), tuple(own.warp(ranks, values) if own.free.any() else None for own in classes)
    )


def _own_scale(classes: Classes, margin: Margin, logarithmic: bool, knots: int) -> Warp | None:
    """A column's own values or their logs, with the median at 0 and the quartiles as far apart as a normal
    law's."""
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
    warp = classes.warp(ranks, (values - middle) * (1.35 / (high - low or 1.0)))
    if margin.density.axes[0].lattice or margin.density.rounded:
        return warp
    # The column's density multiplies the copula's, and must cancel here. It is not quite the slope of its
    # ranks.
    x = np.interp(warp.knots.at, *quantiles)
    with np.errstate(divide="ignore", invalid="ignore"):
        offsets = np.log(np.diff(warp.knots.at) / np.diff(x)) - margin.log_density((x[1:] + x[:-1]) / 2)
    return replace(warp, offsets=np.nan_to_num(offsets, posinf=0, neginf=0).clip(-1, 1))


class _Fitter:
    """EM on some of a sample's training rows."""

    def __init__(self, setting: Setting, frame: Frame, floors: Floats, most: int) -> None:
        self.setting, self.frame, self.floors, rows = setting, frame, floors, setting.training(most)
        self.points, self.weights, self.size = (
            _jittered(rows),
            rows.weights,
            rows.equal_rows / setting.design_effect,
        )
        self.rows, self.held = frame.coded(self.points), setting.held_out(most // 3)

    def single(self, degrees: float = 20.0) -> Mixture:
        p = len(self.frame.scaled)
        start = Mixture(
            self.frame, np.ones(1), np.zeros((1, p)), np.eye(p)[None], self.frame.shares[None], degrees
        )
        return self.settled(start, _STEPS)

    def settled(self, mixture: Mixture, steps: int) -> Mixture:
        before = -np.inf
        for _ in range(steps):
            summed = em.sums(mixture, self.rows, self.weights)
            mixture, now = (
                em.updated(mixture, summed, self.size, self.floors),
                em.likelihood(summed) / self.weights.sum(),
            )
            if (now - before) * self.size < _SETTLED * mixture.parameters:
                break
            before = now
        return mixture

    def score(self, mixture: Mixture) -> float:
        """The mean log density of the held-out rows, of which a few far out cannot rule."""
        return float(
            np.average(
                np.logaddexp(mixture.log_density(self.held.ranks), -np.log(self.size)),
                weights=self.held.weights,
            )
        )

    def grown(self, mixture: Mixture, most: int, rival: float = -np.inf) -> Mixture:
        """Split every component, keep the splits that pay, and go on while held-out rows agree and it may yet
        come near a rival's mean log density."""
        best, score, failures = mixture, self.score(mixture), 0
        while len(mixture.weights) < most and failures < 2:
            before, members = mixture.likelihoods(self.rows)
            parents, sides = (
                np.arange(len(mixture.weights)),
                self._sides(members, len(mixture.weights), failures),
            )
            split = self.settled(self._split(mixture, parents, members, sides), _SPLIT_STEPS)
            gains = np.bincount(
                members, (split.likelihoods(self.rows)[0] - before) * self.weights, len(parents)
            )
            gains *= self.size / self.weights.sum()
            paying = np.argsort(-gains)[
                : min(
                    most - len(parents),
                    np.count_nonzero(gains > _SPLIT_COST * mixture.parameters / len(parents) + 3),
                )
            ]
            if len(paying):
                mixture = self.settled(
                    split if len(paying) == len(parents) else self._split(mixture, paying, members, sides),
                    _STEPS,
                )
            if len(paying) and (own := self.score(mixture)) > score:
                best, gain, score, failures = mixture, own - score, own, 0
                if score + gain * (np.log2(most / len(best.weights)) + 1) < rival - _NEAR * abs(rival):
                    break
            else:
                mixture, failures = best, failures + 1
        return best

    def _sides(self, members: Ints, count: int, attempt: int) -> Ints:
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
        count = len(mixture.weights)
        copies, twins = np.append(np.arange(count), chosen), np.arange(count)
        twins[chosen] = count + np.arange(len(chosen))
        both = replace(
            mixture,
            **{
                name: getattr(mixture, name)[copies] for name in ("weights", "means", "covariances", "shares")
            },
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
    fitter = _Fitter(setting, frame, floors, _FIRST_ROWS)
    return _judged(fitter, scale, fitter.grown(fitter.single(), _FIRST_COMPONENTS))


def _judged(fitter: _Fitter, scale: str, mixture: Mixture) -> Start:
    variants = _variants(mixture, scale, fitter.setting, fitter.size)
    return Start(
        scale,
        mixture,
        fitter.floors,
        max(map(fitter.score, variants)),
    )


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
    return [mixture.matched(_knots(setting)), *[mixture] * bool(near)]


def starts(setting: Setting, margins: Sequence[Margin]) -> Search[list[Start]]:
    """The mixtures of the most promising scales, the best first."""
    classes = _classes(setting.steps)
    frames = {"normal scores": _scores(classes, _knots(setting))}
    if scaled := frames["normal scores"].scaled:
        for scale in _OWN_SCALES:
            frames[scale] = Frame(
                classes,
                tuple(
                    _own_scale(*each, scale == "log scales", _knots(setting))
                    for each in zip(classes, margins, strict=True)
                ),
            )
        plain, logs = (frames[scale].scaled for scale in _OWN_SCALES)
        if all(np.array_equal(plain[j].values, logs[j].values) for j in scaled):
            del frames["log scales"]
    # No component may sit on one value of a fine lattice.
    floors = np.array([margins[j].grain for j in scaled]) ** 2
    jobs = [partial(_first, setting, *each, floors) for each in frames.items()]
    found: list[Start] = yield [
        *jobs,
        *[partial(_t_copula, setting, classes, floors)] * (len(scaled) > 1 and not setting.quick),
    ]
    best = max(found, key=lambda each: each.score)
    others = sorted(
        (each for each in found if each is not best),
        key=lambda each: -each.score - _CLOSE * (each.scale in _OWN_SCALES),
    )
    return [best, *others[:1]]


def developed(setting: Setting, found: Sequence[Start], rival: float) -> Search[list[Start]]:
    """The same on more rows, and with as many components as pay. `rival` is the best mean log density of the
    other candidates."""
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
    """The likelier of its variants."""
    name, bias = _name(final, scale), 1 + _BIAS * (1 - len(final.weights) ** -0.5)
    found = []
    for unmatched, both in enumerate(
        zip(
            _variants(final, scale, setting, setting.rows),
            _variants(trial, scale, setting, rows),
            strict=False,
        )
    ):
        # The columns' own estimates have already paid for one mean and variance each.
        parameters = final.parameters - 2 * len(final.frame.scaled) * (not unmatched)
        found.append(Entrant(name, *both, bias * noise_of(max(parameters, 1), setting.rows), not unmatched))
    held = setting.held_out()
    scores = [
        np.average(np.logaddexp(each.trial.log_density(held.ranks), -np.log(rows)), weights=held.weights)
        for each in found
    ]
    if scores[-1] > scores[0] or len(found) == 1:
        return found[-1]
    agrees = _marginal_distance(final) < _AGREEING * setting.marginal_error
    return found[-1]._replace(credit=float(scores[0] - scores[-1])) if agrees else found[0]


def _marginal_distance(mixture: Mixture) -> float:
    """The root of the sum of the squared L1 distances of its marginals from the columns' own estimates. If
    that is within their error, it is the better of the two (Hausman 1978)."""
    distances = []
    for j, warp in mixture.frame.scaled.items():
        due = np.diff(mixture.frame.classes[j].free_ranks(warp.knots.at))
        distances.append(
            np.abs(
                np.diff(mixture.marginal_cdf(j, warp.values)) - due * np.exp(-np.asarray(warp.offsets))
            ).sum()
        )
    return float(np.linalg.norm(distances))


def mixture(setting: Setting, start: Start) -> Search[Entrant]:
    """A mixture from the sample, with further steps on all the rows."""
    trial, rows, before = (
        start.mixture,
        setting.rows * (1 - setting.share * setting.sample.held.mean()),
        -np.inf,
    )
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
