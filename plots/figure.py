"""The arrangement of estimates in a figure: overlaid, or in panels."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scheffe.estimators.column import Column
from scheffe.estimators.errors import InputError, suggest
from scheffe.plots.contours import draw_contours
from scheffe.plots.curves import Series, add_legend, draw_densities, draw_probabilities
from scheffe.plots.ruler import TAIL, Ruler, choose_ruler

VIEWS = ("density", "cdf", "survival")
SCALES = ("auto", "linear", "log")
_MOST_OVERLAID = {1: 7, 2: 3}
"""For one column and for two or more, the most estimates that share a panel."""
_MOST_PANELS = 24
"""With more groups than this, only the largest are drawn."""
_HIDDEN_ROWS, _FEWEST_ROWS = 0.25, 10
"""A curve ends where a quarter of a row's probability is left, or a small sample's would be mostly its
extrapolated tails. A smaller sample than ten is cut as one of ten is."""
_LEAST_SHARED = 0.1
"""Panels share their axes only if every group spans more than this share of them."""


def arrange(
    target: Figure | Axes,
    series: Sequence[Series],
    columns: Sequence[Column],
    by: str | None = None,
    view: str = "density",
    scale: str = "auto",
) -> Any:
    """Draw some estimates of the same columns. Returns the axes, or an array of them.

    Of too many, the largest are drawn, and the title says so.
    """
    check_options(view, scale)
    if len(columns) > 1 and view != "density":
        raise InputError(f"The {view} view is for one column. Choose it with `marginal`, or --column.")
    if len(columns) > 2 and isinstance(target, Axes):
        raise InputError("More than two columns need several panels. Leave out `ax`, or take a `marginal`.")
    overlaid = _MOST_OVERLAID.get(len(columns), _MOST_OVERLAID[2])
    most = overlaid if isinstance(target, Axes) or len(columns) > 2 else _MOST_PANELS
    largest = sorted(np.argsort([-each.fit.counts.sum() for each in series], kind="stable")[:most])
    shown = [series[index] for index in largest]
    first = series[0].fit
    title = title_of(first.counts.sum(), first.error) if len(series) == 1 else f"by {by}" if by else ""
    if len(shown) < len(series):
        title += f": the {len(shown)} largest of {len(series):,} groups"
    if len(columns) > 1 and 1 < len(shown) <= overlaid:
        title += "\nthick outlines hold 50% of the rows off any atoms, and thin ones 95%"
    # Users' names are text, even with a "$" in them.
    with rc_context({"text.parse_math": False, "text.usetex": False}):
        if isinstance(target, Figure) and (len(shown) > overlaid or len(columns) > 2):
            target.suptitle(title, fontsize="medium")
            return _panels(target, shown, columns, view, scale)
        ax = target if isinstance(target, Axes) else target.add_subplot()
        _draw(ax, shown, _rulers(shown, columns, view, scale), view)
        ax.set_title(title, fontsize="medium")
        if len(shown) > 1:
            add_legend(ax, shown, by)
        return ax


def check_options(view: str, scale: str) -> None:
    """Refuse a view or a scale that does not exist."""
    for name, value, known in (("view", view, VIEWS), ("scale", scale, SCALES)):
        if value not in known:
            raise InputError(f'There is no {name} "{value}". {suggest(value, known)}')


def title_of(rows: int, error: float) -> str:
    """The title of a figure of one estimate."""
    return f"{rows:,} rows, L1 error about {error:.2g}"


def _rulers(series: Sequence[Series], columns: Sequence[Column], view: str, scale: str) -> list[Ruler]:
    rows, tail = max(int(each.fit.counts.sum()) for each in series), TAIL
    if view == "survival":
        tail = min(0.5 / rows, TAIL)
    elif len(columns) == 1:
        tail = max(_HIDDEN_ROWS / max(rows, _FEWEST_ROWS), TAIL)
    return [
        choose_ruler(column, [each.fit.density.marginal([j]) for each in series], scale, tail)
        for j, column in enumerate(columns)
    ]


def _draw(ax: Axes, series: Sequence[Series], rulers: Sequence[Ruler], view: str, alone: bool = True) -> None:
    if len(rulers) == 2:
        draw_contours(ax, [each.fit.density for each in series], rulers, legend=alone)
    elif view == "density":
        draw_densities(ax, series, rulers[0], scale=alone)
    else:
        draw_probabilities(ax, series, rulers[0], view == "survival")


def _panels(
    figure: Figure, series: Sequence[Series], columns: Sequence[Column], view: str, scale: str
) -> Any:
    """A panel for each group or, with more than two columns, for each pair of columns."""
    pairs = list(combinations(range(len(columns)), 2))
    count = len(pairs) if len(columns) > 2 else len(series)
    across = min(count, 4 if count > 9 else 3)
    down = -(-count // across)
    figure.set_size_inches(3.3 * across + 0.5, (2.3 if len(columns) == 1 else 3) * down + 0.6)
    axes = figure.subplots(down, across, squeeze=False).ravel()
    for ax in axes[count:]:
        ax.remove()
    rulers = _rulers(series, columns, view, scale)
    if len(columns) > 2:
        for ax, pair in zip(axes, pairs, strict=False):
            densities = [each.fit.density.marginal(pair) for each in series]
            draw_contours(ax, densities, [rulers[j] for j in pair], legend=ax is axes[across - 1])
        if len(series) > 1:
            add_legend(axes[0], series, None)
        return axes[:count]
    # One ruler for all makes the panels comparable, unless some group would be a mere spike on it.
    own = [_rulers([each], columns, view, scale) for each in series]
    share = min(
        np.ptp(common.forward(np.array([part.low, part.high])))
        / np.ptp(common.forward(np.array([common.low, common.high])))
        for parts in own
        for part, common in zip(parts, rulers, strict=True)
    )
    for index, (ax, each) in enumerate(zip(axes, series, strict=False)):
        keyed = len(columns) == 2 and index == across - 1
        _draw(ax, [each], rulers if share > _LEAST_SHARED else own[index], view, alone=keyed)
        ax.set_title(
            f"{each.name}\n{each.fit.counts.sum():,} rows, L1 error {each.fit.error:.2g}", fontsize="small"
        )
        if share > _LEAST_SHARED:
            ax.xaxis.label.set_visible(index >= count - across)
            ax.yaxis.label.set_visible(index % across == 0)
    for ax in figure.axes:
        ax.tick_params(labelsize="small")
        ax.xaxis.label.set_fontsize("small")
        ax.yaxis.label.set_fontsize("small")
    return axes[:count]
