"""What a study keeps on disk: its store, and until that is written a journal of the finished cases."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from scheffe.estimators.errors import InputError
from scheffe.pipeline.studies.cases import Outcome
from scheffe.pipeline.studies.summary import Risks
from scheffe.storage.backends import backend_at
from scheffe.storage.formats.layout import FORMAT_VERSION, Variable
from scheffe.storage.zarr_files import decode, encode


def _journal_of(output: str) -> Path:
    path = Path(output).expanduser().resolve()
    return path.with_name(f".{path.name}.scheffe-cases")


def finished(output: str | None) -> dict[str, Outcome]:
    """The outcomes in the store and the journal, by key. Whatever is damaged is left to be measured again."""
    known: dict[str, Outcome] = {}
    if output is None:
        return known
    with suppress(InputError, KeyError):
        root = decode(output)
        for key, *values in zip(
            *(root.array(name).ravel().tolist() for name in ("state/keys", *Outcome._fields)), strict=True
        ):
            known[key] = Outcome(*values)
    with suppress(FileNotFoundError):
        for line in _journal_of(output).read_bytes().splitlines():
            with suppress(ValueError, TypeError):
                key, *values = json.loads(line)
                known[key] = Outcome(*values)
    return known


@contextmanager
def journal(output: str | None) -> Iterator[Callable[[str, Outcome], object]]:
    """A function that notes an outcome down at once."""
    if output is None:
        yield lambda key, outcome: None
        return
    path = _journal_of(output)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab", buffering=0) as file:
        # The line break comes first, so that a line that a kill cut short cannot spoil the next.
        yield lambda key, outcome: file.write(f"\n{json.dumps([key, *outcome])}".encode())


def write(risks: Risks, output: str) -> None:
    """Write a study's store, and delete its journal."""
    arrays = risks.variables | {"state/keys": Variable(risks.variables["chosen"].dimensions, risks.keys, {})}
    attributes = {"format_version": FORMAT_VERSION, **risks.attributes}
    backend_at(output).replace(encode(arrays, {"": attributes, "state": {}}))
    _journal_of(output).unlink(missing_ok=True)
