"""A column's law past its last row, from the gaps between its outermost rows.

With y = −log P(X > x), a tail is its *pace* dx/dy. The gap between the r-th and the next row from the end,
times r, is an exponential variable with that mean (Rényi 1953). The log pace is a line in y for a generalised
Pareto law (Pickands 1975), whose slope is the tail's index. It is a line in log y for a Weibull law, and in
the normal score for a lognormal one. Each of those is fitted to the log gaps with several allowances for
straying from it, which play the part of thresholds, and the fits are averaged by their evidence.

Everything here is about the upper tail. The lower one is that of −x.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from scheffe.estimators.arrays import Floats

DEPTHS = np.concatenate([np.arange(0, 6, 0.25), np.arange(6, 12, 0.5), np.arange(12, 27.0)])
"""Where a tail is worked out: y, less its value at the junction with the body."""
_STEPS, _MIDDLES = np.diff(DEPTHS), (DEPTHS[1:] + DEPTHS[:-1]) / 2
_JUNCTION = 4
"""The junction is at most the 2^4-th row from the end."""
# The prior mean and standard deviation of the slope in each family.
_SHARP = (-1.0, 0.05)
"""A sharp edge, which is a generalised Pareto law of index −1."""
_INDEX = (0.1, 0.5)
"""Any other generalised Pareto law."""
_WEIBULL = (-0.2, 0.6)
"""A Weibull law."""
_SIGMA = (0.2, 0.8)
"""A lognormal law."""
_STRAYING = {0.01: 0.4, 0.05: 0.3, 0.15: 0.2, 0.45: 0.1}
"""How far the slope may wander in a unit of y, and the prior chance of that."""
_BODY = (0.15, 1.0)
"""How far the log pace at the median may be from its family's. That fades as y grows."""
_STEEPEST = 3.0
"""The greatest index."""
_EDGE = -0.65
"""With a lower index the density has not fallen by the last row, so the column ends there."""
RANK_OFFSET = 0.42
"""The r-th row from the end has about r less this many rows' probability past it."""
_EDGE_ROWS = 50
"""Fewer rows cannot show an edge."""
_SHORTEST = 1 / 8
"""A gap counts as at least this share of the next one inwards."""
_OUTLIERS = 3
"""The outermost gaps that are capped, since a stray value is no tail."""
_LONGEST = 8
"""Each of those counts as at most this many times the sum of the next three."""
_FAR = 3
"""From this far in y past the last row, a draw's index is capped. Otherwise a few draws with no mean would
rule every shortfall's interval."""
_FAR_INDEX, _FAR_MARGIN = 0.5, 0.3
"""That cap is the greater of `_FAR_INDEX` and the estimate's own index plus `_FAR_MARGIN`."""
_LEVEL_VARIANCE = 1e4
"""The prior variance of the log pace's level, so wide that the rows alone set it."""
_DRAWS = 2000
"""How many tails are drawn from the posterior, for intervals."""
_SIZES_PER_OCTAVE = 4
"""The number of rows is rounded to this many steps a doubling, so that like sizes share cached models."""
_MOST_LOG = 600.0
"""A log pace is capped at this, so that its exponential is finite."""


class _Models(NamedTuple):
    """Normal priors of the log pace, as they bear on one number of rows. Arrays have the models first."""

    offsets: Floats
    """What a log gap has on average beyond the log pace."""
    means: Floats
    precisions: Floats
    log_priors: Floats
    paths: Floats
    """The prior mean between each two `DEPTHS`."""
    gains: Floats
    """How the gaps' residuals move that."""
    covariances: Floats
    """What is then left unknown."""


@dataclass(frozen=True, eq=False)
class Tail:
    """One tail of a column: the values of its outermost rows, and the law that is fitted to their gaps."""

    marks: tuple[float, ...]
    """The values of some rows, from the last inwards."""
    ranks: tuple[float, ...]
    """Their places from the end. If the first is not 1, the rows before it are censored there."""
    rows: float
    """How many rows of their weight the whole column would have."""
    limit: float = np.inf
    """The column cannot pass this."""
    design_effect: float = 1.0

    @property
    def last(self) -> float:
        return self.marks[0]

    @property
    def _level(self) -> int:
        return _junction(self.ranks)

    @property
    def junction(self) -> float:
        return self.marks[self._level]

    @property
    def share(self) -> float:
        """The probability past the junction."""
        return (self.ranks[self._level] - RANK_OFFSET) / (self.rows + 1 - 2 * RANK_OFFSET)

    @property
    def _posterior(self) -> tuple[_Models, Floats, Floats]:
        """The models, their chances and their mean log paces."""
        size = round(np.log2(self.rows) * _SIZES_PER_OCTAVE)
        models = _models(size, self.ranks, round(np.log2(self.design_effect)))
        gaps = np.subtract(self.marks[:-1], self.marks[1:])
        for k in range(min(len(gaps) - 1, _OUTLIERS) - 1, -1, -1):
            gaps[k] = min(gaps[k], _LONGEST * gaps[k + 1 : k + 4].sum() or np.inf)
        # Two or three rows may be close by chance, and their logs would count for too much.
        falls = np.log(_SHORTEST) * np.arange(len(gaps))
        logs = np.log(gaps + gaps.max() * 1e-12) + falls
        logs = np.maximum.accumulate(logs[::-1])[::-1] - falls - models.offsets
        residuals = (logs - (level := logs[: self._level + 1].mean()) - models.means)[:, :, None]
        evidence = models.log_priors - (residuals * (models.precisions @ residuals)).sum(axis=(1, 2)) / 2
        chances = np.exp(evidence - evidence.max())
        return models, chances / chances.sum(), level + models.paths + (models.gains @ residuals)[:, :, 0]

    @cached_property
    def _pace(self) -> Floats:
        _, chances, paths = self._posterior
        return np.asarray(chances @ paths)

    @cached_property
    def _slopes(self) -> Floats:
        return np.asarray((self._pace[1:] - self._pace[:-1]) / (_MIDDLES[1:] - _MIDDLES[:-1]))

    @property
    def is_edge(self) -> bool:
        """Whether the column ends at its last row."""
        slope = np.interp(self._level * np.log(2), DEPTHS[1:-1], self._slopes)
        return bool(slope < _EDGE and self.rows >= _EDGE_ROWS)

    def lacks_moment(self, order: int) -> bool:
        """Whether the far tail falls as x^(−order) or slower, with no limit in its way."""
        return bool(self._slopes[-1] * order >= 1 and self.values[-1] < self.limit)

    @cached_property
    def values(self) -> Floats:
        """The estimated values at `DEPTHS`, before any limit."""
        return np.asarray(self._values(self._pace[None])[0])

    def _values(self, paces: Floats) -> Floats:
        # The slope is capped, and a path is moved out as far as it takes to make the last row likely.
        rises = _STEEPEST * DEPTHS[1:]
        paces = np.minimum(np.minimum.accumulate(paces - rises, axis=1) + rises, _MOST_LOG)
        passed = np.cumulative_sum(np.exp(paces) * _STEPS, axis=1, include_initial=True)
        depth = self._level * np.log(2)
        short = self.last - self.junction - passed[:, np.searchsorted(DEPTHS, depth + 2.5), None]
        return np.asarray(self.junction + passed + short.clip(0) * ((DEPTHS - depth + 0.5) / 2.5).clip(0, 1))

    @cached_property
    def draws(self) -> tuple[Floats, Floats]:
        """Tails that the rows allow: each one's probability past the junction, and its values at `DEPTHS`."""
        (models, chances, paths), rng = self._posterior, np.random.default_rng(0)
        paces = [
            rng.multivariate_normal(path, covariance, count, method="eigh", check_valid="ignore")
            for path, covariance, count in zip(
                paths, models.covariances, rng.multinomial(_DRAWS, chances), strict=True
            )
            if count
        ]
        shape = max(self.ranks[self._level] / self.design_effect, 1)
        shares = (self.share * rng.gamma(shape, 1 / shape, _DRAWS)).clip(max=0.99)
        drawn, far = np.vstack(paces), self._level * np.log(2) + _FAR < _MIDDLES
        rises = max(_FAR_INDEX, self._slopes[-1] + _FAR_MARGIN) * _MIDDLES[far]
        drawn[:, far] = np.minimum.accumulate(drawn[:, far] - rises, axis=1) + rises
        return shares, np.minimum(self._values(drawn), self.limit)

    def drawn_quantiles(self, beyond: float) -> Floats:
        """In each of the `draws`, the value with this probability past it."""
        shares, values = self.draws
        depths = np.log(shares / max(beyond, np.finfo(float).tiny))
        return np.array([np.interp(depth, DEPTHS, own) for depth, own in zip(depths, values, strict=True)])


def ranks_of(rows: float, hidden: float) -> tuple[float, ...]:
    """The ranks from the end at which a tail of `rows` rows is read.

    They are 1, 2, 4... as far as the median, or further if the rows are few. If `hidden` rows are censored
    past the last value, the ranks run from there through nearly all the rest.
    """
    if not hidden:
        return tuple(2.0**power for power in range(int(np.log2(min(0.8 * rows, max(rows / 2, 16)))) + 1))
    first = max(hidden + RANK_OFFSET, 1.01)
    last = first + max(rows / 2 - hidden, 0.9 * (rows - hidden), 0.1)
    return tuple(np.geomspace(first, last, int(np.log2(last / first + 1)) + 3).tolist())


def _junction(ranks: tuple[float, ...]) -> int:
    """The place, among the ranks, of the row at which the tail joins the body."""
    return min(max(len(ranks) - 3, 1), _JUNCTION) if ranks[0] == 1 else 0


@lru_cache(maxsize=256)
def _models(size: int, ranks: tuple[float, ...], dependence: int) -> _Models:
    """The priors for 2^(size/`_SIZES_PER_OCTAVE`) rows with a design effect of 2^dependence."""
    rows = 2 ** (size / _SIZES_PER_OCTAVE)
    depths = np.log(max(rows, ranks[-1]) / (np.array(ranks) - RANK_OFFSET))
    # A gap between marks sums those between rows, and is about a gamma variable.
    shapes = np.maximum(0.96 * np.diff(ranks) + 0.04, 0.5)
    offsets = np.log(-np.diff(depths)) - 1 / (2 * shapes) - 0.077 / shapes**2
    noise = (1 / shapes + 0.645 / shapes**2) * 2.0**dependence
    seen, start = (depths[1:] + depths[:-1]) / 2, depths[_junction(ranks)]
    y, k = np.append(seen, start + _MIDDLES), len(seen)
    scores = -np.array([NormalDist().inv_cdf(each) for each in np.exp(-y).tolist()])
    families = [(0 * y, y, _INDEX), (0 * y, np.log(y), _WEIBULL), (scores**2 / 2 - y, scores, _SIGMA)]
    if rows >= _EDGE_ROWS:
        families.insert(0, (0 * y, y, _SHARP))
    # An integrated Brownian motion, each way from the junction.
    far, near = (f.outer(np.abs(y - start), np.abs(y - start)) for f in (np.maximum, np.minimum))
    wander = near**2 * (3 * far - near) / 6 * np.equal.outer(y > start, y > start)
    fading = sum(np.outer(each, each) for each in np.exp(-np.outer([0.5, 1], y - np.log(2))))
    found = []
    for (base, term, (slope, spread)), (straying, chance), body in product(
        families, _STRAYING.items(), _BODY
    ):
        term = term - term[:k].mean()
        mean = base - base[:k].mean() + slope * term
        prior = _LEVEL_VARIANCE + spread**2 * np.outer(term, term) + straying**2 * wander + body**2 * fading
        precision = np.linalg.inv(prior[:k, :k] + np.diag(noise))
        gain, log_prior = prior[k:, :k] @ precision, np.log(chance) + np.linalg.slogdet(precision)[1] / 2
        found.append((mean[:k], precision, log_prior, mean[k:], gain, prior[k:, k:] - gain @ prior[:k, k:]))
    return _Models(offsets, *map(np.array, zip(*found, strict=True)))
