"""Users' values and bounds, on the columns' numeric scales."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.column import Column
from scheffe.estimators.errors import InputError, suggest
from scheffe.estimators.exact import Exact


def points(columns: Sequence[Column], x: Any) -> tuple[Floats, tuple[int, ...]]:
    """Points as an array of shape (m, columns), and the shape that their answers take."""
    if len(columns) == 1:
        encoded = columns[0].encode(x)
        return encoded.reshape(-1, 1), encoded.shape
    names = x if isinstance(x, Mapping) else getattr(x, "column_names", getattr(x, "columns", ()))
    if {column.name for column in columns} <= set(names):
        each = [column.encode(x[column.name]) for column in columns]
        if len({own.shape for own in each if own.ndim}) > 1:
            raise InputError("The points' columns differ in length.")
        each = list(np.broadcast_arrays(*each))
        return np.column_stack([own.ravel() for own in each]), each[0].shape
    array = x if isinstance(x, np.ndarray) else np.array(x, dtype=object)
    if array.shape[-1:] != (len(columns),):
        raise InputError(
            f"Points in {len(columns)} columns have shape (m, {len(columns)}), not {array.shape}."
        )
    flat = array.reshape(-1, len(columns))
    return np.column_stack([column.encode(flat[:, j]) for j, column in enumerate(columns)]), array.shape[:-1]


def per_column(columns: Sequence[Column], values: Any, name: str, default: float) -> tuple[float, ...]:
    """A bound given once, once a column, or by column name, on each column's scale. `None` is no bound."""
    pairs = zip(columns, exact_per_column(columns, values, name, default), strict=True)
    return tuple(float(column.scaled(Exact(*map(np.array, pair)))) for column, pair in pairs)


def exact_per_column(
    columns: Sequence[Column], values: Any, name: str, default: float
) -> list[tuple[float, float]]:
    """As `per_column`, but unscaled and exact: each bound is a float and its remainder."""
    if isinstance(values, tuple) and len(values) == 1:
        values = values[0]
    if isinstance(values, Mapping):
        by_place = {place(columns, key): value for key, value in values.items()}
        values = [by_place.get(j) for j in range(len(columns))]
    values = list(values) if isinstance(values, list | tuple) or np.ndim(values) else [values]
    if len(values) not in (1, len(columns)):
        raise InputError(
            f"`{name}` has {len(values)} values for {len(columns)} column(s). Give one, or one a column."
        )
    pairs = zip(columns, values * (len(columns) // len(values)), strict=True)
    bounds = [
        each
        for column, value in pairs
        for each in ([(default, 0.0)] if value is None else _bound(column, value))
    ]
    if np.isnan(bounds).any() or len(bounds) != len(columns):
        raise InputError(f"`{name}` must be one value for each column, and cannot be NaN.")
    return bounds


def _bound(column: Column, value: Any) -> list[tuple[float, float]]:
    if column.labels is not None and str(value) not in ("inf", "-inf"):
        raise InputError(
            f'"{column.name}" is text, so it has no bounds. Give those of the other columns by name, or '
            f"use a filter such as \"{column.name} == 'a'\"."
        )
    return (column if column.labels is None else Column(column.name)).exact(value).pairs()


def place(columns: Sequence[Column], name: str) -> int:
    """The position of the column with a name. Raises `InputError` if there is none."""
    names = [column.name for column in columns]
    if name not in names:
        raise InputError(f'The estimate has no column "{name}". {suggest(name, names)}')
    return names.index(name)


def marginal_places(columns: Sequence[Column], wanted: str | int | Sequence[str | int]) -> list[int]:
    """The positions of a marginal's columns, which are given by name or by position, each once."""
    keep = [
        each if isinstance(each, int) and 0 <= each < len(columns) else place(columns, str(each))
        for each in ([wanted] if isinstance(wanted, str | int) else wanted)
    ]
    if not 0 < len(keep) == len(set(keep)):
        raise InputError("A marginal takes one column or more, each once.")
    return keep


def conditioning_values(columns: Sequence[Column], values: Mapping[str, Any]) -> dict[int, float]:
    """The values that a conditional fixes, by their columns' positions and on those columns' scales."""
    at = {(j := place(columns, name)): number(columns[j], value) for name, value in values.items()}
    if not 0 < len(at) < len(columns):
        raise InputError("`conditional` takes values for some of an estimate's columns, and not for all.")
    return at


def number(column: Column, text: Any) -> float:
    """One value of a user's, on a column's numeric scale. Raises `InputError` if it is not of that type."""
    if np.ndim(text) or np.isnan(value := float(column.encode(text))):
        raise InputError(f'"{text}" is not a value of "{column.name}".')
    return value


def probabilities(p: Any) -> Floats:
    """One probability or several, checked to be from 0 to 1, as an array."""
    levels = np.asarray(p)
    if levels.dtype.kind not in "fiu" or not np.all((levels >= 0) & (levels <= 1)):
        raise InputError(f"A probability is a number from 0 to 1, such as 0.99, and not {p}.")
    return levels.astype(float)


def decoded(columns: Sequence[Column], at: Floats) -> np.ndarray:
    """Points of shape (m, columns) in the columns' own types. For one column the shape is (m,)."""
    each = [column.decode(x) for column, x in zip(columns, at.T, strict=True)]
    if len(each) == 1:
        return each[0]
    if all(x.dtype.kind in "fi" for x in each) and not any(column.origin for column in columns):
        return np.column_stack(each)
    return np.array([list(x) for x in each], dtype=object).reshape(len(each), -1).T


def scalar(value: Any) -> Any:
    """A NumPy number as a Python one. Times keep their NumPy type, which holds nanoseconds."""
    return value.item() if isinstance(value, np.generic) and value.dtype.kind in "fiu" else value


def one_probability(p: Any) -> float:
    """Exactly one probability, checked to be from 0 to 1."""
    if np.ndim(p):
        raise InputError(f"Give one probability here, and not {p}.")
    return float(probabilities(p))


def sample_size(n: Any) -> int:
    """The size of a sample, checked to be an integer that is not negative."""
    if not isinstance(n, int | np.integer) or n < 0:
        raise InputError(f"The size of a sample is a whole number that is not negative, not {n!r}.")
    return int(n)


def values_of(g: Callable[[np.ndarray], Any], columns: Sequence[Column], at: Floats) -> Floats:
    """A user's function of some points, which it is given in the columns' own types."""
    values = decoded(columns, at)
    # Powers of whole numbers far out in a tail would overflow.
    exact = values.dtype.kind not in "iu" or any(column.origin for column in columns)
    found = np.asarray(g(values if exact else values.astype(float)), dtype=float)
    if found.shape not in ((), (len(at),)):
        raise InputError(
            f"`g` must give one number for each of {len(at)} points, and gave shape {found.shape}."
        )
    return np.broadcast_to(found, len(at))
