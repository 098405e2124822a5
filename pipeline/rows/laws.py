"""Any result that rows can be scored by or drawn from, as one law for each group."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np
import pyarrow as pa

from scheffe.estimators.arrays import Floats, totals
from scheffe.estimators.climbing import Basins, GridBasins
from scheffe.estimators.column import Column
from scheffe.estimators.errors import InputError
from scheffe.estimators.fit import Fit
from scheffe.estimators.grid_scoring import GridScorer
from scheffe.estimators.labels import Label, keys_of, text_keys, with_text
from scheffe.estimators.multivariate.basins import JointBasins
from scheffe.estimators.multivariate.blend import Independence
from scheffe.estimators.multivariate.fit import JointFit
from scheffe.estimators.multivariate.law import JointLaw
from scheffe.estimators.multivariate.margins import LabelMargin
from scheffe.estimators.multivariate.scoring import Scorer
from scheffe.estimators.profiles.categories import CategoryTally
from scheffe.storage.record import AnyRecord, JointRecord, ProfileRecord, Record, fits_of, rows_of

_SCORE_DRAWS = 2**12, 2**18
"""The draws behind the p-values on a grid: the fewest for a group, and those that the groups share."""


@dataclass(frozen=True, eq=False)
class GroupLaw:
    """One group's estimate, and its share of the rows."""

    label: Label
    share: float
    columns: tuple[Column, ...]
    """With the group's own origins."""
    fit: Fit | JointFit
    groups: int
    """The number of groups in the whole result."""

    @cached_property
    def scorer(self) -> Scorer:
        if isinstance(self.fit, JointFit):
            return self.fit
        draws = max(_SCORE_DRAWS[0], _SCORE_DRAWS[1] // self.groups)
        return GridScorer(self.fit.density, tuple(each.spelled for each in self.columns), draws)

    def basins(self) -> Basins:
        if isinstance(self.fit, Fit):
            return GridBasins.of_fit(self.fit)
        return JointBasins.of_law(self.fit.law, self.fit.error)

    def sample(self, size: int, rng: np.random.Generator) -> Floats:
        """Random points, of shape (columns, size)."""
        return (
            self.fit.density.sample(size, rng).T
            if isinstance(self.fit, Fit)
            else self.fit.law.sample(size, rng)
        )


def laws_of(record: AnyRecord, function: str) -> list[GroupLaw]:
    """Each group's law. A profile is refused in the function's name, since it has no joint law."""
    fits = fits_of(record) if isinstance(record, Record | JointRecord) else _of_text(record, function)
    tally = rows_of(record)
    cells = tally.marginals[0]
    weights = cells.by_group(np.add, cells.weights, 0.0)[[tally.places[label] for label in fits]]
    return [
        GroupLaw(
            label,
            weight / weights.sum(),
            fit.columns if isinstance(fit, JointFit) else cast(Record, record).columns_of(label),
            fit,
            len(fits),
        )
        for (label, fit), weight in zip(fits.items(), weights, strict=True)
    ]


def _of_text(record: ProfileRecord, function: str) -> dict[Label, JointFit]:
    """The shares of one column's labels, as a law."""
    if not record.alone:
        raise InputError(
            f"`{function}` takes an estimate, and a profile has each column alone. Choose one, or `fit` "
            "some together."
        )
    ((name, tally),), found = record.tally.columns.items(), {}
    assert isinstance(tally, CategoryTally)
    if tally.identifier or tally.counts.undercount.any():
        raise InputError(f'`{function}` needs all the labels of "{name}", and it has too many to keep.')
    names = list(map(tally.counts.name, range(len(tally.counts.hashes))))
    labels, codes = np.unique(np.array(names, dtype=object), return_inverse=True)
    column = Column(name, "integer", labels=tuple(labels))
    for g in tally.present.filled:
        own = slice(*tally.starts[g : g + 2])
        margin = LabelMargin(
            totals(codes[own], tally.counts.weights[own] / tally.totals[1, g], len(labels)),
            np.arange(len(labels)),
        )
        rows = float(tally.present.rows[g])
        found[tally.present.labels[g]] = JointFit(
            JointLaw.of([margin], Independence()), (column,), int(rows), rows, "shares", 0.0
        )
    return found


def key_arrays(laws: Sequence[GroupLaw]) -> list[pa.Array]:
    """For each key, its value in each group."""
    labels = [each.label for each in laws]
    return [
        pa.array(own) for own in zip(*map(keys_of, with_text(labels, text_keys(labels), {})), strict=True)
    ]
