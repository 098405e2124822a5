"""From the chosen copula to a group's fit: its stated error, its notes, and the distribution of its
scores."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from scheffe.estimators.column import Column
from scheffe.estimators.design_effect import DesignEffect
from scheffe.estimators.multivariate.fit import JointFit
from scheffe.estimators.multivariate.law import JointLaw
from scheffe.estimators.multivariate.p_values import ScoreLaw
from scheffe.estimators.multivariate.sampling import Drawn, Ranker
from scheffe.estimators.multivariate.scoring import unit_free
from scheffe.estimators.multivariate.selection import Chosen
from scheffe.estimators.multivariate.work import Setting

_DRAWS, _DRAWS_AS_ROWS = 4096, 50.0
"""The estimate's own draws join the held-out rows with the weight of so many, for when those are few."""
_UNMATCHED = 0.6
"""A mixture that stands in for the columns' own estimates may be wrong, unseen, by this share of their
error."""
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
            [setting.marginal_error * max(chosen.matched, _UNMATCHED), noise, _unsaturated(chosen.misfit)]
        )
    )
    notes = (*effect.note(equal_rows), *[_MISFIT] * (chosen.misfit > _NOTED_MISFIT))
    effective = max(equal_rows / effect.broad, 1.0)
    fit = JointFit(
        law,
        tuple(columns),
        round(ranker.rows),
        effective,
        chosen.name,
        _saturated(error),
        chosen.ranking,
        notes,
        _scores(law, chosen, setting, sample),
    )
    object.__setattr__(fit, "debug", (setting.marginal_error, noise, chosen.debug))
    return fit


def _saturated(error: float) -> float:
    """The L1 distance of two normal laws, from what it would be if it grew in proportion to their shift."""
    return float(4 * special.ndtr(error * np.sqrt(np.pi / 8)) - 2)


def _unsaturated(distance: float) -> float:
    return float(special.ndtri((min(distance, 1.999) + 2) / 4) / np.sqrt(np.pi / 8))


def _scores(law: JointLaw, chosen: Chosen, setting: Setting, sample: Drawn) -> ScoreLaw:
    """From the held-out rows under the fit that has not seen them, so that p-values are uniform even where
    the estimate is wrong. Rows that new ones may equal need the final fit's very scores."""
    rows, drawn = sample.take(setting.sample.held | ~sample.own), law.sample(_DRAWS, np.random.default_rng(0))
    logs = np.empty(len(rows.weights))
    for own, copula in ((rows.own, chosen.trial), (~rows.own, chosen.final)):
        logs[own] = JointLaw.of(law.margins, copula).log_density(rows.values[:, own])
    # Only a part of the rows that are their own is here.
    weights = rows.weights * np.where(
        rows.own, sample.weights @ sample.own / (rows.weights @ rows.own + 1e-300), 1
    )
    weights *= weights.sum() / (weights @ weights + 1e-300)
    scores = unit_free(np.append(logs, law.log_density(drawn)), law.margins, np.hstack([rows.values, drawn]))
    return ScoreLaw.of(scores, np.append(weights, np.full(_DRAWS, _DRAWS_AS_ROWS / _DRAWS)))
