"""The search among vines, mixtures and a tree; the minimum-distance rule that settles it; and the error."""

from collections.abc import Sequence
from functools import partial
from itertools import permutations
from typing import NamedTuple

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.fit import Ranking
from scheffe.estimators.multivariate import mixture_search
from scheffe.estimators.multivariate.blend import Blend, Independence, drawn_ranks
from scheffe.estimators.multivariate.margins import Margin
from scheffe.estimators.multivariate.ranks import Copula, RankedRows, Ranks, middles
from scheffe.estimators.multivariate.sampling import HELD_OUT
from scheffe.estimators.multivariate.tree import tree
from scheffe.estimators.multivariate.vine_search import vine
from scheffe.estimators.multivariate.witness import Described, Witnessed, witnessed
from scheffe.estimators.multivariate.work import (
    Entrant,
    Search,
    Setting,
    mean_log_density,
    noise_of,
    together,
)
from scheffe.estimators.selection.verdict import TIE, blend_name

_INDEPENDENT = Entrant("independent columns", Independence(), Independence(), 0.0)
_FEWEST_ROWS = 16
"""With fewer in the sample, the columns are taken to be independent."""
_TREE_LEAVES, _QUICK_LEAVES = 1024, 64
"""The most leaves of the tree that is a candidate of `auto`, in a full search and in a quick one."""
_LEAST_WEIGHT = 0.02
"""A candidate with a smaller share of the blend is left out of it."""
_WORTH_PASSES = 0.15
"""A mixture that would have a smaller share of the blend gets no passes."""
_UNSEEN = 1.3
"""The misfit is this multiple of what the witness shows, for what it cannot find."""
_SURE = 3.0
"""This multiple of the witness's variance is taken to be noise."""
_ALONE = 3
"""This many of the likeliest candidates compete alone, whatever their shares of the blend."""
_LIKELY = 1.5
"""A blend is as likely as the likeliest if it is within so many standard errors of it."""
_JUDGING_ROWS = 2**15
"""The most draws of a candidate, and held-out rows that screen mixtures. The choice takes twice the rows."""
_WITNESS_VALUES = 2**19
"""The most values, rows times columns, that the witness learns from, and that it is measured on."""
_STACKING_ROUNDS = 300
"""The EM steps that find the likeliest blend."""


class Chosen(NamedTuple):
    """The winning copula, fitted to all the rows and to the training rows alone, as an `Entrant` is."""

    final: Blend
    trial: Blend
    name: str
    ranking: Ranking
    noise: float
    misfit: float
    """The L1 errors that the copula has from its noise, and from not being of the right form."""
    matched: float = 1.0
    """The share of it that has the errors of the columns' own estimates."""


def stacked(logs: Floats, weights: Floats) -> Floats:
    """The shares of the likeliest blend of some candidates (Smyth and Wolpert 1999).

    `logs` has shape (candidates, rows): their log densities at held-out rows, which have `weights`. EM is
    slow where the candidates are alike, so its steps are lengthened while that pays.
    """
    heights, shares, power = np.exp(logs - logs.max(axis=0)), np.full(len(logs), 1 / len(logs)), 1.0
    weights, best = weights / weights.sum(), -np.inf
    for _ in range(_STACKING_ROUNDS):
        tried = shares * (heights @ (weights / (shares @ heights + 1e-300))) ** power
        tried /= tried.sum()
        if (own := np.log(tried @ heights + 1e-300) @ weights) >= best:
            shares, best, power = tried, own, min(2 * power, 1e4)
        else:
            power = max(power / 4, 1)
    return shares


def search(setting: Setting, margins: Sequence[Margin], method: str) -> Search[Chosen]:
    """The search for one group's copula. `method` is "auto", which tries every candidate, or "tree"."""
    d = len(margins)
    if len(setting.sample) < _FEWEST_ROWS or setting.sample.held.all() or not setting.sample.held.any():
        alone = Blend(np.ones(1), (Independence(),))
        return Chosen(alone, alone, _INDEPENDENT.name, (), noise_of(d * (d - 1) / 2, setting.rows), 0.0)
    if method == "tree":
        entrants = [(yield from tree(setting))]
    else:
        starts = yield from mixture_search.starts(setting, margins)
        found = yield from together(
            [vine(setting, starts[0].score), tree(setting, _QUICK_LEAVES if setting.quick else _TREE_LEAVES)]
        )
        entrants = [each for each in found if each and each.noise]
        rivals = yield [partial(_held_out_score, setting, each) for each in entrants]
        starts = yield from mixture_search.developed(setting, starts, max(rivals, default=-np.inf))
        (worth,) = yield [partial(_contenders, setting, entrants, starts)]
        entrants += yield from together([mixture_search.mixture(setting, each) for each in worth])
        entrants.append(_INDEPENDENT)
    (chosen,) = yield [partial(_decided, setting, entrants)]
    return chosen  # type: ignore[no-any-return]


def _held_out_score(setting: Setting, entrant: Entrant) -> float:
    held = setting.held_out(mixture_search.SEARCH_ROWS // 3)
    return mean_log_density(entrant.trial, held, setting.rows)


def _contenders(
    setting: Setting, entrants: Sequence[Entrant], starts: Sequence[mixture_search.Start]
) -> list[mixture_search.Start]:
    """The mixtures that would have a share of the blend, once all the rows have taken out their noise."""
    if setting.share == 1:
        return list(starts)
    held = setting.held_out(_JUDGING_ROWS)
    sampled = min((1 - HELD_OUT) * setting.rows * setting.share, mixture_search.SEARCH_ROWS)
    logs = [each.trial.log_density(held.ranks) for each in entrants]
    for each in starts:
        own = each.mixture.log_density(held.ranks)
        logs.append(
            own
            + max(each.score - np.average(own, weights=held.weights), 0)
            + each.mixture.parameters / (2 * sampled)
        )
    shares = stacked(np.array(logs), held.weights)[len(entrants) :]
    return [each for each, share in zip(starts, shares, strict=True) if share >= _WORTH_PASSES]


def _decided(setting: Setting, entrants: Sequence[Entrant]) -> Chosen:
    """Choose among the candidates and their likeliest blend, and measure the winner's misfit."""
    held = setting.held_out(2 * _JUDGING_ROWS)
    floor = 0.5 / (setting.rows + 1)
    logs = np.logaddexp(np.array([each.trial.log_density(held.ranks) for each in entrants]), np.log(floor))
    logs += np.array([[each.credit] for each in entrants])
    shares = stacked(logs, held.weights)
    # The likeliest few compete alone as well, whatever their shares.
    order = np.argsort(-(logs @ held.weights))
    kept = np.array([k for place, k in enumerate(order) if place < _ALONE or shares[k] >= _LEAST_WEIGHT])
    entrants, logs = [entrants[k] for k in kept], logs[kept]
    shares = np.where(shares[kept] >= _LEAST_WEIGHT, shares[kept], 0.0)
    blends = np.unique(np.vstack([shares / shares.sum(), np.eye(len(kept))]), axis=0)
    scores = _scores(setting, entrants, blends, logs, held.weights)
    tied = scores <= scores.min() + TIE / np.sqrt(held.equal_rows / setting.design_effect)
    best = _steadiest(setting, entrants, blends[tied], _blended(blends[tied], logs), held)
    names = [blend_name(zip(own, (each.name for each in entrants), strict=True)) for own in blends]
    used = [each for each, share in zip(entrants, best, strict=True) if share]
    # A little of the independent copula keeps every row that the columns allow from being impossible.
    weights = np.append(best[best > 0] * (1 - floor), floor)
    final = Blend(weights, (*(each.final for each in used), Independence()))
    trial = Blend(weights, (*(each.trial for each in used), Independence()))
    rivals = [each.trial for each in entrants if len(used) > 1 or each is not used[0]]
    noise = float(best @ [each.noise for each in entrants])
    matched = float(best @ [each.matched for each in entrants])
    return Chosen(
        final,
        trial,
        blend_name(zip(best, (each.name for each in entrants), strict=True)),
        tuple(sorted(zip(names, scores.tolist(), strict=True), key=lambda pair: pair[1])),
        noise,
        _misfit(_witnessed(setting, trial, rivals), setting),
        matched,
    )


def _steadiest(
    setting: Setting, entrants: Sequence[Entrant], blends: Floats, logs: Floats, held: RankedRows
) -> Floats:
    """Of the blends that are as likely as any, the one with the least noise. Weights that were chosen on the
    held-out rows have noise too."""
    rows, free = held.equal_rows / setting.design_effect, np.count_nonzero(blends, axis=1) - 1
    means = np.average(logs, axis=1, weights=held.weights) - free / rows
    spreads = np.sqrt(np.average((logs - logs[means.argmax()]) ** 2, axis=1, weights=held.weights) / rows)
    noises = np.hypot(
        blends @ [each.noise for each in entrants],
        blends @ [each.matched * setting.marginal_error for each in entrants],
    )
    noises = np.hypot(noises, [noise_of(each, rows) for each in free])
    return np.asarray(blends[np.where(means + _LIKELY * spreads >= means.max(), noises, np.inf).argmin()])


def _witnessed(setting: Setting, copula: Copula, rivals: Sequence[Copula]) -> Witnessed:
    """How well boosted trees tell the rows from a copula's draws.

    They also see the copula's log density and its rivals' excess over it, which gives the Scheffé sets.
    """
    rng = np.random.default_rng([setting.sample.seed, 1])

    def described(ranks: Ranks, weights: Floats) -> Described:
        own = copula.log_density(ranks)
        logs = [own, *(each.log_density(ranks) - own for each in rivals)]
        return Described(np.array([middles(each) for each in ranks]), np.array(logs), weights)

    most = _WITNESS_VALUES // len(setting.steps)
    training, held = setting.training(most), setting.held_out(most)
    return witnessed(
        described(training.ranks, training.weights),
        described(held.ranks, held.weights),
        lambda size: described(drawn_ranks(copula, setting.steps, size, rng), np.ones(size)),
        setting.quick,
    )


def _blended(blends: Floats, logs: Floats) -> Floats:
    """Each blend's log density at some rows, from its shares and the candidates' log densities."""
    return np.asarray(np.log(blends @ np.exp(logs - logs.max(axis=0)) + 1e-300) + logs.max(axis=0))


def _scores(
    setting: Setting, entrants: Sequence[Entrant], blends: Floats, logs: Floats, weights: Floats
) -> Floats:
    """Each blend's worst score on its Scheffé sets: twice its probability of {f > g}, from its parts' draws,
    less the held-out rows' (Devroye and Lugosi 2001, chapter 6)."""
    rng = np.random.default_rng(setting.sample.seed)
    size = int(np.clip(2 * len(weights), 2000, _JUDGING_ROWS))
    drawn = (drawn_ranks(each.trial, setting.steps, size, rng) for each in entrants if len(blends) > 1)
    at_draws = np.array(
        [_blended(blends, np.array([each.trial.log_density(own) for each in entrants])) for own in drawn]
    )
    at_rows, scores = _blended(blends, logs), np.zeros(len(blends))
    for f, g in permutations(range(len(blends)), 2):
        due = blends[f] @ (at_draws[:, f] > at_draws[:, g]).mean(axis=1)
        scores[f] = max(scores[f], 2 * abs(due - np.average(at_rows[f] > at_rows[g], weights=weights)))
    return scores


def _misfit(shown: Witnessed, setting: Setting) -> float:
    """What the witness shows beyond its own noise, and a share more for what it cannot find."""
    variance = shown.variance * setting.design_effect
    return min(
        _UNSEEN * float(np.sqrt(max(max(shown.distance, 0) ** 2 - _SURE * variance, 0))),
        1 + shown.distance / 2,
    )
