"""The Dask cluster that a pass runs on, if there is one."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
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


def threads_of(client: "Client") -> int:
    """The cluster's threads, once it has any."""
    try:
        client.wait_for_workers(1, timeout=WORKER_SECONDS)
    except TimeoutError:
        raise InputError(
            f"No worker joined the Dask scheduler within {WORKER_SECONDS} s. Start one."
        ) from None
    return int(sum(client.nthreads().values()))
