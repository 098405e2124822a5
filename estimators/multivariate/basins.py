"""The modes of an estimate in many columns, found on a graph of its own draws."""

from dataclasses import dataclass
from typing import cast

import numpy as np
from scipy import special

from scheffe.estimators.arrays import Flags, Floats, Ints
from scheffe.estimators.climbing import peaks
from scheffe.estimators.multivariate.law import REPEATS, JointLaw
from scheffe.estimators.multivariate.margins import NORMAL_IQR, LabelMargin, NumberMargin
from scheffe.estimators.multivariate.scoring import unit_free

_LANDMARKS = 3000
"""The number of draws that are the graph's nodes."""
_NEIGHBOURS = 10
"""Each landmark has an edge to this many of the nearest."""
_STOPS = (0.2, 0.4, 0.6, 0.8)
"""The density along an edge is tried at these shares of the way."""
_LEAST_DIP = 0.3
"""The fall in log density that parts two modes. It is twice the estimate's L1 error if that is more."""
_WINDOW = 0.015
"""A column's own density is averaged over the ranks within this distance."""
_LEAST_LANDMARKS = 10
"""A peak with fewer landmarks in its basin is no mode."""
_CLIMBS, _TRIES = 25, 64
"""The steps by which a peak climbs, and the moves that are tried at each."""
_BLOCK = 1024
"""The number of rows whose distances to all the landmarks are held at once."""


@dataclass(frozen=True, eq=False)
class JointBasins:
    """The `Basins` of a joint law. A row belongs to the mode of the nearest *landmark*, a draw from it."""

    law: JointLaw
    landmarks: Floats
    """The draws, as `_coordinates` gives them."""
    numbers: Ints
    """The number of each landmark's mode."""
    modes: Floats
    """Of shape (columns, modes), the highest first."""

    @classmethod
    def of_law(cls, law: JointLaw, error: float) -> "JointBasins":
        """Find the modes of a law. The greater its L1 `error`, the deeper a dip must be to part two."""
        rng = np.random.default_rng(0)
        points = law.sample(_LANDMARKS, rng)
        heights, places = _heights(law, points), _coordinates(law, points)
        near = np.argpartition(_distances(places, places), _NEIGHBOURS + 1, axis=1)[:, : _NEIGHBOURS + 1]
        first, second = np.repeat(np.arange(_LANDMARKS), _NEIGHBOURS + 1), near.ravel()
        dip = max(_LEAST_DIP, 2 * error)

        def joined(points: Floats, heights: Floats, first: Ints, second: Ints, sizes: Ints) -> Ints:
            low, high = np.where(heights[first] < heights[second], [first, second], [second, first])
            passes = np.minimum(heights[low], _passes(law, points[:, low], points[:, high]))
            return peaks(
                heights,
                low,
                high,
                passes,
                lambda peak, at, size: heights[peak] - at > dip and size * sizes[peak] >= _LEAST_LANDMARKS,
            )

        tops, numbers = np.unique(
            joined(points, heights, first, second, np.ones(_LANDMARKS, np.int64)), return_inverse=True
        )
        # In many columns no draw is near the top, so the peaks climb on, and are then joined directly.
        summits = np.column_stack(
            [_climbed(law, points[:, top], points[:, numbers == k], rng) for k, top in enumerate(tops)]
        )
        heights = _heights(law, summits)
        tops, further = np.unique(
            joined(summits, heights, *np.triu_indices(len(tops)), np.bincount(numbers)), return_inverse=True
        )
        order = np.argsort(-heights[tops])
        return cls(law, places, np.argsort(order)[further][numbers], summits[:, tops[order]])

    def of(self, points: Floats) -> Ints:
        """The number of each point's mode, or −1 for a point whose values are all missing."""
        places, found = _coordinates(self.law, points), np.empty(points.shape[1], np.int64)
        for start in range(0, len(found), _BLOCK):
            own = slice(start, start + _BLOCK)
            found[own] = self.numbers[_distances(places[own], self.landmarks).argmin(axis=1)]
        return np.where(np.isnan(points).all(axis=0), -1, found)


def _heights(law: JointLaw, points: Floats) -> Floats:
    """The log density at each point, with each column's own density averaged over nearby ranks.

    Otherwise the columns' small wiggles would add up to peaks.
    """
    logs = np.log(law.dependence(points, REPEATS)[0] + 1e-15)
    for margin, x, apart in zip(law.margins, points, _apart(law, points), strict=True):
        own = unit_free(margin.floored(x), [margin], x[None])
        if isinstance(margin, NumberMargin) and (smooth := margin.density.without_atoms()):
            ranks = smooth.cdf(x[:, None])
            reach = np.minimum(_WINDOW, np.minimum(ranks, 1 - ranks) / 2)
            widths = smooth.quantile(ranks + reach) - smooth.quantile(ranks - reach)
            own = np.where(
                apart | (widths <= 0), own, np.log(2 * reach / np.where(widths > 0, widths, 1) + 1e-300)
            )
        logs += own
    return np.asarray(logs)


def _apart(law: JointLaw, points: Floats) -> Flags:
    """Which values are labels or atoms, that no path leads up to."""
    pairs = zip(law.margins, points, strict=True)
    return np.array(
        [np.ones(len(x), bool) if isinstance(own, LabelMargin) else own.on_atom(x) for own, x in pairs]
    )


def _passes(law: JointLaw, low: Floats, high: Floats) -> Floats:
    """The least height on the line between each two points, with the labels and atoms of the higher one."""
    start = np.where(_apart(law, low) | _apart(law, high), high, low)
    return np.asarray(np.min([_heights(law, high + (start - high) * share) for share in _STOPS], axis=0))


def _climbed(law: JointLaw, top: Floats, basin: Floats, rng: np.random.Generator) -> Floats:
    """A higher point, by ever shorter steps along the differences of the basin's own points."""
    for step in np.geomspace(0.5, 0.03, _CLIMBS):
        one, other = (basin[:, rng.integers(basin.shape[1], size=_TRIES)] for _ in range(2))
        moves = np.where(_apart(law, one) | _apart(law, other) | _apart(law, top[:, None]), 0, one - other)
        tried = np.column_stack([top, top[:, None] + step * moves])
        top = tried[:, _heights(law, tried).argmax()]
    return top


def _coordinates(law: JointLaw, points: Floats) -> Floats:
    """The points in the space where distances are measured, of shape (rows, coordinates).

    A number is the mean of its normal score, which evens out skew, and its standardised value, which keeps
    gaps. A label is a corner of a simplex.
    """
    found = []
    for margin, x in zip(law.margins, points, strict=True):
        if isinstance(margin, LabelMargin):
            found += list(np.where(np.isnan(x), np.nan, 0.7 * (x == np.arange(len(margin.shares))[:, None])))
        else:
            centre, spread = margin.centre_and_spread
            known = np.nan_to_num(x).clip(-1e150, 1e150)
            score = special.ndtri(margin.ranks(known).mean(axis=0).clip(1e-5, 1 - 1e-5))
            standardised = np.arcsinh(NORMAL_IQR * (known - centre) / spread)
            found.append(np.where(np.isnan(x), np.nan, (score + standardised) / 2))
    return cast(Floats, np.array(found, dtype=np.float32).T)


def _distances(rows: Floats, landmarks: Floats) -> Floats:
    """Squared distances to the landmarks, over the coordinates that a row has, less a constant a row."""
    return np.asarray(
        np.hstack([~np.isnan(rows), np.nan_to_num(rows)]) @ np.hstack([landmarks**2, -2 * landmarks]).T
    )
