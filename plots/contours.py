"""Estimates of two columns."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from scheffe.estimators.arrays import Floats
from scheffe.estimators.density import Density
from scheffe.plots.curves import seen
from scheffe.plots.ruler import LEAST_ATOM, Ruler

SHARES = np.array([0.99, 0.95, 0.8, 0.5, 0.25])
"""The shares of the mass that the contours enclose, from the outermost in."""
COLOURS = colormaps["Blues"](np.linspace(0.2, 1, len(SHARES)))
"""The fill of each of those regions."""
_POINTS = 300
"""The points along each axis at which the density is drawn."""
OUTLINED = [1, 3]
"""Which of those contours are drawn when estimates are overlaid: 95% and 50%."""
_ROUNDING = 1e-9
"""Levels are lowered by this share, so that a flat stretch at a level falls inside its contour."""
_DOT_AREA = 200
"""The area of the largest dot, in square points."""


def draw_contours(
    ax: Axes, densities: Sequence[Density], rulers: Sequence[Ruler], legend: bool = True
) -> None:
    """Draw the smallest regions that hold given shares of the mass outside the atoms.

    They are filled for one estimate, and outlines for several. An atom of either column is a line.
    """
    for index, density in enumerate(densities):
        (x, y), height = seen(density.smooth, density, rulers, _POINTS)
        if not height.any():
            _draw_points(ax, density, rulers, f"C{index}")
        elif len(densities) > 1:
            ax.contour(
                x,
                y,
                height.T,
                np.unique(levels_of(height)[OUTLINED]),
                colors=f"C{index}",
                linewidths=[0.8, 1.8],
            )
        else:
            levels, first = np.unique(levels_of(height), return_index=True)
            colours = COLOURS[first]
            ax.contourf(x, y, height.T, [*levels, 2 * height.max()], colors=colours)
            keys = [
                Patch(color=c, label=f"{share:.0%}") for c, share in zip(colours, SHARES[first], strict=True)
            ][::-1]
            lines = _draw_atoms(ax, density, rulers)
            if legend:
                title = "share of the rows\noff the lines" if lines else "share of the rows"
                ax.legend(
                    handles=[*keys, *lines],
                    title=title,
                    loc="upper left",
                    bbox_to_anchor=(1, 1),
                    fontsize="small",
                    title_fontsize="small",
                    frameon=False,
                )
    rulers[0].label(ax, "x")
    rulers[1].label(ax, "y")


def levels_of(height: Floats) -> Floats:
    """The heights above which each of `SHARES` of the mass lies."""
    ordered = np.sort(height, axis=None)[::-1]
    return np.asarray(ordered[np.searchsorted(np.cumsum(ordered), SHARES * ordered.sum())] * (1 - _ROUNDING))


def _draw_atoms(ax: Axes, density: Density, rulers: Sequence[Ruler]) -> list[Artist]:
    lines: list[Artist] = []
    for j, (line, colour) in enumerate(((ax.axvline, "C3"), (ax.axhline, "C1"))):
        by_mass = sorted(density.atoms(j).items(), key=lambda atom: -atom[1])
        for (x, mass), dashes in zip(by_mass, ("-", "--", ":"), strict=False):
            if mass >= LEAST_ATOM:
                at, text = float(rulers[j].drawn(np.array(x))), rulers[j].atom_text(x, mass)
                lines.append(line(at, color=colour, linewidth=1, linestyle=dashes, label=text))
    return lines


def _draw_points(ax: Axes, density: Density, rulers: Sequence[Ruler], colour: str) -> None:
    """With no smooth part, each cell's probability is the area of a dot."""
    cells = np.nonzero(density.mass)
    x, y = (
        ruler.drawn(axis.centres[at]) for ruler, axis, at in zip(rulers, density.axes, cells, strict=True)
    )
    ax.scatter(x, y, _DOT_AREA * density.mass[cells] / density.mass.max(), color=colour, linewidths=0)
