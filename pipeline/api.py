"""The functions that make results. They import their work late, so that reading a store stays quick."""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import partial, wraps
from inspect import signature
from typing import Literal, ParamSpec, TypeVar, cast, overload

from scheffe.estimators.errors import InputError, suggest
from scheffe.pipeline.results.estimate import Estimate, Groups
from scheffe.pipeline.results.load import AnyResult, Location, any_record_of, present, record_of
from scheffe.pipeline.results.profile import Profile
from scheffe.pipeline.results.result import Result
from scheffe.pipeline.settings import AnySettings, Gone, ProfileSettings, Settings, Updating, checked

P = ParamSpec("P")
T = TypeVar("T")
Names = str | Sequence[str]


def _naming_unknown_settings(function: Callable[P, T]) -> Callable[P, T]:
    """Wrap a function so that an unknown keyword raises `InputError`, with the nearest right name."""
    known = signature(function).parameters

    @wraps(function)
    def call(*arguments: P.args, **settings: P.kwargs) -> T:
        for name in settings:
            if name not in known:
                raise InputError(f'There is no setting "{name}". {suggest(name, known)}')
        return function(*arguments, **settings)

    return call


@overload
def fit(source: object, columns: Names | None = None, *, by: None = None, **settings: object) -> Estimate: ...
@overload
def fit(source: object, columns: Names | None = None, *, by: Names, **settings: object) -> Groups: ...
@_naming_unknown_settings  # type: ignore[misc]
def fit(
    source: object,
    columns: Names | None = None,
    *,
    by: Names | None = None,
    where: Names | None = None,
    weight: str | None = None,
    frequency: str | None = None,
    cluster: str | None = None,
    independent: bool = False,
    censored: str | None = None,
    truncated: str | None = None,
    lower: object = None,
    upper: object = None,
    period: object = None,
    method: str = "auto",
    methods: Names | None = None,
    shape: Literal["decreasing"] | None = None,
    bins: object = None,
    kernel: str | None = None,
    bandwidth: object = None,
    neighbours: int | None = None,
    slope: float | None = None,
    family: str | None = None,
    metric: Literal["hellinger", "l1"] | None = None,
    peak: float | None = None,
    degree: int | None = None,
    delimiter: str | None = None,
    decimal: Literal[".", ","] | None = None,
    skip_rows: int | None = None,
    encoding: str | None = None,
    seed: int = 0,
    scheduler: str | None = None,
) -> AnyResult:
    """Estimate the distribution of some columns of a table.

    Parameters
    ----------
    source
        Paths, folders, globs or URLs of Parquet, CSV, Zarr or .npy; or an array, a frame or a dict.
    columns
        The names of up to twenty columns of numbers, times or text. They may be left out if the source
        has one numeric column.
    by
        One key or several, to estimate each group apart. A key is a column, or `COL:1h` for time buckets.
    where
        Row filters, such as "month == 7".
    weight
        A column of sampling weights, on any scale.
    frequency
        A column that says how many rows each row stands for. Give this or `weight`, not both.
    cluster
        A column of labels. Rows with the same label depend on each other, and others do not.
    independent
        Take the rows to be independent. Without this or `cluster`, their dependence is measured from
        their order.
    censored
        For a fit of one column: a column that is true where the real value is at least the recorded one.
    truncated
        For a fit of one column: a column of thresholds. A row was recorded only because it reached its own.
    lower, upper
        Where the support ends: one value, or one a column. Rows outside are left out.
    period
        The length after which a column wraps round, as hours and angles do.
    method
        "auto", or a named method such as "kernel" or "histogram".
    methods
        Several methods to run in place of `method`. The best on held-out rows wins.
    shape
        For `auto`: choose among densities that fall along every axis.
    bins, kernel, bandwidth, neighbours, slope, family, metric, peak, degree
        A named method's own settings. Each that is left out is chosen from the data.
    delimiter, decimal, skip_rows, encoding
        For a CSV file that is ambiguous without them.
    seed
        The same rows and seed give the same result.
    scheduler
        A Dask scheduler's address. Without it, the active `Client` is used, or else local threads.

    Returns
    -------
    Estimate or Groups or Categories or CategoryGroups
        An `Estimate` or, with `by`, `Groups`. For one column of text, `Categories` or, with `by`,
        `CategoryGroups`.

    Raises
    ------
    InputError
        If a setting is wrong, or the source cannot be read or has no usable row.

    Examples
    --------
    >>> import numpy as np, scheffe
    >>> waits = scheffe.fit(np.random.default_rng(0).exponential(size=100_000))
    >>> round(waits.quantile(0.5), 1), round(waits.probability(lower=3), 2), waits.l1_error < 0.02
    (0.7, 0.05, True)
    """
    settings = checked(
        Settings, {name: value for name, value in locals().items() if name in Settings.model_fields}
    )
    return _made(source, settings, scheduler)


def _made(source: object, settings: AnySettings, scheduler: str | None) -> AnyResult:
    """Fit or profile a source, on the scheduler if one is given, and return the public result."""
    from scheffe.pipeline.execution import cluster
    from scheffe.pipeline.profiles import stages

    with cluster.connected(scheduler):
        return present(stages.fit(source, settings))


@_naming_unknown_settings
def profile(
    source: object,
    columns: Names | None = None,
    *,
    exclude: Names | None = None,
    by: Names | None = None,
    where: Names | None = None,
    weight: str | None = None,
    frequency: str | None = None,
    cluster: str | None = None,
    independent: bool = False,
    delimiter: str | None = None,
    decimal: Literal[".", ","] | None = None,
    skip_rows: int | None = None,
    encoding: str | None = None,
    seed: int = 0,
    scheduler: str | None = None,
) -> Profile:
    """Estimate every column of a table in one pass, each with its own missing rows.

    Parameters
    ----------
    source
        As for `fit`.
    columns, exclude
        The columns to profile, and those to leave out. By default, all but those of `by` and the weights.
    by, where, weight, frequency, cluster, independent, seed, scheduler
        As for `fit`.
    delimiter, decimal, skip_rows, encoding
        As for `fit`.

    Returns
    -------
    Profile
        A mapping from column to result. A column that is empty or cannot be read is in its `left_out`,
        and does not stop the rest.

    Examples
    --------
    >>> import scheffe
    >>> table = scheffe.profile({"ms": [12.5, None, 14.0, 11.0], "path": ["/a", "/b", "/a", "/a"]})
    >>> table["ms"].skipped["missing"], table["path"].shares
    (1, {'/a': 0.75, '/b': 0.25})
    """
    given = {name: value for name, value in locals().items() if name in ProfileSettings.model_fields}
    return cast(Profile, _made(source, checked(ProfileSettings, given), scheduler))


@_naming_unknown_settings
def merge(
    results: Iterable[AnyResult | Location], *, by: Names | None = None, scheduler: str | None = None
) -> AnyResult:
    """Add up results of different rows, such as one for each day. No rows are read.

    Parameters
    ----------
    results
        Estimates, groups, profiles or the paths of stores, all of the same columns.
    by
        The keys to keep. The others are pooled, and "" pools them all. By default every key is kept.
    scheduler
        As for `fit`.

    Returns
    -------
    Estimate or Groups or Categories or CategoryGroups or Profile
        A result of the same kind for all the rows, with groups if any key is kept.

    Raises
    ------
    InputError
        If two results counted the same rows, or their columns or settings cannot be pooled.

    Examples
    --------
    >>> import numpy as np, scheffe
    >>> days = [scheffe.fit(np.random.default_rng(day).exponential(size=1000)) for day in range(7)]
    >>> scheffe.merge(days).rows
    7000
    """
    from scheffe.pipeline import merging
    from scheffe.pipeline.execution import cluster
    from scheffe.pipeline.pooling import Part
    from scheffe.storage.store import read_counts

    if isinstance(results, str | os.PathLike | Result) or not isinstance(results, Iterable):
        results = [results]
    parts: list[Part] = [
        (os.fspath(each), partial(read_counts, each))
        if isinstance(each, str | os.PathLike)
        else (f"result {number}", partial(any_record_of, each, "merge"))
        for number, each in enumerate(results, 1)
    ]
    keys = None if by is None else [key for key in checked(Settings, {"by": by or None}).by if key]
    with cluster.connected(scheduler):
        return present(merging.merge(parts, keys))


@_naming_unknown_settings
def update(
    path: Location,
    source: Location | Sequence[Location] = (),
    *,
    gone: Gone | None = None,
    scheduler: str | None = None,
) -> AnyResult:
    """Add to a store the files that it has not counted yet.

    Parameters
    ----------
    path
        A store that was fitted from files. It is replaced.
    source
        More paths, folders, globs or URLs, beside the store's own.
    gone
        What to do if a counted file is gone: "keep" its rows, or "recount" the files that are left. Without
        it, that raises `InputError` and changes nothing.
    scheduler
        As for `fit`.

    Returns
    -------
    Estimate or Groups or Categories or CategoryGroups or Profile
        The result that the store now holds. If a file was rewritten, all were counted again, and
        `summary()["update"]` says why.
    """
    from scheffe.pipeline.execution import cluster
    from scheffe.pipeline.jobs.runs import update_store

    more = list(source) if isinstance(source, list | tuple) else [source]
    if not all(isinstance(each, str | os.PathLike) for each in more):
        raise InputError(
            "`update` takes paths, folders, globs or URLs, so that it can tell what it has counted."
        )
    gone = checked(Updating, {"gone": gone}).gone
    with cluster.connected(scheduler):
        return present(update_store(path, [os.fspath(cast(Location, each)) for each in more], gone))


def refit(
    estimate: Estimate | Groups | Location, method: str = "auto", **settings: object
) -> Estimate | Groups:
    """Run another method on the counts of an estimate or a store, with no rows read.

    Parameters
    ----------
    estimate
        An estimate of up to three columns of numbers or times, or its store. The store is not changed.
    method
        "auto" or a named method, as for `fit`.
    **settings
        The method's own settings, such as `bins` or `bandwidth`, as for `fit`.

    Returns
    -------
    Estimate or Groups
        The new estimate, of the same rows and groups.
    """
    return present(record_of(estimate, "refit")).refit(method, **settings)
