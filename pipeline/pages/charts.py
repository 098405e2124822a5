"""The geometry of a page's drawings. The template turns it into SVG and HTML, and escapes every text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.column import Column
from scheffe.estimators.density import Density
from scheffe.estimators.evidence.rare import Counted
from scheffe.pipeline.display.text import caption, percent
from scheffe.plots.curves import seen
from scheffe.plots.ruler import TAIL, Ruler, choose_ruler

WIDTH, HEIGHT = 340, 132
_TOP, _BOTTOM, _EDGE, _MARGIN = 8, 112, 6, 50
"""The drawing's edges, and the room at its left for the marks of a vertical axis."""
_POINTS = 120
"""The points along a curve."""
_MOST_ATOMS = 3
"""The most atoms that are drawn as stems on one curve."""
_UNLIKE = 10
"""Two estimates whose spreads differ by this factor are drawn on a log scale."""
_DRAWN_TAIL = 0.005
"""The share of each tail that a density may leave out. A tail that changed has a chart of its own."""
_MARKS = 6
"""About the number of marks along the horizontal axis."""
_LETTER = 7.5
"""About the width of a letter in a mark."""
SIDES = ("before", "now")
"""The styles of the baseline and of the result that is judged."""


class Line(NamedTuple):
    style: str
    path: str


class Mark(NamedTuple):
    at: float
    text: str
    anchor: str = "middle"


@dataclass(frozen=True)
class Chart:
    title: str
    lines: Sequence[Line]
    across: Sequence[Mark]
    upward: Sequence[Mark] = ()
    keys: Sequence[tuple[str, str]] = field(default_factory=list)
    """The styles to explain, each with its words."""
    left: float = _EDGE


class Bar(NamedTuple):
    label: str
    shares: Mapping[str, tuple[float, str]]
    """By style: the bar's length in percent of the longest, and its text."""
    marked: bool


class Bars(NamedTuple):
    bars: Sequence[Bar]


def bars(labels: Sequence[str], shares: Mapping[str, Sequence[float]], marked: Sequence[str] = ()) -> Bars:
    """A bar for each label and style. `shares` has each style's shares, in the order of the labels."""
    longest = max(max(own) for own in shares.values()) or 1.0
    return Bars(
        [
            Bar(
                caption(label),
                {style: (round(100 * own[k] / longest, 1), percent(own[k])) for style, own in shares.items()},
                label in marked,
            )
            for k, label in enumerate(labels)
        ]
    )


def density_chart(column: Column, densities: Mapping[str, Density]) -> Chart:
    """Each style's curve, with its largest atoms as stems."""
    ruler = _ruler(column, list(densities.values()), _DRAWN_TAIL)
    x = _along(ruler, ruler.cells(_POINTS).centres, _EDGE)
    heights = {style: seen(each.smooth, each, [ruler], _POINTS)[1] for style, each in densities.items()}
    top = max(own.max() for own in heights.values()) or 1.0
    lines = []
    keys = []
    atoms = {
        style: sorted(each.atoms().items(), key=lambda atom: -atom[1])[:_MOST_ATOMS]
        for style, each in densities.items()
    }
    largest = max((mass for own in atoms.values() for _, mass in own), default=1.0)
    for style, own in heights.items():
        lines.append(Line(f"{style} area", _path(np.r_[x[0], x, x[-1]], _upward(np.r_[0, own / top, 0]))))
        for value, mass in atoms[style]:
            at = _along(ruler, np.array([value, value]), _EDGE)
            if ruler.shows(value):
                lines.append(
                    Line(
                        f"{style} stem",
                        _path(at, _upward(np.array([0, max(mass / max(largest, 0.1), 0.04)]))),
                    )
                )
        if atoms[style]:
            keys.append((style, ", ".join(ruler.atom_text(*atom) for atom in atoms[style])))
    return Chart(f"Density{_scale_words(ruler)}", lines, _marks(ruler, _EDGE), keys=keys)


def tail_chart(
    column: Column, densities: Sequence[Density], cells: Sequence[Counted], side: Literal["above", "below"]
) -> Chart:
    """The counted share of the rows past each value, on a log scale, where a thin tail shows."""
    least = 1 / min(each.rows for each in cells)
    ruler = _ruler(column, densities, min(3 * least, TAIL))
    decades = max(int(np.ceil(-np.log10(least))), 1)
    values, lines = ruler.cells(_POINTS).edges, []
    for style, own in zip(SIDES, cells, strict=True):
        shares = own.past(values, 1)[0] if side == "above" else own.mirrored().past(-values, 1)[0]
        shown = shares >= 10.0**-decades
        lines.append(
            Line(
                style,
                _path(_along(ruler, values[shown], _MARGIN), _upward(1 + np.log10(shares[shown]) / decades)),
            )
        )
    steps = range(0, decades + 1, -(-decades // 4))
    marks = [Mark(float(_upward(np.array(1 - k / decades))), f"{100 * 10.0**-k:g}%") for k in steps]
    return Chart(
        f"Share {side} each value{_scale_words(ruler)}", lines, _marks(ruler, _MARGIN), marks, left=_MARGIN
    )


def series_chart(
    title: str,
    days: Sequence[str],
    series: Mapping[str, tuple[str, Floats]],
    column: Column,
    from_zero: bool = False,
) -> Chart | None:
    """Lines over time. `series` has each style's name and values, with NaN for a day that has none."""
    known = np.concatenate([own[np.isfinite(own)] for _, own in series.values()])
    if not len(known):
        return None
    low, high = 0.0 if from_zero else float(known.min()), float(known.max())
    pad = (high - low) / 20 or abs(high) / 10 or 1.0
    ruler = Ruler(column, low if from_zero else low - pad, high + pad)
    if low > 0 and high > _UNLIKE**2 * low and not column.temporal:
        ruler = Ruler(column, low / 1.2, high * 1.2, "log")
    x, marks = np.linspace(_MARGIN + _EDGE, WIDTH - _EDGE, len(days)), ruler.marks(4)
    lines = []
    for style, (_, own) in series.items():
        at = np.isfinite(own)
        y = _upward(_share(ruler, own[at]))
        lines += [
            Line(style, _path(x[at], y)),
            Line(f"{style} dots", "".join(f"M{a:.0f} {b:.1f}h0" for a, b in zip(x[at], y, strict=True))),
        ]
    upward = [Mark(float(_upward(_share(ruler, np.array(value)))), text) for value, text in marks.items()]
    across = [Mark(x[0], days[0], "start"), Mark(x[-1], days[-1], "end")]
    keys = [(style, caption(name, 30)) for style, (name, _) in series.items() if name]
    return Chart(title + _scale_words(ruler), lines, across, upward, keys, _MARGIN)


def _ruler(column: Column, densities: Sequence[Density], tail: float) -> Ruler:
    spreads = [np.diff(each.quantile(np.array([0.05, 0.95])))[0] for each in densities]
    if not max(spreads) > _UNLIKE * min(spreads) > 0:
        return choose_ruler(column, densities, "auto", tail)
    # The narrower one sets where the scale turns linear, or it would be a spike.
    narrower = choose_ruler(column, [densities[int(np.argmin(spreads))]], "log", tail)
    both = choose_ruler(column, densities, "log", tail)
    return replace(both, knee=narrower.knee) if narrower.scale == "symlog" else both


def _scale_words(ruler: Ruler) -> str:
    return "" if ruler.scale == "linear" else ", on a log scale"


def _share(ruler: Ruler, values: Floats) -> Floats:
    low, high = ruler.forward(np.array([ruler.low, ruler.high]))
    return np.asarray((ruler.forward(values) - low) / (high - low))


def _along(ruler: Ruler, values: Floats, left: float) -> Floats:
    return left + _share(ruler, values) * (WIDTH - _EDGE - left)


def _upward(shares: Floats) -> Floats:
    return np.asarray((_BOTTOM - shares * (_BOTTOM - _TOP)).round(1))


def _marks(ruler: Ruler, left: float) -> list[Mark]:
    """The horizontal marks. A text near an edge runs inward, and one that would touch the last is dropped."""
    marks, free = [], -np.inf
    for value, text in ruler.marks(_MARKS).items():
        at, width = float(_along(ruler, np.array(value), left)), _LETTER * len(text)
        if at < width / 2:
            anchor, start = "start", at
        elif at > WIDTH - width / 2:
            anchor, start = "end", at - width
        else:
            anchor, start = "middle", at - width / 2
        if start > free:
            marks.append(Mark(round(at, 1), text, anchor))
            free = start + width + _LETTER
    return marks


def _path(x: Floats, y: Floats) -> str:
    return "M" + " ".join(f"{a:.1f} {b:g}" for a, b in zip(x, y, strict=True)) if len(x) else ""
