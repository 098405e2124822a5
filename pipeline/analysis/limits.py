"""The limits that fail a job or a comparison. Each is judged on what the rows prove."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Any, Self, TypeVar

from pydantic import AfterValidator, Field, model_validator

from scheffe.estimators.errors import InputError, suggest
from scheffe.estimators.evidence.intervals import ALPHA
from scheffe.pipeline import derived
from scheffe.pipeline.analysis.comparison import Comparison, JointComparison, ProfileComparison, QuantileRatio
from scheffe.pipeline.analysis.findings import KINDS, Finding
from scheffe.pipeline.settings import Positive, Several, Strict
from scheffe.pipeline.values import number
from scheffe.storage.record import AnyRecord, ProfileRecord, column_names

UPPER_QUANTILES = (0.9, 0.99, 0.999)
Compared = TypeVar("Compared", bound=Comparison | ProfileComparison)
Probability = Annotated[float, Field(gt=0, lt=1)]


def _allowance(text: str) -> str:
    if (kind := text.partition(" in ")[0]) not in KINDS:
        raise ValueError(f'`allow` has no kind of change "{kind}". {suggest(kind, KINDS)}')
    return text


def _range(ends: tuple[float, ...]) -> tuple[float, ...]:
    if len(ends) != 2 or not 0 <= ends[0] < ends[1]:
        raise ValueError("`fail_rows` is a least and a greater ratio, such as [0.5, 2].")
    return ends


class DriftLimits(Strict):
    """The limits on a change from a baseline."""

    fail_above: float | None = Field(None, ge=0, le=2)
    quantiles: Annotated[tuple[Annotated[float, Field(ge=0, le=1)], ...], Several] = UPPER_QUANTILES
    fail_ratio: Positive | None = None
    fail_rows: Annotated[Annotated[tuple[float, ...], AfterValidator(_range)] | None, Several] = None
    allow: Annotated[tuple[Annotated[str, AfterValidator(_allowance)], ...], Several] = ()

    def allows(self, kind: str, columns: Sequence[str]) -> bool:
        """Whether `allow` excuses a kind of finding, everywhere or in one of these columns."""
        return any(each in self.allow for each in (kind, *(f"{kind} in {name}" for name in columns)))


class QuantileLimit(Strict):
    """A limit on a quantile's own value, which needs no baseline."""

    column: str | None = None
    quantile: Probability
    below: Any = None
    above: Any = None

    @model_validator(mode="after")
    def _has_end(self) -> Self:
        if self.below is None and self.above is None:
            raise ValueError("A limit on a quantile needs `below` or `above`.")
        return self


def judged(
    comparison: Compared, limits: DriftLimits, absolute: Sequence[QuantileLimit], record: AnyRecord
) -> Compared:
    """The comparison with its alarms. With any limit, every serious finding that is not allowed is one."""
    alarms, watched = [], set()
    alone = () if isinstance(comparison, ProfileComparison) else column_names(record)
    columns = comparison.columns if isinstance(comparison, ProfileComparison) else {None: comparison}
    for name, own in columns.items():
        for group, part in own.parts():
            place = "".join(f"{each}: " for each in (name, group) if each is not None)
            if not limits.allows("distribution", alone or [str(name)]):
                ratios = [words for each in part.quantiles if (words := _past_ratio(each, limits.fail_ratio))]
                alarms += [place + words for words in (*_past_distance(part, limits.fail_above), *ratios)]
                if ratios:
                    watched.add((name, group))
    if isinstance(comparison, JointComparison) and not alarms and not limits.allows("distribution", ()):
        for group, part in comparison.joint.parts():
            alarms += [
                words if group is None else f"{group}: {words}"
                for words in _past_distance(part, limits.fail_above)
            ]
    alarms += _past_rows(comparison.rows, limits.fail_rows)
    if absolute or any(each is not None for each in (limits.fail_above, limits.fail_ratio, limits.fail_rows)):
        alarms += [
            reason.removesuffix(".")
            for each, reason in zip(comparison.findings, comparison.reasons, strict=True)
            if each.serious
            and not limits.allows(each.kind, alone or _about(each))
            # A quantile past its limit has said so already.
            and not (each.kind in ("tails", "quantile at zero") and (each.column, each.group) in watched)
        ]
    return replace(comparison, alarms=[*alarms, *past_quantile_limits(record, absolute)])


def _about(finding: Finding) -> Sequence[str]:
    return finding.pair if finding.column is None else [finding.column]


def _past_distance(part: Comparison, limit: float | None) -> Iterator[str]:
    if limit is not None and part.lower_bound > limit:
        yield f"the L1 distance is at least {part.lower_bound:.3g}, past {limit:g}"


def _past_ratio(each: QuantileRatio, limit: float | None) -> str | None:
    if limit is None:
        return None
    rising, start = limit >= 1, f"the {each.probability:g} quantile of {each.column}"
    if each.crossed == (1 if rising else -1):
        return f"{start} went from {each.first} to {each.second}, past any ratio"
    surest = each.low if rising else each.high
    if surest is None or (surest <= limit if rising else surest >= limit):
        return None
    return (
        f"{start} is {'at least' if rising else 'at most'} {surest:.3g} times the baseline's, past {limit:g}"
    )


def _past_rows(rows: tuple[float, float], limits: Sequence[float] | None) -> Iterator[str]:
    if limits is not None and not limits[0] <= (ratio := rows[1] / rows[0]) <= limits[1]:
        limit = limits[1] if ratio > limits[1] else limits[0]
        yield f"the {rows[1]:,.0f} rows are {ratio:.3g} times the baseline's {rows[0]:,.0f}, past {limit:g}"


def past_quantile_limits(record: AnyRecord, limits: Sequence[QuantileLimit]) -> list[str]:
    """An alarm for each limit that a group surely exceeds.

    A column that a profile lacks, or has no numbers of, counts as exceeding its limit.
    """
    alarms = []
    for limit in limits:
        if limit.column is None and len(names := column_names(record)) > 1:
            raise InputError(f"A limit on a quantile needs its `column`, such as {names[0]}.")
        name = column_names(record)[0] if limit.column is None else limit.column
        if isinstance(record, ProfileRecord) and name not in record.fits:
            why = "has no numbers" if name in record.tally.columns else "is not there"
            alarms.append(f"{name} {why}, so its limit cannot be met")
            continue
        own = derived.numeric(derived.narrowed(record, (), [name]), "limit")
        for label in own.fits:
            group, place = derived.group(own, label), f"{own.names[label]}: " if own.grouped else ""
            (column,) = group.columns
            (low, high, _) = group.evidence.quantile(limit.quantile, ALPHA / len(limits) / len(own.fits))
            start = f"{place}the {limit.quantile:g} quantile of {name} is"
            if limit.below is not None and low >= number(column, limit.below):
                alarms.append(f"{start} at least {column.text(low)}, and must be below {limit.below}")
            if limit.above is not None and high <= number(column, limit.above):
                alarms.append(f"{start} at most {column.text(high)}, and must be above {limit.above}")
    return alarms
