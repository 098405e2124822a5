"""The shares of a column of text."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

_BAND = 0.8
"""The share of the space between two labels that their bars fill."""


class Bars(NamedTuple):
    """Some labels' shares, and their name in the legend."""

    name: str
    shares: Mapping[str, float]


def draw_bars(ax: Axes, series: Sequence[Bars], labels: Mapping[str, str]) -> None:
    """A bar for each of some labels, which come with their captions, and one for all the others."""
    height = _BAND / len(series)
    table = np.array([[each.shares.get(label, 0.0) for label in labels] for each in series]).reshape(
        len(series), -1
    )
    rest, captions = (1 - table.sum(axis=1)).round(12), list(labels.values())
    if rest.any():
        table, captions = (
            np.column_stack([table, rest]),
            [*captions, "(all others)" if labels else "(no value is kept)"],
        )
    # Users' labels are text, even with a "$" in them.
    with rc_context({"text.parse_math": False, "text.usetex": False}):
        places = np.arange(len(captions))
        drawn = [ax.barh(places + (k + 0.5) * height - _BAND / 2, own, height) for k, own in enumerate(table)]
        ax.set_yticks(places, captions)
        ax.set_ylim(len(captions) - 0.5, -0.5)
        ax.xaxis.set_major_formatter(PercentFormatter(1))
        ax.set_xlabel("share of the rows")
        ax.spines[["top", "right"]].set_visible(False)
        if len(series) > 1:
            ax.legend(drawn, [each.name for each in series], fontsize="small", frameon=False)
