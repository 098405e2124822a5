"""The design effect that a series shows by its order.

Neighbouring blocks of independent rows differ by as much as counting makes them, and those of dependent rows
by more. Second differences take out a trend, and trimming takes out a few jumps. Short blocks must show the
excess too, and a cycle, which is a line in the spectrum, is not counted.
"""

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.counting.counter import Lookup
from scheffe.estimators.design_effect import BROAD_WAVES, END_SHARE, FINE_WAVES

LEAST_ROWS = 100
"""Fewer rows cannot show their dependence."""
_SORTED = 0.9
"""If this share of the steps between rows go one way, the order is that of the values, and says nothing."""
_RANKS = 256
"""Ranks are taken in this many parts."""
_SHORT_BLOCKS, _LONG_BLOCKS = 256, 32
"""A series is cut into about this many short blocks, and this many long ones."""
_FEWEST_BLOCKS = 8
"""A short series has fewer long blocks, down to this many."""
_SHORT_SIGMAS = 4
"""Short blocks must show an excess of variance by this many standard errors."""
_SHORT_VARIANCE = 1.7
"""The variance of the short blocks' measure for independent rows, times the number of blocks."""
_LEAST_EFFECT, _LEAST_END_EFFECT = 2.0, 2.5
"""A smaller design effect, broad or at the ends, is within the noise of measuring it."""
_MARGIN = 1.1
"""A measured effect is multiplied by this, for its own noise."""
_OUTLASTING = 1.5
"""This times the effect's share of a long block is added to `_MARGIN`, for dependence that outlasts one."""
_GROWTH = 2.0
"""A random series' effect grows at most as this times the square of the blocks' length. A smooth one's grows
as the fifth power."""
_POINTS = 2048
"""Rows are summed in runs until from this many to twice as many are left."""
_TRIMMED = 9 / 0.455
"""Squares over this many times their median, three standard deviations, are left out."""
_TOP_TWENTIETH = 3.841 / 0.455
"""The 95th percentile of a standard normal's square, over its median."""
_KEPT_VARIANCE = 0.973
"""The share of a normal law's variance that this trimming leaves."""
_FLOOR_SHARE = 0.35
"""The spectrum's floor is taken at this quantile of the low frequencies, between any lines."""
_CYCLIC = 6
"""Blocks that show this many times the floor are showing a cycle."""
_WAVES = np.cos(np.pi * np.outer([*BROAD_WAVES, *FINE_WAVES], np.arange(2 * _RANKS + 1) / (2 * _RANKS)))
_ENDS = 1.0 * (np.abs(np.arange(2 * _RANKS + 1) / (2 * _RANKS) - np.array([[0], [1]])) < END_SHARE)


def is_sorted(values: Floats) -> bool:
    """Whether the values nearly always rise, or nearly always fall, as in a sorted file or several."""
    rises, falls = np.count_nonzero(values[1:] > values[:-1]), np.count_nonzero(values[1:] < values[:-1])
    return bool(max(rises, falls) >= _SORTED * (rises + falls))


def serial_effects(values: Floats) -> tuple[float, float, float]:
    """The design effects of some values in order: the broad, the fine, and that at the ends."""
    if len(values) < LEAST_ROWS:
        return 1.0, 1.0, 1.0
    ranks = _ranks(values)
    broad, ends = (
        max(_effect(scores.take(ranks)) for scores in each) for each in (_WAVES[: len(BROAD_WAVES)], _ENDS)
    )
    if broad < _LEAST_EFFECT:
        return 1.0, 1.0, _widened(ends, len(values)) if ends >= _LEAST_END_EFFECT else 1.0
    fine = np.mean([_long_effect(wave.take(ranks), np.inf) for wave in _WAVES[len(BROAD_WAVES) :]])
    return _widened(broad, len(values)), float(np.clip(fine, 1, broad)), _widened(ends, len(values))


def _widened(effect: float, rows: int) -> float:
    """A measured effect, with margins for its own noise and for dependence that outlasts a long block."""
    return effect * (_MARGIN + _OUTLASTING * min(effect / _long_block(rows), 1))


def _long_block(rows: int) -> float:
    """The rows in one long block of a series."""
    return float(max(rows / _LONG_BLOCKS, min(1.5 * np.sqrt(rows), rows / _FEWEST_BLOCKS)))


def _effect(scores: Floats) -> float:
    """The design effect of the scores' mean: that of long blocks, or 1 if short ones show no excess."""
    n, bends = len(scores), np.diff(scores, 2)
    short = max(n // _SHORT_BLOCKS, 2)
    bar, run = 1 + _SHORT_SIGMAS * np.sqrt(_SHORT_VARIANCE * short / n), max(short // 4, 1)
    variance = _block_variance(_summed(scores, run), short // run, bursts=True)
    excess = variance - bar * (bends @ bends) / (6 * n)
    return max(_long_effect(scores, excess / short**2), 1.0) if excess > 0 else 1.0


def _ranks(values: Floats) -> np.ndarray:
    """Mid-ranks from 0 to twice `_RANKS`, among evenly spaced quantiles."""
    ordered = np.sort(values[:: max(len(values) // (16 * _RANKS), 1) | 1])
    marks = ordered[(np.arange(_RANKS) * 2 + 1) * len(ordered) // (2 * _RANKS)]
    # Each distinct mark is a cell of its own, and so is the gap on either side.
    distinct, cells = np.unique(marks), np.zeros(len(values), np.int32)
    starts = np.append(-np.inf, np.column_stack([distinct, np.nextafter(distinct, np.inf)]))
    Lookup(np.concatenate([distinct[:1], starts[1:], starts[-1:]]), small=True).locate(values, cells)
    return np.asarray(np.searchsorted(marks, starts) + np.searchsorted(marks, starts, "right")).take(cells)


def _summed(scores: Floats, run: int) -> Floats:
    """The sums of runs of scores, scaled to have the variance of one."""
    return np.asarray(scores[: len(scores) // run * run].reshape(-1, run).sum(axis=1) / np.sqrt(run))


def _block_variance(scores: Floats, length: int, taper: int = 1, bursts: bool = False) -> float:
    """The trimmed variance of the second differences of blocks' sums, at every shift. For independent scores
    it is that of one. A taper blurs the blocks' ends, so that a quick cycle leaves nothing in them. With
    `bursts`, what a twentieth of the blocks show is not trimmed."""
    weights = np.convolve(np.repeat([1.0, -2.0, 1.0], length), np.ones(taper))
    squares = np.correlate(scores, weights / np.linalg.norm(weights)) ** 2
    places = [len(squares) // 2, len(squares) * 19 // 20]
    middle, high = np.partition(squares, places)[places]
    middle = max(middle, bursts * high / _TOP_TWENTIETH)
    return float(squares[squares <= _TRIMMED * middle].mean() / _KEPT_VARIANCE)


def _long_effect(scores: Floats, roughness: float) -> float:
    """The design effect that long blocks of the scores show.

    `roughness` is the short blocks' excess of variance over the square of their length.
    """
    n, run = len(scores), max(len(scores) // _POINTS, 1)
    if not (variance := float(scores.var())) > 1e-12:
        return 1.0
    long = _long_block(n)
    sums, length = _summed(scores - scores.mean(), run), round(long / run)
    blocks = min(_block_variance(sums, length, length // 2), variance + _GROWTH * roughness * long**2)
    window = np.hanning(len(sums))
    power = np.abs(np.fft.rfft(sums * window)[2 : round(1.5 * n / long)]) ** 2 / (window @ window)
    floor = float(np.quantile(power, _FLOOR_SHARE) / -np.log1p(-_FLOOR_SHARE))
    return (floor if blocks > _CYCLIC * floor else blocks) / variance
