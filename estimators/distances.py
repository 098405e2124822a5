"""Distances between two distributions on grids (Devroye 1987, §1.1 to §1.3)."""

import re

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.axis import Axis, merge_axes
from scheffe.estimators.density import Density
from scheffe.estimators.errors import InputError
from scheffe.estimators.masses import per_volume, regrid, tilts

METRICS = "l1, total-variation, l2 (or any other lp with p ≥ 1), linf, hellinger and kullback-leibler"
_SHORT = {"tv": "total-variation", "kl": "kullback-leibler", "l∞": "linf"}
_MOST_CELLS = 5e7
"""The most cells in the common grid of two densities."""


def common(first: Density, second: Density) -> tuple[tuple[Axis, ...], Floats, Floats]:
    """A grid on whose cells both densities are flat or linear, and their smooth masses and atoms on it."""
    if len(first.axes) != len(second.axes):
        raise InputError(
            f"One estimate has {len(first.axes)} column(s) and the other {len(second.axes)}. "
            "Take a marginal of the larger first."
        )
    axes = tuple(merge_axes(list(pair)) for pair in zip(first.axes, second.axes, strict=True))
    if np.prod([float(len(axis)) for axis in axes]) > _MOST_CELLS:
        raise InputError(f"The two grids together have over {_MOST_CELLS:,.0f} cells. Take marginals first.")
    one, other = (regrid(each.smooth, each.axes, axes, each.sloped) for each in (first, second))
    return axes, np.maximum(one, 0), np.maximum(other, 0)


def between(first: Density, second: Density, metric: str = "l1") -> float:
    """The distance between two densities in one of the `METRICS`. It is exact for step densities.

    Hellinger's is (∫(√f − √g)²)^½, and Kullback–Leibler's ∫f log(f/g) with f the first. Lp for p > 1 depends
    on the unit and has no meaning for atoms, so it is between the smooth parts.
    """
    name = metric.lower().replace("_", "-").replace(" ", "-")
    name = _SHORT.get(name, name)
    axes, p, q = common(first, second)
    if name in ("l1", "total-variation"):
        leans = [
            tilts(mass, axes) if each.sloped else [0.0] * len(axes)
            for each, mass in ((first, p), (second, q))
        ]
        lean, gaps = np.sqrt(sum((a - b) ** 2 for a, b in zip(*leans, strict=True))), np.abs(p - q)
        # Where the two cross within a cell, their difference is two triangles.
        crossed = lean / 4 + gaps * np.divide(gaps, lean, out=np.zeros_like(gaps), where=lean > 2 * gaps)
        return min(float(np.where(lean > 2 * gaps, crossed, gaps).sum()), 2.0) / (1 if name == "l1" else 2)
    if name == "hellinger":
        return float(np.linalg.norm((np.sqrt(p) - np.sqrt(q)).ravel()))
    if name == "kullback-leibler":
        with np.errstate(divide="ignore"):
            return max(float(p[p > 0] @ (np.log(p[p > 0]) - np.log(q[p > 0]))), 0.0)
    if not re.fullmatch(r"l(inf|[1-9]\d*(\.\d+)?)", name):
        raise InputError(f'There is no metric "{metric}". Choose from {METRICS}.')
    gaps = np.abs(p - q)[np.ix_(*(axis.wide for axis in axes))]
    heights = per_volume(gaps, [axis.widths[axis.wide] for axis in axes])
    top, power = float(heights.max(initial=0)), float(name[1:])
    if np.isinf(power) or not top:
        return top
    return float(top ** (1 - 1 / power) * np.sum(gaps * (heights / top) ** (power - 1)) ** (1 / power))
