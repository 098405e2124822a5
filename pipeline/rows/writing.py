"""Tables that tasks make part by part, kept in memory or written out in the parts' order."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa
from dask.delayed import Delayed, delayed

from scheffe.pipeline.execution import running
from scheffe.pipeline.execution.mapping import TASKS_PER_THREAD, joined
from scheffe.pipeline.results.load import Location
from scheffe.storage.row_files import Parts, writing_rows

Maker = Callable[[int, Any], Iterable[pa.Table]]
"""From a part's number and its description to its rows."""


def _made(
    make: Maker, parts: Parts | None, tick: running.Tick, numbers: Sequence[int], *items: Any
) -> list[Any]:
    """One task's work: for each of its parts, the tables or, with `parts`, the number of rows written."""

    def ticking(number: int, item: Any) -> Iterable[pa.Table]:
        for table in make(number, item):
            tick(len(table))
            yield table

    return [
        list(ticking(number, item)) if parts is None else parts.write(number, ticking(number, item))
        for number, item in zip(numbers, items, strict=True)
    ]


def _each(make: Maker, items: Sequence[Any], parts: Parts | None, stage: str, rows: int | None) -> list[Any]:
    """Make every part on Dask, and return what `_made` gives for each, in order."""

    def build(threads: int, tick: running.Tick) -> tuple[Delayed, list[Delayed]]:
        task = partial(_made, make, parts, tick)
        lazy = any(isinstance(each, Delayed) for each in items)
        size = 1 if lazy else -(-len(items) // (TASKS_PER_THREAD * threads))
        runs = [range(first, min(first + size, len(items))) for first in range(0, len(items), size)]
        # Inside `partial`, Dask neither hashes nor walks the arguments, and a large estimate is sent once.
        shared = delayed(partial(_same, task), name=None)()
        tasks = [
            delayed(_call)(shared, list(run), items[run[0]])
            if lazy
            else delayed(partial(_call_with, run, items[run.start : run.stop]), name=None)(shared)
            for run in runs
        ]
        return delayed(joined)(*tasks), tasks

    found: list[Any] = running.run(build, stage, rows)
    return found


def _same(value: Any) -> Any:
    return value


def _call(task: Callable[..., list[Any]], *arguments: Any) -> list[Any]:
    return task(*arguments)


def _call_with(numbers: Sequence[int], items: Sequence[Any], task: Callable[..., list[Any]]) -> list[Any]:
    return task(numbers, *items)


@dataclass(frozen=True)
class Output:
    """Where some rows go, and what they are like."""

    location: Location | None
    schema: pa.Schema
    distinct: Sequence[str] = ()
    """As in `Parts`."""

    def of_parts(self, make: Maker, items: Sequence[Any], stage: str, rows: int | None) -> pa.Table | int:
        """Make the rows of each item with `make`. Returns their table, or the number that were written."""
        if not items:
            return self.of_table(self.schema.empty_table())
        if self.location is None:
            tables = [table for own in _each(make, items, None, stage, rows) for table in own]
            return pa.concat_tables([self.schema.empty_table(), *tables])
        with writing_rows(self.location, self.schema, self.distinct, len(items)) as parts:
            return int(sum(_each(make, items, parts, stage, rows)))

    def of_table(self, table: pa.Table) -> pa.Table | int:
        """Return a finished table or, with a location, write it and return its number of rows."""
        if self.location is None:
            return table
        with writing_rows(self.location, self.schema, self.distinct, 1) as parts:
            return parts.write(0, [table])
