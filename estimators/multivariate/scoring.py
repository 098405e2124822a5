"""How likely single rows are under an estimate.

Points have shape (columns, rows), and NaN is a missing value.
"""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.multivariate.margins import Margin, NumberMargin

_NARROWER = 1e-3
"""When estimates are set side by side, an atom has this share of its usual width."""


class Scorer(Protocol):
    """An estimate that can score rows.

    A row with missing values is scored on the rest, and one with none left gets NaN. Where the estimate has
    no density, a row gets a tiny one that falls with its distance.
    """

    @property
    def margins(self) -> Sequence[Margin]: ...

    def log_density(self, points: Floats) -> Floats:
        """Each point's log density, in which a rounded value has its probability over the step."""

    def scored(self, points: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """The log densities as `logpdf` gives them, and the probabilities of a less likely row."""


def unit_free(
    logs: Floats, margins: Sequence[Margin], points: Floats, widths: Sequence[float] | None = None
) -> Floats:
    """Log densities in which an atom's mass is spread over a width, so that they rank alike in any unit."""
    for j, (margin, x) in enumerate(zip(margins, points, strict=True)):
        if isinstance(margin, NumberMargin) and margin.density.axes[0].atom.any():
            width = margin.atom_width if widths is None else widths[j]
            logs = logs - (margin.on_atom(x) & ~np.isnan(x)) * np.log(width)
    return logs


def shared_atom_widths(estimates: Sequence[Sequence[Margin]]) -> list[float]:
    """The `widths` for `unit_free` that let several estimates' densities be compared.

    In a rounded column the width is the step. Elsewhere it is so narrow that an estimate with the atom
    outweighs one that merely has density there.
    """
    found = []
    for own in zip(*estimates, strict=True):
        numbers = [each for each in own if isinstance(each, NumberMargin)]
        numbers = [each for each in numbers if each.density.without_atoms()]
        step = min((each.density.axes[0].lattice for each in numbers), default=1.0)
        found.append(step or _NARROWER * float(np.median([each.atom_width for each in numbers])))
    return found
