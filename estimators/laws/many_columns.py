"""Test laws of any number of columns, on none of which one kind of model is best."""

import numpy as np
from scipy import special, stats

from scheffe.estimators.arrays import Floats
from scheffe.estimators.laws.law import Law, named

_CORRELATION = 0.7
_SINE_NOISE = 0.35
_CLUSTER_SHARES = np.array([0.4, 0.3, 0.2, 0.1])


def _chain(d: int, correlation: float = _CORRELATION) -> Floats:
    """The correlation matrix whose entry (i, j) is `correlation`^|i − j|."""
    return np.asarray(correlation ** np.abs(np.subtract.outer(range(d), range(d))))


def normal(d: int) -> Law:
    """The normal law of d standard columns, in which columns i and j have correlation 0.7^|i − j|."""
    root = np.linalg.cholesky(_chain(d))
    return Law(stats.multivariate_normal(cov=_chain(d)).pdf, None, lambda u: special.ndtri(u) @ root.T, d)


def student(d: int, degrees: float = 3.0) -> Law:
    """Student's t law of d columns, whose shape matrix is the correlation matrix of `normal`."""
    root = np.linalg.cholesky(_chain(d))

    def transform(u: Floats) -> Floats:
        z = np.zeros(u.shape)
        for j in range(d):
            z[:, j] = special.stdtrit(degrees + j, u[:, j]) * np.sqrt(
                (degrees + (z**2).sum(axis=1)) / (degrees + j)
            )
        return z @ root.T

    return Law(stats.multivariate_t(shape=_chain(d), df=degrees).pdf, None, transform, d)


def pareto(d: int, shape: float = 3.0) -> Law:
    """Exponentials over one gamma variable: P(X > x) = (1 + Σx)^−shape."""

    def transform(u: Floats) -> Floats:
        x = np.zeros(u.shape)
        for j in range(d):
            x[:, j] = (1 + x.sum(axis=1)) * np.expm1(-np.log1p(-u[:, j]) / (shape + j))
        return x

    def pdf(x: Floats) -> Floats:
        return np.asarray(
            special.poch(shape, d) * (1 + np.abs(x).sum(axis=-1)) ** -(shape + d) * (x >= 0).all(axis=-1)
        )

    return Law(pdf, None, transform, d)


def sines(d: int) -> Law:
    """A normal column, and then each the sine of twice the last, plus normal noise."""

    def transform(u: Floats) -> Floats:
        x = special.ndtri(u)
        for j in range(1, d):
            x[:, j] = np.sin(2 * x[:, j - 1]) + _SINE_NOISE * x[:, j]
        return np.asarray(x)

    def pdf(x: Floats) -> Floats:
        later = stats.norm.pdf(x[..., 1:], np.sin(2 * x[..., :-1]), _SINE_NOISE)
        return np.asarray(stats.norm.pdf(x[..., 0]) * later.prod(axis=-1))

    return Law(pdf, None, transform, d)


def clusters(d: int) -> Law:
    """Four lognormal clusters, each with its own centre, spread and correlation."""
    centres = 1.2 * np.sin(np.outer([1.0, 2.3, 3.9, 5.2], np.arange(1, d + 1)) + np.arange(4)[:, None])
    shapes = [
        spread**2 * _chain(d, rho) for spread, rho in ((0.5, 0.6), (0.35, -0.5), (0.6, 0.0), (0.4, 0.8))
    ]
    roots, starts = np.linalg.cholesky(shapes), np.cumsum(_CLUSTER_SHARES) - _CLUSTER_SHARES

    def transform(u: Floats) -> Floats:
        k, u = np.searchsorted(starts, u[:, 0], "right") - 1, u.copy()
        u[:, 0] = ((u[:, 0] - starts[k]) / _CLUSTER_SHARES[k]).clip(1e-16, 1 - 1e-16)
        return np.asarray(np.exp(centres[k] + np.einsum("nij,nj->ni", roots[k], special.ndtri(u))))

    def pdf(x: Floats) -> Floats:
        y = np.log(x.clip(1e-30))
        each = [stats.multivariate_normal(*own).pdf(y) for own in zip(centres, shapes, strict=True)]
        return np.asarray(np.tensordot(_CLUSTER_SHARES, each, 1) * np.exp(-y.sum(axis=-1)))

    return Law(pdf, None, transform, d)


_KINDS = {"normal": normal, "t": student, "Pareto": pareto, "sines": sines, "clusters": clusters}
MANY_COLUMNS = named({f"{name} in {d} columns": make(d) for d in (5, 10) for name, make in _KINDS.items()})
