"""Histograms whose bins are runs of a sample's cells."""

from collections.abc import Sequence

import numpy as np

from scheffe.estimators.arrays import Floats, Ints
from scheffe.estimators.axis import along
from scheffe.estimators.selection.cross_validation import CrossValidation
from scheffe.estimators.selection.sample import Candidate, Sample

_BINS = (1, 4, 16, 64, 256)
"""The numbers of bins a column that are tried."""
_ROWS_PER_BIN = 50
"""A histogram is tried only if its bins hold this many rows on average. With fewer, its steps are noise."""
_ROWS_PER_CELL = 16
"""One column's unsmoothed cells are tried only if the occupied ones average more rows than this."""


def flatten(stack: Floats, widths: Sequence[Floats], starts: Sequence[Ints]) -> Floats:
    """A stack of masses, made even within each bin. `starts` lists each bin's first cell along each axis."""
    for j, first in enumerate(starts):
        stack = np.add.reduceat(stack, first, axis=j + 1)
    for j, (width, first) in enumerate(zip(widths, starts, strict=True)):
        lengths = np.diff(first, append=len(width))
        shares = width / np.repeat(np.add.reduceat(width, first), lengths)
        stack = np.repeat(stack, lengths, axis=j + 1) * along(shares, j + 1, stack.ndim)
    return stack


def equal_mass(sample: Sample, bins: int) -> Candidate:
    """The histogram that cuts each column into `bins` bins of about equal mass."""
    levels = np.arange(1, bins) / bins
    starts = [
        np.union1d(0, np.minimum(np.searchsorted(each, levels), len(each) - 2)) for each in sample.cumulative
    ]

    def fit(stack: Floats, rows: float) -> Floats:
        return flatten(stack, sample.widths, starts)

    if bins == 1:
        return Candidate("histogram", "uniform density", fit, parameters=0)
    return Candidate("histogram", f"histogram with {bins} bins of equal mass a column", fit, angular=True)


def enter_histograms(validation: CrossValidation, quick: bool = False) -> None:
    """Enter the uniform density, and the equal-mass histograms and unsmoothed cells that the rows allow."""
    sample = validation.sample
    for bins in (1,) if quick else _BINS:
        if bins == 1 or (
            not sample.periodic
            and _ROWS_PER_BIN * bins**sample.dimension <= sample.rows
            and bins < min(sample.mass.shape)
        ):
            validation.enter(equal_mass(sample, bins))
    if sample.rows > _ROWS_PER_CELL * np.count_nonzero(sample.mass) or sample.dimension > 1:
        validation.enter(
            Candidate(
                "histogram", "histogram on the tally's own cells", lambda stack, rows: stack, angular=True
            )
        )
