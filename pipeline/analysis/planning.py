"""How many rows an error needs: by theorem for a class of densities, and by measurement for an estimate."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from math import ceil, inf
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from scheffe.estimators import bounds
from scheffe.estimators.bounds import Bound
from scheffe.estimators.counting.thinning import split_rows
from scheffe.estimators.errors import InputError, suggest
from scheffe.estimators.labels import Label
from scheffe.estimators.methods.catalogue import METHODS
from scheffe.pipeline.results.load import record_of
from scheffe.pipeline.settings import MethodSettings, Strict, checked
from scheffe.storage.record import Record
from scheffe.storage.report import Document

CLASSES = {
    "decreasing": ("peak", "upper", "columns"),
    "lipschitz": ("slope", "upper"),
    "holder": ("smoothness", "constant", "upper"),
    "mixture": ("components",),
    "bounded": (),
    "smooth": (),
    "normal-mixture": (),
}
"""Each class of densities, and the settings that describe it."""

_Size = Annotated[float, Field(ge=1e-15, le=1e15)]
_SHARES = (1 / 4, 1 / 16)
"""The shares of the rows that an estimate is fitted to again, to measure how its error falls."""
_LEAST_THINNED = 50
"""The rate is measured only if the smallest share has this many rows."""
_LEAST_RATE = 0.05
"""An error that falls more slowly than rows to minus this power counts as never halving."""


class _Question(Strict):
    rows: float | None = Field(None, ge=1, le=1e30)
    error: float | None = Field(None, ge=1e-9, lt=2)
    peak: _Size | None = None
    slope: _Size | None = None
    smoothness: float | None = Field(None, ge=0.1, le=10)
    constant: _Size | None = None
    upper: _Size = 1
    columns: int = Field(1, ge=1, le=16)
    components: int | None = Field(None, ge=2, le=10**15)

    @model_validator(mode="after")
    def _one(self) -> Self:
        if (self.rows is None) == (self.error is None):
            raise ValueError(
                "Give `rows` for the error that they allow, or `error` for the rows that it needs."
            )
        return self


@dataclass(frozen=True)
class Plan:
    """The minimax risk of a class at some `rows`, or the rows that an `error` needs. `None` is not known."""

    densities: str
    rows: int | None
    error: float | None
    lower_bound: float | None = None
    """Every estimator has at least this risk on some density of the class."""
    upper_bound: float | None = None
    """Some estimator has at most this risk on all of them."""
    rows_necessary: int | None = None
    rows_sufficient: int | None = None
    rate: float | None = None
    """The power of the rows at which the risk falls, such as −1/3. It is 0 if the risk does not fall."""
    order: float | None = None
    """Where only the rate is known: the risk or the rows, up to a constant."""
    notes: tuple[str, ...] = ()

    def plain(self) -> Document:
        """The fields as JSON values."""
        return asdict(self)

    def facts(self) -> list[tuple[str, str]]:
        """The known figures as (name, text) pairs, for a table."""
        named = {
            "rows": self.rows,
            "L1 error": self.error,
            "risk is at least": self.lower_bound,
            "risk is at most": self.upper_bound,
            "rows necessary": self.rows_necessary,
            "rows sufficient": self.rows_sufficient,
            f"{'rows' if self.rows is None else 'risk'}, up to a constant": self.order,
            "rate": self.rate,
        }
        figures = [(name, _text(value)) for name, value in named.items() if value is not None]
        return [("class", self.densities), *figures, *(("note", note) for note in self.notes)]


@dataclass(frozen=True)
class Halving:
    """The rows that would halve an estimate's error, if it went on falling as rows^rate."""

    rows: int
    l1_error: float
    rate: float
    rows_needed: int | None
    """`None` if more rows would not halve it."""
    basis: str

    def plain(self) -> Document:
        """The fields as JSON values."""
        return asdict(self)

    def facts(self) -> list[tuple[str, str]]:
        """The figures as (name, text) pairs, for a table."""
        needed = (
            "no number, since the error hardly falls with the rows. Try another method, or other settings"
        )
        if self.rows_needed is not None:
            needed = (
                f"about {_text(self.rows_needed)}, which is {self.rows_needed / self.rows:.2g} times as many"
            )
        return [
            ("rows", f"{self.rows:,}"),
            ("L1 error", f"about {self.l1_error:.2g}"),
            ("rows to halve it", needed),
            ("rate", f"{self.rate:.2f}, {self.basis}"),
        ]


def _text(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) and value < 10**15 else f"{value:.3g}"


def plan(subject: Any, **settings: Any) -> Any:
    """Say how many rows an error needs: by theorem for a class of densities, or by measuring an estimate.

    Parameters
    ----------
    subject
        An estimate or its store; or the name of a class: "decreasing", "lipschitz", "holder", "mixture",
        "bounded", "smooth" or "normal-mixture".
    **settings
        For a class only. Give `rows` for the error that they allow, or `error` for the rows that it needs.
        "decreasing" is described by `peak` and `columns`, "lipschitz" by `slope`, and "holder" by
        `smoothness` and `constant`. Those three are on [0, `upper`], by default [0, 1], in each column.
        "mixture" is described by `components`.

    Returns
    -------
    Plan or Halving or dict
        For a class, a `Plan`: a `lower_bound` and an `upper_bound` on the minimax risk, or `rows_necessary`
        and `rows_sufficient`, with `None` for what is not known. For an estimate, a `Halving`, whose
        `rows_needed` would halve its error. With groups, a mapping from label to `Halving`.

    Examples
    --------
    >>> import scheffe
    >>> found = scheffe.plan("decreasing", peak=20, rows=1e6)
    >>> round(found.lower_bound, 4), round(found.upper_bound, 4)
    (0.0028, 0.0275)
    """
    if settings or (isinstance(subject, str) and subject in CLASSES):
        return plan_class(subject, settings)
    record = record_of(subject, "plan", "It also takes the name of a class of densities.")
    return halvings(record) if record.grouped else halvings(record)[None]


def plan_class(name: Any, settings: Document) -> Plan:
    """The `Plan` for a named class of densities. Raises `InputError` for settings that do not fit it."""
    if not isinstance(name, str):
        raise InputError("Those settings are for a class of densities. An estimate's plan takes none.")
    if name not in CLASSES:
        raise InputError(f'There is no class "{name}". {suggest(name, CLASSES)}')
    asked = checked(_Question, settings)
    if foreign := sorted(asked.model_fields_set - {"rows", "error", *CLASSES[name]}):
        takers = " and ".join(each for each, own in CLASSES.items() if foreign[0] in own)
        raise InputError(f"The class `{name}` does not take `{foreign[0]}`, which is for {takers}.")
    d, start = asked.columns, Plan("", None if asked.rows is None else int(asked.rows), asked.error)
    box = f"[0, {asked.upper:g}]" + (f"^{d}" if d > 1 else "")
    if name == "decreasing" and asked.peak is not None:
        if (bound := asked.peak * asked.upper**d) < 1 - 1e-9:
            raise InputError(
                f"No density on {box} stays under `peak` = {asked.peak:g}. "
                f"It must be at least {asked.upper**-d:.6g}."
            )
        words = f"decreasing densities on {box} that are at most {asked.peak:g} (B = {bound:.6g})"
        if d == 1:
            return _between(
                replace(start, densities=words, rate=-1 / 3),
                *bounds.decreasing_bounds(bound),
                "its theorem needs log(1 + B) ≥ 3, or B ≥ 19.09",
            )
        rate = bounds.block_decreasing_rate(bound, d)
        order = rate.at(asked.rows or 1) if asked.error is None else float(rate.rows_for(asked.error))
        note = f"{rate.source} give the rate (log(1 + B)^d/n)^(1/(d+2)) both ways, and no constants."
        return replace(start, densities=f"block-{words}", rate=-1 / (d + 2), order=order, notes=(note,))
    if name == "lipschitz":
        if asked.slope is None or not 4 <= asked.slope * asked.upper**2 <= 1e15:
            raise InputError(
                f"The class `lipschitz` needs a `slope` from {4 / asked.upper**2:.6g} to "
                f"{1e15 / asked.upper**2:.6g}. With less, no density that is 0 off {box} has mass 1."
            )
        words = f"densities that are 0 off {box} and change by at most {asked.slope:g} per unit"
        both = bounds.lipschitz_bounds(asked.slope * asked.upper**2)
        return _between(replace(start, densities=words, rate=-1 / 3), *both)
    if name == "holder":
        return _holder(start, asked, box)
    if name == "mixture":
        if asked.components is None:
            raise InputError(
                "The class `mixture` needs `components`, the number of densities that are mixed."
            )
        words = f"mixtures of {asked.components:,} known densities with disjoint supports"
        return _between(
            replace(start, densities=words, rate=-1 / 2), *bounds.mixture_bounds(asked.components)
        )
    words = {
        "decreasing": "decreasing densities, with no `peak` to bound them",
        "bounded": "densities that are only known to be bounded",
        "smooth": "densities that are only known to be smooth",
        "normal-mixture": "all mixtures of normal laws",
    }[name]
    note = (
        "No number of rows is enough: however many there are, every estimator has a risk of 1 or more on "
        "some such density (Devroye 1987, Section 5.3 and Theorem 5.6)."
    )
    return replace(start, densities=words, lower_bound=1.0, rate=0.0, notes=(note,))


def _holder(start: Plan, asked: _Question, box: str) -> Plan:
    if (beta := asked.smoothness) is None or asked.constant is None:
        raise InputError(
            "The class `holder` needs `smoothness`, which is s + α, and `constant`, which is C: "
            "the s-th derivative changes by at most C·|x − y|^α."
        )
    order = ceil(beta) - 1
    change = f"whose derivative of order {order} changes" if order else "change"
    words = (
        f"densities that are 0 off {box} and {change} by at most {asked.constant:g}·|x − y|^{beta - order:g}"
    )
    upper = bounds.holder_bound(beta, asked.constant * asked.upper ** (beta + 1))
    why = "the risk falls at this same rate, and the constant is not known (Bretagnolle and Huber 1979)"
    return _between(replace(start, densities=words, rate=-beta / (2 * beta + 1)), None, upper, why)


def _between(plan: Plan, lower: Bound | None, upper: Bound, why: str = "") -> Plan:
    """Fill in a plan from a class's two bounds. `why` is the reason if there is no lower one."""
    notes = [] if lower else [f"There is no lower bound: {why}."]
    if plan.error is not None:
        necessary = lower.rows_for(plan.error) if lower else None
        if lower and necessary == lower.least_rows:
            necessary, lower = None, None
            notes.append("The lower bound is under that error wherever it holds, so it rules out no rows.")
        plan = replace(plan, rows_necessary=necessary, rows_sufficient=upper.rows_for(plan.error))
    else:
        above = upper.at(plan.rows or 1)
        plan = replace(
            plan,
            lower_bound=lower.at(plan.rows or 1) if lower else None,
            upper_bound=above and min(above, 2.0),
        )
    for side, bound in (("lower", lower), ("upper", upper)):
        if bound and (plan.rows or inf) < bound.least_rows:
            notes.append(f"There is no {side} bound: its theorem needs {bound.least_rows:,} rows or more.")
        elif bound:
            notes.append(f"The {side} bound is from {bound.source} of Devroye (1987).")
    return replace(plan, notes=tuple(notes))


def halvings(record: Record) -> dict[Label, Halving]:
    """Each group's `Halving`. The rate is measured if there are rows enough, or else taken from theory."""
    thinned = list(_thinned_errors(record))
    d, found = len(record.columns), {}
    smooth = record.method in ("auto", "kernel", "transformed-kernel") and "shape" not in record.settings
    for label, fit in record.fits.items():
        rows, points = fit.rows, [(share, own[label]) for share, own in thinned if label in own]
        if points and min(fit.error, *(error for _, error in points)) > 0:
            shares, errors = np.log([(1, fit.error), *points]).T
            # No estimate of a density improves faster than a count does, so a steeper slope is noise.
            rate = max(float(np.polyfit(shares, errors, 1)[0]), -1 / 2)
            basis = "measured by fitting again to a quarter and a sixteenth of the counts"
        else:
            rate = -1 / 2 if record.method == "parametric" else -2 / (d + 4) if smooth else -1 / (d + 2)
            basis = "from theory for such a method, since there are too few counts to measure it"
        needed = ceil(float(f"{rows * 2 ** (-1 / rate):.2g}")) if rate <= -_LEAST_RATE else None
        found[label] = Halving(rows, float(fit.error), rate, needed, basis)
    return found


def _thinned_errors(record: Record) -> Iterator[tuple[float, dict[Label, float]]]:
    """The errors that the same method states on random shares of the rows."""
    # A plan for a class is in this module too, and needs neither numba nor Dask.
    from scheffe.pipeline import stages

    enough = [label for label, fit in record.fits.items() if fit.rows * _SHARES[-1] >= _LEAST_THINNED]
    if record.condition is not None or record.method not in METHODS or not enough:
        return
    names = set(METHODS[record.method].options) & set(MethodSettings.model_fields)
    choice = checked(
        MethodSettings, {"method": record.method} | {name: record.settings.get(name) for name in names}
    )
    tally = record.tally.of_groups([record.tally.places[label] for label in enough])
    rng = np.random.default_rng(record.settings.get("seed", 0))
    # One fit's stated error is noisy, so quick fits are repeated.
    for share in _SHARES * (3 if len(record.columns) == len(enough) == 1 else 1):
        fits = stages.refit(replace(record, tally=split_rows(tally, share, rng)[0]), choice).fits
        yield share, {label: fit.error for label, fit in fits.items()}
