"""The smallest set that holds a given probability."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from scheffe.estimators import features
from scheffe.estimators.column import Column
from scheffe.estimators.density import Density
from scheffe.pipeline.values import decoded, points, scalar


class Region(Sequence[tuple[Any, Any]]):
    """The smallest set with a given probability, as `Estimate.region` returns it.

    It is a sequence of (lower, upper) pairs: intervals for one column, and the corners of boxes for several.

    Attributes
    ----------
    probability
        The probability that it holds.
    level
        The least density in it.
    volume
        Its length, area or volume.
    """

    def __init__(self, density: Density, columns: Sequence[Column], share: float) -> None:
        density, self._inside, self.level = features.densest(density, share)
        self._axes, self._columns = density.axes, columns
        self.probability = float(density.mass[self._inside].sum())
        corners = features.boxes(self._inside, density.axes)
        self.volume = float(np.prod(corners[:, 1] - corners[:, 0], axis=1).sum())
        integer = [axis.integer for axis in density.axes]
        corners[:, 0, integer] = np.ceil(corners[:, 0, integer]) + 0.0
        corners[:, 1, integer] = np.floor(corners[:, 1, integer])
        corners = corners[np.all(corners[:, 0] <= corners[:, 1], axis=1)]
        ends = (map(scalar, decoded(columns, corners[:, side])) for side in (0, 1))
        self._pairs = list(zip(*ends, strict=True))

    def contains(self, x: ArrayLike) -> Any:
        """Whether each point is in the region."""
        at, shape = points(self._columns, x)
        at = np.column_stack([axis.wrapped(own) for axis, own in zip(self._axes, at.T, strict=True)])
        lower = [axis.lower[0] for axis in self._axes]
        upper = [axis.upper[-1] for axis in self._axes]
        cells = tuple(axis.cut(own)[0] for axis, own in zip(self._axes, at.T, strict=True))
        found = np.all((at >= lower) & (at <= upper), axis=1) & self._inside[cells]
        return found.reshape(shape) if shape else bool(found[0])

    def __contains__(self, x: Any) -> bool:
        return bool(self.contains(x))

    def __getitem__(self, index: Any) -> Any:
        return self._pairs[index]

    def __len__(self) -> int:
        return len(self._pairs)

    def __repr__(self) -> str:
        parts = (
            str(self._pairs)
            if len(self._columns) == 1
            else f"{len(self):,} boxes of volume {self.volume:.4g}"
        )
        return f"<Region with probability {self.probability:.4g}: {parts}>"
