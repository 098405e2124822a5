"""Independent pieces of work, side by side on Dask."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from dask.delayed import Delayed, delayed
from threadpoolctl import threadpool_limits

from scheffe.pipeline.execution import cluster, progress, running

T = TypeVar("T")

TASKS_PER_THREAD = 32
"""More pieces than this for each thread share tasks, since a task costs Dask about a millisecond."""


def run_all(pieces: Sequence[Callable[[], T]], stage: str) -> list[T]:
    """Each piece's result, in order. A single piece runs in this thread."""
    # The matrices are small, and BLAS threads that wait for a busy core make them many times slower.
    with threadpool_limits(1, "blas"):
        if len(pieces) < 2 or running.is_alone():
            results = [piece() for piece in pieces]
            progress.listener()(stage, len(pieces), len(pieces))
            return results

        def build(threads: int, tick: running.Tick) -> tuple[Delayed, list[Delayed]]:
            count = min(len(pieces), TASKS_PER_THREAD * threads)
            run = _run if cluster.active_client() is None else _on_worker
            shares = (pieces[i * len(pieces) // count : (i + 1) * len(pieces) // count] for i in range(count))
            tasks = [delayed(partial(run, tick, share), name=None)() for share in shares]
            return delayed(joined)(*tasks), tasks

        found: list[T] = running.run(build, stage, len(pieces))
        return found


def _run(tick: running.Tick, pieces: Sequence[Callable[[], T]]) -> list[T]:
    results = []
    for piece in pieces:
        tick(0)
        results.append(piece())
        tick(1)
    return results


def _on_worker(tick: running.Tick, pieces: Sequence[Callable[[], T]]) -> list[T]:
    with threadpool_limits(1, "blas"):
        return _run(tick, pieces)


def joined(*results: list[T]) -> list[T]:
    """The results of some tasks, end to end."""
    return [each for own in results for each in own]
