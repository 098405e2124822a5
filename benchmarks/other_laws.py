"""Laws of many columns that no candidate of `auto` has the form of, or that try one of its weak points."""

import numpy as np
from scipy import special, stats

from scheffe.estimators.laws.law import Law, from_scipy, independent, named


def chain(d, step):
    """Each column is normal, with the mean and the spread that `step` gives from those before it."""

    def transform(u):
        x = special.ndtri(u)
        for j in range(1, d):
            mean, spread = step(x[:, :j], j)
            x[:, j] = mean + spread * x[:, j]
        return x

    def pdf(x):
        return stats.norm.pdf(x[:, 0]) * np.prod(
            [stats.norm.pdf(x[:, j], *step(x[:, :j], j)) for j in range(1, d)], axis=0
        )

    return Law(pdf, None, transform, d)


def dirichlet(d, shape=1.5):
    def transform(u):
        x = np.zeros(u.shape)
        for j in range(d):
            x[:, j] = (1 - x.sum(axis=1)) * special.betaincinv(shape, shape * (d - j), u[:, j])
        return x

    def pdf(x):
        whole = np.column_stack([x, 1 - x.sum(axis=1)]).clip(0)
        return (
            whole.prod(axis=1) ** (shape - 1)
            * special.gamma(shape * (d + 1))
            / special.gamma(shape) ** (d + 1)
        )

    return Law(pdf, None, transform, d)


SHAPES = [stats.gamma(2), stats.beta(2, 5), stats.lognorm(1), stats.t(4), stats.uniform()]


def skewed(d):
    """Two factors on normal scores, under skewed and bounded columns."""
    loadings = np.column_stack([np.cos(np.arange(d)), np.sin(2 * np.arange(d))]) * 0.65
    matrix = loadings @ loadings.T
    np.fill_diagonal(matrix, 1)
    shapes, root = (SHAPES * d)[:d], np.linalg.cholesky(matrix)

    def transform(u):
        return np.column_stack(
            [own.ppf(p) for own, p in zip(shapes, special.ndtr(root @ special.ndtri(u).T), strict=True)]
        )

    def pdf(x):
        z = special.ndtri(np.column_stack([own.cdf(y) for own, y in zip(shapes, x.T, strict=True)]))
        alone = np.prod([own.pdf(y) for own, y in zip(shapes, x.T, strict=True)], axis=0)
        return alone * stats.multivariate_normal(cov=matrix).pdf(z) / stats.norm.pdf(z).prod(axis=1)

    return Law(pdf, None, transform, d)


KINDS = {
    "independent": lambda d: independent(*map(from_scipy, (SHAPES * d)[:d])),
    "skewed factors": skewed,
    "Dirichlet": dirichlet,
    "funnel": lambda d: chain(d, lambda x, j: (0, np.exp(x[:, 0] / 2))),
    "bananas": lambda d: chain(
        d, lambda x, j: (x[:, -1] ** 2 - 1, 0.5) if j % 2 else (0.3 * np.tanh(x[:, -1]), 1)
    ),
    "products": lambda d: chain(d, lambda x, j: (np.tanh(x[:, -1] * x[:, -2]), 0.6) if j > 1 else (0, 1)),
    "sum": lambda d: chain(
        d, lambda x, j: (np.abs(x).sum(axis=1), 0.3) if j == d - 1 else (0.4 * x[:, -1], 1)
    ),
    "volatility": lambda d: chain(
        d, lambda x, j: (0.3 * x[:, -1], np.sqrt(0.3 + 0.3 * (x[:, -2:] ** 2).sum(axis=1)))
    ),
}
OTHER_LAWS = named({f"{name} in {d} columns": make(d) for d in (5, 10) for name, make in KINDS.items()})
