"""A method's own settings, as numbers on the columns' scales."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.column import Column
from scheffe.estimators.counting.rows import LARGEST, Bounds, RowFilter
from scheffe.estimators.errors import InputError, suggest
from scheffe.estimators.exact import Exact
from scheffe.estimators.methods.catalogue import BANDWIDTH_RULES, COPULA_METHODS, METHODS, MOST_COLUMNS
from scheffe.estimators.methods.options import Options
from scheffe.estimators.words import counted
from scheffe.pipeline.settings import Settings
from scheffe.pipeline.values import exact_per_column, per_column, place


def needs_copula(columns: Sequence[Column], settings: Settings) -> bool:
    """Whether the fit needs a copula: the columns are too many for a grid or some are text.

    It is false if no wanted method has a copula. Raises `InputError` for settings that a copula cannot meet.
    """
    gridded = len(columns) <= METHODS["auto"].most_columns and all(each.labels is None for each in columns)
    if gridded or not set(settings.wanted) & set(COPULA_METHODS):
        return False
    if len(columns) > MOST_COLUMNS:
        raise InputError(
            f"A joint estimate takes at most {MOST_COLUMNS} columns, and got {len(columns)}. For each "
            "column alone, use `profile`."
        )
    if settings.methods or settings.shape is not None:
        raise InputError(
            f"`{'methods' if settings.methods else 'shape'}` needs a grid, which has at most 3 columns and "
            "no text."
        )
    return True


def options_of(columns: Sequence[Column], settings: Settings, method: str) -> Options:
    """The settings that the user gave and that a method takes, on the columns' scales."""
    if len(columns) > (most := METHODS[method].most_columns):
        raise InputError(f"`{method}` takes at most {counted(most, 'column')}, and got {len(columns)}.")
    taken = (name for name in METHODS[method].options if name != "period")
    given = {name: value for name in taken if (value := getattr(settings, name)) is not None}
    if "bins" in given:
        given["bins"] = [
            each if isinstance(each, int) else _increasing(column.scaled(each))
            for column, each in zip(columns, _bins(columns, given["bins"]), strict=True)
        ]
    if "bandwidth" in given:
        given["bandwidth"] = _bandwidth(columns, given["bandwidth"])
    return Options(**given)


def _increasing(edges: Floats) -> Floats:
    """Edges made strictly increasing. Until its origin is known, a scale may round some together."""
    return np.unique(edges) if edges[0] < edges[-1] else np.append(edges[0], np.nextafter(edges[0], np.inf))


def row_filter_of(columns: Sequence[Column], settings: Settings) -> RowFilter:
    """Which rows are used. A histogram's given edges bound them too."""
    lowers = exact_per_column(columns, settings.lower, "lower", -np.inf)
    uppers = exact_per_column(columns, settings.upper, "upper", np.inf)
    periods = _lengths(columns, settings.period, "period")
    bins = [0] * len(columns) if settings.bins is None else _bins(columns, settings.bins)
    bounds = tuple(map(_bounds, columns, lowers, uppers, periods, bins))
    return RowFilter(bounds, settings.weighting, settings.frequency is not None)


def _bounds(
    column: Column, lower: tuple[float, float], upper: tuple[float, float], period: float, bins: int | Exact
) -> Bounds:
    """One column's bounds, from its `lower`, `upper`, `period` and the edges of its `bins`."""
    if period and column.labels is not None:
        raise InputError(f'"{column.name}" is text, so it has no period. Give one a column, with 0 for text.')
    if period:
        if column.kind in ("timestamp", "date"):
            raise InputError(
                f"`period` is for plain numbers and durations. "
                f'Turn "{column.name}" into one, such as the hour.'
            )
        start = lower[0] if np.isfinite(lower[0]) else upper[0] - period if np.isfinite(upper[0]) else 0.0
        if np.isfinite(upper[0]) and not np.isclose(upper[0] - start, period):
            raise InputError(
                f'`lower` and `upper` of "{column.name}" must be one `period` apart. Leave one out.'
            )
        lower, upper = (start, 0.0), (start + period, 0.0)
    if isinstance(bins, Exact):
        first, *_, last = bins.pairs()
        if period and (first, last) != (lower, upper):
            raise InputError(f'The edges of "{column.name}" must span exactly one `period`.')
        lower, upper = max(lower, first), min(upper, last)
    if not lower < upper:
        raise InputError(f'`lower` must be less than `upper`, and is not for "{column.name}".')
    if max(abs(each) for each in (0, lower[0], upper[0]) if np.isfinite(each)) > LARGEST:
        raise InputError(f"A bound's magnitude is at most {LARGEST:g}. For no bound, leave it out.")
    return Bounds(lower, upper, bool(period))


def _lengths(columns: Sequence[Column], values: Any, name: str) -> tuple[float, ...]:
    """Differences between values: durations for times, and otherwise numbers. One left out is 0."""
    kinds = [
        Column(name, "duration", "ns") if c.kind in ("timestamp", "duration") else Column(name)
        for c in columns
    ]
    if values is not None and isinstance(values[0], dict):
        kinds = [
            Column(column.name, kind.kind, kind.unit) for column, kind in zip(columns, kinds, strict=True)
        ]
    lengths = per_column(kinds, values, name, 0.0)
    if values is not None and not (any(lengths) and all(0 <= each < LARGEST for each in lengths)):
        raise InputError(f"`{name}` must be positive and finite.")
    return lengths


def _bandwidth(columns: Sequence[Column], values: tuple[Any, ...]) -> str | list[float]:
    """The name of a bandwidth rule, or a bandwidth for each column."""
    if isinstance(rule := values[0], str) and rule[:1].isalpha() and rule.lower() not in ("inf", "nan"):
        if rule not in BANDWIDTH_RULES or len(values) > 1:
            raise InputError(
                f"`bandwidth` is a number for each column, or one rule. {suggest(rule, BANDWIDTH_RULES)}"
            )
        return rule
    if not all(lengths := _lengths(columns, values, "bandwidth")):
        raise InputError("`bandwidth` must be positive for every column.")
    return list(lengths)


def _bins(columns: Sequence[Column], values: tuple[Any, ...]) -> list[int | Exact]:
    """A count or edges for each column. As text, edges have commas between them."""
    if isinstance(values[0], Mapping):
        by_place = {place(columns, name): value for name, value in values[0].items()}
        if len(by_place) < len(columns):
            raise InputError("`bins` by column name must name every column.")
        values = tuple(by_place[j] for j in range(len(columns)))
    each: list[Any] = [
        value.split(",") if isinstance(value, str) and "," in value else value for value in values
    ]
    if len(each) not in (1, len(columns)) and not any(np.ndim(one) for one in each):
        each = [each]
    if len(each) not in (1, len(columns)):
        raise InputError(
            f"`bins` has {len(each)} entries for {len(columns)} column(s). Give one, or one a column."
        )
    found: list[int | Exact] = []
    for column, one in zip(columns, each * (len(columns) // len(each)), strict=True):
        if np.ndim(one):
            edges = column.exact(one)
            usable = edges.values.ndim == 1 and len(edges.values) > 1 and np.isfinite(edges.values).all()
            if not usable or any(before >= after for before, after in pairwise(edges.pairs())):
                raise InputError(
                    "The edges in `bins` must be two or more finite values, in increasing order."
                )
            found.append(edges)
        elif str(one).isdecimal() and int(one) > 0:
            found.append(int(one))
        else:
            raise InputError(f"`bins` is a positive whole number or a list of edges, and not {one!r}.")
    return found
