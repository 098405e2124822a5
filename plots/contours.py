"""Estimates of two columns."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from scheffe.estimators.arrays import Floats
from scheffe.estimators.density import Density
from scheffe.plots.curves import seen
from scheffe.plots.ruler import Ruler

_SHARES = np.array([0.99, 0.95, 0.8, 0.5, 0.25])
_POINTS = 300


def draw_contours(
    ax: Axes, densities: Sequence[Density], rulers: Sequence[Ruler], legend: bool = True
) -> None:
    """The smallest regions that hold given shares of the smooth part: filled for one estimate, and as
    outlines for several. An atom of either column is a line."""
    for index, density in enumerate(densities):
        (x, y), height = seen(density.smooth, density, rulers, _POINTS)
        if not height.any():
            _draw_points(ax, density, rulers, f"C{index}")
        elif len(densities) > 1:
            ax.contour(
                x, y, height.T, np.unique(_levels(height)[[1, 3]]), colors=f"C{index}", linewidths=[0.8, 1.8]
            )
        else:
            levels, first = np.unique(_levels(height), return_index=True)
            colours = colormaps["Blues"](np.linspace(0.2, 1, len(_SHARES)))[first]
            ax.contourf(x, y, height.T, [*levels, 2 * height.max()], colors=colours)
            patches = [
                Patch(color=c, label=f"{share:.0%}") for c, share in zip(colours, _SHARES[first], strict=True)
            ]
            if legend:
                ax.legend(
                    handles=patches[::-1],
                    title="holds",
                    fontsize="small",
                    loc="upper left",
                    bbox_to_anchor=(1, 1),
                    frameon=False,
                )
            _draw_atoms(ax, density, rulers)
    rulers[0].label(ax, "x")
    rulers[1].label(ax, "y")


def _levels(height: Floats) -> Floats:
    ordered = np.sort(height, axis=None)[::-1]
    return np.asarray(ordered[np.searchsorted(np.cumsum(ordered), _SHARES * ordered.sum())] * (1 - 1e-9))


def _draw_atoms(ax: Axes, density: Density, rulers: Sequence[Ruler]) -> None:
    for j, line in enumerate((ax.axvline, ax.axhline)):
        heaviest = sorted(density.atoms(j).items(), key=lambda atom: -atom[1])[:3]
        for rank, (x, mass) in enumerate(each for each in heaviest if each[1] >= 0.002):
            at = float(rulers[j].drawn(np.array(x)))
            line(at, color="C3", linewidth=1)
            text = f" {100 * mass:.3g}% at {rulers[j].column.text(x)} "
            style = {"color": "C3", "fontsize": "small"}
            if j == 0:
                ax.text(at, 0.98 - 0.05 * rank, text, style, transform=ax.get_xaxis_transform(), va="top")
            else:
                ax.text(
                    1 - 0.2 * rank,
                    at,
                    text,
                    style,
                    transform=ax.get_yaxis_transform(),
                    ha="right",
                    va="bottom",
                )


def _draw_points(ax: Axes, density: Density, rulers: Sequence[Ruler], colour: str) -> None:
    """With no smooth part, each cell's probability is the area of a dot."""
    cells = np.nonzero(density.mass)
    x, y = (
        ruler.drawn(axis.centres[at]) for ruler, axis, at in zip(rulers, density.axes, cells, strict=True)
    )
    ax.scatter(x, y, 200 * density.mass[cells] / density.mass.max(), color=colour, linewidths=0)
