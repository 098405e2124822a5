"""Estimates of many columns, as a matrix: each column's own estimate, and each pair's draws below those."""

from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from scipy import ndimage

from scheffe.estimators.arrays import Floats
from scheffe.estimators.column import Column
from scheffe.estimators.fit import Fit
from scheffe.plots.contours import COLOURS, OUTLINED, SHARES, levels_of
from scheffe.plots.curves import Series, draw_densities
from scheffe.plots.ruler import Ruler, choose_ruler

_CELLS = 72
_BLUR = 1.3
"""In cells. It takes out the noise of the draws."""
_MOST_VALUES = 16
"""A column of whole numbers with no more than this in view has a cell for each."""
_MOST_TICKS = 8
_LEVEL_LETTERS = 14
"""Labels with more letters than this in all are turned upright."""
_INCHES = 1.3, 2.6, 8.5
"""A panel's least and greatest side, and what the matrix aims at."""
_TAIL = 2e-3


class Joint(NamedTuple):
    """One estimate to draw."""

    name: str
    draws: Floats
    """Of shape (columns, draws). A label is its place among those that are shown."""
    marginals: Sequence[Fit | Floats]
    """For text, the labels' shares."""


class _Side(NamedTuple):
    """How a column is laid along the panels. Text has no ruler."""

    ruler: Ruler | None
    edges: Floats
    discrete: bool

    @property
    def drawn(self) -> Floats:
        return self.edges if self.ruler is None else self.ruler.drawn(self.edges)


def _side(column: Column, own: Sequence[Fit | Floats], scale: str) -> _Side:
    if column.labels is not None:
        return _Side(None, np.linspace(-0.5, len(column.labels) - 0.5, len(column.labels) + 1), True)
    densities = [each.density for each in own if isinstance(each, Fit)]
    ruler = choose_ruler(column, densities, scale, _TAIL)
    if densities[0].axes[0].integer and ruler.scale == "linear" and ruler.high - ruler.low <= _MOST_VALUES:
        return _Side(ruler, np.arange(np.ceil(ruler.low), np.floor(ruler.high) + 2) - 0.5, True)
    return _Side(ruler, ruler.cells(_CELLS).edges, False)


def draw_matrix(
    figure: Figure, series: Sequence[Joint], columns: Sequence[Column], title: str, scale: str
) -> Any:
    """Returns the axes, as a square array with `None` above the diagonal."""
    d = len(columns)
    inches = float(np.clip(_INCHES[2] / d, *_INCHES[:2]))
    figure.set_size_inches(inches * d + 0.8, inches * d + 0.8)
    sides = [_side(column, [each.marginals[j] for each in series], scale) for j, column in enumerate(columns)]
    grid, axes = figure.add_gridspec(d, d), np.full((d, d), None)
    # Users' names are text, even with a "$" in them.
    with rc_context({"text.parse_math": False, "text.usetex": False}):
        for across, row in combinations_with_replacement(range(d), 2):
            ax = axes[row, across] = figure.add_subplot(grid[row, across])
            if row == across:
                _draw_alone(ax, series, row, sides[row])
            else:
                _draw_pair(ax, series, (across, row), (sides[across], sides[row]))
                _label(ax, "y", columns[row], sides[row], across == 0)
            _label(ax, "x", columns[across], sides[across], row == d - 1)
        figure.suptitle(title, fontsize="medium")
        _add_key(figure.add_subplot(grid[0, d - 1]), series)
    return axes


def _draw_alone(ax: Axes, series: Sequence[Joint], j: int, side: _Side) -> None:
    own = [(each.name, each.marginals[j]) for each in series]
    if side.ruler is not None:
        draw_densities(
            ax, [Series(name, fit) for name, fit in own if isinstance(fit, Fit)], side.ruler, scale=False
        )
    else:
        for k, (_, shares) in enumerate(own):
            ax.bar(
                side.edges[:-1] + 0.1 + 0.8 * (k + 0.5) / len(own),
                np.asarray(shares),
                0.8 / len(own),
                color=f"C{k}",
            )
    ax.yaxis.set_visible(False)
    ax.spines[["left", "top", "right"]].set_visible(False)


def _draw_pair(ax: Axes, series: Sequence[Joint], pair: tuple[int, int], sides: tuple[_Side, _Side]) -> None:
    """The smallest regions that hold given shares of the draws: filled for one estimate, outlines for
    several."""
    for k, each in enumerate(series):
        counts = np.histogramdd(each.draws[list(pair)].T, [own.edges for own in sides])[0]
        if not counts.any():
            continue
        height = ndimage.gaussian_filter(counts, [_BLUR * (not own.discrete) for own in sides])
        x, y = (_centres(own) for own in sides)
        # A label's cell is flat right across.
        height = np.repeat(np.repeat(height, len(x) // len(height), 0), len(y) // height.shape[1], 1).T
        if len(series) > 1:
            ax.contour(
                x, y, height, np.unique(levels_of(height)[OUTLINED]), colors=f"C{k}", linewidths=[0.6, 1.4]
            )
        else:
            levels, first = np.unique(levels_of(height), return_index=True)
            ax.contourf(x, y, height, [*levels, 2 * height.max()], colors=COLOURS[first])


def _centres(side: _Side) -> Floats:
    edges = side.drawn
    shares = np.array([0.01, 0.99] if side.discrete else [0.5])
    return np.asarray(edges[:-1, None] + np.diff(edges)[:, None] * shares).ravel()


def _label(ax: Axes, which: Any, column: Column, side: _Side, outer: bool) -> None:
    axis = getattr(ax, f"{which}axis")
    if side.ruler is not None:
        side.ruler.label(ax, which)
        axis.set_label_text(axis.get_label_text().replace(" (", "\n("))
        if side.ruler.scale != "linear":
            axis.set_ticks(axis.get_ticklocs()[:: -(-len(axis.get_ticklocs()) // 4) or 1])
        elif not column.temporal:
            axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], integer=column.kind == "integer"))
    else:
        labels = column.labels or ()
        axis.set_ticks(range(len(labels)), labels if len(labels) <= 2 * _MOST_TICKS else [""] * len(labels))
        axis.set_label_text(column.name)
    if side.discrete:
        getattr(ax, f"set_{which}lim")(side.drawn[[0, -1]])
    upright = which == "x" and (column.temporal or sum(map(len, column.labels or ())) > _LEVEL_LETTERS)
    axis.set_tick_params(
        labelsize="x-small" if len(side.edges) <= _MOST_TICKS + 1 or side.ruler else "xx-small",
        label1On=outer,
        rotation=90 * upright,
    )
    axis.offsetText.set_visible(False)
    axis.label.set(visible=outer, fontsize="small")


def _add_key(ax: Axes, series: Sequence[Joint]) -> None:
    if len(series) > 1:
        keys: list[Any] = [Line2D([], [], color=f"C{k}") for k in range(len(series))]
        names, title = [each.name for each in series], "outlines hold 50%\nand 95% of the rows"
    else:
        keys = [Patch(color=each) for each in COLOURS[::-1]]
        names, title = [f"{share:.0%}" for share in SHARES[::-1]], "share of the rows"
    ax.axis("off")
    ax.legend(
        keys, names, title=title, loc="upper right", fontsize="small", title_fontsize="small", frameon=False
    ).set_in_layout(False)
