"""The layout of a CSV file, from its first lines: the delimiter, the header and the decimal mark."""

import codecs
import csv
import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

from scheffe.estimators.errors import InputError
from scheffe.storage.sources.files import File
from scheffe.storage.sources.request import Request
from scheffe.storage.sources.spelling import ambiguous, decimal_marks, is_number, present

HEAD_BYTES = 1 << 20
_HEAD_ROWS = 1000
_ONE_COLUMN = "\x1f"
"""A delimiter that no file has, under which 1,5 is one field."""


@dataclass(frozen=True)
class Layout:
    """Where a file's table starts, and its first rows."""

    delimiter: str
    names: list[str]
    skip: int
    """The lines before the first row of values."""
    rows: list[list[str]]

    def find(self, name: str) -> list[int]:
        """The columns of this name or, failing that, of this name in another letter case."""
        exact = [index for index, each in enumerate(self.names) if each == name]
        return exact or [index for index, each in enumerate(self.names) if _fold(each) == _fold(name)]

    def values(self, index: int) -> list[str]:
        """A column's first values, without the missing ones."""
        return present(row[index] for row in self.rows if len(row) == len(self.names))


def find_layout(file: File, request: Request, wanted: Sequence[str]) -> Layout | None:
    """The layout whose header is the first row that holds the wanted columns. None for an empty file."""
    with file.decompressed() as stream:
        head = stream.read(HEAD_BYTES)
    whole = len(head) < HEAD_BYTES
    try:
        text = codecs.getincrementaldecoder(request.encoding or "utf-8")().decode(head, whole)
    except LookupError:
        raise InputError(f'There is no encoding "{request.encoding}". Try utf-8, cp1252 or utf-16.') from None
    except UnicodeError:
        raise wrong_encoding(request.encoding) from None
    if "\0" in text[:1000]:
        raise wrong_encoding(request.encoding)
    skip = request.skip_rows or 0
    lines = list(islice(io.StringIO(text.removeprefix("\ufeff"), newline=""), skip, skip + 2 * _HEAD_ROWS))
    if whole and not any(line.strip() for line in lines):
        return None
    if not whole and len(lines) < 2 * _HEAD_ROWS:
        del lines[-1:]
    delimiters = [_delimiter(request.delimiter)] if request.delimiter else [",", ";", "\t", "|", _ONE_COLUMN]
    found = [each for delimiter in delimiters if (each := _best(lines, delimiter, wanted, skip))]
    if not found or (not whole and len(lines) < 2):
        raise InputError(f"No header and row fit in its first {HEAD_BYTES:,} bytes. Is it a CSV file?")
    return max(found, key=lambda each: each[0])[1]


def find_decimal(layout: Layout, indices: Sequence[int]) -> str | None:
    """The decimal mark that the wanted columns prove or, failing that, the others."""
    for columns in (indices, range(len(layout.names))[:100]):
        if marks := decimal_marks({text for index in columns for text in layout.values(index)}):
            return (
                marks.pop()
                if len(marks) == 1
                else "."
                if columns is indices and layout.delimiter == ","
                else None
            )
    if layout.delimiter == ";":
        # Where the semicolon is the delimiter, 1.234 is as often a thousand as it is one.
        for index in indices:
            if doubtful := [text for text in layout.values(index) if "." in text and is_number(text)]:
                raise ambiguous(layout.names[index], doubtful[0])
    return None


def wrong_encoding(encoding: str | None) -> InputError:
    """The error for bytes that are not text."""
    return InputError(
        f"It is not {encoding or 'UTF-8'} text. If it is a CSV file, set the encoding option, "
        "for instance to cp1252 or utf-16."
    )


def _best(
    lines: list[str], delimiter: str, wanted: Sequence[str], skip: int
) -> tuple[tuple[int, ...], Layout] | None:
    """The best header under one delimiter, and its merit."""
    rows = list(islice(_rows(lines, delimiter), _HEAD_ROWS))
    folded = set(map(_fold, wanted))
    best: tuple[tuple[int, ...], int] | None = None
    for index, (_, row) in enumerate(rows):
        held = len(folded.intersection(map(_fold, row)))
        if index >= 50 and not held:
            continue
        below = [each for _, each in rows[index + 1 : index + 11]]
        fitting = sum(len(each) >= len(row) and not any(each[len(row) :]) for each in below)
        # A title that a spreadsheet padded with delimiters has one field filled.
        filled = min(sum(map(bool, row)), 2)
        merit = (held, 2 * fitting >= len(below) and (bool(below) or index == 0), filled)
        if best is None or merit > best[0]:
            best = merit, index
        if merit == (len(folded), True, 2):
            break
    if best is None:
        return None
    (line, names), body = rows[best[1]], [row for _, row in rows[best[1] + 1 :]]
    numeric = all(is_number(name) for name in present(names)) and bool(present(names))
    if numeric and not best[0][0]:
        names = ["x"] if len(names) == 1 else [f"x{index}" for index in range(len(names))]
        line, body = rows[best[1] - 1][0] if best[1] else 0, [rows[best[1]][1], *body]
    elif body and all(len(row) == len(names) + 1 and not row[-1] for row in body):
        names = [*names, ""]
    merit = (*best[0], -best[1], len(names))
    return merit, Layout(delimiter, names, skip + line, body)


def _rows(lines: list[str], delimiter: str) -> Iterable[tuple[int, list[str]]]:
    """The rows that are not empty, each with the number of its last line."""
    reader = csv.reader(lines, delimiter=delimiter)
    try:
        for row in reader:
            if any(fields := [_unpad(field) for field in row]):
                yield reader.line_num, fields
    except csv.Error:
        return


def _unpad(field: str) -> str:
    """A field without its stray spaces, and without the quotes that a space before them hid."""
    bare = field.strip()
    return bare[1:-1] if field[:1] == " " and len(bare) > 1 and bare[0] == bare[-1] == '"' else bare


def _delimiter(option: str) -> str:
    delimiter = {"\\t": "\t", "tab": "\t", "space": " "}.get(option, option)
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n':
        raise InputError(f'The delimiter must be one ASCII character, or "tab", not "{option}".')
    return delimiter


def _fold(name: str) -> str:
    return " ".join(name.split()).casefold()
