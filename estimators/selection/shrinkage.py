"""Masses that follow the counts where the rows show that the smooth estimate, the *curve*, is wrong.

The column is halved again and again by the curve's mass. At each split, the rows' own share is trusted by
some weight, which is 0 where they differ from the curve only by chance and near 1 among heaps. Weights change
seldom from a split to those below it, so each stretch of the column pools its evidence. This is a Pólya tree
with hidden Markov states (Ma 2017), centred on the curve, and averaged over shifts of the splits.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from scheffe.estimators.arrays import Flags, Floats, Ints

_TRUST = np.array([0, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.995, 1])
"""The states: the counts' weight in a split that has as many rows as the curve expects."""
_FIRST = np.append(0.7, np.full(len(_TRUST) - 1, 0.3 / (len(_TRUST) - 1)))
"""Their chances at the first split."""
_STEP = 0.02
"""The odds that a state moves to the next one. They halve with each further state."""
_LEAP = 0.001
"""Added to the odds of every move, however far."""
_DOUBT = 0.03
"""A weight up to this is what the prior alone gives, and counts as 0."""
_SURE = 0.98
"""A weight from this up counts as 1."""
_LEAF_ROWS = 2
"""Halving stops before the leaves have fewer rows than this on average."""
_MOST_LEVELS = 12
"""The most halvings."""
_ERROR_LEVELS = 7
"""The stated error is that on sets of 2^-7 of the mass or more."""
_GOLDEN = 0.6180339887498949
"""Its multiples spread the shifts of the splits evenly."""
_TINY = 1e-300

_APART = np.abs(np.subtract.outer(*[np.arange(len(_TRUST))] * 2))
_MOVES = np.where(_APART > 0, _STEP * 0.5 ** (_APART - 1.0) + _LEAP, 1)
_MOVES /= _MOVES.sum(axis=1, keepdims=True)


class _Splits(NamedTuple):
    """One level of some trees. Each array has an entry for each of their splits."""

    expected: Floats
    seen: Floats
    """The left half's share, by the curve and by the rows."""
    rows: Floats
    likelihoods: Floats
    weights: Floats
    """These two have the states along a last axis."""


def shrunk(starts: Ints, curve: Floats, sums: Floats, rounded: Flags, shifts: int) -> tuple[Floats, Floats]:
    """The masses of some groups' cells, and for each group the L1 error that the counts' noise leaves.

    `starts` says where each group's cells start, and `curve` sums to 1 in each group. `sums` has the rows'
    shares, and the variance that each adds. The values of a `rounded` group may be a little uneven without
    the rows showing it, and its error allows for that.
    """
    sizes = np.diff(starts)
    groups, rows = np.repeat(np.arange(len(sizes)), sizes), 1 / np.add.reduceat(sums[1], starts[:-1])
    places = np.cumsum(curve) - curve / 2 - groups
    levels = np.log2(np.minimum(rows / _LEAF_ROWS, 2 * sizes)).clip(1, _MOST_LEVELS).astype(int)
    masses, errors = np.zeros(len(curve)), np.zeros(len(sizes))
    for depth in np.unique(levels).tolist():
        chosen, cells = levels == depth, np.flatnonzero(levels[groups] == depth)
        count, own = int(chosen.sum()), np.vstack([curve[cells], sums[:, cells]])
        shift = np.arange(shifts)[:, None]
        trees = shift * count + (np.cumsum(chosen) - 1)[groups[cells]]
        leaf = (trees << depth) + ((places[cells] + 0.1 + shift * _GOLDEN) % 1 * 2**depth).astype(int)
        leaves = np.array(
            [np.bincount(leaf.ravel(), np.tile(each, shifts), shifts * count << depth) for each in own], float
        )
        mass, variance, trust = _leaves(leaves, depth, np.tile(rounded[chosen], shifts))
        by_curve, by_rows = own[:2, None] / np.maximum(leaves[:2, leaf], _TINY)
        trust = np.where(leaves[1] > 0, np.where(leaves[0] > 0, trust, 1), 0)[leaf]
        masses[cells] = (mass[leaf] * (by_curve + trust * (by_rows - by_curve))).mean(axis=0)
        errors[chosen] = np.sqrt(2 / np.pi * variance).reshape(shifts, count, -1).sum(axis=2).mean(axis=0)
    return masses, errors


def _leaves(leaves: Floats, depth: int, rounded: Flags) -> tuple[Floats, Floats, Floats]:
    """Each leaf's mass, the variances of the masses at one level, and the counts' weight within each leaf."""
    levels, evidence, messages = list(_levels(leaves, depth)), list[Floats](), list[Floats]()
    for splits in levels:
        own = splits.likelihoods * (messages[-1][::2] * messages[-1][1::2] if messages else 1)
        evidence.append(own / own.sum(axis=1, keepdims=True))
        messages.append(evidence[-1] @ _MOVES.T)
    mass, variance, states = np.ones(len(evidence[-1])), np.zeros(len(evidence[-1])), None
    for level, (splits, own, message) in enumerate(
        zip(levels[::-1], evidence[::-1], messages[::-1], strict=True)
    ):
        states = own * (_FIRST if states is None else (np.repeat(states, 2, axis=0) / message) @ _MOVES)
        states /= states.sum(axis=1, keepdims=True)
        weight = _sure(likely := np.einsum("ij,ij->i", states, splits.weights))
        left = splits.expected + weight * (splits.seen - splits.expected)
        halves = np.column_stack([left, 1 - left])
        if level < _ERROR_LEVELS:
            unknown = np.where(np.repeat(rounded, 2**level), likely, weight)
            added = unknown * left * (1 - left) / np.maximum(splits.rows, 1)
            variance = (variance[:, None] * halves**2 + (mass**2 * added)[:, None]).ravel()
        mass = (mass[:, None] * halves).ravel()
    assert states is not None
    return mass, variance, np.repeat(_sure(states @ _TRUST), 2)


def _sure(weight: Floats) -> Floats:
    return np.asarray(((weight - _DOUBT) / (_SURE - _DOUBT)).clip(0, 1))


def _levels(nodes: Floats, depth: int) -> Iterator[_Splits]:
    """From the finest level up."""
    for _ in range(depth):
        left, nodes = nodes[:, ::2], nodes[:, ::2] + nodes[:, 1::2]
        expected, seen = left[:2] / np.maximum(nodes[:2], _TINY)
        rows = nodes[1] ** 2 / np.maximum(nodes[2], _TINY)
        due = np.maximum(rows * nodes[0] / np.maximum(nodes[1], _TINY), 0.5)
        # The correlation between two rows' sides, in a beta-binomial law.
        together = _TRUST / (_TRUST + (1 - _TRUST) * due[:, None])
        dispersion = 1 + np.maximum(rows - 1, 0)[:, None] * together
        squares = rows * (seen - expected) ** 2 / np.maximum(expected * (1 - expected), 1e-9)
        telling = (rows > 1.5) & (np.minimum(expected, seen) < 1) & (np.maximum(expected, seen) > 0)
        logs = -(np.log(dispersion) + squares[:, None] / dispersion) / 2 * telling[:, None]
        likelihoods = np.exp(logs - logs.max(axis=1, keepdims=True))
        yield _Splits(expected, seen, rows, likelihoods, np.minimum(rows[:, None] * together / dispersion, 1))
