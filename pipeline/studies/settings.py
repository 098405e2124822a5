"""The settings of a study, checked once for Python and study files alike."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from scheffe.estimators.arrays import Floats
from scheffe.estimators.errors import InputError, suggest
from scheffe.estimators.laws import LAWS, SUITES, Law
from scheffe.estimators.laws.law import from_scipy
from scheffe.estimators.methods.catalogue import METHODS
from scheffe.estimators.tabulate import parse_law
from scheffe.pipeline.jobs.job import read_toml
from scheffe.pipeline.options import needs_copula, options_of, row_filter_of
from scheffe.pipeline.settings import MethodSettings, Settings, Several, Strict, Text, Values, checked
from scheffe.pipeline.studies.samples import columns_of

Peer = Callable[[Floats], Callable[[Floats], Any]]
"""Anyone's estimator: a function from all the rows to a pdf."""

_MOST_CASES = 10**6
"""A study with more combinations of law, method, size and repeat is refused."""
_MOST_ROWS = 10**13
"""The largest sample that a study may ask for."""
_MOST_WORKERS = 1024
"""The most workers that a study may ask for."""
_PROBES = 1024
"""The quantiles at which a SciPy law is checked for a decreasing density."""
_ROUNDING = 1e-12
"""A rise of at most this share of the peak is rounding, and the density still counts as decreasing."""


class _MethodEntry(MethodSettings):
    name: str | None = None
    informed: bool = False
    lower: Values = None
    upper: Values = None


class _Design(Strict):
    laws: Annotated[tuple[Any, ...], Several] = Field(min_length=1)
    methods: Annotated[tuple[Any, ...], Several] = Field(("auto",), min_length=1)
    rows: Annotated[tuple[Annotated[int, Field(ge=2, le=_MOST_ROWS)], ...], Several] = Field(min_length=1)
    repeats: int = Field(5, ge=1)
    seed: int = Field(0, ge=0, lt=2**32)
    name: str = "study"
    output: Text | None = None
    plot: Text | None = None
    scheduler: str | None = None
    workers: int | None = Field(None, ge=1, le=_MOST_WORKERS)


@dataclass(frozen=True)
class Contender:
    """One of a study's methods: a built-in one with the settings `given`, or a user's function as `peer`."""

    name: str
    given: dict[str, Any] = field(default_factory=dict)
    informed: bool = False
    """Whether it is told the law's box and, if it takes one, its peak."""
    peer: Peer | None = None

    def settings(self, law: Law) -> Settings:
        """The settings for a sample of this law. Raises `InputError` if the method cannot run on it."""
        told: dict[str, float | None] = {}
        if self.informed:
            if law.peak is None:
                raise InputError("`informed` needs a law that decreases from a finite peak at 0.")
            takes_peak = "peak" in METHODS[self.given["method"]].options
            told = {"lower": 0.0, "upper": law.upper, "peak": law.peak if takes_peak else None}
        settings = checked(Settings, told | self.given)
        if not needs_copula(columns_of(law), settings):
            options_of(columns_of(law), settings, settings.method)
        row_filter_of(columns_of(law), settings)
        return settings


@dataclass(frozen=True)
class Study:
    """A checked simulation study: every method runs on `repeats` samples of each law at each size."""

    laws: tuple[Law, ...]
    methods: tuple[Contender, ...]
    rows: tuple[int, ...]
    repeats: int
    seed: int
    name: str
    output: str | None
    plot: str | None
    scheduler: str | None
    workers: int | None


def study_of(values: dict[str, Any]) -> Study:
    """Check a study's settings, and look up its laws and methods. Raises `InputError` for a bad one."""
    design = checked(_Design, values)
    laws = {law.name: law for entry in design.laws for law in _laws(entry)}
    methods = [_contender(entry) for entry in design.methods]
    names, rows = [method.name for method in methods], sorted(set(design.rows))
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f'Two methods are named "{twice[0]}". Remove one, or give it a `name`.')
    if (cases := len(laws) * len(methods) * len(rows) * design.repeats) > _MOST_CASES:
        raise InputError(f"That is {cases:,} cases, and the limit is {_MOST_CASES:,}. Use fewer `repeats`.")
    for method in methods:
        _check_some_law_suits(method, list(laws.values()))
    rest = design.model_dump(exclude={"laws", "methods", "rows"})
    return Study(tuple(laws.values()), tuple(methods), tuple(rows), **rest)


def read_study(path: str | os.PathLike[str]) -> Study:
    """The study in a file. Its store and plot are beside it unless it says otherwise."""
    file = Path(path)
    values = {"name": file.stem, "output": f"{file.stem}.zarr", **read_toml(file)}
    try:
        study = study_of(values)
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    output, plot = (
        place
        if not place or "://" in place
        else str((file.resolve().parent / Path(place).expanduser()).resolve())
        for place in (study.output, study.plot)
    )
    return replace(study, output=output, plot=plot or f"{str(output).removesuffix('.zarr')}.png")


def _laws(entry: Any) -> list[Law]:
    """The laws that one entry of `laws` stands for: a law, a SciPy law, or the name of a law or suite."""
    if isinstance(entry, Law):
        if not entry.name:
            raise InputError("A law in a study needs a `name`.")
        return [entry]
    if not isinstance(entry, str):
        return [_scipy_law(entry, None)]
    if entry in SUITES:
        return list(SUITES[entry].values())
    if entry in LAWS:
        return [LAWS[entry]]
    try:
        law = parse_law(entry)
    except InputError:
        if "(" in entry:
            raise
        raise InputError(
            f'There is no law or suite "{entry}". {suggest(entry, [*SUITES, *LAWS])} '
            'A law of scipy.stats is written as "gamma(3, scale=2)".'
        ) from None
    return [replace(law, name=entry) if isinstance(law, Law) else _scipy_law(law, entry)]


def _scipy_law(frozen: Any, name: str | None) -> Law:
    """A frozen SciPy law as a `Law`, with its peak and upper end if its density decreases from 0."""
    if not all(hasattr(frozen, each) for each in ("pdf", "ppf", "dist")):
        raise InputError(
            'A law is the name of a test law or a suite, or a continuous scipy.stats law such as "gamma(3)", '
            f"and not {name or frozen!r}."
        )
    arguments = [*map(str, frozen.args), *(f"{key}={value}" for key, value in frozen.kwds.items())]
    law = replace(from_scipy(frozen), name=name or f"{frozen.dist.name}({', '.join(arguments)})")
    lower, upper = frozen.support()
    if np.ndim(lower) or not lower < upper:
        raise InputError(f"{law.name} is not one law. Check its parameters.")
    heights = law.pdf(np.append(0, law.points(np.linspace(0, 1, _PROBES + 1)[:-1])))
    if lower == 0 and np.isfinite(heights[0]) and np.all(np.diff(heights) <= _ROUNDING * heights[0]):
        return replace(law, peak=float(heights[0]), upper=float(upper) if np.isfinite(upper) else None)
    return law


def _contender(entry: Any) -> Contender:
    if callable(entry):
        return Contender(getattr(entry, "__name__", type(entry).__name__), peer=entry)
    values = dict(entry) if isinstance(entry, Mapping) else {"method": entry}
    if callable(peer := values.get("method")):
        if values.keys() - {"method", "name"}:
            raise InputError("A method that is a function takes a `name`, and no other setting.")
        return Contender(str(values.get("name", _contender(peer).name)), peer=peer)
    own = checked(_MethodEntry, values)
    given = {key: value for key, value in values.items() if key not in ("name", "informed", "method")}
    words = [own.method, *(f"{key}={value}" for key, value in given.items())]
    if own.informed:
        words.append("informed")
    return Contender(own.name or " ".join(words), given | {"method": own.method}, own.informed)


def _check_some_law_suits(method: Contender, laws: list[Law]) -> None:
    """Raise `InputError` if a method refuses every law. Refusing only some is recorded in the result."""
    if method.peer is not None:
        return
    for law in laws:
        try:
            method.settings(law)
        except InputError as error:
            if law is laws[-1]:
                raise InputError(f'"{method.name}" runs on none of the laws: {error}') from None
        else:
            return
