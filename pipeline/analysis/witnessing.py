"""A joint estimate with a copula against held-out rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.counting.tally import Tally
from scheffe.estimators.errors import InputError
from scheffe.estimators.evidence.intervals import ALPHA
from scheffe.estimators.labels import Label
from scheffe.estimators.methods.auto import FULL_SEARCHES
from scheffe.estimators.multivariate.fit import JointFit
from scheffe.estimators.multivariate.ranks import middles
from scheffe.estimators.multivariate.sampling import Drawn, Ranker, Sampling
from scheffe.estimators.multivariate.witness import Described, witnessed
from scheffe.estimators.profiles.table import Unreadable, presence
from scheffe.pipeline.analysis.held_out import reduce_like
from scheffe.pipeline.execution.mapping import run_all
from scheffe.pipeline.settings import Reading
from scheffe.storage.record import JointRecord, Record

_SAMPLE_ROWS = 2**11, 2**17
"""The least size of a group's sample, and the number of sampled rows that the groups share."""
_FEWEST_ROWS = 8
"""With fewer rows in each half of the sample, the lower bound is left at 0."""
_SCORE_DRAWS, _WITNESS_DRAWS = 256, 16
"""The draws for each point where a density is an integral: for the log score, and for the lower bound."""


class Judged(NamedTuple):
    """One group's figures from held-out rows, as in `Evaluation`."""

    lower_bound: float
    log_score: float | None
    outside: float
    rows: int


def by_rows(
    record: JointRecord, data: object, reading: Reading, inherited: Sequence[str]
) -> dict[Label, Judged]:
    """Judge each group that has usable held-out rows, on a random sample of them."""
    if any(fit.law.fixed for fit in record.joint.values()):
        raise InputError(
            "No rows have just the values that a `conditional` is about. Use `given`, with a range."
        )
    size = max(_SAMPLE_ROWS[0], _SAMPLE_ROWS[1] // len(record.joint))
    samplings = {
        label: Sampling(
            Ranker(tuple(fit.margins), float(max(fit.rows, 1)), reading.frequency is not None, 0), size
        )
        for label, fit in record.joint.items()
    }
    found = {
        label: own
        for label, own in reduce_like(data, reading, _as_counted(record), samplings, inherited).items()
        if own.rows
    }
    pieces = [
        partial(
            _judged,
            record.joint[label],
            own.summary,
            own.rows,
            own.effect,
            ALPHA / len(found),
            len(found) > FULL_SEARCHES,
        )
        for label, own in found.items()
    ]
    return dict(zip(found, run_all(pieces, "evaluate"), strict=True))


def _as_counted(record: JointRecord) -> Record:
    """A joint record as a plain one with all its columns in one tally, for reading other rows alike."""
    own = [presence(each) for each in record.tally.columns.values() if not isinstance(each, Unreadable)]
    origins = np.zeros((len(record.tally.labels), len(own)))
    for label, fit in record.joint.items():
        origins[record.tally.whole.places[label]] = [column.origin for column in fit.columns]
    tally: Tally = replace(
        own[0],
        columns=record.columns,
        row_filter=replace(own[0].row_filter, bounds=tuple(each.row_filter.bounds[0] for each in own)),
        marginals=tuple(each.marginals[0] for each in own),
        origins=origins,
        dependence=None,
    )
    return Record(tally, record.method, {}, record.settings, record.provenance)


def _judged(fit: JointFit, sample: Drawn, rows: float, effect: float, alpha: float, quick: bool) -> Judged:
    """Half of the sample learns a set, and the other half measures it, with Hoeffding's bound."""
    logs, rng = fit.law.logpdf(sample.values, _SCORE_DRAWS), np.random.default_rng(0)
    inside, bound = np.isfinite(logs), 0.0

    def described(points: Floats, weights: Floats) -> Described:
        ranks = np.array([middles(margin.ranks(x)) for margin, x in zip(fit.margins, points, strict=True)])
        dependence = fit.law.dependence(points, _WITNESS_DRAWS)[0]
        return Described(
            ranks, np.array([np.log(dependence + 1e-15), fit.law.with_margins(points, dependence)]), weights
        )

    if (half := len(logs) // 2) >= _FEWEST_ROWS:
        training, held = (
            described(sample.values[:, part], sample.weights[part])
            for part in (slice(half), slice(half, None))
        )
        shown = witnessed(
            training, held, lambda size: described(fit.law.sample(size, rng), np.ones(size)), quick
        )
        # The sample's rows are further apart than the source's, and so depend on each other less.
        variance = shown.variance * (1 + (effect - 1) * min(len(logs) / rows, 1))
        bound = max(shown.distance - float(np.sqrt(2 * np.log(1 / alpha) * variance)), 0.0)
    score = float(np.average(logs[inside], weights=sample.weights[inside])) if inside.any() else None
    return Judged(bound, score, float(np.average(~inside, weights=sample.weights)), round(rows))
