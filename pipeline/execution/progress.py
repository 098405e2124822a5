"""How long work says how far it has come, to whoever listens."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[str, float, float | None], None]
"""Takes a stage's name, the work done, and the total if it is known. Any thread may call it."""

_listener: ContextVar[Listener] = ContextVar("listener", default=lambda stage, done, total: None)


def listener() -> Listener:
    """The current listener. By default it does nothing."""
    return _listener.get()


@contextmanager
def listening(listen: Listener) -> Iterator[None]:
    """Send the progress of all work within the block to `listen`."""
    token = _listener.set(listen)
    try:
        yield
    finally:
        _listener.reset(token)
