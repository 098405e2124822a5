"""From the chosen copula to a group's fit: its stated error, its notes, and the distribution of its
scores."""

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

_DRAWS, _MATCHED_RANKS, _FEWEST_ROWS = (2**12, 2**14), 24, 50
_UNMATCHED = 0.6
"""A mixture that stands in for the columns' own estimates may be wrong, unseen, by this share of their
error."""
_BLIND = 4.0
"""With fewer rows than this for each column, no dependence would show."""
_NOTED_MISFIT = 0.3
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
    """Independent errors of a product add as squares, while they are
    small."""
    law = JointLaw.of(ranker.margins, chosen.final)
    noise = effect.error(chosen.noise, equal_rows)
    error = float(
        np.linalg.norm(
            [
                setting.marginal_error * max(chosen.matched, _UNMATCHED),
                noise,
                _unsaturated(chosen.misfit),
                _BLIND * len(columns) / setting.rows,
            ]
        )
    )
    notes = (*effect.note(equal_rows), *[_MISFIT] * (chosen.misfit > _NOTED_MISFIT))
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
    return float(special.ndtri((min(distance, 1.999) + 2) / 4) / np.sqrt(np.pi / 8))


def _scores(law: JointLaw, chosen: Chosen, setting: Setting, sample: Drawn, error: float) -> ScoreLaw:
    """From real rows, so that p-values are uniform even where the estimate is wrong. Its own draws join them,
    with the weight of as many rows as would be as far off as it is."""
    size, trial = _DRAWS[len(setting.sample) > _DRAWS[1]], JointLaw.of(law.margins, chosen.trial)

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
