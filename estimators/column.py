"""A column's type, and the way between its own values and the float64 scale that the mathematics sees."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from decimal import Decimal
from fractions import Fraction
from typing import Any, Literal
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from scheffe.estimators.arrays import Floats
from scheffe.estimators.errors import InputError
from scheffe.estimators.exact import Exact, exact, exact_sum

Kind = Literal["float", "float32", "float16", "integer", "timestamp", "date", "duration"]

TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
"""The ticks in a second, by unit."""

FLAG = (0, 1)
"""The `limits` of a column of booleans."""

_NARROW = ("float32", "float16")
_DAY = 86_400
_EPOCH = datetime(1970, 1, 1)
_DATETIMES = np.array(["0001-01-02", "9999-12-31"], "M8[us]")
"""The first and last instants that Python's `datetime` can hold in any zone."""
_SECONDS = {
    name: seconds
    for names, seconds in {
        "w week weeks": Fraction(7 * _DAY),
        "d day days": Fraction(_DAY),
        "h hr hour hours": Fraction(3600),
        "m min minute minutes": Fraction(60),
        "s sec second seconds": Fraction(1),
        "ms": Fraction(1, 10**3),
        "us µs": Fraction(1, 10**6),
        "ns": Fraction(1, 10**9),
    }.items()
    for name in names.split()
}
_TERM = rf"(\d+\.?\d*|\.\d+)\s*({'|'.join(sorted(_SECONDS, key=len, reverse=True))})[\s,]*"
DURATION = re.compile(
    rf"(?P<sign>[+-]?)(?=[\d.])(?P<terms>(?:{_TERM})*)(?P<clock>\+?\d+:\d\d(?::\d\d(?:\.\d+)?)?)?"
)
"""Such as `90s`, `1h 30min`, `01:30:00` and `2 days 01:30:00`."""

_EXPECTED = {
    "timestamp": "a time, such as 2024-01-31T09:30:00",
    "date": "a date, such as 2024-01-31",
    "duration": "a duration, such as 90s or 1h30min",
}


@dataclass(frozen=True)
class Column:
    """A named column. On its scale a number is `value − origin`, a timestamp is seconds since `origin`,
    a duration is seconds, and a date is days since 1970-01-01.

    >>> Column("id", "integer", origin=2**60).encode([2**60 + 1, "inf"]).tolist()
    [1.0, inf]
    >>> Column("day", "date").plain(19753.0)
    '2024-01-31'
    """

    name: str
    kind: Kind = "float"
    unit: str | None = None
    """Of a timestamp or a duration: s, ms, us or ns."""
    zone: str | None = None
    """Of a timestamp: an IANA name or an offset such as +01:00."""
    origin: int = 0
    """A whole number near the data, so that float64 keeps the differences of large integers and times.
    It is chosen once the rows are counted."""
    limits: tuple[int, int] | None = field(default=None, compare=False)
    """The least and the greatest integer that its stored type can hold."""
    labels: tuple[str, ...] | None = None
    """For text among joint columns, its labels in order, which are none until they are counted. A label's
    value is its place among them, and that of any other text is one past the last."""

    @property
    def temporal(self) -> bool:
        """Whether the values are timestamps, dates or durations."""
        return self.kind in _EXPECTED

    @property
    def spelled(self) -> bool:
        """Whether the values are floats, so that one number may come as several, such as 0.3 and 3 * 0.1."""
        return self.kind != "integer" and not self.temporal

    @property
    def tick(self) -> float:
        """The least difference between two integers or timestamps, on the scale. It is 0 for other kinds."""
        return {"integer": 1.0, "timestamp": 1 / TICKS[self.unit or "ns"]}.get(self.kind, 0.0)

    @property
    def ends(self) -> tuple[float, float]:
        """Where the cells of the first and last values of its type end, on the scale."""
        if self.limits is None:
            return -math.inf, math.inf
        return self.limits[0] - self.origin - 0.5, self.limits[1] - self.origin + 0.5

    def encode(self, values: object) -> Floats:
        """Values of the column's type, or their text, on the column's scale and in the same shape."""
        return self.scaled(self.exact(values))

    def exact(self, values: object) -> Exact:
        """Values of the column's type, or their text, with all their digits and no origin taken off.

        A time with no zone is in the column's zone, and a bare number as a duration is seconds.
        """
        if self.labels is not None:
            texts = np.asarray(values, dtype=object)
            places = {label: k for k, label in enumerate(self.labels)}
            codes = [
                math.nan if each is None or each != each else places.get(str(each), len(places))
                for each in texts.flat
            ]
            return Exact(np.array(codes, dtype=float).reshape(texts.shape))
        # NumPy would round a list's large integers to the type of a float beside them.
        as_objects = isinstance(values, list | tuple) and (self.kind == "integer" or self.temporal)
        try:
            array = np.asarray(values, dtype=object if as_objects else None)
        except ValueError as error:
            raise InputError(f'The values for "{self.name}" are not an array of one shape.') from error
        # NumPy has the times of an Arrow or Polars column in UTC, and drops their zone.
        zoned = getattr(getattr(values, "type", None), "tz", None) or getattr(
            getattr(values, "dtype", None), "time_zone", None
        )
        if (found := (replace(self, zone=None) if zoned else self)._exact_array(array)) is None:
            pairs = np.array([self._exact_value(each) for each in array.flat]).reshape(*array.shape, 2)
            found = exact(pairs[..., 0].copy(), pairs[..., 1].copy())
        if self.kind in _NARROW and array.dtype != self.kind:
            with np.errstate(over="ignore"):
                narrow = found.values.astype(self.kind)
            return Exact(np.where(np.isinf(narrow), found.values, narrow))
        return found

    def scaled(self, given: Exact, origins: Floats | None = None) -> Floats:
        """Exact values on the scale, measured from the column's origin or from one origin each."""
        return self._scaled(given, origins)[0]

    def enclosing(self, given: Exact, origins: Floats | None = None) -> tuple[Floats, Floats]:
        """The points of the scale at or below, and at or above, each value. They differ only where the scale
        is too coarse to tell the value from the next that the column could hold."""
        x, error = self._scaled(given, origins)
        if not (rounded := np.abs(error) > self.tick / 4).any():
            return x, x
        below = x if self.kind == "integer" else np.nextafter(x, -np.inf)
        return np.where(rounded, below, x), np.where(rounded, np.nextafter(x, np.inf), x)

    def _scaled(self, given: Exact, origins: Floats | None) -> tuple[Floats, Floats]:
        """The points of the scale, and what rounding took from each."""
        origin = float(self.origin) if origins is None else origins
        if given.remainders is None and not np.any(origin):
            return given.values, np.zeros(())
        rest = float(int(float(self.origin)) - self.origin) if origins is None else 0.0
        x, error = exact_sum(given.values, -origin)
        x, error = exact_sum(x, error + (rest if given.remainders is None else given.remainders + rest))
        # Integers are rounded down, so that `cdf` never counts a row that is above the value asked about.
        return np.where(error < 0, np.nextafter(x, -np.inf), x) if self.kind == "integer" else x, error

    def whole_ticks(self, x: Floats) -> tuple[Floats, Floats]:
        """Points of a timestamp's scale as whole seconds, and fractions that are whole ticks."""
        seconds, per = np.floor(x), TICKS[self.unit or "ns"]
        return seconds, np.rint((x - seconds) * per) / per

    def decode(self, floats: object) -> NDArray[Any]:
        """Points of the scale in the column's own type. Zone-aware times are `datetime` objects."""
        values = np.asarray(floats, dtype=np.float64)
        if self.labels is not None:
            return np.asarray(np.array(self.labels, dtype=object)[values.astype(np.intp)])
        finite = np.isfinite(values)
        if self.kind == "integer":
            return self._integers(values) if finite.all() else np.asarray(values + float(self.origin))
        if not self.temporal:
            return values
        known = np.where(finite, values, 0.0)
        if self.kind == "date":
            # A date owns the half day on each side of it, as any whole number does.
            ticks, dtype = np.floor(known + 0.5).astype(np.int64), "M8[D]"
        else:
            per = TICKS[self.unit or "ns"]
            # An estimate may reach a little past its rows, and so past the last time that the unit can hold.
            last = (2**63 - 1) // per - 1
            known = known.clip(-last - self.origin, last - self.origin)
            whole = np.floor(known)
            ticks = (whole.astype(np.int64) + self.origin) * per + np.rint((known - whole) * per).astype(int)
            dtype = f"{'M' if self.kind == 'timestamp' else 'm'}8[{self.unit or 'ns'}]"
        times = np.where(finite, ticks, np.iinfo(np.int64).min).view(dtype)
        if self.zone is None:
            return times
        zone = time_zone(self.zone)
        naive = times.astype("M8[us]").clip(*_DATETIMES).ravel().tolist()
        aware = [each and each.replace(tzinfo=UTC).astimezone(zone) for each in naive]
        return np.array(aware, dtype=object).reshape(values.shape)

    def plain(self, value: float) -> int | float | str:
        """A point of the scale for strict JSON: a number, or text that `encode` reads back."""
        value = float(value)
        if not math.isfinite(value):
            return str(value)
        if self.labels is not None:
            return self.labels[int(value)] if value < len(self.labels) else "(an unseen label)"
        if self.kind == "integer" and (self.origin or value.is_integer()):
            return self.origin + round(value)
        if self.kind == "date":
            return str(self.decode(value))
        if not self.temporal:
            return (
                float(str(np.dtype(self.kind).type(value)))
                if self.kind in _NARROW and value == self.encode(value)
                else value
            )
        per = TICKS[self.unit or "ns"]
        ticks = round(Fraction(value) * per) + self.origin * per
        if self.kind == "duration":
            return f"{(Decimal(ticks) / per).normalize():f}s"
        seconds, rest = divmod(ticks, per)
        fraction = f"{rest / per:.9f}".strip("0").rstrip(".")
        try:
            moment = _EPOCH + timedelta(seconds=seconds)
            if self.zone is not None:
                moment = moment.replace(tzinfo=UTC).astimezone(time_zone(self.zone))
        except OverflowError:
            return f"{np.datetime64(seconds, 's')}{fraction}{'Z' if self.zone else ''}"
        written = moment.isoformat()
        return written[:19] + fraction + written[19:]

    def text(self, value: float) -> str:
        """A point of the scale for people: about six significant digits, and whole numbers in full."""
        value = float(value)
        if self.kind == "duration" and math.isfinite(value):
            return _spell_duration(value)
        plain = self.plain(value)
        if isinstance(plain, str):
            return plain.replace("T", " ") if self.temporal else plain
        if isinstance(plain, int) or (abs(plain) < 2**53 and (plain.is_integer() or abs(plain) >= 1e5)):
            return str(round(plain))
        return f"{plain:.6g}"

    def _exact_array(self, array: NDArray[Any]) -> Exact | None:
        """The values of a whole typed array, or None if each value needs a look of its own."""
        letter = array.dtype.kind
        if letter in "biuf" and self.kind not in ("timestamp", "date"):
            floats = array.astype(np.float64, copy=False)
            wide = self.kind == "integer" and letter in "iu" and array.itemsize == 8 and array.size
            if not wide or max(-floats.min(), floats.max()) < 2**53:
                return Exact(floats)
            # Each half of the bits is exact in float64.
            halves = (array >> 32).astype(np.float64) * 2.0**32, (array & 0xFFFFFFFF).astype(np.float64)
            return exact(*exact_sum(*halves))
        wanted = {"timestamp": "M", "date": "M", "duration": "m"}.get(self.kind)
        if letter != wanted or self.zone is not None:
            return None
        unit = np.datetime_data(array.dtype)[0]
        unit = unit if unit in TICKS else "ns" if unit in ("ps", "fs", "as") else "s"
        ticks, per = array.astype(f"{letter}8[{unit}]", copy=False).view(np.int64), TICKS[unit]
        missing = np.isnat(array)
        if letter == "m":
            return Exact(np.where(missing, np.nan, ticks / per))
        # Whole seconds and their fraction apart, so that an instant has one value in every unit.
        seconds, rest = np.divmod(ticks, per)
        values, remainders = exact_sum(np.where(missing, np.nan, seconds), rest / per)
        return Exact(values / _DAY) if self.kind == "date" else exact(values, remainders)

    def _exact_value(self, value: Any) -> tuple[float, float]:
        if isinstance(value, str):
            value = value.strip()
            if re.fullmatch(r"[+-]?(inf|infinity|nan)", value, re.IGNORECASE):
                return float(value), 0.0
        if value is None or str(value) in ("NaT", "<NA>"):
            return math.nan, 0.0
        if isinstance(value, float | np.floating | Decimal) and not math.isfinite(value):
            return float(value), 0.0
        try:
            if self.kind == "duration":
                nanoseconds = nanoseconds_of(value)
                per = TICKS[self.unit or "ns"]
                ticks, rest = divmod(nanoseconds * per, 10**9)
                return nanoseconds / 10**9 if rest else float(ticks) / per, 0.0
            if self.temporal:
                seconds, rest = divmod(_instant(value, self.zone), 10**9)
                near = seconds + rest / 10**9
                return (near / _DAY, 0.0) if self.kind == "date" else (near, seconds - near + rest / 10**9)
            if isinstance(value, np.datetime64 | np.timedelta64):
                raise TypeError(value)
            near = float(value)
            if self.kind != "integer" or not 2**53 <= abs(near) < math.inf:
                return near, 0.0
            return near, float(Decimal(value.item() if isinstance(value, np.generic) else value) - int(near))
        except (ValueError, TypeError, ArithmeticError) as error:
            expected = _EXPECTED.get(self.kind, "a number")
            raise InputError(f'"{value}" is not a value of "{self.name}". Give {expected}.') from error

    def _integers(self, values: Floats) -> NDArray[Any]:
        whole = np.rint(values)
        if not self.origin and (whole != values).any():
            return values
        low, high = (self.origin + int(f(whole)) if whole.size else 0 for f in (np.min, np.max))
        for dtype in (np.int64, np.uint64):
            if np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max:
                if not self.origin:
                    return np.asarray(whole, dtype=dtype)
                exact = [self.origin + int(each) for each in whole.ravel().tolist()]
                return np.array(exact, dtype=dtype).reshape(values.shape)
        return np.asarray(values + float(self.origin))


def common_column(name: str, columns: Mapping[Column, str]) -> Column:
    """The type that can hold the values of all the `columns`, or an `InputError` if none can.

    Each column maps to words that name its type and source, for the error's message.
    """
    families = {
        (each.kind == "duration", each.temporal, each.zone is None): place for each, place in columns.items()
    }
    if len(families) > 1:
        first, second, *_ = families.values()
        raise InputError(f'Column "{name}" is {first} but {second}. Read them apart, or give them one type.')
    if len(columns) < 2:
        return next(iter(columns), Column(name))
    if not (timed := [column for column in columns if column.unit]):
        return Column(name)
    return replace(timed[0], unit=max((str(column.unit) for column in timed), key=TICKS.__getitem__))


def pooled_column(name: str, columns: Sequence[tuple[str, Column]]) -> Column:
    """The common type of a column in several tallies, from pairs of a tally's name and its column."""
    places: dict[Column, str] = {}
    for title, column in columns:
        places.setdefault(replace(column, origin=0), f"of kind {column.kind} in {title}")
    kinds = {column.kind: place for column, place in places.items()}
    if {"date", "timestamp"} <= kinds.keys():
        both = " but ".join(place for kind, place in kinds.items() if kind in ("date", "timestamp"))
        raise InputError(f'Column "{name}" is {both}. Give them one type.')
    return common_column(name, places)


def time_zone(name: str) -> tzinfo:
    """The zone with an IANA name, or at an offset such as +01:00."""
    if name[0] in "+-":
        return datetime.strptime(name, "%z").tzinfo or UTC
    return UTC if name == "UTC" else ZoneInfo(name)


def _instant(value: Any, zone: str | None) -> int:
    """Nanoseconds since 1970 in UTC."""
    nanoseconds = getattr(value, "nanosecond", 0)
    if isinstance(value, np.datetime64):
        value = np.datetime_as_string(value, "auto")
    if isinstance(value, str):
        if digits := re.search(r"\.\d{6}(\d{1,3})", value):
            nanoseconds = int(digits[1].ljust(3, "0"))
        value = datetime.fromisoformat(value + "-01" if re.fullmatch(r"\d{4}-\d\d", value) else value)
    if not isinstance(value, date):
        raise TypeError(value)
    fields = (*value.timetuple()[:6], getattr(value, "microsecond", 0))
    wall = datetime(*fields)
    offset = value.utcoffset() if isinstance(value, datetime) else None
    if offset is None and zone is not None:
        offset = time_zone(zone).utcoffset(wall)
    return (wall - _EPOCH - (offset or timedelta())) // timedelta(microseconds=1) * 1000 + int(nanoseconds)


def nanoseconds_of(value: Any) -> int:
    """The length of a duration, of its text such as `1h30min`, or of a number of seconds."""
    if isinstance(value, np.timedelta64):
        unit = np.datetime_data(value.dtype)[0]
        if unit.lower() not in _SECONDS or unit == "M":
            raise ValueError(value)
        return round(int(value.astype(np.int64)) * _SECONDS[unit.lower()] * 10**9)
    if isinstance(value, timedelta):
        microseconds = (value.days * _DAY + value.seconds) * 10**6 + value.microseconds
        return microseconds * 1000 + int(getattr(value, "nanoseconds", 0))
    if isinstance(value, str | time) and (parts := DURATION.fullmatch(str(value).lower())):
        terms = sum(Fraction(count) * _SECONDS[unit] for count, unit in re.findall(_TERM, parts["terms"]))
        hands = (parts["clock"] or "0").split(":")
        clock = sum(Fraction(count) * size for count, size in zip(hands, (3600, 60, 1), strict=False))
        sign = -1 if parts["sign"] == "-" else 1
        # In "-1 days +23:00:00" and "-1 day, 23:00:00" the sign is the days' alone.
        return round((sign * terms + (clock if terms else sign * clock)) * 10**9)
    return round(Fraction(float(value)) * 10**9)


def _spell_duration(seconds: float) -> str:
    size = abs(seconds)
    if size < 60:
        unit = next((unit for unit, per in TICKS.items() if size * per >= 1), "s")
        return f"{seconds * TICKS[unit]:.6g}{unit}"
    minutes, rest = divmod(float(f"{size:.6g}") if size < 1e5 else round(size), 60)
    hours, minutes = divmod(int(minutes), 60)
    days, hours = divmod(hours, 24)
    terms = zip((days, hours, minutes, rest), ("d", "h", "min", "s"), strict=True)
    spelled = " ".join(f"{count:.6g}{unit}" for count, unit in terms if count)
    return f"-{spelled}" if seconds < 0 else spelled
