"""From the chosen copula to a group's fit: its stated error, its notes, and the law of its scores."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from scheffe.estimators.arrays import Floats
from scheffe.estimators.column import Column
from scheffe.estimators.design_effect import DesignEffect
from scheffe.estimators.multivariate.fit import JointFit
from scheffe.estimators.multivariate.law import JointLaw
from scheffe.estimators.multivariate.p_values import ScoreLaw
from scheffe.estimators.multivariate.ranks import spaced
from scheffe.estimators.multivariate.sampling import Drawn, Ranker
from scheffe.estimators.multivariate.scoring import unit_free
from scheffe.estimators.multivariate.selection import Chosen
from scheffe.estimators.multivariate.work import Setting

_FEW_DRAWS, _MANY_DRAWS = 2**12, 2**14
"""The draws behind the law of the scores. It takes many if the sample has more rows than that."""
_MATCHED_RANKS = 24
"""About how many quantiles of the trial fit's scores are matched to the final fit's."""
_FEWEST_ROWS = 50
"""In the law of the scores, the draws weigh at least as much as this many rows."""
_UNMATCHED = 0.6
"""A mixture that stands in for the columns' own estimates may be wrong, unseen, by this share of their
error."""
_BLIND = 4.0
"""With fewer rows than this for each column, no dependence would show."""
_NOTED_MISFIT = 0.3
"""A fit with a greater misfit, in L1, gets the note below."""
_MISFIT = (
    "Held-out rows can be told from the estimate's own draws, so it misses some of how the columns go "
    "together. Each column's own estimate is not affected."
)


def finished(
    chosen: Chosen,
    setting: Setting,
    ranker: Ranker,
    sample: Drawn,
    columns: Sequence[Column],
    effect: DesignEffect,
    equal_rows: float,
) -> JointFit:
    """A group's fit, from the copula that the search chose and the margins that `ranker` holds.

    The stated error has four parts: the margins' error, the copula's noise, its misfit, and the dependence
    that so few rows could not show. They add as squares, as small independent errors of a product do.
    """
    law = JointLaw.of(ranker.margins, chosen.final)
    noise = effect.error(chosen.noise, equal_rows)
    marginal = setting.marginal_error * max(chosen.matched, _UNMATCHED)
    unseen = _BLIND * len(columns) / setting.rows
    error = float(np.linalg.norm([marginal, noise, _unsaturated(chosen.misfit), unseen]))
    notes = tuple(effect.note(equal_rows))
    if chosen.misfit > _NOTED_MISFIT:
        notes += (_MISFIT,)
    effective = max(equal_rows / effect.broad, 1.0)
    return JointFit(
        law,
        tuple(columns),
        round(ranker.rows),
        effective,
        chosen.name,
        _saturated(error),
        chosen.ranking,
        notes,
        _scores(law, chosen, setting, sample, error),
    )


def _saturated(error: float) -> float:
    """The L1 distance of two normal laws, from what it would be if it grew in proportion to their shift."""
    return float(4 * special.ndtr(error * np.sqrt(np.pi / 8)) - 2)


def _unsaturated(distance: float) -> float:
    """The inverse of `_saturated`."""
    return float(special.ndtri((min(distance, 1.999) + 2) / 4) / np.sqrt(np.pi / 8))


def _scores(law: JointLaw, chosen: Chosen, setting: Setting, sample: Drawn, error: float) -> ScoreLaw:
    """The law of the scores, from real rows, so that p-values are uniform even where the fit is wrong.

    The estimate's own draws join the rows, with the weight of a sample whose noise would equal `error`.
    """
    size = _MANY_DRAWS if len(setting.sample) > _MANY_DRAWS else _FEW_DRAWS
    trial = JointLaw.of(law.margins, chosen.trial)

    def scores(own: JointLaw, points: Floats) -> Floats:
        return unit_free(own.log_density(points), law.margins, points)

    drawn, trial_drawn = (scores(own, own.sample(size, np.random.default_rng(0))) for own in (law, trial))
    # Rows that new ones may equal need the final fit's very scores. Others must be new to the fit that scores
    # them, whose scores are then moved to where the final fit has the same ranks.
    tied, held = sample.take(~sample.own), sample.take(setting.sample.held & sample.own)
    before, after = (np.quantile(own, spaced(_MATCHED_RANKS)[3:]) for own in (trial_drawn, drawn))
    unseen = scores(trial, held.values)
    unseen += np.interp(unseen, before, after - before)
    weights = np.append(
        tied.weights, held.weights * (sample.weights @ sample.own) / (held.weights.sum() + 1e-300)
    )
    weights *= weights.sum() / (weights @ weights + 1e-300)
    as_rows = np.clip(error**-2 / 2, _FEWEST_ROWS, size)
    return ScoreLaw.of(
        np.concatenate([scores(law, tied.values), unseen, drawn]),
        np.append(weights, np.full(size, as_rows / size)),
    )
