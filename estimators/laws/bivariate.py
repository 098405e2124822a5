"""Test laws of two columns."""

import numpy as np
from scipy import special, stats

from scheffe.estimators.arrays import Floats
from scheffe.estimators.laws.law import Law, from_scipy, independent, named


def _normal(correlation: float) -> Law:
    covariance = np.array([[1, correlation], [correlation, 1]])
    joint, root = stats.multivariate_normal(cov=covariance), np.linalg.cholesky(covariance)
    return Law(lambda x: joint.pdf(x).reshape(x.shape[:-1]), None, lambda u: special.ndtri(u) @ root.T, 2)


def _pareto(shape: float, dimension: int) -> Law:
    """P(X > x) = (1 + Σx_j)^−shape. Given the j columns before it, a column is Lomax of shape + j."""

    def density(x: Floats) -> Floats:
        value = special.poch(shape, dimension) * (1 + np.abs(x).sum(axis=-1)) ** -(shape + dimension)
        return np.where((x < 0).any(axis=-1), 0.0, value)

    def transform(u: Floats) -> Floats:
        sums = np.expm1(np.cumsum(-np.log1p(-u) / (shape + np.arange(dimension)), axis=-1))
        return np.asarray(np.diff(sums, axis=-1, prepend=0))

    return Law(density, None, transform, dimension)


BIVARIATE = named(
    {
        "normal": _normal(0),
        "correlated normal": _normal(0.9),
        "exponentials": independent(from_scipy(stats.expon()), from_scipy(stats.expon())),
        "Pareto": _pareto(2, 2),
    }
)
