"""A column's axis in a figure: its range, its scale and its ticks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import FixedLocator, FuncFormatter, Locator, MaxNLocator, MultipleLocator, NullLocator

from scheffe.estimators.arrays import Floats
from scheffe.estimators.axis import Axis, distinct_edges
from scheffe.estimators.column import Column
from scheffe.estimators.density import Density

_HEAVY = 20
"""A tail is heavy if the middle 99% of the rows span this many interquartile ranges, or half as many if
no value is negative, since a log scale then distorts less."""
_CLOCK = np.concatenate(
    [
        np.outer(10.0 ** np.arange(-9, 0), [1, 2, 5]).ravel(),
        np.outer([1, 60], [1, 2, 5, 10, 15, 30]).ravel(),
        3600 * np.array([1, 2, 3, 6, 12]),
        86400 * np.outer(10.0 ** np.arange(15), [1, 2, 5]).ravel(),
    ]
)
"""Round durations, in seconds."""
_DATES = np.array(["0500", "9500"], "M8[D]").astype(float)
"""Matplotlib's dates, and its ticks just past an axis, must lie in the years 1 to 9999."""
_YEAR = 365.2425
TAIL = 1e-3
"""The mass in each tail that a figure may leave out by default."""
LEAST_ATOM = 0.002
"""An atom with less mass does not widen an axis, and is not drawn."""
_FAR_ATOM = 20
"""Nor does one that is this many lengths of a linear axis away, such as 9999-12-31 for "never"."""
_NEAR_END = 0.25
"""An axis runs on to the end of the support if that adds less than this share of its length."""
_NEAR_ZERO = 5
"""Heavy tails get a log scale only if the median is within this many interquartile ranges of 0."""
_MOST_LOG_RATIO = 1e4
"""If the median is this many times the lowest value shown, a symmetric log scale replaces the plain one."""
_KNEE_DIVISOR = 100
"""With no negative values, the knee is half the larger of the 5th percentile and the median over this."""
_LEAST_KNEE = 1e-12
"""The knee is at least this share of the range, which limits the decades shown."""
_FIRST_TICK = 0.7
"""A symmetric log scale has no tick but 0 within this many knees of 0."""
_MOST_STRIDE = 200
"""Ticks are fewer than this many decades apart."""
_NARROW_INCHES = 4
"""A panel narrower than this gets fewer ticks."""
_LONG, _MOST_OFFSET = 1e4, 10
"""From the first up, ticks are written as 20k, if the axis is within the second of its lengths from 0."""
_MARGIN = 0.02
"""The space left at each end of an axis, as a share of its length."""
_TINY = 1e-300
"""Guards against the logarithm of zero."""


@dataclass(frozen=True)
class Ruler:
    """How a column is laid along an axis of a figure: the range shown, and a linear or logarithmic scale."""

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
            np.log10(np.maximum(x, _TINY)) if self.scale == "log" else np.arcsinh(x / self.knee) / np.log(10)
        )

    def inverse(self, u: Floats) -> Floats:
        """The column's values at some places along the ruler. It undoes `forward`."""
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
        """The end of a density axis's title, such as " per decade". It is empty for plain numbers."""
        if self.scale != "linear":
            return " per decade" if self.scale == "log" else " on this scale"
        return {"timestamp": " per second", "duration": " per second", "date": " per day"}.get(
            self.column.kind, ""
        )

    def label(self, ax: Axes, which: Literal["x", "y"]) -> None:
        """Set the scale, limits, ticks and title of the x or y axis."""
        axis, column = getattr(ax, f"{which}axis"), self.column
        name = (
            f"{column.name} − {column.origin}" if column.origin and column.kind == "integer" else column.name
        )
        narrow = is_narrow(ax)
        if self.scale != "linear":
            getattr(ax, f"set_{which}scale")("function", functions=(self.forward, self.inverse))
            axis.set_major_locator(FixedLocator(self._ticks(6 if narrow else 9)))
            axis.set_minor_locator(NullLocator())
            axis.set_major_formatter(FuncFormatter(lambda x, _: _short(x)))
            name += " (log scale)" if self.scale == "log" else " (symmetric log scale)"
        margin = np.diff(self.forward(np.array([self.low, self.high])))[0] * np.array([-_MARGIN, _MARGIN])
        limits = self.drawn(self.inverse(self.forward(np.array([self.low, self.high])) + margin))
        if column.kind in ("timestamp", "date") and not _DATES[0] < limits[0] < limits[1] < _DATES[1]:
            axis.set_major_locator(FixedLocator(list(ticks := _calendar_ticks(limits, 3 if narrow else 6))))
            axis.set_major_formatter(FuncFormatter(lambda day, _: ticks.get(day, "")))
        elif column.kind in ("timestamp", "date"):
            zone = getattr(column.decode(np.zeros(1))[0], "tzinfo", None)
            locator = AutoDateLocator(zone, minticks=2 if narrow else 3, maxticks=5 if narrow else 8)
            axis.set_major_locator(locator)
            axis.set_major_formatter(ConciseDateFormatter(locator, zone))
        elif column.kind == "duration":
            axis.set_major_formatter(FuncFormatter(lambda x, _: column.text(x)))
            axis.set_major_locator(self._clock_ticks(3 if narrow else 7))
        elif self.scale == "linear":
            if narrow:
                axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
            if _LONG <= max(-self.low, self.high) < _MOST_OFFSET * (self.high - self.low):
                axis.set_major_formatter(FuncFormatter(lambda x, _: _short(x)))
        getattr(ax, f"set_{which}lim")(limits)
        axis.set_label_text(name)

    def marks(self, most: int) -> dict[float, str]:
        """Round values along it with their text, for a drawing that is not Matplotlib's."""
        column = self.column
        if column.kind in ("timestamp", "date") or column.origin:
            # To the minute or, if the ruler spans many days, to the day.
            length = 10 if self.high - self.low > 10 * 86400 else 16 if self.high - self.low > 600 else 23
            return {
                x: column.text(round(x))[: length if column.temporal else None] for x in (self.low, self.high)
            }
        if column.kind == "duration":
            values = self._clock_ticks(most - 2).tick_values(self.low, self.high)
            return {float(x): column.text(x) for x in values if self.shows(x)}
        if self.scale != "linear":
            return {x: _short(x) for x in self._ticks(most)}
        locator = MaxNLocator(most - 1, steps=[1, 2, 5, 10], integer=column.kind == "integer")
        values = [float(x) + 0.0 for x in locator.tick_values(self.low, self.high) if self.shows(x)]
        short = {x: _short(x) for x in values}
        return short if len(set(short.values())) == len(short) else {x: f"{x:.15g}" for x in values[::2]}

    def atom_text(self, x: float, mass: float) -> str:
        """An atom's entry in a legend, such as "12% at 0"."""
        return f"{100 * mass:.3g}% at {self.column.text(x)}{'' if self.shows(x) else ', off the axis'}"

    def shows(self, x: float) -> bool:
        return self.low <= x <= self.high

    def _clock_ticks(self, most: int) -> Locator:
        if self.scale == "linear":
            return MultipleLocator(_CLOCK[np.searchsorted(_CLOCK, (self.high - self.low) / most)])
        marks = np.concatenate([-_CLOCK[::-1], [0], _CLOCK])
        wanted = self.forward(self.cells(most).edges)
        return FixedLocator(
            np.unique(marks[np.abs(self.forward(marks) - wanted[:, None]).argmin(1)]).tolist()
        )

    def _ticks(self, most: int) -> list[float]:
        start = self.low if self.scale == "log" else self.knee * _FIRST_TICK
        decades = np.arange(np.floor(np.log10(start)), np.log10(max(self.high, -self.low)) + 1)
        for steps, stride in (
            ((1, 2, 5), 1),
            ((1, 3), 1),
            *(((1,), stride) for stride in range(1, _MOST_STRIDE)),
        ):
            sizes = np.outer(10 ** decades[::stride], steps).ravel()
            ticks = np.concatenate([-sizes[sizes >= start], [0], sizes[sizes >= start]])
            ticks = ticks[(ticks >= self.low) & (ticks <= self.high)]
            if len(ticks) <= most:
                break
        return sorted(ticks.tolist())


def is_narrow(ax: Axes) -> bool:
    """Whether a panel has room for only a few ticks."""
    return bool(ax.bbox.width < _NARROW_INCHES * ax.figure.dpi)


def _calendar_ticks(limits: Floats, most: int) -> dict[float, str]:
    """Round years, or whole days if the axis is short: their text, by days since 1970."""
    locator = MaxNLocator(most, integer=True)
    if np.ptp(limits) < most * _YEAR:
        return {day: str(np.datetime64(int(day), "D")) for day in locator.tick_values(*limits)}
    years = [int(year) for year in locator.tick_values(*(limits / _YEAR + 1970))]
    return {float(np.datetime64(year - 1970, "Y").astype("M8[D]").astype(int)): str(year) for year in years}


def _short(x: float) -> str:
    """A round number in few letters, such as 20k."""
    for size, letter in ((1e6, "M"), (1e3, "k")):
        if size <= abs(x) < 1e3 * size:
            return f"{x / size:g}{letter}"
    return f"{x:g}".replace("e+0", "e").replace("e+", "e").replace("e-0", "e-")


def choose_ruler(
    column: Column, densities: Sequence[Density], scale: str = "auto", tail: float = TAIL
) -> Ruler:
    """A ruler that shows all but the given tails of some one-column densities, and their atoms."""
    levels = np.array([0, tail, 0.005, 0.05, 0.25, 0.5, 0.75, 0.95, 0.995, 1 - tail, 1])
    parts = [part for density in densities if (part := density.without_atoms()) is not None]
    atoms = [
        x for density in densities for x, mass in density.atoms().items() if mass >= LEAST_ATOM or not parts
    ]
    table = np.array([part.quantile(levels) for part in parts] or [np.quantile(atoms, levels)])
    least, greatest = table[:, 0].min(), table[:, -1].max()
    _, low, near_low, fifth, first, median, third, _, near_high, high, _ = np.median(table, axis=0)
    # Every estimate's body is shown, but one small group's far tail must not squeeze all the others.
    body = (1, -2) if len(table) <= 2 or tail < TAIL else (3, -4)
    low, high = min(low, table[:, body[0]].min()), max(high, table[:, body[1]].max())
    spread = third - first
    heavy = near_high - near_low > (_HEAVY / 2 if least >= 0 else _HEAVY) * spread > 0
    logarithmic = scale == "log" or (scale == "auto" and heavy and abs(median) < _NEAR_ZERO * spread)
    if logarithmic and column.kind not in ("timestamp", "date") and spread > 0:
        start = min([low, *atoms])
        if start > 0 and median < _MOST_LOG_RATIO * start:
            return Ruler(column, least if least > start / 2 else start, max([high, *atoms]), "log")
        knee = (
            max(fifth, median / _KNEE_DIVISOR) / 2
            if start >= 0
            else min(spread, abs(median) + spread / 4) / 2
        )
        return Ruler(column, start, max([high, *atoms]), "symlog", max(knee, (high - start) * _LEAST_KNEE))
    if heavy:
        low, high = max(low, first - 2 * _HEAVY * spread), min(high, third + 2 * _HEAVY * spread)
    span = high - low
    low, high = (
        least if low - least < span * _NEAR_END else low,
        greatest if greatest - high < span * _NEAR_END else high,
    )
    near = [x for x in atoms if not parts or low - _FAR_ATOM * span <= x <= high + _FAR_ATOM * span]
    low, high = min([low, *near]), max([high, *near])
    pad = max(abs(low) / 10, 1.0) if low == high else 0.0
    return Ruler(column, float(low - pad), float(high + pad))
