"""Clustering by modes: each point climbs to a peak, and a peak that does not stand out joins its neighbour
across the highest pass (Chazal and others 2013)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from scheffe.estimators import features
from scheffe.estimators.arrays import Floats, Ints
from scheffe.estimators.axis import Axis
from scheffe.estimators.fit import Fit

_TIE_BREAK = 1e-6
"""A mode's cell is raised by this share of its height, so that it is the peak of a flat top."""


class Basins(Protocol):
    """The part of the space that climbs to each mode."""

    def of(self, points: Floats) -> Ints:
        """For points of shape (columns, rows), their modes' places in `Estimate.modes`, or −1 for none."""


def peaks(
    heights: Floats, first: Ints, second: Ints, passes: Floats, stands: Callable[[int, float, int], bool]
) -> Ints:
    """The peak of each node of a graph, whose edges come with the least height along them.

    `stands` says whether a peak stays apart from a higher one, given the pass between them and its nodes.
    """
    ranks = np.argsort(order := np.argsort(heights, kind="stable"))
    low, high = np.minimum(ranks[first], ranks[second]), np.maximum(ranks[first], ranks[second])
    uphill, above = passes >= heights[order[low]], np.arange(len(heights))
    np.maximum.at(above, low[uphill], high[uphill])
    while np.any(above != (further := above[above])):
        above = further
    across = np.flatnonzero(above[low] != above[high])
    across = across[np.argsort(-passes[across], kind="stable")]
    pairs = np.sort([above[low[across]], above[high[across]]], axis=0)
    highest = np.sort(np.unique(pairs[0] * len(heights) + pairs[1], return_index=True)[1])
    sizes, joined = np.bincount(above, minlength=len(heights)), dict[int, int]()

    def top(peak: int) -> int:
        path = []
        while peak in joined:
            path.append(peak)
            peak = joined[peak]
        joined.update(dict.fromkeys(path, peak))
        return peak

    for one, other, height in zip(*pairs[:, highest].tolist(), passes[across[highest]].tolist(), strict=True):
        lower, higher = sorted((top(one), top(other)))
        if lower != higher and not stands(int(order[lower]), height, int(sizes[lower])):
            joined[lower] = higher
            sizes[higher] += sizes[lower]
    tops, index = np.unique(above, return_inverse=True)
    return np.asarray(order[np.array([top(each) for each in tops.tolist()])[index][ranks]])


@dataclass(frozen=True, eq=False)
class GridBasins:
    """The `Basins` of an estimate on a grid. A row on an atom climbs the smooth density from there."""

    axes: tuple[Axis, ...]
    modes: Ints
    """Each cell's mode, as its place in `Estimate.modes`."""
    mass: Floats

    @classmethod
    def of_fit(cls, fit: Fit) -> "GridBasins":
        modes = features.modes(fit.density, fit.noise, fit.rows)
        if (part := fit.density.without_atoms()) is None:
            return cls((), np.array(-1), np.array(1.0))
        numbers, edges = np.arange(part.mass.size).reshape(part.mass.shape), []
        for j, axis in enumerate(fit.density.axes):
            both = np.moveaxis(np.array([numbers, np.roll(numbers, -1, j)]), j + 1, 1)
            edges.append((both if axis.periodic else both[:, :-1]).reshape(2, -1))
        marked = numbers[tuple(axis.cut(x)[0] for axis, x in zip(part.axes, modes.T, strict=True))]
        heights = part.heights.ravel().copy()
        heights[marked] = heights[marked] * (1 + _TIE_BREAK)
        places = np.zeros(numbers.size, np.int64)
        places[marked] = np.arange(len(marked))
        first, second = np.hstack(edges)
        wanted = set(marked.tolist())
        found = peaks(
            heights,
            first,
            second,
            np.minimum(heights[first], heights[second]),
            lambda peak, *_: peak in wanted,
        )
        axes = tuple(
            Axis(own.lower, own.upper, own.atom, periodic=axis.periodic)
            for own, axis in zip(part.axes, fit.density.axes, strict=True)
        )
        return cls(axes, places[found].reshape(numbers.shape), part.mass)

    def of(self, points: Floats) -> Ints:
        """Each point's mode. A point with missing values gets the likeliest mode given its other values."""
        found, missing = np.full(points.shape[1], -1), np.isnan(points)
        patterns = 2 ** np.arange(len(points)) @ missing
        for pattern in np.unique(patterns[~missing.all(axis=0)]).tolist() if self.axes else ():
            lacking = tuple(j for j in range(len(points)) if pattern >> j & 1)
            rows = patterns == pattern
            modes = self.modes
            if lacking:
                modes = np.argmax(
                    [(self.mass * (modes == k)).sum(axis=lacking) for k in range(modes.max() + 1)], axis=0
                )
            cells = (
                axis.cut(axis.wrapped(points[j, rows]))[0]
                for j, axis in enumerate(self.axes)
                if j not in lacking
            )
            found[rows] = modes[tuple(cells)]
        return found
