"""A known law as masses on a grid, so that it can stand beside an estimate."""

import ast
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.axis import Axis, distinct_edges
from scheffe.estimators.density import Density
from scheffe.estimators.errors import InputError, suggest

_FAR = 1e150
"""A law's quantiles beyond ± this are left out of its edges."""
_TAIL_MASS = 1e-13
"""The mass in each tail of a law that its cells may leave out."""
_LAW_CELLS = 400_000
"""The cells that a law of several columns is tabulated on, unless the estimate's own are more."""
_MOST_ATOMS = 200_000
"""The widest range of whole numbers that is tabulated as a discrete law."""


def law_edges(law: Any, count: int = 8192) -> Floats:
    """Edges at a frozen law's quantiles, which crowd towards both ends and stop at `_TAIL_MASS`."""
    middle = np.sin(np.linspace(0, np.pi / 2, count + 1)[1:-1]) ** 2
    tail = np.geomspace(_TAIL_MASS, middle[count // 64], count // 8)
    with np.errstate(all="ignore"):
        edges = np.concatenate([law.support(), law.ppf(tail), law.ppf(middle), law.isf(tail)])
    if not (finite := edges[np.abs(edges) < _FAR]).size:
        raise InputError("That law has no finite quantiles. Check its parameters.")
    return distinct_edges(finite)


def law_masses(law: Any, edges: Floats) -> Floats:
    """A frozen law's mass between edges, from the nearer tail so that far cells keep their digits."""
    with np.errstate(all="ignore"):
        below = law.cdf(edges)
        return np.asarray(
            np.nan_to_num(np.where(below[:-1] < 0.5, np.diff(below), -np.diff(law.sf(edges)))).clip(0)
        )


def tabulate(law: Any, beside: Sequence[Density] = ()) -> Density:
    """A frozen SciPy law, on cells fine enough for itself and for the densities that it will meet."""
    if hasattr(law, "pmf") and hasattr(law, "ppf"):
        first, last = law.ppf(_TAIL_MASS), law.isf(_TAIL_MASS)
        if not last - first < _MOST_ATOMS:
            raise InputError(f"A discrete law may spread over {_MOST_ATOMS:,} values at most.")
        axis = Axis.of(np.empty(0), atoms=np.arange(first, last + 1))
        return Density((axis,), np.where(axis.atom, law.pmf(axis.lower), 0.0))
    others = [density.axes[0].edges for density in beside if len(density.axes) == 1]
    if hasattr(law, "ppf") and hasattr(law, "sf"):
        own = law_edges(law)
        edges = distinct_edges(own, np.concatenate([own[[0, -1]], *others]))
        return Density((Axis.of(edges),), law_masses(law, edges), sloped=True)
    if getattr(law, "dimension", None) == 1:
        points = law.points(np.sin(np.linspace(0, np.pi / 2, 2**15)) ** 2)
        edges = distinct_edges(np.concatenate([points[np.abs(points) < _FAR], *others]))
        return Density((Axis.of(edges),), np.diff(law.cdf(edges)).clip(0), sloped=True)
    if not hasattr(law, "pdf") or not beside:
        raise InputError(
            "Expected an estimate or a frozen scipy.stats law, such as norm(0, 1), "
            f"and got {type(law).__name__}."
        )
    return _from_pdf(law, beside[0])


def subdivided(edges: Floats, most: int) -> Floats:
    """Each cell cut into as many even parts as keep them within so many in all."""
    count = len(edges) - 1
    parts = max(most // max(count, 1), 1)
    return np.asarray(np.interp(np.arange(count * parts + 1) / parts, np.arange(count + 1), edges))


def as_recorded(density: Density) -> Density:
    """A density of one column of whole numbers as a discrete law. Any other stays as it is."""
    axis = density.axes[0]
    if len(density.axes) > 1 or not axis.integer or axis.upper[-1] - axis.lower[0] > _MOST_ATOMS:
        return density
    values = Axis.of(np.empty(0), atoms=np.arange(np.ceil(axis.lower[0]), np.floor(axis.upper[-1]) + 1))
    mass = np.zeros(len(values))
    mass[values.atom] = np.diff(density.cdf(values.lower[values.atom, None]), prepend=0)
    return Density((values,), mass)


def _from_pdf(law: Any, model: Density) -> Density:
    """A law of several columns, by Gauss's two-point rule on fine parts of an estimate's cells. What it holds
    beyond them goes into one more cell, where the estimate has nothing."""
    axes = [Axis.of(subdivided(axis.edges, int(_LAW_CELLS ** (1 / len(model.axes))))) for axis in model.axes]
    if (dimension := getattr(law, "dim", getattr(law, "dimension", len(axes)))) != len(axes):
        raise InputError(f"The estimate has {len(axes)} column(s) and the law {dimension}.")
    nodes = [
        (axis.centres[:, None] + axis.widths[:, None] * np.array([-1, 1]) / np.sqrt(12)).ravel()
        for axis in axes
    ]
    heights = np.array(
        [law.pdf(np.stack(np.meshgrid(x, *nodes[1:], indexing="ij"), -1)[0]) for x in nodes[0]]
    )
    heights = heights.reshape([size for axis in axes for size in (len(axis), 2)]).mean(
        axis=tuple(range(1, 2 * len(axes), 2))
    )
    mass = np.nan_to_num(heights * reduce(np.multiply.outer, [axis.widths for axis in axes]), posinf=0)
    mass = np.pad(mass / max(mass.sum(), 1), [(0, 1)] + [(0, 0)] * (len(axes) - 1))
    mass[-1] = max(1 - mass.sum(), 0) / mass[-1].size
    axes[0] = Axis.of(np.append(axes[0].edges, axes[0].edges[-1] + 1e6 * np.ptp(axes[0].edges)))
    return Density(tuple(axes), mass, sloped=True)


def parse_law(text: str) -> Any:
    """A test law by its name, or a frozen SciPy law written as in "gamma(3, scale=2)". Nothing is evaluated.

    >>> float(parse_law("gamma(3, scale=2)").mean())
    6.0
    """
    # These are slow to import, and only a law that is given by name needs them.
    from scipy import stats

    from scheffe.estimators import laws

    named = laws.LAWS
    if text in named:
        return named[text]
    families = [
        name
        for name in dir(stats)
        if isinstance(getattr(stats, name), stats.rv_continuous | stats.rv_discrete)
    ]
    families.append("multivariate_normal")
    name, _, rest = text.strip().removeprefix("scipy.").removeprefix("stats.").partition("(")
    if name not in families:
        raise InputError(f'There is no law "{name}". {suggest(name, [*families, *named])}')
    try:
        call: Any = ast.parse(f"law({rest or ')'}", mode="eval").body
        arguments = [ast.literal_eval(each) for each in call.args]
        law = getattr(stats, name)(
            *arguments, **{each.arg: ast.literal_eval(each.value) for each in call.keywords}
        )
        if not isinstance(call.func, ast.Name) or (hasattr(law, "support") and np.isnan(law.support()).any()):
            raise ValueError(text)
    except (SyntaxError, ValueError, TypeError, AttributeError):
        raise InputError(f'"{text}" is not a valid {name} law. Write one like "gamma(3, scale=2)".') from None
    return law
