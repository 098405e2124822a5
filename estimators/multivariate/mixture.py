"""A mixture of t laws on some scale of each column, with a table of shares for its labels and atoms."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from scheffe.estimators.arrays import Codes, Flags, Floats, Ints, totals
from scheffe.estimators.multivariate.ranks import EDGE, Knots, Ranks, Warp, between, middles, spaced

BLOCK = 4096
"""Rows are taken so many at a time, which the processor's cache holds."""
_NARROW = 1 / 16
"""A draw within an interval of ranks this narrow starts from a random point of it."""
_RAKING_ROUNDS = 30
"""The rounds of iterative proportional fitting that match the classes' shares to the columns' own."""
_STRETCH = 1009
"""The fractional part of a uniform number times this serves as a further uniform number."""
_TINY = 1e-300


@dataclass(frozen=True, eq=False)
class Classes:
    """One column's ranks, cut into cells.

    Each cell is a class of its own, such as a label or an atom, except the *free* cells, which together are
    the last class. A row has a coordinate in the column only if it is in a free cell.
    """

    cells: Knots
    free: Flags

    @cached_property
    def numbers(self) -> Ints:
        """Each cell's class."""
        return np.where(self.free, np.count_nonzero(~self.free), np.cumsum(~self.free) - 1)

    @cached_property
    def shares(self) -> Floats:
        """Each class's probability."""
        return totals(self.numbers, np.diff(self.cells.at), int(np.count_nonzero(~self.free)) + 1)

    def free_ranks(self, ranks: Floats) -> Floats:
        """Ranks among the free rows alone."""
        passed = np.cumulative_sum(np.diff(self.cells.at) * self.free, include_initial=True)
        return np.asarray(np.interp(ranks, self.cells.at, passed / passed[-1]))

    def warp(self, free_ranks: Floats, values: Floats) -> Warp:
        """The scale with these values at some free ranks. It is flat across the other classes."""
        knots = np.union1d(
            np.interp(free_ranks, self.free_ranks(self.cells.at), self.cells.at), self.cells.at
        )
        knots = knots[
            np.isin(knots, self.cells.at)
            | (np.minimum(np.diff(knots, prepend=-1), np.diff(knots, append=2)) > 1e-14)
        ]
        return Warp(Knots(knots), np.interp(self.free_ranks(knots), free_ranks, values))


class Coded(NamedTuple):
    """Rows as a mixture sees them."""

    y: Floats
    """Of shape (coordinates, rows), with 0 where a row has none."""
    patterns: Ints
    """A bit for each coordinate that a row lacks."""
    classes: Codes
    """Of shape (tables, rows): places among the classes of all tables. One past the last is no class."""
    jacobian: Floats
    """What the log density of the ranks has beyond that of the coordinates and classes."""

    def take(self, index: Ints | slice) -> "Coded":
        return Coded(self.y[:, index], self.patterns[index], self.classes[:, index], self.jacobian[index])

    def blocks(self) -> Iterator[tuple[int, Ints]]:
        """Each pattern with some of its rows."""
        order = np.argsort(self.patterns, kind="stable")
        for own in np.split(order, np.flatnonzero(np.diff(self.patterns[order])) + 1):
            for start in range(0, len(own), BLOCK):
                yield int(self.patterns[own[0]]), own[start : start + BLOCK]


@dataclass(frozen=True, eq=False)
class Frame:
    """How a mixture sees the columns: each one's classes and, if it has free rows, its scale."""

    classes: tuple[Classes, ...]
    warps: tuple[Warp | None, ...]

    @cached_property
    def scaled(self) -> dict[int, Warp]:
        """The columns that have a coordinate, with their scales."""
        return {j: warp for j, warp in enumerate(self.warps) if warp}

    @cached_property
    def tables(self) -> dict[int, slice]:
        """The columns that have several classes, each with the place of its classes in `shares`."""
        sizes = {j: len(own.shares) for j, own in enumerate(self.classes) if not own.free.all()}
        return {
            j: slice(end - size, end)
            for (j, size), end in zip(sizes.items(), np.cumsum([*sizes.values()]), strict=True)
        }

    @cached_property
    def shares(self) -> Floats:
        """The probabilities of the classes of all tables, end to end."""
        return np.concatenate([[], *(self.classes[j].shares for j in self.tables)])

    def observed(self, pattern: int) -> Ints:
        """The coordinates that rows with this pattern have."""
        return np.array([k for k in range(len(self.scaled)) if not pattern >> k & 1], dtype=np.int64)

    def coded(self, points: Floats, given: Flags | None = None) -> Coded:
        """Code some ranks of shape (columns, rows). `given` may flag those that are known."""
        rows = points.shape[1]
        y, patterns, jacobian = np.zeros((len(self.scaled), rows)), np.zeros(rows, np.int64), np.zeros(rows)
        classes = np.empty((len(self.tables), rows), np.int32)
        free = np.ones(points.shape, bool) if given is None else given.copy()
        for k, (j, places) in enumerate(self.tables.items()):
            own, cells = self.classes[j], self.classes[j].cells.cells(points[j])
            classes[k] = np.where(free[j], places.start + own.numbers[cells], len(self.shares))
            jacobian -= np.where(own.free, 0, np.log(np.diff(own.cells.at)))[cells] * free[j]
            free[j] &= own.free[cells]
        for k, (j, warp) in enumerate(self.scaled.items()):
            y[k], pieces = warp(points[j].clip(EDGE / 100, 1 - EDGE / 100))
            jacobian += warp.log_slopes.take(pieces) * free[j]
            if not free[j].all():
                y[k] *= free[j]
                patterns += ~free[j] * (1 << k)
        return Coded(y, patterns, classes, jacobian)


def products(y: Floats) -> Floats:
    """The product of each two of 1 and the coordinates, of shape (terms, rows), in `triu_indices` order."""
    size = len(y) + 1
    found, start = np.empty((size * (size + 1) // 2, y.shape[1])), size
    found[0], found[1:size] = 1, y
    for k, own in enumerate(y):
        past = start + len(y) - k
        np.multiply(own, y[k:], out=found[start:past])
        start = past
    return found


def log_t(squares: Floats, degrees: float, dimension: int) -> Floats:
    """The standard t law's log density, at some squared distances from its centre."""
    degrees, half = float(degrees), float(degrees + dimension) / 2
    logs = np.log1p(squares * (1 / degrees))
    logs *= -half
    logs += float(
        special.gammaln(half) - special.gammaln(degrees / 2) - dimension / 2 * np.log(degrees * np.pi)
    )
    return np.asarray(logs)


def softmax(logits: Floats) -> Floats:
    """Turn logits into shares along the first axis, in place, and give the logs of their totals."""
    top = logits.max(axis=0)
    logits -= top
    np.exp(np.maximum(logits, -60, out=logits), out=logits)
    logits /= (sums := logits.sum(axis=0))
    return np.asarray(top + np.log(sums))


@dataclass(frozen=True, eq=False)
class Mixture:
    """A mixture of t laws with common degrees of freedom. Components run along each array's first axis.

    It is a `Copula` once it is `matched`. Until then its marginals are only nearly uniform.
    """

    frame: Frame
    weights: Floats
    means: Floats
    covariances: Floats
    shares: Floats
    """Each component's probabilities of the classes of all tables."""
    degrees: float

    @property
    def parameters(self) -> int:
        k, p = self.means.shape
        return int(k * (p * (p + 3) // 2 + np.count_nonzero(self.frame.shares) - len(self.frame.tables) + 1))

    @cached_property
    def _forms(self) -> dict[int, tuple[Floats, Floats]]:
        """The cache of `_form`, by pattern."""
        return {}

    def _form(self, pattern: int) -> tuple[Floats, Floats]:
        """For each component, the squared distance as a sum of `products`, and its log weight over volume."""
        if pattern not in self._forms:
            seen = self.frame.observed(pattern)
            roots = np.linalg.cholesky(self.covariances[:, seen[:, None], seen])
            inverse = np.linalg.inv(roots)
            maps = np.concatenate([-inverse @ self.means[:, seen, None], inverse], axis=2)
            (j, k), logs = np.triu_indices(len(seen) + 1), np.log(np.einsum("kii->ki", roots)).sum(axis=1)
            self._forms[pattern] = (
                (maps.mT @ maps)[:, j, k] * np.where(j == k, 1, 2),
                np.log(self.weights) - logs,
            )
        return self._forms[pattern]

    @cached_property
    def _log_shares(self) -> Floats:
        return np.pad(np.log(self.shares + _TINY), [(0, 0), (0, 1)])

    def logits(self, rows: Coded, pattern: int, dtype: type = np.float64) -> tuple[Floats, Floats, Floats]:
        """For rows of one pattern: their log density in each component, their squared distances from it, and
        the `products` of their coordinates."""
        (form, logs), seen = self._form(pattern), self.frame.observed(pattern)
        terms = products(rows.y[seen])
        squares: Floats = (form @ terms).clip(0, 1e30).astype(dtype, copy=False)
        logits = log_t(squares, self.degrees, len(seen))
        logits += logs[:, None].astype(dtype)
        for own in rows.classes:
            logits += self._log_shares.astype(dtype).take(own, axis=1)
        return logits, squares, terms

    def likelihoods(self, rows: Coded) -> tuple[Floats, Ints]:
        """Each row's log density, and its likeliest component."""
        found, likeliest = rows.jacobian.copy(), np.empty(len(rows.jacobian), np.int64)
        for pattern, index in rows.blocks():
            logits = self.logits(rows.take(index), pattern)[0]
            found[index] += softmax(logits)
            likeliest[index] = logits.argmax(axis=0)
        return found, likeliest

    def log_density(self, ranks: Ranks) -> Floats:
        """The log density at some ranks. A step that is no class counts as its middle."""
        return self.likelihoods(self.frame.coded(np.array([middles(own) for own in ranks])))[0]

    def _free_weights(self, j: int) -> Floats:
        return self.weights * (self.shares[:, self.frame.tables[j].stop - 1] if j in self.frame.tables else 1)

    def marginal_cdf(self, j: int, y: Floats) -> Floats:
        """The cdf of column j's coordinate, among the rows that have one."""
        k, weights = list(self.frame.scaled).index(j), self._free_weights(j)
        z = (y - self.means[:, k, None]) / np.sqrt(self.covariances[:, k, k, None])
        return np.asarray(weights @ special.stdtr(self.degrees, z) / weights.sum())

    def matched(self, knots: int) -> "Mixture":
        """The mixture with each scale bent, and the shares raked, so that its marginals are uniform."""
        shares = self.shares.copy()
        for _ in range(_RAKING_ROUNDS):
            shares *= self.frame.shares / np.maximum(self.weights @ shares, _TINY)
            for places in self.frame.tables.values():
                shares[:, places] /= shares[:, places].sum(axis=1, keepdims=True)
        raked, warps = replace(self, shares=shares), list(self.frame.warps)
        z = special.stdtrit(
            self.degrees, spaced(max(knots // len(self.weights), 32)).clip(EDGE / 10, 1 - EDGE / 10)
        )
        for k, j in enumerate(self.frame.scaled):
            y = np.unique(self.means[:, k, None] + np.sqrt(self.covariances[:, k, k, None]) * z)
            ranks = np.maximum.accumulate(raked.marginal_cdf(j, y))
            kept = (np.diff(ranks, prepend=0) > 1e-13) & (ranks < 1 - 1e-12)
            warps[j] = self.frame.classes[j].warp(np.array([0, *ranks[kept][1:-1], 1]), y[kept])
        return replace(raked, frame=Frame(self.frame.classes, tuple(warps)))

    def draw(self, within: Ranks, uniforms: Floats) -> tuple[Floats, Floats]:
        """The component and the t law's scale are drawn given the points, and then each other column within
        its interval, given those before it."""
        lower, upper = (np.array([own[end] for own in within]) for end in (0, -1))
        given = upper - lower <= _NARROW
        points = lower + uniforms[: len(within)] * (upper - lower)
        weights = np.prod(np.where(given & (upper > lower), upper - lower, 1), axis=0)
        rows = self.frame.coded(points, given)
        for pattern, index in rows.blocks():
            points[:, index], own = self._drawn(
                rows.take(index),
                pattern,
                points[:, index],
                lower[:, index],
                upper[:, index],
                uniforms[:, index],
            )
            weights[index] *= own
        return points, weights

    def _drawn(
        self, rows: Coded, pattern: int, points: Floats, lower: Floats, upper: Floats, uniforms: Floats
    ) -> tuple[Floats, Floats]:
        """`draw` for rows of one pattern."""
        frame, at = self.frame, np.arange(len(rows.jacobian))
        logits, squares, _ = self.logits(rows, pattern)
        given, seen, columns = upper - lower <= _NARROW, frame.observed(pattern), list(frame.scaled)
        for j in frame.tables:
            if np.any(bounded := ~given[j] & (upper[j] - lower[j] < 1)):
                classed, free = self._interval(j, np.arange(len(self.weights))[:, None], lower[j], upper[j])
                logits += np.log(np.diff(classed, axis=0)[0] + free + _TINY) * bounded
        weights = np.exp(np.minimum(softmax(logits) + rows.jacobian, 600))
        k = (logits.cumsum(axis=0)[:-1] < uniforms[-1]).sum(axis=0)
        table = spaced(512).clip(EDGE, 1 - EDGE)
        log_quantiles = np.log(special.gammaincinv((self.degrees + len(seen)) / 2, table))
        gamma = np.exp(np.interp(special.logit(uniforms[-2]), special.logit(table), log_quantiles))
        spread = np.sqrt((self.degrees + squares[k, at]) / (2 * gamma))
        others = sorted(
            set(range(len(frame.scaled))) - set(seen), key=lambda c: np.mean((upper - lower)[columns[c]])
        )
        order = np.array([*seen, *others], dtype=np.int64)
        roots = np.linalg.cholesky(self.covariances[:, order[:, None], order])
        z = np.zeros((len(order), len(at)))
        for place, c in enumerate(order.tolist()):
            centre = self.means[k, c] + np.einsum("ri,ir->r", roots[k, place, :place], z[:place])
            if place < len(seen):
                z[place] = (rows.y[c] - centre) / roots[k, place, place]
                continue
            j = columns[c]
            drawn, score, share = self._column(
                j, k, (lower[j], upper[j]), uniforms[j], centre, spread * roots[k, place, place]
            )
            points[j] = np.where(given[j], points[j], drawn)
            z[place] = spread * np.where(given[j], special.ndtri(uniforms[j]), score)
            weights *= np.where(given[j], 1, share)
        for j in frame.tables.keys() - frame.scaled:
            drawn = self._in_classes(j, k, between(self._interval(j, k, lower[j], upper[j])[0], uniforms[j]))
            points[j] = np.where(given[j], points[j], drawn)
        return points.clip(lower + (upper - lower) * 1e-9, upper - (upper - lower) * 1e-9), weights

    def _passed(self, j: int) -> Floats:
        """Each component's probability of column j's classes up to each edge, without the free one."""
        own = self.frame.classes[j]
        shares = self.shares[:, self.frame.tables[j]][:, own.numbers] * ~own.free
        return np.asarray(np.cumulative_sum(shares, axis=1, include_initial=True))

    def _interval(self, j: int, k: Ints, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        """In some components: the classes' probability up to each end of an interval, and the free class's if
        the interval meets it."""
        if j not in self.frame.tables:
            return np.zeros((2, len(lower))), np.ones(len(lower))
        own, passed, ends = self.frame.classes[j], self._passed(j), []
        for ranks in (lower, upper):
            cell = own.cells.cells(ranks)
            share = (ranks - own.cells.at[cell]) / np.diff(own.cells.at)[cell]
            ends.append(passed[k, cell] + share * np.diff(passed)[k, cell])
        meets = own.free.any() and own.free_ranks(upper) - own.free_ranks(lower) > 1e-12
        return np.array(ends), self.shares[k, self.frame.tables[j].stop - 1] * meets

    def _in_classes(self, j: int, k: Ints, reached: Floats) -> Floats:
        """The ranks at which some components' classes reach some probabilities."""
        passed, edges = self._passed(j), self.frame.classes[j].cells.at
        offsets = 2.0 * np.arange(len(passed))
        return np.asarray(
            np.interp(reached + offsets[k], (passed + offsets[:, None]).ravel(), np.tile(edges, len(passed)))
        )

    def _column(
        self, j: int, k: Ints, ends: tuple[Floats, Floats], uniforms: Floats, centre: Floats, spread: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """A rank within each interval, its coordinate's standard score, and what it leaves of the weight."""
        warp = self.frame.scaled[j]
        (start, end), free = self._interval(j, k, *ends)
        low, high = np.zeros(len(k)), np.ones(len(k))
        if np.any(ends[1] - ends[0] < 1):
            low, high = (
                np.where(own == bound, bound, special.ndtr((warp(own)[0] - centre) / spread))
                for bound, own in enumerate(ends)
            )
        total = end - start + free * (high - low) + _TINY
        reached = uniforms * total
        classed = reached < end - start
        share = np.where(
            classed, reached / (end - start + _TINY), low + (reached - (end - start)) / (free + _TINY)
        )
        # A row in a class has no coordinate, and its score is free of the class.
        score = special.ndtri(np.where(classed, share * _STRETCH % 1, share).clip(1e-300, 1 - 1e-16))
        y = centre + spread * score
        ranks = np.where(
            (y < warp.values[0]) | (y > warp.values[-1]),
            between(np.array(ends), uniforms * _STRETCH % 1),
            warp.inverse(y),
        )
        if classed.any():
            ranks = np.where(classed, self._in_classes(j, k, start + reached), ranks)
        return ranks, score, total / (end - start + free + _TINY)
