"""Users' own densities against each other, and against held-out rows."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from scheffe.estimators.alignment import aligned
from scheffe.estimators.arrays import weights_of
from scheffe.estimators.density import Density
from scheffe.estimators.distances import between
from scheffe.estimators.errors import InputError
from scheffe.estimators.masses import regrid
from scheffe.estimators.tabulate import as_recorded, tabulate
from scheffe.pipeline import derived
from scheffe.pipeline.results import load
from scheffe.pipeline.results.estimate import Estimate, Groups
from scheffe.pipeline.results.result import Result
from scheffe.pipeline.settings import Reading, checked
from scheffe.storage.record import JointRecord, Record

_SIMULATED = ("l1", "total-variation", "hellinger")


@dataclass(frozen=True)
class Selection:
    """What `select` returns."""

    winner: Any
    """The chosen candidate itself."""
    index: Any
    """Its place in the list of candidates, or its key."""
    scores: Any
    """A list or a dict like the candidates. Each is on the L1 scale, and the least wins."""
    rows: int
    """The held-out rows used."""


def distance(a: Any, b: Any, metric: str = "l1") -> float:
    """The distance between two estimates or laws. No rows are read.

    Parameters
    ----------
    a, b
        Each an estimate with no groups, its store, or a frozen `scipy.stats` law.
    metric
        "l1", "total-variation", "l2" or another "lp", "linf", "hellinger" or "kullback-leibler". With more
        than 3 columns or with text, it is "l1", "total-variation" or "hellinger", found by simulation.

    Returns
    -------
    float
        The distance. L1 runs from 0 to 2, and total variation is half of it.

    Examples
    --------
    >>> import scheffe
    >>> from scipy.stats import norm
    >>> round(scheffe.distance(norm(0, 1), norm(0.05, 1)), 4)
    0.0399
    """
    a, b = (load.open(each) if isinstance(each, str | os.PathLike) else each for each in (a, b))
    if any(isinstance(each, Estimate) and _has_copula(each) for each in (a, b)):
        return _by_simulation(*((a, b) if _has_copula(a) else (b, a)), metric=metric)
    first, second = densities([a, b])[1]
    return between(first, second, metric)


def _has_copula(value: Any) -> bool:
    return isinstance(getattr(value, "record", None), JointRecord)


def _by_simulation(estimate: Any, other: Any, metric: str) -> float:
    # They load compiled loops, which other distances do without.
    from scheffe.pipeline.multivariate.distances import between_fits, from_law

    if metric not in _SIMULATED:
        raise InputError(
            f"With more than 3 columns or with text, `metric` is one of {', '.join(_SIMULATED)}."
        )
    if isinstance(other, Result) and (other.record.grouped or not isinstance(other.record, JointRecord)):
        raise InputError(
            "An estimate with a copula can be set beside a law, or beside another with a copula and no "
            "groups."
        )
    own = estimate.record.joint[None]
    found = (
        between_fits(own, derived.matched_joint(estimate.record, other.record).joint[None])
        if _has_copula(other)
        else from_law(own, other)
    )
    return found.hellinger if metric == "hellinger" else found.l1 if metric == "l1" else found.l1 / 2


def select(
    candidates: Sequence[Any] | Mapping[Any, Any],
    data: object,
    columns: Any = None,
    *,
    scheduler: str | None = None,
    **settings: Any,
) -> Selection:
    """Choose among estimates and frozen laws by the minimum-distance rule, in one pass over held-out rows.

    The winner's L1 error is at most three times the best candidate's, plus 4Δ, where Δ is how far the
    held-out rows' shares are from the truth on the sets where one candidate exceeds another.

    Parameters
    ----------
    candidates
        A list or a mapping of estimates, stores or frozen `scipy.stats` laws. An estimate has no groups, no
        text and at most 3 columns.
    data
        Rows that no candidate was fitted to, in any source that `fit` reads.
    columns
        The columns to read. By default, those of the first estimate.
    scheduler
        As for `fit`.
    **settings
        How to read the rows, such as `where` or `weight`, as for `fit`.

    Returns
    -------
    Selection
        It has the `winner`, its `index` or key, every candidate's `scores` on the L1 scale, of which the
        least wins, and the number of `rows` used.

    Examples
    --------
    >>> import numpy as np, scheffe
    >>> from scipy.stats import laplace, norm
    >>> rows = np.random.default_rng(0).normal(size=2000)
    >>> scheffe.select({"normal": norm(), "Laplace": laplace()}, rows).index
    'normal'
    """
    # `distance` is in this module too, and needs neither numba nor Dask.
    from scheffe.estimators.selection.cross_validation import Scoreboard
    from scheffe.pipeline.analysis.held_out import count_all, enclosing
    from scheffe.pipeline.execution import cluster

    keys = list(candidates) if isinstance(candidates, Mapping) else list(range(len(candidates)))
    if not keys:
        raise InputError("There are no candidates to choose from.")
    model, each = densities([candidates[key] for key in keys])
    axes = enclosing(each)
    with cluster.connected(scheduler):
        sums = count_all(data, checked(Reading, {"columns": columns, **settings}), model, axes)
    rows, weights, board = sums[0], weights_of(sums), Scoreboard()
    for density in each:
        board.add(
            regrid(density.mass, density.axes, axes, density.sloped and not density.rounded)
            - weights / weights.sum()
        )
    best = keys[int(np.argmin(board.scores))]
    scores = dict(zip(keys, board.scores, strict=True)) if isinstance(candidates, Mapping) else board.scores
    return Selection(candidates[best], best, scores, int(rows.sum()))


def densities(values: Sequence[Any]) -> tuple[Record | None, list[Density]]:
    """Estimates and laws as densities on the scales of the first estimate, which is returned too."""
    values = [load.open(value) if isinstance(value, str | os.PathLike) else value for value in values]
    if any(isinstance(value, Groups) for value in values):
        raise InputError('That result has groups. Take one of them, as in result["name"].')
    if any(map(_has_copula, values)):
        raise InputError(
            "That needs estimates on a grid, which have at most 3 columns and no text. Use `evaluate`."
        )
    results = {index: value.record for index, value in enumerate(values) if isinstance(value, Estimate)}
    model = next(iter(results.values()), None)
    found: dict[int, Density] = {}
    for index, own in results.items():
        own, first = derived.matched(model or own, own), model or own
        found[index] = aligned(
            own.fits[None], own.columns, first.columns, first.fits[None].density.axes
        ).density
    if model is not None and len(found) < len(values) and any(c.origin or c.temporal for c in model.columns):
        raise InputError("A law has no unit, so it can only be set beside an estimate of plain numbers.")
    for index, value in enumerate(values):
        if index not in found:
            found[index] = tabulate(value, list(found.values()))
    if any(hasattr(value, "pmf") for value in values):
        # A discrete law is about the values as recorded.
        found = {index: as_recorded(density) for index, density in found.items()}
    if len({len(density.axes) for density in found.values()}) > 1:
        raise InputError("These are not all distributions of the same number of columns.")
    return model, [found[index] for index in range(len(values))]
