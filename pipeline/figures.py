"""Results, drawn on a user's axes or into a file."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scheffe.estimators.errors import InputError
from scheffe.pipeline.derived import on_scales_of
from scheffe.pipeline.text import caption
from scheffe.plots.curves import Series
from scheffe.plots.figure import arrange
from scheffe.storage.result import Result, label_names

FORMATS = ("png", "svg", "pdf")
_STYLE: dict[str, Any] = {"figsize": (8, 4.8), "layout": "constrained"}


def draw(named: Sequence[tuple[str, Result]], target: Figure | Axes | None, **options: str) -> Any:
    """Draw some results of the same number of columns together. With no target, on a new pyplot figure."""
    first = named[0][1]
    series = []
    for name, result in named:
        fits, labels = on_scales_of(first, result).fits, label_names(list(result.skipped))
        for label, fit in fits.items():
            parts = [name] * (len(named) > 1) + [labels[label]] * (result.by is not None)
            series.append(Series(": ".join(caption(part, 30) for part in parts), fit))
    columns = [
        replace(column, name=caption(", ".join(dict.fromkeys(each.columns[j].name for _, each in named))))
        for j, column in enumerate(first.columns)
    ]
    return arrange(canvas(target), series, columns, first.by and caption(first.by, 30), **options)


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
    path = Path(path)
    if (kind := path.suffix[1:].lower()) not in FORMATS:
        raise InputError(f"A figure's name ends in .png, .svg or .pdf, and {path} does not.")
    content = rendered(paint, kind)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    except (IsADirectoryError, NotADirectoryError, FileExistsError, PermissionError) as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
