"""The stages of a joint estimate with a copula: its columns' own estimates, a sample, and the search."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from scheffe.estimators.arrays import totals
from scheffe.estimators.counting.passes import OverRows, Reader
from scheffe.estimators.counting.reduction import EachGroup, changed_source
from scheffe.estimators.counting.tally import Tally
from scheffe.estimators.evidence.categories import l1_error
from scheffe.estimators.fit import Fit
from scheffe.estimators.labels import Label
from scheffe.estimators.methods.auto import FULL_SEARCHES
from scheffe.estimators.multivariate.finishing import finished
from scheffe.estimators.multivariate.fit import JointFit
from scheffe.estimators.multivariate.margins import LabelMargin, Margin, NumberMargin
from scheffe.estimators.multivariate.sampling import Drawn, Ranker, Sampling, Summing
from scheffe.estimators.multivariate.selection import search
from scheffe.estimators.multivariate.work import Job, Search, Setting, Summed
from scheffe.estimators.profiles import ranks
from scheffe.estimators.profiles.categories import CategoryTally
from scheffe.estimators.profiles.category_counting import hashes_of
from scheffe.estimators.profiles.table import TableTally
from scheffe.pipeline import stages
from scheffe.pipeline.execution.mapping import run_all
from scheffe.pipeline.execution.reducing import reduce
from scheffe.pipeline.multivariate.marginals import label_strings, own_estimates, table_of, with_labels
from scheffe.pipeline.settings import Settings
from scheffe.pipeline.stages import Step, at_once
from scheffe.storage.record import JointRecord
from scheffe.storage.sources.source import Source

_log = logging.getLogger("scheffe")

_SAMPLE_ROWS = 2**11, 2**18
"""The least and the greatest size of the sample that a group's copula is chosen on."""
_SAMPLE_VALUES = 2**23
"""The values, rows times columns, that the samples of all groups share."""
_FULL_LOOKUPS = 8
"""With more groups than this, each margin gets a small lookup table."""

Fits = Mapping[str, Mapping[Label, Fit]]


def fit(listing: object, rows: Source, settings: Settings, step: Step = at_once) -> JointRecord:
    """Count an open source's `rows` and estimate them with a copula. `listing` is what they came from."""

    def counted() -> tuple[Source, Tally]:
        source = with_labels(listing, rows, settings)
        return source, stages.tally(source, settings, gridded=False)

    source, tally = step("tally", counted)
    return step(settings.method, partial(estimated, source, tally, settings))


def estimated(source: Source, tally: Tally, settings: Settings) -> JointRecord:
    """Estimate each column, draw a sample of the rows, and search for each group's copula."""
    table, groups = table_of(tally), tally.filled
    fits = own_estimates(table, settings.seed)
    size = int(np.clip(_SAMPLE_VALUES // (len(groups) * len(tally.columns)), *_SAMPLE_ROWS))
    samplings = {
        g: Sampling(
            Ranker(_margins(tally, fits, g), float(tally.rows[g]), tally.row_filter.frequency, settings.seed),
            size,
        )
        for g in groups
    }
    _log.info("Reading the rows again, for a sample to choose the copula on.")
    drawn = reduce(OverRows(Reader.of(tally), EachGroup(samplings)), source, "sample")
    if not all(len(own.weights) for own in drawn.values()):
        raise changed_source()
    samples = {g: samplings[g].finished(drawn.pop(g)) for g in groups}
    searches = {g: _searched(tally, table, fits, g, *samples[g], settings.method) for g in groups}
    joint = _driven(searches, {g: ranker for g, (ranker, _) in samples.items()}, tally, source)
    return JointRecord(
        replace(table, ranks=_rank_tables(tally, samples)),
        fits,
        settings.recorded(),
        stages.provenance_of(source, tally, settings),
        joint={tally.labels[g]: joint[g] for g in groups},
    )


def _margins(tally: Tally, fits: Fits, g: int) -> tuple[Margin, ...]:
    found: list[Margin] = []
    for column, cells in zip(tally.columns, tally.marginals, strict=True):
        if column.labels is None:
            density = fits[column.name][tally.labels[g]].density
            found.append(NumberMargin(density, column.spelled, small=len(tally.labels) > _FULL_LOOKUPS))
        else:
            own = cells.of_groups([g])
            shares = totals(own.least.astype(np.int64), own.weights / own.weights.sum(), len(column.labels))
            found.append(LabelMargin(shares, np.arange(len(shares))))
    return tuple(found)


def _searched(
    tally: Tally, table: TableTally, fits: Fits, g: int, ranker: Ranker, sample: Drawn, method: str
) -> Search[JointFit]:
    """One group's search. If its sample has all its rows, it needs no pass."""
    effect, ranked = tally.design_effect(g), ranker.ranked(sample, ranker.seed)
    steps = tuple(each.steps for each in ranker.margins)
    errors = [
        l1_error(own, g) if isinstance(own, CategoryTally) else fits[name][tally.labels[g]].error
        for name, own in table.columns.items()
    ]
    setting = Setting(
        ranked,
        steps,
        ranker.bar,
        effect.selection,
        float(np.linalg.norm(errors)),
        len(tally.filled) > FULL_SEARCHES,
    )
    inner, answers = search(setting, ranker.margins, method), None
    try:
        while True:
            jobs = inner.send(answers)  # type: ignore[arg-type]
            answers = yield [
                partial(job.function, ranked) if isinstance(job, Summed) and ranker.bar == 1 else job
                for job in jobs
            ]
    except StopIteration as stop:
        chosen = stop.value
    (found,) = yield [
        partial(
            finished,
            chosen,
            setting,
            ranker,
            sample,
            tally.columns_of(g),
            effect,
            float(tally.equal_rows[g]),
        )
    ]
    return found  # type: ignore[no-any-return]


def _driven(
    searches: Mapping[int, Search[JointFit]], rankers: Mapping[int, Ranker], tally: Tally, source: Source
) -> dict[int, JointFit]:
    """Run the groups' searches. A pass waits until all that are left want one, so that they share it."""
    found = dict[int, JointFit]()
    asked = {g: next(each) for g, each in searches.items()}
    passes = count(1)
    while asked:
        ready = {g: jobs for g, jobs in asked.items() if not any(isinstance(job, Summed) for job in jobs)}
        jobs_of = ready or asked
        answers = _computed(jobs_of)
        if not ready:
            _log.info("Reading the rows again, for a level of the vine or a step of a mixture.")
            summings = {
                g: Summing(rankers[g], [job.function for job in jobs if isinstance(job, Summed)])
                for g, jobs in asked.items()
            }
            sums = reduce(
                OverRows(Reader.of(tally), EachGroup(summings)), source, f"copula: pass {next(passes)}"
            )
            if not all(own.ndim for each in sums.values() for own in each):
                raise changed_source()
            answers = {
                g: [
                    sums[g].pop(0) if isinstance(job, Summed) else own
                    for job, own in zip(jobs, answers[g], strict=True)
                ]
                for g, jobs in asked.items()
            }
        for g, answer in answers.items():
            try:
                asked[g] = searches[g].send(answer)
            except StopIteration as stop:
                found[g] = stop.value
                del asked[g]
    return found


def _computed(asked: Mapping[int, Sequence[Job]]) -> dict[int, list[Any]]:
    """The results of the jobs that need no pass, and `None` for the others."""
    done = iter(
        run_all([job for jobs in asked.values() for job in jobs if not isinstance(job, Summed)], "copula")
    )
    return {g: [None if isinstance(job, Summed) else next(done) for job in jobs] for g, jobs in asked.items()}


def _rank_tables(tally: Tally, samples: Mapping[int, tuple[Ranker, Drawn]]) -> ranks.RankTables:
    """The tables of ranks that `compare` tests for a change in each pair, from rows of all groups."""
    bar = min(ranker.bar for ranker, _ in samples.values())
    parts = [
        (g, drawn.take(np.flatnonzero(drawn.priorities <= bar)[: ranks.SAMPLE_ROWS]))
        for g, (_, drawn) in samples.items()
    ]
    sample = ranks.Sample.pooled(
        [
            ranks.Sample(own.priorities, own.values + tally.origins[g, :, None], own.weights)
            for g, own in parts
        ]
    )
    for column, values in zip(tally.columns, sample.values, strict=True):
        if column.labels is not None:
            values[:] = hashes_of(label_strings(column))[values.astype(np.int64)]
    effects = (
        np.ones(len(tally.columns))
        if tally.dependence is None
        else np.average(tally.dependence.effects[..., 0], 0, tally.rows)
    )
    rows = float(tally.rows.sum())
    return ranks.RankTables.of([each.name for each in tally.columns], sample, rows).dependent(
        effects, len(sample.weights) / rows
    )
