"""Job files: the settings of a fit, with its source, its output and where it runs."""

import os
import tomllib
from glob import escape
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from scheffe.estimators.errors import InputError
from scheffe.pipeline.settings import Settings, Several, Strict, Text, checked


class Evaluate(Strict):
    data: Annotated[tuple[Text, ...], Several] = ()
    against: str | None = None

    @model_validator(mode="after")
    def _one(self) -> Self:
        if bool(self.data) == (self.against is not None):
            raise ValueError("[evaluate] takes either `data` or `against`.")
        return self


class Job(Settings):
    name: str
    source: Annotated[tuple[Text, ...], Several] = Field(min_length=1)
    output: Text
    scheduler: str | None = None
    evaluate: Evaluate | None = None

    @property
    def settings(self) -> Settings:
        return Settings(
            **{name: getattr(self, name) for name in self.model_fields_set & set(Settings.model_fields)}
        )


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}.") from None


def read_job(path: str | os.PathLike[str]) -> Job:
    """The job in a file, with relative paths taken from the file's folder."""
    file = Path(path)
    values = {"name": file.stem, **read_toml(file)}
    try:
        job = checked(Job, values)
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    folder = file.resolve().parent
    return job.model_copy(
        update={
            "source": tuple(_from(folder, each) for each in job.source),
            "output": _from(folder, job.output),
            "evaluate": job.evaluate
            and job.evaluate.model_copy(
                update={"data": tuple(_from(folder, each) for each in job.evaluate.data)}
            ),
        }
    )


def _from(folder: Path, place: str) -> str:
    if "://" in place:
        return place
    path = folder / Path(place).expanduser()
    # In a pattern, the folder's own name must match only itself.
    return str(escape(str(folder)) / Path(place).expanduser() if set(place) & set("*?") else path)
