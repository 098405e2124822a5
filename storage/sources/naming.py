"""What a file holds, by its name or its first bytes: rows in some format, or no data."""

import re
from pathlib import PurePosixPath

from scheffe.estimators.errors import InputError
from scheffe.storage.sources.files import COMPRESSED, File

_FORMATS = {".parquet": "Parquet", ".parq": "Parquet", ".pq": "Parquet", ".npy": "npy"}
_FORMATS |= dict.fromkeys((".csv", ".tsv", ".tab", ".psv"), "CSV")
_FIRST_BYTES = {b"PAR1": "Parquet", b"\x93NUM": "npy"}
_FOREIGN = {".xlsx", ".xls", ".ods", ".json", ".jsonl", ".ndjson", ".orc", ".avro", ".feather", ".arrow"}
_FOREIGN |= {".nc", ".h5", ".hdf5", ".npz", ".pkl", ".tar"}
_PART = re.compile(r"(part|\d)[^.]*(\.c\d{3}|\.part)?")
"""Hive, Spark and Dask write parts of text with names such as 000000_0, part-00000 and 0.part."""
_NO_DATA = re.compile(
    r"""
    (readme|licen[cs]e|notice|changelog|manifest|schema|metadata)(\.(txt|json))? | thumbs\.db | desktop\.ini
    | .*\.(md|rst|pdf|html|png|jpe?g|svg)                   # notes and pictures
    | .*\.(py|ipynb|r|sh|sql|toml|ya?ml)                    # code and settings
    | .*\.(crc|md5|sha\d+|lock) | .*_\$folder\$             # checksums and markers
    | .*\.(tmp|\w+\.part|partial|crdownload|inprogress|_copying_)  # files that are still being written
    """,
    re.IGNORECASE | re.VERBOSE,
)


def is_hidden(name: str) -> bool:
    """Spark's rule, in which `_day=1` is a partition and `.day=1.tmp` is not, and Office's lock files."""
    return name.startswith((".", "~$")) or (name.startswith("_") and "=" not in name)


def is_no_data(name: str) -> bool:
    """Whether a file in a folder is known to hold no rows of the table."""
    return is_hidden(name) or bool(_NO_DATA.fullmatch(name))


def is_delimited(path: str) -> bool:
    """Whether a file's name says that it is CSV or plain text."""
    return any(
        _FORMATS.get(suffix) == "CSV" or suffix == ".txt" for suffix in PurePosixPath(path.lower()).suffixes
    )


def named_format(file: File) -> str:
    """Parquet, CSV, npy or Zarr, for a file that the user chose. It is CSV if nothing says otherwise."""
    if file.is_zarr:
        return "Zarr"
    if (suffix := _suffix(file)) in _FOREIGN:
        raise InputError(f"{suffix} files cannot be read. Save the table as Parquet or CSV.")
    return found_format(file) or "CSV"


def found_format(file: File) -> str | None:
    """The format of a file that was met in a folder, or None if neither its name nor its bytes tell."""
    if (suffix := _suffix(file)) in _FORMATS:
        return _FORMATS[suffix]
    with file.open(in_order=True) as stream:
        if known := _FIRST_BYTES.get(stream.read(4)):
            return known
    return "CSV" if _PART.fullmatch(_name(file)) else None


def _name(file: File) -> str:
    """In lower case, and without the suffix of any compression."""
    name = file.listed.path.split("::")[0].rpartition("/")[2].lower()
    return name.rpartition(".")[0] if name.endswith(COMPRESSED) else name


def _suffix(file: File) -> str:
    stem, dot, suffix = _name(file).rpartition(".")
    return dot + suffix if stem else ""
