"""An ungrouped result's answers, each with its 95% interval and with what a reader should know of it."""

from typing import NamedTuple

import numpy as np

from scheffe.estimators import functionals
from scheffe.estimators.arrays import Floats
from scheffe.estimators.errors import InputError
from scheffe.estimators.evidence import layers
from scheffe.estimators.evidence.intervals import ALPHA
from scheffe.estimators.tail import Tail
from scheffe.estimators.words import counted
from scheffe.storage.record import Record

EXTRAPOLATED = "it is extrapolated past the last row"
_UNSEEN = "it lies past the last row, so only the interval is evidence"
_REJECTED = "the rows reject the model here: its answer is outside their interval"
_HANDFUL = 20
"""An answer that rests on fewer rows than this gets a note that says so."""
_SLACK = 1e-9
"""The relative room for rounding before an answer counts as outside its interval."""


class Judged(NamedTuple):
    """An answer and the ends of its 95% interval, on the column's scale."""

    value: float
    low: float
    high: float
    doubt: str | None
    """That the answer is extrapolated, or that the rows reject it."""
    rows: float
    """The rows that it rests on."""

    @property
    def note(self) -> str | None:
        """The caution to show: the doubt or, if there is none, that few rows are behind the answer."""
        if self.doubt or self.rows >= _HANDFUL:
            return self.doubt
        return _UNSEEN if self.rows < 0.5 else f"it rests on about {counted(max(round(self.rows), 1), 'row')}"


def _judged(value: float, low: float, high: float, rows: float, extrapolated: bool) -> Judged:
    slack = _SLACK * min(abs(value), high - low + abs(value) * _SLACK) + 1e-13 * abs(value)
    rejected = np.isfinite(value) and not low - slack <= value <= high + slack
    doubts = [words for words, holds in ((EXTRAPOLATED, extrapolated), (_REJECTED, rejected)) if holds]
    return Judged(value, low, high, ", and ".join(doubts) or None, rows)


def _tails(record: Record) -> tuple[Tail | None, Tail | None]:
    tails = record.fits[None].tails
    return tails[0] if tails else (None, None)


def past_the_rows(record: Record, lower: Floats, upper: Floats) -> np.ndarray:
    """Which boxes have no part within the rows' range. Their corners have the columns along a last axis."""
    least, greatest = record.tally.extremes[:, 0, list(record.kept)]
    wraps = [axis.periodic for axis in record.fits[None].density.axes]
    return np.asarray((((lower >= greatest) | (upper < least)) & ~np.array(wraps)).any(axis=-1))


def outside_the_rows(record: Record, x: Floats | list[float]) -> bool:
    """Whether any of some values of one column is outside the rows' range."""
    at = np.array(x)[:, None]
    return bool(past_the_rows(record, np.nextafter(at, -np.inf), at).any())


def probability(record: Record, lower: Floats, upper: Floats) -> Judged:
    """P(lower < X ≤ upper)."""
    value = record.fits[None].density.probability(lower, upper)
    outside = value > 0 and bool(past_the_rows(record, lower, upper))
    return _judged(value, *record.evidence.probability(lower, upper), outside)


def quantile(record: Record, p: float) -> Judged:
    """The p-quantile. An end of its interval that no row bounds comes from that side's tail, if any."""
    value, evidence = float(record.fits[None].density.quantile(np.array([p]))[0]), record.evidence
    *ends, rows = evidence.quantile(p)
    for side, (tail, beyond) in enumerate(zip(_tails(record), (p, 1 - p), strict=True)):
        if tail is not None and np.isinf(ends[side]) and 0 < beyond <= 0.5 + (tail.ranks[0] > 1):
            outer = np.quantile(tail.drawn_quantiles(beyond * evidence.share), 1 - ALPHA / 2)
            if step := record.fits[None].density.axes[0].lattice:
                outer = np.ceil(outer / step) * step
            sign = 2 * side - 1
            ends[side] = sign * max(outer, sign * record.tally.extremes[side, 0, record.kept[0]])
    return _judged(value, ends[0], ends[1], rows, outside_the_rows(record, [value]))


def _endless(tail: Tail | None) -> bool:
    """Whether a tail is too heavy to have a mean."""
    return tail is not None and tail.lacks_moment(1)


def layer_value(record: Record, lower: float, upper: float) -> float:
    """The value of `layer` without its interval. Raises `InputError` for bounds that make no layer."""
    if not (np.isfinite(lower) and lower < upper):
        raise InputError("A layer needs a finite `lower` that is below its `upper`.")
    if np.isinf(upper) and _endless(_tails(record)[1]):
        return np.inf
    return functionals.layer(record.fits[None].density, lower, upper)


def layer(record: Record, lower: float, upper: float) -> Judged:
    """E min((X − lower)₊, upper − lower)."""
    value, start, far = layer_value(record, lower, upper), np.array([lower]), np.array([np.inf])
    low, high = layers.layer_interval(record.evidence, _tails(record)[1], lower, upper)
    table = record.evidence.column
    rows = float(table.sums[0] @ (table.enclosures[0][1] > lower))
    outside = past_the_rows(record, start, far)
    return _judged(value, low, np.inf if np.isinf(value) else high, rows, bool(outside) and value > 0)


def shortfall_value(record: Record, p: float) -> float:
    """The value of `shortfall` without its interval. It is infinite if the upper tail has no mean."""
    if p >= 1:
        raise InputError("Nothing is above the quantile at 1. Give a probability under 1, such as 0.99.")
    return np.inf if _endless(_tails(record)[1]) else functionals.shortfall(record.fits[None].density, p)


def shortfall(record: Record, p: float) -> Judged:
    """E[X given X > its p-quantile]."""
    value, evidence = shortfall_value(record, p), record.evidence
    low, high = layers.shortfall_interval(evidence, _tails(record)[1], p)
    rows, at = float(evidence.column.sums[0].sum() * (1 - p)), np.nextafter([value], -np.inf)
    return _judged(
        value, low, np.inf if np.isinf(value) else high, rows, bool(past_the_rows(record, at, at + np.inf))
    )
