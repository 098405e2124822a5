"""Arrays as the files of a Zarr store with a checksum for each chunk, and back.

The files follow the Zarr specification, version 2, which is the one that xarray opens with no warning. The
zarr package takes some 3 ms for each array, and a profile has ten arrays for each of thousands of columns.
"""

import json
import zlib
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

import numcodecs
import numpy as np

from scheffe.estimators.errors import InputError
from scheffe.storage.backends import backend_at
from scheffe.storage.backends.backend import INDEX, Backend, Incomplete
from scheffe.storage.formats.layout import FORMAT_VERSION, Variable
from scheffe.storage.report import Document

_CHUNK_BYTES = 2**23
"""The most bytes in a chunk before compression, unless one row is longer."""
_READ_TRIES = 3
"""How often a store is read before it is called incomplete."""
_COMPRESSOR: Document = {"id": "blosc", "cname": "zstd", "clevel": 1, "shuffle": 1, "blocksize": 0}
_TEXT: Document = {"id": "vlen-utf8"}


def encode(arrays: dict[str, Variable], attributes: dict[str, Document]) -> dict[str, bytes]:
    """The files of a store. `attributes` is by group. The group `state` also gets each chunk's checksum."""
    metadata: dict[str, Document] = {}
    chunks: dict[str, bytes] = {}
    for key, (dimensions, data, own) in arrays.items():
        rows = max(min(_CHUNK_BYTES // max(data[:1].nbytes, 1), len(data)), 1) if data.ndim else 1
        metadata[f"{key}/.zattrs"] = {"_ARRAY_DIMENSIONS": dimensions, **own}
        metadata[f"{key}/.zarray"] = described = {
            "zarr_format": 2,
            "shape": data.shape,
            "chunks": [rows, *(max(size, 1) for size in data.shape[1:])][: data.ndim],
            "dtype": data.dtype.str,
            # xarray would read any fill value as a missing one.
            "fill_value": None,
            "order": "C",
            "filters": [_TEXT] if data.dtype == object else None,
            "compressor": _COMPRESSOR,
        }
        for name, first in _chunk_names(key, described).items():
            chunks[name] = _encoded(np.atleast_1d(data)[first : first + rows], rows)
        if not data.size:
            # The checksums also say which folders are scheffe's, and this array has no chunk to list.
            chunks[f"{key}/.zarray"] = json.dumps(described).encode()
    groups = {str(folder) for key in arrays for folder in PurePosixPath(key).parents} - {"."}
    checksums = {"checksums": {key: zlib.crc32(content) for key, content in chunks.items()}}
    for group in sorted(groups | set(attributes)):
        prefix = group and f"{group}/"
        metadata[f"{prefix}.zgroup"] = {"zarr_format": 2}
        metadata[f"{prefix}.zattrs"] = attributes.get(group, {}) | (checksums if group == "state" else {})
    # The zarr package loses members of a group that are not listed next to each other.
    index = {key: metadata[key] for key in sorted(metadata, key=lambda key: key.split("/"))}
    documents = metadata | {INDEX: {"metadata": index, "zarr_consolidated_format": 1}}
    return chunks | {key: json.dumps(document).encode() for key, document in documents.items()}


def _chunk_names(key: str, described: Document) -> dict[str, int]:
    """Each chunk's file, with its first row. Arrays are cut along their first axis only."""
    shape, (rows, *others) = described["shape"] or [1], described["chunks"] or [1]
    firsts = range(0, shape[0] if all(shape) else 0, rows)
    return {f"{key}/{number}{'.0' * len(others)}": first for number, first in enumerate(firsts)}


def _encoded(part: np.ndarray, rows: int) -> bytes:
    if len(part) < rows:
        # The last chunk has the size of the others.
        filler = np.zeros((rows - len(part), *part.shape[1:]), str if part.dtype == object else part.dtype)
        part = np.concatenate([part, filler])
    plain = numcodecs.get_codec(_TEXT).encode(part.ravel()) if part.dtype == object else part.ravel()
    return bytes(numcodecs.get_codec(_COMPRESSOR).encode(plain))


@dataclass(frozen=True)
class Group:
    """A group of a store that is in memory."""

    metadata: dict[str, Document]
    chunks: dict[str, bytes]
    prefix: str = ""

    @property
    def attributes(self) -> Document:
        return self.metadata.get(f"{self.prefix}.zattrs", {})

    def group(self, name: str) -> "Group":
        return Group(self.metadata, self.chunks, f"{self.prefix}{name}/")

    def has_group(self, name: str) -> bool:
        return f"{self.prefix}{name}/.zgroup" in self.metadata

    def has_array(self, name: str) -> bool:
        return f"{self.prefix}{name}/.zarray" in self.metadata

    def array(self, name: str) -> np.ndarray:
        key = self.prefix + name
        described = self.metadata[f"{key}/.zarray"]
        shape, dtype = described["shape"], np.dtype(described["dtype"])
        parts = [np.empty(0, dtype)]
        for chunk in _chunk_names(key, described):
            plain: Any = numcodecs.get_codec(described["compressor"]).decode(self.chunks[chunk])
            is_text = described["filters"] == [_TEXT]
            parts.append(numcodecs.get_codec(_TEXT).decode(plain) if is_text else np.frombuffer(plain, dtype))
        return np.concatenate(parts)[: np.prod(shape, dtype=int)].reshape(shape)


def decode(path: object, only: str = "") -> Group:
    """The root group of a store, read into memory and checked.

    In today's format, only the arrays whose paths start with `only` are read.
    """
    backend = backend_at(path)
    # A replace can slip in between two reads, which the checksums show. The next try sees the new store.
    for _ in range(_READ_TRIES - 1):
        try:
            return _checked(backend, only)
        except Incomplete:
            continue
    return _checked(backend, only)


def _checked(backend: Backend, only: str) -> Group:
    read = backend.reader()
    index = read(INDEX)
    try:
        metadata = json.loads(index)["metadata"]
        version, checksums = metadata[".zattrs"]["format_version"], metadata["state/.zattrs"]["checksums"]
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{backend} is not a scheffe store, or its index is damaged.") from None
    if version not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{backend} has store format {version}, from a later scheffe. Upgrade scheffe to read it."
        )
    chunks = {key: read(key) for key in checksums if key.startswith(only) or version != FORMAT_VERSION}
    for key, content in chunks.items():
        if zlib.crc32(content) != checksums[key]:
            raise Incomplete(backend, f"{key} is damaged")
    return Group(metadata, chunks)
