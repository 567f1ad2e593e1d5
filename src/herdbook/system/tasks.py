"""Patterns that the async layer needs and anyio leaves to its users."""

from __future__ import annotations  # Naming one of anyio's types would load it.

import signal
import sys
import threading
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, asynccontextmanager, contextmanager
from typing import Any, TypeVar

import anyio
import anyio.to_thread

from herdbook.system import deadline

T = TypeVar("T")

_POLL_S = 0.005


def stop_signals(*, hangup: bool = True) -> AbstractContextManager[AsyncIterator[int]]:
    """In the block, the signals that ask a program to end are given to it, and end nothing."""
    if sys.platform == "win32":
        from herdbook.system.windows import console

        return console.stop_signals()
    return anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, *[signal.SIGHUP] * hangup)


@asynccontextmanager
async def beside(task: Callable[[], Coroutine[Any, Any, None]]) -> AsyncIterator[None]:
    """Run `task` while the block does. The block's own exception comes out as it is, ungrouped."""
    failure = None
    async with anyio.create_task_group() as group:
        group.start_soon(task)
        try:
            yield
        except anyio.get_cancelled_exc_class():
            raise
        except BaseException as error:
            failure = error
        group.cancel_scope.cancel()
    if failure is not None:
        raise failure


async def to_the_end(
    work: Callable[[], T], limiter: anyio.CapacityLimiter, stop: threading.Event | None = None
) -> T:
    """Run `work` in a thread and wait for it, even if cancelled. Leaving sets `stop` first."""
    outcome: Future[T] = Future()

    def run() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(work())
            except BaseException as error:
                outcome.set_exception(error)

    async def wait() -> None:
        with anyio.CancelScope(shield=True):
            while not outcome.done():  # noqa: ASYNC110 (it is set in another thread)
                await anyio.sleep(_POLL_S)

    try:
        await anyio.to_thread.run_sync(run, abandon_on_cancel=True, limiter=limiter)
    finally:
        if stop:
            stop.set()
        if not (outcome.cancel() or outcome.done()):
            # In a task of its own, because asyncio's `Task.cancel` breaks through anyio's shields.
            async with anyio.create_task_group() as group:
                group.start_soon(wait)
    return outcome.result()


async def stoppable(work: Callable[[threading.Event], T]) -> T:
    """Run `work` in a thread. Cancelling sets its event and waits, so that nothing is left over."""
    stop = threading.Event()
    with deadline.within(stop=stop):
        return await to_the_end(lambda: work(stop), anyio.CapacityLimiter(1), stop)


@contextmanager
def plain_signals() -> Iterator[None]:
    """For a question at the terminal: while that blocks, the event loop cannot answer Ctrl-C."""
    interrupt = signal.signal(signal.SIGINT, signal.default_int_handler)
    terminate = signal.signal(signal.SIGTERM, signal.SIG_DFL)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, interrupt)
        signal.signal(signal.SIGTERM, terminate)
