"""Progress on standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock
from time import monotonic
from typing import Any

from scheffe.pipeline.progress import listening

_QUIET_SECONDS = 0.5
_LOG_SECONDS = 15


@contextmanager
def showing_progress() -> Iterator[None]:
    """A bar for each stage in a terminal, and a line now and then in a log. Short work shows nothing."""
    terminal, lock = sys.stderr.isatty(), Lock()
    due = monotonic() + (_QUIET_SECONDS if terminal else _LOG_SECONDS)
    bars: Any = None
    tasks: dict[str, Any] = {}

    def listen(stage: str, done: float, total: float | None) -> None:
        nonlocal bars, due
        with lock:
            if monotonic() < due:
                return
            if not terminal:
                due = monotonic() + _LOG_SECONDS
                print(f"{stage}: {f'{done / total:.0%}' if total else f'{done:,.0f} rows'}", file=sys.stderr)
                return
            if bars is None:
                from rich.console import Console
                from rich.progress import Progress

                bars = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
                bars.start()
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage, total=total)
            bars.update(tasks[stage], completed=done, total=total)

    try:
        with listening(listen):
            yield
    finally:
        if bars is not None:
            bars.stop()
