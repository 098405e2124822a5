"""What scheffe needs to rebuild a joint estimate exactly, beyond its columns' own estimates.

The fits are described in JSON, as nested objects with a `type` and their fields. An array stands there as its
type, its shape and its start in the one array that holds all of that type.
"""

from math import prod
from typing import Any

import numpy as np

from scheffe.estimators.axis import Axis
from scheffe.estimators.column import Column
from scheffe.estimators.density import Density
from scheffe.estimators.labels import Label
from scheffe.estimators.multivariate.blend import Blend, Independence
from scheffe.estimators.multivariate.fit import JointFit
from scheffe.estimators.multivariate.law import JointLaw
from scheffe.estimators.multivariate.margins import LabelMargin, NumberMargin
from scheffe.estimators.multivariate.mixture import Classes, Frame, Mixture
from scheffe.estimators.multivariate.p_values import ScoreLaw
from scheffe.estimators.multivariate.pairs import PairCopula
from scheffe.estimators.multivariate.ranks import Knots, Steps, Warp
from scheffe.estimators.multivariate.tree import TreeCopula
from scheffe.estimators.multivariate.vine import Edge, Vine
from scheffe.estimators.partition_tree import Tree
from scheffe.estimators.profiles.table import TableTally
from scheffe.storage.formats.format_2 import Arrays, Read, as_bytes, from_bytes

_TYPES: dict[str, tuple[type, str]] = {
    "fit": (JointFit, "law columns rows effective_rows chosen error ranking notes scores"),
    "law": (JointLaw, "all_margins copula kept boxes masses fixed precision"),
    "column": (Column, "name kind unit zone origin limits labels"),
    "scores": (ScoreLaw, "scores below reached"),
    "numbers": (NumberMargin, "density spelled small"),
    "labels": (LabelMargin, "shares order"),
    "density": (Density, "axes smooth recorded sloped calibrated"),
    "axis": (Axis, "lower upper atom integer periodic step"),
    "blend": (Blend, "weights parts"),
    "independence": (Independence, ""),
    "vine": (Vine, "levels steps"),
    "edge": (Edge, "first second given copula"),
    "pair": (PairCopula, "first second heights"),
    "mixture": (Mixture, "frame weights means covariances shares degrees"),
    "frame": (Frame, "classes warps"),
    "classes": (Classes, "cells free"),
    "tree copula": (TreeCopula, "tree masses warps"),
    "tree": (Tree, "columns cuts children"),
    "knots": (Knots, "at"),
    "warp": (Warp, "knots values offsets"),
    "steps": (Steps, "lower upper apart"),
}
"""The format: each stored type, with its class and its fields in order. No other class is ever built."""
_NAMES = {kind: name for name, (kind, _) in _TYPES.items()}


def pack_joint(fits: dict[Label, JointFit], tally: TableTally) -> Arrays:
    """The arrays of the group `state/joint`."""
    parts: dict[str, list[np.ndarray]] = {}
    sizes: dict[str, int] = {}

    def described(value: Any) -> Any:
        if type(value) in _NAMES:
            name = _NAMES[type(value)]
            return {
                "type": name,
                "fields": [described(getattr(value, own)) for own in _TYPES[name][1].split()],
            }
        if isinstance(value, np.ndarray):
            start = sizes.get(dtype := value.dtype.name, 0)
            parts.setdefault(dtype, []).append(value.ravel())
            sizes[dtype] = start + value.size
            return {"array": dtype, "shape": value.shape, "start": start}
        if isinstance(value, tuple | list):
            return list(map(described, value))
        return value.item() if isinstance(value, np.generic) else value

    index = [[tally.whole.places[label], described(fit)] for label, fit in fits.items()]
    return {"state/joint/index": as_bytes(index)} | {
        f"state/joint/{dtype}": np.concatenate(own) for dtype, own in parts.items()
    }


def unpack_joint(read: Read, tally: TableTally) -> dict[Label, JointFit]:
    """The inverse of `pack_joint`."""

    def built(value: Any) -> Any:
        if isinstance(value, list):
            return tuple(map(built, value))
        if not isinstance(value, dict):
            return value
        if "array" in value:
            stored, start, shape = read(f"state/joint/{value['array']}"), value["start"], value["shape"]
            return stored[start : start + prod(shape)].reshape(shape)
        return _TYPES[value["type"]][0](*map(built, value["fields"]))

    return {tally.labels[g]: built(fit) for g, fit in from_bytes(read("state/joint/index"))}
