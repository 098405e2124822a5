"""Bounds on the minimax risk: the least expected L1 error that any estimator can promise on a whole class.

Theorem numbers are those of Devroye (1987), "A Course in Density Estimation". S is log(1 + B).
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil, e, exp, gamma, log, log1p, sqrt

import numpy as np

from scheffe.estimators.errors import InputError

_SEARCH_REACH = 8
"""The Lipschitz bound's search for the best r goes up to this many times r's order of magnitude."""
_SEARCH_POINTS = 256
"""The values of r that each round of that search tries."""
_SEARCH_ROUNDS = 4
"""How many rounds it takes, each between the neighbours of the last one's best."""
_ROUNDING = 1e-12
"""A relative margin, so that rounding cannot admit an r with z = 1."""


@dataclass(frozen=True)
class Bound:
    """A bound that falls as the rows grow, and holds from `least_rows` on."""

    formula: Callable[[float], float]
    source: str
    least_rows: int = 1

    def at(self, rows: float) -> float | None:
        """The bound for this many rows, or None if they are too few for it to hold."""
        return self.formula(float(rows)) if rows >= self.least_rows else None

    def rows_for(self, error: float) -> int:
        """The fewest rows, from `least_rows` on, at which the bound is no more than the error."""
        low, high = self.least_rows - 1, self.least_rows
        while self.formula(float(high)) > error:
            low, high = high, 2 * high
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if self.formula(float(middle)) > error else (low, middle)
        return high


def assouad(rows: float, cells: int, distance: float, affinity: float) -> float:
    """(rα/2)·max(1 − √(2 − 2β^n), β^(2n)/2), a lower bound on the risk (Assouad 1983; Theorem 5.2).

    The class holds 2^r densities, one for each corner of a cube, with r = `cells`. Neighbours differ by at
    least α = `distance` on their own cell, and have ∫√(fg) ≥ β = `affinity`.

    >>> round(assouad(100, cells=10, distance=0.02, affinity=0.999), 4)
    0.0564
    """
    if not (rows >= 0 and cells >= 1 and 0 <= cells * distance <= 2 and 0 <= affinity <= 1):
        raise InputError(
            "Assouad's bound needs rows ≥ 0, cells ≥ 1, cells·distance from 0 to 2 and affinity from 0 to 1."
        )
    joint = float(affinity**rows)
    return cells * distance / 2 * max(1 - sqrt(2 - 2 * joint), joint**2 / 2)


def fano(rows: float, densities: int, distance: float, divergence: float) -> float:
    """(α/2)(1 − (nβ + log 2)/log r), or 0 if that is negative: a lower bound on the risk (Theorem 5.7).

    The class holds r + 1 = `densities`, each two at least α = `distance` apart in L1, and at most
    β = `divergence` in Kullback–Leibler divergence.

    >>> round(fano(100, densities=1025, distance=0.5, divergence=0.01), 4)
    0.1889
    """
    if not (rows >= 0 and densities >= 3 and 0 <= distance <= 2 and divergence >= 0):
        raise InputError(
            "Fano's bound needs rows ≥ 0, densities ≥ 3, distance from 0 to 2 and divergence ≥ 0."
        )
    return max(0.0, distance / 2 * (1 - (rows * divergence + log(2)) / log(densities - 1)))


def decreasing_bounds(bound: float) -> tuple[Bound | None, Bound]:
    """Lower and upper bounds for the decreasing densities on [0, 1] that are at most B = `bound`.

    Below: u/(8 + 4u) with u = (4S/n)^(1/3), for 3 ≤ S ≤ 0.054n. Above: 1.5v + (√e/8)v² with
    v = (2S/n)^(1/3), for n ≥ 2S. The lower bound is None if S < 3.
    """
    s = log1p(bound)
    lower = Bound(lambda n: 1 / (8 * (n / (4 * s)) ** (1 / 3) + 4), "Theorem 8.1", ceil(s / 0.054))
    upper = Bound(
        lambda n: 1.5 * (2 * s / n) ** (1 / 3) + sqrt(e) / 8 * (2 * s / n) ** (2 / 3),
        "Birgé's histogram, Theorem 8.6",
        ceil(2 * s),
    )
    return lower if s >= 3 else None, upper


def block_decreasing_rate(bound: float, columns: int) -> Bound:
    """(S^d/n)^(1/(d+2)), which is the risk on [0, 1]^d up to constants that are not known."""
    scale = columns * log(log1p(bound))
    return Bound(lambda n: exp((scale - log(n)) / (columns + 2)), "Biau and Devroye 2003")


def lipschitz_bounds(slope: float) -> tuple[Bound, Bound]:
    """Lower and upper bounds for the densities that are 0 off [0, 1], with Lipschitz constant C = `slope` ≥ 4
    on the whole line.

    Below, with ρ = √(1 − 4/C): the greatest (Cρ²/(8r))(1 − √(2nγ)) over whole r with z = ρ/(2r(1 − ρ)) < 1,
    where γ = Cρ³/(48r³(1 − ρ)√(1 − z²)). That is what the proof of Theorem 5.4 gives, about 0.15ρ(C/n)^(1/3).
    Above, as n grows: (3C/n)^(1/3).
    """
    rho = sqrt(1 - 4 / slope)
    gap = 4 / slope / (1 + rho)  # 1 − ρ, without the cancellation

    def lower(n: float) -> float:
        first = np.floor(rho / (2 * gap) * (1 + _ROUNDING)) + 1
        span = first, _SEARCH_REACH * (first + (n * slope / gap) ** (1 / 3))
        # Every r gives a true bound, so a search that narrows in on the best is safe.
        for _ in range(_SEARCH_ROUNDS):
            r = np.unique(np.round(np.geomspace(*span, _SEARCH_POINTS)))
            spread = slope * rho**3 / (48 * r**3 * gap * np.sqrt(1 - (rho / (2 * r * gap)) ** 2))
            values = slope * rho**2 / (8 * r) * (1 - np.sqrt(2 * n * spread))
            span = tuple(r.take(values.argmax() + np.array([-1, 1]), mode="clip"))
        return max(float(values.max()), 0.0)

    upper = Bound(lambda n: (3 * slope / n) ** (1 / 3), "the triangular kernel as the rows grow, Section 7.8")
    return Bound(lower, "the proof of Theorem 5.4"), upper


def holder_bound(smoothness: float, constant: float) -> Bound:
    """An upper bound, as n grows, for the densities that are 0 off [0, 1] and whose s-th derivative changes
    by at most C·|x − y|^α, where β = s + α is the `smoothness`, with 0 < α ≤ 1.

    It is (2β)^(1/(2β+1))·(1 + 1/(2β))·(2Cμ·(∫K²/n)^β)^(1/(2β+1)), with μ = ∫|x|^α|L| and L the kernel
    associated with K. Here μ is bounded by Γ(α + 1)/Γ(β + 1)·∫|x|^β|K|, which is exact up to β = 2.

    >>> round(holder_bound(1, 9).at(1000), 6)
    0.3
    """
    beta, order = smoothness, ceil(smoothness) - 1
    if order < 2:
        # The best kernel is (β + 1)/(2β)·(1 − |x|^β).
        square, moment = (beta + 1) / (2 * beta + 1), 1 / (2 * beta + 1)
    else:
        x, weights = np.polynomial.legendre.leggauss(512)
        powers = x ** np.arange(0, order + 1, 2)[:, None]
        # Epanechnikov's, times the polynomial that makes its moments vanish up to that order.
        base = powers * (1 - x**2)
        kernel = np.linalg.inv(base * weights @ powers.T)[0] @ base
        square, moment = weights @ kernel**2, weights @ np.abs(np.abs(x) ** beta * kernel)
    mu, power = gamma(beta - order + 1) / gamma(beta + 1) * moment, 1 / (2 * beta + 1)
    factor = float((1 + 1 / (2 * beta)) * (4 * beta * constant * mu * square**beta) ** power)
    return Bound(lambda n: factor * n ** (-beta * power), "a kernel estimate as the rows grow, Theorem 7.5")


def mixture_bounds(components: int) -> tuple[Bound, Bound]:
    """Lower and upper bounds for the mixtures of k = `components` known densities with disjoint supports.

    Below: √(r/(32n)) with r = ⌊k/2⌋ ≤ 8n. Above: √((k − 1)/n).
    """
    r = components // 2
    return (
        Bound(lambda n: sqrt(r / (32 * n)), "Theorem 5.5", ceil(r / 8)),
        Bound(lambda n: sqrt((components - 1) / n), "the observed shares, Section 8.5"),
    )
