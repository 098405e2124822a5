"""Numbers and times as people write them: what a column of text holds, and its values."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa

from scheffe.estimators.arrays import Flags
from scheffe.estimators.column import DURATION, Column
from scheffe.estimators.errors import InputError
from scheffe.storage.sources.buffers import from_numpy, from_texts, is_text, to_numpy, true, valid

MISSING = ("", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", r"\n")
"""The spellings of a missing value, in lower case."""

_GAP = "[ '’\u00a0\u202f\u2009]"


def _number(point: str, comma: str) -> str:
    grouped = f"[1-9][0-9]{{0,2}}(?:(?:{comma}[0-9]{{2,3}})*{comma}[0-9]{{3}}|(?:{_GAP}[0-9]{{3}})+)"
    digits = f"(?:(?:{grouped}|[0-9]+)(?:{point}[0-9]*)?|{point}[0-9]+)"
    return f"^[-+−]?(?:{digits}(?:[eE][-+]?[0-9]+)?|(?i:inf|infinity))$"


NUMBER = {".": re.compile(_number(r"\.", ",")), ",": re.compile(_number(",", r"\."))}
"""By decimal mark. The other mark, a space or an apostrophe may set off the thousands."""

EITHER = ".,"
"""In place of a decimal mark: the file gives reason to doubt a point as well as a comma."""

TIME = re.compile(
    r"^\d{4}[-/]\d\d[-/]\d\d(?P<clock>[T ]\d\d(?::\d\d){0,2}(?P<fraction>\.\d+)?"
    r" ?(?P<zone>Z|UTC|[-+]\d\d(?::?\d\d)?)?)?$"
)
_PADDED = re.compile("^0[0-9]+$")
_STRAY_SHARE = 0.05
"""Up to this share of a column of numbers, other text is taken for a mistake."""


def is_number(text: str) -> bool:
    """Whether it is a number with either decimal mark."""
    return any(pattern.match(text) for pattern in NUMBER.values())


def present(texts: Iterable[str | None]) -> list[str]:
    """The values that are not missing, without their stray spaces."""
    return [text for each in texts if (text := (each or "").strip()).lower() not in MISSING]


def decimal_marks(texts: Iterable[str]) -> set[str]:
    """The decimal marks that the values prove: 1,5 and 1.234,5 prove a comma, and 1,234 nothing."""
    fits = ([mark for mark, pattern in NUMBER.items() if pattern.match(text)] for text in texts)
    return {marks[0] for marks in fits if len(marks) == 1}


def spelled_type(texts: Sequence[str], decimal: str | None = None) -> pa.DataType:
    """The type that most of the values spell, none of which is missing."""
    if not texts:
        return pa.null()
    if 2 * len(numbers := [text for text in texts if is_number(text)]) >= len(texts):
        broken = re.compile(f"[{decimal or EITHER}eEiI]")
        return pa.float64() if any(map(broken.search, numbers)) else pa.int64()
    if 2 * len(times := [match for text in texts if (match := TIME.match(text))]) >= len(texts):
        if not any(time["clock"] for time in times):
            return pa.date32()
        unit = "ns" if any(len(time["fraction"] or "") > 7 for time in times) else "us"
        return pa.timestamp(unit, "UTC" if any(time["zone"] for time in times) else None)
    # Only with a clock: "12 m" is as likely a length.
    if 2 * sum(":" in text and bool(DURATION.fullmatch(text)) for text in texts) >= len(texts):
        return pa.duration("ns")
    return pa.string()


def are_codes(texts: Sequence[str], padded: bool = True) -> bool:
    """Whether values that are mostly numbers are names all the same: digits with leading zeros, as in postal
    codes, or numbers among many words."""
    numbers = [text for text in texts if is_number(text)]
    words = len(texts) - len(numbers) if 2 * len(numbers) >= len(texts) else 0
    return words > max(_STRAY_SHARE * len(texts), 1) or (padded and any(map(_PADDED.match, numbers)))


def has_leading_zeros(texts: pa.Array) -> bool:
    """Whether any value is digits with a leading zero."""
    import pyarrow.compute as pc

    starting = texts.filter(pc.and_not(pc.starts_with(texts, "0"), pc.starts_with(texts, "0.")))
    return bool(true(pc.match_substring_regex(starting, _PADDED.pattern)).any())


def parse(texts: pa.Array, column: Column, decimal: str | None) -> pa.Array:
    """Text as the column's type of values, or as tidier text where only `Column.encode` can read it."""
    if column.kind == "duration":
        return tidy(texts)
    if column.temporal:
        return _times(texts, column)
    numbers = _numbers(texts, column, (pa.float64(),), decimal)
    if column.kind == "integer" and not is_text(numbers.type):
        values = to_numpy(numbers)[valid(numbers)] if numbers.null_count else to_numpy(numbers)
        if np.abs(values[np.isfinite(values)]).max(initial=0) >= 2**53:
            return _numbers(texts, column, (pa.int64(), pa.uint64()), decimal)
    return numbers


def _numbers(texts: pa.Array, column: Column, types: Sequence[pa.DataType], decimal: str | None) -> pa.Array:
    """The numbers as the first of some types that holds them all, or else as plain text."""
    if (quick := _cast_numbers(texts, types, decimal)) is not None:
        return quick
    tidied = tidy(texts)
    if (quick := _cast_numbers(tidied, types, decimal)) is not None:
        return quick
    plain = _plain_numbers(tidied, column, decimal)
    exact = _cast(plain, types)
    return plain if exact is None else exact


def _cast_numbers(texts: pa.Array, types: Iterable[pa.DataType], decimal: str | None) -> pa.Array | None:
    """The numbers, if all are written with no more than a sign, digits, a decimal mark and an exponent."""
    if decimal == EITHER and b"." in bytes(texts.buffers()[2] or b""):
        return None
    if decimal == ",":
        present, offsets, data = texts.buffers()
        # A point becomes a comma, so that the cast fails on thousands and does not misread them.
        swapped = pa.py_buffer(bytes(data or b"").translate(bytes.maketrans(b",.", b".,")))
        texts = pa.Array.from_buffers(
            texts.type, len(texts), [present, offsets, swapped], offset=texts.offset
        )
    return _cast(texts, types)


def _cast(texts: pa.Array, types: Iterable[pa.DataType]) -> pa.Array | None:
    for datatype in types:
        try:
            # A failing cast is slow, because it goes on to the end, so try a few values first.
            texts[:64].cast(datatype)
            return texts.cast(datatype)
        except pa.ArrowInvalid:
            continue
    return None


def tidy(texts: pa.Array) -> pa.Array:
    """The values without their stray spaces, and with null for NA and its like."""
    import pyarrow.compute as pc

    trimmed = pc.utf8_trim_whitespace(texts)
    missing = pc.is_in(pc.ascii_lower(trimmed), value_set=from_texts(MISSING))
    return pc.if_else(missing, pa.nulls(1, trimmed.type)[0], trimmed)


def _plain_numbers(texts: pa.Array, column: Column, decimal: str | None) -> pa.Array:
    """The same numbers with a decimal point and nothing between their digits."""
    import pyarrow.compute as pc

    def fits(pattern: str) -> Flags:
        return true(pc.match_substring_regex(texts, pattern))

    def rewrite(mark: str) -> pa.Array:
        bare = texts
        if fits(f"{_GAP}|[−{'.' if mark == ',' else ','}]").any():
            bare = pc.replace_substring_regex(texts, f"{_GAP}|[{'.' if mark == ',' else ','}]", "")
            bare = pc.replace_substring(bare, "−", "-")
        return pc.replace_substring(bare, ",", ".") if mark == "," else bare

    if known := decimal in NUMBER:
        good, plain = fits(NUMBER[str(decimal)].pattern), rewrite(str(decimal))
    else:
        point, comma = fits(NUMBER["."].pattern), fits(NUMBER[","].pattern)
        good = (point ^ comma) | (point & ~fits(f"[{decimal or ','}]"))
        plain = pc.if_else(from_numpy(point), rewrite("."), rewrite(","))
    if (bad := valid(texts) & ~good).any():
        value = texts[int(bad.argmax())].as_py()
        if not is_number(value):
            raise _refusal(column, value, "which is not a number. Correct it, or leave the field empty")
        if not known:
            reason = 'where the mark may set off decimals or thousands. Set the decimal option to "," or "."'
            raise _refusal(column, value, reason)
        raise _refusal(
            column,
            value,
            f'but the decimal mark is taken to be "{decimal}". Correct the value, or set the decimal option',
        )
    return plain


def _times(texts: pa.Array, column: Column) -> pa.Array:
    import pyarrow.compute as pc

    types = [pa.timestamp(unit, column.zone and "UTC") for unit in ("us", "ns")]
    if (times := _cast(texts, types)) is not None:
        return times
    tidied = tidy(texts)
    iso = pc.replace_substring_regex(pc.replace_substring(tidied, "/", "-"), " ?(UTC|Z)$", "Z")
    iso = pc.replace_substring_regex(iso, r" ([-+][0-9:]+)$", r"\1")
    if (times := _cast(iso, types)) is not None:
        return times
    first_bad = bisect_left(range(len(iso)), True, key=lambda last: _cast(iso[: last + 1], types) is None)
    value = tidied[first_bad].as_py()
    example = "2024-01-31" if column.kind == "date" else f"2024-01-31T09:30:00{'Z' if column.zone else ''}"
    raise _refusal(column, value, f"which is not a {column.kind} like the others. Write it as {example}")


def _refusal(column: Column, value: str, reason: str) -> InputError:
    return InputError(f'Column "{column.name}" holds "{value[:80]}", {reason}.')
