"""Job files: the settings of a fit, with its source, its output, and where and when it runs."""

import operator
import os
import re
import tomllib
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from glob import escape
from pathlib import Path
from typing import Annotated, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, Field, PrivateAttr, model_validator

from scheffe.estimators.errors import InputError
from scheffe.pipeline.analysis.limits import UPPER_QUANTILES, DriftLimits, Probability, QuantileLimit
from scheffe.pipeline.settings import ProfileSettings, Settings, Several, Strict, Text, Updating, checked
from scheffe.storage.backends import backend_at
from scheffe.storage.locations import locate
from scheffe.storage.remote import reaching
from scheffe.storage.report import Document

_DAYS = re.compile(r"\{(date|yesterday)\}")
_MOST_BASELINE_DAYS = 366


def _zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f'There is no time zone "{name}". Name one like "Europe/Paris".') from None
    return name


def _only_days(setting: str) -> AfterValidator:
    """A validator that refuses any placeholder but a day's. A misspelt one would give all runs one store."""

    def check(path: str) -> str:
        if other := re.search(r"\{\w+\}", _DAYS.sub("", path)):
            raise ValueError(
                f"`{setting}` has {other[0]}, which names no day. Write {{date}} or {{yesterday}}."
            )
        return path

    return AfterValidator(check)


class Evaluate(Strict):
    """A job's `[evaluate]` table: held-out rows, or a known law."""

    data: Annotated[tuple[Text, ...], Several] = ()
    against: str | None = None

    @model_validator(mode="after")
    def _one(self) -> Self:
        if bool(self.data) == (self.against is not None):
            raise ValueError("[evaluate] takes either `data` or `against`.")
        return self


class Drift(DriftLimits):
    """A job's `[drift]` table: its baseline, and the limits on a change from it."""

    baseline: str = "previous"
    quantiles: Annotated[tuple[Probability, ...], Several] = UPPER_QUANTILES
    _dated: bool = PrivateAttr(False)

    @model_validator(mode="after")
    def _some_days(self) -> Self:
        if self.days is not None and not 0 < self.days <= _MOST_BASELINE_DAYS:
            raise ValueError(f"A rolling `baseline` has from 1 to {_MOST_BASELINE_DAYS} days.")
        return self

    @property
    def days(self) -> int | None:
        """How many earlier results the baseline is the merge of, or `None` if it is a path."""
        found = re.fullmatch(r"previous(?: +(-?\d+))?", self.baseline)
        return found and int(found[1] or 1)

    @property
    def dated(self) -> bool:
        """Whether the baseline's path named a day, so that on the first day there is none."""
        return self._dated


class Job(Settings, Updating):
    """The settings of a job file. `read_job` fills in its paths and its day."""

    name: str = Field(min_length=1)
    source: Annotated[tuple[Text, ...], Several] = Field(min_length=1)
    output: Annotated[Text, _only_days("output")]
    report: Annotated[Text, _only_days("report")] | None = None
    profile: bool = False
    exclude: Annotated[tuple[str, ...], Several] = ()
    scheduler: str | None = None
    cron: str | None = None
    timezone: Annotated[str, AfterValidator(_zone)] = "UTC"
    incremental: bool = False
    evaluate: Evaluate | None = None
    drift: Drift | None = None
    limit: Annotated[tuple[QuantileLimit, ...], Several] = ()
    _day: date | None = PrivateAttr(None)
    _dated_report: bool = PrivateAttr(False)
    _outputs: str = PrivateAttr("")

    @model_validator(mode="after")
    def _adds_up(self) -> Self:
        if self.incremental and any(_DAYS.search(each) for each in (*self.where, self.output)):
            raise ValueError(
                "An incremental job keeps one store of all days, so only its `source` may name the day."
            )
        if self.gone is not None and not self.incremental:
            raise ValueError("`gone` is for a job with `incremental = true`.")
        return self

    @model_validator(mode="after")
    def _has_a_baseline(self) -> Self:
        days = None if self.drift is None else self.drift.days
        if days is not None and days > 1 and not _DAYS.search(self.output):
            raise ValueError(
                "A rolling `baseline` merges the stores of earlier days, so `output` must name the day, "
                'as in "results/{date}.zarr".'
            )
        if days and self.incremental and self.drift is not None and self.drift.fail_rows is not None:
            raise ValueError(
                "An incremental job's previous result has all days' rows, "
                "so `fail_rows` needs a store as `baseline`."
            )
        return self

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        for_fits = (Settings.model_fields.keys() | {"evaluate"}) - ProfileSettings.model_fields.keys()
        if self.profile and (odd := sorted(self.model_fields_set & for_fits)):
            raise ValueError(f"`{odd[0]}` is for a fit, and a job with `profile = true` does not take it.")
        if self.exclude and not self.profile:
            raise ValueError("`exclude` is for a job with `profile = true`.")
        for each in self.limit:
            if each.column is None and (self.profile or len(self.columns or ()) > 1):
                raise ValueError("Each [[limit]] needs its `column`.")
            if self.columns and each.column not in (None, *self.columns):
                raise ValueError(f'A [[limit]] is on "{each.column}", which is not among the `columns`.')
        return self

    @property
    def settings(self) -> Settings | ProfileSettings:
        """The part of the job that `fit` or `profile` takes."""
        model = ProfileSettings if self.profile else Settings
        return model(
            **{name: getattr(self, name) for name in self.model_fields_set & set(model.model_fields)}
        )

    @property
    def day(self) -> date | None:
        """The run's day, if the job's source, filters or output depend on it."""
        return self._day

    @property
    def dated(self) -> bool:
        """Whether each day has an output of its own."""
        return bool(_DAYS.search(self._outputs))

    def earlier_outputs(self) -> Iterator[str]:
        """If the output names the day, the stores of earlier days, the latest first."""
        return self._other_outputs(operator.lt)

    def owns_report(self) -> bool:
        """Whether this run is to write the page. One page for all days is of the latest."""
        return self._dated_report or not any(self._other_outputs(operator.gt))

    def _other_outputs(self, wanted: Callable[[date, date], bool]) -> Iterator[str]:
        if self._day is None or not self.dated:
            return
        files, path = locate(self._outputs)
        files.invalidate_cache()
        found = ""
        with reaching(self._outputs), suppress(FileNotFoundError):
            found = " ".join(files.glob("*".join(map(escape, _DAYS.split(path)[::2])), on_error="raise"))
        written = set()
        for text in re.findall(r"\d{4}-\d\d-\d\d", found):
            with suppress(ValueError, OverflowError):
                written |= {date.fromisoformat(text) + timedelta(ahead) for ahead in (0, 1)}
        for day in sorted(written, reverse=True):
            if wanted(day, self._day) and backend_at(output := _on(day, self._outputs)).version() is not None:
                yield output


def read_toml(path: Path) -> Document:
    """The values in a TOML file. Raises `InputError` if it cannot be read."""
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}.") from None


def read_job(path: str | os.PathLike[str], when: date | None = None) -> Job:
    """Read a job file, with `{date}` and `{yesterday}` filled in and relative paths taken from its folder.

    `when` is a day or a moment, by default now. A moment's day is that in the job's zone.
    """
    file = Path(path)
    values = {"name": file.stem, **read_toml(file)}
    try:
        job = checked(Job, values)
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    folder, when = file.resolve().parent, when or datetime.now(UTC)
    day = when.astimezone(ZoneInfo(job.timezone)).date() if isinstance(when, datetime) else when

    def placed(place: str) -> str:
        return _from(folder, _on(day, place))

    changes: Document = {"source": tuple(map(placed, job.source)), "output": placed(job.output)}
    changes |= {"where": tuple(_on(day, each) for each in job.where)}
    if job.report is not None:
        changes["report"] = placed(job.report)
    if job.evaluate is not None:
        changes["evaluate"] = job.evaluate.model_copy(update={"data": tuple(map(placed, job.evaluate.data))})
    if job.drift is not None and job.drift.days is None:
        changes["drift"] = job.drift.model_copy(update={"baseline": placed(job.drift.baseline)})
        changes["drift"]._dated = bool(_DAYS.search(job.drift.baseline))
    found = job.model_copy(update=changes)
    found._day = day if any(_DAYS.search(each) for each in (*job.source, *job.where, job.output)) else None
    found._outputs = _from(folder, job.output)
    found._dated_report = bool(_DAYS.search(job.report or ""))
    return found


def _on(day: date, text: str) -> str:
    """The text with `{date}` and `{yesterday}` filled in for a day."""
    return _DAYS.sub(lambda match: (day - timedelta(1) if match[1] == "yesterday" else day).isoformat(), text)


def _from(folder: Path, place: str) -> str:
    """A path or a pattern taken from a folder. A URL is left as it is."""
    if "://" in place:
        return place
    path = folder / Path(place).expanduser()
    # In a pattern, the folder's own name must match only itself.
    return str(escape(str(folder)) / Path(place).expanduser() if set(place) & set("*?") else path)
