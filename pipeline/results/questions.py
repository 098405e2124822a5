"""Questions typed as text, and their answers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np

from scheffe.estimators.arrays import Floats
from scheffe.estimators.column import Column
from scheffe.estimators.distribution import Box
from scheffe.estimators.errors import InputError
from scheffe.estimators.evidence.categories import share_interval
from scheffe.estimators.labels import Label
from scheffe.estimators.profiles.categories import CategoryTally
from scheffe.pipeline import answers, derived
from scheffe.pipeline.display.text import printable
from scheffe.pipeline.values import number, one_probability, place
from scheffe.storage.record import AnyRecord, JointRecord, ProfileRecord, Record
from scheffe.storage.report import Document
from scheffe.storage.sources.regions import boxes_of

_REPEATS = 2**13
"""The draws behind a marginal's density, in an estimate with a copula."""


@dataclass(frozen=True)
class Answer:
    """One answer of `scheffe query`, as a value and as text."""

    group: str | None
    question: str
    value: Any
    """A JSON value. A sample is a list of rows."""
    text: str
    interval: tuple[Any, Any] | None = None
    """With 95% confidence. An end that no row bounds is `None`."""
    warning: str | None = None
    standard_error: float | None = None
    """The simulation's standard error, if the value was found by one."""

    def plain(self) -> Document:
        """The answer as JSON values, without the fields that it lacks."""
        group = {} if self.group is None else {"group": self.group}
        more = {name: value for name in ("interval", "warning") if (value := getattr(self, name))}
        if self.standard_error is not None:
            more["standard_error"] = self.standard_error
        return {**group, "question": self.question, "value": self.value, **more}


@dataclass(frozen=True)
class Questions:
    """The questions of one `scheffe query`. Each field is an option of that command."""

    pdf: Sequence[str] = ()
    cdf: Sequence[str] = ()
    above: Sequence[str] = ()
    quantile: Sequence[float] = ()
    shortfall: Sequence[float] = ()
    layer: Sequence[tuple[str, str]] = ()
    sample: Sequence[int] = ()
    seed: int = 0
    given: Sequence[str] = ()
    columns: Sequence[str] = ()
    share: Sequence[str] = ()

    @property
    def _of_values(self) -> bool:
        return any((self.pdf, self.cdf, self.above, self.quantile, self.shortfall, self.layer, self.sample))

    def answers(self, record: AnyRecord) -> list[Answer]:
        """For each group: the conditions first, then the marginal, then each question."""
        if isinstance(record, JointRecord):
            return [answer for label in record.joint for answer in self._of_group(record, label)]
        if not isinstance(record, ProfileRecord):
            return self._of_numbers(record)
        if not record.alone and len(self.columns) != 1:
            raise InputError("A question is about one column of a profile. Name it, with --column.")
        part = derived.narrowed(record, (), self.columns)
        return self._of_text(part) if isinstance(part, ProfileRecord) else self._of_numbers(part)

    def _of_text(self, record: ProfileRecord) -> list[Answer]:
        ((name, tally),), found = record.tally.columns.items(), []
        assert isinstance(tally, CategoryTally)
        if self._of_values or self.given:
            raise InputError(
                f'"{name}" is text. Ask for a label\'s share with --share, or for the commonest with nothing.'
            )
        if tally.identifier:
            raise InputError(f'"{name}" is an identifier, so none of its values is kept.')
        for g in tally.present.filled:
            group = record.names[tally.present.labels[g]] if record.grouped else None
            entries = [(label, tally.entry(g, label)) for label in self.share]
            for label, entry in entries or zip(tally.shares(g), count(tally.starts[g])):
                share = tally.share(g, entry)
                low, high = share_interval(tally, g, entry)
                text = f"{share:.6g}  (95%: {_rough(low, high)} to {_rough(high, low)})"
                found.append(Answer(group, f"P({name} = {label})", share, text, (low, high)))
        return found

    def _of_numbers(self, record: Record) -> list[Answer]:
        self._check()
        found = []
        for label, fit in record.fits.items():
            name = record.names[label] if record.grouped else None
            own = derived.group(record, label)
            if self.given:
                if name is not None and not any(
                    fit.density.probability(*box) for box in boxes_of(self.given, own.columns)
                ):
                    found.append(Answer(name, f"P({', '.join(self.given)})", 0.0, "0"))
                    continue
                own = derived.given(own, self.given)
            found += self._about(derived.numeric(derived.narrowed(own, (), self.columns), "query"), name)
        return found

    def _check(self) -> None:
        if self.share:
            raise InputError("--share is for one column of text. For numbers, ask --cdf or --above.")
        if not self._of_values:
            raise InputError(
                "Ask something: --pdf, --cdf, --above, --quantile, --shortfall, --layer or --sample."
            )

    def _of_group(self, record: JointRecord, label: Label) -> list[Answer]:
        # It loads compiled loops, which other questions do without.
        from scheffe.pipeline.multivariate.derived import given

        name, own = record.names[label] if record.grouped else None, record.group(label)
        if self.given:
            if (
                name is not None
                and not own.joint[None].law.probability(boxes_of(self.given, own.columns)).value
            ):
                return [Answer(name, f"P({', '.join(self.given)})", 0.0, "0")]
            own = given(own, self.given)
        if not isinstance(part := derived.narrowed(own, (), self.columns), Record | JointRecord):
            shares = replace(self, given=())._of_text(part)
            return [
                replace(each, group=name, question=f"{each.question[:-1]}{self._condition})")
                for each in shares
            ]
        self._check()
        return list(self._about(part, name))

    @property
    def _condition(self) -> str:
        return f" | {', '.join(self.given)}" if self.given else ""

    def _about(self, record: Record | JointRecord, group: str | None) -> Iterator[Answer]:
        columns, condition = record.columns, self._condition
        for x in _points(columns, self.pdf, np.nan):
            if np.isnan(x).any():
                raise InputError(
                    "--pdf needs a value for every column. For fewer, take a marginal with --column."
                )
            height = _height(record, x)
            yield Answer(group, f"pdf({_terms(columns, x, '=')}{condition})", height, f"{height:.6g}")
        for texts, sign, unasked in ((self.cdf, "≤", np.inf), (self.above, ">", -np.inf)):
            for x in _points(columns, texts, unasked):
                yield _probability(
                    record, group, f"P({_terms(columns, x, sign)}{condition})", _orthant(columns, x, sign)
                )
        if (self.quantile or self.shortfall or self.layer) and len(columns) > 1:
            raise InputError(
                "A quantile, a shortfall or a layer is for one column. "
                f"Name it, as in --column {columns[0].name}."
            )
        if isinstance(record, Record):
            yield from self._of_one_column(record, group)
        rng = np.random.default_rng(self.seed)
        for size in self.sample:
            points = (
                record.fits[None].density.sample(size, rng)
                if isinstance(record, Record)
                else record.joint[None].law.sample(size, rng).T
            )
            drawn = [[c.plain(x) for c, x in zip(columns, row, strict=True)] for row in points]
            text = "\n".join(",".join(map(_field, row)) for row in drawn)
            yield Answer(group, "sample", [row[0] for row in drawn] if len(columns) == 1 else drawn, text)

    def _of_one_column(self, record: Record, group: str | None) -> Iterator[Answer]:
        column, condition = record.columns[0], self._condition
        for name, answer, levels in (
            ("quantile", answers.quantile, self.quantile),
            ("shortfall", answers.shortfall, self.shortfall),
        ):
            for p in levels:
                yield _valued(
                    group, f"{name}({p:.15g}{condition})", column, answer(record, one_probability(p))
                )
        for lower, upper in self.layer:
            found = answers.layer(record, number(column, lower), number(column, upper))
            yield _valued(group, f"layer({lower}, {upper}{condition})", Column(column.name), found)


def _height(record: Record | JointRecord, x: Floats) -> float:
    if isinstance(record, Record):
        return float(record.fits[None].density.pdf(x[None])[0])
    return float(np.exp(record.joint[None].law.logpdf(x[:, None], _REPEATS))[0])


def _orthant(columns: Sequence[Column], x: Floats, sign: str) -> Box:
    """The box at or below `x` for "≤", or above it for ">". A text column is held at its one label."""
    far = np.full(len(x), np.inf)
    text = np.array([each.labels is not None for each in columns]) & np.isfinite(x)
    lower, upper = (-far, x) if sign == "≤" else (x, far)
    return Box(np.where(text, x - 0.5, lower), np.where(text, x, upper))


def _probability(record: Record | JointRecord, group: str | None, question: str, box: Box) -> Answer:
    if isinstance(record, Record):
        found = answers.probability(record, *box)
        (share, low, high), note, noise = found[:3], found.note, None
        text = f"{share:.6g}"
    else:
        # It loads compiled loops, which other questions do without.
        from scheffe.pipeline.multivariate import answers as simulated

        share = simulated.probability(record.joint[None], [box])
        (low, high) = simulated.interval(record.joint[None], share)
        note = None
        noise = share.standard_error
        text = f"{share:.4g} ± {noise:.1g} by simulation"
    return Answer(
        group,
        question,
        share,
        f"{text}  (95%: {_rough(low, high)} to {_rough(high, low)})",
        (low, high),
        note,
        noise,
    )


def _rough(end: float, other: float) -> str:
    """One end of an interval, with the digits that tell it from the other."""
    relative = max(end, 1e-300) / max(abs(end - other), 1e-12)
    digits = int(np.clip(np.log10(relative) + 2.5, 2, 12))
    return f"{end:.{digits}g}"


def _valued(group: str | None, question: str, column: Column, found: answers.Judged) -> Answer:
    start, end = (column.plain(x) if np.isfinite(x) else None for x in (found.low, found.high))
    text = f"{column.text(found.value)}  (95%: {column.text(found.low)} to {column.text(found.high)})"
    return Answer(group, question, column.plain(found.value), text, (start, end), found.note)


def _points(columns: Sequence[Column], texts: Sequence[str], unasked: float) -> list[Floats]:
    """A point for each "X" or "X,Y". All the "COL=X" make one more, until a column comes again."""
    found: list[Floats] = []
    named: set[int] = set()
    for text in texts:
        if "=" in text:
            name, _, value = text.rpartition("=")
            j = place(columns, name.strip())
            if not named or j in named:
                found.append(np.full(len(columns), unasked))
                named = set()
            named.add(j)
            found[-1][j] = number(columns[j], value)
        elif len(values := [text] if len(columns) == 1 else text.split(",")) == len(columns):
            found.append(
                np.array([number(column, value) for column, value in zip(columns, values, strict=True)])
            )
            named = set()
        else:
            raise InputError(
                f"The estimate has {len(columns)} columns. "
                f'Say which "{text}" is about, as in {columns[0].name}={text}.'
            )
    return found


def _spelt(value: float | str) -> str:
    return value if isinstance(value, str) else str(value).removesuffix(".0")


def _field(value: float | str) -> str:
    """A value as a field of a CSV file."""
    text = printable(_spelt(value))
    return '"{}"'.format(text.replace('"', '""')) if "," in text or '"' in text else text


def _terms(columns: Sequence[Column], x: Floats, sign: str) -> str:
    pairs = list(zip(columns, x.tolist(), strict=True))
    asked = [pair for pair in pairs if np.isfinite(pair[1])] or pairs
    return ", ".join(
        f"{column.name} {'=' if column.labels else sign} {_spelt(column.plain(value))}"
        for column, value in asked
    )
