"""From a tally to samples: set the atoms aside and undo the rounding. And back, to one estimate."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.axis import Axis, along, thinned, three_turns
from scheffe.estimators.counting.grid import Counts, fold_generator, lumps_of, split_into_folds
from scheffe.estimators.counting.joint import blur
from scheffe.estimators.counting.lattices import heaps
from scheffe.estimators.density import Density
from scheffe.estimators.fit import Fit
from scheffe.estimators.masses import margin, regrid
from scheffe.estimators.selection import loops
from scheffe.estimators.selection.diffusion import sharpened
from scheffe.estimators.selection.lumps import independent_lumps
from scheffe.estimators.selection.sample import Sample, Verdict

_CELLS = {1: 5000, 2: 400, 3: 88}
_QUICK_CELLS = {1: 400, 2: 96, 3: 28}
"""For each number of columns, the most cells an axis that selection runs on."""
ONLY_ATOMS = "atoms only"
END_ROWS = 3
"""The ends of the support are placed by this many rows, and add about as many to the error."""
STEP_BANDWIDTH = 0.6
"""The bandwidth that wears down the steps of rounding, in steps."""
_MINOR_STRATUM = 0.1
"""A stratum on an atom gets the quick search if it has less than this share of the rows."""
_NOTED_BLUR = 0.01
"""A blur under this share of the error gets no note."""
_COLLINEAR = "The columns are collinear, so no joint density exists. The marginals are sound."


@dataclass(frozen=True)
class Stratum:
    """The rows that are on a given atom in some columns, and on no atom in the others, the free ones."""

    counts: Counts
    index: tuple[int | slice, ...]
    """The atom's cell, or a full slice for a free column."""

    @property
    def free(self) -> list[int]:
        return [j for j, at in enumerate(self.index) if isinstance(at, slice)]

    def own(self, array: np.ndarray) -> np.ndarray:
        """This stratum's part of an array whose last axes are the grid's. Free columns' atoms are zeroed."""
        part = array[(..., *self.index)]
        for k, j in enumerate(self.free):
            if (atom := self.counts.grid.axes[j].atom).any():
                part = part * ~atom.reshape(-1, *[1] * (len(self.free) - 1 - k))
        return np.asarray(part)

    def sample(self, most: int) -> Sample:
        """The rows, on at most so many cells a column, which cover just their own range."""
        counts = self.counts
        rows, weights = self.own(counts.rows), self.own(counts.weights)
        lumps = lumps_of(rows, weights, None if counts.squares is None else self.own(counts.squares))
        heaped = [list(heaps(counts.grid.axes[j], margin(rows, k))) for k, j in enumerate(self.free)]
        plain = 1 - np.sum([share for _, share in heaped[0]], axis=0) if heaped[0] else None
        fewer, effect = independent_lumps(counts.grid, self.free, rows, lumps, plain), counts.design_effect
        fewer = np.minimum(fewer, np.maximum(np.round(lumps / effect.selection), 1)).astype(np.int64)
        folds = split_into_folds(weights, fewer, fold_generator(rows, counts.seed))
        shares = weights[fewer > 0] / weights.sum()
        effective = min(1 / (shares**2 / fewer[fewer > 0]).sum(), max(lumps.sum() / effect.selection, 1))
        folds, all_edges = folds / weights.sum(), []
        for k, j in enumerate(self.free):
            own = margin(weights, k) / weights.sum()
            edges = thinned(self._support(j, own, effective), most)
            folds = self._unrounded(folds, k, j, own, edges, heaped[k])
            all_edges.append(edges)
        periodic = frozenset(k for k, j in enumerate(self.free) if counts.grid.axes[j].periodic)
        return Sample(tuple(all_edges), folds / folds.sum(), effective, periodic, tuple(self.free))

    def placed(self, mass: Floats, sample: Sample, sloped: bool = False) -> Floats:
        """Masses on a sample's cells, moved to the tally's."""
        axes = [self.counts.grid.axes[j] for j in self.free]
        return regrid(mass, [Axis.of(edges) for edges in sample.edges], axes, sloped)

    def _support(self, j: int, mass: Floats, rows: float) -> Floats:
        """The edges over the rows' own range, and about one gap between rows further at each end."""
        counts = self.counts
        axis, rounding, held = counts.grid.axes[j], counts.grid.rounding[j], np.flatnonzero(mass)
        edges, ends = axis.edges, []
        if axis.periodic:
            return edges
        for sign, cells, outer, inner, extreme, bound in (
            (-1, held, rounding.lower, rounding.upper, counts.least[j], counts.lower[j]),
            (1, held[::-1], rounding.upper, rounding.lower, counts.greatest[j], counts.upper[j]),
        ):
            if extreme in axis.lower[axis.atom]:
                bound = extreme
            elif sign * extreme <= 0 < sign * bound:
                bound = 0.0
            end = sign * (sign * outer[held]).max()
            passed = np.append(0, np.cumsum(mass[cells])) * rows
            gap = abs(np.interp(END_ROWS, passed, np.append(end, inner[cells])) - end) / END_ROWS
            ends.append(bound if sign * (bound - end) < END_ROWS * gap else end + sign * gap)
        first = min(np.searchsorted(edges, ends[0]), np.searchsorted(edges, axis.lower[held[0]], "right") - 1)
        last = max(np.searchsorted(edges, ends[1], "right") - 1, np.searchsorted(edges, axis.upper[held[-1]]))
        first = 0 if counts.grid.anchored else int(np.clip(first, 0, len(edges) - 2))
        return edges[first : max(last, first + 1) + 1]

    def _unrounded(
        self, folds: Floats, k: int, j: int, mass: Floats, edges: Floats, heaped: list[tuple[float, Floats]]
    ) -> Floats:
        """Spread each rounded value over the interval that it came from, and wear down the steps."""
        axis, rounding = self.counts.grid.axes[j], self.counts.grid.rounding[j]

        def spread(stack: Floats, k: int, step: float = 0.0) -> Floats:
            moved = np.ascontiguousarray(np.moveaxis(stack, k + 1, 0))
            onto = three_turns(edges) if axis.periodic else edges
            out = np.zeros((len(onto) - 1, *moved.shape[1:]))
            flat = moved.reshape(len(moved), -1), out.reshape(len(out), -1)
            lower = np.minimum(rounding.lower, axis.centres - step / 2)
            upper = np.maximum(rounding.upper, axis.centres + step / 2)
            loops.spread(flat[0], lower, upper, onto, flat[1])
            return np.asarray(
                np.moveaxis(out.reshape(-1, len(edges) - 1, *out.shape[1:]).sum(axis=0), 0, k + 1)
            )

        parts = [(step, folds * along(share, k + 1, folds.ndim)) for step, share in heaped]
        folds = sum(
            (spread(part, k, step) for step, part in parts), spread(folds - sum(part for _, part in parts), k)
        )
        if not axis.rounded:
            return folds
        total, stepped = spread(np.array([mass, mass * (rounding.upper - rounding.lower) * ~axis.wide]), 0)
        step = stepped / np.maximum(total, np.finfo(float).tiny)
        h = STEP_BANDWIDTH * np.maximum(step[:-1], step[1:])
        return np.maximum(sharpened(folds, k, np.diff(edges), h, axis.periodic), 0)


def strata(counts: Counts) -> Iterator[Stratum]:
    """The strata that have rows and a free column. The rest of the rows are on atoms in every column."""
    choices: list[list[int | slice]] = [
        [slice(None), *np.flatnonzero(axis.atom & (margin(counts.rows, j) > 0)).tolist()]
        for j, axis in enumerate(counts.grid.axes)
    ]
    for index in product(*choices):
        stratum = Stratum(counts, index)
        if stratum.free and stratum.own(counts.rows).any():
            yield stratum


def free_sample(counts: Counts, quick: bool, most: int | None = None) -> Sample | None:
    """The rows that are on no atom, if there are any."""
    stratum = Stratum(counts, (slice(None),) * len(counts.grid.axes))
    if not stratum.own(counts.rows).any():
        return None
    return stratum.sample(most or (_QUICK_CELLS if quick else _CELLS)[len(stratum.free)])


def stratified(
    counts: Counts,
    estimate: Callable[[Sample, bool], Verdict],
    quick: bool,
    cells: dict[int, int] = _CELLS,
    sloped: bool = True,
) -> Fit:
    """Keep the atoms as counted, and estimate each stratum of the other rows on its own."""
    axes, rows = counts.grid.axes, counts.equal_rows
    counted = counts.weights / counts.weights.sum()
    smooth = np.zeros_like(counted)
    on_atoms = np.ix_(*(axis.atom for axis in axes))
    smooth[on_atoms] = counted[on_atoms]
    shares = list(smooth[on_atoms].ravel())
    noise = np.sqrt(smooth * np.maximum(1 - smooth, 0) / rows)
    error, largest, main = END_ROWS / rows, 0.0, Verdict(smooth, ONLY_ATOMS)
    for stratum in strata(counts):
        share, d = float(stratum.own(counted).sum()), len(stratum.free)
        brief = quick or (share < _MINOR_STRATUM and d < len(axes))
        sample = stratum.sample(min(cells[d], _QUICK_CELLS[d]) if brief else cells[d])
        verdict = estimate(sample, brief)
        placed = stratum.placed(verdict.mass, sample, sloped)
        # The tally has no cell between a point and the next float, so a sample's mass there is dropped.
        smooth[stratum.index] += share * placed / placed.sum()
        if verdict.noise is not None:
            noise[stratum.index] += share * stratum.placed(verdict.noise, sample)
        error += share * verdict.error
        shares.append(share)
        if share > largest:
            largest, main = share, verdict
    error += float(counting_error(np.array(shares), rows).sum())
    error, notes = with_joint_faults(error, smooth, counts)
    density = Density(axes, smooth, None, sloped)
    return Fit(
        density, counts.rows, main.name, min(float(error), 2.0), main.ranking, main.parameters, notes, noise
    )


def counting_error(share: Floats, rows: Floats | float) -> Floats:
    """The mean absolute deviation of a share that is counted in so many rows."""
    return np.asarray(np.sqrt(2 * share * np.maximum(1 - share, 0) / (np.pi * rows)))


def with_joint_faults(error: float, mass: Floats, counts: Counts) -> tuple[float, tuple[str, ...]]:
    """An estimate's error with what a merge blurred and what collinear columns add, and notes on those."""
    notes = []
    blurred = blur(mass, counts.grid) if mass.ndim > 1 else 0.0
    error = float(np.hypot(error, blurred))
    if blurred > _NOTED_BLUR * error:
        notes.append(
            f"Joint counts moved between grids, which blurs the dependence by about {blurred:.1g} in L1. "
            "The error and the intervals allow for that."
        )
    if counts.grid.collinear:
        error += 2 * counts.grid.collinear
        notes.append(_COLLINEAR)
    return min(error, 2.0), tuple(notes)
