"""What `compare` returns: how far apart two results are, whether that is beyond noise, where, and why."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

from scheffe.estimators.alignment import aligned
from scheffe.estimators.column import Column
from scheffe.estimators.errors import InputError
from scheffe.estimators.fit import Fit
from scheffe.estimators.labels import Label, label_names
from scheffe.pipeline.analysis.findings import Finding
from scheffe.pipeline.display.text import caption
from scheffe.storage.report import Document

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_SIDES = ("the first", "the second")


@dataclass(frozen=True)
class Move:
    """A range (lower, upper] whose probability differs. An open end is `None`, and with several columns an
    end is a list. For text, both ends are the label."""

    lower: Any
    upper: Any
    first: float
    second: float
    change: float
    """The second's probability less the first's."""
    words: str

    def __str__(self) -> str:
        return self.words


@dataclass(frozen=True)
class QuantileRatio:
    """The second's quantile over the first's, with a 95% interval. `None` is no ratio, or no limit."""

    column: str
    probability: float
    first: Any
    second: Any
    ratio: float | None
    low: float | None
    high: float | None
    crossed: int = 0
    """1 if it surely went from at most 0 to above, which passes any ratio; −1 for the other way; else 0."""


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What a comparison of single fits and one of profiles have in common."""

    findings: list[Finding] = field(default_factory=list)
    """The proven changes, the largest first. Each has a `kind`, a `size` and a description in `words`."""
    notes: list[str] = field(default_factory=list)
    """What was not compared, or was compared in another way, and why."""
    new_groups: list[Label] = field(default_factory=list)
    """The labels of the groups that only the second result has."""
    vanished_groups: list[Label] = field(default_factory=list)
    """The labels of those that only the first has. Both lists include groups too small to be a finding."""
    rows: tuple[float, float] = (0.0, 0.0)
    """The number of rows that each side read, usable or not. For a merge, the mean over its parts."""
    alarms: list[str] = field(default_factory=list)
    """The limits that are exceeded, in words. It is empty if `compare` was given none."""

    @property
    def differs(self) -> bool:
        """Whether any change is proven. For two samples of one law, the chance of that is at most 5%."""
        return bool(self.findings)

    @property
    def reasons(self) -> list[str]:
        """The findings in words."""
        return list(map(str, self.findings))

    @property
    def failed(self) -> bool:
        """Whether any limit is exceeded."""
        return bool(self.alarms)

    def _summary(self, groups: Sequence[Label] = ()) -> Document:
        found = {
            "differs": self.differs,
            "reasons": self.reasons,
            "findings": list(map(asdict, self.findings)),
        }
        found |= {name: own for name in ("notes", "alarms") if (own := getattr(self, name))}
        if groups or self.new_groups or self.vanished_groups:
            names = label_names([*groups, *self.new_groups, *self.vanished_groups])
            for key in ("new_groups", "vanished_groups"):
                found[key] = [names[label] for label in getattr(self, key)]
        return found


@dataclass(frozen=True)
class Comparison(Outcome):
    """What `compare` returns for two estimates. A `ProfileComparison` has one for each column.

    With groups, `comparison[label]` is that of one group, and `l1`, `noise`, `lower_bound`, `regions` and
    `quantiles` are those of the group that differs most surely.
    """

    l1: float = 2.0
    """The L1 distance between the two, from 0 to 2.

    It is that of the smoothed estimates or, if the counts prove more, that of the values as recorded. It is
    2 if there are no values to compare.
    """
    noise: float = 0.0
    """The L1 distance that two samples of these sizes from one law would show."""
    lower_bound: float = 0.0
    """A lower bound on the true L1 distance, with 95% confidence."""
    regions: list[Move] = field(default_factory=list)
    """Where probability moved: ranges from `lower` to `upper`, with their `first` and `second` shares."""
    quantiles: list[QuantileRatio] = field(default_factory=list)
    """Each watched quantile: its `first` and `second` value, and their `ratio` from `low` to `high`."""
    new_categories: list[str] = field(default_factory=list)
    """For text, the labels that only the second has, with too many rows for that to be chance."""
    vanished_categories: list[str] = field(default_factory=list)
    """For text, the labels that only the first has, with too many rows for that to be chance."""
    groups: dict[Label, "Comparison"] = field(default_factory=dict)
    """With groups, the comparison of each, by its label."""
    fits: tuple[Fit, ...] = field(default=(), repr=False, compare=False)
    scales: tuple[Column, ...] = field(default=(), repr=False, compare=False)
    """The columns on whose numeric scales the two densities are drawn."""

    def __getitem__(self, label: Label) -> "Comparison":
        return self.groups[label]

    def parts(self) -> Iterator[tuple[str | None, "Comparison"]]:
        """Yield (name, comparison) for each group or, with no groups, the one pair (`None`, this)."""
        names = label_names(self.groups)
        yield from ((names[label], own) for label, own in self.groups.items())
        if not self.groups:
            yield None, self

    def summary(self) -> Document:
        """The comparison as a dict of JSON values. It is what `scheffe compare --json` prints."""
        found = {name: getattr(self, name) for name in ("l1", "noise", "lower_bound")}
        found |= self._summary(list(self.groups))
        found |= {name: [asdict(each) for each in getattr(self, name)] for name in ("regions", "quantiles")}
        found |= {
            name: own for name in ("new_categories", "vanished_categories") if (own := getattr(self, name))
        }
        if "new_groups" in found:
            found["groups"] = {name: own.summary() for name, own in self.parts() if name is not None}
        return found

    def plot(self, ax: "Axes | Figure | None" = None, names: Sequence[str] = _SIDES) -> Any:
        """Draw the two densities, with the difference shaded. Of many groups, those that differ most surely.

        Parameters
        ----------
        ax
            The axes or the figure to draw on. By default, a new pyplot figure.
        names
            What the legend calls the two results.

        Raises
        ------
        InputError
            If the two have no numbers in common to draw. `scheffe.report` draws any comparison.
        """
        from scheffe.pipeline.display.figures import draw_difference

        parts = [(name, own) for name, own in self.parts() if own.fits]
        pairs = []
        if not parts:
            raise InputError(
                "The two results have no numbers in a common group and type, so there is nothing to draw. "
                "`report` draws any comparison."
            )
        scales = self.scales or parts[0][1].scales
        for name, own in sorted(parts, key=lambda pair: -pair[1].lower_bound):
            first, second = (aligned(fit, own.scales, scales) for fit in own.fits)
            title = f"L1 {own.l1:.2g}, at least {own.lower_bound:.2g}; noise {own.noise:.2g}"
            pairs.append((title if name is None else f"{caption(name, 30)}: {title}", first, second))
        return draw_difference(pairs, scales, ax, names)


@dataclass(frozen=True)
class PairChange:
    """Two columns whose dependence changed."""

    columns: tuple[str, str]
    l1: float
    """The L1 distance between the pair's table of ranks in the first result and in the second."""
    first: float | None
    second: float | None
    """Spearman's rank correlation on each side. Text has none."""
    words: str

    def __str__(self) -> str:
        return self.words


@dataclass(frozen=True)
class ProfileComparison(Outcome):
    """What `compare` returns for two profiles. `comparison[name]` is the `Comparison` of one column.

    Its `findings` are those of the groups, of every column, and of the pairs of columns.
    """

    columns: dict[str, Comparison]
    """The comparison of each column that either profile has, by name."""
    pairs: list[PairChange]
    """The pairs of columns whose dependence changed, the largest change first."""

    @property
    def changed(self) -> list[str]:
        """The columns with a proven change, the largest first."""
        return list(dict.fromkeys(each.column for each in self.findings if each.column is not None))

    @property
    def reasons(self) -> list[str]:
        """The findings in words, each after the name of its column."""
        return [str(each) if each.column is None else f"{each.column}: {each}" for each in self.findings]

    def __getitem__(self, name: str) -> Comparison:
        return self.columns[name]

    def summary(self) -> Document:
        """The comparison as a dict of JSON values. It is what `scheffe compare --json` prints."""
        return self._summary() | {
            "changed": self.changed,
            "pairs": [asdict(each) | {"columns": list(each.columns)} for each in self.pairs],
            "columns": {name: own.summary() for name, own in self.columns.items()},
        }

    def plot(self, ax: "Axes | Figure | None" = None, names: Sequence[str] = _SIDES) -> Any:
        """Draw the two densities of the column of numbers that changed most, as `Comparison.plot` does.

        `scheffe.report` draws all the columns.
        """
        ranked = (self.columns[name] for name in (*self.changed, *self.columns))
        return next((own for own in ranked if any(part.fits for _, part in own.parts())), Comparison()).plot(
            ax, names
        )


@dataclass(frozen=True)
class JointComparison(ProfileComparison):
    """What `compare` returns for two joint estimates: each column and pair, and the joint distance."""

    joint: Comparison

    @property
    def l1(self) -> float:
        """The L1 distance between the joint densities, by simulation.

        With groups, it, `noise` and `lower_bound` are those of the group that differs most surely.
        """
        return self.joint.l1

    @property
    def noise(self) -> float:
        """The L1 distance that the two estimates' own errors would show."""
        return self.joint.noise

    @property
    def lower_bound(self) -> float:
        """The most that any column's counts prove or, if that is more, `l1` less twice both stated errors."""
        return self.joint.lower_bound

    @property
    def groups(self) -> dict[Label, Comparison]:
        """With groups, the joint comparison of each, by its label."""
        return self.joint.groups

    def summary(self) -> Document:
        """What `scheffe compare --json` prints."""
        own = self.joint.summary()
        return super().summary() | {
            key: own[key] for key in ("l1", "noise", "lower_bound", "groups") if key in own
        }
