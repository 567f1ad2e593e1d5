"""Tell whoever waits how far a long job is. Worker threads inherit their caller's listener."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# What is being done, how much is done, and how much there is in all.
Listener = Callable[[str, int, int], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def sent_to(listener: Listener | None) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report(job: str, done: int, total: int) -> None:
    if listener := _listener.get():
        listener(job, done, total)
