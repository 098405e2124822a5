"""A column's axis in a figure: its range, its scale and its ticks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import FixedLocator, FuncFormatter, NullLocator

from scheffe.estimators.arrays import Floats
from scheffe.estimators.axis import Axis, distinct_edges
from scheffe.estimators.column import Column
from scheffe.estimators.density import Density

_HEAVY = 20
"""A tail is heavy if the middle 99% of the rows span this many interquartile ranges."""


@dataclass(frozen=True)
class Ruler:
    column: Column
    low: float
    high: float
    scale: Literal["linear", "log", "symlog"] = "linear"
    knee: float = 1.0
    """Where a symmetric-log scale turns from linear to logarithmic."""

    def forward(self, x: Floats) -> Floats:
        """The place along the ruler: in the column's unit, or in decades."""
        if self.scale == "linear":
            return x
        return (
            np.log10(np.maximum(x, 1e-300)) if self.scale == "log" else np.arcsinh(x / self.knee) / np.log(10)
        )

    def inverse(self, u: Floats) -> Floats:
        if self.scale == "linear":
            return u
        return 10.0**u if self.scale == "log" else self.knee * np.sinh(u * np.log(10))

    def cells(self, count: int) -> Axis:
        """Cells that look equally wide."""
        ends = self.forward(np.array([self.low, self.high]))
        return Axis.of(distinct_edges(self.inverse(np.linspace(ends[0], ends[1], count + 1))))

    def drawn(self, x: Floats) -> Floats:
        """The coordinates that Matplotlib takes: for times, days since 1970."""
        return (x + self.column.origin) / 86400 if self.column.kind == "timestamp" else x

    @property
    def unit(self) -> str:
        """What a density along this ruler is per."""
        if self.scale != "linear":
            return " per decade" if self.scale == "log" else " on this scale"
        return {"timestamp": " per second", "duration": " per second", "date": " per day"}.get(
            self.column.kind, ""
        )

    def label(self, ax: Axes, which: Literal["x", "y"]) -> None:
        axis, column = getattr(ax, f"{which}axis"), self.column
        name = (
            f"{column.name} − {column.origin}" if column.origin and column.kind == "integer" else column.name
        )
        if self.scale != "linear":
            getattr(ax, f"set_{which}scale")("function", functions=(self.forward, self.inverse))
            axis.set_major_locator(FixedLocator(self._ticks(4 if ax.bbox.width < 350 else 9)))
            axis.set_minor_locator(NullLocator())
            axis.set_major_formatter(
                FuncFormatter(lambda x, _: f"{x:,.0f}" if 1 <= abs(x) < 1e7 else f"{x:g}")
            )
            name += " (log scale)" if self.scale == "log" else " (symmetric log scale)"
        if column.kind in ("timestamp", "date"):
            zone = getattr(column.decode(np.zeros(1))[0], "tzinfo", None)
            locator = AutoDateLocator(zone, minticks=3, maxticks=8)
            axis.set_major_locator(locator)
            axis.set_major_formatter(ConciseDateFormatter(locator, zone))
        elif column.kind == "duration":
            axis.set_major_formatter(FuncFormatter(lambda x, _: column.text(x)))
        margin = np.diff(self.forward(np.array([self.low, self.high])))[0] * np.array([-0.02, 0.02])
        getattr(ax, f"set_{which}lim")(
            self.drawn(self.inverse(self.forward(np.array([self.low, self.high])) + margin))
        )
        axis.set_label_text(name)

    def _ticks(self, most: int) -> list[float]:
        start = self.low if self.scale == "log" else self.knee * 0.7
        decades = np.arange(np.floor(np.log10(start)), np.log10(max(self.high, -self.low)) + 1)
        for steps, stride in (((1, 2, 5), 1), ((1, 3), 1), *(((1,), stride) for stride in range(1, 200))):
            sizes = np.outer(10 ** decades[::stride], steps).ravel()
            ticks = np.concatenate([-sizes[sizes >= start], [0], sizes[sizes >= start]])
            ticks = ticks[(ticks >= self.low) & (ticks <= self.high)]
            if len(ticks) <= most:
                break
        return sorted(ticks.tolist())


def choose_ruler(
    column: Column, densities: Sequence[Density], scale: str = "auto", tail: float = 1e-3
) -> Ruler:
    """A ruler that shows all but the given tails of some one-column densities, and their atoms."""
    levels = np.array([0, tail, 0.005, 0.25, 0.5, 0.75, 0.995, 1 - tail, 1])
    parts = [part for density in densities if (part := density.without_atoms()) is not None]
    atoms = [x for density in densities for x, mass in density.atoms().items() if mass >= 0.002 or not parts]
    table = np.array([part.quantile(levels) for part in parts] or [np.quantile(atoms, levels)])
    least, low, near_low = table[:, :3].min(axis=0)
    first, median, third = np.median(table[:, 3:6], axis=0)
    near_high, high, greatest = table[:, 6:].max(axis=0)
    spread = third - first
    heavy = near_high - near_low > _HEAVY * spread > 0
    logarithmic = scale == "log" or (scale == "auto" and heavy and abs(median) < 5 * spread)
    if logarithmic and column.kind not in ("timestamp", "date") and spread > 0:
        start = min([low, *atoms])
        if start > 0 and median < 1e4 * start:
            return Ruler(column, least if least > start / 2 else start, max([high, *atoms]), "log")
        knee = min(spread, abs(median) + spread / 4) / 2
        return Ruler(column, start, max([high, *atoms]), "symlog", max(knee, (high - start) * 1e-12))
    if heavy:
        low, high = max(low, first - 2 * _HEAVY * spread), min(high, third + 2 * _HEAVY * spread)
    span = high - low
    low, high = least if low - least < span / 4 else low, greatest if greatest - high < span / 4 else high
    low, high = min([low, *atoms]), max([high, *atoms])
    pad = max(abs(low) / 10, 1.0) * (low == high)
    return Ruler(column, float(low - pad), float(high + pad))
