"""Filters as sets of points: the boxes that one passes, and whether two can pass the same row."""

import operator
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache, reduce
from math import prod

import numpy as np

from scheffe.estimators.arrays import Flags, Floats
from scheffe.estimators.column import Column
from scheffe.estimators.counting.rows import Bounds
from scheffe.estimators.distribution import Box
from scheffe.estimators.errors import InputError, suggest
from scheffe.storage.sources.filters import (
    OPERATORS,
    Comparison,
    Filter,
    Junction,
    comparisons,
    parse_filters,
    quoted_name,
)

_MOST_POINTS = 10**6
"""The most points at which a filter is tried, to find what it passes."""
_MOST_BOXES = 2000
"""A condition that would take more boxes is refused."""


def _passes(where: Filter, points: Mapping[str, Floats], value: Callable[[Comparison], float]) -> Flags:
    """Which points pass. Each column has an axis of its own, NaN is null, and `value` reads a constant."""
    if isinstance(where, Junction):
        parts = [_passes(part, points, value) for part in where.parts]
        return np.asarray(
            reduce(operator.and_, parts, np.True_) if where.operator == "and" else reduce(operator.or_, parts)
        )
    x = points[where.column]
    if where.operator not in OPERATORS:
        return np.asarray(np.isnan(x) == (where.operator == "null"))
    return np.asarray(OPERATORS[where.operator](x, value(where)) & ~np.isnan(x))


def boxes_of(conditions: Sequence[str], columns: Sequence[Column]) -> list[Box]:
    """The points of some columns that pass some filters, as boxes that do not overlap."""
    where, by_name = parse_filters(conditions), {column.name: column for column in columns}
    cuts = {name: [-np.inf, np.inf] for name in by_name}

    def value(comparison: Comparison) -> float:
        column, text = by_name[comparison.column], comparison.value
        if column.labels is not None:
            # A text that is no label lies between two that are.
            at = bisect_left(column.labels, text)
            return at if column.labels[at : at + 1] == (text,) else at - 0.5
        text = {"true": "1", "false": "0"}.get(text.lower(), text) if column.kind == "integer" else text
        if np.isnan(x := float(column.encode(text))):
            raise InputError(f'"{text}" is not a value of "{column.name}".')
        return x

    for each in comparisons(where):
        if each.column not in by_name:
            raise InputError(f'The estimate has no column "{each.column}". {suggest(each.column, by_name)}')
        if each.operator in OPERATORS:
            x = value(each)
            at, below = [x], [float(np.nextafter(x, -np.inf))]
            cuts[each.column] += {"<=": at, ">": at, "<": below, ">=": below}.get(each.operator, below + at)
    edges = [np.unique(own) for own in cuts.values()]
    if prod(len(own) for own in edges) > _MOST_POINTS:
        raise InputError("That condition has too many values. Use fewer, or fit with `where`.")
    # Between two cuts every point passes or none does, so the upper one speaks for all.
    points = np.ix_(*(np.minimum(own[1:], np.finfo(float).max) for own in edges))
    passed = _passes(where, dict(zip(by_name, points, strict=True)), value)
    cells = np.argwhere(np.broadcast_to(passed, [len(own) - 1 for own in edges]))
    if len(cells) > _MOST_BOXES:
        raise InputError("That condition has too many values. Use fewer, or fit with `where`.")
    return [Box(*np.array([own[i : i + 2] for own, i in zip(edges, cell, strict=True)]).T) for cell in cells]


def usable_filters(column: Column, bounds: Bounds) -> list[str]:
    """The filters that a column's usable values pass."""
    lower, upper = (-np.inf, np.inf) if bounds.periodic else bounds.on(column)
    filters = [f"{quoted_name(column.name)} is not null"]
    for x, inclusive, exclusive in ((lower, ">=", ">"), (upper, "<=", "<")):
        if np.isfinite(x) or column.spelled:
            filters.append(comparison_text(column, inclusive if np.isfinite(x) else exclusive, x))
    return filters


def comparison_text(column: Column, sign: str, x: float) -> str:
    """The filter that compares a column with a point of its scale."""
    return f"{quoted_name(column.name)} {sign} {column.plain(x)}"


@cache
def disjoint(first: tuple[str, ...], second: tuple[str, ...]) -> bool:
    """Whether it is certain that no row passes both of two lists of filters, whatever the columns' types."""
    both = parse_filters([*first, *second])
    constants: dict[str, list[Comparison]] = {}
    for each in comparisons(both):
        constants.setdefault(each.column, []).extend([each] if each.operator in OPERATORS else [])
    orders = {name: _orders(own) for name, own in constants.items()}
    if not all(orders.values()) or prod(2 * len(own) + 2 for own in constants.values()) > _MOST_POINTS:
        return False
    # A constant's rank stands for it, and the half ranks for the values between two.
    axes = (np.append(np.arange(-0.5, len(own), 0.5), np.nan) for own in constants.values())
    points = dict(zip(constants, np.ix_(*axes), strict=True))
    readings = np.ndindex(*(len(own) for own in orders.values()))
    for reading in readings:
        ranks = {name: own[i] for (name, own), i in zip(orders.items(), reading, strict=True)}
        if _passes(both, points, lambda each, ranks=ranks: ranks[each.column][each.value]).any():  # type: ignore[misc]
            return False
    return True


def _orders(constants: Sequence[Comparison]) -> list[dict[str, int]]:
    """The constants' ranks for each type their column may have: numbers, times or durations, and text."""
    texts, readings = [each.value for each in constants], []
    for kind in ("integer", "timestamp", "duration"):
        with suppress(InputError):
            readings.append(Column("", kind).exact(texts).pairs())
            break
    if readings and kind == "timestamp":
        # A time with no zone is in its column's, which may put it before or after one that has a zone.
        readings = [Column("", kind, "ns", zone).exact(texts).pairs() for zone in ("-12:00", "+14:00")]
    orders = [dict(zip(texts, map(sorted(set(own)).index, own), strict=True)) for own in readings]
    if orders[1:] and orders.pop() != orders[0]:
        return []
    if not readings or (kind != "timestamp" and any(each.quoted for each in constants)):
        words = [
            each.value if each.quoted or each.value.lower() not in ("true", "false") else each.value.lower()
            for each in constants
        ]
        orders.append(dict(zip(texts, map(sorted(set(words)).index, words), strict=True)))
    return orders
