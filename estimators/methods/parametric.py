"""The member of a SciPy family that is nearest to a histogram of the rows (Devroye 1987, §4.4).

Unlike maximum likelihood, it is hardly moved by rows that the family cannot explain.
"""

import warnings
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from scipy import optimize, stats

from scheffe.estimators.arrays import Floats
from scheffe.estimators.axis import Axis, distinct_edges, thinned
from scheffe.estimators.counting.gridded import counts_of
from scheffe.estimators.counting.outlasting import without_outlasting
from scheffe.estimators.density import Density
from scheffe.estimators.errors import InputError, suggest
from scheffe.estimators.methods.task import Draft, Task, only_atoms, with_atoms
from scheffe.estimators.selection.sample import Sample
from scheffe.estimators.selection.strata import free_sample
from scheffe.estimators.tabulate import law_edges, law_masses

COMMON = (
    "norm",
    "lognorm",
    "expon",
    "gamma",
    "weibull_min",
    "t",
    "logistic",
    "laplace",
    "gumbel_r",
    "lomax",
    "beta",
    "uniform",
)
"""The families tried when none is named."""
UNBIASED = "unbiased-normal"
_KOLMOGOROV = 1.63
"""A true law's cdf is further than this over √rows from the rows' in 1% of samples."""
_START_SHAPES = (0.5, 1.5, 5.0, 25.0, -0.3)
"""The starting values of each shape parameter. A family with three or more tries only the first three."""


@dataclass(frozen=True)
class _Member:
    """One fitted law of a SciPy family, with its distance from the rows."""

    family: Any
    shapes: Floats
    loc: float
    scale: float
    distance: float
    cost: float
    """BIC, with 4n times the squared Hellinger distance for the deviance."""


def parametric(task: Task) -> Draft:
    if task.options.family == UNBIASED:
        return _unbiased_normal(task)
    names = COMMON if task.options.family is None else [task.options.family]
    if not isinstance(getattr(stats, names[0], None), stats.rv_continuous):
        known = [name for name in dir(stats) if isinstance(getattr(stats, name), stats.rv_continuous)]
        raise InputError(
            f'"{names[0]}" is no continuous family of scipy.stats. {suggest(names[0], [*known, UNBIASED])}'
        )
    if names[0] == "vonmises":
        raise InputError('"vonmises" repeats along the whole line, so it is no density. Use "vonmises_line".')
    # The search crosses parameters that are not valid, or at which a cdf overflows.
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        return _draft(task, [getattr(stats, name) for name in names])


def _unbiased_normal(task: Task) -> Draft:
    """The estimate whose mean at each point is the density, for any normal law (Devroye 1987, Exercise 7.14).

    It is a symmetric beta law with the rows' mean and variance.
    """
    (mean, variance), n = task.group.moments[:2, 0, 0].tolist(), task.counts.equal_rows
    if n < 4 or not variance or task.group.lifetimes is not None or np.isfinite(task.bounds).any():
        raise InputError(
            f'"{UNBIASED}" needs 4 rows or more that are not all equal, with no bounds, censoring '
            "or truncation."
        )
    reach = np.sqrt((n - 1) * variance)
    law = stats.beta(n / 2 - 1, n / 2 - 1, mean - reach, 2 * reach)
    edges = distinct_edges(
        mean + min(reach, 9 * variance**0.5) * np.linspace(-1, 1, 257 if task.quick else 2049)
    )
    edges = np.union1d(edges, [min(task.counts.least[0], edges[0]), max(task.counts.greatest[0], edges[-1])])
    (column,), mass = task.columns, law_masses(law, edges)
    return Draft(
        Density((Axis.of(edges),), mass / mass.sum(), sloped=True),
        f"unbiased estimate of a normal density, mean {column.text(mean)}, deviation {variance**0.5:.6g}",
        {"family": UNBIASED, "loc": column.plain(mean), "scale": variance**0.5},
    )


def _draft(task: Task, families: list[Any]) -> Draft:
    (bounds,), metric = task.bounds, task.options.metric or "hellinger"
    group, beyond = without_outlasting(task.group)
    counts = counts_of(group, task.pool, task.counts.seed) if beyond.any() else task.counts
    if (sample := free_sample(counts, task.quick)) is None:
        return only_atoms(task.counts)
    target, (axis,) = _Target(sample, bounds), counts.grid.axes
    if beyond.any():
        target.censor(float(axis.upper[-1]), beyond[1] / (beyond[1] + counts.weights @ ~axis.atom))
        counts = replace(
            counts, sums=counts.sums + np.outer(beyond, np.arange(len(axis)) == axis.wide.argmax())
        )
    origin = bounds[0] if np.isfinite(bounds[0]) else 0.0
    members = [
        member
        for family in families
        for pinned in ([None, origin] if family.a == 0 and counts.least[0] >= origin else [None])
        if (member := target.nearest(family, pinned, metric)) is not None
    ]
    if not members:
        raise InputError(
            f'No member of the family "{families[0].name}" could be fitted to the rows. Try another.'
        )
    members.sort(key=lambda member: member.cost)
    best = members[0]
    law = best.family(*best.shapes, loc=best.loc, scale=best.scale)
    # A family with no formula for its quantiles has SciPy search for each one.
    searched = type(best.family)._ppf is stats.rv_continuous._ppf
    edges = law_edges(law, 128 if task.quick or searched else 2048)
    edges = np.concatenate([thinned(sample.edges[0], 512), edges])
    edges = distinct_edges(np.clip(edges, *bounds))
    names = [*(best.family.shapes or "").replace(",", " ").split(), "loc", "scale"]
    values = dict(zip(names, [*best.shapes.tolist(), best.loc, best.scale], strict=True))
    shown = {name: f"{value:.6g}" for name, value in values.items()}
    (column,) = task.columns
    if column.origin or column.kind in ("timestamp", "date"):
        values["loc"], shown["loc"] = column.plain(best.loc), column.text(best.loc)
    words = f"{best.family.name}({', '.join(f'{name}={text}' for name, text in shown.items())})"
    ranking: dict[str, float] = {}
    for member in members:
        ranking.setdefault(member.family.name, member.distance)
    return Draft(
        with_atoms(counts, edges, law_masses(law, edges), sloped=True),
        f"{words}, by least {'L1' if metric == 'l1' else 'Hellinger'} distance",
        {"family": best.family.name, **values},
        tuple(ranking.items())[:6],
        target.rejection(law, min(sample.rows, counts.effective_rows)),
    )


class _Target:
    """A histogram of the rows, fine enough for any parameter and coarse enough to be steady."""

    def __init__(self, sample: Sample, bounds: tuple[float, float]) -> None:
        bins = int(np.clip(2 * sample.rows**0.4, 4, 200))
        levels = np.sin(np.linspace(0, np.pi / 2, bins + 1)[1:-1]) ** 2
        levels = levels[np.minimum(levels, 1 - levels) * sample.rows >= min(5, sample.rows / 4)]
        self.rows, self.quartiles = sample.rows, sample.quantile(0, [0.25, 0.5, 0.75])
        # Outliers must not pass for a tail, so the gap before them needs bins of its own.
        far = self.quartiles[1] + np.ptp(self.quartiles) * np.outer([-1, 1], 2.0 ** np.arange(1, 5)).ravel()
        (edges,), (passed,) = sample.edges, sample.cumulative
        index = np.union1d(np.searchsorted(passed, levels), np.searchsorted(edges, far))
        index = index[(index > 0) & (index < len(edges) - 1)]
        self.edges = np.concatenate([bounds[:1], edges[index], bounds[1:]])
        self.mass = np.diff(passed[index], prepend=0, append=1).clip(0)

    def censor(self, end: float, share: float) -> None:
        """Add a last bin, for the share of the rows that is only known to be past an end."""
        self.edges, self.mass = np.insert(self.edges, -1, end), np.append(self.mass * (1 - share), share)

    def rejection(self, law: Any, rows: float) -> tuple[str, ...]:
        """A note, if Kolmogorov's test rejects a law."""
        cells = np.diff(law.cdf(self.edges))
        gap, noise = np.abs(np.cumsum(cells / cells.sum() - self.mass)).max(), _KOLMOGOROV / np.sqrt(rows)
        note = f"The rows reject the model: its cdf is {gap:.2g} from theirs, and chance gives {noise:.2g}."
        return (note,) if gap > noise else ()

    def nearest(self, family: Any, pinned: float | None, metric: str) -> _Member | None:
        """The member of a family that is nearest the histogram, or `None` if no start is valid.

        `pinned` fixes its location. The search starts from the best of several shapes, each with the location
        and scale that match the quartiles.
        """
        spread, count = self.quartiles[2] - self.quartiles[0], family.numargs

        def unpack(free: Floats) -> tuple[Floats, float, float]:
            loc = self.quartiles[1] + spread * free[-1] if pinned is None else pinned
            # On the way to a limiting law a shape runs off, to where SciPy is slow or wrong.
            return np.sinh(free[:count].clip(-12, 12)), float(loc), float(spread * np.exp(free[count]))

        def masses(free: Floats) -> Floats:
            shapes, loc, scale = unpack(free)
            cells = np.diff(family.cdf(self.edges, *shapes, loc=loc, scale=scale)).clip(0)
            return np.asarray(np.nan_to_num(cells / cells.sum()))

        def gaps(free: Floats) -> Floats:
            return np.asarray(np.sqrt(masses(free)) - np.sqrt(self.mass))

        starts = []
        for shapes in product(_START_SHAPES if count < 3 else _START_SHAPES[:3], repeat=count):
            first, median, third = family.ppf([0.25, 0.5, 0.75], *shapes)
            scale = spread / (third - first) if pinned is None else (self.quartiles[1] - pinned) / median
            location = [-median * scale / spread] if pinned is None else []
            starts.append(np.array([*np.arcsinh(shapes), np.log(scale / spread), *location]))
        starts = [start for start in starts if np.isfinite(start).all() and masses(start).any()]
        if not starts:
            return None
        free = optimize.least_squares(
            gaps, min(starts, key=lambda start: np.linalg.norm(gaps(start))), max_nfev=60
        ).x
        hellinger = distance = float(np.linalg.norm(gaps(free)))
        if metric == "l1":
            # With outliers the L1 minimum is flat, so the search for it starts from Hellinger's.
            simplex = free + np.vstack([np.zeros(len(free)), 0.05 * np.eye(len(free))])
            found = optimize.minimize(
                lambda free: np.abs(masses(free) - self.mass).sum() + (0 if masses(free).any() else 2),
                free,
                method="Nelder-Mead",
                options={"initial_simplex": simplex, "fatol": 1e-7},
            )
            free, distance = found.x, float(found.fun)
        return _Member(
            family, *unpack(free), distance, 4 * self.rows * hellinger**2 + len(free) * np.log(self.rows)
        )
