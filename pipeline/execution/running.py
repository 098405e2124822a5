"""Where Dask graphs run: on the active cluster, on local threads, or in this thread alone."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from threading import Event, Lock
from typing import Any

import dask
from dask import threaded
from dask.delayed import Delayed, delayed
from dask.system import CPU_COUNT

from scheffe import __version__
from scheffe.pipeline.execution import cluster, progress

Tick = Callable[[int], None]
"""A task calls this between pieces of its work, with the amount done. It raises if the task should stop."""
Builder = Callable[[int, Tick], tuple[Delayed, Sequence[Delayed]]]
"""From the number of threads and a tick, to a graph's last task and the tasks that show its progress."""

_alone = ContextVar("alone", default=False)


@contextmanager
def in_this_thread() -> Iterator[None]:
    """Run without Dask's schedulers, as a fit must that is itself a worker's task."""
    token = _alone.set(True)
    try:
        yield
    finally:
        _alone.reset(token)


def is_alone() -> bool:
    """Whether this code runs within `in_this_thread`."""
    return _alone.get()


def run(build: Builder, stage: str, total: int | None) -> Any:
    """The value of a graph. `total` is what its ticks add up to, if that is known."""
    report = partial(progress.listener(), stage)
    if (client := cluster.active_client()) is not None:
        last, tasks = build(cluster.threads_of(client), partial(cluster.check_in, __version__))
        with warnings.catch_warnings():
            # The descriptions of many files are what the graph is for, and no cause for alarm.
            warnings.filterwarnings("ignore", "Sending large graph")
            # Futures for the tasks themselves would pin all their results in memory.
            futures = client.compute([last, *(delayed(_mark)(task) for task in tasks)])
        return cluster.fetch(client, futures[0], futures[1:], report)
    stopped, lock, done = Event(), Lock(), 0

    def tick(amount: int) -> None:
        nonlocal done
        # A thread cannot be killed, so after an error or Ctrl-C the others must notice and leave.
        if stopped.is_set():
            raise CancelledError
        with lock:
            done += amount
            report(done, total)

    try:
        last, _ = build(dask.config.get("num_workers", None) or CPU_COUNT, tick)
        # `compute` would import `distributed` to look for a client, which takes a sixth of a second.
        value = threaded.get(dict(last.dask), last.key)
    finally:
        stopped.set()
    report(done, done)
    return value


def _mark(result: object) -> None:
    """A task that ends when another has."""
