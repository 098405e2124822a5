"""A mixture's EM step, as sums over rows and the update that they give (Liu and Rubin 1995)."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from scheffe.estimators.arrays import Floats, Ints
from scheffe.estimators.multivariate.mixture import Coded, Frame, Mixture, log_t, softmax

_FEWEST_DEGREES, _MOST_DEGREES = 1.0, 4000.0
"""The range of ν, the degrees of freedom that the components share."""
_PROBE = 0.15
"""The likelihood is probed at this share of 1/ν, or of 1/20 if that is more, on either side."""
_MOST_STRIDE = 16
"""With k components the probes use one row in k, but at least one in this many."""
_MOST_MOVE = 4
"""One update moves 1/ν by at most this many times the distance between probes."""
_PRIOR_ROWS = 3.0
"""Each component's table has so many imagined rows of the whole table's shares."""
_LEAST_VARIANCE = 1e-8
_LEAST_ROWS = 2.0
"""A component with fewer rows is dropped."""


def _patterns(frame: Frame) -> list[int]:
    """The `Coded.patterns` that can occur. A row lacks a coordinate only where its column has classes."""
    found = [0]
    for k, j in enumerate(frame.scaled):
        if j in frame.tables:
            found += [each | 1 << k for each in found]
    return found


def _probes(degrees: float) -> Floats:
    """Three values of 1/ν that are evenly spaced."""
    step = _PROBE * max(1 / degrees, 0.05)
    return max(1 / degrees - step, 1 / _MOST_DEGREES) + step * np.arange(3.0)


def sums(mixture: Mixture, rows: Coded, weights: Floats, members: Ints | None = None) -> Floats:
    """The E step, of shape (components, sums). `members` may say which component each row is in.

    For each pattern they are the weight and the t-weighted products of the coordinates; then come the weights
    of the classes, three probes of the degrees of freedom, and the log-likelihood.
    """
    frame, count, size = mixture.frame, len(mixture.weights), len(mixture.frame.scaled) + 1
    places = {pattern: at for at, pattern in enumerate(_patterns(frame))}
    moments = np.zeros((count, len(places), size * (size + 1) // 2 + 1))
    classes = np.zeros((count, len(frame.shares)))
    rest = np.zeros((count, 4))
    every = min(count, _MOST_STRIDE)
    for pattern, index in rows.blocks():
        own, dimension = rows.take(index), len(frame.observed(pattern))
        shares, squares, terms = mixture.logits(own, pattern, np.float32)
        rest[0, 3] += (softmax(shares) + own.jacobian) @ weights[index]
        shares = shares if members is None else members[index] == np.arange(count)[:, None]
        shares = shares * weights[index].astype(np.float32)
        moments[:, places[pattern], -1] += shares.sum(axis=1, dtype=float)
        for k, probe in enumerate(_probes(mixture.degrees)):
            rest[0, k] += np.vdot(
                shares[:, ::every], log_t(squares[:, ::every].astype(float), 1 / probe, dimension)
            )
        if frame.tables:
            starts = np.arange(0, own.classes.size + 1, len(own.classes))
            flags = sparse.csc_array(
                (np.ones(own.classes.size), own.classes.T.ravel(), starts), (len(frame.shares), len(index))
            )
            classes += (flags @ shares.T).T
        squares += mixture.degrees
        shares /= squares
        moments[:, places[pattern], : len(terms)] += (mixture.degrees + dimension) * (
            shares.astype(float) @ terms.T
        )
    return np.hstack([moments.reshape(count, -1), classes, rest])


def likelihood(summed: Floats) -> float:
    """The weighted sum of the rows' log densities, before the step."""
    return float(summed[0, -1])


def updated(mixture: Mixture, summed: Floats, rows: float, floors: Floats) -> Mixture:
    """The M step: the mixture that the result of `sums` gives.

    `rows` is the effective number of rows behind the sums, and `floors` has each coordinate's least variance.
    """
    frame, patterns = mixture.frame, _patterns(mixture.frame)
    count, dimension = mixture.means.shape
    moments, classes = np.split(summed[:, :-4], [summed.shape[1] - 4 - len(frame.shares)], axis=1)
    moments = moments.reshape(count, len(patterns), -1)
    unit = rows / moments[..., -1].sum()
    sizes, filled = unit * moments[..., -1].sum(axis=1), np.zeros((count, dimension + 1, dimension + 1))
    for pattern, own in zip(patterns, moments.transpose(1, 0, 2), strict=True):
        if own[:, -1].any():
            filled += _filled(mixture, frame.observed(pattern), own)
    kept = (sizes >= _LEAST_ROWS) | (sizes == sizes.max())
    sizes, filled = sizes[kept], filled[kept] / filled[kept, :1, :1]
    means = filled[:, 0, 1:]
    scatter = filled[:, 1:, 1:] - means[:, :, None] * means[:, None]
    covariances = _shrunk(scatter, sizes) + np.diag(floors + _LEAST_VARIANCE)
    shares = (unit * classes[kept] + _PRIOR_ROWS * frame.shares) / (sizes[:, None] + _PRIOR_ROWS)
    degrees = _degrees(mixture.degrees, summed[0, -4:-1]) if dimension else mixture.degrees
    return replace(
        mixture,
        weights=sizes / sizes.sum(),
        means=means,
        covariances=covariances,
        shares=shares,
        degrees=degrees,
    )


def _filled(mixture: Mixture, seen: Ints, own: Floats) -> Floats:
    """One pattern's sums of products, with each coordinate that it lacks filled in from the others."""
    (count, dimension), (j, k) = mixture.means.shape, np.triu_indices(len(seen) + 1)
    products = np.empty((count, len(seen) + 1, len(seen) + 1))
    products[:, j, k] = products[:, k, j] = own[:, : len(j)]
    if len(seen) == dimension:
        return products
    across = mixture.covariances[:, seen]
    slopes = np.linalg.solve(across[:, :, seen], across).mT
    maps = np.zeros((count, dimension + 1, len(seen) + 1))
    maps[:, 0, 0], maps[:, 1:, 1:] = 1, slopes
    maps[:, 1:, :1] = mixture.means[:, :, None] - slopes @ mixture.means[:, seen, None]
    found = maps @ products @ maps.mT
    found[:, 1:, 1:] += own[:, -1, None, None] * (mixture.covariances - slopes @ across)
    return np.asarray(found)


def _shrunk(scatter: Floats, sizes: Floats) -> Floats:
    """Each component's covariance, with its shape pulled towards that of all as by a few rows. The pull is on
    the logs of the eigenvalues, so a thin ridge stays thin."""
    if not (dimension := scatter.shape[1]):
        return scatter
    pooled = np.tensordot(sizes / sizes.sum(), scatter, 1)
    extra = np.diag(pooled) * min((dimension / sizes.sum()) ** 2, 1) + _LEAST_VARIANCE
    root = np.linalg.cholesky(pooled + np.diag(extra) if len(sizes) > 1 else np.diag(np.diag(pooled) + extra))
    inverse = np.linalg.inv(root)
    values, vectors = np.linalg.eigh(inverse @ scatter @ inverse.T)
    logs = np.log(values.clip(0) + np.exp(-sizes / (dimension + 1))[:, None] + 1e-12)
    own = (sizes / (sizes + dimension + 2))[:, None]
    # Few rows show less spread than their law has.
    values, vectors = np.exp(own * logs + (1 - own) * logs.mean(axis=1, keepdims=True)) / own, root @ vectors
    return np.asarray((vectors * values[:, None]) @ vectors.mT)


def _degrees(degrees: float, probed: Floats) -> float:
    """The next ν: the top of the parabola through the log-likelihoods at the three `_probes`."""
    probes, bend = _probes(degrees), probed[0] - 2 * probed[1] + probed[2]
    move = (probed[0] - probed[2]) / (2 * bend) if bend < 0 else np.sign(probed[2] - probed[0]) * np.inf
    move = np.clip(np.nan_to_num(move), -_MOST_MOVE, _MOST_MOVE)
    inverse = probes[1] + move * (probes[1] - probes[0])
    return float(1 / np.clip(inverse, 1 / _MOST_DEGREES, 1 / _FEWEST_DEGREES))
