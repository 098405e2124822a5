"""Choosing a vine's trees on a sample, and fitting each level to all the rows in a pass."""

from collections.abc import Sequence
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import special

from scheffe.estimators.arrays import Floats
from scheffe.estimators.multivariate.pairs import FittedPair, PairCopula, PairGrid, fitted_pair
from scheffe.estimators.multivariate.ranks import EDGE, NO_STEPS, Knots, RankedRows, spaced
from scheffe.estimators.multivariate.vine import Edge, Vine, conditioned
from scheffe.estimators.multivariate.work import Entrant, Search, Setting, Summed, together

_SIGNIFICANCE = 2e-3
"""A pair is left independent unless one of its tests is beyond this."""
_BLOCK_ROWS = 8
"""The rows that a cell of a test is due, at least."""
_CELLS = 16, 192
"""The fewest and the most cells along each column of a pair, apart from its steps."""
_COARSE_CELLS = 48
"""The cells along each column when pairs are first compared, and the most in a quick search."""
_STRUCTURE_ROWS = 2**16
"""The most rows on which a level's tree is chosen."""
_CARRIED = 1.3
"""The pairs' errors add as squares, and grow by about this factor as they are carried to later levels."""
_WORTH = 0.15
"""After a level that adds less than this share of the squared error, only a dependence that the sample
shows is worth another pass."""
_FALLING, _HOPELESS = 0.7, 0.1
"""A vine may be given up once a level gains less than `_FALLING` of the one before. It is if it would still
be `_HOPELESS` behind a rival in mean log density, were each further level to gain as much."""
_PILOT_SPAN = 0.05
"""Where conditional ranks are intervals as wide as this, a pilot fit shows where in them the rows are."""
_PILOT_ROUNDS, _PILOT_CELLS = 3, 32
"""How often the pilot is fitted, and on how many cells along each column."""

Levels = tuple[tuple[Edge, ...], ...]


class _Planned(NamedTuple):
    """An edge that is about to be counted."""

    edge: Edge
    information: float
    dependent: bool
    """Whether the sample shows that."""
    grid: PairGrid
    pilot: PairCopula | None = None


def dependence(mass: Floats, grid: PairGrid, rows: float) -> tuple[float, bool]:
    """The mutual information of a pair's counts, and whether it is beyond noise.

    The tests are of the first two Hermite scores of each column, and G tests on ever finer blocks.
    """
    mass = mass / mass.sum()
    scores = []
    for knots, own in zip(grid.knots, (mass.sum(axis=1), mass.sum(axis=0)), strict=True):
        z = special.ndtri((knots.at[1:] + knots.at[:-1]) / 2).clip(-3, 3)
        centred = np.array([z, z**2]) - (np.array([z, z**2]) @ own)[:, None]
        scores.append(centred / np.sqrt(centred**2 @ own + 1e-12)[:, None])
    correlations = scores[0] @ mass @ scores[1].T
    chances = [
        special.chdtrc(1, rows * correlations[0, 0] ** 2) / 4,
        special.chdtrc(4, rows * (correlations**2).sum()),
    ]
    information = -np.log1p(-min(correlations[0, 0] ** 2, 0.999)) / 2
    for blocks in (3, 6, 12, 24, 100):
        starts = [
            np.unique(np.floor(each.at[:-1] * blocks + EDGE), return_index=True)[1] for each in grid.knots
        ]
        table = np.add.reduceat(np.add.reduceat(mass, starts[0], 0), starts[1], 1)
        if table.size * _BLOCK_ROWS > rows:
            break
        due = np.outer(table.sum(axis=1), table.sum(axis=0))
        freedom = (np.count_nonzero(due.sum(axis=1)) - 1) * (np.count_nonzero(due.sum(axis=0)) - 1)
        own = float(special.rel_entr(table, due).sum())
        chances.append(special.chdtrc(max(freedom, 1), 2 * rows * max(own, 0)))
        information = max(information, own - freedom / (2 * rows))
    return float(information), bool(min(chances) < _SIGNIFICANCE)


def _possible(levels: Levels, columns: int) -> list[tuple[Edge, int, int]]:
    """The edges that the next level may have, each with the two nodes that it would join."""
    if not levels:
        return [(Edge(j, k, ()), j, k) for j, k in combinations(range(columns), 2)]
    found = []
    for (j, one), (k, other) in combinations(enumerate(levels[-1]), 2):
        first, second = one.columns - other.columns, other.columns - one.columns
        if len(first) == 1 and min(first) in one[:2] and min(second) in other[:2]:
            found.append((Edge(min(first), min(second), tuple(sorted(one.columns & other.columns))), j, k))
    return found


def _grid(setting: Setting, edge: Edge, cells: int) -> PairGrid:
    """The cells that an edge is counted in. Only at the first level does a step have fixed ranks."""
    first, second = ((NO_STEPS if edge.given else setting.steps[j]).grid(cells) for j in edge[:2])
    return PairGrid((first[0], second[0]), (first[1], second[1]))


def _planned(setting: Setting, levels: Levels) -> list[_Planned]:
    """The next level: the spanning tree of the greatest mutual information (Kruskal 1956)."""
    rows = setting.training(_STRUCTURE_ROWS)
    known, size = conditioned(levels, rows.ranks), rows.equal_rows / setting.design_effect
    points = {key: rows.jittered(key[0], own) for key, own in known.items()}
    scored = []
    for edge, j, k in _possible(levels, len(rows.ranks)):
        grid = _grid(setting, edge, _COARSE_CELLS)
        u, v = (points[each] for each in edge.inputs)
        mass = grid.counts(u, v, rows.weights, rows.held)[0]
        scored.append((*dependence(mass, grid, size), edge, j, k))
    parts, found = np.arange(len(rows.ranks)), []
    for information, dependent, edge, j, k in sorted(scored, key=lambda each: -each[0]):
        if parts[j] != parts[k]:
            parts[parts == parts[j]] = parts[k]
            # The error of a bilinear density falls as the square of its cells, and must stay under the noise.
            wanted = 5.6 * (np.expm1(2 * information) * setting.rows**0.5) ** 0.5
            cells = int(np.clip(max(wanted, min(2 * setting.rows**0.25, 48)), *_CELLS))
            if setting.quick:
                cells = min(cells, _COARSE_CELLS)
            found.append(_Planned(edge, information, dependent, _grid(setting, edge, cells)))
    return [_with_pilot(each, [known[key] for key in each.edge.inputs], rows, size) for each in found]


def _with_pilot(plan: _Planned, ranks: Sequence[Floats], rows: RankedRows, size: float) -> _Planned:
    """The plan with a pilot fit, if its conditional ranks are wide intervals.

    Rows that are spread evenly over their intervals would weaken the dependence, so they are drawn from the
    pilot instead. A few rounds of that are a stochastic EM.
    """
    if not (
        plan.edge.given and plan.dependent and max((own[-1] - own[0]).mean() for own in ranks) > _PILOT_SPAN
    ):
        return plan
    knots, stepped = Knots(spaced(_PILOT_CELLS)), np.zeros(_PILOT_CELLS, dtype=bool)
    for _ in range(_PILOT_ROUNDS):
        coarse = plan._replace(grid=PairGrid((knots, knots), (stepped, stepped)))
        counts = _counts(coarse, ranks, rows)
        plan = plan._replace(pilot=fitted_pair(coarse.grid, counts, size, 0, True, rows.seed).final)
    return plan


def _counts(plan: _Planned, ranks: Sequence[Floats], rows: RankedRows) -> Floats:
    """An edge's `PairGrid.counts`, with each row at a random point of its intervals."""
    if plan.pilot is None:
        u, v = map(rows.jittered, plan.edge[:2], ranks)
    else:
        u, v = plan.pilot.within(
            ranks[0], ranks[1], np.random.default_rng([rows.seed, *plan.edge[:2]]).random((2, len(rows)))
        )
    return plan.grid.counts(u, v, rows.weights, rows.held)


def _level_counts(levels: Levels, plans: Sequence[_Planned], rows: RankedRows) -> Floats:
    """The counts of all the edges of the next level, flattened into one array for a pass to sum."""
    known = conditioned(levels, rows.ranks)
    return np.concatenate(
        [_counts(each, [known[key] for key in each.edge.inputs], rows).ravel() for each in plans]
    )


def _pair(plan: _Planned, counts: Floats, setting: Setting) -> Search[FittedPair | None]:
    """The search for one edge's copula. It gives None if the counts show no dependence."""
    information, dependent = dependence(counts.sum(axis=0), plan.grid, setting.rows)
    if not dependent:
        return None
    (fitted,) = yield [
        partial(fitted_pair, plan.grid, counts, setting.rows, information, setting.quick, setting.sample.seed)
    ]
    return fitted  # type: ignore[no-any-return]


def vine(setting: Setting, rival: float) -> Search[Entrant | None]:
    """The search for a vine, one level at a time.

    It gives None if no pair is dependent, or if the vine cannot catch up with `rival`, the mean log density
    of another candidate.
    """
    final: Levels = ()
    trial: Levels = ()
    d = len(setting.steps)
    squares = total = before = 0.0  # The sum of squared errors, the sum of gains, and the last level's gain.
    fruitful = True
    for depth in range(1, d):
        (plans,) = yield [partial(_planned, setting, final)]
        pairs: list[FittedPair | None] = [None] * len(plans)
        if fruitful or any(each.dependent for each in plans):
            (sums,) = yield [Summed(partial(_level_counts, final, plans))]
            apart = np.split(sums, np.cumsum([2 * np.prod(each.grid.shape) for each in plans])[:-1])
            pairs = yield from together(
                [
                    _pair(each, own.reshape(2, *each.grid.shape), setting)
                    for each, own in zip(plans, apart, strict=True)
                ]
            )
        both = [(each.edge, pair) for each, pair in zip(plans, pairs, strict=True)]
        final += (tuple(edge._replace(copula=pair and pair.final) for edge, pair in both),)
        trial += (tuple(edge._replace(copula=pair and pair.trial) for edge, pair in both),)
        gain = sum(pair.gain for pair in pairs if pair)
        squares, total = squares + sum(pair.error**2 for pair in pairs if pair), total + gain
        fruitful = gain > _WORTH * squares
        if gain < _FALLING * before and total + gain * (d - 1 - depth) < rival - _HOPELESS * max(rival, 1):
            return None
        before = gain
    used = sum(edge.copula is not None for level in final for edge in level)
    if not used:
        return None
    name = f"vine of {used} {'pair' if used == 1 else 'pairs'}"
    return Entrant(name, Vine(final, setting.steps), Vine(trial, setting.steps), _CARRIED * squares**0.5)
