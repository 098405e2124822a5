"""One column's own estimate, as the way between its values and their ranks."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from scheffe.estimators import masses
from scheffe.estimators.arrays import Codes, Flags, Floats, Ints, read_only
from scheffe.estimators.counting.counter import Lookup
from scheffe.estimators.counting.spellings import SINGLE_PRECISION
from scheffe.estimators.density import Density
from scheffe.estimators.multivariate import loops
from scheffe.estimators.multivariate.ranks import HEAVY, Steps

_ATOM_WIDTH = 0.1
"""An atom is as likely as a range of equal probability that is this share of the quartiles' distance."""
FLOOR = float(np.log(1e-15))
"""A scored value has at least this log density, on the scale of the quartiles, or log mass."""
FAR = 1e300
"""Values are clipped to this size, so that infinite ones have ranks too."""
NORMAL_IQR = 1.35
"""The distance between the quartiles of the standard normal law."""


class _Points(NamedTuple):
    """The values that have a probability of their own."""

    values: Floats
    ranks: Floats
    atom: Flags
    wide: Flags
    """Which have ranks wide enough to count as an interval."""


class _Pieces(NamedTuple):
    """The line, cut where the cdf or the density bends or jumps."""

    lookup: Lookup
    ranks: Floats
    heights: Floats
    """Both as `loops.linear` takes them. An atom's height is its mass."""
    spans: Floats
    """The width of a step's ranks, and 0 elsewhere."""
    values: Floats
    """A step's, and NaN elsewhere."""
    atom: Flags


@dataclass(frozen=True, eq=False)
class NumberMargin:
    """The margin of a column of numbers or times."""

    density: Density
    spelled: bool
    """Whether a value may have several spellings, as floats do."""
    small: bool = False
    """As for `Lookup`."""
    smooth: bool = False
    """Whether a rounded value has the density before rounding, and not its probability over the step."""

    @cached_property
    def _points(self) -> _Points:
        density, (axis,) = self.density, self.density.axes
        values = axis.lower[~axis.wide]
        if axis.lattice:
            probes = density.quantile(np.arange(HEAVY / 4, 1, HEAVY / 2))
            nearest = np.append(values, np.inf)[np.searchsorted(values, probes - axis.lattice / 4)]
            values = np.union1d(values, probes[nearest - probes > axis.lattice / 4])
        ranks = np.array([density.cdf(x[:, None]) for x in (np.nextafter(values, -np.inf), values)])
        atom, mass = np.isin(values, axis.lower[axis.atom]), ranks[1] - ranks[0]
        return _Points(values, ranks, atom, mass > 10 * loops.NARROW)

    @cached_property
    def steps(self) -> Steps:
        _, ranks, atom, wide = self._points
        return Steps(ranks[0, wide], ranks[1, wide], atom[wide])

    @cached_property
    def _pieces(self) -> _Pieces:
        density, (axis,), (values, ranks, atom, wide) = self.density, self.density.axes, self._points
        gaps = np.diff(np.concatenate([[-np.inf], values, [np.inf]])) / 4
        slack = np.minimum(SINGLE_PRECISION * np.abs(values) * self.spelled, np.minimum(gaps[:-1], gaps[1:]))
        least, past = values - slack, np.nextafter(values + slack, np.inf)
        cuts = np.unique(np.concatenate([[-FAR], axis.edges[:-1], axis.starts[-1:], least, past, [FAR]]))
        ends = np.array([cuts[:-1], np.nextafter(cuts[1:], -np.inf)])
        cdf = np.array([masses.below(density.mass, density.tilts, [axis.cut(x)]) for x in ends])
        pdf = np.array([density.pdf(x[:, None]) for x in ends])
        pdf[:, [0, -1]] = 0
        own = np.searchsorted(past, ends[0], "right")
        on = ends[0] >= np.append(least, np.inf)[own]
        own, spans, atoms = own[on], np.zeros(len(on)), np.zeros(len(on), dtype=bool)
        cdf[:, on] = np.where(wide, ranks[0], ranks.mean(axis=0))[own]
        heights = np.exp(density.logpdf(values[:, None]))
        if axis.lattice and not self.smooth:
            heights = np.where(wide & ~atom, (ranks[1] - ranks[0]) / axis.lattice, heights)
        pdf[:, on] = heights[own]
        spans[on], atoms[on] = (wide * (ranks[1] - ranks[0]))[own], atom[own]
        origins, widths = np.append(ends[1, 0], ends[0, 1:]), np.maximum(ends[1] - ends[0], 1e-300)
        with np.errstate(over="ignore"):
            lines = [
                np.column_stack([origins, y[0], ((y[1] - y[0]) / widths).clip(-FAR, FAR)]) for y in (cdf, pdf)
            ]
        tied = np.full(len(on), np.nan)
        tied[on] = values[own]
        return _Pieces(Lookup(cuts, self.small), lines[0], lines[1], spans, tied, atoms)

    def _located(self, x: Floats) -> tuple[Floats, Codes]:
        """The values, wrapped if the column is periodic, and the piece that each is in."""
        x = read_only(np.ascontiguousarray(self.density.axes[0].wrapped(x)))
        pieces = np.zeros(len(x), np.int32)
        self._pieces.lookup.locate(x, pieces)
        return x, pieces

    def ranks(self, x: Floats) -> Floats:
        """The ranks of some finite values, of shape (2, rows) if the column has steps, or else (1, rows)."""
        x, pieces = self._located(x)
        lower = loops.linear(x, pieces, self._pieces.ranks).clip(0, 1)
        if not len(self.steps.lower):
            return lower[None]
        return np.array([lower, lower + self._pieces.spans.take(pieces)])

    def log_density(self, x: Floats) -> Floats:
        """The log density of some finite values. That of an atom is its log mass."""
        heights = loops.linear(*self._located(x), self._pieces.heights)
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(np.maximum(heights, 0, out=heights), out=heights))

    def floored(self, x: Floats) -> Floats:
        """`log_density` with a floor, for any values but NaN. Far out, it falls as a Cauchy density does."""
        (centre, spread), x = self.centre_and_spread, x.clip(-FAR, FAR)
        logs = self.log_density(x)
        if len(low := np.flatnonzero(~(logs >= FLOOR - np.log(spread)))):
            floor = FLOOR + np.log(spread) - 2 * np.log(spread + np.abs(x[low] - centre))
            logs[low] = np.fmax(logs[low], floor)
        return logs

    def respelled(self, x: Floats) -> Floats:
        """The values, with each other spelling of a tied value, such as its float32, made that value."""
        if not self.spelled or not len(self._points.values):
            return x
        known = self._pieces.values.take(self._located(x)[1])
        return np.where(np.isnan(known), x, known)

    def on_atom(self, x: Floats) -> Flags:
        atom = self._pieces.atom
        return atom.take(self._located(x)[1]) if atom.any() else np.zeros(len(x), dtype=bool)

    def values(self, ranks: Floats) -> Floats:
        return self.density.quantile(ranks)

    def intervals(self, lower: float, upper: float) -> Floats:
        """Of shape (intervals, 2): the ranks of the values above one bound and at most another."""
        ends = np.array([lower, upper])
        return np.where(np.isinf(ends), ends > 0, self.density.cdf(ends[:, None]))[None]

    @cached_property
    def centre_and_spread(self) -> tuple[float, float]:
        """The median and the quartiles' distance, of the smooth part if there is one."""
        density = self.density.without_atoms() or self.density
        low, middle, high = density.quantile(np.array([0.25, 0.5, 0.75]))
        return float(middle), float(high - low or np.ptp(self.density.axes[0].ends) or 1.0)

    @property
    def atom_width(self) -> float:
        """What an atom's mass is divided by, to rank it among densities in any unit."""
        return _ATOM_WIDTH * self.centre_and_spread[1]

    @property
    def grain(self) -> float:
        """The most probability that a value which is no step can have."""
        (axis,) = self.density.axes
        return min(axis.lattice / self.centre_and_spread[1], HEAVY)

    def unrounded(self) -> tuple[Floats, Floats]:
        """The ranks and the values at the knots of a quantile function that rises all the way. Each heavy
        value is spread halfway to the next."""
        (axis,), mass = self.density.axes, self.density.mass
        held = mass > 1e-12
        if axis.rounded:
            # A sliver between two rounded values is theirs.
            held &= ~axis.wide | (axis.widths > 1.5 * axis.lattice) & (mass > 1e-6)
        lower, upper, half = axis.lower[held], axis.upper[held], axis.lattice / 2
        values = np.concatenate([lower[:1] - half, (upper[:-1] + lower[1:]) / 2, upper[-1:] + half])
        return np.concatenate([[0.0], np.cumsum(mass)[held][:-1], [1.0]]), values


@dataclass(frozen=True, eq=False)
class LabelMargin:
    """The margin of a column of text. A value is a label's number, or one past the last if it is unseen."""

    shares: Floats
    order: Ints
    """The labels in the order of their ranks, in which like ones are together."""

    grain = 1.0

    @cached_property
    def _ends(self) -> Floats:
        """Of shape (2, labels + 1): the ends of each label's ranks. An unseen label has none."""
        passed = np.cumulative_sum(self.shares[self.order], include_initial=True)
        ends = np.zeros((2, len(self.shares) + 1))
        ends[:, self.order] = passed[:-1] / passed[-1], passed[1:] / passed[-1]
        return ends

    @cached_property
    def steps(self) -> Steps:
        lower, upper = self._ends[:, self.order[self.shares[self.order] > 0]]
        return Steps(lower, upper, np.ones(len(lower), dtype=bool))

    def ranks(self, x: Floats) -> Floats:
        return self._ends.take(x.astype(np.intp), axis=1)

    def log_density(self, x: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(np.append(self.shares, 0.0)).take(x.astype(np.intp)))

    def floored(self, x: Floats) -> Floats:
        return np.maximum(self.log_density(x), FLOOR)

    def values(self, ranks: Floats) -> Floats:
        seen = self.order[self.shares[self.order] > 0]
        return np.asarray(seen[np.searchsorted(self.steps.upper[:-1], ranks)], dtype=float)

    def intervals(self, lower: float, upper: float) -> Floats:
        """Of shape (labels, 2): the ranks of the labels with numbers above one bound and at most another."""
        return np.asarray(self._ends[:, self.order[(lower < self.order) & (self.order <= upper)]].T)


Margin = NumberMargin | LabelMargin
