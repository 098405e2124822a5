"""The one driver that runs every reduction over a source."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from dask.delayed import Delayed, delayed

from scheffe.estimators.chunk import Chunk
from scheffe.estimators.counting.reduction import Reduction, Summary
from scheffe.pipeline.execution import cluster, running
from scheffe.storage.sources.partition import Partition
from scheffe.storage.sources.source import Source

_EVEN_PARTITIONS = 4
"""With this many partitions for each local thread, one task a thread shares the work evenly enough."""
_READ_AHEAD_PARTITIONS = 2
"""With fewer for each thread, some cores would stand idle, so tasks read ahead in threads of their own."""
_LANE_PARTITIONS = 64
"""A cluster's thread gets a task for every so many partitions."""
_CLUSTER_LANES = 2, 32
"""The fewest and the most such tasks. More lose less when a worker dies, and show finer progress."""


def reduce(reduction: Reduction[Chunk, Summary], source: Source, stage: str) -> Summary:
    """One pass over the source, on the active cluster or on local threads."""
    if running.is_alone():
        parts = (each.compute() if isinstance(each, Delayed) else each for each in source.partitions)
        return _summarise(reduction, None, False, range(len(source.partitions)), *parts)

    def build(threads: int, tick: running.Tick) -> tuple[Delayed, list[Delayed]]:
        each = len(source.partitions) // threads
        if cluster.active_client() is None:
            count = 1 if each >= _EVEN_PARTITIONS else 2
        else:
            count = min(max(each // _LANE_PARTITIONS, _CLUSTER_LANES[0]), _CLUSTER_LANES[1])
        # Inside `partial`, Dask neither hashes nor walks the arguments.
        task = partial(_summarise, reduction, tick, each < _READ_AHEAD_PARTITIONS)
        lanes = _lanes(task, source, count * threads)
        return _tree(reduction, lanes), lanes

    summary: Summary = running.run(build, stage, source.rows)
    return summary


def _lanes(task: Callable[..., object], source: Source, count: int) -> list[Delayed]:
    """A few tasks, which each add many partitions into one summary, so that memory stays flat.

    A block of a Dask collection gets a task to itself, or all the blocks of a lane would be held at once.
    """
    blocks = {k: each for k, each in enumerate(source.partitions) if isinstance(each, Delayed)}
    plain = {k: each for k, each in enumerate(source.partitions) if not isinstance(each, Delayed)}
    count, places = max(min(count, len(plain)), 0 if blocks else 1), list(plain)
    own = (places[i::count] for i in range(count))
    lanes = [delayed(partial(task, each, *(plain[k] for k in each)), name=None)() for each in own]
    return lanes + [delayed(task)([k], block) for k, block in blocks.items()]


def _summarise(
    reduction: Reduction[Chunk, Summary],
    tick: running.Tick | None,
    ahead: bool,
    places: Sequence[int],
    *lane: Partition,
) -> Summary:
    add, finish = reduction.start()
    for place, partition in zip(places, lane, strict=True):
        for chunk in partition.chunks(ahead):
            if tick is not None:
                tick(len(chunk))
            add(replace(chunk, partition=place))
    return finish()


def _tree(reduction: Reduction[Chunk, Summary], level: Sequence[Delayed]) -> Delayed:
    """Merge the tasks' summaries two at a time, down to one."""
    merge = delayed(partial(type(reduction).merge, reduction))
    while len(level) > 1:
        level = [
            merge(*level[i : i + 2]) if i + 1 < len(level) else level[i] for i in range(0, len(level), 2)
        ]
    return level[0]
