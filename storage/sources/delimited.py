"""CSV files, each streamed by one task, since a split at a line break could fall inside quotes."""

from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from scheffe.estimators.errors import InputError
from scheffe.storage.sources.buffers import from_numpy, from_texts, true, valid
from scheffe.storage.sources.files import File
from scheffe.storage.sources.header import HEAD_BYTES, Layout, find_decimal, find_layout, wrong_encoding
from scheffe.storage.sources.request import Request
from scheffe.storage.sources.spelling import spelled_type
from scheffe.storage.sources.table import Batch, Block, Table


@dataclass(frozen=True)
class _Dialect:
    delimiter: str
    encoding: str | None
    skip: int
    width: int


def csv_table(file: File, request: Request, wanted: Sequence[str]) -> Table | None:
    """The table that a file's first lines describe, or None if the file is empty."""
    if request.decimal not in (None, ".", ","):
        raise InputError(f'The decimal option must be "." or ",", not "{request.decimal}".')
    layout = find_layout(file, request, wanted)
    if layout is None:
        return None
    indices = {name: index for index, name in enumerate(layout.names) if name}
    indices |= {name: found[0] for name in wanted if (found := layout.find(name))}
    examined = indices if request.columns is None else [name for name in wanted if name in indices]
    types = dict.fromkeys(indices, pa.string())
    types |= {name: spelled_type(layout.values(indices[name])) for name in examined}
    numeric = [indices[name] for name in examined if name != request.by and types[name] != pa.string()]
    dialect = _Dialect(layout.delimiter, request.encoding, layout.skip, len(layout.names))

    def split(names: tuple[str, ...]) -> list[Block]:
        if twice := [name for name in names if len(layout.find(name)) > 1]:
            raise InputError(f'Two columns are named "{twice[0]}". Rename one.')
        fields = {name: indices[name] for name in names}
        read = partial(_read, file, dialect, fields, _witnesses(layout, list(fields.values())))
        return [] if empty else [Block(read)]

    empty = not layout.rows and file.listed.size < HEAD_BYTES // 1000
    decimal = request.decimal or find_decimal(layout, numeric)
    return Table(file.listed.path, types, None, split, textual=True, decimal=decimal)


def _witnesses(layout: Layout, indices: list[int]) -> list[int]:
    """Columns that tell an empty row from a row of missing values: one that is always filled, or else all."""
    others = [index for index in range(len(layout.names)) if index not in indices]
    filled = (index for index in others if all(row[index : index + 1] != [""] for row in layout.rows))
    return [index] if (index := next(filled, None)) is not None else others


def _read(
    file: File, dialect: _Dialect, fields: Mapping[str, int], witnesses: list[int]
) -> Generator[Batch, None, None]:
    ragged: list[pyarrow.csv.InvalidRow] = []

    def judge(row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.strip(f" \t\x1a{dialect.delimiter}"):
            return "skip"
        ragged.append(row)
        return "error"

    types = {str(index): pa.binary() for index in witnesses} | {
        str(index): pa.string() for index in fields.values()
    }
    names = [str(index) for index in range(dialect.width)]
    options = (
        pyarrow.csv.ReadOptions(
            use_threads=False,
            block_size=HEAD_BYTES,
            skip_rows=dialect.skip,
            column_names=names,
            encoding=dialect.encoding or "utf8",
        ),
        pyarrow.csv.ParseOptions(
            delimiter=dialect.delimiter, newlines_in_values=True, invalid_row_handler=judge
        ),
        pyarrow.csv.ConvertOptions(
            column_types=types, include_columns=list(types), null_values=[""], strings_can_be_null=True
        ),
    )
    try:
        with file.decompressed() as stream, pyarrow.csv.open_csv(stream, *options) as reader:
            for batch in reader:
                columns = {name: _trim(batch.column(str(index))) for name, index in fields.items()}
                if dialect.width > 1 and all(array.null_count for array in columns.values()):
                    others = [_trim(batch.column(str(index)).view(pa.string())) for index in witnesses]
                    filled = from_numpy(
                        np.any([valid(each) for each in (*columns.values(), *others)], axis=0)
                    )
                    columns = {name: array.filter(filled) for name, array in columns.items()}
                yield columns
    except (pa.ArrowInvalid, UnicodeError) as error:
        if ragged:
            row = ragged[0]
            raise InputError(
                f"Row {row.number} has {row.actual_columns} fields, not {row.expected_columns}: "
                f'"{row.text[:80]}". Correct the row, or set the delimiter or skip_rows option.'
            ) from None
        if isinstance(error, UnicodeError) or "invalid UTF8" in str(error):
            raise wrong_encoding(dialect.encoding) from None
        if "straddl" in str(error):
            raise InputError(
                f"A row is longer than {HEAD_BYTES:,} bytes. Look for a quote left open."
            ) from None
        raise


def _trim(texts: pa.Array) -> pa.Array:
    """Fields without their stray spaces. One that held nothing else is null."""
    trimmed = pc.ascii_trim_whitespace(texts)
    if pc.sum(pc.binary_length(trimmed)) == pc.sum(pc.binary_length(texts)):
        return texts
    trimmed = pc.replace_substring_regex(trimmed, '^"(.*)"$', r"\1")
    blank = true(pc.equal(trimmed, from_texts([""])[0]))
    return pc.if_else(from_numpy(blank), pa.nulls(1, pa.string())[0], trimmed)
