"""Estimates of one column."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator
from scipy import ndimage

from scheffe.estimators.arrays import Floats
from scheffe.estimators.axis import along
from scheffe.estimators.density import Density
from scheffe.estimators.fit import Fit
from scheffe.estimators.masses import regrid
from scheffe.plots.ruler import LEAST_ATOM, Ruler, is_narrow

_POINTS = 600
"""The points at which a density is drawn."""
_MOST_BARS = 32
"""An integer column with a range of at most this is drawn as bars."""
_LEAST_SPAN = _POINTS // 4
"""A narrower curve keeps its end points, since they are a large part of it."""
_MOST_BANDS = 3
"""With more curves than this, none gets an error band."""
_MARKERS = "osD^v"
"""The markers of the largest atoms, which are the ones named in the legend."""
_CDF_POINTS = 4 * _POINTS
"""The points at which a cdf is drawn. With more, its jumps look upright."""
_BAND_SIGMAS = 2
"""The standard errors that a band spans on each side of its curve."""
_NEEDLE = 21
"""A peak of the band that is under half so many points wide, and taller than the curve, is the bootstrap's
own noise."""
_HEADROOM = 1.05
"""The density axis ends at this many times the highest point."""
_MOST_HEIGHT = 10
"""The density axis ends at no more than this many times the median curve's top."""
_ATOM_HEADROOM = 1.1
"""The atoms' axis ends at this many times the largest atom."""
_LEAST_ATOM_AXIS = 0.05
"""The atoms' axis reaches at least this probability."""
_BAR_WIDTH = 0.8
"""The share of the space between two integers that their bars fill."""


class Series(NamedTuple):
    """An estimate to draw, and its name in the legend."""

    name: str
    fit: Fit


def seen(mass: Floats, density: Density, rulers: Sequence[Ruler], count: int) -> tuple[list[Floats], Floats]:
    """Resample masses on a density's cells to about `count` points along each ruler, leaving out atoms.

    Returns the points' coordinates along each ruler, and the heights there per unit of the rulers' scales.
    """
    axes = [ruler.cells(count) for ruler in rulers]
    for j, axis in enumerate(density.axes):
        mass = mass * along(axis.wide.astype(float), j, mass.ndim)
    mass = regrid(mass, density.axes, axes, density.sloped)
    for j, (ruler, axis) in enumerate(zip(rulers, axes, strict=True)):
        mass = mass / along(np.diff(ruler.forward(axis.edges)), j, mass.ndim)
    return [ruler.drawn(axis.centres) for ruler, axis in zip(rulers, axes, strict=True)], mass


def draw_densities(ax: Axes, series: Sequence[Series], ruler: Ruler, scale: bool = True) -> None:
    """Curves with a band of two standard errors, and atoms as stems. A few integers are bars instead.

    `scale` is whether the stems get an axis of their own.
    """
    densities = [each.fit.density for each in series]
    ruler.label(ax, "x")
    if (
        all(d.axes[0].integer for d in densities)
        and ruler.scale == "linear"
        and ruler.high - ruler.low <= _MOST_BARS
    ):
        _draw_bars(ax, densities, ruler)
        _draw_atoms(ax, densities, ruler, scale, far_only=True)
        return
    tops = []
    for index, (_, fit) in enumerate(series):
        (x,), height = seen(fit.density.smooth, fit.density, [ruler], _POINTS)
        if not height.any():
            continue
        held = _support(height)
        ax.plot(x[held], height[held], color=f"C{index}", linewidth=1.5)
        if fit.noise is not None and len(series) <= _MOST_BANDS:
            band = _BAND_SIGMAS * seen(fit.noise, fit.density, [ruler], _POINTS)[1]
            band = np.minimum(band, np.maximum(ndimage.median_filter(band, _NEEDLE), height))
            low, height = np.maximum(height - band, 0), height + band
            ax.fill_between(x, low, height, color=f"C{index}", alpha=0.2, lw=0)
        tops.append(_HEADROOM * height.max())
    # A group that is one spike runs off the top, or it would flatten all the others.
    ax.set_ylim(0, min(max(tops), _MOST_HEIGHT * np.median(tops)) if tops else 1)
    ax.set_ylabel(f"density{ruler.unit}")
    ax.yaxis.set_visible(bool(tops))
    _draw_atoms(ax, densities, ruler, scale)


def _support(height: Floats) -> slice:
    """The points to draw. A sharp edge fills only a part of its cell, which would make a hook."""
    first, last = np.flatnonzero(height)[[0, -1]].tolist()
    if last - first < _LEAST_SPAN:
        return slice(first, last + 1)
    return slice(first + int(height[first] < height[first + 1]), last + int(height[last] >= height[last - 1]))


def _draw_bars(ax: Axes, densities: Sequence[Density], ruler: Ruler) -> None:
    values = np.arange(np.ceil(ruler.low), np.floor(ruler.high) + 1)
    unit = np.diff(ruler.drawn(np.array([0.0, 1.0])))[0]
    width = _BAR_WIDTH * unit / len(densities)
    for index, density in enumerate(densities):
        shares = density.cdf(values[:, None]) - density.cdf(values[:, None] - 1)
        ax.bar(
            ruler.drawn(values) + (index + 0.5) * width - _BAR_WIDTH / 2 * unit,
            shares,
            width,
            color=f"C{index}",
        )
    ax.set_xlim(*ruler.drawn(values[[0, -1]] + [-0.7, 0.7]))
    if not ruler.column.temporal:
        ax.xaxis.set_major_locator(MaxNLocator(6 if is_narrow(ax) else 12, integer=True, min_n_ticks=1))
    ax.set_ylabel("probability")


def _draw_atoms(
    ax: Axes, densities: Sequence[Density], ruler: Ruler, scale: bool, far_only: bool = False
) -> None:
    """Draw atoms as stems. With one estimate, the largest are named in a legend. One that is too small to
    see is left out."""
    atoms = [
        (mass, x, index)
        for index, density in enumerate(densities)
        for x, mass in density.atoms().items()
        if mass >= LEAST_ATOM and not (far_only and ruler.shows(x))
    ]
    if not atoms:
        return
    # A rare atom must not look as tall as a common one.
    stretch = ax.get_ylim()[1] / max(_ATOM_HEADROOM * max(atoms)[0], _LEAST_ATOM_AXIS)
    stems = []
    for rank, (mass, x, index) in enumerate(sorted(atoms, reverse=True)):
        alone = len(densities) == 1
        stems += ax.plot(
            ruler.drawn(np.array([x, x])) if ruler.shows(x) else [np.nan] * 2,
            [0, mass * stretch],
            color="C3" if alone else f"C{index}",
            linewidth=1.2,
            marker=_MARKERS[rank] if alone and rank < len(_MARKERS) else ".",
            markevery=[1],
            markersize=5,
            clip_on=False,
            label=ruler.atom_text(x, mass),
        )
    if len(densities) == 1:
        ax.legend(handles=stems[: len(_MARKERS)], fontsize="small", handlelength=0.8)
    if scale and any(ruler.shows(x) for _, x, _ in atoms):
        right = ax.secondary_yaxis(
            "right", functions=(partial(np.multiply, 1 / stretch), partial(np.multiply, stretch))
        )
        right.yaxis.set_major_formatter(FuncFormatter(lambda p, _: f"{100 * p:g}%"))
        right.set_ylabel("probability of an atom")


def draw_probabilities(ax: Axes, series: Sequence[Series], ruler: Ruler, survival: bool) -> None:
    """The cdf, or the chance of exceeding each value on a log scale, down to the last row."""
    x = ruler.cells(_CDF_POINTS).edges
    for index, (_, fit) in enumerate(series):
        shares = fit.density.sf(x[:, None]) if survival else fit.density.cdf(x[:, None])
        ax.plot(
            ruler.drawn(x), np.where(shares > 0, shares, np.nan) if survival else shares, color=f"C{index}"
        )
    ruler.label(ax, "x")
    ax.set_ylabel("chance of a greater value" if survival else "chance of this value or less")
    ax.grid(alpha=0.3)
    if survival:
        ax.set_yscale("log")
        ax.set_ylim(0.5 / max(int(each.fit.counts.sum()) for each in series), 1.3)


def add_legend(ax: Axes, series: Sequence[Series], title: str | None) -> None:
    """Add a legend that gives each series its colour."""
    handles = [Line2D([], [], color=f"C{index}") for index in range(len(series))]
    legend = ax.legend(handles, ["-"] * len(series), title=title, frameon=False, fontsize="small")
    # Given at the start, a name that begins with "_" would be left out.
    for text, each in zip(legend.get_texts(), series, strict=True):
        text.set_text(each.name)
