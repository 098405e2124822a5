"""A generator run in a thread of its own, so that one large file can keep a second core busy."""

from collections import deque
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import TypeVar

T = TypeVar("T")

_WAITING = 2
"""The items that are made before they are asked for. More would only take memory."""


def read_ahead(items: Generator[T, None, None]) -> Generator[T, None, None]:
    """The same items and errors, in the same order. None of the items may be `None`."""
    with closing(items), ThreadPoolExecutor(1, "scheffe-read-ahead") as thread:
        waiting = deque(thread.submit(next, items, None) for _ in range(_WAITING))
        while (item := waiting.popleft().result()) is not None:
            waiting.append(thread.submit(next, items, None))
            yield item
