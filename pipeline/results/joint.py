"""The results for many columns, or for columns with text."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from scheffe.estimators.arrays import Floats
from scheffe.estimators.distribution import Box, intersection
from scheffe.estimators.errors import InputError
from scheffe.estimators.fit import Parameters
from scheffe.estimators.labels import Label
from scheffe.estimators.multivariate.basins import JointBasins
from scheffe.estimators.multivariate.law import DRAWS
from scheffe.pipeline.multivariate import answers, derived
from scheffe.pipeline.multivariate.answers import Simulated
from scheffe.pipeline.results.categories import Categories, CategoryGroups, categories_of
from scheffe.pipeline.results.estimate import Estimate, Groups, Interval
from scheffe.pipeline.values import (
    conditioning_values,
    decoded,
    marginal_places,
    points,
    sample_size,
    values_of,
)
from scheffe.storage.record import JointRecord, ProfileRecord
from scheffe.storage.sources.regions import boxes_of

_INTEGRAL_DRAWS = 2**22
"""The draws that the points share, where a marginal's density is an integral over the other columns."""
_POINT_DRAWS = 2**8, 2**13
"""The fewest and the most of those for each point."""
_FEWER_POINTS = 8
"""If the density needs such an integral, the entropy is a mean over this many times fewer points."""


def _narrowed(record: JointRecord, names: Sequence[str]) -> "Estimate | Groups | Categories | CategoryGroups":
    """The public result for some of a joint estimate's columns."""
    if len(names) > 1:
        own = record.of_columns(names)
        return JointGroups(own) if own.grouped else JointEstimate(own)
    if isinstance(part := record.part(names[0]), ProfileRecord):
        return categories_of(part)
    return Groups(part) if part.grouped else Estimate(part)


def _refused(name: str) -> NoReturn:
    raise InputError(
        f"`{name}` needs an estimate on a grid, which has at most 3 columns and no text. Take the `marginal` "
        "of one column, or fit fewer."
    )


class _Joint:
    """What `JointEstimate` and `JointGroups` have in common."""

    record: JointRecord

    @property
    def methods(self) -> dict[str, Any]:
        """Always empty, since `methods` needs a grid."""
        return {}

    def refit(self, method: str = "auto", **settings: object) -> NoReturn:
        """Raises `InputError`: a joint estimate keeps no counts to fit again."""
        _refused("refit")

    def _names(self, column: str | int | Sequence[str | int]) -> list[str]:
        columns = self.record.columns
        return [columns[j].name for j in marginal_places(columns, column)]


class JointEstimate(_Joint, Estimate):  # type: ignore[misc]
    """The `Estimate` of 4 to 20 columns, or of two or more of which some are text.

    Points are a frame, a dict of columns, or an array of shape (m, columns). A probability or a mean that
    is found by simulation is a float with a `standard_error`.

    >>> import numpy as np, scheffe
    >>> rng = np.random.default_rng(0)
    >>> web = rng.random(2000) < 0.3
    >>> table = {"channel": np.where(web, "web", "shop"), "amount": rng.normal(50 + 20 * web, 5)}
    >>> orders = scheffe.fit(table, ["channel", "amount"])
    >>> share = orders.probability(lower={"amount": 60}, where="channel == 'web'")
    >>> round(share, 1), share.standard_error < 0.001, round(orders.conditional(channel="web").mean(), -1)
    (0.3, True, 70.0)
    """

    def __init__(self, record: JointRecord) -> None:
        self.record, self._joint = record, record.joint[None]

    @property
    def density(self) -> NoReturn:
        """Raises `InputError`: a joint estimate has no grid."""
        _refused("density")

    @property
    def chosen(self) -> str:
        return self._joint.chosen

    @property
    def parameters(self) -> Parameters:
        return {}

    @property
    def shape(self) -> None:
        return None

    @property
    def notes(self) -> tuple[str, ...]:
        return self._joint.notes

    @property
    def l1_error(self) -> float:
        return self._joint.error

    @property
    def effective_rows(self) -> float:
        return self._joint.effective_rows

    def logpdf(self, x: ArrayLike) -> Any:
        """The log of the density of a point's numbers times the probability of its labels and atoms.

        For a marginal, it is an integral over the other columns, found by simulation.
        """

        def logs(at: Floats) -> Floats:
            draws = int(np.clip(_INTEGRAL_DRAWS // max(len(at), 1), *_POINT_DRAWS))
            return self._joint.law.logpdf(at.T, draws)

        return self._at(logs, x)

    def pdf(self, x: ArrayLike) -> Any:
        """The exponential of `logpdf`."""
        logs = self.logpdf(x)
        return np.exp(logs) if np.ndim(logs) else float(np.exp(logs))

    def cdf(self, x: ArrayLike) -> Any:
        """P(every column ≤ x), if none is text."""
        return self._orthants(x, lambda at: Box(np.full(len(at), -np.inf), at))

    def sf(self, x: ArrayLike) -> Any:
        """P(every column > x), if none is text."""
        return self._orthants(x, lambda at: Box(at, np.full(len(at), np.inf)))

    def _orthants(self, x: ArrayLike, box: Callable[[Floats], Box]) -> Any:
        if any(column.labels for column in self.record.columns):
            raise InputError(
                "Text has no order. Use `probability`, with bounds by name and a `where` filter."
            )
        at, shape = points(self.record.columns, x)
        found = [
            np.nan if np.isnan(own).any() else answers.probability(self._joint, [box(own)]) for own in at
        ]
        return np.reshape(found, shape) if shape else found[0]

    def probability(
        self, lower: Any = None, upper: Any = None, where: str | Sequence[str] = (), draws: int = DRAWS
    ) -> Simulated:
        """The probability that lower < X ≤ upper and that the row passes the filters in `where`.

        A filter is text such as "channel == 'web'". The answer's `standard_error` falls as 1/√`draws`.
        """
        filters = boxes_of([where] if isinstance(where, str) else where, self.record.columns)
        boxes = intersection([Box(*self._box(lower, upper))], filters)
        return answers.probability(self._joint, boxes, max(sample_size(draws), 1))

    def probability_interval(
        self, lower: Any = None, upper: Any = None, where: str | Sequence[str] = ()
    ) -> Interval:
        """A 95% interval that allows for the simulation and for the estimate's stated error."""
        return Interval(answers.interval(self._joint, self.probability(lower, upper, where)))

    def sample(self, n: int, seed: int | np.random.Generator | None = None) -> np.ndarray:
        """Random draws, of shape (n, columns). With text or times, they are objects."""
        return decoded(
            self.record.columns, self._joint.law.sample(sample_size(n), np.random.default_rng(seed)).T
        )

    def _of_numbers(self, figure: Callable[[Estimate], Any]) -> np.ndarray:
        each = [
            np.nan if own.labels else figure(Estimate(self.record.column(own.name)))
            for own in self.record.columns
        ]
        return np.array(each, dtype=float if all(isinstance(own, float | int) for own in each) else object)

    def mean(self) -> Any:
        """Each column's mean. Text has NaN."""
        return self._of_numbers(Estimate.mean)

    def var(self) -> Any:
        """Each column's variance. Text has NaN."""
        return self._of_numbers(Estimate.var)

    def expect(self, g: Callable[[np.ndarray], ArrayLike], draws: int = DRAWS) -> Simulated:
        """The mean of g(X) over `draws` draws. `g` takes an array of points, as `sample` gives them."""
        return answers.expectation(
            self._joint, lambda at: values_of(g, self.record.columns, at.T), max(sample_size(draws), 1)
        )

    def entropy(self) -> Simulated:
        """−∫f log f, in nats. A label or an atom counts as in a discrete law."""
        law = self._joint.law
        draws = DRAWS // _FEWER_POINTS if law.integrates else DRAWS
        return answers.expectation(self._joint, lambda at: -law.log_density(at, _POINT_DRAWS[0]), draws)

    def correlation(self, kind: str = "pearson") -> Any:
        """The correlation of each pair of columns that are not text, from 2^18 draws: good to 0.002."""
        return answers.correlation(self._joint, kind)

    def mutual_information(self) -> Any:
        """The mutual information of each pair of columns, in nats, from 2^18 draws in 48 cells a column."""
        return answers.mutual_information(self._joint)

    @cached_property
    def _basins(self) -> JointBasins:
        return JointBasins.of_law(self._joint.law, self._joint.error)

    def modes(self) -> np.ndarray:
        """The peaks that stand out from the estimate's error, the highest first, as found by simulation."""
        return decoded(self.record.columns, self._basins.modes.T)

    def functional(self, name: str) -> NoReturn:
        """Raises `InputError`: it needs an estimate on a grid."""
        _refused("functional")

    def region(self, p: float) -> NoReturn:
        """Raises `InputError`: it needs an estimate on a grid."""
        _refused("region")

    def marginal(self, column: str | int | Sequence[str | int]) -> Any:
        """The estimate of some columns. One column gives its own `Estimate` or, for text, `Categories`."""
        return _narrowed(self.record, self._names(column))

    def given(self, *conditions: str) -> "JointEstimate":
        """The estimate for the rows that pass some filters, written as for `where`."""
        return JointEstimate(derived.given(self.record, conditions))

    def conditional(self, **values: Any) -> Any:
        """The estimate of the other columns where the named ones have these values."""
        own = derived.conditional(self.record, conditioning_values(self.record.columns, values))
        return JointEstimate(own) if len(own.columns) > 1 else _narrowed(own, [own.columns[0].name])


class JointGroups(_Joint, Groups):  # type: ignore[misc]
    """A `JointEstimate` for each group that has a usable row."""

    def __init__(self, record: JointRecord) -> None:
        self.record = record

    def marginal(self, column: str | int | Sequence[str | int]) -> Any:
        """Each group's estimate of some columns."""
        return _narrowed(self.record, self._names(column))

    def __getitem__(self, label: Label) -> JointEstimate:
        if label not in self:
            raise KeyError(label)
        return JointEstimate(self.record.group(label))

    def __contains__(self, label: object) -> bool:
        return label in self.record.joint

    def __iter__(self) -> Iterator[Label]:
        return iter(self.record.joint)

    def __len__(self) -> int:
        return len(self.record.joint)
