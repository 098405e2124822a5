"""From a record or a store to the result that users hold."""

import os
from typing import overload

from scheffe.estimators.errors import InputError
from scheffe.pipeline.derived import numeric
from scheffe.pipeline.results.categories import Categories, CategoryGroups, categories_of
from scheffe.pipeline.results.estimate import Estimate, Groups
from scheffe.pipeline.results.profile import Profile
from scheffe.pipeline.results.result import Result
from scheffe.storage.record import AnyRecord, JointRecord, ProfileRecord, Record

Location = str | os.PathLike[str]
"""The path or URL of a store."""
AnyResult = Estimate | Groups | Profile | Categories | CategoryGroups


@overload
def present(record: Record) -> Estimate | Groups: ...
@overload
def present(record: AnyRecord) -> AnyResult: ...
def present(record: AnyRecord) -> AnyResult:
    """Wrap a record in the public class for its kind."""
    if isinstance(record, JointRecord):
        # It loads compiled loops, which other results do without.
        from scheffe.pipeline.results.joint import JointEstimate, JointGroups

        return JointGroups(record) if record.grouped else JointEstimate(record)
    if isinstance(record, ProfileRecord):
        return categories_of(record) if record.alone else Profile(record)
    return Groups(record) if record.grouped else Estimate(record)


def open(path: Location) -> AnyResult:
    """Read a store.

    Parameters
    ----------
    path
        A folder or a URL that `save`, a command or a job wrote.

    Returns
    -------
    Estimate or Groups or Categories or CategoryGroups or Profile
        The result that was stored, as `fit` or `profile` returned it.

    Raises
    ------
    InputError
        If there is no store at the path, or it is damaged.
    """
    # Zarr takes a while to import, and a fit that is not saved does without it.
    from scheffe.storage.store import read_record

    return present(read_record(path))


def any_record_of(value: object, function: str, advice: str = "") -> AnyRecord:
    """The record of a result, or of the store at a path. Anything else is refused in the function's name."""
    own = open(value) if isinstance(value, str | os.PathLike) else value
    if not isinstance(own, Result):
        raise InputError(
            f"`{function}` takes estimates or stores, and got {type(value).__name__}. {advice}".strip()
        )
    record: AnyRecord = own.record
    return record


def record_of(value: object, function: str, advice: str = "") -> Record:
    """As `any_record_of`, for a function that takes only estimates of numbers or times on a grid."""
    return numeric(any_record_of(value, function, advice), function)
