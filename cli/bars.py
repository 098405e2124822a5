"""Progress on standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock
from time import monotonic
from typing import TYPE_CHECKING

from scheffe.pipeline.execution.progress import listening

if TYPE_CHECKING:
    from rich.progress import Progress

_QUIET_SECONDS = 0.5
"""In a terminal, the wait before a bar is shown."""
_LOG_SECONDS = 15
"""Elsewhere, the wait before each line."""


@contextmanager
def showing_progress() -> Iterator[None]:
    """A bar for each stage in a terminal, and a line now and then in a log. Short work shows nothing."""
    terminal, lock = sys.stderr.isatty(), Lock()
    due = monotonic() + (_QUIET_SECONDS if terminal else _LOG_SECONDS)
    bar: Progress | None = None

    def clear() -> None:
        nonlocal bar
        if bar is not None:
            bar.stop()
        bar = None

    def listen(stage: str, done: float, total: float | None) -> None:
        nonlocal bar, due
        text = f"{stage}: {f'{done / total:.0%}' if total else f'{done:,.0f} rows'}"
        with lock:
            if monotonic() < due:
                return
            if not terminal:
                due = monotonic() + _LOG_SECONDS
                print(text, file=sys.stderr)
            elif total is not None and done >= total:
                # The line must be free for whatever is logged between two stages.
                clear()
            else:
                bar = bar or _started()
                bar.update(bar.task_ids[0], description=text, completed=done, total=total)

    try:
        with listening(listen):
            yield
    finally:
        clear()


def _started() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeRemainingColumn

    columns = "{task.description}", BarColumn(), TimeRemainingColumn()
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    bar.add_task("", total=None)
    bar.start()
    return bar
