"""The layout of a CSV file, from its first lines: the delimiter, the header and the decimal mark."""

import codecs
import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from operator import itemgetter

import pyarrow as pa

from scheffe.estimators.errors import InputError
from scheffe.storage.sources.files import File, read_fully
from scheffe.storage.sources.request import Request
from scheffe.storage.sources.spelling import EITHER, decimal_marks, is_number, present, spelled_type

HEAD_BYTES = 1 << 20
"""The bytes read to find the layout. It is also the size of the blocks that rows are read in."""
_HEAD_ROWS = 1000
"""The most rows that the layout is judged on."""
_TITLE_ROWS = 100
"""A header that holds no wanted column must be among this many first rows."""
_ONE_COLUMN = "\x1f"
"""A delimiter that no file has, under which 1,5 is one field."""
_HEAD_LINES = 2 * _HEAD_ROWS
"""The most lines that those rows are taken from, since a line may be blank or only part of a row."""
_ROWS_BELOW = 10
"""A possible header's width is compared with that of this many rows below it."""
_LEAST_FITTING = 0.5
"""The share of those rows that must be as wide as it."""
_DECIMAL_COLUMNS = 100
"""The most columns that are searched for a decimal mark when the wanted ones show none."""
_SNIFFED = 16
"""A NUL among this many first characters means a binary file or the wrong encoding."""
_FIELD_START = 100
"""The characters kept of each field in a line too long for the csv module."""
QUOTED_LENGTH = 80
"""The most characters of a file's text that an error message quotes."""

Merit = tuple[float, ...]
"""Scores of a possible header, the most important first. The greatest tuple wins."""


@dataclass(frozen=True)
class Layout:
    """Where a file's table starts, and its first rows."""

    delimiter: str
    names: list[str]
    skip: int
    """The lines before the first row of values."""
    rows: list[list[str]]
    headless: bool
    """Whether the first row is all numbers, so that the columns are named as an array's are."""
    empty: bool = False
    """Whether it is certain that no row follows the header."""
    doubled_ends: bool = False
    """Whether lines end in two returns, as from Python on Windows. Each seems to add an empty line."""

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
        head = read_fully(stream, HEAD_BYTES)
    complete = len(head) < HEAD_BYTES
    try:
        "".encode(request.encoding or "utf-8")  # Refuses codecs that are not for text, such as base64.
        text = codecs.getincrementaldecoder(request.encoding or "utf-8")().decode(head, complete)
    except LookupError:
        raise InputError(f'There is no encoding "{request.encoding}". Try utf-8, cp1252 or utf-16.') from None
    except UnicodeError:
        raise wrong_encoding(request.encoding) from None
    if "\0" in text[:_SNIFFED]:
        raise wrong_encoding(request.encoding)
    if (skip := request.skip_rows or 0) < 0:
        raise InputError(f"The skip_rows option must be 0 or more, not {skip}.")
    lines = list(islice(io.StringIO(text.removeprefix("\ufeff"), newline=""), skip, skip + _HEAD_LINES))
    complete = complete and len(lines) < _HEAD_LINES
    if not complete:
        del lines[-1:]
    elif not any(line.strip() for line in lines):
        return None
    delimiters = [_delimiter(request.delimiter)] if request.delimiter else [",", _ONE_COLUMN, ";", "\t", "|"]
    for delimiter in delimiters if request.delimiter else [*delimiters, " "]:
        if layout := _with_row_names(lines, delimiter, skip):
            return layout
    found = [each for delimiter in delimiters if (each := _layout(lines, delimiter, wanted, skip))]
    if not found or (not complete and len(lines) < 2):
        raise InputError(
            f"No header and row are in its first {_HEAD_LINES:,} lines and {HEAD_BYTES:,} bytes. "
            "If it is a CSV file, set the skip_rows option."
        )
    layout = max(found, key=itemgetter(0))[1]
    if request.columns is None:
        _check_header(layout, wanted)
    rest = "".join(lines[layout.skip - skip :])
    empty = complete and not rest.strip(f" \t\r\n{layout.delimiter}")
    return replace(layout, empty=empty, doubled_ends="\r\r\n" in text)


def _check_header(layout: Layout, wanted: Sequence[str]) -> None:
    """Raise `InputError` if the header may really be a title or a row of values.

    That can happen when the user named no column to look for.
    """
    if len(layout.names) > 1 and (layout.headless or any(map(layout.find, wanted))):
        return
    name, values = layout.names[0], layout.values(0)
    if layout.headless or any(map(is_number, layout.names)):
        remedy = 'name the column "x"' if layout.headless else "add a header"
        first = layout.rows[0][0] if layout.headless else next(filter(is_number, layout.names))
        raise InputError(
            f'"{first}" in its first row may be a header or a value. If it is a header, name the '
            f"column. If not, {remedy}."
        )
    if len(layout.names) == 1 and values and spelled_type(values[:1]) == pa.string() != spelled_type(values):
        raise InputError(
            f'Column "{name}" starts with "{values[0][:QUOTED_LENGTH]}", which is not a number. '
            "If the header is further down, name the column or set the skip_rows option."
        )


def find_decimal(layout: Layout, indices: Sequence[int]) -> str | None:
    """The decimal mark, "." or ",", that the first values show. If they show neither it is `EITHER`, or None
    where a point can be trusted.

    The columns at `indices` decide, and failing that the other numeric ones.
    """
    if marks := decimal_marks({text for index in indices for text in layout.values(index)}):
        # If both are in use, take the delimiter's usual one, and let the reader name the odd value.
        return marks.pop() if len(marks) == 1 else "," if layout.delimiter == ";" else "."
    columns = range(min(len(layout.names), _DECIMAL_COLUMNS))
    others = ([text.strip("%‰€$£ \u00a0") for text in layout.values(index)] for index in columns)
    marks = decimal_marks({text for texts in others if all(map(is_number, texts)) for text in texts})
    # Between commas, "1,5" in another column is as likely a list.
    if marks == {"."} or (marks == {","} and layout.delimiter != ","):
        return marks.pop()
    # Between semicolons, or beside a decimal comma, 1.234 is as often a thousand as it is one.
    return EITHER if layout.delimiter == ";" or marks else None


def wrong_encoding(encoding: str | None) -> InputError:
    """The error for bytes that are not text."""
    return InputError(
        f"It is not {encoding or 'UTF-8'} text. If it is a CSV file, set the encoding option, "
        "for instance to cp1252 or utf-16."
    )


def _layout(
    lines: list[str], delimiter: str, wanted: Sequence[str], skip: int
) -> tuple[Merit, Layout] | None:
    """The layout under one delimiter, and its merit beside those of other delimiters."""
    numbered = list(islice(_rows(lines, delimiter), _HEAD_ROWS))
    if not numbered:
        return None
    ends, rows = [0, *(line for line, _ in numbered)], [row for _, row in numbered]
    candidates = _candidates(rows, set(map(_fold, wanted)))
    (held, fits, _, filled), index = max(candidates, key=itemgetter(0), default=((0, 0, 0, 0), 0))
    names, start = rows[index], index + 1
    if headless := not held and bool(present(names)) and all(map(is_number, present(names))):
        names, start = ["x"] if len(names) == 1 else [f"x{each}" for each in range(len(names))], index
    body = rows[start:]
    if body and all(len(row) == len(names) + 1 and not row[-1] for row in body):
        names = [*names, ""]
    merit = (held, fits, filled, _share_fitting(names, body), -index, headless, len(names))
    return merit, Layout(delimiter, names, skip + ends[start], body, headless)


def _with_row_names(lines: list[str], delimiter: str, skip: int) -> Layout | None:
    """The layout of R's `write.table`: each row starts with its quoted name, which the header lacks."""
    gap = re.escape(delimiter)
    if not lines[1:] or not re.fullmatch(rf'"[^"]*"({gap}"[^"]*")*[\r\n]*', lines[0]):
        return None
    names, *rows = [row for _, row in islice(_rows(lines, delimiter), _HEAD_ROWS)] or [[]]
    fitting = rows and _share_fitting([*names, ""], rows) > _LEAST_FITTING and any(row[-1] for row in rows)
    named = re.match(f'"[^"]+"{gap}', lines[1]) and len({row[0] for row in rows}) == len(rows)
    return Layout(delimiter, ["", *names], skip + 1, rows, False) if fitting and named else None


def _candidates(rows: list[list[str]], wanted: set[str]) -> Iterator[tuple[Merit, int]]:
    """The rows that may be the header. It holds the columns asked for, is as wide as the rows below it,
    has no number, and has more than the one field of a title that a spreadsheet has padded."""
    among_values = False
    for index, row in enumerate(rows):
        held = len(wanted.intersection(map(_fold, row))) if wanted else 0
        below = rows[index + 1 : index + 1 + _ROWS_BELOW]
        if not held and (
            among_values or index >= _TITLE_ROWS or (below and row[0].startswith(("# ", "sep=")))
        ):
            continue
        fits = _share_fitting(row, below) >= _LEAST_FITTING if below else index == 0
        merit = (held, fits, not any(map(is_number, row)), min(sum(map(bool, row)), 2))
        yield merit, index
        if merit == (len(wanted), True, True, 2):
            return
        among_values |= fits and not merit[2] and _share_fitting(row, below[:1]) == 1


def _share_fitting(names: list[str], rows: list[list[str]]) -> float:
    """The share of the rows that have a field for each name, and nothing in any further field."""
    return (
        sum(len(row) >= len(names) and not any(row[len(names) :]) for row in rows) / len(rows) if rows else 1
    )


def _rows(lines: list[str], delimiter: str) -> Iterable[tuple[int, list[str]]]:
    """The rows that are not empty, each with the number of its last line."""
    # The csv module has a limit on a field's length, and the start of a long field is enough here.
    limit = csv.field_size_limit()
    long = re.compile(f'([^"{re.escape(delimiter)}]{{{_FIELD_START}}})[^"{re.escape(delimiter)}\\r\\n]+')
    reader = csv.reader(
        (long.sub(r"\1", line) if len(line) > limit else line for line in lines), delimiter=delimiter
    )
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
    return " ".join(unicodedata.normalize("NFC", name).split()).casefold()
