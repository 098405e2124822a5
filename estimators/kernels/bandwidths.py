"""Rules that choose a kernel's bandwidth from a tally (Devroye 1987, §7.10)."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, reduce

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.axis import distinct_edges
from scheffe.estimators.errors import InputError
from scheffe.estimators.fit import Ranking
from scheffe.estimators.kernels.folding import Unfolded, smear, transfer, unfold
from scheffe.estimators.kernels.shapes import KERNELS, Kernel
from scheffe.estimators.masses import per_volume
from scheffe.estimators.selection.cross_validation import CrossValidation
from scheffe.estimators.selection.sample import Candidate, Sample

_NORMAL_SPAN = 1.68
"""The distance from a normal law's 20th percentile to its 80th, in standard deviations."""
_NARROWEST = -6
"""The first sweep of bandwidths goes down to the normal reference times 2 to this power."""

Bounds = Sequence[tuple[float, float]]


@dataclass(frozen=True)
class Smoother:
    """A kernel on a sample's own cells. It reflects at an end that is a bound."""

    kernel: Kernel
    edges: tuple[Floats, ...]
    bounds: Bounds
    periodic: frozenset[int] = frozenset()
    _matrices: dict[tuple[int, float], Floats] = field(default_factory=dict, init=False, repr=False)

    def _unfolded(self, j: int, h: float) -> Unfolded:
        edges, reach = self.edges[j], self.kernel.reaches[-1] * h
        return unfold(edges, self.bounds[j], j in self.periodic, (edges[0] - reach, edges[-1] + reach))

    def matrix(self, j: int, h: float) -> Floats:
        """Where the mass of each cell of column j goes, with a row a cell."""
        edges, unfolded = self.edges[j], self._unfolded(j, h)
        return unfolded.fold(transfer(self.kernel, h, edges[:-1], edges[1:], unfolded.edges), 0).T

    def _along(self, stack: Floats, j: int, h: float) -> Floats:
        if len(self.edges) == 1:
            edges, unfolded = self.edges[j], self._unfolded(j, h)
            return unfolded.fold(smear(stack, 1, self.kernel, h, edges[:-1], edges[1:], unfolded.edges), 1)
        # With several columns the cells are few, and many lines and candidates share one matrix.
        if (j, h) not in self._matrices:
            self._matrices[j, h] = self.matrix(j, h)
        return np.asarray(stack.swapaxes(j + 1, -1) @ self._matrices[j, h]).swapaxes(j + 1, -1)

    def candidate(self, h: Sequence[float], words: str = "") -> Candidate:
        def fit(stack: Floats, rows: float) -> Floats:
            return reduce(lambda so_far, j: self._along(so_far, j, h[j]), range(len(h)), stack)

        return Candidate("kernel", f"{words}{self.kernel.name} kernel, h = {spelled(h)}", fit)


def spelled(h: Sequence[float]) -> str:
    """Each column's bandwidth as text, such as "0.25 × 3"."""
    return " × ".join(f"{each:.4g}" for each in h)


def normal_reference(spreads: Floats, rows: float, kernel: Kernel, rule: str) -> list[float]:
    """SciPy's rules, from each column's standard deviation: σ·n^(−1/(d+4)) is Scott's, and Silverman's has
    n(d + 2)/4 for n."""
    d = len(spreads)
    if rows < 2 or not spreads.all():
        raise InputError(
            "A bandwidth cannot be chosen for rows that all have one value. Give `bandwidth` as a number."
        )
    factor = (rows * (1 if rule == "scott" else (d + 2) / 4)) ** (-1 / (d + 4)) * np.sqrt(rows / (rows - 1))
    return [float(spread * factor * kernel.like_gaussian) for spread in spreads]


def with_margins(sample: Sample, bounds: Bounds) -> Sample:
    """The sample with empty cells beyond its rows, out to the bounds, for a kernel to spill into."""
    edges, pads = [], []
    for own, (lower, upper) in zip(sample.edges, bounds, strict=True):
        steps = np.ptp(own) * 2.0 ** np.arange(-8, 3)
        before = np.unique(np.maximum(own[0] - steps, lower))
        after = np.unique(np.minimum(own[-1] + steps, upper))
        edges.append(distinct_edges(np.concatenate([before, after]), own))
        pads.append((int(np.sum(edges[-1] < own[0])), int(np.sum(edges[-1] > own[-1]))))
    return Sample(tuple(edges), np.pad(sample.folds, [(0, 0), *pads]), sample.rows, sample.periodic)


def search(
    sample: Sample, smoother: Smoother, by_squares: bool = False, words: str = "", quick: bool = False
) -> tuple[list[float], Ranking]:
    """The bandwidths with the least minimum-distance score, and the ranking of the best that were tried.

    With `by_squares`, they have the least cross-validated L2 error instead, and the ranking is empty. All
    columns move together by factors of 2 from a normal reference, then by less, then each on its own. When
    `quick` with several columns, a narrow kernel is tried only if the next wider one leads.
    """
    d, validation = sample.dimension, CrossValidation(sample)
    rate = sample.rows ** (-1 / (d + 4)) * smoother.kernel.like_gaussian
    spans = [np.ptp(np.interp([0.2, 0.8], sample.cumulative[j], smoother.edges[j])) for j in range(d)]
    base = rate * (np.array(spans) / _NORMAL_SPAN)
    widest = np.array([np.ptp(edges) for edges in smoother.edges]) * 10 / smoother.kernel.reaches[-1]
    tried: dict[tuple[float, ...], Candidate] = {}

    @cache
    def squares(steps: tuple[float, ...]) -> float:
        """∫f² − 2·Σ f(X)/n, with each row left out of its own term (Rudemo 1982)."""
        h, fit = base * 2.0 ** np.array(steps), tried[steps].fit(sample.mass[None], sample.rows)[0]
        own = [np.diag(smoother.matrix(j, h[j])) for j in range(d)]
        others = (fit * sample.rows - reduce(np.multiply.outer, own)) / max(sample.rows - 1, 1)
        return float(per_volume(fit * fit - 2 * sample.mass * others, sample.widths).sum())

    def best(offered: Sequence[Floats]) -> Floats:
        for steps in {tuple(each.tolist()) for each in offered} - set(tried):
            if not tried or np.all(base * 2.0 ** np.array(steps) <= widest):
                tried[steps] = smoother.candidate(base * 2.0 ** np.array(steps), words)
                if not by_squares:
                    validation.enter(tried[steps])
        if by_squares:
            return np.array(min(tried, key=squares))
        winner = validation.best()
        return np.array(next(steps for steps, each in tried.items() if each is winner))

    best([np.full(d, -2.0)])
    first = -2 if quick and d > 1 else _NARROWEST
    steps = best([np.full(d, float(step)) for step in range(first, 3)])
    for narrowest in range(first, _NARROWEST, -1):
        if steps[0] != narrowest:
            break
        steps = best([steps - 1])
    for size in (0.5, 0.25):
        steps = best([steps - size, steps + size])
    if d > 1:
        for size in (1.0, 0.5):
            steps = best([steps + sign * size * unit for unit in np.eye(d) for sign in (-1, 1)])
    return (base * 2.0**steps).tolist(), validation.leaders()


def plug_in(sample: Sample, kernel: Kernel, bounds: Bounds) -> list[float]:
    """h = n^(−1/5)·(∫K²)^(1/5)·(∫√f / (2∫|f''|·∫u²K))^(2/5) (Devroye 1987, Theorem 7.6), for each column.

    f is a Gaussian kernel estimate, smoothed more than for a density since it must give a second derivative.
    """
    if not kernel.variance:
        raise InputError(
            f"The plug-in rule needs a kernel that is never negative, and {kernel.name} is signed. "
            "Use another rule."
        )
    found = []
    for j in range(sample.dimension):
        own = sample.marginal(j)
        pilot = Smoother(KERNELS["gaussian"], own.edges, [bounds[j]], own.periodic)
        (h,), _ = search(own, pilot)
        h *= 0.6 * own.rows ** (1 / 5 - 1 / 9)
        # Even cells, a fraction of h wide, show the curvature free of the sample's uneven ones.
        low, high = np.clip(
            own.quantile(0, [0.002, 0.998]) + np.array([-3, 3]) * h, own.edges[0][0], own.edges[0][-1]
        )
        edges = np.linspace(low, high, int(np.clip(4 * (high - low) / h, 16, 20_000)))
        reflected = unfold(edges, bounds[j], bool(own.periodic), (low - 5 * h, high + 5 * h))
        smooth = smear(own.mass, 0, pilot.kernel, h, own.edges[0][:-1], own.edges[0][1:], reflected.edges)
        mass, width = np.maximum(reflected.fold(smooth, 0), 0), edges[1] - edges[0]
        ratio = np.sqrt(mass).sum() / (2 * max(np.abs(np.diff(mass, 2)).sum(), 1e-9) * kernel.variance)
        best = kernel.roughness**0.2 * ratio**0.4 * width * own.rows ** (-1 / (sample.dimension + 4))
        found.append(float(min(best, high - low)))
    return found
