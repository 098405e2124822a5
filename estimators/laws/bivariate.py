"""Test laws of two columns."""

import numpy as np
from scipy import special, stats

from scheffe.estimators.laws.decreasing import pareto
from scheffe.estimators.laws.law import Law, from_scipy, independent, named


def _normal(correlation: float) -> Law:
    covariance = np.array([[1, correlation], [correlation, 1]])
    joint, root = stats.multivariate_normal(cov=covariance), np.linalg.cholesky(covariance)
    return Law(lambda x: joint.pdf(x).reshape(x.shape[:-1]), None, lambda u: special.ndtri(u) @ root.T, 2)


BIVARIATE = named(
    {
        "normal": _normal(0),
        "correlated normal": _normal(0.9),
        "exponentials": independent(from_scipy(stats.expon()), from_scipy(stats.expon())),
        "Pareto": pareto(2, cut=False),
    }
)
