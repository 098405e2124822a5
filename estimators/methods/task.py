"""What a named method is given and returns, and the steps that all of them end with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.axis import Axis
from scheffe.estimators.column import Column
from scheffe.estimators.counting.counter import Counting, check_counted
from scheffe.estimators.counting.grid import Counts
from scheffe.estimators.counting.gridded import Pool, counts_of, pour, pours_exactly
from scheffe.estimators.counting.reduction import FurtherPass, after
from scheffe.estimators.counting.tally import Tally
from scheffe.estimators.density import Density
from scheffe.estimators.distances import between
from scheffe.estimators.fit import Fit, Parameters, Ranking, ShapeCheck
from scheffe.estimators.masses import regrid, tilts, whole_counts
from scheffe.estimators.methods.auto import is_quick
from scheffe.estimators.methods.catalogue import METHODS
from scheffe.estimators.methods.options import Options
from scheffe.estimators.selection.sample import Sample, Verdict
from scheffe.estimators.selection.strata import ONLY_ATOMS, stratified, with_joint_faults

FROM_COUNTS = "Made from stored counts, with each row spread over its cell of the tally."
_DRAWS = 20_000
"""The random draws that `_marginal_bias` averages over."""
_BIN_ROWS, _MOST_BINS = 100, 256
"""It compares each column in bins of about this many rows, and in at most this many bins."""


@dataclass(frozen=True)
class Draft:
    """A group's density by a named method, on whatever grid suits it."""

    density: Density
    chosen: str
    parameters: Parameters = field(default_factory=dict)
    ranking: Ranking = ()
    notes: tuple[str, ...] = ()
    kernel_sums: Floats | None = None
    rows: Floats | None = None
    """The rows in the density's cells, if the method has counted them."""
    shape: ShapeCheck | None = None
    marginal_bias: float = 0.0
    """Past the columns of `auto`, the L1 error that each column's own counts show."""


Step = Draft | FurtherPass[Draft]


@dataclass(frozen=True)
class Task:
    """One named method's work on one group."""

    group: Tally
    pool: Pool
    counts: Counts
    options: Options
    rereads: bool
    """Whether the rows can be read again. If not, the method must make do with the tally."""

    @property
    def quick(self) -> bool:
        return is_quick(self.pool)

    @property
    def columns(self) -> tuple[Column, ...]:
        return self.group.columns_of(0)

    @property
    def bounds(self) -> list[tuple[float, float]]:
        return list(zip(self.counts.lower.tolist(), self.counts.upper.tolist(), strict=True))

    @property
    def extremes(self) -> Floats:
        """Of shape (2, columns): the least and greatest values of all the groups, on this one's scales."""
        shifts = [
            shared.origin - own.origin for shared, own in zip(self.group.columns, self.columns, strict=True)
        ]
        least, greatest = self.pool.extremes + np.array(shifts, dtype=float)
        return np.array([np.minimum(least, self.counts.least), np.maximum(greatest, self.counts.greatest)])

    def on_samples(
        self, estimate: Callable[[Sample, bool], Verdict], cells: dict[int, int], sloped: bool = True
    ) -> Draft:
        """Run `estimate` on the rows that are on no atom, with their rounding undone, and add the atoms.

        `estimate` takes a sample and whether to be quick. `cells` has the most cells an axis, by the number
        of columns. `sloped` says whether the density is linear within a cell, and not flat.
        """
        fit = stratified(self.counts, estimate, self.quick, cells, sloped)
        return Draft(
            unrounded(fit.density), fit.chosen, fit.parameters, fit.ranking, rows=self.counts.sums[0]
        )

    def counting(self, axes: Sequence[Axis]) -> Counting:
        return Counting(tuple(axis.starts for axis in axes), len(self.counts.sums) > 1, self.quick)

    def count(self, axes: Sequence[Axis], then: Callable[[Floats], Draft]) -> Step:
        """Count the group's rows in the cells of `axes`, and pass the sums to `then`.

        They are exact if the tally shows them or the rows can be read again, which takes a further pass.
        Otherwise the tally's cells are shared out by width.
        """
        counts = self.counts
        if all(map(Axis.same_cells, axes, counts.grid.axes)):
            return then(counts.sums)
        if len(axes) == 1 and (pours_exactly(cells := self.group.scaled(0), axes[0]) or not self.rereads):
            draft = then(pour(cells, axes[0]))
        elif not self.rereads:
            draft = then(shared_out(counts.sums, counts.grid.axes, axes))
        else:
            rows = counts.sums[0].sum()

            def checked(sums: Floats) -> Draft:
                check_counted(sums, rows)
                return then(sums)

            return FurtherPass(self.counting(axes), checked)
        return draft if self.rereads else replace(draft, notes=(*draft.notes, FROM_COUNTS))


def start(method: str, group: Tally, pool: Pool, options: Options, seed: int, rereads: bool) -> Step:
    """Run a named method on a tally of one group, until it is done or needs a further pass over the rows.

    The draft that it ends with always has its `rows`.
    """
    module, _, name = METHODS[method].function.partition(":")
    function: Callable[[Task], Step] = getattr(import_module(f"{__package__}.{module}"), name)
    task = Task(group, pool, counts_of(group, pool, seed), options, rereads)

    def with_rows(draft: Draft) -> Step:
        if len(group.columns) > METHODS["auto"].most_columns:
            draft = replace(draft, marginal_bias=_marginal_bias(draft.density, group))
        if draft.rows is not None:
            return draft
        return task.count(draft.density.axes, lambda sums: replace(draft, rows=sums[0]))

    return after(function(task), with_rows)


def finished(draft: Draft, reference: Fit | Counts) -> Fit:
    """The `Fit` of a draft, with its estimated L1 error.

    If `reference` is the fit of `auto`, the error combines the distance to that with its own error, which is
    nearly independent of the distance (Hausman 1978). Past the three columns of `auto` only histograms
    remain, and `reference` is their counts. The error is then the noise of those, with the slopes that the
    histogram misses or what its marginals miss.
    """
    density = draft.density
    if isinstance(reference, Fit):
        error = min(float(np.hypot(between(density, reference.density), reference.smooth_error)), 2.0)
        notes = reference.notes
    else:
        noise = np.sqrt(2 * density.mass / (np.pi * reference.effective_rows))
        bias = np.linalg.norm(tilts(density.mass, density.axes), axis=0) / 3
        counted = reference.weights / reference.weights.sum()
        error = max(np.hypot(noise, bias).sum(), np.hypot(noise.sum(), draft.marginal_bias))
        error, notes = with_joint_faults(float(error), counted, reference)
        notes += reference.design_effect.note(reference.equal_rows)
    assert draft.rows is not None
    return Fit(
        density,
        whole_counts(draft.rows),
        draft.chosen,
        error,
        draft.ranking,
        draft.parameters,
        tuple(dict.fromkeys((*notes, *draft.notes))),
        kernel_sums=draft.kernel_sums,
        shape=draft.shape,
        tails=reference.tails if isinstance(reference, Fit) else (),
    )


def _marginal_bias(density: Density, group: Tally) -> float:
    """The L1 error that each column's own counts show in a density, if the columns were independent."""
    rng, ratios = np.random.default_rng(0), np.ones(_DRAWS)
    bins = int(np.clip(group.equal_rows[0] / _BIN_ROWS, 2, _MOST_BINS))
    for j in range(len(density.axes)):
        cells = group.scaled(j)
        passed = np.cumsum(cells.weights) / cells.weights.sum()
        last = np.unique(np.searchsorted(passed, np.arange(1, bins) / bins))
        last = last[last < len(cells) - 1]
        edges = (cells.greatest[last] + cells.least[last + 1]) / 2
        due, seen = (
            np.diff(each, prepend=0, append=1)
            for each in (density.marginal([j]).cdf(edges[:, None]), passed[last])
        )
        ratios *= rng.choice(due / np.maximum(seen, 1e-300), _DRAWS, p=seen.clip(0))
    return float(2 * np.maximum(1 - ratios, 0).mean())


def shared_out(sums: Floats, source: Sequence[Axis], axes: Sequence[Axis]) -> Floats:
    """A stack of sums, moved to other cells. Their end cells take whatever lies beyond them."""
    stretched = []
    for old, new in zip(source, axes, strict=True):
        lower, upper = new.lower.copy(), new.upper.copy()
        lower[0] = min(lower[0], old.lower[0]) if new.wide[0] else lower[0]
        upper[-1] = max(upper[-1], old.upper[-1]) if new.wide[-1] else upper[-1]
        stretched.append(replace(new, lower=lower, upper=upper))
    moved = regrid(sums, source, stretched)
    cells = tuple(range(1, sums.ndim))
    return np.asarray(
        moved * sums.sum(cells, keepdims=True) / np.maximum(moved.sum(cells, keepdims=True), 1e-300)
    )


def with_atoms(counts: Counts, edges: Floats, mass: Floats, sloped: bool) -> Density:
    """One column's density on cells of its own, beside the atoms as they were counted."""
    (axis,) = counts.grid.axes
    atoms = counts.weights * axis.atom / counts.weights.sum()
    held = atoms > 0
    outer = [min(edges[0], counts.least[0]), max(edges[-1], counts.greatest[0])]
    both = Axis.of(np.union1d(edges, outer), atoms=axis.lower[held])
    smooth = regrid(mass * (1 - atoms.sum()) / mass.sum(), [Axis.of(edges)], [both], sloped)
    smooth[both.atom] = atoms[held]
    return Density((both,), smooth, sloped=sloped)


def only_atoms(counts: Counts) -> Draft:
    return Draft(
        Density(counts.grid.axes, counts.weights / counts.weights.sum()), ONLY_ATOMS, rows=counts.sums[0]
    )


def unrounded(density: Density) -> Density:
    """The density with no axis marked as whole numbers, so that its answers are those of a continuous law."""
    return replace(density, axes=tuple(replace(axis, integer=False) for axis in density.axes))
