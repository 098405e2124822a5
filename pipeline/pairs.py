"""The correlation and mutual information of each pair of columns of an ungrouped result."""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from scheffe.estimators import association
from scheffe.estimators.arrays import Floats, weights_of
from scheffe.estimators.errors import InputError
from scheffe.estimators.masses import margin, summed_to
from scheffe.storage.record import Record


def correlation(record: Record, kind: str) -> float | Floats:
    """The correlation of the counts, which smoothing would weaken; under a condition, the estimate's."""
    d, tally = _several(record, "correlation"), record.tally
    if record.condition is None and (joint := tally.joints[0]) is not None:
        mass = weights_of(joint.sums)
        values = [association.cell_means(margin(mass, j), tally.scaled(j)) for j in range(d)]
    else:
        density = record.within_rows(None)
        mass, values = density.mass, [axis.centres for axis in density.axes]
    return _each(
        d, 1.0, lambda j, k: association.correlation(summed_to(mass, [j, k]), (values[j], values[k]), kind)
    )


def mutual_information(record: Record) -> float | Floats:
    """The mutual information of the smooth density and the atoms, in nats."""
    d, mass = _several(record, "mutual_information"), record.fits[None].density.smooth
    return _each(d, np.nan, lambda j, k: association.mutual_information(summed_to(mass, [j, k])))


def _several(record: Record, name: str) -> int:
    """The number of columns. Raises `InputError`, in a function's name, if there is only one."""
    if len(record.columns) < 2:
        raise InputError(f"`{name}` is for two columns or more, and the estimate has one. Fit them together.")
    return len(record.columns)


def pairwise_matrix(d: int, diagonal: float, figure: Callable[[int, int], float]) -> Floats:
    """The symmetric d × d matrix with `figure(j, k)` off its diagonal."""
    matrix = np.full((d, d), diagonal)
    for j, k in combinations(range(d), 2):
        matrix[j, k] = matrix[k, j] = figure(j, k)
    return matrix


def _each(d: int, diagonal: float, figure: Callable[[int, int], float]) -> float | Floats:
    """One number for two columns, and a matrix for more."""
    matrix = pairwise_matrix(d, diagonal, figure)
    return float(matrix[0, 1]) if d == 2 else matrix
