"""What a page shows of one column of one group: its drawings and its figures, beside the baseline's."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from scheffe.estimators.alignment import aligned
from scheffe.estimators.arrays import Floats
from scheffe.estimators.column import Column
from scheffe.estimators.counting.rows import REASONS
from scheffe.estimators.density import Density
from scheffe.estimators.evidence import categories
from scheffe.estimators.profiles.categories import CategoryTally
from scheffe.pipeline.analysis.comparison import Comparison
from scheffe.pipeline.analysis.differences import counted_cells
from scheffe.pipeline.display.summary import text_notes
from scheffe.pipeline.display.text import percent
from scheffe.pipeline.pages import charts
from scheffe.pipeline.pages.charts import SIDES, Bars, Chart
from scheffe.pipeline.pages.slices import Slice
from scheffe.storage.record import Record

_MOST_BARS = 8
_MOST_VALUES = 12
"""A column of numbers with no more values is drawn as bars."""
_QUANTILES = {"p1": 0.01, "median": 0.5, "p90": 0.9, "p99": 0.99, "p99.9": 0.999}
_OF_TIMES = ("p1", "median", "p99")
_FOLLOWED = {"p99": 0.99, "p90": 0.9, "median": 0.5}
"""The quantiles that are shown over time. Text has as many of its commonest labels."""
_DIGITS = 4
_PLAIN = Column("")


class Moment(NamedTuple):
    """One day's figures."""

    values: Floats
    distance: float
    noise: float
    missing: float


@dataclass
class Panel:
    """The drawings and figures of one column of one group."""

    column: str
    group: str | None
    title: str
    now: Slice | None
    drawings: list[Chart | Bars]
    figures: dict[str, dict[str, str]]
    """The text of each figure, by its name and then by side."""
    notes: Sequence[str]
    history: list[Moment] = field(default_factory=list)

    def follow(self, day: Slice | None, reference: Slice | None) -> None:
        """Add a day to its history, with the distance from the baseline or from the day before."""
        values = np.full(len(_FOLLOWED), np.nan)
        if day is not None and self.now is not None and day.scale == self.now.scale:
            if day.numbers:
                levels = np.array(list(_FOLLOWED.values()))
                origin = float(day.numbers.columns[0].origin)
                values = day.numbers.fits[None].density.quantile(levels) + origin
            elif day.text and self.now.text:
                shares, labels = day.text.shares(0), self.now.text.shares(0, len(_FOLLOWED))
                values[: len(labels)] = [100 * shares.get(label, 0.0) for label in labels]
        distance = reference.distance(day) if day and reference else (np.nan, np.nan)
        self.history.append(Moment(values, *distance, 100 * day.left_out(0) if day else np.nan))

    def over_time(self, days: Sequence[str], reference: str) -> Iterator[Chart | None]:
        """The charts of its history, with `None` for one that has no values."""
        values, distance, noise, missing = map(np.array, zip(*self.history, strict=True))
        now = self.now
        if (
            now
            and now.numbers
            and now.scale not in ("timestamp", "date")
            and not now.numbers.columns[0].origin
        ):
            series = {f"series{k}": (name, values[:, k]) for k, name in enumerate(_FOLLOWED)}
            yield charts.series_chart("Quantiles over time", days, series, now.numbers.columns[0])
        elif now and now.text and (labels := now.text.shares(0, len(_FOLLOWED))):
            series = {f"series{k}": (label, values[:, k]) for k, label in enumerate(labels)}
            yield charts.series_chart(
                "Commonest labels over time, in %", days, series, _PLAIN, from_zero=True
            )
        if not (now and now.text and now.text.identifier):
            series = {"before dashed": ("noise alone", noise), "now": ("distance", distance)}
            yield charts.series_chart(f"L1 distance from {reference}", days, series, _PLAIN, from_zero=True)
        if np.any(missing > 0):
            yield charts.series_chart(
                "Missing over time, in %", days, {"now": ("", missing)}, _PLAIN, from_zero=True
            )


def panel_of(
    column: str,
    group: str | None,
    title: str,
    before: Slice | None,
    now: Slice | None,
    found: Comparison | None,
) -> Panel:
    """The panel for a column and group, from its slice on each side and their comparison."""
    if before and before.text and now and now.text and categories.is_unique(before.text):
        now = now._replace(text=now.text.anonymous())
    sides = {style: own for style, own in zip(SIDES, (before, now), strict=True) if own is not None}
    figures: dict[str, dict[str, str]] = {}
    for style, own in sides.items():
        for name, text in _figures(own):
            figures.setdefault(name, {})[style] = text
    for reason in REASONS[1:3]:
        if all(text == "0%" for text in figures.get(reason, {}).values()):
            figures.pop(reason, None)
    scales = [own.scale for own in sides.values() if own.scale]
    drawn = {style: own for style, own in sides.items() if own.scale and own.scale == scales[-1]}
    numbers = {style: own.numbers for style, own in drawn.items() if own.numbers}
    texts = {style: own.text for style, own in drawn.items() if own.text}
    drawings = list(_number_drawings(numbers, found) if numbers else _text_drawings(texts, found))
    notes: Sequence[str] = ()
    if "now" in numbers:
        notes = numbers["now"].fits[None].notes
    elif "now" in texts:
        notes = text_notes(texts["now"], 0)
    return Panel(column, group, title, now, drawings, figures, notes)


def _figures(own: Slice) -> Iterator[tuple[str, str]]:
    yield "rows", f"{own.numbers.rows if own.numbers else own.rows.rows[0]:,.0f}"
    yield from ((reason, percent(own.left_out(k))) for k, reason in enumerate(REASONS[:3]))
    if own.numbers:
        (column,), fit = own.numbers.columns, own.numbers.fits[None]
        values = dict(zip(_QUANTILES, fit.density.quantile(np.array(list(_QUANTILES.values()))), strict=True))
        values["mean"], span = own.numbers.mean(None)[0], np.ptp(list(values.values()))
        names = _OF_TIMES if column.kind in ("timestamp", "date") else values
        yield from ((name, _brief(column, values[name], span)) for name in names)
        yield "L1 error", f"{fit.error:.2g}"
    elif own.text:
        yield "distinct", f"{own.text.distinct[0]:,}"
        if not own.text.identifier:
            yield "L1 error", f"{categories.l1_error(own.text, 0):.2g}"


def _brief(column: Column, x: float, span: float) -> str:
    """To the second for a time, and otherwise with the digits that matter beside a span of values."""
    if column.kind == "timestamp":
        return column.text(round(x))[:19]
    if not x or not span or column.origin:
        return column.text(x)
    digits = max(_DIGITS + max(int(np.log10(abs(x) / span)), 0), int(np.log10(abs(x))) + 1)
    return column.text(float(f"{x:.{digits}g}"))


def _number_drawings(sides: Mapping[str, Record], found: Comparison | None) -> Iterator[Chart | Bars]:
    model = next(iter(sides.values()))
    (column,), axes = model.columns, model.fits[None].density.axes
    densities = {
        style: aligned(own.fits[None], own.columns, model.columns, axes).density
        for style, own in sides.items()
    }
    masses = {style: _few_values(each) for style, each in densities.items()}
    values = sorted({x for own in masses.values() for x in own})
    if all(masses.values()) and len(values) <= _MOST_VALUES:
        shares = {style: [own.get(x, 0.0) for x in values] for style, own in masses.items()}
        yield charts.bars([column.text(x) for x in values], shares)
        return
    yield charts.density_chart(column, densities)
    for side in {each.tail: None for each in found.findings if each.tail} if found and len(sides) > 1 else ():
        yield charts.tail_chart(column, list(densities.values()), counted_cells(*sides.values()), side)


def _few_values(density: Density) -> dict[float, float]:
    """The probability of each value, if a few have all of it."""
    (axis,), held = density.axes, density.mass > 0
    if np.count_nonzero(held) > _MOST_VALUES or axis.wide[held].any():
        return {}
    return dict(zip(axis.lower[held].tolist(), density.mass[held].tolist(), strict=True))


def _text_drawings(sides: Mapping[str, CategoryTally], found: Comparison | None) -> Iterator[Bars]:
    """The labels that changed, and the commonest."""
    moved = (
        []
        if found is None
        else [
            *found.new_categories[:2],
            *found.vanished_categories[:2],
            *(each.lower for each in found.regions[:3]),
        ]
    )
    commonest = [label for own in reversed(list(sides.values())) for label in own.shares(0, _MOST_BARS)]
    if not (labels := list(dict.fromkeys([*moved, *commonest]))[:_MOST_BARS]):
        return
    shares = {style: [own.share(0, own.entry(0, label)) for label in labels] for style, own in sides.items()}
    if any(own.distinct[0] > np.count_nonzero(shares[style]) for style, own in sides.items()):
        labels = [*labels, "(all others)"]
        shares = {style: [*own, max(1 - sum(own), 0)] for style, own in shares.items()}
    yield charts.bars(labels, shares, moved)
