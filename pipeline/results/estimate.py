"""The results that users hold. Methods that plot, save or fit import their libraries only when called."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from scheffe.estimators import features, functionals
from scheffe.estimators.density import Density
from scheffe.estimators.distribution import Distribution
from scheffe.estimators.errors import EvidenceWarning, InputError
from scheffe.estimators.fit import Parameters
from scheffe.estimators.labels import Label
from scheffe.pipeline import answers, derived, pairs
from scheffe.pipeline.display import summary
from scheffe.pipeline.results.region import Region
from scheffe.pipeline.results.result import Result
from scheffe.pipeline.values import (
    conditioning_values,
    decoded,
    marginal_places,
    one_probability,
    per_column,
    points,
    probabilities,
    sample_size,
    scalar,
    values_of,
)
from scheffe.storage.record import Record, skipped_in
from scheffe.storage.report import Document
from scheffe.storage.sources.keys import key_names


class Interval(tuple[Any, Any]):
    """A 95% confidence interval, as a tuple (low, high) that also has a `note`."""

    note: str | None = None
    """A caution, if the answer is extrapolated, is rejected by the rows, or rests on few of them."""


class Stored(Result[Record]):
    """What an estimate and a set of groups have in common."""

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the estimated columns, in order."""
        return tuple(column.name for column in self.record.columns)

    @property
    def method(self) -> str:
        """The name of the method that was asked for, such as "auto"."""
        return self.record.method

    @property
    def methods(self) -> dict[str, Self]:
        """If `fit` was given `methods`, each one's result by name, the winner first. Otherwise empty."""
        return {name: type(self)(record) for name, record in self.record.methods.items()}

    def refit(self, method: str = "auto", **settings: object) -> Self:
        """Run another method on the stored counts, with no rows read.

        Parameters
        ----------
        method
            "auto" or a named method, as for `fit`.
        **settings
            The method's own settings, such as `bins` or `bandwidth`.

        Returns
        -------
        Estimate or Groups
            A new result of the same rows. This one is not changed.
        """
        from scheffe.pipeline import stages
        from scheffe.pipeline.settings import MethodSettings, checked

        return type(self)(stages.refit(self.record, checked(MethodSettings, {"method": method, **settings})))


class Estimate(Stored):
    """The estimated distribution of one or more columns, as `fit` returns it.

    Values go in and come out in the column's own type. For one column, `x` is a value or an array of them.
    For several, it is an array of shape (m, columns), or a frame or a dict that has the columns by name.

    An *atom* is a single value that has a probability of its own, such as an amount of exactly 0. An answer
    that is extrapolated past the last row comes with an `EvidenceWarning`.

    Examples
    --------
    >>> import numpy as np, scheffe
    >>> dice = scheffe.fit(np.repeat([1, 2, 3, 4, 5, 6], 500))
    >>> dice.rows, round(dice.cdf(3), 6), dice.quantile(0.4)
    (3000, 0.5, 3)
    """

    def __init__(self, record: Record) -> None:
        super().__init__(record)
        self._fit = record.fits[None]
        self._law: Distribution = self._fit.density

    @property
    def density(self) -> Density:
        """The underlying grid and the probability of each of its cells, on the columns' numeric scales."""
        return self._fit.density

    @property
    def chosen(self) -> str:
        """The winning estimator and its settings, in words."""
        return self._fit.chosen

    @property
    def parameters(self) -> Parameters:
        """A named method's settings as they were used, such as its bandwidth or its family's parameters."""
        return dict(self._fit.parameters)

    @property
    def shape(self) -> Document | None:
        """The check of a decreasing shape, or `None` if no shape was assumed.

        It is a dict of the rows' `distance` from that shape, the distance that `noise` alone would give,
        whether it is `flagged`, and for one column the value that the density is `decreasing_from`.
        """
        return summary.shape_of(self.record.columns, self._fit)

    @property
    def notes(self) -> tuple[str, ...]:
        """Cautions about the estimate, as sentences."""
        return self._fit.notes

    @property
    def l1_error(self) -> float:
        """The estimated ∫|estimate − truth|, from 0 to 2. No probability is off by more than half of it."""
        return self._fit.error

    @property
    def effective_rows(self) -> float:
        """The number of independent rows of equal weight that would give the same precision."""
        return self.record.effective_rows(None)

    @property
    def atoms(self) -> dict[Any, float]:
        """For one column: the values that have a probability of their own, each with that probability."""
        self._one_column("atoms")
        atoms = self._law.atoms()
        values = self.record.columns[0].decode(np.array(list(atoms), dtype=float))
        return dict(zip(map(scalar, values), atoms.values(), strict=True))

    def pdf(self, x: ArrayLike) -> Any:
        """The density at each point, without the atoms. For times it is per second, and for dates per day."""
        return self._at(self._law.pdf, x)

    def logpdf(self, x: ArrayLike) -> Any:
        """The log of the density at each point or, at an atom, the log of its probability."""
        return self._at(self.density.logpdf, x)

    def cdf(self, x: ArrayLike) -> Any:
        """The distribution function at each point: P(every column ≤ x)."""
        return self._at(self._law.cdf, x, lambda at: (np.full_like(at, -np.inf), at))

    def sf(self, x: ArrayLike) -> Any:
        """The survival function at each point: P(every column > x)."""
        return self._at(self._law.sf, x, lambda at: (at, np.full_like(at, np.inf)))

    def probability(self, lower: Any = None, upper: Any = None) -> float:
        """The probability of a range or a box: P(lower < X ≤ upper).

        Parameters
        ----------
        lower, upper
            One value, a value for each column, or a mapping from column to value. `None` is no bound.
        """
        share = self._law.probability(*(box := self._box(lower, upper)))
        _warn(answers.EXTRAPOLATED if share and answers.past_the_rows(self.record, *box) else None)
        return share

    def quantile(self, p: ArrayLike) -> Any:
        """For one column: the least x with P(X ≤ x) ≥ p. `p` is a probability, or an array of them."""
        self._one_column("quantile")
        levels = probabilities(p)
        x = self._law.quantile(levels.ravel())
        _warn(self._extrapolated(x))
        x = self.record.columns[0].decode(x)
        return x.reshape(levels.shape) if levels.ndim else scalar(x[0])

    def shortfall(self, p: float) -> Any:
        """For one column: the expected shortfall, which is the mean of the values above the p-quantile.

        It is infinite if the tail is too heavy to have a mean.
        """
        self._one_column("shortfall")
        x = answers.shortfall_value(self.record, one_probability(p))
        _warn(self._extrapolated(np.array([x])))
        return self._value(x)

    def layer(self, lower: Any, upper: Any = None) -> float:
        """For one column: the mean payment of a layer of insurance, E min((X − lower)₊, upper − lower).

        With no `upper`, the layer has no limit. For times the answer is in seconds.
        """
        self._one_column("layer")
        box = self._box(lower, upper)
        paid = answers.layer_value(self.record, box[0][0], box[1][0])
        _warn(answers.EXTRAPOLATED if paid and answers.past_the_rows(self.record, *box) else None)
        return float(paid)

    def probability_interval(self, lower: Any = None, upper: Any = None) -> Interval:
        """A 95% confidence interval (low, high) for `probability`, from the counts of the rows.

        As with the other intervals, its `note` says if the answer is extrapolated, is rejected by the rows,
        or rests on few of them.
        """
        return _interval(answers.probability(self.record, *self._box(lower, upper)), float)

    def quantile_interval(self, p: float) -> Interval:
        """A 95% confidence interval for `quantile`. An end is infinite if no row and no tail bounds it."""
        self._one_column("quantile_interval")
        return _interval(answers.quantile(self.record, one_probability(p)), self._value)

    def shortfall_interval(self, p: float) -> Interval:
        """A 95% confidence interval for `shortfall`."""
        self._one_column("shortfall_interval")
        return _interval(answers.shortfall(self.record, one_probability(p)), self._value)

    def layer_interval(self, lower: Any, upper: Any = None) -> Interval:
        """A 95% confidence interval for `layer`."""
        self._one_column("layer_interval")
        (start,), (end,) = self._box(lower, upper)
        return _interval(answers.layer(self.record, start, end), float)

    def sample(self, n: int, seed: int | np.random.Generator | None = None) -> np.ndarray:
        """Draw `n` random points, as an array of shape (n,) or (n, columns).

        `seed` is an integer or a NumPy generator. For a table or a Parquet file, use `scheffe.sample`.
        """
        return decoded(self.record.columns, self._law.sample(sample_size(n), np.random.default_rng(seed)))

    def mean(self) -> Any:
        """The mean of the column, or an array of each column's.

        It is that of the rows themselves or, if some are censored or truncated, that of the estimate.
        """
        return scalar(decoded(self.record.columns, self.record.mean(None)[None])[0])

    def var(self) -> Any:
        """The variance of the column, or an array of each column's.

        Like `mean`, it is that of the rows. It divides by n, not n − 1. For times it is in seconds².
        """
        variances = self.record.variance(None)
        return variances if len(variances) > 1 else float(variances[0])

    def std(self) -> Any:
        """The standard deviation: the square root of `var`."""
        return self.var() ** 0.5

    def expect(self, g: Callable[[np.ndarray], ArrayLike]) -> float:
        """The mean of g(X) under the estimate, including its tails.

        `g` takes an array of points, as `pdf` does, and returns a number for each.
        """
        return functionals.expectation(self.density, partial(values_of, g, self.record.columns))

    def functional(self, name: str) -> float:
        """An integral of the density f, without atoms: ∫f² for "square", or ∫f′²/f for "fisher"."""
        return functionals.functional(self.density, name)

    def correlation(self, kind: str = "pearson") -> Any:
        """The correlation of two columns or, for more, the matrix of each pair's.

        `kind` is "pearson", "spearman" or "kendall".
        """
        return pairs.correlation(self.record, kind)

    def mutual_information(self) -> Any:
        """The mutual information of two columns, in nats or, for more, the matrix of each pair's."""
        return pairs.mutual_information(self.record)

    def marginal(self, column: str | int | Sequence[str | int]) -> "Estimate":
        """The estimate of one column or of a list of them, each given by its name or its position."""
        return Estimate(derived.marginal(self.record, marginal_places(self.record.columns, column)))

    def conditional(self, **values: Any) -> "Estimate":
        """The estimate of the other columns where some have given values, as in `conditional(hour=8)`."""
        return Estimate(derived.conditional(self.record, conditioning_values(self.record.columns, values)))

    def modes(self) -> np.ndarray:
        """The places of the peaks that stand out from noise, the highest first. Atoms are not peaks."""
        return decoded(self.record.columns, features.modes(self.density, self._fit.noise, self.rows))

    def entropy(self) -> float:
        """The entropy −∫f log f, in nats. An atom counts as it does in a discrete law."""
        return features.entropy(self.density)

    def region(self, p: float) -> Region:
        """The smallest set that has probability `p`, which is where the density is highest.

        Returns
        -------
        Region
            A sequence of (lower, upper) pairs: intervals for one column, and the corners of boxes for
            several. It has a `volume`, a `probability`, the least density as `level`, and `contains(x)`.
        """
        return Region(self.density, self.record.columns, one_probability(p))

    def given(self, *conditions: str) -> "Estimate":
        """The estimate for the rows that pass filters such as "0 < loss <= 1e5", written as for `where`."""
        return Estimate(derived.given(self.record, conditions))

    def __repr__(self) -> str:
        notes = "".join(f". {note[:-1]}" for note in self.notes)
        return (
            f"<Estimate of {', '.join(self.columns)} from {self.rows:,} rows: "
            f"{self.chosen}; L1 error about {self.l1_error:.2g}{notes}>"
        )

    def _box(self, lower: Any, upper: Any) -> tuple[np.ndarray, np.ndarray]:
        """Users' bounds as the two corners of a box, on the columns' scales."""
        columns = self.record.columns
        return (
            np.array(per_column(columns, lower, "lower", -np.inf)),
            np.array(per_column(columns, upper, "upper", np.inf)),
        )

    def _at(self, function: Any, x: ArrayLike, box: Any = None) -> Any:
        """A function of the law at users' points, in the points' shape, with NaN for a missing point.

        If the function gives probabilities of sets, `box` gives their corners, to warn of extrapolation.
        """
        at, shape = points(self.record.columns, x)
        unknown = np.asarray(np.isnan(at).any(axis=1))
        found = np.where(unknown, np.nan, function(np.where(unknown[:, None], 0.0, at)))
        if box is not None and np.any((found > 0) & answers.past_the_rows(self.record, *box(at))):
            _warn(answers.EXTRAPOLATED, depth=1)
        return found.reshape(shape) if shape else float(found[0])

    def _extrapolated(self, x: np.ndarray) -> str | None:
        return answers.EXTRAPOLATED if answers.outside_the_rows(self.record, x) else None

    def _value(self, x: float) -> Any:
        return scalar(self.record.columns[0].decode([x])[0]) if np.isfinite(x) else x

    def _one_column(self, name: str) -> None:
        if len(self.columns) > 1:
            raise InputError(
                f"`{name}` is for one column, and the estimate has {len(self.columns)}. "
                f'Take `marginal("{self.columns[0]}")` first, or pass --column on the command line.'
            )


def _warn(doubt: str | None, depth: int = 0) -> None:
    if doubt:
        warnings.warn(f"Take care with this answer: {doubt}.", EvidenceWarning, stacklevel=3 + depth)


def _interval(found: answers.Judged, decode: Callable[[float], Any]) -> Interval:
    _warn(found.doubt, depth=1)
    interval = Interval((decode(found.low), decode(found.high)))
    interval.note = found.note
    return interval


class Groups(Stored, Mapping[Label, Estimate]):
    """A mapping from each group's label to its `Estimate`, as `fit` returns it with `by`.

    It has the groups with a usable row. With several keys a label is a tuple, and `None` stands for null.
    """

    @property
    def by(self) -> str | tuple[str, ...]:
        """The name of the key that the rows are grouped by, or a tuple of names in a label's order."""
        return key_names(self.record.provenance.by) or ()

    @property
    def empty(self) -> dict[Label, dict[str, int]]:
        """The groups with no usable row, each with the number of rows that were left out, by reason."""
        return {
            label: skipped_in(self.record, label) for label in self.record.tally.labels if label not in self
        }

    def marginal(self, column: str | int) -> "Groups":
        """Each group's estimate of one column, given by its name or its position."""
        return Groups(derived.marginal(self.record, marginal_places(self.record.columns, [column])))

    def __getitem__(self, label: Label) -> Estimate:
        return Estimate(derived.group(self.record, label))

    def __contains__(self, label: object) -> bool:
        return label in self.record.fits

    def __iter__(self) -> Iterator[Label]:
        return iter(self.record.fits)

    def __len__(self) -> int:
        return len(self.record.fits)

    def __repr__(self) -> str:
        columns, keys = ", ".join(self.columns), ", ".join(key.name for key in self.record.provenance.by)
        return f"<Groups: {columns} for {len(self):,} groups of {keys}, from {self.rows:,} rows>"
