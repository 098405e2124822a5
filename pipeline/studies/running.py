"""A study's cases on a Dask cluster."""

from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any

from scheffe.pipeline.execution import cluster, progress
from scheffe.pipeline.execution.running import in_this_thread
from scheffe.pipeline.studies import records
from scheffe.pipeline.studies.cases import Outcome, cases_of, measure
from scheffe.pipeline.studies.samples import Sample
from scheffe.pipeline.studies.settings import Contender, Study, study_of
from scheffe.pipeline.studies.summary import Risks, check_outputs, save_plot

if TYPE_CHECKING:
    import xarray
    from distributed import Client

Work = Sequence[tuple[Sample, dict[str, Contender]]]
_QUEUED_PER_THREAD = 8
"""The samples that are submitted ahead, for each of the cluster's threads."""


def study(laws: Any, methods: Any = "auto", **settings: Any) -> "xarray.Dataset":
    """Measure the true and stated L1 error of some methods, on repeated samples of known laws.

    With no `scheduler` and no active `Client` it starts processes, so a script must call it under
    `if __name__ == "__main__":`.

    Parameters
    ----------
    laws
        One or a list of: the name of a test law or a suite, a frozen `scipy.stats` law, text such as
        "gamma(3, scale=2)", or a `Law`.
    methods
        One or a list of: a method's name, a mapping of `method` and its settings, or a function from an
        array of all the rows to a pdf.
    **settings
        Those of a study file. `rows`, the sizes of the samples, is required. The others are `repeats`
        (default 5), `seed`, `name`, `plot`, `scheduler`, `workers` and `output`. With an `output`, the
        result is stored and a stopped study resumes.

    Returns
    -------
    xarray.Dataset
        Each case's `true_error` and stated `l1_error`, by `law`, `estimator`, `rows` and `repeat`; the mean
        true error as `risk`; and the slope of log risk on log rows as `rate`.
    """
    design = study_of({"laws": laws, "methods": methods, **settings})
    check_outputs(design)
    with cluster.connected(design.scheduler):
        risks = run_cases(design)
    if design.output is not None:
        records.write(risks, design.output)
    if design.plot is not None:
        save_plot(risks, design.plot)
    return risks.to_xarray()


def run_cases(study: Study) -> Risks:
    """Measure the cases that an earlier run has not, and note each down as it ends."""
    cases, known = cases_of(study), records.finished(study.output)
    left = [(sample, {key: each for key, each in own.items() if key not in known}) for sample, own in cases]
    left = sorted((each for each in left if each[1]), key=lambda each: each[0].rows)
    total = sum(len(own) for _, own in left)
    if left:
        with (
            cluster.started(study.workers) as client,
            records.journal(study.output) as note,
            closing(_outcomes(client, left)) as outcomes,
        ):
            for done, (key, outcome) in enumerate(outcomes, 1):
                note(key, outcome)
                known[key] = outcome
                progress.listener()("cases", done, total)
    return Risks.of(study, {key: known[key] for _, own in cases for key in own}, total)


def _outcomes(client: "Client", work: Work) -> Generator[tuple[str, Outcome], None, None]:
    """Small samples run side by side, one a task. Each large one then has all the workers for its passes."""
    yield from _side_by_side(client, [each for each in work if each[0].small])
    for sample, methods in work:
        if not sample.small:
            yield from measure(sample, methods)


def _side_by_side(client: "Client", work: Work) -> Iterator[tuple[str, Outcome]]:
    # Inside `partial`, Dask neither hashes nor walks the arguments.
    tasks = (client.submit(partial(_measure_alone, *each), pure=False) for each in work)
    running = deque(islice(tasks, _QUEUED_PER_THREAD * cluster.threads_of(client)))
    try:
        while running:
            running.extend(islice(tasks, 1))
            yield from cluster.fetch(client, running.popleft(), [], lambda done, total: None)
    finally:
        running.clear()


def _measure_alone(sample: Sample, methods: dict[str, Contender]) -> list[tuple[str, Outcome]]:
    with in_this_thread():
        return list(measure(sample, methods))
