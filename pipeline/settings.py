"""The settings of a fit, checked once for Python, the command line and job files alike."""

import os
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from scheffe.estimators.errors import InputError, suggest


def several_values(value: Any) -> Any:
    """One value stands for a list of one."""
    if isinstance(value, list | tuple) or value is None:
        return value
    return value.tolist() if getattr(value, "ndim", 0) == 1 else [value]


Several = BeforeValidator(several_values)
Text = Annotated[
    str, BeforeValidator(lambda value: os.fspath(value) if isinstance(value, os.PathLike) else value)
]


class Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Settings(Strict):
    """Each description is also the option's help on the command line."""

    columns: Annotated[tuple[str, ...] | None, Several] = Field(
        None, description="A column to estimate. May be left out if the source has one numeric column."
    )
    method: Literal["auto"] = Field("auto", description="The estimator.")
    lower: Annotated[tuple[Any, ...] | None, Several] = Field(
        None, description="Where the support starts: one value, or one a column. Rows below are left out."
    )
    upper: Annotated[tuple[Any, ...] | None, Several] = Field(
        None, description="Where the support ends: one value, or one a column. Rows above are left out."
    )
    by: str | None = Field(None, description="A column of groups. Each gets its own estimate.")
    weight: str | None = Field(None, description="A column of sampling weights, on any scale.")
    frequency: str | None = Field(None, description="A column that says how many rows each row stands for.")
    where: Annotated[tuple[str, ...], Several] = Field((), description='A row filter, such as "month == 7".')
    delimiter: str | None = Field(None, description="The character between a CSV file's fields.")
    decimal: str | None = Field(None, description="A CSV file's decimal mark.")
    skip_rows: int | None = Field(None, ge=0, description="The lines above a CSV file's header.")
    encoding: str | None = Field(None, description="A CSV file's encoding, if it is not UTF-8.")
    seed: int = Field(0, ge=0, lt=2**32, description="The same source and seed give the same result.")

    @model_validator(mode="after")
    def _consistent(self) -> "Settings":
        if self.weight is not None and self.frequency is not None:
            raise ValueError("Give `weight` or `frequency`, not both.")
        if self.columns is not None and not self.columns:
            raise ValueError("`columns` is empty. Name a column, or leave it out.")
        named = [*(self.columns or ()), *([] if self.by is None else [self.by])]
        if twice := [name for name in named if named.count(name) > 1]:
            raise ValueError(f'Column "{twice[0]}" is named twice among `columns` and `by`.')
        return self


Model = TypeVar("Model", bound=BaseModel)


def checked(model: type[Model], values: dict[str, Any]) -> Model:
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
