"""Standard streams and Ctrl-C. Here the event loop can wait for neither."""

import ctypes
import io
import msvcrt
import os
import signal
import sys
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

assert sys.platform == "win32"

from herdbook.system.windows.kernel import dll

T = TypeVar("T")

_OBEYS_ESCAPES = 0x4


def prepare() -> None:
    """Pipes and files get UTF-8 and LF, in place of the local code page and CRLF."""
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if not isinstance(stream, io.TextIOWrapper):
            continue
        handle, mode = None, ctypes.c_uint32()
        with suppress(OSError, ValueError):
            handle = msvcrt.get_osfhandle(stream.fileno())
        if handle is None:
            continue
        if dll.GetConsoleMode(handle, ctypes.byref(mode)):
            if stream is not sys.stdin:
                dll.SetConsoleMode(handle, mode.value | _OBEYS_ESCAPES)
        elif stream is not sys.stdin:
            stream.reconfigure(encoding="utf-8", errors=stream.errors, newline="\n")
        elif stream.isatty():
            # NUL passes for a terminal, and so a script would pass for a person.
            sys.stdin = io.TextIOWrapper(io.BufferedReader(io.BytesIO()), "utf-8")


@contextmanager
def stop_signals() -> Iterator[AsyncIterator[int]]:
    import asyncio

    loop, received = asyncio.get_running_loop(), asyncio.Queue[int]()

    class Signals(AsyncIterator[int]):
        async def __anext__(self) -> int:
            return await received.get()

    def note(number: int, _frame: object) -> None:
        loop.call_soon_threadsafe(received.put_nowait, number)

    before = {n: signal.signal(n, note) for n in (signal.SIGINT, signal.SIGBREAK, signal.SIGTERM)}
    try:
        yield Signals()
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


async def aside(call: Callable[[int], T], descriptor: int) -> T:
    """Read or write in a thread that a cancel leaves behind, and that delays no exit."""
    import asyncio
    from concurrent.futures import Future

    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()
    # Closing a descriptor waits for the call that uses it, so the thread has its own.
    own = os.dup(descriptor)

    def work() -> None:
        try:
            outcome.set_result(call(own))
        except OSError as error:
            outcome.set_exception(error)
        finally:
            os.close(own)

    threading.Thread(target=work, name="herdbook-stream", daemon=True).start()
    return await asyncio.wrap_future(outcome)
