"""Backfills: a job's runs for a range of days, and the one error that sums them up."""

from collections.abc import Callable, Iterable, Sequence
from datetime import date, timedelta
from itertools import groupby

from scheffe.estimators.errors import InputError, LimitPassed
from scheffe.pipeline.jobs.job import read_job

MAX_DAYS = 1000
"""The longest range. It takes an hour or more to run, so a longer one is likelier a mistyped year."""
_MOST_LISTED = 3
"""A longer stretch of consecutive days is named by its ends, which keeps an error to a line or two."""
_FAILURES = {OSError: "failed", InputError: "had bad input", LimitPassed: "drifted"}
"""What each kind of error says of a day, the gravest first."""


def days_between(path: str, first: date, last: date) -> list[date]:
    """The days from `first` to `last`, both included.

    Raises `InputError` if the range is reversed or too long, or the job in the file is the same on any day.
    """
    if last < first:
        raise InputError(f"--to {last} is before --from {first}. Give the earlier day to --from.")
    if (count := (last - first).days + 1) > MAX_DAYS:
        raise InputError(
            f"From {first} to {last} is {count:,} days, and a range has at most {MAX_DAYS:,}. "
            "Check the years, or give it in parts."
        )
    if read_job(path, first).day is None:
        raise InputError(
            f"{path} names no day, so each run of the range would be the same. Put {{date}} or "
            "{yesterday} in its `source`, `where` or `output`, or leave out --from and --to."
        )
    return [first + timedelta(ahead) for ahead in range(count)]


def each_day(
    days: Sequence[date], work: Callable[[date], None], tell: Callable[[str], None], *, stop_at_fault: bool
) -> None:
    """Call `work` for each day in turn, and tell of each day that fails.

    Bad input and drift never stop the later days. A fault (`OSError`) does if `stop_at_fault`. If any day
    failed, the gravest kind of error is raised at the end, and names all the days that failed.
    """
    failed: dict[type[Exception], list[date]] = {kind: [] for kind in _FAILURES}
    advice = ""
    for number, day in enumerate(days, 1):
        tell(f"Day {number} of {len(days)}: {day}")
        try:
            work(day)
        except (InputError, LimitPassed, OSError) as error:
            kind = next(kind for kind in _FAILURES if isinstance(error, kind))
            failed[kind].append(day)
            tell(f"{day}: {error}")
            if kind is OSError and stop_at_fault:
                advice = f" The range stopped there. Resume it with --from {day} --to {days[-1]}."
                break
    if kinds := [kind for kind in _FAILURES if failed[kind]]:
        raise kinds[0](" ".join(f"{_listed(failed[kind])} {_FAILURES[kind]}." for kind in kinds) + advice)


def _listed(days: Iterable[date]) -> str:
    """Days in rising order, as words.

    >>> _listed(date(2024, 3, day) for day in (1, 2, 3, 4, 6, 7))
    '2024-03-01 to 2024-03-04, 2024-03-06, 2024-03-07'
    """
    words = []
    # Along consecutive days, a day's number less its place in the list stays the same.
    for _, pairs in groupby(enumerate(days), lambda pair: pair[1].toordinal() - pair[0]):
        stretch = [day.isoformat() for _, day in pairs]
        words += stretch if len(stretch) <= _MOST_LISTED else [f"{stretch[0]} to {stretch[-1]}"]
    return ", ".join(words)
