"""A regular vine (Bedford and Cooke 2002): a copula made of pairs, each given some other columns.

Ranks that are intervals are carried through every level, so a row with steps gets its exact probability
(Stöber and others 2015).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.multivariate.pairs import PairCopula
from scheffe.estimators.multivariate.ranks import Ranks, Steps, between

Conditional = tuple[int, frozenset[int]]
"""A column, and those that it is given."""
_TINY = 1e-300


class Edge(NamedTuple):
    """Two columns, given some others. With no copula they are independent."""

    first: int
    second: int
    given: tuple[int, ...]
    copula: PairCopula | None = None

    @property
    def inputs(self) -> tuple[Conditional, Conditional]:
        return (self.first, frozenset(self.given)), (self.second, frozenset(self.given))

    @property
    def columns(self) -> frozenset[int]:
        return frozenset((self.first, self.second, *self.given))

    @property
    def outputs(self) -> tuple[Conditional, Conditional]:
        return (self.first, self.columns - {self.first}), (self.second, self.columns - {self.second})

    def through(self, known: dict[Conditional, Floats]) -> Floats | float:
        """Add its outputs to the ranks that are known, and give its density."""
        first, second = (known[each] for each in self.inputs)
        *outputs, density = self.copula.conditioned(first, second) if self.copula else (first, second, 1.0)
        known.update(zip(self.outputs, outputs, strict=True))
        return density


def conditioned(
    levels: Sequence[Sequence[Edge]], ranks: Ranks, logs: Floats | None = None
) -> dict[Conditional, Floats]:
    """The ranks that come out of the last of some levels. The pairs' log densities are added to `logs`."""
    known = {(j, frozenset[int]()): own for j, own in enumerate(ranks)}
    for level in levels:
        for edge in level:
            density = edge.through(known)
            if logs is not None and edge.copula:
                logs += np.log(np.maximum(density, _TINY))
        known = {key: known[key] for edge in level for key in edge.outputs}
    return known


@dataclass(frozen=True, eq=False)
class Vine:
    """The `Copula` of a regular vine."""

    levels: tuple[tuple[Edge, ...], ...]
    """The edges of each of its trees, of which d columns have d − 1."""
    steps: tuple[Steps, ...]

    def log_density(self, ranks: Ranks) -> Floats:
        logs = np.zeros(ranks[0].shape[1])
        conditioned(self.levels, ranks, logs)
        return logs

    def draw(self, within: Ranks, uniforms: Floats) -> tuple[Floats, Floats]:
        """Each column is drawn within its interval, given those before it (Geweke 1991)."""
        points, weights = np.empty((len(within), within[0].shape[1])), np.ones(within[0].shape[1])
        known: dict[Conditional, Floats] = {}
        spans = [own[-1] - own[0] for own in within]
        for j, edges in self._order([float(own.mean()) for own in spans]):
            drawn = uniforms[j]
            if spans[j].min(initial=1) < 1:
                known[j, frozenset()], density = within[j], np.ones(len(weights))
                for edge in edges:
                    density *= edge.through(known)
                reach = known[j, edges[-1].columns - {j}] if edges else within[j]
                drawn = between(reach, drawn)
                weights *= density * np.where(spans[j] > 0, spans[j], 1)
            for edge in reversed(edges):
                if edge.copula:
                    side = int(edge.second == j)
                    drawn = edge.copula.inverted(side, drawn, known[edge.inputs[1 - side]])
            # A point on the very edge of an interval would be taken for the step beside it.
            points[j] = drawn.clip(within[j][0] + spans[j] * 1e-9, within[j][-1] - spans[j] * 1e-9)
            known[j, frozenset()] = self.steps[j].snapped(points[j])
            for edge in edges:
                edge.through(known)
        return points, weights

    def _order(self, freedom: Sequence[float]) -> Iterator[tuple[int, list[Edge]]]:
        """Each column with its edges to those before it. The freest come as late as the vine allows, which
        keeps the weights even."""
        left, found = frozenset(range(len(freedom))), []
        for level in reversed(self.levels):
            top = next(edge for edge in level if edge.columns == left)
            j = max(top[:2], key=freedom.__getitem__)
            found.append((j, [e for own in self.levels for e in own if j in e[:2] and e.columns <= left]))
            left -= {j}
        return reversed([*found, (min(left), [])])
