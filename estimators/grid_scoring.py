"""How likely single rows are under an estimate on a grid."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.density import Density
from scheffe.estimators.multivariate.margins import FLOOR, NumberMargin
from scheffe.estimators.multivariate.p_values import ScoreLaw
from scheffe.estimators.multivariate.scoring import unit_free

_FAR = 1e300
"""Points are clipped to ± this, so that they are finite when the joint density is looked up."""


@dataclass(frozen=True, eq=False)
class GridScorer:
    """The `Scorer` of an estimate on a grid."""

    density: Density
    spelled: tuple[bool, ...]
    draws: int
    """How many points give the distribution of its scores."""
    _marginals: dict[int, "GridScorer"] = field(default_factory=dict)

    @cached_property
    def margins(self) -> list[NumberMargin]:
        return [
            NumberMargin(self.density.marginal([j]), own, self.draws < 2**16)
            for j, own in enumerate(self.spelled)
        ]

    @cached_property
    def _smooth(self) -> list[NumberMargin]:
        return [replace(own, smooth=True) if own.density.axes[0].lattice else own for own in self.margins]

    @cached_property
    def _law(self) -> ScoreLaw:
        # Light cells get more than their share of the points, so that small p-values keep their digits.
        mass = self.density.mass.ravel()
        chances = mass + np.sqrt(mass) / np.sqrt(mass).sum()
        cells = np.searchsorted(
            np.cumsum(chances), (np.arange(self.draws) + 0.5) * (chances.sum() / self.draws)
        )
        points = self.density.drawn_in(cells, np.random.default_rng(0)).T
        return ScoreLaw.of(
            unit_free(self._whole(points)[1], self.margins, points), mass[cells] / chances[cells]
        )

    def _whole(self, points: Floats) -> tuple[Floats, Floats]:
        """For points with no missing value: the smooth log densities, and those of the values as recorded."""
        alone = [margin.floored(x) for margin, x in zip(self._smooth, points, strict=True)]
        logs = recorded = alone[0]
        if len(alone) > 1:
            spelled = [
                margin.respelled(x) for margin, x in zip(self.margins, points.clip(-_FAR, _FAR), strict=True)
            ]
            logs = recorded = np.maximum(
                self.density.logpdf(np.array(spelled).T), np.sum(alone, axis=0) + FLOOR
            )
        for margin, smooth, x, own in zip(self.margins, self._smooth, points, alone, strict=True):
            if margin is not smooth:
                recorded = recorded + (margin.floored(x) - own)
        return logs, recorded

    def log_density(self, points: Floats) -> Floats:
        return self._scored(points, None)[1]

    def scored(self, points: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        return self._scored(points, rng)

    def _scored(self, points: Floats, rng: np.random.Generator | None) -> tuple[Floats, Floats]:
        """The log densities; and the p-values or, with no `rng`, the log densities as recorded."""
        if not (missing := np.isnan(points)).any():
            logs, own = self._whole(points)
            return logs, own if rng is None else self._law.p_values(unit_free(own, self.margins, points), rng)
        patterns, found = 2 ** np.arange(len(points)) @ missing, np.full((2, points.shape[1]), np.nan)
        for pattern in np.flatnonzero(np.bincount(patterns)).tolist():
            if kept := [j for j in range(len(points)) if not pattern >> j & 1]:
                if pattern and pattern not in self._marginals:
                    self._marginals[pattern] = GridScorer(
                        self.density.marginal(kept), tuple(self.spelled[j] for j in kept), self.draws
                    )
                rows = np.flatnonzero(patterns == pattern)
                found[:, rows] = self._marginals.get(pattern, self)._scored(points[kept][:, rows], rng)
        return found[0], found[1]
