"""The design effect (Kish 1965): the variance of a figure over that which independent rows would give it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from scheffe.estimators.arrays import Floats, Ints

DEPENDENT = "The rows depend on each other"
"""The first words of every note about dependent rows."""
BROAD_WAVES, FINE_WAVES = (1, 2), (7, 8)
"""Dependence is measured on the scores cos(kπu), where u is a row's rank from 0 to 1, for these k."""
_RARE_POWER = 0.35
"""The excess of variance in a set of share p falls as this power of 4p(1 − p), as in an AR(1) series."""
_BROAD_ERROR = 1.2
"""Broad noise adds this over the root of the effective rows to the L1 error."""
END_SHARE = 1 / 16
"""The share of the rows at each end of a column whose design effect is measured apart."""
_END_POWER = 0.15
"""For a share below `END_SHARE`, that effect's excess falls as this power. It is gone at four times it."""
_LEAST_CLUSTERED = 1.3
"""A smaller effect of clusters is within the noise of measuring it."""
_FEW_CLUSTERS = 2.5
"""With c clusters, Student's t widens a 95% interval as about 1 + this/(c − 1) times the variance would."""


class DesignEffect(NamedTuple):
    """The design effects of one group's rows, for four kinds of figure. Independent rows have 1 for each."""

    broad: float = 1.0
    """For the share of a broad set, such as the rows below the median."""
    fine: float = 1.0
    """For the difference between the shares of two narrow sets side by side."""
    missing: float = 1.0
    """For the share of the rows that have no value."""
    ends: float = 1.0
    """For the share of the outer sixteenth at either end, whose rows may come in bursts of their own."""

    @property
    def selection(self) -> float:
        """The effect that the number of rows is divided by when smoothing is chosen.

        No smoothing can take out broad noise, so the broad effect counts for little.
        """
        return min(self.fine, float(np.cbrt(self.broad)))

    def error(self, selected: float, rows: float) -> float:
        """An estimate's L1 error, from the error `selected` that selection stated for `rows` equal rows."""
        broad = _BROAD_ERROR * np.sqrt((self.broad - self.fine) / rows)
        return float(np.hypot(selected * (self.fine / self.selection) ** 0.4, broad))

    def note(self, rows: float) -> tuple[str, ...]:
        """A note for the reader on how far `rows` rows of equal weight are dependent, or none."""
        if self.broad == 1:
            in_extremes = f"{DEPENDENT} in their extremes. The intervals there allow for that."
            return (in_extremes,) if self.ends > 1 else ()
        return (
            f"{DEPENDENT}, and tell as much as about {max(rows / self.broad, 1):,.0f} independent ones. "
            "The error and the intervals allow for that.",
        )

    def at(self, share: Floats | float) -> Floats:
        """The design effect for a set that holds each given share of the rows.

        A rare set's rows are further apart, and so more nearly independent.
        """
        spread = np.clip(4 * share * (1 - share), 0, 1)
        rarer = np.clip(np.minimum(share, 1 - share), 0, 1) / END_SHARE
        ends = 1 + (self.ends - 1) * np.minimum(rarer**_END_POWER, (4 - rarer) / 3)
        return np.asarray(np.maximum(self.fine + (self.broad - self.fine) * spread**_RARE_POWER, ends))


@dataclass(frozen=True, eq=False)
class Dependence:
    """The design effects of a tally's rows."""

    effects: Floats
    """Of shape (groups, columns, 4), each as in `DesignEffect`."""
    residuals: Floats | None = None
    """With clusters, which a hash puts in buckets: of shape (groups, columns, 1 + scores, buckets). They are
    each bucket's weight, and its weighted sum of each score."""

    @classmethod
    def of_clusters(cls, residuals: Floats, squares: Floats) -> "Dependence":
        """The design effects that clusters show, by the method of random groups (Wolter 1985).

        `squares` has each group's sum of squared weights, which is also that of its squared weighted scores.
        """
        weights, tiny = residuals[:, :, 0], np.finfo(float).tiny
        ratios = (residuals[:, :, 1:] ** 2).sum(axis=-1) / np.maximum(squares, tiny)[:, None, None]
        totals = weights.sum(axis=-1)
        spare = totals**2 / np.maximum((weights**2).sum(axis=-1), tiny) - 1
        # With one cluster, all the rows tell as much as one.
        most = np.maximum(totals**2 / np.maximum(squares, tiny)[:, None], 1)
        widened = np.where(spare > 0.01, 1 + (1 + _FEW_CLUSTERS) / np.maximum(spare, 0.01), np.inf)
        broad, fine, ends = np.split(np.maximum(ratios, tiny), [len(BROAD_WAVES), -2], axis=-1)
        broad, ends = (np.minimum(each.max(axis=-1) * widened, most) for each in (broad, ends))
        broad = np.where(broad < _LEAST_CLUSTERED, 1.0, broad)
        ends = np.where(ends < _LEAST_CLUSTERED**2, 1.0, ends)
        return cls(np.stack([broad, fine.mean(axis=-1).clip(1, broad), broad, ends], axis=-1), residuals)

    def take(self, index: Sequence[int], axis: int) -> "Dependence":
        """Some groups (axis 0) or columns (axis 1)."""
        places = np.array(index, dtype=np.int64)
        return Dependence(
            self.effects.take(places, axis),
            None if self.residuals is None else self.residuals.take(places, axis),
        )


class Part(NamedTuple):
    """One of the tallies in a merge."""

    dependence: Dependence | None
    groups: Ints
    """The merged number of each of its groups."""
    squares: Floats
    """Each group's sum of squared weights."""
    factor: float
    """What its weights are multiplied by."""


def pooled_dependence(parts: Sequence[Part], groups: int) -> Dependence | None:
    """The design effects of a merged tally with `groups` groups, or `None` if no part has any.

    A cluster may span several parts. Without clusters, the parts are taken to be independent of each other,
    so their variances add.
    """
    if not (known := [part.dependence for part in parts if part.dependence is not None]):
        return None
    buckets = next((each.residuals for each in known if each.residuals is not None), None)
    excess, squares = np.zeros((groups, *known[0].effects.shape[1:])), np.zeros(groups)
    residuals = None if buckets is None else np.zeros((groups, *buckets.shape[1:]))
    for dependence, numbers, own, factor in parts:
        np.add.at(squares, numbers, own * factor**2)
        if dependence is not None:
            np.add.at(excess, numbers, (dependence.effects - 1) * (own * factor**2)[:, None, None])
            if residuals is not None and dependence.residuals is not None:
                np.add.at(residuals, numbers, dependence.residuals * factor)
    if residuals is not None:
        return Dependence.of_clusters(residuals, squares)
    return Dependence(1 + excess / np.maximum(squares, np.finfo(float).tiny)[:, None, None])
