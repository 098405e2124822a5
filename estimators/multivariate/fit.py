"""What the search returns for one group, and the estimates that are made from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.column import Column
from scheffe.estimators.distribution import Box
from scheffe.estimators.fit import Ranking
from scheffe.estimators.multivariate.law import REPEATS, JointLaw
from scheffe.estimators.multivariate.margins import Margin
from scheffe.estimators.multivariate.p_values import ScoreLaw
from scheffe.estimators.multivariate.scoring import unit_free

_REFERENCE_DRAWS = 2**14
"""The draws behind the p-values of an estimate that has no `scores`."""
_RARITY_POWER = 0.3
"""Under a condition, the error grows as this power of its rarity."""


@dataclass(frozen=True, eq=False)
class JointFit:
    """One group's estimate, and how it came about. It is a `Scorer`."""

    law: JointLaw
    columns: tuple[Column, ...]
    """The law's columns, with the group's origins."""
    rows: int
    effective_rows: float
    chosen: str
    error: float
    ranking: Ranking = ()
    notes: tuple[str, ...] = ()
    scores: ScoreLaw | None = None
    """The law of real rows' scores. An estimate that is made from another has only its own draws to go by."""

    @property
    def margins(self) -> Sequence[Margin]:
        return self.law.margins

    def log_density(self, points: Floats) -> Floats:
        return self.law.log_density(points, REPEATS)

    @cached_property
    def _scores(self) -> ScoreLaw:
        if self.scores is not None:
            return self.scores
        points = self.law.sample(_REFERENCE_DRAWS, np.random.default_rng(0))
        return ScoreLaw.of(
            unit_free(self.log_density(points), self.margins, points), np.ones(_REFERENCE_DRAWS)
        )

    def scored(self, points: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Each point's log density and p-value.

        For the p-value, a row's missing values are drawn given the rest, which keeps it uniform.
        """
        dependence, filled = self.law.dependence(points, REPEATS, rng)
        logs = self.law.with_margins(points, dependence)
        whole, lacking = logs.copy(), np.isnan(points).any(axis=0) & ~np.isnan(logs)
        if lacking.any():
            whole[lacking] = self.log_density(filled[:, lacking])
        return logs, self._scores.p_values(unit_free(whole, self.margins, filled), rng)

    def marginal(self, keep: Sequence[int]) -> "JointFit":
        """The fit of the columns in `keep`. It keeps the joint error, which a marginal's cannot exceed."""
        fewer = len(keep) < len(self.columns)
        own = replace(self, law=self.law.marginal(keep), columns=tuple(self.columns[k] for k in keep))
        return replace(own, chosen=f"marginal of: {self.chosen}", ranking=(), scores=None) if fewer else own

    def given(self, boxes: Sequence[Box], words: str) -> "JointFit":
        """The fit within some boxes that do not overlap. `words` describes them, for its name."""
        law = self.law.given(boxes)
        share = min(float(law.masses.sum() / self.law.masses.sum()), 1.0)
        return self._conditioned(law, self.columns, words, share)

    def conditional(self, values: Mapping[int, float], words: str) -> "JointFit":
        """The fit of the other columns, where some have given values. `words` describes those.

        Its error rests on the rows near the values: those of a step, or else as many as lie beyond the value.
        """
        law = self.law.conditional(values)
        lower, upper = law.boxes[0][:, law.fixed[len(self.law.fixed) :]]
        spans, beyond = upper - lower, 2 * np.minimum(upper, 1 - lower)
        # Below 1, the values are rarer together than apart.
        together = min(law.masses.sum() / self.law.masses.sum() / spans[spans > 0].prod(), 1.0)
        apart = np.array(
            [
                np.any(self.margins[k].steps.apart & (self.margins[k].steps.lower == at))
                for k, at in zip(values, lower, strict=True)
            ]
        )
        share = float(np.where(apart, spans, beyond).min() * together)
        columns = tuple(own for k, own in enumerate(self.columns) if k not in values)
        return self._conditioned(law, columns, words, share)

    def _conditioned(
        self, law: JointLaw, columns: tuple[Column, ...], words: str, share: float
    ) -> "JointFit":
        """The fit with a conditional law, which rests on `share` of the rows and so has a greater error."""
        effective = self.effective_rows * share
        rarity = min(share, 1.0)
        error = self.error * max(rarity, 1e-12) ** -_RARITY_POWER + max(effective, 0.25) ** -0.5
        error = min(float(np.linalg.norm([error, law.precision, law.sampling_error])), 2.0)
        return JointFit(
            law,
            columns,
            round(self.rows * share),
            effective,
            f"given {words}: {self.chosen}",
            error,
            (),
            self.notes,
        )
