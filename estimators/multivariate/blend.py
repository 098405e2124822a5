"""The independent copula, weighted means of copulas, and unconditional draws from any copula."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.multivariate.ranks import (
    EDGE,
    SPARE_UNIFORMS,
    Copula,
    Ranks,
    Steps,
    between,
    everything,
    take,
)


@dataclass(frozen=True)
class Independence:
    """The `Copula` of independent columns."""

    def log_density(self, ranks: Ranks) -> Floats:
        return np.zeros(ranks[0].shape[1])

    def draw(self, within: Ranks, uniforms: Floats) -> tuple[Floats, Floats]:
        spans = np.array([own[-1] - own[0] for own in within])
        return np.array(list(map(between, within, uniforms))), np.prod(np.where(spans > 0, spans, 1), axis=0)


@dataclass(frozen=True, eq=False)
class Blend:
    """The `Copula` whose density is the weighted mean of those of `parts`."""

    weights: Floats
    parts: tuple[Copula, ...]

    def log_density(self, ranks: Ranks) -> Floats:
        logs = [
            np.log(weight) + part.log_density(ranks)
            for weight, part in zip(self.weights, self.parts, strict=True)
        ]
        top = np.max(logs, axis=0)
        return np.asarray(top + np.log(np.exp(logs - top).sum(axis=0)))

    def draw(self, within: Ranks, uniforms: Floats) -> tuple[Floats, Floats]:
        """The last uniform number picks a part, and is then stretched back to (0, 1) for that part's use."""
        starts = np.cumsum(self.weights) - self.weights
        chosen = np.searchsorted(starts[1:], uniforms[-1], "right")
        points, weights = np.empty((len(within), len(chosen))), np.empty(len(chosen))
        for k in np.unique(chosen):
            own = np.ascontiguousarray(uniforms[:, chosen == k])
            own[-1] = ((own[-1] - starts[k]) / self.weights[k]).clip(EDGE, 1 - EDGE)
            points[:, chosen == k], weights[chosen == k] = self.parts[k].draw(take(within, chosen == k), own)
        return points, weights


def uniforms(columns: int, rows: int, rng: np.random.Generator, repeats: int = 1) -> Floats:
    """The uniform numbers that `Copula.draw` needs for `repeats` draws from each of `rows` boxes.

    The shape is (columns + SPARE_UNIFORMS, rows × repeats). A box's draws are adjacent: a Latin hypercube.
    """
    found = rng.random((columns + SPARE_UNIFORMS, rows, repeats))
    if repeats > 1:
        found = (found + rng.permuted(np.broadcast_to(np.arange(repeats), found.shape), axis=2)) / repeats
    return found.reshape(len(found), -1).clip(1e-15, 1 - 1e-15)


def drawn_ranks(copula: Copula, steps: Sequence[Steps], rows: int, rng: np.random.Generator) -> list[Floats]:
    """Draw rows from a copula, as ranks. A point that falls in a step gets the step's whole interval."""
    points = copula.draw(everything(len(steps), rows), uniforms(len(steps), rows, rng))[0]
    return list(map(Steps.snapped, steps, points))
