"""A study's outcomes as labelled arrays, as tables and as a plot."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.bounds import Bound, block_decreasing_rate, decreasing_bounds
from scheffe.estimators.errors import InputError
from scheffe.estimators.laws import Law
from scheffe.pipeline.display.tables import Table
from scheffe.pipeline.display.text import caption
from scheffe.pipeline.studies.cases import Outcome
from scheffe.pipeline.studies.settings import Study
from scheffe.storage.backends import backend_at
from scheffe.storage.formats.layout import Variable

if TYPE_CHECKING:
    import xarray

# xarray's `sel` keeps the name "method" for itself.
_CASE = ("law", "estimator", "rows", "repeat")
_THEORY = ("lower_bound", "upper_bound", "minimax_rate")
_MEANINGS = {
    "true_error": (_CASE, "L1 distance to the law; NaN if the method refused"),
    "l1_error": (_CASE, "the L1 error that the method stated"),
    "seconds": (_CASE, "time after the tally"),
    "chosen": (_CASE, "the estimator in words, or why it refused"),
    "risk": (_CASE[:3], "mean true error"),
    "risk_se": (_CASE[:3], "standard error of the risk"),
    "rate": (_CASE[:2], "slope of log risk on log rows"),
    "rate_se": (_CASE[:2], "standard error of the rate"),
    "lower_bound": (("law", "rows"), "no method has a lower risk on every law of this one's class"),
    "upper_bound": (("law", "rows"), "Birgé's histogram, told the peak and the box, has no higher risk"),
    "minimax_rate": (("law", "rows"), "minimax risk of the law's class, up to an unknown constant"),
}
_NAME_LENGTH = 40
"""The most characters of a law's or a method's name in the plot."""


class StudyAttributes(TypedDict):
    """What a store records of the study itself."""

    study: str
    seed: int
    methods: str
    """Each method's settings, as JSON."""


@dataclass(frozen=True)
class Risks:
    """A study's results as labelled arrays: each case's errors, their means and rates, and known bounds."""

    variables: dict[str, Variable]
    attributes: StudyAttributes
    keys: np.ndarray
    measured: int
    """The cases that this run measured. The others are from an earlier one."""

    @classmethod
    def of(cls, study: Study, outcomes: dict[str, Outcome], measured: int) -> "Risks":
        """Arrange and summarise a study's outcomes, which must come in the order of `cases_of`."""

        def arranged(values: Any, dtype: type) -> np.ndarray:
            shape = len(study.laws), len(study.rows), study.repeats, len(study.methods)
            return np.moveaxis(np.array(values, dtype).reshape(shape), -1, 1)

        data = {
            name: arranged(values, object if name == "chosen" else float)
            for name, values in zip(Outcome._fields, zip(*outcomes.values(), strict=True), strict=True)
        }
        data["risk"], data["risk_se"] = mean_and_se(data["true_error"])
        data["rate"], data["rate_se"] = fitted_rate(np.array(study.rows), data["risk"], data["risk_se"])
        theory = [[[each and each.at(n) for n in study.rows] for each in _theory(law)] for law in study.laws]
        data |= dict(zip(_THEORY, np.array(theory, float).swapaxes(0, 1), strict=True))
        labels = [np.array([each.name for each in own], object) for own in (study.laws, study.methods)]
        labels += [np.array(study.rows), np.arange(study.repeats)]
        variables = {name: Variable((name,), own, {}) for name, own in zip(_CASE, labels, strict=True)}
        for name, (dimensions, meaning) in _MEANINGS.items():
            variables[name] = Variable(dimensions, data[name], {"long_name": meaning})
        methods = {each.name: each.given | {"informed": each.informed} for each in study.methods}
        attributes = StudyAttributes(
            study=study.name, seed=study.seed, methods=json.dumps(methods, default=str)
        )
        return cls(variables, attributes, arranged(list(outcomes), object), measured)

    def __getitem__(self, name: str) -> np.ndarray:
        return self.variables[name].data

    def to_xarray(self) -> "xarray.Dataset":
        import xarray

        return xarray.Dataset(
            {name: tuple(each) for name, each in self.variables.items()}, attrs=self.attributes
        )


def _theory(law: Law) -> tuple[Bound | None, ...]:
    """The lower bound, upper bound and minimax rate of a law's class, each None if it is not known."""
    if law.bound is None:
        return None, None, None
    if law.dimension == 1:
        return *decreasing_bounds(law.bound), None
    return None, None, block_decreasing_rate(law.bound, law.dimension)


def mean_and_se(values: Floats) -> tuple[Floats, Floats]:
    """The mean and its standard error along the last axis, ignoring NaNs."""
    count = np.isfinite(values).sum(axis=-1)
    with np.errstate(invalid="ignore"):
        mean = np.nansum(values, axis=-1) / count
        squares = np.nansum((values - mean[..., None]) ** 2, axis=-1)
        return mean, np.sqrt(squares / (count * (count - 1)))


def fitted_rate(rows: Floats, risk: Floats, se: Floats) -> tuple[Floats, Floats]:
    """The least-squares slope of log risk on log rows, and the standard error that the risks' own give it."""
    with np.errstate(invalid="ignore", divide="ignore"):
        x = np.where(risk > 0, np.log(rows), np.nan)
        x -= mean_and_se(x)[0][..., None]
        spread = np.nansum(x**2, axis=-1)
        variance = np.where(risk > 0, (x * se / risk) ** 2, 0).sum(axis=-1)
        return np.nansum(x * np.log(risk), axis=-1) / spread, np.sqrt(variance) / spread


def tables(risks: Risks) -> Iterator[Table]:
    """A table of each method's risk and rate on each law, and one of the cases that were refused, if any."""

    def number(value: Any, se: Any, form: str) -> str:
        return "" if np.isnan(value) else f"{value:{form}}" + ("" if np.isnan(se) else f" ± {se:.2g}")

    lines, refusals = [], []
    with np.errstate(invalid="ignore", divide="ignore"):
        stated = np.nansum(risks["l1_error"], axis=-1) / np.nansum(risks["true_error"], axis=-1)
    for at in np.ndindex(risks["rate"].shape):
        names = [risks["law"][at[0]], risks["estimator"][at[1]]]
        refused = np.isnan(risks["true_error"][at])
        if refused.any():
            refusals.append(
                [*names, f"{refused.sum():,} of {refused.size:,}", risks["chosen"][at][refused][0]]
            )
        if not refused.all():
            cells = [
                number(*pair, "#.3g") for pair in zip(risks["risk"][at], risks["risk_se"][at], strict=True)
            ]
            rate = number(risks["rate"][at], risks["rate_se"][at], ".3f")
            ratios = stated[at][stated[at] > 0]
            lines.append([*names, *cells, rate, f"{np.median(ratios):.2f}" if ratios.size else ""])
    if lines:
        header = ["law", "method", *(f"{n:,} rows" for n in risks["rows"]), "rate", "stated/true"]
        yield Table(
            f"Mean L1 error of {len(risks['repeat']):,} sample(s), ± its standard error", header, lines
        )
    if refusals:
        yield Table("Cases that a method refused", ["law", "method", "cases", "why"], refusals)


def check_outputs(study: Study) -> None:
    """Raise `InputError` before any case runs if the study's store or plot has an unusable path."""
    if study.output is not None:
        backend_at(study.output).check()
    if study.plot is not None:
        # Imported late, because it loads Matplotlib.
        from scheffe.pipeline.display.figures import SUFFIXES

        plot = Path(study.plot)
        if plot.suffix.lower() not in SUFFIXES or "://" in study.plot:
            raise InputError(f"`plot` is a local path that ends in .png, .svg or .pdf, and {plot} is not.")
        if study.output is not None and plot.resolve().is_relative_to(Path(study.output).resolve()):
            raise InputError("`plot` lies within `output`, which holds the store alone. Put it elsewhere.")


def save_plot(risks: Risks, path: str) -> None:
    """Draw risk against rows, with a panel for each law, and write the figure to a file."""
    from scheffe.pipeline.display.figures import save_figure
    from scheffe.plots.risk import Panel, draw_risks

    panels = [
        Panel(caption(law, _NAME_LENGTH), *(risks[name][i] for name in ("risk", "risk_se", *_THEORY)))
        for i, law in enumerate(risks["law"])
    ]
    methods = [caption(name, _NAME_LENGTH) for name in risks["estimator"]]
    save_figure(lambda figure: draw_risks(figure, risks["rows"], methods, panels), path)
