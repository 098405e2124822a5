"""From a tally to estimates: groups, columns and methods side by side on Dask."""

import logging
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from itertools import pairwise, product
from typing import Any, TypeVar

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.counting.gridded import Pool, counts_of
from scheffe.estimators.counting.passes import OverRows, Reader
from scheffe.estimators.counting.reduction import EachGroup, FurtherPass, Together
from scheffe.estimators.counting.rows import Rows
from scheffe.estimators.counting.tally import Tally
from scheffe.estimators.fit import Fit
from scheffe.estimators.labels import Label
from scheffe.estimators.methods import task
from scheffe.estimators.methods.auto import auto, column_verdict, is_batched, is_quick
from scheffe.estimators.methods.catalogue import METHODS
from scheffe.pipeline.execution.mapping import run_all
from scheffe.pipeline.execution.reducing import reduce
from scheffe.pipeline.options import options_of
from scheffe.pipeline.settings import Settings
from scheffe.storage.formats.view import shared_axes
from scheffe.storage.sources.source import Source

T = TypeVar("T")
_log = logging.getLogger("scheffe")

_BATCH_CELLS = 2**16
_GROUP_CELLS = 64
"""A batch has groups of about 2^16 cells in all, where each group counts as 64 more."""


class Estimation:
    """Methods on one tally. They share its fit by `auto`, which their errors are stated against.

    With a `source`, a method may read the rows again, unless they are censored or truncated.
    """

    def __init__(self, tally: Tally, seed: int, source: Source | None = None) -> None:
        self._tally = tally
        self._seed = seed
        self._source = source if tally.lifetimes is None else None
        self._pool, self._filled = Pool.of(tally), tally.filled
        self._group = cache(lambda g: tally.of_groups([g]))
        self._references: dict[int, Fit] = {}

    def fits(self, settings: Settings) -> dict[str, dict[Label, Fit]]:
        """Each wanted method's fit of each group."""
        named = [method for method in settings.wanted if method != "auto" or settings.shape is not None]
        options = cache(lambda columns, method: options_of(columns, settings, method))
        keys, stage = list(product(self._filled, named)), ", ".join(settings.wanted)
        starts = [
            partial(
                task.start,
                method,
                self._group(g),
                self._pool,
                options(self._tally.columns_of(g), method),
                self._seed,
                self._source is not None,
            )
            for g, method in keys
        ]
        batches = self._auto_batches()
        done: list[Any] = run_all([*starts, *batches.values()], stage)
        for groups, own in zip(batches, done[len(starts) :], strict=True):
            self._references |= zip(groups, own, strict=True)
        drafts = self._passed(dict(zip(keys, done, strict=False)), stage)
        finishes = [partial(task.finished, drafts[g, method], self._reference(g)) for g, method in keys]
        fits = dict(zip(keys, run_all(finishes, f"{stage}: errors"), strict=True)) if keys else {}
        return {
            method: {
                self._tally.labels[g]: fits.get((g, method)) or self._references[g] for g in self._filled
            }
            for method in settings.wanted
        }

    def _reference(self, g: int) -> Any:
        """What a group's errors are stated against: its fit by `auto` if there is one, or else its counts."""
        return self._references.get(g) or counts_of(self._group(g), self._pool, self._seed)

    def _auto_batches(self) -> dict[Sequence[int], Callable[[], list[Fit]]]:
        """The work of `auto` that is still to do, by the groups that each piece is for."""
        tally, pool, filled, d = self._tally, self._pool, self._filled, len(self._tally.columns)
        if self._references or d > METHODS["auto"].most_columns:
            return {}
        if is_batched(tally, pool):
            passed = np.cumsum(tally.marginals[0].sizes[filled] + _GROUP_CELLS)
            cuts = [0, *(np.flatnonzero(np.diff(passed // _BATCH_CELLS)) + 1).tolist(), len(filled)]
            runs = (tuple(filled[first:past]) for first, past in pairwise(cuts))
            return {run: partial(auto, tally.of_groups(run), pool, self._seed) for run in runs}
        keys = list(product(filled, range(d))) if d > 1 and not is_quick(pool) else []
        columns = [partial(column_verdict, self._group(g), pool, self._seed, j) for g, j in keys]
        verdicts = dict(zip(keys, run_all(columns, "columns"), strict=True)) if keys else {}
        return {
            (g,): partial(
                auto,
                self._group(g),
                pool,
                self._seed,
                [each for j in range(d) if (each := verdicts.get((g, j)))],
            )
            for g in filled
        }

    def _passed(
        self, steps: dict[tuple[int, str], T | FurtherPass[T]], stage: str
    ) -> dict[tuple[int, str], T]:
        """Run the further passes that some steps ask for, until all have results. A round is one pass."""
        while waiting := {key: step for key, step in steps.items() if isinstance(step, FurtherPass)}:
            assert self._source is not None
            methods: dict[int, list[str]] = {}
            for g, method in waiting:
                methods.setdefault(g, []).append(method)
            _log.info("Reading the rows again, for %s.", ", ".join(sorted({method for _, method in waiting})))
            each = {
                g: Together[Rows]([waiting[g, method].reduction for method in own])
                for g, own in methods.items()
            }
            sums = reduce(
                OverRows(Reader.of(self._tally), EachGroup(each)), self._source, f"{stage}: another pass"
            )
            rest = [
                partial(step.then, sums[g][methods[g].index(method)]) for (g, method), step in waiting.items()
            ]
            steps |= zip(waiting, run_all(rest, stage), strict=True)
        return {key: step for key, step in steps.items() if not isinstance(step, FurtherPass)}

    def shared_kernel_sums(self, fits: Mapping[Label, Fit]) -> Floats | None:
        """If several groups have exact kernel sums, those at the centres of the cells that xarray reads."""
        tally, own = self._tally, dict(zip(self._filled, fits.values(), strict=True))
        if len(own) < 2 or any(
            fit.kernel_sums is None or tally.columns_of(g) != tally.columns for g, fit in own.items()
        ):
            return None
        # SciPy takes a while to import, and `auto` does without this part of it.
        from scheffe.estimators.methods.kernel import sums_at_centres

        (axis,) = shared_axes(list(own.values()))
        steps: dict[tuple[int, str], Floats | FurtherPass[Floats]] = {
            (g, "kernel"): sums_at_centres(self._group(g), len(own), fit, axis) for g, fit in own.items()
        }
        return np.array(list(self._passed(steps, "kernel").values()))
