"""The keys that rows are grouped by: a column, or a column of times cut into buckets."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache

import numpy as np

from scheffe.estimators.column import DURATION, Column, nanoseconds_of, time_zone
from scheffe.estimators.errors import InputError

_HOUR, _DAY, _WEEK = 3600, 86_400, 604_800
_FIRST_MONDAY = 4 * _DAY
"""Weeks start on Mondays, and 1970 started on a Thursday."""
_ZONE_STEP = 900
"""Zones differ from UTC, and change, by whole quarters of an hour."""
_MONTHS = {"mo": 1, "month": 1, "months": 1, "y": 12, "year": 12, "years": 12}
_EPOCH = datetime(1970, 1, 1)


@dataclass(frozen=True)
class GroupKey:
    """One `by` key. A bucket has a length in seconds or in calendar months."""

    name: str
    """As the user wrote it, such as `ts:1h`."""
    column: str
    seconds: int = 0
    months: int = 0
    time: Column | None = None
    """A bucketed column's type, once the source is open."""

    @classmethod
    def parse(cls, name: str) -> "GroupKey":
        """A bucket if the name ends in a colon and a length of time, and otherwise a plain column.

        >>> GroupKey.parse("ts:15min").seconds, GroupKey.parse("a:b").column
        (900, 'a:b')
        """
        column, _, length = name.rpartition(":")
        if column and (months := re.fullmatch(rf"(\d{{1,4}})\s*({'|'.join(_MONTHS)})", length)):
            key = cls(name, column, months=int(months[1]) * _MONTHS[months[2]])
        elif column and DURATION.fullmatch(length):
            seconds, rest = divmod(nanoseconds_of(length), 10**9)
            key = cls(name, column, seconds=seconds if 0 < seconds < 2**40 and not rest else 0)
        else:
            return cls(name, name)
        if not key.bucketed:
            raise InputError(
                f'The bucket in "{name}" must be a positive whole number of seconds, such as 1h or 1d.'
            )
        return key

    @property
    def bucketed(self) -> bool:
        return bool(self.seconds or self.months)

    @property
    def slot(self) -> int:
        """A number of seconds such that all times from one of its multiples to the next share a bucket."""
        length = math.gcd(self.seconds, _DAY) if not self.seconds % _WEEK else self.seconds
        return (
            length if self.time is None or self.time.zone in (None, "UTC") else math.gcd(length, _ZONE_STEP)
        )

    def means(self, other: "GroupKey") -> bool:
        """Whether two keys make the same groups, as `ts:1h` and `ts:60min` do."""
        mine, theirs = (
            (key.column, key.seconds, key.months, key.time and (key.time.kind, key.time.zone))
            for key in (self, other)
        )
        return mine == theirs

    def holds(self, finer: "GroupKey") -> bool:
        """Whether each of another key's buckets lies within one of this key's."""
        if self.column != finer.column or not (self.bucketed and finer.bucketed):
            return False
        if finer.months:
            return self.months > 0 and self.months % finer.months == 0
        if not finer.seconds % _WEEK:
            return self.seconds > 0 and self.seconds % finer.seconds == 0
        return (_DAY if not self.seconds % _WEEK else self.seconds) % finer.seconds == 0

    def label(self, instant: int) -> str:
        """The start of the bucket that holds an instant, given in seconds since 1970, as ISO 8601 text."""
        return _label(self, instant)

    def coarsened(self, label: str) -> str:
        """The bucket that holds one of a finer key's."""
        assert self.time is not None
        return self.label(int(Column(self.column, "timestamp", "s", self.time.zone).encode(label)))


@lru_cache(2**17)
def _label(key: GroupKey, instant: int) -> str:
    time = key.time
    assert time is not None
    offset = _offset(time.zone, instant, wall=False)
    if key.months:
        month = np.datetime64(instant + offset, "s").astype("M8[M]").astype(int)
        start = int(np.datetime64(int(month - month % key.months), "M").astype("M8[s]").astype(int))
    else:
        local, first = instant + offset, 0 if key.seconds % _WEEK else _FIRST_MONDAY
        start = local - (local - first) % key.seconds
    if time.kind == "date":
        return str(np.datetime64(start // _DAY, "D"))
    # The hour that is repeated when clocks go back is two buckets. A longer bucket starts when the clocks
    # first show its time.
    start -= offset if 0 < key.seconds <= _HOUR else _offset(time.zone, start, wall=True)
    return str(Column(key.column, "timestamp", "s", time.zone, start).plain(0.0))


def _offset(zone: str | None, seconds: int, wall: bool) -> int:
    """How far a zone's clocks are ahead of UTC, at an instant or at a time on those clocks."""
    if zone is None:
        return 0
    # Python's times end with the year 9999.
    moment = _EPOCH + timedelta(seconds=min(max(seconds, -62e9), 253e9))
    local = (
        moment.replace(tzinfo=time_zone(zone))
        if wall
        else moment.replace(tzinfo=UTC).astimezone(time_zone(zone))
    )
    return int((local.utcoffset() or timedelta()).total_seconds())


def key_names(keys: Sequence[GroupKey]) -> str | tuple[str, ...] | None:
    """The keys' names as `by` is given: one name, a tuple of several, or None."""
    names = tuple(key.name for key in keys)
    return names if len(names) > 1 else names[0] if names else None
