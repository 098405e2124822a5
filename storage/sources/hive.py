"""Hive keys: the `key=value` folders in a file's path, as columns."""

import re
from collections.abc import Iterable, Sequence
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from scheffe.estimators.labels import Key
from scheffe.storage.sources.buffers import from_numpy, from_texts
from scheffe.storage.sources.listed import SourceFile
from scheffe.storage.sources.table import Batch

NULL = "__HIVE_DEFAULT_PARTITION__"
_INTEGER = re.compile(r"-?\d{1,18}")


def hive_keys(paths: Sequence[str]) -> list[Batch]:
    """Each path's keys as columns of one value. A key is an integer if all its values are whole numbers,
    and no number is written in two ways, as `1` and `01` are."""
    found = [_texts(path) for path in paths]
    values = {key: {each for each in own if each is not None} for key, own in key_values(paths).items()}
    integers = {
        key
        for key, own in values.items()
        if all(map(_INTEGER.fullmatch, own)) and len(set(map(int, own))) == len(own)
    }

    def column(key: str, value: str | None) -> pa.Array:
        if key not in integers:
            return from_texts([value])
        return pa.nulls(1, pa.int64()) if value is None else from_numpy(np.array([int(value)]))

    return [{key: column(key, value) for key, value in keys.items()} for keys in found]


def hive_spellings(files: Iterable[SourceFile], columns: Sequence[str]) -> dict[tuple[int, Key], str]:
    """How some files' paths write the whole numbers among the keys of some columns."""
    return {
        (columns.index(name), int(text)): text
        for file in files
        for name, text in _texts(file.path).items()
        if name in columns and text and _INTEGER.fullmatch(text)
    }


def key_values(paths: Iterable[str]) -> dict[str, set[str | None]]:
    """The values that some paths give each key, as they are written."""
    values: dict[str, set[str | None]] = {}
    for path in paths:
        for key, value in _texts(path).items():
            values.setdefault(key, set()).add(value)
    return values


def _texts(path: str) -> dict[str, str | None]:
    return {
        unquote(key): None if value == NULL else unquote(value)
        for key, value in re.findall(r"(?<=/)([^/=]+)=([^/]*)(?=/)", path)
    }
