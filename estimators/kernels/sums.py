"""Kernel partial sums: what a chunk of rows adds to a kernel estimate whose bandwidth is fixed."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.counting.counter import Lookup
from scheffe.estimators.counting.reduction import Sums
from scheffe.estimators.counting.rows import Rows
from scheffe.estimators.errors import InputError
from scheffe.estimators.kernels import loops
from scheffe.estimators.kernels.folding import smear
from scheffe.estimators.kernels.shapes import KERNELS


@dataclass(frozen=True)
class PowerSums(Sums):
    """Exact sums for one column and a polynomial kernel, at a cost per row that does not depend on h.

    The line is cut at each point of interest and at both ends of the kernel around it. Each piece sums the
    powers of its rows' distances from its own start: sums about one origin would lose their digits.
    """

    kernel: str
    h: float
    edges: Floats
    extremes: tuple[float, float]
    small: bool = False
    """Whether to keep its look-up table small, because many groups each have one."""

    @property
    def _centres(self) -> Floats:
        return np.asarray(self.edges[:-1] + np.diff(self.edges) / 2)

    def _marks(self, points: Floats) -> Floats:
        reach = KERNELS[self.kernel].reaches[0] * self.h
        return np.array([points - reach, points, np.nextafter(points + reach, np.inf)])

    @cached_property
    def _cuts(self) -> Floats:
        marks = np.append(self._marks(np.append(self.edges, self._centres)), [-np.inf, np.inf])
        return np.unique(np.clip(marks, self.extremes[0], np.nextafter(self.extremes[1], np.inf)))

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self._cuts) - 1, 4

    def adder(self) -> Callable[[Rows, Floats], None]:
        lookup = Lookup(self._cuts, self.small)

        def add(rows: Rows, sums: Floats) -> None:
            (values,), pieces = rows.values, np.zeros(len(rows), dtype=np.int32)
            lookup.locate(values, pieces)
            loops.add_powers(pieces, values, rows.weights, self._cuts, self.h, sums)

        return add

    def _windows(
        self, points: Floats, sums: Floats, polynomial: np.polynomial.Polynomial
    ) -> tuple[Floats, ...]:
        windows = np.minimum(np.searchsorted(self._cuts, self._marks(points)), len(sums))
        cubic = np.pad(polynomial.coef.astype(float), (0, 4 - len(polynomial.coef)))
        below = np.cumulative_sum(sums[:, 0], include_initial=True)[windows[1]]
        return below, *loops.window_sums(points, windows, self._cuts, self.h, sums, cubic)

    def masses(self, sums: Floats) -> Floats:
        """The integral of the kernel sum over each cell."""
        kernel = KERNELS[self.kernel]
        assert kernel.polynomial is not None
        below, left, right = self._windows(self.edges, sums, -kernel.polynomial.integ(lbnd=kernel.reaches[0]))
        return np.diff(below) + np.diff(right - left)

    def heights(self, sums: Floats) -> Floats:
        """Σ K((x − X)/h)/h at each cell's centre."""
        polynomial = KERNELS[self.kernel].polynomial
        assert polynomial is not None
        _, left, right = self._windows(self._centres, sums, polynomial)
        return (left + right) / self.h


@dataclass(frozen=True)
class ProductSums(Sums):
    """Sums for any kernel in up to three columns, whose masses are within 1e-3 in L1.

    A smooth kernel's rows are binned on nodes a third of h apart, if that many fit, and the kernel is applied
    to the nodes afterwards. Otherwise each row adds its own masses to the cells that it reaches.
    """

    kernel: str
    h: tuple[float, ...]
    edges: tuple[Floats, ...]
    extremes: tuple[tuple[float, float], ...]
    most_nodes: int

    @cached_property
    def _nodes(self) -> list[Floats | None]:
        found: list[Floats | None] = []
        for h, (least, greatest) in zip(self.h, self.extremes, strict=True):
            needed = 3 * (greatest - least) / h + 4
            if KERNELS[self.kernel].polynomial is None and needed <= self.most_nodes:
                count = int(min(3 * needed, self.most_nodes))
                found.append(np.linspace(least - h / 6, greatest + h / 6, count))
            elif not KERNELS[self.kernel].truncated:
                raise InputError(
                    f"The {self.kernel} kernel's tails cannot be cut, so the rows must lie within "
                    f"{self.most_nodes // 3:,} bandwidths. "
                    "Give `lower` and `upper`, a larger `bandwidth`, or another kernel."
                )
            else:
                found.append(None)
        return found

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(
            len(e) - 1 if n is None else len(n) for n, e in zip(self._nodes, self.edges, strict=True)
        )

    def adder(self) -> Callable[[Rows, Floats], None]:
        kernel, d = KERNELS[self.kernel], len(self.h)
        marks = np.zeros((d, max(self.shape) + 2))
        for j, (nodes, edges) in enumerate(zip(self._nodes, self.edges, strict=True)):
            own = edges if nodes is None else nodes
            marks[j, : len(own)] = own
        binned, reach = np.array([nodes is not None for nodes in self._nodes]), kernel.reaches[d - 1]
        cdf = np.append(kernel.cdf(np.linspace(-reach, reach, 2049)), 1.0)

        def add(rows: Rows, sums: Floats) -> None:
            weights = np.ones(len(rows)) if rows.weights is None else np.array(rows.weights)
            cube = sums.reshape((1,) * (3 - d) + sums.shape)
            loops.scatter(np.array(rows.values), weights, marks, binned, reach * np.array(self.h), cdf, cube)

        return add

    def masses(self, sums: Floats) -> Floats:
        for j, nodes in enumerate(self._nodes):
            if nodes is not None:
                sums = smear(sums, j, KERNELS[self.kernel], self.h[j], nodes, nodes, self.edges[j])
        return sums
