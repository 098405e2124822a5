"""Results, drawn on a user's axes or into a file."""

import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from io import BytesIO
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scheffe.estimators.alignment import aligned
from scheffe.estimators.column import Column
from scheffe.estimators.errors import InputError
from scheffe.estimators.fit import Fit
from scheffe.estimators.profiles.categories import CategoryTally
from scheffe.estimators.profiles.table import type_of
from scheffe.pipeline.derived import matched
from scheffe.pipeline.display.text import caption
from scheffe.plots.bars import Bars, draw_bars
from scheffe.plots.curves import Series
from scheffe.plots.difference import shade
from scheffe.plots.figure import arrange
from scheffe.storage.outputs import check_output, write_file
from scheffe.storage.record import AnyRecord, JointRecord, ProfileRecord, Record, kind_of, scale_of

SUFFIXES = (".png", ".svg", ".pdf")
_MOST_COLUMNS = 24
_PANELS_ACROSS = 4
_MOST_BARS = 10
_MOST_BAR_SERIES = 5
_NOT_DRAWN = ("empty", "unreadable", "identifier")
_STYLE: Mapping[str, Any] = {"figsize": (8, 4.8), "layout": "constrained"}


def draw(named: Sequence[tuple[str, AnyRecord]], target: Figure | Axes | None, **options: str) -> Any:
    """Draw some results of one kind together. With no target, on a new pyplot figure."""
    if len(kinds := dict.fromkeys(kind_of(record) for _, record in named)) > 1:
        raise InputError(f"One figure cannot hold both {' and '.join(list(kinds)[:2])}.")
    if joint := [(name, record) for name, record in named if isinstance(record, JointRecord)]:
        # It loads compiled loops, which other figures do without.
        from scheffe.pipeline.display.matrix import draw_joint

        return draw_joint(joint, canvas(target), **options)
    fits = [(name, record) for name, record in named if isinstance(record, Record)]
    tables = [(name, record) for name, record in named if isinstance(record, ProfileRecord)]
    if fits:
        return _draw_numbers(fits, target, **options)
    return (_draw_text if tables[0][1].alone else _draw_profiles)(tables, canvas(target), **options)


def _draw_text(
    named: Sequence[tuple[str, ProfileRecord]],
    target: Figure | Axes,
    view: str = "density",
    scale: str = "auto",
) -> Axes:
    if (view, scale) != ("density", "auto"):
        raise InputError("Text is drawn as bars, with no other `view` or `scale`.")
    series, totals = [], Counter[str]()
    for name, record in named:
        (tally,) = record.tally.columns.values()
        assert isinstance(tally, CategoryTally)
        for g in tally.present.filled:
            parts = [name] * (len(named) > 1) + [record.names[tally.present.labels[g]]] * record.grouped
            series.append(
                (tally.present.rows[g], Bars(": ".join(caption(each, 30) for each in parts), tally.shares(g)))
            )
    largest = sorted(range(len(series)), key=lambda k: -series[k][0])[:_MOST_BAR_SERIES]
    shown = [series[k][1] for k in sorted(largest)]
    for each in shown:
        totals.update(each.shares)
    ax = target if isinstance(target, Axes) else target.add_subplot()
    draw_bars(ax, shown, {label: caption(label, 24) for label, _ in totals.most_common(_MOST_BARS)})
    more = f": the {len(shown)} largest of {len(series):,} groups" if len(shown) < len(series) else ""
    ax.set_title(caption(next(iter(record.tally.columns))) + more, fontsize="medium", parse_math=False)
    return ax


def _draw_profiles(named: Sequence[tuple[str, ProfileRecord]], target: Figure | Axes, **options: str) -> Any:
    """A panel for each of the first one's columns, with those of the others that are of its kind."""
    if isinstance(target, Axes):
        raise InputError('A profile needs a panel for each column. Leave out `ax`, or plot profile["name"].')
    usable = [
        {
            name: record.part(name)
            for name, own in record.tally.columns.items()
            if type_of(own) not in _NOT_DRAWN
        }
        for _, record in named
    ]
    if not (names := list(usable[0])[:_MOST_COLUMNS]):
        raise InputError("The profile has no column with values to draw.")
    across = min(len(names), _PANELS_ACROSS)
    down = -(-len(names) // across)
    target.set_size_inches(4.2 * across, 2.9 * down + 0.3)
    axes = target.subplots(down, across, squeeze=False).ravel()
    for ax in axes[len(names) :]:
        ax.remove()
    for ax, name in zip(axes, names, strict=False):
        first = usable[0][name]
        alike = [
            (title, own[name])
            for (title, _), own in zip(named, usable, strict=True)
            if name in own and scale_of(own[name]) == scale_of(first)
        ]
        draw(alike, ax, **(options if isinstance(first, Record) else {}))
        ax.set_title(caption(name, 40), fontsize="medium", parse_math=False)
    if len(names) < len(usable[0]):
        target.suptitle(f"The first {len(names)} of {len(usable[0]):,} columns")
    return axes[: len(names)]


def _draw_numbers(named: Sequence[tuple[str, Record]], target: Figure | Axes | None, **options: str) -> Any:
    first = named[0][1]
    by = ",".join(key.name for key in first.provenance.by)
    if by_method := len(named) == 1 and len(first.methods) > 1 and len(first.fits) == 1:
        named, by = list(first.methods.items()), "method"
    named, series = [(name, matched(first, record)) for name, record in named], []
    # A group that is drawn alone keeps the scale that suits it.
    scales = first.columns_of(next(iter(first.fits))) if len(first.fits) == 1 else first.columns
    for name, record in named:
        for label, fit in record.fits.items():
            parts = [name] if len(named) > 1 else []
            parts += [record.names[label]] if record.grouped and not by_method else []
            series.append(
                Series(
                    ": ".join(caption(part, 30) for part in parts),
                    aligned(fit, record.columns_of(label), scales),
                )
            )
    columns = [
        replace(column, name=caption(", ".join(dict.fromkeys(each.columns[j].name for _, each in named))))
        for j, column in enumerate(scales)
    ]
    return arrange(canvas(target), series, columns, caption(by, 30) if by else None, **options)


def draw_difference(
    pairs: Sequence[tuple[str, Fit, Fit]],
    columns: Sequence[Column],
    target: Figure | Axes | None,
    names: Sequence[str],
) -> Any:
    """A panel for each of the first few titled pairs of fits, with their difference shaded."""
    first, second = (caption(name, 30) for name in names)
    titled = [(title, Series(first, one), Series(second, other)) for title, one, other in pairs]
    return shade(canvas(target), titled, [replace(column, name=caption(column.name)) for column in columns])


def canvas(target: Figure | Axes | None) -> Figure | Axes:
    if target is not None:
        return target
    from matplotlib import pyplot

    return pyplot.figure(**_STYLE)


def rendered(paint: Callable[[Figure], object], kind: str = "png") -> bytes:
    """A figure's file, made without pyplot and so without a display."""
    figure, file = Figure(**_STYLE), BytesIO()
    paint(figure)
    figure.savefig(file, format=kind, dpi=120)
    return file.getvalue()


def save_figure(paint: Callable[[Figure], object], path: str | os.PathLike[str]) -> None:
    write_file(path, rendered(paint, check_output(path, SUFFIXES)[1:]))
