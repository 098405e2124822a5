"""A case is one method on one sample. This is how cases are named and measured."""

import hashlib
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import product
from math import nan
from time import perf_counter
from typing import NamedTuple

import numpy as np
from dask.tokenize import tokenize

from scheffe import __version__
from scheffe.estimators.counting.rows import RowFilter
from scheffe.estimators.errors import InputError
from scheffe.estimators.laws import Law, true_error
from scheffe.pipeline import stages
from scheffe.pipeline.estimating import Estimation
from scheffe.pipeline.multivariate import fitting
from scheffe.pipeline.options import needs_copula, row_filter_of
from scheffe.pipeline.studies.samples import Sample
from scheffe.pipeline.studies.settings import Contender, Study


class Outcome(NamedTuple):
    """What one case measured."""

    true_error: float
    """NaN if the method refused the sample."""
    l1_error: float
    seconds: float
    chosen: str
    """The estimator in words, or why there is none."""


def cases_of(study: Study) -> list[tuple[Sample, dict[str, Contender]]]:
    """Each sample, by law, rows and repeat, with its methods by their cases' keys.

    A key sums up all that the outcome depends on, so an outcome that has the key is never stale.
    """
    marks = {law.name: _fingerprint(law) for law in study.laws}
    methods = [(each, tokenize(each.given, each.informed, each.peer)) for each in study.methods]
    cases = []
    for law, rows, repeat in product(study.laws, study.rows, range(study.repeats)):
        drawn = __version__, marks[law.name], rows, repeat, study.seed
        keyed = {_digest(*drawn, each.name, mark): each for each, mark in methods}
        cases.append((Sample(law, rows, repeat, study.seed), keyed))
    return cases


def _fingerprint(law: Law) -> str:
    points = law.sample(64, np.random.default_rng(0))
    return _digest(law.name, law.peak, law.upper, points.tolist(), law.pdf(points).tolist())


def _digest(*parts: object) -> str:
    return hashlib.blake2b(repr(parts).encode(), digest_size=12).hexdigest()


def measure(sample: Sample, methods: Mapping[str, Contender]) -> Iterator[tuple[str, Outcome]]:
    """Run some methods on a sample. Those with the same bounds share a tally, and `auto`'s fit to it."""
    whole, law = cache(sample.whole), sample.law
    source = sample.source(whole() if sample.small else None)
    estimations: dict[RowFilter, Estimation] = {}

    def ours(method: Contender) -> Outcome:
        settings = method.settings(law)
        if needs_copula(source.columns, settings):
            tally = stages.tally(source, settings, gridded=False)
            start = perf_counter()
            joint = fitting.estimated(source, tally, settings).joint[None]
            seconds = perf_counter() - start
            return Outcome(
                true_error(lambda x: np.exp(joint.law.logpdf(x.T, 1)), law),
                joint.error,
                seconds,
                joint.chosen,
            )
        if (row_filter := row_filter_of(source.columns, settings)) not in estimations:
            estimations[row_filter] = Estimation(stages.tally(source, settings), settings.seed, source)
        start = perf_counter()
        (fit,) = estimations[row_filter].fits(settings)[settings.method].values()
        seconds = perf_counter() - start
        error = true_error(lambda x: fit.density.pdf(x.reshape(len(x), -1)), law)
        return Outcome(error, float(fit.error), seconds, fit.chosen)

    for key, method in methods.items():
        try:
            if method.peer is None:
                outcome = ours(method)
            else:
                rows, start = whole().copy(), perf_counter()
                pdf = method.peer(rows)
                seconds = perf_counter() - start
                outcome = Outcome(true_error(pdf, law), nan, seconds, method.name)
        except (ValueError, MemoryError) as error:
            # A peer may break down. Our own methods may only refuse.
            if method.peer is None and not isinstance(error, InputError):
                raise
            outcome = Outcome(nan, nan, nan, str(error) or type(error).__name__)
        yield key, outcome
