"""One deadline and one way to be stopped for a whole call. Every wait in it spends from these.

Worker threads inherit their caller's, so nothing has to pass them down.
"""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

# Callers are promised an answer within 30 seconds, and sending it takes a moment.
CALL_S = 29.0


class Stopped(Exception):
    """The call was cancelled while it waited."""


@dataclass(slots=True)
class _Call:
    arrived: float
    ends: float
    stop: threading.Event | None
    outer: "_Call | None" = None


_call: ContextVar[_Call | None] = ContextVar("call", default=None)


@contextmanager
def within(seconds: float = math.inf, stop: threading.Event | None = None) -> Iterator[None]:
    """Limit the waits in the block. An outer limit still holds, and so does an outer `stop`."""
    now = time.monotonic()
    outer = _call.get() or _Call(now, math.inf, None)
    with _set(_Call(outer.arrived, min(outer.ends, now + seconds), stop or outer.stop, outer)):
        yield


@contextmanager
def apart() -> Iterator[None]:
    """For work that outlives the call which happened to start it."""
    with _set(None):
        yield


@contextmanager
def suspended() -> Iterator[None]:
    """For the call's own long work, such as a first index: it is no wait, and uses up none."""
    call, started = _call.get(), time.monotonic()
    with _set(call and _Call(call.arrived, math.inf, call.stop)):
        yield
    while call:
        call.ends += time.monotonic() - started
        call = call.outer


@contextmanager
def _set(call: _Call | None) -> Iterator[None]:
    token = _call.set(call)
    try:
        yield
    finally:
        _call.reset(token)


def left(most: float = math.inf) -> float:
    """How long a wait may take now."""
    call = _call.get()
    return max(0.0, min(most, call.ends - time.monotonic())) if call else most


def age() -> float:
    """The time since the call arrived."""
    call = _call.get()
    return time.monotonic() - call.arrived if call else 0.0


def stop_event() -> threading.Event | None:
    call = _call.get()
    return call.stop if call else None


def check() -> None:
    """Raise `Stopped` if the call was cancelled."""
    if (stop := stop_event()) and stop.is_set():
        raise Stopped


def pause(seconds: float) -> None:
    """Sleep, unless the call is cancelled."""
    if (stop_event() or threading.Event()).wait(seconds):
        raise Stopped
