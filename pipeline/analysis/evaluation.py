"""An estimate against held-out rows or a known law."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from scheffe.estimators.arrays import weights_of
from scheffe.estimators.counting.grid import FOLDS, fold_generator, lumps_of, split_into_folds
from scheffe.estimators.distances import between
from scheffe.estimators.errors import InputError
from scheffe.estimators.evidence.intervals import ALPHA
from scheffe.estimators.evidence.scores import log_score
from scheffe.estimators.evidence.witness import Side, lower_bound
from scheffe.estimators.labels import Label, label_names
from scheffe.estimators.tabulate import parse_law
from scheffe.pipeline import derived
from scheffe.pipeline.analysis.held_out import count_like, enclosing
from scheffe.pipeline.analysis.rivals import densities
from scheffe.pipeline.execution import cluster
from scheffe.pipeline.results.estimate import Estimate, Groups
from scheffe.pipeline.results.load import Location, any_record_of
from scheffe.pipeline.settings import Reading, checked
from scheffe.storage.record import AnyRecord, JointRecord, Record
from scheffe.storage.report import Document


@dataclass(frozen=True)
class Evaluation:
    """What `evaluate` returns. A figure that does not apply is `None`.

    With groups, each figure is the groups' mean, weighted by rows, but `lower_bound` is their greatest.
    """

    l1_error: float
    """The error that the estimate states."""
    lower_bound: float | None = None
    """A lower bound on its true L1 error, with 95% confidence, from held-out rows."""
    log_score: float | None = None
    """The mean log density of the held-out rows inside its support."""
    outside: float | None = None
    """The share of the held-out rows outside its support."""
    rows: int | None = None
    """The number of held-out rows that were used."""
    l1: float | None = None
    """Its L1 distance from a known law."""
    hellinger: float | None = None
    """Its Hellinger distance from that law."""
    groups: dict[Label, "Evaluation"] = field(default_factory=dict)

    def summary(self) -> Document:
        """What `scheffe evaluate --json` prints."""
        found = {
            name: value for name, value in asdict(replace(self, groups={})).items() if value not in (None, {})
        }
        names = label_names(list(self.groups))
        return found | (
            {"groups": {names[label]: each.summary() for label, each in self.groups.items()}} if names else {}
        )


def evaluate(
    estimate: Estimate | Groups | Location,
    data: object = None,
    *,
    against: Any = None,
    scheduler: str | None = None,
    **settings: Any,
) -> Evaluation:
    """Judge an estimate by held-out rows, in one pass, or against a known law.

    Parameters
    ----------
    estimate
        An estimate or its store.
    data
        Held-out rows, in any source that `fit` reads. Give this or `against`, not both.
    against
        A frozen `scipy.stats` law, or text such as "gamma(3, scale=2)".
    scheduler
        As for `fit`.
    **settings
        How to read the rows, such as `columns`, `where` or `weight`, as for `fit`. By default they are read
        with the estimate's own columns, groups, weights, bounds and filters.

    Returns
    -------
    Evaluation
        It has the stated `l1_error`. Held-out rows add a 95% `lower_bound` on the true error, their number
        as `rows`, their mean log density as `log_score`, and their share `outside` the support. A law adds
        the distances `l1` and `hellinger`. With groups, `groups` has each one's own evaluation.

    Examples
    --------
    >>> import numpy as np, scheffe
    >>> rng = np.random.default_rng(0)
    >>> waits = scheffe.fit(rng.exponential(size=10_000))
    >>> scheffe.evaluate(waits, rng.exponential(size=10_000)).lower_bound
    0.0
    >>> round(scheffe.evaluate(waits, against="expon(scale=2)").l1, 1)
    0.5
    """
    record = any_record_of(estimate, "evaluate")
    with cluster.connected(scheduler):
        return evaluate_record(record, data, against, settings)


def evaluate_record(record: AnyRecord, data: object, against: Any, settings: Mapping[str, Any]) -> Evaluation:
    """As `evaluate`, for a record. Exactly one of `data` and `against` is given."""
    record = record if isinstance(record, JointRecord) else derived.numeric(record, "evaluate")
    if (data is None) == (against is None):
        raise InputError("Give either held-out rows (`data`) or a law (`against`), and not both.")
    law = parse_law(against) if isinstance(against, str) else against
    if isinstance(record, JointRecord):
        each = _of_joint(record, data, law, settings)
        rows = {label: fit.rows for label, fit in record.joint.items()}
    else:
        each = _by_law(record, law) if data is None else _by_rows(record, data, settings)
        rows = {label: fit.rows for label, fit in record.fits.items()}
    if not record.grouped:
        return each[None]
    sizes = {label: own.rows or rows[label] for label, own in each.items()}
    means: dict[str, Any] = {}
    for name in ("l1_error", "log_score", "outside", "l1", "hellinger"):
        if known := {
            label: value for label, own in each.items() if (value := getattr(own, name)) is not None
        }:
            means[name] = float(np.average(list(known.values()), weights=[sizes[label] for label in known]))
    if data is not None:
        means |= {
            "lower_bound": max(own.lower_bound or 0.0 for own in each.values()),
            "rows": sum(sizes.values()),
        }
    return Evaluation(**means, groups=each)


def evaluated(record: AnyRecord, data: object, against: Any) -> AnyRecord:
    """The result, with each of its methods' evaluation in its report."""
    each: Mapping[str, AnyRecord] = (isinstance(record, Record) and record.methods) or {
        record.settings.get("method", "auto"): record
    }
    found = {name: evaluate_record(own, data, against, {}).summary() for name, own in each.items()}
    return replace(record, report=replace(record.report, evaluation=found))


def _by_law(record: Record, law: Any) -> dict[Label, Evaluation]:
    found = {}
    for label, fit in record.fits.items():
        own, known = densities([Estimate(derived.group(record, label)), law])[1]
        found[label] = Evaluation(
            fit.error, l1=between(own, known), hellinger=between(own, known, "hellinger")
        )
    return found


def _of_joint(
    record: JointRecord, data: object, law: Any, settings: Mapping[str, Any]
) -> dict[Label, Evaluation]:
    # They load compiled loops, which other estimates do without.
    from scheffe.pipeline.analysis.witnessing import by_rows
    from scheffe.pipeline.multivariate.distances import from_law

    if data is None:
        distances = {label: from_law(fit, law) for label, fit in record.joint.items()}
        return {
            label: Evaluation(record.joint[label].error, l1=own.l1, hellinger=own.hellinger)
            for label, own in distances.items()
        }
    judged = by_rows(record, data, *_reading(record, data, settings))
    return {label: Evaluation(record.joint[label].error, *own) for label, own in judged.items()}


def _reading(
    record: Record | JointRecord, data: object, settings: Mapping[str, Any]
) -> tuple[Reading, list[str]]:
    """How held-out rows are read, and the names of the settings that are the estimate's own."""
    replaced = {
        "columns",
        *settings,
        *(("weight", "frequency") if {"weight", "frequency"} & set(settings) else ()),
        *(("cluster", "independent") if {"cluster", "independent"} & set(settings) else ()),
    }
    inherited = {
        name: value
        for name, value in record.settings.items()
        if name in Reading.model_fields.keys() - replaced
    }
    if hasattr(data, "dtype"):
        # A bare array has no other column to weigh its rows by.
        inherited = {name: inherited[name] for name in inherited.keys() - {"weight", "frequency", "cluster"}}
    elif isinstance(record, Record) and record.tally.lifetimes is not None:
        raise InputError(
            "Rows that are censored or truncated cannot be scored one by one. Fit them in the same way, and "
            "`compare` the two."
        )
    reading = checked(Reading, inherited | dict(settings))
    if len(reading.by) != len(record.provenance.by):
        raise InputError(
            f"The estimate has {len(record.provenance.by) or 'no'} `by` keys, and the rows need as many."
        )
    return reading, list(inherited)


def _by_rows(record: Record, data: object, settings: Mapping[str, Any]) -> dict[Label, Evaluation]:
    reading, inherited = _reading(record, data, settings)
    grids = {label: enclosing([fit.density], len(record.fits)) for label, fit in record.fits.items()}
    counted = count_like(data, reading, record, grids, inherited)
    counted = {label: own for label, own in counted.items() if own.summary[0].any()}
    found = {}
    for label, (sums, _, effect) in counted.items():
        fit = record.fits[label]
        axes = grids[label]
        rows = sums[0].astype(np.int64)
        weights = weights_of(sums)
        squares = sums[2] if len(sums) > 1 else None
        effective = rows.sum() if squares is None else weights.sum() ** 2 / squares.sum()
        folds = split_into_folds(weights, lumps_of(rows, weights, squares), fold_generator(rows, 0))
        ends = tuple(axis.ends for axis in axes)
        exact = Side(axes, ends, np.broadcast_to(fit.density.on(axes).mass, (FOLDS, *rows.shape)), np.inf)
        bound = lower_bound(Side(axes, ends, folds, effective / effect), exact, ALPHA / len(counted))
        score, outside = log_score(fit.density, axes, weights / weights.sum())
        found[label] = Evaluation(fit.error, bound, score, outside, int(rows.sum()))
    return found
