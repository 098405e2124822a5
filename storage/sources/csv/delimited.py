"""CSV files, each streamed by one task, since a split at a line break could fall inside quotes."""

import re
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scheffe.estimators.errors import InputError
from scheffe.storage.sources.buffers import from_numpy, from_texts, true, valid
from scheffe.storage.sources.csv.fields import Dialect, read_fields
from scheffe.storage.sources.csv.header import Layout, find_decimal, find_layout
from scheffe.storage.sources.files import File
from scheffe.storage.sources.filters import Junction, comparisons
from scheffe.storage.sources.request import Request
from scheffe.storage.sources.spelling import are_codes, spelled_type, tidy
from scheffe.storage.sources.table import Batch, Block, Table

_TOTAL = "^ *(grand |sub)?(totals?|sum):? *$"


@dataclass(frozen=True)
class _Selection:
    """What to read from a file. `fields` has the position of each wanted column."""

    fields: Mapping[str, int]
    witnesses: list[int]
    """Other columns, which tell an empty row from a row of missing values."""
    nullable: frozenset[str]
    """Columns of numbers or times that a filter tests for null: in these, NA is null and not a word."""
    first_name: str | None
    """The first column's name, unless a filter already chooses rows by it."""


def csv_table(file: File, request: Request, where: Junction, wanted: Sequence[str]) -> Table | None:
    """The table that a file's first lines describe, or None if the file is empty."""
    if request.decimal not in (None, ".", ","):
        raise InputError(f'The decimal option must be "." or ",", not "{request.decimal}".')
    layout = find_layout(file, request, wanted)
    if layout is None:
        return None
    indices = {name: index for index, name in enumerate(layout.names) if name}
    for name in wanted:
        if name not in indices and (found := layout.find(name)):
            indices = {each: index for each, index in indices.items() if index != found[0] or each in wanted}
            indices[name] = found[0]
    examined = indices if request.columns is None else [name for name in wanted if name in indices]
    samples = {name: layout.values(indices[name]) for name in examined}
    typed = [name for name, texts in samples.items() if spelled_type(texts) != pa.string()]
    decimal = request.decimal or find_decimal(
        layout, [indices[name] for name in typed if name not in request.key_columns]
    )
    types = dict.fromkeys(indices, pa.string()) | {
        name: spelled_type(samples[name], decimal) for name in typed
    }
    width = len(layout.names)
    dialect = Dialect(
        layout.delimiter, request.encoding, layout.skip, width, width == 1 and not layout.doubled_ends
    )
    tests = list(comparisons(where))
    nullable = frozenset(each.column for each in tests if "null" in each.operator and each.column in typed)
    first_name = None if any(indices.get(each.column) == 0 for each in tests) else layout.names[0]
    doubled = (
        [name for name in indices if len(layout.find(name)) > 1] if len(indices) < len(layout.names) else []
    )
    full, empty = _full_columns(layout), layout.empty

    def split(names: tuple[str, ...]) -> list[Block]:
        if twice := [name for name in names if name in doubled]:
            raise InputError(f'Two columns are named "{twice[0]}". Rename one.')
        fields = {name: indices[name] for name in names}
        others = [index for index in full if index not in fields.values()][:1] or range(dialect.width)
        witnesses = [index for index in others if index not in fields.values()]
        selection = _Selection(fields, witnesses, nullable, first_name)
        return [] if empty else [partial(_read, file, dialect, selection)]

    codes = frozenset(name for name in typed if are_codes(samples[name]))
    return Table(file.listed.path, types, None, split, textual=True, decimal=decimal, spelled_text=codes)


def _full_columns(layout: Layout) -> list[int]:
    """The columns that are filled in all the first rows."""
    return [index for index, fields in enumerate(zip(*layout.rows, strict=False)) if all(fields)]


def _read(file: File, dialect: Dialect, selection: _Selection) -> Generator[Batch, None, None]:
    texts = list(selection.fields.values())
    first = pa.nulls(0, pa.binary())
    with closing(read_fields(file, dialect, texts, [0, *selection.witnesses])) as batches:
        for batch in _without_last_empty_lines(batches) if dialect.empty_lines else batches:
            columns = {name: _trim(batch[index]) for name, index in selection.fields.items()}
            if all(array.null_count for array in columns.values()):
                others = [_trim(batch[index].view(pa.string())) for index in selection.witnesses]
                filled = np.any([valid(each) for each in (*columns.values(), *others)], axis=0)
                if dialect.width == 1:
                    # With one column, "" or an empty line is how a missing value is written.
                    filled |= ~valid(batch[0])
                columns = {name: array.filter(from_numpy(filled)) for name, array in columns.items()}
            first = batch[0] if batch[0].null_count < len(batch[0]) else first
            yield {name: tidy(each) if name in selection.nullable else each for name, each in columns.items()}
    if selection.first_name is not None and len(first):
        _refuse_total(first.drop_null().view(pa.binary()), selection.first_name)


def _without_last_empty_lines(batches: Iterable[dict[int, pa.Array]]) -> Iterator[dict[int, pa.Array]]:
    """The batches of a file of one column. An empty line is a missing value if any row comes after it."""
    waiting = 0
    for batch in batches:
        lines, null = batch[0], pa.nulls(1, pa.string())[0]
        quoted = true(pc.equal(lines, from_texts([""])[0]))
        values = _trim(pc.if_else(from_numpy(quoted), null, lines) if quoted.any() else lines)
        if len(written := np.flatnonzero(valid(values) | quoted)):
            if waiting:
                yield {0: pa.nulls(waiting, pa.string())}
            yield {0: values[: written[-1] + 1]}
        waiting = len(lines) - 1 - written[-1] if len(written) else waiting + len(lines)


def _refuse_total(first: pa.Array, name: str) -> None:
    """A spreadsheet's last row of sums would pass for one large value."""
    word = first[-1].as_py().decode(errors="replace")
    if re.match(_TOTAL, word, re.IGNORECASE) and true(pc.equal(first, first[-1])).sum() == 1:
        raise InputError(
            f'Its last row, "{word}", looks like a sum of the others. Delete it, or choose the rows with a '
            f"filter such as \"`{name}` != '{word.strip()}'\"."
        )


def _trim(texts: pa.Array) -> pa.Array:
    """Fields without stray spaces, or the quotes that those hid. One that held nothing else is null."""
    data = texts.buffers()[2]
    if data is None or np.frombuffer(data, np.uint8).min(initial=255) > ord(" "):
        return texts
    trimmed = pc.ascii_trim_whitespace(texts)
    if true(pc.starts_with(trimmed, '"')).any():
        trimmed = pc.ascii_trim_whitespace(pc.replace_substring_regex(texts, r'^ +"(.*)" *$', r"\1"))
    blank = pc.equal(trimmed, from_texts([""])[0])
    return pc.if_else(blank, pa.nulls(1, pa.string())[0], trimmed) if true(blank).any() else trimmed
