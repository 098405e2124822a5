"""The Dask cluster that a pass runs on, if there is one."""

import logging
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from time import monotonic, sleep
from typing import TYPE_CHECKING, Any

import dask

from scheffe import __version__
from scheffe.estimators.errors import InputError

if TYPE_CHECKING:
    from distributed import Client, Future

_SECONDS = {"connect": 10, "answer": 30, "worker": 60}


class Unreachable(InputError, ConnectionError):
    """There is no cluster to start on. The address may be wrong, or the fault may pass."""


def patience(what: str) -> float:
    """The seconds to wait for a scheduler to connect or answer, or for a worker. Dask's settings may say."""
    return float(dask.config.get(f"scheffe.{what}-timeout", _SECONDS[what]))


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
        client = Client(address, timeout=patience("connect"), set_as_default=False)
    except (OSError, ValueError) as error:
        raise Unreachable(
            f"Cannot reach a Dask scheduler at {address}: {error}. Check the address, and that it is running."
        ) from None
    try:
        with client.as_current():
            yield
    finally:
        # A dead scheduler must not hold up the error that tells of it.
        with suppress(TimeoutError):
            client.close(timeout=2)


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
        client.run(_ignore_interrupts)
        yield client


def _ignore_interrupts() -> None:
    """Ctrl-C reaches the workers too, which would each print a traceback. Their client closes them."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _ask(client: "Client", question: Callable[[], Any]) -> Any:
    """The scheduler's answer, or an error if it has died or hangs."""
    try:
        if client.status == "running":
            return client.sync(question, callback_timeout=patience("answer"))
    except (OSError, CancelledError):
        pass
    raise ConnectionError("The Dask scheduler was lost: it closed the connection, or stopped answering.")


def _threads(client: "Client") -> int:
    scheduler: Any = client.scheduler
    return int(sum(_ask(client, lambda: scheduler.ncores()).values()))


def threads_of(client: "Client") -> int:
    """The cluster's threads, once it has any, and is known to run this version of scheffe."""
    deadline = monotonic() + patience("worker")
    while not (threads := _threads(client)):
        if monotonic() > deadline:
            raise Unreachable(
                f"No worker joined the Dask scheduler within {patience('worker'):g} s. Start one."
            )
        sleep(0.2)

    # Defined here, it is sent whole, and so runs where scheffe cannot be imported.
    def installed() -> str:
        try:
            return f"scheffe {__import__('scheffe').__version__}"
        except (ImportError, AttributeError):
            return "no scheffe"

    found = _ask(client, lambda: client.run(installed, on_error="ignore", asynchronous=True))
    found = {f"worker at {address}": version for address, version in found.items()}
    found["scheduler"] = _ask(client, lambda: client.run_on_scheduler(installed, asynchronous=True))
    for who, version in found.items():
        if version != f"scheffe {__version__}":
            raise InputError(
                f"The Dask {who} has {version}, and this is scheffe {__version__}. Install that there too."
            )
    return threads


def watch(client: "Client", futures: Sequence["Future[Any]"], report: Callable[[int, int], None]) -> None:
    """Wait until all have finished or one has failed, but not on a cluster that has gone."""
    from distributed import KilledWorker

    looked = staffed = monotonic()
    pause = 0.002
    while True:
        states = [future.status for future in futures]
        report(states.count("finished"), len(states))
        if "error" in states:
            try:
                futures[states.index("error")].result(timeout=patience("answer"))
            except (KilledWorker, ImportError) as error:
                raise ConnectionError(f"Dask's workers could not run a task: {error}") from None
        if states.count("finished") == len(states):
            return
        if "cancelled" in states:
            raise ConnectionError("The Dask scheduler was lost, or the work was cancelled there.")
        if monotonic() > looked + 1:
            staffed = monotonic() if _threads(client) else staffed
            looked = monotonic()
            if looked > staffed + patience("worker"):
                raise ConnectionError(f"The Dask cluster has had no worker for {patience('worker'):g} s.")
        sleep(pause := min(1.5 * pause, 0.05))
