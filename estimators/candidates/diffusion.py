"""Smoothing by diffusion: a kernel estimate on uneven cells, for any bandwidth function, in linear time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.candidates import loops
from scheffe.estimators.candidates.sample import Candidate, Sample
from scheffe.estimators.candidates.selection import Contest

_STEPS = 4
_ADAPTIVITY = {0.0: "fixed", 0.5: "square-root adaptive", 1.0: "fully adaptive"}


def diffuse(stack: Floats, j: int, widths: Floats, h: Floats) -> Floats:
    """A stack of masses, smoothed along column j by a kernel of standard deviation h, given at inner edges."""
    moved = np.array(np.moveaxis(stack, j + 1, 0), order="C")
    loops.diffuse(moved.reshape(len(moved), -1), widths, h, _STEPS)
    return np.moveaxis(moved, 0, j + 1)


def sharpened(stack: Floats, j: int, widths: Floats, h: Floats) -> Floats:
    """The smoother S's twin of order 4, 2S − S². It can be negative."""
    once = diffuse(stack, j, widths, h)
    return once + diffuse(stack - once, j, widths, h)


def bandwidths(sample: Sample, j: int, share: float, adaptivity: float) -> Floats:
    """h = m·(w/m)^α at the inner edges, where w is the width that holds a share of the rows on each side,
    and m is its median over the rows."""
    at = np.append(sample.cumulative[j][1:-1], np.linspace(0, 1, 65)[1::2])
    below, above = np.maximum(at - share, 0), np.minimum(at + share, 1)
    width = (sample.quantile(j, above) - sample.quantile(j, below)) * (share / (above - below))
    typical = float(np.median(width[-32:]))
    return np.asarray(typical ** (1 - adaptivity) * width[:-32] ** adaptivity)


@dataclass(frozen=True)
class Smoothing:
    levels: tuple[int, ...]
    """For each column. A level is a factor of 2^0.75 in the share of the rows that the kernel spans."""
    adaptivity: float
    order: int

    @property
    def shares(self) -> list[float]:
        return [2 ** (-2 - 0.75 * level) for level in self.levels]

    def candidate(self, sample: Sample) -> Candidate:
        each = [bandwidths(sample, j, share, self.adaptivity) for j, share in enumerate(self.shares)]
        smoother = diffuse if self.order == 2 else sharpened

        def fit(stack: Floats, rows: float) -> Floats:
            for j, h in enumerate(each):
                stack = smoother(stack, j, sample.widths[j], h)
            return stack

        spans = " × ".join(f"{100 * share:.2g}%" for share in self.shares)
        kind = _ADAPTIVITY[self.adaptivity]
        return Candidate(
            f"diffusion kernel of order {self.order}, {kind} bandwidth of {spans} of the rows", fit
        )


def enter_diffusions(contest: Contest, quick: bool = False) -> None:
    """Search the smoothings: every second level with all columns alike, then around the best."""
    sample = contest.sample
    finest = max(8 / sample.rows, 0.5 / max(sample.mass.shape))
    count = max(int(np.log2(0.25 / finest) / 0.75) + 1, 1)
    tried: dict[str, Smoothing] = {}

    def enter(smoothings: Iterator[Smoothing]) -> None:
        for smoothing in smoothings:
            if smoothing not in tried.values() and all(-1 <= level <= count for level in smoothing.levels):
                candidate = smoothing.candidate(sample)
                tried[candidate.name] = smoothing
                contest.enter(candidate)

    def around(best: int, moves: Sequence[Sequence[int]]) -> Iterator[Smoothing]:
        leaders = [tried[each.name] for each, _ in contest.ranking() if each.name in tried][:best]
        for leader, move in product(leaders, moves):
            yield replace(leader, levels=tuple(np.add(leader.levels, move).tolist()))

    d = sample.dimension
    kinds = [(0.5, 2), (1.0, 4)] if quick else list(product(_ADAPTIVITY, (2, 4)))
    enter(Smoothing((level,) * d, *kind) for level in range(0, count, 2) for kind in kinds)
    enter(around(1 if quick else 3, [[-1] * d, [1] * d]))
    if d > 1:
        enter(around(1, [*np.eye(d, dtype=int), *-np.eye(d, dtype=int)]))
