"""The settings of a fit, checked once for Python, the command line and job files alike."""

import math
import os
from collections.abc import Collection, Mapping
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from scheffe.estimators.errors import InputError, suggest
from scheffe.estimators.methods.catalogue import BANDWIDTH_RULES, KERNEL_NAMES, METHODS
from scheffe.storage.report import Document


def several_values(value: Any) -> Any:
    """One value stands for a list of one."""
    if isinstance(value, list | tuple) or value is None:
        return value
    return list(value) if getattr(value, "ndim", 0) or isinstance(value, range) else [value]


Several = BeforeValidator(several_values)
Text = Annotated[
    str, BeforeValidator(lambda value: os.fspath(value) if isinstance(value, os.PathLike) else value)
]


Values = Annotated[Annotated[tuple[Any, ...], Field(min_length=1)] | None, Several]


def one_of(what: str, known: Collection[str]) -> AfterValidator:
    """A validator that refuses any name but the known ones, and suggests the nearest."""

    def check(name: str) -> str:
        if name not in known:
            raise ValueError(f'There is no {what} "{name}". {suggest(name, known)}')
        return name

    return AfterValidator(check)


class Strict(BaseModel):
    """The base of all settings: frozen, and with unknown names refused."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Seed = Annotated[int, Field(ge=0, lt=2**32, description="The same source and seed give the same result.")]


class Filtering(Strict):
    """Which rows of a source are read, and how. Each description is also the command line's help."""

    where: Annotated[tuple[str, ...], Several] = Field((), description='A row filter, such as "month == 7".')
    delimiter: str | None = Field(None, description="The character between a CSV file's fields.")
    decimal: str | None = Field(None, description="A CSV file's decimal mark.")
    skip_rows: int | None = Field(None, ge=0, description="The lines above a CSV file's header.")
    encoding: str | None = Field(None, description="A CSV file's encoding, if it is not UTF-8.")


class _Columns(Strict):
    columns: Annotated[tuple[str, ...] | None, Several] = Field(
        None, description="A column to estimate. May be left out if the source has one numeric column."
    )
    by: Annotated[tuple[str, ...], Several] = Field(
        (),
        description="A column of groups, or COL:1h for buckets of a time. Each group gets its own estimate.",
    )
    weight: str | None = Field(None, description="A column of sampling weights, on any scale.")
    frequency: str | None = Field(None, description="A column that says how many rows each row stands for.")
    cluster: str | None = Field(
        None, description="A column of labels. Rows with one label depend on each other, and others do not."
    )
    independent: bool = Field(
        False, description="Take the rows to be independent, whatever their order suggests."
    )


class Reading(Filtering, _Columns):
    """Which rows and columns of a source are read."""

    @property
    def weighting(self) -> str | None:
        """The column of weights or of frequencies."""
        return self.frequency if self.weight is None else self.weight

    @property
    def ordered(self) -> bool:
        """Whether dependence is measured from the rows' order. A table of frequencies has lost that."""
        return not self.independent and self.cluster is None and self.frequency is None

    @property
    def incomplete(self) -> tuple[str | None, str | None]:
        """The columns of `censored` and `truncated`."""
        return None, None

    def recorded(self) -> Document:
        """The settings that were given, as JSON values."""

        def plain(value: Any) -> Any:
            if isinstance(value, Mapping):
                return {key: plain(each) for key, each in value.items()}
            if isinstance(value, list | tuple) or getattr(value, "ndim", False):
                return [plain(each) for each in value]
            value = value.item() if getattr(getattr(value, "dtype", None), "kind", "O") in "fiub" else value
            exact = isinstance(value, str | int | None) or (isinstance(value, float) and math.isfinite(value))
            return value if exact else str(value)

        fields = type(self).model_fields.items()
        given = {name: plain(getattr(self, name)) for name, _ in fields}
        if len(self.by) == 1:
            given["by"] = self.by[0]
        return {name: given[name] for name, field in fields if given[name] != plain(field.default)}

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if self.weight is not None and self.frequency is not None:
            raise ValueError("Give `weight` or `frequency`, not both.")
        if self.cluster is not None and self.independent:
            raise ValueError("Give `cluster` or `independent`, not both.")
        if self.columns is not None and not self.columns:
            raise ValueError("`columns` is empty. Name a column, or leave it out.")
        named = [*(self.columns or ()), *self.by]
        if twice := [name for name in named if named.count(name) > 1]:
            raise ValueError(f'Column "{twice[0]}" is named twice among `columns` and `by`.')
        return self


class ProfileSettings(Reading):
    """All the settings of `profile`."""

    columns: Annotated[tuple[str, ...] | None, Several] = Field(
        None, description="A column to profile. Default: all but those of the groups and the weights."
    )
    exclude: Annotated[tuple[str, ...], Several] = Field((), description="A column to leave out.")
    seed: Seed = 0


class MethodSettings(Strict):
    """The method, and the settings that belong to one. Each is chosen from the data if left out."""

    method: Annotated[str, one_of("method", METHODS)] = Field(
        "auto", description=f"One of {', '.join(METHODS)}."
    )
    bins: Values = Field(
        None, description="For histogram and block-decreasing: a count, or edges such as 0,1,5."
    )
    kernel: Annotated[str, one_of("kernel", KERNEL_NAMES)] | None = Field(
        None, description=f"One of {', '.join(KERNEL_NAMES)}."
    )
    bandwidth: Values = Field(
        None, description=f"A kernel's h, or one a column, or a rule: {', '.join(BANDWIDTH_RULES)}."
    )
    shape: Annotated[str, one_of("shape", ["decreasing"])] | None = Field(
        None, description="For auto: decreasing, to choose among densities that fall along every axis."
    )
    peak: Positive | None = Field(None, description="For birge and variable-kernel: a bound on the density.")
    degree: int | None = Field(
        None, ge=0, le=5, description="For polynomial-bandwidth: the bandwidth's degree."
    )
    neighbours: int | None = Field(None, ge=1, description="For nearest-neighbour: the rows in a ball.")
    slope: Positive | None = Field(
        None, description="For lipschitz: the most that the density changes per unit."
    )
    family: str | None = Field(
        None,
        description="For parametric: a continuous family of scipy.stats, such as gamma, or unbiased-normal.",
    )
    metric: Annotated[str, one_of("metric", ["hellinger", "l1"])] | None = Field(
        None, description="For parametric: hellinger (the default) or l1."
    )


class Settings(MethodSettings, Reading):
    """All the settings of `fit`."""

    methods: Annotated[tuple[Annotated[str, one_of("method", METHODS)], ...], Several] = Field(
        (), description="A method to run beside others on one tally. The best on held-out rows wins."
    )
    lower: Values = Field(
        None, description="Where the support starts: one value, or one a column. Rows below are left out."
    )
    upper: Values = Field(
        None, description="Where the support ends: one value, or one a column. Rows above are left out."
    )
    period: Values = Field(
        None, description="The length after which a column wraps round. 0 for one that does not."
    )
    censored: str | None = Field(
        None, description="A column that is true where the real value is at least the recorded one."
    )
    truncated: str | None = Field(
        None, description="A column of thresholds: a row was recorded only because it reached its own."
    )
    seed: Seed = 0

    @property
    def incomplete(self) -> tuple[str | None, str | None]:
        return self.censored, self.truncated

    @property
    def wanted(self) -> tuple[str, ...]:
        """The methods to run."""
        return tuple(dict.fromkeys(self.methods)) or (self.method,)

    @model_validator(mode="after")
    def _taken(self) -> Self:
        if self.methods and self.method != "auto":
            raise ValueError("Give `method` or `methods`, not both.")
        if self.period is not None and self.incomplete != (None, None):
            raise ValueError("A column that wraps round cannot be `censored` or `truncated`.")
        if self.shape is not None and self.period is not None:
            raise ValueError("A density that wraps round cannot decrease. Leave out `shape` or `period`.")
        for name in [*MethodSettings.model_fields, "period"]:
            takers = [method for method, each in METHODS.items() if name in each.options]
            needed = all if name == "period" else any
            if (
                takers
                and getattr(self, name) is not None
                and not needed(each in takers for each in self.wanted)
            ):
                method = next(each for each in self.wanted if each not in takers)
                raise ValueError(f"`{method}` does not take `{name}`, which is for {', '.join(takers)}.")
        return self


class _Scores(Strict):
    keep: Annotated[tuple[str, ...], Several] = Field(
        (), description="A column of the source to write beside the scores."
    )
    lowest: int | None = Field(
        None, ge=1, le=10**8, description="Write only so many rows, with the least p-values first."
    )
    classify: bool = Field(False, description="Add the likeliest group, and its probability.")
    modes: bool = Field(
        False, description="Add the mode that the row climbs to, by its place among the estimate's."
    )
    seed: Seed = 0


class Scoring(Filtering, _Scores):
    """What `score` reads and writes."""


class Sampling(Strict):
    """What `sample` draws."""

    n: Annotated[int, BeforeValidator(lambda n: float(n) if isinstance(n, str) else n)] = Field(
        ge=0, le=10**12
    )
    seed: Seed = 0


AnySettings = Settings | ProfileSettings
Gone = Literal["keep", "recount"]


class Updating(Strict):
    """What an update does when a file that it has counted is gone."""

    gone: Gone | None = Field(
        None,
        description="If a counted file is gone: keep its rows (it expired), or recount the files left "
        "(it was compacted, or is to be forgotten). Default: stop.",
    )


Model = TypeVar("Model", bound=BaseModel)


def checked(model: type[Model], values: Mapping[str, object]) -> Model:
    """The model, or an `InputError` for its first fault. A value of `None` is one left out."""
    try:
        return model(**{key: value for key, value in values.items() if value is not None})
    except ValidationError as error:
        faults = error.errors()
        fault = next((each for each in faults if each["type"] == "extra_forbidden"), faults[0])
        names = [part for part in fault["loc"] if isinstance(part, str)]
        if fault["type"] == "extra_forbidden":
            owner: Any = model
            for name in names[:-1]:
                owner = owner.model_fields[name].annotation.__args__[0]
            message = f'There is no setting "{".".join(names)}". {suggest(names[-1], owner.model_fields)}'
        elif fault["type"] == "value_error":
            message = str(fault["ctx"]["error"])
        elif fault["type"] == "missing":
            message = f"The setting `{'.'.join(names)}` is required."
        else:
            message = f"`{names[0]}` cannot be {fault['input']!r}. {fault['msg']}."
        raise InputError(message) from None
