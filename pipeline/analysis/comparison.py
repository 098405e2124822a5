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
    """The proven changes, the largest first."""
    notes: list[str] = field(default_factory=list)
    """What was not compared, or was compared in another way, and why."""
    new_groups: list[Label] = field(default_factory=list)
    vanished_groups: list[Label] = field(default_factory=list)
    """All that one side lacks. Those that are too small to prove a change are in no finding."""
    rows: tuple[float, float] = (0.0, 0.0)
    """The rows that each side read, usable or not. For a merge, the mean of its parts'."""
    alarms: list[str] = field(default_factory=list)
    """If there were limits, those that are passed, in words."""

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
        """Whether a limit is passed."""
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
    """Of two estimates, or of one column of two profiles. With groups, the first five fields are those of the
    group that differs most surely."""

    l1: float = 2.0
    """Between the smoothed estimates or, if the counts prove more, between the values as recorded. It is 2 if
    there are no values to set side by side."""
    noise: float = 0.0
    """What two samples of these sizes from one law would show."""
    lower_bound: float = 0.0
    """On the true L1 distance, with 95% confidence."""
    regions: list[Move] = field(default_factory=list)
    quantiles: list[QuantileRatio] = field(default_factory=list)
    new_categories: list[str] = field(default_factory=list)
    vanished_categories: list[str] = field(default_factory=list)
    """For text, those that one side surely lacks, and has too many rows to lack by chance."""
    groups: dict[Label, "Comparison"] = field(default_factory=dict)
    fits: tuple[Fit, ...] = field(default=(), repr=False, compare=False)
    scales: tuple[Column, ...] = field(default=(), repr=False, compare=False)
    """Those that both fits are on."""

    def __getitem__(self, label: Label) -> "Comparison":
        return self.groups[label]

    def parts(self) -> Iterator[tuple[str | None, "Comparison"]]:
        """Each group's comparison with its name or, with no groups, this one with none."""
        names = label_names(self.groups)
        yield from ((names[label], own) for label, own in self.groups.items())
        if not self.groups:
            yield None, self

    def summary(self) -> Document:
        """What `scheffe compare --json` prints."""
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
        """The two densities, with the difference shaded. Of many groups, those that differ most surely."""
        from scheffe.pipeline.display.figures import draw_difference

        parts, pairs = [(name, own) for name, own in self.parts() if own.fits], []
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
    """Between their two tables of ranks."""
    first: float | None
    second: float | None
    """Spearman's rank correlation on each side. Text has none."""
    words: str

    def __str__(self) -> str:
        return self.words


@dataclass(frozen=True)
class ProfileComparison(Outcome):
    """Of two profiles. Its `findings` are those of the groups, of every column, and of the pairs."""

    columns: dict[str, Comparison]
    """Each column that either profile has."""
    pairs: list[PairChange]
    """The largest change first."""

    @property
    def changed(self) -> list[str]:
        """The columns with a proven change, the largest first."""
        return list(dict.fromkeys(each.column for each in self.findings if each.column is not None))

    @property
    def reasons(self) -> list[str]:
        return [str(each) if each.column is None else f"{each.column}: {each}" for each in self.findings]

    def __getitem__(self, name: str) -> Comparison:
        return self.columns[name]

    def summary(self) -> Document:
        """What `scheffe compare --json` prints."""
        return self._summary() | {
            "changed": self.changed,
            "pairs": [asdict(each) | {"columns": list(each.columns)} for each in self.pairs],
            "columns": {name: own.summary() for name, own in self.columns.items()},
        }

    def plot(self, ax: "Axes | Figure | None" = None, names: Sequence[str] = _SIDES) -> Any:
        """The two densities of the column of numbers that changed most. `report` draws them all."""
        ranked = (self.columns[name] for name in (*self.changed, *self.columns))
        return next((own for own in ranked if any(part.fits for _, part in own.parts())), Comparison()).plot(
            ax, names
        )


@dataclass(frozen=True)
class JointComparison(ProfileComparison):
    """Of two estimates of many columns. Beside each column and pair, it has the distance of the joint
    densities."""

    joint: Comparison

    @property
    def l1(self) -> float:
        """By simulation. With groups, it and the next two are those of the group that differs most surely."""
        return self.joint.l1

    @property
    def noise(self) -> float:
        """What the two estimates' own errors would show."""
        return self.joint.noise

    @property
    def lower_bound(self) -> float:
        """The most that any column's counts prove or, if that is more, `l1` less twice both stated errors."""
        return self.joint.lower_bound

    @property
    def groups(self) -> dict[Label, Comparison]:
        return self.joint.groups

    def summary(self) -> Document:
        """What `scheffe compare --json` prints."""
        own = self.joint.summary()
        return super().summary() | {
            key: own[key] for key in ("l1", "noise", "lower_bound", "groups") if key in own
        }
