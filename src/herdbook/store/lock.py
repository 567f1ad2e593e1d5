"""Locks that the operating system releases when their holder dies."""

import fcntl
import os
import random
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from herdbook.model.errors import BusyError

# A thread outlives a wait that was given up, so a suspended holder could make them pile up.
_QUEUERS = threading.Semaphore(16)


class Lock:
    """Excludes other threads and processes. The thread that holds it may take it again."""

    def __init__(self, path: Path, busy: str) -> None:
        self._path = str(path)
        self._busy = busy
        self._threads = threading.Lock()
        self._owner: int | None = None

    @property
    def is_mine(self) -> bool:
        return self._owner == threading.get_ident()

    @contextmanager
    def held(self, timeout: float, stop: threading.Event | None = None) -> Iterator[None]:
        if self.is_mine:
            yield
            return
        # Slow to import, and most reads take no lock.
        from filelock import lock_descriptor, unlock_descriptor

        deadline = time.monotonic() + timeout

        def wait_for(taken: Callable[[], bool], pause: float) -> None:
            while not taken():
                if time.monotonic() >= deadline or (stop and stop.is_set()):
                    raise BusyError(self._busy)
                time.sleep(pause * random.uniform(0.5, 1.5))

        def take(path: str, pause: float, stack: ExitStack, *, in_order: bool = False) -> None:
            descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
            stack.callback(os.close, descriptor)
            # Closing is not enough while a forked child shares the descriptor.
            stack.callback(unlock_descriptor, descriptor)
            if in_order and timeout > 0 and not lock_descriptor(descriptor, blocking=False):
                turn = stack.enter_context(_queued(descriptor))
                wait_for(lambda: turn.wait(min(timeout, 0.05)), 0)
            wait_for(lambda: lock_descriptor(descriptor, blocking=False), pause)

        with ExitStack() as holding:
            wait_for(lambda: self._threads.acquire(timeout=min(timeout, 0.05)), 0)
            holding.callback(self._threads.release)
            # Waiters pass a turnstile one by one, so that a busy writer cannot keep the lock to
            # itself, and only one of them has to poll fast.
            with ExitStack() as turnstile:
                take(self._path + "-next", 0.02, turnstile, in_order=True)
                take(self._path, 0.001, holding)
            self._owner = threading.get_ident()
            try:
                yield
            finally:
                self._owner = None


@contextmanager
def _queued(descriptor: int) -> Iterator[threading.Event]:
    """Join the kernel's queue for a lock. The event is set when it is time to take it.

    Polling would be a lottery. A blocking `flock` has no deadline, so a thread makes the call.
    """
    turn, gone = threading.Event(), threading.Event()

    def wait() -> None:
        if _QUEUERS.acquire(blocking=False):
            with suppress(OSError):
                fcntl.flock(copy, fcntl.LOCK_EX)
                if gone.is_set():
                    fcntl.flock(copy, fcntl.LOCK_UN)
            _QUEUERS.release()
        leave()

    def leave() -> None:
        os.close(copy)
        turn.set()

    # It shares the lock with `descriptor`, and stays open when the caller gives up.
    copy = os.dup(descriptor)
    try:
        threading.Thread(target=wait, name="herdbook-lock", daemon=True).start()
    except RuntimeError:  # Python is exiting, or may start no more threads.
        leave()
    try:
        yield turn
    finally:
        gone.set()
