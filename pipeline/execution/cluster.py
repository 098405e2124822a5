"""The Dask cluster that a pass runs on, if there is one."""

import asyncio
import logging
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from contextlib import ExitStack, contextmanager, suppress
from threading import Thread
from time import monotonic, sleep
from typing import TYPE_CHECKING, Any

import dask
from dask.utils import parse_timedelta

from scheffe import __version__
from scheffe.estimators.errors import InputError

if TYPE_CHECKING:
    from distributed import Client, Future

_SECONDS = {"connect": 10, "answer": 30, "worker": 60}
"""The default time-outs of `timeout_for`."""


# With its bases the other way round, Dask could not send it back from a worker.
class Unreachable(ConnectionError, InputError):
    """There is no cluster of this version to start on.

    The address may be wrong, or the fault may pass, as it does in a rollout.
    """


def timeout_for(what: str) -> float:
    """The seconds to wait for a scheduler to connect or answer, or for a worker. Dask's settings may say."""
    given = dask.config.get(f"scheffe.{what}-timeout", _SECONDS[what])
    try:
        return float(parse_timedelta(given))
    except (KeyError, ValueError, IndexError, TypeError):
        raise InputError(
            f"Dask's setting scheffe.{what}-timeout is {given!r}. Give seconds, or a time such as 5m."
        ) from None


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
    client = _connect(address, timeout_for("connect"))
    try:
        with client.as_current():
            yield
    except ConnectionError:
        # Dask would log the end of its own attempts to reconnect, with a traceback, at some later moment.
        logging.getLogger("distributed.client").addFilter(_not_of_reconnecting)
        raise
    finally:
        # A dead scheduler must not hold up the error that tells of it.
        with suppress(TimeoutError):
            client.close(timeout=2)


def _not_of_reconnecting(record: logging.LogRecord) -> bool:
    return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError | OSError))


def _connect(address: str, timeout: float) -> "Client":
    from distributed import Client

    coming: futures.Future[Client] = futures.Future()

    def connect() -> None:
        try:
            coming.set_result(Client(address, timeout=timeout, set_as_default=False))
        except Exception as error:
            coming.set_exception(error)

    # Dask's own time-out ends when the socket opens, and a frozen scheduler's socket still does.
    Thread(target=connect, daemon=True).start()
    try:
        return coming.result(timeout + 1)
    except (OSError, ValueError) as error:
        coming.add_done_callback(lambda late: late.exception() or late.result().close())
        cause = str(error) or "it does not answer"
        raise Unreachable(
            f"Cannot reach a Dask scheduler at {address}: {cause}. Check the address, and that it is running."
        ) from None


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
            return client.sync(question, callback_timeout=timeout_for("answer"))
    except (OSError, futures.CancelledError):
        pass
    raise ConnectionError("The Dask scheduler was lost: it closed the connection, or stopped answering.")


def _threads(client: "Client") -> int:
    scheduler: Any = client.scheduler
    return int(sum(_ask(client, lambda: scheduler.ncores()).values()))


def threads_of(client: "Client") -> int:
    """Wait for a worker, check that the cluster runs this version of scheffe, and count its threads."""
    deadline = monotonic() + timeout_for("worker")
    while not (threads := _threads(client)):
        if monotonic() > deadline:
            raise Unreachable(
                f"No worker joined the Dask scheduler within {timeout_for('worker'):g} s. Start one."
            )
        sleep(0.2)

    # Defined here, it is sent whole, and so runs where scheffe cannot be imported.
    def installed() -> str:
        try:
            return f"scheffe {__import__('scheffe').__version__}"
        except (ImportError, AttributeError):
            return "no scheffe"

    found = {"scheduler": _ask(client, lambda: client.run_on_scheduler(installed, asynchronous=True))}
    # A worker that is dying does not answer, and that is no fault of the scheduler's.
    with suppress(ConnectionError):
        answers = _ask(client, lambda: client.run(installed, on_error="ignore", asynchronous=True))
        found |= {f"worker at {address}": version for address, version in answers.items()}
    for who, version in found.items():
        _refuse_other(who, version, __version__)
    return threads


def _refuse_other(who: str, found: str, wanted: str) -> None:
    if found != f"scheffe {wanted}":
        raise Unreachable(
            f"The Dask {who} has {found}, and this is scheffe {wanted}. Install that there too."
        )


def check_in(version: str, rows: int) -> None:
    """Stop a task whose worker has another version of scheffe, or whose client has cancelled it.

    It is the `Tick` of a task on a cluster, and so takes the `rows` done, which it does not use.
    """
    from distributed import Reschedule, get_worker

    worker = get_worker()
    _refuse_other(f"worker at {worker.address}", f"scheffe {__version__}", version)
    # Dask cannot stop a thread, and would let a cancelled task run to its end.
    task = worker.state.tasks.get(worker.get_current_task())
    if task is None or task.state == "cancelled":
        raise Reschedule


def fetch(
    client: "Client",
    future: "Future[Any]",
    marks: Sequence["Future[Any]"],
    report: Callable[[int, int], None],
) -> Any:
    """A future's value. The marks show its progress, and all are released."""

    async def value() -> Any:
        return await client.gather(future, asynchronous=True)

    loop: Any = client.loop
    coming, pending = None, list(marks)
    try:
        for _ in _waiting(client):
            _raise_if_failed([future, *pending])
            if future.status == "finished":
                # `result` would wait for ever if the cluster were lost while the value was on its way.
                coming = coming or asyncio.run_coroutine_threadsafe(value(), loop.asyncio_loop)
                if futures.wait([coming], 0.1).done:
                    report(len(marks), len(marks))
                    return coming.result()
            # A mark that is kept would be computed again, with all its rows, if its worker died.
            for mark in (finished := {each for each in pending if each.status == "finished"}):
                mark.release()
            pending = [each for each in pending if each not in finished]
            report(len(marks) - len(pending), len(marks))
    except futures.CancelledError:
        raise ConnectionError("The Dask scheduler was lost, or the work was cancelled there.") from None
    finally:
        if coming is not None:
            coming.cancel()
        for each in (future, *pending):
            each.release()


def _raise_if_failed(tasks: Sequence["Future[Any]"]) -> None:
    from distributed import KilledWorker

    states = [each.status for each in tasks]
    if "error" in states:
        try:
            tasks[states.index("error")].result(timeout=timeout_for("answer"))
        except (KilledWorker, ImportError) as error:
            raise ConnectionError(f"Dask's workers could not run a task: {error}") from None
    if "cancelled" in states:
        raise futures.CancelledError


def _waiting(client: "Client") -> Iterator[None]:
    """Short pauses, for as long as the cluster is there."""
    looked = staffed = monotonic()
    pause = 0.002
    while True:
        yield
        if monotonic() > looked + 1:
            staffed = monotonic() if _threads(client) else staffed
            looked = monotonic()
            if looked > staffed + timeout_for("worker"):
                raise ConnectionError(f"The Dask cluster has had no worker for {timeout_for('worker'):g} s.")
        sleep(pause := min(1.5 * pause, 0.02))
