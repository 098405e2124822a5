"""The single files that scheffe writes, such as a page or a table: whole or not at all."""

import os
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from uuid import uuid4

from scheffe.estimators.errors import InputError
from scheffe.storage.locations import is_local, locate, redact
from scheffe.storage.remote import reaching

PAGE_SUFFIXES = (".html", ".htm")


def check_output(path: str | os.PathLike[str], suffixes: Sequence[str]) -> str:
    """The suffix of an output's name, in lower case. Raises `InputError` unless it is one of `suffixes`."""
    name = redact(os.fspath(path))
    if (suffix := PurePosixPath(name).suffix.lower()) not in suffixes:
        raise InputError(f"The output's name must end in {' or '.join(suffixes)}, and {name} does not.")
    return suffix


def write_file(path: str | os.PathLike[str], content: bytes) -> None:
    """Write a file on a disk or an object store, in place of any that is there."""
    files, place = locate(path)
    if not is_local(files):
        with reaching(redact(os.fspath(path))):
            files.pipe_file(place, content)
        return
    target = Path(place).resolve()
    draft = target.with_name(f".scheffe-{uuid4().hex}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(content)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except (IsADirectoryError, NotADirectoryError, FileExistsError, PermissionError) as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
