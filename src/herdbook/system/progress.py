"""Tell whoever waits how far a long job is. Worker threads inherit their caller's listener."""

from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from herdbook.system import deadline

T = TypeVar("T")

# What is being done, how much is done, and how much there is in all: 0 if that is not known.
# A job ends with the two numbers equal.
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


def over(job: str, items: Iterable[T], total: int = 0, *, every: int = 100) -> Iterator[T]:
    """The items, counted as they are taken. A cancelled call stops between two of them."""
    listener, done = _listener.get(), 0
    total = len(items) if isinstance(items, Sized) else total
    try:
        for item in items:
            if done and done % every == 0:
                deadline.check()
                if listener:
                    listener(job, done, total if total > done else 0)
            done += 1
            yield item
    finally:
        if listener and done > every:
            listener(job, done, done)
