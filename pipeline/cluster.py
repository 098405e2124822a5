"""The Dask cluster that a pass runs on, if there is one."""

import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from scheffe.estimators.errors import InputError

if TYPE_CHECKING:
    from distributed import Client

CONNECT_SECONDS = 10
WORKER_SECONDS = 60


def active_client() -> "Client | None":
    """The current `Client`. No program has one unless it has imported `distributed`, which is slow."""
    if (distributed := sys.modules.get("distributed")) is None:
        return None
    try:
        client: Client = distributed.Client.current()
    except ValueError:
        return None
    return client


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    """Run passes on the scheduler at an address. With none, change nothing."""
    if address is None:
        yield
        return
    from distributed import Client

    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address}: {error}. Check the address, and that it is running."
        ) from None
    with client, client.as_current():
        yield


@contextmanager
def started(workers: int | None = None) -> Iterator["Client"]:
    """The active client, or else one of new processes on this machine, by default one for each core."""
    if (active := active_client()) is not None:
        yield active
        return
    from dask.system import CPU_COUNT
    from distributed import Client

    # Dask silences its own handler only, and Prefect's would print every worker's coming and going.
    logger = logging.getLogger("distributed")
    with ExitStack() as stack:
        stack.callback(setattr, logger, "propagate", logger.propagate)
        logger.propagate = False
        client = Client(
            n_workers=workers or CPU_COUNT,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            # With no dashboard it still serves HTTP, and would warn if another cluster had the usual port.
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.CRITICAL,
            set_as_default=False,
        )
        stack.enter_context(client)
        stack.enter_context(client.as_current())
        yield client


def threads_of(client: "Client") -> int:
    """The cluster's threads, once it has any."""
    try:
        client.wait_for_workers(1, timeout=WORKER_SECONDS)
    except TimeoutError:
        raise InputError(
            f"No worker joined the Dask scheduler within {WORKER_SECONDS} s. Start one."
        ) from None
    return int(sum(client.nthreads().values()))
