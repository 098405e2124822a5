"""Smoothing by diffusion: a kernel estimate on uneven cells, for any bandwidth function, in linear time."""

import statistics
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from scheffe.estimators.arrays import Floats, Ints
from scheffe.estimators.axis import three_turns
from scheffe.estimators.selection import loops
from scheffe.estimators.selection.cross_validation import CrossValidation
from scheffe.estimators.selection.frames import Frame, frames
from scheffe.estimators.selection.sample import Candidate, Sample

STEPS = 4
"""Implicit time steps in one smoothing. With more, the kernel is closer to a Gaussian."""
_ADAPTIVITY = {0.0: "fixed", 0.5: "half-adaptive", 1.0: "adaptive"}
"""The exponents α that `bandwidths` is tried with, and their names."""
_PROBES = np.linspace(0, 1, 65)[1::2]
"""The median window is taken over these quantiles."""
TAPER = 0.6
"""Next to an end of the range, a window reaches this share of the way to it."""
WIDEST_SHARE = 0.25
"""At level 0 a kernel spans a quarter of the rows."""
LEVEL_OCTAVES = 0.75
"""Each level divides the share that a kernel spans by 2 to this power."""
LEAST_ROWS = 8
"""The first sweep of levels stops before a kernel spans fewer rows than this."""
_FEWEST_ROWS = 6
"""In one column, no kernel spans fewer rows than this."""
_ADAPTIVE_ROWS = 60
"""No fully adaptive kernel is tried on fewer rows."""
LEAST_CELLS = 0.5
"""The first sweep of levels stops before a kernel spans fewer cells than this."""
_FEW_KINDS = ((0.0, 4), (0.5, 2), (1.0, 4))
"""The (adaptivity, order) pairs of the first sweep, when quick or with several columns."""
_FRAME_KINDS = ((0.0, 4), (0.5, 4), (1.0, 2))
"""The (adaptivity, order) pairs tried in each frame, at the best levels of the plain one."""
_REFINED = 3
"""This many of the first sweep's likeliest smoothings have their neighbouring levels tried."""
_ROUNDS = 2
"""With several columns, the steps that each local search over levels takes."""


def diffuse(stack: Floats, j: int, widths: Floats, h: Floats, periodic: bool = False) -> Floats:
    """A stack of masses, smoothed along column j by a kernel of standard deviation h at the inner edges."""
    moved, count = np.array(stack.swapaxes(j + 1, 0), order="C"), len(widths)
    if periodic and count > 1:
        # On three turns laid end to end, what leaves the middle one is wrapped back onto it.
        turns = np.concatenate([np.zeros_like(moved), moved, np.zeros_like(moved)])
        around = np.tile(np.append(h, (h[0] + h[-1]) / 2), 3)[:-1]
        loops.diffuse(turns.reshape(3 * count, -1), np.tile(widths, 3), around, STEPS)
        moved = turns.reshape(3, *moved.shape).sum(axis=0)
    else:
        loops.diffuse(moved.reshape(count, -1), widths, h, STEPS)
    return moved.swapaxes(0, j + 1)


def sharpened(stack: Floats, j: int, widths: Floats, h: Floats, periodic: bool = False) -> Floats:
    """Smooth as `diffuse` does, but with the fourth-order kernel 2S − S², where S is that smoother.

    The bias is smaller, and some masses can be negative.
    """
    once = diffuse(stack, j, widths, h, periodic)
    return once + diffuse(stack - once, j, widths, h, periodic)


def bandwidths(sample: Sample, j: int, share: float, adaptivity: float) -> Floats:
    """The bandwidth at each inner edge of column j: h = m·(w/m)^α, where α is the adaptivity.

    w is the width that `share` of the rows would take at the density around the edge, and m is its median
    over the rows. So α = 0 gives a fixed bandwidth, and α = 1 one like the nearest-neighbour estimate's.
    """
    edges, passed = sample.edges[j], sample.cumulative[j]
    at = np.append(passed[1:-1], _PROBES)
    if j in sample.periodic:
        edges, passed = three_turns(edges), three_turns(passed)
        below, above = at - share, at + share
    else:
        # Near an end the window closes in gradually, or the last row's place would put a kink in h.
        below = at - share * np.tanh(TAPER * at / share)
        above = at + share * np.tanh(TAPER * (1 - at) / share)
    width = (np.interp(above, passed, edges) - np.interp(below, passed, edges)) * (share / (above - below))
    typical = statistics.median(width[-len(_PROBES) :].tolist())
    return np.asarray(typical ** (1 - adaptivity) * width[: -len(_PROBES)] ** adaptivity)


@dataclass(frozen=True)
class Smoothing:
    """The settings of one kernel candidate: its coordinates, bandwidths, adaptivity and order (2 or 4)."""

    frame: Frame
    levels: tuple[int, ...]
    """For each column. The higher the level, the smaller the share of the rows that the kernel spans."""
    adaptivity: float
    order: int

    def candidate(self) -> Candidate:
        frame, sample = self.frame, self.frame.sample
        each = [bandwidths(sample, j, _share(level), self.adaptivity) for j, level in enumerate(self.levels)]
        smoother = diffuse if self.order == 2 else sharpened

        def fit(stack: Floats, rows: float) -> Floats:
            stack = frame.into(stack)
            for j, h in enumerate(each):
                stack = smoother(stack, j, sample.widths[j], h, j in sample.periodic)
            return frame.back(stack)

        return Candidate(
            "kernel" + frame.name, kernel_name(self.levels, self.adaptivity, self.order) + frame.name, fit
        )


def _share(level: int) -> float:
    """The share of the rows that a kernel spans."""
    return float(WIDEST_SHARE * 2 ** (-LEVEL_OCTAVES * level))


def kernel_name(levels: Iterable[int], adaptivity: float, order: int) -> str:
    spans = " × ".join(f"{100 * _share(level):.2g}%" for level in levels)
    return f"{_ADAPTIVITY[adaptivity]} kernel of order {order} over {spans} of the rows"


def enter_diffusions(validation: CrossValidation, quick: bool = False) -> None:
    """Enter kernel estimates: first every second level with all columns alike, then near the likeliest."""
    sample, d = validation.sample, validation.sample.dimension
    finest = max(LEAST_ROWS / sample.rows, LEAST_CELLS / max(sample.mass.shape))
    count = max(int(np.log2(WIDEST_SHARE / finest) / LEVEL_OCTAVES) + 1, 1)
    # A kernel over two or three rows makes a needle of any that are close.
    last = min(count, int(np.floor(np.log2(WIDEST_SHARE * sample.rows / _FEWEST_ROWS) / LEVEL_OCTAVES)))
    last = max(last, -1) if d == 1 else count
    tried: dict[Candidate, Smoothing] = {}

    def enter(smoothings: Iterable[Smoothing]) -> None:
        for smoothing in smoothings:
            if smoothing not in tried.values() and all(-1 <= level <= last for level in smoothing.levels):
                tried[candidate := smoothing.candidate()] = smoothing
                validation.enter(candidate)

    def leaders(frame: Frame | None = None) -> list[Smoothing]:
        entries = sorted(validation.ranking(), key=lambda entry: -entry.likelihood)
        own = [tried[entry.candidate] for entry in entries if entry.candidate in tried]
        return [each for each in own if frame in (None, each.frame)]

    def moved(leader: Smoothing, *moves: int | Ints) -> list[Smoothing]:
        return [replace(leader, levels=tuple(np.add(leader.levels, move).tolist())) for move in moves]

    plain, *others = frames(sample, () if quick else validation.marginals)
    kinds = list(product(_ADAPTIVITY, (2, 4))) if d == 1 and not quick else _FEW_KINDS
    kinds = [kind for kind in kinds if kind[0] < 1 or sample.rows >= _ADAPTIVE_ROWS]
    levels = range(0, count, 2) if last >= 0 else [last]
    enter(Smoothing(plain, (level,) * d, *kind) for level in levels for kind in kinds)
    for leader in leaders()[: 1 if quick else _REFINED]:
        enter(moved(leader, -1, 1))
    if d == 1:
        return
    for frame in others if quick else [plain, *others]:
        enter(replace(leaders(plain)[0], frame=frame, adaptivity=a, order=order) for a, order in _FRAME_KINDS)
        for _ in range(_ROUNDS):
            enter(moved(leaders(frame)[0], -1, 1))
    for _ in range(1 if quick else _ROUNDS):
        enter(moved(leaders()[0], *np.eye(d, dtype=int), *-np.eye(d, dtype=int)))
